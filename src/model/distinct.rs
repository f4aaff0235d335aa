//! Finds the entries of an inventory that are one physical device, listed by several platforms.

use foldhash::{HashMap, HashMapExt};

use super::snapshot::Inventory;
use super::table::Facts;

/// Gives each device of each platform a number, which is equal for entries that are one physical device.
/// It is the position of that device's first entry in the whole inventory.
///
/// An equal UUID always means one device. An equal PCI address does so only across platforms, whose
/// vendors may each make up their own UUID; within one, it is how MIG instances and tiles look.
pub(crate) fn physical_devices(inventory: &Inventory) -> Vec<Vec<usize>> {
    let mut numbers_by_uuid = HashMap::with_capacity(inventory.devices().count());
    let mut numbers_by_address = HashMap::new();
    let mut position = 0;
    let mut all_numbers = Vec::new();
    for platform in &inventory.platforms {
        let (mut numbers, mut addresses) = (Vec::new(), Vec::new());
        for device in &platform.devices {
            let uuid = lowercase_text(&device.facts, "uuid");
            let address = lowercase_text(&device.facts, "pci_address");
            let by_uuid = uuid.as_ref().and_then(|uuid| numbers_by_uuid.get(uuid));
            let by_address = address.as_ref().and_then(|address| numbers_by_address.get(address));
            let number = by_uuid.or(by_address).copied().unwrap_or(position);
            numbers_by_uuid.extend(uuid.map(|uuid| (uuid, number)));
            addresses.extend(address.map(|address| (address, number)));
            numbers.push(number);
            position += 1;
        }
        numbers_by_address.extend(addresses);
        all_numbers.push(numbers);
    }
    all_numbers
}

/// The text of a fact in lower case, unless it is unknown or empty.
fn lowercase_text(facts: &Facts, key: &str) -> Option<String> {
    facts.text(key).filter(|text| !text.is_empty()).map(str::to_ascii_lowercase)
}
