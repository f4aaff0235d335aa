//! The top of the HTML report, which needs no script: totals, reasons, the facts in which machines differ ("drift"),
//! and the inventory.

use std::io::{self, Write};

use super::inventory::FleetInventory;
use crate::diff::{Difference, Differences, Fleet, Other};
use crate::eval::JudgedMachine;
use crate::question::Question;
use crate::render::groups::{Group, Groups};
use crate::render::renderer::{Tally, verdict_word, xml};
use crate::text::{clipped, counted, hostlist};

/// How many rows of a table are in view before it is unfolded.
const OPEN_ROWS: usize = 12;
/// How many rows of a table are on the page at all.
const MOST_ROWS: usize = 500;
/// How many values of a fact that differs are shown, and how many devices with each value.
const MOST_VALUES: usize = 5;
/// How many characters of a value are shown.
const LONGEST_VALUE: usize = 200;

/// Gathers what the overview says of all machines.
pub(super) struct Overview<'a> {
    questions: &'a [Question],
    groups: Groups,
    fleet: Fleet,
    inventory: FleetInventory,
}

impl<'a> Overview<'a> {
    pub fn new(questions: &'a [Question]) -> Self {
        Self {
            questions,
            groups: Groups::default(),
            fleet: Fleet::default(),
            inventory: FleetInventory::default(),
        }
    }

    pub fn add(&mut self, machine: &JudgedMachine) {
        self.groups.add(machine);
        self.inventory.add(self.questions, &machine.snapshot);
        if machine.unavailable.is_none() {
            self.fleet.add(&machine.name, &machine.snapshot);
        }
    }

    pub fn write(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        totals(out, tally)?;
        let mut groups = self.groups.worst_first();
        groups.retain(|group| !group.is_clean);
        let reasons = groups.iter().map(|group| self.reason(group));
        section(out, "reasons", "What is wrong", &["Verdict", "Reason", "Machines"], reasons)?;

        let drift = std::mem::take(&mut self.fleet).compare();
        let differences = drift.differences.iter().map(|difference| drifted(&drift, difference));
        section(out, "drift", "Drift", &["Fact", "Usual", "Others"], differences)?;

        let kinds = self.inventory.largest_first().into_iter().map(|(kind, stock)| {
            let [api, model, driver] = [kind.api, &kind.model, &kind.driver].map(xml);
            let machines = machines(stock.machines.len(), &self.groups.hostlist(&stock.machines));
            format!("<td>{model}<td>{api} {driver}<td>{}<td>{machines}", stock.devices)
        });
        section(out, "inventory", "Inventory", &["Model", "Driver", "Devices", "Machines"], kinds)
    }

    /// The cells of a row in the table of reasons.
    fn reason(&self, group: &Group) -> String {
        let (word, names) = (verdict_word(group.outcome), self.groups.hostlist(&group.machines));
        let profile = (self.questions.len() > 1).then(|| aside(self.questions[group.question].name()));
        format!(
            "<td><b class=\"{word}\">{word}</b>{}<td>{}{}<td>{}{}",
            profile.unwrap_or_default(),
            xml(&group.reason.text()),
            group.hint.as_deref().map(aside).unwrap_or_default(),
            machines(group.machines.len(), &names),
            list(&names, self.groups.devices(group)),
        )
    }
}

/// Writes the bar that shows how many machines have each outcome.
fn totals(out: &mut dyn Write, tally: Tally) -> io::Result<()> {
    let parts = [
        ("fail", tally.failed, "failed"),
        ("unknown", tally.unknown, "unknown"),
        ("pass", tally.passed, "passed"),
    ];
    write!(out, "<div id=\"totals\" role=\"img\" aria-label=\"{}\">", tally.sentence())?;
    for (class, count, word) in parts.into_iter().filter(|(_, count, _)| *count > 0) {
        write!(out, "<span class=\"{class}\" style=\"flex-grow: {count}\" title=\"{count} {word}\"></span>")?;
    }
    writeln!(out, "</div>")
}

/// Writes a table under a heading, or nothing if there are no rows.
fn section(
    out: &mut dyn Write,
    id: &str,
    title: &str,
    columns: &[&str],
    mut rows: impl ExactSizeIterator<Item = String>,
) -> io::Result<()> {
    if rows.len() == 0 {
        return Ok(());
    }
    writeln!(
        out,
        "<section id=\"{id}\"><h2>{title}</h2><table><thead><tr><th>{}<tbody>",
        columns.join("<th>")
    )?;
    rows.by_ref().take(OPEN_ROWS).try_for_each(|row| writeln!(out, "<tr>{row}"))?;
    if rows.len() > 0 {
        writeln!(out, "</table><details><summary>{}</summary><table>", counted(rows.len(), "more row"))?;
        rows.by_ref().take(MOST_ROWS - OPEN_ROWS).try_for_each(|row| writeln!(out, "<tr>{row}"))?;
        let rest = (rows.len() > 0).then(|| aside(&format!("{} left out", counted(rows.len(), "row"))));
        return writeln!(out, "</table>{}</details></section>", rest.unwrap_or_default());
    }
    writeln!(out, "</table></section>")
}

/// The cells of a row in the table of facts that differ among the machines.
fn drifted(all: &Differences, Difference { fact, usual, others, .. }: &Difference) -> String {
    let value = |other: &Other| {
        let names = hostlist::fold(other.machines.iter().map(|machine| all.name(*machine)));
        let devices = all.devices(other).take(MOST_VALUES);
        format!(
            "<div><b>{}</b> on {}{}</div>",
            xml(&clipped(other.shown(), LONGEST_VALUE)),
            machines(other.machines.len(), &names),
            list(&names, devices.map(|(machine, label)| format!("{}: {label}", all.name(machine))).collect()),
        )
    };
    let more = others.len().saturating_sub(MOST_VALUES);
    let rest =
        (more > 0).then(|| aside(&format!("and {}, which gpugate diff lists", counted(more, "other value"))));
    let values: String = others.iter().take(MOST_VALUES).map(value).chain(rest).collect();
    format!("<td>{fact}<td>{}<td>{values}", xml(&clipped(usual, LONGEST_VALUE)))
}

/// The markup for `count` machines, whose `names` are a hostlist.
fn machines(count: usize, names: &str) -> String {
    let lead = if count > 1 { format!("{count} machines: ") } else { String::new() };
    format!("<span class=\"hosts\">{lead}<code>{}</code></span>", xml(names))
}

/// The markup for lines about devices. Each line starts with a machine's name. That is left out if the hostlist
/// `machines` is just that name.
fn list(machines: &str, lines: Vec<String>) -> String {
    let lead = format!("{machines}: ");
    let lines: String = lines.iter().map(|line| aside(line.strip_prefix(&lead).unwrap_or(line))).collect();
    if lines.is_empty() { lines } else { format!("<div class=\"devices\">{lines}</div>") }
}

/// A paragraph in small print.
fn aside(text: &str) -> String {
    format!("<p class=\"hint\">{}</p>", xml(text))
}
