//! Defines [`Profile`], which has everything that it extends merged into it. It holds rules, and no results.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::condition::Condition;
use super::diagnostic::{Mistake, Origin, ProfileError, Source};
use super::requirement::{Requirement, distinct_facts};
use super::rule::Rule;
use crate::backend::Backend;
use crate::model::{Fact, Level};
use crate::needs::Target;

/// What a profile's author and the command line require of a machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// The built-in's name, or the file's without `.toml`.
    pub name: String,
    pub description: Option<String>,
    pub checklist: Checklist,
    /// The binaries, programs and environments that it names. What they need is read later, and kept beside it.
    pub targets: Vec<NamedTarget>,
    /// Values in its rules that no machine can have. Stored profiles may hold them, so only `lint` refuses them.
    pub misspellings: Vec<Mistake>,
    /// Its own file and those that it extends.
    pub files: Vec<PathBuf>,
}

impl Profile {
    /// A profile that requires nothing yet, for flags to add to.
    pub fn empty(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Adds a rule from the command line. Its `backend` then has to pass; without one, the rule is about the host.
    pub fn add_rule(&mut self, backend: Option<&'static Backend>, rule: Rule) {
        for (subject, constraint) in rule.condition().map(Condition::leaves).unwrap_or_default() {
            self.misspellings.extend(constraint.misspellings(subject.fact));
        }
        match backend {
            Some(backend) => self.checklist.require(backend).rules.push(rule),
            None => self.checklist.host_rules.push(rule),
        }
    }

    /// Adds a target from the command line.
    pub fn add_target(&mut self, target: Target) {
        self.targets.push(NamedTarget { target, place: None });
    }
}

/// The rules that a machine is checked against, for the host and for each backend.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checklist {
    pub host_rules: Vec<Rule>,
    /// One for each backend that is named. One that is neither required nor among the alternatives can only warn.
    pub requirements: Vec<Requirement>,
    /// Groups of backends, by key. One backend of each group has to pass, as well as each that is required.
    pub alternatives: Vec<BTreeSet<&'static str>>,
}

impl Checklist {
    /// The requirement on `backend`, which from now on has to pass.
    pub fn require(&mut self, backend: &'static Backend) -> &mut Requirement {
        let requirement = self.requirement_mut(backend);
        requirement.required = true;
        requirement
    }

    /// The requirement on `backend`. An empty one is added if there is none.
    pub fn requirement_mut(&mut self, backend: &'static Backend) -> &mut Requirement {
        let known = self.requirements.iter().position(|requirement| requirement.backend == backend);
        let position = known.unwrap_or_else(|| {
            self.requirements.push(Requirement::new(backend));
            self.requirements.len() - 1
        });
        &mut self.requirements[position]
    }

    /// The rules of all backends, without the host's.
    pub fn backend_rules(&self) -> impl Iterator<Item = &Rule> {
        self.requirements.iter().flat_map(|requirement| &requirement.rules)
    }

    /// The facts of the host that any rule names, in the order of the rules.
    pub fn host_facts(&self) -> Vec<&'static Fact> {
        let in_host_rules = self.host_rules.iter().flat_map(Rule::facts);
        let in_requirements = self.requirements.iter().flat_map(Requirement::named_facts);
        distinct_facts(in_host_rules.chain(in_requirements), Level::Host)
    }
}

/// A target, with the place in a profile that names it.
#[derive(Clone, Debug)]
pub(crate) struct NamedTarget {
    pub target: Target,
    /// The profile's text and the span in it. A target from the command line has no place.
    pub place: Option<(Arc<Source>, Range<usize>)>,
}

impl NamedTarget {
    /// The file and line that name it.
    pub fn origin(&self) -> Option<Origin> {
        self.place.as_ref().and_then(|(source, span)| source.origin(span.start))
    }

    /// Reports why the target cannot be read, at the line that names it.
    pub fn mistake(&self, error: &anyhow::Error) -> ProfileError {
        let mistake = Mistake::new(format!("{error:#}"));
        match &self.place {
            Some((source, span)) => mistake.at(source, span.clone()).into(),
            None => mistake.into(),
        }
    }
}
