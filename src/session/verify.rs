//! `--verify`: runs kernels on the devices that pass, and the trials of the targets, each in a child process.

use std::collections::BTreeSet;

use super::jobs::Job;
use super::prober::Prober;
use crate::backend::{self, Backend, DevicePlace, TestKernel};
use crate::eval::{BackendVerdict, JudgedMachine, Outcome};
use crate::model::{Device, Facts, Status, TrialResult, TrialResults};
use crate::needs::Trial;
use crate::profile::Requirement;
use crate::question::Question;
use crate::worker::{Answer, Ending, Task};

/// How many imports run side by side. A framework takes most of a gigabyte as it is imported.
const MOST_IMPORTS_AT_ONCE: usize = 8;

/// Runs the test kernels, and adds their results to the snapshot's devices. The verdicts are then out of date.
pub(super) fn run_kernels(prober: &mut Prober, questions: &[Question], judged: &mut JudgedMachine) {
    let verdicts = questions.iter().zip(&judged.verdicts);
    let judged_backends: Vec<(&Requirement, &BackendVerdict)> = verdicts
        .flat_map(|(question, verdict)| question.requirements().iter().zip(&verdict.backends))
        .collect();
    let (mut devices, mut tasks) = (Vec::new(), Vec::new());
    // After a crash the devices were listed by drivers loaded singly, so their positions would not hold in a new
    // process. Nothing can pass then anyway.
    for inventory in judged.snapshot.backends.iter_mut().filter(|inventory| inventory.status == Status::Ok) {
        let Some(backend) = backend::find(inventory.backend) else { continue };
        for (platform_index, platform) in inventory.platforms.iter_mut().enumerate() {
            for (device_index, device) in platform.devices.iter_mut().enumerate() {
                let requirements = judged_backends.iter().filter(|(requirement, verdict)| {
                    requirement.backend == backend
                        && verdict.platforms[platform_index].devices[device_index].wants_kernels
                });
                let requirements: Vec<&Requirement> =
                    requirements.map(|(requirement, _)| *requirement).collect();
                if !requirements.is_empty() {
                    let name = device.facts.text("name").map(str::to_owned);
                    let place = DevicePlace { platform: platform_index, device: device_index, name };
                    tasks.push(prepare_kernels(backend, place, device, &requirements));
                    devices.push(device);
                }
            }
        }
    }
    for (device, answer) in devices.into_iter().zip(prober.second_round(tasks)) {
        record_kernels(device, answer);
    }
}

/// Marks the kernels that apply to `device` as pending, and returns the task that runs them. `requirements` are those
/// that want the device tested.
fn prepare_kernels(
    backend: &Backend,
    place: DevicePlace,
    device: &mut Device,
    requirements: &[&Requirement],
) -> Task {
    let kernels = backend.probe.kernels();
    let chosen: Vec<usize> =
        (0..kernels.len()).filter(|index| applies(&kernels[*index], &device.facts, requirements)).collect();
    device.kernel_tests = chosen.iter().map(|index| kernels[*index].pending()).collect();
    let subject = format!("a test kernel on {}", place.name.as_deref().unwrap_or("a device"));
    Task::new(&Job::Kernels(backend.key.to_owned(), place, chosen), subject)
}

/// Tells whether to run a kernel on a device. One that tests a feature runs only if the device claims that feature and
/// a profile asks for it. Any other always runs.
fn applies(kernel: &TestKernel, device: &Facts, requirements: &[&Requirement]) -> bool {
    let Some(feature) = kernel.claims.first() else { return true };
    let asks_for_feature =
        |requirement: &&Requirement| requirement.asking_for(kernel.claims).next().is_some();
    device.flag(feature) == Some(true) && requirements.iter().any(asks_for_feature)
}

/// Stores what a child answered. The detail of a test that is still pending gets the reason why it did not finish.
fn record_kernels(device: &mut Device, answer: Answer) {
    if let Some(tests) = answer.last.and_then(|json| serde_json::from_str(&json).ok()) {
        device.kernel_tests = tests;
    }
    let fault = answer.ending.fault().unwrap_or_default();
    let culprit = if matches!(answer.ending, Ending::NotStarted(_)) { "its process" } else { "the driver" };
    for test in device.kernel_tests.iter_mut().filter(|test| test.passed.is_none()) {
        test.detail += &format!(" did not finish: {culprit} {fault}");
    }
}

/// Runs the trials of each question that has not failed, and adds their results to the snapshot. The verdicts are
/// then out of date.
pub(super) fn run_trials(prober: &mut Prober, questions: &[Question], judged: &mut JudgedMachine) {
    let not_failed =
        questions.iter().zip(&judged.verdicts).filter(|(_, verdict)| verdict.outcome != Outcome::Fail);
    for trial in not_failed.flat_map(|(question, _)| question.trials()) {
        let command = trial.command();
        if judged.snapshot.trials.contains_key(&command) {
            continue;
        }
        // Trials run one at a time. Side by side they would compete for a GPU's memory, or for a GPU that admits only
        // one process.
        let answer = prober.run_alone(task_of(trial));
        judged.snapshot.trials.insert(command, result_of(&answer));
    }
}

/// Runs the trials of `questions` whose targets were read so that each trial is only an import. Those compute nothing on
/// a GPU, so they run side by side. An import that the files already show to fail is left out.
pub(crate) fn run_imports(prober: &mut Prober, questions: &[Question]) -> TrialResults {
    prober.adjust(Question::adjustments_of(questions));
    let mut trials: Vec<&Trial> = questions.iter().flat_map(Question::trials_worth_running).collect();
    // Several profiles may name one environment.
    let mut commands = BTreeSet::new();
    trials.retain(|trial| commands.insert(trial.command()));
    let mut results = TrialResults::new();
    for batch in trials.chunks(MOST_IMPORTS_AT_ONCE) {
        let answers = prober.run_together(batch.iter().copied().map(task_of).collect());
        results
            .extend(batch.iter().zip(answers).map(|(trial, answer)| (trial.command(), result_of(&answer))));
    }
    results
}

fn task_of(trial: &Trial) -> Task {
    Task::new(&Job::Trial(trial.command(), trial.variables.clone()), trial.subject())
}

/// Reads the result of a trial from a child's answer. It is undecided if the child crashed or ran out of time.
fn result_of(answer: &Answer) -> TrialResult {
    let sent = answer.last.as_deref().and_then(|json| serde_json::from_str(json).ok());
    sent.unwrap_or_else(|| TrialResult::Undecided(answer.ending.fault().unwrap_or_default()))
}
