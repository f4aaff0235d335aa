//! What the two test programs, `cli` and `library`, share: fixtures, made-up snapshots and assertions on a result.

#![allow(dead_code, reason = "each test program uses only some of it")]

pub mod error_lines;
pub mod pasted;
mod run;
mod snapshots;

pub use run::Run;
pub use snapshots::*;

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Gives the absolute path of a file in the repository.
pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Gives the absolute path of a file in `fixtures/`.
pub fn fixture(path: &str) -> String {
    project(&format!("fixtures/{path}"))
}
