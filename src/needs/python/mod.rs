//! Python environments: which GPU packages they have, and what importing each would load. No package
//! is imported. A script that stands in for the interpreter is run only if the user would run it anyway.

// Each group imports only from those above it.
mod any_of;
mod files;
mod origin;
mod parallel;
mod peek;
mod remedy;
mod syntax;

pub(crate) mod config;
pub(crate) mod metadata;
pub(crate) mod source;

mod distribution;
mod interpreter;
#[cfg(feature = "probe")]
mod wrapper;

mod module_files;
mod shortened;
mod sites;
mod target;

mod command;
mod installation;
mod installer;

mod explain;
mod import;

mod integrity;
mod recipes;

mod choose;
mod survey;

mod describe;
mod start;

pub(crate) use describe::EnvironmentNeeds;
pub(crate) use start::{NoGpuPackage, pointer, read};
pub(crate) use target::PythonTarget;
