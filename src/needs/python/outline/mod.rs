//! Reduces a module's source to an outline: what it imports and calls, in order, and how certain each of those is.

mod steps;

mod scope;

mod ranks;

mod conditions;

mod builder;

pub(crate) use builder::{Detail, outline};
pub(crate) use steps::Place;
pub(super) use steps::{Action, Call, Certainty, Outline, Step, Value};
