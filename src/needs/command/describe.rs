//! Describes, for `inspect`, the programs that a command leads to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::context::UNKNOWN;
use super::invocation::{Invocation, Weight};
use super::read::first_invocation;
use super::trail::{Program, Trail};
use crate::needs::{CommandTarget, Setting, ShownProblem};
use crate::text::{ShellCommand, printable};

/// A command's trail, as `inspect` shows it.
#[derive(Serialize)]
pub(crate) struct CommandStarts {
    programs: Vec<ShownStart>,
    problems: Vec<ShownProblem>,
}

#[derive(Serialize)]
struct ShownStart {
    program: PathBuf,
    /// A part that only running the command would show is written as `…`.
    arguments: Vec<String>,
    folder: String,
    /// The variables that the command changes for it. One without a value is unset, or is not known.
    variables: BTreeMap<String, Option<String>>,
    /// The number of copies that are started side by side.
    ranks: usize,
    /// Whether every run of the command starts it.
    certain: bool,
}

impl CommandStarts {
    pub fn of(target: &CommandTarget, setting: &Setting<'_>) -> Self {
        let Trail { programs, problems, .. } = Trail::of(&first_invocation(target, setting));
        Self {
            programs: programs.into_iter().map(ShownStart::new).collect(),
            problems: ShownProblem::all_but_notes(problems),
        }
    }
}

impl ShownStart {
    fn new((program, invocation): (Program, Invocation)) -> Self {
        let variables = invocation.context.adjustments().variables.into_iter();
        Self {
            program: match program {
                Program::File(path) => path,
                Program::Python(target) => target.environment.unwrap_or_default(),
            },
            arguments: invocation.words[1..].iter().map(|word| word.replace(UNKNOWN, "…")).collect(),
            folder: invocation.context.folder.to_string_lossy().into_owned(),
            variables: variables
                .map(|(name, value)| (name, value.map(|value| value.to_string_lossy().into_owned())))
                .collect(),
            ranks: invocation.ranks.map_or(1, |ranks| ranks.count),
            certain: invocation.weight > Weight::Possible,
        }
    }
}

impl fmt::Display for CommandStarts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for ShownStart { program, arguments, folder, variables, ranks, certain } in &self.programs {
            let words = [program.to_string_lossy().into_owned()].into_iter().chain(arguments.clone());
            let line = ShellCommand::new(words.map(|word| printable(&word).into_owned()));
            writeln!(formatter, "{} {line}", if *certain { "Starts" } else { "May start" })?;
            writeln!(formatter, "  in {}", printable(folder))?;
            if *ranks > 1 {
                writeln!(formatter, "  as {ranks} ranks")?;
            }
            for (name, value) in variables {
                let setting =
                    value.as_ref().map_or(format!("without {name}"), |value| format!("with {name}={value}"));
                writeln!(formatter, "  {}", printable(&setting))?;
            }
        }
        if self.programs.is_empty() && self.problems.is_empty() {
            writeln!(formatter, "The command starts no program that could use a GPU.")?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(formatter, "{}", problem.message))
    }
}
