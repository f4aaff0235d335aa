//! What a profile asks of one backend.

use super::condition::Condition;
use super::constraint::Constraint;
use super::diagnostic::Origin;
use super::rule::Rule;
use crate::backend::{Backend, LinkKind, Links};
use crate::model::{Fact, FactRef, Level};
use crate::text::Words;

/// The end of the rule id `BACKEND.visible_devices`, under which `run` refuses to start a command that would use a
/// failing device.
pub(crate) const VISIBLE_DEVICES_RULE: &str = "visible_devices";

/// The rules for one backend's platforms and devices, and how many of those devices have to pass.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub backend: &'static Backend,
    /// Whether the backend has to pass.
    pub required: bool,
    /// Whether nobody named the backend, and it is only one of several that a binary has code for. As an
    /// alternative it then counts only where the snapshot knows of it.
    pub is_guessed: bool,
    /// The conditions of `select`. A device that misses one of them is skipped.
    pub select: Vec<Condition>,
    /// How many distinct devices have to pass.
    pub min_count: usize,
    /// Whether every selected device has to pass.
    pub every: bool,
    /// Whether the program brings the API's runtime, so the machine need not have one.
    pub bundled_runtime: bool,
    /// The conditions of `verify_also`. A device that meets one must not fail a test kernel, even if `select` skips it.
    pub verify_also: Vec<Condition>,
    pub interconnect: Option<Interconnect>,
    pub rules: Vec<Rule>,
    /// Where the profile first names the backend.
    pub origin: Option<Origin>,
}

impl Requirement {
    pub(super) fn new(backend: &'static Backend) -> Self {
        Self {
            backend,
            required: false,
            is_guessed: false,
            select: Vec::new(),
            min_count: 1,
            every: false,
            bundled_runtime: false,
            verify_also: Vec::new(),
            interconnect: None,
            rules: Vec::new(),
            origin: None,
        }
    }

    /// The kind of link that it asks for, with the backend's words for it.
    pub fn link(&self) -> Option<(Interconnect, &'static LinkKind)> {
        let kind = self.interconnect?;
        Some((kind, kind.of(self.backend.links.as_ref()?)))
    }

    /// How many devices it needs. That is `min_count`, but at least two if devices must be connected, since a single
    /// device has no link.
    pub fn devices_needed(&self) -> usize {
        self.min_count.max(if self.interconnect.is_some() { 2 } else { 1 })
    }

    /// Whether a device that `select` skips can still make the backend fail.
    pub fn binds_unselected(&self) -> bool {
        !self.verify_also.is_empty() || self.rules.iter().any(|rule| rule.every.is_some())
    }

    /// The facts of one level that it names, in the profile's order.
    pub fn facts(&self, level: Level) -> Vec<&'static Fact> {
        distinct_facts(self.named_facts(), level)
    }

    /// The words of sets that its conditions speak of.
    pub fn named_words(&self) -> Words<'_> {
        let of_rules = self.rules.iter().flat_map(|rule| rule.when.iter().chain(rule.condition()));
        let leaves = self.select.iter().chain(of_rules).flat_map(Condition::leaves);
        leaves.flat_map(|(_, constraint)| constraint.named_words()).collect()
    }

    /// The rules that ask for one of these facts or set words.
    pub fn asking_for<'a>(&'a self, claims: &'a [impl AsRef<str>]) -> impl Iterator<Item = &'a Rule> {
        let names = |(subject, constraint): &(FactRef, &Constraint), claim: &str| {
            subject.fact.key == claim || constraint.named_words().any(|word| word.eq_ignore_ascii_case(claim))
        };
        self.rules.iter().filter(move |rule| {
            let leaves = rule.condition().map(Condition::leaves).unwrap_or_default();
            leaves.iter().any(|leaf| claims.iter().any(|claim| names(leaf, claim.as_ref())))
        })
    }

    /// The id of a finding about the backend as a whole, such as `cuda.min_count`.
    pub fn id_of(&self, key: &str) -> String {
        format!("{}.{key}", self.backend.key)
    }

    /// The ids under which its settings, such as `min_count`, can be waived.
    pub fn ids_of_settings(&self) -> impl Iterator<Item = String> {
        [
            ("min_count", self.min_count > 1),
            ("every", self.every),
            ("interconnect", self.interconnect.is_some()),
            (VISIBLE_DEVICES_RULE, !self.backend.launch.by_position.is_empty()),
        ]
        .into_iter()
        .filter(|(_, used)| *used)
        .map(|(key, _)| self.id_of(key))
    }

    /// Every fact that it names, of any level and with repeats.
    pub fn named_facts(&self) -> impl Iterator<Item = FactRef> {
        self.select
            .iter()
            .chain(&self.verify_also)
            .flat_map(Condition::facts)
            .chain(self.rules.iter().flat_map(Rule::facts))
    }
}

/// The facts of one `level` among those `named`, each once.
pub(super) fn distinct_facts(named: impl Iterator<Item = FactRef>, level: Level) -> Vec<&'static Fact> {
    let mut facts = Vec::new();
    for FactRef { table, fact } in named {
        if table.level == level && !facts.contains(&fact) {
            facts.push(fact);
        }
    }
    facts
}

/// How devices have to be connected, from the weaker to the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Interconnect {
    /// Each can access the other's memory.
    Peer,
    /// They are joined by the vendor's own link.
    Direct,
}

impl Interconnect {
    /// A backend's words for this kind of link.
    pub fn of(self, links: &Links) -> &LinkKind {
        match self {
            Self::Peer => &links.peer,
            Self::Direct => &links.direct,
        }
    }

    /// Each kind, with the value of `interconnect` that asks for it.
    pub fn choices(links: &Links) -> [(&'static str, Self); 2] {
        [Self::Peer, Self::Direct].map(|kind| (kind.of(links).word, kind))
    }
}
