//! Markdown, for a job summary or a comment: a table for each machine and profile.

use std::io::{self, Write};

use super::markup::markdown;
use super::reasons::DevicePlace;
use super::renderer::{Renderer, Setting, Tally, subject_word, verdict_word};
use super::which;
use crate::eval::{Finding, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::Snapshot;

pub(super) struct Markdown<'a>(pub Setting<'a>);

impl Renderer for Markdown<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (profile, verdict) in self.0.profiles.iter().zip(&machine.verdicts) {
            writeln!(out, "### {} on {}\n", markdown(profile.name()), markdown(&machine.name))?;
            writeln!(out, "**{}**: {}\n", verdict_word(verdict.outcome), markdown(&verdict.summary))?;
            for remark in &machine.snapshot.remarks {
                writeln!(out, "Remark: {}\n", markdown(remark))?;
            }
            let rows = rows(&machine.snapshot, verdict);
            if !rows.is_empty() {
                writeln!(out, "| Subject | Verdict | Findings |\n|---|---|---|\n{rows}")?;
            }
            for cause in &verdict.causes {
                writeln!(
                    out,
                    "Cause (`{}`): {} {}\n",
                    cause.code,
                    markdown(&cause.message),
                    markdown(&cause.hint)
                )?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        if tally.total() > 1 { writeln!(out, "**{}**", tally.sentence()) } else { Ok(()) }
    }
}

/// One for each device, and one for anything else that has findings.
fn rows(snapshot: &Snapshot, verdict: &Verdict) -> String {
    let mut rows = String::new();
    let mut row = |subject: &str, outcome: Outcome, findings: &[Finding]| {
        let cells: Vec<String> = findings.iter().map(cell).collect();
        rows += &format!("| {} | {} | {} |\n", markdown(subject), subject_word(outcome), cells.join("<br>"));
    };
    if !verdict.findings.is_empty() {
        let errors = verdict.findings.iter().filter(|finding| finding.severity == Severity::Error);
        row("host", Outcome::worst(errors.map(|finding| finding.outcome)), &verdict.findings);
    }
    for backend in &verdict.backends {
        for (position, platform) in backend.platforms.iter().enumerate() {
            let name = platform.name.as_deref().unwrap_or(backend.name);
            if !platform.findings.is_empty() {
                row(name, platform.outcome, &platform.findings);
            }
            for (index, device) in
                platform.devices.iter().enumerate().filter(|_| platform.outcome != Outcome::Fail)
            {
                let place = DevicePlace { backend: backend.name, platform: position, index };
                let label = device.misses_a_rule().then(|| which::label(snapshot, place)).flatten();
                let label = label.map(|label| format!(", {label}")).unwrap_or_default();
                row(
                    &format!("{name}: {}{label}", device.name.as_deref().unwrap_or("device")),
                    device.outcome,
                    &device.findings,
                );
            }
        }
        if !backend.findings.is_empty() {
            row(backend.name, backend.outcome, &backend.findings);
        }
    }
    rows
}

fn cell(finding: &Finding) -> String {
    let lead = if finding.severity == Severity::Warning { "Warning: " } else { "" };
    let hint = finding.hint.as_deref().map(|hint| format!(" Hint: {}", markdown(hint)));
    format!("{lead}{}{}", markdown(&finding.message), hint.map(|hint| format!(".{hint}")).unwrap_or_default())
}
