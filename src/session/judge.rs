//! Judging this machine: probe what the profiles name, verify, try again, and explain.

use std::time::{Duration, Instant};

use super::plan::Plan;
use super::prober::Prober;
use super::verify;
use crate::eval::{JudgedMachine, Outcome};
use crate::model::{Dependency, Inventory, Snapshot, Status};
use crate::profile::Requirement;
use crate::question::Question;
use crate::render::reasons;

// `--wait` doubles its pause after each try, from the first pause up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// One run's dealings with the drivers of this machine.
pub(crate) struct Session<'q> {
    pub prober: Prober,
    pub plan: Plan,
    pub(super) questions: &'q [Question],
    /// Whether to run test kernels on the devices that pass, and the trials of the targets.
    verify: bool,
}

impl<'q> Session<'q> {
    pub fn new(mut prober: Prober, questions: &'q [Question], verify: bool) -> Self {
        prober.adjust(Question::adjustments_of(questions));
        Self { prober, plan: Plan::for_questions(questions), questions, verify }
    }

    /// Probes the machine and judges it. Gathering evidence takes time, so it is done only if the verdict depends
    /// on it, or if devices are missing and `needs_causes` says that the caller wants to know why.
    pub fn judge(&mut self, needs_causes: impl FnOnce(&JudgedMachine) -> bool) -> JudgedMachine {
        let questions = self.questions;
        let mut judged = JudgedMachine::decided(self.probe(&self.plan.clone()), questions);
        if let Some(wider) = self.plan_for_other_builds(&judged) {
            judged = JudgedMachine::decided(self.probe(&wider), questions);
        }
        let lacks_evidence =
            |judged: &JudgedMachine| judged.snapshot.evidence.is_none() && judged.lacks_devices();
        if lacks_evidence(&judged) && questions.iter().any(depends_on_vendors_if_devices_are_missing) {
            self.prober.gather_evidence(&mut judged.snapshot);
            judged = JudgedMachine::decided(judged.snapshot, questions);
        }
        if self.verify {
            verify::run_kernels(&mut self.prober, questions, &mut judged);
            verify::run_trials(&mut self.prober, questions, &mut judged);
            judged = JudgedMachine::decided(judged.snapshot, questions);
        }
        if lacks_evidence(&judged) && needs_causes(&judged) {
            self.prober.gather_evidence(&mut judged.snapshot);
        }
        judged.explained(questions)
    }

    fn probe(&mut self, plan: &Plan) -> Snapshot {
        let mut snapshot = self.prober.probe(plan);
        if self.questions.iter().any(depends_on_vendors) {
            self.prober.gather_evidence(&mut snapshot);
        }
        snapshot
    }

    /// Plans to ask the other vendor's driver too, if Python packages fail and the drivers that were asked have no GPU. A
    /// fix may then take a build for that vendor. A driver that has crashed or hung is not asked again.
    fn plan_for_other_builds(&self, judged: &JudgedMachine) -> Option<Plan> {
        let snapshot = &judged.snapshot;
        let has_stack =
            self.questions.iter().flat_map(Question::needs).any(|needs| !needs.menders.is_empty());
        let has_nothing = |inventory: &Inventory| {
            inventory.devices().next().is_none()
                && !matches!(inventory.status, Status::Crashed | Status::Timeout)
        };
        if !has_stack || judged.outcome() == Outcome::Pass || !snapshot.backends.iter().all(has_nothing) {
            return None;
        }
        let mut plan = self.plan.clone();
        plan.add_choice_of_builds();
        (plan.backends.len() > self.plan.backends.len()).then_some(plan)
    }

    /// Tries until every profile passes or `wait` is over. `announce` is told each new reason to wait.
    pub fn judge_within(&mut self, wait: Duration, announce: fn(&str)) -> JudgedMachine {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut last_announced = String::new();
        loop {
            let judged = self.judge(|_| true);
            let left = wait.saturating_sub(started.elapsed());
            if left.is_zero() {
                return judged;
            }
            let Some(unmet) = judged.verdicts.iter().find(|verdict| !verdict.passed()) else { return judged };
            let reason = reasons(unmet).join("; ");
            if reason != last_announced {
                announce(&format!("waiting ({:.0} s left): {reason}", left.as_secs_f64()));
                last_announced = reason;
            }
            std::thread::sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 2);
            self.prober.reap();
        }
    }
}

/// Whether a finding depends on which vendors' GPUs are on the bus, which only the evidence tells.
fn depends_on_vendors(question: &Question) -> bool {
    let mut problems = question.needs().flat_map(|needs| &needs.problems);
    problems.any(|problem| matches!(problem.depends_on, Some(Dependency::GpuOfVendor { .. })))
}

/// Whether a finding depends on the GPUs that the machine has, in the case that a driver lists too few devices.
fn depends_on_vendors_if_devices_are_missing(question: &Question) -> bool {
    let brings_runtime = |requirement: &Requirement| {
        requirement.bundled_runtime || question.bundled_runtime(requirement).is_some()
    };
    question.needs().flat_map(|needs| &needs.devices).any(|need| need.advice_on_other_vendors_gpu.is_some())
        || question.requirements().iter().any(brings_runtime)
}
