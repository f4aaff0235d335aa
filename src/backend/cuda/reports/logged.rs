//! Turns the devices that programs log into listings, and joins them with the lists of NVIDIA's tools.
//!
//! A log rounds its figures, and each program numbers the devices differently, so a log is paired by name.

use super::gpu::{Gpu, Instance};
use super::listing::{Listing, Source};
use super::smi;
use crate::model::{Facts, Value, ValueRange, Version};
use crate::paste::join::{JoinRules, agree, fill};
use crate::paste::programs::{DeviceLog, LoggedDevice, LoggedVersion};
use crate::paste::{ReportError, values, within_device_limit};

/// The rules for joining the GPUs of two logs. If both state a fact of one GPU, the earlier value is kept.
const BY_NAME: JoinRules<Gpu> = JoinRules::new(is_same, |known, new| fill(&mut known.facts, &new.facts));

fn is_same(left: &Gpu, right: &Gpu) -> bool {
    left.names_agree(right)
        && agree(&left.facts, &right.facts, &["uuid", "pci_address", "compute_capability"])
}

/// Makes a listing of what a program logged.
pub(super) fn listing(log: DeviceLog, source: Source) -> Result<Listing, ReportError> {
    let mut listing = Listing { count: log.count, ..Listing::new(source) };
    for version in log.versions {
        record_version(&mut listing.platform, version);
    }
    for gpu in log.devices.into_iter().map(gpu) {
        // A list without numbers may name a GPU twice.
        let uuid = gpu.facts.text("uuid").filter(|_| gpu.index.is_none());
        let is_listed = (log.names_models && listing.gpus.iter().any(|known| known.names_agree(&gpu)))
            || (uuid.is_some() && listing.gpus.iter().any(|known| known.facts.text("uuid") == uuid));
        if !is_listed {
            listing.gpus.push(gpu);
            within_device_limit(listing.gpus.len())?;
        }
    }
    Ok(listing.closed(log.is_whole))
}

fn record_version(platform: &mut Facts, version: LoggedVersion) {
    match version {
        LoggedVersion::Api(version) => platform.set_if_unknown("cuda_version", Value::Version(version)),
        LoggedVersion::Driver(version) => platform.set_if_unknown("driver_version", Value::Version(version)),
        LoggedVersion::Runtime(version) => {
            platform.set_if_unknown("runtime_version", Value::Version(version))
        }
        LoggedVersion::ApiAtLeast(least) => {
            platform.set_range("cuda_version", ValueRange { least: Value::Version(least), most: None });
        }
        LoggedVersion::DriverBranch(branch) => {
            let version = |parts: &[u64]| Value::Version(Version::new(parts));
            platform.set_range(
                "driver_version",
                ValueRange { least: version(&[branch]), most: Some(version(&[branch, 999])) },
            );
        }
    }
}

/// Makes a listing's entry of a logged device. A value that cannot be parsed stays unknown.
fn gpu(device: LoggedDevice) -> Gpu {
    let mut gpu = Gpu::new(device.index);
    if !device.name.is_empty() {
        gpu.set_name(&device.name);
    }
    let facts = &mut gpu.facts;
    smi::record_key(facts, "compute_capability", &with_point(&device.capability));
    smi::record_key(facts, "uuid", &device.uuid);
    smi::record_key(facts, "pci_address", &device.pci_address);
    smi::record_key(facts, "driver_model", &device.driver_model);
    let is_mig = device.name.contains(" MIG ") || !device.mig_profiles.is_empty();
    values::set_stated(
        facts,
        [
            ("multiprocessors", device.multiprocessors.map(Value::Integer)),
            ("clock_mhz", device.clock_mhz.map(Value::Integer)),
            ("mig", is_mig.then_some(Value::Bool(true))),
        ],
    );
    if let Some(memory) = device.memory {
        memory.record(facts, "memory");
    }
    let instance = |profile| Instance { profile: Some(profile), ..Instance::new() };
    gpu.instances = device.mig_profiles.into_iter().map(instance).collect();
    gpu.instances_complete = device.has_all_mig_profiles;
    gpu
}

/// Writes the compute capability `120` as `12.0`: without a point, the last digit is the minor.
fn with_point(capability: &str) -> String {
    if capability.contains('.') || capability.len() < 2 {
        return capability.to_owned();
    }
    let (major, minor) = capability.split_at(capability.len() - 1);
    format!("{major}.{minor}")
}

/// Whether two lists of what CUDA sees, of which one is a log, can be one machine's.
pub(super) fn admits(known: &Listing, new: &Listing) -> bool {
    known.has_same_driver(new) && BY_NAME.can_join(&known.device_list(), &new.device_list())
}

/// Adds a log to a list that admits it.
pub(super) fn merge(known: &mut Listing, new: Listing) {
    fill(&mut known.platform, &new.platform);
    known.complete |= new.complete;
    known.count = known.count.max(new.count);
    BY_NAME.join(&mut known.gpus, new.gpus);
}

/// Makes `log` a part of what CUDA saw. A log that names only some of nvidia-smi's GPUs adds to those instead.
pub(super) fn add_to_tools(mut log: Listing, runtime: &mut Option<Listing>, nvml: &mut Option<Listing>) {
    if let Some(nvml) = nvml {
        // nvidia-smi's version is preferred, since XLA logs it without the leading zeros of its parts.
        if !nvml.platform.is_unknown("driver_version") {
            log.platform.remove("driver_version");
        }
        if !log.complete && log.gpus.len() < nvml.gpus.len() {
            for logged in std::mem::take(&mut log.gpus) {
                share_capability(&logged, &mut nvml.gpus);
            }
        }
    }
    match runtime {
        Some(known) => merge(known, log),
        None => *runtime = Some(log),
    }
}

/// Gives the compute capability of `logged` to each GPU of its model.
fn share_capability(logged: &Gpu, gpus: &mut [Gpu]) {
    let Some(capability) = logged.facts.value("compute_capability") else { return };
    for gpu in gpus.iter_mut().filter(|gpu| !gpu.facts.is_unknown("name") && gpu.names_agree(logged)) {
        gpu.facts.set_if_unknown("compute_capability", capability.clone());
    }
}
