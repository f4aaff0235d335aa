//! What differs between operating systems: process control, and the calls behind host facts.

#![allow(unsafe_code, reason = "the standard library has no process groups, jobs, `_exit` or `dladdr`")]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;
