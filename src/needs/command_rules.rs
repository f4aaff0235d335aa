//! The ids of the rules that a command itself is checked by, beside those of the programs and packages that it reaches.

use crate::model::{Impact, Problem};
use crate::text::printable;

/// The rule that the programs, scripts and folders which the command names are there, and that it gets to its program.
pub(super) const FILE: &str = "command.file";
/// The rule that the modules which its Python code imports are there.
pub(super) const IMPORTS: &str = "command.imports";
/// The rule that all of it can be followed.
pub(super) const TRAIL: &str = "command.trail";

/// Makes the problem that a command cannot be followed any further. `reason` is a clause that says why.
pub(super) fn end_of_trail(reason: &str) -> Problem {
    let message = format!("gpugate cannot tell all that the command will start, since {reason}");
    Problem::of_rule(TRAIL, Impact::Unknown, printable(&message)).with_fix(
        "Put `gpugate run --auto --` directly before the program that uses the GPU, or name what it needs with \
         --program or --python.",
    )
}
