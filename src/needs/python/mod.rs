//! Finds the GPU packages of a Python environment, and works out what importing each of them would load.
//!
//! No package is imported. A recipe replays the package's loads on the model of the loader instead. The only thing
//! that may be run is a script that stands in for the interpreter, and only if the user would run it anyway.

// Each group imports only from those above it.
mod checks;
mod files;
mod origin;
mod parse;
mod syntax;

pub(crate) mod outline;

pub(crate) mod config;
mod library_summary;
pub(crate) mod metadata;
mod source;

mod distribution;
mod interpreter;

mod module_files;
mod script;
mod search_path;

mod installation;
mod shortened;
mod target;

mod listing;

mod installed_versions;
mod installer;

mod explain;
mod import;

mod integrity;
mod recipes;

mod choose;
mod trials;

mod package;

pub(crate) mod activities;

mod reach;

mod program;

mod mender;

mod survey;

mod describe;
mod read;

#[cfg(all(test, target_os = "linux", feature = "_system-tests"))]
mod root_folder_tests;

pub(crate) use describe::EnvironmentNeeds;
pub(super) use installed_versions::InstalledVersions;
pub(crate) use interpreter::is_default_environment_active;
pub(super) use interpreter::{is_named_python, leads_to_python};
pub(crate) use mender::read_stack;
pub(super) use package::impact_of_cpu_build;
pub(crate) use read::{NoGpuPackage, read, suggest_python_flag};
pub(crate) use target::PythonTarget;
pub(super) use target::{CommandLine, Entry, PythonProgram, RankKind, Ranks};
