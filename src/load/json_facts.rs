//! A JSON object of facts: sizes are bytes, versions strings, sets arrays, and absent is `null`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{Decimal, Fact, Facts, Kind, Reading, Table, Value, ValueRange, Version};

const ROOM_FOR_DERIVED: usize = 4;
/// Room for the facts of a host or a short report, and then for a probed device's, so that a list moves once at most.
const FEW: usize = 16;
const MANY: usize = 112;

/// Keys and values as written, borrowed from the input where possible: fleets hold millions.
#[derive(Default)]
pub(super) struct StoredFacts<'a>(Vec<(Key<'a>, Stored<'a>)>);

#[derive(Serialize, Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Serialize)]
#[serde(untagged)]
enum Stored<'a> {
    Null,
    Bool(bool),
    Number(u64),
    /// Negative, or with a fraction.
    Real(f64),
    Text(Cow<'a, str>),
    Words(Cow<'a, [String]>),
    /// No fact of this release has such a value, though a later one's may.
    Other,
}

impl<'a> StoredFacts<'a> {
    pub fn of(facts: &'a Facts) -> Self {
        let stored = |reading: &'a Reading| match reading {
            Reading::Absent => Stored::Null,
            Reading::Known(value) => Stored::of(value),
        };
        Self(facts.iter().map(|(fact, reading)| (Key(fact.key.into()), stored(reading))).collect())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn inferred_keys(facts: &Facts) -> Vec<String> {
        facts.inferred().iter().map(|fact| fact.key.to_owned()).collect()
    }

    pub fn load(self, table: &'static Table, inferred: &[String]) -> Result<Facts, String> {
        let mut facts = Facts::with_capacity(table, self.0.len() + ROOM_FOR_DERIVED);
        let mut next = 0;
        for (Key(key), stored) in self.0 {
            // gpugate writes facts in table order, so the row wanted is usually the next one.
            let index = match table.facts.get(next) {
                Some(fact) if fact.key == key => next,
                _ => match position_from(table, next, &key) {
                    Some(index) => index,
                    None => continue,
                },
            };
            let fact = &table.facts[index];
            match stored.reading(fact.kind) {
                Some(reading) => facts.insert(fact, reading),
                None => return Err(format!("`{}` must be {}, or null", table.path(fact), shape(fact.kind))),
            }
            next = index + 1;
        }
        inferred.iter().filter_map(|key| table.find(key)).for_each(|fact| facts.mark_inferred(fact));
        Ok(facts)
    }
}

fn position_from(table: &Table, start: usize, key: &str) -> Option<usize> {
    let (before, after) = table.facts.split_at(start);
    let among = |rows: &[Fact]| rows.iter().position(|fact| fact.key == key);
    among(after).map(|index| start + index).or_else(|| among(before))
}

/// The bounds of facts that have no value.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredRanges<'a> {
    #[serde(default, borrow)]
    at_least: StoredFacts<'a>,
    #[serde(default, borrow, skip_serializing_if = "StoredFacts::is_empty")]
    at_most: StoredFacts<'a>,
}

impl<'a> StoredRanges<'a> {
    pub fn of(facts: &'a Facts) -> Self {
        let ends = |end: fn(&ValueRange) -> Option<&Value>| {
            let known = facts
                .ranges()
                .filter_map(|(fact, range)| Some((Key(fact.key.into()), Stored::of(end(range)?))));
            StoredFacts(known.collect())
        };
        Self { at_least: ends(|range| Some(&range.least)), at_most: ends(|range| range.most.as_ref()) }
    }

    pub fn is_empty(&self) -> bool {
        self.at_least.is_empty()
    }

    pub fn add_to(self, mut facts: Facts) -> Result<Facts, String> {
        if self.is_empty() {
            return Ok(facts);
        }
        let most = self.at_most.load(facts.table(), &[])?;
        for (fact, reading) in self.at_least.load(facts.table(), &[])?.iter() {
            if let Reading::Known(least) = reading {
                facts.set_range(
                    fact.key,
                    ValueRange { least: least.clone(), most: most.value(fact.key).cloned() },
                );
            }
        }
        Ok(facts)
    }
}

impl<'a> Stored<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Integer(number) | Value::Size(number) => Self::Number(*number),
            Value::Number(number) => Self::Real(number.to_f64()),
            Value::Version(version) => Self::Text(version.as_str().into()),
            Value::Text(text) => Self::Text(text.into()),
            Value::Set(words) => Self::Words(words.into()),
        }
    }

    #[inline(always)]
    fn reading(self, kind: Kind) -> Option<Reading> {
        Some(Reading::Known(match (self, kind) {
            (Self::Null, _) => return Some(Reading::Absent),
            (Self::Bool(flag), Kind::Bool) => Value::Bool(flag),
            (Self::Number(number), Kind::Integer) => Value::Integer(number),
            (Self::Number(number), Kind::Size) => Value::Size(number),
            (Self::Number(number), Kind::Number) => Value::number(kind, number)?,
            (Self::Real(number), Kind::Number) => Value::Number(Decimal::new(number)?),
            (Self::Text(text), Kind::Version) => Value::Version(Version::parse(&text)?),
            (Self::Text(text), Kind::Text) => Value::Text(text.into_owned()),
            (Self::Words(words), Kind::Set) => Value::Set(words.into_owned()),
            _ => return None,
        }))
    }
}

fn shape(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "true or false",
        Kind::Integer => "a whole number",
        Kind::Number => "a number",
        Kind::Size => "a whole number of bytes",
        Kind::Version => "a string of numbers and dots, such as \"12.4\"",
        Kind::Text => "a string",
        Kind::Set => "a list of strings",
    }
}

impl Serialize for StoredFacts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for StoredFacts<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for StoredFacts<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of facts")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        self.0.reserve_exact(FEW);
        while let Some(entry) = map.next_entry()? {
            if self.0.len() == FEW {
                self.0.reserve_exact(MANY);
            }
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Stored<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StoredVisitor)
    }
}

struct StoredVisitor;

impl<'de> Visitor<'de> for StoredVisitor {
    type Value = Stored<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fact's value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Stored::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Stored::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Stored::Number(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Stored::Real(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Stored::Real(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Stored::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Stored::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let mut words = Some(Vec::new());
        while let Some(element) = seq.next_element()? {
            match (element, &mut words) {
                (Stored::Text(word), Some(words)) => words.push(word.into_owned()),
                _ => words = None,
            }
        }
        Ok(words.map_or(Stored::Other, |words| Stored::Words(words.into())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Stored::Other)
    }
}
