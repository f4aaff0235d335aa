//! Prometheus's text format, for node_exporter's textfile collector.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::reasons::in_a_line;
use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{JudgedMachine, Outcome};
use crate::text::{UniqueNames, printable};

/// Gathers the metrics of all machines.
pub(super) struct Prometheus<'a> {
    setting: Setting<'a>,
    /// The profiles' names as label values. They have to differ, since one series listed twice fails the whole scrape.
    profile_labels: Vec<String>,
    machines: UniqueNames,
    verdict: Gauge,
    reason: Gauge,
    passing: Gauge,
    taken: Gauge,
}

/// One metric. The format wants all of its lines together, so they wait for the end.
struct Gauge {
    name: &'static str,
    help: &'static str,
    samples: String,
}

impl Gauge {
    fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, samples: String::new() }
    }

    fn add(&mut self, labels: impl Display, value: impl Display) {
        let _ = writeln!(self.samples, "{}{labels} {value}", self.name);
    }
}

impl<'a> Prometheus<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        let mut names = UniqueNames::default();
        Self {
            setting,
            profile_labels: setting
                .questions
                .iter()
                .map(|question| names.claim(&label(question.name()), '#'))
                .collect(),
            machines: UniqueNames::default(),
            verdict: Gauge::new("gpugate_verdict", "1 for the machine's verdict, 0 for the other two."),
            reason: Gauge::new("gpugate_reason_info", "Why the machine does not pass."),
            passing: Gauge::new("gpugate_passing_devices", "Distinct devices that meet the profile."),
            taken: Gauge::new("gpugate_snapshot_timestamp_seconds", "When the machine was probed."),
        }
    }
}

impl Renderer for Prometheus<'_> {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let name = self.machines.claim(&label(&machine.name), '#');
        for (profile, verdict) in self.profile_labels.iter().zip(&machine.verdicts) {
            let labels = |key: &str, value: &str| {
                format!("{{machine=\"{name}\",profile=\"{profile}\",{key}=\"{}\"}}", label(value))
            };
            for outcome in [Outcome::Pass, Outcome::Fail, Outcome::Unknown] {
                self.verdict.add(labels("verdict", outcome.word()), u8::from(outcome == verdict.outcome));
            }
            if !verdict.passed() {
                self.reason.add(labels("reason", &in_a_line(verdict)), 1);
            }
            // An unknown count is not zero.
            for backend in verdict.backends.iter().filter(|backend| backend.outcome != Outcome::Unknown) {
                self.passing.add(labels("backend", backend.name), backend.passing);
            }
        }
        if let Some(taken) = machine.snapshot.taken_at {
            self.taken.add(format_args!("{{machine=\"{name}\"}}"), taken.as_second());
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, _: Tally) -> io::Result<()> {
        let mut checked = Gauge::new("gpugate_check_timestamp_seconds", "When this report was made.");
        checked.add("", self.setting.now.as_second());
        for Gauge { name, help, samples } in
            [&self.verdict, &self.reason, &self.passing, &self.taken, &checked]
        {
            if !samples.is_empty() {
                write!(out, "# HELP {name} {help}\n# TYPE {name} gauge\n{samples}")?;
            }
        }
        Ok(())
    }
}

/// Escapes the value of a label. `printable` leaves no line break to escape.
fn label(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}
