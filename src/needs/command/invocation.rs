//! One command line on a trail, and the ways in which a trail stops.

use std::path::Path;

use super::context::{Context, UNKNOWN, is_known};
use crate::model::{Impact, Problem};
use crate::needs::command_rules::{FILE, end_of_trail};
use crate::needs::python::{Ranks, is_named_python};
use crate::text::printable;

/// The result of following one step. The error is the problem that ends the trail.
pub(super) type Followed<T> = Result<T, Box<Problem>>;

/// Ends the trail, since it is not known what comes next. `reason` is a clause that says why.
pub(super) fn lost(reason: impl AsRef<str>) -> Box<Problem> {
    Box::new(end_of_trail(&reason.as_ref().replace(UNKNOWN, "…")))
}

/// Ends the trail, since the command is certain to stop there.
pub(super) fn stopped(message: &str) -> Box<Problem> {
    Box::new(Problem::of_rule(FILE, Impact::Failure, printable(message)))
}

/// Returns a word that the trail depends on, or ends the trail if it is not known. `role` says what the word is.
pub(super) fn known<'a>(word: &'a str, role: &str) -> Followed<&'a str> {
    if is_known(word) { Ok(word) } else { Err(lost(format!("only running it shows {role}"))) }
}

/// How much the whole command depends on one of the command lines in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// The script only asks whether it works, or has a fallback for it.
    Optional,
    /// It runs only under some condition.
    Possible,
    /// It always runs, and the script goes on if it fails.
    Tolerated,
    /// It always runs, and its failure is the command's.
    Decisive,
}

#[derive(Clone, Debug)]
pub(super) struct Invocation {
    /// The program and its arguments. They may have unknown parts.
    pub words: Vec<String>,
    /// What a message calls the script that has this line, or else the command itself.
    pub caller: String,
    pub context: Context,
    pub weight: Weight,
    /// The text that a script gives it as its standard input.
    pub input: Option<String>,
    /// The copies of it that a launcher starts side by side.
    pub ranks: Option<Ranks>,
    /// Whether something has run before it that may have made the files which it needs.
    pub may_have_new_files: bool,
    /// Whether folders or files of data may have been made before it, as by `mkdir` or a redirection.
    pub may_have_new_data: bool,
}

impl Invocation {
    /// Returns the name of its program, without folder or `.exe`.
    pub fn name(&self) -> &str {
        let name = self.words.first().and_then(|program| Path::new(program).file_name()?.to_str());
        name.unwrap_or_default().trim_end_matches(".exe")
    }

    /// Tells whether it is `python -c CODE`, with which scripts find out what is installed.
    pub fn is_probe(&self) -> bool {
        matches!(&self.words[..], [program, option, _] if option == "-c" && is_named_python(program.as_ref()))
    }

    /// Records that the script goes on if it fails.
    pub fn tolerate(&mut self) {
        self.weight = self.weight.min(Weight::Tolerated);
    }

    /// Returns the invocation that runs other `words` in the same circumstances.
    pub fn of(&self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), ..self.clone() }
    }
}
