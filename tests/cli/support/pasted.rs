//! Judges pasted text through the binary, for tests that the library's stricter reading does not suit.

use super::{Run, Sandbox};
pub use crate::common::pasted::{cut, pasted};

/// Runs `check` on a pasted text. Unlike the library, the command goes on after a machine that it cannot read.
pub fn judge_text(profile: &str, text: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("profile.toml", profile);
    sandbox.run_with_input(&["check", "profile.toml", "--from", "-"], text.as_bytes())
}
