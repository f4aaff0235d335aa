//! Lists the shared libraries of a package that has no recipe, and finds those that are deleted or damaged.

use std::path::{Path, PathBuf};

use crate::needs::python::distribution::Distribution;
use crate::needs::python::files::{self, Forbidden};
use crate::needs::python::installation::Installation;
use crate::needs::python::library_summary::{Condition, LibrarySummary};
use crate::needs::python::metadata::RecordRow;
use crate::needs::python::module_files::{ModuleFile, is_dispensable};
use crate::needs::python::source::ReachedModules;
use crate::system::{FolderWalk, System};

/// The most libraries that one package may have.
const MAX_LIBRARIES: usize = 20_000;

/// The most files and folders that are searched for a package that has no `RECORD`.
const MAX_SEARCHED_ENTRIES: usize = 500_000;

/// Why it cannot be told whether a package uses a GPU.
pub(in crate::needs::python) enum Unjudgeable {
    Forbidden(Forbidden),
    /// Its files are damaged, or there are too many. Holds the reason, as a clause that can follow "since".
    Damaged(String),
}

impl Unjudgeable {
    /// Blames the permissions on the way to an unreadable `file` if they are at fault, and otherwise gives `reason`.
    fn of_unreadable(system: &dyn System, file: &Path, reason: String) -> Self {
        Forbidden::on_way_to(system, file).map_or(Self::Damaged(reason), Self::Forbidden)
    }
}

/// A shared library of a package. It may be an extension module.
#[derive(Clone)]
pub(super) struct Library {
    pub path: PathBuf,
    pub summary: LibrarySummary,
    /// It is deleted or cannot be read, and a program may miss it.
    pub is_lost: bool,
}

impl Library {
    pub fn name(&self) -> &str {
        files::name_of(&self.path)
    }

    /// Tells whether it is named as an extension module, and not as an ordinary library.
    pub fn is_extension(&self) -> bool {
        let name = self.name();
        name.contains(".cpython-") || name.contains(".abi3.") || !name.starts_with("lib")
    }

    /// Returns its path without any suffix, which for an extension is the absolute path of its module.
    pub fn module_path(&self) -> PathBuf {
        self.path.with_file_name(stem_of(self.name()))
    }
}

/// All the shared libraries of one package.
pub(super) struct PackageLibraries {
    /// The folder that holds the package's modules.
    pub site: PathBuf,
    pub libraries: Vec<Library>,
}

impl PackageLibraries {
    /// Finds a package's libraries in its `RECORD`, or else in its folders, and reads the headers of each.
    pub fn read(installation: &Installation, package: &Distribution) -> Result<Self, Unjudgeable> {
        let system = package.system();
        let rows = package
            .read_record(".so")
            .map_err(|reason| Unjudgeable::of_unreadable(system, &package.info.join("RECORD"), reason))?;
        // The `RECORD` of an editable install does not list the project's files.
        let (site, paths) = match rows.filter(|rows| !rows.is_empty() || !package.is_editable()) {
            Some(rows) => {
                let in_site =
                    rows.iter().filter(|row| files::is_library(&row.path) && !row.path.starts_with(".."));
                (
                    package.site.clone(),
                    in_site.take(MAX_LIBRARIES + 1).map(|row| package.path_of(row)).collect(),
                )
            }
            None => search_folders(installation, package)?,
        };
        if paths.len() > MAX_LIBRARIES {
            return Err(Unjudgeable::Damaged(format!(
                "it has more than the limit of {MAX_LIBRARIES} libraries"
            )));
        }
        let read_library = |path: PathBuf| {
            let library = Library { summary: LibrarySummary::read(system, &path), path, is_lost: false };
            Library { is_lost: is_lost(installation, package, &site, &library), ..library }
        };
        let libraries = paths.into_iter().map(read_library).collect();
        Ok(Self { site, libraries })
    }

    /// The libraries that were installed, and are now missing or damaged.
    pub fn lost(&self) -> impl Iterator<Item = &Library> {
        self.libraries.iter().filter(|library| library.is_lost)
    }

    /// Finds a lost library that may have been the only sign that the package uses a GPU.
    /// People delete optional files on purpose, so a deleted one counts only if the package needs it.
    pub fn damage_that_may_hide_gpu_use(
        &self,
        installation: &Installation,
        package: &Distribution,
    ) -> Option<Unjudgeable> {
        let system = package.system();
        if let Some(Library { path, .. }) =
            self.lost().find(|library| library.summary.condition == Condition::Unreadable)
        {
            return Some(Unjudgeable::of_unreadable(
                system,
                path,
                format!("{} is cut short or damaged", path.display()),
            ));
        }
        let reached = ReachedModules::from_packages(system, &self.site, &package.top_level_modules());
        let is_needed = |deleted: &&Library| match imported_name(installation, &self.site, &deleted.path) {
            Some(module) => {
                reached.modules.contains(&module) && !system.exists(&self.site.join(format!("{module}.py")))
            }
            None => self
                .libraries
                .iter()
                .flat_map(|other| &other.summary.linked_names)
                .any(|name| name == deleted.name()),
        };
        let deleted = self.lost().find(is_needed)?;
        Some(Unjudgeable::Damaged(format!("{} has been deleted", deleted.path.display())))
    }
}

/// Returns a file's name up to its first dot.
fn stem_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// Searches the folders of a package whose files are not recorded. Returns its site, and the paths of its libraries.
fn search_folders(
    installation: &Installation,
    package: &Distribution,
) -> Result<(PathBuf, Vec<PathBuf>), Unjudgeable> {
    let system = package.system();
    let modules = package.top_level_modules();
    let site = modules.iter().find_map(|module| installation.site_of(module)).unwrap_or(&package.site);
    let starts =
        system.names_in(site).into_iter().filter(|name| modules.iter().any(|module| module == stem_of(name)));
    let mut found = Vec::new();
    for (count, entry) in starts.flat_map(|name| FolderWalk::new(system, &site.join(name))).enumerate() {
        if count == MAX_SEARCHED_ENTRIES {
            return Err(Unjudgeable::Damaged(format!(
                "its folders have more than the limit of {MAX_SEARCHED_ENTRIES} files"
            )));
        }
        match entry {
            Ok(entry) if files::is_library(files::name_of(&entry.path)) => found.push(entry.path),
            Ok(_) => {}
            // Python does without its caches, which root often writes for itself alone.
            Err(error) if error.path.ends_with("__pycache__") => {}
            Err(error) => {
                if let Some(forbidden) = Forbidden::on_way_to(system, &error.path) {
                    return Err(Unjudgeable::Forbidden(forbidden));
                }
            }
        }
    }
    Ok((site.to_owned(), found))
}

/// Returns the name of the module that this interpreter would import from a file, as a path such as `a/b`.
fn imported_name(installation: &Installation, site: &Path, file: &Path) -> Option<String> {
    let row = RecordRow { path: file.strip_prefix(site).ok()?.to_str()?.to_owned(), size: None };
    Some(ModuleFile::of(row, &installation.interpreter)?.module)
}

/// Tells whether a library is deleted or cannot be read, and is not among those that no program would miss.
fn is_lost(installation: &Installation, package: &Distribution, site: &Path, library: &Library) -> bool {
    match library.summary.condition {
        Condition::Sound => false,
        // conda moves files into other packages after the `RECORD` is written.
        Condition::Missing if package.is_from_conda() => false,
        Condition::Missing | Condition::Unreadable => {
            let path = &library.path;
            let is_for_this_python =
                !library.is_extension() || imported_name(installation, site, path).is_some();
            is_for_this_python && !is_dispensable(&path.strip_prefix(site).unwrap_or(path).to_string_lossy())
        }
    }
}
