//! A model of the dynamic loaders of glibc, musl and Windows. It reads files, and never runs or loads one.
//!
//! [`Process::start`] gives a program and all that it links. [`Process::load`] then adds to it as `dlopen` or
//! `LoadLibrary` would. Both report [`LoadFailure`]s as plain data, which `wording` turns into sentences and fixes.
//!
//! A file past one of the `limits` gives a failure whose impact is unknown. The code that a library runs as it loads
//! is not modelled. Static thread-local storage is counted without its padding, so only a clear excess is reported.

// Each group imports only from those above it.
mod architecture;
mod environment;
mod place;

mod failure;

mod limits;
mod wording;

mod files;
mod ld_cache;
mod symbols;
mod zero_tail;

mod elf_tables;

mod elf;
mod pe;

mod parsed;

mod loaded;

mod glibc;
mod musl;
mod windows;

mod finder;

mod copies;
mod state;

mod bind;

mod link_elf;
mod link_pe;

mod process;

#[cfg(fuzzing)]
pub(crate) mod fuzz;

#[cfg(all(test, target_os = "linux"))]
mod tests;

pub(crate) use environment::{Environment, Provided};
pub(crate) use failure::{FailureKind, Flaw, LoadFailure};
pub(crate) use loaded::{FileId, Load, Loaded};
pub(crate) use place::{Found, GoodCopy, Via};
pub(crate) use process::{Process, find_refusal_to_run, is_dynamically_linked_program};
pub(crate) use wording::file_name;
