//! A temporary folder in which tests build programs, and start them for real and in the model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::loader::failure::Binding;
use crate::loader::{Environment, FailureKind, LoadFailure, Process};
use crate::model::Impact;

/// A temporary folder to build programs in. The names that its methods take are relative to it.
pub struct Workshop {
    pub folder: PathBuf,
    /// The only variables that programs are started with.
    pub variables: BTreeMap<String, String>,
    _cleanup: tempfile::TempDir,
}

impl Workshop {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder: folder.path().canonicalize().unwrap(), variables: BTreeMap::new(), _cleanup: folder }
    }

    /// Returns the absolute path of a name, after making the folders that lead to it.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Copies a file in a child process, since a program cannot start while another test's fork has it open to write.
    pub fn copy(&self, from: &str, to: &str) {
        self.path(to);
        self.tool(&format!("cp {from} {to}"));
    }

    pub fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// Sets a variable for later starts.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Runs a command whose words are separated by spaces. No shell sees it.
    pub fn tool(&self, command: &str) {
        let mut words = command.split_whitespace();
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&self.folder).output();
        let output = output.unwrap_or_else(|error| panic!("{command}: {error}"));
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn compile(&self, compiler: &str, output: &str, source: &str, options: &str) {
        self.path(output);
        self.write("source.c", source);
        self.tool(&format!("{compiler} source.c -o {output} {options}"));
    }

    /// Builds a shared library from C source, with its file name as its soname.
    pub fn library(&self, output: &str, source: &str, options: &str) {
        let name = output.rsplit('/').next().unwrap();
        self.compile(&format!("cc -shared -fPIC -Wl,--no-as-needed,-soname,{name}"), output, source, options);
    }

    /// Builds a program from C source.
    pub fn program(&self, output: &str, source: &str, options: &str) {
        self.compile("cc -Wl,--no-as-needed,--allow-shlib-undefined", output, source, options);
    }

    /// Starts a program for real.
    pub fn run(&self, program: &str, arguments: &[String]) -> Output {
        let mut command = Command::new(self.folder.join(program));
        command.args(arguments).env_clear().envs(&self.variables).current_dir(&self.folder).output().unwrap()
    }

    pub fn environment(&self) -> Environment {
        Environment {
            variables: self.variables.iter().map(|(name, value)| (name.clone(), value.into())).collect(),
            working_folder: self.folder.clone(),
            ..Environment::current().unwrap()
        }
    }

    /// Starts a program in the model only.
    pub fn model(&self, program: &str) -> Result<Process, LoadFailure> {
        Process::start(Path::new(program), &self.environment())
    }

    /// Starts a program for real and in the model, checks that both agree on whether it starts, and returns the model.
    pub fn start(&self, program: &str) -> Process {
        let (process, real) = (self.model(program).unwrap(), self.run(program, &[]));
        assert_eq!(starts(&process), real.status.success(), "{:?}\n{real:?}", process.problems());
        process
    }

    /// Puts each failure's sentence and fix on a line, with `~` for the folder.
    pub fn words(&self, failures: &[LoadFailure]) -> String {
        let lines = failures.iter().map(|failure| format!("{}. {}", failure.sentence(), failure.fix()));
        lines.collect::<Vec<_>>().join("\n").replace(self.folder.to_str().unwrap(), "~")
    }
}

/// Tells whether the model has the loader reach `main`.
pub fn starts(process: &Process) -> bool {
    process.problems().iter().all(|failure| {
        failure.impact == Impact::Warning
            || matches!(failure.kind, FailureKind::SymbolsMissing { binding: Binding::AtLikelyCall, .. })
    })
}
