//! Reads the rules about compiled code: `[BACKEND.build]`, and `build` in a `[[BACKEND.rule]]`. It also reads the
//! rules that name a file of requirements in a backend's own format.

use std::collections::HashSet;
use std::path::PathBuf;

use toml::de::{DeTable, DeValue};

use super::constraint::POLICY_KEYS;
use super::parser::{Item, Key, Parser, all_of, one_or_many, whole_number};
use crate::backend::{Backend, CodeMistake, GpuCode, NamedBuild};
use crate::needs::{BuildFile, Target};
use crate::profile::diagnostic::Mistake;
use crate::profile::rule::{Policy, Rule};

const KEYS: [&str; 4] = ["targets", "toolkit", "files", "optional"];

impl Parser<'_> {
    /// Reads `[BACKEND.build]`. That gives one rule for its `targets`, or one for each of its `files`.
    pub(super) fn build_section(
        &mut self,
        backend: &'static Backend,
        key: &Key<'_>,
        item: &Item<'_>,
    ) -> Vec<(usize, Rule)> {
        let (offset, mut policy) = (key.span().start, Policy::default());
        let rules = self.build_rules(backend, item, Some(&mut policy)).unwrap_or_default();
        let origin = self.source.origin(offset);
        rules
            .into_iter()
            .map(|rule| (offset, Rule { policy: policy.clone(), origin: origin.clone(), ..rule }))
            .collect()
    }

    /// Reads the `build` of a `rule`. The policy keys are then the rule's, and not the build's.
    pub(super) fn rule_build(
        &mut self,
        backend: &'static Backend,
        key: &Key<'_>,
        item: &Item<'_>,
        rule: &DeTable<'_>,
    ) -> Option<Rule> {
        if rule.contains_key("require") {
            self.report(
                key.span(),
                Mistake::new("`build` takes the place of `require`").help("write a rule for each"),
            );
        }
        let mut rules = self.build_rules(backend, item, None)?;
        if rules.len() > 1 {
            self.report(
                item.span(),
                Mistake::new("a rule takes one file or folder").help("write a rule for each"),
            );
            return None;
        }
        Some(Rule { origin: self.source.origin(key.span().start), ..rules.pop()? })
    }

    /// Reads the path of a file of requirements in the backend's own format, and then that file.
    pub(super) fn requirement_file(&mut self, backend: &Backend, item: &Item<'_>) -> Option<Rule> {
        let rule = Rule::on_file(backend, &self.path(item)?, self.loader);
        let rule = rule.map_err(|error| self.report(item.span(), Mistake::new(format!("{error:#}")))).ok()?;
        Some(Rule { origin: self.source.origin(item.span().start), ..rule })
    }

    /// Reads a table that either lists `targets` and a `toolkit`, or names `files` that hold the code. If `policy` is
    /// given, the table may have policy keys too, which are read into it.
    fn build_rules(
        &mut self,
        backend: &'static Backend,
        item: &Item<'_>,
        mut policy: Option<&mut Policy>,
    ) -> Option<Vec<Rule>> {
        let (code, table) = (backend.code?, self.table(item)?);
        let mistakes_before = self.mistakes.len();
        let (mut targets, mut toolkit, mut files) = (None, None, None);
        // `optional` is read first, since each of the `files` needs it and it may be written after them.
        let optional =
            table.get("optional").and_then(|item| self.each(item, Self::pattern)).unwrap_or_default();
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "targets" => {
                    targets =
                        self.each(item, |parser, item| parser.targets(code, item)).map(|lists| lists.concat())
                }
                "toolkit" => toolkit = self.toolkit(code, item),
                "files" if table.contains_key("targets") || table.contains_key("toolkit") => {
                    let mistake = Mistake::new("`files` takes the place of `targets` and `toolkit`");
                    self.report(key.span(), mistake.help("keep either `files` or those two"));
                }
                "files" => {
                    let mut seen = HashSet::new();
                    files = self
                        .each(item, |parser, item| parser.build_file(backend, item, &optional, &mut seen));
                }
                "optional" if table.contains_key("files") => {}
                "optional" => {
                    let mistake = Mistake::new("`optional` names parts of `files`");
                    self.report(key.span(), mistake.help("add `files`; a list of targets has no parts"));
                }
                _ if policy.as_deref_mut().is_some_and(|policy| self.policy_key(policy, key, item)) => {}
                _ if policy.is_some() => self.unknown_key(key, &[KEYS, POLICY_KEYS].concat()),
                _ => self.unknown_key(key, &KEYS),
            }
        }
        match (targets, files) {
            _ if self.mistakes.len() > mistakes_before => None,
            (Some(targets), _) => {
                let targets: Vec<&str> = targets.iter().map(String::as_str).collect();
                Some(vec![Rule::on_build(NamedBuild::described(backend, code.described(&targets, toolkit)))])
            }
            (None, Some(files)) => Some(files.into_iter().flatten().collect()),
            (None, None) => {
                let targets: Vec<_> = code.example_targets().iter().take(2).collect();
                let help = format!("add `targets = {targets:?}`, or `files = [\"lib/libapp.so\"]`");
                self.report(item.span(), Mistake::new("this build names no code").help(help));
                None
            }
        }
    }

    /// Parses a lone value, or each of a list that is not empty.
    pub(super) fn each<T>(
        &mut self,
        item: &Item<'_>,
        mut parse: impl FnMut(&mut Self, &Item<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let elements = if item.get_ref().is_array() { self.list(item)? } else { one_or_many(item) };
        all_of(elements.iter().map(|element| parse(self, element)))
    }

    /// Reads one element of `targets`, which may list several, as `"80;86"` does.
    fn targets(&mut self, code: &dyn GpuCode, item: &Item<'_>) -> Option<Vec<String>> {
        let text = match whole_number(item) {
            Some(number) => number.to_string(),
            None => self.quoted_number(item)?.to_owned(),
        };
        let mut words: Vec<&str> = text.split([';', ',', ' ']).filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            // The backend refuses the empty target, in its own words.
            words.push("");
        }
        self.checked(item, words.iter().try_for_each(|word| code.check_target(word)))?;
        Some(words.into_iter().map(str::to_owned).collect())
    }

    fn toolkit<'a>(&mut self, code: &dyn GpuCode, item: &'a Item<'_>) -> Option<&'a str> {
        let text = self.quoted_number(item)?;
        self.checked(item, code.check_toolkit(text))?;
        Some(text)
    }

    /// Reports the backend's complaint about `item` and returns `None`, if `result` holds one.
    fn checked(&mut self, item: &Item<'_>, result: Result<(), CodeMistake>) -> Option<()> {
        if let Err(CodeMistake { message, help }) = result {
            self.report(item.span(), Mistake::new(message).help(help));
            return None;
        }
        Some(())
    }

    /// Reads a string. A number such as `12.10` is refused with its own advice, since TOML would make it 12.1.
    fn quoted_number<'a>(&mut self, item: &'a Item<'_>) -> Option<&'a str> {
        if let DeValue::Float(number) = item.get_ref() {
            let mistake = Mistake::new(format!("expected a string, found the number {number}"));
            self.report(item.span(), mistake.help(format!("write `\"{number}\"`")));
            return None;
        }
        self.string(item)
    }

    /// Reads one element of `optional`.
    fn pattern(&mut self, item: &Item<'_>) -> Option<String> {
        let text = item.get_ref().as_str().filter(|text| !text.is_empty());
        self.expect(item, "the name of a file or kernel", text).map(str::to_owned)
    }

    /// Reads one element of `files`, which becomes a target and a rule. A file that is already in `seen` gives neither.
    fn build_file(
        &mut self,
        backend: &'static Backend,
        item: &Item<'_>,
        optional: &[String],
        seen: &mut HashSet<PathBuf>,
    ) -> Option<Vec<Rule>> {
        let path = self.path(item)?;
        if !seen.insert(path.clone()) {
            return Some(Vec::new());
        }
        let file = BuildFile { backend, path, optional: optional.to_vec() };
        self.add_target(Target::BuildFile(file.clone()), item.span());
        Some(vec![Rule::on_build_file(file)])
    }
}
