//! The last stage of a verdict: choosing the fix for each finding, and putting it into words.
//!
//! Several rules may each name a driver for one device. The user should read one step that meets them all.

use std::collections::BTreeMap;

use super::budget;
use super::verdict::{Finding, Outcome, PlatformVerdict, Severity, Verdict};
use crate::backend::adapt_fix_to_machine;
use crate::model::{Author, Fix, Snapshot, Step, Version};

/// What a fix says about the driver. The greater overrules the lesser: a newer driver overrules an older one, and
/// "no driver helps" overrules both.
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

/// The fix among `fixes` that overrules the others. A tie goes by their words, so the order of rules does not matter.
fn strongest<'f>(fixes: impl IntoIterator<Item = &'f Fix>) -> Option<&'f Fix> {
    let words = |fix: &Fix| match driver_step(fix) {
        Some(step) => Fix::from(step.clone()).to_string(),
        None => fix.to_string(),
    };
    let about_driver = fixes.into_iter().filter(|fix| conclusion_of(fix).is_some());
    about_driver.max_by(|a, b| conclusion_of(a).cmp(&conclusion_of(b)).then_with(|| words(a).cmp(&words(b))))
}

/// The step of `fix` that names a driver to install.
fn driver_step(fix: &Fix) -> Option<&Step> {
    fix.steps.iter().find(|step| step.driver_to_install().is_some())
}

/// The strongest fix among those of the `findings` that fail.
fn strongest_of_failures<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Option<Fix> {
    let failures = findings.into_iter().filter(|finding| finding.fails());
    strongest(failures.filter_map(|finding| finding.fix.as_ref())).cloned()
}

/// Replaces what `fix` says about the driver, if `stronger` overrules it. A user's own hint always stays.
fn defer_to(fix: &mut Fix, stronger: &Fix) {
    let (Some(own), Some(other)) = (conclusion_of(fix), conclusion_of(stronger)) else { return };
    if own >= other || fix.author == Author::User {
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

/// Gives each device one piece of advice about its driver. The `verdicts` are on one machine, which has to pass all
/// of their questions.
pub(super) fn agree_on_drivers(verdicts: &mut [Verdict]) {
    // The verdicts of all questions on each platform, by the platform's backend and position.
    let mut platforms: BTreeMap<(&str, usize), Vec<&mut PlatformVerdict>> = BTreeMap::new();
    let backends =
        verdicts.iter_mut().filter(|verdict| !verdict.passed()).flat_map(|verdict| &mut verdict.backends);
    for backend in backends.filter(|backend| backend.outcome != Outcome::Pass) {
        for (position, platform) in backend.platforms.iter_mut().enumerate() {
            platforms.entry((backend.name, position)).or_default().push(platform);
        }
    }
    platforms.into_values().for_each(agree_on_platform);
}

/// Makes the fixes on one platform and its devices agree. `judged` holds each question's verdict on that platform.
fn agree_on_platform(mut judged: Vec<&mut PlatformVerdict>) {
    let device_count = judged.first().map_or(0, |platform| platform.devices.len());
    let fix_of_device = |device: usize| {
        strongest_of_failures(judged.iter().flat_map(|platform| &platform.devices[device].findings))
    };
    let of_devices: Vec<Option<Fix>> = (0..device_count).map(fix_of_device).collect();
    let of_platform = strongest_of_failures(judged.iter().flat_map(|platform| &platform.findings));
    // If the platform's own rules call for a driver, that driver should satisfy its devices too.
    let shared = of_platform.and_then(|fix| {
        let candidates = [&fix].into_iter().chain(fix_for_all(&of_devices));
        strongest(candidates).cloned()
    });
    for platform in &mut judged {
        defer_all_to(&mut platform.findings, shared.as_ref());
        for (device, fix) in platform.devices.iter_mut().zip(&of_devices) {
            defer_all_to(&mut device.findings, strongest(fix.iter().chain(&shared)));
        }
    }
}

/// Chooses one fix for devices that share a driver: the strongest among those of the devices that a driver can help.
/// It says that no driver helps only if that is so for every device.
fn fix_for_all(of_devices: &[Option<Fix>]) -> Option<&Fix> {
    let is_beyond_help = |fix: &Option<Fix>| fix.as_ref().is_some_and(Fix::rules_out_drivers);
    if of_devices.iter().all(is_beyond_help) {
        of_devices.first()?.as_ref()
    } else {
        strongest(of_devices.iter().filter(|fix| !is_beyond_help(fix)).flatten())
    }
}

/// Applies [`defer_to`] to the fix of each error and warning.
fn defer_all_to(findings: &mut [Finding], stronger: Option<&Fix>) {
    let Some(stronger) = stronger else { return };
    let amiss = findings.iter_mut().filter(|finding| finding.severity != Severity::Note);
    for fix in amiss.filter_map(|finding| finding.fix.as_mut()) {
        defer_to(fix, stronger);
    }
}

/// Adapts each fix to how this machine gets its drivers, and words it as the finding's hint.
pub(super) fn write_hints(snapshot: &Snapshot, verdict: &mut Verdict) {
    let write = |finding: &mut Finding, about: &[&str]| {
        if let Some(fix) = &mut finding.fix {
            adapt_fix_to_machine(snapshot, about, fix);
            finding.hint = Some(budget::clip(fix.to_string()));
            finding.commands = fix.commands();
        }
    };
    let all_backends: Vec<&str> = verdict.backends.iter().map(|backend| backend.name).collect();
    verdict.findings.iter_mut().for_each(|finding| write(finding, &all_backends));
    for backend in &mut verdict.backends {
        let about = [backend.name];
        backend.findings.iter_mut().for_each(|finding| write(finding, &about));
        for platform in &mut backend.platforms {
            let of_devices = platform.devices.iter_mut().flat_map(|device| &mut device.findings);
            platform.findings.iter_mut().chain(of_devices).for_each(|finding| write(finding, &about));
        }
    }
}
