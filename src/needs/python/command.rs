//! Whether a command starts Python, which one, and with what on its module path.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::files;
use super::interpreter::{is_named_python, script_head};
use super::sites::Options;
use super::target::PythonTarget;
use crate::needs::program::command::locate;

impl PythonTarget {
    /// `program` is the file that the command starts.
    pub fn of_command(
        _system: &dyn crate::system::System,
        program: &Path,
        arguments: &[OsString],
    ) -> Option<Self> {
        let (interpreter, mut words) =
            if is_python(program) { (program.to_owned(), Vec::new()) } else { of_script(program)? };
        words.extend(arguments.iter().map(|word| word.to_string_lossy().into_owned()));
        Some(Self { environment: Some(interpreter), packages: Vec::new(), options: options(&words) })
    }
}

fn is_python(program: &Path) -> bool {
    is_named_python(program) || is_named_python(&files::real(program))
}

/// The interpreter that a script's first line names, and its arguments up to the script itself.
fn of_script(script: &Path) -> Option<(PathBuf, Vec<String>)> {
    let head = script_head(script)?;
    // A carriage return stays in the name, as it does for the system.
    let mut lines = head.split('\n');
    let mut words: Vec<&str> = lines.next()?.split([' ', '\t']).filter(|word| !word.is_empty()).collect();
    // For a path that is long or has spaces, installers write a shell line that Python reads as a string.
    if let Some(rest) = lines.next().and_then(|line| line.strip_prefix("'''exec' ")) {
        words = vec![rest.split(" \"$0\"").next()?.trim_matches(['"', '\''])];
    }
    if files::name_of(words.first()?.as_ref()) == "env" {
        words = words.into_iter().skip(1).skip_while(|word| *word == "-S").collect();
    }
    let (interpreter, flags) = words.split_first().filter(|(first, _)| is_named_python(first.as_ref()))?;
    let words = flags.iter().map(|flag| (*flag).to_owned()).chain([script.to_string_lossy().into_owned()]);
    Some((locate(&crate::system::ThisMachine, interpreter.as_ref())?, words.collect()))
}

/// Python's own options end at the script, or at `-c` or `-m`.
fn options(words: &[String]) -> Options {
    let (mut letters, mut script) = (String::new(), None);
    let mut words = words.iter();
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            None => script = Some(word),
            Some("-") => script = words.next(),
            Some("-check-hash-based-pycs") => drop(words.next()),
            Some(long) if long.starts_with('-') => {}
            Some(short) => {
                let (flags, rest) = short.split_at(short.find(['c', 'm', 'W', 'X']).unwrap_or(short.len()));
                letters += flags;
                match rest {
                    _ if short.is_empty() || rest.starts_with(['c', 'm']) => break,
                    "W" | "X" => drop(words.next()),
                    _ => {}
                }
            }
        }
        if script.is_some() {
            break;
        }
    }
    let folder = script.map_or(PathBuf::from("."), |script| {
        let real = files::real(script.as_ref());
        real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).to_owned()
    });
    Options {
        first: (!letters.contains(['I', 'P'])).then_some(folder),
        ignores_variables: letters.contains(['I', 'E']),
        skips_user_site: letters.contains(['I', 's']),
        skips_sites: letters.contains('S'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pythons_own_options_count() {
        let of = |line: &str| options(&Vec::from_iter(line.split(' ').map(str::to_owned)));
        let from = |folder: &str| Options { first: Some(folder.into()), ..Options::default() };
        assert_eq!(of("-u -X -I /nowhere/train.py -I"), from("/nowhere"));
        assert_eq!(of("-Wignore::SyntaxWarning -mSEsame -S"), from("."));
        assert_eq!(of("-sEc pass"), Options { ignores_variables: true, skips_user_site: true, ..from(".") });
        assert_eq!(of("-I a.py").first, None);
    }
}
