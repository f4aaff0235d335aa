//! A temporary folder in which tests build programs, and start them for real and in the model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::loader::problem::Binding;
use crate::loader::{Environment, Kind, Problem, Process, Severity};

pub struct Workshop {
    pub folder: PathBuf,
    pub variables: BTreeMap<String, String>,
    _cleanup: tempfile::TempDir,
}

impl Workshop {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder: folder.path().canonicalize().unwrap(), variables: BTreeMap::new(), _cleanup: folder }
    }

    /// Makes the folders that lead to it.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Leaves the writing to a child: a program cannot start while another test's fork holds it open.
    pub fn copy(&self, from: &str, to: &str) {
        self.path(to);
        self.tool(&format!("cp {from} {to}"));
    }

    pub fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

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

    pub fn library(&self, output: &str, source: &str, options: &str) {
        let name = output.rsplit('/').next().unwrap();
        self.compile(&format!("cc -shared -fPIC -Wl,--no-as-needed,-soname,{name}"), output, source, options);
    }

    pub fn program(&self, output: &str, source: &str, options: &str) {
        self.compile("cc -Wl,--no-as-needed,--allow-shlib-undefined", output, source, options);
    }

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

    pub fn model(&self, program: &str) -> Result<Process, Problem> {
        Process::start(Path::new(program), &self.environment())
    }

    /// The model's process, once the real program has borne out its verdict.
    pub fn start(&self, program: &str) -> Process {
        let (process, real) = (self.model(program).unwrap(), self.run(program, &[]));
        assert_eq!(starts(&process), real.status.success(), "{:?}\n{real:?}", process.problems());
        process
    }

    /// Each problem's sentence and fix, with `~` for the folder.
    pub fn words(&self, problems: &[Problem]) -> String {
        let lines = problems.iter().map(|problem| format!("{}. {}", problem.sentence(), problem.fix()));
        lines.collect::<Vec<_>>().join("\n").replace(self.folder.to_str().unwrap(), "~")
    }
}

/// Whether the model has the loader reach `main`.
pub fn starts(process: &Process) -> bool {
    process.problems().iter().all(|problem| {
        problem.severity == Severity::Warning
            || matches!(problem.kind, Kind::SymbolsMissing { binding: Binding::AtLikelyCall, .. })
    })
}
