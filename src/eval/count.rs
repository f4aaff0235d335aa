//! What a backend's devices add up to: `min_count`, `every` and `interconnect`.

use std::collections::HashSet;

use super::connected::{Search, least_joined, search};
use super::rule::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, Figures, Finding, Outcome, Severity};
use crate::backend::LinkKind;
use crate::model::{Fix, Inventory, Value, physical_devices};
use crate::profile::Requirement;
use crate::text::counted;

/// A device's part in its backend's verdict.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// It is selected and meets every rule.
    pub counts: Truth,
    /// It misses a rule that every device must meet.
    pub offends: Truth,
}

/// How the platform's devices stand: each listed one, and any that is not listed.
pub(super) struct PlatformStanding {
    pub listed: Vec<Standing>,
    pub unlisted: Standing,
}

pub(super) fn judge(
    judge: &Judge<'_>,
    requirement: &Requirement,
    inventory: &Inventory,
    standings: &[PlatformStanding],
    verdict: &mut BackendVerdict,
) {
    let census = Census::new(requirement, inventory, standings);
    let some = census.at_least(1);
    let mut findings = Vec::new();
    if requirement.min_count > 1 {
        let judged = verdict
            .platforms
            .iter()
            .zip(&census.physical)
            .flat_map(|(own, numbers)| own.devices.iter().zip(numbers));
        let selected =
            judged.filter(|(device, _)| device.outcome != Outcome::Skipped).map(|(_, number)| number);
        let fails_platform = verdict.platforms.iter().any(|own| own.outcome == Outcome::Fail);
        findings.extend(census.count_finding(requirement).map(|finding| Finding {
            follows: (fails_platform && census.sure == 0)
                || HashSet::<&usize>::from_iter(selected).len() >= requirement.min_count,
            ..finding
        }));
    }
    findings.extend(census.every_finding(requirement));
    // Too few devices are reason enough, unless that is waived: then those that pass must be connected.
    let group = match census.at_least(requirement.min_count) {
        Truth::False
            if some == Truth::False || !judge.profile.waived.contains(&requirement.id_of("min_count")) =>
        {
            None
        }
        Truth::False => Some(census.sure.max(2)),
        _ => Some(requirement.devices_needed()),
    };
    if let Some(finding) = group.and_then(|size| census.link_finding(requirement, size)) {
        if finding.outcome == Outcome::Fail {
            census.note_missing_links(requirement, verdict);
        }
        findings.push(finding);
    }
    verdict.findings = findings.into_iter().map(|finding| judge.apply_flags(finding)).collect();
    verdict.outcome = some.min(Truth::of_findings(&verdict.findings)).outcome();
    verdict.passing = census.sure;
    verdict.has_candidates = census.possible > 0;
    // On the only platform there is, a rule that it fails is failed by every device to come.
    let hopeless = requirement.backend.only_platform.is_some()
        && verdict.platforms.iter().any(|platform| platform.outcome == Outcome::Fail);
    verdict.wants_more_devices = census.at_least(requirement.devices_needed()) != Truth::True && !hopeless;
    if verdict.outcome == Outcome::Unknown
        && census.unlisted.counts.max(census.unlisted.offends) == Truth::Unknown
    {
        let message = format!("the list of {} devices may be incomplete", requirement.backend.title);
        let fix = Some(how_to_list(requirement));
        verdict
            .findings
            .push(Finding { fix, ..Finding::new(requirement.id_of("driver"), Outcome::Unknown, message) });
    }
}

pub(super) fn how_to_list(requirement: &Requirement) -> Fix {
    let command = requirement.backend.listed_by;
    format!("The whole output of `{command}` or `gpugate snapshot` on that machine would list its devices.")
        .into()
}

struct Census<'a> {
    inventory: &'a Inventory,
    standings: &'a [PlatformStanding],
    /// For each platform and device, a number that is the same for one physical device.
    physical: Vec<Vec<usize>>,
    /// Of all the devices that may exist without being listed.
    unlisted: Standing,
    /// Distinct devices that pass, and that pass or might.
    sure: usize,
    possible: usize,
}

impl<'a> Census<'a> {
    fn new(requirement: &Requirement, inventory: &'a Inventory, standings: &'a [PlatformStanding]) -> Self {
        let open = inventory
            .platforms
            .iter()
            .zip(standings)
            .filter(|(platform, _)| !inventory.complete || !platform.complete);
        let mut hidden: Vec<Standing> = open.map(|(_, standing)| standing.unlisted).collect();
        if !inventory.complete
            && (inventory.platforms.is_empty() || requirement.backend.only_platform.is_none())
        {
            let bound = requirement.every || requirement.binds_unselected();
            hidden.push(Standing {
                counts: Truth::Unknown,
                offends: if bound { Truth::Unknown } else { Truth::False },
            });
        }
        let unlisted = Standing {
            counts: Truth::any(hidden.iter().map(|standing| standing.counts)),
            offends: Truth::any(hidden.iter().map(|standing| standing.offends)),
        };
        let physical = physical_devices(inventory);
        // A device listed twice takes its best result.
        let mut best = vec![Truth::False; inventory.devices().count()];
        for (number, standing) in
            physical.iter().flatten().zip(standings.iter().flat_map(|platform| &platform.listed))
        {
            best[*number] = best[*number].max(standing.counts);
        }
        let [sure, possible] =
            [Truth::True, Truth::Unknown].map(|least| best.iter().filter(|truth| **truth >= least).count());
        Self { inventory, standings, physical, unlisted, sure, possible }
    }

    /// Positions in one platform of the distinct devices whose result is at least `least`.
    fn candidates(&self, platform: usize, least: Truth) -> Vec<usize> {
        let mut seen = HashSet::new();
        let listed = &self.standings[platform].listed;
        let counts =
            |device: &usize| listed[*device].counts >= least && seen.insert(self.physical[platform][*device]);
        (0..listed.len()).filter(counts).collect()
    }

    fn at_least(&self, count: usize) -> Truth {
        if self.sure >= count {
            Truth::True
        } else if self.possible >= count {
            Truth::Unknown
        } else {
            self.unlisted.counts
        }
    }

    fn count_finding(&self, requirement: &Requirement) -> Option<Finding> {
        let (wanted, found) = (requirement.min_count, self.sure);
        let truth = self.at_least(wanted);
        let verb = match (truth, found) {
            (Truth::True, _) => return None,
            (Truth::Unknown, 1) => "is known to meet",
            (Truth::Unknown, _) => "are known to meet",
            (Truth::False, 1) => "meets",
            (Truth::False, _) => "meet",
        };
        let message =
            format!("{} {verb} the requirements, needs {wanted}", counted(found, "distinct device"));
        let finding = Finding::new(requirement.id_of("min_count"), truth.outcome(), message);
        let plural = if truth == Truth::Unknown { "are known to meet" } else { "meet" };
        let pattern =
            format!("{} distinct devices {plural} the requirements, needs {wanted}", Figures::PLACE);
        let figures = Figures::new(pattern, vec![Value::Integer(found as u64)]);
        Some(Finding {
            wanted: Some(format!(">= {wanted}")),
            found: Some(found.to_string()),
            figures,
            ..finding
        })
    }

    fn every_finding(&self, requirement: &Requirement) -> Option<Finding> {
        let offences =
            || self.standings.iter().flat_map(|platform| &platform.listed).map(|device| device.offends);
        let truth = !Truth::any(offences()).max(self.unlisted.offends);
        let message = match (truth, offences().filter(|offends| *offends == Truth::True).count()) {
            (Truth::True, _) => return None,
            (Truth::Unknown, _) => {
                "every device must meet the requirements, and some are undecided".to_owned()
            }
            (Truth::False, 1) => "every device must meet the requirements, and 1 does not".to_owned(),
            (Truth::False, failing) => {
                format!("every device must meet the requirements, and {failing} do not")
            }
        };
        Some(Finding { follows: true, ..Finding::new(requirement.id_of("every"), truth.outcome(), message) })
    }

    fn note_missing_links(&self, requirement: &Requirement, verdict: &mut BackendVerdict) {
        let Some((kind, words)) = requirement.link() else { return };
        let message = format!("it lacks a link that `interconnect = \"{}\"` asks for", words.word);
        let note = Finding::new(requirement.id_of("interconnect"), Outcome::Pass, message);
        let note = Finding { severity: Severity::Note, blames_device: true, ..note };
        for (index, (platform, judged)) in
            self.inventory.platforms.iter().zip(&mut verdict.platforms).enumerate()
        {
            for device in least_joined(platform, &self.candidates(index, Truth::Unknown), kind) {
                judged.devices[device].findings.push(note.clone());
            }
        }
    }

    fn link_finding(&self, requirement: &Requirement, wanted: usize) -> Option<Finding> {
        let (kind, words) = requirement.link()?;
        let searches = |least| {
            self.inventory.platforms.iter().enumerate().map(move |(index, platform)| {
                search(platform, &self.candidates(index, least), wanted, kind, least)
            })
        };
        if searches(Truth::True).any(|found| matches!(found, Search::Found(_))) {
            return None;
        }
        let possible = self.unlisted.counts != Truth::False
            || searches(Truth::Unknown).any(|found| found != Search::None);
        let (id, group) = (requirement.id_of("interconnect"), counted(wanted, "passing device"));
        let LinkKind { predicate: how, shown_by: command, .. } = words;
        let finding = if possible {
            let fix = Some(
                format!("The output of `{command}` or `gpugate snapshot` on that machine shows the links.")
                    .into(),
            );
            Finding {
                fix,
                ..Finding::new(id, Outcome::Unknown, format!("it is unknown whether {group} {how}"))
            }
        } else {
            Finding::new(id, Outcome::Fail, format!("no {group} {how}"))
        };
        Some(Finding { wanted: Some(words.word.to_owned()), ..finding })
    }
}
