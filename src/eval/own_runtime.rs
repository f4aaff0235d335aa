//! A program that brings its API's runtime, on a machine that has none for the probe to ask. The probe does
//! not load that copy: it is one of the files that are being judged.

use std::path::{Path, PathBuf};

use super::vendors::lacks_gpu_of;
use super::verdict::{BackendVerdict, Outcome, Severity};
use crate::host::start::DeviceNeed;
use crate::model::{Snapshot, Status, TrialResult};
use crate::profile::{Profile, Requirement};

/// The want of a runtime is then no failure, unless the machine has no GPU for one.
pub(super) fn revise(
    profile: &Profile,
    requirement: &Requirement,
    snapshot: &Snapshot,
    verdict: &mut BackendVerdict,
) {
    let backend = requirement.backend;
    let is_absent = snapshot.inventory(backend.key).is_some_and(|own| own.status == Status::Absent);
    if !is_absent || backend.outline.vendor.is_some_and(|vendor| lacks_gpu_of(vendor, snapshot)) {
        return;
    }
    let Some((runtime, finding)) = profile.own_runtime(requirement).zip(verdict.findings.first_mut()) else {
        return;
    };
    let folder = runtime.parent().map_or(PathBuf::new(), Path::to_owned);
    finding.message = format!(
        "the machine has no {} runtime to ask, and the program brings its own: {}",
        backend.title,
        runtime.display()
    );
    if was_tried(profile, requirement, snapshot) {
        (verdict.outcome, finding.outcome, finding.severity) = (Outcome::Pass, Outcome::Pass, Severity::Note);
        return;
    }
    (verdict.outcome, finding.outcome) = (Outcome::Unknown, Outcome::Unknown);
    let verify = if profile.trials.is_empty() { "" } else { " Or add --verify." };
    finding.hint =
        Some(format!("To have that copy probed, put {} in LD_LIBRARY_PATH.{verify}", folder.display()));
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
