//! Follows a Python program through its imports and calls, to find the packages that it reaches and what it does
//! with them.
//!
//! The user's own code is followed into the functions that it calls. An installed package is followed only through the
//! imports at the top of its modules, and only as far as it can lead to a GPU.

// Each group imports only from those above it.
mod finder;
mod found;
mod known_packages;

mod absent_modules;
mod owners;
mod signs;

mod installed;

mod own_code;

pub(super) use found::{Reach, Reached};
pub(super) use known_packages::{ON_CPU_UNLESS_TOLD, SERVERS};
pub(super) use own_code::follow;
