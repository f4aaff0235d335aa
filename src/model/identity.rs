//! What identifies a device: its UUID, its PCI address and its vendor. Each has one spelling, whatever the source.

/// Spells a UUID as `11111111-2222-3333-4444-555555555555`. All zeros is a driver's way to say that it has none.
pub(crate) fn uuid(bytes: &[u8; 16]) -> Option<String> {
    let hex = format!("{:032x}", u128::from_be_bytes(*bytes));
    let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
    bytes.iter().any(|byte| *byte != 0).then(|| groups.join("-"))
}

/// Spells a PCI address as Linux does: `0000:03:00.0`.
pub(crate) fn pci_address(domain: u32, bus: u32, device: u32, function: u32) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}

/// Respells `00000000:3B:00.0` (NVML) or `3b:00.0` (lspci) as [`pci_address`] does.
pub(crate) fn parse_pci_address(text: &str) -> Option<String> {
    let hex = |digits: &str| u32::from_str_radix(digits, 16).ok();
    let (path, function) = text.trim().split_once('.')?;
    let (domain, bus, device) = match path.split(':').collect::<Vec<_>>()[..] {
        [bus, device] => ("0", bus, device),
        [domain, bus, device] => (domain, bus, device),
        _ => return None,
    };
    Some(pci_address(hex(domain)?, hex(bus)?, hex(device)?, hex(function)?))
}

/// A maker of GPUs.
pub(crate) struct Vendor {
    /// Its PCI vendor id.
    pub id: u64,
    /// Its name in facts and evidence.
    pub key: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
}

/// The vendors whose display devices count as GPUs. A server's management chip and a hypervisor's display do not.
pub(super) static VENDORS: [Vendor; 3] = [
    Vendor { id: 0x10de, key: "nvidia", title: "NVIDIA" },
    Vendor { id: 0x1002, key: "amd", title: "AMD" },
    Vendor { id: 0x8086, key: "intel", title: "Intel" },
];

impl Vendor {
    pub fn with_id(id: u64) -> Option<&'static Self> {
        VENDORS.iter().find(|vendor| vendor.id == id)
    }

    /// The title of the vendor `key`, or `key` itself if only a later release knows it.
    pub fn title_of(key: &str) -> &str {
        VENDORS.iter().find(|vendor| vendor.key == key).map_or(key, |vendor| vendor.title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_addresses_have_one_spelling() {
        for text in ["00000000:3B:00.0", "0000:3b:00.0", "3b:00.0"] {
            assert_eq!(parse_pci_address(text).unwrap(), "0000:3b:00.0");
        }
        assert_eq!(parse_pci_address("N/A"), None);
    }

    #[test]
    fn a_zero_uuid_names_nothing() {
        assert_eq!(uuid(&[0; 16]), None);
        assert_eq!(uuid(&[0xab; 16]).unwrap(), "abababab-abab-abab-abab-abababababab");
    }
}
