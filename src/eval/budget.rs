//! Keeps a verdict small. Rules times devices can be tens of millions of findings, within the limits
//! on both. Outcomes are decided before anything is left out.

use super::verdict::{Finding, OMITTED, Outcome, Severity};
use crate::model::Snapshot;
use crate::text::{clipped, counted};

/// The bytes for the findings of one profile on one machine.
const BYTES: usize = 32 << 20;
/// In characters, for each text of a finding.
const LONGEST_TEXT: usize = 4000;

/// The bytes for the findings of one platform or device.
pub(super) struct Budget(usize);

impl Budget {
    pub fn of(snapshot: &Snapshot) -> Self {
        let platforms: usize = snapshot.backends.iter().map(|inventory| inventory.platforms.len()).sum();
        Self(BYTES / (platforms + snapshot.device_count()).max(1))
    }

    /// Keeps the findings that weigh most, in their order, and counts the rest in a note.
    pub fn trim(&self, findings: &mut Vec<Finding>) {
        if findings.len() < 2 || findings.iter().map(size).sum::<usize>() <= self.0 {
            return;
        }
        let mut by_weight: Vec<(usize, Finding)> = std::mem::take(findings).into_iter().enumerate().collect();
        by_weight.sort_by_key(|(_, own)| (own.outcome != Outcome::Skipped, !own.fails(), own.severity as u8));
        let (total, mut spent) = (by_weight.len(), 0);
        let fits = |(_, finding): &(usize, Finding)| {
            let is_first = spent == 0;
            spent += size(finding);
            is_first || spent <= self.0
        };
        let mut kept: Vec<_> = by_weight.into_iter().take_while(fits).collect();
        kept.sort_by_key(|(position, _)| *position);
        findings.extend(kept.drain(..).map(|(_, finding)| finding));
        let message =
            format!("{} left out, for want of room", counted(total - findings.len(), "more finding"));
        findings.push(Finding {
            severity: Severity::Note,
            ..Finding::new(OMITTED.to_owned(), Outcome::Pass, message)
        });
    }
}

fn size(finding: &Finding) -> usize {
    let Finding { rule, message, wanted, found, .. } = finding;
    let texts = [wanted, found].into_iter().flatten().chain([rule, message]);
    let figures = finding
        .figures
        .as_ref()
        .map_or(0, |own| own.pattern.capacity() + size_of_val(&own.values[..]) + size_of_val(&**own));
    let fix = finding.fix.as_ref().map_or(0, |fix| 2 * fix.to_string().len());
    size_of::<Finding>() + fix + figures + texts.map(String::capacity).sum::<usize>()
}

pub(super) fn clip(text: String) -> String {
    if text.len() > LONGEST_TEXT { clipped(&text, LONGEST_TEXT).into_owned() } else { text }
}

pub(super) fn clipped_finding(mut finding: Finding) -> Finding {
    finding.figures.take_if(|own| own.pattern.len() > LONGEST_TEXT);
    let Finding { rule, message, wanted, found, .. } = &mut finding;
    let texts = [wanted, found].into_iter().flatten().chain([rule, message]);
    for text in texts.filter(|text| text.len() > LONGEST_TEXT) {
        *text = clipped(text, LONGEST_TEXT).into_owned();
    }
    finding
}
