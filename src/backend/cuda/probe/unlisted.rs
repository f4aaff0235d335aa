//! Finds the GPUs that the machine has and CUDA does not list, where nobody meant to hide them.

use std::env;
use std::path::{Path, PathBuf};

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::health;
use super::linux::{self, BusState};
use super::nvml_device::{DeviceHandles, gpus, pci_address};
use super::queries::NvmlQuery;
use crate::backend::cuda::evidence::UnlistedGpu;
use crate::backend::cuda::facts::DEVICE;
use crate::backend::cuda::health::{FAULT_FACTS, is_fault};
use crate::model::{MAX_DEVICES, Platform};

/// The GPUs that CUDA does not list.
#[derive(Default)]
pub(super) struct Unlisted {
    /// Those that CUDA should have listed.
    pub missing: Vec<UnlistedGpu>,
    /// Those that NVML lists with a fault on record.
    pub faulty: Vec<UnlistedGpu>,
}

/// Compares CUDA's devices with NVML's and with the PCI bus. Gives `None` if CUDA's list is incomplete, or if someone
/// chose its devices through `CUDA_VISIBLE_DEVICES` or MPS.
pub(super) fn find(nvml: &Nvml, platform: &Platform) -> Option<Unlisted> {
    if !platform.complete || env::var_os("CUDA_VISIBLE_DEVICES").is_some() || is_mps_client() {
        return None;
    }
    let listed: Vec<DeviceHandles<'_>> =
        platform.devices.iter().filter_map(|device| DeviceHandles::find(nvml, &device.facts)).collect();
    let listed_addresses: Vec<&str> =
        platform.devices.iter().map(|device| device.facts.text("pci_address")).collect::<Option<_>>()?;
    let listed_uuids: Vec<String> = listed.iter().filter_map(|handles| handles.gpu.uuid().ok()).collect();
    let listed_models: Vec<String> = listed.iter().filter_map(|handles| handles.gpu.name().ok()).collect();
    let lists_instance = listed.iter().any(|handles| handles.is_mig == Some(true));

    let mut unlisted = Unlisted::default();
    let mut known_addresses: Vec<String> =
        listed_addresses.iter().map(|address| (*address).to_owned()).collect();
    for gpu in gpus(nvml) {
        let address = pci_address(&gpu);
        known_addresses.extend(address.clone());
        if address.as_deref().is_some_and(|address| listed_addresses.contains(&address))
            || gpu.uuid().is_ok_and(|uuid| listed_uuids.contains(&uuid))
        {
            continue;
        }
        // Another model may be a display card that this CUDA does not support.
        let is_listed_model = gpu.name().is_ok_and(|name| listed_models.contains(&name));
        let handles = DeviceHandles::of_gpu(gpu);
        if let Some(key) = first_fault(&handles) {
            unlisted.faulty.push(UnlistedGpu { address, problem: format!("its {key} shows a fault") });
        } else if is_listed_model && !lists_instance && handles.is_mig != Some(true) {
            unlisted.missing.push(UnlistedGpu { address, problem: "NVML lists it".to_owned() });
        }
    }
    // NVML gives no address for a GPU that it cannot open, so that GPU may be one of those found on the bus. To count
    // none twice, skip as many of them as the bus has.
    let on_bus = gpus_only_on_bus(&listed_addresses, &known_addresses);
    let unopened = gpus_that_do_not_open(nvml).skip(on_bus.len());
    unlisted.missing.extend(on_bus.into_iter().chain(unopened));
    Some(unlisted)
}

/// Tells whether the Multi-Process Service runs. Its clients see the GPUs that the service was started with.
fn is_mps_client() -> bool {
    let folder = env::var_os("CUDA_MPS_PIPE_DIRECTORY").map(PathBuf::from);
    folder.as_deref().unwrap_or(Path::new("/tmp/nvidia-mps")).join("control").exists()
}

/// Returns the key of the first fact that shows a fault of the GPU.
fn first_fault(handles: &DeviceHandles<'_>) -> Option<&'static str> {
    FAULT_FACTS.iter().copied().find(|key| {
        let fact = DEVICE.row(key);
        let Some(NvmlQuery::Health(query)) = fact.query() else { return false };
        health::answer(handles, *query, key).is_some_and(|reading| is_fault(fact, &reading))
    })
}

/// Lists the GPUs that NVML counts and cannot open. The errors are those that `nvml.h` gives for a broken GPU, and
/// not for one that is denied to this user.
fn gpus_that_do_not_open(nvml: &Nvml) -> impl Iterator<Item = UnlistedGpu> {
    use NvmlError::{GpuLost, InsufficientPower, IrqIssue, ResetRequired, Unknown};
    let open = |index| nvml.device_by_index(index).and_then(|gpu: Device<'_>| gpu.pci_info());
    (0..nvml.device_count().unwrap_or(0)).take(MAX_DEVICES).filter_map(move |index| match open(index) {
        Err(error @ (GpuLost | InsufficientPower | IrqIssue | ResetRequired | Unknown)) => {
            Some(UnlistedGpu { address: None, problem: format!("NVML cannot open its GPU {index}: {error}") })
        }
        _ => None,
    })
}

/// Lists the GPUs on the PCI bus that should work, and that neither CUDA nor NVML knows. `listed` has the addresses of
/// CUDA's devices, and `known` those of NVML's too.
fn gpus_only_on_bus(listed: &[&str], known: &[String]) -> Vec<UnlistedGpu> {
    let gpus = linux::gpus_on_bus();
    let model_at = |address: &&str| gpus.iter().find(|gpu| gpu.address == *address).map(|gpu| &gpu.model);
    // Under WSL, in a sandbox or with remote GPUs, CUDA's devices are not on this bus, which then says nothing.
    let Some(models) = listed.iter().map(model_at).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let has_whole_machine = gpus.iter().all(|gpu| gpu.state != BusState::Withheld);
    let missing = gpus.iter().filter(|gpu| !known.contains(&gpu.address)).filter_map(|gpu| {
        let problem = match gpu.state {
            BusState::Offered => "it is on the PCI bus, and the driver could not start it",
            // Only a model that CUDA lists counts, since the driver leaves alone a card that is too old for it.
            BusState::Unbound if has_whole_machine && models.contains(&&gpu.model) => {
                "it is on the PCI bus with no kernel driver"
            }
            _ => return None,
        };
        Some(UnlistedGpu { address: Some(gpu.address.clone()), problem: problem.to_owned() })
    });
    missing.collect()
}
