//! The summary of a step in GitHub Actions: the Markdown report, within the size that GitHub accepts.

use std::io::{self, Write};

use super::groups::{Group, Groups};
use super::markdown::Markdown;
use super::renderer::{Renderer, Setting, Tally, markdown, verdict_word};
use crate::eval::{JudgedMachine, Outcome};
use crate::text::{clipped, counted};

/// The largest summary that GitHub takes. It discards a larger one whole.
const LIMIT: u64 = 1 << 20;
/// The bytes that are kept free for the line on what is left out, and for what the step appends afterwards.
const RESERVE: u64 = 16 << 10;
/// How many characters a row's list of machines may have.
const LONGEST_LIST: usize = 2000;

/// Writes a table of reasons, and then as many machines' reports as fit, the worst first.
pub(crate) struct StepSummary<'a> {
    setting: Setting<'a>,
    /// How many bytes it may write.
    room: usize,
    groups: Groups,
    failed: Reports,
    unknown: Reports,
    passed: Reports,
}

/// The Markdown reports of machines with one outcome. No more are kept than could fit.
#[derive(Default)]
struct Reports {
    texts: Vec<Vec<u8>>,
    size: usize,
}

impl<'a> StepSummary<'a> {
    /// Starts a summary. `used` is the number of bytes that the step has already written to it.
    pub fn new(setting: Setting<'a>, used: u64) -> Self {
        let room = (LIMIT - RESERVE).saturating_sub(used) as usize;
        let (failed, unknown, passed) = Default::default();
        Self { setting, room, groups: Groups::default(), failed, unknown, passed }
    }

    /// The reports that have been kept, the worst first.
    fn reports(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.failed.texts.iter().chain(&self.unknown.texts).chain(&self.passed.texts)
    }

    /// Writes `text` if there is `room` for it, and returns whether there was.
    fn write(room: &mut usize, out: &mut dyn Write, text: &[u8]) -> io::Result<bool> {
        let Some(left) = room.checked_sub(text.len()) else { return Ok(false) };
        *room = left;
        out.write_all(text)?;
        Ok(true)
    }

    fn row(&self, group: &Group) -> String {
        let machines = self.groups.hostlist(&group.machines);
        format!(
            "| {} | {} | {}: {} | {} |\n",
            markdown(self.setting.questions[group.question].name()),
            verdict_word(group.outcome),
            group.machines.len(),
            markdown(&clipped(&machines, LONGEST_LIST)),
            markdown(&group.reason.text()),
        )
    }
}

impl Renderer for StepSummary<'_> {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        self.groups.add(machine);
        let Reports { texts: reports, size } = match machine.outcome() {
            Outcome::Fail => &mut self.failed,
            Outcome::Unknown => &mut self.unknown,
            _ => &mut self.passed,
        };
        if *size < self.room {
            let mut report = Vec::new();
            Markdown(self.setting).machine(&mut report, machine)?;
            if report.len() <= self.room {
                *size += report.len();
                reports.push(report);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        let (mut room, mut left_out) = (self.room, Vec::new());
        let heading = format!(
            "## {}\n\n| Profile | Verdict | Machines | Reason |\n|---|---|---|---|\n",
            tally.sentence()
        );
        // A single machine needs no table of reasons, if its own report fits.
        let needs_table = tally.total() != 1 || self.reports().next().is_none();
        if needs_table && Self::write(&mut room, out, heading.as_bytes())? {
            let groups = self.groups.worst_first();
            let mut missing = groups.len();
            for group in groups {
                if !Self::write(&mut room, out, self.row(group).as_bytes())? {
                    break;
                }
                missing -= 1;
            }
            left_out.extend((missing > 0).then(|| counted(missing, "reason")));
            writeln!(out)?;
        }
        let mut missing = tally.total();
        for report in self.reports() {
            if !Self::write(&mut room, out, report)? {
                break;
            }
            missing -= 1;
        }
        left_out.extend((missing > 0).then(|| format!("the tables of {}", counted(missing, "machine"))));
        if left_out.is_empty() || self.room == 0 {
            return Ok(());
        }
        let left_out = left_out.join(" and ");
        writeln!(
            out,
            "GitHub's limit of 1 MiB leaves no room for {left_out}. `--report markdown=PATH` has all."
        )
    }
}
