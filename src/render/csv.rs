//! CSV: for each machine and profile, a row for each device, or one row if there is no device.

use std::io::{self, Write};

use super::reasons::in_a_line;
use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{Finding, JudgedMachine, Severity, Verdict};
use crate::model::{Snapshot, Value};
use crate::question::Question;
use crate::text::printable;

const MACHINE_COLUMNS: [&str; 4] = ["machine", "profile", "verdict", "reason"];
const DEVICE_COLUMNS: [&str; 6] = ["backend", "platform", "index", "device", "device_verdict", "findings"];
/// Of the device, else of its platform.
const FACT_COLUMNS: [&str; 4] = ["memory", "compute_capability", "driver_version", "uuid"];
const COLUMNS: usize = MACHINE_COLUMNS.len() + DEVICE_COLUMNS.len() + FACT_COLUMNS.len();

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
        // Not straight into `out`, which the writer would flush for every machine.
        let mut table = csv::Writer::from_writer(Vec::new());
        if !std::mem::replace(&mut self.started, true) {
            table.write_record(MACHINE_COLUMNS.iter().chain(&DEVICE_COLUMNS).chain(&FACT_COLUMNS))?;
        }
        for (profile, verdict) in self.setting.profiles.iter().zip(&machine.verdicts) {
            let lead =
                [&machine.name, profile.name(), verdict.outcome.word(), &in_a_line(verdict)].map(inert);
            let mut rows = device_cells(profile, &machine.snapshot, verdict);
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

fn device_cells(profile: &Question, snapshot: &Snapshot, verdict: &Verdict) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for (requirement, backend) in profile.requirements().iter().zip(&verdict.backends) {
        let platforms =
            snapshot.inventory(requirement.backend.key).into_iter().flat_map(|own| &own.platforms);
        for (platform, of_platform) in platforms.zip(&backend.platforms) {
            for (index, (device, own)) in platform.devices.iter().zip(&of_platform.devices).enumerate() {
                let findings: Vec<String> =
                    of_platform.findings.iter().chain(&own.findings).map(words).collect();
                let fact = |key| match device.facts.value(key).or_else(|| platform.facts.value(key)) {
                    Some(Value::Size(bytes)) => bytes.to_string(),
                    value => value.map(|value| inert(&value.to_string())).unwrap_or_default(),
                };
                let cells: [&str; DEVICE_COLUMNS.len()] = [
                    backend.name,
                    of_platform.name.as_deref().unwrap_or(""),
                    &index.to_string(),
                    own.name.as_deref().unwrap_or(""),
                    own.outcome.word(),
                    &findings.join("; "),
                ];
                rows.push(cells.into_iter().map(inert).chain(FACT_COLUMNS.map(fact)).collect());
            }
        }
    }
    rows
}

fn words(finding: &Finding) -> String {
    format!("{}{}", if finding.severity == Severity::Warning { "warning: " } else { "" }, finding.message)
}

/// An apostrophe keeps a spreadsheet from taking a cell for a formula, and GitHub Actions a
/// row for a command. Where the comma is the decimal sign, spreadsheets start a cell after each semicolon.
fn inert(text: &str) -> String {
    let defused = |part: &str| {
        let is_formula = part.trim_start().trim_start_matches('"').starts_with(['=', '+', '-', '@']);
        let is_command = part.trim_start().starts_with("::");
        format!("{}{part}", if is_formula || is_command { "'" } else { "" })
    };
    printable(text).split_inclusive(';').map(defused).collect()
}
