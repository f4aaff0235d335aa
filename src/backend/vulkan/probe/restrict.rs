//! Finds variables that hide from a program the Vulkan devices which do not pass, for the `run` command.
//!
//! No one variable works with every loader, and a loader ignores those that it does not know. So each setting is
//! tried in a child process.

use std::path::Path;

use super::manifests;
use crate::backend::probe::{Again, Attempt, Request, Variables};
use crate::backend::vulkan::devices::LAUNCH;
use crate::model::{Facts, Inventory, Status};

/// The facts by which a device is recognised in another process, whose list may have another order. The UUID is not
/// among them, because it may have been taken from another driver's entry.
type Identity = [Option<String>; 3];

/// Returns the identities of the devices, sorted.
fn identify<'a>(devices: impl Iterator<Item = &'a Facts>) -> Vec<Identity> {
    let identity = |device: &Facts| {
        ["name", "driver_name", "pci_address"].map(|key| device.text(key).map(str::to_owned))
    };
    let mut identities: Vec<Identity> = devices.map(identity).collect();
    identities.sort();
    identities
}

/// Finds a setting under which Vulkan lists exactly the `kept` devices, given by platform and device position.
pub(super) fn find_setting(
    inventory: &Inventory,
    kept: &[(usize, usize)],
    again: Again<'_>,
) -> Option<Variables> {
    let kept: Vec<&Facts> =
        kept.iter().map(|&(platform, device)| &inventory.platforms[platform].devices[device].facts).collect();
    let wanted = identify(kept.iter().copied());
    let by_driver = leave_out_drivers(&wanted, again);

    let (vendor_ids, device_ids) = (list_ids(&kept, "vendor_id"), list_ids(&kept, "device_id"));
    let mesa_device = format!("{vendor_ids}:{device_ids}").replace("0x", "");
    let by_ids = vec![("VK_LOADER_VENDOR_ID_FILTER", vendor_ids), ("VK_LOADER_DEVICE_ID_FILTER", device_ids)];
    let mut settings = vec![by_driver.clone(), [by_driver.clone(), by_ids].concat()];
    // Mesa's layer can leave only one device.
    if kept.len() == 1 {
        let by_mesa = vec![
            ("MESA_VK_DEVICE_SELECT", mesa_device),
            ("MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE", "1".to_owned()),
        ];
        settings.push([by_driver, by_mesa].concat());
    }
    settings
        .into_iter()
        .filter(|setting| !setting.is_empty())
        .find(|setting| list_devices_under(vec![setting.clone()], again).first() == Some(&wanted))
}

/// Returns the variables that leave out the drivers which have only unwanted devices. They are empty if there is no
/// such driver.
fn leave_out_drivers(wanted: &[Identity], again: Again<'_>) -> Variables {
    let drivers = manifests::list_drivers(Path::new("/")).unwrap_or_default();
    let each_alone = drivers.iter().map(|driver| manifests::load_only([driver])).collect();
    let mut needed = Vec::new();
    for (driver, devices) in drivers.iter().zip(list_devices_under(each_alone, again)) {
        // A driver that shows no device here stays: it may be for a 32-bit program that the command starts.
        if devices.is_empty() || devices.iter().any(|device| wanted.contains(device)) {
            needed.push(driver);
        }
    }
    if needed.len() < drivers.len() { manifests::load_only(needed) } else { Vec::new() }
}

/// Probes once under each setting, and gives the devices that each probe listed. A probe that failed listed none.
fn list_devices_under(settings: Vec<Variables>, again: Again<'_>) -> Vec<Vec<Identity>> {
    let attempts = settings.into_iter().map(|environment| Attempt {
        request: Request::default(),
        subject: "the Vulkan driver".to_owned(),
        environment,
    });
    let devices_of = |inventory: &Inventory| match inventory.status {
        Status::Ok => identify(inventory.devices().map(|device| &device.facts)),
        _ => Vec::new(),
    };
    again(attempts.collect()).iter().map(|(inventory, _)| devices_of(inventory)).collect()
}

/// Lists one fact of each device as the loader's filters take it, such as `0x10de,0x1002`.
fn list_ids(devices: &[&Facts], key: &str) -> String {
    let ids: Vec<String> =
        devices.iter().filter_map(|device| device.number(key)).map(|id| format!("{id:#x}")).collect();
    ids.join(",")
}

/// Returns the positions of the devices that a program will probably take when it sees them all. They are those that
/// a program's variable names, or else the first device and the first discrete one, which are the two usual choices.
pub(super) fn likely_choices(inventory: &Inventory) -> Vec<(usize, usize)> {
    let lists = LAUNCH.by_position.iter().filter_map(|name| std::env::var(name).ok());
    let lists: Vec<String> = lists.filter(|list| !list.is_empty()).collect();
    let positions: Vec<usize> = if lists.is_empty() {
        let discrete = inventory.devices().position(|device| device.facts.text("type") == Some("discrete"));
        [0].into_iter().chain(discrete).collect()
    } else {
        lists.iter().flat_map(|list| list.split([',', ' '])).filter_map(|word| word.parse().ok()).collect()
    };
    let count = inventory.devices().count();
    // Vulkan has only one platform, whose position is 0.
    positions.into_iter().filter(|position| *position < count).map(|position| (0, position)).collect()
}
