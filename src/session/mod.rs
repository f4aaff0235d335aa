//! The live machine: probe it, verify its devices, and explain what is missing.

mod jobs;
mod judge;
mod launch;
mod plan;
mod prober;
mod targets;
mod verify;

pub(crate) use jobs::{RELEASE, serve_if_worker};
pub(crate) use judge::Session;
pub(crate) use plan::Plan;
pub(crate) use prober::Prober;
pub(crate) use targets::read_targets;
pub(crate) use verify::run_imports;
