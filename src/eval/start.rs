//! The findings about a start that depend on how the backends fared.

use super::rule::Judge;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::model::{Snapshot, Status};
use crate::needs::DeviceNeed;
use crate::profile::{Check, Profile, Rule};

/// Completes the host's findings.
pub(super) fn settle(
    judge: &Judge<'_>,
    snapshot: &Snapshot,
    backends: &[BackendVerdict],
    findings: &mut Vec<Finding>,
) {
    let profile = judge.profile;
    let is_echo = |index: usize| echoes_no_driver(&profile.host_rules[index], profile, snapshot);
    findings.retain(|finding| !finding.rule_index.is_some_and(is_echo));
    for need in &profile.needs {
        let verdict = backends.iter().find(|verdict| verdict.name == need.backend.key);
        let unmet = verdict.filter(|verdict| verdict.outcome != Outcome::Pass);
        let rule =
            Some(need.backend_rule()).filter(|id| profile.waived.contains(id)).unwrap_or(need.device_rule());
        findings.extend(unmet.map(|verdict| judge.apply_flags(unmet_need(rule, need, verdict))));
    }
}

/// Whether the rule found a driver's library missing, where a required backend has no driver at all.
fn echoes_no_driver(rule: &Rule, profile: &Profile, snapshot: &Snapshot) -> bool {
    let Check::Found(problem) = &rule.check else { return false };
    let Some(backend) = problem.lacking_driver() else { return false };
    profile.requirements.iter().any(|own| own.backend.key == backend && own.required)
        && snapshot.inventory(backend).is_some_and(|own| own.status == Status::Absent)
}

/// A required backend fails the verdict by itself, so this only says why it is asked for.
fn unmet_need(rule: String, need: &DeviceNeed, verdict: &BackendVerdict) -> Finding {
    let (reason, title) = (&need.reason, need.backend.title);
    if need.is_required {
        let message =
            format!("{reason}, so it needs a device for {title} (if not, waive {})", need.backend_rule());
        return Finding { severity: Severity::Note, ..Finding::new(rule, Outcome::Pass, message) };
    }
    let lack =
        verdict.findings.first().map_or(format!("no {title} device would do"), |own| own.message.clone());
    let finding = Finding::new(rule, verdict.outcome, format!("{reason}, but {lack}"));
    Finding { severity: Severity::Warning, ..finding }
}

/// The verdict's sentence, if a start's files decide it and not the host's facts or a device.
pub(super) fn summary(
    profile: &Profile,
    outcome: Outcome,
    findings: &[Finding],
    rests_on_no_device: bool,
) -> Option<String> {
    let first = findings.iter().find(|own| own.severity == Severity::Error && own.outcome == outcome);
    let sentence = match (outcome, first.map(Finding::host_subject)) {
        (Outcome::Pass, _) if rests_on_no_device && !profile.starts.is_empty() => {
            "Nothing was found that stops the start"
        }
        (_, None | Some("host")) => return None,
        (Outcome::Fail, _) => "The program would fail on this machine",
        _ => "It cannot be told whether the program would run",
    };
    Some(sentence.to_owned())
}
