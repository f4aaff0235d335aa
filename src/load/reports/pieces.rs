//! Has every backend read a text, and gives all that they found in the order of the text.

use crate::backend::{self, BACKENDS};
use crate::model::MachineRemark;
use crate::paste::{
    ErrorLine, Opening, ReportError, ReportText, Statement, ToolOutput, find_errors, marks, programs,
    read_part, split, within_report_limit,
};

/// One thing that a text says about a machine.
pub(super) enum Piece {
    /// One run of a tool. Holds its backend's position in [`BACKENDS`], and the run.
    Run(usize, Box<dyn ToolOutput>),
    /// The name of the machine whose runs follow.
    Heading(String),
    /// A remark on a cut.
    Remark(MachineRemark),
    /// A row of the table of errors, with the words that matched.
    Error(&'static ErrorLine, String),
    Statement(Statement),
}

/// Pieces, each paired with its position in the text.
type Positioned = Vec<(usize, Piece)>;

/// Finds the pieces of a cleaned text, in order.
pub(super) fn find(text: &str) -> Result<Vec<Piece>, ReportError> {
    let mut found = read_tools(text)?;
    for (position, backend) in BACKENDS.iter().enumerate() {
        let lines = (backend.reports.lines)(text)?;
        found.extend(lines.into_iter().map(|(at, line)| (at, Piece::Run(position, line))));
        within_report_limit(found.len())?;
    }
    let errors = find_errors(text, backend::error_lines().map(|(_, row)| row));
    found.extend(errors.map(|(at, row, words)| (at, Piece::Error(row, words.replace('\n', " ")))));
    let of_backends = BACKENDS.iter().flat_map(|backend| (backend.reports.program.statements)(text));
    let statements = of_backends.chain(programs::statements(text));
    found.extend(statements.map(|(at, statement)| (at, Piece::Statement(statement))));

    let has_cut_report = found.iter().any(|(_, piece)| matches!(piece, Piece::Remark(_)));
    if !found.is_empty()
        && !has_cut_report
        && let Some(mark) = marks::first_cut(text)
    {
        // The mark is a slice of the text, so the addresses give its position.
        let at = mark.as_ptr().addr() - text.as_ptr().addr();
        found.push((at, Piece::Remark(possibly_lost_error(mark))));
    }
    found.sort_by_key(|(at, _)| *at);
    Ok(found.into_iter().map(|(_, piece)| piece).collect())
}

/// Cuts the text where each tool's output or a `Machine:` heading starts, and reads each part.
fn read_tools(text: &str) -> Result<Positioned, ReportError> {
    const HEADING: &[Opening] = &[Opening::Once(|| regex!(r"(?m)^[Mm]achine: [^\n]{1,80}$"))];
    let of_backends = BACKENDS.iter().enumerate().flat_map(|(position, backend)| {
        backend.reports.readers.iter().map(move |reader| (Some((position, reader)), reader.openings))
    });
    // A heading cuts the text as a tool's opening does, but has no reader.
    let readers: Vec<_> = of_backends.chain([(None, HEADING)]).collect();

    let mut found = Vec::new();
    for part in split(text, &readers, &commands())? {
        if let Some((backend, reader)) = part.reader {
            let (runs, gap) = read_part(reader, part.text(), &text[..part.at])?;
            let remark = gap.filter(|_| !runs.is_empty()).map(|line| Piece::Remark(interrupted_report(line)));
            let runs = runs.into_iter().map(|run| Piece::Run(backend, run));
            found.extend(runs.chain(remark).map(|piece| (part.at, piece)));
        } else if let Some(name) = machine_name(part.text()) {
            found.push((part.at, Piece::Heading(name)));
        }
        within_report_limit(found.len())?;
    }
    Ok(found)
}

/// The programs of all backends whose options say how to read their output.
pub(super) fn commands() -> Vec<&'static str> {
    BACKENDS.iter().flat_map(|backend| backend.reports.commands).copied().collect()
}

/// Whether `text` holds the start of a tool's report, a program's devices or a driver's error.
pub(super) fn has_tool_output(text: &str) -> bool {
    BACKENDS.iter().any(|backend| {
        let mut openings = backend.reports.readers.iter().flat_map(|reader| reader.openings);
        openings.any(|opening| opening.pattern().is_match(text))
            || !(backend.reports.lines)(text).is_ok_and(|lines| lines.is_empty())
    })
}

/// The remark on a gap at `line` inside a tool's report.
fn interrupted_report(line: &str) -> MachineRemark {
    MachineRemark::quoting(line, |quote| {
        format!("A report is cut or interrupted at \"{quote}\", so devices or facts may be missing.")
    })
}

/// The remark on a cut `mark` outside every report.
pub(super) fn possibly_lost_error(mark: &str) -> MachineRemark {
    MachineRemark::quoting(mark, |quote| {
        format!("The text is cut at \"{quote}\", so an error may be missing.")
    })
}

fn machine_name(heading: ReportText<'_>) -> Option<String> {
    Some(heading.text.lines().next()?.split_once(": ")?.1.to_owned())
}
