//! Requirement profiles: the validated form, and how files and flags become one.

pub(crate) mod builtin;
mod comparison;
mod condition;
mod constraint;
mod diagnostic;
mod extends;
mod hint;
mod loader;
mod merged;
mod notation;
mod parse;
mod require_flag;
mod requirement;
mod rule;
mod show;

pub(crate) use comparison::Operator;
pub(crate) use condition::Condition;
pub(crate) use constraint::Constraint;
pub use diagnostic::ProfileError;
pub(crate) use diagnostic::{Mistake, Origin, Source};
pub(crate) use hint::Hint;
pub(crate) use loader::Disk;
#[cfg(feature = "_web")]
pub(crate) use loader::FileLoader;
pub(crate) use merged::{Checklist, NamedTarget, Profile};
pub(crate) use notation::Notation;
pub(crate) use parse::{PYPROJECT, pyproject_has_profile};
#[cfg(feature = "probe")]
pub(crate) use requirement::VISIBLE_DEVICES_RULE;
pub(crate) use requirement::{Interconnect, Requirement};
pub(crate) use rule::{Check, IfMissed, IfUnknown, Policy, Rule};
