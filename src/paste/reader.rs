//! What a backend provides so that its tools' reports can be read.

use std::any::Any;

use regex::Regex;

use super::clues::Clues;
use super::error::ReportError;
use super::program::ProgramLines;
use super::report_text::ReportText;
use super::shape::Shape;
use crate::model::Inventory;

/// The report formats of one backend.
pub(crate) struct Reports {
    /// The tools, as a message lists them.
    pub tools: &'static str,
    pub readers: &'static [ReportReader],
    /// Programs whose options can be an [`Opening`], with the shell's prompt before them.
    pub commands: &'static [&'static str],
    /// Finds the lines that count wherever they stand, such as errors.
    pub lines: fn(&str) -> Result<Lines, ReportError>,
    pub program: ProgramLines,
    /// An empty [`Collector`] for what the readers and `lines` give.
    pub collector: fn() -> Box<dyn AnyCollector>,
}

pub(crate) struct ReportReader {
    pub openings: &'static [Opening],
    pub shape: Shape,
    /// Takes the text from an opening to the next tool's, and all the text before it.
    pub read: fn(ReportText<'_>, &str) -> Result<Outputs, ReportError>,
}

/// Words that show where a tool's output starts.
pub(crate) enum Opening {
    /// A tool prints them once, so they always start another run.
    Once(fn() -> &'static Regex),
    /// A tool prints them often. They start a run only if the paste lacks what comes before.
    Repeated(fn() -> &'static Regex),
}

impl Opening {
    pub fn pattern(&self) -> &'static Regex {
        let (Self::Once(pattern) | Self::Repeated(pattern)) = self;
        pattern()
    }
}

/// What one run of one tool said.
pub(crate) trait ToolOutput: Witness {
    fn has_devices(&self) -> bool;
    /// Whether it lists every device.
    fn is_complete(&self) -> bool;
    fn mark_incomplete(&mut self);
}

/// What a run, or several, shows of the machine beyond its own backend.
pub(crate) trait Witness: Any {
    fn clues(&self) -> Clues {
        Clues::default()
    }

    /// Whether it can be from a machine of which another backend's tools gave these clues.
    fn fits(&self, _: &Clues) -> bool {
        true
    }
}

/// Each with its position in the text.
pub(crate) type Lines = Vec<(usize, Box<dyn ToolOutput>)>;
pub(crate) type Outputs = Vec<Box<dyn ToolOutput>>;

pub(crate) fn outputs<T: ToolOutput>(runs: impl IntoIterator<Item = T>) -> Outputs {
    runs.into_iter().map(|run| Box::new(run) as _).collect()
}

/// Joins what one backend's tools said about one machine.
pub(crate) trait Collector: Witness {
    type Output: ToolOutput;

    /// Whether `new` can be about the same machine, in the same state.
    fn admits(&self, new: &Self::Output) -> bool;
    fn add(&mut self, new: Self::Output) -> Result<(), ReportError>;
    /// Takes a variable that the machine's reports show, once all its runs are in.
    fn add_variable(&mut self, _name: &'static str, _value: &str) {}
    fn into_inventory(self, remarks: &mut Vec<String>) -> Option<Inventory>;
}

/// A [`Collector`] of any type. It must be given the outputs of its own backend.
pub(crate) trait AnyCollector: Witness {
    fn admits_any(&self, new: &dyn ToolOutput) -> bool;
    fn add_any(&mut self, new: Box<dyn ToolOutput>) -> Result<(), ReportError>;
    fn finish(
        self: Box<Self>,
        variables: &[(&'static str, &str)],
        remarks: &mut Vec<String>,
    ) -> Option<Inventory>;
}

const OWN_OUTPUTS: &str = "a backend's readers give what its collector takes";

impl<C: Collector> AnyCollector for C {
    fn admits_any(&self, new: &dyn ToolOutput) -> bool {
        self.admits((new as &dyn Any).downcast_ref().expect(OWN_OUTPUTS))
    }

    fn add_any(&mut self, new: Box<dyn ToolOutput>) -> Result<(), ReportError> {
        self.add(*(new as Box<dyn Any>).downcast().expect(OWN_OUTPUTS))
    }

    fn finish(
        mut self: Box<Self>,
        variables: &[(&'static str, &str)],
        remarks: &mut Vec<String>,
    ) -> Option<Inventory> {
        variables.iter().for_each(|(name, value)| self.add_variable(name, value));
        self.into_inventory(remarks)
    }
}
