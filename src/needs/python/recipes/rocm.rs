//! Steps that several recipes share for ROCm builds.

use std::path::PathBuf;

use regex::Captures;

use super::apis::ROCM;
use super::upstream_texts::rocm_sdk as text;
use crate::loader::Load;
use crate::model::Problem;
use crate::needs::python::files;
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::text::Glob;

/// Ends the import of a ROCm build as unknown, for a package whose recipe knows only its CUDA build. `first_extension`
/// is the module that any build of the package imports first, which is still checked.
pub(super) fn end_as_unknown(import: &mut Import<'_>, first_extension: Option<&str>) -> ImportResult {
    import.gpu_use = GpuUse::Through(ROCM);
    if let Some(module) = first_extension {
        import.load_extension(module)?;
    }
    Err(import.unknown("opens ROCm's libraries as it runs, and gpugate's recipe does not follow that"))
}

/// Loads ROCm from wheels, as AMD's own builds do. `init_source` is the package's `_rocm_init.py`. It has the package
/// `rocm_sdk` preload libraries by short names, which `rocm_sdk/_dist_info.py` maps to files.
pub(super) fn preload_sdk(import: &mut Import<'_>, init_source: &str) -> ImportResult {
    let list = text::preloaded_names().captures(init_source).ok_or_else(|| unfamiliar_code(import))?;
    let site = import.installation.site_of("rocm_sdk").ok_or_else(|| not_installed(import, "rocm_sdk"))?;
    let table = files::read_source(import.system(), &site.join("rocm_sdk/_dist_info.py")).unwrap_or_default();
    let entries: Vec<Captures> = text::library_entry().captures_iter(&table).collect();
    for name in regex!(r"(?-u)[\w-]+").find_iter(&list["names"]) {
        let entry = entries
            .iter()
            .find(|entry| entry["name"] == *name.as_str())
            .ok_or_else(|| unfamiliar_code(import))?;
        import.load(&Load { global: true, ..Load::new(find_library(import, entry)?) })?;
    }
    Ok(())
}

/// Finds the file that an entry of `_dist_info.py` stands for.
fn find_library(import: &Import<'_>, entry: &Captures) -> ImportResult<PathBuf> {
    let package = format!("_rocm_sdk_{}", &entry["package"]);
    let folder = match &folders_of_package(import, &package)[..] {
        [] => return Err(not_installed(import, &package)),
        [only] => only.join(entry.name("folder").map_or("lib", |folder| folder.as_str())),
        _ => return Err(import.unknown(&format!("picks one of several {package} packages by the GPU"))),
    };
    let pattern = Glob::new(&entry["pattern"]);
    match import.system().names_in(&folder).into_iter().find(|name| pattern.matches(name)) {
        Some(name) => Ok(folder.join(name)),
        None => Err(not_installed(import, &folder.join(&entry["pattern"]).to_string_lossy())),
    }
}

/// Lists a package's folders in the first site that has any. Their names may go on with a family of GPUs, as
/// `_rocm_sdk_libraries_gfx110X_all` does.
fn folders_of_package(import: &Import<'_>, package: &str) -> Vec<PathBuf> {
    let system = import.system();
    let folders_in = |site: &PathBuf| -> Vec<PathBuf> {
        let names = system.names_in(site).into_iter().filter(|name| name.starts_with(package));
        names.map(|name| site.join(name)).filter(|path| system.is_folder(path)).collect()
    };
    import
        .installation
        .search_path
        .folders
        .iter()
        .map(folders_in)
        .find(|folders| !folders.is_empty())
        .unwrap_or_default()
}

fn unfamiliar_code(import: &Import<'_>) -> Box<Problem> {
    import.unknown("loads ROCm from wheels through code that gpugate does not follow")
}

fn not_installed(import: &Import<'_>, part_of_sdk: &str) -> Box<Problem> {
    let message = format!("{} loads ROCm from wheels, and {part_of_sdk} is not installed", import.title());
    import.missing(
        message,
        format!("Install `rocm[libraries]` from the index that {} came from.", import.title()).into(),
    )
}
