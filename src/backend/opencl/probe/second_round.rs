//! The parent's second round of children: each driver alone after a crash, or else the compiler.

use super::icd;
use crate::backend::opencl::evidence::{IsolatedDriver, LoaderEvidence};
use crate::backend::opencl::facts::DEVICE;
use crate::backend::opencl::query::KernelQuery;
use crate::backend::probe::{Again, Attempt, Request};
use crate::model::{Inventory, Status};
use crate::worker::Ending;

pub(super) fn without_kernels(request: &Request) -> Request {
    let dropped = request.queries::<KernelQuery>(&DEVICE).map(|(fact, _)| DEVICE.path(fact)).collect();
    Request { facts: &request.facts - &dropped, ..request.clone() }
}

pub(super) fn follow_up(request: &Request, inventory: &mut Inventory, again: Again<'_>) -> Option<String> {
    let needs_kernels = request.queries::<KernelQuery>(&DEVICE).next().is_some();
    match inventory.status {
        Status::Crashed | Status::Timeout => try_drivers_alone(request, inventory, again),
        Status::Ok if needs_kernels && inventory.devices().next().is_some() => {
            return compile_kernels(request, inventory, again);
        }
        _ => {}
    }
    None
}

/// Names the culprit and lists the healthy devices. The status stays: a program loads them all.
fn try_drivers_alone(request: &Request, inventory: &mut Inventory, again: Again<'_>) {
    let Some(drivers) = icd::registered_here() else { return };
    let alone = |library: &str, subject| Attempt {
        request: without_kernels(request),
        subject,
        environment: icd::only(library),
    };
    let of_drivers =
        drivers.iter().map(|icd| alone(&icd.library, format!("the OpenCL driver {}", icd.library)));
    let mut answers =
        again(of_drivers.chain([alone(icd::NO_LIBRARY, "the OpenCL loader".to_owned())]).collect());
    // A driver that was never loaded is no culprit.
    if answers.iter().any(|(_, ending)| matches!(ending, Ending::NotStarted(_))) {
        return;
    }
    let loader_fails_alone = answers.pop().is_some_and(|(_, ending)| ending.fault().is_some());
    let mut isolated = Vec::new();
    for (icd, (Inventory { mut platforms, .. }, ending)) in drivers.into_iter().zip(answers) {
        // A file and a variable may name one driver, which the loader would load once.
        platforms.retain(|platform| !inventory.platforms.contains(platform));
        inventory.platforms.extend(platforms);
        let (fault, hung) = (ending.fault(), matches!(ending, Ending::Hung(_)));
        isolated.push(IsolatedDriver { file: icd.file, library: icd.library, fault, hung });
    }
    inventory.evidence.own.set(LoaderEvidence { isolated, loader_fails_alone });
}

/// In a round of its own: a compiler that crashes must not cost the other facts, and a context
/// would show up in the free memory and processes that CUDA's child reads.
fn compile_kernels(request: &Request, inventory: &mut Inventory, again: Again<'_>) -> Option<String> {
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
