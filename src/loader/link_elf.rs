//! Starts an ELF program or opens a library: finds the files breadth first, then binds them.

use memchr::memmem;

use super::bind::Binder;
use super::elf::Link;
use super::environment::{bytes_of, text_of};
use super::loaded::{FileId, Load, Loaded, Need};
use super::place::{Found, Place, Via};
use super::problem::{Flaw, Kind, Problem};
use super::state::State;
use super::system::{Loader, System};
use super::{glibc, limits, musl};

const INTERPRETER: FileId = FileId(1);

pub(super) fn start(system: &System, state: &mut State) -> Vec<Problem> {
    let mut linker = Linker { system, state, problems: Vec::new(), started: false };
    let mut roots = vec![FileId::PROGRAM];
    roots.extend(linker.preload());
    let audited = linker.state[FileId::PROGRAM].elf().is_some_and(|elf| elf.audited);
    if system.glibc().is_some() && (audited || !system.environment.variable("LD_AUDIT").is_empty()) {
        linker.report(
            FileId::PROGRAM,
            Kind::not_modelled("is audited by a library that can redirect searches (LD_AUDIT)"),
        );
    }
    let is_complete = linker.add_dependencies(0);
    linker.state.global = linker.state.with_dependencies(&roots);
    // musl binds everything as the program starts.
    linker.bind(0, &linker.state.global.clone(), system.glibc().is_some(), is_complete);
    linker.problems
}

/// The caller undoes the changes to `state` if a problem is fatal.
pub(super) fn load(system: &System, state: &mut State, load: &Load) -> (Option<FileId>, Vec<Problem>) {
    let first_new = state.files.len();
    let mut linker = Linker { system, state, problems: Vec::new(), started: true };
    // musl searches on behalf of the program, whoever calls. In glibc the caller's RPATH finds the
    // library itself, but not its dependencies.
    let (searcher, parent) = match system.loader {
        Loader::Glibc(_) => (load.by, None),
        _ => (FileId::PROGRAM, Some(FileId::PROGRAM)),
    };
    let file = match linker.find(bytes_of(&load.name), Some(searcher)) {
        Ok((file, _)) => file,
        Err(kind) => return (None, vec![Problem::new(&linker.state[load.by].path, kind)]),
    };
    if let Some(new) = linker.state.files.get_mut(first_new) {
        (new.parent, new.wanted_by) = (parent, Some(load.by));
    }
    let is_complete = linker.add_dependencies(first_new);
    let mut scope = linker.state.global.clone();
    let local = linker.state.with_dependencies(&[file]);
    scope.extend(local.into_iter().filter(|file| !linker.state.global.contains(file)));
    linker.bind(first_new, &scope, load.lazy, is_complete);
    if load.global {
        linker.state.global = scope;
    }
    (Some(file), linker.problems)
}

struct Linker<'a> {
    system: &'a System,
    state: &'a mut State,
    problems: Vec<Problem>,
    started: bool,
}

impl Linker<'_> {
    fn report(&mut self, file: FileId, kind: Kind) {
        self.problems.push(Problem::new(&self.state[file].path, kind));
    }

    fn preload(&mut self) -> Vec<FileId> {
        let (names, by) = match &self.system.loader {
            Loader::Glibc(glibc) => (glibc.preloads(&self.system.environment), Some(FileId::PROGRAM)),
            Loader::Musl(musl) => (musl.preloads(&self.system.environment), None),
            Loader::Windows(_) | Loader::None => return Vec::new(),
        };
        let mut files = Vec::new();
        for (name, via) in names {
            let flaw = match self.find(&name, by) {
                Ok((_, Via::AlreadyLoaded)) => continue,
                Ok((file, _)) => {
                    self.state.files[file.0].via = via;
                    files.push(file);
                    continue;
                }
                Err(Kind::LibraryUnusable { flaw, .. }) if !flaw.crashes_loader() => flaw,
                Err(Kind::LibraryMissing { mut skipped, .. }) => {
                    skipped.pop().map_or(Flaw::Absent, |last| last.1)
                }
                Err(kind) => {
                    self.report(FileId::PROGRAM, kind);
                    break;
                }
            };
            self.report(FileId::PROGRAM, Kind::PreloadIgnored { name: text_of(&name), via, flaw });
        }
        files
    }

    /// Unlike a loader it goes on after a failure, to report them all. Says whether there was none.
    fn add_dependencies(&mut self, first_new: usize) -> bool {
        let mut is_complete = true;
        let mut next = first_new;
        while let Some(image) = self.state.files.get(next).map(|file| file.image.clone()) {
            let file = FileId(next);
            next += 1;
            for (name, link) in image.iter().filter_map(|image| image.elf()).flat_map(|elf| &elf.needed) {
                let expanded = match self.system.glibc() {
                    Some(glibc) => glibc.expand(name, &self.state[file]),
                    None if *link == Link::Needed => None,
                    None => continue,
                };
                match self.find(expanded.as_ref().unwrap_or(name), Some(file)) {
                    Ok((found, via)) => {
                        self.state.files[file.0].needs.push(Need { name: text_of(name), file: found, via });
                    }
                    Err(Kind::LibraryMissing { .. }) if *link == Link::Auxiliary => {}
                    Err(Kind::LibraryUnusable { flaw, .. })
                        if *link == Link::Auxiliary && !flaw.crashes_loader() => {}
                    Err(kind) => {
                        is_complete = false;
                        self.report(file, kind);
                        if self.problems.len() >= limits::PROBLEMS {
                            return false;
                        }
                    }
                }
            }
        }
        is_complete
    }

    fn places(&self, name: &[u8], by: Option<FileId>) -> Vec<Place> {
        let (environment, files) = (&self.system.environment, &self.state.files);
        match &self.system.loader {
            _ if name.contains(&b'/') => Vec::new(),
            Loader::Glibc(glibc) => glibc.places(environment, files, by.unwrap_or(FileId::PROGRAM), name),
            Loader::Musl(musl) => musl.places(environment, files, by),
            Loader::Windows(_) | Loader::None => Vec::new(),
        }
    }

    /// glibc knows a library by its soname too, and musl only by the names that it searched for.
    fn already_loaded(&self, name: &[u8]) -> Option<FileId> {
        if self.system.glibc().is_none() {
            return musl::is_built_in(name).then_some(INTERPRETER).or_else(|| self.state.named(name));
        }
        self.state.find(|file| {
            file.names.iter().any(|own| own == name)
                || file.elf().is_some_and(|elf| elf.soname.as_deref() == Some(name))
        })
    }

    fn find(&mut self, name: &[u8], by: Option<FileId>) -> Result<(FileId, Via), Kind> {
        if let Some(file) = self.already_loaded(name) {
            return Ok((file, Via::AlreadyLoaded));
        }
        let glibc = self.system.glibc();
        let is_path = name.contains(&b'/');
        let mut file = if is_path {
            let expanded = glibc.zip(by).and_then(|(glibc, by)| glibc.expand(name, &self.state[by]));
            self.system.at_path(expanded.as_deref().unwrap_or(name))?
        } else {
            self.system.search(name, self.places(name, by))?
        };
        // musl takes any other C library for itself.
        if glibc.is_none() && file.defines("__libc_start_main") && file.defines("stdin") {
            return Ok((INTERPRETER, Via::AlreadyLoaded));
        }
        (file.parent, file.wanted_by, file.is_late) = (by, by, self.started);
        let refusal = self.refusal(&file);
        let (id, via) = self.state.add(file)?;
        if let Some(flaw) = refusal.filter(|_| via != Via::AlreadyLoaded) {
            let found = self.state.found(id, text_of(name), self.places(name, by));
            self.state.files.pop();
            return Err(Kind::LibraryUnusable { found, flaw });
        }
        let file = &mut self.state.files[id.0];
        if glibc.is_some() {
            file.names.push(name.to_vec());
        } else if !is_path && file.names.is_empty() {
            file.names.push(file.path.file_name().unwrap_or_default().as_encoded_bytes().to_vec());
        }
        let is_tuned = self.is_tuned("glibc.cpu.hwcaps") && glibc.is_some() && via != Via::AlreadyLoaded;
        if is_tuned && self.state[id].path.iter().any(|part| part == "glibc-hwcaps") {
            self.report(
                id,
                Kind::not_modelled("is chosen by processor features that GLIBC_TUNABLES changes"),
            );
        }
        Ok((id, via))
    }

    /// Why a library that could be linked cannot be added to a running process.
    fn refusal(&self, file: &Loaded) -> Option<Flaw> {
        let elf = file.elf().filter(|_| self.started)?;
        let Some(glibc) = self.system.glibc() else {
            return (elf.static_tls > 0).then_some(Flaw::StaticTls);
        };
        if elf.refuses_dlopen {
            return Some(Flaw::Refused("is marked as not to be opened at run time (-z nodlopen)"));
        }
        // Rounding for alignment leaves a little more room than glibc asks for.
        let late = self.state.files.iter().filter(|file| file.is_late).filter_map(Loaded::elf);
        let used = late.fold(elf.static_tls, |sum, elf| sum.saturating_add(elf.static_tls));
        if elf.static_tls > 0 && used > glibc::static_tls_room(&self.system.environment) + 64 {
            return Some(Flaw::StaticTls);
        }
        let has_it = || {
            self.is_tuned("glibc.rtld.execstack=2")
                || self.state.files.iter().filter_map(Loaded::elf).any(|elf| elf.executable_stack)
        };
        (elf.executable_stack && glibc.build.minor >= Some(41) && !has_it()).then_some(Flaw::ExecutableStack)
    }

    fn unmet_level(&self, file: FileId) -> Option<Kind> {
        let levels = &self.system.environment.cpu.levels;
        let level = self.state[file].elf()?.level.filter(|level| !levels.contains(level))?;
        let host = levels.first().map_or("x86-64", |best| best).into();
        self.system
            .glibc()?
            .build
            .checks_levels
            .then(|| Kind::OtherPlatform { built_for: level.into(), host })
    }

    fn is_tuned(&self, setting: &str) -> bool {
        memmem::find(self.system.environment.variable("GLIBC_TUNABLES"), setting.as_bytes()).is_some()
    }

    /// Symbols are not checked after a library or version is missed: most would only echo that.
    fn bind(&mut self, first_new: usize, scope: &[FileId], lazy: bool, is_complete: bool) {
        let is_glibc = self.system.glibc().is_some();
        let forced = is_glibc && !self.system.environment.variable("LD_BIND_NOW").is_empty();
        for file in self.state.files.iter_mut().skip(first_new) {
            file.is_lazy = is_glibc && lazy && !forced;
        }
        let found = |by: FileId, library: FileId, name: &str| -> Box<Found> {
            self.state.found(library, name.into(), self.places(name.as_bytes(), Some(by)))
        };
        let binder = Binder {
            system: self.system,
            files: &self.state.files,
            scope,
            lazy: lazy && !forced,
            found: &found,
        };
        let check = |check: &dyn Fn(FileId) -> Vec<Kind>| -> Vec<Problem> {
            let new = self.state.ids().skip(first_new).filter(|file| *file != INTERPRETER);
            new.flat_map(|file| {
                let path = &self.state[file].path;
                check(file).into_iter().map(move |kind| Problem::new(path, kind))
            })
            .collect()
        };
        let mut problems = check(&|file| binder.missing_versions(file));
        if is_complete && problems.is_empty() {
            problems = check(&|file| binder.missing_symbols(file));
        }
        problems.extend(check(&|file| Vec::from_iter(self.unmet_level(file))));
        self.problems.extend(problems);
    }
}
