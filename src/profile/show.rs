//! Writes a merged profile as TOML that means the same, for `profiles show` and `init`.

use std::collections::HashSet;
use std::path::Path;

use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::condition::Condition;
use super::constraint::{Constraint, Test};
use super::merged::{NamedTarget, Profile};
use super::notation::Notation;
use super::requirement::Requirement;
use super::rule::{Check, IfMissed, IfUnknown, Policy, Rule};
use crate::backend::{self, Backend};
use crate::model::Level;
use crate::needs::Target;

/// The keys of a table, each with its value as TOML.
type Entries = Vec<(String, String)>;

impl Profile {
    /// Writes the profile as one file of TOML, without `extends`.
    pub(crate) fn to_toml(&self) -> String {
        // Alternatives decide nothing once one of them has to pass anyway.
        let is_required = |key: &&str| {
            self.checklist
                .requirements
                .iter()
                .any(|requirement| requirement.required && requirement.backend.key == *key)
        };
        let deciding_groups: Vec<_> =
            self.checklist.alternatives.iter().filter(|group| !group.iter().any(is_required)).collect();
        let decides = |requirement: &&Requirement| {
            requirement.required
                || deciding_groups.iter().any(|group| group.contains(requirement.backend.key))
        };
        let shown: Vec<&Requirement> = self.checklist.requirements.iter().filter(decides).collect();
        let mut top = Entries::new();
        top.extend(self.description.as_deref().map(|text| entry("description", quoted(text))));
        if shown.len() > 1 {
            // One file cannot mix alternatives with other backends. Such a mix is written as "all", which is stricter.
            let is_one_group = matches!(deciding_groups[..], [only] if only.len() == shown.len());
            top.push(entry("backends", quoted(if is_one_group { "any" } else { "all" })));
        }
        let mut blocks = vec![lines(&top)];
        blocks.extend(self.targets.iter().filter_map(|named| target_block(&named.target, &self.targets)));
        blocks.extend(rule_blocks("host", &self.checklist.host_rules));
        for requirement in shown {
            let settings = settings(requirement);
            if !settings.is_empty() || requirement.rules.is_empty() {
                blocks.push(format!("[{}]\n{}", requirement.backend.key, lines(&settings)));
            }
            blocks.extend(rule_blocks(requirement.backend.key, &requirement.rules));
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }
}

/// The section that names `target`, which is one of `all`.
fn target_block(target: &Target, all: &[NamedTarget]) -> Option<String> {
    let (section, entries) = match target {
        // A binary comes from a flag, and a build's file is written with its rule.
        Target::Binary(_) | Target::BuildFile(_) => return None,
        Target::Program { path, optional } => {
            ("program", present([("path", Some(quoted_path(path))), ("optional", strings(optional))]))
        }
        Target::Python(python) => {
            let environment = python.environment.as_deref().map(quoted_path);
            ("python", present([("environment", environment), ("packages", strings(&python.packages))]))
        }
        Target::Lock(lock) => {
            let entries = [
                ("path", Some(quoted_path(&lock.path))),
                ("extras", strings(&lock.extras)),
                ("groups", strings(&lock.groups)),
                ("python_version", lock.python.map(|python| format!("\"{python}\""))),
            ];
            ("lock", present(entries))
        }
        Target::Command(command) => {
            let words: Vec<String> =
                command.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
            let folder = command.folder.as_deref().map(quoted_path);
            (
                "command",
                present([
                    ("run", strings(&words)),
                    ("folder", folder),
                    ("packages", strings(&command.packages)),
                ]),
            )
        }
    };
    let alike = all.iter().filter(|other| other.target.kind() == target.kind());
    let heading = if alike.count() > 1 { format!("[[{section}]]") } else { format!("[{section}]") };
    Some(format!("{heading}\n{}", lines(&entries)))
}

/// The keys of a backend's own section that differ from their defaults.
fn settings(requirement: &Requirement) -> Entries {
    let select =
        (!requirement.select.is_empty()).then(|| condition(&Condition::all(requirement.select.clone())));
    present([
        ("select", select),
        ("min_count", (requirement.min_count > 1).then(|| requirement.min_count.to_string())),
        ("every", requirement.every.then(|| true.to_string())),
        ("bundled_runtime", requirement.bundled_runtime.then(|| true.to_string())),
        (
            "verify_also",
            (!requirement.verify_also.is_empty()).then(|| device_choice(&requirement.verify_also)),
        ),
        ("interconnect", requirement.link().map(|(_, kind)| quoted(kind.word))),
    ])
}

/// Writes `rules` in their short forms where it can: as a line of a table such as `[cuda.device]`, or as
/// `[section.build]`. TOML allows each key only once, so a second rule with the same id is written whole.
fn rule_blocks(section: &str, rules: &[Rule]) -> Vec<String> {
    // The name and the entries of the table of each level.
    let mut sections: [(&str, Entries); Level::ALL.len()] = Default::default();
    let mut used_ids = HashSet::new();
    let mut whole = Vec::new();
    for rule in rules {
        if let Some((subject, wanted)) = rule.as_single_constraint()
            && rule.every.is_none()
            && used_ids.insert(&rule.id)
        {
            let (scope, entries) = &mut sections[subject.table.level as usize];
            *scope = subject.table.scope;
            entries.push(entry(subject.fact.key, constraint(wanted, policy(&rule.policy))));
        } else if let Some(build) = build(&rule.check)
            && rule.id == format!("{section}.build")
            && rule.when.is_none()
            && rule.every.is_none()
            && used_ids.insert(&rule.id)
        {
            whole.push(format!("[{section}.build]\n{}", lines(&[build, policy(&rule.policy)].concat())));
        } else {
            whole.push(rule_block(section, rule));
        }
    }
    let sections = sections.into_iter().filter(|(_, entries)| !entries.is_empty());
    sections.map(|(scope, entries)| format!("[{scope}]\n{}", lines(&entries))).chain(whole).collect()
}

/// Writes one rule as a `[[section.rule]]` table.
fn rule_block(section: &str, rule: &Rule) -> String {
    let check = match &rule.check {
        Check::Loads(_) | Check::LoadsFile { .. } => ("build", build(&rule.check).as_ref().map(inline_table)),
        Check::Meets(demand) => {
            let named = demand.source().map(|(path, rest)| {
                quoted(&format!("{}{rest}", std::path::absolute(path).unwrap_or(path.into()).display()))
            });
            (backend::find(section).and_then(Backend::file_key).unwrap_or_default(), named)
        }
        Check::Holds(required) => ("require", Some(condition(required))),
    };
    let mut entries = present([
        ("id", Some(quoted(&rule.id))),
        ("when", rule.when.as_ref().map(condition)),
        check,
        ("every", rule.every.as_ref().map(|every| device_choice(std::slice::from_ref(every)))),
    ]);
    entries.extend(policy(&rule.policy));
    format!("[[{section}.rule]]\n{}", lines(&entries))
}

/// Writes the choice of the devices that meet any of `conditions`.
fn device_choice(conditions: &[Condition]) -> String {
    if conditions.iter().any(Condition::is_always) {
        true.to_string()
    } else {
        condition(&Condition::any(conditions.to_vec()))
    }
}

/// The entries of the `build` table that stands for `check`, if that is about compiled code.
fn build(check: &Check) -> Option<Entries> {
    match check {
        Check::Loads(named) => Some(present([
            ("targets", Some(list(named.build.targets().iter().map(|target| quoted(target))))),
            ("toolkit", named.build.toolkit().as_deref().map(quoted)),
        ])),
        Check::LoadsFile { file, .. } => Some(present([
            ("files", Some(format!("[{}]", quoted_path(&file.path)))),
            ("optional", strings(&file.optional)),
        ])),
        Check::Holds(_) | Check::Meets(_) => None,
    }
}

/// The entries for the parts of `policy` that differ from their defaults.
fn policy(policy: &Policy) -> Entries {
    let severity = (policy.if_missed != IfMissed::default()).then_some(policy.if_missed);
    present([
        ("message", policy.message.as_deref().map(quoted)),
        ("hint", policy.hint.as_ref().map(|hint| quoted(&hint.text))),
        ("severity", word_for(&IfMissed::WORDS, severity)),
        ("if_unknown", word_for(&IfUnknown::WORDS, policy.if_unknown)),
    ])
}

/// The quoted word with which a profile chooses `value`.
fn word_for<T: Copy + PartialEq>(words: &[(&str, T)], value: Option<T>) -> Option<String> {
    words.iter().find(|(_, meaning)| Some(*meaning) == value).map(|(word, _)| quoted(word))
}

/// Writes a condition as an inline table.
fn condition(whole: &Condition) -> String {
    inline_table(&condition_entries(whole))
}

/// The entries of a condition's table. Parts that would repeat a key go into an `all` list instead.
fn condition_entries(whole: &Condition) -> Entries {
    match whole {
        Condition::Fact(subject, wanted) => vec![(subject.local_path(), constraint(wanted, Entries::new()))],
        Condition::Any(parts) => vec![entry("any", list(parts.iter().map(condition)))],
        Condition::Not(inner) => vec![entry("not", condition(inner))],
        Condition::All(parts) => {
            let parts: Vec<Entries> = parts.iter().map(condition_entries).collect();
            let mut keys = HashSet::new();
            if parts.iter().flatten().all(|(key, _)| keys.insert(key)) {
                parts.concat()
            } else {
                vec![entry("all", list(parts.iter().map(inline_table)))]
            }
        }
    }
}

/// Writes a constraint in its short form if it can, and else as a table.
fn constraint(wanted: &Constraint, policy: Entries) -> String {
    let tests = |tests: &[Test]| (!tests.is_empty()).then(|| list(tests.iter().map(test)));
    let is = wanted.is.as_ref().map(test);
    let mut entries =
        present([("is", is), ("one_of", tests(&wanted.one_of)), ("none_of", tests(&wanted.none_of))]);
    entries.extend(policy);
    match &entries[..] {
        [(key, short)] if key == "is" => short.clone(),
        _ => inline_table(&entries),
    }
}

/// Writes one test of a constraint as a TOML value.
fn test(test: &Test) -> String {
    match test {
        Test::Flag(flag) => flag.to_string(),
        Test::Has(words) if words.len() > 1 => list(words.iter().map(|word| quoted(word))),
        _ => quoted(&test.written_in(Notation::Profile)),
    }
}

/// Writes a path as an absolute one, since the text may be saved in another folder.
fn quoted_path(path: &Path) -> String {
    quoted(&std::path::absolute(path).unwrap_or(path.into()).to_string_lossy())
}

/// Writes a string on one line, whatever it holds.
fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

/// Writes a list of strings, unless it is empty.
fn strings(words: &[String]) -> Option<String> {
    (!words.is_empty()).then(|| list(words.iter().map(|word| quoted(word))))
}

fn entry(key: &str, value: String) -> (String, String) {
    (key.to_owned(), value)
}

/// The entries that have a value.
fn present<const N: usize>(entries: [(&str, Option<String>); N]) -> Entries {
    entries.into_iter().filter_map(|(key, value)| Some(entry(key, value?))).collect()
}

fn lines(entries: &Entries) -> String {
    entries.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

fn inline_table(entries: &Entries) -> String {
    let entries: Vec<String> = entries.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{{ {} }}", entries.join(", "))
}

fn list(elements: impl Iterator<Item = String>) -> String {
    format!("[{}]", elements.collect::<Vec<_>>().join(", "))
}
