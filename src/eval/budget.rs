//! Keeps a verdict small. The limits on rules and devices still allow tens of millions of findings, so some may have
//! to be left out. Outcomes are decided before that happens.

use super::verdict::{Finding, FindingKind, Outcome, Severity};
use crate::model::{Fix, Snapshot};
use crate::text::{clipped, counted};

/// The memory, in bytes, for the findings of one question on one machine.
const BYTES: usize = 32 << 20;
/// How many characters each text of a finding may have.
const LONGEST_TEXT: usize = 4000;
/// The id of the note that stands for the findings that were left out.
const OMITTED_RULE: &str = "findings.omitted";

/// The memory, in bytes, for the findings of one platform or device.
pub(super) struct Budget(usize);

impl Budget {
    /// Shares the memory equally among the platforms and devices of a machine.
    pub fn of(snapshot: &Snapshot) -> Self {
        let platforms: usize = snapshot.backends.iter().map(|inventory| inventory.platforms.len()).sum();
        Self(BYTES / (platforms + snapshot.device_count()).max(1))
    }

    /// Keeps the findings that matter most, in their order, and counts the rest in a note. One is always kept.
    pub fn trim(&self, findings: &mut Vec<Finding>) {
        if findings.len() < 2 || findings.iter().map(size).sum::<usize>() <= self.0 {
            return;
        }
        let mut ranked: Vec<(usize, Finding)> = std::mem::take(findings).into_iter().enumerate().collect();
        ranked.sort_by_key(|(_, finding)| rank(finding));
        let total = ranked.len();
        let mut kept = Vec::new();
        let mut spent = 0;
        for (position, finding) in ranked {
            spent += size(&finding);
            if spent > self.0 && !kept.is_empty() {
                break;
            }
            kept.push((position, finding));
        }
        kept.sort_by_key(|(position, _)| *position);
        findings.extend(kept.into_iter().map(|(_, finding)| finding));
        let message =
            format!("{} left out, for want of room", counted(total - findings.len(), "more finding"));
        findings.push(Finding::note(OMITTED_RULE, message).of_kind(FindingKind::Omission));
    }
}

/// How much a finding matters. Those of a lower rank are kept first.
fn rank(finding: &Finding) -> u8 {
    match (finding.outcome, finding.severity) {
        (Outcome::Skipped, _) => 0,
        (Outcome::Fail, Severity::Error) => 1,
        (_, Severity::Error) => 2,
        (_, Severity::Warning) => 3,
        (_, Severity::Note) => 4,
    }
}

/// About how many bytes a finding takes, once it has its hint.
fn size(finding: &Finding) -> usize {
    let Finding { rule, message, wanted, found, fix, figures, .. } = finding;
    let texts: usize =
        [wanted, found].into_iter().flatten().chain([rule, message]).map(String::capacity).sum();
    let figures = figures.as_deref().map_or(0, |figures| {
        size_of_val(figures) + figures.pattern.capacity() + size_of_val(&figures.values[..])
    });
    let fix_and_hint = 2 * fix.as_ref().map_or(0, Fix::size);
    size_of::<Finding>() + texts + figures + fix_and_hint
}

/// Shortens a text that is longer than a finding's may be.
pub(super) fn clip(text: String) -> String {
    if text.len() > LONGEST_TEXT { clipped(&text, LONGEST_TEXT).into_owned() } else { text }
}

/// Shortens each text of a finding that is too long.
pub(super) fn clip_texts(mut finding: Finding) -> Finding {
    finding.figures.take_if(|figures| figures.pattern.len() > LONGEST_TEXT);
    let Finding { rule, message, wanted, found, .. } = &mut finding;
    for text in [wanted, found].into_iter().flatten().chain([rule, message]) {
        *text = clip(std::mem::take(text));
    }
    finding
}
