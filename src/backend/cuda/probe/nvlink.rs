//! A GPU's NVLinks, and which GPUs they join.

#![allow(unsafe_code, reason = "nvml-wrapper's `remote_device_type` always answers `Unknown`")]

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{P2pCapabilitiesIndex, P2pStatus};
use nvml_wrapper::enum_wrappers::nv_link::Capability;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper_sys::bindings as sys;

use super::nvml_device::{Managed, nvml_call, pci_address};
use crate::model::{Link, identity};

/// `nvml.h` has room for 36; newer drivers may have more, and refuse a number past their last.
const MAX_LINKS: u32 = 64;

/// The active links of one GPU.
pub(super) struct Ports<'d, 'n> {
    gpu: &'d Device<'n>,
    active: Vec<u32>,
}

#[derive(PartialEq)]
enum FarEnd {
    Switch,
    /// A GPU or a processor, by PCI address.
    Device(String),
    Unknown,
}

impl<'d, 'n> Ports<'d, 'n> {
    pub fn of(gpu: &'d Device<'n>) -> Option<Self> {
        let mut active = Vec::new();
        for link in 0..MAX_LINKS {
            match gpu.link_wrapper_for(link).is_active() {
                Ok(true) => active.push(link),
                Ok(false) | Err(NvmlError::NotSupported) => {}
                Err(NvmlError::InvalidArg) => break,
                Err(_) => return None,
            }
        }
        Some(Self { gpu, active })
    }

    pub fn count(&self) -> usize {
        self.active.len()
    }

    pub fn all_have(&self, capability: Capability) -> Option<bool> {
        let has = |link: &u32| self.gpu.link_wrapper_for(*link).has_capability(capability).ok();
        let each: Vec<bool> = self.active.iter().map(has).collect::<Option<_>>()?;
        Some(!each.is_empty() && !each.contains(&false))
    }

    fn far_ends(&self) -> Vec<FarEnd> {
        let far_end = |link: &u32| {
            let mut kind = sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
            // SAFETY: the pointer is to a live integer.
            let told = unsafe { nvml_call!(self.gpu, nvmlDeviceGetNvLinkRemoteDeviceType, *link, &mut kind) }
                .is_ok();
            if told && kind == sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH {
                return FarEnd::Switch;
            }
            let remote = self.gpu.link_wrapper_for(*link).remote_pci_info().ok();
            remote
                .and_then(|remote| identity::parse_pci_address(&remote.bus_id))
                .map_or(FarEnd::Unknown, FarEnd::Device)
        };
        self.active.iter().map(far_end).collect()
    }
}

/// `devices` are in the order that `links` refer to.
pub(super) fn mark_links(devices: &[Option<Managed<'_>>], links: &mut [Link]) {
    if links.is_empty() {
        return;
    }
    let far_ends: Vec<Option<Vec<FarEnd>>> =
        devices.iter().map(|device| Some(Ports::of(&device.as_ref()?.gpu)?.far_ends())).collect();
    for link in links {
        let [a, b] = link.between;
        if let (Some(first), Some(second)) = (&devices[a], &devices[b]) {
            link.direct = joined(first, second, far_ends[a].as_deref().zip(far_ends[b].as_deref()));
        }
    }
}

fn joined(a: &Managed<'_>, b: &Managed<'_>, far_ends: Option<(&[FarEnd], &[FarEnd])>) -> Option<bool> {
    if a.mig == Some(true) || b.mig == Some(true) {
        return Some(false);
    }
    let by_driver = match a.gpu.p2p_status(&b.gpu, P2pCapabilitiesIndex::NvLink) {
        Ok(P2pStatus::Unknown) | Err(_) => None,
        Ok(status) => Some(status == P2pStatus::Ok),
    };
    let Some((from_a, from_b)) = far_ends else { return by_driver };
    let address_of_b = pci_address(&b.gpu).map(FarEnd::Device);
    if from_a.is_empty() || from_b.is_empty() {
        Some(false)
    } else if address_of_b.as_ref().is_some_and(|end| from_a.contains(end))
        || (from_a.contains(&FarEnd::Switch) && from_b.contains(&FarEnd::Switch))
    {
        // A fabric can be partitioned, which only the driver knows.
        by_driver.or(Some(true))
    } else {
        // An old driver shows a switch as just another address, the same from both GPUs.
        let may_meet = address_of_b.is_none()
            || from_a.iter().any(|end| *end == FarEnd::Unknown || from_b.contains(end));
        by_driver.or((!may_meet).then_some(false))
    }
}
