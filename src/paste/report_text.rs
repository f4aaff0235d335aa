//! One tool's part of a pasted text.

use regex::Regex;

/// Text from the start of one tool's output to the start of the next.
#[derive(Clone, Copy)]
pub(crate) struct ReportText<'a> {
    pub text: &'a str,
    /// It ends the input without a newline, so its last line may be cut.
    pub open: bool,
}

impl<'a> ReportText<'a> {
    /// The text before the first of `headings`, then each heading's captures with the text under it.
    pub fn sections(
        self,
        headings: &'a Regex,
    ) -> (Self, impl Iterator<Item = (regex::Captures<'a>, Self)> + use<'a>) {
        let part = move |start: usize, next: Option<&regex::Captures<'_>>| match next {
            Some(next) => Self { text: &self.text[start..next.get_match().start()], open: false },
            None => Self { text: &self.text[start..], open: self.open },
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
