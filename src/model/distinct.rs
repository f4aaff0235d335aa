//! Which listed devices are one and the same.

use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashMapExt};

use super::snapshot::Inventory;

/// A key that ignores letter case without being copied.
struct Caseless<'a>(&'a str);

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(other.0)
    }
}

impl Eq for Caseless<'_> {}

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The cases of a letter differ in this one bit.
        let (words, rest) = self.0.as_bytes().as_chunks::<8>();
        for word in words {
            state.write_u64(u64::from_ne_bytes(*word) | 0x2020_2020_2020_2020);
        }
        for byte in rest {
            state.write_u8(byte | 0x20);
        }
    }
}

/// A number for each device of each platform, equal for entries that are one physical device.
///
/// An equal UUID always means that. An equal PCI address does so only across platforms, whose
/// vendors may each make up their own UUID; within one, it is how MIG instances and tiles look.
pub(crate) fn physical_devices(inventory: &Inventory) -> Vec<Vec<usize>> {
    let count = inventory.devices().count();
    let mut by_uuid: HashMap<Caseless<'_>, usize> = HashMap::with_capacity(count);
    let mut by_address: HashMap<Caseless<'_>, usize> = HashMap::new();
    // The number of each entry so far, which is the position of the first entry for its device.
    let mut numbers: Vec<usize> = Vec::with_capacity(count);
    for platform in &inventory.platforms {
        let mut addresses = Vec::new();
        for device in &platform.devices {
            let key = |fact| device.facts.text(fact).filter(|text| !text.is_empty()).map(Caseless);
            let (uuid, address) =
                (key("uuid"), (inventory.platforms.len() > 1).then(|| key("pci_address")).flatten());
            let entry = numbers.len();
            let same_uuid = uuid.and_then(|uuid| by_uuid.insert(uuid, entry)).map(|earlier| numbers[earlier]);
            let same_address =
                address.as_ref().and_then(|address| by_address.get(address)).map(|entry| numbers[*entry]);
            numbers.push(same_uuid.or(same_address).unwrap_or(entry));
            addresses.extend(address.map(|address| (address, entry)));
        }
        by_address.extend(addresses);
    }
    let mut numbers = numbers.into_iter();
    inventory
        .platforms
        .iter()
        .map(|platform| numbers.by_ref().take(platform.devices.len()).collect())
        .collect()
}
