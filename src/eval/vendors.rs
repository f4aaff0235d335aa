//! Which vendors' GPUs a machine has, for code that was built for one vendor.

use super::verdict::{Finding, Outcome};
use crate::backend::{BACKENDS, Backend};
use crate::model::{Snapshot, Status, cause};
use crate::needs::DeviceNeed;
use crate::question::Question;

/// Whether the bus is known, and has no GPU of `vendor`.
pub(super) fn lacks_gpu_of(vendor: &str, snapshot: &Snapshot) -> bool {
    is_on_bus(vendor, snapshot) == Some(false)
}

/// Whether the bus has a GPU of `vendor`, if the bus is known.
fn is_on_bus(vendor: &str, snapshot: &Snapshot) -> Option<bool> {
    let by_evidence = snapshot.gpus_on_bus().map(|gpus| gpus.iter().any(|gpu| gpu.vendor == vendor));
    by_evidence.or_else(|| snapshot.host.has("gpu_vendors", vendor).filter(|_| !snapshot.is_under_wsl()))
}

pub(super) fn has_devices(backend: &Backend, snapshot: &Snapshot) -> bool {
    snapshot.inventory(backend.key).is_some_and(|inventory| inventory.devices().next().is_some())
}

/// The backend's vendor, if it serves only one and the machine shows a GPU of it, on the bus or through the driver.
fn vendor_shown(backend: &Backend, snapshot: &Snapshot) -> Option<&'static str> {
    backend
        .outline
        .vendor
        .filter(|vendor| is_on_bus(vendor, snapshot) == Some(true) || has_devices(backend, snapshot))
}

/// The finding for a package that is built for one vendor's GPUs, on a machine that shows only another's.
pub(super) fn wrong_vendor(question: &Question, need: &DeviceNeed, snapshot: &Snapshot) -> Option<Finding> {
    let (fix, vendor) = (need.advice_on_other_vendors_gpu?, need.backend.outline.vendor?);
    if !question.requires(need) || vendor_shown(need.backend, snapshot).is_some() {
        return None;
    }
    let other = BACKENDS.iter().find_map(|backend| vendor_shown(backend, snapshot))?;
    let is_bus_known = is_on_bus(vendor, snapshot).is_some();
    let has_no_driver =
        snapshot.inventory(need.backend.key).is_some_and(|inventory| inventory.status == Status::Absent);
    // A runtime that comes with the package may find a GPU that nothing else shows.
    let is_certain =
        is_bus_known || (has_no_driver && need.bundled_runtime.is_none() && !need.brings_runtime);
    let outcome = if is_certain { Outcome::Fail } else { Outcome::Unknown };
    let verb = if is_bus_known { "has" } else { "shows" };
    let (reason, vendor, other) = (&need.reason, vendor.to_uppercase(), other.to_uppercase());
    let message = format!("{reason}, and this machine {verb} no {vendor} GPU, only {other}'s");
    Some(Finding {
        cause: Some(cause::WRONG_VENDOR),
        owner: need.owner.clone(),
        ..Finding::new(need.device_rule(), outcome, message).with_fix(fix)
    })
}

/// Whether `backend` is needed for a vendor whose GPUs the machine certainly lacks, so that no driver would help.
pub(super) fn is_wrong_vendor(question: &Question, backend: &Backend, snapshot: &Snapshot) -> bool {
    let mut findings =
        question.device_needs(backend).filter_map(|need| wrong_vendor(question, need, snapshot));
    findings.any(|finding| finding.outcome == Outcome::Fail)
}
