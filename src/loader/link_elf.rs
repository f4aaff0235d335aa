//! Starts an ELF program or opens a library in it: finds the files breadth first, and then binds their symbols.

use memchr::memmem;

use super::bind::Binder;
use super::environment::{bytes_of, text_of};
use super::failure::{FailureKind, Flaw, LoadFailure};
use super::finder::{Finder, Loader};
use super::loaded::{Dependency, FileId, Load, Loaded};
use super::place::{Place, Via};
use super::state::State;
use super::{glibc, limits, musl};
use crate::binary::Linkage;

/// The dynamic loader's own file, which the kernel maps right after the program.
const INTERPRETER: FileId = FileId(1);

/// Adds to `state` all that is loaded before the program's own code runs, and returns what goes wrong.
pub(super) fn start(finder: &Finder, state: &mut State) -> Vec<LoadFailure> {
    let mut linker = Linker { finder, state, failures: Vec::new(), has_started: false };
    let mut roots = vec![FileId::PROGRAM];
    roots.extend(linker.preload());
    let is_audited = linker.state[FileId::PROGRAM].elf().is_some_and(|elf| elf.is_audited);
    if finder.glibc().is_some() && (is_audited || !finder.environment.variable("LD_AUDIT").is_empty()) {
        linker.report(
            FileId::PROGRAM,
            FailureKind::not_modelled("is audited by a library that can redirect searches (LD_AUDIT)"),
        );
    }
    let first_new = 0;
    let is_complete = linker.add_dependencies(first_new);
    linker.state.global = linker.state.with_dependencies(&roots);
    // musl binds everything as the program starts.
    let asks_for_lazy = finder.glibc().is_some();
    linker.bind(first_new, &linker.state.global.clone(), asks_for_lazy, is_complete);
    linker.failures
}

/// Adds to `state` what a call of `dlopen` loads. Returns the library, if it is found, and what goes wrong. The caller
/// undoes the changes to `state` if the load fails.
pub(super) fn load(finder: &Finder, state: &mut State, load: &Load) -> (Option<FileId>, Vec<LoadFailure>) {
    let first_new = state.files.len();
    let library = match add_alone(finder, state, load) {
        Ok(library) => library,
        Err(kind) => return (None, vec![LoadFailure::new(&state[load.by].path, kind)]),
    };
    let mut linker = Linker { finder, state, failures: Vec::new(), has_started: true };
    let is_complete = linker.add_dependencies(first_new);
    let mut scope = linker.state.global.clone();
    let local = linker.state.with_dependencies(&[library]);
    scope.extend(local.into_iter().filter(|file| !linker.state.global.contains(file)));
    linker.bind(first_new, &scope, load.lazy, is_complete);
    if load.global {
        linker.state.global = scope;
    }
    (Some(library), linker.failures)
}

/// Adds to `state` the library that a call of `dlopen` asks for, and none of those that it links.
pub(super) fn add_alone(finder: &Finder, state: &mut State, load: &Load) -> Result<FileId, FailureKind> {
    let first_new = state.files.len();
    // musl searches on behalf of the program, whoever calls. In glibc the caller's RPATH finds the
    // library itself, but not its dependencies.
    let (searcher, parent) = match finder.loader {
        Loader::Glibc(_) => (load.by, None),
        _ => (FileId::PROGRAM, Some(FileId::PROGRAM)),
    };
    let mut linker = Linker { finder, state, failures: Vec::new(), has_started: true };
    let (library, _) = linker.add_library(bytes_of(&load.name), Some(searcher))?;
    // The process has no new file if the library was loaded already.
    if let Some(new) = state.files.get_mut(first_new) {
        new.parent = parent;
        new.wanted_by = Some(load.by);
    }
    Ok(library)
}

/// Carries out one start or one load. In its methods, `first_new` is the position of the first file that this adds,
/// and `by` is the file that asks for a library. No file asks for the libraries that musl preloads.
struct Linker<'a> {
    finder: &'a Finder,
    state: &'a mut State,
    failures: Vec<LoadFailure>,
    /// The program is running, so this is a call of `dlopen`.
    has_started: bool,
}

impl Linker<'_> {
    fn report(&mut self, file: FileId, kind: FailureKind) {
        self.failures.push(LoadFailure::new(&self.state[file].path, kind));
    }

    /// Adds the libraries that are to be preloaded, and returns those that were newly loaded.
    fn preload(&mut self) -> Vec<FileId> {
        let (names, by) = match &self.finder.loader {
            Loader::Glibc(glibc) => (glibc.preloads(&self.finder.environment), Some(FileId::PROGRAM)),
            Loader::Musl(musl) => (musl.preloads(&self.finder.environment), None),
            Loader::Windows(_) | Loader::None => return Vec::new(),
        };
        let mut preloaded = Vec::new();
        for (name, via) in names {
            let flaw = match self.add_library(&name, by) {
                Ok((_, Via::AlreadyLoaded)) => continue,
                Ok((library, _)) => {
                    self.state[library].via = via;
                    preloaded.push(library);
                    continue;
                }
                Err(FailureKind::LibraryUnusable { flaw, .. }) if !flaw.crashes_loader() => flaw,
                Err(FailureKind::LibraryMissing { mut skipped, .. }) => {
                    skipped.pop().map_or(Flaw::Absent, |(_, flaw)| flaw)
                }
                Err(kind) => {
                    self.report(FileId::PROGRAM, kind);
                    break;
                }
            };
            self.report(FileId::PROGRAM, FailureKind::PreloadIgnored { name: text_of(&name), via, flaw });
        }
        preloaded
    }

    /// Adds all that the new files link, and returns whether everything was found. Unlike a loader, it goes on after a
    /// failure, so as to report them all.
    fn add_dependencies(&mut self, first_new: usize) -> bool {
        let mut is_complete = true;
        let mut next = first_new;
        while let Some(parsed) = self.state.files.get(next).map(|file| file.parsed.clone()) {
            let file = FileId(next);
            next += 1;
            let Some(elf) = parsed.as_ref().and_then(|parsed| parsed.elf()) else { continue };
            for (name, linkage) in &elf.libraries {
                if let Err(kind) = self.add_dependency(file, name, *linkage) {
                    is_complete = false;
                    self.report(file, kind);
                    if self.failures.len() >= limits::FAILURES {
                        return false;
                    }
                }
            }
        }
        is_complete
    }

    fn add_dependency(&mut self, by: FileId, name: &[u8], linkage: Linkage) -> Result<(), FailureKind> {
        let expanded = match self.finder.glibc() {
            Some(glibc) => glibc.expand_tokens(name, &self.state[by]),
            // musl expands no tokens in a library's name.
            None if linkage == Linkage::Needed => None,
            // musl ignores the libraries that `DT_FILTER` and `DT_AUXILIARY` name.
            None => return Ok(()),
        };
        let is_optional = linkage == Linkage::Auxiliary;
        match self.add_library(expanded.as_deref().unwrap_or(name), Some(by)) {
            Ok((library, _)) => {
                self.state[by].dependencies.push(Dependency { name: text_of(name), file: library })
            }
            Err(FailureKind::LibraryMissing { .. }) if is_optional => {}
            Err(FailureKind::LibraryUnusable { flaw, .. }) if is_optional && !flaw.crashes_loader() => {}
            Err(kind) => return Err(kind),
        }
        Ok(())
    }

    /// Lists the places to search for `name`. A name with a slash is a path, and is not searched for.
    fn places(&self, name: &[u8], by: Option<FileId>) -> Vec<Place> {
        let (environment, files) = (&self.finder.environment, &self.state.files);
        match &self.finder.loader {
            _ if name.contains(&b'/') => Vec::new(),
            Loader::Glibc(glibc) => glibc.places(environment, files, by.unwrap_or(FileId::PROGRAM), name),
            Loader::Musl(musl) => musl.places(environment, files, by),
            Loader::Windows(_) | Loader::None => Vec::new(),
        }
    }

    /// Finds the file in the process that `name` means. glibc knows a library by its soname too, and musl only by the
    /// names that it searched for.
    fn find_loaded(&self, name: &[u8]) -> Option<FileId> {
        if self.finder.glibc().is_none() {
            return if musl::is_built_in(name) { Some(INTERPRETER) } else { self.state.find_known_as(name) };
        }
        self.state.find(|file| {
            file.is_known_as(name) || file.elf().is_some_and(|elf| elf.soname.as_deref() == Some(name))
        })
    }

    /// Finds a library, and adds it unless the process has it. Returns its id and the way that it was found.
    fn add_library(&mut self, name: &[u8], by: Option<FileId>) -> Result<(FileId, Via), FailureKind> {
        if let Some(library) = self.find_loaded(name) {
            return Ok((library, Via::AlreadyLoaded));
        }
        let is_glibc = self.finder.glibc().is_some();
        let mut library = self.find_file(name, by)?;
        // When musl finds another C library, which it knows by these two symbols, it uses itself instead.
        if !is_glibc && library.defines("__libc_start_main") && library.defines("stdin") {
            return Ok((INTERPRETER, Via::AlreadyLoaded));
        }
        library.parent = by;
        library.wanted_by = by;
        library.is_late = self.has_started;
        // This comes before the library is added, so that it is not counted among the files that the process has.
        let refusal = self.refusal_to_load_late(&library);
        let (id, via) = self.state.add(library)?;
        let is_new = via != Via::AlreadyLoaded;
        if let Some(flaw) = refusal.filter(|_| is_new) {
            let found = self.state.describe(id, text_of(name), self.places(name, by));
            self.state.files.pop();
            return Err(FailureKind::LibraryUnusable { found, flaw });
        }
        self.remember_name(id, name);
        let depends_on_cpu = self.state[id].path.iter().any(|part| part == "glibc-hwcaps");
        if is_new && is_glibc && depends_on_cpu && self.has_tunable("glibc.cpu.hwcaps") {
            self.report(
                id,
                FailureKind::not_modelled("is chosen by processor features that GLIBC_TUNABLES changes"),
            );
        }
        Ok((id, via))
    }

    /// Finds the file for a library that is asked for by its name or by its path.
    fn find_file(&self, name: &[u8], by: Option<FileId>) -> Result<Loaded, FailureKind> {
        if !name.contains(&b'/') {
            return self.finder.search(name, self.places(name, by));
        }
        let expanded =
            self.finder.glibc().zip(by).and_then(|(glibc, by)| glibc.expand_tokens(name, &self.state[by]));
        self.finder.open_by_path(expanded.as_deref().unwrap_or(name))
    }

    /// Records that `name` has led to a library. glibc keeps every such name, and musl only the first that it searched for.
    fn remember_name(&mut self, library: FileId, name: &[u8]) {
        let library = &mut self.state[library];
        if self.finder.glibc().is_some() {
            library.names.push(name.to_vec());
        } else if !name.contains(&b'/') && library.names.is_empty() {
            library.names.push(library.path.file_name().unwrap_or_default().as_encoded_bytes().to_vec());
        }
    }

    /// Tells why a library that could be linked at the start cannot be added to a running process.
    fn refusal_to_load_late(&self, library: &Loaded) -> Option<Flaw> {
        /// Rounding for alignment leaves up to this many bytes more than glibc asks for.
        const TLS_SLACK: u64 = 64;
        let elf = library.elf().filter(|_| self.has_started)?;
        let Some(glibc) = self.finder.glibc() else {
            // musl keeps no static thread-local storage for later loads.
            return (elf.static_tls > 0).then_some(Flaw::StaticTls);
        };
        if elf.refuses_dlopen {
            return Some(Flaw::Refused("is marked as not to be opened at run time (-z nodlopen)"));
        }
        let late = self.state.files.iter().filter(|file| file.is_late).filter_map(Loaded::elf);
        let used_tls = late.fold(elf.static_tls, |sum, elf| sum.saturating_add(elf.static_tls));
        if elf.static_tls > 0 && used_tls > glibc::static_tls_room(&self.finder.environment) + TLS_SLACK {
            return Some(Flaw::StaticTls);
        }
        (elf.needs_executable_stack && glibc.build.minor >= Some(41) && !self.has_executable_stack())
            .then_some(Flaw::ExecutableStack)
    }

    fn has_executable_stack(&self) -> bool {
        self.has_tunable("glibc.rtld.execstack=2")
            || self.state.files.iter().filter_map(Loaded::elf).any(|elf| elf.needs_executable_stack)
    }

    /// Reports a file that needs a higher level of processor than this one, if the loader checks that.
    fn unmet_level(&self, file: FileId) -> Option<FailureKind> {
        let levels = &self.finder.environment.cpu.levels;
        let needed = self.state[file].elf()?.needed_level.filter(|level| !levels.contains(level))?;
        let best = levels.first().copied().unwrap_or("x86-64");
        let checks_levels = self.finder.glibc()?.build.checks_levels;
        checks_levels.then(|| FailureKind::OtherPlatform { built_for: needed.into(), host: best.into() })
    }

    /// Tells whether `GLIBC_TUNABLES` holds this text.
    fn has_tunable(&self, setting: &str) -> bool {
        memmem::find(self.finder.environment.variable("GLIBC_TUNABLES"), setting.as_bytes()).is_some()
    }

    /// Checks the versions, the symbols and the level of processor that the new files need. `is_complete` says that
    /// every library was found. Symbols are not checked if a library or a version is missing, since most of the
    /// missing symbols would only repeat that failure.
    fn bind(&mut self, first_new: usize, scope: &[FileId], asks_for_lazy: bool, is_complete: bool) {
        let is_glibc = self.finder.glibc().is_some();
        let is_forced_now = is_glibc && !self.finder.environment.variable("LD_BIND_NOW").is_empty();
        let is_lazy = asks_for_lazy && !is_forced_now;
        for file in self.state.files.iter_mut().skip(first_new) {
            file.is_lazy = is_glibc && is_lazy;
        }
        let places = |by: FileId, name: &[u8]| self.places(name, Some(by));
        let binder = Binder { finder: self.finder, state: self.state, scope, is_lazy, places: &places };
        let mut failures = self.check_new_files(first_new, |file| binder.missing_versions(file));
        if is_complete && failures.is_empty() {
            failures = self.check_new_files(first_new, |file| binder.missing_symbols(file));
        }
        failures.extend(self.check_new_files(first_new, |file| self.unmet_level(file)));
        self.failures.extend(failures);
    }

    /// Collects what `check` finds in each new file but the loader's own.
    fn check_new_files<Kinds>(&self, first_new: usize, check: impl Fn(FileId) -> Kinds) -> Vec<LoadFailure>
    where
        Kinds: IntoIterator<Item = FailureKind>,
    {
        let mut failures = Vec::new();
        for file in self.state.ids().skip(first_new).filter(|file| *file != INTERPRETER) {
            failures
                .extend(check(file).into_iter().map(|kind| LoadFailure::new(&self.state[file].path, kind)));
        }
        failures
    }
}
