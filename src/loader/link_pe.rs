//! Starts a Windows program or loads a DLL in it. Every import names its DLL, so there is no scope to search.

use std::collections::BTreeSet;

use super::environment::bytes_of;
use super::failure::{Binding, FailureKind, LoadFailure, Symbol};
use super::finder::Finder;
use super::limits;
use super::loaded::{Dependency, FileId, Load, Loaded};
use super::pe::Imports;
use super::place::Place;
use super::state::State;
use super::windows::{Windows, is_api_set, is_core_dll, normalize_dll_name};
use crate::model::Impact;

/// Adds to `state` all that is loaded before the program's own code runs, and returns what goes wrong.
pub(super) fn start(finder: &Finder, windows: &Windows, state: &mut State) -> Vec<LoadFailure> {
    let program = &mut state[FileId::PROGRAM];
    program.names.push(program.name.to_lowercase().into());
    let mut linker = Linker { finder, windows, state, load: None, failures: Vec::new() };
    let first_new = 0;
    linker.add_dependencies(first_new);
    linker.try_delayed_imports(first_new);
    linker.failures
}

/// Adds to `state` what a call of `LoadLibraryEx` loads. Returns the DLL, if it is found, and what goes wrong. The
/// caller undoes the changes to `state` if the load fails.
pub(super) fn load(
    finder: &Finder,
    windows: &Windows,
    state: &mut State,
    load: &Load,
) -> (Option<FileId>, Vec<LoadFailure>) {
    let first_new = state.files.len();
    let added = add_alone(finder, windows, state, load);
    let mut linker = Linker { finder, windows, state, load: Some(load), failures: Vec::new() };
    match added {
        Ok(library) => {
            linker.add_dependencies(first_new);
            linker.try_delayed_imports(first_new);
            (Some(library), linker.failures)
        }
        Err(kind) => (None, vec![LoadFailure::new(&linker.state[load.by].path, kind)]),
    }
}

/// Adds to `state` the DLL that a call of `LoadLibraryEx` asks for, and none of those that it imports from.
pub(super) fn add_alone(
    finder: &Finder,
    windows: &Windows,
    state: &mut State,
    load: &Load,
) -> Result<FileId, FailureKind> {
    let mut linker = Linker { finder, windows, state, load: Some(load), failures: Vec::new() };
    let is_path = load.name.components().count() > 1;
    if is_path {
        finder.open_by_path(bytes_of(&load.name)).and_then(|file| linker.add_file(file, load.by))
    } else {
        linker.add_library(&load.name.to_string_lossy(), load.by)
    }
}

/// Carries out one start or one load. In its methods, `first_new` is the position of the first file that this adds,
/// and `by` is the file that asks for a DLL.
struct Linker<'a> {
    finder: &'a Finder,
    windows: &'a Windows,
    state: &'a mut State,
    /// The call that is under way, which may change the order of the search. A start has none.
    load: Option<&'a Load>,
    failures: Vec<LoadFailure>,
}

impl Linker<'_> {
    /// Returns a file's imports, by DLL. Those of Windows's core DLLs are trusted, and left out.
    fn imports_to_check(&self, file: FileId) -> &[Imports] {
        match self.state[file].pe() {
            Some(pe) if !is_core_dll(&self.state[file]) => &pe.imports,
            _ => &[],
        }
    }

    fn plain_imports(&self, file: FileId) -> Vec<Imports> {
        self.imports_to_check(file).iter().filter(|dll| !dll.is_delayed).cloned().collect()
    }

    fn delayed_imports(&self, file: FileId) -> Vec<Imports> {
        self.imports_to_check(file).iter().filter(|dll| dll.is_delayed).cloned().collect()
    }

    /// Adds all that the new files import from, apart from the DLLs that are delay-loaded.
    fn add_dependencies(&mut self, first_new: usize) {
        let mut next = first_new;
        while next < self.state.files.len() {
            for imports in self.plain_imports(FileId(next)) {
                if self.failures.len() >= limits::FAILURES {
                    return;
                }
                self.link(FileId(next), imports);
            }
            next += 1;
        }
    }

    /// Warns of the delay-loaded DLLs that would fail. Such a DLL is loaded at the first call into it, by the usual
    /// search, so each is tried in a copy of the process.
    fn try_delayed_imports(&mut self, first_new: usize) {
        for file in self.state.ids().skip(first_new) {
            // The DLLs that come with Windows delay-load many DLLs that they can do without.
            if self.windows.is_in_installation(&self.state[file]) {
                continue;
            }
            for imports in self.delayed_imports(file) {
                let state = &mut self.state.clone();
                let mut attempt = Linker { state, load: None, failures: Vec::new(), ..*self };
                attempt.link(file, imports);
                attempt.add_dependencies(self.state.files.len());
                self.failures.extend(attempt.failures.into_iter().map(defer_to_first_call));
            }
        }
    }

    /// Adds the DLL that some imports name, and checks that it exports them. An export can be forwarded to another DLL,
    /// which is then needed as well.
    fn link(&mut self, by: FileId, imports: Imports) {
        let mut pending = vec![(by, imports)];
        // The forwarded exports that have been followed, so that a loop of them ends.
        let mut followed = BTreeSet::new();
        while let Some((by, Imports { library: name, symbols, .. })) = pending.pop() {
            let Some(library) = self.add_dependency(by, &name) else { continue };
            let Some(pe) = self.state[library].pe() else { continue };
            let mut missing = Vec::new();
            for symbol in symbols {
                match pe.exports.get(&symbol) {
                    None => missing.push(Symbol { name: symbol, version: None }),
                    Some(Some(forwarded_to))
                        if !is_core_dll(&self.state[library])
                            && followed.insert((library, symbol.clone())) =>
                    {
                        pending.extend(imports_of_forward(forwarded_to).map(|imports| (library, imports)));
                    }
                    Some(_) => {}
                }
            }
            if !missing.is_empty() {
                let search = self.places(&normalize_dll_name(&name), by);
                let found = Some(self.state.describe(library, name, search));
                self.report(
                    by,
                    FailureKind::SymbolsMissing {
                        symbols: missing,
                        binding: Binding::AtLoad,
                        found,
                        guessed: false,
                    },
                );
            }
        }
    }

    /// Adds a DLL and records that `by` depends on it, or reports why that fails.
    fn add_dependency(&mut self, by: FileId, name: &str) -> Option<FileId> {
        let library = match self.add_library(name, by) {
            Ok(library) => library,
            Err(kind) => {
                self.report(by, kind);
                return None;
            }
        };
        let dependencies = &mut self.state[by].dependencies;
        if dependencies.iter().all(|dependency| dependency.name != name) {
            dependencies.push(Dependency { name: name.to_owned(), file: library });
        }
        Some(library)
    }

    fn report(&mut self, file: FileId, kind: FailureKind) {
        let failure = LoadFailure::new(&self.state[file].path, kind);
        // Many forwarded symbols can lead to the same missing DLL.
        if self.failures.last() != Some(&failure) {
            self.failures.push(failure);
        }
    }

    fn places(&self, name: &str, by: FileId) -> Vec<Place> {
        self.windows.places(&self.finder.environment, &self.state.files, by, name, self.load)
    }

    /// Finds a DLL by its name, and adds it unless the process has it.
    fn add_library(&mut self, name: &str, by: FileId) -> Result<FileId, FailureKind> {
        let normalized = normalize_dll_name(name);
        let api_set_host = match &self.windows.api_sets {
            _ if !is_api_set(&normalized) => None,
            Some(sets) => sets.host(&normalized),
            None => {
                return Err(FailureKind::not_modelled(format!(
                    "needs {name}, and the map of API sets is unreadable"
                )));
            }
        };
        let file = match (api_set_host, self.state.find_known_as(normalized.as_bytes())) {
            (Some(host), _) => self.finder.search(host.as_bytes(), vec![self.windows.api_set_place()])?,
            (None, Some(library)) => return Ok(library),
            (None, None) => {
                // The name keeps its letter case for the report.
                let shown = if name.eq_ignore_ascii_case(&normalized) { name } else { &normalized };
                self.finder.search(shown.as_bytes(), self.places(&normalized, by))?
            }
        };
        self.add_file(file, by)
    }

    fn add_file(&mut self, mut file: Loaded, by: FileId) -> Result<FileId, FailureKind> {
        file.names.push(file.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().into());
        file.parent = Some(by);
        file.wanted_by = Some(by);
        self.state.add(file).map(|(id, _)| id)
    }
}

/// Turns the target of a forwarded export, such as `NTDLL.RtlAllocateHeap`, into the import that it amounts to.
fn imports_of_forward(target: &str) -> Option<Imports> {
    let (dll, symbol) = target.rsplit_once('.')?;
    Some(Imports { library: normalize_dll_name(dll), symbols: vec![symbol.into()], is_delayed: false })
}

/// Lowers the failure of a delay-loaded DLL to a warning, since the call that would load it may never come.
fn defer_to_first_call(mut failure: LoadFailure) -> LoadFailure {
    if let FailureKind::SymbolsMissing { binding, .. } = &mut failure.kind {
        *binding = Binding::AtFirstCall;
    }
    LoadFailure { impact: Impact::Warning, ..failure }
}
