//! Starts a shell on a script, and says what has come of it.

use super::builtins::Runner;
use super::running::Shell;
use super::state::{Jump, State, Status};
use crate::model::Problem;
use crate::needs::command::invocation::{Invocation, Weight, stopped};

/// Shell code that is about to run.
pub(in crate::needs::command) struct Script {
    pub code: String,
    /// What a message calls it.
    pub name: String,
    /// `$0`, and then its arguments.
    pub arguments: Vec<String>,
    pub is_dash: bool,
    /// Whether the shell is started with `-e`.
    pub exits_on_failure: bool,
}

/// Lists the programs that a script starts, in order. The problem, if there is one, ends the trail after them.
pub(in crate::needs::command) fn interpret(
    script: Script,
    caller: &Invocation,
) -> (Vec<Invocation>, Option<Box<Problem>>) {
    let mut state = State::new(caller.context.clone(), script.arguments, script.is_dash);
    state.exits_on_failure = script.exits_on_failure;
    state.may_have_new_files = caller.may_have_new_files;
    state.set_array("BASH_SOURCE", state.arguments[..1].to_vec());
    let mut shell = Shell {
        state,
        caller,
        started: Vec::new(),
        is_certain: true,
        is_asking: false,
        output: None,
        piped: None,
        installer: None,
        steps: 0,
        depth: 0,
    };
    let problem = match shell.run_code(&script.code, &script.name) {
        Err(Jump::Lost(problem)) => Some(problem),
        Ok(Status::False(Some(reason))) | Err(Jump::Exit(Status::False(Some(reason))))
            if shell.is_certain =>
        {
            Some(stopped(&format!("{} fails, since {reason}", script.name)))
        }
        _ => None,
    };
    // A script's status is that of its last command.
    if let Some(last) = shell.started.last_mut().filter(|last| last.weight == Weight::Tolerated) {
        last.weight = caller.weight;
    }
    (shell.started, problem)
}
