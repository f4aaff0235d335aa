//! Makes listings of the lines that count wherever they stand: the devices that programs log, and the versions
//! that AMD's tools print.

use super::amd_smi_tables::record_versions;
use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::model::Value;
use crate::paste::programs::{DeviceLog, LoggedDevice, LoggedVersion};
use crate::paste::{ReportError, values, within_report_limit};

/// Makes a listing of what a program logged. Its numbers are kept only if they are HIP's.
pub(super) fn listing(log: DeviceLog) -> Result<Listing, ReportError> {
    let source = if log.is_enumeration { Source::Hip } else { Source::Log };
    let mut listing = Listing { complete: log.is_whole, ..Listing::new(source) };
    for device in &log.devices {
        listing.push(gpu(device, device.index.filter(|_| log.is_enumeration)))?;
    }
    listing.add_unnumbered(log.refused.iter().map(|device| gpu(device, None)).collect())?;
    for version in log.versions {
        // Of the programs, only PyTorch logs HIP's version.
        if let LoggedVersion::Runtime(version) = version {
            listing.versions.push(("runtime_version", version));
            listing.has_pytorchs_runtime = true;
        }
    }
    Ok(listing)
}

fn gpu(device: &LoggedDevice, number: Option<usize>) -> Gpu {
    let mut gpu = Gpu::new(number);
    gpu.set_name(&device.name);
    gpu.set_device_id(&device.device_id);
    gpu.set_target(&device.target);
    gpu.set_hardware_target(&device.hardware_target);
    gpu.set_uuid(&device.uuid);
    gpu.set_address(&device.pci_address);
    gpu.memory = device.memory;
    let stated = [
        ("wavefront_size", device.warp_size.map(Value::Integer)),
        ("integrated", device.is_integrated.map(Value::Bool)),
    ];
    values::set_stated(&mut gpu.facts, stated);
    gpu
}

/// Finds `HIP version: 6.2.41133` of hipcc and hipconfig, and the line of `amd-smi version`. Each gives a listing
/// with no GPUs, paired with its position in the text.
pub(super) fn tool_versions(text: &str) -> Result<Vec<(usize, Listing)>, ReportError> {
    let mut listings = Vec::new();
    for found in
        regex!(r"HIP version ?: +([0-9]+\.[0-9]+\.[0-9]+)[- \n]|AMDSMI Tool: [^\n]*\n").captures_iter(text)
    {
        let mut listing = Listing::new(Source::Log);
        match found.get(1) {
            Some(version) => listing.set_version("runtime_version", version.as_str()),
            None => record_versions(&mut listing, &found[0]),
        }
        if !listing.is_empty() {
            listings.push((found.get_match().start(), listing));
            within_report_limit(listings.len())?;
        }
    }
    Ok(listings)
}
