//! Asks NVML, the driver's management library, for the facts that the driver API lacks, and for evidence when CUDA fails.

#![allow(unsafe_code, reason = "nvml-wrapper lacks some calls, and the older forms of others")]

use std::mem::ManuallyDrop;
use std::path::Path;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings as sys;

use super::nvlink::{self, ActiveLinks};
use super::nvml_device::{
    DeviceHandles, gpus, in_mig_mode, instances, nvml_call, start, total_and_free_memory,
};
use super::queries::NvmlQuery;
use super::{health, linux, unlisted};
use crate::backend::cuda::code::is_minor_version_compatible;
use crate::backend::cuda::evidence::{DriverEvidence, ManagedGpu, NvmlEvidence, UnlistedGpu};
use crate::backend::cuda::facts::{BRANDS, DEVICE, DRIVER_MODELS, PLATFORM};
use crate::backend::probe::Request;
use crate::model::{Facts, Inventory, Platform, Reading, Status, Value, Version};

/// Tells whether NVML has to be started. That takes as long as starting CUDA itself, so a healthy machine pays for it
/// only if a profile asks.
pub(super) fn is_needed(request: &Request, inventory: &Inventory) -> bool {
    let lacks_memory = || inventory.devices().any(|device| device.facts.is_unknown("memory"));
    let needs_driver_number = |platform: &Platform| is_minor_version_compatible(&platform.facts).is_none();
    inventory.status != Status::Ok
        || (request.names(&PLATFORM, PLATFORM.row("minor_version_compatible"))
            && inventory.platforms.iter().any(needs_driver_number))
        || inventory.devices().next().is_none()
        || request.links
        || [&PLATFORM, &DEVICE].into_iter().any(|table| request.queries::<NvmlQuery>(table).next().is_some())
        || (request.names(&DEVICE, DEVICE.row("memory")) && lacks_memory())
}

/// Starts NVML, and records what it says of the whole machine, or else why it did not start.
pub(super) fn start_and_describe() -> (Option<ManuallyDrop<Nvml>>, NvmlEvidence) {
    let mut evidence = NvmlEvidence::default();
    let nvml = match start(&mut evidence) {
        Ok(nvml) => nvml,
        Err(error) => {
            evidence.error = Some(error);
            return (None, evidence);
        }
    };
    evidence.driver_version = nvml.sys_driver_version().ok();
    evidence.gpus = gpus(&nvml).map(|gpu| describe_gpu(&gpu)).collect();
    (Some(nvml), evidence)
}

/// Adds NVML's facts and evidence to what CUDA has answered.
pub(super) fn add_facts(inventory: &mut Inventory, request: &Request) {
    let (nvml, mut evidence) = start_and_describe();
    let has_cuda_answered = inventory.status == Status::Ok;
    if let Some(platform) = inventory.platforms.first_mut() {
        let version =
            evidence.driver_version.clone().or_else(|| linux::kernel_module_version(Path::new("/")));
        if let Some(version) = version.as_deref().and_then(Version::parse) {
            platform.facts.set("driver_version", Value::Version(version));
        }
        read_devices(nvml.as_deref(), request, platform);
        if has_cuda_answered && let Some(nvml) = nvml.as_deref() {
            evidence.unlisted = count_unlisted(nvml, request, platform);
        }
    }
    inventory.evidence.specific.set(DriverEvidence { nvml: Some(evidence) });
}

/// Sets `missing_gpus` and `unlisted_faulty_gpus` if either is asked for, and returns the GPUs that they count.
fn count_unlisted(nvml: &Nvml, request: &Request, platform: &mut Platform) -> Vec<UnlistedGpu> {
    let keys = ["missing_gpus", "unlisted_faulty_gpus"];
    let is_asked = keys.iter().any(|key| request.names(&PLATFORM, PLATFORM.row(key)));
    if !is_asked {
        return Vec::new();
    }
    let Some(found) = unlisted::find(nvml, platform) else { return Vec::new() };
    for (key, gpus) in keys.into_iter().zip([&found.missing, &found.faulty]) {
        platform.facts.set(key, Value::Integer(gpus.len() as u64));
    }
    [found.missing, found.faulty].concat()
}

fn describe_gpu(gpu: &Device<'_>) -> ManagedGpu {
    let fabric_ready = is_fabric_ready(gpu);
    ManagedGpu {
        name: gpu.name().ok(),
        mig_instances: (in_mig_mode(gpu) == Some(true)).then(|| instances(gpu).count() as u32),
        fabric_ready,
    }
}

/// Tells whether a GPU's NVSwitch fabric has started. Gives `None` if the GPU is part of none, or NVML does not say.
fn is_fabric_ready(gpu: &Device<'_>) -> Option<bool> {
    // SAFETY: all zeros is a valid value of this plain C struct, which outlives the call.
    let fabric = unsafe {
        let mut fabric: sys::nvmlGpuFabricInfo_t = std::mem::zeroed();
        nvml_call!(gpu, nvmlDeviceGetGpuFabricInfo, &mut fabric).ok()?;
        fabric
    };
    match u32::from(fabric.state) {
        sys::NVML_GPU_FABRIC_STATE_NOT_SUPPORTED => None,
        sys::NVML_GPU_FABRIC_STATE_COMPLETED => Some(fabric.status == sys::nvmlReturn_enum_NVML_SUCCESS),
        _ => Some(false),
    }
}

/// Adds the facts that NVML knows to each of CUDA's devices, and marks the links that are NVLinks.
fn read_devices(nvml: Option<&Nvml>, request: &Request, platform: &mut Platform) {
    let all_handles: Vec<Option<DeviceHandles<'_>>> =
        platform.devices.iter().map(|device| DeviceHandles::find(nvml?, &device.facts)).collect();
    for (device, handles) in platform.devices.iter_mut().zip(&all_handles) {
        if let Some(uuid) = handles.as_ref().and_then(DeviceHandles::uuid_before_470) {
            device.facts.set("uuid", Value::verbatim(uuid));
        }
        for (fact, &query) in request.queries::<NvmlQuery>(&DEVICE) {
            let certain = answer_without_nvml(query, &device.facts);
            if let Some(reading) = certain.or_else(|| answer(handles.as_ref()?, query, fact.key)) {
                device.facts.insert(fact, reading);
            }
        }
        let exact_device = handles.as_ref().and_then(DeviceHandles::exact_device);
        if let Some((total, _)) = exact_device.and_then(total_and_free_memory) {
            device.facts.set_if_unknown("memory", Value::Size(total));
        }
    }
    nvlink::mark_links(&all_handles, &mut platform.links);
}

/// Answers the queries that the operating system or CUDA's own facts settle.
fn answer_without_nvml(query: NvmlQuery, facts: &Facts) -> Option<Reading> {
    match query {
        NvmlQuery::DriverModel if !cfg!(windows) => Some(Reading::Absent),
        NvmlQuery::Persistence if cfg!(windows) => Some(Reading::Absent),
        NvmlQuery::Mig if facts.text("uuid")?.starts_with("MIG-") => Some(Value::Bool(true).into()),
        _ => None,
    }
}

/// Asks NVML one question about a device. `key` is that of the fact that `query` reads.
fn answer(handles: &DeviceHandles<'_>, query: NvmlQuery, key: &str) -> Option<Reading> {
    let gpu = &handles.gpu;
    let integer = |number: Result<u32, NvmlError>| Some(Value::Integer(number.ok()?.into()));
    let word = |words: &[&str], index: u32| words.get(index as usize).map(|word| Value::text(word));
    // The calls below write into these. No valid answer is this large, so a call that writes nothing gives no fact.
    let (mut current, mut pending) = (u32::MAX, u32::MAX);
    let value = match query {
        // These are facts of the platform.
        NvmlQuery::DriverVersion | NvmlQuery::MissingGpus | NvmlQuery::UnlistedFaultyGpus => None,
        NvmlQuery::FreeMemory => {
            total_and_free_memory(handles.exact_device()?).map(|(_, free)| Value::Size(free))
        }
        NvmlQuery::Mig => handles.is_mig.map(Value::Bool),
        NvmlQuery::Processes => integer(count_processes(handles.exact_device()?)),
        NvmlQuery::Health(query) => return health::answer(handles, query, key),
        NvmlQuery::VbiosVersion => gpu
            .vbios_version()
            .ok()
            .filter(|text| !text.is_empty())
            .map(|text| Value::verbatim(text.to_uppercase())),
        NvmlQuery::DriverModel => {
            // SAFETY: both pointers are to live integers. Only the newer call knows of MCDM.
            unsafe {
                nvml_call!(gpu, nvmlDeviceGetDriverModel_v2, &mut current, &mut pending)
                    .or_else(|_| nvml_call!(gpu, nvmlDeviceGetDriverModel, &mut current, &mut pending))
            }
            .ok()?;
            word(DRIVER_MODELS, current)
        }
        NvmlQuery::Persistence => {
            // SAFETY: the pointer is to a live integer.
            unsafe { nvml_call!(gpu, nvmlDeviceGetPersistenceMode, &mut current) }.ok()?;
            (current <= 1).then_some(Value::Bool(current == 1))
        }
        NvmlQuery::Brand => {
            // SAFETY: the pointer is to a live integer.
            unsafe { nvml_call!(gpu, nvmlDeviceGetBrand, &mut current) }.ok()?;
            word(BRANDS, current)
        }
        NvmlQuery::PcieGeneration => integer(gpu.current_pcie_link_gen()),
        NvmlQuery::PcieMaxGeneration => integer(gpu.max_pcie_link_gen()),
        NvmlQuery::PcieWidth => integer(gpu.current_pcie_link_width()),
        NvmlQuery::PcieMaxWidth => integer(gpu.max_pcie_link_width()),
        NvmlQuery::NvlinkCount => Some(Value::Integer(ActiveLinks::of(gpu)?.count() as u64)),
        NvmlQuery::Nvlink(capability) => ActiveLinks::of(gpu)?.all_have(capability).map(Value::Bool),
    };
    value.map(Reading::Known)
}

fn count_processes(device: &Device<'_>) -> Result<u32, NvmlError> {
    device.running_compute_processes_count().or_else(|_| device.running_compute_processes_count_v2())
}
