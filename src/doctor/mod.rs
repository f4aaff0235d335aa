//! A machine's GPUs, drivers and problems, with no profile. Pure, like `eval`, on which it is built.

mod checkup;
mod environment;
mod exam;
mod gpus;
mod json;
mod problems;
mod shorten;
mod text;

pub(crate) use checkup::Checkup;
pub(crate) use environment::Environment;
pub(crate) use exam::Exam;
#[cfg(feature = "_web")]
pub(crate) use json::for_page;
pub(crate) use json::{JSON_OPENING, json_closing, json_result};
pub(crate) use shorten::shorten;
pub(crate) use text::{markdown, text};
