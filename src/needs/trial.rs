//! A command that `--verify` or `doctor` runs, to see what reading files can only predict.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use crate::model::{Fix, TrialResult};
use crate::text::{clipped, printable};

/// How much of the end of a command's standard error is kept. The reason for a failure comes last.
const KEPT_ERROR_BYTES: u64 = 1 << 20;

/// One command that tries a target out.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    /// The id of the finding that reports its result.
    pub rule: String,
    pub kind: TrialKind,
    /// What is tried out, such as "torch 2.16.0".
    pub title: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// The variables that the program would have beyond gpugate's own, such as those that a script sets for it.
    pub variables: Vec<(String, String)>,
    /// The ids of the rules whose unknown findings no longer count if the trial passes.
    pub settles: Vec<String>,
    /// The ids of the rules whose failure the trial would only repeat.
    pub presupposes: Vec<String>,
    /// Tells whether an error may be due to this machine alone, where the trial is run on behalf of another.
    pub may_fail_only_here: fn(&str) -> bool,
    /// The fixes for known errors, each after a text that its error contains.
    pub fixes_for_errors: Vec<(&'static str, Fix)>,
    /// The fix for any other error.
    pub usual_fix: Option<Fix>,
    /// Whether it has to pass. If not, its failure is only a warning.
    pub is_required: bool,
}

/// How far a trial goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TrialKind {
    /// It imports a package, and computes something on the GPU.
    GpuOperation,
    /// It only imports a package.
    Import,
}

impl Trial {
    /// Says what is tried, as the subject of a sentence, such as "an import of torch 2.16.0".
    pub fn subject(&self) -> String {
        let action = if self.kind == TrialKind::GpuOperation { "a first GPU operation" } else { "an import" };
        format!("{action} of {}", self.title)
    }

    /// Returns the program and its arguments. A snapshot files the trial's result under this command.
    pub fn command(&self) -> Vec<String> {
        [self.program.to_string_lossy().into_owned()].into_iter().chain(self.arguments.clone()).collect()
    }

    /// Returns the fix for a failure with this `error`.
    pub fn fix_for(&self, error: &str) -> Option<Fix> {
        let known = self.fixes_for_errors.iter().find(|(text, _)| error.contains(text));
        known.map(|(_, fix)| fix).or(self.usual_fix.as_ref()).cloned()
    }

    /// Runs a command. This is called in a worker, whose parent enforces the deadline and ends what the command
    /// started.
    pub fn run(command: &[String], variables: Vec<(String, String)>) -> TrialResult {
        let Some((program, arguments)) = command.split_first() else { return TrialResult::Passed };
        match run_to_end(Command::new(program).args(arguments).envs(variables)) {
            Err(error) => TrialResult::Undecided(format!("could not be started: {error}")),
            Ok((status, _)) if status.success() => TrialResult::Passed,
            Ok((status, _)) if was_killed(status) => {
                TrialResult::Undecided("was killed, as happens when memory runs out".to_owned())
            }
            Ok((status, errors)) => {
                // A command that a signal has ended has no exit code, and its status is then the reason.
                let reason = match (status.code(), find_error_line(&errors)) {
                    (Some(_), Some(line)) => printable(&clipped(line, 400)).into(),
                    _ => status.to_string(),
                };
                TrialResult::Failed(reason)
            }
        }
    }
}

/// Runs a command, and returns how it ended, with the end of what it wrote to its standard error.
fn run_to_end(command: &mut Command) -> io::Result<(ExitStatus, String)> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut errors = Vec::new();
    if let Some(mut stream) = child.stderr.take() {
        while stream.by_ref().take(KEPT_ERROR_BYTES).read_to_end(&mut errors)? > 0 {
            errors.drain(..errors.len().saturating_sub(KEPT_ERROR_BYTES as usize));
        }
    }
    Ok((child.wait()?, String::from_utf8_lossy(&errors).into_owned()))
}

/// Tells whether a command was ended by `SIGKILL`, which comes from outside and shows no fault in the command.
#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    const SIGKILL: i32 = 9;
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(SIGKILL)
}

#[cfg(not(unix))]
fn was_killed(_: ExitStatus) -> bool {
    false
}

/// Finds the line of a Python traceback that names the exception, or else the last line with words. A message that starts on a
/// line of its own is a page of advice, as CuPy and NumPy write them, and ends with the original error.
fn find_error_line(errors: &str) -> Option<&str> {
    let after_frames = errors.rsplit_once("\n  File \"").map(|(_, rest)| rest.lines().skip(1));
    let exception =
        after_frames.and_then(|mut lines| lines.find(|line| line.starts_with(char::is_alphabetic)));
    let last_with_words = || errors.lines().map(str::trim).rfind(|line| line.contains(char::is_alphanumeric));
    exception.filter(|line| !line.trim_end().ends_with(':')).or_else(last_with_words)
}
