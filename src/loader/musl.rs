//! Where musl's loader looks for a library. It follows musl's `ldso/dynlink.c`.

use std::path::Path;

use memchr::memmem;

use super::environment::{Environment, bytes_of, path_of, text_of};
use super::failure::Flaw;
use super::loaded::{FileId, Loaded, ancestors};
use super::place::{Place, Via};
use super::{files, limits};
use crate::binary::string_at;

/// musl's loader, as it is set up for one process.
pub(super) struct Musl {
    /// The program runs with raised privileges, so the loader ignores the variables and the program's `$ORIGIN`.
    pub is_secure: bool,
    /// The folders that it searches last.
    system_places: Vec<Place>,
}

impl Musl {
    /// Recognizes musl's loader by its bytes, and reads its list of folders, such as `/etc/ld-musl-x86_64.path`.
    /// `path` is the loader's path as the program names it.
    pub fn recognize(loader: &[u8], path: &Path, is_secure: bool, environment: &Environment) -> Option<Self> {
        memmem::find(loader, b"musl libc")?;
        let list_name_offset = memmem::find(loader, b"/etc/ld-musl-")? as u64;
        // The leading slash is skipped, to get a relative path.
        let list_name = string_at(loader, list_name_offset + 1)?;
        // The loader `PREFIX/lib/ld-musl-*` reads its list from `PREFIX/etc`, so that a whole installation can move.
        let prefix = path.ancestors().nth(2).filter(|_| path.has_root()).unwrap_or(Path::new("/"));
        let list_path = prefix.join(text_of(list_name));
        let (list, via) = match files::read_whole(&*environment.system, &list_path) {
            Err(Flaw::Absent) => (b"/lib:/usr/local/lib:/usr/lib".to_vec(), Via::DefaultFolder),
            list => (list.unwrap_or_default(), Via::PathFile(list_path)),
        };
        let places = split_folders(&list)
            .map(|folder| Place { path: environment.absolute(path_of(folder)), via: via.clone() });
        Some(Self { is_secure, system_places: places.collect() })
    }

    /// Lists the places to search, in order, when the file `by` asks for a library. Unlike glibc, musl puts the
    /// variable first, and a library inherits both the RPATH and the RUNPATH of those that brought it in.
    pub fn places(&self, environment: &Environment, files: &[Loaded], by: Option<FileId>) -> Vec<Place> {
        let mut places = Vec::new();
        let mut add = |list: &[u8], via: Via| {
            places
                .extend(split_folders(list).map(|folder| Place { path: path_of(folder), via: via.clone() }));
        };
        add(self.variable(environment, "LD_LIBRARY_PATH"), Via::LibraryPath);
        for owner in by.into_iter().flat_map(|by| ancestors(files, by)).map(|file| &files[file.0]) {
            let (tag, via) = match owner.elf().map(|elf| (&elf.runpath, &elf.rpath)) {
                Some((Some(runpath), _)) => (runpath, Via::Runpath(owner.path.clone())),
                Some((_, Some(rpath))) => (rpath, Via::Rpath(owner.path.clone())),
                _ => continue,
            };
            add(&self.expand_origin(tag, owner).unwrap_or_default(), via);
        }
        places.extend(self.system_places.iter().cloned());
        places
    }

    /// Replaces `$ORIGIN` in a tag of the file `owner`. Any other `$` makes musl drop the whole tag.
    fn expand_origin(&self, tag: &[u8], owner: &Loaded) -> Option<Vec<u8>> {
        let mut pieces = tag.split(|byte| *byte == b'$');
        let mut expanded = pieces.next()?.to_vec();
        for piece in pieces {
            let rest = piece.strip_prefix(b"ORIGIN").or_else(|| piece.strip_prefix(b"{ORIGIN}"))?;
            if self.is_secure && owner.via == Via::Program {
                return None;
            }
            expanded.extend([bytes_of(owner.folder()), rest].concat());
        }
        Some(expanded)
    }

    /// Lists the libraries that are loaded before all others, each with the setting that names it.
    pub fn preloads(&self, environment: &Environment) -> Vec<(Vec<u8>, Via)> {
        let names = self
            .variable(environment, "LD_PRELOAD")
            .split(|byte| *byte == b':' || byte.is_ascii_whitespace());
        names.filter(|name| !name.is_empty()).map(|name| (name.to_vec(), Via::Preload)).collect()
    }

    /// Returns a variable's value, or nothing if the loader ignores the variables.
    fn variable<'a>(&self, environment: &'a Environment, name: &str) -> &'a [u8] {
        if self.is_secure { &[] } else { environment.variable(name) }
    }
}

/// Splits a list of folders. It stops at one past the limit, which is enough for `Finder::search` to see the excess.
fn split_folders(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b":\n".contains(byte)).filter(|entry| !entry.is_empty()).take(limits::FOLDERS + 1)
}

/// Tells whether a library, such as `libm.so.6`, is built into musl's single file. Only the name up to its first dot
/// counts.
pub(super) fn is_built_in(name: &[u8]) -> bool {
    let prefixes = ["libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet."];
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}
