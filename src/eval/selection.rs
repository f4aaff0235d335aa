//! The devices that a launched program gets.

use super::connected::{Search, search};
use super::truth::Truth;
use super::verdict::{BackendVerdict, FindingKind, Outcome, PlatformVerdict, Verdict};
use crate::backend::{Backend, Passing};
use crate::model::{Platform, Snapshot};
use crate::profile::Requirement;
use crate::question::Question;

/// What several profiles ask of one backend, and how it fared with each.
pub(crate) struct DeviceSelection<'a> {
    backend: &'static Backend,
    /// The platforms as one of the verdicts has them. All list the same devices.
    platforms: &'a [PlatformVerdict],
    judged: Vec<(&'a Requirement, &'a BackendVerdict)>,
}

impl<'a> DeviceSelection<'a> {
    /// Gathers what the `questions` ask of `backend`. Returns `None` if none of them names it.
    pub fn on(backend: &Backend, questions: &'a [Question], verdicts: &'a [Verdict]) -> Option<Self> {
        let all = questions
            .iter()
            .zip(verdicts)
            .flat_map(|(question, verdict)| question.requirements().iter().zip(&verdict.backends));
        let mut judged: Vec<_> = all.filter(|(requirement, _)| requirement.backend == backend).collect();
        // A profile that passed on its other backend has no say over one that another relies on.
        if judged.iter().any(|(_, verdict)| verdict.outcome == Outcome::Pass) {
            judged.retain(|(requirement, verdict)| requirement.required || verdict.outcome == Outcome::Pass);
        }
        let (requirement, verdict) = *judged.first()?;
        Some(Self { backend: requirement.backend, platforms: &verdict.platforms, judged })
    }

    /// The value for the backend's variable, if it is to be set. [`Passing`] explains the last three arguments.
    pub fn variable(
        &self,
        snapshot: &Snapshot,
        count: Option<usize>,
        is_shared: bool,
        loses_fallback: bool,
    ) -> Result<Option<String>, String> {
        let backend = self.backend;
        (backend.launch.value)(&Passing {
            inventory: snapshot.inventory(backend.key),
            devices: self.passing(),
            is_met: self.is_met(),
            is_required: self.judged.iter().any(|(requirement, _)| requirement.required),
            min_count: self.min_count(),
            count,
            is_shared,
            loses_fallback,
            choose: &|platform| self.choose(platform, count),
        })
    }

    /// Whether every profile that has a say passes on this backend.
    pub fn is_met(&self) -> bool {
        self.judged.iter().all(|(_, verdict)| verdict.outcome == Outcome::Pass)
    }

    /// The devices that pass, if the backend passes and also lists devices that do not.
    pub fn among_others(&self) -> Option<Vec<(usize, usize)>> {
        let listed: usize = self.platforms.iter().map(|platform| platform.devices.len()).sum();
        let passing = self.passing();
        let only_some_pass = !passing.is_empty() && passing.len() < listed;
        (self.is_met() && only_some_pass).then_some(passing)
    }

    /// Platform and device positions of the devices that pass every profile.
    fn passing(&self) -> Vec<(usize, usize)> {
        let counts = self.platforms.iter().map(|platform| platform.devices.len()).enumerate();
        let all = counts.flat_map(|(platform, count)| (0..count).map(move |device| (platform, device)));
        let passes = |&(platform, device): &(usize, usize)| {
            self.judged
                .iter()
                .all(|(_, verdict)| verdict.platforms[platform].devices[device].outcome == Outcome::Pass)
        };
        all.filter(passes).collect()
    }

    /// The fewest devices that satisfy every profile. A waived `min_count` asks for no more than there are.
    fn min_count(&self) -> usize {
        self.judged
            .iter()
            .map(|(requirement, verdict)| requirement.devices_needed().min(verdict.passing))
            .max()
            .unwrap_or(0)
    }

    /// Chooses among the passing devices of a backend that has one platform. With a `count` it takes that many, and
    /// prefers those with the most free memory. Without one it takes as many as it can. They are all connected if a
    /// profile says so. Returns `None` if there is no such set.
    fn choose(&self, platform: &Platform, count: Option<usize>) -> Option<Vec<usize>> {
        let mut devices: Vec<usize> = self.passing().into_iter().map(|(_, device)| device).collect();
        if count.is_some() {
            devices.sort_by_key(|device| {
                std::cmp::Reverse(platform.devices[*device].facts.number("free_memory"))
            });
        }
        let sizes = count.map_or(self.min_count()..=devices.len(), |count| count..=count);
        // A finding about `interconnect` beside a pass means that it was waived, so that profile asks for no links.
        let binding = self.judged.iter().filter(|(_, verdict)| {
            verdict.findings.iter().all(|finding| finding.kind != FindingKind::NotConnected)
        });
        let strongest_link = binding.filter_map(|(requirement, _)| requirement.interconnect).max();
        sizes.rev().find_map(|size| {
            match strongest_link.map(|kind| search(platform, &devices, size, kind, Truth::True)) {
                None => devices.get(..size).map(<[usize]>::to_vec),
                Some(Search::Found(connected)) => Some(connected),
                Some(Search::None | Search::GaveUp) => None,
            }
        })
    }
}
