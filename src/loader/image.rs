//! A program or library of either format. Each is read once, however many processes load it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::elf::Elf;
use super::machine::Machine;
use super::pe::Pe;
use super::problem::Flaw;
use super::reader::{self, Reader, Result};

pub(super) enum Image {
    Elf(Box<Elf>),
    Pe(Pe),
}

impl Image {
    pub fn read(path: &Path) -> Result<Self> {
        let file = Reader::open(path)?;
        match file.start()? {
            [0x7f, b'E', b'L', b'F', ..] => Ok(Self::Elf(Box::new(Elf::read(file)?))),
            [b'M', b'Z', ..] => Ok(Self::Pe(Pe::read(file)?)),
            [] => Err(Flaw::Damaged("is empty".into())),
            start if start.starts_with(b"version https://git-lfs") => {
                Err(Flaw::Damaged("is a Git LFS pointer, not the file itself".into()))
            }
            _ => Err(Flaw::Damaged("is not a program or a shared library".into())),
        }
    }

    pub fn machine(&self) -> &'static Machine {
        match self {
            Self::Elf(elf) => elf.machine,
            Self::Pe(pe) => pe.machine,
        }
    }

    pub fn elf(&self) -> Option<&Elf> {
        if let Self::Elf(elf) = self { Some(elf) } else { None }
    }

    pub fn pe(&self) -> Option<&Pe> {
        if let Self::Pe(pe) = self { Some(pe) } else { None }
    }
}

/// All paths to one file give the same `Arc`, which is how a loader knows a file that it already has.
#[derive(Default)]
pub(super) struct Images(Memo<Identity, Result<Arc<Image>>>);

impl Images {
    pub fn get(&self, path: &Path) -> Result<Arc<Image>> {
        let identity = identity(path).map_err(|error| reader::unopenable(path, &error))?;
        self.0.get(identity, || Image::read(path).map(Arc::new))
    }
}

#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = std::path::PathBuf;

#[cfg(unix)]
fn identity(path: &Path) -> std::io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> std::io::Result<Identity> {
    path.canonicalize()
}

/// Answers from the file system, shared by the clones of a process.
pub(super) struct Memo<K, V>(Mutex<BTreeMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, find: impl FnOnce() -> V) -> V {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(find).clone()
    }
}
