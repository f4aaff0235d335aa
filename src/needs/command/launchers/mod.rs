//! The programs whose job is to start another: how each reads its arguments, and what it changes on the way.

// Each group imports only from those above it.
mod options;
mod pixi_lock;
mod uv_lock;

mod launcher;

mod parallel;
mod plain;
mod projects;

mod pixi;
mod poetry;
mod uv;

mod table;

pub(super) use launcher::Next;
pub(super) use table::{follow, follow_module, is_shell};
