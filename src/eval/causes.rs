//! The causes of a verdict that is not a pass: why a driver, a device or a library is missing.

use super::verdict::{BackendVerdict, Finding, FindingKind, Outcome, Verdict};
use super::{reported, vendors};
use crate::backend::{Backend, adapt_fix_to_machine};
use crate::model::{Cause, Problem, Snapshot, Symptoms, SystemEvidence, cause};
use crate::profile::Requirement;
use crate::question::Question;

/// The causes that the host's findings name, and then those of each backend that keeps the verdict from passing.
pub(super) fn of_verdict(question: &Question, snapshot: &Snapshot, verdict: &Verdict) -> Vec<Cause> {
    let about_host =
        verdict.findings.iter().filter(|finding| !matches!(finding.kind, FindingKind::Reported { .. }));
    let mut problems = causes_among(about_host);
    for (requirement, backend) in question.requirements().iter().zip(&verdict.backends) {
        if !holds_back_verdict(question, verdict, requirement, backend)
            || vendors::is_wrong_vendor(question, requirement.backend, snapshot)
        {
            continue;
        }
        // A diagnosis says why devices are missing, so it is of use only where more of them could make a pass.
        if backend.wants_more_devices {
            problems.extend(diagnose(requirement.backend, snapshot, backend.outcome == Outcome::Unknown));
        }
        problems.extend(causes_among(backend.all_findings()));
    }
    // The root of a stack's trouble explains the failures of its other packages.
    if let Some(root) = verdict
        .backends
        .iter()
        .flat_map(BackendVerdict::all_findings)
        .chain(&verdict.findings)
        .find(|finding| finding.kind == FindingKind::RootOfStack)
    {
        problems.sort_by_key(|problem| problem.cause != root.cause);
    }
    let keys: Vec<&str> = verdict.backends.iter().map(|backend| backend.name).collect();
    to_causes(reported::weigh_causes(snapshot, verdict, problems), snapshot, &keys)
}

/// Whether a backend does not pass, and no alternative makes up for it.
fn holds_back_verdict(
    question: &Question,
    verdict: &Verdict,
    requirement: &Requirement,
    backend: &BackendVerdict,
) -> bool {
    let passes = |key: &&str| {
        verdict.backends.iter().any(|other| other.name == *key && other.outcome == Outcome::Pass)
    };
    let mut groups = question.checklist.alternatives.iter().filter(|group| group.contains(backend.name));
    backend.outcome != Outcome::Pass
        && (requirement.required || groups.any(|group| !group.iter().any(passes)))
}

/// Why a backend fails or may see too few devices, whatever a profile asks of it.
pub(crate) fn backend_causes(backend: &Backend, snapshot: &Snapshot) -> Vec<Cause> {
    let undecided = false;
    to_causes(diagnose(backend, snapshot, undecided), snapshot, &[backend.key])
}

/// Asks the backend for its diagnosis. `undecided` says that its verdict is unknown, and not a failure.
fn diagnose(backend: &Backend, snapshot: &Snapshot, undecided: bool) -> Vec<Problem> {
    let Some(inventory) = snapshot.inventory(backend.key) else { return Vec::new() };
    if inventory.evidence.out_of_resources {
        let message =
            format!("A limit on this process, not the driver, probably stopped the {} probe.", backend.title);
        return vec![Problem::failure(cause::RESOURCE_LIMIT, message)];
    }
    let no_evidence = SystemEvidence::default();
    let system = snapshot.evidence.as_deref().unwrap_or(&no_evidence);
    (backend.diagnose)(&Symptoms { snapshot, inventory, system, title: backend.title, undecided })
}

/// The first failure of each well-known kind among `findings`.
fn causes_among<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    for finding in findings.filter(|finding| finding.fails()) {
        if let Some(kind) = finding.cause
            && !problems.iter().any(|known| known.is_caused_by(kind))
        {
            problems.push(Problem::failure(kind, &finding.message).with_optional_fix(finding.fix.clone()));
        }
    }
    problems
}

/// Words `problems` as causes whose fixes are true on this machine. `about` has the keys of the backends in question.
fn to_causes(problems: Vec<Problem>, snapshot: &Snapshot, about: &[&str]) -> Vec<Cause> {
    let to_cause = |problem: Problem| {
        let mut fix = problem.fix_or_usual()?;
        adapt_fix_to_machine(snapshot, about, &mut fix);
        problem.with_fix(fix).to_cause()
    };
    problems.into_iter().filter_map(to_cause).collect()
}
