//! A program that brings its API's runtime, on a machine that has none for the probe to ask. The probe does
//! not load that copy: it is one of the files that are being judged.

use super::devices;
use super::rule::Judge;
use super::vendors::lacks_gpu_of;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::model::{Fix, Inventory, Snapshot, Status, Subject, TrialResult};
use crate::needs::DeviceNeed;
use crate::profile::{Profile, Requirement};

/// The want of a runtime is then no failure, unless the machine has no GPU that could pass.
pub(super) fn revise(
    judge: &Judge<'_>,
    requirement: &Requirement,
    snapshot: &Snapshot,
    verdict: &mut BackendVerdict,
) {
    let (profile, backend) = (judge.profile, requirement.backend);
    let is_absent = snapshot.inventory(backend.key).is_some_and(|own| own.status == Status::Absent);
    if !is_absent || backend.outline.vendor.is_some_and(|vendor| lacks_gpu_of(vendor, snapshot)) {
        return;
    }
    let runtime = profile.own_runtime(requirement);
    let is_tried = was_tried(profile, requirement, snapshot);
    if (runtime.is_none() && !requirement.bundled_runtime)
        || (!is_tried && refute(judge, requirement, snapshot, verdict))
    {
        return;
    }
    let Some(finding) = verdict.findings.first_mut() else { return };
    let place = runtime.as_ref().map(|path| format!(": {}", path.display())).unwrap_or_default();
    finding.message =
        format!("the machine has no {} runtime to ask, and the program brings its own{place}", backend.title);
    if is_tried {
        (verdict.outcome, finding.outcome, finding.severity) = (Outcome::Pass, Outcome::Pass, Severity::Note);
        return;
    }
    (verdict.outcome, finding.outcome) = (Outcome::Unknown, Outcome::Unknown);
    let verify = if profile.trials.is_empty() { "" } else { " Or add --verify." };
    finding.fix = Some(Fix::from(match runtime.as_ref().and_then(|path| path.parent()) {
        Some(folder) => {
            format!("To have that copy probed, put {} in LD_LIBRARY_PATH.{verify}", folder.display())
        }
        None => {
            "To have that copy probed, put its folder in LD_LIBRARY_PATH. Or install the runtime.".to_owned()
        }
    }));
}

/// Whether no runtime would help, going by what the kernel shows. If that is for its GPUs, `verdict` says why.
fn refute(
    judge: &Judge<'_>,
    requirement: &Requirement,
    snapshot: &Snapshot,
    verdict: &mut BackendVerdict,
) -> bool {
    let backend = requirement.backend;
    let Some(platform) = backend.libraries.user_runtime.as_ref().and_then(|own| (own.at_most)(snapshot))
    else {
        return false;
    };
    let inventory = Inventory { platforms: vec![platform], ..Inventory::new(backend.key, Status::Ok) };
    let at_best = Snapshot { backends: vec![inventory], ..Snapshot::empty() };
    let judged = devices::judge(judge, requirement, &Subject::host(&snapshot.host), &at_best);
    if judged.outcome != Outcome::Fail {
        return false;
    }
    let of_devices = judged.platforms.into_iter().flat_map(|own| own.devices).flat_map(|own| own.findings);
    let misses = Vec::from_iter(of_devices.filter(|finding| finding.fails()));
    if !misses.is_empty() {
        let lead = format!(
            "the machine has no {} runtime, and the GPU that its kernel shows would not do",
            backend.title
        );
        let reworded = |own: Finding| Finding { message: format!("{lead}: {}", own.message), ..own };
        (verdict.findings, verdict.wants_more_devices) = (misses.into_iter().map(reworded).collect(), false);
    }
    true
}

/// Each package has run on a GPU, and nothing else is asked of one.
fn was_tried(profile: &Profile, requirement: &Requirement, snapshot: &Snapshot) -> bool {
    let needs = Vec::from_iter(profile.needs.iter().filter(|need| need.backend == requirement.backend));
    let has_run = |need: &&DeviceNeed| {
        let mut trials = profile.trials.iter().filter(|trial| trial.settles.contains(&need.device_rule()));
        trials.any(|trial| snapshot.trials.get(&trial.command()) == Some(&TrialResult::Passed))
    };
    let is_theirs =
        |id: &String| needs.iter().any(|need| [need.build_rule(), need.runtime_rule()].contains(id));
    !needs.is_empty()
        && needs.iter().all(has_run)
        && requirement.rules.iter().all(|rule| is_theirs(&rule.id))
        && requirement.min_count <= 1
        && requirement.select.is_empty()
}
