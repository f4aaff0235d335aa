//! The findings about a start that depend on how the backends fared.

use super::rule::Judge;
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::host::start::{DeviceNeed, StartFinding};
use crate::model::{Snapshot, Status};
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
        findings.extend(unmet.map(|verdict| judge.apply_flags(unmet_need(need, verdict))));
    }
}

/// Whether the rule found a driver's library missing, where a required backend has no driver at all.
fn echoes_no_driver(rule: &Rule, profile: &Profile, snapshot: &Snapshot) -> bool {
    let Check::Found(StartFinding { driver: Some(backend), .. }) = rule.check else { return false };
    profile.requirements.iter().any(|own| own.backend == backend && own.required)
        && snapshot.inventory(backend.key).is_some_and(|own| own.status == Status::Absent)
}

/// A required backend fails the verdict by itself, so this only says why it is asked for.
fn unmet_need(need: &DeviceNeed, verdict: &BackendVerdict) -> Finding {
    let (reason, title) = (&need.reason, need.backend.title);
    if need.is_required {
        let message = format!("{reason}, so it needs a device for {title}");
        return Finding {
            severity: Severity::Note,
            ..Finding::new(need.device_rule(), Outcome::Pass, message)
        };
    }
    let lack =
        verdict.findings.first().map_or(format!("no {title} device would do"), |own| own.message.clone());
    let finding = Finding::new(need.device_rule(), verdict.outcome, format!("{reason}, but {lack}"));
    Finding { severity: Severity::Warning, ..finding }
}
