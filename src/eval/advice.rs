//! The last stage of a verdict: choosing the fix for each finding, and putting it into words.
//!
//! Several rules may each name a driver for one device. The user should read one step that meets them all.

use super::verdict::{Finding, Outcome, Severity, Verdict};
use crate::backend::fit_fix;
use crate::model::{Author, Fix, Snapshot, Step, Version};

/// What a fix says about the driver, ordered so that the greater overrules the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Conclusion<'a> {
    Install(&'a Version),
    NoDriverHelps,
}

fn conclusion_of(fix: &Fix) -> Option<Conclusion<'_>> {
    if fix.rules_out_drivers() {
        return Some(Conclusion::NoDriverHelps);
    }
    fix.steps.iter().find_map(Step::driver_to_install).map(Conclusion::Install)
}

/// The fix among `fixes` that overrules the others. Its words break a tie, so that the order of rules does not.
fn strongest<'f>(fixes: impl IntoIterator<Item = &'f Fix>) -> Option<&'f Fix> {
    let words = |fix: &Fix| match driver_step(fix) {
        Some(step) => Fix::from(step.clone()).to_string(),
        None => fix.to_string(),
    };
    let about_driver = fixes.into_iter().filter(|fix| conclusion_of(fix).is_some());
    about_driver.max_by(|a, b| conclusion_of(a).cmp(&conclusion_of(b)).then_with(|| words(a).cmp(&words(b))))
}

fn driver_step(fix: &Fix) -> Option<&Step> {
    fix.steps.iter().find(|step| step.driver_to_install().is_some())
}

fn strongest_of_failures<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Option<Fix> {
    let failures = findings.into_iter().filter(|finding| finding.fails());
    strongest(failures.filter_map(|finding| finding.fix.as_ref())).cloned()
}

/// Replaces what `fix` says about the driver, if `stronger` overrules it. A user's own hint always stays.
fn defer_to(fix: &mut Fix, stronger: &Fix) {
    let is_overruled =
        conclusion_of(fix).is_some_and(|conclusion| Some(conclusion) < conclusion_of(stronger));
    if !is_overruled || fix.author == Author::User {
        return;
    }
    match driver_step(stronger) {
        Some(stronger_step) => {
            let steps = fix.steps.iter_mut().filter(|step| step.driver_to_install().is_some());
            steps.for_each(|step| step.clone_from(stronger_step));
        }
        // No driver helps, and the rest of that fix says what would.
        None => fix.steps.clone_from(&stronger.steps),
    }
}

/// Makes every fix about a driver true on this machine, and words it as a hint.
pub(super) fn write_hints(snapshot: &Snapshot, verdict: &mut Verdict) {
    let write = |finding: &mut Finding, about: &[&str]| {
        if let Some(fix) = &mut finding.fix {
            fit_fix(snapshot, about, fix);
            finding.hint = Some(super::budget::clip(fix.to_string()));
        }
    };
    let all: Vec<&str> = verdict.backends.iter().map(|backend| backend.name).collect();
    verdict.findings.iter_mut().for_each(|finding| write(finding, &all));
    for cause in &mut verdict.causes {
        fit_fix(snapshot, &all, &mut cause.fix);
        cause.hint = super::budget::clip(cause.fix.to_string());
    }
    for backend in &mut verdict.backends {
        let of_platforms = backend.platforms.iter_mut().flat_map(|platform| {
            let of_devices = platform.devices.iter_mut().flat_map(|device| &mut device.findings);
            platform.findings.iter_mut().chain(of_devices)
        });
        of_platforms.chain(&mut backend.findings).for_each(|finding| write(finding, &[backend.name]));
    }
}

/// For the verdicts on one machine that must all pass.
pub(super) fn reconcile(verdicts: &mut [Verdict]) {
    let mut places = Vec::new();
    for backend in verdicts.iter().filter(|verdict| !verdict.passed()).flat_map(|verdict| &verdict.backends) {
        places.extend((0..backend.platforms.len()).map(|platform| (backend.name, platform)));
    }
    places.sort_unstable();
    places.dedup();
    for (backend, platform) in places {
        on_platform(verdicts, backend, platform);
    }
}

fn on_platform(verdicts: &mut [Verdict], backend: &str, position: usize) {
    let mut judged: Vec<_> = verdicts
        .iter_mut()
        .filter(|verdict| !verdict.passed())
        .filter_map(|Verdict { backends, causes, .. }| {
            let own = backends.iter_mut().find(|own| own.name == backend && own.outcome != Outcome::Pass)?;
            Some((own.platforms.get_mut(position)?, causes))
        })
        .collect();
    let count = judged.first().map_or(0, |(platform, _)| platform.devices.len());
    let of_device = |device: usize| {
        strongest_of_failures(judged.iter().flat_map(|(own, _)| &own.devices[device].findings))
    };
    let devices: Vec<Option<Fix>> = (0..count).map(of_device).collect();
    // The platform's step is every device's, so it is the greatest of those that a driver can help.
    let shared = strongest_of_failures(judged.iter().flat_map(|(own, _)| &own.findings)).and_then(|own| {
        let mut helped =
            devices.iter().filter(|fix| !fix.as_ref().is_some_and(Fix::rules_out_drivers)).peekable();
        let greatest = if helped.peek().is_some() {
            strongest(helped.flatten())
        } else {
            devices.first().and_then(Option::as_ref)
        };
        strongest(greatest.into_iter().chain([&own])).cloned()
    });
    for (platform, causes) in &mut judged {
        let steps = devices.iter().map(|own| strongest(own.iter().chain(&shared)));
        let of_devices = platform.devices.iter_mut().map(|device| &mut device.findings).zip(steps);
        for (findings, advice) in of_devices.chain([(&mut platform.findings, shared.as_ref())]) {
            let Some(advice) = advice else { continue };
            for finding in findings.iter_mut().filter(|finding| finding.severity != Severity::Note) {
                let repeating = causes.iter_mut().filter(|cause| cause.message == finding.message);
                let fixes = repeating.map(|cause| &mut cause.fix).chain(&mut finding.fix);
                fixes.for_each(|fix| defer_to(fix, advice));
            }
        }
    }
}
