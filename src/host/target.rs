//! The things whose start can be judged.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::start::{Start, StartSetting, program};

/// As a profile or a flag names it. Nothing has been read yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum StartTarget {
    /// `optional` has patterns of files or kernels that it can do without.
    Program { path: PathBuf, optional: Vec<String> },
}

impl StartTarget {
    /// The file that it names, which no report may overwrite.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Program { path, .. } => Some(path),
        }
    }

    /// The error is for input that cannot be judged at all. What would not start is a finding.
    pub fn read(&self, setting: &StartSetting<'_>) -> Result<Start> {
        match self {
            Self::Program { path, optional } => program::read(path, optional, setting),
        }
    }
}
