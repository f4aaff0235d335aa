//! All that is asked of a machine: a profile's rules, what its targets need, and the options of the run.
//!
//! The command, the Rust API, `doctor` and the page all get their [`Question`]s from [`Question::ask`].

mod asked;
mod need_rules;

pub(crate) use asked::{OTHER_CODE_RULE, Options, PROGRAM_ERROR_RULE, Purpose, Question, SPELLING_RULE};
pub(crate) use need_rules::ReadTarget;
