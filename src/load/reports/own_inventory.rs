//! One backend's part of gpugate's text report.

use std::collections::HashMap;

use super::own_lines::{Line, fact, record};
use crate::backend::{BACKENDS, Backend, UNLABELLED};
use crate::model::{Device, DriverError, Facts, Inventory, KernelTest, Level, Platform, Status};
use crate::paste::pairing::fill;
use crate::paste::{ReportError, within_device_limit};

/// `None` if the section lists nothing, or could be about several backends.
pub(super) fn backend_of(section: &[Line<'_>]) -> Option<&'static Backend> {
    if let Some((backend, ..)) = section.iter().find_map(driver_fault) {
        return Some(backend);
    }
    section.iter().find(|line| line.label == "num_platforms")?;
    if section[0].label == "backend" {
        return BACKENDS.iter().copied().find(|backend| backend.title == section[0].value);
    }
    let mut platforms = section.iter().filter(|line| line.label == "platform");
    let platforms = (platforms.next(), platforms.next());
    // The label may be cut off, and a backend's one platform may share its name with another backend's.
    let may_be = |backend: &&Backend| match (backend.only_platform, platforms) {
        (Some(name), (Some(only), None)) => only.value == name || only.is_cut,
        (Some(_), (None, _)) => {
            section.iter().any(|line| line.text.to_ascii_lowercase().contains(backend.key))
        }
        _ => false,
    };
    let mut candidates: Vec<&'static Backend> = BACKENDS.iter().copied().filter(may_be).collect();
    if candidates.is_empty() {
        return Some(UNLABELLED);
    }
    candidates.push(UNLABELLED);
    let first_device = section.iter().position(|line| line.label == "device").unwrap_or(section.len());
    section.iter().enumerate().find_map(|(position, line)| {
        let level = if position < first_device { Level::Platform } else { Level::Device };
        let mut owners =
            candidates.iter().copied().filter(|backend| fact(backend.table(level), line.label).is_some());
        owners.next().filter(|_| owners.next().is_none())
    })
}

/// `UNKNOWN backend: the OpenCL probe crashed: it died of SIGSEGV`
pub(super) fn driver_fault(line: &Line<'_>) -> Option<(&'static Backend, Status, Option<DriverError>)> {
    let faults = regex!(
        r"^(?:there is no ([^ ]+) driver|the ([^ ]+) (?:probe (crashed)|probe (hung)|driver answered with an error))(?:: (.*))?"
    );
    let found = faults.captures(line.value).filter(|_| line.subject() == Some("backend"))?;
    let title = found.get(1).or(found.get(2))?.as_str();
    let statuses = [(1, Status::Absent), (3, Status::Crashed), (4, Status::Timeout)];
    let status = statuses.into_iter().find(|(group, _)| found.get(*group).is_some());
    let backend = BACKENDS.iter().find(|backend| backend.title == title)?;
    Some((
        backend,
        status.map_or(Status::Error, |(_, status)| status),
        found.get(5).map(|text| error(text.as_str())),
    ))
}

fn error(text: &str) -> DriverError {
    let coded = regex!(r"^([A-Za-z0-9_]+) returned (-?[0-9]+) \((.*)\)$").captures(text);
    let coded = coded.and_then(|found| Some(DriverError::new(&found[1], found[2].parse().ok()?, &found[3])));
    coded.unwrap_or_else(|| DriverError::message(text))
}

/// `INVALID device: running a small kernel failed: ...`
fn kernel_test(line: &Line<'_>) -> Option<KernelTest> {
    // The report names a kernel, and not what it tests. Any other counts against the device itself.
    const CLAIMS: [(&str, &[&str]); 4] = [
        ("a double precision kernel", &["fp64", "cl_khr_fp64"]),
        ("a kernel on a fine-grained SVM buffer", &["svm_fine_grain_buffer"]),
        ("a kernel on system SVM", &["svm_fine_grain_system"]),
        ("a kernel with SVM atomics", &["svm_atomics"]),
    ];
    let title = line.value.strip_prefix("running ").filter(|_| line.subject() == Some("device"))?;
    let claims = CLAIMS.iter().filter(|(own, _)| title.starts_with(own)).flat_map(|(_, claims)| *claims);
    Some(KernelTest {
        claims: claims.map(|claim| (*claim).to_owned()).collect(),
        passed: (!line.label.starts_with("UNKNOWN")).then_some(false),
        detail: line.value.to_owned(),
    })
}

/// `is_ended` says that nothing was cut from the end of the section.
pub(super) fn inventory(
    backend: &'static Backend,
    section: &[Line<'_>],
    is_ended: bool,
) -> Result<Inventory, ReportError> {
    let named = |table, name| {
        let mut facts = Facts::new(table);
        record(&mut facts, "name", name);
        facts
    };
    let mut inventory = Inventory::new(backend.key, Status::Ok);
    // `2 or more` is no count.
    let (mut platform_count, mut device_count) = (None, None);
    let mut device_total = 0;
    let mut lacks_verdict = false;
    for line in section.iter().take_while(|line| !line.is_cut) {
        lacks_verdict =
            line.label == "device" || (lacks_verdict && line.subject().is_none() && line.label != "platform");
        match (line.label, inventory.platforms.last_mut()) {
            ("num_platforms", None) => platform_count = line.value.parse().ok(),
            ("platform", _) => {
                device_count = None;
                inventory.platforms.push(Platform::new(named(backend.platform, line.value)));
            }
            ("num_devices", _) => device_count = line.value.parse().ok(),
            ("device", Some(platform)) => {
                platform.devices.push(Device::new(named(backend.device, line.value)));
                device_total += 1;
            }
            (label, Some(platform)) => {
                if let Some(text) = line.value.strip_prefix("its devices cannot be listed: ") {
                    (platform.error, device_count) = (Some(error(text)), Some(0));
                }
                match platform.devices.last_mut() {
                    Some(device) => {
                        device.kernel_tests.extend(kernel_test(line));
                        record(&mut device.facts, label, line.value);
                    }
                    None => record(&mut platform.facts, label, line.value),
                }
            }
            _ => {}
        }
        within_device_limit(inventory.platforms.len().max(device_total))?;
        if let Some(platform) = inventory.platforms.last_mut() {
            platform.complete = device_count == Some(platform.devices.len());
        }
    }
    inventory.complete = platform_count == Some(inventory.platforms.len());

    // What is cut may have told of a crash, which leaves a count open, or of a kernel that failed.
    let may_have_crashed = !is_ended && section.iter().any(|line| line.value.ends_with(" or more"));
    for platform in inventory.platforms.iter_mut().filter(|_| may_have_crashed) {
        (platform.devices, platform.complete) = (Vec::new(), false);
    }
    if let Some(platform) = inventory.platforms.last_mut().filter(|_| !is_ended && lacks_verdict) {
        platform.devices.pop();
        platform.complete = false;
    }
    Ok(inventory)
}

pub(super) fn add_facts(known: &mut Inventory, new: Inventory) {
    for (known, new) in known.platforms.iter_mut().zip(new.platforms) {
        fill(&mut known.facts, &new.facts);
        for (known, new) in known.devices.iter_mut().zip(&new.devices) {
            fill(&mut known.facts, &new.facts);
            let is_new = |test: &&KernelTest| known.kernel_tests.iter().all(|own| own.claims != test.claims);
            let tests: Vec<KernelTest> = new.kernel_tests.iter().filter(is_new).cloned().collect();
            known.kernel_tests.extend(tests);
        }
        if known.devices.is_empty() && !known.complete {
            (known.devices, known.complete) = (new.devices, new.complete);
        }
    }
}

/// The first release did not show which entries are one device. If its report says that some are,
/// only one platform's devices are sure to be distinct. Otherwise a repeated name gives one away.
pub(super) fn drop_repeats(inventory: &mut Inventory, is_said: bool) {
    let has_identity =
        |device: &Device| ["uuid", "pci_address"].iter().any(|key| device.facts.text(key).is_some());
    if inventory.devices().any(has_identity) {
        return;
    }
    let first = inventory.platforms.iter().position(|platform| !platform.devices.is_empty());
    let mut seen = HashMap::new();
    for (position, platform) in inventory.platforms.iter_mut().enumerate() {
        let listed = platform.devices.len();
        platform.devices.retain(|device| {
            // Entries that differ in a fact are both needed: only one may meet the requirements.
            let facts: Vec<_> =
                device.facts.iter().map(|(fact, reading)| format!("{} {reading:?}", fact.key)).collect();
            *seen.entry(facts).or_insert(position) == position && (!is_said || first == Some(position))
        });
        platform.complete &= platform.devices.len() == listed;
    }
}
