//! The `Name...........: value` lines of hashcat, which has a part in this shape for each compute API.

use regex::Regex;

use super::report_text::ReportText;

/// Whether hashcat could have printed `line`. Before release 6.0 it padded its labels with spaces.
pub(crate) fn is_own(line: &str) -> bool {
    regex!(r"^(?:[A-Z][A-Za-z.()]*\.[A-Za-z.()]*:|[A-Z][A-Za-z ()]{1,15} :|=+$|[A-Za-z]+ Info:|(?:[A-Za-z]+ )?(?:Device|Platform) ID #)")
        .is_match(line)
}

/// Each label, without its padding, and its value if that is whole.
pub(crate) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    pub fn of(body: ReportText<'a>) -> Self {
        Self::with_labels(body, regex!(r"[ \n]([A-Z][A-Za-z()]+(?:\.[A-Za-z]+)*)(?:\.+| ?): "))
    }

    /// For a part whose older form has labels of two words.
    pub fn with_labels(body: ReportText<'a>, labels: &'a Regex) -> Self {
        Self(body.until_gap().labelled_values(labels))
    }

    pub fn get(&self, label: &str) -> Option<&'a str> {
        let is_it = |own: &str| own.replace(' ', ".") == label;
        self.0.iter().find(|(own, _)| is_it(own)).map(|(_, value)| *value)
    }
}
