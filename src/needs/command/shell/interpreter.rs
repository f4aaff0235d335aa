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
    state.may_have_new_data = caller.may_have_new_data;
    state.set_array("BASH_SOURCE", state.arguments[..1].to_vec());
    let mut shell = Shell {
        state,
        caller,
        started: Vec::new(),
        last_excused: None,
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
    weigh_by_position(&mut shell);
    (shell.started, problem)
}

/// Settles the weights that depend on whether another program follows.
fn weigh_by_position(shell: &mut Shell<'_>) {
    let Some((last, earlier)) = shell.started.split_last_mut() else { return };
    // A script's status is that of its last command. If it has only one, that is what the script is for.
    let is_excused = shell.last_excused == Some(earlier.len()) && !earlier.is_empty();
    if last.weight == Weight::Tolerated && !is_excused {
        last.weight = shell.caller.weight;
    }
    for probe in
        earlier.iter_mut().filter(|started| started.weight == Weight::Tolerated && started.is_probe())
    {
        probe.weight = Weight::Optional;
    }
}
