//! Where glibc's loader looks for a library, after `elf/dl-load.c`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

use super::access;
use super::cache::{Cache, Usable};
use super::environment::{Environment, bytes_of, path_of, text_of};
use super::image::Memo;
use super::limits;
use super::loaded::{FileId, Loaded, ancestors};
use super::machine::Machine;
use super::place::{Place, Via};
use super::reader;

const CACHE: &str = "/etc/ld.so.cache";

/// What differs between releases and distributions. It is read from the loader's own strings.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Build {
    /// The 36 of 2.36. Loaders from before 2.33 may not say.
    pub minor: Option<u32>,
    /// It knows `glibc-hwcaps`: from 2.33, and in Red Hat's 2.28.
    pub has_levels: bool,
    /// It names Intel processors `haswell`: from 2.26.
    pub has_platforms: bool,
    /// It refuses a file that needs a higher `x86-64-vN` than the processor's.
    pub checks_levels: bool,
    pub default_folders: Vec<String>,
    pub refuses_programs: bool,
    /// It aborts if a symbol needs a version from a library that has no table of versions.
    pub asserts_versions: bool,
}

impl Build {
    /// `None` for a loader that does not use the usual cache, as on Nix and Guix.
    pub fn recognize(loader: &[u8]) -> Option<Self> {
        let has = |text: &str| memmem::find(loader, text.as_bytes()).is_some();
        if loader.len() > limits::LOADER_BYTES || !has(&format!("\0{CACHE}\0")) || !has("LD_LIBRARY_PATH") {
            return None;
        }
        // The folders are one run of strings, each with a slash at both ends.
        let is_folder = |text: &[u8]| {
            matches!(text, [b'/', .., b'/'])
                && text.iter().all(u8::is_ascii_graphic)
                && memmem::find(text, b"/lib").is_some()
        };
        let runs = memchr::memchr_iter(b'/', loader).map(|at| {
            let strings = loader[at..loader.len().min(at + limits::NAME_BYTES)].split(|byte| *byte == 0);
            strings.take_while(|text| is_folder(text)).map(text_of).collect::<Vec<_>>()
        });
        const RELEASE: &[u8] = b" release version 2.";
        let minor = memmem::find(loader, RELEASE).and_then(|at| {
            text_of(loader[at + RELEASE.len()..].split(|byte| !byte.is_ascii_digit()).next()?).parse().ok()
        });
        Some(Self {
            minor,
            has_platforms: has("haswell"),
            checks_levels: has("CPU ISA level is lower than required"),
            has_levels: has("glibc-hwcaps"),
            default_folders: runs
                .max_by_key(|run| (run.len(), run.concat().len()))
                .filter(|run| !run.is_empty())?,
            refuses_programs: has("cannot dynamically load position-independent executable"),
            asserts_versions: has("version->filename == NULL") || has("version->filename == ((void *)0)"),
        })
    }

    /// `$LIB`: `lib/x86_64-linux-gnu` on Debian, `lib64` on Fedora, `lib` on Arch.
    fn lib(&self) -> &str {
        let first = &self.default_folders[0];
        first.strip_prefix("/usr").unwrap_or(first).trim_matches('/')
    }
}

pub(super) struct Glibc {
    pub build: Build,
    machine: &'static Machine,
    /// The program is setuid or setgid.
    pub secure: bool,
    cache: Cache,
    platform: &'static str,
    levels: Vec<&'static str>,
    /// The names that nest to make legacy subfolders, outermost first, and their bits in the cache.
    legacy: Vec<&'static str>,
    legacy_bits: u64,
    subfolders: Memo<PathBuf, Arc<[PathBuf]>>,
}

impl Glibc {
    pub fn new(build: Build, machine: &'static Machine, secure: bool, environment: &Environment) -> Self {
        let (platform, levels, features) = match (machine.name, &environment.cpu) {
            ("x86", _) => ("i686", Vec::new(), vec![("sse2", 0)]),
            ("x86_64", _) if !build.has_platforms && !build.has_levels => ("x86_64", Vec::new(), Vec::new()),
            (name, cpu) => (cpu.platform.unwrap_or(name), cpu.levels.clone(), cpu.legacy.clone()),
        };
        let (mut legacy, mut legacy_bits) = (Vec::new(), 0);
        if build.minor.is_none_or(|minor| minor < 37) {
            legacy.extend(["tls", platform].into_iter().chain(features.iter().map(|(name, _)| *name)));
            // From `sysdeps/x86/dl-procinfo.h`.
            let platform_bit =
                ["i586", "i686", "haswell"].into_iter().zip(48..).find(|own| own.0 == platform);
            legacy_bits =
                features.iter().chain(&platform_bit).fold(1 << 63, |bits, (_, bit)| bits | 1 << bit);
        }
        Self {
            levels: if build.has_levels { levels } else { Vec::new() },
            cache: reader::whole(&environment.system_path(CACHE)).map(Cache::parse).unwrap_or_default(),
            subfolders: Memo::default(),
            build,
            machine,
            secure,
            platform,
            legacy,
            legacy_bits,
        }
    }

    pub fn places(&self, environment: &Environment, files: &[Loaded], by: FileId, name: &[u8]) -> Vec<Place> {
        let mut places = Vec::new();
        let mut add = |list: &[u8], separators: &[u8], owner: &Loaded, via: Via| {
            let entries = list.split(|byte| separators.contains(byte)).filter(|_| !list.is_empty());
            for entry in entries.take((limits::FOLDERS + 1).saturating_sub(places.len())) {
                // An empty entry is the working folder.
                let folder = if entry.is_empty() { Some(b".".to_vec()) } else { self.expand(entry, owner) };
                places.extend(folder.map(|folder| Place { path: path_of(&folder), via: via.clone() }));
            }
        };
        let (wanting, program) = (&files[by.0], &files[FileId::PROGRAM.0]);
        let runpath = wanting.elf().and_then(|elf| elf.runpath.as_ref());
        if runpath.is_none() {
            let libraries = ancestors(files, by).filter(|file| *file != FileId::PROGRAM);
            for owner in libraries.map(|file| &files[file.0]).chain([program]) {
                if let Some(rpath) = owner.elf().and_then(|elf| elf.rpath.as_ref()) {
                    add(rpath, b":", owner, Via::Rpath(owner.path.clone()));
                }
            }
        }
        if !self.secure {
            add(environment.variable("LD_LIBRARY_PATH"), b":;", program, Via::LibraryPath);
        }
        if let Some(runpath) = runpath {
            add(runpath, b":", wanting, Via::Runpath(wanting.path.clone()));
        }
        let skips_defaults = wanting.elf().is_some_and(|elf| elf.skips_default_folders);
        if !(skips_defaults && self.cached(name).is_some_and(|path| self.is_in_default_folder(&path))) {
            places.push(Place { path: environment.system_path(CACHE), via: Via::Cache });
        }
        if !skips_defaults {
            let folders = self.build.default_folders.iter().map(|folder| environment.system_path(folder));
            places.extend(folders.map(|path| Place { path, via: Via::DefaultFolder }));
        }
        places
    }

    /// The files that the loader tries in one place.
    pub fn candidates(&self, environment: &Environment, place: &Place, name: &[u8]) -> Vec<PathBuf> {
        if place.via == Via::Cache {
            return Vec::from_iter(self.cached(name).map(|path| environment.system_path(path)));
        }
        let folder = environment.absolute(&place.path);
        let folders = self.subfolders.get(folder.clone(), || self.existing_subfolders(folder).into());
        folders.iter().map(|folder| folder.join(path_of(name))).collect()
    }

    /// In the order of `elf/dl-hwcaps.c`, which ends with the folder itself.
    fn existing_subfolders(&self, folder: PathBuf) -> Vec<PathBuf> {
        fn add_nested(folder: PathBuf, names: &[&str], found: &mut Vec<PathBuf>) {
            if folder.is_dir() {
                for (index, name) in names.iter().enumerate() {
                    add_nested(folder.join(name), &names[index + 1..], found);
                }
                found.push(folder);
            }
        }
        let levels = self.levels.iter().map(|level| folder.join("glibc-hwcaps").join(level));
        let mut found = levels.filter(|folder| folder.is_dir()).collect();
        // What cannot be looked into stays in the list, so that a report can say so.
        if access::closed_folder(&folder).is_some() {
            return vec![folder];
        }
        add_nested(folder, &self.legacy, &mut found);
        found
    }

    fn cached(&self, name: &[u8]) -> Option<PathBuf> {
        let (flags, legacy_bits) = (self.machine.cache_flags, self.legacy_bits);
        self.cache.lookup(name, &Usable { flags, levels: &self.levels, legacy_bits }).map(path_of)
    }

    fn is_in_default_folder(&self, path: &Path) -> bool {
        let mut plain = PathBuf::new();
        for component in path.components() {
            if component != Component::ParentDir || !plain.pop() {
                plain.push(component);
            }
        }
        self.build.default_folders.iter().any(|folder| plain.starts_with(folder))
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`. `None` if the loader drops the entry.
    pub fn expand(&self, text: &[u8], owner: &Loaded) -> Option<Vec<u8>> {
        let values = [
            ("ORIGIN", bytes_of(owner.folder())),
            ("LIB", self.build.lib().as_bytes()),
            ("PLATFORM", self.platform.as_bytes()),
        ];
        let mut pieces = text.split(|byte| *byte == b'$');
        let mut expanded = pieces.next()?.to_vec();
        let mut must_be_trusted = false;
        for piece in pieces {
            match values.iter().find_map(|(token, value)| Some((*token, value, after_token(piece, token)?))) {
                Some((token, value, rest)) => {
                    if self.secure && token == "ORIGIN" {
                        if !expanded.is_empty() || !matches!(rest, [] | [b'/', ..]) {
                            return None;
                        }
                        must_be_trusted = owner.via == Via::Program;
                    }
                    expanded.extend([value, rest].concat());
                }
                None => expanded.extend([b"$", piece].concat()),
            }
        }
        (!must_be_trusted || self.is_in_default_folder(&path_of(&expanded))).then_some(expanded)
    }

    pub fn preloads(&self, environment: &Environment) -> Vec<(Vec<u8>, Via)> {
        let variable = if self.secure { &[] } else { environment.variable("LD_PRELOAD") };
        let file = reader::whole(&environment.system_path("/etc/ld.so.preload")).unwrap_or_default();
        let lines = file.split(|byte| *byte == b'\n').filter_map(|line| line.split(|b| *b == b'#').next());
        let listed = lines.flat_map(|line| line.split(|byte| b": \t".contains(byte)));
        let names = variable.split(|byte| b": ".contains(byte)).map(|name| (name, Via::Preload));
        let names = names.chain(listed.map(|name| (name, Via::PreloadFile)));
        names.filter(|(name, _)| !name.is_empty()).map(|(name, via)| (name.to_vec(), via)).collect()
    }
}

/// The bytes of static thread-local storage that `elf/dl-tls.c` keeps for later loads: 1664 by default.
pub(super) fn static_tls_room(environment: &Environment) -> u64 {
    let tunables = text_of(environment.variable("GLIBC_TUNABLES"));
    let tunable = |name: &str| {
        let value = tunables.rsplit(':').find_map(|setting| setting.strip_prefix(name))?;
        value.strip_prefix("0x").map_or(value.parse(), |hex| u32::from_str_radix(hex, 16)).ok().map(u64::from)
    };
    let namespaces = tunable("glibc.rtld.nns=").unwrap_or(4).clamp(1, 16);
    namespaces * 288 + tunable("glibc.rtld.optional_static_tls=").unwrap_or(512)
}

/// What follows `TOKEN` or `{TOKEN}` at the start of `text`.
fn after_token<'a>(text: &'a [u8], token: &str) -> Option<&'a [u8]> {
    if let Some(inner) = text.strip_prefix(b"{") {
        return inner.strip_prefix(token.as_bytes())?.strip_prefix(b"}");
    }
    let rest = text.strip_prefix(token.as_bytes())?;
    rest.first().is_none_or(|next| !next.is_ascii_alphanumeric() && *next != b'_').then_some(rest)
}
