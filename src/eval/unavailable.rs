//! Machines whose snapshot cannot be judged. No profile or flag makes one pass or fail.

use std::time::Duration;

use jiff::Timestamp;

use super::verdict::{BackendVerdict, Finding, Outcome, Verdict};
use crate::model::Snapshot;
use crate::profile::Requirement;
use crate::question::Question;

/// Why there is nothing to judge.
pub(crate) struct Unavailable(Finding);

impl Unavailable {
    fn new(rule: &str, message: String, hint: &str) -> Self {
        Self(Finding {
            hint: Some(hint.to_owned()),
            ..Finding::new(rule, Outcome::Unknown, message).with_fix(hint)
        })
    }

    /// The machine's input is no snapshot or report that can be read. `message` says why.
    pub fn unreadable(message: String) -> Self {
        Self::new("snapshot.unreadable", message, "Collect it again, or move it out of the input.")
    }

    /// `--expect` names the machine, and no input is of it.
    pub fn missing() -> Self {
        let hint = "See whether it is down or drained, then run `gpugate snapshot` on it.";
        Self::new("snapshot.missing", "it was expected, and sent no snapshot".to_owned(), hint)
    }

    /// Tells whether a snapshot is too old for `--max-age`.
    /// The message leaves the date to `found`, so that all stale machines share one reason.
    pub fn if_stale(snapshot: &Snapshot, max_age: Duration, now: Timestamp) -> Option<Self> {
        let limit = humantime::format_duration(max_age);
        let again = "Run `gpugate snapshot` on it again.";
        let (message, hint) = match snapshot.taken_at {
            None => (format!("its snapshot has no date, and may be older than {limit}"), again),
            Some(taken) if now.duration_since(taken).unsigned_abs() <= max_age => return None,
            Some(taken) if taken < now => (format!("its snapshot is stale: older than {limit}"), again),
            // A snapshot from a clock that runs ahead would otherwise count as fresh for too long.
            Some(_) => (
                format!("its snapshot is dated more than {limit} in the future"),
                "Set its clock or this machine's right, then run `gpugate snapshot` on it again.",
            ),
        };
        let Self(finding) = Self::new("snapshot.stale", message, hint);
        let found = snapshot.taken_at.map(|taken| taken.to_string());
        Some(Self(Finding { wanted: Some(format!("at most {limit} old")), found, ..finding }))
    }

    pub fn finding(&self) -> &Finding {
        &self.0
    }

    /// The verdict on such a machine, which is unknown whatever the question.
    pub fn verdict(&self, question: &Question) -> Verdict {
        let undecided = |requirement: &Requirement| BackendVerdict::undecided(requirement.backend.key);
        Verdict {
            fixes: Vec::new(),
            outcome: Outcome::Unknown,
            summary: "It cannot be told whether the machine meets the requirements".to_owned(),
            findings: vec![self.0.clone()],
            causes: Vec::new(),
            backends: question.requirements().iter().map(undecided).collect(),
        }
    }
}
