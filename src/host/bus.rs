//! The GPUs on the PCI bus, whether a driver has them or not.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::{PciGpu, Vendor};

/// Display controllers, and the processing accelerators that AMD's Instinct GPUs claim to be.
/// Intel's processing accelerators are NPUs.
fn gpu_vendor(id: u64, base_class: u64) -> Option<&'static str> {
    let vendor = Vendor::with_id(id)?.key;
    (base_class == 0x03 || (base_class == 0x12 && vendor != "intel")).then_some(vendor)
}

/// Of the Linux system under `root`. `None` for an empty bus too: a sandbox that hides the bus looks like that.
pub(super) fn gpus(root: &Path) -> Option<Vec<PciGpu>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let gpu = |device: &PathBuf| {
        let number = |file| {
            let text = fs::read_to_string(device.join(file)).ok()?;
            u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
        };
        let vendor = gpu_vendor(number("vendor")?, number("class")? >> 16)?.to_owned();
        let driver = fs::read_link(device.join("driver")).ok().map(|target| name(&target));
        Some(PciGpu { address: name(device), vendor, driver })
    };
    let listed = fs::read_dir(root.join("sys/bus/pci/devices")).ok()?;
    let mut devices: Vec<PathBuf> = listed.flatten().map(|entry| entry.path()).collect();
    devices.sort();
    (!devices.is_empty()).then(|| devices.iter().filter_map(gpu).collect())
}

/// With repeats. This decides verdicts, so `GPUGATE_SYSROOT` has no say.
#[cfg(not(windows))]
pub(super) fn vendors() -> Option<Vec<String>> {
    let on_bus = gpus(Path::new("/")).map(|gpus| gpus.into_iter().map(|gpu| gpu.vendor).collect::<Vec<_>>());
    // A Jetson's GPU is a part of its processor.
    let board = fs::read_to_string("/sys/firmware/devicetree/base/compatible").unwrap_or_default();
    if board.contains("nvidia,tegra") {
        return Some(on_bus.into_iter().flatten().chain(["nvidia".to_owned()]).collect());
    }
    on_bus
}

#[cfg(windows)]
pub(super) fn vendors() -> Option<Vec<String>> {
    let ids = crate::worker::os::pci_ids()?;
    Some(ids.iter().filter_map(|id| vendor_of_windows_id(id)).map(str::to_owned).collect())
}

/// Among a device's hardware and compatible ids is one such as `PCI\VEN_10DE&DEV_2684&CC_0300`.
#[cfg(any(windows, test))]
fn vendor_of_windows_id(id: &str) -> Option<&'static str> {
    let digits = |label, length| u64::from_str_radix(id.split_once(label)?.1.get(..length)?, 16).ok();
    gpu_vendor(digits("VEN_", 4)?, digits("CC_", 2)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_windows_id_with_a_gpus_class_names_a_vendor() {
        for (id, vendor) in [
            (r"PCI\VEN_10DE&DEV_2684&CC_030000", Some("nvidia")),
            (r"PCI\VEN_1002&CC_1200", Some("amd")),
            (r"PCI\VEN_10DE&DEV_22BA&CC_0403", None),
            (r"PCI\VEN_8086&DEV_7D1D&CC_1200", None),
            (r"PCI\VEN_10DE&DEV_2684", None),
        ] {
            assert_eq!(vendor_of_windows_id(id), vendor, "{id}");
        }
    }
}
