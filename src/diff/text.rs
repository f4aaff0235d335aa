//! Writes the differences as text for people.
//!
//! ```text
//! cuda.device.pcie_width: usually 16
//!   4 on n17
//!     n17: device 3 (0000:4b:00.0)
//! unknown on n40: cuda.device.vbios_version
//! 200 machines: 1 differs, in 1 fact
//! ```

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use super::differences::{Difference, Differences, Other, UnknownFacts};
use crate::text::{clipped, counted, hostlist, printable};

/// A list of values, devices or groups ends after this many lines. JSON has them all.
const MOST_LINES: usize = 20;
/// A line of unknown facts names this many, and counts the rest.
const MOST_FACTS: usize = 4;
/// A value is cut to this many characters.
const LONGEST_VALUE: usize = 200;

impl Differences {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = TextWriter { result: self, out, distinct_names: self.distinct_names() };
        writer.write_groups()?;
        for difference in &self.differences {
            writer.write_difference(difference)?;
        }
        for unknown in &self.unknown {
            writer.write_unknown(unknown)?;
        }
        for (name, reason) in &self.unreadable {
            writer.write_line(0, &format!("not compared: {name}: {reason}"))?;
        }
        writer.write_line(0, &self.summary())
    }

    /// The report's last line: `200 machines: 4 differ, in 2 facts`.
    fn summary(&self) -> String {
        let others = self.differences.iter().flat_map(|difference| &difference.others);
        let mut differing_machines = HashSet::<u32>::default();
        // One at a time, since collecting would reserve room for every repeat.
        for machine in others.flat_map(|other| &other.machines) {
            differing_machines.insert(*machine);
        }
        let facts: HashSet<_> = self.differences.iter().map(|difference| &difference.fact).collect();
        let found = match differing_machines.len() {
            _ if self.groups.iter().all(|group| group.machines.len() < 2) => {
                "none has another to compare with".into()
            }
            0 if self.unknown.is_empty() => "no differences".to_owned(),
            0 => "no differences in what is known".to_owned(),
            1 => format!("1 differs, in {}", counted(facts.len(), "fact")),
            several => format!("{several} differ, in {}", counted(facts.len(), "fact")),
        };
        let unread =
            (!self.unreadable.is_empty()).then(|| format!("; {} could not be read", self.unreadable.len()));
        let total = counted(self.machines.len() + self.unreadable.len(), "machine");
        format!("{total}: {found}{}", unread.unwrap_or_default())
    }
}

struct TextWriter<'a> {
    result: &'a Differences,
    out: &'a mut dyn Write,
    /// The names, `NAME@DATE` or `NAME#2`, that tell several snapshots of one machine apart. The
    /// key, like every `machine` in this file, is an index into `result.machines`.
    distinct_names: HashMap<u32, String>,
}

impl TextWriter<'_> {
    fn write_line(&mut self, depth: usize, text: &str) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{}", "", printable(text), indent = depth * 2)
    }

    /// Ends a list of `total` items with the number of those that were left out, if any were.
    fn write_omitted(&mut self, depth: usize, total: usize, noun: &str) -> io::Result<()> {
        match total.saturating_sub(MOST_LINES) {
            0 => Ok(()),
            omitted => {
                self.write_line(depth, &format!("and {}; --format json has each", counted(omitted, noun)))
            }
        }
    }

    fn name(&self, machine: u32) -> &str {
        self.distinct_names.get(&machine).map_or(self.result.name(machine), String::as_str)
    }

    /// Names one machine as `n7`, and several as `3 machines, n[7-9]`.
    fn list_machines(&self, machines: &[u32]) -> Cow<'_, str> {
        if let [only] = machines {
            return self.name(*only).into();
        }
        // A name with `@` ends in a date, whose numbers must not be folded into ranges.
        let (dated, plain): (Vec<&str>, _) =
            machines.iter().map(|machine| self.name(*machine)).partition(|name| name.contains('@'));
        let folded = hostlist::fold(plain.into_iter());
        let names: Vec<&str> = [&*folded].into_iter().filter(|list| !list.is_empty()).chain(dated).collect();
        format!("{} machines, {}", machines.len(), names.join(",")).into()
    }

    /// Lists the groups within which machines were compared, if they were grouped by a fact.
    fn write_groups(&mut self) -> io::Result<()> {
        let Differences { grouped_by: Some(fact), groups, .. } = self.result else { return Ok(()) };
        self.write_line(0, &format!("{} by {fact}", counted(groups.len(), "group")))?;
        for group in groups.iter().take(MOST_LINES) {
            let value = clipped(group.value.as_deref().unwrap_or_default(), LONGEST_VALUE);
            self.write_line(1, &format!("{value} on {}", self.list_machines(&group.machines)))?;
        }
        self.write_omitted(1, groups.len(), "other group")
    }

    fn write_difference(&mut self, difference: &Difference) -> io::Result<()> {
        let Difference { fact, group, usual, only_on, others } = difference;
        let group = match &self.result.groups[*group].value {
            Some(value) => format!(" ({})", clipped(value, LONGEST_VALUE)),
            None => String::new(),
        };
        let usual = match (only_on, clipped(usual, LONGEST_VALUE)) {
            (Some(machine), usual) => format!("{usual} on {}", self.name(*machine)),
            (None, usual) => format!("usually {usual}"),
        };
        self.write_line(0, &format!("{fact}{group}: {usual}"))?;
        others.iter().take(MOST_LINES).try_for_each(|other| self.write_other_value(other))?;
        self.write_omitted(1, others.len(), "other value")
    }

    /// Writes a value that differs from the usual one, with the machines and devices that have it.
    fn write_other_value(&mut self, other: &Other) -> io::Result<()> {
        let value = clipped(other.shown(), LONGEST_VALUE);
        self.write_line(1, &format!("{value} on {}", self.list_machines(&other.machines)))?;
        for (machine, label) in self.result.devices(other).take(MOST_LINES) {
            self.write_line(2, &format!("{}: {label}", self.name(machine)))?;
        }
        self.write_omitted(2, other.devices.len(), "other device")
    }

    fn write_unknown(&mut self, UnknownFacts { facts, machines, .. }: &UnknownFacts) -> io::Result<()> {
        let mut list = facts[..facts.len().min(MOST_FACTS)].join(", ");
        if facts.len() > MOST_FACTS {
            list += &format!(" and {}", counted(facts.len() - MOST_FACTS, "other"));
        }
        self.write_line(0, &format!("unknown on {}: {list}", self.list_machines(machines)))
    }
}
