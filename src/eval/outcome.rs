//! Combines the host's findings and the backends' verdicts into the outcome of the machine.

use std::collections::BTreeSet;

use super::judge::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::profile::{Requirement, Rule};
use crate::question::OTHER_CODE_RULE;
use crate::text::capitalised;

/// What was asked of a backend, and how it fared.
type JudgedBackend<'a> = (&'a Requirement, &'a BackendVerdict);

/// The backends that were not skipped.
fn judged_backends<'a>(
    judge: &'a Judge<'_>,
    backends: &'a [BackendVerdict],
) -> impl Iterator<Item = JudgedBackend<'a>> {
    judge
        .question
        .requirements()
        .iter()
        .zip(backends)
        .filter(|(_, verdict)| verdict.outcome != Outcome::Skipped)
}

/// Whether one backend of a `group` of alternatives passes. A backend that nobody named, and that was only guessed from
/// a binary's code, counts only if the snapshot knows of it. If no backend counts, the answer is unknown.
fn truth_of_group(judge: &Judge<'_>, backends: &[BackendVerdict], group: &BTreeSet<&str>) -> Truth {
    let members = judged_backends(judge, backends).filter(|(requirement, verdict)| {
        group.contains(verdict.name)
            && (!requirement.is_guessed || judge.snapshot.inventory(verdict.name).is_some())
    });
    members.map(|(_, verdict)| Truth::of(verdict.outcome)).reduce(Truth::or).unwrap_or(Truth::Unknown)
}

/// Whether the backend with this `key` is in a group of alternatives that has this `outcome`.
fn is_in_group_with(judge: &Judge<'_>, backends: &[BackendVerdict], key: &str, outcome: Outcome) -> bool {
    let mut groups = judge.question.checklist.alternatives.iter().filter(|group| group.contains(key));
    groups.any(|group| truth_of_group(judge, backends, group).outcome() == outcome)
}

/// Returns the machine's outcome, and the sentence that sums it up.
pub(super) fn of_machine(
    judge: &Judge<'_>,
    findings: &[Finding],
    backends: &[BackendVerdict],
) -> (Outcome, String) {
    let required = judged_backends(judge, backends).filter(|(requirement, _)| requirement.required);
    let of_required = required.map(|(_, verdict)| Truth::of(verdict.outcome));
    let of_groups =
        judge.question.checklist.alternatives.iter().map(|group| truth_of_group(judge, backends, group));
    let outcome = Truth::all(of_required.chain(of_groups).chain([Truth::of_findings(findings)])).outcome();

    let deciding_finding =
        findings.iter().find(|finding| finding.severity == Severity::Error && finding.outcome == outcome);
    let is_deciding = |(requirement, verdict): &JudgedBackend<'_>| {
        verdict.outcome == outcome
            && (requirement.required || is_in_group_with(judge, backends, verdict.name, outcome))
    };
    let deciding_backends: Vec<_> = judged_backends(judge, backends).filter(is_deciding).collect();
    let summary = match (deciding_finding, deciding_backends.first()) {
        (None, Some(first)) => summary_of_backend(*first, deciding_backends.len() < backends.len()),
        (None, None) if outcome == Outcome::Pass && judge.question.is_about_starting() => {
            "Nothing was found that stops the start".to_owned()
        }
        (finding, _) => summary_of_host(outcome, finding.is_some_and(Finding::is_about_starting)).to_owned(),
    };
    (outcome, summary)
}

fn summary_of_host(outcome: Outcome, is_about_starting: bool) -> &'static str {
    match outcome {
        Outcome::Pass => "The host meets the requirements",
        Outcome::Fail if is_about_starting => "The program would fail on this machine",
        Outcome::Fail => "The host does not meet the requirements",
        _ if is_about_starting => "It cannot be told whether the program would run",
        _ => "It cannot be told whether the host meets the requirements",
    }
}

/// Sums up how one backend fared. `is_one_of_several` says that other backends fared differently, so that the sentence
/// has to name this one.
fn summary_of_backend((requirement, verdict): JudgedBackend<'_>, is_one_of_several: bool) -> String {
    let kind = if is_one_of_several { format!("{} ", requirement.backend.title) } else { String::new() };
    // Fewer devices than `min_count` may pass, if that is waived.
    let enough = requirement.min_count.min(verdict.passing);
    match verdict.outcome {
        Outcome::Pass if enough > 1 => format!("At least {enough} devices meet the requirements"),
        Outcome::Pass => "At least one device meets the requirements".to_owned(),
        Outcome::Fail => match verdict.findings.iter().find(|finding| finding.fails()) {
            Some(finding) if verdict.passing > 0 => capitalised(&finding.message),
            _ if verdict.has_candidates => "The devices do not meet the requirements".to_owned(),
            _ => format!("No {kind}device found to meet the requirements"),
        },
        _ => format!("It cannot be told whether the {kind}devices meet the requirements"),
    }
}

/// A finding for each backend whose code in a binary does not run, where the code for another backend does.
pub(super) fn unused_code(judge: &Judge<'_>, backends: &[BackendVerdict]) -> Vec<Finding> {
    let guessed = || judged_backends(judge, backends).filter(|(requirement, _)| requirement.is_guessed);
    let mut findings = Vec::new();
    for (requirement, verdict) in guessed().filter(|(requirement, _)| !requirement.required) {
        if verdict.outcome != Outcome::Pass && is_in_group_with(judge, backends, verdict.name, Outcome::Pass)
        {
            let mut passing = guessed().filter(|(_, other)| other.outcome == Outcome::Pass);
            let is_doubtful = passing.all(|(substitute, _)| is_doubtful_substitute(substitute, verdict));
            findings.push(judge.finish(unused_code_finding((requirement, verdict), is_doubtful)));
        }
    }
    findings
}

/// Whether a program is unlikely to get by with the code of `passing`, where that of `unmet` does not run.
/// Shaders that only draw are there for its window, and do not compute. And programs prefer a vendor's own API to a
/// portable one, if the vendor's lists a GPU.
fn is_doubtful_substitute(passing: &Requirement, unmet: &BackendVerdict) -> bool {
    let only_draws = |rule: &Rule| rule.build().is_some_and(|named| named.build.only_draws());
    let lists_gpu = unmet.platforms.iter().any(|platform| !platform.devices.is_empty());
    passing.rules.iter().all(only_draws) || (passing.backend.init.is_portable && lists_gpu)
}

fn unused_code_finding((requirement, verdict): JudgedBackend<'_>, is_doubtful: bool) -> Finding {
    let (key, title) = (requirement.backend.key, requirement.backend.title);
    let paths =
        requirement.rules.iter().filter_map(|rule| Some(rule.build()?.path.as_ref()?.to_string_lossy()));
    let paths = paths.collect::<Vec<_>>().join(", ");
    let verb = if verdict.outcome == Outcome::Fail { "does not run" } else { "may not run" };
    let message = format!(
        "the {title} code in {paths} {verb} here, and only another backend's does; to require it, name the profile `{key}`"
    );
    if is_doubtful {
        let fix = format!("If the program can do without that code, add --waive {OTHER_CODE_RULE}.");
        Finding::new(OTHER_CODE_RULE, Outcome::Unknown, message).with_fix(fix)
    } else {
        Finding { severity: Severity::Warning, ..Finding::new(OTHER_CODE_RULE, verdict.outcome, message) }
    }
}
