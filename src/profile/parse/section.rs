//! Reads the `[host]` section, and the section of each backend.

use super::parser::{Item, Key, Parser};
use crate::backend::Backend;
use crate::model::{HOST, Table};
use crate::profile::diagnostic::Mistake;
use crate::profile::requirement::{Interconnect, Requirement};
use crate::profile::rule::Rule;

/// Rules with their offsets in the text. TOML groups entries by table, but reports follow the written order.
type PlacedRules = Vec<(usize, Rule)>;

impl Parser<'_> {
    pub(super) fn host_section(&mut self, item: &Item<'_>) -> Vec<Rule> {
        let mut rules = PlacedRules::new();
        for (key, item) in self.table(item).into_iter().flatten() {
            if key.get_ref() == "rule" {
                rules.extend(self.rules(None, item));
            } else {
                rules.extend(self.entry(&HOST, key, item));
            }
        }
        in_written_order(rules)
    }

    pub(super) fn backend_section(
        &mut self,
        backend: &'static Backend,
        name: &Key<'_>,
        item: &Item<'_>,
    ) -> Requirement {
        let mut requirement = Requirement::new(backend);
        requirement.origin = self.source.origin(name.span().start);
        let mut rules = PlacedRules::new();
        for (key, item) in self.table(item).into_iter().flatten() {
            match key.get_ref().as_ref() {
                "platform" => rules.extend(self.entries(backend.platform, item)),
                "device" => rules.extend(self.entries(backend.device, item)),
                "rule" => rules.extend(self.rules(Some(backend), item)),
                "build" if backend.code.is_some() => rules.extend(self.build_section(backend, key, item)),
                name if backend.file_key() == Some(name) => {
                    let files = self.each(item, |parser, item| parser.requirement_file(backend, item));
                    rules.extend(files.into_iter().flatten().map(|rule| (key.span().start, rule)));
                }
                "select" => requirement.select.extend(self.condition(Some(backend), item)),
                "verify_also" => requirement.verify_also.extend(self.device_choice(Some(backend), item)),
                "min_count" => {
                    let count = self.count(item).unwrap_or(1);
                    requirement.min_count = count.try_into().unwrap_or(usize::MAX);
                }
                "every" => requirement.every = self.flag(item).unwrap_or(false),
                "bundled_runtime" if backend.libraries.user_runtime.is_some() => {
                    requirement.bundled_runtime = self.flag(item).unwrap_or(false)
                }
                "interconnect" if backend.links.is_some() => {
                    let choices = backend.links.as_ref().map(Interconnect::choices);
                    requirement.interconnect = choices.and_then(|choices| self.choice(item, &choices))
                }
                _ => self.unknown_backend_key(backend, key),
            }
        }
        requirement.rules = in_written_order(rules);
        if requirement.bundled_runtime {
            requirement.rules.iter_mut().for_each(Rule::assume_bundled_runtime);
        }
        requirement
    }

    /// Reports a key that a backend's section does not take. It may be a fact that belongs in a table below.
    fn unknown_backend_key(&mut self, backend: &Backend, key: &Key<'_>) {
        let name = key.get_ref();
        if let Some(table) =
            [backend.device, backend.platform].into_iter().find(|table| table.find(name).is_some())
        {
            let mistake = Mistake::new(format!("unknown key `{name}`"));
            return self.report(
                key.span(),
                mistake.help(format!("did you mean to put it under `[{}]`?", table.scope)),
            );
        }
        let mut known = vec!["platform", "device", "rule", "select", "min_count", "every", "verify_also"];
        known.extend(backend.links.is_some().then_some("interconnect"));
        known.extend(backend.libraries.user_runtime.is_some().then_some("bundled_runtime"));
        known.extend(backend.code.is_some().then_some("build"));
        known.extend(backend.file_key());
        self.unknown_key(key, &known);
    }

    /// Reads a table such as `[cuda.device]`, each of whose entries is a rule on one fact.
    fn entries(&mut self, table: &'static Table, item: &Item<'_>) -> PlacedRules {
        let entries = self.table(item).into_iter().flatten();
        entries.filter_map(|(key, item)| self.entry(table, key, item)).collect()
    }

    fn entry(&mut self, table: &'static Table, key: &Key<'_>, item: &Item<'_>) -> Option<(usize, Rule)> {
        let subject = self.fact(table, key.get_ref(), key.span())?;
        let (constraint, policy) = self.constraint_with_policy(subject.fact, item)?;
        let offset = key.span().start;
        Some((
            offset,
            Rule { policy, origin: self.source.origin(offset), ..Rule::on_fact(subject, constraint) },
        ))
    }
}

fn in_written_order(mut rules: PlacedRules) -> Vec<Rule> {
    rules.sort_by_key(|(offset, _)| *offset);
    rules.into_iter().map(|(_, rule)| rule).collect()
}
