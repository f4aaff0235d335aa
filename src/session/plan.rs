//! Decides what to read from the machine, so that a check wakes only the drivers that it needs.

use crate::backend::probe::Request;
use crate::backend::{self, BACKENDS, Backend};
use crate::model::{Fact, HOST, Level, Table};
use crate::packages::Api;
use crate::profile::Checklist;
use crate::question::Question;

/// The backends and facts that a probe reads. Essential facts are always among them.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(super) host: Request,
    pub(super) backends: Vec<(&'static Backend, Request)>,
}

impl Plan {
    /// Plans to read every backend and fact. The bulky facts are among them only if `is_full`.
    pub fn everything(is_full: bool) -> Self {
        let mut plan = Self::default();
        for backend in BACKENDS {
            plan.add_backend(backend).links = backend.links.is_some();
        }
        for table in backend::tables() {
            for fact in table.facts.iter().filter(|fact| is_full || !fact.bulky) {
                plan.add_fact(table, fact);
            }
        }
        plan
    }

    /// Plans to read the backends and facts that `questions` depend on.
    pub fn for_questions<'q>(questions: impl IntoIterator<Item = &'q Question>) -> Self {
        let mut plan = Self::default();
        for question in questions {
            plan.add_question(question);
        }
        plan
    }

    pub fn add_question(&mut self, question: &Question) {
        if question.needs().any(|needs| !needs.menders.is_empty()) {
            self.add_fact(&HOST, HOST.row("glibc"));
        }
        self.add_checklist(&question.checklist);
    }

    /// Adds all that it takes to choose among the builds of Python packages.
    pub fn add_choice_of_builds(&mut self) {
        for key in ["glibc", "gpu_vendors"] {
            self.add_fact(&HOST, HOST.row(key));
        }
        for backend in Api::FOR_GPUS.into_iter().filter_map(Api::backend) {
            self.add_backend_for_code(backend);
        }
    }

    /// Adds the backends and facts that the rules name.
    pub fn add_checklist(&mut self, checklist: &Checklist) {
        for fact in checklist.host_facts() {
            self.add_fact(&HOST, fact);
        }
        for requirement in &checklist.requirements {
            self.add_backend(requirement.backend).links |= requirement.interconnect.is_some();
            for level in [Level::Platform, Level::Device] {
                let table = requirement.backend.table(level);
                for fact in requirement.facts(level) {
                    self.add_fact(table, fact);
                }
            }
        }
    }

    /// Adds `backend` to the plan if it is not there yet, and returns what is asked of it.
    pub fn add_backend(&mut self, backend: &'static Backend) -> &mut Request {
        let position =
            self.backends.iter().position(|(planned, _)| *planned == backend).unwrap_or_else(|| {
                self.backends.push((backend, Request::default()));
                self.backends.len() - 1
            });
        &mut self.backends[position].1
    }

    /// Adds a backend, with the facts that judging its compiled code needs.
    pub(super) fn add_backend_for_code(&mut self, backend: &'static Backend) {
        self.add_backend(backend);
        for named in backend.code.iter().flat_map(|code| code.facts()) {
            self.add_fact(named.table, named.fact);
        }
    }

    /// Adds a fact of `table`, and its backend too.
    pub fn add_fact(&mut self, table: &Table, fact: &Fact) {
        let request = match backend::owner_of(table) {
            Some(backend) => self.add_backend(backend),
            None => &mut self.host,
        };
        request.facts.insert(table.path(fact));
    }
}
