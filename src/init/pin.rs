//! `--pin`: what the machines share, so that a profile notices when one drifts.

use super::entry::at_least;
use crate::model::bytes::{self, GIB};
use crate::model::{Fact, Facts, Kind, Reading, Table, Value};
use crate::profile::Constraint;
use crate::text::Glob;

/// So that the profile stays readable.
const MOST_MODELS: usize = 16;

/// For each pinned fact of a table.
#[derive(Clone)]
pub(super) struct Pins(Vec<(&'static Fact, Shared)>);

/// The pins of each model of device, by its name. `None` if there are too many, or a device states no name.
#[derive(Clone)]
pub(super) struct Models(Option<Vec<Model>>);

#[derive(Clone)]
struct Model {
    /// Names that a profile cannot tell apart are one model's.
    key: Glob,
    /// As a TOML string, if a rule can pick out just this model.
    name: Option<String>,
    pins: Pins,
}

#[derive(Clone, PartialEq)]
enum Shared {
    Same(Reading),
    /// Of a count or size that varies.
    Lowest(u64),
    Differs,
    Unstated,
}

impl Pins {
    pub fn of<'a>(table: &'static Table, all: impl Iterator<Item = &'a Facts> + Clone) -> Self {
        Self::of_facts(table.facts.iter().filter(|fact| fact.pinned), all)
    }

    fn of_facts<'a>(
        facts: impl Iterator<Item = &'static Fact>,
        all: impl Iterator<Item = &'a Facts> + Clone,
    ) -> Self {
        let shared = |fact: &'static Fact| {
            let each =
                all.clone().map(|facts| facts.reading(fact).cloned().map_or(Shared::Unstated, Shared::Same));
            (fact, each.reduce(Shared::join).unwrap_or(Shared::Unstated))
        };
        Self(facts.map(shared).collect())
    }

    pub fn join(self, other: Self) -> Self {
        Self(
            self.0
                .into_iter()
                .zip(other.0)
                .map(|((fact, own), (_, other))| (fact, own.join(other)))
                .collect(),
        )
    }

    /// Whether it has an entry for the fact.
    pub fn requires(&self, key: &str) -> bool {
        self.0
            .iter()
            .any(|(fact, shared)| fact.key == key && matches!(shared, Shared::Same(Reading::Known(_))))
    }

    pub fn entries(&self) -> String {
        self.0.iter().map(|(fact, shared)| shared.entry(fact)).collect()
    }
}

impl Models {
    pub fn of<'a>(table: &'static Table, devices: impl Iterator<Item = &'a Facts>) -> Self {
        let fact = table.facts.iter().find(|fact| fact.key == "name");
        let of_one = |device: &Facts| {
            let (fact, text) = (fact?, device.text("name")?);
            let name = spelt(fact, device.reading(fact)?).filter(|_| !text.contains('*'));
            // The profile's own bound on memory is the smallest model's.
            let facts =
                table.facts.iter().filter(|own| own.key != "name" && (own.pinned || own.key == "memory"));
            Some(vec![Model {
                key: Glob::new(text),
                name,
                pins: Pins::of_facts(facts, [device].into_iter()),
            }])
        };
        devices.map(|device| Self(of_one(device))).reduce(Self::join).unwrap_or(Self(None))
    }

    pub fn join(self, other: Self) -> Self {
        let (Some(mut all), Some(other)) = (self.0, other.0) else { return Self(None) };
        for model in other {
            match all.iter_mut().find(|own| own.key == model.key) {
                Some(own) => own.pins = own.pins.clone().join(model.pins),
                None => all.push(model),
            }
        }
        Self(Some(all).filter(|all| all.len() <= MOST_MODELS))
    }

    /// Of several models: the entries of `all` that they share, and then each model's own rules. Otherwise
    /// a display card would leave the other GPUs unpinned.
    pub fn entries_and_rules(&self, backend: &str, all: &Pins) -> (String, String) {
        let Some(models) = self.0.as_ref().filter(|models| models.len() > 1) else {
            return (all.entries(), String::new());
        };
        let names = Vec::from_iter(models.iter().filter_map(|model| model.name.as_deref()));
        let is_all_named = names.len() == models.len();
        let is_shared =
            |key| all.0.iter().any(|(fact, own)| fact.key == key && matches!(own, Shared::Same(_)));
        let kept = all.0.iter().filter(|(fact, _)| !is_all_named || is_shared(fact.key));
        let mut entries: String = kept.map(|(fact, shared)| shared.entry(fact)).collect();
        entries.extend(is_all_named.then(|| format!("name = {{ one_of = [{}] }}\n", names.join(", "))));

        let mut rules =
            "\n# Each model has its own figures. How many a machine has of each is not pinned.".to_owned();
        for Model { name, pins, .. } in models {
            let Some(name) = name else { continue };
            let own = pins.0.iter().filter(|(fact, _)| !is_shared(fact.key));
            rules.extend(own.map(|(fact, shared)| match shared.entry(fact) {
                entry if entry.is_empty() => entry,
                comment if comment.starts_with('#') => format!("\n# {name}:{}", &comment[1..]),
                entry => format!(
                    "\n[[{backend}.rule]]\nid = \"{backend}.device.{}\"\n\
                     when.device.name = {name}\nrequire.device.{entry}",
                    fact.key
                ),
            }));
        }
        (entries, rules)
    }
}

impl Shared {
    fn number(&self) -> Option<u64> {
        match self {
            Self::Same(Reading::Known(Value::Integer(number) | Value::Size(number)))
            | Self::Lowest(number) => Some(*number),
            _ => None,
        }
    }

    fn join(self, other: Self) -> Self {
        match self.number().zip(other.number()) {
            _ if self == other => self,
            _ if self == Self::Unstated || other == Self::Unstated => Self::Unstated,
            Some((a, b)) => Self::Lowest(a.min(b)),
            None => Self::Differs,
        }
    }

    fn entry(&self, fact: &Fact) -> String {
        let key = fact.key;
        let left_out = |why: &str| format!("# {key} is not pinned: {why}.\n");
        match (self, self.number()) {
            (_, Some(size)) if fact.kind == Kind::Size => nearly(key, size),
            (Self::Lowest(least), _) => format!("{key} = \">= {least}\"  # It varies.\n"),
            (_, Some(0)) | (Self::Same(Reading::Absent), _) => String::new(),
            (_, Some(count)) => at_least(key, &Value::Integer(count)),
            (Self::Same(Reading::Known(Value::Bool(flag))), _) => format!("{key} = {flag}\n"),
            (Self::Same(Reading::Known(Value::Version(version))), _) => format!("{key} = \"= {version}\"\n"),
            (Self::Same(reading), _) => match spelt(fact, reading) {
                Some(text) => format!("{key} = {text}\n"),
                None => left_out("a profile cannot spell its value"),
            },
            (Self::Differs, _) => left_out("it varies"),
            (Self::Unstated, _) => left_out("not every machine states it"),
        }
    }
}

/// The value as a TOML string, if that is a constraint which it meets.
fn spelt(fact: &Fact, reading: &Reading) -> Option<String> {
    let Reading::Known(value) = reading else { return None };
    let text = value.to_string();
    let own = Constraint::parse(fact, &text).ok()?;
    (own.holds(reading) && own.misspellings(fact).is_empty()).then(|| {
        toml_writer::ToTomlValue::to_toml_value(&toml_writer::TomlStringBuilder::new(&text).as_basic())
    })
}

/// Another kernel or firmware keeps back a little more. Whole GiB would give away far more than that.
fn nearly(key: &str, size: u64) -> String {
    let least = size - size / 100;
    match u128::from(least) * 10 / u128::from(GIB) {
        ..20 => at_least(key, &Value::Size(least)),
        tenths => {
            format!("{key} = \">= {}.{} GiB\"  # {} less 1%\n", tenths / 10, tenths % 10, bytes::show(size))
        }
    }
}
