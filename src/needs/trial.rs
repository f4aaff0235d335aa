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
    /// The ids of the rules whose unknown findings no longer count if the trial passes.
    pub settles: Vec<String>,
    /// Whether it has to pass. If not, its failure is only a warning.
    pub is_required: bool,
}

impl Trial {
    /// Returns the program and its arguments. A snapshot files the trial's result under this command.
    pub fn command(&self) -> Vec<String> {
        [self.program.to_string_lossy().into_owned()].into_iter().chain(self.arguments.clone()).collect()
    }

    /// Runs a command. This is called in a worker, whose parent enforces the deadline and ends what the command
    /// started.
    pub fn run(command: &[String]) -> TrialResult {
        let Some((program, arguments)) = command.split_first() else { return TrialResult::Passed };
        let output =
            Command::new(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).output();
        match output {
            Err(error) => TrialResult::Undecided(format!("could not be started: {error}")),
            Ok(output) if output.status.success() => TrialResult::Passed,
            Ok(output) => {
                let errors = String::from_utf8_lossy(&output.stderr);
                // A command that a signal has ended has no exit code, and its status is then the reason.
                let reason = match (output.status.code(), find_error_line(&errors)) {
                    (Some(_), Some(line)) => printable(&clipped(line, 400)).into(),
                    _ => output.status.to_string(),
                };
                TrialResult::Failed(reason)
            }
        }
    }
}

/// Finds the line of a Python traceback that names the exception, or else the last line that is not blank.
fn find_error_line(errors: &str) -> Option<&str> {
    let after_frames = errors.rsplit_once("\n  File \"").map(|(_, rest)| rest.lines().skip(1));
    let exception =
        after_frames.and_then(|mut lines| lines.find(|line| line.starts_with(char::is_alphabetic)));
    exception.or_else(|| errors.lines().rfind(|line| !line.trim().is_empty()))
}
