//! Runs the stages of a verdict on a whole machine, for one question or several.

use std::borrow::Cow;

use jiff::Timestamp;

use super::judge::Judge;
use super::unavailable::Unavailable;
use super::verdict::{BackendVerdict, Outcome, Verdict};
use super::visible::as_commands_see;
use super::{advice, backends, causes, fixes, host, outcome, stacks, waivers};
use crate::model::Snapshot;
use crate::question::{Purpose, Question};

/// Judges one machine.
pub(crate) fn evaluate(question: &Question, snapshot: &Snapshot) -> Verdict {
    let snapshot = &*as_commands_see(std::slice::from_ref(question), Cow::Borrowed(snapshot));
    let mut verdicts = [decide(question, snapshot)];
    explain(std::slice::from_ref(question), snapshot, &mut verdicts);
    let [verdict] = verdicts;
    verdict
}

/// Gives a verdict its findings and all its outcomes. It has no hints or causes yet.
fn decide(question: &Question, snapshot: &Snapshot) -> Verdict {
    let judge = Judge::new(question, snapshot);
    let backends: Vec<BackendVerdict> =
        question.requirements().iter().map(|requirement| backends::judge(&judge, requirement)).collect();
    let mut findings = host::findings(&judge, &backends);
    let (outcome, summary) = outcome::of_machine(&judge, &findings, &backends);
    if outcome != Outcome::Pass {
        findings.extend(waivers::notes_on_idle_waivers(&judge, &findings, &backends));
    }
    Verdict { outcome, summary, findings, causes: Vec::new(), fixes: Vec::new(), backends }
}

/// Gives decided verdicts their hints and causes.
fn explain(questions: &[Question], snapshot: &Snapshot, verdicts: &mut [Verdict]) {
    // Where all must pass, a device gets the one driver that meets them all. Builds to choose from stand alone.
    if questions.iter().any(|question| question.options.purpose == Purpose::ChooseBuild) {
        verdicts.chunks_mut(1).for_each(advice::agree_on_drivers);
    } else {
        advice::agree_on_drivers(verdicts);
    }
    for (question, verdict) in questions.iter().zip(verdicts) {
        stacks::choose_builds(question, snapshot, verdict);
        advice::write_hints(snapshot, verdict);
        verdict.causes = causes::of_verdict(question, snapshot, verdict);
        verdict.fixes = fixes::of_verdict(verdict);
    }
}

/// One machine, with a verdict for each question.
pub(crate) struct JudgedMachine {
    pub name: String,
    pub snapshot: Snapshot,
    pub verdicts: Vec<Verdict>,
    /// Why no rule was applied, if none was.
    pub unavailable: Option<Unavailable>,
}

impl JudgedMachine {
    pub fn new(name: String, snapshot: Snapshot, questions: &[Question]) -> Self {
        let snapshot = as_commands_see(questions, Cow::Owned(snapshot)).into_owned();
        Self { name, ..Self::decided(snapshot, questions) }.explained(questions)
    }

    /// Judges a machine, but gives its verdicts no hints or causes yet. Causes follow from evidence, which is gathered
    /// from a live machine only if these verdicts call for it.
    pub fn decided(snapshot: Snapshot, questions: &[Question]) -> Self {
        let verdicts = questions.iter().map(|question| decide(question, &snapshot)).collect();
        Self { name: snapshot.machine.clone().unwrap_or_default(), snapshot, verdicts, unavailable: None }
    }

    /// Completes the result of [`Self::decided`], once the snapshot has its evidence.
    pub fn explained(mut self, questions: &[Question]) -> Self {
        explain(questions, &self.snapshot, &mut self.verdicts);
        self
    }

    /// A machine that cannot be judged. Only its snapshot's date is kept, so that no report shows outdated devices.
    pub fn unavailable(
        name: String,
        taken_at: Option<Timestamp>,
        why: Unavailable,
        questions: &[Question],
    ) -> Self {
        let verdicts = questions.iter().map(|question| why.verdict(question)).collect();
        Self { name, snapshot: Snapshot { taken_at, ..Snapshot::empty() }, verdicts, unavailable: Some(why) }
    }

    /// Whether a verdict suffers from missing drivers or devices, which evidence could explain.
    pub fn lacks_devices(&self) -> bool {
        let unmet = self.verdicts.iter().filter(|verdict| !verdict.passed());
        unmet.flat_map(|verdict| &verdict.backends).any(|backend| backend.wants_more_devices)
    }

    /// The worst outcome among its verdicts.
    pub fn outcome(&self) -> Outcome {
        Outcome::worst(self.verdicts.iter().map(|verdict| verdict.outcome))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::backend::{self, NamedBuild};
    use crate::needs::{DeviceNeed, Needs, Target};
    use crate::profile::Profile;

    /// A machine with a GPU of each of these compute capabilities.
    fn machine_with(capabilities: &[&str]) -> Snapshot {
        let device = |capability| serde_json::json!({ "facts": { "compute_capability": capability } });
        let devices: Vec<_> = capabilities.iter().map(device).collect();
        let platform = serde_json::json!({ "facts": { "cuda_version": "12.8" }, "devices": devices });
        let snapshot = serde_json::json!({ "schema": 1, "backends": { "cuda": { "status": "ok", "platforms": [platform] } } });
        Snapshot::from_json(&snapshot.to_string()).unwrap()
    }

    #[test]
    fn a_target_can_need_a_set_of_devices_that_all_run_its_code() {
        let cuda = backend::find("cuda").unwrap();
        let build = NamedBuild::described(cuda, cuda.code.unwrap().described(&["sm_90"], Some("12.8")));
        let need = DeviceNeed {
            count: 2,
            builds: vec![build],
            ..DeviceNeed::new("program", cuda, "it has two ranks")
        };
        let needs = Arc::new(Needs { devices: vec![need], ..Needs::default() });
        let mut profile = Profile::empty("trainer");
        profile.add_target(Target::program("trainer"));
        let question = Question::ask_one(profile, |_| Ok(Arc::clone(&needs))).unwrap();

        assert!(question.profile.checklist.requirements.is_empty());
        assert_eq!(evaluate(&question, &machine_with(&["9.0", "7.5", "9.0"])).outcome, Outcome::Pass);
        let verdict = evaluate(&question, &machine_with(&["9.0", "7.5"]));
        assert_eq!(
            (verdict.outcome, &*verdict.summary),
            (Outcome::Fail, "1 distinct device meets the requirements, needs 2")
        );
    }
}
