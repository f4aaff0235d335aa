//! The OpenCL drivers that the loader would load, and how to make it load just one.
//!
//! OpenCL calls a driver an *ICD*. On Linux, each is registered by an `.icd` file that holds its library's name.

use std::env;
use std::path::{Path, PathBuf};

use crate::backend::opencl::evidence::{Icd, IcdEvidence, UNREGISTERED_DRIVERS};
use crate::backend::probe::{SoFar, Variables};
use crate::system::{System, ThisMachine};
use crate::worker::Loaded;

/// The most drivers that are listed. Each may get a child process.
const MAX_DRIVERS: usize = 64;
/// The most bytes that are read of an `.icd` file.
const MAX_FILE_BYTES: u64 = 4096;
/// A path that cannot exist, for a loader that is to load nothing.
pub(super) const NO_LIBRARY: &str = "/dev/null/none";

/// Records how this machine registers its drivers. `platforms` is how many the loader listed, if it survived.
pub(super) fn gather_evidence(
    root: &Path,
    platforms: Option<usize>,
    so_far: SoFar<'_, IcdEvidence>,
) -> IcdEvidence {
    let mut evidence = IcdEvidence::default();
    if cfg!(target_os = "linux") {
        evidence.icds = Some(list_drivers(&ThisMachine, root));
        evidence.icd_vendors_is_file =
            env::var_os("OCL_ICD_VENDORS").is_some_and(|path| Path::new(&path).is_file());
        if let Some(platforms) = platforms {
            try_libraries(&mut evidence, platforms, so_far);
        }
    }
    evidence
}

/// Loads libraries to find the drivers that are installed but not registered, and those that are registered but
/// broken. The loader skips a broken driver in silence, and loading it again gives the reason.
fn try_libraries(evidence: &mut IcdEvidence, platform_count: usize, so_far: SoFar<'_, IcdEvidence>) {
    let mut icds = evidence.icds.clone().unwrap_or_default();
    for (library, _) in UNREGISTERED_DRIVERS {
        let stem = library.split('.').next().unwrap_or(library);
        // Loading a library may crash or hang, so what is known is sent first.
        so_far(evidence);
        if !icds.iter().any(|icd| icd.library.contains(stem)) && Loaded::open(library).is_ok() {
            evidence.opencl_libraries.push(library.to_owned());
        }
    }
    // With fewer platforms than registered drivers, some driver may have failed to load.
    if platform_count < icds.len() {
        for index in 0..icds.len() {
            so_far(evidence);
            let icd = &mut icds[index];
            icd.problem = icd.problem.take().or_else(|| Loaded::open(&icd.library).err());
            evidence.icds = Some(icds.clone());
        }
    }
}

/// Lists the drivers that a system registers. Gives `None` where drivers are not registered in files, and so
/// cannot be loaded singly either.
pub(in crate::backend::opencl) fn registered_drivers(system: &dyn System) -> Option<Vec<Icd>> {
    (system.os() == "linux").then(|| list_drivers(system, Path::new("/")))
}

/// Lists the drivers by the rules of both loaders, ocl-icd and that of Khronos. `root` is the folder that holds `etc`.
///
/// For ocl-icd, `OCL_ICD_VENDORS` may be a folder, an `.icd` file or a library, and outranks `OPENCL_VENDOR_PATH`.
/// The Khronos loader adds the libraries of `OCL_ICD_FILENAMES`.
fn list_drivers(system: &dyn System, root: &Path) -> Vec<Icd> {
    let variable = |name| system.variable(name).filter(|value| !value.is_empty());
    let folder =
        variable("OPENCL_VENDOR_PATH").map_or_else(|| root.join("etc/OpenCL/vendors"), PathBuf::from);
    let without_file = |library: PathBuf| Icd { library: library.display().to_string(), ..Icd::default() };
    let mut drivers = match variable("OCL_ICD_VENDORS").map(PathBuf::from) {
        None => read_folder(system, &folder),
        Some(path) if system.is_folder(&path) => read_folder(system, &path),
        Some(path) if is_icd_file(&path) => {
            let in_folder = folder.join(&path);
            vec![read_icd_file(system, if system.exists(&in_folder) { &in_folder } else { &path })]
        }
        Some(library) => vec![without_file(library)],
    };
    if let Some(libraries) = variable("OCL_ICD_FILENAMES") {
        drivers.extend(env::split_paths(&libraries).map(without_file));
    }
    drivers.truncate(MAX_DRIVERS);
    drivers
}

/// Returns the variables under which either loader loads `library` and nothing else.
pub(super) fn load_only(library: &str) -> Variables {
    // An empty value would mean the default folder.
    let library = if library.is_empty() { NO_LIBRARY } else { library };
    vec![("OCL_ICD_VENDORS", library.to_owned()), ("OCL_ICD_FILENAMES", library.to_owned())]
}

fn is_icd_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

fn read_folder(system: &dyn System, folder: &Path) -> Vec<Icd> {
    let entries = system.list_folder(folder).unwrap_or_default();
    let mut files: Vec<PathBuf> =
        entries.iter().map(|entry| folder.join(&entry.name)).filter(|path| is_icd_file(path)).collect();
    files.sort();
    files.iter().take(MAX_DRIVERS).map(|file| read_icd_file(system, file)).collect()
}

/// Reads a file with one line, such as `libnvidia-opencl.so.1`.
fn read_icd_file(system: &dyn System, file: &Path) -> Icd {
    let bytes = system.read_start(file, MAX_FILE_BYTES).ok();
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    // The loaders drop a final line feed and nothing else, so a carriage return stays in the name.
    let library = text.split(['\n', '\0']).next().unwrap_or("").to_owned();
    let problem = if bytes.is_none() {
        Some("the file cannot be read")
    } else if library.is_empty() {
        Some("the file is empty")
    } else if library.ends_with('\r') {
        Some("its line ends in CRLF, and the loader takes the CR for part of the name")
    } else {
        None
    };
    Icd { file: Some(file.display().to_string()), library, problem: problem.map(str::to_owned) }
}
