//! The exit codes, which scripts rely on.

use crate::eval::Outcome;

/// How the command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success,
    Failure,
    /// Bad usage, a bad profile, unreadable input or unwritable output.
    Error,
    Unknown,
    /// `run` stopped the launch. This and the next two have the codes that `env` and `timeout` use, which few programs
    /// use themselves.
    Refused,
    /// The command of `run` could not be started.
    CannotStart,
    /// The command of `run` was not found.
    NotFound,
    /// All 32 bits of the status of the command that `run` started. It is for Windows, which has no `exec`.
    Command(i32),
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Success,
            Outcome::Fail => Self::Failure,
            Outcome::Unknown | Outcome::Skipped => Self::Unknown,
        }
    }
}

impl From<Exit> for i32 {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::Error => 2,
            Exit::Unknown => 3,
            Exit::Refused => 125,
            Exit::CannotStart => 126,
            Exit::NotFound => 127,
            Exit::Command(status) => status,
        }
    }
}
