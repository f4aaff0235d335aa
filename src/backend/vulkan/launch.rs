//! The Vulkan devices that `run` names to a command. `probe/restrict.rs` tries to hide the others first.

use crate::backend::interface::{Launch, Passing};

pub(super) const LAUNCH: Launch = Launch {
    variable: "GPUGATE_VULKAN_DEVICES",
    hides_devices: false,
    fallback: None,
    by_position: &["GGML_VK_VISIBLE_DEVICES", "VKD3D_VULKAN_DEVICE"],
    value,
    obeys: |_, _| false,
};

fn value(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let devices = if passing.is_met { &passing.devices[..] } else { &[] };
    if passing.is_required && !(passing.is_met && devices.len() >= passing.min_count) {
        return Err("too few Vulkan devices pass every profile at once".to_owned());
    }
    Ok(Some(Vec::from_iter(devices.iter().map(|(_, device)| device.to_string())).join(",")))
}
