//! Probes HIP on the live machine, through the runtime that a program would load.
//!
//! The kernel's topology tells a GPU's true target and explains failures, but never stands in for the runtime.

mod agents;
mod api;
mod device;
mod memory_test;
mod properties;
mod topology;

use std::path::Path;
use std::{env, fs};

use self::api::RuntimeApi;
use super::evidence::{KernelEvidence, RuntimeEvidence};
use super::facts::{DEVICE, KEY, PLATFORM};
use super::launch::{FALLBACK, ROCR_VISIBLE, VARIABLE};
use super::overrides;
use super::switches::{DXG_DETECTION, OLLAMA_IGPU};
use crate::backend::probe::{Gathered, Probe, Probed, Request, SoFar, Traces, system_root};
use crate::backend::test_kernel::TestKernel;
use crate::model::{
    Device, DriverError, Facts, Inventory, Library, MAX_DEVICES, Platform, Status, Value, Version,
};

/// The function that counts devices. The library that defines it is the one that a snapshot records.
const COUNT_FUNCTION: &str = "hipGetDeviceCount";

/// The code that loads HIP's runtime and asks it for facts.
pub(super) struct HipProbe;

impl Probe for HipProbe {
    fn inventory(&self, request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
        // This status is what the parent keeps if the runtime ends the process.
        let mut inventory = Inventory::new(KEY, Status::Crashed);
        let opened = RuntimeApi::open(|name| {
            inventory.evidence.library = Some(Library { path: name.to_owned(), version: None });
            so_far(&inventory);
        });
        let api = match opened {
            Ok(api) => api,
            Err(reason) => return Inventory::failed(KEY, Status::Absent, DriverError::message(reason)),
        };
        inventory.evidence.library = api.library.describe(COUNT_FUNCTION);
        so_far(&inventory);

        let mut platform = Platform::new(read_platform_facts(&api, inventory.evidence.library.as_ref()));
        inventory.error = list_devices(&api, &mut platform).err();
        inventory.status = if inventory.error.is_some() { Status::Error } else { Status::Ok };
        inventory.evidence.specific.set(RuntimeEvidence {
            unlisted_agents: unlisted_agents(&platform).unwrap_or_default(),
            is_unordered: false,
        });
        inventory.platforms.push(platform);
        if request.names(&DEVICE, DEVICE.row("free_memory")) {
            so_far(&inventory);
            for (device, index) in inventory.platforms[0].devices.iter_mut().zip(0..) {
                if let Some(free) = api.free_memory(index) {
                    device.facts.set("free_memory", Value::Size(free));
                }
            }
        }
        inventory
    }

    fn evidence(&self, _: &Probed, root: &Path, _: SoFar<'_, Gathered>) -> Gathered {
        let mut gathered = Gathered::default();
        gathered.of_system.set(KernelEvidence {
            kfd_gpus: topology::gpus(root),
            needing_pcie_atomics: topology::cards_needing_pcie_atomics(root),
        });
        gathered
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            variables: &[ROCR_VISIBLE, VARIABLE, FALLBACK, overrides::VARIABLE],
            kernel_modules: &["amdgpu"],
            device_nodes: &["kfd", "renderD#", "dxg"],
            ..Traces::DEFAULT
        }
    }

    fn kernels(&self) -> &'static [TestKernel] {
        memory_test::KERNELS
    }
}

/// Reads the facts of the runtime and of this process's variables. `library` is the runtime's.
fn read_platform_facts(api: &RuntimeApi, library: Option<&Library>) -> Facts {
    let mut facts = Facts::new(&PLATFORM);
    let rocm_version = library.and_then(|library| rocm_version_around(Path::new(&library.path)));
    for (key, reading) in [
        ("runtime_version", api.version().map(|version| Value::Version(version).into())),
        ("rocm_version", rocm_version.map(|version| Value::Version(version).into())),
        ("driver_version", topology::driver_version(&system_root())),
    ] {
        if let Some(reading) = reading {
            facts.set(key, reading);
        }
    }
    facts.set("gfx_overrides", Value::Set(override_settings()));
    for switch in [OLLAMA_IGPU, DXG_DETECTION] {
        facts.set(
            switch.fact,
            switch.reading(&env::var_os(switch.variable).unwrap_or_default().to_string_lossy()),
        );
    }
    facts
}

/// Reads the release of the ROCm installation that has `library` in its `lib` folder.
fn rocm_version_around(library: &Path) -> Option<Version> {
    let home = library.parent()?.parent()?;
    Version::find_in(&fs::read_to_string(home.join(".info/version")).ok()?)
}

/// Lists `NAME=VALUE` for each form of `HSA_OVERRIDE_GFX_VERSION` that is set. Windows' runtime does not read them.
fn override_settings() -> Vec<String> {
    let mut settings: Vec<String> = env::vars_os()
        .filter(|(name, _)| !cfg!(windows) && name.to_str().is_some_and(overrides::is_variable))
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .collect();
    settings.sort();
    settings
}

/// Adds the runtime's devices to `platform`.
fn list_devices(api: &RuntimeApi, platform: &mut Platform) -> Result<(), DriverError> {
    if !api.has_function(COUNT_FUNCTION) {
        platform.complete = false;
        return Ok(());
    }
    let count = api.device_count()?;
    if !usize::try_from(count).is_ok_and(|count| count <= MAX_DEVICES) {
        return Err(DriverError::message(format!("{COUNT_FUNCTION} claims {count} devices")));
    }
    let is_overridden = platform.facts.words("gfx_overrides").is_some_and(|settings| !settings.is_empty());
    let kernels_gpus = is_overridden.then(|| topology::gpus(&system_root()).unwrap_or_default());
    for index in 0..count {
        let mut facts = match api.properties(index) {
            Some(Ok(properties)) => device::read_facts(api, index, &properties),
            Some(Err(error)) if index == 0 => return Err(error),
            // Programs name devices by position, so the list ends at the first device that cannot be read.
            Some(Err(_)) => break,
            None => Facts::new(&DEVICE),
        };
        device::add_chip_facts(&mut facts, kernels_gpus.as_deref());
        platform.devices.push(Device::new(facts));
    }
    platform.complete = platform.devices.len() == count as usize;
    forget_shared_uuids(&mut platform.devices);
    Ok(())
}

/// Removes each UUID that several devices have. The partitions of a GPU can share one, and would then
/// count as one device.
fn forget_shared_uuids(devices: &mut [Device]) {
    let uuids: Vec<String> =
        devices.iter().filter_map(|device| device.facts.text("uuid").map(str::to_owned)).collect();
    for device in devices {
        if uuids.iter().filter(|uuid| device.facts.text("uuid") == Some(uuid)).count() > 1 {
            device.facts.remove("uuid");
        }
    }
}

/// Finds the positions of the HSA runtime's GPUs that HIP does not list, by their PCI addresses.
fn unlisted_agents(platform: &Platform) -> Option<Vec<usize>> {
    let listed: Vec<&str> =
        platform.devices.iter().map(|device| device.facts.text("pci_address")).collect::<Option<_>>()?;
    if listed.is_empty() {
        return None;
    }
    let agents = agents::gpu_addresses()?;
    Some((0..agents.len()).filter(|index| !listed.contains(&agents[*index].as_str())).collect())
}
