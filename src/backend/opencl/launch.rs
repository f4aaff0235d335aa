//! The OpenCL devices that `run` names to a command. No variable hides devices from every driver.

use crate::backend::interface::{Launch, Passing};
use crate::model::Inventory;

pub(super) const LAUNCH: Launch = Launch {
    variable: "GPUGATE_OPENCL_DEVICES",
    hides_devices: false,
    fallback: None,
    by_position: &[],
    value,
    obeys,
};

fn value(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let devices = if passing.is_met { &passing.devices[..] } else { &[] };
    if passing.is_required && !(passing.is_met && devices.len() >= passing.min_count) {
        return Err("too few OpenCL devices pass every profile at once".to_owned());
    }
    Ok(Some(
        devices.iter().map(|(platform, device)| format!("{platform}:{device}")).collect::<Vec<_>>().join(","),
    ))
}

fn obeys(inventory: &Inventory, variable: &str) -> bool {
    variable == "CUDA_VISIBLE_DEVICES"
        && inventory.platforms.iter().any(|platform| platform.facts.text("name") == Some("NVIDIA CUDA"))
}
