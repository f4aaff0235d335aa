//! Decides which loader a program gets, and finds libraries for it by that loader's rules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::architecture::{ARCHITECTURES, Architecture};
use super::elf::Elf;
use super::environment::{Environment, path_of, text_of};
use super::failure::{FailureKind, Flaw};
use super::glibc::{Glibc, GlibcBuild};
use super::loaded::Loaded;
use super::musl::Musl;
use super::parsed::{ParsedFile, ParsedFiles};
use super::place::{Found, Place, Via};
use super::windows::Windows;
use super::{files, limits};
use crate::system::System;

/// Finds and reads the libraries of one process. It holds all that stays the same through the life of that process.
pub(super) struct Finder {
    pub environment: Environment,
    pub loader: Loader,
    pub architecture: &'static Architecture,
    /// The process starts from a shared library, and the program that would load it is not known.
    pub is_library_alone: bool,
    parsed_files: ParsedFiles,
}

/// The dynamic loader whose rules a process follows.
pub(super) enum Loader {
    Glibc(Box<Glibc>),
    Musl(Musl),
    Windows(Windows),
    /// The program is linked statically.
    None,
}

/// What a loader does after it has failed to load one of the files in a search.
enum Reaction {
    /// It goes on, and the file is not reported.
    Ignore,
    /// It goes on. The file and this flaw are reported if the search finds nothing.
    Skip(Flaw),
    /// It goes on because this user may not read the file. If the search finds nothing, the first such file is blamed.
    SkipUnreadable,
    /// It gives up, and the load fails with this flaw.
    Stop(Flaw),
}

impl Finder {
    /// Reads a program and sets up its loader. Also returns the files that the kernel maps: the program, and then its
    /// interpreter if it has one.
    pub fn for_program(path: &Path, environment: &Environment) -> Result<(Self, Vec<Loaded>), FailureKind> {
        let (system, parsed_files) = (&*environment.system, ParsedFiles::default());
        let program = parsed_files
            .get(system, path)
            .map_err(|flaw| explain_unreadable_program(path, flaw, environment))?;
        let architecture = program.architecture();
        let is_windows = environment.windows.is_some();
        if !architecture.runs_on(&environment.architecture, is_windows) {
            return Err(other_platform(architecture.name, &environment.architecture));
        }
        let is_library_alone = program.elf().is_some_and(is_shared_library);
        // The `$ORIGIN` of a program comes from the kernel, which has followed its links.
        let follows_links = program.elf().is_some() && !is_library_alone;
        let loaded_path = if follows_links { system.canonical_or_given(path) } else { path.into() };
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut files = vec![Loaded::new(name, loaded_path, Via::Program, Some(program.clone()))];
        let loader = match (&*program, &environment.windows) {
            (ParsedFile::Pe(_), None) => return Err(other_platform("Windows", system.os())),
            (ParsedFile::Elf(_), Some(_)) => return Err(other_platform("Linux", "Windows")),
            (ParsedFile::Pe(_), Some(_))
                if environment.architecture == "aarch64" && architecture.name == "x86_64" =>
            {
                return Err(FailureKind::not_modelled(
                    "runs under emulation, with DLLs that hold two architectures",
                ));
            }
            (ParsedFile::Pe(_), Some(installation)) => {
                Loader::Windows(Windows::new(environment.system.clone(), installation.clone(), architecture))
            }
            (ParsedFile::Elf(elf), None) if elf.interpreter.is_none() && !is_library_alone => Loader::None,
            (ParsedFile::Elf(elf), None) => {
                let name = elf.interpreter.as_deref().unwrap_or_else(|| usual_interpreter(elf, system));
                let is_secure = !is_library_alone && environment.raises_privileges(path);
                let (loader, interpreter) =
                    read_interpreter(name, architecture, is_secure, environment, &parsed_files)?;
                files.push(interpreter);
                loader
            }
        };
        Ok((
            Self { environment: environment.clone(), loader, architecture, is_library_alone, parsed_files },
            files,
        ))
    }

    fn system(&self) -> &dyn System {
        &*self.environment.system
    }

    /// Returns the loader if it is glibc's.
    pub fn glibc(&self) -> Option<&Glibc> {
        if let Loader::Glibc(glibc) = &self.loader { Some(glibc) } else { None }
    }

    /// Reads a file, and fails unless this process could load it as a library.
    pub fn open_library(&self, path: &Path) -> Result<Arc<ParsedFile>, Flaw> {
        let library = self.parsed_files.get(self.system(), path)?;
        match (&*library, &self.loader) {
            (ParsedFile::Elf(_), Loader::Windows(_)) => Err(Flaw::Refused("is a Linux library")),
            (ParsedFile::Pe(_), Loader::Glibc(_) | Loader::Musl(_)) => {
                Err(Flaw::Refused("is a Windows library"))
            }
            _ if library.architecture() != self.architecture => {
                Err(Flaw::OtherArchitecture(library.architecture().name.into()))
            }
            (ParsedFile::Elf(elf), _) if !elf.is_dynamic => Err(Flaw::Refused("is not a shared library")),
            (ParsedFile::Elf(elf), Loader::Glibc(_)) if !elf.is_for_linux => {
                Err(Flaw::Refused("is marked as built for another operating system"))
            }
            (ParsedFile::Elf(elf), Loader::Glibc(glibc))
                if elf.is_program && (glibc.build.refuses_programs || elf.is_fixed) =>
            {
                Err(Flaw::Refused("is a program, not a shared library"))
            }
            (ParsedFile::Elf(elf), Loader::Glibc(_)) if !elf.suits_pages_of(self.environment.page_size) => {
                Err(Flaw::Refused("has segments that are not aligned for this machine's size of page"))
            }
            // Both loaders have settled on the file by the time that they map it, so the search ends.
            (ParsedFile::Elf(elf), _) if elf.has_code && self.system().mount_options(path).noexec => {
                Err(Flaw::OnNoexecMount)
            }
            _ => Ok(library),
        }
    }

    /// Lists the files that the loader tries in one place.
    pub fn candidates(&self, place: &Place, name: &[u8]) -> Vec<PathBuf> {
        let folder = self.environment.absolute(&place.path);
        match &self.loader {
            Loader::Glibc(glibc) => glibc.candidates(&self.environment, place, name),
            Loader::Windows(windows) => vec![windows.candidate(&folder, &text_of(name))],
            Loader::Musl(_) | Loader::None => vec![folder.join(path_of(name))],
        }
    }

    /// Searches `places` for a library, and returns the first file that the loader does not pass over. A provided
    /// library takes the place of whatever the system's own places have.
    pub fn search(&self, name: &[u8], places: Vec<Place>) -> Result<Loaded, FailureKind> {
        if places.len() > limits::FOLDERS {
            return Err(FailureKind::not_modelled(format!(
                "has more than {} folders to search",
                limits::FOLDERS
            )));
        }
        let is_provided =
            self.environment.provided.iter().any(|provided| provided.name.matches(&text_of(name)));
        let unusable = |path, via: &Via, flaw| {
            let found = Found { name: text_of(name), path, via: via.clone(), search: places.clone() };
            FailureKind::LibraryUnusable { found: found.into(), flaw }
        };
        let mut skipped = Vec::new();
        let mut first_unreadable = None;
        // The setting, such as one RUNPATH, whose remaining folders glibc has given up on.
        let mut abandoned_list = None;
        for place in places.iter().take_while(|place| !(is_provided && place.via.is_system())) {
            if abandoned_list == Some(&place.via) {
                continue;
            }
            let mut is_last_unopenable = false;
            for path in self.candidates(place, name) {
                let flaw = match self.open_library(&path) {
                    Ok(library) => return Ok(Loaded::new(name, path, place.via.clone(), Some(library))),
                    Err(flaw) => flaw,
                };
                is_last_unopenable = matches!(flaw, Flaw::Unopenable(_));
                let will_be_replaced = is_provided && place.via == Via::LibraryPath;
                match self.react_to(flaw, &path, will_be_replaced) {
                    Reaction::Ignore => {}
                    Reaction::Skip(flaw) => skipped.push((path, flaw)),
                    Reaction::SkipUnreadable => {
                        first_unreadable.get_or_insert((path, &place.via));
                    }
                    Reaction::Stop(flaw) => return Err(unusable(path, &place.via, flaw)),
                }
            }
            if self.abandons_list_after(place, is_last_unopenable) {
                abandoned_list = Some(&place.via);
            }
        }
        if is_provided {
            let path = text_of(name).into();
            return Ok(Loaded::new(name, path, Via::Provided, None));
        }
        if let Some((path, via)) = first_unreadable {
            return Err(unusable(path, via, Flaw::Forbidden));
        }
        Err(FailureKind::LibraryMissing { name: text_of(name), searched: places, skipped })
    }

    /// Decides what the loader does about a file with this flaw. `will_be_replaced` says that the file is this system's
    /// copy of a provided library, which is not the one that will be used, whether it is broken or not.
    fn react_to(&self, flaw: Flaw, path: &Path, will_be_replaced: bool) -> Reaction {
        match (&flaw, &self.loader) {
            (Flaw::Absent, _) if self.system().is_link(path) => {
                Reaction::Skip(Flaw::Refused("is a link to a file that does not exist"))
            }
            (Flaw::Absent, _) => Reaction::Ignore,
            _ if will_be_replaced => Reaction::Ignore,
            (Flaw::Forbidden, _) => Reaction::SkipUnreadable,
            (Flaw::InClosedFolder(_), _)
            | (Flaw::OtherArchitecture(_) | Flaw::Unopenable(_), Loader::Glibc(_)) => Reaction::Skip(flaw),
            // Windows passes over a DLL of another architecture only if this machine can run that architecture too.
            (Flaw::OtherArchitecture(name), Loader::Windows(_)) if self.windows_can_run(name) => {
                Reaction::Skip(flaw)
            }
            _ => Reaction::Stop(flaw),
        }
    }

    /// Tells whether glibc skips the rest of the list of folders that `place` is in. It does after any error but
    /// "no such file" and "permission denied". Before 2.39, it also did after a relative entry that is a file.
    /// `is_last_unopenable` says that the last file tried in `place` had such an error.
    fn abandons_list_after(&self, place: &Place, is_last_unopenable: bool) -> bool {
        let Some(glibc) = self.glibc() else { return false };
        let leads_through_file =
            || self.environment.absolute(&place.path).ancestors().any(|part| self.system().is_file(part));
        // A loader that does not state its version is an old one, and `None` is less than any `Some`.
        let is_before_2_39 = glibc.build.minor < Some(39);
        is_last_unopenable || (is_before_2_39 && place.path.is_relative() && leads_through_file())
    }

    fn windows_can_run(&self, architecture_name: &str) -> bool {
        let host = &self.environment.architecture;
        let is_windows = true;
        ARCHITECTURES.iter().any(|architecture| {
            architecture.name == architecture_name && architecture.runs_on(host, is_windows)
        })
    }

    /// Opens a library that is asked for by its path.
    pub fn open_by_path(&self, name: &[u8]) -> Result<Loaded, FailureKind> {
        let path = self.environment.absolute(path_of(name));
        match self.open_library(&path) {
            Ok(library) => Ok(Loaded::new(name, path, Via::Path, Some(library))),
            Err(Flaw::Absent) => Err(FailureKind::LibraryMissing {
                name: text_of(name),
                searched: Vec::new(),
                skipped: Vec::new(),
            }),
            Err(flaw) => {
                let found = Found { name: text_of(name), path, via: Via::Path, search: Vec::new() };
                Err(FailureKind::LibraryUnusable { found: found.into(), flaw })
            }
        }
    }
}

fn other_platform(built_for: &str, host: &str) -> FailureKind {
    FailureKind::OtherPlatform { built_for: built_for.into(), host: host.into() }
}

/// Tells whether a file is meant to be loaded by a program. Some libraries, such as glibc's, can be run as well.
fn is_shared_library(elf: &Elf) -> bool {
    elf.is_dynamic && !elf.is_program && (elf.interpreter.is_none() || elf.soname.is_some())
}

/// Says why a program could not be read. It may just be of a kind that the model does not follow.
fn explain_unreadable_program(path: &Path, flaw: Flaw, environment: &Environment) -> FailureKind {
    let start = environment.system.read_start(path, 4).unwrap_or_default();
    match (&start[..], flaw) {
        ([b'#', b'!', ..], _) => FailureKind::not_modelled("is a script"),
        // These start a 64-bit Mach-O file and a universal one.
        ([0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, 0xbe], _) => {
            FailureKind::not_modelled("is a macOS program")
        }
        (_, Flaw::OtherArchitecture(name)) if name == environment.architecture => {
            FailureKind::not_modelled(format!("is built for {name}"))
        }
        (_, Flaw::OtherArchitecture(name)) => other_platform(&name, &environment.architecture),
        (_, flaw) => FailureKind::ProgramUnusable { flaw },
    }
}

/// Chooses the loader for a library that names none. A library that links glibc or musl gets that C library's loader.
/// Any other gets glibc's if it is installed, and else musl's.
fn usual_interpreter(library: &Elf, system: &dyn System) -> &'static [u8] {
    let Architecture { glibc_loader, musl_loader, .. } = library.architecture;
    let names = || library.libraries.iter().map(|(name, _)| name.as_slice());
    let links_musl = names().any(|name| name == b"libc.so" || name.starts_with(b"libc.musl-"));
    let links_glibc = names().any(|name| name == b"libc.so.6");
    let is_for_glibc = !links_musl && (links_glibc || system.exists(Path::new(glibc_loader)));
    if is_for_glibc { glibc_loader.as_bytes() } else { musl_loader.as_bytes() }
}

/// Reads the dynamic loader that a program names, and returns its rules together with its file. `is_secure` says that
/// the program runs with raised privileges.
fn read_interpreter(
    name: &[u8],
    architecture: &'static Architecture,
    is_secure: bool,
    environment: &Environment,
    parsed_files: &ParsedFiles,
) -> Result<(Loader, Loaded), FailureKind> {
    let (system, path) = (&*environment.system, environment.absolute(path_of(name)));
    let unusable = |flaw| match flaw {
        Flaw::OverLimit(_) => FailureKind::UnfamiliarLoader { path: path.clone() },
        flaw => FailureKind::InterpreterUnusable { path: path.clone(), flaw },
    };
    let parsed = parsed_files.get(system, &path).map_err(unusable)?;
    if parsed.architecture() != architecture {
        return Err(unusable(Flaw::OtherArchitecture(parsed.architecture().name.into())));
    }
    let bytes = files::read_whole(system, &path).map_err(unusable)?;
    let loader = match GlibcBuild::recognize(&bytes) {
        Some(build) => Loader::Glibc(Box::new(Glibc::new(build, architecture, is_secure, environment))),
        None => Musl::recognize(&bytes, &path_of(name), is_secure, environment)
            .map(Loader::Musl)
            .ok_or_else(|| FailureKind::UnfamiliarLoader { path: path.clone() })?,
    };
    if !system.may_execute(&path) {
        return Err(unusable(if system.mount_options(&path).noexec {
            Flaw::OnNoexecMount
        } else {
            Flaw::NotExecutable
        }));
    }
    let mut file = Loaded::new(name, path, Via::Interpreter, Some(parsed));
    file.names.push(name.to_vec());
    Ok((loader, file))
}
