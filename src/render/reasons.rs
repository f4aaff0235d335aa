//! A verdict's findings in one flat list, for formats that have no room for the tree.

use std::collections::HashSet;

use crate::eval::{Finding, Outcome, Severity, Verdict};
use crate::text::{clipped, counted};

/// What [`in_a_line`] has room for: reasons, and characters of each.
const MOST_REASONS: usize = 4;
const LONGEST_REASON: usize = 500;

/// A finding, and what it is about: `host`, a backend, a platform's name or a device's.
pub(super) struct Placed<'v> {
    pub subject: &'v str,
    pub finding: &'v Finding,
    /// The machine's verdict suffers from it: no other device or backend makes up for it.
    pub matters: bool,
    /// Its subject is among those that a pass rests on.
    in_use: bool,
}

/// In the text report's order, and like it without the devices of an invalid platform.
pub(super) fn findings(verdict: &Verdict) -> Vec<Placed<'_>> {
    let mut all = Vec::new();
    let mut add = |subject, findings, unmet: bool, in_use: bool| {
        let matters = |finding: &Finding| unmet && finding.severity == Severity::Error;
        all.extend(<[Finding]>::iter(findings).map(|finding| Placed {
            subject,
            finding,
            matters: matters(finding),
            in_use,
        }));
    };
    for finding in &verdict.findings {
        add(finding.host_subject(), std::slice::from_ref(finding), !verdict.passed(), true);
    }
    for backend in &verdict.backends {
        let passes = backend.outcome == Outcome::Pass;
        let unmet = !verdict.passed() && !passes;
        for platform in &backend.platforms {
            let in_use = passes && platform.devices.iter().any(|device| device.outcome == Outcome::Pass);
            add(platform.name.as_deref().unwrap_or("platform"), &platform.findings, unmet, in_use);
            for device in platform.devices.iter().filter(|_| platform.outcome != Outcome::Fail) {
                add(
                    device.name.as_deref().unwrap_or("device"),
                    &device.findings,
                    unmet,
                    passes && device.outcome == Outcome::Pass,
                );
            }
        }
        add(backend.name, &backend.findings, unmet, passes);
    }
    all
}

/// Why a verdict is not a pass, each reason once. Empty for a pass.
pub(crate) fn reasons(verdict: &Verdict) -> Vec<&str> {
    // A cause says why the driver failed, which says more than that it did.
    let explained = |finding: &Finding| !verdict.causes.is_empty() && finding.is_about_driver();
    let deciding = findings(verdict).into_iter().filter(|placed| placed.matters).map(|placed| placed.finding);
    let messages = deciding
        .filter(|finding| finding.outcome == verdict.outcome && !explained(finding))
        .map(|finding| finding.message.as_str());
    let mut seen = HashSet::new();
    let mut reasons: Vec<&str> = messages
        .chain(verdict.causes.iter().map(|cause| cause.message.as_str()))
        .filter(|reason| seen.insert(*reason))
        .collect();
    if reasons.is_empty() && !verdict.passed() {
        reasons.push(&verdict.summary);
    }
    reasons
}

/// The reasons or, for a pass, the warnings or else the summary.
pub(crate) fn in_a_line(verdict: &Verdict) -> String {
    let warnings = if verdict.passed() { warnings(verdict) } else { Vec::new() };
    let all = match warnings.is_empty() {
        true if verdict.passed() => return verdict.summary.clone(),
        true => reasons(verdict),
        false => warnings.iter().map(String::as_str).collect(),
    };
    let mut shown: Vec<_> = all
        .iter()
        .take(MOST_REASONS)
        .map(|reason| clipped(reason.trim_end_matches('.'), LONGEST_REASON))
        .collect();
    if all.len() > MOST_REASONS {
        shown.push(format!("and {}", counted(all.len() - MOST_REASONS, "other")).into());
    }
    shown.join("; ")
}

/// What is wrong and its fix, if a verdict suffers from a driver that is broken, missing or shows no device.
pub(crate) fn driver_trouble(verdict: &Verdict) -> Option<String> {
    let all = findings(verdict);
    let fault = all.iter().find(|placed| placed.matters && placed.finding.is_about_driver());
    let causes = verdict.diagnosed();
    let Some(last) = causes.last() else { return fault.map(|placed| placed.finding.message.clone()) };
    let each = causes.iter().map(|cause| format!("{} [{}]", cause.message, cause.code));
    Some(format!("{} (hint: {})", Vec::from_iter(each).join(" "), last.hint))
}

/// The fix to try first for a verdict that is not a pass.
pub(super) fn first_hint(verdict: &Verdict) -> Option<&str> {
    let deciding = |placed: &Placed<'_>| placed.matters && placed.finding.outcome == verdict.outcome;
    let of_rules =
        || findings(verdict).into_iter().filter(deciding).find_map(|placed| placed.finding.hint.as_deref());
    verdict.causes.first().map(|cause| cause.hint.as_str()).or_else(of_rules)
}

/// The warnings about what a pass rests on, each once, with their hints.
pub(crate) fn warnings(verdict: &Verdict) -> Vec<String> {
    let line = |Placed { subject, finding, .. }| {
        let hint = finding.hint.as_ref().map(|hint| format!(" (hint: {hint})"));
        format!("WARNING {subject}: {}{}", finding.message, hint.unwrap_or_default())
    };
    let mut seen = HashSet::new();
    let all = findings(verdict)
        .into_iter()
        .filter(|placed| placed.in_use && placed.finding.severity == Severity::Warning);
    all.map(line).filter(|line| seen.insert(line.clone())).collect()
}
