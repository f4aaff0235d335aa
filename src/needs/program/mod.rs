//! Works out, for `--program`, whether a program would start, and what it would then ask of a GPU.

pub(super) mod command;
mod describe;
mod read;

pub(crate) use describe::ProgramNeeds;
pub(super) use read::read;
