//! Tells devices apart: labels a device among like ones, and finds the entries that are one physical device.

use std::fmt;

use foldhash::{HashMap, HashMapExt};
use serde::Serialize;

use super::snapshot::Inventory;
use super::table::Facts;

/// What tells one device from the like ones beside it. It is shown as `device 3 (0000:4b:00.0)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct DeviceLabel {
    /// Its position in its platform.
    pub index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pci_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uuid: Option<String>,
}

impl DeviceLabel {
    pub fn new(index: usize, device: &Facts) -> Self {
        let text = |key| device.text(key).filter(|text| !text.is_empty()).map(str::to_owned);
        Self { index, pci_address: text("pci_address"), uuid: text("uuid") }
    }

    /// Makes a label with neither address nor UUID.
    pub fn of_index(index: usize) -> Self {
        Self { index, pci_address: None, uuid: None }
    }

    /// Drops the UUID if there is an address, which is shorter and leads to the slot.
    pub fn short(self) -> Self {
        Self { uuid: self.uuid.filter(|_| self.pci_address.is_none()), ..self }
    }

    /// Its address and UUID, as far as they are known.
    pub fn identities(&self) -> impl Iterator<Item = &str> {
        self.pci_address.iter().chain(&self.uuid).map(String::as_str)
    }
}

impl fmt::Display for DeviceLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let identities: Vec<&str> = self.identities().collect();
        if identities.is_empty() {
            write!(f, "device {}", self.index)
        } else {
            write!(f, "device {} ({})", self.index, identities.join(", "))
        }
    }
}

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
