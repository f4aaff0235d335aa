//! `--verify`: run kernels on the devices that pass, each device in a child process of its own.

use super::jobs::Job;
use super::prober::Prober;
use crate::backend::{self, DevicePlace, TestKernel};
use crate::eval::{BackendVerdict, JudgedMachine};
use crate::model::{Facts, Status};
use crate::profile::{Profile, Requirement};
use crate::worker::{Ending, Task};

/// Adds the results to the snapshot's devices. The verdicts are then out of date.
pub(super) fn verify(prober: &mut Prober, profiles: &[Profile], judged: &mut JudgedMachine) {
    let verdicts = profiles.iter().zip(&judged.verdicts);
    let judgements: Vec<(&Requirement, &BackendVerdict)> =
        verdicts.flat_map(|(profile, verdict)| profile.requirements.iter().zip(&verdict.backends)).collect();
    let (mut devices, mut tasks) = (Vec::new(), Vec::new());
    // After a crash the positions are those of drivers loaded singly, and nothing can pass anyway.
    for inventory in judged.snapshot.backends.iter_mut().filter(|inventory| inventory.status == Status::Ok) {
        let Some(backend) = backend::find(inventory.backend) else { continue };
        for (p, platform) in inventory.platforms.iter_mut().enumerate() {
            for (d, device) in platform.devices.iter_mut().enumerate() {
                let relying = judgements.iter().filter(|(requirement, verdict)| {
                    requirement.backend == backend && verdict.platforms[p].devices[d].wants_kernels
                });
                let relying: Vec<&Requirement> = relying.map(|(requirement, _)| *requirement).collect();
                if relying.is_empty() {
                    continue;
                }
                let kernels = backend.probe.kernels();
                let positions: Vec<usize> =
                    (0..kernels.len()).filter(|at| applies(&kernels[*at], &device.facts, &relying)).collect();
                device.kernel_tests = positions.iter().map(|at| kernels[*at].pending()).collect();
                let name = device.facts.text("name");
                let subject = format!("a test kernel on {}", name.unwrap_or("a device"));
                let place = DevicePlace { platform: p, device: d, name: name.map(str::to_owned) };
                tasks.push(Task::new(&Job::Kernels(backend.key.to_owned(), place, positions), subject));
                devices.push(device);
            }
        }
    }
    for (device, answer) in devices.into_iter().zip(prober.second_round(tasks)) {
        if let Some(tests) = answer.last.and_then(|json| serde_json::from_str(&json).ok()) {
            device.kernel_tests = tests;
        }
        let fault = answer.ending.fault().unwrap_or_default();
        let who = if matches!(answer.ending, Ending::NotStarted(_)) { "its process" } else { "the driver" };
        for test in device.kernel_tests.iter_mut().filter(|test| test.passed.is_none()) {
            test.detail += &format!(" did not finish: {who} {fault}");
        }
    }
}

/// A kernel that tests a feature runs only if the device claims it and a profile asks for it.
fn applies(kernel: &TestKernel, device: &Facts, relying: &[&Requirement]) -> bool {
    let asked_for =
        || relying.iter().any(|requirement| requirement.asking_for(kernel.claims).next().is_some());
    kernel.claims.first().is_none_or(|fact| device.flag(fact) == Some(true) && asked_for())
}
