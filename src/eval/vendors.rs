//! Code for one vendor's GPUs, on a machine with another's.

use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::backend::{BACKENDS, Backend};
use crate::model::{Snapshot, Status, cause};
use crate::needs::DeviceNeed;
use crate::profile::{Profile, Requirement};

pub(super) fn lacks_gpu_of(vendor: &str, snapshot: &Snapshot) -> bool {
    snapshot.gpus_on_bus().is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != vendor))
}

fn has_devices(backend: &Backend, snapshot: &Snapshot) -> bool {
    let inventory = snapshot.inventory(backend.key);
    inventory.is_some_and(|own| own.platforms.iter().any(|platform| !platform.devices.is_empty()))
}

/// A `--binary` has code for the GPUs of two vendors, and this is the one that the machine shows none of.
/// Its failure is no news.
pub(super) fn is_for_other_machines(
    profile: &Profile,
    requirement: &Requirement,
    snapshot: &Snapshot,
) -> bool {
    let is_guess =
        |own: &Requirement| own.only_if_known && !own.required && own.backend.outline.vendor.is_some();
    is_guess(requirement)
        && !has_devices(requirement.backend, snapshot)
        && profile.requirements.iter().any(|own| is_guess(own) && has_devices(own.backend, snapshot))
}

pub(super) fn skip(requirement: &Requirement, verdict: &mut BackendVerdict) {
    let message = format!(
        "the {} code is not judged: the machine has another vendor's GPUs",
        requirement.backend.title
    );
    let note = Finding {
        severity: Severity::Note,
        ..Finding::new(requirement.id_of("build"), Outcome::Skipped, message)
    };
    (verdict.outcome, verdict.findings, verdict.wants_more_devices) = (Outcome::Skipped, vec![note], false);
}

/// For a package that is built for one vendor's GPUs, on a machine that shows only another's.
pub(super) fn wrong_vendor(need: &DeviceNeed, snapshot: &Snapshot) -> Option<Finding> {
    let (hint, vendor) = (need.for_other_vendor?, need.backend.outline.vendor?);
    let on_bus =
        |vendor: &str| snapshot.gpus_on_bus().map(|gpus| gpus.iter().any(|gpu| gpu.vendor == vendor));
    if !need.is_required || has_devices(need.backend, snapshot) || on_bus(vendor) == Some(true) {
        return None;
    }
    let other = BACKENDS.iter().find_map(|own| {
        own.outline.vendor.filter(|other| on_bus(other) == Some(true) || has_devices(own, snapshot))
    })?;
    let (reason, vendor, other) = (&need.reason, vendor.to_uppercase(), other.to_uppercase());
    let has_no_driver = snapshot.inventory(need.backend.key).is_some_and(|own| own.status == Status::Absent);
    let (outcome, message) = match snapshot.gpus_on_bus() {
        Some(_) => (Outcome::Fail, format!("{reason}, and this machine has no {vendor} GPU, only {other}'s")),
        None => (
            // A runtime of its own may find a GPU that nothing else shows.
            if has_no_driver && need.own_runtime.is_none() { Outcome::Fail } else { Outcome::Unknown },
            format!("{reason}, and this machine shows no {vendor} GPU, only {other}'s"),
        ),
    };
    Some(Finding {
        cause: Some(cause::WRONG_VENDOR),
        fix: Some(hint.into()),
        ..Finding::new(need.device_rule(), outcome, message)
    })
}

/// Then no driver for this backend would help.
pub(super) fn is_wrong_vendor(profile: &Profile, backend: &Backend, snapshot: &Snapshot) -> bool {
    let needs = profile.needs.iter().filter(|need| need.backend == backend);
    needs.filter_map(|need| wrong_vendor(need, snapshot)).any(|finding| finding.outcome == Outcome::Fail)
}
