//! The files that hold rules are read through a loader, so that a caller can supply them or refuse them.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::text::open_input;

/// Where profiles come from, and the files of requirements that they name.
pub(crate) trait FileLoader {
    /// Opens a profile, or a file of requirements.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;
    /// A path that is equal for every route to one file.
    fn identity(&self, path: &Path) -> PathBuf;
    /// Lists the files in the same folder as the given one, for a format that refers to them without their names.
    fn beside(&self, _: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Loads this machine's files. Unlike the files that are judged, a profile may be a pipe.
pub(crate) struct Disk;

impl FileLoader for Disk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(open_input(path)?))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }

    fn beside(&self, path: &Path) -> Vec<PathBuf> {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
    }
}
