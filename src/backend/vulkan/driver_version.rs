//! A driver's version, which each vendor packs into `driverVersion` in its own way.

use crate::model::{Facts, Version};

const NVIDIA: u64 = 0x10de;
const INTEL: u64 = 0x8086;

/// `printed` is vulkaninfo's decoding, for a report without the `packed` number.
pub(super) fn of(device: &Facts, packed: Option<u32>, printed: Option<Version>) -> Option<Version> {
    let info = device.text("driver_info").unwrap_or_default();
    // The driver decides, not the vendor: Mesa drives NVIDIA's GPUs too.
    let driver = device.text("driver_id").unwrap_or(match (device.number("vendor_id"), packed) {
        _ if info.starts_with("Mesa ") => "",
        (Some(NVIDIA), _) => "nvidia_proprietary",
        (Some(INTEL), Some(packed)) if packed >> 22 == 0 => "intel_proprietary_windows",
        _ => "",
    });
    let decoded = packed.map(u64::from).map(|number| match driver {
        "nvidia_proprietary" => Version::new(&[number >> 22, number >> 14 & 0xff, number >> 6 & 0xff]),
        "intel_proprietary_windows" => Version::new(&[number >> 14, number & 0x3fff]),
        "moltenvk" => Version::new(&[number / 10_000, number / 100 % 100, number % 100]),
        _ => Version::new(&[number >> 22, number >> 12 & 0x3ff, number & 0xfff]),
    });
    let printed = printed.and_then(|own| match driver {
        // The fourth part of NVIDIA's is in no release's name.
        _ if own.as_str().split('.').count() == 4 => {
            Some(Version::new(&[0, 1, 2].map(|index| own.part(index))))
        }
        "moltenvk" => None,
        _ => Some(own),
    });
    match (driver, decoded.or(printed)) {
        // 470.256.02 does not fit in NVIDIA's eight bits.
        ("nvidia_proprietary" | "moltenvk", version) => Version::parse(info).or(version),
        // Older lavapipe says 0.0.1.
        (_, version) if info.starts_with("Mesa ") => {
            version.filter(|own| own.part(0) > 0).or(Version::find_in(info))
        }
        (_, version) => version,
    }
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
            assert_eq!(of(&device, Some(packed), None).unwrap().as_str(), expected);
        }
    }
}
