//! Starting NVML, and finding its handle for a CUDA device.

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

/// Never shut down: that is slow, and nvml-wrapper panics if the library lacks the call.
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

pub(super) fn gpus(nvml: &Nvml) -> impl Iterator<Item = Device<'_>> {
    (0..nvml.device_count().unwrap_or(0))
        .take(MAX_DEVICES)
        .filter_map(|index| nvml.device_by_index(index).ok())
}

pub(super) fn instances<'n>(gpu: &Device<'n>) -> impl Iterator<Item = Device<'n>> {
    // The count is of slots, any of which may be empty.
    (0..gpu.mig_device_count().unwrap_or(0))
        .take(MAX_DEVICES)
        .filter_map(|index| gpu.mig_device_by_index(index).ok())
}

pub(super) fn in_mig_mode(gpu: &Device<'_>) -> Option<bool> {
    match gpu.mig_mode() {
        Ok(mode) => Some(mode.current == sys::NVML_DEVICE_MIG_ENABLE),
        // A driver without the call is older than MIG.
        Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => Some(false),
        Err(_) => None,
    }
}

/// NVML's view of one CUDA device.
pub(super) struct Managed<'n> {
    /// The whole GPU.
    pub gpu: Device<'n>,
    /// The MIG instance that the CUDA device is, where it could be found.
    instance: Option<Device<'n>>,
    pub mig: Option<bool>,
}

impl<'n> Managed<'n> {
    pub fn whole(gpu: Device<'n>) -> Self {
        Self { mig: in_mig_mode(&gpu), gpu, instance: None }
    }

    /// By UUID, or by PCI address for a driver that tells none. Never by position: NVML ignores
    /// `CUDA_VISIBLE_DEVICES`, and has another order.
    pub fn find(nvml: &'n Nvml, facts: &Facts) -> Option<Self> {
        let whole = |gpu| Self::whole(gpu).with_instance_before_470(facts);
        let Some(uuid) = facts.text("uuid") else {
            let address = facts.text("pci_address")?;
            return gpus(nvml).find(|gpu| pci_address(gpu).is_some_and(|own| own == address)).map(whole);
        };
        let digits = |uuid: &str| uuid.get(4..).map(str::to_lowercase);
        let is_it = |device: &Device<'_>| device.uuid().is_ok_and(|own| digits(&own) == digits(uuid));
        let as_instance = |gpu: Device<'n>| {
            let instance = instances(&gpu).find(is_it)?;
            Some(Self { gpu, instance: Some(instance), mig: Some(true) })
        };
        let as_gpu = gpus(nvml)
            .find(is_it)
            .or_else(|| nvml.device_by_uuid(uuid).ok().filter(|_| uuid.starts_with("GPU-")));
        as_gpu.map(whole).or_else(|| gpus(nvml).find_map(as_instance))
    }

    /// Before driver 470 CUDA gives an instance its GPU's UUID. It is the one that the variable names,
    /// or else the first that is available, which is taken to be the first of its size.
    fn with_instance_before_470(self, facts: &Facts) -> Self {
        if self.mig != Some(true) {
            return self;
        }
        let chosen = std::env::var("CUDA_VISIBLE_DEVICES").ok().filter(|list| list.starts_with("MIG-"));
        let is_it = |instance: &Device<'_>| match (&chosen, old_uuid(instance)) {
            (_, None) => false,
            (Some(list), Some(uuid)) => list.split(',').next() == Some(&uuid),
            (None, Some(_)) => (memory(instance).zip(facts.number("memory")))
                .is_some_and(|((total, _), seen)| total.abs_diff(seen) <= total / 8),
        };
        let instance = instances(&self.gpu).find(is_it);
        Self { instance, ..self }
    }

    /// What `CUDA_VISIBLE_DEVICES` calls the instance, where CUDA itself does not tell.
    pub fn uuid_before_470(&self) -> Option<String> {
        old_uuid(self.instance.as_ref()?)
    }

    /// The handle whose memory and processes are the CUDA device's: never the whole GPU under MIG.
    pub fn own(&self) -> Option<&Device<'n>> {
        self.instance.as_ref().or((self.mig == Some(false)).then_some(&self.gpu))
    }
}

/// `MIG-GPU-UUID/GPU INSTANCE/COMPUTE INSTANCE`.
fn old_uuid(instance: &Device<'_>) -> Option<String> {
    instance.uuid().ok().filter(|uuid| uuid.starts_with("MIG-GPU-"))
}

/// Total and free bytes. A GPU that shares the host's memory has no figure, and never a zero.
pub(super) fn memory(device: &Device<'_>) -> Option<(u64, u64)> {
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
