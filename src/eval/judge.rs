//! What every stage of one verdict has at hand, and what the options of the run do to a finding.

use super::budget::{self, Budget};
use super::verdict::{Finding, Severity};
use crate::model::{Snapshot, Subject};
use crate::question::Question;

/// One question and the machine that it is asked of.
pub(super) struct Judge<'a> {
    pub question: &'a Question,
    pub snapshot: &'a Snapshot,
    pub budget: Budget,
}

impl<'a> Judge<'a> {
    pub fn new(question: &'a Question, snapshot: &'a Snapshot) -> Self {
        Self { question, snapshot, budget: Budget::of(snapshot) }
    }

    /// Whether the facts come from drivers, and not from a pasted report.
    pub fn is_live(&self) -> bool {
        self.snapshot.probed_by.is_some()
    }

    pub fn host(&self) -> Subject<'a> {
        Subject::host(&self.snapshot.host)
    }

    /// Completes a finding that users can waive. `--waive` is more specific than `--strict`, so it wins.
    pub fn finish(&self, mut finding: Finding) -> Finding {
        finding.severity = match finding.severity {
            Severity::Note => Severity::Note,
            _ if self.question.waives(&finding.rule) => Severity::Warning,
            _ if self.question.options.strict => Severity::Error,
            severity => severity,
        };
        budget::clip_texts(finding)
    }
}
