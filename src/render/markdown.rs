//! Markdown, for a job summary or a comment: a table for each machine and profile.

use std::io::{self, Write};

use super::reasons::DevicePlace;
use super::renderer::{Renderer, Setting, Tally, markdown, subject_word, verdict_word};
use super::which;
use crate::eval::{Finding, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::Snapshot;

/// Prints a section for each machine and profile.
pub(super) struct Markdown<'a>(pub Setting<'a>);

impl Renderer for Markdown<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (question, verdict) in self.0.questions.iter().zip(&machine.verdicts) {
            out.write_all(
                markdown_section(question.name(), Some(&machine.name), &machine.snapshot, verdict).as_bytes(),
            )?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        if tally.total() > 1 { writeln!(out, "**{}**", tally.sentence()) } else { Ok(()) }
    }
}

/// One verdict, under a heading that names its `profile` and, if it is given, the `machine`.
pub(crate) fn markdown_section(
    profile: &str,
    machine: Option<&str>,
    snapshot: &Snapshot,
    verdict: &Verdict,
) -> String {
    let on_machine = machine.map(|name| format!(" on {}", markdown(name))).unwrap_or_default();
    let mut text = format!("### {}{on_machine}\n\n", markdown(profile));
    text += &format!("**{}**: {}\n\n", verdict_word(verdict.outcome), markdown(&verdict.summary));
    for remark in &snapshot.remarks {
        text += &format!("Remark: {}\n\n", markdown(remark));
    }
    let rows = rows(snapshot, verdict);
    if !rows.is_empty() {
        text += &format!("| Subject | Verdict | Findings |\n|---|---|---|\n{rows}\n");
    }
    for cause in &verdict.causes {
        text +=
            &format!("Cause (`{}`): {} {}\n\n", cause.code, markdown(&cause.message), markdown(&cause.hint));
    }
    text
}

/// The rows of the table: one for each device, and one for anything else that has findings.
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
            if platform.outcome == Outcome::Fail {
                continue;
            }
            for (index, device) in platform.devices.iter().enumerate() {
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

/// One finding with its hint, for a cell of the table.
fn cell(finding: &Finding) -> String {
    let lead = if finding.severity == Severity::Warning { "Warning: " } else { "" };
    let hint = finding.hint.as_deref().map(|hint| format!(" Hint: {}", markdown(hint)));
    format!("{lead}{}{}", markdown(&finding.message), hint.map(|hint| format!(".{hint}")).unwrap_or_default())
}
