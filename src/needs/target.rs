//! The things whose start can be judged.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::found::Needs;
use super::program::{self, command};
use super::python::{self, PythonTarget};
use super::setting::Setting;

/// As a profile or a flag names it. Nothing has been read yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// `optional` has patterns of files or kernels that it can do without.
    Program {
        path: PathBuf,
        optional: Vec<String>,
    },
    Python(PythonTarget),
}

impl Target {
    /// Their sections in a profile, which also start their rule ids.
    pub const SECTIONS: [&str; 2] = ["program", "python"];

    /// `--auto`: what a command line would start. `None` if it names nothing that can be run.
    pub fn of_command(system: &dyn crate::system::System, command_line: &[OsString]) -> Option<Self> {
        let path = command::locate(system, command_line.first()?)?;
        let python = PythonTarget::of_command(system, &path, &command_line[1..]);
        Some(python.map_or(Self::Program { path, optional: Vec::new() }, Self::Python))
    }

    /// The file that it names, which no report may overwrite.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Program { path, .. } => Some(path),
            Self::Python(target) => target.environment.as_deref(),
        }
    }

    /// The error is for input that cannot be judged at all. What would not start is a finding.
    pub fn read(&self, setting: &Setting<'_>) -> Result<Needs> {
        match self {
            Self::Program { path, optional } => program::read(path, optional, setting),
            Self::Python(target) => python::read(target, setting),
        }
    }
}
