//! Works out the devices that a program would see from what nvidia-smi, deviceQuery and nvcc said.

use std::collections::{BTreeMap, HashSet};

use super::gpu::{Gpu, Instance};
use super::listing::{Listing, Source};
use super::lost::LostGpus;
use super::models;
use super::notice::Failure;
use super::visible::visible;
use crate::backend::cuda::code::{cuda_of_driver, is_listed_branch};
use crate::backend::cuda::evidence::{DriverEvidence, ManagedGpu, NvmlEvidence};
use crate::backend::cuda::facts::{DEVICE, KEY, PLATFORM};
use crate::backend::cuda::health::has_fault;
use crate::model::{
    Device, DriverError, Facts, Inventory, Link, Platform, Reading, Status, Value, ValueRange, Version,
};
use crate::paste::join::fill;
use crate::text::counted;

/// A device that a program would see.
struct VisibleDevice {
    facts: Facts,
    /// What is left of a name that was cut.
    name_start: Option<String>,
    /// Its number in nvidia-smi's order, if it is a whole GPU. The links between GPUs go by these numbers.
    nvml_index: Option<usize>,
    /// Its number in CUDA's order.
    runtime_index: Option<usize>,
}

/// All that the runs of one [`Source`] said about a machine.
#[derive(Default)]
pub(super) struct SourceReport {
    pub listing: Option<Listing>,
    pub failure: Option<Failure>,
}

/// Makes CUDA's inventory of one machine. `toolkit` is the release of nvcc.
pub(super) fn inventory(
    of_nvml: SourceReport,
    of_runtime: SourceReport,
    lost: &LostGpus,
    toolkit: Option<Version>,
    remarks: &mut Vec<String>,
) -> Inventory {
    let mut nvml = of_nvml.listing.unwrap_or_else(|| Listing::new(Source::Nvml));
    lost.mark_in(&mut nvml);
    let runtime = of_runtime.listing.unwrap_or_else(|| Listing::new(Source::Runtime));
    let nvml_error = of_nvml.failure.map(|failure| failure.error);
    let is_error_of_program = of_runtime.failure.as_ref().is_some_and(|failure| !failure.is_certain);
    let runtime_error = of_runtime.failure.map(|failure| failure.error);

    let mut platform = Platform::new(platform_facts(&runtime, &nvml, lost, toolkit));
    let mut inventory = Inventory::new(KEY, Status::Ok);
    inventory.evidence.specific.set(DriverEvidence { nvml: evidence(&nvml, nvml_error.clone(), lost) });
    let cuda_works = !runtime.gpus.is_empty();
    let nvml_is_partial = nvml_error.is_some();
    // CUDA's error decides the status only if CUDA lists no device. nvidia-smi's does only if neither lists one.
    let deciding_error = match (runtime_error, nvml_error) {
        (Some(error), _) if !cuda_works => Some(error),
        (_, Some(error)) if !cuda_works && nvml.gpus.is_empty() => Some(error),
        (runtime_error, nvml_error) => {
            let errors = runtime_error.into_iter().chain(nvml_error);
            remarks.extend(errors.map(|error| format!("The report also shows an error: {error}.")));
            None
        }
    };
    if let Some(error) = deciding_error {
        (inventory.status, inventory.error) = (Status::Error, Some(error));
        // Beside a program's error, the report still says which GPUs the machine has.
        if !is_error_of_program || nvml.gpus.is_empty() {
            if !platform.facts.is_empty() {
                inventory.platforms.push(platform);
            }
            return inventory;
        }
    }

    // CUDA's own list is preferred. Without one, the devices are worked out from nvidia-smi's.
    let devices = if cuda_works || runtime.complete || nvml.gpus.is_empty() {
        platform.complete = is_runtime_list_complete(&runtime, &nvml);
        if runtime.complete && runtime.gpus.len() < nvml.gpus.len() {
            let (seen, all) = (counted(runtime.gpus.len(), "device"), counted(nvml.gpus.len(), "GPU"));
            remarks.push(format!("CUDA sees {seen}, while nvidia-smi lists {all}."));
        }
        seen_by_runtime(&runtime, &nvml)
    } else {
        let lists_all_instances = nvml.gpus.iter().all(|gpu| !gpu.is_mig() || gpu.instances_complete);
        let visible = visible(&platform.facts, &nvml.gpus);
        platform.complete = nvml.complete && lists_all_instances && !nvml_is_partial && visible.is_certain;
        visible.devices.into_iter().map(|(gpu, instance)| seen_by_nvml(gpu, instance)).collect()
    };
    count_unlisted_faults(&nvml, &devices, &mut platform.facts, remarks);
    platform.links = links(&devices, &nvml, &runtime);
    platform.devices = devices.into_iter().map(|device| Device::new(with_capability(device))).collect();
    infer_cuda_version(&mut platform);
    inventory.complete = platform.complete;
    inventory.platforms.push(platform);
    inventory
}

/// Gathers the versions and the number of lost GPUs. Where both sources state a version, CUDA's counts.
fn platform_facts(runtime: &Listing, nvml: &Listing, lost: &LostGpus, toolkit: Option<Version>) -> Facts {
    let mut facts = Facts::new(&PLATFORM);
    fill(&mut facts, &runtime.platform);
    fill(&mut facts, &nvml.platform);
    if let Some(release) = toolkit {
        facts.set("toolkit_version", Value::Version(release));
    }
    if lost.count() > 0 {
        facts.set("missing_gpus", Value::Integer(lost.count() as u64));
    }
    facts
}

/// Whether CUDA's list has every device. A list without a count does if it is as long as nvidia-smi's complete one.
fn is_runtime_list_complete(runtime: &Listing, nvml: &Listing) -> bool {
    let is_as_long = runtime.count.is_none() && runtime.gpus.len() == nvml.gpus.len();
    runtime.complete || (nvml.complete && (nvml.gpus.is_empty() || is_as_long))
}

/// Records what nvidia-smi showed, for the diagnosis of a machine on which CUDA shows less.
fn evidence(nvml: &Listing, error: Option<DriverError>, lost: &LostGpus) -> Option<NvmlEvidence> {
    // An empty list of instances means that there are none only if the list is known to be complete.
    let count_instances = |gpu: &Gpu| {
        let is_known = gpu.is_mig() && (gpu.instances_complete || !gpu.instances.is_empty());
        if is_known { u32::try_from(gpu.instances.len()).ok() } else { None }
    };
    let managed = |gpu: &Gpu| ManagedGpu {
        name: gpu.facts.text("name").map(str::to_owned),
        mig_instances: count_instances(gpu),
        ..ManagedGpu::default()
    };
    (error.is_some() || !nvml.gpus.is_empty()).then(|| NvmlEvidence {
        error,
        driver_version: nvml.platform.version("driver_version").map(ToString::to_string),
        gpus: nvml.gpus.iter().map(managed).collect(),
        unlisted: lost.as_evidence(),
        library: None,
    })
}

/// Returns the facts of `gpu` that hold for each of its MIG instances.
fn shared_by_instances(gpu: &Gpu) -> Facts {
    let mut shared = Facts::new(&DEVICE);
    for (fact, reading) in gpu.facts.iter() {
        let is_per_instance =
            matches!(fact.key, "uuid" | "memory" | "free_memory" | "multiprocessors" | "processes");
        if !is_per_instance && !fact.key.starts_with("nvlink_") {
            shared.insert(fact, reading.clone());
        }
    }
    shared
}

/// Makes a device of a GPU of nvidia-smi's, or of one of its instances.
fn seen_by_nvml(gpu: &Gpu, instance: Option<&Instance>) -> VisibleDevice {
    let Some(instance) = instance else {
        return VisibleDevice {
            facts: gpu.facts.clone(),
            name_start: gpu.name_start.clone(),
            nvml_index: gpu.index,
            runtime_index: None,
        };
    };
    let (mut facts, shared) = (instance.facts.clone(), shared_by_instances(gpu));
    if let Some((name, profile)) = shared.text("name").zip(instance.profile.as_ref()) {
        facts.set("name", Value::verbatim(format!("{name} MIG {profile}")));
    }
    fill(&mut facts, &shared);
    VisibleDevice { facts, name_start: gpu.name_start.clone(), nvml_index: None, runtime_index: None }
}

/// Counts the faulty GPUs that are not among `devices`. No rule on devices sees them, so the count is a fact of the
/// platform.
fn count_unlisted_faults(
    nvml: &Listing,
    devices: &[VisibleDevice],
    platform: &mut Facts,
    remarks: &mut Vec<String>,
) {
    let faulty = devices.iter().map(|device| &device.facts).filter(|facts| has_fault(facts));
    let listed: HashSet<Option<&str>> = faulty.map(|facts| facts.text("pci_address")).collect();
    let addresses =
        nvml.gpus.iter().filter(|gpu| has_fault(&gpu.facts)).map(|gpu| gpu.facts.text("pci_address"));
    let unlisted: Vec<_> = addresses.filter(|address| !listed.contains(address)).collect();
    let states_health = |gpu: &Gpu| !gpu.facts.is_unknown("row_remap_pending");
    // A count of zero is recorded only if the report shows the health of every GPU.
    let shows_all_health = nvml.complete && !nvml.gpus.is_empty() && nvml.gpus.iter().all(states_health);
    if !unlisted.is_empty() || shows_all_health {
        platform.set("unlisted_faulty_gpus", Value::Integer(unlisted.len() as u64));
    }
    let remark =
        |address| format!("The GPU at {address} has a fault on record, and is none of CUDA's devices.");
    remarks.extend(unlisted.into_iter().flatten().map(remark));
}

/// Finds the GPU of nvidia-smi's that is CUDA's device at `position`, if only one can be.
fn backing_gpu<'a>(position: usize, runtime: &Listing, nvml: &'a Listing) -> Option<&'a Gpu> {
    let device = &runtime.gpus[position];
    let candidates: Vec<&Gpu> = nvml.gpus.iter().filter(|gpu| gpu.may_back(device)).collect();
    let has_address = |gpu: &Gpu| !gpu.facts.is_unknown("pci_address");
    if let [only] = candidates[..]
        && (nvml.complete || (has_address(only) && has_address(device)))
    {
        return Some(only);
    }
    // Among GPUs of one model, CUDA's order is that of the bus too.
    let is_in_same_order = nvml.complete
        && runtime.gpus.len() == nvml.gpus.len()
        && candidates.len() == nvml.gpus.len()
        && runtime.gpus.iter().all(|other| other.facts.text("name") == device.facts.text("name"));
    is_in_same_order.then(|| candidates[position])
}

/// Returns CUDA's devices, with what nvidia-smi adds about each.
fn seen_by_runtime(runtime: &Listing, nvml: &Listing) -> Vec<VisibleDevice> {
    let devices = runtime.gpus.iter().enumerate().map(|(position, device)| {
        let partner = backing_gpu(position, runtime, nvml);
        let mut facts = device.facts.clone();
        match partner {
            Some(gpu) if gpu.is_mig() || device.is_mig() => fill(&mut facts, &shared_by_instances(gpu)),
            Some(gpu) => fill(&mut facts, &gpu.facts),
            None => {}
        }
        let is_instance = facts.flag("mig") == Some(true);
        let nvml_index = if is_instance { None } else { partner.and_then(|gpu| gpu.index) };
        VisibleDevice {
            facts,
            name_start: partner.and_then(|gpu| gpu.name_start.clone()),
            nvml_index,
            runtime_index: device.index,
        }
    });
    devices.collect()
}

/// Joins nvidia-smi's NVLinks and deviceQuery's peer access.
fn links(devices: &[VisibleDevice], nvml: &Listing, runtime: &Listing) -> Vec<Link> {
    let nvlinks = links_by_position(nvml, devices.iter().map(|device| device.nvml_index));
    let mut peers = links_by_position(runtime, devices.iter().map(|device| device.runtime_index));
    let mut links: Vec<Link> = (nvlinks.into_iter())
        .map(|(between, joined)| Link { between, direct: Some(joined), peer: peers.remove(&between) })
        .collect();
    links.extend(peers.into_iter().map(|(between, peer)| Link { between, direct: None, peer: Some(peer) }));
    links
}

/// Rewrites a listing's links from its GPUs' numbers to the devices' positions. `indexes` has each device's number.
fn links_by_position(
    listing: &Listing,
    indexes: impl Iterator<Item = Option<usize>>,
) -> BTreeMap<[usize; 2], bool> {
    let positions: BTreeMap<usize, usize> =
        indexes.enumerate().filter_map(|(position, index)| Some((index?, position))).collect();
    let links = listing.links.iter().filter_map(|([left, right], joined)| {
        let (left, right) = (*positions.get(left)?, *positions.get(right)?);
        Some(([left.min(right), left.max(right)], *joined))
    });
    links.collect()
}

/// Sets the range of CUDA versions that the driver's number implies. The number gives only the least version,
/// since a forward-compatibility package raises it. NVIDIA allows none on a GeForce (error 804), so there the
/// number decides.
fn infer_cuda_version(platform: &mut Platform) {
    let least_of = |key| match &platform.facts.range(PLATFORM.row(key))?.least {
        Value::Version(least) => Some(least.clone()),
        _ => None,
    };
    let driver = platform.facts.version("driver_version").cloned().or_else(|| least_of("driver_version"));
    let Some(driver) = driver else { return };
    let Some((major, minor)) = cuda_of_driver(&driver) else { return };
    let least = Version::new(&[major, minor]);
    if least_of("cuda_version").is_some_and(|known| known > least) {
        return;
    }
    let is_geforce = |device: &Device| device.facts.text("name").is_some_and(|name| name.contains("GeForce"));
    let is_exact =
        is_listed_branch(&driver) && !platform.devices.is_empty() && platform.devices.iter().all(is_geforce);
    let least = Value::Version(least);
    platform.facts.set_range("cuda_version", ValueRange { most: is_exact.then(|| least.clone()), least });
}

/// Returns a device's facts. If no tool stated its compute capability, that of its model is added as inferred.
fn with_capability(VisibleDevice { mut facts, name_start, .. }: VisibleDevice) -> Facts {
    let fact = DEVICE.row("compute_capability");
    if facts.reading(fact).is_none()
        && let Some(capability) = facts
            .text("name")
            .map_or_else(|| models::capability_of_start(name_start.as_deref()?), models::compute_capability)
    {
        facts.insert(fact, Reading::Known(Value::Version(capability)));
        facts.mark_inferred(fact);
    }
    facts
}
