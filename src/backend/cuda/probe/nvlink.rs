//! Reads a GPU's NVLinks from NVML, and works out which GPUs they join.

#![allow(unsafe_code, reason = "nvml-wrapper's `remote_device_type` always answers `Unknown`")]

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{P2pCapabilitiesIndex, P2pStatus};
use nvml_wrapper::enum_wrappers::nv_link::Capability;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper_sys::bindings as sys;

use super::nvml_device::{DeviceHandles, nvml_call, pci_address};
use crate::model::{Link, identity};

/// The most links of one GPU that are tried. `nvml.h` has room for 36; newer drivers may have more, and refuse a
/// number past their last.
const MAX_LINKS: u32 = 64;

/// The active links of one GPU.
pub(super) struct ActiveLinks<'d, 'n> {
    gpu: &'d Device<'n>,
    /// The number of each link that is active.
    active: Vec<u32>,
}

/// What a link leads to.
#[derive(PartialEq)]
enum FarEnd {
    Switch,
    /// A GPU or a processor with this PCI address.
    Device(String),
    Unknown,
}

impl<'d, 'n> ActiveLinks<'d, 'n> {
    /// Finds a GPU's active links. Gives `None` if NVML fails to give the state of any one link.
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

    /// Tells whether there is an active link, and each has the capability.
    pub fn all_have(&self, capability: Capability) -> Option<bool> {
        let has = |link: &u32| self.gpu.link_wrapper_for(*link).has_capability(capability).ok();
        let answers: Vec<bool> = self.active.iter().map(has).collect::<Option<_>>()?;
        Some(!answers.is_empty() && !answers.contains(&false))
    }

    fn far_ends(&self) -> Vec<FarEnd> {
        self.active.iter().map(|link| self.far_end(*link)).collect()
    }

    fn far_end(&self, link: u32) -> FarEnd {
        let mut kind = sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
        // SAFETY: the pointer is to a live integer.
        let has_answered =
            unsafe { nvml_call!(self.gpu, nvmlDeviceGetNvLinkRemoteDeviceType, link, &mut kind) }.is_ok();
        if has_answered && kind == sys::nvmlIntNvLinkDeviceType_enum_NVML_NVLINK_DEVICE_TYPE_SWITCH {
            return FarEnd::Switch;
        }
        let remote = self.gpu.link_wrapper_for(link).remote_pci_info().ok();
        remote
            .and_then(|remote| identity::parse_pci_address(&remote.bus_id))
            .map_or(FarEnd::Unknown, FarEnd::Device)
    }
}

/// Marks each of `links` as an NVLink or not, where that can be told. They refer to `devices` by position.
pub(super) fn mark_links(devices: &[Option<DeviceHandles<'_>>], links: &mut [Link]) {
    if links.is_empty() {
        return;
    }
    let far_ends: Vec<Option<Vec<FarEnd>>> =
        devices.iter().map(|device| Some(ActiveLinks::of(&device.as_ref()?.gpu)?.far_ends())).collect();
    for link in links {
        let [from_first, from_second] = link.between.map(|position| far_ends[position].as_deref());
        if let [Some(first), Some(second)] = link.between.map(|position| devices[position].as_ref()) {
            link.direct = are_joined(first, second, from_first.zip(from_second));
        }
    }
}

/// Tells whether NVLink joins two devices, by the driver's own answer and by where the links of each one lead.
fn are_joined(
    first: &DeviceHandles<'_>,
    second: &DeviceHandles<'_>,
    far_ends: Option<(&[FarEnd], &[FarEnd])>,
) -> Option<bool> {
    if first.is_mig == Some(true) || second.is_mig == Some(true) {
        return Some(false);
    }
    let by_driver = match first.gpu.p2p_status(&second.gpu, P2pCapabilitiesIndex::NvLink) {
        Ok(P2pStatus::Unknown) | Err(_) => None,
        Ok(status) => Some(status == P2pStatus::Ok),
    };
    let Some((from_first, from_second)) = far_ends else { return by_driver };
    let second_as_end = pci_address(&second.gpu).map(FarEnd::Device);
    if from_first.is_empty() || from_second.is_empty() {
        Some(false)
    } else if second_as_end.as_ref().is_some_and(|end| from_first.contains(end))
        || (from_first.contains(&FarEnd::Switch) && from_second.contains(&FarEnd::Switch))
    {
        // A fabric can be partitioned, which only the driver knows.
        by_driver.or(Some(true))
    } else {
        // An old driver shows a switch as just another address, the same from both GPUs.
        let may_meet = second_as_end.is_none()
            || from_first.iter().any(|end| *end == FarEnd::Unknown || from_second.contains(end));
        if may_meet { by_driver } else { by_driver.or(Some(false)) }
    }
}
