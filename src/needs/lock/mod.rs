//! Reads a lock file, and works out from the table of builds what its GPU packages would need of a machine.
//!
//! Each format is read into one [`LockFile`]. That gives a stack of packages for each platform and Python, which is then
//! judged without any of its wheels.

// Each group imports only from those above it.
mod file;

mod toml_text;

mod poetry;
mod pylock;
mod requirements;
pub(super) mod uv;

mod open;
mod stacks;

mod code;
mod problems;

mod libraries;

mod read;

pub(super) use file::{Origin, Selection};
pub(crate) use read::{read, read_stacks};
