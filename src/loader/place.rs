//! Where a loader looks for a library, and which setting sends it there.

use std::path::PathBuf;

/// The setting or rule through which a file comes into a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Via {
    /// It is the file that the process starts from.
    Program,
    /// It is the dynamic loader itself. With musl that is also the C library.
    Interpreter,
    /// It was asked for by its path.
    Path,
    /// The RPATH of a file. Holds the path of that file.
    Rpath(PathBuf),
    /// The RUNPATH of a file. Holds the path of that file.
    Runpath(PathBuf),
    /// The variable `LD_LIBRARY_PATH`.
    LibraryPath,
    /// The variable `LD_PRELOAD`.
    Preload,
    /// The file `/etc/ld.so.preload`.
    PreloadFile,
    /// The file `/etc/ld.so.cache`.
    Cache,
    /// The file in which musl keeps its list of folders. Holds the path of that file.
    PathFile(PathBuf),
    /// A folder that is built into the loader, or one of the folders of Windows.
    DefaultFolder,
    /// The process had the file already. This is only ever the result of a search. A loaded file keeps the `Via`
    /// by which it first came.
    AlreadyLoaded,
    /// The library is declared in `Environment::provided`, and there is no file.
    Provided,
    /// A folder that the caller offered in the search for a [`GoodCopy`].
    ExtraFolder,

    // The rest are Windows's.
    /// The map from names such as `api-ms-win-crt-heap-l1-1-0.dll` to the system's DLLs.
    ApiSet,
    /// A side-by-side assembly that a manifest names.
    Manifest,
    /// The registry's list of DLLs that always come from the system's folder.
    KnownDll,
    ProgramFolder,
    /// The folder of the DLL that is being loaded.
    LibraryFolder,
    /// A folder that was given to `AddDllDirectory`, or to Python's `os.add_dll_directory`.
    AddedFolder,
    WorkingFolder,
    /// The variable `PATH`.
    PathVariable,
}

impl Via {
    /// Tells whether the system's installation decides this, and not the program or its user.
    pub fn is_system(&self) -> bool {
        matches!(self, Self::Cache | Self::PathFile(_) | Self::DefaultFolder | Self::KnownDll | Self::ApiSet)
    }
}

/// One step in the search for a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    /// The folder to look in, which may be relative to the working folder. For [`Via::Cache`] it is the cache itself.
    pub path: PathBuf,
    pub via: Via,
}

/// The file that the name of a library led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub name: String,
    pub path: PathBuf,
    pub via: Via,
    /// The whole search for that name, including the places that the loader did not get to.
    pub search: Vec<Place>,
}

/// Another copy of a library, which opens and has the versions or symbols that were missed. Whether its own
/// dependencies load is not checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GoodCopy {
    pub path: PathBuf,
    /// The setting that leads to the copy. Unless it is [`Via::ExtraFolder`], the loader would take the copy if no
    /// other file came first.
    pub via: Via,
}
