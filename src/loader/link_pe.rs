//! Starts a Windows program or loads a DLL. Every import names its DLL, so there is no scope to search.

use std::collections::BTreeSet;

use super::api_sets::is_api_set;
use super::environment::bytes_of;
use super::limits;
use super::loaded::{FileId, Load, Loaded, Need};
use super::pe::Imports;
use super::place::{Place, Via};
use super::problem::{Binding, Kind, Problem, Severity, Symbol};
use super::state::State;
use super::system::System;
use super::windows::{Windows, full_name};

pub(super) fn start(system: &System, windows: &Windows, state: &mut State) -> Vec<Problem> {
    let program = &mut state.files[FileId::PROGRAM.0];
    program.names.push(program.name.to_lowercase().into());
    let mut linker = Linker { system, windows, state, load: None, problems: Vec::new() };
    linker.add_dependencies(0);
    linker.try_delayed(0);
    linker.problems
}

/// The caller undoes the changes to `state` if a problem is fatal.
pub(super) fn load(
    system: &System,
    windows: &Windows,
    state: &mut State,
    load: &Load,
) -> (Option<FileId>, Vec<Problem>) {
    let first_new = state.files.len();
    let mut linker = Linker { system, windows, state, load: Some(load), problems: Vec::new() };
    let found = match load.name.components().count() {
        0 | 1 => linker.find(&load.name.to_string_lossy(), load.by),
        _ => system.at_path(bytes_of(&load.name)).and_then(|file| linker.add(file, load.by)),
    };
    match found {
        Ok((file, _)) => {
            linker.add_dependencies(first_new);
            linker.try_delayed(first_new);
            (Some(file), linker.problems)
        }
        Err(kind) => (None, vec![Problem::new(&linker.state[load.by].path, kind)]),
    }
}

struct Linker<'a> {
    system: &'a System,
    windows: &'a Windows,
    state: &'a mut State,
    load: Option<&'a Load>,
    problems: Vec<Problem>,
}

impl Linker<'_> {
    fn imports(&self, file: FileId, delayed: bool) -> Vec<Imports> {
        let pe = self.state[file].pe().filter(|_| !self.windows.is_own(&self.state[file]));
        pe.into_iter().flat_map(|pe| &pe.imports).filter(|dll| dll.delayed == delayed).cloned().collect()
    }

    fn add_dependencies(&mut self, first_new: usize) {
        let mut next = first_new;
        while next < self.state.files.len() {
            for imports in self.imports(FileId(next), false) {
                if self.problems.len() >= limits::PROBLEMS {
                    return;
                }
                self.link(FileId(next), imports);
            }
            next += 1;
        }
    }

    /// A delay-loaded DLL is loaded at the first call into it, by the usual search. So it is tried
    /// in a copy of the process, and only warns. Installed DLLs name many that they can do without.
    fn try_delayed(&mut self, first_new: usize) {
        for file in self.state.ids().skip(first_new) {
            if self.windows.is_installed(&self.state[file]) {
                continue;
            }
            for imports in self.imports(file, true) {
                let state = &mut self.state.clone();
                let mut trial = Linker { state, load: None, problems: Vec::new(), ..*self };
                trial.link(file, imports);
                trial.add_dependencies(self.state.files.len());
                for mut problem in trial.problems {
                    problem.severity = Severity::Warning;
                    if let Kind::SymbolsMissing { binding, .. } = &mut problem.kind {
                        *binding = Binding::AtFirstCall;
                    }
                    self.problems.push(problem);
                }
            }
        }
    }

    /// An export can be forwarded to another DLL, which is then needed as well.
    fn link(&mut self, file: FileId, imports: Imports) {
        let mut pending = vec![(file, imports)];
        let mut followed = BTreeSet::new();
        while let Some((file, Imports { library: name, symbols, .. })) = pending.pop() {
            let (library, via) = match self.find(&name, file) {
                Ok(found) => found,
                Err(kind) => {
                    self.report(file, kind);
                    continue;
                }
            };
            let needs = &mut self.state.files[file.0].needs;
            if needs.iter().all(|need| need.name != name) {
                needs.push(Need { name: name.clone(), file: library, via });
            }
            let Some(pe) = self.state[library].pe() else { continue };
            let mut missing = Vec::new();
            for symbol in symbols {
                match pe.exports.get(&symbol) {
                    None => missing.push(Symbol { name: symbol, version: None }),
                    Some(Some(target)) if !self.windows.is_own(&self.state[library]) => {
                        let target = target.rsplit_once('.').filter(|_| followed.insert((library, symbol)));
                        pending.extend(target.map(|(dll, symbol)| {
                            (
                                library,
                                Imports {
                                    library: full_name(dll),
                                    symbols: vec![symbol.into()],
                                    delayed: false,
                                },
                            )
                        }));
                    }
                    Some(_) => {}
                }
            }
            if !missing.is_empty() {
                let search = self.places(&full_name(&name), file);
                let found = Some(self.state.found(library, name, search));
                self.report(
                    file,
                    Kind::SymbolsMissing {
                        symbols: missing,
                        binding: Binding::AtLoad,
                        found,
                        guessed: false,
                    },
                );
            }
        }
    }

    fn report(&mut self, file: FileId, kind: Kind) {
        let problem = Problem::new(&self.state[file].path, kind);
        // Many forwarded symbols can lead to the same missing DLL.
        if self.problems.last() != Some(&problem) {
            self.problems.push(problem);
        }
    }

    fn places(&self, name: &str, by: FileId) -> Vec<Place> {
        self.windows.places(&self.system.environment, &self.state.files, by, name, self.load)
    }

    fn find(&mut self, name: &str, by: FileId) -> Result<(FileId, Via), Kind> {
        let lowercase = full_name(name);
        let host = match &self.windows.api_sets {
            _ if !is_api_set(&lowercase) => None,
            Some(sets) => sets.host(&lowercase).filter(|host| !host.is_empty()),
            None => {
                return Err(Kind::not_modelled(format!(
                    "needs {name}, and the map of API sets is unreadable"
                )));
            }
        };
        let file = match (host, self.state.named(lowercase.as_bytes())) {
            (Some(host), _) => self.system.search(host.as_bytes(), vec![self.windows.api_set_place()])?,
            (None, Some(file)) => return Ok((file, Via::AlreadyLoaded)),
            // The name keeps its letter case for the report.
            (None, None) => {
                let shown = if name.eq_ignore_ascii_case(&lowercase) { name } else { &lowercase };
                self.system.search(shown.as_bytes(), self.places(&lowercase, by))?
            }
        };
        self.add(file, by)
    }

    fn add(&mut self, mut file: Loaded, by: FileId) -> Result<(FileId, Via), Kind> {
        file.names.push(file.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase().into());
        (file.parent, file.wanted_by) = (Some(by), Some(by));
        self.state.add(file)
    }
}
