//! The form in which gpugate keeps what it knows of one launcher.

use std::path::Path;

use super::options::Options;
use crate::needs::command::invocation::{Followed, Invocation};
use crate::needs::command::shell::Script;

/// What a launcher goes on to do.
pub(in crate::needs::command) enum Next {
    /// It starts another command line. One without words stands for starting nothing.
    Command(Invocation),
    /// It has a shell run some code, in the circumstances of the invocation.
    Shell(Script, Invocation),
    /// It has its own Python run the arguments that are the invocation's words, after importing the module, if
    /// one is named.
    Python(Option<&'static str>, Invocation),
    /// It launches nothing here, and is judged as any other program.
    Itself,
}

/// One start of a launcher.
pub(super) struct Launch<'a> {
    /// The command line that starts the launcher, whose context the launcher may change.
    pub invocation: Invocation,
    /// The launcher's own file.
    pub program: &'a Path,
    pub options: Options,
}

impl Launch<'_> {
    /// Starts the words after the options, and after as many operands of the launcher's own as `skipped` says.
    pub fn start_rest(&self, skipped: usize) -> Followed<Next> {
        Ok(Next::Command(self.invocation.of(self.options.rest.iter().skip(skipped))))
    }

    /// Starts the words after the options as the launcher's own Python would, once that has imported `module`.
    pub fn start_python(&self, module: Option<&'static str>) -> Followed<Next> {
        if self.options.has("--no-python") {
            return self.start_rest(0);
        }
        let flag = self.options.has("-m").then_some("-m");
        let words = flag.into_iter().chain(self.options.rest.iter().map(String::as_str));
        Ok(Next::Python(module, self.invocation.of(words)))
    }

    /// Has bash run `code`, with the words after the options as its arguments.
    pub fn start_code(&self, code: String) -> Followed<Next> {
        let name = self.invocation.name().to_owned();
        let arguments = [name.clone()].into_iter().chain(self.options.rest.clone()).collect();
        Ok(Next::Shell(
            Script { code, name, arguments, is_dash: false, exits_on_failure: true },
            self.invocation.clone(),
        ))
    }
}

/// A program that starts another.
pub(super) struct Launcher {
    /// The names that it goes by, with spaces between them.
    pub names: &'static str,
    /// The names by which `python -m` starts it.
    pub modules: &'static str,
    /// The subcommand under which it launches, if it has several. Its options may stand before that too.
    pub subcommand: Option<&'static str>,
    /// Its options, as [`Options::parse`] takes them. It is `None` if its arguments are not read.
    pub options: Option<&'static str>,
    pub follow: fn(Launch<'_>) -> Followed<Next>,
}

impl Launcher {
    pub const fn or_as_modules(self, modules: &'static str) -> Self {
        Self { modules, ..self }
    }
}
