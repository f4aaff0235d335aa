//! Chooses the value of `HIP_VISIBLE_DEVICES` under which `gpugate run` starts a command.
//!
//! `ROCR_VISIBLE_DEVICES` filters and orders the GPUs first. `HIP_VISIBLE_DEVICES`, or else
//! `CUDA_VISIBLE_DEVICES`, then counts among those that are left. `run` sets `HIP_VISIBLE_DEVICES`, and
//! `session/launch.rs` keeps a `CUDA_VISIBLE_DEVICES` of the caller's in step with it.

use std::collections::HashSet;

use super::evidence::RuntimeEvidence;
use crate::backend::interface::{Launch, Passing};
use crate::model::{Inventory, Platform};

/// The variable that the HSA runtime under HIP obeys, before HIP counts the GPUs.
pub(super) const ROCR_VISIBLE: &str = "ROCR_VISIBLE_DEVICES";
/// HIP's variable, which `run` sets.
pub(super) const VARIABLE: &str = "HIP_VISIBLE_DEVICES";
/// The variable that HIP obeys while [`VARIABLE`] is unset.
pub(super) const FALLBACK: &str = "CUDA_VISIBLE_DEVICES";
/// The value that hides every device. Windows and HIP 5.2 take an empty variable for one that is unset.
const NO_DEVICES: &str = "-1";

pub(super) const LAUNCH: Launch = Launch {
    variable: VARIABLE,
    hides_devices: true,
    fallback: Some(FALLBACK),
    earlier_filter: Some(ROCR_VISIBLE),
    value: choose_value,
    driver_variables: &["GPU_", "HIP_", "HSA_", "ROCR_"],
    ..Launch::DEFAULT
};

/// Gives the variable's new value, or `None` to leave it as it is.
///
/// The probe ran under the caller's values, so the choice is always among the devices that the caller had.
fn choose_value(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let Some(inventory) = passing.inventory else { return Ok(None) };
    let Some(platform) = inventory.platforms.first() else { return Ok(None) };
    let all_pass = platform.complete && passing.devices.len() == platform.devices.len();
    // If no device has to be hidden, the caller's own settings will do.
    if passing.count.is_none() && all_pass && !passing.loses_fallback {
        return Ok(None);
    }
    match (passing.choose)(platform) {
        Some(chosen) if !chosen.is_empty() => {
            let entries = entries_for_devices(inventory, platform);
            let mut chosen_entries = Vec::new();
            for position in chosen {
                match entries.get(position) {
                    Some(entry) => chosen_entries.push(entry.as_str()),
                    None => return Err(format!("HIP lists more devices than {VARIABLE} names")),
                }
            }
            Ok(Some(chosen_entries.join(",")))
        }
        None if passing.is_met => Err("too few HIP devices pass every profile at once".to_owned()),
        _ => Ok(Some(NO_DEVICES.to_owned())),
    }
}

/// Lists, for each of HIP's devices in order, the entry of [`VARIABLE`] that selects it.
fn entries_for_devices(inventory: &Inventory, platform: &Platform) -> Vec<String> {
    let unlisted = inventory
        .evidence
        .specific
        .get::<RuntimeEvidence>()
        .map_or(&[][..], |runtime| &runtime.unlisted_agents);
    let callers_list = [VARIABLE, FALLBACK]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|list| !list.is_empty()));
    let mut entries: Vec<String> = match &callers_list {
        Some(list) => list.split(',').map(str::to_owned).collect(),
        None => (0..platform.devices.len() + unlisted.len()).map(|index| index.to_string()).collect(),
    };
    // If the caller names GPUs by UUID, two different entries can be one GPU, so the devices' own UUIDs are used.
    if entries.iter().any(|entry| entry.starts_with("GPU-")) {
        let uuids = platform.devices.iter().map(|device| device.facts.text("uuid").map(str::to_owned));
        if let Some(uuids) = uuids.collect() {
            return uuids;
        }
    }
    // HIP lists a GPU once however often it is named, and leaves out those that it does not support.
    let mut seen = HashSet::new();
    entries.retain(|entry| {
        seen.insert(entry.clone()) && !entry.parse().is_ok_and(|index| unlisted.contains(&index))
    });
    entries
}
