//! One rule on one host, platform or device.

use super::budget::{self, Budget};
use super::truth::Truth;
use super::verdict::{Finding, Outcome, Severity};
use super::{assumptions, found, gpu_code, wording};
use crate::model::{Fix, Level, Subject, cause};
use crate::profile::{Check, Condition, IfMissed, IfUnknown, Origin, Profile, Rule, SPELLING_RULE};

/// `profiles lint` shows more.
const MOST_MISSPELLINGS: usize = 10;

pub(super) struct Judge<'a> {
    pub profile: &'a Profile,
    /// The facts come from drivers, not from a pasted report.
    pub live: bool,
    pub budget: Budget,
}

impl Judge<'_> {
    /// The findings of those `rules` that are judged at the subject's level.
    pub fn findings(&self, rules: &[Rule], subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.level == subject.level()) {
            let raw = match &rule.check {
                Check::Holds(require) => match self.miss(rule, require, subject) {
                    Some(finding) => vec![finding],
                    None => continue,
                },
                Check::Loads(build) => gpu_code::findings(rule, build, subject, self.live),
                Check::Meets(demand) => found::unmet_demands(&rule.id, &**demand, subject, self.live),
                Check::Found(own) => vec![Finding::of_problem(&rule.id, own.clone())],
            };
            let is_moot = |own: &Finding| {
                self.profile.is_for_launch && own.cause == Some(cause::UNSUPPORTED_GPU_VISIBLE)
            };
            let settled = raw
                .into_iter()
                .filter(|own| !is_moot(own))
                .filter_map(|finding| self.apply_policy(rule, subject, finding));
            findings.extend(settled.map(|finding| Finding { rule_index: Some(index), ..finding }));
        }
        if subject.level() == Level::Host && !self.live {
            findings.extend(assumptions::note(rules, subject).map(budget::clipped_finding));
        }
        findings
    }

    /// A rule with a value that cannot occur may well pass what it was meant to refuse.
    pub fn misspellings(&self) -> impl Iterator<Item = Finding> {
        self.profile.misspellings.iter().take(MOST_MISSPELLINGS).map(|mistake| {
            let origin = mistake.origin();
            let place =
                origin.as_ref().map(|Origin { file, line }| format!(" ({file}:{line})")).unwrap_or_default();
            let message = format!("the profile has a value that matches nothing: {}{place}", mistake.message);
            let finding = Finding::new(SPELLING_RULE.to_owned(), Outcome::Fail, message);
            self.apply_flags(Finding {
                severity: Severity::Warning,
                fix: mistake.help.clone().map(Fix::from),
                origin,
                ..finding
            })
        })
    }

    fn miss(&self, rule: &Rule, require: &Condition, subject: &Subject<'_>) -> Option<Finding> {
        let truth = (!subject.falls_under(rule)).max(subject.meets(require));
        (truth != Truth::True).then(|| wording::miss(rule, require, subject, truth, self.live))
    }

    fn apply_policy(&self, rule: &Rule, subject: &Subject<'_>, mut finding: Finding) -> Option<Finding> {
        let policy = &rule.policy;
        let certainly_applies = || subject.falls_under(rule) == Truth::True;
        match (finding.outcome, policy.if_unknown) {
            (Outcome::Unknown, Some(IfUnknown::Pass)) => return None,
            (Outcome::Unknown, Some(IfUnknown::Skip)) if !certainly_applies() => return None,
            (Outcome::Unknown, Some(IfUnknown::Fail)) => finding.outcome = Outcome::Fail,
            _ => {}
        }
        // The author's message and hint speak of a miss, which an unknown may not be.
        if finding.outcome == Outcome::Fail {
            if let Some(message) = &policy.message {
                (finding.message, finding.figures) = (message.clone(), None);
            }
            finding.fix = policy.hint.as_ref().map(|hint| hint.fix().clone()).or(finding.fix);
        }
        if finding.severity == Severity::Error {
            match policy.if_missed {
                IfMissed::Doubt if finding.outcome != Outcome::Fail => {}
                IfMissed::Doubt if certainly_applies() => finding.outcome = Outcome::Unknown,
                // A failure is not likely where the rule may not even apply.
                IfMissed::Doubt | IfMissed::Warn => finding.severity = Severity::Warning,
                IfMissed::Fail => {}
            }
        }
        finding.origin.clone_from(&rule.origin);
        Some(budget::clipped_finding(self.apply_flags(finding)))
    }

    /// `--strict`, and `--waive`, which is the more specific and wins.
    pub fn apply_flags(&self, mut finding: Finding) -> Finding {
        finding.severity = match finding.severity {
            Severity::Note => Severity::Note,
            _ if self.profile.waived.contains(&finding.rule) => Severity::Warning,
            _ if self.profile.strict => Severity::Error,
            own => own,
        };
        finding
    }
}
