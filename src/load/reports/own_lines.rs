//! The lines of gpugate's text report.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::backend;
use crate::model::{Fact, Facts, Kind, Reading, Table, Value, Version};
use crate::needs::Target;
use crate::paste::values::{self, keep_first};

const VERDICTS: &str = "SUCCESS|FAILURE|INVALID|WARNING|UNKNOWN|SKIPPED";
const MESSAGES: &str = "remark|cause|note|hint";
const STRUCTURE: &str =
    "Machine|machine|OS|backend|num_platforms|platform|num_devices|device|index|Profile|taken at";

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

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub raw: &'a str,
    pub text: &'a str,
    pub is_cut: bool,
    pub label: &'a str,
    pub value: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(raw: &'a str) -> Self {
        let text = raw.trim_end();
        let (label, value) = text.split_once(':').map_or((text, ""), |(label, value)| (label, value.trim()));
        // A switch is one character, so it cannot be cut.
        Self { raw, text, is_cut: !raw.ends_with('\n') && !matches!(value, "0" | "1"), label, value }
    }

    /// What its verdict is about, such as `device`. Empty for a machine's last line.
    pub fn subject(&self) -> Option<&'a str> {
        let (word, subject) = self.label.split_once(' ').unwrap_or((self.label, ""));
        let is_subject = matches!(subject, "" | "host" | "backend" | "platform" | "device" | "profile")
            || Target::SECTIONS.contains(&subject);
        let is_verdict = VERDICTS.split('|').any(|verdict| verdict == word);
        (is_verdict && is_subject && self.label != "WARNING").then_some(subject)
    }

    pub fn is_about_a_program(&self) -> bool {
        self.subject().is_some_and(|subject| Target::SECTIONS.contains(&subject))
    }

    /// It holds a sentence, which may be long enough to be wrapped.
    pub fn is_message(&self) -> bool {
        self.subject().is_some() || MESSAGES.split('|').any(|label| label == self.label)
    }

    pub fn is_known(&self) -> bool {
        static LABELS: LazyLock<HashSet<String>> = LazyLock::new(|| {
            fact_labels().into_iter().chain(STRUCTURE.split('|').map(str::to_owned)).collect()
        });
        self.is_message() || LABELS.contains(self.label.strip_prefix("host ").unwrap_or(self.label))
    }

    /// It could be a fact that a later release knows.
    pub fn is_labelled(&self) -> bool {
        regex!(r"^[a-z][a-z0-9 ]{0,80}: ").is_match(self.text)
    }
}

pub(super) fn fact(table: &Table, label: &str) -> Option<&'static Fact> {
    let spelt = |key: &str| key.len() == label.len() && key.split('_').eq(label.split(' '));
    table.facts.iter().find(|fact| spelt(fact.key))
}

pub(super) fn record(facts: &mut Facts, label: &str, text: &str) {
    let Some(fact) = fact(facts.table(), label).filter(|fact| facts.reading(fact).is_none()) else { return };
    // The version string, where it is known, stands in for the version.
    let shown_as = fact.shown_as.filter(|_| Version::parse(text).is_none());
    let fact = shown_as.map_or(fact, |key| facts.table().row(key));
    let (text, is_inferred) = text.split_once(" (inferred").map_or((text, false), |(text, _)| (text, true));
    let reading = match fact.kind {
        _ if matches!(text, "unknown" | "(unnamed)") || text.ends_with("...") => None,
        _ if text == "absent" => Some(Reading::Absent),
        Kind::Text => Some(Value::text(text).into()),
        // `WORD (41 others)`: only the words that the profile named are shown.
        Kind::Set => (!text.contains('(')).then(|| Value::set(text.split_whitespace()).into()),
        Kind::Version => Version::parse(text).map(|version| Value::Version(version).into()),
        _ => values::plain(fact, &[], text).map(Reading::Known),
    };
    if is_inferred && reading.is_some() {
        facts.mark_inferred(fact);
    }
    keep_first(facts, fact, reading);
}
