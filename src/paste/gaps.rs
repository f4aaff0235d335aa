//! Finds where a report is cut or interrupted, so that no reader takes it for whole.
//!
//! A cut mark, or a line that is not in the format's shape, becomes a [`GAP`]. A gap ends the
//! current device and leaves the list incomplete. A reader gets that without asking: it is given
//! the text up to the first gap, and its outputs are marked. One that can find the next device
//! says so in its [`Shape`], and reads with [`ReportText::sections`] or a dictionary's fields.

use std::ops::Range;

use super::error::ReportError;
use super::marks;
use super::reader::{Outputs, ReportReader};
use super::report_text::{GAP, ReportText};
use super::shape::{Boundary, Shape, Strays};

/// What a reader made of one part, and the line at which it was first cut or interrupted.
pub(crate) fn read_part<'a>(
    reader: &ReportReader,
    report: ReportText<'a>,
    before: &str,
) -> Result<(Outputs, Option<&'a str>), ReportError> {
    let shape = &reader.shape;
    let read = |text: &str, resumes: bool| {
        let report = ReportText { text, ..report };
        (reader.read)(if resumes { report } else { report.until_gap() }, before)
    };
    let are_complete = |outputs: &Outputs| outputs.iter().all(|output| output.is_complete());

    let mut marked = mark(report.text, shape, shape.strays);
    let mut outputs = read(&marked.text, shape.resumes)?;
    if marked.has_skipped && !are_complete(&outputs) {
        // A device's first lines are missing, so any stray line may be where they were.
        marked = mark(report.text, shape, Strays::Break);
        outputs = read(&marked.text, shape.resumes)?;
    }
    let is_counted = matches!(shape.strays, Strays::SkipLogs | Strays::SkipAll);
    // Where the list was whole before the first gap, that is in the text after the report.
    if marked.first_gap.is_some() && is_counted && are_complete(&outputs) {
        let head = read(&marked.text, false)?;
        if head.len() == outputs.len() && are_complete(&head) {
            return Ok((outputs, None));
        }
    }
    if marked.first_gap.is_some() {
        outputs.iter_mut().for_each(|output| output.mark_incomplete());
    }
    // With no device and no mark, an opening was only a word in another program's output.
    let is_telling =
        |line: &&str| marks::cut_mark(line).is_some() || outputs.iter().any(|output| output.has_devices());
    let gap = marked.first_gap.filter(is_telling);
    Ok((outputs, gap))
}

struct Marked<'a> {
    text: String,
    /// Before the end of the list.
    first_gap: Option<&'a str>,
    has_skipped: bool,
}

enum Line {
    Blank,
    Own,
    /// In the format's shape but for these dots.
    Shortened(Range<usize>),
    Cut(Range<usize>),
    Stray,
    Prompt,
}

fn classify(line: &str, is_own: bool) -> Line {
    if line.is_empty() {
        Line::Blank
    } else if let Some(mark) = marks::cut_mark(line) {
        Line::Cut(mark)
    } else if marks::is_prompt(line) {
        Line::Prompt
    } else if is_own {
        marks::ellipsis(line).map_or(Line::Own, Line::Shortened)
    } else if marks::tells_of_a_cut(line) {
        Line::Cut(0..line.len())
    } else {
        Line::Stray
    }
}

fn mark<'a>(text: &'a str, shape: &Shape, strays: Strays) -> Marked<'a> {
    let mut marked = Marked { text: String::with_capacity(text.len()), first_gap: None, has_skipped: false };
    let mut is_over = false;
    // A prompt has come since the tool's last line, or prose has.
    let (mut after_prompt, mut after_prose) = (false, false);
    // Lines since the tool's last. They are inside the report only if it goes on after them.
    let mut held: Vec<(&str, Line)> = Vec::new();
    for (index, raw) in text.split_inclusive('\n').enumerate() {
        let line = raw.trim_end();
        let is_own = index == 0 || (shape.is_own)(line);
        let kind = classify(line, is_own);
        let goes_on = is_own && !matches!(kind, Line::Blank | Line::Prompt);
        let is_next_to_report = matches!(kind, Line::Cut(_)) && !after_prompt && !after_prose;
        if !goes_on && !is_next_to_report {
            after_prompt |= matches!(kind, Line::Prompt);
            after_prose |= matches!(kind, Line::Stray) && !marks::is_log(line);
            held.push((raw, kind));
            continue;
        }
        let boundary = (shape.boundary)(line);
        let is_inside = !is_over && !after_prompt && boundary != Some(Boundary::Start);
        for (raw, kind) in held.drain(..) {
            if is_inside { marked.push(raw, kind, strays) } else { marked.text.push_str(raw) }
        }
        (after_prompt, after_prose) = (false, false);
        // In collapsed text one line holds both the list and its end.
        let ends_first = boundary == Some(Boundary::End) && index > 0;
        let known = marked.first_gap;
        match kind {
            Line::Shortened(_) if is_over => marked.text.push_str(raw),
            Line::Shortened(dots) if boundary == Some(Boundary::End) && ends_before(shape, line, &dots) => {
                marked.text.push_str(raw);
            }
            kind => marked.push(raw, kind, strays),
        }
        if is_over {
            marked.first_gap = known;
        }
        is_over |= ends_first;
    }
    marked.text.extend(held.into_iter().map(|(raw, _)| raw));
    marked
}

fn ends_before(shape: &Shape, line: &str, dots: &Range<usize>) -> bool {
    (shape.boundary)(&line[..dots.start]) == Some(Boundary::End)
}

impl<'a> Marked<'a> {
    fn push(&mut self, raw: &'a str, kind: Line, strays: Strays) {
        let line = raw.trim_end();
        let is_skipped = match (&kind, strays) {
            (Line::Blank | Line::Own | Line::Prompt, _) | (Line::Stray, Strays::LeftToReader) => {
                return self.text.push_str(raw);
            }
            (Line::Stray, Strays::SkipLogs) => marks::is_log(line),
            (Line::Stray | Line::Shortened(_), Strays::SkipAll) => true,
            _ => false,
        };
        self.has_skipped |= is_skipped;
        // It may be the end of a line that was wrapped, whose value is then cut.
        let may_continue =
            matches!(kind, Line::Stray) && !marks::is_log(line) && !self.text.ends_with("\n\n");
        match kind {
            Line::Stray if is_skipped && strays == Strays::SkipLogs => {}
            _ if is_skipped => {
                if may_continue && self.text.pop().is_some() {
                    self.text.push_str("...\n");
                }
                self.text.push_str(raw);
            }
            Line::Cut(mark) | Line::Shortened(mark) => self.push_cut(raw, mark),
            _ => {
                if may_continue {
                    self.text.pop();
                }
                self.text.extend([GAP, '\n']);
            }
        }
        if !is_skipped {
            self.first_gap = self.first_gap.or(Some(line));
        }
    }

    /// What stands between the first mark of a line and its last cannot be placed.
    fn push_cut(&mut self, raw: &str, mark: Range<usize>) {
        let rest = &raw[mark.end..];
        let has_more = marks::cut_mark(rest.trim_end()).or_else(|| marks::ellipsis(rest)).is_some();
        self.text.push_str(raw[..mark.start].trim_end());
        self.text.push(GAP);
        self.text.push_str(if has_more { "\n" } else { rest });
    }
}
