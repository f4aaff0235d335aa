//! Works out, for `--program`, whether a program would start, and what it would then ask of a GPU.

// Each group imports only from those above it.
pub(super) mod command;
mod known;
mod plug_in;
mod strings;

mod ggml;
mod named;

mod opened;

mod read;

mod describe;

pub(crate) use describe::ProgramNeeds;
pub(super) use read::{read, read_started};
