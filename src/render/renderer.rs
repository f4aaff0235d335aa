//! What every format shares.

use std::io::{self, Write};

use jiff::Timestamp;
use owo_colors::Style;

use crate::eval::{JudgedMachine, Outcome};
use crate::question::Question;

/// Machines by outcome.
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

    pub fn outcome(self) -> Outcome {
        match self {
            Self { failed: 1.., .. } => Outcome::Fail,
            Self { unknown: 0, passed: 1.., .. } => Outcome::Pass,
            _ => Outcome::Unknown,
        }
    }

    pub fn sentence(self) -> String {
        let machines = crate::text::counted(self.total(), "machine");
        format!("{machines}: {} passed, {} failed, {} unknown", self.passed, self.failed, self.unknown)
    }
}

/// What a report knows besides the machines.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub profiles: &'a [Question],
    pub now: Timestamp,
    pub colour: bool,
}

/// Takes machines one at a time, so that a fleet need not fit in memory.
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

pub(crate) fn word_style(word: &str, colour: bool) -> Style {
    match word {
        _ if !colour => Style::new(),
        "SUCCESS" => Style::new().green().bold(),
        "INVALID" | "FAILURE" => Style::new().red().bold(),
        "WARNING" | "UNKNOWN" => Style::new().yellow().bold(),
        _ => Style::new().dimmed(),
    }
}
