//! Reads and writes a JSON object of facts.
//!
//! Sizes are bytes, versions are strings, sets are arrays, and an absent fact is `null`:
//!
//! ```json
//! {"os": "windows", "kernel": "10.0.22631", "glibc": null, "memory": 34359738368, "gpu_vendors": ["amd"]}
//! ```

use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize, Serializer};

use super::seeds::Key;
use crate::backend;
use crate::model::{Decimal, Fact, Facts, Kind, Reading, Table, Value, Version, rounded};

/// The rows of one table, by their keys.
type RowsByKey = HashMap<&'static str, &'static Fact>;

/// The rows of every table, by the table's scope. A fleet holds millions of keys, too many for [`Table::find`].
static ROWS: LazyLock<HashMap<&'static str, RowsByKey>> = LazyLock::new(|| {
    let rows_by_key = |table: &Table| table.facts.iter().map(|fact| (fact.key, fact)).collect();
    backend::tables().map(|table| (table.scope, rows_by_key(table))).collect()
});

/// Writes the facts that have a reading, in their table's order.
pub(super) fn write_facts<S: Serializer>(facts: &Facts, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(facts.iter().map(|(fact, reading)| (fact.key, ReadingJson(reading))))
}

struct ReadingJson<'a>(&'a Reading);

impl Serialize for ReadingJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Reading::Known(value) = self.0 else { return serializer.serialize_unit() };
        match value {
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Integer(number) | Value::Size(number) => number.serialize(serializer),
            Value::Number(number) => number.to_f64().serialize(serializer),
            Value::Version(version) => version.as_str().serialize(serializer),
            Value::Text(text) => text.as_str().serialize(serializer),
            Value::Set(words) => words.serialize(serializer),
        }
    }
}

/// Reads an object whose keys are those of this table.
pub(super) struct FactsSeed(pub &'static Table);

impl<'de> DeserializeSeed<'de> for FactsSeed {
    type Value = Facts;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Facts, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for FactsSeed {
    type Value = Facts;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of facts")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Facts, A::Error> {
        let table = self.0;
        let rows = &ROWS[table.scope];
        let mut facts = Facts::new(table);
        while let Some(Key(key)) = map.next_key()? {
            let Some(&fact) = rows.get(&*key) else {
                // It may be a later release's fact.
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            match map.next_value_seed(ReadingSeed(fact.kind))? {
                Some(reading) => facts.insert(fact, reading),
                None => return Err(wrong_kind(table, fact)),
            }
        }
        Ok(facts)
    }
}

/// The error for a value that is not of its fact's kind.
fn wrong_kind<E: de::Error>(table: &Table, fact: &Fact) -> E {
    let shape = match fact.kind {
        Kind::Bool => "true or false",
        Kind::Integer => "a whole number",
        Kind::Number => "a number",
        Kind::Size => "a whole number of bytes",
        Kind::Version => "a string of numbers and dots, such as \"12.4\"",
        Kind::Text => "a string",
        Kind::Set => "a list of strings",
    };
    E::custom(format_args!("`{}` must be {shape}, or null", table.path(fact)))
}

/// Reads the value of a fact of this kind. A value of another kind gives `None`.
struct ReadingSeed(Kind);

impl<'de> DeserializeSeed<'de> for ReadingSeed {
    type Value = Option<Reading>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ReadingSeed {
    type Value = Option<Reading>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fact's value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Some(Reading::Absent))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(match self.0 {
            Kind::Bool => Some(Value::Bool(flag).into()),
            _ => None,
        })
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        match self.0 {
            Kind::Integer => Ok(Some(Value::Integer(rounded::restored(number)).into())),
            Kind::Size => Ok(Some(Value::Size(rounded::restored(number)).into())),
            _ => self.visit_f64(number as f64),
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        let value = match self.0 {
            Kind::Integer => rounded::from_double(number).map(Value::Integer),
            Kind::Size => rounded::from_double(number).map(Value::Size),
            Kind::Number => Decimal::new(number).map(Value::Number),
            _ => None,
        };
        Ok(value.map(Reading::Known))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(match self.0 {
            Kind::Version => Version::parse(text).map(|version| Value::Version(version).into()),
            Kind::Text => Some(Value::verbatim(text).into()),
            _ => None,
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let (mut words, mut is_valid) = (Vec::new(), self.0 == Kind::Set);
        while let Some(item) = list.next_element_seed(ReadingSeed(Kind::Text))? {
            match item {
                Some(Reading::Known(Value::Text(word))) => words.push(word.into_string()),
                _ => is_valid = false,
            }
        }
        Ok(is_valid.then_some(Value::Set(words).into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(map)?;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(table: &'static Table, fact: &Fact, value: &str) -> serde_json::Result<Facts> {
        let object = format!("{{\"later\": [{{}}], \"{}\": {value}}}", fact.key);
        serde_json::Deserializer::from_str(&object).deserialize_map(FactsSeed(table))
    }

    #[test]
    fn each_kind_takes_only_its_own_values() {
        let values: [(&str, &[Kind]); 10] = [
            ("true", &[Kind::Bool]),
            ("1", &[Kind::Integer, Kind::Size, Kind::Number]),
            ("-1", &[Kind::Number]),
            ("1.5", &[Kind::Number]),
            ("\"1.5\"", &[Kind::Version, Kind::Text]),
            ("\"a\"", &[Kind::Text]),
            ("[\"a\"]", &[Kind::Set]),
            ("[\"a\", null]", &[]),
            ("[[\"a\"]]", &[]),
            ("{\"a\": 1}", &[]),
        ];
        let rows = |table: &'static Table| table.facts.iter().map(move |fact| (table, fact));
        for (table, fact) in backend::tables().flat_map(rows) {
            assert_eq!(read(table, fact, "null").unwrap().reading(fact), Some(&Reading::Absent));
            for (value, kinds) in values {
                match read(table, fact, value) {
                    Ok(facts) => assert!(kinds.contains(&fact.kind) && facts.value(fact.key).is_some()),
                    Err(error) => {
                        assert!(!kinds.contains(&fact.kind) && error.to_string().contains(fact.key))
                    }
                }
            }
        }
    }
}
