//! Opens the files that a loader reads, and says what is wrong with one that cannot be opened.

use std::io::{self, Read};
use std::path::Path;

use super::failure::Flaw;
use super::limits;
use crate::binary::{BufferedFile, MappedFile};
use crate::system::{FileKind, System};

pub(super) fn open(system: &dyn System, path: &Path) -> Result<BufferedFile, Flaw> {
    BufferedFile::open(system, path)
        .map(BufferedFile::for_clustered_reads)
        .map_err(|error| flaw_of_opening(system, path, &error))
}

/// Reads a file's first bytes, which are enough to tell its format.
pub(super) fn read_start(file: &BufferedFile) -> Result<Vec<u8>, Flaw> {
    file.region().up_to(0, 64).map_err(|_| Flaw::damaged("header"))
}

/// Reads a whole file, unless it is larger than [`limits::TABLE_BYTES`].
pub(super) fn read_whole(system: &dyn System, path: &Path) -> Result<Vec<u8>, Flaw> {
    let to_flaw = |error| flaw_of_opening(system, path, &error);
    let file = system.open(path).map_err(to_flaw)?;
    let len = file.len;
    limits::check_table_len(len)?;
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes).map_err(to_flaw)?;
    Ok(bytes)
}

/// Fails if a loader would crash on touching a part of the file that is missing.
pub(super) fn check_length(file: &MappedFile) -> Result<(), Flaw> {
    if file.is_cut_short() {
        return Err(Flaw::CutShort { len: file.bytes.len });
    }
    Ok(())
}

/// Explains the error that came of opening `path`.
pub(super) fn flaw_of_opening(system: &dyn System, path: &Path, error: &io::Error) -> Flaw {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Flaw::Absent,
        io::ErrorKind::PermissionDenied => {
            system.closed_folder(path).map_or(Flaw::Forbidden, Flaw::InClosedFolder)
        }
        _ => match system.metadata(path).map(|metadata| metadata.kind) {
            Ok(FileKind::Folder) => Flaw::Refused("is a folder"),
            Ok(FileKind::Special) => Flaw::Refused("is not a regular file"),
            _ => Flaw::Unopenable(format!("cannot be opened: {error}")),
        },
    }
}
