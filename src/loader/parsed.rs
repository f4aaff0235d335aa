//! What has been read of a program or library of either format. Each is read once, however many processes load it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::architecture::Architecture;
use super::elf::Elf;
use super::failure::Flaw;
use super::files;
use super::pe::Pe;
use crate::system::{FileIdentity, System};

/// All that a loader needs to know of a program or shared library.
pub(super) enum ParsedFile {
    Elf(Box<Elf>),
    Pe(Pe),
}

impl ParsedFile {
    pub fn read(system: &dyn System, path: &Path) -> Result<Self, Flaw> {
        let file = files::open(system, path)?;
        match &files::read_start(&file)?[..] {
            [0x7f, b'E', b'L', b'F', ..] => Ok(Self::Elf(Box::new(Elf::read(file.region())?))),
            [b'M', b'Z', ..] => Ok(Self::Pe(Pe::read(file.region())?)),
            [] => Err(Flaw::Damaged("is empty".into())),
            start if start.starts_with(b"version https://git-lfs") => {
                Err(Flaw::Damaged("is a Git LFS pointer, not the file itself".into()))
            }
            _ => Err(Flaw::Damaged("is not a program or a shared library".into())),
        }
    }

    pub fn architecture(&self) -> &'static Architecture {
        match self {
            Self::Elf(elf) => elf.architecture,
            Self::Pe(pe) => pe.architecture,
        }
    }

    pub fn elf(&self) -> Option<&Elf> {
        if let Self::Elf(elf) = self { Some(elf) } else { None }
    }

    pub fn pe(&self) -> Option<&Pe> {
        if let Self::Pe(pe) = self { Some(pe) } else { None }
    }
}

/// The files of one system that have been read. All paths to one file give the same `Arc`, which is how a loader knows
/// a file that it already has.
#[derive(Default)]
pub(super) struct ParsedFiles(Memo<FileIdentity, Result<Arc<ParsedFile>, Flaw>>);

impl ParsedFiles {
    pub fn get(&self, system: &dyn System, path: &Path) -> Result<Arc<ParsedFile>, Flaw> {
        let identity =
            system.file_identity(path).map_err(|error| files::flaw_of_opening(system, path, &error))?;
        self.0.get(identity, || ParsedFile::read(system, path).map(Arc::new))
    }
}

/// Remembers answers from the file system. The clones of a process share it.
pub(super) struct Memo<K, V>(Mutex<BTreeMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    /// Returns the answer for `key`, and calls `find` for it only the first time.
    pub fn get(&self, key: K, find: impl FnOnce() -> V) -> V {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(find).clone()
    }
}
