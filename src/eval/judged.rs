//! One machine, with a verdict for each profile.

use jiff::Timestamp;

use super::machine::{evaluate, without_causes};
use super::unavailable::Unavailable;
use super::verdict::{Outcome, Verdict};
use super::{advice, causes};
use crate::model::Snapshot;
use crate::profile::Profile;

pub(crate) struct JudgedMachine {
    pub name: String,
    pub snapshot: Snapshot,
    pub verdicts: Vec<Verdict>,
    /// Why no rule was applied, if none was.
    pub unavailable: Option<Unavailable>,
}

impl JudgedMachine {
    pub fn new(name: String, snapshot: Snapshot, profiles: &[Profile]) -> Self {
        Self {
            verdicts: profiles.iter().map(|profile| evaluate(profile, &snapshot)).collect(),
            name,
            snapshot,
            unavailable: None,
        }
    }

    /// To be completed by [`Self::add_causes`], once the snapshot has its evidence.
    pub fn without_causes(snapshot: Snapshot, profiles: &[Profile]) -> Self {
        let verdicts = profiles.iter().map(|profile| without_causes(profile, &snapshot)).collect();
        Self { name: snapshot.machine.clone().unwrap_or_default(), snapshot, verdicts, unavailable: None }
    }

    pub fn add_causes(&mut self, profiles: &[Profile]) {
        for (profile, verdict) in profiles.iter().zip(&mut self.verdicts) {
            causes::add(profile, &self.snapshot, verdict);
        }
    }

    /// For profiles that must all pass: a device gets the one step that meets them all.
    pub fn with_joint_advice(mut self) -> Self {
        if self.verdicts.len() > 1 {
            advice::reconcile(&mut self.verdicts);
            self.verdicts.iter_mut().for_each(|verdict| advice::write_hints(&self.snapshot, verdict));
        }
        self
    }

    /// Whether a verdict suffers from missing drivers or devices, which evidence could explain.
    pub fn lacks_devices(&self) -> bool {
        let unmet = self.verdicts.iter().filter(|verdict| !verdict.passed());
        unmet.flat_map(|verdict| &verdict.backends).any(|backend| backend.wants_more_devices)
    }

    /// Of the snapshot only the date is kept, so that no report shows outdated devices.
    pub fn unavailable(
        name: String,
        taken_at: Option<Timestamp>,
        why: Unavailable,
        profiles: &[Profile],
    ) -> Self {
        let verdicts = profiles.iter().map(|profile| why.verdict(profile)).collect();
        Self { name, snapshot: Snapshot { taken_at, ..Snapshot::empty() }, verdicts, unavailable: Some(why) }
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::worst(self.verdicts.iter().map(|verdict| verdict.outcome))
    }
}
