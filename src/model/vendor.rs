//! The makers of GPUs that are told by their PCI ids.

pub(crate) struct Vendor {
    pub id: u64,
    /// Its name in facts and evidence.
    pub key: &'static str,
    pub title: &'static str,
}

/// A server's management chip and a hypervisor's display are of other vendors, and are no GPUs.
pub(crate) static VENDORS: [Vendor; 3] = [
    Vendor { id: 0x10de, key: "nvidia", title: "NVIDIA" },
    Vendor { id: 0x1002, key: "amd", title: "AMD" },
    Vendor { id: 0x8086, key: "intel", title: "Intel" },
];

impl Vendor {
    pub fn with_id(id: u64) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| vendor.id == id)
    }

    /// `key` itself, if a later release wrote it.
    pub fn title_of(key: &str) -> &str {
        VENDORS.iter().find(|vendor| vendor.key == key).map_or(key, |vendor| vendor.title)
    }
}
