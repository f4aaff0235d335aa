//! Reads `[[host.rule]]` and `[[BACKEND.rule]]` tables, and the conditions in them.
//!
//! Throughout, a `backend` of `None` stands for `[host]`.

use std::ops::Range;

use super::constraint::POLICY_KEYS;
use super::parser::{Item, Key, MAX_CONDITION_DEPTH, Parser, all_of, one_or_many, too_deep};
use crate::backend::Backend;
use crate::model::{FactRef, HOST, Level, Table};
use crate::profile::condition::Condition;
use crate::profile::diagnostic::{Mistake, unknown_fact};
use crate::profile::rule::{Policy, Rule};

impl Parser<'_> {
    /// Reads a section's rules, each with its offset in the text.
    pub(super) fn rules(&mut self, backend: Option<&'static Backend>, item: &Item<'_>) -> Vec<(usize, Rule)> {
        let numbered = one_or_many(item).iter().zip(1..);
        numbered
            .filter_map(|(item, number)| Some((item.span().start, self.rule(backend, item, number)?)))
            .collect()
    }

    /// Reads one rule. Its `number` in the section gives it an id if it has none.
    fn rule(&mut self, backend: Option<&'static Backend>, item: &Item<'_>, number: usize) -> Option<Rule> {
        let table = self.table(item)?;
        let mut id = format!("{}.rule.{number}", backend.map_or("host", |backend| backend.key));
        let (mut when, mut require, mut every, mut policy) = (None, None, None, Policy::default());
        let mut of_file_or_build = None;
        let mistakes_before = self.mistakes.len();
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "id" => id = self.rule_id(item).unwrap_or_default(),
                "when" => when = self.condition(backend, item),
                "require" => require = self.condition(backend, item).map(|condition| (condition, key.span())),
                "build" if backend.is_some_and(|backend| backend.code.is_some()) => {
                    of_file_or_build = backend.and_then(|backend| self.rule_build(backend, key, item, table))
                }
                name if backend.and_then(Backend::file_key) == Some(name) => {
                    if table.contains_key("require") || table.contains_key("build") {
                        let mistake =
                            Mistake::new(format!("`{name}` takes the place of `require` and `build`"));
                        self.report(key.span(), mistake.help("write a rule for each"));
                    }
                    of_file_or_build = backend.and_then(|backend| self.requirement_file(backend, item))
                }
                "every" if backend.is_some() => every = self.device_choice(backend, item),
                _ if self.policy_key(&mut policy, key, item) => {}
                _ => self.unknown_key(key, &[&["id", "when", "require", "every"][..], &POLICY_KEYS].concat()),
            }
        }
        if let Some(rule) = of_file_or_build {
            return Some(Rule { id, when, every, policy, ..rule });
        }
        if require.is_none() && self.mistakes.len() == mistakes_before {
            let help = "add one, such as `require = { host.os = \"linux\" }`";
            self.report(item.span(), Mistake::new("this rule has no `require`").help(help));
        }
        let (require, place) = require?;
        let outermost = if backend.is_some() { Level::Platform } else { Level::Host };
        Some(Rule {
            every,
            policy,
            origin: self.source.origin(place.start),
            ..Rule::new(id, when, require, outermost)
        })
    }

    /// Reads a choice of devices, which is `true` for all of them or else a condition. `false` gives `None`.
    pub(super) fn device_choice(
        &mut self,
        backend: Option<&'static Backend>,
        item: &Item<'_>,
    ) -> Option<Condition> {
        match item.get_ref().as_bool() {
            Some(always) => always.then(|| Condition::All(Vec::new())),
            None => self.condition(backend, item),
        }
    }

    fn rule_id(&mut self, item: &Item<'_>) -> Option<String> {
        // GPUGATE_WAIVE separates ids by commas.
        let id = item.get_ref().as_str().filter(|id| !id.trim().is_empty() && !id.contains(','));
        self.expect(item, "a name without commas", id).map(str::to_owned)
    }

    /// Reads a table such as `{ host.os = "linux", any = [...] }`, all of whose entries have to hold.
    pub(super) fn condition(
        &mut self,
        backend: Option<&'static Backend>,
        item: &Item<'_>,
    ) -> Option<Condition> {
        self.condition_at_depth(backend, item, 1)
    }

    /// Reads a condition that may be inside others. `depth` counts the conditions around it, and this one.
    fn condition_at_depth(
        &mut self,
        backend: Option<&'static Backend>,
        item: &Item<'_>,
        depth: usize,
    ) -> Option<Condition> {
        if depth > MAX_CONDITION_DEPTH {
            self.report(item.span(), too_deep());
            return None;
        }
        let table = item.get_ref().as_table().filter(|table| !table.is_empty());
        let table = self.expect(item, "a condition such as `{ host.os = \"linux\" }`", table)?;
        let parts = all_of(table.iter().map(|(key, item)| self.condition_entry(backend, key, item, depth)))?;
        Some(Condition::all(parts.into_iter().flatten().collect()))
    }

    /// Reads one entry of a condition, which may constrain several facts.
    fn condition_entry(
        &mut self,
        backend: Option<&'static Backend>,
        key: &Key<'_>,
        item: &Item<'_>,
        depth: usize,
    ) -> Option<Vec<Condition>> {
        let mut parts =
            || all_of(self.list(item)?.iter().map(|part| self.condition_at_depth(backend, part, depth + 1)));
        match key.get_ref().as_ref() {
            "all" => parts(),
            "any" => Some(vec![Condition::any(parts()?)]),
            "not" => {
                let inner = self.condition_at_depth(backend, item, depth + 1)?;
                Some(vec![Condition::Not(Box::new(inner))])
            }
            // A quoted "device.name" is one key to TOML, but means the same to whoever wrote it.
            name => match name.split_once('.') {
                Some((scope, fact)) => {
                    let table = self.scope(backend, scope, key)?;
                    Some(vec![self.leaf(table, fact, key.span(), item)?])
                }
                None => {
                    let table = self.scope(backend, name, key)?;
                    let facts = item.get_ref().as_table().filter(|facts| !facts.is_empty());
                    let facts = self.expect(item, &format!("facts, as in `{name}.FACT = ...`"), facts)?;
                    all_of(
                        facts.iter().map(|(fact, item)| self.leaf(table, fact.get_ref(), fact.span(), item)),
                    )
                }
            },
        }
    }

    /// Finds the table of facts that `name` stands for in a condition: `host`, `platform` or `device`.
    fn scope(
        &mut self,
        backend: Option<&'static Backend>,
        name: &str,
        key: &Key<'_>,
    ) -> Option<&'static Table> {
        let tables = match backend {
            Some(backend) => vec![backend.device, backend.platform, &HOST],
            None => vec![&HOST],
        };
        if let Some(table) = tables.iter().find(|table| table.level.name() == name) {
            return Some(table);
        }
        let mistake = Mistake::new(format!("unknown key `{name}` in a condition"));
        let mistake = if let Some(table) = tables.iter().find(|table| table.find(name).is_some()) {
            mistake.help(format!("did you mean `{}.{name}`?", table.level.name()))
        } else if Level::ALL.iter().any(|level| level.name() == name) {
            mistake
                .help("a host rule takes `host.*` only: put this rule under a backend, as `[[BACKEND.rule]]`")
        } else {
            let scopes = tables.iter().map(|table| table.level.name());
            mistake.suggest(name, &scopes.chain(["any", "all", "not"]).collect::<Vec<_>>())
        };
        self.report(key.span(), mistake);
        None
    }

    /// Reads the constraint on the fact `name` of `table`.
    fn leaf(
        &mut self,
        table: &'static Table,
        name: &str,
        span: Range<usize>,
        item: &Item<'_>,
    ) -> Option<Condition> {
        let subject = self.fact(table, name, span)?;
        Some(Condition::Fact(subject, self.constraint(subject.fact, item, None)?))
    }

    /// Finds a fact by its name, or reports that `table` has none.
    pub(super) fn fact(&mut self, table: &'static Table, name: &str, span: Range<usize>) -> Option<FactRef> {
        let fact = table.find(name);
        if fact.is_none() {
            self.report_with_suggestion(span, name, || unknown_fact(table, name));
        }
        fact.map(|fact| FactRef { table, fact })
    }
}
