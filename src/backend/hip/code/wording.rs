//! Hints that several judges give.

use crate::backend::hip::overrides;
use crate::model::Fix;

/// `hint`, and the override that would do instead, if one is known to work.
pub(super) fn with_override(hint: Fix, chip: &str, would_run: impl Fn(&str) -> bool) -> Fix {
    match overrides::hint(chip, would_run) {
        Some(instead) => hint.then(instead),
        None => hint,
    }
}

pub(super) fn other_major_hint(needed: u64) -> String {
    format!("Install ROCm {needed}, or use a build for the ROCm that the machine has.")
}
