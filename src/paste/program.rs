//! What a backend reads about the program that a report is of.

use super::error_lines::ErrorLine;
use crate::model::{Cause, ReportedPackage, Subject, Value};

pub(crate) struct ProgramLines {
    /// Its rows of the table of errors.
    pub errors: &'static [ErrorLine],
    /// Each with its position in the text.
    pub statements: fn(&str) -> Vec<(usize, Statement)>,
    /// Why a package that was built for this backend cannot run on a device, or on any of a platform.
    /// The message is a clause.
    pub obstacle: fn(&ReportedPackage, &Subject<'_>) -> Option<Cause>,
}

impl ProgramLines {
    pub const NONE: Self = Self { errors: &[], statements: |_| Vec::new(), obstacle: |_, _| None };
}

/// What a line says beyond one backend's devices. It never shows that a machine is another.
pub(crate) enum Statement {
    Package(ReportedPackage),
    /// The name and value of a variable that hides or changes devices.
    Variable(&'static str, String),
    /// A host fact, by its key.
    Host(&'static str, Value),
}
