//! Reading an environment's small files, within limits.

use std::fs::File;
use std::io::{self, Read};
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
