//! Writes the differences as one JSON document, which docs/output.md describes. Each struct here is one of its objects.

use std::io::{self, Write};

use foldhash::HashMap;
use serde::{Serialize, Serializer};

use super::differences::{Differences, Other};
use crate::model::DeviceLabel;

/// A list whose items are made one at a time while it is written. A machine's name can appear in every item, so the
/// whole list could take many times the memory of the fleet.
struct Lazy<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazy<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// The whole document. Its type parameters are [`Lazy`] lists of [`Difference`], [`Unknown`] and [`Group`].
#[derive(Serialize)]
struct Document<'a, D, U, G> {
    schema: u32,
    differences: D,
    unknown: U,
    unreadable: Vec<Unreadable<'a>>,
    groups: G,
}

/// A fact in which machines differ. `others` is a [`Lazy`] list of [`OtherValue`].
#[derive(Serialize)]
struct Difference<'a, O> {
    fact: &'a str,
    group: Option<&'a str>,
    usual: &'a str,
    others: O,
}

#[derive(Serialize)]
struct OtherValue<'a> {
    value: &'a str,
    machines: Vec<&'a str>,
    /// The distinct names of those snapshots whose machine has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    snapshots: Vec<&'a str>,
    /// The devices that have the value, in the machines where only some do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<Device<'a>>,
}

#[derive(Serialize)]
struct Device<'a> {
    machine: &'a str,
    #[serde(flatten)]
    label: &'a DeviceLabel,
}

/// Facts that some machines do not state.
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
        let distinct_names = self.distinct_names();
        let group_value = |position: usize| self.groups[position].value.as_deref();
        let differences = self.differences.iter().map(|difference| Difference {
            fact: &difference.fact,
            group: group_value(difference.group),
            usual: &difference.usual,
            others: Lazy(difference.others.iter().map(|other| self.other_value(other, &distinct_names))),
        });
        let unknown = self.unknown.iter().map(|unknown| Unknown {
            facts: &unknown.facts,
            group: group_value(unknown.group),
            machines: self.names(&unknown.machines),
        });
        let groups = self.groups.iter().filter_map(|group| {
            Some(Group { group: group.value.as_deref()?, machines: self.names(&group.machines) })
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

    fn other_value<'a>(
        &'a self,
        other: &'a Other,
        distinct_names: &'a HashMap<u32, String>,
    ) -> OtherValue<'a> {
        let devices =
            self.devices(other).map(|(machine, label)| Device { machine: self.name(machine), label });
        let snapshots = other.machines.iter().filter_map(|machine| distinct_names.get(machine));
        OtherValue {
            value: &other.value,
            machines: self.names(&other.machines),
            snapshots: snapshots.map(String::as_str).collect(),
            devices: devices.collect(),
        }
    }
}
