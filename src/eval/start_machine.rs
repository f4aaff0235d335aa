//! What a machine adds to the findings about a start: its GPUs' vendors, the results of trials, and
//! which other build would suit it.

use super::rule::Judge;
use super::vendors::{lacks_gpu_of, wrong_vendor};
use super::verdict::{BackendVerdict, Finding, Outcome, Severity};
use crate::backend::Build;
use crate::model::{Dependency, Fix, Problem, Snapshot, Subject, TrialResult, cause};
use crate::needs::{OtherBuilds, Trial};
use crate::profile::Check;

pub(super) fn revise(
    judge: &Judge<'_>,
    snapshot: &Snapshot,
    backends: &mut [BackendVerdict],
    findings: &mut Vec<Finding>,
) {
    let profile = judge.profile;
    for finding in findings.iter_mut() {
        let found = finding.rule_index.map(|index| &profile.host_rules[index].check);
        if let Some(Check::Found(Problem {
            depends_on: Some(Dependency::GpuOfVendor { vendor, reason }),
            ..
        })) = found
            && lacks_gpu_of(vendor, snapshot)
        {
            finding.outcome = Outcome::Fail;
            finding.cause = Some(cause::WRONG_VENDOR);
            finding.fix = Some(cause::WRONG_VENDOR.usual_fix());
            finding.message = format!("{reason}, and this machine has no {} GPU", vendor.to_uppercase());
        }
    }
    let of_vendor = profile.needs.iter().filter_map(|need| wrong_vendor(need, snapshot));
    findings.extend(of_vendor.map(|finding| judge.apply_flags(finding)));
    for trial in &profile.trials {
        let Some(result) = snapshot.trials.get(&trial.command()) else { continue };
        if *result == TrialResult::Passed {
            findings.retain(|own| own.outcome != Outcome::Unknown || !trial.settles.contains(&own.rule));
        }
        findings.push(judge.apply_flags(of_trial(trial, result)));
    }
    for others in &profile.other_builds {
        let devices = backends.iter_mut().flat_map(|own| &mut own.platforms).flat_map(|own| &mut own.devices);
        let all = findings.iter_mut().chain(devices.flat_map(|device| &mut device.findings));
        for finding in all.filter(|own| own.outcome == Outcome::Fail && others.rules.contains(&own.rule)) {
            finding.fix = suitable(others, snapshot).or(finding.fix.take());
        }
    }
}

fn of_trial(trial: &Trial, result: &TrialResult) -> Finding {
    let (outcome, how) = match result {
        TrialResult::Passed => (Outcome::Pass, "succeeded".to_owned()),
        TrialResult::Failed(why) => (Outcome::Fail, format!("failed: {why}")),
        TrialResult::Undecided(why) => (Outcome::Unknown, why.clone()),
    };
    let severity = match outcome {
        Outcome::Pass => Severity::Note,
        _ if trial.is_required => Severity::Error,
        _ => Severity::Warning,
    };
    let fix = (outcome == Outcome::Unknown).then(|| "If it is just slow, raise --timeout.".into());
    Finding { severity, fix, ..Finding::new(trial.rule.clone(), outcome, format!("{} {how}", trial.subject)) }
}

/// The hint of the first build among those that run on the most devices.
fn suitable(others: &OtherBuilds, snapshot: &Snapshot) -> Option<Fix> {
    let platforms = &snapshot.inventory(others.backend.key)?.platforms;
    let runs_on = |build: &dyn Build| {
        let devices = platforms.iter().flat_map(|platform| {
            let subject = Subject { platform: Some(&platform.facts), ..Subject::host(&snapshot.host) };
            platform.devices.iter().map(move |device| Subject { device: Some(&device.facts), ..subject })
        });
        let is_obstacle = |problem: &Problem| problem.is_failure() || problem.lacks_facts();
        devices.filter(|device| !build.judge("", device).problems.iter().any(is_obstacle)).count()
    };
    let counted = others.choices.iter().rev().map(|(build, hint)| (runs_on(&**build), hint));
    counted.max_by_key(|(count, _)| *count).filter(|(count, _)| *count > 0).map(|(_, hint)| hint.clone())
}
