//! What a binary, a program or a Python environment needs of a machine, as found by reading its files.

pub(crate) mod python;
pub(crate) mod start;
mod target;

pub(crate) use target::StartTarget;
