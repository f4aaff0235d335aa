//! Splits a line of gpugate's text report into its label and value, tells what kind of line it is, and reads facts.
//!
//! ```text
//! device: NVIDIA H200                                    a line of the structure
//!   memory: 139.8 GiB (150109880320 bytes)               a fact
//!   INVALID device: does not provide ECC                 a verdict, whose subject is `device`
//! hint: Update the driver.                               a message
//! ```

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::backend;
use crate::model::{Fact, Facts, Kind, Reading, Table, Value, Version};
use crate::needs::Target;
use crate::paste::values::{self, keep_first};

/// The words that start a verdict. This list and the next two are written as alternatives of a regular expression.
const VERDICTS: &str = "SUCCESS|FAILURE|INVALID|WARNING|UNKNOWN|SKIPPED";
/// The labels of the other lines that hold a sentence.
const MESSAGES: &str = "remark|cause|note|hint";
/// The labels of the lines that name or count the parts of a report.
const STRUCTURE: &str =
    "Machine|machine|OS|backend|num_platforms|platform|num_devices|device|index|Profile|taken at";

/// The label of every fact of every table.
fn fact_labels() -> Vec<String> {
    backend::tables().flat_map(|table| table.facts).map(Fact::label).collect()
}

/// Starts a line at each label of a report whose lines were run together.
pub(super) fn restore_lines(text: &str) -> String {
    static LABELS: LazyLock<Regex> = LazyLock::new(|| {
        let facts = fact_labels().join("|");
        let labels = format!("(?:{VERDICTS})(?: [a-z]+)?|{STRUCTURE}|{MESSAGES}|(?:host )?(?:{facts})");
        Regex::new(&format!(" ((?:{labels}):|KO |-{{10,}})")).expect("a valid pattern")
    });
    LABELS.replace_all(text, "\n$1").into_owned()
}

/// One line of the report, in the form `LABEL: VALUE`.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// The line with its line break.
    pub raw: &'a str,
    /// The line without the white space at its end.
    pub text: &'a str,
    /// Whether the pasted text ends inside this line, so that its value may not be whole.
    pub is_cut: bool,
    /// What stands before the first colon, or the whole line if it has none.
    pub label: &'a str,
    pub value: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(raw: &'a str) -> Self {
        let text = raw.trim_end();
        let (label, value) = text.split_once(':').map_or((text, ""), |(label, value)| (label, value.trim()));
        // The value of a flag is one character, so it cannot be cut.
        Self { raw, text, is_cut: !raw.ends_with('\n') && !matches!(value, "0" | "1"), label, value }
    }

    /// Whether it names a machine, and so starts that machine's report.
    pub fn is_heading(&self) -> bool {
        matches!(self.label, "Machine" | "machine")
    }

    /// Whether it starts the part of a machine's report that is about one backend or one profile.
    pub fn starts_section(&self) -> bool {
        matches!(self.label, "backend" | "Profile")
    }

    /// If the line is a verdict, what it is about, such as `device`. That is empty for a machine's last line.
    pub fn subject(&self) -> Option<&'a str> {
        let (word, subject) = self.label.split_once(' ').unwrap_or((self.label, ""));
        let is_subject = matches!(subject, "" | "host" | "backend" | "platform" | "device" | "profile")
            || Target::SECTIONS.contains(&subject);
        let is_verdict = VERDICTS.split('|').any(|verdict| verdict == word);
        // A bare `WARNING:` is another program's log line.
        (is_verdict && is_subject && self.label != "WARNING").then_some(subject)
    }

    /// Whether it is a verdict on a program or a Python environment.
    pub fn is_about_a_program(&self) -> bool {
        self.subject().is_some_and(|subject| Target::SECTIONS.contains(&subject))
    }

    /// Whether it holds a sentence, which may be long enough to be wrapped.
    pub fn is_message(&self) -> bool {
        self.subject().is_some() || MESSAGES.split('|').any(|label| label == self.label)
    }

    /// Whether this release of gpugate writes its label.
    pub fn is_known(&self) -> bool {
        static LABELS: LazyLock<HashSet<String>> = LazyLock::new(|| {
            fact_labels().into_iter().chain(STRUCTURE.split('|').map(str::to_owned)).collect()
        });
        self.is_message() || LABELS.contains(self.label.strip_prefix("host ").unwrap_or(self.label))
    }

    /// Whether it has the shape of a fact, even one that only a later release knows.
    pub fn is_labelled(&self) -> bool {
        regex!(r"^[a-z][a-z0-9 ]{0,80}: ").is_match(self.text)
    }
}

/// Finds the row of `table` that the report calls `label`: `svm_atomics` for `svm atomics`.
pub(super) fn find_fact(table: &Table, label: &str) -> Option<&'static Fact> {
    let has_label = |key: &str| key.len() == label.len() && key.split('_').eq(label.split(' '));
    table.facts.iter().find(|fact| has_label(fact.key))
}

/// Adds the fact `label` with the value `text` to `facts`, unless it is no fact, is known already or is not whole.
pub(super) fn record_fact(facts: &mut Facts, label: &str, text: &str) {
    let Some(fact) = find_fact(facts.table(), label).filter(|fact| facts.reading(fact).is_none()) else {
        return;
    };
    // For a version, the report shows the driver's whole version string where it knows one. That is another fact.
    let shown_as = fact.shown_as.filter(|_| Version::parse(text).is_none());
    let fact = shown_as.map_or(fact, |key| facts.table().row(key));
    let (text, is_inferred) = text.split_once(" (inferred").map_or((text, false), |(text, _)| (text, true));
    let reading = match fact.kind {
        _ if matches!(text, "unknown" | "(unnamed)") || text.ends_with("...") => None,
        _ if text == "absent" => Some(Reading::Absent),
        Kind::Text => Some(Value::text(text).into()),
        // In `WORD (41 others)`, only the words that the profile named are shown.
        Kind::Set => (!text.contains('(')).then(|| Value::set(text.split_whitespace()).into()),
        Kind::Version => Version::parse(text).map(|version| Value::Version(version).into()),
        _ => values::plain(fact, &[], text).map(Reading::Known),
    };
    if is_inferred && reading.is_some() {
        facts.mark_inferred(fact);
    }
    keep_first(facts, fact, reading);
}
