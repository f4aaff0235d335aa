//! Models what the dynamic loader would do for a program, at its start and in later loads. The
//! files are only read, and nothing is run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment::Environment;
use super::failure::{FailureKind, Flaw, LoadFailure};
use super::finder::{Finder, Loader};
use super::loaded::{FileId, Import, Load, Loaded};
use super::parsed::ParsedFile;
use super::place::{GoodCopy, Via};
use super::state::State;
use super::{copies, link_elf, link_pe};
use crate::model::Impact;
use crate::system::System;

/// A program with the libraries that its loader would give it.
///
/// To try a load without changing the process, load into a clone. That is cheap, since clones share
/// every file that any of them has read.
#[derive(Clone)]
pub(crate) struct Process {
    finder: Arc<Finder>,
    state: Arc<State>,
    start_failures: Arc<[LoadFailure]>,
}

/// What came of a [`Load`].
#[derive(Clone, Debug)]
pub(crate) struct LoadOutcome {
    /// The library that was asked for. If the load fails, or the library is past a limit, there is none, and the process
    /// is unchanged.
    pub file: Option<FileId>,
    /// What went wrong, worst first.
    pub problems: Vec<LoadFailure>,
}

impl Process {
    /// Starts a program, or a shared library as if it were one.
    ///
    /// The error is for a file whose libraries cannot even be looked for. Otherwise the process has
    /// all that could be found, and [`Self::problems`] says whether it would really start.
    pub fn start(program: &Path, environment: &Environment) -> Result<Self, LoadFailure> {
        let (system, path) = (&*environment.system, environment.absolute(program));
        let (finder, files) = Finder::for_program(&path, environment).map_err(|kind| {
            // A program that is executable but unreadable may still run, though it cannot be
            // judged. One that is neither is certain to fail.
            let is_barred =
                kind == FailureKind::ProgramUnusable { flaw: Flaw::Forbidden } && !system.may_execute(&path);
            let failure = LoadFailure::new(&path, kind);
            if is_barred { LoadFailure { impact: Impact::Failure, ..failure } } else { failure }
        })?;
        let mut state = State { files, global: Vec::new() };
        let mut failures = Vec::new();
        // A library needs no permission to run, but its mount must allow code.
        if let Some(elf) = state[FileId::PROGRAM].elf()
            && (!finder.is_library_alone || (elf.has_code && system.mount_options(&path).noexec))
        {
            failures.extend(find_refusal_to_run(system, &path));
        }
        failures.extend(match &finder.loader {
            Loader::Glibc(_) | Loader::Musl(_) => link_elf::start(&finder, &mut state),
            Loader::Windows(windows) => link_pe::start(&finder, windows, &mut state),
            Loader::None => Vec::new(),
        });
        Ok(Self {
            finder: Arc::new(finder),
            state: Arc::new(state),
            start_failures: worst_first(failures).into(),
        })
    }

    /// Returns what goes wrong at the start, worst first. The failures of a later load are in its [`LoadOutcome`].
    pub fn problems(&self) -> &[LoadFailure] {
        &self.start_failures
    }

    /// Loads a library into the running process, as `dlopen` or `LoadLibraryEx` would.
    pub fn load(&mut self, load: &Load) -> LoadOutcome {
        let (state, file, failures) = self.attempt(load);
        let has_failed = failures.iter().any(|failure| failure.impact == Impact::Failure);
        let file = if has_failed { None } else { file };
        if file.is_some() {
            self.state = Arc::new(state);
        }
        LoadOutcome { file, problems: failures }
    }

    /// Does the same as [`Self::load`], but keeps the files that were found even if the load fails, so that the caller
    /// can tell what they are for. Returns what goes wrong, worst first.
    pub fn load_despite_failures(&mut self, load: &Load) -> Vec<LoadFailure> {
        let (state, _, failures) = self.attempt(load);
        self.state = Arc::new(state);
        failures
    }

    /// Makes a load in a copy of the state. Returns that copy, the library if it is found, and what goes wrong.
    fn attempt(&self, load: &Load) -> (State, Option<FileId>, Vec<LoadFailure>) {
        let mut state = State::clone(&self.state);
        let (file, failures) = match &self.finder.loader {
            Loader::Glibc(_) | Loader::Musl(_) => link_elf::load(&self.finder, &mut state, load),
            Loader::Windows(windows) => link_pe::load(&self.finder, windows, &mut state, load),
            Loader::None => {
                let kind = FailureKind::not_modelled("is linked statically");
                (None, vec![LoadFailure::new(&state[FileId::PROGRAM].path, kind)])
            }
        };
        (state, file, worst_first(failures))
    }

    /// Finds the library that a load would add, without looking for the libraries that it links. Returns `None` if
    /// there is no usable file, or if the process has it already.
    pub fn locate(&self, load: &Load) -> Option<Loaded> {
        let mut state = State::clone(&self.state);
        match &self.finder.loader {
            Loader::Glibc(_) | Loader::Musl(_) => link_elf::add_alone(&self.finder, &mut state, load).ok()?,
            Loader::Windows(windows) => link_pe::add_alone(&self.finder, windows, &mut state, load).ok()?,
            Loader::None => return None,
        };
        state.files.drain(self.state.files.len()..).next()
    }

    /// Lists, in the order of loading, the files that the process would still have if it lacked those for which
    /// `is_left_out` holds. Without the program it has none.
    pub fn files_needed_without(&self, is_left_out: impl Fn(&Loaded) -> bool) -> Vec<FileId> {
        if is_left_out(self.file(FileId::PROGRAM)) {
            return Vec::new();
        }
        let is_root =
            |file: &FileId| matches!(self.file(*file).via, Via::Program | Via::Preload | Via::PreloadFile);
        let mut pending: Vec<FileId> = self.state.ids().filter(is_root).collect();
        let mut needed = BTreeSet::new();
        while let Some(file) = pending.pop() {
            if !needed.contains(&file) && !is_left_out(self.file(file)) {
                needed.insert(file);
                pending.extend(self.file(file).dependencies.iter().map(|dependency| dependency.file));
            }
        }
        needed.into_iter().collect()
    }

    /// Returns the files in the order of loading: the program, its interpreter if it has one, and the libraries.
    pub fn files(&self) -> &[Loaded] {
        &self.state.files
    }

    pub fn file(&self, file: FileId) -> &Loaded {
        &self.state[file]
    }

    /// Finds the first file whose name, file name or soname is `wanted`.
    pub fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<FileId> {
        self.state.find(|file| {
            wanted(&file.name)
                || file.path.file_name().is_some_and(|name| wanted(&name.to_string_lossy()))
                || file.soname().is_some_and(|name| wanted(&name))
        })
    }

    /// Lists every file's imports of the `wanted` symbols, whether they resolve or not.
    pub fn imports(&self, wanted: impl Fn(&str) -> bool) -> Vec<Import> {
        self.state.ids().flat_map(|file| self.state[file].imports(file, &wanted)).collect()
    }

    /// Looks for a usable copy of the library that `failure` is about: later in the loader's search
    /// order, or else in `extra_folders`.
    pub fn good_copy(&self, failure: &LoadFailure, extra_folders: &[PathBuf]) -> Option<GoodCopy> {
        copies::find_good_copy(&self.finder, failure, extra_folders)
    }

    /// Lists the files that may load more libraries as they run: those that import `dlopen` or `LoadLibrary`, or a
    /// common wrapper of them. Libraries that were found in the system's own places do not count.
    pub fn openers_of_libraries(&self) -> Vec<FileId> {
        const OPENERS: [&str; 7] =
            ["dlopen", "dlmopen", "LoadLibrary", "g_module_open", "lt_dlopen", "SDL_LoadObject", "uv_dlopen"];
        let opens = |symbol: &str| OPENERS.iter().any(|start| symbol.starts_with(start));
        let own_files = self.state.ids().filter(|file| !self.state[*file].via.is_system());
        own_files.filter(|file| !self.state[*file].imports(*file, &opens).is_empty()).collect()
    }

    /// Tells whether the program has privileges that make its loader ignore `LD_LIBRARY_PATH`.
    pub fn ignores_variables(&self) -> bool {
        match &self.finder.loader {
            Loader::Glibc(glibc) => glibc.is_secure,
            Loader::Musl(musl) => musl.is_secure,
            Loader::Windows(_) | Loader::None => false,
        }
    }

    pub fn environment(&self) -> &Environment {
        &self.finder.environment
    }
}

fn worst_first(mut failures: Vec<LoadFailure>) -> Vec<LoadFailure> {
    failures.sort_by_key(|failure| std::cmp::Reverse(failure.impact));
    failures
}

/// Finds the reason, if there is one, why the kernel would not run this program or script for the system's user,
/// whatever the file holds.
pub(crate) fn find_refusal_to_run(system: &dyn System, path: &Path) -> Option<LoadFailure> {
    if system.may_execute(path) {
        return None;
    }
    if system.mount_options(path).noexec {
        return Some(LoadFailure::new(path, FailureKind::ProgramUnusable { flaw: Flaw::OnNoexecMount }));
    }
    // The path is made absolute because it goes into a suggested command, where a relative path
    // that starts with `-` would be taken for an option.
    Some(LoadFailure::new(system.working_folder().unwrap_or_default().join(path), FailureKind::NotExecutable))
}

/// Tells whether the file is a program that a loader starts, and not a library, a static program or anything else.
pub(crate) fn is_dynamically_linked_program(system: &dyn System, path: &Path) -> bool {
    match ParsedFile::read(system, path) {
        Ok(ParsedFile::Elf(elf)) => elf.interpreter.is_some() && (elf.is_program || elf.soname.is_none()),
        Ok(ParsedFile::Pe(_)) => {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"))
        }
        Err(_) => false,
    }
}
