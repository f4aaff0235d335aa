//! `--pin`: what the machines share, so that a profile notices when one drifts.

use std::collections::HashSet;

use super::entry::at_least;
use crate::model::{Fact, Facts, Kind, Platform, Reading, Table, Value};
use crate::profile::{Constraint, Interconnect};

/// For each pinned fact of a table.
#[derive(Clone)]
pub(super) struct Pins(Vec<(&'static Fact, Shared)>);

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
        let shared = |fact: &'static Fact| {
            let each =
                all.clone().map(|facts| facts.reading(fact).cloned().map_or(Shared::Unstated, Shared::Same));
            (fact, each.reduce(Shared::join).unwrap_or(Shared::Unstated))
        };
        Self(table.facts.iter().filter(|fact| fact.pinned).map(shared).collect())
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
            // Another kernel or firmware keeps back a little more.
            (_, Some(size)) if fact.kind == Kind::Size => at_least(key, &Value::Size(size - size / 100)),
            (Self::Lowest(least), _) => format!("{key} = \">= {least}\"  # The machines differ in it.\n"),
            (_, Some(0)) | (Self::Same(Reading::Absent), _) => String::new(),
            (_, Some(count)) => at_least(key, &Value::Integer(count)),
            (Self::Same(Reading::Known(Value::Bool(flag))), _) => format!("{key} = {flag}\n"),
            (Self::Same(Reading::Known(Value::Version(version))), _) => format!("{key} = \"= {version}\"\n"),
            (Self::Same(reading @ Reading::Known(value)), _) => {
                let text = value.to_string();
                match Constraint::parse(fact, &text) {
                    Ok(own) if own.holds(reading) && own.misspellings(fact).is_empty() => {
                        format!("{key} = {}\n", toml::Value::String(text))
                    }
                    _ => left_out("a profile cannot spell its value"),
                }
            }
            (Self::Differs, _) => left_out("the machines differ in it"),
            (Self::Unstated, _) => left_out("not every machine states it"),
        }
    }
}

/// The strongest link that joins every pair of a platform's devices.
pub(super) fn interconnect(platform: &Platform) -> Option<Interconnect> {
    let count = platform.devices.len();
    let joins_all = |kind: &Interconnect| {
        let mut pairs = HashSet::new();
        for link in &platform.links {
            let [a, b] = link.between;
            match if *kind == Interconnect::Direct { link.direct } else { link.peer } {
                Some(true) if a != b && a.max(b) < count => _ = pairs.insert((a.min(b), a.max(b))),
                Some(false) => return false,
                _ => {}
            }
        }
        count > 1 && pairs.len() == count * (count - 1) / 2
    };
    [Interconnect::Direct, Interconnect::Peer].into_iter().find(joins_all)
}
