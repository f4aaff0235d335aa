//! `--verify` for a start: run what it offers to try, one child process after another.

use super::jobs::Job;
use super::prober::Prober;
use crate::eval::{JudgedMachine, Outcome};
use crate::model::TrialResult;
use crate::profile::Profile;
use crate::worker::Task;

/// Adds the results to the snapshot. The verdicts are then out of date.
pub(super) fn run_all(prober: &mut Prober, profiles: &[Profile], judged: &mut JudgedMachine) {
    let open = profiles.iter().zip(&judged.verdicts).filter(|(_, verdict)| verdict.outcome != Outcome::Fail);
    for trial in open.flat_map(|(profile, _)| &profile.trials) {
        let command = trial.command();
        if judged.snapshot.trials.contains_key(&command) {
            continue;
        }
        // Side by side they would compete for a GPU's memory, or for one that takes a single process.
        let answer = prober.alone(Task::new(&Job::Trial(command.clone()), trial.subject.clone()));
        let result = answer.last.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let result =
            result.unwrap_or_else(|| TrialResult::Undecided(answer.ending.fault().unwrap_or_default()));
        judged.snapshot.trials.insert(command, result);
    }
}
