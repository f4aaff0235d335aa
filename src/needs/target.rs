//! The things whose needs can be read: a binary, a program, a Python environment, a command and a lock file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::command_target::CommandTarget;
use super::found::Needs;
use super::lock_target::LockTarget;
use super::program;
use super::python::{self, PythonTarget};
use super::setting::Setting;
use crate::backend::{BACKENDS, Backend, read_builds, read_builds_with};
use crate::system::System;

/// Something whose needs a machine has to meet, as a profile or a flag names it. Nothing has been read yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    /// A file or folder of which only the GPU code is judged. It is enough that the code of one backend runs.
    Binary(PathBuf),
    /// A binary whose code a rule of the profile is about.
    BuildFile(BuildFile),
    /// A program that has to start.
    Program {
        path: PathBuf,
        /// Patterns of the files or kernels that it can do without.
        optional: Vec<String>,
    },
    /// An environment whose GPU packages have to work.
    Python(PythonTarget),
    /// A command line, all of whose programs have to work.
    Command(CommandTarget),
    /// A lock file whose GPU packages have to work once they are installed.
    Lock(LockTarget),
}

/// One of the `files` in a backend's `build` table. Only its code for that backend is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BuildFile {
    pub backend: &'static Backend,
    pub path: PathBuf,
    /// Patterns of the files or kernels that the program can do without.
    pub optional: Vec<String>,
}

/// Which sort of [`Target`] a rule or a finding comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TargetKind {
    Binary,
    Program,
    Python,
    Command,
    Lock,
}

impl Target {
    /// The sections of a profile that name a target. Reports call the target by the same word.
    pub const SECTIONS: [&str; 4] = ["program", "python", "command", "lock"];

    /// A program that needs all of its files and kernels.
    pub fn program(path: impl Into<PathBuf>) -> Self {
        Self::Program { path: path.into(), optional: Vec::new() }
    }

    /// The `packages` of an environment. With no `environment` it is the one that `python3` would use, and with no
    /// `packages` they are all the GPU packages that are installed.
    pub fn python(environment: Option<PathBuf>, packages: Vec<String>) -> Self {
        Self::Python(PythonTarget { environment, packages, ..PythonTarget::default() })
    }

    /// A command line that starts in the working folder.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::Command(CommandTarget::new(words))
    }

    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Binary(_) | Self::BuildFile(_) => TargetKind::Binary,
            Self::Program { .. } => TargetKind::Program,
            Self::Python(_) => TargetKind::Python,
            Self::Command(_) => TargetKind::Command,
            Self::Lock(_) => TargetKind::Lock,
        }
    }

    /// The file or folder that it names, if it names one.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Binary(path) | Self::BuildFile(BuildFile { path, .. }) | Self::Program { path, .. } => {
                Some(path)
            }
            Self::Python(target) => target.environment.as_deref(),
            Self::Command(target) => target.words.first().map(Path::new),
            Self::Lock(target) => Some(&target.path),
        }
    }

    /// Reads the target's files. An error means that it cannot be judged at all. Whatever would only keep it from
    /// running is among the problems of the result.
    pub fn read(&self, setting: &Setting<'_>) -> Result<Needs> {
        match self {
            Self::Binary(path) => read_binary(&**setting.system, path),
            Self::BuildFile(BuildFile { backend, path, optional }) => {
                let builds = read_builds_with(&**setting.system, path, optional, &[backend])?;
                Ok(Needs { builds, ..Needs::default() })
            }
            Self::Program { path, optional } => program::read(path, optional, setting),
            Self::Python(target) => python::read(target, setting),
            #[cfg(not(target_family = "wasm"))]
            Self::Command(target) => super::command::read(target, setting),
            #[cfg(not(target_family = "wasm"))]
            Self::Lock(target) => super::lock::read(target, setting),
            #[cfg(target_family = "wasm")]
            Self::Command(_) | Self::Lock(_) => {
                Err(anyhow!("commands and lock files are not read in WebAssembly"))
            }
        }
    }
}

/// Reads the GPU code under `path`. If that is a Python environment, the user also learns that `--python` tells more.
fn read_binary(system: &dyn System, path: &Path) -> Result<Needs> {
    let note_on_python = python::suggest_python_flag(system, path);
    let builds = read_builds(system, path, BACKENDS).map_err(|error| match &note_on_python {
        Some(note) => anyhow!("{error:#}; {}", note.message),
        None => error,
    })?;
    let problems: Vec<_> = note_on_python.into_iter().collect();
    let rule_ids = problems.iter().filter_map(|problem| problem.rule.clone()).collect();
    Ok(Needs { rule_ids, problems, builds, ..Needs::default() })
}
