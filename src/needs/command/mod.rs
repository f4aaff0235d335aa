//! Follows a command through its launchers and shell scripts, to the programs that it really starts.
//!
//! Nothing is run. Where only running something would show what comes next, the trail ends, and the verdict says so.

// Each group imports only from those above it.
mod context;

mod conda;
mod invocation;

mod shell;

mod launchers;

mod trail;

mod read;

#[cfg(feature = "cli")]
mod describe;

#[cfg(feature = "cli")]
pub(crate) use describe::CommandStarts;
pub(crate) use read::read;
