//! What a backend's devices add up to: `min_count`, `every` and `interconnect`.

use std::collections::HashSet;

use super::connected::{Search, least_joined, search};
use super::judge::Judge;
use super::truth::Truth;
use super::verdict::{BackendVerdict, Figures, Finding, FindingKind, Outcome, PlatformVerdict};
use crate::backend::LinkKind;
use crate::model::{Fix, Inventory, Value, physical_devices};
use crate::profile::Requirement;
use crate::text::counted;

/// A device's part in its backend's verdict.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// Whether it is selected and meets every rule.
    pub counts: Truth,
    /// Whether it misses a rule that every device must meet.
    pub offends: Truth,
}

/// The standing of each device that a platform lists, and of any device that it may have without listing it.
pub(super) struct PlatformStanding {
    pub listed: Vec<Standing>,
    pub unlisted: Standing,
}

/// Makes the verdict on a backend from those on its `platforms`, and from how their devices stand.
pub(super) fn add_up(
    judge: &Judge<'_>,
    requirement: &Requirement,
    inventory: &Inventory,
    mut platforms: Vec<PlatformVerdict>,
    standings: &[PlatformStanding],
) -> BackendVerdict {
    let census = Census::new(requirement, inventory, standings);
    let is_count_waived = judge.question.waives(&requirement.id_of("min_count"));
    let unconnected = census
        .size_to_connect(requirement, is_count_waived)
        .and_then(|size| census.link_finding(requirement, size));
    if unconnected.as_ref().is_some_and(|finding| finding.outcome == Outcome::Fail) {
        census.note_missing_links(requirement, &mut platforms);
    }
    let misses =
        [census.count_finding(requirement, &platforms), census.every_finding(requirement), unconnected];
    let mut findings: Vec<Finding> =
        misses.into_iter().flatten().map(|finding| judge.finish(finding)).collect();
    let outcome = census.at_least(1).and(Truth::of_findings(&findings)).outcome();
    let unlisted_may_matter = census.unlisted.counts.or(census.unlisted.offends) == Truth::Unknown;
    if outcome == Outcome::Unknown && unlisted_may_matter {
        let message = format!("the list of {} devices may be incomplete", requirement.backend.title);
        let finding = Finding::new(requirement.id_of("driver"), Outcome::Unknown, message);
        findings.push(finding.with_fix(how_to_list(requirement)).of_kind(FindingKind::DriverStatus));
    }
    // If the API's only platform fails a rule, no further device could pass.
    let is_hopeless = requirement.backend.only_platform.is_some() && has_failed_platform(&platforms);
    BackendVerdict {
        name: requirement.backend.key,
        outcome,
        findings: findings
            .into_iter()
            .map(|finding| Finding { origin: requirement.origin.clone(), ..finding })
            .collect(),
        platforms,
        passing: census.sure,
        has_candidates: census.possible > 0,
        wants_more_devices: census.at_least(requirement.devices_needed()) != Truth::True && !is_hopeless,
    }
}

fn has_failed_platform(platforms: &[PlatformVerdict]) -> bool {
    platforms.iter().any(|platform| platform.outcome == Outcome::Fail)
}

/// How to get the whole list of a backend's devices.
pub(super) fn how_to_list(requirement: &Requirement) -> Fix {
    let command = requirement.backend.listed_by;
    format!("The whole output of `{command}` or `gpugate snapshot` on that machine would list its devices.")
        .into()
}

/// The standing of all the devices that `inventory` may leave out, taken together.
fn standing_of_unlisted(
    requirement: &Requirement,
    inventory: &Inventory,
    standings: &[PlatformStanding],
) -> Standing {
    let mut unlisted = Vec::new();
    for (platform, standing) in inventory.platforms.iter().zip(standings) {
        if !inventory.complete || !platform.complete {
            unlisted.push(standing.unlisted);
        }
    }
    let may_lack_a_platform = !inventory.complete
        && (inventory.platforms.is_empty() || requirement.backend.only_platform.is_none());
    if may_lack_a_platform {
        let could_offend = requirement.every || requirement.binds_unselected();
        unlisted.push(Standing {
            counts: Truth::Unknown,
            offends: if could_offend { Truth::Unknown } else { Truth::False },
        });
    }
    Standing {
        counts: Truth::any(unlisted.iter().map(|standing| standing.counts)),
        offends: Truth::any(unlisted.iter().map(|standing| standing.offends)),
    }
}

/// The count of a backend's devices. One that two platforms list is counted once.
struct Census<'a> {
    inventory: &'a Inventory,
    standings: &'a [PlatformStanding],
    /// For each platform and device, a number that is the same for one physical device.
    physical: Vec<Vec<usize>>,
    /// The standing of all the devices that may exist without being listed, taken together.
    unlisted: Standing,
    /// How many distinct devices pass.
    sure: usize,
    /// How many distinct devices pass or might.
    possible: usize,
}

impl<'a> Census<'a> {
    fn new(requirement: &Requirement, inventory: &'a Inventory, standings: &'a [PlatformStanding]) -> Self {
        let unlisted = standing_of_unlisted(requirement, inventory, standings);
        let physical = physical_devices(inventory);
        // A device listed twice takes its best result.
        let mut best = vec![Truth::False; inventory.devices().count()];
        for (number, standing) in
            physical.iter().flatten().zip(standings.iter().flat_map(|platform| &platform.listed))
        {
            best[*number] = best[*number].or(standing.counts);
        }
        let sure = best.iter().filter(|passes| **passes == Truth::True).count();
        let possible = best.iter().filter(|passes| **passes != Truth::False).count();
        Self { inventory, standings, physical, unlisted, sure, possible }
    }

    /// The positions in one platform of the distinct devices that pass. If `least` is `Unknown`, those that might pass
    /// are included.
    fn candidates(&self, platform: usize, least: Truth) -> Vec<usize> {
        let mut seen = HashSet::new();
        let listed = &self.standings[platform].listed;
        let counts =
            |device: &usize| listed[*device].counts >= least && seen.insert(self.physical[platform][*device]);
        (0..listed.len()).filter(counts).collect()
    }

    /// Whether `count` distinct devices pass.
    fn at_least(&self, count: usize) -> Truth {
        if self.sure >= count {
            Truth::True
        } else if self.possible >= count {
            Truth::Unknown
        } else {
            self.unlisted.counts
        }
    }

    /// How many devices have to be connected. Returns `None` if too few devices pass, which is reason enough to fail.
    /// If that failure is waived, the devices that do pass must be connected.
    fn size_to_connect(&self, requirement: &Requirement, is_count_waived: bool) -> Option<usize> {
        match self.at_least(requirement.min_count) {
            Truth::False if is_count_waived && self.at_least(1) != Truth::False => Some(self.sure.max(2)),
            Truth::False => None,
            Truth::Unknown | Truth::True => Some(requirement.devices_needed()),
        }
    }

    /// How many distinct devices `select` does not skip.
    fn selected(&self, platforms: &[PlatformVerdict]) -> usize {
        let numbered = platforms
            .iter()
            .zip(&self.physical)
            .flat_map(|(platform, numbers)| platform.devices.iter().zip(numbers));
        let selected = numbered.filter(|(device, _)| device.outcome != Outcome::Skipped);
        selected.map(|(_, number)| number).collect::<HashSet<_>>().len()
    }

    /// The finding for a `min_count` that is not known to be met.
    fn count_finding(&self, requirement: &Requirement, platforms: &[PlatformVerdict]) -> Option<Finding> {
        let (wanted, found) = (requirement.min_count, self.sure);
        let truth = if wanted > 1 { self.at_least(wanted) } else { Truth::True };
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
        // If there are enough devices, or their platform fails, other findings say why they do not count.
        let only_tallies =
            (has_failed_platform(platforms) && found == 0) || self.selected(platforms) >= wanted;
        let kind = if only_tallies { FindingKind::Tally } else { FindingKind::Ordinary };
        Some(Finding { figures, kind, ..finding.comparing(format!(">= {wanted}"), found.to_string()) })
    }

    /// The finding for an `every` that is not known to be met.
    fn every_finding(&self, requirement: &Requirement) -> Option<Finding> {
        let offences =
            || self.standings.iter().flat_map(|platform| &platform.listed).map(|device| device.offends);
        let truth = !Truth::any(offences()).or(self.unlisted.offends);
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
        Some(Finding::new(requirement.id_of("every"), truth.outcome(), message).of_kind(FindingKind::Tally))
    }

    /// Adds a note to each device that is to blame for a failure of `interconnect`.
    fn note_missing_links(&self, requirement: &Requirement, platforms: &mut [PlatformVerdict]) {
        let Some((kind, words)) = requirement.link() else { return };
        let message = format!("it lacks a link that `interconnect = \"{}\"` asks for", words.word);
        let note = Finding::note(requirement.id_of("interconnect"), message).of_kind(FindingKind::LacksLink);
        for (index, (platform, judged)) in self.inventory.platforms.iter().zip(platforms).enumerate() {
            for device in least_joined(platform, &self.candidates(index, Truth::Unknown), kind) {
                judged.devices[device].findings.push(note.clone());
            }
        }
    }

    /// The finding for an `interconnect` that `wanted` passing devices are not known to meet.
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
            Finding::new(id, Outcome::Unknown, format!("it is unknown whether {group} {how}")).with_fix(
                format!("The output of `{command}` or `gpugate snapshot` on that machine shows the links."),
            )
        } else {
            Finding::new(id, Outcome::Fail, format!("no {group} {how}"))
        };
        Some(Finding { wanted: Some(words.word.to_owned()), kind: FindingKind::NotConnected, ..finding })
    }
}
