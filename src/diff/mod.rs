//! How machines differ from each other, with no profile. Pure, like `eval`.

mod aspect;
mod codes;
mod column;
mod differences;
mod fleet;
mod form;
mod json;
mod odd;
mod roster;
mod text;

pub(crate) use differences::{Difference, Differences, Other};
pub(crate) use fleet::Fleet;
