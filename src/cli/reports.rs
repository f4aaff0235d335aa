//! All the reports of one run, fed from one judgement.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::args::ReportTarget;
use super::output::Destination;
use super::overwrite;
use crate::eval::JudgedMachine;
use crate::question::Question;
use crate::render::{Format, Renderer, Setting, StepSummary, Tally};

pub(crate) struct Reports<'a> {
    outputs: Vec<(Box<dyn Renderer + 'a>, Destination)>,
    tally: Tally,
}

impl<'a> Reports<'a> {
    /// `shown` is the report on a standard stream, if there is one. `inputs` are what the command
    /// reads besides the profiles.
    pub fn new(
        profiles: &'a [Question],
        shown: Option<(Format, Destination)>,
        files: &[ReportTarget],
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let mut targets = Vec::from_iter(shown);
        for (index, ReportTarget { format, path }) in files.iter().enumerate() {
            let is_taken = files[..index]
                .iter()
                .any(|earlier| overwrite::identity(&earlier.path) == overwrite::identity(path));
            ensure!(!is_taken, "two reports cannot both be written to {}", path.display());
            overwrite::refuse(
                path,
                profiles.iter().flat_map(Question::inputs).chain(inputs.iter().map(PathBuf::as_path)),
            )?;
            targets.push((
                *format,
                if path == Path::new("-") { Destination::stdout() } else { Destination::file(path)? },
            ));
        }
        let has_github = targets.iter().any(|(format, _)| *format == Format::Github);
        let now = Timestamp::now();
        let start = |(format, destination): (Format, Destination)| {
            (format.renderer(Setting { profiles, now, colour: destination.has_colour() }), destination)
        };
        let mut outputs = Vec::from_iter(targets.into_iter().map(start));
        if let Some(path) =
            std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| has_github && !path.is_empty())
        {
            let used = Path::new(&path).metadata().map_or(0, |file| file.len());
            let summary = StepSummary::new(Setting { profiles, now, colour: false }, used);
            outputs.push((Box::new(summary), Destination::append(Path::new(&path))?));
        }
        Ok(Self { outputs, tally: Tally::default() })
    }

    pub fn add(&mut self, machine: &JudgedMachine) -> Result<()> {
        self.tally.add(machine.outcome());
        self.outputs
            .iter_mut()
            .try_for_each(|(renderer, destination)| destination.with(|out| renderer.machine(out, machine)))
    }

    /// One report that cannot be written does not cost the others.
    pub fn finish(self) -> Result<Tally> {
        let finish = |(mut renderer, mut destination): (Box<dyn Renderer + 'a>, Destination)| {
            destination.with(|out| renderer.finish(out, self.tally))?;
            destination.finish()
        };
        let results: Vec<Result<()>> = self.outputs.into_iter().map(finish).collect();
        results.into_iter().collect::<Result<()>>().map(|()| self.tally)
    }
}
