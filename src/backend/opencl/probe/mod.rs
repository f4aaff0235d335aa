//! Asks the live machine's OpenCL drivers for their devices, through the same loader that a program would use.

mod api;
mod decode;
mod icd;
mod kernels;
mod second_round;

use std::path::Path;

pub(super) use self::icd::registered_drivers;

use self::api::{LOADER, LoaderApi};
use self::decode::read_facts;
use super::evidence::IcdEvidence;
use super::facts::{DEVICE, KEY, PLATFORM};
use super::query::KernelQuery;
use crate::backend::probe::{Again, Gathered, Probe, Probed, Request, SoFar, Traces};
use crate::backend::test_kernel::TestKernel;
use crate::model::{Device, DriverError, Inventory, MAX_DEVICES, Platform, Status, Value};
use crate::text::thousands;
use crate::worker::{Ending, Loaded};

/// The [`Probe`] of the OpenCL backend.
pub(super) struct OpenClProbe;

impl Probe for OpenClProbe {
    fn inventory(&self, request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
        read_inventory(request, so_far)
    }

    fn first_request(&self, request: &Request) -> Request {
        second_round::without_kernels(request)
    }

    fn find_culprits(&self, request: &Request, _: &Ending, inventory: &mut Inventory, again: Again<'_>) {
        second_round::find_culprits(request, inventory, again);
    }

    fn follow_up(&self, request: &Request, inventory: &mut Inventory, again: Again<'_>) -> Option<String> {
        second_round::read_kernel_facts(request, inventory, again)
    }

    fn evidence(&self, probed: &Probed, root: &Path, so_far: SoFar<'_, Gathered>) -> Gathered {
        let platforms = probed.survived().then_some(probed.platforms);
        to_gathered(&icd::gather_evidence(root, platforms, &mut |evidence| so_far(&to_gathered(evidence))))
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            variables: &[
                "ROCR_VISIBLE_DEVICES",
                "GPU_DEVICE_ORDINAL",
                "ZE_AFFINITY_MASK",
                "RUSTICL_ENABLE",
                "POCL_DEVICES",
                "OCL_ICD_VENDORS",
                "OCL_ICD_FILENAMES",
                "OPENCL_VENDOR_PATH",
                "OPENCL_LAYERS",
            ],
            kernel_modules: &["amdgpu", "i915", "xe"],
            device_nodes: &["kfd", "renderD#"],
            // opencl3 obeys it, and programs do not.
            misleading_variables: &["OPENCL_DYLIB_PATH"],
        }
    }

    fn kernels(&self) -> &'static [TestKernel] {
        kernels::KERNELS
    }
}

fn to_gathered(evidence: &IcdEvidence) -> Gathered {
    let mut gathered = Gathered::default();
    gathered.of_system.set(evidence.clone());
    gathered
}

fn read_inventory(request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory {
    let loader = match Loaded::open(LOADER) {
        Ok(loader) => loader,
        Err(reason) => return Inventory::failed(KEY, Status::Absent, DriverError::message(reason)),
    };
    // This status is what the parent keeps if a driver ends the process.
    let mut inventory = Inventory::new(KEY, Status::Crashed);
    inventory.evidence.library = loader.describe("clGetPlatformIDs");
    so_far(&inventory);

    let api = LoaderApi::new(&loader);
    match api.platforms() {
        Ok(platforms) => {
            inventory.status = if platforms.is_empty() { Status::Absent } else { Status::Ok };
            inventory.platforms = platforms.into_iter().map(|id| read_platform(&api, id, request)).collect();
        }
        Err(error) => {
            let none_registered = error.code == Some(api::NO_PLATFORMS.into());
            inventory.status = if none_registered { Status::Absent } else { Status::Error };
            inventory.error = Some(error);
        }
    }
    if inventory.devices().count() > MAX_DEVICES {
        return Inventory::failed(
            KEY,
            Status::Error,
            DriverError::message(format!("it claims more than {} devices", thousands(MAX_DEVICES))),
        );
    }
    inventory
}

fn read_platform(api: &LoaderApi, id: api::Handle, request: &Request) -> Platform {
    let facts = read_facts(&PLATFORM, request.wanted(&PLATFORM), &|param| api.platform_info(id, param));
    let mut platform = Platform::new(facts);
    match api.devices(id) {
        Some(Ok(devices)) => {
            platform.devices = devices.into_iter().map(|id| read_device(api, id, request)).collect()
        }
        Some(Err(error)) => platform.error = Some(error),
        None => platform.complete = false,
    }
    platform
}

fn read_device(api: &LoaderApi, id: api::Handle, request: &Request) -> Device {
    let mut facts = read_facts(&DEVICE, request.wanted(&DEVICE), &|param| api.device_info(id, param));
    for (fact, _) in request.queries::<KernelQuery>(&DEVICE) {
        if let Some(multiple) = kernels::work_group_size_multiple(id) {
            facts.insert(fact, Value::Integer(multiple));
        }
    }
    Device::new(facts)
}
