//! A model of the dynamic loaders of glibc, musl and Windows. It reads files, and never runs or
//! loads one.
//!
//! [`Process::start`] gives a program and all that it links. [`Process::load`] then adds to it as
//! `dlopen` or `LoadLibrary` would. Both report [`Problem`]s as plain data, which can word themselves.
//!
//! A file past one of the [`limits`] gives a problem of [`Severity::Unknown`]. Not modelled: code
//! that a library runs as it loads. Static thread-local
//! storage is counted without its padding, so only a clear excess is reported.

// Each group imports only from those above it.
mod access;
mod cpu;
pub(crate) mod limits;
mod machine;
mod privileges;

mod environment;
mod place;
mod problem;
mod wording;

mod reader;
mod symbols;
mod tags;

mod zero_tail;

mod api_sets;
mod cache;
mod elf;
mod pe;

mod image;
mod loaded;

mod glibc;
mod musl;
mod windows;

mod system;

mod bind;
mod copies;
mod state;

mod link_elf;
mod link_pe;

mod process;

#[cfg(fuzzing)]
pub(crate) mod fuzz;

#[cfg(all(test, target_os = "linux"))]
mod tests;

pub(crate) use access::is_executable;
pub(crate) use environment::{Environment, Provided};
pub(crate) use loaded::{FileId, Load, Loaded};
pub(crate) use place::{Found, GoodCopy, Via};
pub(crate) use problem::{Flaw, Kind, Problem, Severity};
pub(crate) use process::{Process, is_dynamic_program, refusal_to_run};
pub(crate) use wording::file_name;
