//! The shared libraries of a package that has no recipe, and which of them are lost.

use std::path::{Path, PathBuf};

use crate::needs::python::distribution::Distribution;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::needs::python::metadata::Installed;
use crate::needs::python::module_files::{ModuleFile, is_spare};
use crate::needs::python::peek::{Condition, Peek};
use crate::needs::python::source::Reach;

/// Libraries of one package.
const FILES: usize = 20_000;
/// In the folders of a package that has no `RECORD`.
const ENTRIES: usize = 500_000;

/// Why it cannot be told whether a package uses a GPU.
pub(in crate::needs::python) enum Unjudged {
    /// Holds the file or folder that this user may not read.
    Forbidden(PathBuf),
    /// Holds the reason, which reads on from "since".
    Damaged(String),
}

impl Unjudged {
    fn of(file: &Path, reason: String) -> Self {
        files::forbidden_part(file).map_or(Self::Damaged(reason), Self::Forbidden)
    }
}

pub(super) fn is_module(path: &Path) -> bool {
    let name = files::name_of(path);
    name.contains(".cpython-") || name.contains(".abi3.") || !name.starts_with("lib")
}

pub(super) fn stem(path: &Path) -> &str {
    files::name_of(path).split('.').next().unwrap_or_default()
}

/// The folder that holds the package's modules, and its shared libraries.
pub(super) fn libraries(
    installation: &Installation,
    package: &Distribution,
) -> Result<(PathBuf, Vec<PathBuf>), Unjudged> {
    let rows = package.record(".so").map_err(|reason| Unjudged::of(&package.info.join("RECORD"), reason))?;
    let (site, found) = match rows.filter(|rows| !rows.is_empty() || !package.is_editable()) {
        Some(rows) => {
            let inside =
                rows.into_iter().filter(|row| files::is_library(&row.path) && !row.path.starts_with(".."));
            (package.site.clone(), inside.take(FILES + 1).map(|row| package.site.join(row.path)).collect())
        }
        None => search_folders(installation, package)?,
    };
    if found.len() > FILES {
        return Err(Unjudged::Damaged(format!("it has more than the limit of {FILES} libraries")));
    }
    Ok((site, found))
}

/// As [`libraries`], for a package whose files are not recorded.
fn search_folders(
    installation: &Installation,
    package: &Distribution,
) -> Result<(PathBuf, Vec<PathBuf>), Unjudged> {
    let top_level = package.top_level();
    let site = top_level.iter().find_map(|name| installation.site_of(name)).unwrap_or(&package.site);
    let is_top_level = |name: &String| top_level.iter().any(|module| module == stem(name.as_ref()));
    let roots = files::names_in(site).into_iter().filter(is_top_level).map(|name| site.join(name));
    let mut found = Vec::new();
    for (count, entry) in roots.flat_map(walkdir::WalkDir::new).enumerate() {
        if count == ENTRIES {
            return Err(Unjudged::Damaged(format!(
                "its folders have more than the limit of {ENTRIES} files"
            )));
        }
        match entry {
            Ok(entry) => {
                found.extend(Some(entry.into_path()).filter(|path| files::is_library(files::name_of(path))))
            }
            Err(error) => {
                // Python does without its caches, which root often writes for itself alone.
                let folder = error.path().filter(|folder| !folder.ends_with("__pycache__"));
                if let Some(part) = folder.and_then(files::forbidden_part) {
                    return Err(Unjudged::Forbidden(part));
                }
            }
        }
    }
    Ok((site.to_owned(), found))
}

/// The name of the module that this interpreter would import from the file, as a path.
fn module_in(installation: &Installation, site: &Path, file: &Path) -> Option<String> {
    let row = Installed { path: file.strip_prefix(site).ok()?.to_str()?.to_owned(), size: None };
    Some(ModuleFile::of(row, &installation.interpreter)?.module)
}

/// The libraries that are deleted or cannot be read, apart from those that no program would miss.
pub(super) fn lost_libraries<'a>(
    installation: &Installation,
    package: &Distribution,
    site: &Path,
    peeked: &'a [(PathBuf, Peek)],
) -> Vec<&'a Path> {
    let is_lost = |(path, file): &&(PathBuf, Peek)| match file.condition {
        Condition::Sound => false,
        // conda moves files into other packages after the `RECORD` is written.
        Condition::Gone if package.is_from_conda() => false,
        Condition::Gone | Condition::Unreadable => {
            let is_for_this_python = !is_module(path) || module_in(installation, site, path).is_some();
            is_for_this_python && !is_spare(&path.strip_prefix(site).unwrap_or(path).to_string_lossy())
        }
    };
    peeked.iter().filter(is_lost).map(|(path, _)| path.as_path()).collect()
}

/// For a package with no sign of a GPU: the first of its `lost` libraries that may have been that sign. People
/// delete optional files on purpose, so a deleted one counts only if it is needed.
pub(super) fn hidden_by_damage(
    installation: &Installation,
    package: &Distribution,
    site: &Path,
    peeked: &[(PathBuf, Peek)],
    lost: &[&Path],
) -> Option<Unjudged> {
    if let Some(file) = lost.iter().find(|file| !files::is_gone(file)) {
        return Some(Unjudged::of(file, format!("{} is cut short or damaged", file.display())));
    }
    let reach = Reach::of(site, &package.top_level());
    let is_needed = |file: &&&Path| match module_in(installation, site, file) {
        Some(module) => reach.modules.contains(&module) && !site.join(format!("{module}.py")).exists(),
        None => peeked.iter().any(|(_, other)| other.needed.iter().any(|name| name == files::name_of(file))),
    };
    let file = lost.iter().find(is_needed)?;
    Some(Unjudged::Damaged(format!("{} has been deleted", file.display())))
}
