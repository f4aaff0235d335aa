//! Judges rules on one host, platform or device.

use super::judge::Judge;
use super::truth::Truth;
use super::verdict::{Finding, Outcome, Severity};
use super::wording;
use crate::backend::{Demand, Judgement, NamedBuild};
use crate::model::{FactRef, Fix, Problem, Subject, cause};
use crate::profile::{Check, Condition, IfMissed, IfUnknown, Rule};
use crate::question::Purpose;

impl Judge<'_> {
    /// The findings of those `rules` that are judged at the subject's level.
    pub fn findings(&self, rules: &[Rule], subject: &Subject<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.level == subject.level()) {
            let misses = match &rule.check {
                Check::Holds(condition) => match self.unmet_condition(rule, condition, subject) {
                    Some(finding) => vec![finding],
                    None => continue,
                },
                Check::Loads(build) => self.problems_of_build(rule, build, subject),
                Check::LoadsFile { file, .. } => {
                    let message = format!("{} has not been read", file.path.display());
                    vec![Finding::new(rule.id.clone(), Outcome::Unknown, message)]
                }
                Check::Meets(demand) => self.problems_of_demand(rule, &**demand, subject),
            };
            for miss in misses.into_iter().filter(|miss| !self.is_mended_by_launch(miss)) {
                let Some(finding) = apply_policy(rule, subject, miss) else { continue };
                let (origin, target, owner) = (rule.origin.clone(), rule.target, rule.owner.clone());
                findings.push(self.finish(Finding {
                    rule_index: Some(index),
                    origin,
                    target,
                    owner,
                    ..finding
                }));
            }
        }
        findings
    }

    /// Whether the finding is about a GPU that harms the others by being visible, and a launch is going to hide it.
    fn is_mended_by_launch(&self, finding: &Finding) -> bool {
        self.question.options.purpose == Purpose::Launch
            && finding.cause == Some(cause::UNSUPPORTED_GPU_VISIBLE)
    }

    /// The finding for a rule that may apply, and whose `condition` is not known to hold.
    fn unmet_condition(&self, rule: &Rule, condition: &Condition, subject: &Subject<'_>) -> Option<Finding> {
        let is_exempt = !subject.falls_under(rule);
        let truth = is_exempt.or(subject.meets(condition));
        (truth != Truth::True).then(|| wording::miss(rule, condition, subject, truth, self.is_live()))
    }

    /// What keeps compiled code from loading on a device.
    fn problems_of_build(&self, rule: &Rule, named: &NamedBuild, device: &Subject<'_>) -> Vec<Finding> {
        let applies = device.falls_under(rule);
        if applies == Truth::False {
            return Vec::new();
        }
        let name = named.path.as_ref().map_or("the build".into(), |path| path.to_string_lossy());
        let Judgement { wanted, found, problems } = named.build.judge(&name, device);
        let report = |mut problem: Problem| {
            if problem.fix.is_none() && problem.lacks_facts() {
                problem.fix = self.how_to_learn_last(&named.facts(), device);
            }
            let mut finding = Finding::of_problem(&rule.id, problem).comparing(&wanted, &found);
            if let Some(when) = &rule.when
                && applies == Truth::Unknown
                && finding.outcome == Outcome::Fail
            {
                finding.outcome = Outcome::Unknown;
                finding.message += &format!(", if {when}, which is unknown");
            }
            finding
        };
        problems.into_iter().chain(named.unread.clone()).map(report).collect()
    }

    /// What a device or its driver lacks of a demand, such as a function or a feature.
    fn problems_of_demand(&self, rule: &Rule, demand: &dyn Demand, device: &Subject<'_>) -> Vec<Finding> {
        let Judgement { wanted, found, problems } = demand.judge(device);
        let report = |problem| {
            let mut finding = Finding::of_problem(&rule.id, problem).comparing(&wanted, &found);
            if finding.fix.is_none() && finding.outcome == Outcome::Unknown {
                finding.fix = self.how_to_learn_last(&demand.facts(), device);
            }
            finding
        };
        problems.into_iter().map(report).collect()
    }

    /// How to learn the last of `facts` that is unknown. Builds and demands list their most useful fact last.
    fn how_to_learn_last(&self, facts: &[FactRef], subject: &Subject<'_>) -> Option<Fix> {
        let unknown = facts.iter().rfind(|fact| subject.reading(**fact).is_none())?;
        Some(wording::how_to_learn(*unknown, self.is_live()))
    }
}

/// Applies the rule's `if_unknown`, `message`, `hint` and `severity`. Returns `None` if they excuse the miss.
fn apply_policy(rule: &Rule, subject: &Subject<'_>, mut finding: Finding) -> Option<Finding> {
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
        if let Some(hint) = &policy.hint {
            finding.fix = Some(hint.fix().clone());
        }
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
    Some(finding)
}
