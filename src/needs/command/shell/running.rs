//! A shell in the middle of a script, and the ways in which it runs a part of one: as a condition, in a subshell, or
//! as one of two alternatives.

use super::builtins::Runner;
use super::parse::{parse_script, starts_with_function_keyword};
use super::state::{Jump, Ran, State, Status};
use super::words::Expander;
use crate::needs::command::conda;
use crate::needs::command::context::UNKNOWN;
use crate::needs::command::invocation::{Invocation, lost};

/// The most commands that are worked through for one script, each turn of a loop counted anew.
const MAX_STEPS: usize = 5_000;

/// The deepest that blocks, functions and sourced files are followed into each other.
const MAX_DEPTH: usize = 48;

/// A shell in the middle of a script.
pub(super) struct Shell<'a> {
    pub state: State,
    /// The invocation of the shell itself.
    pub caller: &'a Invocation,
    /// The programs that it has started so far.
    pub started: Vec<Invocation>,
    /// The position among them of the last one whose failure the script excuses, as with `|| true`.
    pub last_excused: Option<usize>,
    /// Whether every run of the script gets to this point.
    pub is_certain: bool,
    /// Whether the command at hand is a condition, so that its failure is only an answer.
    pub is_asking: bool,
    /// The output so far of the `$(...)` that is being worked out.
    pub output: Option<String>,
    /// The output of the command before this one in a pipeline.
    pub piped: Option<String>,
    /// The command that has changed the installed packages, if one has.
    pub installer: Option<String>,
    /// The count towards [`MAX_STEPS`].
    pub steps: usize,
    pub depth: usize,
}

impl Expander for Shell<'_> {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn output_of(&mut self, code: &str) -> String {
        // The code that `conda shell.bash hook` prints defines the function for `conda activate`, which is built in.
        if let Some(manager) = manager_asked_for_hook(code) {
            if let Some(program) =
                self.fields(manager).pop().and_then(|name| self.state.context.locate(&name))
            {
                self.state.context.set("CONDA_EXE", program.to_string_lossy());
            }
            return ":".to_owned();
        }
        let outer = self.output.replace(String::new());
        let outcome =
            self.asking(|shell| shell.in_subshell(|shell| shell.run_code(code, "a command in the script")));
        let output = std::mem::replace(&mut self.output, outer).filter(|_| outcome.is_ok());
        output.map_or(UNKNOWN.to_owned(), |text| text.trim_end_matches('\n').to_owned())
    }
}

impl Runner for Shell<'_> {
    fn run_code(&mut self, code: &str, name: &str) -> Ran {
        self.count_step(1 + code.len() / 1024)?;
        let program = parse_script(code).map_err(|reason| lost(format!("{name} {reason}")))?;
        self.deeper(|shell| {
            program.complete_commands.iter().try_fold(Status::True, |_, list| {
                if shell.state.is_dash && starts_with_function_keyword(list, code) {
                    return Err(Jump::Exit(Status::lacking_in_dash("keyword `function`")));
                }
                shell.list(list)
            })
        })
    }

    fn print(&mut self, text: &str) {
        if let Some(output) = &mut self.output {
            output.extend([if self.is_certain { text } else { UNKNOWN }, "\n"]);
        }
    }
}

impl Shell<'_> {
    pub fn count_step(&mut self, count: usize) -> Result<(), Jump> {
        self.steps += count;
        let reason = || lost(format!("a script runs more than the limit of {MAX_STEPS} commands"));
        if self.steps > MAX_STEPS { Err(reason().into()) } else { Ok(()) }
    }

    pub fn deeper(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        if self.depth == MAX_DEPTH {
            return Err(
                lost(format!("a script nests more than the limit of {MAX_DEPTH} blocks and calls")).into()
            );
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    pub fn asking(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        let outer = std::mem::replace(&mut self.is_asking, true);
        let outcome = run(self);
        self.is_asking = outer;
        outcome
    }

    /// Runs something in a copy of the shell, whose changes are lost afterwards.
    pub fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Ran) -> Ran {
        let (outer, was_certain) = (self.state.clone(), self.is_certain);
        // The output of `$(...)` is right for whichever runs get here.
        self.is_certain |= self.is_asking;
        let outcome = run(self);
        let inner = std::mem::replace(&mut self.state, outer);
        self.state.may_have_new_files = inner.may_have_new_files;
        self.state.may_have_new_data = inner.may_have_new_data;
        self.is_certain = was_certain;
        match outcome {
            Err(Jump::Exit(status)) => Ok(status),
            outcome => outcome,
        }
    }

    /// Runs two alternatives of which it is not known which one is taken, and goes on from what they have in common.
    pub fn both_ways(
        &mut self,
        first: impl FnOnce(&mut Self) -> Ran,
        second: impl FnOnce(&mut Self) -> Ran,
    ) -> Ran {
        let (before, was_certain) = (self.state.clone(), self.is_certain);
        let count_before = self.started.len();
        let is_failure = |outcome: &Ran| matches!(outcome, Err(Jump::Exit(Status::False(_))));
        self.is_certain = false;
        let first_outcome = match first(self) {
            lost @ Err(Jump::Lost(_)) => return lost,
            outcome => outcome,
        };
        let after_first = std::mem::replace(&mut self.state, before);
        // A run that gives up is not the one that the user means, so the other way stays as certain as it was.
        let gives_up = is_failure(&first_outcome) && self.started.len() == count_before;
        self.is_certain = was_certain && gives_up;
        let second_outcome = second(self);
        self.is_certain = was_certain
            && [&first_outcome, &second_outcome].iter().all(|outcome| outcome.is_ok() || is_failure(outcome));
        match (first_outcome, second_outcome) {
            (_, lost @ Err(Jump::Lost(_))) => lost,
            (Ok(_), Ok(_)) => {
                self.state.merge(after_first);
                Ok(Status::Presumed)
            }
            (Ok(_), Err(_)) => {
                self.state = after_first;
                Ok(Status::Presumed)
            }
            (Err(_), outcome) => outcome,
        }
    }
}

/// Returns the first word of code such as `conda shell.bash hook` or `"$MAMBA_EXE" shell hook`.
fn manager_asked_for_hook(code: &str) -> Option<&str> {
    let mut words = code.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let is_manager =
        |word: &&str| word.ends_with("_EXE") || conda::MANAGERS.iter().any(|name| word.ends_with(name));
    words.next().filter(is_manager).filter(|_| words.any(|word| word == "hook"))
}
