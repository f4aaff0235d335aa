//! Knows the published builds of Python's GPU packages, and chooses among them.
//!
//! A [`Stack`] is the packages of an environment or a lock file. A [`Search`] finds the builds that run on some machines,
//! and that agree with each other and with the rest of the stack. Every fix that changes a GPU package comes from it,
//! and so does the answer of `recommend`.

// Each group imports only from those above it.
pub(crate) mod cudnn;
mod names;
mod platform;
mod requirement;

mod installer;
mod table;

mod machine;
mod stack;

mod candidate;
pub(crate) mod companions;

mod combination;
mod neighbours;

mod search;

mod change;
mod obstacle;

mod mend;

#[cfg(test)]
mod tests;

pub(crate) use candidate::{Candidate, Disagreement};
pub(crate) use change::Change;
pub(crate) use combination::Solution;
pub(crate) use installer::{Conda, Installer, PipTool};
pub(crate) use machine::Machine;
pub(crate) use mend::{Mender, Mending};
pub(crate) use names::{are_twins, cuda_major_in, is_package_name, normalize_name};
pub(crate) use obstacle::Obstacle;
pub(crate) use platform::{Python, WheelPlatform, WheelTag};
pub(crate) use requirement::Requirement;
pub(crate) use search::{Blame, Fault, Search, Wish};
pub(crate) use stack::{BuiltFor, Listed, Slot, Source, Stack, TieToTorch};
pub(crate) use table::{Api, Index, PACKAGES, Package, PublishedBuild, Wheel};
