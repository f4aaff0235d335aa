//! A profile with everything that it extends merged into it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::condition::Condition;
use super::constraint::Constraint;
use super::diagnostic::Mistake;
use super::requirement::{Requirement, distinct};
use super::rule::{Check, Rule};
use super::start::NamedStart;
use crate::backend::{Backend, NamedBuild};
use crate::model::{Fact, FactRef, Level};
use crate::needs::{DeviceNeed, OtherBuilds, Trial};

/// The id of a finding about one of [`Profile::misspellings`].
pub(crate) const SPELLING_RULE: &str = "profile.spelling";

/// The id of a finding about the program that a pasted report is of.
pub(crate) const PROGRAM_ERROR_RULE: &str = "program.reported";

/// The id of a finding about code of a `--binary` that a pass does not rest on.
pub(crate) const OTHER_CODE_RULE: &str = "binary.other_code";

/// What a program needs of a machine, with everything that it `extends` resolved.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) host_rules: Vec<Rule>,
    pub(crate) requirements: Vec<Requirement>,
    /// Keys of backends. One backend of each group has to pass, as well as each that is required.
    pub(crate) alternatives: Vec<BTreeSet<&'static str>>,
    /// Values that no machine can have. Released profiles may hold them, so only `lint` refuses them.
    pub(crate) misspellings: Vec<Mistake>,
    /// It and the files that it extends.
    pub(super) files: Vec<PathBuf>,
    /// Programs and the like. They bear on a verdict only once they have been read and added.
    pub(crate) starts: Vec<NamedStart>,
    /// Why those need backends. A requirement that is neither required nor an alternative only warns.
    pub(crate) needs: Vec<DeviceNeed>,
    pub(crate) other_builds: Vec<OtherBuilds>,
    pub(crate) trials: Vec<Trial>,
    /// The ids of their rules, with findings or without.
    pub(super) start_ids: Vec<String>,
    /// It is one of several builds to choose from, so what stopped a report's own program is only a note.
    pub(crate) chooses_build: bool,
    /// It gates a launch, which hides the devices that do not pass.
    pub(crate) is_for_launch: bool,
    /// Warnings fail.
    pub(crate) strict: bool,
    /// Ids of rules that only warn, even if `strict`.
    pub(crate) waived: BTreeSet<String>,
}

impl Profile {
    /// The built-in's name, or the file's without `.toml`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The profile's `description`.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// A profile that requires nothing yet, for flags to add to.
    pub(crate) fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: None,
            host_rules: Vec::new(),
            requirements: Vec::new(),
            alternatives: Vec::new(),
            misspellings: Vec::new(),
            files: Vec::new(),
            starts: Vec::new(),
            needs: Vec::new(),
            other_builds: Vec::new(),
            trials: Vec::new(),
            start_ids: Vec::new(),
            chooses_build: false,
            is_for_launch: false,
            strict: false,
            waived: BTreeSet::new(),
        }
    }

    /// For a question about the machine alone, whatever stopped a report's program.
    pub(crate) fn choosing_build(self) -> Self {
        Self { chooses_build: true, ..self }
    }

    /// Adds a rule from the command line, whose backend then has to pass.
    pub(crate) fn add_rule(&mut self, backend: Option<&'static Backend>, rule: Rule) {
        let leaves = rule.condition().map(Condition::leaves).unwrap_or_default();
        self.misspellings
            .extend(leaves.iter().flat_map(|(named, constraint)| constraint.misspellings(named.fact)));
        match backend {
            Some(backend) => self.require(backend).rules.push(rule),
            None => self.host_rules.push(rule),
        }
    }

    /// Adds the code of one `--binary`. Of several backends, one that the profile names has to pass, or
    /// else any whose GPUs the machine is known to have.
    pub(crate) fn add_builds(&mut self, builds: &[NamedBuild]) {
        let is_named = |build: &&NamedBuild| {
            self.requirements.iter().any(|own| own.backend == build.backend && !own.only_if_known)
        };
        let named: Vec<&NamedBuild> = builds.iter().filter(is_named).collect();
        let is_guess = named.is_empty();
        let chosen = if is_guess { builds.iter().collect() } else { named };
        if let [only] = chosen[..] {
            return self.add_rule(Some(only.backend), Rule::on_build(only.clone()));
        }
        self.alternatives.push(chosen.iter().map(|build| build.backend.key).collect());
        for build in chosen {
            let requirement = self.requirement_mut(build.backend);
            requirement.rules.push(Rule::on_build(build.clone()));
            if is_guess && !std::mem::replace(&mut requirement.only_if_known, true) {
                let table = build.backend.device;
                let not_a_cpu =
                    |fact| Condition::Fact(FactRef { table, fact }, Constraint::word("cpu", false));
                requirement.select.extend(table.find("type").map(not_a_cpu));
            }
        }
    }

    /// The requirement on `backend`, which from now on has to pass.
    pub(crate) fn require(&mut self, backend: &'static Backend) -> &mut Requirement {
        let requirement = self.requirement_mut(backend);
        requirement.required = true;
        requirement
    }

    pub(super) fn requirement_mut(&mut self, backend: &'static Backend) -> &mut Requirement {
        let index = self.requirements.iter().position(|own| own.backend == backend).unwrap_or_else(|| {
            self.requirements.push(Requirement::new(backend));
            self.requirements.len() - 1
        });
        &mut self.requirements[index]
    }

    /// The files and folders that it was read from.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let rules = self.requirements.iter().flat_map(|own| &own.rules);
        let named = rules.filter_map(|rule| match &rule.check {
            Check::Loads(named) => named.path.as_deref(),
            Check::Meets(demand) => demand.source().map(|(path, _)| path),
            _ => None,
        });
        let started = self.starts.iter().filter_map(|named| named.target.file());
        self.files.iter().map(PathBuf::as_path).chain(named).chain(started)
    }

    /// Every id that `--waive` can name.
    pub(crate) fn rule_ids(&self) -> Vec<String> {
        let rules = self.host_rules.iter().chain(self.requirements.iter().flat_map(|own| &own.rules));
        let counts = self.requirements.iter().flat_map(Requirement::count_ids);
        let spelling = (!self.misspellings.is_empty()).then(|| SPELLING_RULE.to_owned());
        rules
            .map(|rule| rule.id.clone())
            .chain(counts)
            .chain(spelling)
            .chain(self.requirements.iter().any(|own| own.only_if_known).then(|| OTHER_CODE_RULE.to_owned()))
            .chain([PROGRAM_ERROR_RULE.to_owned()])
            .chain(self.start_ids.clone())
            .collect()
    }

    /// The host facts that its rules name, in the profile's order.
    pub(crate) fn host_facts(&self) -> Vec<&'static Fact> {
        let own = self.host_rules.iter().flat_map(Rule::facts);
        distinct(own.chain(self.requirements.iter().flat_map(Requirement::named)), Level::Host)
    }
}
