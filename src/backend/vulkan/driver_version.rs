//! Works out a Vulkan driver's version, which each vendor packs into the number `driverVersion` in another way.

use crate::model::{Facts, Version};

/// NVIDIA's `vendorID`.
const NVIDIA: u64 = 0x10de;
/// Intel's `vendorID`.
const INTEL: u64 = 0x8086;

/// A way to pack a version. The driver decides it, and not the GPU's vendor: Mesa drives NVIDIA's GPUs too.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Nvidia,
    IntelOnWindows,
    MoltenVk,
    /// The way in which Vulkan packs its own versions.
    Standard,
}

/// Finds the version of a device's driver. `packed` is `driverVersion`, and `printed` is vulkaninfo's decoding of
/// it, for a report that lacks the number.
pub(super) fn find(device: &Facts, packed: Option<u32>, printed: Option<Version>) -> Option<Version> {
    let info = device.text("driver_info").unwrap_or_default();
    let is_mesa = info.starts_with("Mesa ");
    let packing = packing_of(device, packed, is_mesa);
    let version = match packed {
        Some(packed) => Some(unpack(packed.into(), packing)),
        None => printed.and_then(|printed| correct_printed(printed, packing)),
    };
    match packing {
        // The text is preferred, since 470.256.02 does not fit in NVIDIA's eight bits.
        Packing::Nvidia | Packing::MoltenVk => Version::parse(info).or(version),
        // Older lavapipe says 0.0.1.
        _ if is_mesa => version.filter(|version| version.part(0) > 0).or(Version::find_in(info)),
        _ => version,
    }
}

/// Tells the packing by the driver's id or, where there is none, guesses it from the vendor.
fn packing_of(device: &Facts, packed: Option<u32>, is_mesa: bool) -> Packing {
    match device.text("driver_id") {
        Some("nvidia_proprietary") => Packing::Nvidia,
        Some("intel_proprietary_windows") => Packing::IntelOnWindows,
        Some("moltenvk") => Packing::MoltenVk,
        Some(_) => Packing::Standard,
        None if is_mesa => Packing::Standard,
        None => match (device.number("vendor_id"), packed) {
            (Some(NVIDIA), _) => Packing::Nvidia,
            // Intel's packing leaves the top ten bits clear, where the standard one has the major version.
            (Some(INTEL), Some(packed)) if packed >> 22 == 0 => Packing::IntelOnWindows,
            _ => Packing::Standard,
        },
    }
}

fn unpack(number: u64, packing: Packing) -> Version {
    match packing {
        Packing::Nvidia => Version::new(&[number >> 22, number >> 14 & 0xff, number >> 6 & 0xff]),
        Packing::IntelOnWindows => Version::new(&[number >> 14, number & 0x3fff]),
        Packing::MoltenVk => Version::new(&[number / 10_000, number / 100 % 100, number % 100]),
        Packing::Standard => Version::new(&[number >> 22, number >> 12 & 0x3ff, number & 0xfff]),
    }
}

/// Turns vulkaninfo's decoding into the version that the vendor uses. That decoding is not used for MoltenVK,
/// which packs its version in decimal digits.
fn correct_printed(printed: Version, packing: Packing) -> Option<Version> {
    // The fourth part of NVIDIA's version is in no release's name.
    if printed.as_str().split('.').count() == 4 {
        return Some(Version::new(&[printed.part(0), printed.part(1), printed.part(2)]));
    }
    (packing != Packing::MoltenVk).then_some(printed)
}

#[cfg(test)]
mod tests {
    use super::super::facts::DEVICE;
    use super::*;
    use crate::model::Value;

    #[test]
    fn each_vendors_number_is_decoded() {
        for (vendor, driver, info, packed, expected) in [
            (NVIDIA, "", "", 2_332_246_016, "556.13.0"),
            (NVIDIA, "nvidia_proprietary", "470.256.02", 1_971_323_008, "470.256.02"),
            (NVIDIA, "mesa_nvk", "Mesa 24.2.3-1ubuntu1", 100_671_491, "24.2.3"),
            (INTEL, "intel_proprietary_windows", "Intel driver", 1_659_286, "101.4502"),
            (INTEL, "", "", 1_659_286, "101.4502"),
            (0x1002, "amd_proprietary", "23.3.1 (AMD proprietary shader compiler)", 8_388_858, "2.0.250"),
            (0x10005, "mesa_llvmpipe", "Mesa 22.3.6 (LLVM 15.0.6)", 1, "22.3.6"),
            (0x106b, "moltenvk", "", 10_211, "1.2.11"),
        ] {
            let mut device = Facts::new(&DEVICE);
            device.set("vendor_id", Value::Integer(vendor));
            device.set("driver_info", Value::text(info));
            if !driver.is_empty() {
                device.set("driver_id", Value::text(driver));
            }
            assert_eq!(find(&device, Some(packed), None).unwrap().as_str(), expected);
        }
    }
}
