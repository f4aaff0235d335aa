//! The differences, for people.

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use super::differences::{Difference, Differences, Other};
use crate::text::{clipped, counted, hostlist, printable};

/// Of values, devices and groups. JSON has them all.
const MOST_LINES: usize = 20;
const MOST_FACTS: usize = 4;
const LONGEST_VALUE: usize = 200;

struct Page<'a> {
    all: &'a Differences,
    out: &'a mut dyn Write,
    renamed: HashMap<u32, String>,
}

impl Differences {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Page { all: self, out, renamed: self.renamed() };
        page.groups()?;
        self.differences.iter().try_for_each(|difference| page.difference(difference))?;
        for unknown in &self.unknown {
            let mut facts = unknown.facts[..unknown.facts.len().min(MOST_FACTS)].join(", ");
            if unknown.facts.len() > MOST_FACTS {
                facts += &format!(" and {}", counted(unknown.facts.len() - MOST_FACTS, "other"));
            }
            page.line(0, &format!("unknown on {}: {facts}", page.machines(&unknown.machines)))?;
        }
        for (name, why) in &self.unreadable {
            page.line(0, &format!("not compared: {name}: {why}"))?;
        }
        page.line(0, &self.sentence())
    }

    fn sentence(&self) -> String {
        let others = self.differences.iter().flat_map(|own| &own.others);
        let mut odd = HashSet::<u32>::default();
        others.flat_map(|other| &other.machines).for_each(|machine| _ = odd.insert(*machine));
        let facts = HashSet::from_iter(self.differences.iter().map(|own| &own.fact));
        let found = match odd.len() {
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

impl Page<'_> {
    fn line(&mut self, depth: usize, text: &str) -> io::Result<()> {
        writeln!(self.out, "{:indent$}{}", "", printable(text), indent = depth * 2)
    }

    fn rest(&mut self, depth: usize, total: usize, noun: &str) -> io::Result<()> {
        match total.saturating_sub(MOST_LINES) {
            0 => Ok(()),
            more => self.line(depth, &format!("and {}; --format json has each", counted(more, noun))),
        }
    }

    fn name(&self, machine: u32) -> &str {
        self.renamed.get(&machine).map_or(self.all.name(machine), String::as_str)
    }

    /// `n7`, or `3 machines, n[7-9]`.
    fn machines(&self, machines: &[u32]) -> Cow<'_, str> {
        if let [only] = machines {
            return self.name(*only).into();
        }
        let (dated, plain): (Vec<&str>, _) =
            machines.iter().map(|machine| self.name(*machine)).partition(|name| name.contains('@'));
        let folded = hostlist::fold(plain.into_iter());
        let names = Vec::from_iter([&*folded].into_iter().filter(|list| !list.is_empty()).chain(dated));
        format!("{} machines, {}", machines.len(), names.join(",")).into()
    }

    fn groups(&mut self) -> io::Result<()> {
        let Some(by) = &self.all.by else { return Ok(()) };
        self.line(0, &format!("{} by {by}", counted(self.all.groups.len(), "group")))?;
        for group in self.all.groups.iter().take(MOST_LINES) {
            let value = clipped(group.value.as_deref().unwrap_or_default(), LONGEST_VALUE);
            self.line(1, &format!("{value} on {}", self.machines(&group.machines)))?;
        }
        self.rest(1, self.all.groups.len(), "other group")
    }

    fn difference(&mut self, difference: &Difference) -> io::Result<()> {
        let Difference { fact, group, usual, only_on, others } = difference;
        let group = self.all.groups[*group]
            .value
            .as_ref()
            .map(|value| format!(" ({})", clipped(value, LONGEST_VALUE)));
        let usual = match (only_on, clipped(usual, LONGEST_VALUE)) {
            (Some(machine), usual) => format!("{usual} on {}", self.name(*machine)),
            (None, usual) => format!("usually {usual}"),
        };
        self.line(0, &format!("{fact}{}: {usual}", group.unwrap_or_default()))?;
        others.iter().take(MOST_LINES).try_for_each(|other| self.other(other))?;
        self.rest(1, others.len(), "other value")
    }

    fn other(&mut self, other: &Other) -> io::Result<()> {
        self.line(
            1,
            &format!("{} on {}", clipped(other.shown(), LONGEST_VALUE), self.machines(&other.machines)),
        )?;
        for (machine, label) in self.all.devices(other).take(MOST_LINES) {
            self.line(2, &format!("{}: {label}", self.name(machine)))?;
        }
        self.rest(2, other.devices.len(), "other device")
    }
}
