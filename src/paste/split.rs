//! Cuts a text into parts, one for each place where a tool's output starts.

use std::borrow::Cow;

use super::clean;
use super::error::{ReportError, within_report_limit};
use super::reader::Opening;
use super::report_text::ReportText;

/// The stretch of a text that one reader is to read.
pub(crate) struct Part<'a, T> {
    /// Where it starts in the text.
    pub at: usize,
    /// The value that the caller paired with the opening at which it starts.
    pub reader: T,
    text: Cow<'a, str>,
    /// Whether its last line may be cut, because it ends the text without a newline.
    may_be_cut: bool,
}

impl<T> Part<'_, T> {
    pub fn text(&self) -> ReportText<'_> {
        ReportText { text: &self.text, may_be_cut: self.may_be_cut }
    }
}

/// Returns the parts of `text`, each without the prefix that a log put before its lines. `commands` are the
/// programs whose options can be an opening.
pub(crate) fn split<'a, T: Copy>(
    text: &'a str,
    readers: &[(T, &[Opening])],
    commands: &[&str],
) -> Result<Vec<Part<'a, T>>, ReportError> {
    let starts = find_starts(text, readers)?;
    let mut parts = Vec::new();
    let mut previous = 0;
    for (index, &(start, reader)) in starts.iter().enumerate() {
        let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
        // The text before the part on its first line. It is empty if the previous part starts on that line too.
        let line_start = match text[previous..start].rsplit_once('\n') {
            Some((_, line_start)) => line_start,
            None if index == 0 => &text[..start],
            None => "",
        };
        let prefix = log_prefix(line_start, &text[start..], commands);
        let may_be_cut = end == text.len() && !text.ends_with('\n');
        let text = clean::without_prefix(&text[start..end], prefix);
        let (reader, _) = readers[reader];
        parts.push(Part { at: start, reader, text, may_be_cut });
        previous = start;
    }
    Ok(parts)
}

/// Returns where each part starts, with the position of its reader in `readers`.
fn find_starts<T>(text: &str, readers: &[(T, &[Opening])]) -> Result<Vec<(usize, usize)>, ReportError> {
    let mut found = Vec::new();
    for (reader, (_, openings)) in readers.iter().enumerate() {
        for opening in *openings {
            found.extend(opening.pattern().find_iter(text).map(|found| (found.range(), reader, opening)));
        }
    }
    found.sort_by_key(|(range, ..)| range.start);

    let mut starts: Vec<(usize, usize)> = Vec::new();
    // The end of the last opening that counted. One that overlaps it is passed over.
    let mut taken = 0;
    for (range, reader, opening) in found {
        let is_inside_same_reader = starts.last().is_some_and(|(_, current)| *current == reader);
        if range.start < taken {
            continue;
        }
        // Even an opening that starts no part keeps its words from another reader.
        taken = range.end;
        if matches!(opening, Opening::Once(_)) || !is_inside_same_reader {
            starts.push((range.start, reader));
            within_report_limit(starts.len())?;
        }
    }
    Ok(starts)
}

/// Returns what a log puts before each line of `part`. That is `line_start`, the text before the part on its
/// first line, less any prompt and command.
fn log_prefix<'a>(line_start: &'a str, part: &str, commands: &[&str]) -> &'a str {
    let before_command = |command: &&str| match line_start.split_once(command) {
        Some((prompt, _)) => Some(prompt),
        None => part.starts_with(command).then_some(line_start),
    };
    match commands.iter().find_map(before_command) {
        Some(prompt) => prompt.trim_end().rsplit_once(' ').map_or("", |(prefix, _)| prefix),
        None => line_start,
    }
}
