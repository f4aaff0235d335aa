//! What every format shares: the interface of a renderer, the words for outcomes, and the escaping of outside text.

use std::io::{self, Write};

use jiff::Timestamp;
use owo_colors::Style;

use crate::eval::{JudgedMachine, Outcome};
use crate::question::Question;
use crate::text::printable;

/// How many machines have each outcome.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub unknown: usize,
}

impl Tally {
    pub fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Pass => self.passed += 1,
            Outcome::Fail => self.failed += 1,
            Outcome::Unknown | Outcome::Skipped => self.unknown += 1,
        }
    }

    pub fn total(self) -> usize {
        self.passed + self.failed + self.unknown
    }

    /// The outcome of the whole fleet. With no machine at all it is unknown.
    pub fn outcome(self) -> Outcome {
        match self {
            Self { failed: 1.., .. } => Outcome::Fail,
            Self { unknown: 0, passed: 1.., .. } => Outcome::Pass,
            _ => Outcome::Unknown,
        }
    }

    /// The counts in words, such as "3 machines: 1 passed, 2 failed, 0 unknown".
    pub fn sentence(self) -> String {
        let machines = crate::text::counted(self.total(), "machine");
        format!("{machines}: {} passed, {} failed, {} unknown", self.passed, self.failed, self.unknown)
    }
}

/// What a report knows besides the machines.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// The questions, in the order of each machine's verdicts.
    pub questions: &'a [Question],
    pub now: Timestamp,
    pub colour: bool,
}

/// Writes a report in one format. It takes machines one at a time, so that a fleet need not fit in memory.
pub(crate) trait Renderer: Send {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()>;
    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()>;
}

/// The word that starts a machine's last line.
pub(crate) fn verdict_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "SUCCESS",
        Outcome::Fail => "FAILURE",
        Outcome::Unknown | Outcome::Skipped => "UNKNOWN",
    }
}

/// The word for a platform or a device.
pub(super) fn subject_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Fail => "INVALID",
        Outcome::Skipped => "SKIPPED",
        other => verdict_word(other),
    }
}

/// The colour of a word such as `SUCCESS`, or no style if `colour` is off.
pub(crate) fn word_style(word: &str, colour: bool) -> Style {
    match word {
        _ if !colour => Style::new(),
        "SUCCESS" => Style::new().green().bold(),
        "INVALID" | "FAILURE" => Style::new().red().bold(),
        "WARNING" | "UNKNOWN" => Style::new().yellow().bold(),
        _ => Style::new().dimmed(),
    }
}

/// Escapes outside text for XML and HTML, as content or in a quoted attribute.
pub(super) fn xml(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}

/// Escapes outside text for running text or a table cell in GitHub's Markdown.
pub(super) fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::new();
    for (index, c) in characters.iter().enumerate() {
        let (before, after) = (&characters[..index], characters.get(index + 1));
        let inside_word =
            before.last().is_some_and(|c| c.is_alphanumeric()) && after.is_some_and(|c| c.is_alphanumeric());
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '_' if inside_word => escaped.push('_'),
            // GitHub links addresses and mentions even when they are escaped, but not across a comment.
            '@' => escaped.push_str("@<!-- -->"),
            ':' if after == Some(&'/') => escaped.push_str(":<!-- -->"),
            '.' if before.ends_with(&['w'; 3]) => escaped.push_str("<!-- -->."),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '$' => escaped.extend(['\\', *c]),
            _ => escaped.push(*c),
        }
    }
    escaped
}
