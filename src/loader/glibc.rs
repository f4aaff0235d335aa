//! Where glibc's loader looks for a library. It follows glibc's `elf/dl-load.c`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

use super::architecture::Architecture;
use super::environment::{CpuFeatures, Environment, bytes_of, path_of, text_of};
use super::ld_cache::{LdCache, UsableEntries};
use super::loaded::{FileId, Loaded, ancestors_and_program};
use super::parsed::Memo;
use super::place::{Place, Via};
use super::{files, limits};
use crate::system::System;

const CACHE: &str = "/etc/ld.so.cache";
const PRELOAD_FILE: &str = "/etc/ld.so.preload";

/// What differs between the loaders of glibc's releases and of distributions. It is read from the loader's strings.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct GlibcBuild {
    /// The second number of its version, such as the 36 of 2.36. Loaders from before 2.33 may not say.
    pub minor: Option<u32>,
    /// It knows the `glibc-hwcaps` subfolders, as 2.33 and later do, and Red Hat's 2.28.
    pub has_levels: bool,
    /// It calls the platform of newer Intel processors `haswell`, as 2.26 and later do.
    pub has_platforms: bool,
    /// It refuses a file that needs a higher `x86-64-vN` than the processor's.
    pub checks_levels: bool,
    /// The folders that it searches last. There is at least one, and each ends with a slash.
    pub default_folders: Vec<String>,
    /// It refuses to load a position-independent program as a library.
    pub refuses_programs: bool,
    /// It aborts if a symbol needs a version from a library that has no table of versions.
    pub asserts_versions: bool,
}

impl GlibcBuild {
    /// Recognizes glibc's loader by its bytes. Returns `None` for any other file, and also for a glibc that does not
    /// use the usual cache, as on Nix and Guix.
    pub fn recognize(loader: &[u8]) -> Option<Self> {
        let has = |text: &str| memmem::find(loader, text.as_bytes()).is_some();
        if loader.len() > limits::LOADER_BYTES || !has(&format!("\0{CACHE}\0")) || !has("LD_LIBRARY_PATH") {
            return None;
        }
        Some(Self {
            minor: find_minor_version(loader),
            has_levels: has("glibc-hwcaps"),
            has_platforms: has("haswell"),
            checks_levels: has("CPU ISA level is lower than required"),
            default_folders: find_default_folders(loader)?,
            refuses_programs: has("cannot dynamically load position-independent executable"),
            asserts_versions: has("version->filename == NULL") || has("version->filename == ((void *)0)"),
        })
    }

    /// Returns the value of `$LIB`: `lib/x86_64-linux-gnu` on Debian, `lib64` on Fedora, and `lib` on Arch.
    fn lib_token(&self) -> &str {
        let first = &self.default_folders[0];
        first.strip_prefix("/usr").unwrap_or(first).trim_matches('/')
    }
}

/// Finds the 36 in a string such as "ld.so (Debian GLIBC 2.36-9) stable release version 2.36."
fn find_minor_version(loader: &[u8]) -> Option<u32> {
    const LEAD: &[u8] = b" release version 2.";
    let rest = &loader[memmem::find(loader, LEAD)? + LEAD.len()..];
    text_of(rest.split(|byte| !byte.is_ascii_digit()).next()?).parse().ok()
}

/// Finds the default folders, which are the longest run of strings such as `/lib64/\0/usr/lib64/\0`.
fn find_default_folders(loader: &[u8]) -> Option<Vec<String>> {
    let is_folder = |text: &[u8]| {
        matches!(text, [b'/', .., b'/'])
            && text.iter().all(u8::is_ascii_graphic)
            && memmem::find(text, b"/lib").is_some()
    };
    let runs = memchr::memchr_iter(b'/', loader).map(|start| {
        let strings = loader[start..loader.len().min(start + limits::NAME_BYTES)].split(|byte| *byte == 0);
        strings.take_while(|text| is_folder(text)).map(text_of).collect::<Vec<_>>()
    });
    runs.max_by_key(|run| (run.len(), run.concat().len())).filter(|run| !run.is_empty())
}

/// glibc's loader, as it is set up for one process.
pub(super) struct Glibc {
    pub build: GlibcBuild,
    architecture: &'static Architecture,
    /// The program runs with raised privileges, so the loader ignores the variables and distrusts `$ORIGIN`.
    pub is_secure: bool,
    cache: LdCache,
    /// The value of `$PLATFORM`.
    platform: &'static str,
    /// The subfolders of `glibc-hwcaps` that it looks in, best first.
    levels: Vec<&'static str>,
    /// The names of the subfolders that glibc searched before 2.37, outermost first. They nest, as in `tls/haswell`.
    legacy_names: Vec<&'static str>,
    /// The bits that stand for those names in the cache.
    legacy_bits: u64,
    /// For each folder that has been searched, the result of [`Self::existing_subfolders`].
    subfolders: Memo<PathBuf, Arc<[PathBuf]>>,
}

impl Glibc {
    pub fn new(
        build: GlibcBuild,
        architecture: &'static Architecture,
        is_secure: bool,
        environment: &Environment,
    ) -> Self {
        let cpu = match architecture.name {
            "x86" => CpuFeatures { levels: Vec::new(), platform: Some("i686"), legacy: vec![("sse2", 0)] },
            "x86_64" if !build.has_platforms && !build.has_levels => CpuFeatures::default(),
            _ => environment.cpu.clone(),
        };
        let platform = cpu.platform.unwrap_or(architecture.name);
        let has_legacy_subfolders = build.minor.is_none_or(|minor| minor < 37);
        let (legacy_names, legacy_bits) =
            if has_legacy_subfolders { legacy_subfolders(platform, &cpu.legacy) } else { (Vec::new(), 0) };
        Self {
            levels: if build.has_levels { cpu.levels } else { Vec::new() },
            cache: files::read_whole(&*environment.system, Path::new(CACHE))
                .map(LdCache::parse)
                .unwrap_or_default(),
            subfolders: Memo::default(),
            build,
            architecture,
            is_secure,
            platform,
            legacy_names,
            legacy_bits,
        }
    }

    /// Lists the places to search, in order, when the file `by` asks for the library `name`.
    pub fn places(&self, environment: &Environment, files: &[Loaded], by: FileId, name: &[u8]) -> Vec<Place> {
        let mut places = Vec::new();
        let (asking, program) = (&files[by.0], &files[FileId::PROGRAM.0]);
        let runpath = asking.elf().and_then(|elf| elf.runpath.as_ref());
        if runpath.is_none() {
            for owner in ancestors_and_program(files, by) {
                if let Some(rpath) = owner.elf().and_then(|elf| elf.rpath.as_ref()) {
                    self.add_folders(&mut places, rpath, owner, Via::Rpath(owner.path.clone()));
                }
            }
        }
        if !self.is_secure {
            self.add_folders(&mut places, environment.variable("LD_LIBRARY_PATH"), program, Via::LibraryPath);
        }
        if let Some(runpath) = runpath {
            self.add_folders(&mut places, runpath, asking, Via::Runpath(asking.path.clone()));
        }
        let skips_defaults = asking.elf().is_some_and(|elf| elf.skips_default_folders);
        // `-z nodefaultlib` also rules out the cache, if the file that the cache gives is in a default folder.
        let skips_cache =
            skips_defaults && self.cached_path(name).is_some_and(|path| self.is_in_default_folder(&path));
        if !skips_cache {
            places.push(Place { path: CACHE.into(), via: Via::Cache });
        }
        if !skips_defaults {
            let folders = self.build.default_folders.iter().map(|folder| folder.trim_end_matches('/'));
            places.extend(folders.map(|folder| Place { path: folder.into(), via: Via::DefaultFolder }));
        }
        places
    }

    /// Adds the folders of a list such as `$ORIGIN/../lib:/opt/lib`, in which `$ORIGIN` is the folder of `owner`.
    fn add_folders(&self, places: &mut Vec<Place>, list: &[u8], owner: &Loaded, via: Via) {
        if list.is_empty() {
            return;
        }
        let separators: &[u8] = if via == Via::LibraryPath { b":;" } else { b":" };
        // Stop at one folder past the limit, which is enough for `Finder::search` to see that the limit is exceeded.
        let room = (limits::FOLDERS + 1).saturating_sub(places.len());
        for entry in list.split(|byte| separators.contains(byte)).take(room) {
            // An empty entry is the working folder.
            let folder =
                if entry.is_empty() { Some(b".".to_vec()) } else { self.expand_tokens(entry, owner) };
            places.extend(folder.map(|folder| Place { path: path_of(&folder), via: via.clone() }));
        }
    }

    /// Lists the files that the loader tries in one place.
    pub fn candidates(&self, environment: &Environment, place: &Place, name: &[u8]) -> Vec<PathBuf> {
        if place.via == Via::Cache {
            return self.cached_path(name).iter().map(|path| environment.absolute(path)).collect();
        }
        let folder = environment.absolute(&place.path);
        let folders = self
            .subfolders
            .get(folder.clone(), || self.existing_subfolders(&*environment.system, folder).into());
        folders.iter().map(|folder| folder.join(path_of(name))).collect()
    }

    /// Lists the subfolders for this processor in the order of `elf/dl-hwcaps.c`, which ends with the folder itself.
    fn existing_subfolders(&self, system: &dyn System, folder: PathBuf) -> Vec<PathBuf> {
        // A folder that cannot be looked into stays in the list, so that a report can say so.
        if system.closed_folder(&folder).is_some() {
            return vec![folder];
        }
        let levels = self.levels.iter().map(|level| folder.join("glibc-hwcaps").join(level));
        let mut existing = levels.filter(|folder| system.is_folder(folder)).collect();
        add_nested_folders(system, folder, &self.legacy_names, &mut existing);
        existing
    }

    fn cached_path(&self, name: &[u8]) -> Option<PathBuf> {
        let usable = UsableEntries {
            flags: self.architecture.cache_flags,
            levels: &self.levels,
            legacy_bits: self.legacy_bits,
        };
        self.cache.lookup(name, &usable).map(path_of)
    }

    /// Tells whether a path is under a default folder. Like glibc, it resolves `..` without looking at links.
    fn is_in_default_folder(&self, path: &Path) -> bool {
        let mut plain = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir && plain.pop() {
                continue;
            }
            plain.push(component);
        }
        self.build.default_folders.iter().any(|folder| plain.starts_with(folder))
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM` in a path from the file `owner`. Returns `None` if the loader drops
    /// the path, as it does with most uses of `$ORIGIN` in a program that has raised privileges.
    pub fn expand_tokens(&self, text: &[u8], owner: &Loaded) -> Option<Vec<u8>> {
        let values = [
            ("ORIGIN", bytes_of(owner.folder())),
            ("LIB", self.build.lib_token().as_bytes()),
            ("PLATFORM", self.platform.as_bytes()),
        ];
        let mut pieces = text.split(|byte| *byte == b'$');
        let mut expanded = pieces.next()?.to_vec();
        let mut must_be_in_default_folder = false;
        for piece in pieces {
            match values.iter().find_map(|(token, value)| Some((*token, value, strip_token(piece, token)?))) {
                Some((token, value, rest)) => {
                    // With raised privileges, `$ORIGIN` counts only as the whole first part of a path.
                    if self.is_secure && token == "ORIGIN" {
                        let is_whole_first_part = expanded.is_empty() && matches!(rest, [] | [b'/', ..]);
                        if !is_whole_first_part {
                            return None;
                        }
                        must_be_in_default_folder = owner.via == Via::Program;
                    }
                    expanded.extend([value, rest].concat());
                }
                None => expanded.extend([b"$", piece].concat()),
            }
        }
        if must_be_in_default_folder && !self.is_in_default_folder(&path_of(&expanded)) {
            return None;
        }
        Some(expanded)
    }

    /// Lists the libraries that are loaded before all others, each with the setting that names it.
    pub fn preloads(&self, environment: &Environment) -> Vec<(Vec<u8>, Via)> {
        let variable = if self.is_secure { &[] } else { environment.variable("LD_PRELOAD") };
        let in_variable = variable.split(|byte| b": ".contains(byte)).map(|name| (name, Via::Preload));
        let file = files::read_whole(&*environment.system, Path::new(PRELOAD_FILE)).unwrap_or_default();
        let uncommented =
            file.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b'#').next());
        let in_file = uncommented.flat_map(|line| line.split(|byte| b": \t".contains(byte)));
        let names = in_variable.chain(in_file.map(|name| (name, Via::PreloadFile)));
        names.filter(|(name, _)| !name.is_empty()).map(|(name, via)| (name.to_vec(), via)).collect()
    }
}

/// Returns the names of the subfolders that glibc searched before 2.37, outermost first, and their bits in the cache.
fn legacy_subfolders(platform: &'static str, features: &[(&'static str, u32)]) -> (Vec<&'static str>, u64) {
    const TLS_BIT: u64 = 1 << 63;
    /// These numbers are from `sysdeps/x86/dl-procinfo.h`.
    const PLATFORM_BITS: [(&str, u32); 3] = [("i586", 48), ("i686", 49), ("haswell", 50)];
    let names = ["tls", platform].into_iter().chain(features.iter().map(|(name, _)| *name));
    let platform_bit = PLATFORM_BITS.iter().find(|(name, _)| *name == platform);
    let bits = features.iter().chain(platform_bit).fold(TLS_BIT, |bits, (_, bit)| bits | 1 << bit);
    (names.collect(), bits)
}

/// Adds the existing subfolders that can be made by nesting some of `names` in order, and then `folder` itself. For
/// `tls` and `x86_64`, it tries `tls/x86_64`, `tls`, `x86_64` and the folder.
fn add_nested_folders(system: &dyn System, folder: PathBuf, names: &[&str], existing: &mut Vec<PathBuf>) {
    if system.is_folder(&folder) {
        for (index, name) in names.iter().enumerate() {
            add_nested_folders(system, folder.join(name), &names[index + 1..], existing);
        }
        existing.push(folder);
    }
}

/// Returns how many bytes of static thread-local storage `elf/dl-tls.c` keeps for later loads: 1664 by default.
pub(super) fn static_tls_room(environment: &Environment) -> u64 {
    const BYTES_PER_NAMESPACE: u64 = 288;
    let tunables = text_of(environment.variable("GLIBC_TUNABLES"));
    let tunable = |name: &str| {
        let value = tunables.rsplit(':').find_map(|setting| setting.strip_prefix(name))?;
        let number = match value.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => value.parse(),
        };
        number.ok().map(u64::from)
    };
    let namespaces = tunable("glibc.rtld.nns=").unwrap_or(4).clamp(1, 16);
    namespaces * BYTES_PER_NAMESPACE + tunable("glibc.rtld.optional_static_tls=").unwrap_or(512)
}

/// Returns what follows `TOKEN` or `{TOKEN}`, if `text` starts with one of them as a whole word.
fn strip_token<'a>(text: &'a [u8], token: &str) -> Option<&'a [u8]> {
    if let Some(inner) = text.strip_prefix(b"{") {
        return inner.strip_prefix(token.as_bytes())?.strip_prefix(b"}");
    }
    let rest = text.strip_prefix(token.as_bytes())?;
    rest.first().is_none_or(|next| !next.is_ascii_alphanumeric() && *next != b'_').then_some(rest)
}
