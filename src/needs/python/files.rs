//! Reading an environment's small files, within limits.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::text::read_text;

/// `pyvenv.cfg`, a `.pth` file or a module's source. torch's `__init__.py` has 120 KiB.
pub(super) const SOURCE_BYTES: u64 = 4 << 20;
/// A `RECORD` or `METADATA`. torch's `RECORD` has 1.3 MiB.
pub(super) const RECORD_BYTES: u64 = 64 << 20;

pub(super) fn text(path: &Path, limit: u64) -> io::Result<String> {
    read_text(open(path, limit)?)
}

pub(super) fn bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path, limit)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn is_over(path: &Path, limit: u64) -> bool {
    path.metadata().is_ok_and(|own| own.len() > limit)
}

fn open(path: &Path, limit: u64) -> io::Result<impl Read> {
    // Opening a named pipe would wait for ever.
    let kind = path.metadata()?;
    if !kind.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if kind.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(File::open(path)?.take(limit))
}

/// Whether a path certainly leads to nothing. One that is in a folder which cannot be read may well exist.
pub(super) fn is_gone(path: &Path) -> bool {
    path.metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// The path itself, or the folder on the way to it, that this user may not read.
pub(super) fn forbidden_part(path: &Path) -> Option<PathBuf> {
    let attempt = match path.metadata() {
        // Listing a folder and entering it are two permissions.
        Ok(kind) if kind.is_dir() => path.read_dir().and_then(|_| path.join(".").metadata()).map(drop),
        Ok(kind) if kind.is_file() => File::open(path).map(drop),
        other => other.map(drop),
    };
    attempt.err().filter(|error| error.kind() == ErrorKind::PermissionDenied)?;
    path.ancestors().find(|part| part.symlink_metadata().is_ok()).map(Path::to_owned)
}

pub(super) fn forbidden_sentence(part: &Path) -> String {
    format!("this user may not read {}", part.display())
}

/// A file or folder that is there, and cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Unread {
    /// Holds the [`forbidden_part`].
    Forbidden(PathBuf),
    /// Holds the file and the reason.
    Failed(PathBuf, String),
}

impl Unread {
    /// `None` if the file can be read within the limit, or does not exist.
    pub fn of(file: &Path, limit: u64) -> Option<Self> {
        let error = open(file, limit).err().filter(|_| !is_gone(file))?;
        Some(
            forbidden_part(file)
                .map_or_else(|| Self::Failed(file.to_owned(), error.to_string()), Self::Forbidden),
        )
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Forbidden(part) => formatter.write_str(&forbidden_sentence(part)),
            Self::Failed(file, reason) => write!(formatter, "{} cannot be read: {reason}", file.display()),
        }
    }
}

/// The sorted names in a folder; none if it cannot be listed, as for Python.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// `a.so` and `liba.so.1.2`, but not `a.so.txt`.
pub(super) fn is_library(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so")
}
