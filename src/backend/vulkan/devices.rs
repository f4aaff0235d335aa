//! What gpugate makes of a list of Vulkan devices, whatever a profile asks: which entries are one GPU, what to
//! warn of, and how `run` names the devices to a program.

use foldhash::HashMap;

use super::facts::{DEVICE, TITLE};
use super::registry::any;
use crate::backend::interface::{JudgedDevice, Launch, Passing};
use crate::model::{Facts, Impact, Inventory, Platform, Problem, Value};

/// How `run` tells a program which devices pass. `probe/restrict.rs` first tries to hide the others.
pub(super) const LAUNCH: Launch = Launch {
    variable: "GPUGATE_VULKAN_DEVICES",
    by_position: &["GGML_VK_VISIBLE_DEVICES", "VKD3D_VULKAN_DEVICE"],
    value: list_passing_devices,
    driver_variables: &["MESA_", "VK_"],
    ..Launch::DEFAULT
};

/// Lists the devices by their positions, as in `0,2`.
fn list_passing_devices(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let devices = passing.devices_to_announce(TITLE)?;
    let positions: Vec<String> = devices.iter().map(|(_, device)| device.to_string()).collect();
    Ok(Some(positions.join(",")))
}

/// Fills in the facts that follow from all the devices together.
pub(super) fn derive(inventory: &mut Inventory) {
    for platform in &mut inventory.platforms {
        if platform.devices.len() > 1 {
            share_uuids(platform);
        }
        let are_gpus =
            platform.devices.iter().map(|device| device.facts.text("type").map(|kind| kind != "cpu"));
        let is_whole_list = inventory.complete && platform.complete;
        match any(are_gpus) {
            Some(true) => platform.facts.set("has_gpu", Value::Bool(true)),
            Some(false) if is_whole_list => platform.facts.set("has_gpu", Value::Bool(false)),
            _ => {}
        }
    }
}

/// Gives a GPU that two drivers list the same UUID in both entries, so that it counts once. Most drivers agree on
/// the UUID anyway.
fn share_uuids(platform: &mut Platform) {
    let first_entries = FirstEntries::of(platform);
    let uuids: Vec<Option<String>> =
        platform.devices.iter().map(|device| first_entries.uuid_to_adopt(&device.facts)).collect();
    for (device, uuid) in platform.devices.iter_mut().zip(uuids) {
        if let Some(uuid) = uuid {
            device.facts.set("uuid", Value::verbatim(uuid));
            device.facts.mark_inferred(DEVICE.row("uuid"));
        }
    }
}

/// The first of a platform's devices with each name, and the first at each PCI address.
#[derive(Default)]
struct FirstEntries<'a> {
    by_name: HashMap<&'a str, &'a Facts>,
    by_address: HashMap<&'a str, &'a Facts>,
}

impl<'a> FirstEntries<'a> {
    fn of(platform: &'a Platform) -> Self {
        let mut entries = Self::default();
        for facts in platform.devices.iter().map(|device| &device.facts) {
            if let Some(name) = facts.text("name") {
                entries.by_name.entry(name).or_insert(facts);
            }
            if let Some(address) = facts.text("pci_address") {
                entries.by_address.entry(address).or_insert(facts);
            }
        }
        entries
    }

    /// Returns the UUID that another driver gives the same GPU, if it differs from the device's.
    fn uuid_to_adopt(&self, device: &Facts) -> Option<String> {
        let same_gpu = self.wrapped_by_dozen(device).or_else(|| self.at_same_address(device))?;
        same_gpu.text("uuid").filter(|uuid| Some(*uuid) != device.text("uuid")).map(str::to_owned)
    }

    /// Finds the GPU behind a device of Mesa's Dozen, which runs on Direct3D and puts the GPU's name in brackets.
    fn wrapped_by_dozen(&self, device: &Facts) -> Option<&'a Facts> {
        let name = device.text("name")?.strip_prefix("Microsoft Direct3D12 (")?.strip_suffix(')')?;
        self.by_name.get(name).copied()
    }

    /// Finds another driver's entry for the address. Under one driver, devices at one address are partitions of a GPU.
    fn at_same_address(&self, device: &Facts) -> Option<&'a Facts> {
        let first = *self.by_address.get(device.text("pci_address")?)?;
        (first.text("driver_name") != device.text("driver_name")).then_some(first)
    }
}

/// Finds the reasons for which a program may pass over a device that meets its profile.
pub(super) fn find_caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    portability_caveat(judged).or_else(|| conformance_caveat(judged.device)).into_iter().collect()
}

fn portability_caveat(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let is_moltenvk = judged.device.text("driver_id") == Some("moltenvk");
    if !is_moltenvk && judged.device.flag("portability_subset") != Some(true) {
        return None;
    }
    // MoltenVK is the usual driver on a Mac, so programs for a Mac ask for it.
    let is_asked_for = is_moltenvk || (judged.names)("portability_subset");
    let impact = if is_asked_for { Impact::Note } else { Impact::Unknown };
    let message = "it implements only a part of Vulkan, so the loader hides it from programs that do not ask \
                   for such devices";
    let advice = "The program has to enable VK_KHR_portability_enumeration. If it does, say so in the profile: \
                  `vulkan.device.portability_subset = { one_of = [true, false] }`.";
    Some(Problem::of_rule("vulkan.portability", impact, message).with_fix(advice))
}

fn conformance_caveat(device: &Facts) -> Option<Problem> {
    if device.version("conformance_version")?.part(0) > 0 {
        return None;
    }
    let message = "its driver has passed no conformance test, and some programs refuse it for that";
    let advice = "To refuse it too, require `vulkan.device.conformance_version >= 1`.";
    Some(Problem::of_rule("vulkan.conformance", Impact::Note, message).with_fix(advice))
}
