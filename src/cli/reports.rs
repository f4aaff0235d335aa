//! Writes the verdicts of one command in every format that was asked for. Each machine is judged
//! once, and the result goes to all the reports.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::args::ReportTarget;
use super::output::{self, Destination};
use crate::eval::JudgedMachine;
use crate::question::Question;
use crate::render::{Format, Renderer, Setting, StepSummary, Tally};

/// Each report of a run, with where it goes.
pub(crate) struct Reports<'a> {
    outputs: Vec<(Box<dyn Renderer + 'a>, Destination)>,
    tally: Tally,
}

impl<'a> Reports<'a> {
    /// Opens the reports. `shown` is the one on a standard stream, if there is one, and `files` are those of
    /// `--report`. `inputs` are the files that the command reads besides the profiles. A report may
    /// not overwrite an input, a profile or another report.
    pub fn new(
        questions: &'a [Question],
        shown: Option<(Format, Destination)>,
        files: &[ReportTarget],
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let mut targets: Vec<(Format, Destination)> = shown.into_iter().collect();
        for (index, ReportTarget { format, path }) in files.iter().enumerate() {
            let is_same_file =
                |earlier: &ReportTarget| output::file_identity(&earlier.path) == output::file_identity(path);
            ensure!(
                !files[..index].iter().any(is_same_file),
                "two reports cannot both be written to {}",
                path.display()
            );
            let all_inputs =
                questions.iter().flat_map(Question::inputs).chain(inputs.iter().map(PathBuf::as_path));
            output::refuse_to_overwrite(path, all_inputs)?;
            let destination =
                if path == Path::new("-") { Destination::stdout() } else { Destination::file(path)? };
            targets.push((*format, destination));
        }
        let has_github = targets.iter().any(|(format, _)| *format == Format::Github);
        let now = Timestamp::now();
        let start = |(format, destination): (Format, Destination)| {
            (format.renderer(Setting { questions, now, colour: destination.has_colour() }), destination)
        };
        let mut outputs: Vec<_> = targets.into_iter().map(start).collect();
        if has_github
            && let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY")
            && !path.is_empty()
        {
            let used = Path::new(&path).metadata().map_or(0, |file| file.len());
            let summary = StepSummary::new(Setting { questions, now, colour: false }, used);
            outputs.push((Box::new(summary), Destination::append(Path::new(&path))?));
        }
        Ok(Self { outputs, tally: Tally::default() })
    }

    /// Passes one machine's verdicts to every report, and counts its outcome.
    pub fn add(&mut self, machine: &JudgedMachine) -> Result<()> {
        self.tally.add(machine.outcome());
        self.outputs
            .iter_mut()
            .try_for_each(|(renderer, destination)| destination.with(|out| renderer.machine(out, machine)))
    }

    /// Ends every report, and returns the count of outcomes. If one report cannot be written, the
    /// others are still finished before the first error is returned.
    pub fn finish(self) -> Result<Tally> {
        let finish = |(mut renderer, mut destination): (Box<dyn Renderer + 'a>, Destination)| {
            destination.with(|out| renderer.finish(out, self.tally))?;
            destination.finish()
        };
        let results: Vec<Result<()>> = self.outputs.into_iter().map(finish).collect();
        results.into_iter().collect::<Result<()>>()?;
        Ok(self.tally)
    }
}
