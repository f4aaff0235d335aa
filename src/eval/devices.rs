//! Judges what one backend's driver lists: each platform, and each of its devices.

use super::count::{self, PlatformStanding, Standing};
use super::judge::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, DeviceVerdict, Finding, FindingKind, Outcome, PlatformVerdict};
use super::wording;
use crate::backend::JudgedDevice;
use crate::model::{Device, Facts, Impact, Inventory, KernelTest, Level, Platform, Problem, Status, Subject};
use crate::profile::{Condition, Notation, Requirement, Rule};

/// Judges a backend by its `inventory`. There is none if the snapshot knows nothing of the backend.
pub(super) fn judge(
    judge: &Judge<'_>,
    requirement: &Requirement,
    inventory: Option<&Inventory>,
) -> BackendVerdict {
    let judge_platforms = |inventory: &Inventory| -> (Vec<_>, Vec<_>) {
        inventory
            .platforms
            .iter()
            .map(|platform| judge_platform(judge, requirement, inventory, platform))
            .unzip()
    };
    let (platforms, standings) = inventory.map(judge_platforms).unwrap_or_default();
    match inventory {
        Some(inventory) if inventory.status == Status::Ok => {
            count::add_up(judge, requirement, inventory, platforms, &standings)
        }
        _ => {
            let finding =
                Finding { origin: requirement.origin.clone(), ..driver_finding(requirement, inventory) };
            let (outcome, findings) = (finding.outcome, vec![finding.of_kind(FindingKind::DriverStatus)]);
            BackendVerdict {
                outcome,
                findings,
                platforms,
                ..BackendVerdict::undecided(requirement.backend.key)
            }
        }
    }
}

/// Says why a driver gave no list of devices.
fn driver_finding(requirement: &Requirement, inventory: Option<&Inventory>) -> Finding {
    let (id, title) = (requirement.id_of("driver"), requirement.backend.title);
    let Some(inventory) = inventory else {
        let message = format!("nothing is known of {title} on this machine");
        return Finding::new(id, Outcome::Unknown, message).with_fix(count::how_to_list(requirement));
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

/// Judges a platform's own rules, and each of its devices.
fn judge_platform(
    judge: &Judge<'_>,
    requirement: &Requirement,
    inventory: &Inventory,
    platform: &Platform,
) -> (PlatformVerdict, PlatformStanding) {
    let subject = Subject { platform: Some(&platform.facts), ..judge.host() };
    let mut findings = judge.findings(&requirement.rules, &subject);
    if let Some(error) = &platform.error {
        let message = format!("its devices cannot be listed: {error}");
        findings.push(
            Finding::new(requirement.id_of("driver"), Outcome::Fail, message)
                .of_kind(FindingKind::DriverStatus),
        );
    }
    let judged = |device| judge_device(judge, requirement, &subject, &findings, inventory, device);
    let (devices, listed): (Vec<_>, Vec<_>) = platform.devices.iter().map(judged).unzip();

    // With no device in the subject, `select` is false only if it rules out the whole platform.
    let selected = subject.meets_all(&requirement.select);
    let may_have_more = !inventory.complete || !platform.complete;
    let mut of_any_device =
        if may_have_more { refused_builds(judge, requirement, &subject) } else { Vec::new() };
    let platform_passes = Truth::of_findings(findings.iter().chain(&of_any_device));
    if devices.is_empty() {
        findings.append(&mut of_any_device);
    }
    let could_offend = (requirement.every && selected != Truth::False) || requirement.binds_unselected();
    let unlisted = Standing {
        // An unlisted device may not exist, so it is never known to count.
        counts: selected.and(platform_passes).and(Truth::Unknown),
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

/// The failures of the builds that the driver cannot run, whatever the device.
fn refused_builds(judge: &Judge<'_>, requirement: &Requirement, platform: &Subject<'_>) -> Vec<Finding> {
    let unknown_device = Facts::new(requirement.backend.device);
    let mut findings =
        judge.findings(&requirement.rules, &Subject { device: Some(&unknown_device), ..*platform });
    findings.retain(|finding| finding.fails() && finding.cause.is_some());
    findings
}

/// A finding of a device, and whether it counts against the backend even if `select` skips that device.
struct DeviceFinding {
    finding: Finding,
    binds_if_skipped: Truth,
}

/// Judges a device. It counts only if it passes the rules of its platform too.
fn judge_device(
    judge: &Judge<'_>,
    requirement: &Requirement,
    platform: &Subject<'_>,
    platform_findings: &[Finding],
    inventory: &Inventory,
    device: &Device,
) -> (DeviceVerdict, Standing) {
    let subject = Subject { device: Some(&device.facts), ..*platform };
    let selected = subject.meets_all(&requirement.select);
    let must_work = Truth::any(requirement.verify_also.iter().map(|scope| subject.meets(scope)));
    let own_findings = device_findings(judge, requirement, &subject, inventory, device, must_work);

    // A finding is an offence if it is a miss on a device that has to pass, by the backend's `every` or the rule's.
    let is_in_every = if requirement.every { selected } else { Truth::False };
    let offence = |finding: &Finding, binds_if_skipped: Truth| {
        let is_miss = !Truth::of_findings([finding]);
        is_in_every.or(binds_if_skipped).and(is_miss)
    };
    let device_offence = |found: &DeviceFinding| offence(&found.finding, found.binds_if_skipped);
    let platform_offences = platform_findings
        .iter()
        .map(|finding| offence(finding, is_bound_by_rule_of(finding, requirement, &subject)));
    let all_findings = platform_findings.iter().chain(own_findings.iter().map(|found| &found.finding));
    let standing = Standing {
        counts: selected.and(Truth::of_findings(all_findings)),
        offends: Truth::any(platform_offences.chain(own_findings.iter().map(device_offence))),
    };
    let outcome = match selected {
        Truth::True => standing.counts.outcome(),
        _ if standing.offends == Truth::True => Outcome::Fail,
        Truth::False if standing.offends == Truth::False => Outcome::Skipped,
        Truth::False => Outcome::Unknown,
        Truth::Unknown => standing.counts.or(standing.offends).outcome(),
    };

    let mut findings = Vec::new();
    if outcome == Outcome::Skipped || selected == Truth::Unknown {
        findings.push(selection_finding(judge, requirement, &subject, selected));
    }
    // A device that is not selected shows only the findings that may be offences.
    let shown = own_findings
        .into_iter()
        .filter(|found| selected != Truth::False || device_offence(found) != Truth::False);
    findings.extend(shown.map(|found| found.finding));
    judge.budget.trim(&mut findings);
    let kernel_could_offend = must_work != Truth::False && standing.offends != Truth::True;
    let wants_kernels = outcome == Outcome::Pass || (selected != Truth::True && kernel_could_offend);
    let name = device.facts.text("name").map(str::to_owned);
    (DeviceVerdict { name, outcome, findings, wants_kernels }, standing)
}

/// The findings of the rules, of the backend's caveats and of the test kernels. `must_work` says whether the device
/// has to accept work even if `select` skips it.
fn device_findings(
    judge: &Judge<'_>,
    requirement: &Requirement,
    subject: &Subject<'_>,
    inventory: &Inventory,
    device: &Device,
    must_work: Truth,
) -> Vec<DeviceFinding> {
    let of_rule = |finding| DeviceFinding {
        binds_if_skipped: is_bound_by_rule_of(&finding, requirement, subject),
        finding,
    };
    let mut all: Vec<DeviceFinding> =
        judge.findings(&requirement.rules, subject).into_iter().map(of_rule).collect();
    for caveat in caveats(judge, requirement, subject, inventory) {
        let passes_so_far = || Truth::of_findings(all.iter().map(|found| &found.finding)) == Truth::True;
        if caveat.impact != Impact::Note || passes_so_far() {
            let finding = Finding {
                origin: requirement.origin.clone(),
                ..Finding::of_problem(requirement.backend.key, caveat)
            };
            all.push(DeviceFinding { finding, binds_if_skipped: must_work });
        }
    }
    for test in &device.kernel_tests {
        let binds_if_skipped = if test.claims.is_empty() {
            must_work
        } else {
            // A test of a feature counts only for a profile that asks for the feature.
            let mut asking = requirement.asking_for(&test.claims).peekable();
            if asking.peek().is_none() {
                continue;
            }
            Truth::any(asking.map(|rule| is_bound_by(rule, subject)))
        };
        all.push(DeviceFinding { finding: kernel_finding(requirement, test), binds_if_skipped });
    }
    all
}

/// Whether the rule's own `every` covers the device.
fn is_bound_by(rule: &Rule, device: &Subject<'_>) -> Truth {
    rule.every.as_ref().map_or(Truth::False, |scope| device.meets(scope))
}

/// Whether `finding` comes from a rule whose own `every` covers the device.
fn is_bound_by_rule_of(finding: &Finding, requirement: &Requirement, device: &Subject<'_>) -> Truth {
    finding.rule_index.map_or(Truth::False, |index| is_bound_by(&requirement.rules[index], device))
}

/// What the backend holds against a device, whatever the profile asks for.
fn caveats(
    judge: &Judge<'_>,
    requirement: &Requirement,
    subject: &Subject<'_>,
    inventory: &Inventory,
) -> Vec<Problem> {
    let Some((platform, device)) = subject.platform.zip(subject.device) else { return Vec::new() };
    let names = &|key: &str| requirement.facts(Level::Device).iter().any(|fact| fact.key == key);
    (requirement.backend.caveats)(&JudgedDevice { inventory, platform, device, live: judge.is_live(), names })
}

/// Says why `select` skips a device, or why that cannot be told.
fn selection_finding(
    judge: &Judge<'_>,
    requirement: &Requirement,
    subject: &Subject<'_>,
    selected: Truth,
) -> Finding {
    let select = Condition::all(requirement.select.clone());
    let (id, reason) = (requirement.id_of("select"), wording::reason(&select, subject, Notation::Profile));
    let finding = match wording::unknown_fact(&select, subject) {
        Some(fact) if selected == Truth::Unknown => {
            let message = format!("it may not be selected: {reason}");
            Finding::new(id, Outcome::Unknown, message).with_fix(wording::how_to_learn(fact, judge.is_live()))
        }
        _ => Finding { outcome: Outcome::Skipped, ..Finding::note(id, format!("not selected: {reason}")) },
    };
    finding.of_kind(FindingKind::NotSelected)
}

fn kernel_finding(requirement: &Requirement, test: &KernelTest) -> Finding {
    match Truth::from(test.passed) {
        Truth::True => Finding::note(requirement.id_of("verify"), &test.detail),
        truth => Finding::new(requirement.id_of("verify"), truth.outcome(), &test.detail),
    }
}
