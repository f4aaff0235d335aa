//! Says which environment and packages are to be judged, and works that out from a command that starts Python.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::files;
use super::interpreter::{is_named_python, leads_to_python};
use super::script::read_script_start;
use super::search_path::SearchOptions;
use crate::needs::program::command;
use crate::system::System;

/// A Python environment, as a profile, a flag or a command names it. Nothing of it has been read yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PythonTarget {
    /// The environment's folder or its interpreter. Without one, it is the environment that `python3` would use.
    pub environment: Option<PathBuf>,
    /// The names of the packages to judge. If there are none, each GPU package that is installed is judged.
    pub packages: Vec<String>,
    pub options: SearchOptions,
}

impl PythonTarget {
    /// Finds the environment that a command would use, if its `program` is an interpreter or a Python script.
    pub fn of_command(system: &dyn System, program: &Path, arguments: &[OsString]) -> Option<Self> {
        let (interpreter, mut python_arguments) = if leads_to_python(system, program) {
            (program.to_owned(), Vec::new())
        } else {
            python_of_script(system, program)?
        };
        python_arguments.extend(arguments.iter().map(|argument| argument.to_string_lossy().into_owned()));
        let options = search_options(system, &python_arguments);
        Some(Self { environment: Some(interpreter), packages: Vec::new(), options })
    }
}

/// Returns the Python that a script's first line names, and its arguments up to the script itself.
///
/// That line may be `#!/venv/bin/python -E` or `#!/usr/bin/env -S python3 -I`, for example.
fn python_of_script(system: &dyn System, script: &Path) -> Option<(PathBuf, Vec<String>)> {
    let start = read_script_start(system, script)?;
    // A carriage return stays in the name, as it does for the system.
    let mut lines = start.split('\n');
    let mut words: Vec<&str> = lines.next()?.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
    // For a path that is long or has spaces, installers write a shell line that Python reads as a string:
    // '''exec' "/my venv/bin/python" "$0" "$@"
    if let Some(rest) = lines.next().and_then(|line| line.strip_prefix("'''exec' ")) {
        words = vec![rest.split(" \"$0\"").next()?.trim_matches(['"', '\''])];
    }
    if files::name_of(words.first()?.as_ref()) == "env" {
        words = words.into_iter().skip(1).skip_while(|word| *word == "-S").collect();
    }
    let (interpreter, flags) = words.split_first().filter(|(first, _)| is_named_python(first.as_ref()))?;
    let arguments =
        flags.iter().map(|flag| (*flag).to_owned()).chain([script.to_string_lossy().into_owned()]);
    Some((command::locate(system, interpreter.as_ref())?, arguments.collect()))
}

/// Reads what Python's arguments, such as `-s -E train.py`, change about its search for modules.
fn search_options(system: &dyn System, arguments: &[String]) -> SearchOptions {
    let (flags, script) = split_flags_and_script(arguments);
    let first_folder = script.map_or(PathBuf::from("."), |script| {
        // Python can also run a folder, which then comes first itself.
        let script = system.canonical_or_given(script.as_ref());
        script.parent().filter(|_| !system.is_folder(&script)).unwrap_or(&script).to_owned()
    });
    SearchOptions {
        first_folder: (!flags.contains(['I', 'P'])).then_some(first_folder),
        ignores_variables: flags.contains(['I', 'E']),
        skips_user_site: flags.contains(['I', 's']),
        skips_sites: flags.contains('S'),
    }
}

/// Returns the letters of Python's own flags, and the script if there is one. The flags end at the script, at `-c`
/// or at `-m`, and what follows belongs to the program.
fn split_flags_and_script(arguments: &[String]) -> (String, Option<&String>) {
    let mut letters = String::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix('-') {
            None => return (letters, Some(argument)),
            // The argument is `--`.
            Some("-") => return (letters, arguments.next()),
            // This is the only long option that takes a value.
            Some("-check-hash-based-pycs") => drop(arguments.next()),
            Some(long) if long.starts_with('-') => {}
            Some(short) => {
                // These four take a value, which is the rest of the argument or else the next one.
                let (flags, with_value) =
                    short.split_at(short.find(['c', 'm', 'W', 'X']).unwrap_or(short.len()));
                letters += flags;
                if short.is_empty() || with_value.starts_with(['c', 'm']) {
                    break;
                }
                if matches!(with_value, "W" | "X") {
                    arguments.next();
                }
            }
        }
    }
    (letters, None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::ThisMachine;

    #[test]
    fn only_pythons_own_options_count() {
        let of = |line: &str| {
            search_options(&ThisMachine, &line.split(' ').map(str::to_owned).collect::<Vec<_>>())
        };
        let from =
            |folder: &str| SearchOptions { first_folder: Some(folder.into()), ..SearchOptions::default() };
        assert_eq!(of("-u -X -I /nowhere/train.py -I"), from("/nowhere"));
        assert_eq!(of("-Wignore::SyntaxWarning -mSEsame -S"), from("."));
        assert_eq!(
            of("-sEc pass"),
            SearchOptions { ignores_variables: true, skips_user_site: true, ..from(".") }
        );
        assert_eq!(of("-I a.py").first_folder, None);
    }
}
