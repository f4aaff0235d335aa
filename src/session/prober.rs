//! The live machine to a snapshot. Drivers are loaded only in child processes, with a deadline.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::jobs::{Job, RELEASE};
use super::plan::Plan;
use crate::backend::probe::{Attempt, Probed, Request, Variables};
use crate::backend::{self, BACKENDS, Backend};
use crate::host::facts as host;
use crate::model::{DriverError, Inventory, MachineRemark, Snapshot, Status};
use crate::text::counted;
use crate::worker::{Answer, Ending, Task, Workers, os};

/// Each wait for a driver takes at most one timeout, and a whole probe less than two: a second
/// round of children ends at this many timeouts from the start, and the search for evidence at the next.
const SECOND_ROUND_END: f64 = 1.8;
const EVIDENCE_END: f64 = 1.9;

pub(crate) struct Prober {
    workers: Workers,
    timeout: Duration,
    started: Instant,
    /// First-round answers that [`Self::wake`] got ahead of time, and how long that took.
    early: Vec<(&'static Backend, Request, Answer)>,
    time_awake: Duration,
}

impl Prober {
    /// `worker` is the program that the children run: one whose `main` calls `serve_if_worker` first.
    /// `announce` is told what is being waited for, once that has taken a second.
    pub fn new(worker: PathBuf, timeout: Duration, announce: fn(&str)) -> Self {
        let mut workers = Workers::new(worker, announce);
        let misleading = BACKENDS.iter().flat_map(|backend| backend.probe.traces().misleading_variables);
        workers.environment.extend(misleading.map(|name| (*name, None)));
        Self { workers, timeout, started: Instant::now(), early: Vec::new(), time_awake: Duration::ZERO }
    }

    /// What the worker says that it is, or else what became of it.
    pub fn release_of_worker(&mut self) -> Result<String, String> {
        let answer = self.alone(Task::new(&Job::Release, "the worker".to_owned()));
        answer.ending.fault().map_or(Ok(answer.last.unwrap_or_default()), Err)
    }

    /// Does the first round for a plan that is still a guess. The next probe takes over what it can use.
    pub(super) fn wake(&mut self, plan: &Plan) {
        let answers = self.first_round(plan);
        let asked = plan.backends.iter().zip(answers);
        self.early = asked.map(|((backend, request), answer)| (*backend, request.clone(), answer)).collect();
        self.time_awake = self.started.elapsed();
    }

    fn first_round(&mut self, plan: &Plan) -> Vec<Answer> {
        let now = Instant::now();
        self.started = now.checked_sub(std::mem::take(&mut self.time_awake)).unwrap_or(now);
        let (mut early, mut tasks) = (std::mem::take(&mut self.early), Vec::new());
        let mut start = |(backend, request): &(&Backend, Request)| {
            let covers = |own: &Request| own.facts.is_superset(&request.facts) && own.links >= request.links;
            if let Some(at) = early.iter().position(|(own, asked, _)| own == backend && covers(asked)) {
                return Some(early.remove(at).2);
            }
            let job = Job::Inventory(backend.key.to_owned(), backend.probe.first_request(request));
            tasks.push(Task::new(&job, format!("the {} driver", backend.title)));
            None
        };
        let known: Vec<Option<Answer>> = plan.backends.iter().map(&mut start).collect();
        let mut fresh = self.workers.run(tasks, self.time_until(SECOND_ROUND_END)).into_iter();
        known.into_iter().filter_map(|answer| answer.or_else(|| fresh.next())).collect()
    }

    pub fn probe(&mut self, plan: &Plan) -> Snapshot {
        let answers = self.first_round(plan);
        let mut snapshot = Snapshot {
            machine: Some(host::name()),
            taken_at: jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).ok(),
            probed_by: Some(RELEASE.to_owned()),
            host: host::read(&plan.host),
            ..Snapshot::empty()
        };
        for ((backend, request), answer) in plan.backends.iter().zip(answers) {
            let mut inventory = inventory_of(backend, &answer);
            // The remark is what reports show, and all that an older reader of the snapshot sees.
            snapshot.remarks.extend(inventory.describe_late_fault(backend.title).map(MachineRemark::from));
            let late_fault = inventory.late_fault.take();
            if let Some(lack) = lack_of_resources(&inventory, &answer.ending) {
                // To older readers of the snapshot, `crashed` means unknown too.
                inventory = Inventory::failed(backend.key, Status::Crashed, DriverError::message(lack));
                inventory.complete = false;
                inventory.evidence.out_of_resources = true;
            } else {
                let retry = &mut |attempts| self.attempt(backend, attempts);
                let remarks = backend.probe.follow_up(request, &mut inventory, retry);
                snapshot.remarks.extend(remarks.into_iter().map(MachineRemark::from));
            }
            snapshot.backends.push(Inventory { late_fault, ..inventory });
        }
        backend::derive(&mut snapshot);
        snapshot
    }

    /// Every fact but the bulky ones, and the evidence for causes.
    pub fn snapshot(&mut self) -> Snapshot {
        self.probe_with_evidence(&Plan::everything(false))
    }

    pub fn probe_with_evidence(&mut self, plan: &Plan) -> Snapshot {
        let mut snapshot = self.probe(plan);
        self.gather_evidence(&mut snapshot);
        snapshot
    }

    /// Variables under which the backend's drivers were seen to list only the `kept` devices.
    pub(super) fn restriction(
        &mut self,
        backend: &Backend,
        inventory: &Inventory,
        kept: &[(usize, usize)],
    ) -> Option<Variables> {
        backend.probe.restriction(inventory, kept, &mut |attempts| {
            self.started = Instant::now();
            self.attempt(backend, attempts)
        })
    }

    fn attempt(&mut self, backend: &Backend, attempts: Vec<Attempt>) -> Vec<(Inventory, Ending)> {
        let task = |Attempt { request, subject, environment }| {
            let mut task = Task::new(&Job::Inventory(backend.key.to_owned(), request), subject);
            task.environment = environment;
            task
        };
        let answers = self.second_round(attempts.into_iter().map(task).collect());
        answers.into_iter().map(|answer| (inventory_of(backend, &answer), answer.ending)).collect()
    }

    pub(super) fn second_round(&mut self, tasks: Vec<Task>) -> Vec<Answer> {
        self.workers.run(tasks, self.time_until(SECOND_ROUND_END))
    }

    /// With a whole timeout of its own.
    pub(super) fn alone(&mut self, task: Task) -> Answer {
        self.workers.run(vec![task], self.timeout).remove(0)
    }

    /// Adds what the system shows of GPUs and drivers. Opening a device node can hang, like a driver.
    pub(super) fn gather_evidence(&mut self, snapshot: &mut Snapshot) {
        let task = |inventory: &Inventory| {
            let Inventory { backend: key, status, platforms, evidence, .. } = inventory;
            let probed = Probed {
                status: *status,
                platforms: platforms.len(),
                has_evidence: !evidence.own.is_empty(),
            };
            let title = backend::find(key).map_or(*key, |backend| backend.title);
            Task::new(
                &Job::BackendEvidence((*key).to_owned(), probed),
                format!("the {title} driver's libraries"),
            )
        };
        let of_system = Task::new(&Job::SystemEvidence, "the GPU device nodes".to_owned());
        let tasks = [of_system].into_iter().chain(snapshot.backends.iter().map(task)).collect();
        let answers = self.workers.run(tasks, self.time_until(EVIDENCE_END));
        let mut parts = answers.iter().map(|answer| sent(answer).unwrap_or_else(Snapshot::empty));
        snapshot.evidence = parts.next().and_then(|part| part.evidence);
        // It is all that is known of the bus there.
        if let Some(vendors) = cfg!(windows).then(host::gpu_vendors).flatten() {
            snapshot.host.set("gpu_vendors", vendors);
        }
        for (inventory, mut part) in snapshot.backends.iter_mut().zip(parts) {
            inventory
                .evidence
                .own
                .extend(part.backends.pop().map(|sent| sent.evidence.own).unwrap_or_default());
            if let Some((system, sent)) = snapshot.evidence.as_mut().zip(part.evidence) {
                Arc::make_mut(system).own.extend(sent.own.clone());
            }
        }
    }

    /// Probes from now on see what a program would see with this variable set.
    pub(super) fn set_variable(&mut self, name: &'static str, value: &str) {
        self.workers.environment.push((name, Some(value.to_owned())));
    }

    /// Waits out the children's teardown, for a caller that is about to become another program.
    pub fn reap(&mut self) {
        self.workers.reap(self.timeout);
    }

    fn time_until(&self, timeouts: f64) -> Duration {
        self.timeout.mul_f64(timeouts).saturating_sub(self.started.elapsed()).min(self.timeout)
    }
}

/// Why a probe that found less than working drivers and their devices may have been no fault of theirs.
fn lack_of_resources(inventory: &Inventory, ending: &Ending) -> Option<String> {
    /// Margins: loading a library holds a file or two, and a running driver some for each GPU.
    const TO_LOAD: usize = 8;
    const TO_RUN: usize = 64;
    if let Ending::NotStarted(why) = ending {
        return Some(why.clone());
    }
    let works =
        inventory.devices().next().is_some() && inventory.platforms.iter().all(|own| own.error.is_none());
    let needed = match inventory.status {
        Status::Ok if works => return None,
        Status::Absent => TO_LOAD,
        _ => TO_RUN,
    };
    let spare = os::spare_files(needed);
    let error = inventory.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    (spare < needed).then(|| format!("only {} can be opened{error}", counted(spare, "more file")))
}

fn sent(answer: &Answer) -> Option<Snapshot> {
    Snapshot::from_json(answer.last.as_ref()?).ok()
}

/// A child that dies has already said what to report in that case: a `crashed` inventory
/// until the driver has answered, and the driver's answer from then on.
fn inventory_of(backend: &Backend, answer: &Answer) -> Inventory {
    let sent = sent(answer).and_then(|mut snapshot| snapshot.backends.pop());
    let mut inventory = sent.unwrap_or_else(|| Inventory::new(backend.key, Status::Crashed));
    let Some(fault) = answer.ending.fault() else { return inventory };
    if inventory.status == Status::Crashed {
        inventory.status =
            if matches!(answer.ending, Ending::Hung(_)) { Status::Timeout } else { Status::Crashed };
        inventory.error = Some(DriverError::message(format!("it {fault}")));
        inventory.complete = false;
    } else {
        inventory.late_fault = Some(fault);
    }
    inventory
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// The test harness is "someone else's process": it would not know what to do with a job.
    #[test]
    fn the_worker_can_be_another_program() {
        let worker = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/mocks/worker.sh").into();
        let mut plan = Plan::default();
        plan.add_backend(BACKENDS[0]);
        let snapshot = Prober::new(worker, Duration::from_secs(60), |_| {}).probe(&plan);
        assert_eq!(snapshot.backends[0].error.as_ref().unwrap().message, "answered by the mock worker");
    }
}
