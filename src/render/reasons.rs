//! A verdict's findings in one flat list, for formats that have no room for the tree.

use std::collections::HashSet;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::phrase::Phrase;
use crate::eval::{Finding, FindingKind, Outcome, Severity, Verdict};
use crate::text::counted;

/// How many reasons [`in_a_line`] shows.
const MOST_REASONS: usize = 4;
/// How many characters [`in_a_line`] shows of each reason.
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
    /// Whether it keeps the machine from passing: it is an error, and its backend, if it has one, does not pass.
    pub blocks_pass: bool,
    /// Whether its subject is among those that a pass rests on.
    supports_pass: bool,
}

/// The host, backend, platform or device that some findings are about.
struct Owner<'v> {
    name: &'v str,
    device: Option<DevicePlace>,
    /// Whether its errors keep the machine from passing.
    errors_matter: bool,
    /// Whether it is among those that a pass rests on.
    supports_pass: bool,
}

impl<'v> Owner<'v> {
    fn place(self, findings: &'v [Finding]) -> impl Iterator<Item = PlacedFinding<'v>> {
        findings.iter().map(move |finding| PlacedFinding {
            subject: self.name,
            device: self.device,
            finding,
            blocks_pass: self.errors_matter && finding.severity == Severity::Error,
            supports_pass: self.supports_pass,
        })
    }
}

/// Lists all findings in the order of the text report. Like that, it leaves out the devices of a platform that fails.
pub(super) fn findings(verdict: &Verdict) -> Vec<PlacedFinding<'_>> {
    let mut all = Vec::new();
    for finding in &verdict.findings {
        let owner = Owner {
            name: finding.host_subject(),
            device: None,
            errors_matter: !verdict.passed(),
            supports_pass: true,
        };
        all.extend(owner.place(std::slice::from_ref(finding)));
    }
    for backend in &verdict.backends {
        let passes = backend.outcome == Outcome::Pass;
        let errors_matter = !verdict.passed() && !passes;
        for (position, platform) in backend.platforms.iter().enumerate() {
            let name = platform.name.as_deref().unwrap_or("platform");
            let supports_pass =
                passes && platform.devices.iter().any(|device| device.outcome == Outcome::Pass);
            all.extend(Owner { name, device: None, errors_matter, supports_pass }.place(&platform.findings));
            if platform.outcome == Outcome::Fail {
                continue;
            }
            for (index, device) in platform.devices.iter().enumerate() {
                let owner = Owner {
                    name: device.name.as_deref().unwrap_or("device"),
                    device: Some(DevicePlace { backend: backend.name, platform: position, index }),
                    errors_matter,
                    supports_pass: passes && device.outcome == Outcome::Pass,
                };
                all.extend(owner.place(&device.findings));
            }
        }
        let owner = Owner { name: backend.name, device: None, errors_matter, supports_pass: passes };
        all.extend(owner.place(&backend.findings));
    }
    all
}

impl PlacedFinding<'_> {
    /// Whether it is a reason for the verdict or, beside a pass, a warning about what the pass rests on.
    fn is_worth_telling(&self, verdict: &Verdict) -> bool {
        match verdict.outcome {
            Outcome::Pass => self.supports_pass && self.finding.severity == Severity::Warning,
            outcome => self.blocks_pass && self.finding.outcome == outcome,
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

/// The reasons for a verdict that is not a pass: its causes, and then its findings. A finding that only counts devices
/// is given only if there is no other.
fn reason_phrases(verdict: &Verdict) -> Vec<Phrase> {
    let all = findings(verdict);
    // The finding that a driver failed is left out where a cause says why, and so is one that follows from another.
    let is_explained = |finding: &Finding| {
        finding.kind == FindingKind::Consequence
            || (!verdict.causes.is_empty() && finding.kind == FindingKind::DriverStatus)
    };
    let deciding = all.iter().filter(|placed| placed.is_worth_telling(verdict)).map(|placed| placed.finding);
    let (tallies, others): (Vec<&Finding>, _) = deciding
        .filter(|finding| !is_explained(finding))
        .partition(|finding| finding.kind == FindingKind::Tally);
    let causes = verdict.causes.iter().map(|cause| Phrase::plain(&cause.message));
    let shown = if others.is_empty() { tallies } else { others };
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
    verdict.passed() && findings(verdict).iter().any(|placed| placed.is_worth_telling(verdict))
}

/// The line of [`in_a_line`], as a phrase that can be merged with those of other machines.
pub(super) fn line_of(verdict: &Verdict) -> Phrase {
    let all = if verdict.passed() {
        each_once(findings(verdict).iter().filter(|placed| placed.is_worth_telling(verdict)).map(warning))
    } else {
        reason_phrases(verdict)
    };
    let more = all.len().saturating_sub(MOST_REASONS);
    let rest = (more > 0).then(|| Phrase::plain(&format!("and {}", counted(more, "other"))));
    let shown = all.into_iter().take(MOST_REASONS).map(|phrase| phrase.shortened(LONGEST_REASON)).chain(rest);
    shown.reduce(|line, next| line.join("; ", next)).unwrap_or_else(|| Phrase::plain(&verdict.summary))
}

/// The devices that [`in_a_line`] speaks of. Where devices are not connected, the line gives a finding about the
/// backend, and each device that is to blame has only a note, so those notes count too.
pub(super) fn blamed_devices(verdict: &Verdict) -> Vec<DevicePlace> {
    let breaks_connection = |placed: &PlacedFinding<'_>| {
        placed.finding.kind == FindingKind::LacksLink && verdict.outcome == Outcome::Fail
    };
    let telling = findings(verdict)
        .into_iter()
        .filter(|placed| placed.is_worth_telling(verdict) || breaks_connection(placed));
    let mut places: Vec<DevicePlace> = telling.filter_map(|placed| placed.device).collect();
    places.dedup();
    places
}

/// Says what is wrong and how to fix it, if a driver that is broken, missing or shows no device keeps a verdict from
/// passing. It gives each cause that does not repeat a finding, and the hint of the last.
pub(crate) fn driver_trouble(verdict: &Verdict) -> Option<String> {
    let all = findings(verdict);
    let fault =
        all.iter().find(|placed| placed.blocks_pass && placed.finding.kind == FindingKind::DriverStatus);
    let causes = verdict.diagnosed();
    let Some(last) = causes.last() else { return fault.map(|placed| placed.finding.message.clone()) };
    let each = causes.iter().map(|cause| format!("{} [{}]", cause.message, cause.code));
    Some(format!("{} (hint: {})", each.collect::<Vec<_>>().join(" "), last.hint))
}

/// The fix to try first for a verdict that is not a pass.
pub(super) fn first_hint(verdict: &Verdict) -> Option<&str> {
    let deciding =
        |placed: &PlacedFinding<'_>| placed.blocks_pass && placed.finding.outcome == verdict.outcome;
    let of_rules =
        || findings(verdict).into_iter().filter(deciding).find_map(|placed| placed.finding.hint.as_deref());
    verdict.causes.first().map(|cause| cause.hint.as_str()).or_else(of_rules)
}

/// The warnings about what a pass rests on, each once, with their hints.
pub(crate) fn warnings(verdict: &Verdict) -> Vec<String> {
    let mut seen = HashSet::new();
    let all = findings(verdict)
        .into_iter()
        .filter(|placed| placed.supports_pass && placed.finding.severity == Severity::Warning);
    all.map(|placed| warning(&placed).text()).filter(|line| seen.insert(line.clone())).collect()
}

fn warning(PlacedFinding { subject, finding, .. }: &PlacedFinding<'_>) -> Phrase {
    let line = Phrase::plain(&format!("WARNING {subject}")).join(": ", Phrase::of(finding));
    match &finding.hint {
        Some(hint) => line.join(" ", Phrase::plain(&format!("(hint: {hint})"))),
        None => line,
    }
}
