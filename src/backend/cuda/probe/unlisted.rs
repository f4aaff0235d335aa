//! GPUs that the machine has and CUDA does not list, where nobody meant to hide them.

use std::env;
use std::path::{Path, PathBuf};

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::bus::{self, State};
use super::health;
use super::nvml_device::{Managed, gpus, pci_address};
use super::queries::NvmlQuery;
use crate::backend::cuda::evidence::UnlistedGpu;
use crate::backend::cuda::facts::DEVICE;
use crate::backend::cuda::health::{FAULT_FACTS, is_fault};
use crate::model::{MAX_DEVICES, Platform};

#[derive(Default)]
pub(super) struct Unlisted {
    pub missing: Vec<UnlistedGpu>,
    pub faulty: Vec<UnlistedGpu>,
}

/// `None` where CUDA's list is someone's choice, or is not whole.
pub(super) fn find(nvml: &Nvml, platform: &Platform) -> Option<Unlisted> {
    if !platform.complete || env::var_os("CUDA_VISIBLE_DEVICES").is_some() || is_mps_client() {
        return None;
    }
    let listed: Vec<Managed<'_>> =
        platform.devices.iter().filter_map(|device| Managed::find(nvml, &device.facts)).collect();
    let addresses: Vec<&str> =
        platform.devices.iter().map(|device| device.facts.text("pci_address")).collect::<Option<_>>()?;
    let uuids: Vec<String> = listed.iter().filter_map(|own| own.gpu.uuid().ok()).collect();
    let models: Vec<String> = listed.iter().filter_map(|own| own.gpu.name().ok()).collect();
    let lists_instance = listed.iter().any(|own| own.mig == Some(true));

    let mut unlisted = Unlisted::default();
    let mut accounted: Vec<String> = addresses.iter().map(|address| (*address).to_owned()).collect();
    for gpu in gpus(nvml) {
        let address = pci_address(&gpu);
        accounted.extend(address.clone());
        if address.as_deref().is_some_and(|own| addresses.contains(&own))
            || gpu.uuid().is_ok_and(|own| uuids.contains(&own))
        {
            continue;
        }
        let noted = |problem: String| UnlistedGpu { address: address.clone(), problem };
        // Another model may be a display card that this CUDA does not support.
        let is_like_the_listed = gpu.name().is_ok_and(|name| models.contains(&name));
        let managed = Managed::whole(gpu);
        if let Some(key) = first_fault(&managed) {
            unlisted.faulty.push(noted(format!("its {key} shows a fault")));
        } else if is_like_the_listed && !lists_instance && managed.mig != Some(true) {
            unlisted.missing.push(noted("NVML lists it".to_owned()));
        }
    }
    // Of a GPU that does not open NVML tells no address, so the bus may have the same one again.
    let on_bus = only_on_the_bus(&addresses, &accounted);
    let unopened = unopened(nvml).skip(on_bus.len());
    unlisted.missing.extend(on_bus.into_iter().chain(unopened));
    Some(unlisted)
}

/// A client of the Multi-Process Service sees the GPUs that the service was started with.
fn is_mps_client() -> bool {
    let folder = env::var_os("CUDA_MPS_PIPE_DIRECTORY").map(PathBuf::from);
    folder.as_deref().unwrap_or(Path::new("/tmp/nvidia-mps")).join("control").exists()
}

fn first_fault(managed: &Managed<'_>) -> Option<&'static str> {
    FAULT_FACTS.iter().copied().find(|key| {
        let fact = DEVICE.row(key);
        let Some(NvmlQuery::Health(query)) = fact.query() else { return false };
        health::answer(managed, *query, key).is_some_and(|reading| is_fault(fact, &reading))
    })
}

/// The errors are those that `nvml.h` gives for a broken GPU, as against one that is denied.
fn unopened(nvml: &Nvml) -> impl Iterator<Item = UnlistedGpu> {
    use NvmlError::{GpuLost, InsufficientPower, IrqIssue, ResetRequired, Unknown};
    let open = |index| nvml.device_by_index(index).and_then(|gpu: Device<'_>| gpu.pci_info());
    (0..nvml.device_count().unwrap_or(0)).take(MAX_DEVICES).filter_map(move |index| match open(index) {
        Err(error @ (GpuLost | InsufficientPower | IrqIssue | ResetRequired | Unknown)) => {
            Some(UnlistedGpu { address: None, problem: format!("NVML cannot open its GPU {index}: {error}") })
        }
        _ => None,
    })
}

fn only_on_the_bus(listed: &[&str], accounted: &[String]) -> Vec<UnlistedGpu> {
    let gpus = bus::gpus();
    let model_at = |address: &&str| gpus.iter().find(|gpu| gpu.address == *address).map(|gpu| &gpu.model);
    // Under WSL, in a sandbox or with remote GPUs, this is not the bus that CUDA's devices are on.
    let Some(models) = listed.iter().map(model_at).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let has_whole_machine = gpus.iter().all(|gpu| gpu.state != State::Withheld);
    let missing = gpus.iter().filter(|gpu| !accounted.contains(&gpu.address)).filter_map(|gpu| {
        let problem = match gpu.state {
            State::Offered => "it is on the PCI bus, and the driver could not start it",
            // The driver leaves alone a card that is too old for it.
            State::Unbound if has_whole_machine && models.contains(&&gpu.model) => {
                "it is on the PCI bus with no kernel driver"
            }
            _ => return None,
        };
        Some(UnlistedGpu { address: Some(gpu.address.clone()), problem: problem.to_owned() })
    });
    missing.collect()
}
