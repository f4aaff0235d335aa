//! A command that `--verify` runs, to see what reading files can only predict.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::model::TrialResult;
use crate::text::{clipped, printable};

/// One command that tries a target out.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    /// The id of the finding that reports its result.
    pub rule: String,
    /// What is tried, as the subject of a sentence, such as "an import of torch".
    pub subject: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// What was unknown under these rules is known once it passes.
    pub settles: Vec<String>,
    /// Whether it has to pass. If not, its failure is only a warning.
    pub is_required: bool,
}

impl Trial {
    /// The program and its arguments, by which a snapshot also knows the result.
    pub fn command(&self) -> Vec<String> {
        [self.program.to_string_lossy().into_owned()].into_iter().chain(self.arguments.clone()).collect()
    }

    /// Runs a command. It is called in a worker, whose parent keeps the deadline and ends all that it started.
    pub fn run(command: &[String]) -> TrialResult {
        let Some((program, arguments)) = command.split_first() else { return TrialResult::Passed };
        let output =
            Command::new(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).output();
        match output {
            Err(error) => TrialResult::Undecided(format!("could not be started: {error}")),
            Ok(output) if output.status.success() => TrialResult::Passed,
            Ok(output) => {
                let errors = String::from_utf8_lossy(&output.stderr);
                let reason = raised(&errors).filter(|_| output.status.code().is_some());
                TrialResult::Failed(
                    reason.map_or(output.status.to_string(), |line| printable(&clipped(line, 400)).into()),
                )
            }
        }
    }
}

/// The line that ends a Python traceback, or else the last line.
fn raised(errors: &str) -> Option<&str> {
    let after_frames = errors.rsplit_once("\n  File \"").map(|(_, rest)| rest.lines().skip(1));
    let exception =
        after_frames.and_then(|mut lines| lines.find(|line| line.starts_with(char::is_alphabetic)));
    exception.or_else(|| errors.lines().rfind(|line| !line.trim().is_empty()))
}
