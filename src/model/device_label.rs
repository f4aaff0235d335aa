//! What tells one device from the like ones beside it.

use std::fmt;

use serde::Serialize;

use super::table::Facts;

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

    pub fn of_index(index: usize) -> Self {
        Self { index, pci_address: None, uuid: None }
    }

    /// With a UUID only if it has no address, which is shorter and leads to the slot.
    pub fn short(self) -> Self {
        Self { uuid: self.uuid.filter(|_| self.pci_address.is_none()), ..self }
    }

    /// Its address and UUID, as far as they are known.
    pub fn identities(&self) -> impl Iterator<Item = &str> {
        self.pci_address.iter().chain(&self.uuid).map(String::as_str)
    }
}

/// `device 3 (0000:4b:00.0)`.
impl fmt::Display for DeviceLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Vec::from_iter(self.identities()).join(", ") {
            known if known.is_empty() => write!(f, "device {}", self.index),
            known => write!(f, "device {} ({known})", self.index),
        }
    }
}
