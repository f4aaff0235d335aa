//! Snapshot JSON, pasted reports, folders and streams to snapshots.

mod in_order;
mod inputs;
mod json;
mod late_fault;
mod reports;
mod sources;
mod stream;

pub(crate) use inputs::{Inputs, Machine, Unreadable, read_bytes};
#[cfg(feature = "_web")]
pub(crate) use json::MAX_BYTES;
pub use json::SnapshotError;
#[cfg(any(test, fuzzing))]
pub(crate) use reports::read_reports;
pub(crate) use sources::is_empty;
