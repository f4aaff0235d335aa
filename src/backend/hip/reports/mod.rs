//! The reports of AMD's tools.

use crate::model::Inventory;
use crate::paste::{Collector, ProgramLines, ReportError, Reports, ToolOutput, Witness};

pub(super) const REPORTS: Reports = Reports {
    tools: "rocminfo",
    readers: &[],
    commands: &[],
    lines: |_| Ok(Vec::new()),
    program: ProgramLines::NONE,
    collector: || Box::new(Runs),
};

struct Runs;

impl Witness for Runs {}

impl ToolOutput for Runs {
    fn has_devices(&self) -> bool {
        false
    }

    fn is_complete(&self) -> bool {
        false
    }

    fn mark_incomplete(&mut self) {}
}

impl Collector for Runs {
    type Output = Self;

    fn admits(&self, _: &Self) -> bool {
        true
    }

    fn add(&mut self, _: Self) -> Result<(), ReportError> {
        Ok(())
    }

    fn into_inventory(self, _: &mut Vec<String>) -> Option<Inventory> {
        None
    }
}
