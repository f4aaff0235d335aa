//! What the user can do about a finding: a command, or advice where no command is safe to give.

use crate::text::{Shell, ShellCommand};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Remedy {
    Command(ShellCommand),
    /// Whole sentences.
    Advice(String),
}

impl Remedy {
    pub fn unset(variable: &'static str) -> Self {
        Self::Command(Shell::LOCAL.command(["unset", variable]))
    }

    pub fn export(variable: &'static str, value: &str) -> Self {
        Self::Command(ShellCommand::export(variable, value))
    }

    /// Changes the command, if there is one.
    pub fn map_command(self, change: impl FnOnce(ShellCommand) -> ShellCommand) -> Self {
        match self {
            Self::Command(command) => Self::Command(change(command)),
            advice @ Self::Advice(_) => advice,
        }
    }

    pub fn hint(&self) -> String {
        match self {
            Self::Command(command) => command.hint(),
            Self::Advice(advice) => advice.clone(),
        }
    }
}
