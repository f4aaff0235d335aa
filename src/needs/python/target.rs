//! Says which environment is to be judged, and which of its packages: those that are named, or those that a program
//! imports.

use std::path::PathBuf;

use super::search_path::SearchOptions;
use crate::system::System;

/// A Python environment, as a profile, a flag or a command names it. Nothing of it has been read yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PythonTarget {
    /// The environment's folder or its interpreter. Without one, it is the environment that `python3` would use.
    pub environment: Option<PathBuf>,
    /// The names of the packages to judge. With neither these nor a program, each GPU package that is installed is.
    pub packages: Vec<String>,
    pub options: SearchOptions,
    /// The program that a command starts in it.
    pub program: Option<PythonProgram>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PythonProgram {
    pub entry: Entry,
    /// The program's own arguments.
    pub arguments: Vec<String>,
    /// The module that its launcher imports, as torchrun does torch.
    pub launcher_module: Option<String>,
    pub ranks: Option<Ranks>,
}

/// What Python is told to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    Script(PathBuf),
    /// The module of `-m`.
    Module(String),
    /// The text of `-c`, or of its standard input.
    Code(String),
    /// It only prints its version or its help.
    Nothing,
}

/// The copies of a program that a launcher starts side by side on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ranks {
    pub count: usize,
    /// The launcher's name.
    pub launcher: String,
    pub kind: RankKind,
}

/// What a launcher gives to each of its ranks. Where that is no GPU, the program's code has to show that it takes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RankKind {
    /// MPI's own variables.
    Mpi,
    /// torch's variables, such as `RANK` and `WORLD_SIZE`.
    Torch,
    /// Those, and a GPU of its own.
    TorchWithOwnGpu,
}

impl Ranks {
    /// Tells whether there are several, with `RANK` and `WORLD_SIZE` set.
    pub(super) fn have_variables_of_torch(&self) -> bool {
        self.count > 1 && self.kind != RankKind::Mpi
    }
}

/// What the arguments of an interpreter say.
pub(crate) struct CommandLine {
    pub options: SearchOptions,
    /// It is `None` if Python reads its code from its standard input.
    pub entry: Option<Entry>,
    /// The arguments that are left for the program.
    pub arguments: Vec<String>,
}

impl CommandLine {
    /// Reads arguments such as `-s -E train.py --epochs 3`.
    pub fn parse(system: &dyn System, arguments: &[String]) -> Self {
        let mut rest = arguments.iter();
        let (flags, entry) = take_flags_and_entry(&mut rest);
        let first_folder = match &entry {
            Some(Entry::Script(script)) => {
                // Python can also run a folder, which then comes first itself.
                let script = system.canonical_or_given(script);
                script.parent().filter(|_| !system.is_folder(&script)).unwrap_or(&script).to_owned()
            }
            _ => PathBuf::from("."),
        };
        let options = SearchOptions {
            first_folder: (!flags.contains(['I', 'P'])).then_some(first_folder),
            ignores_variables: flags.contains(['I', 'E']),
            skips_user_site: flags.contains(['I', 's']),
            skips_sites: flags.contains('S'),
        };
        let entry = if flags.contains(['V', 'h']) { Some(Entry::Nothing) } else { entry };
        Self { options, entry, arguments: rest.cloned().collect() }
    }
}

/// Takes the letters of Python's own flags, and what it is to run, from the start of its arguments.
fn take_flags_and_entry<'a>(arguments: &mut impl Iterator<Item = &'a String>) -> (String, Option<Entry>) {
    let mut letters = String::new();
    while let Some(argument) = arguments.next() {
        match argument.strip_prefix('-') {
            None => return (letters, Some(Entry::Script(argument.into()))),
            Some("") => break,
            // The argument is `--`.
            Some("-") => return (letters, arguments.next().map(|script| Entry::Script(script.into()))),
            // This is the only long option that takes a value. The others print something, and end there.
            Some("-check-hash-based-pycs") => drop(arguments.next()),
            Some(long) if long.starts_with('-') => return (letters, Some(Entry::Nothing)),
            Some(short) => {
                // These four take a value, which is the rest of the argument or else the next one.
                let (flags, with_value) =
                    short.split_at(short.find(['c', 'm', 'W', 'X']).unwrap_or(short.len()));
                letters += flags;
                let Some((option, attached)) = with_value.split_at_checked(1) else { continue };
                let value =
                    if attached.is_empty() { arguments.next().cloned() } else { Some(attached.to_owned()) };
                match option {
                    "c" => return (letters, value.map(Entry::Code)),
                    "m" => return (letters, value.map(Entry::Module)),
                    _ => {}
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
            let line =
                CommandLine::parse(&ThisMachine, &line.split(' ').map(str::to_owned).collect::<Vec<_>>());
            (line.options, line.entry.unwrap())
        };
        let from =
            |folder: &str| SearchOptions { first_folder: Some(folder.into()), ..SearchOptions::default() };
        assert_eq!(
            of("-u -X -I /nowhere/train.py -I"),
            (from("/nowhere"), Entry::Script("/nowhere/train.py".into()))
        );
        assert_eq!(of("-Wignore::SyntaxWarning -mSEsame -S"), (from("."), Entry::Module("SEsame".into())));
        let isolated = SearchOptions { ignores_variables: true, skips_user_site: true, ..from(".") };
        assert_eq!(of("-sEc pass"), (isolated, Entry::Code("pass".into())));
        assert_eq!(of("-I a.py").0.first_folder, None);
        assert_eq!(of("--version").1, Entry::Nothing);
    }
}
