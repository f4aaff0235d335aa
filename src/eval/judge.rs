//! What every stage of one verdict has at hand, and what the options of the run do to a finding.

use std::cell::OnceCell;

use super::budget::{self, Budget};
use super::verdict::{Finding, Outcome, Severity};
use crate::backend::Build;
use crate::model::{Fix, Snapshot, Subject};
use crate::needs::OtherBuilds;
use crate::question::Question;

/// One question and the machine that it is asked of.
pub(super) struct Judge<'a> {
    pub question: &'a Question,
    pub snapshot: &'a Snapshot,
    pub budget: Budget,
    /// Each set of builds that could replace a package, with the fix that installs the best of them for this machine.
    /// Finding the best takes judging each build, so it is done only once a rule has failed.
    replacements: Vec<(&'a OtherBuilds, OnceCell<Option<&'a Fix>>)>,
}

impl<'a> Judge<'a> {
    pub fn new(question: &'a Question, snapshot: &'a Snapshot) -> Self {
        let other_builds = question.needs().flat_map(|needs| &needs.other_builds);
        let replacements = other_builds.map(|others| (others, OnceCell::new())).collect();
        Self { question, snapshot, budget: Budget::of(snapshot), replacements }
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
        if let Some(fix) = self.replacement_that_mends(&finding) {
            finding.fix = Some(fix.clone());
        }
        budget::clip_texts(finding)
    }

    /// The fix that installs another build of the package whose rule `finding` fails, if one suits this machine.
    fn replacement_that_mends(&self, finding: &Finding) -> Option<&'a Fix> {
        let mends =
            |others: &OtherBuilds| finding.outcome == Outcome::Fail && others.rules.contains(&finding.rule);
        // If several sets have a build that suits, the last set wins.
        let mut mending = self.replacements.iter().rev().filter(|(others, _)| mends(others));
        mending.find_map(|(others, best)| *best.get_or_init(|| best_build(others, self.snapshot)))
    }
}

/// The fix that installs the build which runs on the most devices, if any runs at all.
fn best_build<'b>(others: &'b OtherBuilds, snapshot: &Snapshot) -> Option<&'b Fix> {
    let mut devices = Vec::new();
    for platform in &snapshot.inventory(others.backend.key)?.platforms {
        let subject = Subject { platform: Some(&platform.facts), ..Subject::host(&snapshot.host) };
        devices
            .extend(platform.devices.iter().map(|device| Subject { device: Some(&device.facts), ..subject }));
    }
    let count_devices = |build: &dyn Build| devices.iter().filter(|device| runs_on(build, device)).count();
    // The choices are in order of preference. They are reversed because `max_by_key` takes the last of equal counts.
    let counted = others.choices.iter().rev().map(|(build, fix)| (count_devices(&**build), fix));
    counted.max_by_key(|(count, _)| *count).filter(|(count, _)| *count > 0).map(|(_, fix)| fix)
}

fn runs_on(build: &dyn Build, device: &Subject<'_>) -> bool {
    !build.judge("", device).problems.iter().any(|problem| problem.is_failure() || problem.lacks_facts())
}
