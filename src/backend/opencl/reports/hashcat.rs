//! Turns the OpenCL platforms and devices that hashcat lists into facts.

use super::platforms::PlatformList;
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::{Device, Facts, Platform, Value, Version, identity};
use crate::paste::programs::hashcat::{OpenClDevice, OpenClLog, OpenClPlatform};
use crate::paste::values::set_stated;

/// Converts hashcat's list. Returns `None` if it has no platform, which does not show that the machine has none.
pub(super) fn platform_list(log: OpenClLog<'_>) -> Option<PlatformList> {
    let platforms: Vec<Platform> =
        log.platforms.iter().map(|listed| platform(listed, log.is_whole)).collect();
    (!platforms.is_empty()).then(|| PlatformList::new(platforms, log.is_whole))
}

fn platform(listed: &OpenClPlatform<'_>, complete: bool) -> Platform {
    let mut facts = Facts::new(&PLATFORM);
    set_stated(
        &mut facts,
        [
            ("name", listed.name.map(Value::text)),
            ("vendor", listed.vendor.map(Value::text)),
            ("version_string", listed.version.map(Value::text)),
        ],
    );
    Platform { devices: listed.devices.iter().map(device).collect(), complete, ..Platform::new(facts) }
}

fn device(listed: &OpenClDevice<'_>) -> Device {
    let known_kinds = DEVICE.row("type").known_words();
    let kind = listed.kind.map(str::to_ascii_lowercase).filter(|kind| known_kinds.contains(&kind.as_str()));
    let mut facts = Facts::new(&DEVICE);
    set_stated(
        &mut facts,
        [
            ("name", listed.name.map(Value::text)),
            ("vendor", listed.vendor.map(Value::text)),
            ("type", kind.map(Value::verbatim)),
            ("version_string", listed.version.map(Value::text)),
            ("opencl_c_version_string", listed.opencl_c_version.map(Value::text)),
            ("driver_version_string", listed.driver_version.map(Value::text)),
            ("driver_version", listed.driver_version.and_then(Version::find_in).map(Value::Version)),
            ("pci_address", listed.pci_address.and_then(identity::parse_pci_address).map(Value::verbatim)),
            ("memory", listed.memory.map(Value::Size)),
            ("max_allocation", listed.max_allocation.map(Value::Size)),
            ("local_memory", listed.local_memory.map(Value::Size)),
            ("compute_units", listed.compute_units.map(Value::Integer)),
            ("clock_mhz", listed.clock_mhz.map(Value::Integer)),
        ],
    );
    Device::new(facts)
}
