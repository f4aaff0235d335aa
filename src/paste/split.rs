//! Finds where each tool's output starts.

use std::borrow::Cow;

use super::clean;
use super::error::{ReportError, within_report_limit};
use super::reader::Opening;
use super::report_text::ReportText;

/// The stretch of a text that one reader is to read.
pub(crate) struct Part<'a, T> {
    /// Where it starts in the text.
    pub at: usize,
    /// What the caller gave with the openings that started it.
    pub reader: T,
    text: Cow<'a, str>,
    open: bool,
}

impl<T> Part<'_, T> {
    pub fn text(&self) -> ReportText<'_> {
        ReportText { text: &self.text, open: self.open }
    }
}

/// The parts of `text`, each without the prefix that a log put before its lines. `commands` are the
/// programs whose options can be an opening.
pub(crate) fn split<'a, T: Copy>(
    text: &'a str,
    readers: &[(T, &[Opening])],
    commands: &[&str],
) -> Result<Vec<Part<'a, T>>, ReportError> {
    let mut found = Vec::new();
    for (reader, (_, openings)) in readers.iter().enumerate() {
        for opening in *openings {
            found.extend(opening.pattern().find_iter(text).map(|found| (found.range(), reader, opening)));
        }
    }
    found.sort_by_key(|(range, ..)| range.start);

    let mut starts: Vec<(usize, usize)> = Vec::new();
    let mut taken = 0;
    for (range, reader, opening) in found {
        let is_inside = starts.last().is_some_and(|(_, current)| *current == reader);
        if range.start < taken {
            continue;
        }
        // Inside its own report too, an opening keeps its words from another reader.
        taken = range.end;
        if matches!(opening, Opening::Once(_)) || !is_inside {
            starts.push((range.start, reader));
            within_report_limit(starts.len())?;
        }
    }

    let mut parts = Vec::new();
    let mut previous = 0;
    for (index, &(start, reader)) in starts.iter().enumerate() {
        let end = starts.get(index + 1).map_or(text.len(), |(next, _)| *next);
        let prefix = match text[previous..start].rsplit_once('\n') {
            Some((_, prefix)) => prefix,
            None if index == 0 => &text[..start],
            None => "",
        };
        // Before a command's options stand the prompt and the command too.
        let prompt = |command: &&str| match prefix.split_once(command) {
            Some((prompt, _)) => Some(prompt),
            None => text[start..].starts_with(command).then_some(prefix),
        };
        let prefix = match commands.iter().find_map(prompt) {
            Some(prompt) => prompt.trim_end().rsplit_once(' ').map_or("", |(prefix, _)| prefix),
            None => prefix,
        };
        let open = end == text.len() && !text.ends_with('\n');
        let text = clean::without_prefix(&text[start..end], prefix);
        parts.push(Part { at: start, reader: readers[reader].0, text, open });
        previous = start;
    }
    Ok(parts)
}
