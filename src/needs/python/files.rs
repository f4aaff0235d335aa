//! Reads an environment's many small files, within limits and in parallel, and says why one cannot be read.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, iter, panic, thread};

use crate::model::Fix;
use crate::system::{FileKind, System};

/// The most bytes that `pyvenv.cfg`, a `.pth` file or a module's source may have. torch's `__init__.py` has 120 KiB.
pub(super) const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// The most bytes that a `RECORD` or `METADATA` may have. torch's `RECORD` has 1.3 MiB.
pub(super) const MAX_RECORD_BYTES: u64 = 64 << 20;

/// The most threads that one list is read with. More would only take cores from the driver, which starts meanwhile.
const MAX_THREADS: usize = 4;

/// Reads a module's source, or any other text of at most [`MAX_SOURCE_BYTES`].
pub(super) fn read_source(system: &dyn System, file: &Path) -> io::Result<String> {
    system.read_text(file, MAX_SOURCE_BYTES)
}

/// Returns the last part of a path. It is empty if there is none, or if it is not UTF-8.
pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Tells whether a file is named as a shared library: `a.so` and `liba.so.1.2` are, and `a.so.txt` is not.
pub(super) fn is_library(name: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so")
}

/// A file or folder that the user may not read. It is displayed as a clause that says so.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Forbidden(pub PathBuf);

impl Forbidden {
    /// Finds what keeps the user from reading `path`: either the path itself, or a folder on the way to it.
    pub fn on_way_to(system: &dyn System, path: &Path) -> Option<Self> {
        let is_denied = |error: &io::Error| error.kind() == ErrorKind::PermissionDenied;
        let attempt = match system.metadata(path).map(|metadata| metadata.kind) {
            // Listing a folder and entering it are two permissions.
            Ok(FileKind::Folder) => {
                system.check_listing(path).and_then(|()| system.metadata(&path.join(".")).map(drop))
            }
            Ok(FileKind::File) => system.open(path).map(drop),
            Err(error) if is_denied(&error) => return system.closed_folder(path).map(Self),
            _ => Ok(()),
        };
        attempt.err().filter(is_denied).map(|_| Self(path.to_owned()))
    }

    pub fn fix(&self) -> Fix {
        format!("Have the owner of {} let this user read it, or run as a user who may.", self.0.display())
            .into()
    }
}

impl fmt::Display for Forbidden {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "this user may not read {}", self.0.display())
    }
}

/// A file or folder that is there, and cannot be read. It is displayed as a clause that says why.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Unreadable {
    Forbidden(Forbidden),
    /// It is too large, it is not a regular file, or reading it failed.
    Failed {
        file: PathBuf,
        reason: String,
    },
}

impl Unreadable {
    /// Explains the `error` that opening or reading `file` gave. A file that does not exist is not unreadable.
    pub fn from_error(system: &dyn System, file: &Path, error: &io::Error) -> Option<Self> {
        if system.is_missing(file) {
            return None;
        }
        Some(match Forbidden::on_way_to(system, file) {
            Some(forbidden) => Self::Forbidden(forbidden),
            None => Self::Failed { file: file.to_owned(), reason: error.to_string() },
        })
    }

    pub fn fix(&self) -> Fix {
        match self {
            Self::Forbidden(forbidden) => forbidden.fix(),
            Self::Failed { .. } => "Reinstall the package that wrote it.".into(),
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Forbidden(forbidden) => forbidden.fmt(formatter),
            Self::Failed { file, reason } => write!(formatter, "{} cannot be read: {reason}", file.display()),
        }
    }
}

/// Applies `work` to each item, on several threads. The results keep the order of the items.
pub(super) fn map_in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let extra_threads = items.len().min(MAX_THREADS).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let drain_queue = || -> Vec<(usize, R)> {
        let next_item = || queue.lock().ok()?.next();
        iter::from_fn(next_item).map(|(position, item)| (position, work(item))).collect()
    };
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let threads: Vec<_> = (0..extra_threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain_queue).ok())
            .collect();
        let mut results = drain_queue();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
