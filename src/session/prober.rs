//! Makes a snapshot of the live machine. Drivers are loaded only in child processes, with a deadline.
//!
//! A probe has up to three rounds of children. The first asks each backend for its devices. The second does what
//! the answers call for, such as loading drivers singly after a crash. The last gathers evidence for a diagnosis.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::jobs::{Job, RELEASE};
use super::plan::Plan;
use crate::backend::probe::{Attempt, Probed, Request, Variables};
use crate::backend::{self, BACKENDS, Backend};
use crate::host::facts as host;
use crate::model::{DriverError, Inventory, MachineRemark, Snapshot, Status};
use crate::system::Adjustments;
use crate::text::counted;
use crate::worker::{Answer, Ending, Task, Workers, os};

/// The second round ends at this multiple of the timeout, counted from the probe's start. With
/// [`EVIDENCE_END`] that keeps a whole probe under twice the timeout, while no single wait for a
/// driver is longer than the timeout.
const SECOND_ROUND_END: f64 = 1.8;
/// The round for evidence ends at this multiple of the timeout, counted from the probe's start.
const EVIDENCE_END: f64 = 1.9;

/// Starts the children of a probe, and keeps them to their deadlines.
pub(crate) struct Prober {
    workers: Workers,
    timeout: Duration,
    /// When the current probe started. Its deadlines count from here.
    started: Instant,
    /// The answers that [`Self::probe_early`] got ahead of time.
    early_answers: Vec<EarlyAnswer>,
    /// How long those took, which counts towards the deadlines of the next probe.
    early_duration: Duration,
}

/// A first-round answer that waits for the probe which will use it.
struct EarlyAnswer {
    backend: &'static Backend,
    request: Request,
    answer: Answer,
}

impl EarlyAnswer {
    /// Whether it has all that `request` asks of `backend`.
    fn covers(&self, backend: &Backend, request: &Request) -> bool {
        self.backend == backend
            && self.request.facts.is_superset(&request.facts)
            && (self.request.links || !request.links)
    }
}

impl Prober {
    /// Makes a prober. `worker` is the program that the children run: one whose `main` calls `serve_if_worker` first.
    /// `announce` is told what is being waited for, once that has taken a second.
    pub fn new(worker: PathBuf, timeout: Duration, announce: fn(&str)) -> Self {
        let mut workers = Workers::new(worker, announce);
        // These variables would make a child load another library than programs do, so unset them.
        let misleading = BACKENDS.iter().flat_map(|backend| backend.probe.traces().misleading_variables);
        workers.environment.extend(misleading.map(|name| (*name, None)));
        Self {
            workers,
            timeout,
            started: Instant::now(),
            early_answers: Vec::new(),
            early_duration: Duration::ZERO,
        }
    }

    /// Asks the worker which release of gpugate it is. The error says how it crashed or hung instead.
    pub fn release_of_worker(&mut self) -> Result<String, String> {
        let answer = self.run_alone(Task::new(&Job::Release, "the worker".to_owned()));
        match answer.ending.fault() {
            Some(fault) => Err(fault),
            None => Ok(answer.last.unwrap_or_default()),
        }
    }

    /// Runs the first round early, so that the drivers start up while a program's files are still
    /// being read. `plan` is a guess at what the program needs. The next probe reuses each answer
    /// that covers its own request.
    pub(super) fn probe_early(&mut self, plan: &Plan) {
        let answers = plan.backends.iter().cloned().zip(self.first_round(plan));
        self.early_answers =
            answers.map(|((backend, request), answer)| EarlyAnswer { backend, request, answer }).collect();
        self.early_duration = self.started.elapsed();
    }

    /// Gets an answer for each backend of `plan`, in its order: an early one if that will do, or else a new child's.
    fn first_round(&mut self, plan: &Plan) -> Vec<Answer> {
        let now = Instant::now();
        self.started = now.checked_sub(std::mem::take(&mut self.early_duration)).unwrap_or(now);
        let mut early_answers = std::mem::take(&mut self.early_answers);
        // `reused_answers` has an entry for each backend. Each `None` in it has a task, whose answer takes its place.
        let (mut reused_answers, mut tasks) = (Vec::new(), Vec::new());
        for (backend, request) in &plan.backends {
            let position = early_answers.iter().position(|early| early.covers(backend, request));
            if position.is_none() {
                let job = Job::Inventory(backend.key.to_owned(), backend.probe.first_request(request));
                tasks.push(Task::new(&job, format!("the {} driver", backend.title)));
            }
            reused_answers.push(position.map(|position| early_answers.remove(position).answer));
        }
        let mut new_answers = self.workers.run(tasks, self.time_until(SECOND_ROUND_END)).into_iter();
        reused_answers.into_iter().filter_map(|answer| answer.or_else(|| new_answers.next())).collect()
    }

    /// Reads the facts that `plan` names. The snapshot has no evidence about the system yet.
    pub fn probe(&mut self, plan: &Plan) -> Snapshot {
        let answers = self.first_round(plan);
        let mut snapshot = Snapshot {
            machine: Some(host::name()),
            taken_at: jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).ok(),
            probed_by: Some(RELEASE.to_owned()),
            host: host::read(&plan.host),
            has_variables_of_command: !self.workers.adjustments.variables.is_empty(),
            ..Snapshot::empty()
        };
        for ((backend, request), answer) in plan.backends.iter().zip(answers) {
            let mut inventory = read_inventory(backend, &answer);
            // A late fault is a crash or hang after the driver has answered. It is also recorded as
            // a remark, which is what reports show and all that older releases read of it.
            snapshot.remarks.extend(inventory.describe_late_fault(backend.title).map(MachineRemark::from));
            let late_fault = inventory.late_fault.take();
            if let Some(lack) = describe_lack_of_resources(&inventory, &answer.ending) {
                // The driver's state is unknown. Older releases do not read `out_of_resources`, but
                // they also take the status `crashed` to mean unknown.
                inventory = Inventory::failed(backend.key, Status::Crashed, DriverError::message(lack));
                inventory.complete = false;
                inventory.evidence.out_of_resources = true;
            } else {
                let retry = &mut |attempts| self.run_attempts(backend, attempts);
                if matches!(inventory.status, Status::Crashed | Status::Timeout) {
                    backend.probe.find_culprits(request, &answer.ending, &mut inventory, retry);
                }
                let remarks = backend.probe.follow_up(request, &mut inventory, retry);
                snapshot.remarks.extend(remarks.into_iter().map(MachineRemark::from));
            }
            snapshot.backends.push(Inventory { late_fault, ..inventory });
        }
        backend::derive(&mut snapshot);
        snapshot
    }

    /// Reads every fact except the very large ones, and the evidence for diagnosing failures.
    pub fn snapshot(&mut self) -> Snapshot {
        let is_full = false;
        self.probe_with_evidence(&Plan::everything(is_full))
    }

    /// Reads the facts that `plan` names, and the evidence for diagnosing failures.
    pub fn probe_with_evidence(&mut self, plan: &Plan) -> Snapshot {
        let mut snapshot = self.probe(plan);
        self.gather_evidence(&mut snapshot);
        snapshot
    }

    /// Looks for environment variables under which the backend's drivers list only the `kept` devices, each of
    /// which is a platform's position and a device's. Every attempt has fresh deadlines.
    pub(super) fn restriction(
        &mut self,
        backend: &Backend,
        inventory: &Inventory,
        kept: &[(usize, usize)],
    ) -> Option<Variables> {
        backend.probe.restriction(inventory, kept, &mut |attempts| {
            self.started = Instant::now();
            self.run_attempts(backend, attempts)
        })
    }

    /// Lists the backend's devices again for each attempt, side by side and under that attempt's variables.
    fn run_attempts(&mut self, backend: &Backend, attempts: Vec<Attempt>) -> Vec<(Inventory, Ending)> {
        let task = |Attempt { request, subject, environment }| {
            let mut task = Task::new(&Job::Inventory(backend.key.to_owned(), request), subject);
            task.environment = environment;
            task
        };
        let answers = self.second_round(attempts.into_iter().map(task).collect());
        answers.into_iter().map(|answer| (read_inventory(backend, &answer), answer.ending)).collect()
    }

    /// Runs `tasks` side by side, in the time that is left for the second round.
    pub(super) fn second_round(&mut self, tasks: Vec<Task>) -> Vec<Answer> {
        self.workers.run(tasks, self.time_until(SECOND_ROUND_END))
    }

    /// Runs one task by itself, with a whole timeout of its own.
    pub(super) fn run_alone(&mut self, task: Task) -> Answer {
        self.workers.run(vec![task], self.timeout).remove(0)
    }

    /// Runs `tasks` that keep a processor busy side by side. They get one timeout if each has a processor to itself,
    /// two if two have to share one, and so on.
    pub(super) fn run_together(&mut self, tasks: Vec<Task>) -> Vec<Answer> {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let tasks_per_processor = tasks.len().div_ceil(processors);
        self.workers.run(tasks, self.timeout.mul_f64(tasks_per_processor as f64))
    }

    /// Adds what the system shows of GPUs and drivers. Opening a device node can hang, like a driver.
    pub fn gather_evidence(&mut self, snapshot: &mut Snapshot) {
        let system_task = Task::new(&Job::SystemEvidence, "the GPU device nodes".to_owned());
        let tasks = [system_task].into_iter().chain(snapshot.backends.iter().map(evidence_task)).collect();
        let answers = self.workers.run(tasks, self.time_until(EVIDENCE_END));
        let mut parts = answers.iter().map(|answer| last_snapshot(answer).unwrap_or_else(Snapshot::empty));
        // The first answer is the system's. One for each backend follows, in the snapshot's order.
        snapshot.evidence = parts.next().and_then(|part| part.evidence);
        // On Windows the vendors are all that is known of the bus.
        if cfg!(windows)
            && let Some(vendors) = host::gpu_vendors()
        {
            snapshot.host.set("gpu_vendors", vendors);
        }
        for (inventory, mut part) in snapshot.backends.iter_mut().zip(parts) {
            if let Some(sent) = part.backends.pop() {
                inventory.evidence.specific.extend(sent.evidence.specific);
            }
            if let Some((system, sent)) = snapshot.evidence.as_mut().zip(part.evidence) {
                Arc::make_mut(system).specific.extend(sent.specific.clone());
            }
        }
    }

    /// Has all later children start as a command's program does. What was asked in another way is forgotten.
    pub(super) fn adjust(&mut self, adjustments: Adjustments) {
        if self.workers.adjustments != adjustments {
            self.early_answers.clear();
            self.workers.adjustments = adjustments;
        }
    }

    /// Sets a variable for all later children, so that they see what a program would see with it.
    pub(super) fn set_variable(&mut self, name: &'static str, value: &str) {
        self.workers.environment.push((name, Some(value.to_owned())));
    }

    /// Waits up to one timeout for the killed children to exit. It is for a caller that is about to
    /// replace this process with another program.
    pub fn reap(&mut self) {
        self.workers.reap(self.timeout);
    }

    /// Returns how long a round may take, if it has to end this many `timeouts` after the probe's start. That is never
    /// more than one timeout.
    fn time_until(&self, timeouts: f64) -> Duration {
        self.timeout.mul_f64(timeouts).saturating_sub(self.started.elapsed()).min(self.timeout)
    }
}

/// Makes the task that gathers the evidence of one backend.
fn evidence_task(inventory: &Inventory) -> Task {
    let Inventory { backend: key, status, platforms, evidence, .. } = inventory;
    let probed =
        Probed { status: *status, platforms: platforms.len(), has_evidence: !evidence.specific.is_empty() };
    let title = backend::find(key).map_or(*key, |backend| backend.title);
    Task::new(&Job::BackendEvidence((*key).to_owned(), probed), format!("the {title} driver's libraries"))
}

/// Says which resource the probe lacked, such as processes or open files, if that may be why it found no
/// working driver.
fn describe_lack_of_resources(inventory: &Inventory, ending: &Ending) -> Option<String> {
    /// Loading a library holds a file or two. Both numbers leave a margin.
    const FILES_TO_LOAD: usize = 8;
    /// A running driver holds some files for each GPU.
    const FILES_TO_RUN: usize = 64;
    if let Ending::NotStarted(reason) = ending {
        return Some(reason.clone());
    }
    let works = inventory.devices().next().is_some()
        && inventory.platforms.iter().all(|platform| platform.error.is_none());
    let needed = match inventory.status {
        Status::Ok if works => return None,
        Status::Absent => FILES_TO_LOAD,
        _ => FILES_TO_RUN,
    };
    let spare = os::spare_files(needed);
    let error = inventory.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    (spare < needed).then(|| format!("only {} can be opened{error}", counted(spare, "more file")))
}

/// Parses the last snapshot that a child sent, if it sent one.
fn last_snapshot(answer: &Answer) -> Option<Snapshot> {
    Snapshot::from_json(answer.last.as_ref()?).ok()
}

/// Takes the inventory from a child's answer, and adds how the child ended if it crashed or hung.
///
/// A child sends its results as it goes, so its last message stands if it dies. That message is a
/// `crashed` inventory until the driver has answered, and the driver's answer from then on.
fn read_inventory(backend: &Backend, answer: &Answer) -> Inventory {
    let sent = last_snapshot(answer).and_then(|mut snapshot| snapshot.backends.pop());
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

    /// The test binary cannot serve as a worker, like any program that only uses the library.
    #[test]
    fn the_worker_can_be_another_program() {
        let worker = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/mocks/worker.sh").into();
        let mut plan = Plan::default();
        plan.add_backend(BACKENDS[0]);
        let snapshot = Prober::new(worker, Duration::from_secs(60), |_| {}).probe(&plan);
        assert_eq!(snapshot.backends[0].error.as_ref().unwrap().message, "answered by the mock worker");
    }
}
