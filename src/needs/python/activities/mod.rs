//! What a Python program needs for the things that it does after its imports, such as compiling kernels.
//!
//! No compiler is run. Where releases of a package differ, the installed one's source says what it does.

// Each group imports only from those above it.
mod activity;
mod nvidia_compiler;
mod task;
mod torch_build;

pub(crate) mod allocator_grammar;
mod cache_folder;
mod host_compiler;

mod allocator;
mod arch_list;
mod interfaces;
mod libcuda;
mod ptxas;
mod several_gpus;
mod toolkit;

mod extension;
mod triton;

pub(super) use activity::{Activity, ExpectedActivity};

use self::torch_build::TorchBuild;
use super::installation::Installation;
use super::package::Package;
use crate::model::Problem;
use crate::needs::{Needs, Setting};

/// Works out what the `expected` activities need, in an installation whose `packages` the program imports.
pub(super) fn read(
    expected: &[ExpectedActivity],
    installation: &Installation,
    packages: &[Package],
    setting: &Setting<'_>,
) -> Needs {
    let imports_torch = packages.iter().any(|package| package.name == "torch");
    if expected.is_empty() && !imports_torch {
        return Needs::default();
    }
    let torch = TorchBuild::find(installation);
    let mut needs = match &torch {
        Some(torch) if imports_torch => allocator::read(installation, torch),
        _ => Needs::default(),
    };
    // Triton for Windows brings its own compiler, and torch has no NCCL there.
    let is_windows_python = installation.interpreter.path.extension().is_some_and(|suffix| suffix == "exe");
    if installation.system.os() == "linux" && !is_windows_python {
        for expected in surest_of_each(expected) {
            let mut found = read_activity(expected, installation, torch.as_ref(), packages, setting);
            if !expected.is_certain {
                found.make_optional();
            }
            found.problems.retain(|problem| !is_reported(problem, &needs));
            needs.absorb(found);
        }
    }
    needs
}

/// Keeps one sign of each activity, a certain one if there is one. The certain activities come first.
fn surest_of_each(expected: &[ExpectedActivity]) -> Vec<&ExpectedActivity> {
    let mut surest: Vec<&ExpectedActivity> = expected.iter().collect();
    surest.sort_by_key(|expected| (expected.activity, !expected.is_certain));
    surest.dedup_by_key(|expected| expected.activity);
    surest.sort_by_key(|expected| !expected.is_certain);
    surest
}

/// Works out what one activity needs, as if it were certain.
fn read_activity(
    expected: &ExpectedActivity,
    installation: &Installation,
    torch: Option<&TorchBuild>,
    packages: &[Package],
    setting: &Setting<'_>,
) -> Needs {
    let reason = &expected.reason;
    let build = |kind| {
        torch.map(|torch| extension::read(installation, reason, torch, kind, packages)).unwrap_or_default()
    };
    match expected.activity {
        Activity::CompilesWithTriton => triton::read_direct_use(installation, reason, torch, setting),
        Activity::CallsTorchCompile => torch
            .map(|torch| triton::read_torch_compile(installation, reason, torch, setting))
            .unwrap_or_default(),
        Activity::BuildsCppExtension => build(extension::Kind::Cpp),
        Activity::BuildsCudaExtension => build(extension::Kind::Gpu),
        Activity::BuildsCudaPackage => build(extension::Kind::GpuPackage),
        Activity::UsesNccl => interfaces::read_for_nccl(installation, reason),
        Activity::UsesGloo => interfaces::read_for_gloo(installation, reason),
        Activity::SpansGpus => several_gpus::read(installation, reason, packages),
    }
}

/// Tells whether an earlier activity already lacks the same thing, at least as gravely.
fn is_reported(problem: &Problem, needs: &Needs) -> bool {
    needs.problems.iter().any(|earlier| earlier.rule == problem.rule && earlier.impact >= problem.impact)
}
