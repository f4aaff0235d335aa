//! The differences as one JSON document.

use std::io::{self, Write};

use foldhash::HashMap;
use serde::{Serialize, Serializer};

use super::differences::{Differences, Other};
use crate::model::DeviceLabel;

/// A list that is written as it is made: all its names together could be many times the fleet's.
struct Lazy<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Document<'a, D, U, G> {
    schema: u32,
    differences: D,
    unknown: U,
    unreadable: Vec<Unreadable<'a>>,
    groups: G,
}

#[derive(Serialize)]
struct Difference<'a, O> {
    fact: &'a str,
    group: Option<&'a str>,
    usual: &'a str,
    others: O,
}

#[derive(Serialize)]
struct Value<'a> {
    value: &'a str,
    machines: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    snapshots: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<Device<'a>>,
}

#[derive(Serialize)]
struct Device<'a> {
    machine: &'a str,
    #[serde(flatten)]
    label: &'a DeviceLabel,
}

#[derive(Serialize)]
struct Unknown<'a> {
    facts: &'a [String],
    group: Option<&'a str>,
    machines: Vec<&'a str>,
}

#[derive(Serialize)]
struct Unreadable<'a> {
    machine: &'a str,
    message: &'a str,
}

#[derive(Serialize)]
struct Group<'a> {
    group: &'a str,
    machines: Vec<&'a str>,
}

impl Differences {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let renamed = self.renamed();
        let group = |position: usize| self.groups[position].value.as_deref();
        let differences = self.differences.iter().map(|own| Difference {
            fact: &own.fact,
            group: group(own.group),
            usual: &own.usual,
            others: Lazy(own.others.iter().map(|other| self.value(other, &renamed))),
        });
        let unknown = self.unknown.iter().map(|own| Unknown {
            facts: &own.facts,
            group: group(own.group),
            machines: self.names(&own.machines),
        });
        let groups = self.groups.iter().filter_map(|own| {
            Some(Group { group: own.value.as_deref()?, machines: self.names(&own.machines) })
        });
        let document = Document {
            schema: 1,
            differences: Lazy(differences),
            unknown: Lazy(unknown),
            unreadable: self
                .unreadable
                .iter()
                .map(|(machine, message)| Unreadable { machine, message })
                .collect(),
            groups: Lazy(groups),
        };
        serde_json::to_writer(&mut *out, &document)?;
        writeln!(out)
    }

    fn names(&self, machines: &[u32]) -> Vec<&str> {
        machines.iter().map(|machine| self.name(*machine)).collect()
    }

    fn value<'a>(&'a self, other: &'a Other, renamed: &'a HashMap<u32, String>) -> Value<'a> {
        let devices =
            self.devices(other).map(|(machine, label)| Device { machine: self.name(machine), label });
        Value {
            value: &other.value,
            machines: self.names(&other.machines),
            snapshots: other.machines.iter().filter_map(|own| Some(renamed.get(own)?.as_str())).collect(),
            devices: devices.collect(),
        }
    }
}
