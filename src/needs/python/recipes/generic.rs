//! Works out a recipe for a package that gpugate does not know.
//!
//! The headers of its libraries show whether it uses a GPU, and which files Python would open. Its source shows which of
//! those the import is certain to reach, and so which have to load.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::apis::{CUDA, ROCM, api_among, api_of, is_vendor_library};
use super::generic_libraries::{Library, PackageLibraries, Unjudgeable};
use super::generic_source::PackageSource;
use super::{nvidia, placeholders, torch_extensions};
use crate::loader::{FailureKind, Load, LoadFailure, Loaded};
use crate::model::{Impact, Problem};
use crate::needs::python::checks::Check;
use crate::needs::python::distribution::Distribution;
use crate::needs::python::files::MAX_SOURCE_BYTES;
use crate::needs::python::import::{Api, Import, ImportResult};
use crate::needs::python::installation::Installation;
use crate::needs::python::library_summary::LibrarySummary;
use crate::needs::python::module_files::is_dispensable;
use crate::needs::python::source::MAX_MODULES;
use crate::packages::normalize_name;
use crate::system::System;
use crate::text::Glob;

/// Patterns for the packages that are judged only if they are named. They hold libraries for other packages to load, or
/// open the driver only when they are called.
const SUPPLIERS: [&str; 9] = [
    "nvidia-*",
    "cuda-*",
    "cutensor*",
    "*triton*",
    "rocm*",
    "intel-*",
    "mkl*",
    "onemkl*",
    "torch-c-dlpack-ext",
];

/// The most libraries that a package is taken to preload for one of its files.
const MAX_PRELOADS: usize = 32;

/// What the files of a package without a recipe say about its import.
pub(in crate::needs::python) struct GenericRecipe {
    pub package: Distribution,
    /// The folder that holds the package's modules.
    pub site: PathBuf,
    /// Its libraries are judged in a process that has imported torch.
    pub extends_torch: bool,
    /// Whether one of its libraries uses a GPU or torch. It is false only for a package that the user named.
    pub uses_gpu: bool,
    /// The modules at the top of the site that it installs, apart from its tests, examples and the like.
    pub top_level_modules: Vec<String>,
    /// The libraries that Python, or the package's own code, opens. The loader finds the others through these.
    entry_points: Vec<Library>,
    all_libraries: Vec<Library>,
    source: PackageSource,
    /// The names of its libraries for torch, if the package works without torch.
    optional_for_torch: BTreeSet<String>,
}

impl GenericRecipe {
    /// Works out the recipe for a package. One that the user has not named has none unless it uses a GPU. The error is for
    /// damage that hides whether it does.
    pub fn for_package(
        installation: &Installation,
        package: &Distribution,
        is_named: bool,
    ) -> Result<Option<Self>, Unjudgeable> {
        if !is_named && SUPPLIERS.iter().any(|pattern| Glob::new(pattern).matches(&package.name)) {
            return Ok(None);
        }
        let found = PackageLibraries::read(installation, package)?;
        let libraries = &found.libraries;
        let mut gpu_library_names: BTreeSet<&str> = libraries
            .iter()
            .filter(|library| uses_gpu_directly(library, is_named))
            .map(Library::name)
            .collect();
        let has_lost_libraries = found.lost().next().is_some();
        if has_lost_libraries {
            // A lost library was installed, and is now missing or damaged. What it linked cannot be read, so other
            // signs have to show that this is a GPU package.
            if !is_named && gpu_library_names.is_empty() && !has_other_signs_of_gpu(package, libraries) {
                return match found.damage_that_may_hide_gpu_use(installation, package) {
                    Some(damage) => Err(damage),
                    None => Ok(None),
                };
            }
            gpu_library_names.extend(found.lost().map(Library::name));
        }
        add_indirect_users(&mut gpu_library_names, libraries);

        if !is_named && gpu_library_names.is_empty() {
            return Ok(None);
        }
        let mut top_level_modules = package.top_level_modules();
        top_level_modules.retain(|name| !is_dispensable(name));
        let source = PackageSource::read(package.system(), &found.site, &top_level_modules);

        let has_torch = installation.distribution("torch").is_some();
        let optional_for_torch = find_optional_libraries_for_torch(package, &found, &source);
        if uses_gpu_without(&optional_for_torch, libraries, is_named) {
            // A part for torch may not tie a package that uses a GPU by itself to torch.
            gpu_library_names.retain(|name| !optional_for_torch.contains(*name));
        } else if !has_torch && !optional_for_torch.is_empty() {
            // That part is its only use of a GPU, and no program can load it here.
            gpu_library_names.clear();
        }
        let uses_gpu = !gpu_library_names.is_empty();
        let is_relevant = |library: &Library| {
            if uses_gpu {
                gpu_library_names.contains(library.name())
            } else {
                is_named && !optional_for_torch.contains(library.name())
            }
        };
        let entry_points = find_entry_points(libraries, is_relevant);
        if !is_named && entry_points.is_empty() {
            return Ok(None);
        }
        let extends_torch = libraries.iter().any(|library| links_torch(library) && is_relevant(library))
            || (has_lost_libraries && always_requires(package, "torch") && has_torch);
        Ok(Some(Self {
            package: package.clone(),
            site: found.site,
            extends_torch,
            uses_gpu,
            top_level_modules,
            entry_points,
            all_libraries: found.libraries,
            source,
            optional_for_torch,
        }))
    }

    /// Picks the modules that a program would import it by. Packages also install scripts for their own build, and
    /// optional extensions, at the top of the site, and those need not import.
    ///
    /// It takes the modules that are named like the package, as `cudf` is for `cudf-cu13`. Failing those it takes the
    /// ones that hold an entry point, and failing those all that exist.
    pub fn main_modules(&self, system: &dyn System) -> Vec<&str> {
        let holds_entry_point = |module: &&str| {
            self.entry_points.iter().any(|library| library.module_path().starts_with(self.site.join(module)))
        };
        let exists = |module: &&str| {
            holds_entry_point(module)
                || system.is_folder(&self.site.join(module))
                || system.is_file(&self.site.join(format!("{module}.py")))
        };
        let is_named_like_package = |module: &&str| {
            format!("{}-", self.package.name).starts_with(&format!("{}-", normalize_name(module)))
        };
        let existing: Vec<&str> = self.top_level_modules.iter().map(String::as_str).filter(exists).collect();
        let named_alike: Vec<&str> = existing.iter().copied().filter(is_named_like_package).collect();
        let with_entry_points: Vec<&str> = existing.iter().copied().filter(holds_entry_point).collect();
        [named_alike, with_entry_points].into_iter().find(|modules| !modules.is_empty()).unwrap_or(existing)
    }

    /// Replays the import by loading each entry point, and decides what it means if some do not load.
    pub fn replay(&self, import: &mut Import<'_>) -> ImportResult {
        placeholders::doubt_empty_dependencies(import);
        let needed = self.entry_points.iter().filter(|library| !self.is_optional(library));
        import.gpu_use = api_among(needed.flat_map(|library| library.summary.linked_names.clone())).into();

        let (mut loaded, mut failed) = (Vec::new(), Vec::new());
        for library in &self.entry_points {
            if self.is_reached(library) && is_passed_over(import, library)? {
                continue;
            }
            match self.load_with_preloads(import, &library.path)? {
                Ok(()) => loaded.push(library),
                Err(failure) => failed.push((library, failure)),
            }
        }
        self.mark_optional_code(import, &loaded);
        if import.api().is_none() {
            import.gpu_use = api_of_loaded_files(import, &self.all_libraries).into();
        }

        // Of variants such as `core6.so` and `core7.so`, a package picks the one that loads.
        let has_loaded_variant =
            |library: &Library| loaded.iter().any(|other| without_digits(other) == without_digits(library));
        failed.retain(|(library, _)| self.is_reached(library) || !has_loaded_variant(library));
        // The failure to report is the first in a library that the import reaches, then the first in one that is not
        // optional, and then the first of all.
        let gravest =
            failed.iter().min_by_key(|(library, _)| (!self.is_reached(library), self.is_optional(library)));
        let Some((library, failure)) = gravest else {
            if self.extends_torch {
                torch_extensions::warn_of_unmet_requirement(import);
            }
            return Ok(());
        };
        let is_for_other_torch = self.extends_torch && torch_extensions::is_built_for_other_torch(failure);
        // The package cannot do without a library that its import reaches. Unless it is prepared for the failure, it
        // cannot work either if none of its libraries loads, or if it was built for another torch.
        let is_needed = self.is_reached(library)
            || (!self.is_optional(library) && (loaded.is_empty() || is_for_other_torch));
        self.report_failure(import, failure, is_needed)
    }

    /// Tells whether the import is certain to reach a library as a module.
    fn is_reached(&self, library: &Library) -> bool {
        self.source.reaches(&self.site, library)
    }

    /// Tells whether the package is made to work without a library. It loads it in a `try`, or only torch's users load it,
    /// or it is for a single release of torch.
    fn is_optional(&self, library: &Library) -> bool {
        self.optional_for_torch.contains(library.name())
            || self.source.guards(&self.site, library)
            || self.is_variant_for_one_torch(library)
    }

    /// Tells whether a library is one of several that are each named for a release of torch, as `libops_torch28.so` and
    /// `libops_torch29.so` are. The package picks by that name, so it does not try those for other releases.
    fn is_variant_for_one_torch(&self, library: &Library) -> bool {
        let is_sibling =
            |other: &Library| other.path != library.path && without_digits(other) == without_digits(library);
        regex!(r"torch[-_]?[0-9][._]?[0-9]").is_match(library.name())
            && self.entry_points.iter().any(is_sibling)
    }

    /// Lets a package do without the GPU code of the entry points that its import may not reach. If that is all of its GPU
    /// code, one of those files still has to run, unless the package is made to work without every one of them.
    fn mark_optional_code(&self, import: &mut Import<'_>, loaded: &[&Library]) {
        if matches!(&self.entry_points[..], [only] if !self.is_optional(only)) {
            return;
        }
        let unreached = self.entry_points.iter().filter(|library| !self.is_reached(library));
        import.optional_code = unreached.map(|library| library.name().to_owned()).collect();
        let with_code = || loaded.iter().filter(|library| library.summary.has_gpu_code);
        if !with_code().any(|library| self.is_reached(library)) {
            import.alternative_files = with_code().map(|library| library.path.clone()).collect();
            import.are_alternatives_optional = with_code().all(|library| self.is_optional(library));
        }
    }

    /// Ends the import with the failure of an entry point that `is_needed`. For another one it only warns.
    fn report_failure(
        &self,
        import: &mut Import<'_>,
        failure: &LoadFailure,
        is_needed: bool,
    ) -> ImportResult {
        let reached = &self.source.reached;
        let problem = if self.extends_torch {
            torch_extensions::explain(import, failure)
        } else if reached.opens_libraries {
            import.explain(failure)
        } else {
            // A package that opens no library itself does not find those in NVIDIA's wheels, so its fix differs.
            nvidia::explain_without_wheels(import, failure)
        };
        if is_needed {
            return Err(problem);
        }
        if reached.is_incomplete {
            let message = format!(
                "{}; whether it needs that file lies past the limit of {MAX_MODULES} modules of {} MiB",
                problem.message,
                MAX_SOURCE_BYTES >> 20
            );
            return Err(Box::new(Problem { impact: Impact::Unknown, message, ..*problem }));
        }
        let message = format!("{}; the package may do without that file", problem.message);
        import.warn(Problem { message, ..*problem });
        Ok(())
    }

    /// Loads an entry point. The inner result says whether it loads, and the outer error ends the whole import.
    ///
    /// A package that opens libraries itself is taken to preload each missing library of which the environment has a
    /// copy.
    fn load_with_preloads(
        &self,
        import: &mut Import<'_>,
        path: &Path,
    ) -> ImportResult<Result<(), LoadFailure>> {
        let may_preload = self.source.reached.opens_libraries;
        // The files still to load. Each needs the one after it, so the last is tried first.
        let mut pending = vec![path.to_owned()];
        let mut first_failure = None;
        // A preload takes two attempts: the one that misses the library, and the one that loads it.
        for _ in 0..2 * MAX_PRELOADS {
            let Some(next) = pending.last() else { break };
            let Err(failure) = import.try_load(&Load::new(next))? else {
                pending.pop();
                continue;
            };
            let copy = match &failure.kind {
                FailureKind::LibraryMissing { name, .. } if may_preload => {
                    self.find_copy(import.installation, name)
                }
                _ => None,
            };
            match copy.filter(|copy| !pending.contains(copy)) {
                Some(copy) => pending.push(copy),
                None => return Ok(Err(failure)),
            }
            first_failure.get_or_insert(failure);
        }
        match first_failure {
            Some(failure) if pending.is_empty() => {
                let message =
                    format!("{} is taken to preload a library, since {}", import.title(), failure.sentence());
                import.problems.push(import.problem(Check::Libraries, Impact::Note, message));
                Ok(Ok(()))
            }
            // The attempts ran out.
            Some(failure) => Ok(Err(failure)),
            None => Ok(Ok(())),
        }
    }

    /// Finds a library of this name in the package itself, or else in any other installed package.
    fn find_copy(&self, installation: &Installation, name: &str) -> Option<PathBuf> {
        if let Some(library) = self.all_libraries.iter().find(|library| library.name() == name) {
            return Some(library.path.clone());
        }
        let installers = installation.installers_of(name);
        installers
            .iter()
            .map(|(package, row)| package.path_of(row))
            .find(|path| installation.system.exists(path))
    }
}

fn links_torch(library: &Library) -> bool {
    library.summary.linked_names.iter().any(|name| torch_extensions::is_torch_library(name))
}

/// Lists the names of the libraries that need torch, if the package itself does not: it neither requires torch nor is
/// certain to import torch or one of those libraries. They are then a part for the programs that use both.
fn find_optional_libraries_for_torch(
    package: &Distribution,
    found: &PackageLibraries,
    source: &PackageSource,
) -> BTreeSet<String> {
    let libraries = &found.libraries;
    let mut names = libraries.iter().filter(|library| links_torch(library)).map(Library::name).collect();
    add_indirect_users(&mut names, libraries);
    let reaches_one = libraries
        .iter()
        .any(|library| names.contains(library.name()) && source.reaches(&found.site, library));
    if names.is_empty() || reaches_one || source.imports_torch || always_requires(package, "torch") {
        return BTreeSet::new();
    }
    names.into_iter().map(str::to_owned).collect()
}

/// Tells whether a package uses a GPU apart from the libraries that are `left_out`, and from those that only serve them.
/// A lost library may have done so.
fn uses_gpu_without(left_out: &BTreeSet<String>, libraries: &[Library], is_named: bool) -> bool {
    let (omitted, kept): (Vec<&Library>, Vec<&Library>) =
        libraries.iter().partition(|library| left_out.contains(library.name()));
    let linked_by_omitted: BTreeSet<&str> =
        omitted.iter().flat_map(|library| &library.summary.linked_names).map(String::as_str).collect();
    kept.iter().any(|library| {
        (library.is_lost || uses_gpu_directly(library, is_named))
            && (library.is_extension() || !linked_by_omitted.contains(library.name()))
    })
}

/// Tells whether a library has GPU code, or links torch or a GPU API. Unless the package `is_named`, a portable API such as
/// OpenCL does not count, because many programs link its loader just in case.
fn uses_gpu_directly(library: &Library, is_named: bool) -> bool {
    let is_gpu_api = |name: &String| if is_named { api_of(name).is_some() } else { is_vendor_library(name) };
    library.summary.has_gpu_code
        || links_torch(library)
        || library.summary.linked_names.iter().any(is_gpu_api)
}

/// Tells whether a package requires, on every system, another whose name starts with `start_of_name`.
fn always_requires(package: &Distribution, start_of_name: &str) -> bool {
    package
        .requirements()
        .iter()
        .any(|requirement| requirement.name.starts_with(start_of_name) && requirement.marker.is_none())
}

/// Tells whether the names of a package's libraries, or its requirements, suggest that it uses a GPU.
fn has_other_signs_of_gpu(package: &Distribution, libraries: &[Library]) -> bool {
    libraries.iter().any(|library| is_vendor_library(library.name()))
        || ["torch", "nvidia-", "cuda-"]
            .into_iter()
            .any(|start_of_name| always_requires(package, start_of_name))
}

/// Adds to `names` the name of each library that links one of them, directly or through others.
fn add_indirect_users<'a>(names: &mut BTreeSet<&'a str>, libraries: &'a [Library]) {
    while let Some(library) = libraries.iter().find(|library| {
        !names.contains(library.name())
            && library.summary.linked_names.iter().any(|name| names.contains(name.as_str()))
    }) {
        names.insert(library.name());
    }
}

/// Picks the libraries that Python or the package's code would open, among those that are relevant, in the order of loading.
fn find_entry_points(libraries: &[Library], is_relevant: impl Fn(&Library) -> bool) -> Vec<Library> {
    let has_extensions = libraries.iter().any(Library::is_extension);
    let is_entry_point = |library: &&Library| {
        let is_opened = library.is_extension()
            || links_torch(library)
            || (!has_extensions && (library.summary.has_gpu_code || library.is_lost));
        !is_bundled(library) && is_opened && is_relevant(library)
    };
    let mut entry_points: Vec<Library> = libraries.iter().filter(is_entry_point).cloned().collect();
    // If any entry point is whole, a lost extension is not loaded here. The check for damaged modules reports it.
    if entry_points.iter().any(|library| !library.is_lost) {
        entry_points.retain(|library| !(library.is_extension() && library.is_lost));
    }
    // Extensions come last. They link the libraries beside them by name, and count on those being loaded already.
    entry_points.sort_by_key(Library::is_extension);
    entry_points
}

/// Tells whether a library is another project's. auditwheel copies what a wheel links into a folder such as `numpy.libs`.
fn is_bundled(library: &Library) -> bool {
    library.path.parent().is_some_and(|folder| folder.to_string_lossy().ends_with(".libs"))
}

/// Tells whether Python would import an extension's module from another file, such as one for its own version.
fn is_passed_over(import: &Import<'_>, library: &Library) -> ImportResult<bool> {
    Ok(library.is_extension()
        && import
            .find_extension(&library.module_path().to_string_lossy())?
            .is_some_and(|chosen| chosen != library.path))
}

/// Finds the API that the import's files link, or else the one that their GPU code is for. A portable API counts only if one
/// of the package's `own` libraries links it, since FFmpeg, for one, links OpenCL for filters that few programs use.
fn api_of_loaded_files(import: &Import<'_>, own: &[Library]) -> Option<Api> {
    let names_that_count = |file: &Loaded| -> Vec<String> {
        let is_own = own
            .iter()
            .any(|library| library.path.file_name() == file.path.file_name() && !is_bundled(library));
        file.linked_names().into_iter().filter(|name| is_own || is_vendor_library(name)).collect()
    };
    api_among(import.new_files().flat_map(names_that_count)).or_else(|| {
        let mut summaries = import.new_files().map(|file| LibrarySummary::read(import.system(), &file.path));
        let with_code = summaries.find(|summary| summary.has_gpu_code)?;
        Some(if with_code.has_nvidia_code { CUDA } else { ROCM })
    })
}

/// Returns a library's path without its digits, which is the same for variants such as `core6.so` and `core7.so`.
fn without_digits(library: &Library) -> String {
    library.path.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "")
}
