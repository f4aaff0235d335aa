//! A modelled process: a program, what it links, and what it loads later.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::{is_executable, is_on_noexec_mount};
use super::environment::Environment;
use super::image::Image;
use super::loaded::{FileId, Import, Load, Loaded};
use super::place::GoodCopy;
use super::problem::{Flaw, Kind, Problem, Severity};
use super::state::State;
use super::system::{Loader, System};
use super::{copies, link_elf, link_pe};

/// Clones share every file that any of them has read, so a clone is the way to try a load.
#[derive(Clone)]
pub(crate) struct Process {
    system: Arc<System>,
    state: Arc<State>,
    problems: Arc<[Problem]>,
}

/// What came of a [`Load`].
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    /// `None` if the load fails, or the file itself is past a limit. The process is then unchanged.
    pub file: Option<FileId>,
    /// The worst come first.
    pub problems: Vec<Problem>,
}

impl Process {
    /// Starts a program, or a shared library as if it were one.
    ///
    /// The error is for a file whose libraries cannot even be looked for. Otherwise the process has
    /// all that could be found, and [`Self::problems`] says whether it would really start.
    pub fn start(program: &Path, environment: &Environment) -> Result<Self, Problem> {
        let path = environment.absolute(program);
        let (system, files) = System::for_program(&path, environment).map_err(|kind| {
            // A program may be run without being readable, but it needs one of the two.
            let is_barred = kind == Kind::ProgramUnusable { flaw: Flaw::Forbidden } && !is_executable(&path);
            let problem = Problem::new(&path, kind);
            if is_barred { Problem { severity: Severity::Fatal, ..problem } } else { problem }
        })?;
        let mut state = State { files, global: Vec::new() };
        let mut problems = match &system.loader {
            Loader::Glibc(_) | Loader::Musl(_) => link_elf::start(&system, &mut state),
            Loader::Windows(windows) => link_pe::start(&system, windows, &mut state),
            Loader::None => Vec::new(),
        };
        let refusal = match state[FileId::PROGRAM].elf() {
            Some(elf) if !system.library_alone || (elf.has_code && is_on_noexec_mount(&path)) => {
                refusal_to_run(&path)
            }
            _ => None,
        };
        problems.splice(0..0, refusal);
        Ok(Self { system: Arc::new(system), state: Arc::new(state), problems: worst_first(problems).into() })
    }

    /// The problems of the start, worst first. Those of a later load are in its [`Outcome`].
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn load(&mut self, load: &Load) -> Outcome {
        let mut state = State::clone(&self.state);
        let (file, problems) = match &self.system.loader {
            Loader::Glibc(_) | Loader::Musl(_) => link_elf::load(&self.system, &mut state, load),
            Loader::Windows(windows) => link_pe::load(&self.system, windows, &mut state, load),
            Loader::None => {
                let kind = Kind::not_modelled("is linked statically");
                (None, vec![Problem::new(&state[FileId::PROGRAM].path, kind)])
            }
        };
        let file = file.filter(|_| problems.iter().all(|problem| problem.severity != Severity::Fatal));
        if file.is_some() {
            self.state = Arc::new(state);
        }
        Outcome { file, problems: worst_first(problems) }
    }

    /// In the order of loading: the program, its interpreter if it has one, and the libraries.
    pub fn files(&self) -> &[Loaded] {
        &self.state.files
    }

    pub fn file(&self, file: FileId) -> &Loaded {
        &self.state[file]
    }

    /// The first file with a name, file name or soname that is `wanted`.
    pub fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<FileId> {
        self.state.find(|file| {
            wanted(&file.name)
                || file.path.file_name().is_some_and(|name| wanted(&name.to_string_lossy()))
                || file.soname().is_some_and(|name| wanted(&name))
        })
    }

    /// The imports of all files whose symbols are `wanted`, whether they resolve or not.
    pub fn imports(&self, wanted: impl Fn(&str) -> bool) -> Vec<Import> {
        self.state.ids().flat_map(|file| self.state[file].imports(file, &wanted)).collect()
    }

    /// A copy of the problem's library that would do: elsewhere on the search path, or else in `extra`.
    pub fn good_copy(&self, problem: &Problem, extra: &[PathBuf]) -> Option<GoodCopy> {
        copies::find(&self.system, problem, extra)
    }

    /// Whether a file that is not the system's can open more libraries.
    pub fn opens_libraries(&self) -> bool {
        let calls = self.imports(|symbol| symbol == "dlopen" || symbol.starts_with("LoadLibrary"));
        calls.iter().any(|import| !self.state[import.file].via.is_system())
    }

    /// Whether the program has privileges that make its loader ignore `LD_LIBRARY_PATH`.
    pub fn ignores_variables(&self) -> bool {
        match &self.system.loader {
            Loader::Glibc(glibc) => glibc.secure,
            Loader::Musl(musl) => musl.secure,
            Loader::Windows(_) | Loader::None => false,
        }
    }

    pub fn environment(&self) -> &Environment {
        &self.system.environment
    }
}

/// Why the kernel would not run this program or script for this user, whatever the file holds.
pub(crate) fn refusal_to_run(path: &Path) -> Option<Problem> {
    if is_executable(path) {
        return None;
    }
    let on_noexec_mount = Kind::ProgramUnusable { flaw: Flaw::OnNoexecMount };
    Some(Problem::new(path, if is_on_noexec_mount(path) { on_noexec_mount } else { Kind::NotExecutable }))
}

fn worst_first(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
    problems
}

/// Whether the file is a program that a loader starts, and not a library, a static program or anything else.
pub(crate) fn is_dynamic_program(path: &Path) -> bool {
    match Image::read(path) {
        Ok(Image::Elf(elf)) => elf.interpreter.is_some() && (elf.is_program || elf.soname.is_none()),
        Ok(Image::Pe(_)) => path.extension().is_some_and(|own| own.eq_ignore_ascii_case("exe")),
        Err(_) => false,
    }
}
