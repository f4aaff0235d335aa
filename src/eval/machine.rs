//! The verdict on a whole machine.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::rule::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity, Verdict};
use super::{advice, causes, devices, own_runtime, reported, start, start_machine, vendors};
use crate::model::{Snapshot, Subject};
use crate::profile::{Check, OTHER_CODE_RULE, Profile, Requirement, Rule};
use crate::text::capitalised;

/// Judges one machine.
pub fn evaluate(profile: &Profile, snapshot: &Snapshot) -> Verdict {
    let mut verdict = without_causes(profile, snapshot);
    causes::add(profile, snapshot, &mut verdict);
    verdict
}

/// Causes follow from evidence, which a live machine is asked for only if the verdict calls for it.
pub(super) fn without_causes(profile: &Profile, snapshot: &Snapshot) -> Verdict {
    let judge = Judge { profile, live: snapshot.probed_by.is_some(), budget: Budget::of(snapshot) };
    let host = Subject::host(&snapshot.host);
    let mut findings = judge.findings(&profile.host_rules, &host);
    findings.extend(judge.misspellings());
    let judged = |requirement| {
        let mut verdict = devices::judge(&judge, requirement, &host, snapshot);
        own_runtime::revise(&judge, requirement, snapshot, &mut verdict);
        if vendors::is_for_other_machines(profile, requirement, snapshot) {
            vendors::skip(requirement, &mut verdict);
        }
        verdict
    };
    let mut backends: Vec<BackendVerdict> = profile.requirements.iter().map(judged).collect();
    start::settle(&judge, snapshot, &backends, &mut findings);
    start_machine::revise(&judge, snapshot, &mut backends, &mut findings);
    findings.extend(reported::findings(&judge, snapshot));

    let paired =
        || profile.requirements.iter().zip(&backends).filter(|(_, own)| own.outcome != Outcome::Skipped);
    let of_group = |group: &BTreeSet<&str>| {
        let counted = paired().filter(|(requirement, own)| {
            group.contains(own.name) && (!requirement.only_if_known || snapshot.inventory(own.name).is_some())
        });
        counted.map(|(_, own)| Truth::of(own.outcome)).max().unwrap_or(Truth::Unknown)
    };
    let is_made_up_for = |name| {
        profile.alternatives.iter().any(|group| group.contains(name) && of_group(group) == Truth::True)
    };
    for (requirement, own) in paired().filter(|(own, _)| own.only_if_known && !own.required) {
        if own.outcome != Outcome::Pass && is_made_up_for(own.name) {
            let mut passing =
                paired().filter(|(other, verdict)| other.only_if_known && verdict.outcome == Outcome::Pass);
            let is_doubtful = passing.all(|(other, _)| is_doubtful_substitute(other, own));
            findings.push(judge.apply_flags(other_code(requirement, own, is_doubtful)));
        }
    }
    let required =
        paired().filter(|(requirement, _)| requirement.required).map(|(_, own)| Truth::of(own.outcome));
    let host_truth = Truth::of_findings(&findings);
    let outcome =
        Truth::all(required.chain(profile.alternatives.iter().map(of_group)).chain([host_truth])).outcome();

    // The backends that the verdict rests on.
    let deciding: Vec<_> = paired()
        .filter(|(requirement, verdict)| {
            let decides =
                |group: &BTreeSet<&str>| group.contains(verdict.name) && of_group(group).outcome() == outcome;
            verdict.outcome == outcome && (requirement.required || profile.alternatives.iter().any(decides))
        })
        .collect();
    let summary = start::summary(profile, outcome, &findings, deciding.is_empty())
        .unwrap_or_else(|| summary(outcome, host_truth, &deciding, backends.len()));
    let mut verdict = Verdict { outcome, summary, findings, causes: Vec::new(), backends };
    advice::reconcile(std::slice::from_mut(&mut verdict));
    verdict
}

/// Whether a program is unlikely to get by with the code of `passing`, where that of `unmet` does not run.
/// Shaders that only draw are for its window. And where the vendor's own API lists a GPU, programs prefer it.
fn is_doubtful_substitute(passing: &Requirement, unmet: &BackendVerdict) -> bool {
    let only_draws = |rule: &Rule| matches!(&rule.check, Check::Loads(named) if named.build.only_draws());
    let lists_gpu = unmet.platforms.iter().any(|platform| !platform.devices.is_empty());
    passing.rules.iter().all(only_draws) || (passing.backend.init.is_portable && lists_gpu)
}

/// The finding for a backend whose code does not run, where another's does.
fn other_code(requirement: &Requirement, verdict: &BackendVerdict, is_doubtful: bool) -> Finding {
    let (key, title) = (requirement.backend.key, requirement.backend.title);
    let paths = requirement.rules.iter().filter_map(|rule| match &rule.check {
        Check::Loads(named) => Some(named.path.as_ref()?.to_string_lossy()),
        _ => None,
    });
    let paths = Vec::from_iter(paths).join(", ");
    let verb = if verdict.outcome == Outcome::Fail { "does not run" } else { "may not run" };
    let message = format!(
        "the {title} code in {paths} {verb} here, and only another backend's does; to require it, name the profile `{key}`"
    );
    if is_doubtful {
        let hint = format!("If the program can do without that code, add --waive {OTHER_CODE_RULE}.");
        return Finding {
            fix: Some(hint.into()),
            ..Finding::new(OTHER_CODE_RULE.to_owned(), Outcome::Unknown, message)
        };
    }
    Finding {
        severity: Severity::Warning,
        ..Finding::new(OTHER_CODE_RULE.to_owned(), verdict.outcome, message)
    }
}

fn summary(
    outcome: Outcome,
    host: Truth,
    deciding: &[(&Requirement, &BackendVerdict)],
    backends: usize,
) -> String {
    let Some((requirement, verdict)) =
        deciding.first().filter(|_| outcome == Outcome::Pass || host.outcome() != outcome)
    else {
        return match outcome {
            Outcome::Pass => "The host meets the requirements",
            Outcome::Fail => "The host does not meet the requirements",
            _ => "It cannot be told whether the host meets the requirements",
        }
        .to_owned();
    };
    let passing = verdict.passing;
    let kind =
        if deciding.len() < backends { format!("{} ", requirement.backend.title) } else { String::new() };
    match outcome {
        Outcome::Pass if requirement.min_count.min(passing) > 1 => {
            format!("At least {} devices meet the requirements", requirement.min_count.min(passing))
        }
        Outcome::Pass => "At least one device meets the requirements".to_owned(),
        Outcome::Fail => match verdict.findings.iter().find(|finding| finding.fails()) {
            Some(finding) if passing > 0 => capitalised(&finding.message),
            _ if verdict.has_candidates => "The devices do not meet the requirements".to_owned(),
            _ => format!("No {kind}device found to meet the requirements"),
        },
        _ => format!("It cannot be told whether the {kind}devices meet the requirements"),
    }
}
