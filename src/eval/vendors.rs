//! Code for one vendor's GPUs, on a machine with another's.

use crate::backend::Backend;
use crate::model::Snapshot;
use crate::profile::{Profile, Requirement};

pub(super) fn has_devices(backend: &Backend, snapshot: &Snapshot) -> bool {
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
