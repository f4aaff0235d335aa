//! One backend: its driver, then each platform and device.

use super::count::{self, PlatformStanding, Standing};
use super::rule::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, DeviceVerdict, Finding, Outcome, PlatformVerdict, Severity};
use super::wording;
use crate::backend::JudgedDevice;
use crate::model::{
    Device, Facts, Impact, Inventory, KernelTest, Level, Platform, Snapshot, Status, Subject,
};
use crate::profile::{Condition, Requirement};

pub(super) fn judge(
    judge: &Judge<'_>,
    requirement: &Requirement,
    host: &Subject<'_>,
    snapshot: &Snapshot,
) -> BackendVerdict {
    let inventory = snapshot.inventory(requirement.backend.key);
    let judged = |(inventory, platform)| judge_platform(judge, requirement, host, inventory, platform);
    let listed =
        inventory.into_iter().flat_map(|own| own.platforms.iter().map(move |platform| (own, platform)));
    let (platforms, standings): (Vec<_>, Vec<_>) = listed.map(judged).unzip();
    let mut verdict = BackendVerdict { platforms, ..BackendVerdict::undecided(requirement.backend.key) };
    match inventory {
        Some(inventory) if inventory.status == Status::Ok => {
            count::judge(judge, requirement, inventory, &standings, &mut verdict)
        }
        _ => {
            let finding = driver_finding(requirement, inventory);
            verdict.outcome = finding.outcome;
            verdict.findings.push(finding);
        }
    }
    for finding in &mut verdict.findings {
        finding.origin.clone_from(&requirement.origin);
    }
    verdict
}

fn driver_finding(requirement: &Requirement, inventory: Option<&Inventory>) -> Finding {
    let (id, title) = (requirement.id_of("driver"), requirement.backend.title);
    let Some(inventory) = inventory else {
        let fix = Some(count::how_to_list(requirement));
        return Finding {
            fix,
            ..Finding::new(id, Outcome::Unknown, format!("nothing is known of {title} on this machine"))
        };
    };
    let (outcome, lead) = match inventory.status {
        _ if inventory.evidence.out_of_resources => {
            (Outcome::Unknown, format!("the {title} probe could not run"))
        }
        Status::Absent => (Outcome::Fail, format!("there is no {title} driver")),
        Status::Crashed => (Outcome::Unknown, format!("the {title} probe crashed")),
        Status::Timeout => (Outcome::Unknown, format!("the {title} probe hung")),
        Status::Error | Status::Ok => (Outcome::Fail, format!("the {title} driver answered with an error")),
    };
    let detail = inventory.error.as_ref().map(|error| format!(": {error}"));
    Finding::new(id, outcome, lead + &detail.unwrap_or_default())
}

fn judge_platform(
    judge: &Judge<'_>,
    requirement: &Requirement,
    host: &Subject<'_>,
    inventory: &Inventory,
    platform: &Platform,
) -> (PlatformVerdict, PlatformStanding) {
    let subject = Subject { platform: Some(&platform.facts), ..*host };
    let mut findings = judge.findings(&requirement.rules, &subject);
    if let Some(error) = &platform.error {
        let message = format!("its devices cannot be listed: {error}");
        findings.push(Finding::new(requirement.id_of("driver"), Outcome::Fail, message));
    }
    let judged = |device| judge_device(judge, requirement, &subject, &findings, inventory, device);
    let (devices, listed): (Vec<_>, Vec<_>) = platform.devices.iter().map(judged).unzip();

    // With no device in the subject, `select` is false only if it rules out the whole platform.
    let selected = subject.meets_all(&requirement.select);
    let is_open = !inventory.complete || !platform.complete;
    let mut of_any_device = if is_open { refused_builds(judge, requirement, &subject) } else { Vec::new() };
    let truth = Truth::of_findings(findings.iter().chain(&of_any_device));
    if devices.is_empty() {
        findings.append(&mut of_any_device);
    }
    let could_offend = (requirement.every && selected != Truth::False) || requirement.binds_unselected();
    let unlisted = Standing {
        counts: selected.min(truth).min(Truth::Unknown),
        offends: if could_offend { Truth::Unknown } else { Truth::False },
    };
    if selected == Truth::False
        && devices.iter().all(|device: &DeviceVerdict| device.outcome == Outcome::Skipped)
    {
        findings.clear();
    }
    let name = platform.facts.text("name").map(str::to_owned);
    let outcome = Truth::of_findings(&findings).outcome();
    judge.budget.trim(&mut findings);
    (PlatformVerdict { name, outcome, findings, devices }, PlatformStanding { listed, unlisted })
}

/// The builds that the driver cannot run, whatever the device.
fn refused_builds(judge: &Judge<'_>, requirement: &Requirement, platform: &Subject<'_>) -> Vec<Finding> {
    let any = Facts::new(requirement.backend.device);
    let mut findings = judge.findings(&requirement.rules, &Subject { device: Some(&any), ..*platform });
    findings.retain(|finding| finding.fails() && finding.cause.is_some());
    findings
}

fn judge_device(
    judge: &Judge<'_>,
    requirement: &Requirement,
    platform: &Subject<'_>,
    platform_findings: &[Finding],
    inventory: &Inventory,
    device: &Device,
) -> (DeviceVerdict, Standing) {
    let subject = Subject { device: Some(&device.facts), ..*platform };
    let mut findings = judge.findings(&requirement.rules, &subject);
    let selected = subject.meets_all(&requirement.select);
    // For each finding, whether it counts against the backend even if `select` skips this device.
    let meets = |scope: Option<&Condition>| scope.map_or(Truth::False, |scope| subject.meets(scope));
    let of_rule = |finding: &Finding| {
        meets(finding.rule_index.and_then(|index| requirement.rules[index].every.as_ref()))
    };
    let mut bound: Vec<Truth> = findings.iter().map(of_rule).collect();
    let must_work = Truth::any(requirement.verify_also.iter().map(|scope| subject.meets(scope)));
    add_caveats(judge, requirement, &subject, inventory, &mut findings);
    bound.resize(findings.len(), must_work);
    for test in &device.kernel_tests {
        // A test of a feature counts only for a profile that asks for the feature.
        let of_askers = requirement.asking_for(&test.claims).map(|rule| meets(rule.every.as_ref())).max();
        if let Some(binds) = if test.claims.is_empty() { Some(must_work) } else { of_askers } {
            findings.push(kernel_finding(requirement, test));
            bound.push(binds);
        }
    }

    let in_every = if requirement.every { selected } else { Truth::False };
    // Whether a finding is one that `every` does not tolerate on this device.
    let offence = |finding: &Finding, bound: Truth| in_every.max(bound).min(!Truth::of_findings([finding]));
    let offences: Vec<Truth> =
        findings.iter().zip(bound).map(|(finding, bound)| offence(finding, bound)).collect();
    let of_platform = platform_findings.iter().map(|finding| offence(finding, of_rule(finding)));
    let standing = Standing {
        counts: selected.min(Truth::of_findings(platform_findings.iter().chain(&findings))),
        offends: Truth::any(of_platform.chain(offences.iter().copied())),
    };
    let outcome = match selected {
        Truth::True => standing.counts.outcome(),
        _ if standing.offends == Truth::True => Outcome::Fail,
        Truth::False if standing.offends == Truth::False => Outcome::Skipped,
        Truth::False => Outcome::Unknown,
        Truth::Unknown => standing.counts.max(standing.offends).outcome(),
    };
    if selected == Truth::False {
        let mut offences = offences.into_iter();
        findings.retain(|_| offences.next() != Some(Truth::False));
    }
    if outcome == Outcome::Skipped || selected == Truth::Unknown {
        findings.insert(0, selection_finding(judge, requirement, &subject, selected));
    }
    let is_bound = must_work != Truth::False && standing.offends != Truth::True;
    let wants_kernels = outcome == Outcome::Pass || (selected != Truth::True && is_bound);
    let name = device.facts.text("name").map(str::to_owned);
    judge.budget.trim(&mut findings);
    (DeviceVerdict { name, outcome, findings, wants_kernels }, standing)
}

fn add_caveats(
    judge: &Judge<'_>,
    requirement: &Requirement,
    subject: &Subject<'_>,
    inventory: &Inventory,
    findings: &mut Vec<Finding>,
) {
    let Some((platform, device)) = subject.platform.zip(subject.device) else { return };
    let names = &|key: &str| requirement.facts(Level::Device).iter().any(|fact| fact.key == key);
    let caveats =
        (requirement.backend.caveats)(&JudgedDevice { inventory, platform, device, live: judge.live, names });
    for caveat in caveats {
        if caveat.impact != Impact::Note || Truth::of_findings(&*findings) == Truth::True {
            findings.push(Finding {
                origin: requirement.origin.clone(),
                ..Finding::of_problem(requirement.backend.key, caveat)
            });
        }
    }
}

fn selection_finding(
    judge: &Judge<'_>,
    requirement: &Requirement,
    subject: &Subject<'_>,
    selected: Truth,
) -> Finding {
    let select = Condition::all(requirement.select.clone());
    let (id, reason) = (requirement.id_of("select"), wording::reason(&select, subject));
    match wording::unknown_fact(&select, subject) {
        Some(named) if selected == Truth::Unknown => Finding {
            fix: Some(wording::how_to_learn(named, judge.live)),
            ..Finding::new(id, Outcome::Unknown, format!("it may not be selected: {reason}"))
        },
        _ => Finding {
            severity: Severity::Note,
            ..Finding::new(id, Outcome::Skipped, format!("not selected: {reason}"))
        },
    }
}

fn kernel_finding(requirement: &Requirement, test: &KernelTest) -> Finding {
    let finding =
        Finding::new(requirement.id_of("verify"), Truth::from(test.passed).outcome(), test.detail.clone());
    if test.passed == Some(true) { Finding { severity: Severity::Note, ..finding } } else { finding }
}
