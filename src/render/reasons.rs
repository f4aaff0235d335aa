//! A verdict's findings in one flat list, for formats that have no room for the tree.

use std::collections::HashSet;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::phrase::Phrase;
use crate::eval::{Finding, FindingKind, Outcome, Severity, Verdict};
use crate::text::counted;

/// What [`in_a_line`] has room for: reasons, and characters of each.
const MOST_REASONS: usize = 4;
const LONGEST_REASON: usize = 500;

/// Where a device stands in a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct DevicePlace {
    pub backend: &'static str,
    pub platform: usize,
    pub index: usize,
}

/// A finding, and what it is about: `host`, a backend, a platform's name or a device's.
pub(super) struct PlacedFinding<'v> {
    pub subject: &'v str,
    pub device: Option<DevicePlace>,
    pub finding: &'v Finding,
    /// Whether the machine's verdict suffers from it, because no other device or backend makes up for it.
    pub matters: bool,
    /// Whether its subject is among those that a pass rests on.
    in_use: bool,
}

/// Lists all findings in the order of the text report. Like that, it leaves out the devices of an invalid platform.
pub(super) fn findings(verdict: &Verdict) -> Vec<PlacedFinding<'_>> {
    let mut all = Vec::new();
    let mut add = |subject, device, findings, unmet: bool, in_use: bool| {
        let matters = |finding: &Finding| unmet && finding.severity == Severity::Error;
        all.extend(<[Finding]>::iter(findings).map(|finding| PlacedFinding {
            subject,
            device,
            finding,
            matters: matters(finding),
            in_use,
        }));
    };
    for finding in &verdict.findings {
        add(finding.host_subject(), None, std::slice::from_ref(finding), !verdict.passed(), true);
    }
    for backend in &verdict.backends {
        let passes = backend.outcome == Outcome::Pass;
        let unmet = !verdict.passed() && !passes;
        for (position, platform) in backend.platforms.iter().enumerate() {
            let in_use = passes && platform.devices.iter().any(|device| device.outcome == Outcome::Pass);
            add(platform.name.as_deref().unwrap_or("platform"), None, &platform.findings, unmet, in_use);
            for (index, device) in
                platform.devices.iter().enumerate().filter(|_| platform.outcome != Outcome::Fail)
            {
                add(
                    device.name.as_deref().unwrap_or("device"),
                    Some(DevicePlace { backend: backend.name, platform: position, index }),
                    &device.findings,
                    unmet,
                    passes && device.outcome == Outcome::Pass,
                );
            }
        }
        add(backend.name, None, &backend.findings, unmet, passes);
    }
    all
}

impl PlacedFinding<'_> {
    /// Whether it is a reason for the verdict or, beside a pass, a warning about what the pass rests on.
    fn tells(&self, verdict: &Verdict) -> bool {
        match verdict.outcome {
            Outcome::Pass => self.in_use && self.finding.severity == Severity::Warning,
            outcome => self.matters && self.finding.outcome == outcome,
        }
    }
}

/// Merges the phrases that differ only in their figures.
fn each_once(phrases: impl Iterator<Item = Phrase>) -> Vec<Phrase> {
    let mut merged: IndexMap<String, Phrase, foldhash::fast::RandomState> = IndexMap::default();
    for phrase in phrases {
        match merged.entry(phrase.pattern().to_owned()) {
            Entry::Occupied(mut known) => known.get_mut().merge(phrase),
            Entry::Vacant(new) => _ = new.insert(phrase),
        }
    }
    merged.into_values().collect()
}

/// The reasons for a verdict that is not a pass: its causes, and then its findings without the counts that follow from them.
fn reason_phrases(verdict: &Verdict) -> Vec<Phrase> {
    let all = findings(verdict);
    // A cause says why the driver failed, which says more than that it did.
    let is_explained =
        |finding: &Finding| !verdict.causes.is_empty() && finding.kind == FindingKind::DriverStatus;
    let deciding = all.iter().filter(|placed| placed.tells(verdict)).map(|placed| placed.finding);
    let (counts, others): (Vec<&Finding>, _) = deciding
        .filter(|finding| !is_explained(finding))
        .partition(|finding| finding.kind == FindingKind::Tally);
    let causes = verdict.causes.iter().map(|cause| Phrase::plain(&cause.message));
    let shown = if others.is_empty() { counts } else { others };
    let phrases = each_once(causes.chain(shown.into_iter().map(out_of_context)));
    if phrases.is_empty() { vec![Phrase::plain(&verdict.summary)] } else { phrases }
}

/// Words a finding to stand alone. With nothing around it, the host's `memory is 62.9 GiB` would be taken for a GPU's.
fn out_of_context(finding: &Finding) -> Phrase {
    if finding.kind == FindingKind::HostFact && finding.figures.is_some() {
        Phrase::plain("host").join(" ", Phrase::of(finding))
    } else {
        Phrase::of(finding)
    }
}

/// Says why a verdict is not a pass, each reason once. A pass has none.
pub(crate) fn reasons(verdict: &Verdict) -> Vec<String> {
    if verdict.passed() { Vec::new() } else { reason_phrases(verdict).iter().map(Phrase::text).collect() }
}

/// A verdict in one line: its reasons or, for a pass, its warnings or else its summary.
pub(crate) fn in_a_line(verdict: &Verdict) -> String {
    line_of(verdict).text()
}

/// Whether a pass rests on something that has a warning.
pub(super) fn has_warnings(verdict: &Verdict) -> bool {
    verdict.passed() && findings(verdict).iter().any(|placed| placed.tells(verdict))
}

/// The line of [`in_a_line`], as a phrase that can be merged with those of other machines.
pub(super) fn line_of(verdict: &Verdict) -> Phrase {
    let all = if verdict.passed() {
        each_once(findings(verdict).iter().filter(|placed| placed.tells(verdict)).map(warning))
    } else {
        reason_phrases(verdict)
    };
    let more = all.len().saturating_sub(MOST_REASONS);
    let rest = (more > 0).then(|| Phrase::plain(&format!("and {}", counted(more, "other"))));
    let shown = all.into_iter().take(MOST_REASONS).map(|phrase| phrase.shortened(LONGEST_REASON)).chain(rest);
    shown.reduce(|line, next| line.join("; ", next)).unwrap_or_else(|| Phrase::plain(&verdict.summary))
}

/// The devices that [`in_a_line`] speaks of.
pub(super) fn blamed_devices(verdict: &Verdict) -> Vec<DevicePlace> {
    let blames = |placed: &PlacedFinding<'_>| {
        placed.finding.kind == FindingKind::LacksLink && verdict.outcome == Outcome::Fail
    };
    let telling = findings(verdict).into_iter().filter(|placed| placed.tells(verdict) || blames(placed));
    let mut places: Vec<DevicePlace> = telling.filter_map(|placed| placed.device).collect();
    places.dedup();
    places
}

/// What is wrong and its fix, if a verdict suffers from a driver that is broken, missing or shows no device.
pub(crate) fn driver_trouble(verdict: &Verdict) -> Option<String> {
    let all = findings(verdict);
    let fault = all.iter().find(|placed| placed.matters && placed.finding.kind == FindingKind::DriverStatus);
    let causes = verdict.diagnosed();
    let Some(last) = causes.last() else { return fault.map(|placed| placed.finding.message.clone()) };
    let each = causes.iter().map(|cause| format!("{} [{}]", cause.message, cause.code));
    Some(format!("{} (hint: {})", each.collect::<Vec<_>>().join(" "), last.hint))
}

/// The fix to try first for a verdict that is not a pass.
pub(super) fn first_hint(verdict: &Verdict) -> Option<&str> {
    let deciding = |placed: &PlacedFinding<'_>| placed.matters && placed.finding.outcome == verdict.outcome;
    let of_rules =
        || findings(verdict).into_iter().filter(deciding).find_map(|placed| placed.finding.hint.as_deref());
    verdict.causes.first().map(|cause| cause.hint.as_str()).or_else(of_rules)
}

/// The warnings about what a pass rests on, each once, with their hints.
pub(crate) fn warnings(verdict: &Verdict) -> Vec<String> {
    let mut seen = HashSet::new();
    let all = findings(verdict)
        .into_iter()
        .filter(|placed| placed.in_use && placed.finding.severity == Severity::Warning);
    all.map(|placed| warning(&placed).text()).filter(|line| seen.insert(line.clone())).collect()
}

fn warning(PlacedFinding { subject, finding, .. }: &PlacedFinding<'_>) -> Phrase {
    let line = Phrase::plain(&format!("WARNING {subject}")).join(": ", Phrase::of(finding));
    finding.hint.iter().fold(line, |line, hint| line.join(" ", Phrase::plain(&format!("(hint: {hint})"))))
}
