//! Where musl's loader looks for a library, after `ldso/dynlink.c`.

use std::path::Path;

use memchr::memmem;

use super::environment::{Environment, bytes_of, path_of, text_of};
use super::limits;
use super::loaded::{FileId, Loaded, ancestors};
use super::place::{Place, Via};
use super::problem::Flaw;
use super::reader;

pub(super) struct Musl {
    /// The program is setuid or setgid.
    pub secure: bool,
    system: Vec<Place>,
}

impl Musl {
    /// `path` is the interpreter as the program names it, and `loader` its bytes.
    pub fn recognize(loader: &[u8], path: &Path, secure: bool, environment: &Environment) -> Option<Self> {
        memmem::find(loader, b"musl libc")?;
        let name = reader::string(loader, memmem::find(loader, b"/etc/ld-musl-")? as u64 + 1)?;
        // The list lies beside the loader's folder, so that a whole installation can move.
        let prefix = path.ancestors().nth(2).filter(|_| path.has_root()).unwrap_or(Path::new("/"));
        let file = environment.system_path(prefix.join(text_of(name)));
        let (list, via) = match reader::whole(&file) {
            Err(Flaw::Absent) => (b"/lib:/usr/local/lib:/usr/lib".to_vec(), Via::DefaultFolder),
            list => (list.unwrap_or_default(), Via::PathFile(file)),
        };
        let folders = entries(&list).map(|folder| environment.system_path(path_of(folder)));
        Some(Self { secure, system: folders.map(|path| Place { path, via: via.clone() }).collect() })
    }

    /// The variable comes first, and both tags are inherited.
    pub fn places(&self, environment: &Environment, files: &[Loaded], by: Option<FileId>) -> Vec<Place> {
        let mut places = Vec::new();
        let mut add = |list: &[u8], via: Via| {
            places.extend(entries(list).map(|folder| Place { path: path_of(folder), via: via.clone() }));
        };
        add(self.variable(environment, "LD_LIBRARY_PATH"), Via::LibraryPath);
        for owner in by.into_iter().flat_map(|by| ancestors(files, by)).map(|file| &files[file.0]) {
            let (tag, via) = match owner.elf().map(|elf| (&elf.runpath, &elf.rpath)) {
                Some((Some(runpath), _)) => (runpath, Via::Runpath(owner.path.clone())),
                Some((_, Some(rpath))) => (rpath, Via::Rpath(owner.path.clone())),
                _ => continue,
            };
            add(&self.expand(tag, owner).unwrap_or_default(), via);
        }
        places.extend(self.system.iter().cloned());
        places
    }

    /// Any `$` but `$ORIGIN` makes musl drop the whole tag.
    fn expand(&self, tag: &[u8], owner: &Loaded) -> Option<Vec<u8>> {
        let mut pieces = tag.split(|byte| *byte == b'$');
        let mut expanded = pieces.next()?.to_vec();
        for piece in pieces {
            let rest = piece.strip_prefix(b"ORIGIN").or_else(|| piece.strip_prefix(b"{ORIGIN}"));
            let rest = rest.filter(|_| !(self.secure && owner.via == Via::Program))?;
            expanded.extend([bytes_of(owner.folder()), rest].concat());
        }
        Some(expanded)
    }

    pub fn preloads(&self, environment: &Environment) -> Vec<(Vec<u8>, Via)> {
        let names = self.variable(environment, "LD_PRELOAD").split(|b| *b == b':' || b.is_ascii_whitespace());
        names.filter(|name| !name.is_empty()).map(|name| (name.to_vec(), Via::Preload)).collect()
    }

    fn variable<'a>(&self, environment: &'a Environment, name: &str) -> &'a [u8] {
        if self.secure { &[] } else { environment.variable(name) }
    }
}

fn entries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b":\n".contains(byte)).filter(|entry| !entry.is_empty()).take(limits::FOLDERS + 1)
}

/// The libraries that musl's one file stands for, whatever follows the dot.
pub(super) fn is_built_in(name: &[u8]) -> bool {
    let names = ["libc.", "libpthread.", "librt.", "libm.", "libdl.", "libutil.", "libxnet."];
    names.iter().any(|own| name.starts_with(own.as_bytes()))
}
