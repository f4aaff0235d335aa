//! CSV: for each machine and profile, a row for each device, or one row if there is no device.

use std::io::{self, Write};

use super::reasons::in_a_line;
use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{Finding, JudgedMachine, Severity, Verdict};
use crate::model::{Snapshot, Value};
use crate::text::printable;

const MACHINE_COLUMNS: [&str; 4] = ["machine", "profile", "verdict", "reason"];
const DEVICE_COLUMNS: [&str; 6] = ["backend", "platform", "index", "device", "device_verdict", "findings"];
/// The facts that get a column. Each is the device's, or else its platform's.
const FACT_COLUMNS: [&str; 4] = ["memory", "compute_capability", "driver_version", "uuid"];
const COLUMNS: usize = MACHINE_COLUMNS.len() + DEVICE_COLUMNS.len() + FACT_COLUMNS.len();

/// Prints the table, which has one header however many machines there are.
pub(super) struct Csv<'a> {
    setting: Setting<'a>,
    started: bool,
}

impl<'a> Csv<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, started: false }
    }
}

impl Renderer for Csv<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        // The writer would flush `out` for every machine, so it writes to memory first.
        let mut table = csv::Writer::from_writer(Vec::new());
        if !self.started {
            self.started = true;
            table.write_record(MACHINE_COLUMNS.iter().chain(&DEVICE_COLUMNS).chain(&FACT_COLUMNS))?;
        }
        for (question, verdict) in self.setting.questions.iter().zip(&machine.verdicts) {
            let lead =
                [&machine.name, question.name(), verdict.outcome.word(), &in_a_line(verdict)].map(inert);
            let mut rows = device_cells(&machine.snapshot, verdict);
            if rows.is_empty() {
                rows.push(vec![String::new(); COLUMNS - lead.len()]);
            }
            rows.iter().try_for_each(|cells| table.write_record(lead.iter().chain(cells)))?;
        }
        out.write_all(&table.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }

    fn finish(&mut self, _: &mut dyn Write, _: Tally) -> io::Result<()> {
        Ok(())
    }
}

/// Returns the cells of each device's row, without the machine's cells that come before them.
fn device_cells(snapshot: &Snapshot, verdict: &Verdict) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for backend in &verdict.backends {
        let platforms =
            snapshot.inventory(backend.name).into_iter().flat_map(|inventory| &inventory.platforms);
        for (platform, platform_verdict) in platforms.zip(&backend.platforms) {
            for (index, (device, device_verdict)) in
                platform.devices.iter().zip(&platform_verdict.devices).enumerate()
            {
                let findings: Vec<String> =
                    platform_verdict.findings.iter().chain(&device_verdict.findings).map(describe).collect();
                let fact = |key| match device.facts.value(key).or_else(|| platform.facts.value(key)) {
                    Some(Value::Size(bytes)) => bytes.to_string(),
                    value => value.map(|value| inert(&value.to_string())).unwrap_or_default(),
                };
                let cells: [&str; DEVICE_COLUMNS.len()] = [
                    backend.name,
                    platform_verdict.name.as_deref().unwrap_or(""),
                    &index.to_string(),
                    device_verdict.name.as_deref().unwrap_or(""),
                    device_verdict.outcome.word(),
                    &findings.join("; "),
                ];
                rows.push(cells.into_iter().map(inert).chain(FACT_COLUMNS.map(fact)).collect());
            }
        }
    }
    rows
}

fn describe(finding: &Finding) -> String {
    format!("{}{}", if finding.severity == Severity::Warning { "warning: " } else { "" }, finding.message)
}

/// Makes a cell safe to open or to print.
///
/// A leading apostrophe keeps a spreadsheet from taking the cell for a formula, and GitHub Actions from taking the row
/// for a command. The text after each semicolon is treated alike, since spreadsheets start a new cell there in
/// countries where the comma is the decimal sign.
fn inert(text: &str) -> String {
    let defused = |part: &str| {
        let is_formula = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
        let is_command = part.trim_start().starts_with("::");
        format!("{}{part}", if is_formula || is_command { "'" } else { "" })
    };
    printable(text).split_inclusive(';').map(defused).collect()
}
