//! Finds how machines differ from each other, with no profile. Like `eval`, it does no I/O of its own.
//!
//! Think of a table with a row for each machine and a column for each [`aspect`], such as a fact or a driver's
//! status. [`Fleet`] fills the columns one machine at a time. [`comparison`] then finds the usual value of each
//! column and the machines that deviate from it, and [`text`] or [`json`] writes the [`Differences`].

mod aspect;
mod column;
mod comparison;
mod differences;
mod fleet;
mod grouping;
mod json;
mod models;
mod text;
mod value_counts;

pub(crate) use differences::{Difference, Differences, Other};
pub(crate) use fleet::Fleet;
