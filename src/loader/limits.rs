//! How much the model reads. Each limit is many times what the largest frameworks need.

use super::failure::Flaw;
use crate::binary::MappedFile;

/// The most files in one process, and the most libraries that one file names.
pub(super) const FILES: usize = 4096;

/// The most folders in the search for one library.
pub(super) const FOLDERS: usize = 4096;

/// The most bytes in an RPATH or RUNPATH.
pub(super) const SEARCH_PATH_BYTES: usize = 1 << 20;

/// The number of failures after which one load looks for no more libraries.
pub(super) const FAILURES: usize = 256;

/// The most bytes in glibc's loader, which has about 200 KiB.
pub(super) const LOADER_BYTES: usize = 8 << 20;

/// The most bytes in one table of a file, or in `ld.so.cache`.
pub(super) const TABLE_BYTES: u64 = MappedFile::MAX_TABLE;

/// The most bytes in the name of a library, a version or a Windows symbol.
pub(super) const NAME_BYTES: usize = MappedFile::MAX_NAME;

/// The most symbols in one bucket of a hash table. Linkers aim for a handful.
pub(super) const HASH_CHAIN: usize = 4096;

/// The most versions that one file defines or needs.
pub(super) const VERSIONS: usize = 4096;

/// The most symbols that a Windows file imports or exports. Exports are numbered in 16 bits.
pub(super) const PE_SYMBOLS: usize = 1 << 18;

/// Returns the name as it is, or fails if it is longer than [`NAME_BYTES`].
pub(super) fn check_name(name: &[u8]) -> Result<&[u8], Flaw> {
    if name.len() > NAME_BYTES {
        return Err(Flaw::long_name(NAME_BYTES));
    }
    Ok(name)
}

/// Fails if `len` bytes are more than one table may have.
pub(super) fn check_table_len(len: u64) -> Result<(), Flaw> {
    if len > TABLE_BYTES {
        return Err(Flaw::large_table(TABLE_BYTES));
    }
    Ok(())
}
