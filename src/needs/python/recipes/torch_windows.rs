//! Replays how PyTorch loads its DLLs on Windows, which is `_load_dll_libraries` in its `__init__.py`.
//!
//! That explains the import's errors 126, for a DLL that is not found, and 127, for one that lacks a function. Error
//! 1114 comes from the code that a DLL runs as it loads, and cannot be foreseen.

use std::path::{Path, PathBuf};

use super::upstream_texts::torch as text;
use crate::loader::{FailureKind, Load, LoadFailure};
use crate::model::Problem;
use crate::needs::python::import::{Import, ImportResult};
use crate::text::Glob;

/// The DLLs of the Visual C++ runtime that torch loads first. It only prints a message if that fails.
const RUNTIME_DLLS: [&str; 3] = ["vcruntime140.dll", "msvcp140.dll", "vcruntime140_1.dll"];

/// How the names of all the DLLs start that Microsoft's installer of that runtime brings.
const REDISTRIBUTABLE_DLLS: [&str; 4] = ["vcruntime140", "msvcp140", "vcomp140", "concrt140"];

/// Loads torch's DLLs and then its extension module. `source` is that of `__init__.py`.
pub(super) fn load_dlls(import: &mut Import<'_>, source: &str) -> ImportResult {
    // The parts are joined one by one, so that messages show the path with backslashes throughout.
    let own_folder: PathBuf = import.require_file("torch/lib")?.components().collect();
    let mut folders = added_folders(import, &own_folder);
    if source.contains(text::USES_PATHFINDER) {
        preload_with_pathfinder(import, &mut folders)?;
    }
    let load = |name: &Path| Load { dll_folders: Some(folders.clone()), ..Load::new(name) };
    for name in RUNTIME_DLLS {
        _ = import.try_load(&load(name.as_ref()))?;
    }
    if text::loads_every_dll().is_match(source) {
        for dll in files_matching(import, &own_folder, "*.dll") {
            load_or_search_path(import, &load(&dll), &folders)?;
        }
    }
    let extension = import.require_extension("torch/_C")?;
    import.try_load(&load(&extension))?.map_err(|failure| explain(import, &failure))?;
    Ok(())
}

/// Lists the folders that torch gives to `os.add_dll_directory`, in its order.
fn added_folders(import: &Import<'_>, own_folder: &Path) -> Vec<PathBuf> {
    let (installation, interpreter) = (import.installation, &import.installation.interpreter);
    let variable = |name: &str| installation.variable(name).map(PathBuf::from);
    let prefix = interpreter.venv.as_ref().map_or(&interpreter.base_prefix, |venv| &venv.prefix);
    let user_base = variable("PYTHONUSERBASE").or_else(|| Some(variable("APPDATA")?.join("Python")));
    let prefixes = [prefix, &interpreter.base_prefix].into_iter().chain(&user_base);
    let mut folders = vec![own_folder.to_owned()];
    folders.extend(prefixes.map(|prefix| prefix.join("Library").join("bin")));
    folders.push(prefix.join("bin"));

    let lacks = |pattern| folders.iter().all(|folder| files_matching(import, folder, pattern).is_empty());
    let (lacks_nvtx, lacks_runtime) = (lacks("nvToolsExt64_1.dll"), lacks("cudart64*.dll"));
    let program_files = variable("PROGRAMFILES").unwrap_or_else(|| r"C:\Program Files".into());
    if lacks_nvtx {
        let usual = || program_files.join("NVIDIA Corporation").join("NvToolsExt");
        folders.push(variable("NVTOOLSEXT_PATH").unwrap_or_else(usual).join("bin").join("x64"));
    }
    if let Some(version) = import.api().and_then(|api| api.version.as_ref()).filter(|_| lacks_runtime) {
        let usual =
            || program_files.join("NVIDIA GPU Computing Toolkit").join("CUDA").join(format!("v{version}"));
        folders.push(
            variable(&format!("CUDA_PATH_V{}", version.replace('.', "_"))).unwrap_or_else(usual).join("bin"),
        );
    }
    folders.dedup();
    folders.retain(|folder| import.system().is_folder(folder));
    folders
}

/// Preloads the toolkit's DLLs where cuda-pathfinder is installed, and adds their folders to `folders` as it does. It
/// looks in NVIDIA's wheels, then along `PATH`, then in the toolkit. torch only warns of a DLL that this does not load.
fn preload_with_pathfinder(import: &mut Import<'_>, folders: &mut Vec<PathBuf>) -> ImportResult {
    let installation = import.installation;
    if import.api().is_none() || installation.distribution("cuda-pathfinder").is_none() {
        return Ok(());
    }
    let mut places = Vec::new();
    for wheel in installation
        .search_path
        .folders
        .iter()
        .flat_map(|site| files_matching(import, &site.join("nvidia"), "*"))
    {
        places.extend([wheel.join("bin").join("x86_64"), wheel.join("bin")]);
    }
    places.extend(installation.variable("PATH").unwrap_or_default().split(';').map(PathBuf::from));
    for toolkit in
        ["CUDA_HOME", "CUDA_PATH"].iter().filter_map(|name| installation.variable(name)).map(Path::new)
    {
        places.extend([toolkit.join("bin").join("x64"), toolkit.join("bin")]);
    }
    let dlls: Vec<PathBuf> = places.iter().flat_map(|place| files_matching(import, place, "*.dll")).collect();
    for pattern in text::PATHFINDER_DLLS.map(Glob::new) {
        let is_wanted =
            |dll: &&PathBuf| dll.file_name().is_some_and(|name| pattern.matches(&name.to_string_lossy()));
        let Some(dll) = dlls.iter().find(is_wanted) else { continue };
        folders.extend(dll.parent().map(Path::to_owned));
        _ = import.try_load(&Load { dll_folders: Some(folders.clone()), ..Load::new(dll) })?;
    }
    Ok(())
}

/// Loads one of torch's own DLLs. If something is not found, torch puts its `folders` in front of `PATH`, and tries
/// again with the search that programs have.
fn load_or_search_path(import: &mut Import<'_>, load: &Load, folders: &[PathBuf]) -> ImportResult {
    let result = match import.try_load(load)? {
        Err(LoadFailure { kind: FailureKind::LibraryMissing { .. }, .. }) => {
            import.try_load(&Load { before_path: folders.to_vec(), ..Load::new(&load.name) })?
        }
        result => result,
    };
    result.map(drop).map_err(|failure| explain(import, &failure))
}

/// Explains a failure with the number that Windows gives it, since that is all that Python's own error says.
fn explain(import: &Import<'_>, failure: &LoadFailure) -> Box<Problem> {
    let (number, dll) = match &failure.kind {
        FailureKind::LibraryMissing { name, .. } => (126, name.to_lowercase()),
        FailureKind::SymbolsMissing { found: Some(found), .. } => (127, found.name.to_lowercase()),
        _ => return import.explain(failure),
    };
    let mut problem = import.explain(failure);
    problem.message += &format!(" (Windows error {number})");
    let is_systems = failure.found().is_none_or(|found| found.via.is_system());
    if is_systems && REDISTRIBUTABLE_DLLS.iter().any(|start| dll.starts_with(start)) {
        problem.fix = Some("Install the latest Microsoft Visual C++ Redistributable.".into());
    } else if is_systems && dll.starts_with("libomp140") {
        // Only Visual Studio has this DLL. torch 2.4.0 links it and does not bring it.
        problem.fix = Some(import.installation.install_with(&["--upgrade"], "torch"));
    }
    problem
}

/// Lists the entries of a folder whose names match a pattern.
fn files_matching(import: &Import<'_>, folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let (pattern, names) = (Glob::new(pattern), import.system().names_in(folder));
    names.iter().filter(|name| pattern.matches(name)).map(|name| folder.join(name)).collect()
}
