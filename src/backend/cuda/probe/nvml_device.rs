//! Starts NVML, and finds its handles for a CUDA device.

#![allow(unsafe_code, reason = "nvml-wrapper lacks the older form of a call")]

use std::ffi::OsStr;
use std::mem::ManuallyDrop;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings as sys;

use crate::backend::cuda::evidence::NvmlEvidence;
use crate::model::{DriverError, Facts, MAX_DEVICES, identity};
use crate::worker::Loaded;

/// Calls `function(device, arguments...)` of `nvml.h`.
///
/// Must be used in an `unsafe` block whose author has checked that each pointer is to a live value.
macro_rules! nvml_call {
    ($device:expr, $function:ident $(, $argument:expr)*) => {
        nvml_wrapper::error::nvml_sym($device.nvml().lib().$function.as_ref())
            .and_then(|function| nvml_wrapper::error::nvml_try(function($device.handle() $(, $argument)*)))
    };
}
pub(super) use nvml_call;

/// Loads and starts NVML, and records in `evidence` which library that is.
///
/// NVML is never shut down: that is slow, and nvml-wrapper panics if the library lacks the call.
pub(super) fn start(evidence: &mut NvmlEvidence) -> Result<ManuallyDrop<Nvml>, DriverError> {
    let mut names = vec![if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" }.to_owned()];
    // Windows drivers from before the DCH packaging keep it off the search path.
    names.extend(
        std::env::var("ProgramW6432")
            .map(|programs| format!(r"{programs}\NVIDIA Corporation\NVSMI\nvml.dll")),
    );
    let (name, library) = names
        .iter()
        .find_map(|name| Some((name, Loaded::open(name).ok()?)))
        .ok_or_else(|| DriverError::message(format!("{} cannot be loaded", names[0])))?;
    evidence.library = library.describe("nvmlInit_v2");
    Nvml::builder().lib_path(OsStr::new(name)).init().map(ManuallyDrop::new).map_err(|error| {
        let message = error.to_string();
        match error {
            NvmlError::FailedToLoadSymbol(_) | NvmlError::LibloadingError(_) => DriverError::message(message),
            _ => DriverError::new("nvmlInit", sys::nvmlReturn_t::from(error).into(), message),
        }
    })
}

/// Lists the whole GPUs that NVML can open.
pub(super) fn gpus(nvml: &Nvml) -> impl Iterator<Item = Device<'_>> {
    (0..nvml.device_count().unwrap_or(0))
        .take(MAX_DEVICES)
        .filter_map(|index| nvml.device_by_index(index).ok())
}

/// Lists the MIG instances of a GPU.
pub(super) fn instances<'n>(gpu: &Device<'n>) -> impl Iterator<Item = Device<'n>> {
    // The count is of slots, any of which may be empty.
    (0..gpu.mig_device_count().unwrap_or(0))
        .take(MAX_DEVICES)
        .filter_map(|index| gpu.mig_device_by_index(index).ok())
}

/// Tells whether a GPU is in MIG mode, or `None` if NVML does not say.
pub(super) fn in_mig_mode(gpu: &Device<'_>) -> Option<bool> {
    match gpu.mig_mode() {
        Ok(mode) => Some(mode.current == sys::NVML_DEVICE_MIG_ENABLE),
        // A driver without the call is older than MIG.
        Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => Some(false),
        Err(_) => None,
    }
}

/// NVML's handles for one CUDA device, which is a whole GPU or a MIG instance of one.
pub(super) struct DeviceHandles<'n> {
    /// The whole GPU.
    pub gpu: Device<'n>,
    /// The MIG instance that the CUDA device is, where it could be found.
    instance: Option<Device<'n>>,
    /// Whether the GPU is in MIG mode, if that is known.
    pub is_mig: Option<bool>,
}

impl<'n> DeviceHandles<'n> {
    /// Wraps a whole GPU, without looking for an instance.
    pub fn of_gpu(gpu: Device<'n>) -> Self {
        Self { is_mig: in_mig_mode(&gpu), gpu, instance: None }
    }

    /// Finds the CUDA device with these facts by its UUID, or by its PCI address under a driver that tells no UUID.
    ///
    /// Its position would not do: NVML ignores `CUDA_VISIBLE_DEVICES`, and has another order.
    pub fn find(nvml: &'n Nvml, facts: &Facts) -> Option<Self> {
        let from_gpu = |gpu| Self::of_gpu(gpu).with_instance_before_470(facts);
        let Some(uuid) = facts.text("uuid") else {
            let address = facts.text("pci_address")?;
            return gpus(nvml).find(|gpu| pci_address(gpu).as_deref() == Some(address)).map(from_gpu);
        };
        // The first four characters are `GPU-` or `MIG-`.
        let digits = |uuid: &str| uuid.get(4..).map(str::to_lowercase);
        let has_uuid = |device: &Device<'_>| device.uuid().is_ok_and(|found| digits(&found) == digits(uuid));
        let as_instance = |gpu: Device<'n>| {
            let instance = instances(&gpu).find(has_uuid)?;
            Some(Self { gpu, instance: Some(instance), is_mig: Some(true) })
        };
        let as_gpu = gpus(nvml)
            .find(has_uuid)
            .or_else(|| nvml.device_by_uuid(uuid).ok().filter(|_| uuid.starts_with("GPU-")));
        as_gpu.map(from_gpu).or_else(|| gpus(nvml).find_map(as_instance))
    }

    /// Finds the instance under a driver before 470, where CUDA gives an instance its GPU's UUID.
    ///
    /// It is the one that `CUDA_VISIBLE_DEVICES` names. Without that, CUDA uses the first available instance, which is
    /// taken to be the first whose memory is within an eighth of what CUDA reports.
    fn with_instance_before_470(self, facts: &Facts) -> Self {
        if self.is_mig != Some(true) {
            return self;
        }
        let chosen = std::env::var("CUDA_VISIBLE_DEVICES").ok().filter(|list| list.starts_with("MIG-"));
        let is_cudas_device = |instance: &Device<'_>| match (&chosen, old_style_uuid(instance)) {
            (_, None) => false,
            (Some(list), Some(uuid)) => list.split(',').next() == Some(&uuid),
            (None, Some(_)) => (total_and_free_memory(instance).zip(facts.number("memory")))
                .is_some_and(|((total, _), seen)| total.abs_diff(seen) <= total / 8),
        };
        let instance = instances(&self.gpu).find(is_cudas_device);
        Self { instance, ..self }
    }

    /// Returns the instance's name in `CUDA_VISIBLE_DEVICES`, under a driver whose CUDA does not tell it.
    pub fn uuid_before_470(&self) -> Option<String> {
        old_style_uuid(self.instance.as_ref()?)
    }

    /// Returns the handle whose memory and processes are the CUDA device's. Under MIG that is never the whole GPU.
    pub fn exact_device(&self) -> Option<&Device<'n>> {
        let whole_gpu = if self.is_mig == Some(false) { Some(&self.gpu) } else { None };
        self.instance.as_ref().or(whole_gpu)
    }
}

/// Returns an instance's UUID if it has the form of drivers before 470: `MIG-GPU-UUID/GPU INSTANCE/COMPUTE INSTANCE`.
fn old_style_uuid(instance: &Device<'_>) -> Option<String> {
    instance.uuid().ok().filter(|uuid| uuid.starts_with("MIG-GPU-"))
}

/// Reads the total and the free memory in bytes. A GPU that shares the host's memory gives `None`, and never a zero.
pub(super) fn total_and_free_memory(device: &Device<'_>) -> Option<(u64, u64)> {
    // nvml-wrapper knows only the call that came with driver 510.
    let before_510 = || {
        let mut memory = sys::nvmlMemory_t { total: 0, free: 0, used: 0 };
        // SAFETY: the pointer is to a live struct of the type in `nvml.h`.
        unsafe { nvml_call!(device, nvmlDeviceGetMemoryInfo, &mut memory) }
            .map(|()| (memory.total, memory.free))
    };
    let figures = device.memory_info().map(|memory| (memory.total, memory.free)).or_else(|_| before_510());
    figures.ok().filter(|(total, _)| *total > 0)
}

pub(super) fn pci_address(gpu: &Device<'_>) -> Option<String> {
    identity::parse_pci_address(&gpu.pci_info().ok()?.bus_id)
}
