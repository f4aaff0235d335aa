//! The calls that differ between operating systems: process control, and those behind the facts about the host. Both
//! files offer the same functions, and Windows's has two more.

#![allow(unsafe_code, reason = "the standard library has no process groups, jobs, `_exit` or `dladdr`")]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;
