//! Judging this machine: probe what the profiles name, verify, try again, and explain.

use std::time::{Duration, Instant};

use super::plan::Plan;
use super::prober::Prober;
use super::{trials, verify};
use crate::eval::JudgedMachine;
use crate::profile::Profile;
use crate::render::reasons;

/// `--wait` pauses twice as long after each try, between these bounds.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Session<'p> {
    pub prober: Prober,
    pub plan: Plan,
    pub(super) profiles: &'p [Profile],
    /// Run test kernels on the devices that pass.
    verify: bool,
}

impl<'p> Session<'p> {
    pub fn new(prober: Prober, profiles: &'p [Profile], verify: bool) -> Self {
        Self { prober, plan: Plan::for_profiles(profiles), profiles, verify }
    }

    /// Gathering evidence takes time, so it is done only if devices are missing and `needs_causes` agrees.
    pub fn judge(&mut self, needs_causes: impl FnOnce(&JudgedMachine) -> bool) -> JudgedMachine {
        let mut snapshot = self.prober.probe(&self.plan);
        if self.profiles.iter().any(Profile::asks_for_vendors) {
            self.prober.gather_evidence(&mut snapshot);
        }
        let mut judged = JudgedMachine::without_causes(snapshot, self.profiles);
        if judged.snapshot.evidence.is_none()
            && judged.lacks_devices()
            && self.profiles.iter().any(Profile::may_ask_for_vendors)
        {
            self.prober.gather_evidence(&mut judged.snapshot);
            judged = JudgedMachine::without_causes(judged.snapshot, self.profiles);
        }
        if self.verify {
            verify::verify(&mut self.prober, self.profiles, &mut judged);
            trials::run_all(&mut self.prober, self.profiles, &mut judged);
            judged = JudgedMachine::without_causes(judged.snapshot, self.profiles);
        }
        if judged.snapshot.evidence.is_none() && judged.lacks_devices() && needs_causes(&judged) {
            self.prober.gather_evidence(&mut judged.snapshot);
        }
        judged.add_causes(self.profiles);
        judged
    }

    /// Tries until every profile passes or `wait` is over. `announce` is told each new reason to wait.
    pub fn judge_within(&mut self, wait: Duration, announce: fn(&str)) -> JudgedMachine {
        let started = Instant::now();
        let (mut pause, mut shown) = (FIRST_PAUSE, String::new());
        loop {
            let judged = self.judge(|_| true).with_joint_advice();
            let left = wait.saturating_sub(started.elapsed());
            let Some(unmet) =
                judged.verdicts.iter().find(|verdict| !verdict.passed()).filter(|_| !left.is_zero())
            else {
                return judged;
            };
            let reason = reasons(unmet).join("; ");
            if reason != shown {
                announce(&format!("waiting ({:.0} s left): {reason}", left.as_secs_f64()));
                shown = reason;
            }
            std::thread::sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 2);
            self.prober.reap();
        }
    }
}
