//! Words verdicts as reports, in each format. A format may choose what to show, and never changes an outcome.

mod brief;
mod csv;
mod github;
mod groups;
mod html;
mod json;
mod junit;
mod markdown;
mod nfd;
mod phrase;
mod plain_words;
mod prometheus;
mod reasons;
mod renderer;
mod step_summary;
mod summary;
mod text;
mod which;

use jiff::Timestamp;

use crate::eval::JudgedMachine;
use crate::question::Question;

#[cfg(feature = "_web")]
pub(crate) use self::{brief::BriefReport, markdown::markdown_section};
pub(crate) use json::PickedJson;
pub(crate) use reasons::{driver_trouble, in_a_line, reasons, warnings};
pub(crate) use renderer::{Renderer, Setting, Tally, verdict_word, word_style};
pub(crate) use step_summary::StepSummary;

/// The formats of `--format`. The comments on the variants are their help text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Format {
    /// Every platform and device, for people
    Text,
    /// A few plain lines: what was found, what is needed and what to do
    Brief,
    /// One JSON document
    Json,
    /// JUnit XML, for a CI system's test view
    Junit,
    /// GitHub Actions annotations, and a step summary if GITHUB_STEP_SUMMARY is set
    Github,
    /// Tables in Markdown
    Markdown,
    /// Machines grouped by verdict and reason
    Summary,
    /// The machines that did not pass, as Slurm reads a list of them
    Hostlist,
    /// A row for each device
    Csv,
    /// One self-contained page, with filter and sort
    Html,
    /// Node labels, as a feature file for Kubernetes' Node Feature Discovery
    Nfd,
    /// Metrics, for node_exporter's textfile collector
    Prometheus,
}

impl Format {
    /// The whole report on one machine, without colour, in a format that shows no date.
    pub fn of_machine(self, questions: &[Question], machine: &JudgedMachine) -> String {
        let mut renderer = self.renderer(Setting { questions, now: Timestamp::UNIX_EPOCH, colour: false });
        let (mut bytes, mut tally) = (Vec::new(), Tally::default());
        tally.add(machine.outcome());
        let written = renderer.machine(&mut bytes, machine).and_then(|()| renderer.finish(&mut bytes, tally));
        written.expect("it writes to memory");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// A renderer that has seen no machine yet.
    pub fn renderer<'a>(self, setting: Setting<'a>) -> Box<dyn Renderer + 'a> {
        match self {
            Self::Text => Box::new(text::Text::new(setting)),
            Self::Brief => Box::new(brief::Brief::new(setting)),
            Self::Json => Box::new(json::Json::new(setting)),
            Self::Junit => Box::new(junit::Junit::new(setting)),
            Self::Github => Box::new(github::Github::new(setting)),
            Self::Markdown => Box::new(markdown::Markdown(setting)),
            Self::Summary => Box::new(summary::Summary::new(setting)),
            Self::Hostlist => Box::new(summary::Hostlist::default()),
            Self::Csv => Box::new(csv::Csv::new(setting)),
            Self::Html => Box::new(html::Html::new(setting)),
            Self::Nfd => Box::new(nfd::Nfd::new(setting)),
            Self::Prometheus => Box::new(prometheus::Prometheus::new(setting)),
        }
    }
}
