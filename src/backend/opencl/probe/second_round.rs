//! The second round of OpenCL's probe, which the parent directs. After a crash or a hang it tries each driver
//! alone. Otherwise it reads the facts for which a kernel has to be compiled.

use super::icd;
use crate::backend::opencl::evidence::{IsolatedDriver, LoaderEvidence};
use crate::backend::opencl::facts::DEVICE;
use crate::backend::opencl::query::KernelQuery;
use crate::backend::probe::{Again, Attempt, Request, SoloRun, try_each_alone};
use crate::model::{Inventory, Status};
use crate::system::ThisMachine;

/// Returns the request without the facts for which a kernel has to be compiled.
pub(super) fn without_kernels(request: &Request) -> Request {
    let of_kernels = request.queries::<KernelQuery>(&DEVICE).map(|(fact, _)| DEVICE.path(fact)).collect();
    Request { facts: &request.facts - &of_kernels, ..request.clone() }
}

/// Records which drivers fail alone, and lists the devices of the others.
pub(super) fn find_culprits(request: &Request, inventory: &mut Inventory, again: Again<'_>) {
    let Some(drivers) = icd::registered_drivers(&ThisMachine) else { return };
    let mut suspects: Vec<_> = drivers
        .iter()
        .map(|driver| (format!("the OpenCL driver {}", driver.library), icd::load_only(&driver.library)))
        .collect();
    // The last run loads no driver, and so tests the loader itself.
    suspects.push(("the OpenCL loader".to_owned(), icd::load_only(icd::NO_LIBRARY)));
    let Some(mut runs) = try_each_alone(&without_kernels(request), suspects, again) else { return };

    let loader_fails_alone = runs.pop().is_some_and(|of_loader| of_loader.fault.is_some());
    let mut isolated = Vec::new();
    for (driver, SoloRun { mut platforms, fault, hung }) in drivers.into_iter().zip(runs) {
        // A file and a variable may name one driver, which the loader would load once.
        platforms.retain(|platform| !inventory.platforms.contains(platform));
        inventory.platforms.extend(platforms);
        isolated.push(IsolatedDriver { file: driver.file, library: driver.library, fault, hung });
    }
    inventory.evidence.specific.set(LoaderEvidence { isolated, loader_fails_alone });
}

/// Reads the inventory again with the facts of kernels, if any are wanted. If the compiler fails, it gives a sentence
/// for the snapshot's remarks.
///
/// These facts have a separate round because a compiler that crashes must not cost the other facts, and because a
/// context would show up in the free memory and processes that CUDA's child reads.
pub(super) fn read_kernel_facts(
    request: &Request,
    inventory: &mut Inventory,
    again: Again<'_>,
) -> Option<String> {
    let are_wanted = request.queries::<KernelQuery>(&DEVICE).next().is_some();
    if !are_wanted || inventory.status != Status::Ok || inventory.devices().next().is_none() {
        return None;
    }
    let attempt = Attempt {
        request: request.clone(),
        subject: "the OpenCL compiler".to_owned(),
        environment: Vec::new(),
    };
    let (with_kernels, ending) = again(vec![attempt]).pop()?;
    if let Some(fault) = ending.fault() {
        return Some(format!("While compiling a kernel, the probe {fault}. Facts of kernels are unknown."));
    }
    *inventory = with_kernels;
    None
}
