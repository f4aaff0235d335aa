//! The causes of a verdict that is not a pass.

use super::verdict::{BackendVerdict, Finding, Outcome, Verdict};
use super::{advice, reported, vendors};
use crate::backend::{Backend, fit_fix};
use crate::model::{Cause, Problem, Snapshot, Symptoms, SystemEvidence, cause};
use crate::profile::Profile;

/// For each backend that the verdict suffers from.
pub(super) fn add(profile: &Profile, snapshot: &Snapshot, verdict: &mut Verdict) {
    let paired = || profile.requirements.iter().zip(&verdict.backends);
    let passes =
        |key: &&str| verdict.backends.iter().any(|own| own.name == *key && own.outcome == Outcome::Pass);
    let in_unmet_group =
        |key| profile.alternatives.iter().any(|group| group.contains(key) && !group.iter().any(passes));
    let unmet = paired().filter(|(requirement, own)| {
        own.outcome != Outcome::Pass
            && (requirement.required || in_unmet_group(own.name))
            && !vendors::is_wrong_vendor(profile, requirement.backend, snapshot)
    });
    let of_backends = unmet.flat_map(|(requirement, own)| {
        let devices = own.platforms.iter().flat_map(|platform| &platform.devices);
        let of_platforms = own.platforms.iter().flat_map(|platform| &platform.findings);
        let findings =
            own.findings.iter().chain(of_platforms).chain(devices.flat_map(|device| &device.findings));
        [diagnose(requirement.backend, snapshot, own), causes_among(findings)].concat()
    });
    verdict.causes = causes_among(verdict.findings.iter()).into_iter().chain(of_backends).collect();
    reported::revise_causes(snapshot, verdict);
    advice::write_hints(snapshot, verdict);
}

/// Only where more devices could have made the backend pass: these causes are about what is missing.
fn diagnose(backend: &Backend, snapshot: &Snapshot, verdict: &BackendVerdict) -> Vec<Cause> {
    match verdict.wants_more_devices {
        true => backend_causes(backend, snapshot, verdict.outcome == Outcome::Unknown),
        false => Vec::new(),
    }
}

/// Why a backend fails or may see too few devices, whatever a profile asks of it.
pub(crate) fn backend_causes(backend: &Backend, snapshot: &Snapshot, undecided: bool) -> Vec<Cause> {
    let Some(inventory) = snapshot.inventory(backend.key) else { return Vec::new() };
    if inventory.evidence.out_of_resources {
        let message =
            format!("A limit on this process, not the driver, probably stopped the {} probe.", backend.title);
        return vec![Cause::plain(cause::RESOURCE_LIMIT, message)];
    }
    let nothing = SystemEvidence::default();
    let system = snapshot.evidence.as_deref().unwrap_or(&nothing);
    let mut problems =
        (backend.diagnose)(&Symptoms { snapshot, inventory, system, title: backend.title, undecided });
    for problem in &mut problems {
        problem.fix = problem.fix_or_usual();
        problem.fix.iter_mut().for_each(|fix| fit_fix(snapshot, &[backend.key], fix));
    }
    problems.iter().filter_map(Problem::to_cause).collect()
}

/// The first of each kind. Only findings about a program's files have one: it is not in the snapshot alone.
fn causes_among<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Cause> {
    let mut causes: Vec<Cause> = Vec::new();
    for finding in findings.filter(|finding| finding.fails()) {
        if let Some(kind) = finding.cause.filter(|kind| causes.iter().all(|cause| cause.code != kind.code)) {
            causes.push(Cause::new(kind, &finding.message, finding.fix.clone().unwrap_or_else(kind.fix)));
        }
    }
    causes
}
