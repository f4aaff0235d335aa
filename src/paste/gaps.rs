//! Finds where a report is cut or interrupted, so that no reader takes it for whole.
//!
//! A cut mark, or a line that is not in the format's shape, becomes a [`GAP`]. A gap ends the
//! current device and leaves the list incomplete. By default a reader is given only the text up to
//! the first gap, and its outputs are marked as incomplete. A reader that can find the next device
//! says so in its [`Shape`], and reads with [`ReportText::sections`] or a dictionary's fields.

use std::ops::Range;

use super::error::ReportError;
use super::marks;
use super::reader::{Boundary, Outputs, ReportReader, Shape, UnrecognizedLines};
use super::report_text::{GAP, ReportText};

/// Reads one tool's part of a text. Returns its runs, and the line at which it was first cut or interrupted.
/// `before` is all the text before the part.
pub(crate) fn read_part<'a>(
    reader: &ReportReader,
    report: ReportText<'a>,
    before: &str,
) -> Result<(Outputs, Option<&'a str>), ReportError> {
    let shape = &reader.shape;
    let read_until_gap = |text: &str| (reader.read)(ReportText { text, ..report }.until_gap(), before);
    let read = |text: &str| {
        if shape.resumes {
            (reader.read)(ReportText { text, ..report }, before)
        } else {
            read_until_gap(text)
        }
    };
    let are_complete = |outputs: &Outputs| outputs.iter().all(|output| output.is_complete());

    let mut marked = mark_gaps(report.text, shape, shape.unrecognized);
    let mut outputs = read(&marked.text)?;
    if marked.has_skipped && !are_complete(&outputs) {
        // A device's first lines are missing, and any skipped line may be where they were. So read again, with a
        // gap for each.
        marked = mark_gaps(report.text, shape, UnrecognizedLines::AreGaps);
        outputs = read(&marked.text)?;
    }
    // Only a tool that counts its devices has lines skipped.
    let is_counted = matches!(shape.unrecognized, UnrecognizedLines::SkipLogs | UnrecognizedLines::SkipAll);
    // If the list is whole even without what follows the first gap, that gap is in the text after the report.
    if marked.first_gap.is_some() && is_counted && are_complete(&outputs) {
        let head = read_until_gap(&marked.text)?;
        if head.len() == outputs.len() && are_complete(&head) {
            return Ok((outputs, None));
        }
    }
    if marked.first_gap.is_some() {
        for output in &mut outputs {
            output.mark_incomplete();
        }
    }
    // If there is no device and no cut mark, the opening was only a word in another program's output.
    let shows_a_gap =
        |line: &&str| marks::cut_mark(line).is_some() || outputs.iter().any(|output| output.has_devices());
    let gap = marked.first_gap.filter(shows_a_gap);
    Ok((outputs, gap))
}

/// A report's text with a [`GAP`] wherever something may be missing.
struct MarkedText<'a> {
    text: String,
    /// The line of the first gap before the end of the list of devices.
    first_gap: Option<&'a str>,
    /// Whether an unrecognized line was passed over, with no gap put in its place.
    has_skipped: bool,
}

/// What a line of a report is.
enum Line {
    Blank,
    /// The tool could have printed it.
    InFormat,
    /// The tool could have printed it, but for the dots at this place.
    Shortened(Range<usize>),
    /// It has a cut mark at this place.
    Cut(Range<usize>),
    Unrecognized,
    /// It is a shell's prompt.
    Prompt,
}

/// Tells what `line` is. `is_in_format` says whether the tool could have printed it.
fn classify(line: &str, is_in_format: bool) -> Line {
    if line.is_empty() {
        Line::Blank
    } else if let Some(mark) = marks::cut_mark(line) {
        Line::Cut(mark)
    } else if marks::is_prompt(line) {
        Line::Prompt
    } else if is_in_format {
        marks::ellipsis(line).map_or(Line::InFormat, Line::Shortened)
    } else if marks::tells_of_a_cut(line) {
        Line::Cut(0..line.len())
    } else {
        Line::Unrecognized
    }
}

/// Copies `text`, and puts a gap for each cut mark and each line that interrupts the report.
fn mark_gaps<'a>(text: &'a str, shape: &Shape, unrecognized: UnrecognizedLines) -> MarkedText<'a> {
    let mut marked =
        MarkedText { text: String::with_capacity(text.len()), first_gap: None, has_skipped: false };
    // Whether the list of devices has ended, so that no later gap can hide one.
    let mut is_over = false;
    // Whether a prompt, or someone's prose, has come since the tool's last line.
    let (mut after_prompt, mut after_prose) = (false, false);
    // The lines since the tool's last line. They are inside the report only if it goes on after them.
    let mut held: Vec<(&str, Line)> = Vec::new();
    for (index, raw) in text.split_inclusive('\n').enumerate() {
        let line = raw.trim_end();
        let is_in_format = index == 0 || (shape.is_in_format)(line);
        let kind = classify(line, is_in_format);
        let goes_on = is_in_format && !matches!(kind, Line::Blank | Line::Prompt);
        let is_cut_next_to_report = matches!(kind, Line::Cut(_)) && !after_prompt && !after_prose;
        if !goes_on && !is_cut_next_to_report {
            after_prompt |= matches!(kind, Line::Prompt);
            after_prose |= matches!(kind, Line::Unrecognized) && !marks::is_log(line);
            held.push((raw, kind));
            continue;
        }
        let boundary = (shape.boundary)(line);
        let is_inside = !is_over && !after_prompt && boundary != Some(Boundary::Start);
        for (raw, kind) in held.drain(..) {
            if is_inside { marked.push(raw, kind, unrecognized) } else { marked.text.push_str(raw) }
        }
        (after_prompt, after_prose) = (false, false);
        // The first line does not end the list: in collapsed text it holds both the list and its end.
        let ends_list = boundary == Some(Boundary::End) && index > 0;
        let earlier_gap = marked.first_gap;
        match kind {
            Line::Shortened(_) if is_over => marked.text.push_str(raw),
            Line::Shortened(dots) if boundary == Some(Boundary::End) && ends_before(shape, line, &dots) => {
                marked.text.push_str(raw);
            }
            kind => marked.push(raw, kind, unrecognized),
        }
        // A gap after the end of the list stays in the text, but does not make the list incomplete.
        if is_over {
            marked.first_gap = earlier_gap;
        }
        is_over |= ends_list;
    }
    marked.text.extend(held.into_iter().map(|(raw, _)| raw));
    marked
}

/// Whether the words that end the list of devices stand before the dots in `line`.
fn ends_before(shape: &Shape, line: &str, dots: &Range<usize>) -> bool {
    (shape.boundary)(&line[..dots.start]) == Some(Boundary::End)
}

impl<'a> MarkedText<'a> {
    /// Appends a line that stands inside the report, or a gap in its place.
    fn push(&mut self, raw: &'a str, kind: Line, unrecognized: UnrecognizedLines) {
        let line = raw.trim_end();
        match (kind, unrecognized) {
            (Line::Blank | Line::InFormat | Line::Prompt, _)
            | (Line::Unrecognized, UnrecognizedLines::LeftToReader) => {
                self.text.push_str(raw);
            }
            (Line::Unrecognized, UnrecognizedLines::SkipLogs) if marks::is_log(line) => {
                self.has_skipped = true
            }
            (kind @ (Line::Unrecognized | Line::Shortened(_)), UnrecognizedLines::SkipAll) => {
                self.has_skipped = true;
                // Dots at the end of the line above tell the reader that its value may be cut.
                if matches!(kind, Line::Unrecognized) && self.may_continue_in(line) && !self.text.is_empty() {
                    self.text.pop();
                    self.text.push_str("...\n");
                }
                self.text.push_str(raw);
            }
            (Line::Cut(mark) | Line::Shortened(mark), _) => {
                self.push_cut(raw, mark);
                self.first_gap.get_or_insert(line);
            }
            (Line::Unrecognized, _) => {
                // A gap in place of the line break tells the reader that the value above may be cut.
                if self.may_continue_in(line) {
                    self.text.pop();
                }
                self.text.extend([GAP, '\n']);
                self.first_gap.get_or_insert(line);
            }
        }
    }

    /// Whether an unrecognized `line` may be the end of the line above it, which was wrapped.
    fn may_continue_in(&self, line: &str) -> bool {
        !marks::is_log(line) && !self.text.ends_with("\n\n")
    }

    /// Appends a line with a gap for its cut mark. If it has a second mark, the rest of it is dropped: what stands
    /// between two marks may be about any device.
    fn push_cut(&mut self, raw: &str, mark: Range<usize>) {
        let rest = &raw[mark.end..];
        let has_more = marks::cut_mark(rest.trim_end()).or_else(|| marks::ellipsis(rest)).is_some();
        self.text.push_str(raw[..mark.start].trim_end());
        self.text.push(GAP);
        self.text.push_str(if has_more { "\n" } else { rest });
    }
}
