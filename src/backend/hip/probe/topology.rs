//! Reads what Linux shows of AMD's GPUs in sysfs. Each function takes the `root` under which `/sys` lies.

use std::fs;
use std::path::Path;

use super::agents::pci_address;
use crate::backend::hip::evidence::KfdGpu;
use crate::backend::hip::processors;
use crate::model::{Reading, Value, Version};

/// Lists the GPUs among the nodes of the kernel's topology, in order. Gives `None` where it shows no topology.
pub(super) fn gpus(root: &Path) -> Option<Vec<KfdGpu>> {
    let folder = root.join("sys/class/kfd/kfd/topology/nodes");
    let entries = fs::read_dir(&folder).ok()?.flatten();
    let mut nodes: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    nodes.sort_unstable();
    let read_gpu = |node: u32| match fs::read_to_string(folder.join(format!("{node}/properties"))) {
        Ok(properties) => parse_gpu(&properties),
        // A CPU's node can always be read, so this is a GPU that a device cgroup denies.
        Err(_) => Some(KfdGpu { is_withheld: true, ..KfdGpu::default() }),
    };
    Some(nodes.into_iter().filter_map(read_gpu).collect())
}

/// Reads the `properties` of a node. Gives `None` for a CPU, which has no SIMD units.
///
/// ```text
/// simd_count 192
/// gfx_target_version 110000
/// location_id 768
/// drm_render_minor 128
/// ```
fn parse_gpu(properties: &str) -> Option<KfdGpu> {
    let number = |key: &str| {
        properties
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.trim().parse::<u64>().ok())
    };
    let positive = |key| number(key).filter(|number| *number > 0);
    let is_gpu = positive("simd_count").is_some();
    let target = |packed: u64| processors::numbered([packed / 10_000, packed / 100 % 100, packed % 100]);
    is_gpu.then(|| KfdGpu {
        target: positive("gfx_target_version").map(target),
        pci_address: positive("location_id")
            .map(|location| pci_address(number("domain").unwrap_or(0) as u32, location as u32)),
        render_minor: positive("drm_render_minor"),
        is_withheld: false,
    })
}

/// Lists the PCI addresses of the cards that work only in a slot with PCIe atomics.
pub(super) fn cards_needing_pcie_atomics(root: &Path) -> Vec<String> {
    let devices = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
    let mut addresses: Vec<String> = devices
        .filter(|device| needs_pcie_atomics(&device.path()))
        .map(|device| device.file_name().to_string_lossy().into_owned())
        .collect();
    addresses.sort();
    addresses
}

/// Recognises the folder of a Tonga, Fiji or Polaris card, by the PCI ids of the kernel's `amdgpu_drv.c`.
fn needs_pcie_atomics(device: &Path) -> bool {
    const AMD: u16 = 0x1002;
    read_pci_id(&device.join("vendor")) == Some(AMD)
        && matches!(
            read_pci_id(&device.join("device")),
            Some(0x67c0..=0x67ff | 0x6920..=0x694f | 0x6980..=0x699f | 0x6fdf | 0x7300 | 0x730f)
        )
}

/// Reads a file that holds a number such as `0x1002`.
fn read_pci_id(file: &Path) -> Option<u16> {
    u16::from_str_radix(fs::read_to_string(file).ok()?.trim().strip_prefix("0x")?, 16).ok()
}

/// Reads the version of the amdgpu module. Only the one that AMD ships apart from the kernel states one, so the reading
/// is absent for the kernel's. Gives `None` if the module is not loaded.
pub(super) fn driver_version(root: &Path) -> Option<Reading> {
    let module = root.join("sys/module/amdgpu");
    match fs::read_to_string(module.join("version")) {
        Ok(text) => Version::find_in(&text).map(|version| Value::Version(version).into()),
        Err(_) => module.is_dir().then_some(Reading::Absent),
    }
}
