//! One tool's part of a pasted text, and the ways to cut it up without reading across a gap.

use regex::Regex;

/// Stands where text is missing or could not be placed. Cleaned text has no other control character but LF.
pub(crate) const GAP: char = '\x1a';

/// Text from the start of one tool's output to the start of the next.
#[derive(Clone, Copy)]
pub(crate) struct ReportText<'a> {
    pub text: &'a str,
    /// It ends the input without a newline, so its last line may be cut.
    pub open: bool,
}

impl<'a> ReportText<'a> {
    /// Returns the stretches between gaps. A stretch that a gap ends in the middle of a line is open.
    pub fn stretches(self) -> impl Iterator<Item = Self> {
        self.text.split_inclusive(GAP).map(move |text| match text.strip_suffix(GAP) {
            Some(text) => Self { text, open: !text.ends_with('\n') },
            None => Self { text, open: self.open },
        })
    }

    /// Returns the text before the first gap, or all of it.
    pub fn until_gap(self) -> Self {
        self.stretches().next().unwrap_or(self)
    }

    pub fn has_gap(self) -> bool {
        self.text.contains(GAP)
    }

    /// Returns the first line, unless it is empty or may be cut.
    pub fn first_line(self) -> Option<&'a str> {
        let head = self.until_gap();
        let line = head.text.split_once('\n').map(|(line, _)| line).or((!head.open).then_some(head.text));
        line.map(str::trim).filter(|line| !line.is_empty() && !line.ends_with("..."))
    }

    /// Returns the first group of each match of `labels`, with the whole value that follows it on its line.
    /// A match must start with the space or line break before its label.
    pub fn labelled_values(self, labels: &'a Regex) -> Vec<(&'a str, &'a str)> {
        let values = self.sections(labels).1;
        values.filter_map(|(label, value)| Some((label.get(1)?.as_str(), value.first_line()?))).collect()
    }

    /// Returns the text before the first of `headings`, then each heading's captures with the text under it.
    /// Each of those ends with its first gap, since what follows one may be under a heading that was cut.
    pub fn sections(
        self,
        headings: &'a Regex,
    ) -> (Self, impl Iterator<Item = (regex::Captures<'a>, Self)> + use<'a>) {
        let part = move |start: usize, next: Option<&regex::Captures<'_>>| {
            let text = &self.text[start..next.map_or(self.text.len(), |next| next.get_match().start())];
            Self { text: text.split_inclusive(GAP).next().unwrap_or(text), open: self.open && next.is_none() }
        };
        let mut found = headings.captures_iter(self.text).peekable();
        let head = part(0, found.peek());
        let sections = std::iter::from_fn(move || {
            let heading = found.next()?;
            let body = part(heading.get_match().end(), found.peek());
            Some((heading, body))
        });
        (head, sections)
    }
}
