//! Reads a fact's constraint, which is either short, as in `memory = ">= 8 GiB"`, or a table with `is`, `one_of`
//! and `none_of`.

use toml::de::DeValue;

use super::parser::{Item, Key, Parser, all_of, describe, whole_number};
use crate::model::{Fact, Kind};
use crate::profile::constraint::{Constraint, Test};
use crate::profile::diagnostic::Mistake;
use crate::profile::hint::Hint;
use crate::profile::rule::{IfMissed, IfUnknown, Policy};

/// The keys that say what happens when a rule is missed.
pub(super) const POLICY_KEYS: [&str; 4] = ["message", "hint", "severity", "if_unknown"];
const TEST_KEYS: [&str; 3] = ["is", "one_of", "none_of"];

impl Parser<'_> {
    /// Reads the value of an entry such as `memory = ...` in `[cuda.device]`. That is a whole rule, so it has a policy.
    pub(super) fn constraint_with_policy(
        &mut self,
        fact: &Fact,
        item: &Item<'_>,
    ) -> Option<(Constraint, Policy)> {
        let mut policy = Policy::default();
        Some((self.constraint(fact, item, Some(&mut policy))?, policy))
    }

    /// Reads a constraint, and its policy keys into `policy`. A constraint inside a condition has no policy, since the
    /// rule around it has one.
    pub(super) fn constraint(
        &mut self,
        fact: &Fact,
        item: &Item<'_>,
        mut policy: Option<&mut Policy>,
    ) -> Option<Constraint> {
        let Some(table) = item.get_ref().as_table() else {
            return self.test(fact, item).map(Constraint::from);
        };
        let mut constraint = Constraint::default();
        let mistakes_before = self.mistakes.len();
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "is" => constraint.is = self.test(fact, item),
                "one_of" => constraint.one_of = self.tests(fact, item).unwrap_or_default(),
                "none_of" => constraint.none_of = self.tests(fact, item).unwrap_or_default(),
                _ if policy.as_deref_mut().is_some_and(|policy| self.policy_key(policy, key, item)) => {}
                name if POLICY_KEYS.contains(&name) => {
                    let mistake = Mistake::new(format!("`{name}` has no meaning inside a condition"));
                    self.report(key.span(), mistake.help("put it on the rule"));
                }
                _ => self.unknown_key(key, &[&TEST_KEYS[..], &POLICY_KEYS].concat()),
            }
        }
        if self.mistakes.len() == mistakes_before && !TEST_KEYS.iter().any(|key| table.contains_key(*key)) {
            let mistake = Mistake::new(format!("this requires nothing of `{}`", fact.key));
            self.report(item.span(), mistake.help("add `is`, `one_of` or `none_of`"));
        }
        (self.mistakes.len() == mistakes_before).then_some(constraint)
    }

    /// Reads `key` into `policy` if it is one of [`POLICY_KEYS`], and returns whether it is.
    pub(super) fn policy_key(&mut self, policy: &mut Policy, key: &Key<'_>, item: &Item<'_>) -> bool {
        match key.get_ref().as_ref() {
            "message" => policy.message = self.string(item).map(str::to_owned),
            "hint" => policy.hint = self.string(item).map(|text| Hint::new(text, self.source.author)),
            "severity" => policy.if_missed = self.choice(item, &IfMissed::WORDS).unwrap_or_default(),
            "if_unknown" => policy.if_unknown = self.choice(item, &IfUnknown::WORDS),
            _ => return false,
        }
        true
    }

    fn tests(&mut self, fact: &Fact, item: &Item<'_>) -> Option<Vec<Test>> {
        all_of(self.list(item)?.iter().map(|element| self.test(fact, element)))
    }

    fn test(&mut self, fact: &Fact, item: &Item<'_>) -> Option<Test> {
        let text = match (fact.kind, item.get_ref()) {
            (Kind::Bool, DeValue::Boolean(flag)) => return Some(Test::Flag(*flag)),
            (Kind::Integer, DeValue::Integer(_)) => {
                self.expect(item, "0 or more", whole_number(item))?.to_string()
            }
            (Kind::Number, DeValue::Integer(number)) => number.to_string(),
            (Kind::Number, DeValue::Float(number)) => number.to_string(),
            (Kind::Set, DeValue::Array(_)) => {
                all_of(self.list(item)?.iter().map(|word| self.string(word)))?.join(" ")
            }
            (kind, DeValue::String(text)) if kind != Kind::Bool => text.to_string(),
            _ => {
                self.report(item.span(), wrong_kind(fact, item));
                return None;
            }
        };
        let test = Test::parse(fact, &text);
        if let Err(fix) = &test {
            self.report(item.span(), Mistake::new(format!("bad constraint on `{}`", fact.key)).help(fix));
        }
        let misspellings = test.iter().flat_map(|test| test.misspellings(fact));
        self.misspellings.extend(misspellings.map(|mistake| mistake.at(self.source, item.span())));
        test.ok()
    }
}

/// The mistake of giving `fact` a value of a TOML type that does not suit its kind.
fn wrong_kind(fact: &Fact, item: &Item<'_>) -> Mistake {
    let article = match fact.kind {
        Kind::Integer => "an ",
        Kind::Text => "",
        _ => "a ",
    };
    let mistake = Mistake::new(format!(
        "`{}` is {article}{}, but this is {}",
        fact.key,
        fact.kind.name(),
        describe(item)
    ));
    mistake.help(match (fact.kind, item.get_ref()) {
        (Kind::Version, DeValue::Float(number)) => {
            format!(
                "write `\">= {number}\"` or `\"= {number}\"`: as numbers, 570.10 and 570.1 would be the same"
            )
        }
        (Kind::Version, DeValue::Integer(number)) => format!("write `\">= {number}\"` or `\"{number}.x\"`"),
        (_, DeValue::Array(_)) => "to accept any of several, write `{ one_of = [...] }`".to_owned(),
        (Kind::Bool, _) => "write `true` or `false`, without quotes".to_owned(),
        (Kind::Integer, _) => {
            "write a whole number such as `4`, or a comparison such as `\">= 4\"`".to_owned()
        }
        (Kind::Number, _) => "write a number, or a comparison such as `\">= 0.5\"`".to_owned(),
        (Kind::Size, _) => "write a comparison with a unit, such as `\">= 8 GiB\"`".to_owned(),
        (Kind::Version, _) => {
            "write a comparison such as `\">= 12.4\"`, or a series such as `\"12.x\"`".to_owned()
        }
        (Kind::Text, _) => "write a string; `*` matches anything".to_owned(),
        (Kind::Set, _) => "write a word in quotes, or a list of them".to_owned(),
    })
}
