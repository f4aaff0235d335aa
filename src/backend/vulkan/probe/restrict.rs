//! Finds variables that hide the devices which do not pass. No one variable works with every loader,
//! and a loader ignores those that it does not know, so each setting is tried.

use std::path::Path;

use super::manifests;
use crate::backend::probe::{Again, Attempt, Request, Variables};
use crate::backend::vulkan::devices::LAUNCH;
use crate::model::{Facts, Inventory, Status};

/// What tells devices apart in another process, whose list may have another order. A UUID that was taken
/// from another driver's entry is not there.
fn identity(device: &Facts) -> [Option<String>; 3] {
    ["name", "driver_name", "pci_address"].map(|key| device.text(key).map(str::to_owned))
}

fn identities<'a>(devices: impl Iterator<Item = &'a Facts>) -> Vec<[Option<String>; 3]> {
    let mut all: Vec<_> = devices.map(identity).collect();
    all.sort();
    all
}

pub(super) fn setting(inventory: &Inventory, kept: &[(usize, usize)], again: Again<'_>) -> Option<Variables> {
    let kept: Vec<&Facts> =
        kept.iter().map(|(own, device)| &inventory.platforms[*own].devices[*device].facts).collect();
    let wanted = identities(kept.iter().copied());
    let mut listed = |settings: &[Variables]| -> Vec<_> {
        let attempt = |setting: &Variables| Attempt {
            request: Request::default(),
            subject: "the Vulkan driver".to_owned(),
            environment: setting.clone(),
        };
        let answers = again(settings.iter().map(attempt).collect()).into_iter();
        let devices = |own: Inventory| {
            identities(own.devices().filter(|_| own.status == Status::Ok).map(|own| &own.facts))
        };
        answers.map(|(own, _)| devices(own)).collect()
    };

    // A manifest that shows no device here stays: it may be for a 32-bit program that the command starts.
    let drivers = manifests::drivers(Path::new("/")).unwrap_or_default();
    let alone = listed(&Vec::from_iter(drivers.iter().map(|own| manifests::only([own]))));
    let needed = drivers
        .iter()
        .zip(alone)
        .filter(|(_, own)| own.is_empty() || own.iter().any(|own| wanted.contains(own)));
    let needed: Vec<_> = needed.map(|(driver, _)| driver).collect();
    let by_driver = if needed.len() < drivers.len() { manifests::only(needed) } else { Vec::new() };

    let ids = |key| {
        Vec::from_iter(kept.iter().filter_map(|own| Some(format!("{:#x}", own.number(key)?)))).join(",")
    };
    let by_id = vec![
        ("VK_LOADER_VENDOR_ID_FILTER", ids("vendor_id")),
        ("VK_LOADER_DEVICE_ID_FILTER", ids("device_id")),
    ];
    let mut settings = vec![by_driver.clone(), [by_driver.clone(), by_id].concat()];
    if kept.len() == 1 {
        let device = format!("{}:{}", ids("vendor_id"), ids("device_id")).replace("0x", "");
        let by_mesa = vec![
            ("MESA_VK_DEVICE_SELECT", device),
            ("MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE", "1".to_owned()),
        ];
        settings.push([by_driver, by_mesa].concat());
    }
    settings
        .into_iter()
        .filter(|own| !own.is_empty())
        .find(|own| listed(std::slice::from_ref(own)) == [wanted.clone()])
}

/// The positions of the devices that a program will probably take when it sees them all: those that its own
/// variable names, or else the first device and the first discrete one, which are the two usual choices.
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
    positions.into_iter().filter(|position| *position < count).map(|position| (0, position)).collect()
}
