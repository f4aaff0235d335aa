//! What to read from the machine.

use crate::backend::probe::Request;
use crate::backend::{self, BACKENDS, Backend};
use crate::model::{Fact, HOST, Level, Table};
use crate::profile::Profile;

/// The backends and facts that a probe reads. Essential facts are always among them.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(super) host: Request,
    pub(super) backends: Vec<(&'static Backend, Request)>,
}

impl Plan {
    /// Bulky facts only if `is_full`.
    pub fn everything(is_full: bool) -> Self {
        let mut plan = Self::default();
        BACKENDS.iter().for_each(|backend| plan.add_backend(backend).links = backend.links.is_some());
        for table in backend::tables() {
            table
                .facts
                .iter()
                .filter(|fact| is_full || !fact.bulky)
                .for_each(|fact| plan.add_fact(table, fact));
        }
        plan
    }

    /// The backends and facts that `profiles` name.
    pub fn for_profiles(profiles: &[Profile]) -> Self {
        let mut plan = Self::default();
        profiles.iter().for_each(|profile| plan.add_profile(profile));
        plan
    }

    pub fn add_profile(&mut self, profile: &Profile) {
        profile.host_facts().into_iter().for_each(|fact| self.add_fact(&HOST, fact));
        profile.other_builds.iter().for_each(|own| self.add_backend_for_code(own.backend));
        for requirement in &profile.requirements {
            self.add_backend(requirement.backend).links |= requirement.interconnect.is_some();
            for level in [Level::Platform, Level::Device] {
                let table = requirement.backend.table(level);
                requirement.facts(level).into_iter().for_each(|fact| self.add_fact(table, fact));
            }
        }
    }

    pub fn add_backend(&mut self, backend: &'static Backend) -> &mut Request {
        let position = self.backends.iter().position(|(own, _)| *own == backend).unwrap_or_else(|| {
            self.backends.push((backend, Request::default()));
            self.backends.len() - 1
        });
        &mut self.backends[position].1
    }

    /// With the facts that judging its compiled code needs.
    pub(super) fn add_backend_for_code(&mut self, backend: &'static Backend) {
        self.add_backend(backend);
        for named in backend.code.iter().flat_map(|code| code.facts()) {
            self.add_fact(named.table, named.fact);
        }
    }

    /// Adds the fact's backend too.
    pub fn add_fact(&mut self, table: &Table, fact: &Fact) {
        let request = match backend::owner_of(table) {
            Some(backend) => self.add_backend(backend),
            None => &mut self.host,
        };
        request.facts.insert(table.path(fact));
    }
}
