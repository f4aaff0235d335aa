//! Which loader a program gets, and the search of a list of places by that loader's rules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::{is_executable, is_on_noexec_mount};
use super::elf::Elf;
use super::environment::{Environment, path_of, text_of};
use super::glibc::{Build, Glibc};
use super::image::{Image, Images};
use super::limits;
use super::loaded::Loaded;
use super::machine::{MACHINES, Machine};
use super::musl::Musl;
use super::place::{Found, Place, Via};
use super::problem::{Flaw, Kind};
use super::reader;
use super::windows::Windows;

/// What stays the same through the life of a process.
pub(super) struct System {
    pub environment: Environment,
    pub loader: Loader,
    pub machine: &'static Machine,
    /// The process starts from a shared library, and the program is not known.
    pub library_alone: bool,
    images: Images,
}

pub(super) enum Loader {
    Glibc(Box<Glibc>),
    Musl(Musl),
    Windows(Windows),
    /// The program is linked statically.
    None,
}

impl System {
    /// Also gives the files that the kernel maps: the program, and then its interpreter.
    pub fn for_program(path: &Path, environment: &Environment) -> Result<(Self, Vec<Loaded>), Kind> {
        let images = Images::default();
        let image = images.get(path).map_err(|flaw| unreadable_program(path, flaw, environment))?;
        let machine = image.machine();
        let other = |built_for: &str, host: &str| Kind::OtherPlatform {
            built_for: built_for.into(),
            host: host.into(),
        };
        if !machine.runs_on(&environment.architecture, environment.windows.is_some()) {
            return Err(other(machine.name, &environment.architecture));
        }
        let library_alone = image.elf().is_some_and(|elf| {
            elf.is_dynamic && !elf.is_program && (elf.interpreter.is_none() || elf.soname.is_some())
        });
        // `$ORIGIN` of a program comes from the kernel, which has followed its links.
        let follow = image.elf().is_some() && !library_alone;
        let real = path.canonicalize().ok().filter(|_| follow).unwrap_or_else(|| path.into());
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut files = vec![Loaded::new(name, real, Via::Program, Some(image.clone()))];
        let loader = match (&*image, &environment.windows) {
            (Image::Pe(_), None) => return Err(other("Windows", std::env::consts::OS)),
            (Image::Elf(_), Some(_)) => return Err(other("Linux", "Windows")),
            (Image::Pe(_), Some(_)) if environment.architecture == "aarch64" && machine.name == "x86_64" => {
                return Err(Kind::not_modelled(
                    "runs under emulation, with DLLs that hold two architectures",
                ));
            }
            (Image::Pe(_), Some(windows)) => Loader::Windows(Windows::new(windows.clone(), machine)),
            (Image::Elf(elf), None) => {
                match elf
                    .interpreter
                    .as_deref()
                    .or_else(|| library_alone.then(|| usual_interpreter(elf, environment)))
                {
                    Some(name) => {
                        let secure = !library_alone && environment.raises_privileges(path);
                        let (loader, file) = interpreter(name, machine, secure, environment, &images)?;
                        files.push(file);
                        loader
                    }
                    None => Loader::None,
                }
            }
        };
        Ok((Self { environment: environment.clone(), loader, machine, library_alone, images }, files))
    }

    pub fn glibc(&self) -> Option<&Glibc> {
        if let Loader::Glibc(glibc) = &self.loader { Some(glibc) } else { None }
    }

    /// Reads a file as a library for this process.
    pub fn open(&self, path: &Path) -> Result<Arc<Image>, Flaw> {
        let image = self.images.get(path)?;
        match (&*image, &self.loader) {
            (Image::Elf(_), Loader::Windows(_)) => Err(Flaw::Refused("is a Linux library")),
            (Image::Pe(_), Loader::Glibc(_) | Loader::Musl(_)) => Err(Flaw::Refused("is a Windows library")),
            _ if image.machine() != self.machine => Err(Flaw::OtherMachine(image.machine().name.into())),
            (Image::Elf(elf), _) if !elf.is_dynamic => Err(Flaw::Refused("is not a shared library")),
            (Image::Elf(elf), Loader::Glibc(_)) if !elf.is_for_linux => {
                Err(Flaw::Refused("is marked as built for another operating system"))
            }
            (Image::Elf(elf), Loader::Glibc(glibc))
                if elf.is_program && (glibc.build.refuses_programs || elf.is_fixed) =>
            {
                Err(Flaw::Refused("is a program, not a shared library"))
            }
            (Image::Elf(elf), Loader::Glibc(_)) if !elf.suits_pages_of(self.environment.page_size) => {
                Err(Flaw::Refused("has segments that are not aligned for this machine's size of page"))
            }
            // Both loaders have settled on the file by the time that they map it, so the search ends.
            (Image::Elf(elf), _) if elf.has_code && is_on_noexec_mount(path) => Err(Flaw::OnNoexecMount),
            _ => Ok(image),
        }
    }

    /// The files that the loader tries in one place.
    pub fn candidates(&self, place: &Place, name: &[u8]) -> Vec<PathBuf> {
        let folder = self.environment.absolute(&place.path);
        match &self.loader {
            Loader::Glibc(glibc) => glibc.candidates(&self.environment, place, name),
            Loader::Windows(windows) => vec![windows.candidate(&folder, &text_of(name))],
            Loader::Musl(_) | Loader::None => vec![folder.join(path_of(name))],
        }
    }

    /// The first file that the loader does not pass over, or a provided library in the system's stead.
    pub fn search(&self, name: &[u8], places: Vec<Place>) -> Result<Loaded, Kind> {
        if places.len() > limits::FOLDERS {
            return Err(Kind::not_modelled(format!("has more than {} folders to search", limits::FOLDERS)));
        }
        let text = text_of(name);
        let is_provided = self.environment.provided.iter().any(|provided| provided.name.matches(&text));
        let mut skipped = Vec::new();
        let mut unreadable = None;
        let mut abandoned = None;
        for place in places.iter().take_while(|place| !(is_provided && place.via.is_system())) {
            if abandoned == Some(&place.via) {
                continue;
            }
            let mut last_unopenable = false;
            for path in self.candidates(place, name) {
                let flaw = match self.open(&path) {
                    Ok(image) => return Ok(Loaded::new(name, path, place.via.clone(), Some(image))),
                    Err(flaw) => flaw,
                };
                last_unopenable = matches!(flaw, Flaw::Unopenable(_));
                match (&flaw, &self.loader) {
                    (Flaw::Absent, _) if path.is_symlink() => {
                        skipped.push((path, Flaw::Refused("is a link to a file that does not exist")));
                    }
                    (Flaw::Absent, _) => {}
                    // This system's driver, broken or not, is not the one that will be used.
                    _ if is_provided && place.via == Via::LibraryPath => {}
                    (Flaw::Forbidden, _) => {
                        unreadable.get_or_insert((path, place.via.clone()));
                    }
                    (Flaw::InClosedFolder(_), _)
                    | (Flaw::OtherMachine(_) | Flaw::Unopenable(_), Loader::Glibc(_)) => {
                        skipped.push((path, flaw));
                    }
                    // Windows passes over a DLL only if some other process here could load it.
                    (Flaw::OtherMachine(name), Loader::Windows(_)) if self.can_run(name) => {
                        skipped.push((path, flaw));
                    }
                    _ => {
                        let found =
                            Found { name: text, path, via: place.via.clone(), search: places.clone() };
                        return Err(Kind::LibraryUnusable { found: found.into(), flaw });
                    }
                }
            }
            // An error other than "no such file" or "permission denied" makes glibc leave that list.
            // Before 2.39, so did a relative entry that is a file.
            let is_file = || {
                place.path.is_relative()
                    && self.environment.absolute(&place.path).ancestors().any(Path::is_file)
            };
            if self
                .glibc()
                .is_some_and(|glibc| last_unopenable || (glibc.build.minor < Some(39) && is_file()))
            {
                abandoned = Some(&place.via);
            }
        }
        if is_provided {
            return Ok(Loaded::new(name, text.into(), Via::Provided, None));
        }
        if let Some((path, via)) = unreadable {
            let found = Found { name: text, path, via, search: places };
            return Err(Kind::LibraryUnusable { found: found.into(), flaw: Flaw::Forbidden });
        }
        Err(Kind::LibraryMissing { name: text, searched: places, skipped })
    }

    fn can_run(&self, machine: &str) -> bool {
        MACHINES
            .iter()
            .any(|known| known.name == machine && known.runs_on(&self.environment.architecture, true))
    }

    /// A library that is asked for by its path.
    pub fn at_path(&self, name: &[u8]) -> Result<Loaded, Kind> {
        let path = self.environment.absolute(path_of(name));
        match self.open(&path) {
            Ok(image) => Ok(Loaded::new(name, path, Via::Path, Some(image))),
            Err(Flaw::Absent) => {
                Err(Kind::LibraryMissing { name: text_of(name), searched: Vec::new(), skipped: Vec::new() })
            }
            Err(flaw) => {
                let found = Found { name: text_of(name), path, via: Via::Path, search: Vec::new() };
                Err(Kind::LibraryUnusable { found: found.into(), flaw })
            }
        }
    }
}

fn unreadable_program(path: &Path, flaw: Flaw, environment: &Environment) -> Kind {
    let file = reader::Reader::open(path);
    match (file.as_ref().ok().and_then(|file| file.start().ok()), flaw) {
        (Some([b'#', b'!', ..]), _) => Kind::not_modelled("is a script"),
        (Some([0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..]), _) => {
            Kind::not_modelled("is a macOS program")
        }
        (_, Flaw::OtherMachine(name)) if name == environment.architecture => {
            Kind::not_modelled(format!("is built for {name}"))
        }
        (_, Flaw::OtherMachine(built_for)) => {
            Kind::OtherPlatform { built_for, host: environment.architecture.clone() }
        }
        (_, flaw) => Kind::ProgramUnusable { flaw },
    }
}

/// The loader of the C library that a library links, or else the one that is installed.
fn usual_interpreter(library: &Elf, environment: &Environment) -> &'static [u8] {
    let links = |is_it: fn(&[u8]) -> bool| library.needed.iter().any(|(name, _)| is_it(name));
    let is_musl = links(|name| name == b"libc.so" || name.starts_with(b"libc.musl-"))
        || !(links(|name| name == b"libc.so.6") || environment.system_path(library.machine.glibc).exists());
    if is_musl { library.machine.musl } else { library.machine.glibc }.as_bytes()
}

fn interpreter(
    name: &[u8],
    machine: &'static Machine,
    secure: bool,
    environment: &Environment,
    images: &Images,
) -> Result<(Loader, Loaded), Kind> {
    let path = environment.system_path(path_of(name));
    let unusable = |flaw| match flaw {
        Flaw::OverLimit(_) => Kind::UnfamiliarLoader { path: path.clone() },
        flaw => Kind::InterpreterUnusable { path: path.clone(), flaw },
    };
    let image = images.get(&path).map_err(unusable)?;
    if image.machine() != machine {
        return Err(unusable(Flaw::OtherMachine(image.machine().name.into())));
    }
    let bytes = reader::whole(&path).map_err(unusable)?;
    let loader = match Build::recognize(&bytes) {
        Some(build) => Loader::Glibc(Box::new(Glibc::new(build, machine, secure, environment))),
        None => Musl::recognize(&bytes, &path_of(name), secure, environment)
            .map(Loader::Musl)
            .ok_or_else(|| Kind::UnfamiliarLoader { path: path.clone() })?,
    };
    if !is_executable(&path) {
        return Err(unusable(if is_on_noexec_mount(&path) {
            Flaw::OnNoexecMount
        } else {
            Flaw::NotExecutable
        }));
    }
    let mut file = Loaded::new(name, path, Via::Interpreter, Some(image));
    file.names.push(name.to_vec());
    Ok((loader, file))
}
