//! How what was found for a start becomes a profile's rules.

use std::path::PathBuf;

use super::condition::Condition;
use super::constraint::Constraint;
use super::diagnostic::ProfileError;
use super::loader::FileLoader;
use super::requirement::Requirement;
use super::resolved::Profile;
use super::rule::{Check, IfMissed, IfUnknown, Policy, Rule};
use super::start::NamedStart;
use crate::model::{FactRef, HOST, Level};
use crate::needs::{DeviceNeed, Needs, Setting};

impl Profile {
    /// Reads its starts one by one, for this machine's drivers. The command line reads them side by side instead.
    pub(crate) fn with_starts(mut self, loader: &dyn FileLoader) -> Result<Self, ProfileError> {
        for named in self.starts.clone() {
            self.read_start(&named, loader)?;
        }
        Ok(self)
    }

    pub(crate) fn read_start(
        &mut self,
        named: &NamedStart,
        loader: &dyn FileLoader,
    ) -> Result<(), ProfileError> {
        let start = loader
            .start(&named.target, &Setting::on_this_machine())
            .map_err(|error| named.mistake(&error))?;
        self.add_start(named, &start);
        Ok(())
    }

    /// Whether a finding turns on which vendors' GPUs are on the bus.
    pub(crate) fn asks_for_vendors(&self) -> bool {
        self.host_rules.iter().any(|rule| matches!(&rule.check, Check::Found(own) if matches!(own.depends_on, Some(crate::model::Dependency::GpuOfVendor { .. }))))
    }

    /// Whether one does if devices are missing.
    pub(crate) fn may_ask_for_vendors(&self) -> bool {
        self.needs.iter().any(|need| need.for_other_vendor.is_some())
            || self.requirements.iter().any(|own| own.bundled_runtime || self.own_runtime(own).is_some())
    }

    /// A copy of the backend's runtime that comes with a start or a build.
    pub(crate) fn own_runtime(&self, requirement: &Requirement) -> Option<PathBuf> {
        let mut needs = self.needs.iter().filter(|need| need.backend == requirement.backend);
        let in_build = |rule: &Rule| match &rule.check {
            Check::Loads(named) => Some(named.path.as_ref()?.join(named.build.own_runtime()?)),
            _ => None,
        };
        needs
            .find_map(|need| need.own_runtime.clone())
            .or_else(|| requirement.rules.iter().find_map(in_build))
    }

    /// Set `waived` first: a waived need for a device no longer makes its backend required.
    pub(crate) fn add_start(&mut self, named: &NamedStart, start: &Needs) {
        let rule = |id: String, level, check, if_missed| Rule {
            id,
            level,
            when: None,
            check,
            every: None,
            policy: Policy { if_missed, ..Policy::default() },
            origin: named.origin(),
        };
        self.start_ids.extend_from_slice(&start.rule_ids);
        self.other_builds.extend_from_slice(&start.other_builds);
        self.trials.extend_from_slice(&start.trials);
        for finding in &start.problems {
            self.host_rules.push(rule(
                finding.rule.clone().unwrap_or_default(),
                Level::Host,
                Check::Found(finding.clone()),
                IfMissed::Fail,
            ));
        }
        for demand in &start.host {
            let subject = FactRef::new(&HOST, demand.fact);
            let Ok(value) = Constraint::parse(subject.fact, demand.value) else { continue };
            let check = Check::Holds(Condition::Fact(subject, value));
            let policy = Policy {
                message: Some(demand.message.clone()),
                hint: Some(super::hint::Hint::new(
                    "Use a build for that machine.",
                    crate::model::Author::Gpugate,
                )),
                if_missed: IfMissed::Fail,
                if_unknown: Some(IfUnknown::Pass),
            };
            self.host_rules
                .push(Rule { policy, ..rule(demand.rule.clone(), Level::Host, check, IfMissed::Fail) });
        }
        for need in &start.devices {
            let ids = [need.device_rule(), need.backend_rule()];
            let is_required = need.is_required && !ids.iter().any(|id| self.waived.contains(id));
            self.start_ids.extend(ids);
            let builds = need.builds.iter().map(|build| (need.build_rule(), Check::Loads(build.clone())));
            let demands =
                need.demands.iter().map(|demand| (need.runtime_rule(), Check::Meets(demand.clone())));
            let if_missed = if is_required { IfMissed::Fail } else { IfMissed::Warn };
            let requirement = self.requirement_mut(need.backend);
            requirement.required |= is_required;
            requirement.origin = requirement.origin.take().or_else(|| named.origin());
            requirement
                .rules
                .extend(demands.chain(builds).map(|(id, check)| rule(id, Level::Device, check, if_missed)));
            self.needs.push(DeviceNeed { is_required, ..need.clone() });
        }
    }
}
