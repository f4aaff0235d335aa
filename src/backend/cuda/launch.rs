//! The CUDA devices that `run` gives a command.

use crate::backend::interface::{Launch, Passing};
use crate::model::Platform;

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
/// On Windows an empty variable counts as unset, which would show every device.
const NO_DEVICES: &str = if cfg!(windows) { "-1" } else { "" };

pub(super) const LAUNCH: Launch = Launch {
    variable: VARIABLE,
    hides_devices: true,
    fallback: None,
    by_position: &[],
    value,
    obeys: |_, _| false,
};

/// The probe ran under the caller's value, so the choice is always among the devices that the caller had.
fn value(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let Some(platform) = passing.inventory.and_then(|inventory| inventory.platforms.first()) else {
        return Ok(None);
    };
    let all_pass = platform.complete && passing.devices.len() == platform.devices.len();
    // When the launch rests on NVIDIA's OpenCL, hiding GPUs from CUDA would take them from it too.
    if passing.count.is_none() && (all_pass || (!passing.is_met && passing.is_shared)) {
        return Ok(None);
    }
    match (passing.choose)(platform) {
        Some(chosen) if !chosen.is_empty() => Ok(Some(device_list(platform, &chosen))),
        None if passing.is_met => Err("too few CUDA devices pass every profile at once".to_owned()),
        _ => Ok(Some(NO_DEVICES.to_owned())),
    }
}

fn device_list(platform: &Platform, chosen: &[usize]) -> String {
    let uuids: Option<Vec<&str>> =
        chosen.iter().map(|device| platform.devices[*device].facts.text("uuid")).collect();
    // A driver too old to tell UUIDs: the caller's own entries, or else positions.
    let callers = std::env::var(VARIABLE).ok();
    let by_position = || {
        let entry = |device: &usize| match &callers {
            Some(list) => list.split(',').nth(*device).map(str::to_owned),
            None => Some(device.to_string()),
        };
        chosen.iter().filter_map(entry).collect::<Vec<_>>().join(",")
    };
    // Before driver 470 CUDA gives an instance its GPU's UUID, which would select another instance.
    let names_instance = callers.as_ref().is_some_and(|list| list.starts_with("MIG-GPU-"));
    let is_exact = |uuids: &Vec<&str>| !names_instance || uuids.iter().any(|uuid| uuid.starts_with("MIG-"));
    uuids.filter(is_exact).map_or_else(by_position, |uuids| uuids.join(","))
}
