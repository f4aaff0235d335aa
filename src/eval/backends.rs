//! The verdict on one backend. Usually that is the verdict on its devices, but a machine may have no use for the
//! backend, or a program may bring the runtime that the machine lacks.

use std::path::Path;

use super::devices;
use super::judge::Judge;
use super::vendors::{has_devices, lacks_gpu_of};
use super::verdict::{BackendVerdict, Finding, FindingKind, Outcome};
use crate::model::{Fix, Inventory, Status, TrialResult};
use crate::needs::{DeviceNeed, TargetKind};
use crate::profile::{Requirement, Rule};

/// Judges the backend that `requirement` is about.
pub(super) fn judge(judge: &Judge<'_>, requirement: &Requirement) -> BackendVerdict {
    let by_devices = devices::judge(judge, requirement, judge.snapshot.inventory(requirement.backend.key));
    if is_for_other_machines(judge, requirement) {
        skipped(requirement, by_devices)
    } else if relies_on_bundled_runtime(judge, requirement) {
        with_bundled_runtime(judge, requirement, by_devices)
    } else {
        by_devices
    }
}

/// Whether a binary has code for the GPUs of two vendors, and the machine has GPUs only of the other vendor.
/// It is then to be expected that this backend's code does not run.
fn is_for_other_machines(judge: &Judge<'_>, requirement: &Requirement) -> bool {
    let is_guessed_vendor = |requirement: &Requirement| {
        requirement.is_guessed && !requirement.required && requirement.backend.outline.vendor.is_some()
    };
    let has_its_gpus = |requirement: &Requirement| has_devices(requirement.backend, judge.snapshot);
    is_guessed_vendor(requirement)
        && !has_its_gpus(requirement)
        && judge.question.requirements().iter().any(|other| is_guessed_vendor(other) && has_its_gpus(other))
}

/// Turns the verdict on a backend's devices into one that says the backend was skipped.
fn skipped(requirement: &Requirement, by_devices: BackendVerdict) -> BackendVerdict {
    let title = requirement.backend.title;
    let message = format!("the {title} code is not judged: the machine has another vendor's GPUs");
    let note = Finding {
        outcome: Outcome::Skipped,
        target: Some(TargetKind::Binary),
        ..Finding::note(requirement.id_of("build"), message)
    };
    BackendVerdict {
        outcome: Outcome::Skipped,
        findings: vec![note],
        wants_more_devices: false,
        ..by_devices
    }
}

/// Whether the machine has no runtime for the probe to ask, may have the GPU, and the program brings a runtime.
/// The probe does not load that copy, since it is one of the files that are being judged.
fn relies_on_bundled_runtime(judge: &Judge<'_>, requirement: &Requirement) -> bool {
    let (backend, snapshot) = (requirement.backend, judge.snapshot);
    snapshot.inventory(backend.key).is_some_and(|inventory| inventory.status == Status::Absent)
        && !backend.outline.vendor.is_some_and(|vendor| lacks_gpu_of(vendor, snapshot))
        && (requirement.bundled_runtime || judge.question.bundled_runtime(requirement).is_some())
}

/// Judges a backend for a program that brings its own runtime. The machine's lack of one is then no failure, unless it
/// has no GPU that could pass. `without_runtime` is the verdict for a program that brings none.
fn with_bundled_runtime(
    judge: &Judge<'_>,
    requirement: &Requirement,
    without_runtime: BackendVerdict,
) -> BackendVerdict {
    let (id, title) = (requirement.id_of("driver"), requirement.backend.title);
    let runtime = judge.question.bundled_runtime(requirement);
    let place = runtime.as_ref().map(|path| format!(": {}", path.display())).unwrap_or_default();
    let message = format!("the machine has no {title} runtime to ask, and the program brings its own{place}");
    let finding = if has_run_on_gpu(judge, requirement) {
        Finding::note(id, message)
    } else if let Some(misses) = misses_under_any_runtime(judge, requirement) {
        return failure_under_any_runtime(title, misses, without_runtime);
    } else {
        Finding::new(id, Outcome::Unknown, message).with_fix(how_to_probe(judge, runtime.as_deref()))
    };
    let finding = Finding { kind: FindingKind::DriverStatus, origin: requirement.origin.clone(), ..finding };
    BackendVerdict { outcome: finding.outcome, findings: vec![finding], ..without_runtime }
}

fn how_to_probe(judge: &Judge<'_>, runtime: Option<&Path>) -> Fix {
    let Some(folder) = runtime.and_then(Path::parent) else {
        return "To have that copy probed, put its folder in LD_LIBRARY_PATH. Or install the runtime.".into();
    };
    let fix = Fix::from(format!("To have that copy probed, put {} in LD_LIBRARY_PATH.", folder.display()));
    if judge.question.trials().next().is_some() { fix.then("Or add --verify.") } else { fix }
}

/// Judges the devices that a runtime could list at best, going by what the kernel shows. If even those fail, returns
/// their failures. That list is empty if the kernel shows no GPU.
fn misses_under_any_runtime(judge: &Judge<'_>, requirement: &Requirement) -> Option<Vec<Finding>> {
    let backend = requirement.backend;
    let platform = (backend.libraries.user_runtime.as_ref()?.possible_devices)(judge.snapshot)?;
    let at_best = Inventory { platforms: vec![platform], ..Inventory::new(backend.key, Status::Ok) };
    let verdict = devices::judge(judge, requirement, Some(&at_best));
    if verdict.outcome != Outcome::Fail {
        return None;
    }
    let devices = verdict.platforms.into_iter().flat_map(|platform| platform.devices);
    Some(devices.flat_map(|device| device.findings).filter(Finding::fails).collect())
}

/// The verdict where no runtime would help. It gives the `misses` of the GPUs as the reason, if there are any.
fn failure_under_any_runtime(
    title: &str,
    misses: Vec<Finding>,
    without_runtime: BackendVerdict,
) -> BackendVerdict {
    if misses.is_empty() {
        return without_runtime;
    }
    let lead = format!("the machine has no {title} runtime, and the GPU that its kernel shows would not do");
    let findings =
        misses.into_iter().map(|miss| Finding { message: format!("{lead}: {}", miss.message), ..miss });
    BackendVerdict { findings: findings.collect(), wants_more_devices: false, ..without_runtime }
}

/// Whether `--verify` has run each package on a GPU, and nothing else is asked of one.
fn has_run_on_gpu(judge: &Judge<'_>, requirement: &Requirement) -> bool {
    let has_run = |need: &DeviceNeed| {
        let mut trials = judge.question.trials().filter(|trial| trial.settles.contains(&need.device_rule()));
        trials.any(|trial| judge.snapshot.trials.get(&trial.command()) == Some(&TrialResult::Passed))
    };
    let is_from_program_or_python = |rule: &Rule| rule.target.is_some_and(|kind| kind != TargetKind::Binary);
    let mut needs = judge.question.device_needs(requirement.backend).peekable();
    needs.peek().is_some()
        && needs.all(has_run)
        && requirement.rules.iter().all(is_from_program_or_python)
        && requirement.min_count <= 1
        && requirement.select.is_empty()
}
