//! Reads one backend's section of gpugate's text report into an inventory.
//!
//! ```text
//! backend: CUDA
//! num_platforms: 1
//!   platform: NVIDIA CUDA
//!     num_devices: 2 or more
//!     device: NVIDIA L4
//!       memory: 22 GiB (23622320128 bytes)
//!       SUCCESS device: meets the requirements
//! ```

use std::collections::HashMap;

use super::lines::{Line, find_fact, record_fact};
use crate::backend::{BACKENDS, Backend, UNLABELLED};
use crate::model::{Device, DriverError, Facts, Inventory, KernelTest, Level, Platform, Status, Table};
use crate::paste::join::fill;
use crate::paste::{ReportError, within_device_limit};

/// Finds the backend that `section` is about. Returns `None` if it lists nothing, or could be about several.
pub(super) fn find_backend(section: &[Line<'_>]) -> Option<&'static Backend> {
    if let Some(fault) = section.iter().find_map(parse_driver_fault) {
        return Some(fault.backend);
    }
    if !section.iter().any(|line| line.label == "num_platforms") {
        return None;
    }
    if section[0].label == "backend" {
        return BACKENDS.iter().copied().find(|backend| backend.title == section[0].value);
    }
    // The report has no line `backend` for the backend `UNLABELLED`. Another backend's line may have been cut off.
    let mut candidates: Vec<&'static Backend> =
        BACKENDS.iter().copied().filter(|backend| may_show_only_platform(section, backend)).collect();
    if candidates.is_empty() {
        return Some(UNLABELLED);
    }
    // A backend's only platform may share its name with one of `UNLABELLED`'s, so a fact has to decide.
    candidates.push(UNLABELLED);
    find_backend_by_facts(section, &candidates)
}

/// Whether `backend` always has one platform, and `section` could be about that platform.
fn may_show_only_platform(section: &[Line<'_>], backend: &Backend) -> bool {
    let Some(name) = backend.only_platform else { return false };
    let mut platforms = section.iter().filter(|line| line.label == "platform");
    match (platforms.next(), platforms.next()) {
        (Some(platform), None) => platform.value == name || platform.is_cut,
        (None, _) => section.iter().any(|line| line.text.to_ascii_lowercase().contains(backend.key)),
        (Some(_), Some(_)) => false,
    }
}

/// Finds the first fact in `section` that just one of the `candidates` has, and returns that backend.
fn find_backend_by_facts(section: &[Line<'_>], candidates: &[&'static Backend]) -> Option<&'static Backend> {
    let first_device = section.iter().position(|line| line.label == "device").unwrap_or(section.len());
    section.iter().enumerate().find_map(|(position, line)| {
        let level = if position < first_device { Level::Platform } else { Level::Device };
        let mut owners = candidates
            .iter()
            .copied()
            .filter(|backend| find_fact(backend.table(level), line.label).is_some());
        let first_owner = owners.next()?;
        owners.next().is_none().then_some(first_owner)
    })
}

/// A driver that was absent, or that did not list its devices.
pub(super) struct DriverFault {
    pub backend: &'static Backend,
    pub status: Status,
    pub error: Option<DriverError>,
}

/// Parses `UNKNOWN backend: the OpenCL probe crashed: it died of SIGSEGV`.
pub(super) fn parse_driver_fault(line: &Line<'_>) -> Option<DriverFault> {
    let pattern = regex!(concat!(
        r"^(?:there is no (?<absent>[^ ]+) driver",
        r"|the (?<title>[^ ]+) (?:probe (?<crashed>crashed)|probe (?<hung>hung)|driver answered with an error))",
        r"(?:: (?<error>.*))?",
    ));
    let found = pattern.captures(line.value).filter(|_| line.subject() == Some("backend"))?;
    let title = found.name("absent").or(found.name("title"))?.as_str();
    let statuses = [("absent", Status::Absent), ("crashed", Status::Crashed), ("hung", Status::Timeout)];
    let status = statuses.into_iter().find(|(group, _)| found.name(group).is_some());
    Some(DriverFault {
        backend: BACKENDS.iter().find(|backend| backend.title == title)?,
        status: status.map_or(Status::Error, |(_, status)| status),
        error: found.name("error").map(|text| parse_driver_error(text.as_str())),
    })
}

/// Parses `cuInit returned 100 (no CUDA-capable device is detected)`. Any other text is a message alone.
fn parse_driver_error(text: &str) -> DriverError {
    let found = regex!(r"^([A-Za-z0-9_]+) returned (-?[0-9]+) \((.*)\)$").captures(text);
    let with_code =
        found.and_then(|found| Some(DriverError::new(&found[1], found[2].parse().ok()?, &found[3])));
    with_code.unwrap_or_else(|| DriverError::message(text))
}

/// Parses `INVALID device: running a small kernel failed: ...`.
fn parse_kernel_test(line: &Line<'_>) -> Option<KernelTest> {
    /// The report names a kernel, and not the claims that it tests. Any other kernel counts against the device itself.
    const CLAIMS: [(&str, &[&str]); 4] = [
        ("a double precision kernel", &["fp64", "cl_khr_fp64"]),
        ("a kernel on a fine-grained SVM buffer", &["svm_fine_grain_buffer"]),
        ("a kernel on system SVM", &["svm_fine_grain_system"]),
        ("a kernel with SVM atomics", &["svm_atomics"]),
    ];
    let rest = line.value.strip_prefix("running ").filter(|_| line.subject() == Some("device"))?;
    let claims = CLAIMS.iter().filter(|(title, _)| rest.starts_with(title)).flat_map(|(_, claims)| *claims);
    Some(KernelTest {
        claims: claims.map(|claim| (*claim).to_owned()).collect(),
        // The line tells of a kernel that failed, or of one whose result is unknown.
        passed: (!line.label.starts_with("UNKNOWN")).then_some(false),
        detail: line.value.to_owned(),
    })
}

/// Reads the platforms and devices of `section`. `has_its_end` says that nothing was cut from its end.
pub(super) fn read_inventory(
    backend: &'static Backend,
    section: &[Line<'_>],
    has_its_end: bool,
) -> Result<Inventory, ReportError> {
    let mut inventory = Inventory::new(backend.key, Status::Ok);
    // These are the counts that the report states. `2 or more` does not parse, and so leaves a list incomplete.
    let (mut platform_count, mut device_count) = (None, None);
    let mut devices_read = 0;
    let mut device_awaits_verdict = false;
    for line in section.iter().take_while(|line| !line.is_cut) {
        if line.label == "device" {
            device_awaits_verdict = true;
        } else if line.subject().is_some() || line.label == "platform" {
            device_awaits_verdict = false;
        }
        match (line.label, inventory.platforms.last_mut()) {
            ("num_platforms", None) => platform_count = line.value.parse().ok(),
            ("platform", _) => {
                device_count = None;
                inventory.platforms.push(Platform::new(facts_with_name(backend.platform, line.value)));
            }
            ("num_devices", _) => device_count = line.value.parse().ok(),
            ("device", Some(platform)) => {
                platform.devices.push(Device::new(facts_with_name(backend.device, line.value)));
                devices_read += 1;
            }
            (_, Some(platform)) => {
                if let Some(text) = line.value.strip_prefix("its devices cannot be listed: ") {
                    platform.error = Some(parse_driver_error(text));
                    device_count = Some(0);
                }
                record_line(platform, line);
            }
            _ => {}
        }
        within_device_limit(inventory.platforms.len().max(devices_read))?;
        if let Some(platform) = inventory.platforms.last_mut() {
            platform.complete = device_count == Some(platform.devices.len());
        }
    }
    inventory.complete = platform_count == Some(inventory.platforms.len());
    if !has_its_end {
        drop_devices_in_doubt(&mut inventory, section, device_awaits_verdict);
    }
    Ok(inventory)
}

fn facts_with_name(table: &'static Table, name: &str) -> Facts {
    let mut facts = Facts::new(table);
    record_fact(&mut facts, "name", name);
    facts
}

/// Gives what `line` says to the platform's latest device, or to the platform itself if it has none yet.
fn record_line(platform: &mut Platform, line: &Line<'_>) {
    match platform.devices.last_mut() {
        Some(device) => {
            device.kernel_tests.extend(parse_kernel_test(line));
            record_fact(&mut device.facts, line.label, line.value);
        }
        None => record_fact(&mut platform.facts, line.label, line.value),
    }
}

/// Drops the devices of which the missing end of `section` may have reported a fault.
fn drop_devices_in_doubt(inventory: &mut Inventory, section: &[Line<'_>], last_device_awaits_verdict: bool) {
    // A count such as `2 or more` may come from a crash, which only the section's end would report.
    if section.iter().any(|line| line.value.ends_with(" or more")) {
        for platform in &mut inventory.platforms {
            platform.devices.clear();
            platform.complete = false;
        }
    }
    // The device's verdict may have told of a kernel that failed.
    if last_device_awaits_verdict && let Some(platform) = inventory.platforms.last_mut() {
        platform.devices.pop();
        platform.complete = false;
    }
}

/// Adds to `known` what `other`, the same backend's section under another profile, says besides.
pub(super) fn merge_inventory(known: &mut Inventory, other: Inventory) {
    for (platform, other_platform) in known.platforms.iter_mut().zip(other.platforms) {
        fill(&mut platform.facts, &other_platform.facts);
        for (device, other_device) in platform.devices.iter_mut().zip(&other_platform.devices) {
            fill(&mut device.facts, &other_device.facts);
            let is_new =
                |test: &&KernelTest| device.kernel_tests.iter().all(|seen| seen.claims != test.claims);
            let new_tests: Vec<KernelTest> =
                other_device.kernel_tests.iter().filter(is_new).cloned().collect();
            device.kernel_tests.extend(new_tests);
        }
        // The report lists no devices under a profile that their platform fails.
        if platform.devices.is_empty() && !platform.complete {
            platform.devices = other_platform.devices;
            platform.complete = other_platform.complete;
        }
    }
}

/// Drops each device that may be one of an earlier platform's, so that one GPU cannot count twice.
///
/// gpugate prints the UUID or address of entries that are one device, but a hand-kept list has neither. Where no
/// device has one, entries of two platforms may be the same if all their facts are equal.
pub(super) fn drop_indistinct_devices(inventory: &mut Inventory) {
    let has_identity =
        |device: &Device| ["uuid", "pci_address"].iter().any(|key| device.facts.text(key).is_some());
    if inventory.devices().any(has_identity) {
        return;
    }
    // For each set of facts, the position of the first platform that has a device with them.
    let mut first_platforms = HashMap::new();
    for (position, platform) in inventory.platforms.iter_mut().enumerate() {
        let listed = platform.devices.len();
        platform.devices.retain(|device| {
            // Entries that differ in a fact are both needed: only one may meet the requirements.
            let readings: Vec<_> =
                device.facts.iter().map(|(fact, reading)| (fact.key, reading.clone())).collect();
            *first_platforms.entry(readings).or_insert(position) == position
        });
        platform.complete &= platform.devices.len() == listed;
    }
}
