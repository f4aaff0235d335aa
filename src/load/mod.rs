//! Reads snapshot JSON, pasted reports, folders and streams, and makes a snapshot of each machine in them.
//!
//! [`sources`] lists the files, [`stream`] cuts each into documents, and [`json`] or [`reports`] parses a document.
//! [`inputs`] ties these together, on the threads of [`in_order`].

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
