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
pub(super) struct Placed<'v> {
    pub subject: &'v str,
    pub device: Option<DevicePlace>,
    pub finding: &'v Finding,
    /// The machine's verdict suffers from it: no other device or backend makes up for it.
    pub matters: bool,
    /// Its subject is among those that a pass rests on.
    in_use: bool,
}

/// In the text report's order, and like it without the devices of an invalid platform.
pub(super) fn findings(verdict: &Verdict) -> Vec<Placed<'_>> {
    let mut all = Vec::new();
    let mut add = |subject, device, findings, unmet: bool, in_use: bool| {
        let matters = |finding: &Finding| unmet && finding.severity == Severity::Error;
        all.extend(<[Finding]>::iter(findings).map(|finding| Placed {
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

impl Placed<'_> {
    /// It is a reason for the verdict or, beside a pass, a warning about what the pass rests on.
    fn tells(&self, verdict: &Verdict) -> bool {
        match verdict.outcome {
            Outcome::Pass => self.in_use && self.finding.severity == Severity::Warning,
            outcome => self.matters && self.finding.outcome == outcome,
        }
    }
}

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

/// For a verdict that is not a pass: its causes, then its findings, without the counts that follow from those.
fn reason_phrases(verdict: &Verdict) -> Vec<Phrase> {
    let all = findings(verdict);
    // A cause says why the driver failed, which says more than that it did.
    let explained =
        |finding: &Finding| !verdict.causes.is_empty() && (finding.kind == FindingKind::DriverStatus);
    let deciding = all.iter().filter(|placed| placed.tells(verdict)).map(|placed| placed.finding);
    let (counts, others): (Vec<&Finding>, _) =
        deciding.filter(|own| !explained(own)).partition(|own| own.kind == FindingKind::Tally);
    let causes = verdict.causes.iter().map(|cause| Phrase::plain(&cause.message));
    let shown = if others.is_empty() { counts } else { others };
    let phrases = each_once(causes.chain(shown.into_iter().map(out_of_context)));
    if phrases.is_empty() { vec![Phrase::plain(&verdict.summary)] } else { phrases }
}

/// With nothing around it, the host's `memory is 62.9 GiB` would be taken for a GPU's.
fn out_of_context(finding: &Finding) -> Phrase {
    let is_hosts = finding.kind == FindingKind::HostFact;
    match is_hosts && finding.figures.is_some() {
        true => Phrase::plain("host").join(" ", Phrase::of(finding)),
        false => Phrase::of(finding),
    }
}

/// Why a verdict is not a pass, each reason once. Empty for a pass.
pub(crate) fn reasons(verdict: &Verdict) -> Vec<String> {
    if verdict.passed() { Vec::new() } else { reason_phrases(verdict).iter().map(Phrase::text).collect() }
}

/// The reasons or, for a pass, the warnings or else the summary.
pub(crate) fn in_a_line(verdict: &Verdict) -> String {
    line_of(verdict).text()
}

pub(super) fn line_of(verdict: &Verdict) -> Phrase {
    let all = match verdict.passed() {
        true => each_once(findings(verdict).iter().filter(|placed| placed.tells(verdict)).map(warning)),
        false => reason_phrases(verdict),
    };
    let more = all.len().saturating_sub(MOST_REASONS);
    let rest = (more > 0).then(|| Phrase::plain(&format!("and {}", counted(more, "other"))));
    let shown = all.into_iter().take(MOST_REASONS).map(|phrase| phrase.shortened(LONGEST_REASON)).chain(rest);
    shown.reduce(|line, next| line.join("; ", next)).unwrap_or_else(|| Phrase::plain(&verdict.summary))
}

/// Those that [`in_a_line`] speaks of.
pub(super) fn blamed_devices(verdict: &Verdict) -> Vec<DevicePlace> {
    let blames = |placed: &Placed<'_>| {
        placed.finding.kind == FindingKind::LacksLink && verdict.outcome == Outcome::Fail
    };
    let telling = findings(verdict).into_iter().filter(|placed| placed.tells(verdict) || blames(placed));
    let mut places = Vec::from_iter(telling.filter_map(|placed| placed.device));
    places.dedup();
    places
}

/// What is wrong and its fix, if a verdict suffers from a driver that is broken, missing or shows no device.
pub(crate) fn driver_trouble(verdict: &Verdict) -> Option<String> {
    let all = findings(verdict);
    let fault =
        all.iter().find(|placed| placed.matters && (placed.finding.kind == FindingKind::DriverStatus));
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
    let mut seen = HashSet::new();
    let all = findings(verdict)
        .into_iter()
        .filter(|placed| placed.in_use && placed.finding.severity == Severity::Warning);
    all.map(|placed| warning(&placed).text()).filter(|line| seen.insert(line.clone())).collect()
}

fn warning(Placed { subject, finding, .. }: &Placed<'_>) -> Phrase {
    let line = Phrase::plain(&format!("WARNING {subject}")).join(": ", Phrase::of(finding));
    finding.hint.iter().fold(line, |line, hint| line.join(" ", Phrase::plain(&format!("(hint: {hint})"))))
}
