//! What the recipes share about ROCm builds.

use std::path::PathBuf;

use super::recipe::ROCM;
use crate::loader::Load;
use crate::model::{Problem, cause};
use crate::needs::python::files;
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::remedy::Remedy;
use crate::text::Glob;

/// For a package whose recipe knows only its CUDA build. `module` is what any build of it imports first.
pub(super) fn unfollowed(import: &mut Import<'_>, module: Option<&str>) -> Step {
    import.purpose = Purpose::Gpu(ROCM);
    module.map(|module| import.module(module)).transpose()?;
    Err(import.unknown("opens ROCm's libraries as it runs, and gpugate's recipe does not follow that"))
}

/// AMD's own builds take ROCm from wheels: their `_rocm_init.py` has `rocm_sdk` preload libraries by short
/// names, which its `_dist_info.py` maps to files.
pub(super) fn preload_sdk(import: &mut Import<'_>, init: &str) -> Step {
    let unfamiliar = |import: &Import<'_>| {
        import.unknown("loads ROCm from wheels through code that gpugate does not follow")
    };
    let Some(list) = regex!(r"preload_shortnames *= *\[([^\]]*)\]").captures(init) else {
        return Err(unfamiliar(import));
    };
    let Some(site) = import.installation.site_of("rocm_sdk") else { return Err(lacks(import, "rocm_sdk")) };
    let table = files::text(&site.join("rocm_sdk/_dist_info.py"), files::SOURCE_BYTES).unwrap_or_default();
    let entry = regex!(
        r#"(?-u)LibraryEntry\(\s*"([\w-]+)",\s*"(\w+)",\s*"([!#-~]*)",\s*"[!#-~]*"(?:,\s*(?:posix_relpath=)?"([!#-~]+)")?"#
    );
    let entries = Vec::from_iter(entry.captures_iter(&table));
    for name in regex!(r"(?-u)[\w-]+").find_iter(&list[1]) {
        let Some(entry) = entries.iter().find(|entry| entry[1] == *name.as_str()) else {
            return Err(unfamiliar(import));
        };
        let package = format!("_rocm_sdk_{}", &entry[2]);
        let folder = match &packages_named(import, &package)[..] {
            [] => return Err(lacks(import, &package)),
            [only] => only.join(entry.get(4).map_or("lib", |own| own.as_str())),
            _ => return Err(import.unknown(&format!("picks one of several {package} packages by the GPU"))),
        };
        let pattern = Glob::new(&entry[3]);
        let Some(file) = files::names_in(&folder).into_iter().filter(|file| pattern.matches(file)).min()
        else {
            return Err(lacks(import, &folder.join(&entry[3]).to_string_lossy()));
        };
        import.open(&Load { global: true, ..Load::new(folder.join(file)) })?;
    }
    Ok(())
}

/// A package's name may go on with a family of GPUs.
fn packages_named(import: &Import<'_>, start: &str) -> Vec<PathBuf> {
    let in_site = |site: &PathBuf| {
        let names = files::names_in(site).into_iter().filter(|name| name.starts_with(start));
        Vec::from_iter(names.map(|name| site.join(name)).filter(|path| path.is_dir()))
    };
    import.installation.path.folders.iter().map(in_site).find(|found| !found.is_empty()).unwrap_or_default()
}

fn lacks(import: &Import<'_>, what: &str) -> Box<Problem> {
    let message = format!("{} loads ROCm from wheels, and {what} is not installed", import.title());
    let hint = format!("Install `rocm[libraries]` from the index that {} came from.", import.title());
    Box::new(import.mismatch(message, &Remedy::Advice(hint)).with_cause(cause::PACKAGE_MISSING))
}
