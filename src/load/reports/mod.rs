//! Pasted reports to snapshots.
//!
//! 1. [`clean`] undoes what terminals, editors and forums do to text.
//! 2. [`own_report`] takes out gpugate's own reports, which hold whole machines.
//! 3. [`split`] cuts the rest where another tool's output starts.
//! 4. Each backend reads its parts, each as what one run of one tool said.
//! 5. [`machines`] joins the runs for as long as they can describe one machine.

mod machines;
mod own_report;
#[cfg(test)]
mod tests;

use self::machines::Piece;
use crate::backend::{self, BACKENDS};
use crate::model::Snapshot;
use crate::paste::{
    Opening, ReportError, ReportText, clean, split, within_device_limit, within_report_limit,
};

/// The machines that `text` describes.
pub(crate) fn read_reports(text: &str) -> Result<Vec<Snapshot>, ReportError> {
    let cleaned = clean::clean(text);
    let (mut machines, rest) = own_report::extract(&cleaned)?;
    machines.extend(machines::assemble(pieces(&rest)?, &rest)?);
    for machine in &mut machines {
        within_device_limit(machine.device_count())?;
        backend::derive(machine);
    }
    if machines.is_empty() {
        let tools: Vec<&str> = BACKENDS.iter().map(|backend| backend.reports.tools).collect();
        return Err(ReportError::NoReport(tools.join(", ")));
    }
    Ok(machines)
}

/// Every tool's run and every heading, in the order of the text.
fn pieces(text: &str) -> Result<Vec<Piece>, ReportError> {
    const HEADING: &[Opening] = &[Opening::Once(|| regex!(r"(?m)^[Mm]achine: [^\n]{1,80}$"))];
    let of_backends = BACKENDS.iter().enumerate().flat_map(|(position, backend)| {
        backend.reports.readers.iter().map(move |reader| (Some((position, reader)), reader.openings))
    });
    let readers: Vec<_> = of_backends.chain([(None, HEADING)]).collect();
    let commands: Vec<&str> = BACKENDS.iter().flat_map(|backend| backend.reports.commands).copied().collect();

    let mut found = Vec::new();
    for part in split(text, &readers, &commands)? {
        match part.reader {
            Some((backend, reader)) => {
                let runs = (reader.read)(part.text(), &text[..part.at])?;
                found.extend(runs.into_iter().map(|run| (part.at, Piece::Run(backend, run))));
            }
            None => found.extend(machine_name(part.text()).map(|name| (part.at, Piece::Heading(name)))),
        }
        within_report_limit(found.len())?;
    }
    for (position, backend) in BACKENDS.iter().enumerate() {
        found.extend(
            (backend.reports.lines)(text)?.into_iter().map(|(at, line)| (at, Piece::Run(position, line))),
        );
        within_report_limit(found.len())?;
    }
    found.sort_by_key(|(at, _)| *at);
    Ok(found.into_iter().map(|(_, piece)| piece).collect())
}

fn machine_name(heading: ReportText<'_>) -> Option<String> {
    Some(heading.text.lines().next()?.split_once(": ")?.1.to_owned())
}
