//! Where a loader looks, and which setting sends it there.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    /// The file that the process starts from.
    Program,
    /// The dynamic loader itself. With musl it is also the C library.
    Interpreter,
    /// It was asked for by its path.
    Path,
    /// A tag of this file.
    Rpath(PathBuf),
    Runpath(PathBuf),
    /// `LD_LIBRARY_PATH`
    LibraryPath,
    /// `LD_PRELOAD`
    Preload,
    /// `/etc/ld.so.preload`
    PreloadFile,
    /// `/etc/ld.so.cache`
    Cache,
    /// musl's list of folders, in this file.
    PathFile(PathBuf),
    /// Built into the loader, or one of Windows's own.
    DefaultFolder,
    /// Only in a `Need`: the file itself says how it first came.
    AlreadyLoaded,
    /// Declared in `Environment::provided`. There is no file.
    Provided,
    /// One that the caller offered in a search for a good copy.
    ExtraFolder,

    // The rest are Windows's.
    ApiSet,
    /// A side-by-side assembly that a manifest names.
    Manifest,
    KnownDll,
    ProgramFolder,
    /// The folder of the DLL that is being loaded.
    LibraryFolder,
    /// `AddDllDirectory`, or Python's `os.add_dll_directory`.
    AddedFolder,
    WorkingFolder,
    /// `PATH`
    PathVariable,
}

impl Via {
    /// Whether the system's installation decides this, and not the program or its user.
    pub fn is_system(&self) -> bool {
        matches!(self, Self::Cache | Self::PathFile(_) | Self::DefaultFolder | Self::KnownDll | Self::ApiSet)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// A folder, which may be relative to the working folder. For [`Via::Cache`] it is the cache.
    pub path: PathBuf,
    pub via: Via,
}

/// The file that a name led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub name: String,
    pub path: PathBuf,
    pub via: Via,
    /// The whole search for that name, including the places that the loader did not get to.
    pub search: Vec<Place>,
}

/// A library that opens, and has the versions or symbols that were missed. Its own needs are not checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GoodCopy {
    pub path: PathBuf,
    /// Any but [`Via::ExtraFolder`] means that the loader would get here if nothing came first.
    pub via: Via,
}
