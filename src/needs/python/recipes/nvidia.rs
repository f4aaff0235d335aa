//! Holds the steps that several recipes share: how packages find NVIDIA's libraries, and how they
//! check their versions.
//!
//! A recipe replays what one Python package loads as it is imported. Every load here happens in a
//! model of the process, so no library is really run.

use std::path::{Path, PathBuf};

use super::nvidia_wheels::{
    DEFAULT_CUDA_MAJOR, cuda_major, cuda_major_of_file, library_of, soname, wheel_folder, wheel_for,
};
use super::upstream_texts::cudnn as text;
use crate::loader::{FileId, Load, LoadFailure, Via};
use crate::model::{Problem, Version, cause};
use crate::needs::python::checks::Check;
use crate::needs::python::distribution::Distribution;
use crate::needs::python::explain::LibraryWheel;
use crate::needs::python::files;
use crate::needs::python::import::{Import, ImportResult};
use crate::needs::python::installation::Installation;
use crate::needs::python::installer::UPGRADE;
use crate::packages::cudnn::{self, NewCudnn};
use crate::system::System;

/// The major versions of CUDA in the order in which `cuda.pathfinder` tries them, whichever the package was built for.
const PATHFINDER_ORDER: [u64; 2] = [13, 12];

/// Loads a library for a package that does not look in wheels. A failure ends the import.
pub(super) fn load_without_wheels(import: &mut Import<'_>, load: &Load) -> ImportResult<FileId> {
    import.try_load(load)?.map_err(|failure| explain_without_wheels(import, &failure))
}

/// Explains a failure of the loader for a package that does not look in wheels. Installing a wheel is then only half
/// of the fix: its folder also has to be in `LD_LIBRARY_PATH`.
pub(super) fn explain_without_wheels(import: &Import<'_>, failure: &LoadFailure) -> Box<Problem> {
    import.explain_with_wheels(failure, &|file| {
        let folder = wheel_folder(library_of(file)?, cuda_major_of_file(import, file)?);
        Some(LibraryWheel {
            requirement: wheel_for(import, file)?,
            folder_to_add: Some(import.distribution.site.join(folder)),
        })
    })
}

/// Loads a library such as `cublas` as NVIDIA's `cuda.pathfinder` does. It takes the first copy
/// that it finds: one that is already loaded, one in a wheel, one in the conda environment, one
/// that the loader finds by name, or one under `CUDA_PATH` or `CUDA_HOME`.
pub(super) fn load_with_pathfinder(import: &mut Import<'_>, library: &str) -> ImportResult<FileId> {
    let dependencies: &[&str] = match library {
        "cublas" => &["cublasLt"],
        "cusparse" => &["nvJitLink"],
        "cusolver" => &["nvJitLink", "cusparse", "cublas"],
        _ => &[],
    };
    for dependency in dependencies {
        load_with_pathfinder(import, dependency)?;
    }
    if let Some(file) = import.find_loaded(&format!("lib{library}.so")) {
        return Ok(file);
    }
    let installation = import.installation;
    let names = match library {
        // The wheel of NVVM for CUDA 12 leaves the number out.
        "nvvm" => [soname(library, 13), "libnvvm.so".to_owned()],
        _ => PATHFINDER_ORDER.map(|major| soname(library, major)),
    };
    let global_load = |name: PathBuf| Load { global: true, ..Load::new(name) };

    let in_wheel = |major| {
        names
            .iter()
            .find_map(|name| installation.find_in_sites(&format!("{}/{name}", wheel_folder(library, major))))
    };
    let in_conda = || find_under_variable(installation, "CONDA_PREFIX", &["lib", "nvvm/lib64"], &names);
    if let Some(path) = PATHFINDER_ORDER.into_iter().find_map(in_wheel).or_else(in_conda) {
        return import.load(&global_load(path));
    }
    for name in &names {
        if let Ok(file) = import.try_load(&global_load(name.into()))? {
            return Ok(file);
        }
    }
    let in_toolkit =
        |variable| find_under_variable(installation, variable, &["lib64", "lib", "nvvm/lib64"], &names);
    // If no toolkit has it either, loading it by name once more gives the failure to report.
    let by_name = || soname(library, cuda_major(import).unwrap_or(DEFAULT_CUDA_MAJOR)).into();
    let path = ["CUDA_PATH", "CUDA_HOME"].into_iter().find_map(in_toolkit).unwrap_or_else(by_name);
    import.load(&global_load(path))
}

/// Finds the first of the `names` in some `folders` under the prefix that a variable holds.
fn find_under_variable(
    installation: &Installation,
    variable: &str,
    folders: &[&str],
    names: &[String],
) -> Option<PathBuf> {
    let prefix = Path::new(installation.variable(variable)?);
    let mut paths =
        folders.iter().flat_map(|folder| names.iter().map(move |name| prefix.join(folder).join(name)));
    paths.find(|path| installation.system.exists(path))
}

/// Lists the folders that may be the root of the CUDA toolkit from which the loader takes
/// `library`. They are the three folders above the one that holds the library.
pub(super) fn possible_toolkits(import: &Import<'_>, library: &str) -> Vec<PathBuf> {
    let find_by_name = |major| {
        let mut process = import.process().ok()?.clone();
        let file = process.load(&Load::new(soname(library, major))).file?;
        Some(import.system().canonical_or_given(&process.file(file).path))
    };
    let file = PATHFINDER_ORDER.into_iter().find_map(find_by_name);
    file.iter().flat_map(|file| file.ancestors().skip(2).take(3)).map(Path::to_owned).collect()
}

/// Tells whether `cuda.pathfinder` finds the headers of CUDA's runtime in a wheel, in conda or in a toolkit.
pub(super) fn has_headers(import: &Import<'_>) -> bool {
    let (installation, system) = (import.installation, import.system());
    let wheels = ["nvidia/cu13", "nvidia/cuda_runtime"].map(|folder| installation.find_in_sites(folder));
    let variables =
        ["CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME"].map(|name| installation.variable(name).map(PathBuf::from));
    let has_them = |prefix: PathBuf| holds_headers(system, &prefix);
    wheels.into_iter().chain(variables).flatten().any(has_them)
        || possible_toolkits(import, "cudart").into_iter().any(has_them)
}

/// Tells whether the root of a toolkit, a wheel or a conda environment has the headers of CUDA's runtime.
pub(super) fn holds_headers(system: &dyn System, root: &Path) -> bool {
    let targets = root.join("targets");
    let target_roots = system.names_in(&targets).into_iter().map(|name| targets.join(name));
    target_roots.chain([root.to_owned()]).any(|root| system.is_file(&root.join("include/cuda_runtime.h")))
}

/// Works out the version of a library from its file's real name, from its wheel, or for cuDNN from the header beside it.
pub(super) fn version_of(installation: &Installation, file: &Path) -> Option<Version> {
    let file = installation.system.canonical_or_given(file);
    let in_name = files::name_of(&file).split(".so.").nth(1).filter(|number| number.contains('.'));
    in_name
        .and_then(Version::parse)
        .or_else(|| version_of_wheel(installation, &file))
        .or_else(|| version_in_cudnn_header(installation, &file))
}

/// Returns the version of the NVIDIA wheel that installed `file`, which may lie in another Python
/// environment than the one being checked.
fn version_of_wheel(installation: &Installation, file: &Path) -> Option<Version> {
    let site = file.ancestors().find(|folder| folder.ends_with("nvidia"))?.parent()?;
    let relative = file.strip_prefix(site).ok()?.to_str()?;
    let wrote_file = |package: &Distribution| {
        package.name.starts_with("nvidia")
            && package.recorded_files(relative).iter().any(|row| package.wrote(row))
    };
    let mut packages = Distribution::all_in(&installation.system, site);
    // The wheel that is named after the file's folder, as in `nvidia/cudnn/lib`, is tried first.
    let folder = relative.split(['/', '\\']).nth(1).unwrap_or_default();
    packages.sort_by_key(|package| !package.name.contains(folder));
    Version::find_in(&packages.into_iter().find(wrote_file)?.version)
}

fn version_in_cudnn_header(installation: &Installation, file: &Path) -> Option<Version> {
    if library_of(files::name_of(file)) != Some("cudnn") {
        return None;
    }
    let header =
        files::read_source(&*installation.system, &file.parent()?.join("../include/cudnn_version.h")).ok()?;
    let parts: Option<Vec<u64>> =
        text::VERSION_MACROS.iter().map(|name| macro_value(&header, name)?.parse().ok()).collect();
    Some(Version::new(&parts?))
}

/// Finds the value in a C header's line such as `#define NAME "12"`, without its quotes.
pub(super) fn macro_value<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header.lines().find_map(|line| {
        let mut words = line.strip_prefix("#define ")?.split_whitespace();
        let (defined, value) = (words.next()?, words.next()?);
        (defined == name).then(|| value.trim_matches('"'))
    })
}

/// Loads a `part` of cuDNN 9, such as `graph`, as the loaded file `cudnn` would.
///
/// cuDNN 9 is a small library that opens its parts by name, so a part can be another installation's. It first tries the
/// name that has its own full version.
pub(super) fn load_cudnn_part(import: &mut Import<'_>, cudnn: FileId, part: &str) -> ImportResult<FileId> {
    let load_of =
        |version: &str| Load { by: cudnn, lazy: true, ..Load::new(format!("libcudnn_{part}.so.{version}")) };
    if let Some(version) = version_of(import.installation, &import.process()?.file(cudnn).path) {
        let full_version = format!("{}.{}.{}", version.part(0), version.part(1), version.part(2));
        if let Ok(file) = import.try_load(&load_of(&full_version))? {
            return Ok(file);
        }
    }
    import.load(&load_of("9"))
}

/// Returns the file that implements `cudnnGetVersion`, if the process has cuDNN. In cuDNN 9 that is
/// the `graph` part, which this function loads.
pub(super) fn load_cudnn_core(import: &mut Import<'_>) -> ImportResult<Option<FileId>> {
    match import.find_loaded("libcudnn.so.9") {
        Some(cudnn) => load_cudnn_part(import, cudnn, "graph").map(Some),
        None => Ok(import.find_loaded("libcudnn.so")),
    }
}

/// Returns the oldest release of cuDNN's wheel that a package's requirements allow, with or without an extra.
pub(super) fn oldest_required_cudnn(package: &Distribution) -> Option<Version> {
    let requirements = package.requirements();
    let mut of_cudnn = requirements.iter().filter(|requirement| requirement.name.starts_with("nvidia-cudnn"));
    of_cudnn.find_map(|requirement| requirement.oldest().map(Version::new))
}

/// Fails if the process's cuDNN has another major version than the package was `built_with`, or an older minor one.
/// The package refuses such a cuDNN. Nothing is compared if either version is absent.
pub(super) fn check_cudnn(import: &mut Import<'_>, built_with: Option<Version>) -> ImportResult {
    let (Some(file), Some(built_with)) = (load_cudnn_core(import)?, built_with) else { return Ok(()) };
    let (major, minor) = built_with.major_minor();
    let loaded = import.process()?.file(file);
    let wanted = format!("cuDNN {major}.{minor} or a later {major}.x");
    match version_of(import.installation, &loaded.path) {
        Some(found) if found.part(0) == major && found.part(1) >= minor => Ok(()),
        Some(found) => Err(wrong_version(import, file, &wanted, &found)),
        // A cuDNN inside the package's own folder is the one that it was built with.
        None if loaded.path.starts_with(import.site.join(&import.name)) => Ok(()),
        None => Err(import.unknown(&format!(
            "needs {wanted}, and nothing says which version {} (found through {}) is",
            loaded.path.display(),
            loaded.via
        ))),
    }
}

/// Gives the demand of a package for CUDA 12 whose process has a cuDNN without code for old GPUs. A package that pins such
/// a cuDNN has no code for them itself.
pub(crate) fn demand_of_cudnn(import: &Import<'_>) -> Option<NewCudnn> {
    let (installation, package) = (import.installation, &import.distribution);
    let file = import.find_loaded("libcudnn.so.9").filter(|_| cuda_major(import) == Some(12))?;
    let path = &import.process().ok()?.file(file).path;
    if oldest_required_cudnn(package).is_some_and(|oldest| cudnn::omits_old_gpus(&oldest)) {
        return None;
    }
    let release = version_of(installation, path).filter(cudnn::omits_old_gpus)?;
    let fix = match installation.owner_of(path).filter(|owner| owner.name == cudnn::WHEEL) {
        Some(wheel) => installation
            .restore_required_version(wheel)
            .unwrap_or_else(|| installation.install(cudnn::LAST_FOR_OLD_GPUS))
            .of_library(),
        None => format!("Put cuDNN 9.10 in the place of {}.", path.display()).into(),
    };
    Some(NewCudnn {
        user: import.title(),
        title: format!("cuDNN {release}"),
        rule: import.rule(Check::Libraries),
        fix,
    })
}

/// Makes the failure that a loaded `file` has the version `found`. `wanted` says in words what the package needs.
pub(super) fn wrong_version(
    import: &Import<'_>,
    file: FileId,
    wanted: &str,
    found: &Version,
) -> Box<Problem> {
    let Ok(process) = import.process() else { return import.unknown("cannot be followed") };
    let (loaded, installation) = (process.file(file), import.installation);
    let (path, via) = (loaded.path.display(), &loaded.via);
    let message =
        format!("{} needs {wanted}, but {path} (found through {via}) is version {found}", import.title());
    if let Some(overwrite) = installation.find_overwrite(&loaded.path) {
        return import.conflict(format!("{message}; {}", overwrite.description), overwrite.fix);
    }
    if *via == Via::LibraryPath {
        let problem = Problem::diagnosed(
            cause::LIBRARY_SHADOWED,
            message,
            installation.remove_from_library_path(&loaded.path),
        );
        return Box::new(problem.under_rule(import.rule(Check::Libraries)));
    }
    let wheel =
        wheel_for(import, files::name_of(&loaded.path)).unwrap_or_else(|| import.distribution.pinned());
    import.mismatch(message, installation.install_with(&[UPGRADE], &wheel).of_library())
}
