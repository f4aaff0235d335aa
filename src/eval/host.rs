//! The findings that are about no one backend: the host's rules, and the files and trials of the targets.

use std::collections::HashSet;

use super::judge::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use super::{budget, outcome, reported, vendors};
use crate::model::{Dependency, Impact, Problem, Snapshot, Status, TrialResult, cause};
use crate::needs::{Alternatives, DeviceNeed, Trial};
use crate::packages::{Machine, WheelPlatform};
use crate::profile::{Condition, IfUnknown, Mistake, Notation, Origin, Rule};
use crate::question::{ReadTarget, SPELLING_RULE};
use crate::text::{counted, listed};

/// How many misspelt values a verdict names. `profiles lint` shows them all.
const MOST_MISSPELLINGS: usize = 10;

/// Gathers the findings in the order in which reports show them.
pub(super) fn findings(judge: &Judge<'_>, backends: &[BackendVerdict]) -> Vec<Finding> {
    let question = judge.question;
    let of_rules = judge.findings(&question.checklist.host_rules, &judge.host());
    let (mut findings, of_targets_rules): (Vec<_>, Vec<_>) =
        of_rules.into_iter().partition(|finding| finding.target.is_none());
    findings.extend(of_each_target(judge, |target| problems_in_files(judge, target)));
    findings.extend(of_targets_rules);
    findings.extend(note_on_assumptions(judge));
    let misspellings = question.profile.misspellings.iter().take(MOST_MISSPELLINGS);
    findings.extend(misspellings.map(|mistake| judge.finish(misspelling(mistake))));
    findings.extend(of_each_target(judge, |target| unmet_needs(judge, target, backends)));
    findings.extend(of_each_target(judge, |target| {
        target
            .needs
            .devices
            .iter()
            .filter_map(|need| vendors::wrong_vendor(question, need, judge.snapshot))
            .collect()
    }));
    findings.extend(of_each_target(judge, |target| {
        target
            .needs
            .trials
            .iter()
            .filter_map(|trial| Some(trial_finding(trial, result_of(judge, trial)?)))
            .collect()
    }));
    findings.extend(reported::findings(judge));
    findings.extend(outcome::unused_code(judge, backends));
    findings
}

/// Collects what `find` finds about each target, without the unknowns that a trial of `--verify` has settled.
fn of_each_target(judge: &Judge<'_>, find: impl Fn(&ReadTarget) -> Vec<Finding>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for target in &judge.question.targets {
        let unsettled = find(target).into_iter().filter(|finding| !is_settled_by_trial(judge, finding));
        findings.extend(
            unsettled.map(|finding| judge.finish(Finding { target: Some(target.kind()), ..finding })),
        );
    }
    findings
}

/// Whether `finding` is unknown, and a trial that answers its question has passed.
fn is_settled_by_trial(judge: &Judge<'_>, finding: &Finding) -> bool {
    let settles = |trial: &Trial| {
        trial.settles.contains(&finding.rule) && result_of(judge, trial) == Some(&TrialResult::Passed)
    };
    finding.outcome == Outcome::Unknown && judge.question.trials().any(settles)
}

fn result_of<'a>(judge: &Judge<'a>, trial: &Trial) -> Option<&'a TrialResult> {
    judge.snapshot.trials.get(&trial.command())
}

/// What reading the target's files found, as it stands on this machine.
fn problems_in_files(judge: &Judge<'_>, target: &ReadTarget) -> Vec<Finding> {
    let problems = target.needs.problems.iter().filter_map(|problem| on_this_machine(judge, problem));
    problems
        .map(|problem| Finding { origin: target.named.origin(), ..Finding::of_problem("", problem) })
        .collect()
}

/// Adapts a problem to this machine, if it has a [`Dependency`]. Returns `None` if another finding already says it.
fn on_this_machine(judge: &Judge<'_>, problem: &Problem) -> Option<Problem> {
    match &problem.depends_on {
        Some(Dependency::Driver { backend, .. }) if lacks_required_driver(judge, backend) => None,
        Some(Dependency::GpuOfVendor { vendor, reason }) if vendors::lacks_gpu_of(vendor, judge.snapshot) => {
            Some(Problem {
                impact: if problem.impact == Impact::Unknown { Impact::Failure } else { problem.impact },
                message: format!("{reason}, and this machine has no {} GPU", vendor.to_uppercase()),
                ..problem.clone().with_cause(cause::WRONG_VENDOR).with_fix(cause::WRONG_VENDOR.usual_fix())
            })
        }
        Some(dependency) if is_for_other_platform(dependency, judge.snapshot) => None,
        _ => Some(problem.clone()),
    }
}

/// Whether a problem arises only on a kind of machine that this one is not.
fn is_for_other_platform(dependency: &Dependency, snapshot: &Snapshot) -> bool {
    let platform = || Machine::platform_of(snapshot, None);
    match *dependency {
        Dependency::Platform { os, arch, glibc } => {
            platform() != WheelPlatform::named(os, arch)
                || glibc.is_some_and(|oldest| !Machine::lacks_glibc(snapshot, oldest))
        }
        Dependency::UnusualPlatform => platform().is_some(),
        Dependency::UnstatedPlatform => !snapshot.host.is_unknown("os"),
        Dependency::Driver { .. } | Dependency::GpuOfVendor { .. } => false,
    }
}

/// Whether the backend with this key has to pass, and has no driver at all.
fn lacks_required_driver(judge: &Judge<'_>, key: &str) -> bool {
    judge
        .question
        .requirements()
        .iter()
        .any(|requirement| requirement.backend.key == key && requirement.required)
        && judge.snapshot.inventory(key).is_some_and(|inventory| inventory.status == Status::Absent)
}

/// A finding for each backend that the target uses, and that does not pass.
fn unmet_needs(judge: &Judge<'_>, target: &ReadTarget, backends: &[BackendVerdict]) -> Vec<Finding> {
    let unmet = |need: &DeviceNeed| {
        if let Some(alternatives) = &need.alternatives {
            return unmet_alternatives(judge, need, alternatives, backends);
        }
        let verdict = backends.iter().find(|verdict| verdict.name == need.backend.key)?;
        (verdict.outcome != Outcome::Pass).then(|| unmet_need(judge, need, verdict))
    };
    // The programs of one command often have the same need.
    let mut seen = HashSet::new();
    let is_new = |finding: &Finding| seen.insert((finding.rule.clone(), finding.message.clone()));
    target.needs.devices.iter().filter_map(unmet).filter(is_new).collect()
}

/// The finding for a choice of backends of which none passes. Only the `need` for the first of them gives it.
fn unmet_alternatives(
    judge: &Judge<'_>,
    need: &DeviceNeed,
    alternatives: &Alternatives,
    backends: &[BackendVerdict],
) -> Option<Finding> {
    let passes = |key| backends.iter().any(|verdict| verdict.name == key && verdict.outcome == Outcome::Pass);
    if alternatives.backends.first() != Some(&need.backend)
        || alternatives.backends.iter().any(|backend| passes(backend.key))
    {
        return None;
    }
    let titles: Vec<String> = alternatives.backends.iter().map(|backend| backend.title.to_owned()).collect();
    let (reason, rule, titles) = (&need.reason, need.device_rule(), listed(&titles, "or"));
    let lack = format!("{reason}, but no {titles} device is known to suit it");
    Some(match judge.question.impact_if_unmet(need) {
        // The group of alternatives fails the verdict by itself, so this only says why it is asked for.
        Impact::Failure => Finding::note(
            rule.clone(),
            format!("{reason}, so it needs a device for {titles} (if not, waive {rule})"),
        ),
        Impact::Unknown => {
            Finding::new(rule.clone(), Outcome::Unknown, format!("{lack}, and it may need one"))
                .with_fix(format!("If it can do without a GPU, add --waive {rule}."))
        }
        impact => Finding::of_problem(&rule, Problem::new(impact, lack)),
    })
}

fn unmet_need(judge: &Judge<'_>, need: &DeviceNeed, verdict: &BackendVerdict) -> Finding {
    let (reason, title, backend_rule) = (&need.reason, need.backend.title, need.backend_rule());
    if judge.question.requires(need) {
        // A required backend fails the verdict by itself, so this only says why it is asked for.
        let devices = if need.count == 1 { "a device".to_owned() } else { counted(need.count, "device") };
        let message = format!("{reason}, so it needs {devices} for {title} (if not, waive {backend_rule})");
        return Finding { owner: need.owner.clone(), ..Finding::note(need.device_rule(), message) };
    }
    let rule = if judge.question.waives(&backend_rule) { backend_rule } else { need.device_rule() };
    let lack = verdict
        .findings
        .first()
        .map_or(format!("no {title} device would do"), |finding| finding.message.clone());
    Finding {
        severity: Severity::Warning,
        ..Finding::new(rule, verdict.outcome, format!("{reason}, but {lack}"))
    }
}

fn trial_finding(trial: &Trial, result: &TrialResult) -> Finding {
    let (rule, subject) = (trial.rule.clone(), trial.subject());
    let finding = match result {
        TrialResult::Passed => return Finding::note(rule, format!("{subject} succeeded")),
        TrialResult::Failed(reason) if (trial.may_fail_only_here)(reason) => {
            let message =
                format!("{subject} failed here, perhaps only for want of a driver or a GPU: {reason}");
            Finding::new(rule, Outcome::Unknown, message).with_fix("Run --verify on the machine itself.")
        }
        TrialResult::Failed(reason) => {
            let message = format!("{subject} failed: {reason}");
            Finding { fix: trial.fix_for(reason), ..Finding::new(rule, Outcome::Fail, message) }
        }
        TrialResult::Undecided(what_happened) => {
            Finding::new(rule, Outcome::Unknown, format!("{subject} {what_happened}"))
                .with_fix("If it is just slow, raise --timeout.")
        }
    };
    if trial.is_required { finding } else { Finding { severity: Severity::Warning, ..finding } }
}

/// A warning about a value that no machine can have. Its rule may well pass machines that it was meant to refuse.
fn misspelling(mistake: &Mistake) -> Finding {
    let origin = mistake.origin();
    let place = origin.as_ref().map(|Origin { file, line }| format!(" ({file}:{line})")).unwrap_or_default();
    let message = format!("the profile has a value that matches nothing: {}{place}", mistake.message);
    let problem = Problem::new(Impact::Warning, message).with_optional_fix(mistake.help.clone());
    Finding { origin, ..Finding::of_problem(SPELLING_RULE, problem) }
}

/// One note for all the rules on a host fact that pass only because of `if_unknown = "pass"`. It takes the id of the
/// first such rule. This is common, since few pasted reports state facts such as glibc's version.
fn note_on_assumptions(judge: &Judge<'_>) -> Option<Finding> {
    if judge.is_live() {
        return None;
    }
    let host = judge.host();
    let mut first: Option<&Rule> = None;
    let (mut facts, mut values) = (Vec::new(), Vec::new());
    for rule in judge.question.checklist.host_rules.iter().filter(|rule| rule.level == host.level()) {
        if let Some(condition @ Condition::Fact(subject, constraint)) = rule.condition()
            && rule.policy.if_unknown == Some(IfUnknown::Pass)
            && host.falls_under(rule) != Truth::False
            && host.meets(condition) == Truth::Unknown
        {
            first.get_or_insert(rule);
            facts.push(subject.fact.key.to_owned());
            values.push(constraint.in_words(Notation::Profile));
        }
    }
    let first = first?;
    let verb = if facts.len() == 1 { "is" } else { "are" };
    let (facts, values) = (listed(&facts, "or"), listed(&values, "and"));
    let note = Finding::note(
        first.id.clone(),
        format!("the report does not state {facts}, which {verb} taken to be {values}"),
    );
    Some(budget::clip_texts(Finding { origin: first.origin.clone(), target: first.target, ..note }))
}
