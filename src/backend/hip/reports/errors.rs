//! HIP's errors in pasted reports: the table `data/errors/hip.toml`, and the functions that its rows name.
//!
//! A function that confirms a match gets the text before it on the same line, and the match itself.

use regex::Captures;

use super::explain;
use super::signs::{names_amd, uses_hip};
use crate::backend::hip::causes::*;
use crate::backend::hip::diagnose::load_module;
use crate::data;
use crate::model::cause::*;
use crate::paste::{ErrorLine, is_raised};

pub(super) const ERRORS: &[ErrorLine] = data::rows!("errors/hip", ErrorLine);

/// Whether the error is HIP's. Group 1 is a wording that CUDA has too, which counts only after a name of HIP's.
fn is_from_hip(before: &str, found: &Captures<'_>) -> bool {
    found.get(1).is_none() || regex!(r"HIP|Hip|ROCm|hip[A-Z]").is_match(before)
}

/// Whether a line of the kernel's log comes from AMD's driver.
fn is_from_amdgpu(before: &str, _: &Captures<'_>) -> bool {
    before.contains("amdgpu")
}

/// Whether a program gave up on an error of HIP's. With `AMD_LOG_LEVEL=3` the runtime logs what each call returns,
/// and programs expect some errors. `hipErrorNotReady` only says that work is still running.
fn is_raised_by_hip(before: &str, found: &Captures<'_>) -> bool {
    let is_logged_by_runtime = before.ends_with("Returned ");
    is_raised(before, found) && !is_logged_by_runtime && !found[0].starts_with("hipErrorNotReady")
}

/// Whether a program gave up on the error for another reason than a lack of memory.
fn is_raised_and_not_about_memory(before: &str, found: &Captures<'_>) -> bool {
    is_raised(before, found) && !found[0].contains("out of memory")
}
