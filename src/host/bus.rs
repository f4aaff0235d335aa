//! Finds the GPUs on the PCI bus, whether a driver has them or not.

use std::fs;
use std::path::Path;

use crate::model::{PciGpu, Vendor};
use crate::system::{System, ThisMachine};

/// Names the vendor of a PCI device if the device is a GPU, given its vendor's id and the first byte of its class.
fn gpu_vendor(vendor_id: u64, base_class: u64) -> Option<&'static str> {
    const DISPLAY_CONTROLLER: u64 = 0x03;
    /// AMD's Instinct GPUs are of this class. Intel's devices of this class are NPUs.
    const PROCESSING_ACCELERATOR: u64 = 0x12;
    let vendor = Vendor::with_id(vendor_id)?.key;
    (base_class == DISPLAY_CONTROLLER || (base_class == PROCESSING_ACCELERATOR && vendor != "intel"))
        .then_some(vendor)
}

/// Lists the GPUs that Linux shows on the bus. An empty bus gives `None`, since a sandbox that hides it looks the same.
pub(super) fn gpus(root: &Path) -> Option<Vec<PciGpu>> {
    let folder = root.join("sys/bus/pci/devices");
    let addresses = ThisMachine.names_in(&folder);
    (!addresses.is_empty())
        .then(|| addresses.iter().filter_map(|address| read_gpu(&folder, address)).collect())
}

/// Reads the device at an address such as `0000:01:00.0`, if it is a GPU. Its files hold numbers such as `0x10de`.
fn read_gpu(devices_folder: &Path, address: &str) -> Option<PciGpu> {
    let device = devices_folder.join(address);
    let read_number = |file| {
        let text = fs::read_to_string(device.join(file)).ok()?;
        u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
    };
    let vendor = gpu_vendor(read_number("vendor")?, read_number("class")? >> 16)?.to_owned();
    let driver_folder = fs::read_link(device.join("driver")).ok();
    let driver =
        driver_folder.map(|folder| folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
    Some(PciGpu { address: address.to_owned(), vendor, driver })
}

/// Tells whether an IOMMU translates the addresses of any GPU, if the bus shows one.
pub(super) fn has_translated_gpu(root: &Path) -> Option<bool> {
    let devices_folder = root.join("sys/bus/pci/devices");
    let gpus = gpus(root).filter(|gpus| !gpus.is_empty())?;
    let answers: Vec<_> = gpus.iter().map(|gpu| is_translated(&devices_folder.join(&gpu.address))).collect();
    if answers.contains(&Some(true)) {
        Some(true)
    } else {
        answers.iter().all(Option::is_some).then_some(false)
    }
}

/// Tells whether an IOMMU translates the addresses of one device. The types of group are those of Linux's
/// `Documentation/ABI/testing/sysfs-kernel-iommu_groups`. Old kernels do not state the type.
fn is_translated(device: &Path) -> Option<bool> {
    let group = device.join("iommu_group");
    if !ThisMachine.has_entry(&group) {
        return Some(false);
    }
    match fs::read_to_string(group.join("type")).ok()?.trim() {
        "DMA" | "DMA-FQ" => Some(true),
        "identity" => Some(false),
        _ => None,
    }
}

/// Lists the vendor of each of this machine's GPUs, if the bus can be seen.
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

/// Lists the vendor of each of this machine's GPUs, if the bus can be seen. A GPU may count more than once.
#[cfg(windows)]
pub(super) fn vendors() -> Option<Vec<String>> {
    let ids = crate::worker::os::pci_ids()?;
    Some(ids.iter().filter_map(|id| vendor_of_windows_id(id)).map(str::to_owned).collect())
}

/// Names the vendor of a GPU, given one of Windows's ids for it that has a class, such as `PCI\VEN_10DE&DEV_2684&CC_0300`.
#[cfg(any(windows, test))]
fn vendor_of_windows_id(id: &str) -> Option<&'static str> {
    let digits = |label, length| u64::from_str_radix(id.split_once(label)?.1.get(..length)?, 16).ok();
    gpu_vendor(digits("VEN_", 4)?, digits("CC_", 2)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_gpu_in_a_translating_group_is_enough() {
        let root = tempfile::tempdir().unwrap();
        let add = |address: &str, class: &str, group_type: Option<&str>| {
            let device = root.path().join("sys/bus/pci/devices").join(address);
            fs::create_dir_all(&device).unwrap();
            fs::write(device.join("vendor"), "0x10de\n").unwrap();
            fs::write(device.join("class"), class).unwrap();
            if let Some(group_type) = group_type {
                fs::create_dir(device.join("iommu_group")).unwrap();
                fs::write(device.join("iommu_group/type"), group_type).unwrap();
            }
            has_translated_gpu(root.path())
        };
        assert_eq!(add("audio", "0x040300", Some("DMA\n")), None);
        assert_eq!(add("gpu0", "0x030200", None), Some(false));
        assert_eq!(add("gpu1", "0x030200", Some("identity\n")), Some(false));
        assert_eq!(add("gpu2", "0x030200", Some("unmanaged\n")), None);
        assert_eq!(add("gpu3", "0x030200", Some("DMA-FQ\n")), Some(true));
    }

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
