//! How much the model reads. Each limit is many times what the largest frameworks need.

/// Files in one process, and libraries that one file names.
pub(crate) const FILES: usize = 4096;
/// Folders in the search for one library.
pub(crate) const FOLDERS: usize = 4096;
/// Bytes in an RPATH or RUNPATH.
pub(crate) const SEARCH_PATH_BYTES: usize = 1 << 20;
/// Problems after which one load, which has failed by then, looks for no more libraries.
pub(crate) const PROBLEMS: usize = 256;
/// Bytes in glibc's loader, which has about 200 KiB.
pub(crate) const LOADER_BYTES: usize = 8 << 20;
/// Bytes in one table of a file, or in `ld.so.cache`.
pub(crate) const TABLE_BYTES: u64 = 128 << 20;
/// Bytes in the name of a library, a version or a Windows symbol: Linux's `PATH_MAX`.
pub(crate) const NAME_BYTES: usize = 4096;
/// Symbols in one bucket of a hash table. Linkers aim for a handful.
pub(crate) const HASH_CHAIN: usize = 4096;
/// Version nodes that one file defines or needs.
pub(crate) const VERSIONS: usize = 4096;
/// Symbols that a Windows file imports or exports. Exports are numbered in 16 bits.
pub(crate) const PE_SYMBOLS: usize = 1 << 18;
