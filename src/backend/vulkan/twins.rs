//! One GPU under two drivers. Most give it the same UUID; the others' entries get the first one's here.

use foldhash::HashMap;

use super::facts::DEVICE;
use crate::model::{Facts, Inventory, Value};

pub(super) fn derive(inventory: &mut Inventory) {
    for platform in inventory.platforms.iter_mut().filter(|platform| platform.devices.len() > 1) {
        let (mut by_name, mut by_address) = (HashMap::default(), HashMap::default());
        for facts in platform.devices.iter().rev().map(|device| &device.facts) {
            by_name.extend(facts.text("name").zip(Some(facts)));
            by_address.extend(facts.text("pci_address").zip(Some(facts)));
        }
        let twin = |facts: &Facts| -> Option<String> {
            // Dozen runs on Direct3D, and puts the GPU's own name in brackets.
            let wrapped = facts.text("name").and_then(|name| name.strip_prefix("Microsoft Direct3D12 ("));
            let named = wrapped.and_then(|name| by_name.get(name.strip_suffix(')')?));
            // Under one driver, devices at one address are partitions of a GPU.
            let placed = facts.text("pci_address").and_then(|address| by_address.get(address));
            let placed = placed.filter(|first| first.text("driver_name") != facts.text("driver_name"));
            named.or(placed)?.text("uuid").filter(|uuid| Some(*uuid) != facts.text("uuid")).map(str::to_owned)
        };
        let uuids: Vec<Option<String>> = platform.devices.iter().map(|device| twin(&device.facts)).collect();
        for (device, uuid) in platform.devices.iter_mut().zip(uuids) {
            if let Some(uuid) = uuid {
                device.facts.set("uuid", Value::verbatim(uuid));
                device.facts.mark_inferred(DEVICE.row("uuid"));
            }
        }
    }
}
