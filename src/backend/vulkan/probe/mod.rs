//! Asks the live machine's Vulkan drivers for their devices, through the same loader that a program would use.

mod device;
mod instance;
mod kernel;
mod manifests;
mod raw;
mod restrict;
mod second_round;

use std::path::Path;
use std::sync::LazyLock;

use ash::vk;

use self::device::Depth;
use self::instance::Loader;
use super::description::api_version;
use super::evidence::{DRIVER_VARIABLES, HIDING_VARIABLES, LoaderEvidence, ManifestEvidence, NVIDIA_LIBRARY};
use super::facts::{DEVICE, KEY, PLATFORM};
use crate::backend::probe::{Again, Gathered, Probe, Probed, Request, SoFar, Traces, Variables};
use crate::backend::test_kernel::TestKernel;
use crate::model::{Device, DriverError, Facts, Inventory, MAX_DEVICES, Platform, Status, Value};
use crate::text::thousands;
use crate::worker::{Ending, Loaded};

/// The [`Probe`] of the Vulkan backend.
pub(super) struct VulkanProbe;

impl Probe for VulkanProbe {
    fn inventory(&self, request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
        let loader = match Loader::open() {
            Ok(loader) => loader,
            Err(reason) => return Inventory::failed(KEY, Status::Absent, DriverError::message(reason)),
        };
        // This status is what the parent keeps if a driver ends the process.
        let mut inventory = Inventory::new(KEY, Status::Crashed);
        inventory.evidence.library = loader.library.clone();
        so_far(&inventory);
        match read_platform(&loader, request) {
            Ok(platform) => {
                inventory.status = Status::Ok;
                inventory.platforms = vec![platform];
            }
            Err(error) => {
                inventory.status = if means_no_device(&error) { Status::Absent } else { Status::Error };
                inventory.error = Some(error);
            }
        }
        let messages = instance::loader_messages();
        inventory.evidence.specific.set(LoaderEvidence { messages, culprits: Vec::new() });
        inventory
    }

    fn find_culprits(
        &self,
        request: &Request,
        first_ending: &Ending,
        inventory: &mut Inventory,
        again: Again<'_>,
    ) {
        second_round::find_culprits(request, first_ending, inventory, again);
    }

    fn restriction(
        &self,
        inventory: &Inventory,
        kept: &[(usize, usize)],
        again: Again<'_>,
    ) -> Option<Variables> {
        restrict::find_setting(inventory, kept, again)
    }

    fn likely_choices(&self, inventory: &Inventory) -> Vec<(usize, usize)> {
        restrict::likely_choices(inventory)
    }

    fn evidence(&self, probed: &Probed, root: &Path, so_far: SoFar<'_, Gathered>) -> Gathered {
        let mut evidence =
            ManifestEvidence { vulkan_manifests: manifests::list_drivers(root), has_nvidia_vulkan: false };
        let mut gathered = Gathered::default();
        gathered.of_system.set(evidence.clone());
        let mut libraries = evidence.vulkan_manifests.iter().flatten().flat_map(|manifest| &manifest.library);
        let is_nvidia_registered = libraries.any(|library| library.contains("nvidia"));
        if cfg!(target_os = "linux") && probed.survived() && !is_nvidia_registered {
            // What is known is sent first, in case loading the library ends the process.
            so_far(&gathered);
            // The system's error starts with the name of the file that is missing. If that is one of the library's
            // dependencies, the library itself is installed.
            let is_missing = |reason: String| reason.starts_with(NVIDIA_LIBRARY);
            evidence.has_nvidia_vulkan = !Loaded::open(NVIDIA_LIBRARY).is_err_and(is_missing);
            gathered.of_system.set(evidence);
        }
        gathered
    }

    fn traces(&self) -> &'static Traces {
        static VARIABLES: LazyLock<Vec<&str>> = LazyLock::new(|| {
            [&DRIVER_VARIABLES[..], &HIDING_VARIABLES, &["NVIDIA_DRIVER_CAPABILITIES"]].concat()
        });
        static TRACES: LazyLock<Traces> = LazyLock::new(|| Traces {
            variables: &VARIABLES,
            device_nodes: &["renderD#", "nvidiactl"],
            ..Traces::DEFAULT
        });
        &TRACES
    }

    fn kernels(&self) -> &'static [TestKernel] {
        kernel::KERNELS
    }
}

/// Tells whether an error is how the loader says that there is no driver, or that no driver has a device.
fn means_no_device(error: &DriverError) -> bool {
    *error == instance::to_error("vkCreateInstance")(vk::Result::ERROR_INCOMPATIBLE_DRIVER)
        || *error == instance::to_error("vkEnumeratePhysicalDevices")(vk::Result::ERROR_INITIALIZATION_FAILED)
}

/// Creates an instance, and reads its facts and its devices.
fn read_platform(loader: &Loader, request: &Request) -> Result<Platform, DriverError> {
    let instance = loader.create_instance()?;
    let mut facts = Facts::new(&PLATFORM);
    facts.set("version", Value::Version(api_version(instance.version)));
    facts.set("extensions", Value::set(&instance.extensions));
    if request.names(&PLATFORM, PLATFORM.row("layers"))
        && let Some(layers) = loader.layers()
    {
        facts.set("layers", Value::Set(layers));
    }
    let depth = if request.wanted(&DEVICE).any(|fact| fact.bulky) {
        Depth::Formats
    } else if request.wanted(&DEVICE).all(|fact| fact.essential) {
        Depth::Identity
    } else {
        Depth::AllButFormats
    };
    let handles = instance.devices()?;
    if handles.len() > MAX_DEVICES {
        return Err(DriverError::message(format!("it claims more than {} devices", thousands(MAX_DEVICES))));
    }
    let devices =
        handles.into_iter().map(|handle| Device::new(device::read_facts(&instance, handle, depth))).collect();
    Ok(Platform { devices, ..Platform::new(facts) })
}
