//! What Linux shows of AMD's GPUs in sysfs.

use std::fs;
use std::path::Path;

use super::agents::address;
use crate::backend::hip::evidence::KfdGpu;
use crate::backend::hip::processors;
use crate::model::{Reading, Value, Version};

/// `None` where the kernel shows no topology.
pub(super) fn gpus(root: &Path) -> Option<Vec<KfdGpu>> {
    let folder = root.join("sys/class/kfd/kfd/topology/nodes");
    let entries = fs::read_dir(&folder).ok()?.flatten();
    let mut nodes: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    nodes.sort_unstable();
    let gpu = |node: u32| match fs::read_to_string(folder.join(format!("{node}/properties"))) {
        Ok(properties) => gpu(&properties),
        // A CPU's can always be read.
        Err(_) => Some(KfdGpu { is_withheld: true, ..KfdGpu::default() }),
    };
    Some(nodes.into_iter().filter_map(gpu).collect())
}

fn gpu(properties: &str) -> Option<KfdGpu> {
    let number = |key: &str| {
        properties
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.trim().parse::<u64>().ok())
    };
    let stated = |key| number(key).filter(|number| *number > 0);
    stated("simd_count")?;
    let target = |packed: u64| processors::numbered([packed / 10_000, packed / 100 % 100, packed % 100]);
    Some(KfdGpu {
        target: stated("gfx_target_version").map(target),
        pci_address: stated("location_id")
            .map(|location| address(number("domain").unwrap_or(0) as u32, location as u32)),
        render_minor: stated("drm_render_minor"),
        is_withheld: false,
    })
}

/// The addresses of the Tonga, Fiji and Polaris cards, by the PCI ids of the kernel's `amdgpu_drv.c`.
pub(super) fn needing_pcie_atomics(root: &Path) -> Vec<String> {
    let devices = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
    let address = |entry: fs::DirEntry| {
        let id = |file| {
            u16::from_str_radix(
                fs::read_to_string(entry.path().join(file)).ok()?.trim().strip_prefix("0x")?,
                16,
            )
            .ok()
        };
        let is_one = id("vendor")? == 0x1002
            && matches!(id("device")?, 0x67c0..=0x67ff | 0x6920..=0x694f | 0x6980..=0x699f | 0x6fdf | 0x7300 | 0x730f);
        is_one.then(|| entry.file_name().to_string_lossy().into_owned())
    };
    let mut addresses = Vec::from_iter(devices.filter_map(address));
    addresses.sort();
    addresses
}

/// Only the module that AMD ships apart from the kernel states one.
pub(super) fn driver_version(root: &Path) -> Option<Reading> {
    let module = root.join("sys/module/amdgpu");
    match fs::read_to_string(module.join("version")) {
        Ok(text) => Version::find_in(&text).map(|version| Value::Version(version).into()),
        Err(_) => module.is_dir().then_some(Reading::Absent),
    }
}
