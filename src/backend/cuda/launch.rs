//! Chooses the value of `CUDA_VISIBLE_DEVICES` under which `gpugate run` starts a command.

use crate::backend::interface::{Launch, Passing};
use crate::model::Platform;

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
/// The value that hides every device. On Windows an empty variable counts as unset, which would show them all.
const NO_DEVICES: &str = if cfg!(windows) { "-1" } else { "" };

pub(super) const LAUNCH: Launch = Launch {
    variable: VARIABLE,
    hides_devices: true,
    value: choose_value,
    driver_variables: &["CUDA_", "NVIDIA_"],
    ..Launch::DEFAULT
};

/// Gives the variable's new value, or `None` to leave it as it is.
///
/// The probe ran under the caller's value, so the choice is always among the devices that the caller had.
fn choose_value(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let Some(platform) = passing.inventory.and_then(|inventory| inventory.platforms.first()) else {
        return Ok(None);
    };
    let all_pass = platform.complete && passing.devices.len() == platform.devices.len();
    // NVIDIA's OpenCL obeys the variable too. If the launch relies on that, and not on CUDA, hide nothing from it.
    let relies_on_opencl = !passing.is_met && passing.is_shared;
    if passing.count.is_none() && (all_pass || relies_on_opencl) {
        return Ok(None);
    }
    match (passing.choose)(platform) {
        Some(chosen) if !chosen.is_empty() => Ok(Some(device_list(platform, &chosen))),
        None if passing.is_met => Err("too few CUDA devices pass every profile at once".to_owned()),
        _ => Ok(Some(NO_DEVICES.to_owned())),
    }
}

/// Lists the devices at the `chosen` positions by UUID, or by position where the driver tells no exact UUIDs.
fn device_list(platform: &Platform, chosen: &[usize]) -> String {
    let callers_list = std::env::var(VARIABLE).ok();
    let uuids: Option<Vec<&str>> =
        chosen.iter().map(|position| platform.devices[*position].facts.text("uuid")).collect();
    // Before driver 470 CUDA gives an instance its GPU's UUID, which would select another instance. Such drivers are
    // known by the form in which the caller named an instance.
    let has_old_mig_name = callers_list.as_ref().is_some_and(|list| list.starts_with("MIG-GPU-"));
    match uuids {
        Some(uuids) if !has_old_mig_name || uuids.iter().any(|uuid| uuid.starts_with("MIG-")) => {
            uuids.join(",")
        }
        _ => list_by_position(callers_list.as_deref(), chosen),
    }
}

/// Keeps the entries of the caller's list that are at the `chosen` positions. Without a list, positions are indices.
fn list_by_position(callers_list: Option<&str>, chosen: &[usize]) -> String {
    let entry = |position: &usize| match callers_list {
        Some(list) => list.split(',').nth(*position).map(str::to_owned),
        None => Some(position.to_string()),
    };
    chosen.iter().filter_map(entry).collect::<Vec<_>>().join(",")
}
