//! What a binary, a program, a Python environment, a command or a lock file needs of a machine.
//!
//! A [`Target`] names one of them, and is not a GPU architecture here. Its files are read through a
//! `System`, the interface to the file system that holds them. That gives its [`Needs`], which are
//! plain data, so judging them opens no file.

#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, reason = "no command is followed there")
)]

// Blank lines divide these modules into layers. Each layer imports only from those above it.
mod command_rules;
mod command_target;
mod lock_target;
mod markers;
mod setting;
mod trial;

mod found;

mod process;
mod ways;

mod program;
pub(crate) mod python;

// The page reads no lock file, and does without the parser of markers.
#[cfg(not(target_family = "wasm"))]
pub(crate) mod lock;

// The shell's parser would make a WebAssembly module import JavaScript, and there is no command to follow there.
#[cfg(not(target_family = "wasm"))]
pub(crate) mod command;

mod target;

pub(crate) use command_target::CommandTarget;
pub(crate) use found::{Alternatives, DeviceNeed, HostDemand, Needs, ShownProblem};
pub(crate) use lock_target::LockTarget;
pub(crate) use program::ProgramNeeds;
#[cfg(feature = "cli")]
pub(crate) use program::command::locate;
pub(crate) use setting::Setting;
pub(crate) use target::{BuildFile, Target, TargetKind};
pub(crate) use trial::{Trial, TrialKind};
