//! NVIDIA's libraries: their wheels, their versions, and the ways that packages find them.

use std::path::{Path, PathBuf};

use crate::loader::{FileId, Kind, Load, Problem as LoadProblem, Via};
use crate::model::{Problem, Version, cause};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::files::{self, SOURCE_BYTES};
use crate::needs::python::import::{Import, Step};
use crate::text::ShellCommand;

/// A library's name, its folder in the wheels of CUDA 12, and its sonames in CUDA 13 and 12. The
/// wheels of CUDA 13 share `cu13`, but for those with one soname, which keep their folder and suffix.
const LIBRARIES: [(&str, &str, &[&str]); 16] = [
    ("cudart", "cuda_runtime", &["13", "12"]),
    ("cublas", "cublas", &["13", "12"]),
    ("cublasLt", "cublas", &["13", "12"]),
    ("cufft", "cufft", &["12", "11"]),
    ("cufile", "cufile", &["0", "0"]),
    ("cupti", "cuda_cupti", &["13", "12"]),
    ("curand", "curand", &["10", "10"]),
    ("cusolver", "cusolver", &["12", "11"]),
    ("cusparse", "cusparse", &["12", "12"]),
    ("nvJitLink", "nvjitlink", &["13", "12"]),
    ("nvrtc", "cuda_nvrtc", &["13", "12"]),
    ("nvvm", "cuda_nvcc", &["4", "4"]),
    ("cudnn", "cudnn", &["9"]),
    ("cusparseLt", "cusparselt", &["0"]),
    ("nccl", "nccl", &["2"]),
    ("nvshmem_host", "nvshmem", &["3"]),
];

fn row(library: &str) -> Option<(&'static str, &'static [&'static str])> {
    LIBRARIES.iter().find(|(name, ..)| *name == library).map(|(_, folder, sonames)| (*folder, *sonames))
}

pub(super) fn major(import: &Import<'_>) -> Option<u64> {
    Some(Version::find_in(import.api()?.version.as_deref()?)?.part(0))
}

/// `libcufft.so.12` for `cufft` in CUDA 13.
pub(super) fn soname(library: &str, major: u64) -> String {
    let sonames = row(library).map_or(&[][..], |(_, sonames)| sonames);
    format!("lib{library}.so.{}", if major >= 13 { sonames.first() } else { sonames.last() }.unwrap_or(&""))
}

/// Where a wheel of that CUDA puts the library, from `site-packages`.
pub(super) fn wheel_folder(library: &str, major: u64) -> String {
    match row(library) {
        Some((_, [_, _])) | None if major >= 13 => format!("nvidia/cu{major}/lib"),
        Some((folder, _)) if library == "nvvm" => format!("nvidia/{folder}/nvvm/lib64"),
        found => format!("nvidia/{}/lib", found.map_or(library, |(folder, _)| folder)),
    }
}

/// The library that a file such as `libcudnn_graph.so.9` is, or is a part of.
fn library_in(file: &str) -> Option<&str> {
    let stem = file.strip_prefix("lib")?.split(".so").next()?;
    Some(if stem.starts_with("cudnn") { "cudnn" } else { stem })
}

fn soname_number(file: &str) -> Option<&str> {
    file.split(".so.").nth(1)?.split('.').next()
}

/// The CUDA that a library belongs to: by its name where that tells, or else the package's.
pub(super) fn major_for(import: &Import<'_>, file: &str) -> Option<u64> {
    let (_, sonames) = row(library_in(file)?)?;
    if sonames == ["13", "12"] { soname_number(file)?.parse().ok() } else { major(import) }
}

/// Whether a file is one of NVIDIA's own libraries.
pub(in crate::needs::python) fn is_vendors(file: &str) -> bool {
    library_in(files::name_of(file.as_ref())).and_then(|own| row(own.trim_end_matches("-builtins"))).is_some()
}

/// The wheel that has a library, in the version that the importing package asks for.
pub(in crate::needs::python) fn wheel_for(import: &Import<'_>, file: &str) -> Option<String> {
    let library = library_in(file)?;
    let (folder, sonames) = row(library)?;
    let (number, major) = (soname_number(file)?, major_for(import, file)?);
    let base = if library == "nvvm" && major >= 13 { "nvvm".to_owned() } else { folder.replace('_', "-") };
    let name = if major >= 13 && sonames.len() == 2 {
        format!("nvidia-{base}")
    } else {
        format!("nvidia-{base}-cu{major}")
    };
    let stated = import.distribution.requirements().into_iter().find(|own| own.name == name);
    Some(
        stated
            .map_or(if library == "cudnn" { format!("{name}=={number}.*") } else { name }, |own| own.text()),
    )
}

/// A load by a package that does not look in wheels.
pub(super) fn open_without_wheels(import: &mut Import<'_>, load: &Load) -> Step<FileId> {
    import.attempt(load)?.map_err(|problem| explain_without_wheels(import, &problem))
}

/// Installing a wheel is then only half of the fix.
pub(super) fn explain_without_wheels(import: &Import<'_>, problem: &LoadProblem) -> Box<Problem> {
    let mut finding = import.explain(problem);
    if let Kind::LibraryMissing { name, .. } = &problem.kind
        && let (Some(wheel), Some(library), Some(major)) =
            (wheel_for(import, name), library_in(name), major_for(import, name))
        && finding.fix == Some(import.installation.install(&[&wheel]).hint().into())
    {
        let folder = import.distribution.site.join(wheel_folder(library, major));
        let export = ShellCommand::prepend_to("LD_LIBRARY_PATH", &folder.to_string_lossy());
        let remedy = import.installation.install(&[&wheel]).map_command(|install| install.and_then(export));
        finding.fix = Some(remedy.hint().into());
    }
    finding
}

/// As `cuda.pathfinder` does it: what is loaded, wheels, conda, the loader's search, then a toolkit.
/// It takes CUDA 13's library before CUDA 12's, whichever the package was built for.
pub(super) fn pathfinder(import: &mut Import<'_>, library: &str) -> Step<FileId> {
    let needs: &[&str] = match library {
        "cublas" => &["cublasLt"],
        "cusparse" => &["nvJitLink"],
        "cusolver" => &["nvJitLink", "cusparse", "cublas"],
        _ => &[],
    };
    for need in needs {
        pathfinder(import, need)?;
    }
    if let Some(file) = import.loaded(&format!("lib{library}.so")) {
        return Ok(file);
    }
    let installation = import.installation;
    // The wheel of NVVM for CUDA 12 leaves the number out.
    let names = match library {
        "nvvm" => [soname(library, 13), "libnvvm.so".to_owned()],
        _ => [13, 12].map(|major| soname(library, major)),
    };
    let under = |variable: &str, folders: &[&str]| {
        let root = Path::new(installation.variable(variable)?);
        let mut paths =
            folders.iter().flat_map(|folder| names.iter().map(move |name| root.join(folder).join(name)));
        paths.find(|path| path.exists())
    };
    let in_wheel = |major| {
        names.iter().find_map(|name| installation.find(&format!("{}/{name}", wheel_folder(library, major))))
    };
    let early =
        [13, 12].into_iter().find_map(in_wheel).or_else(|| under("CONDA_PREFIX", &["lib", "nvvm/lib64"]));
    let global = |name: PathBuf| Load { global: true, ..Load::new(name) };
    if let Some(path) = early {
        return import.open(&global(path));
    }
    for name in &names {
        if let Ok(file) = import.attempt(&global(name.into()))? {
            return Ok(file);
        }
    }
    let late = ["CUDA_PATH", "CUDA_HOME"]
        .iter()
        .find_map(|variable| under(variable, &["lib64", "lib", "nvvm/lib64"]));
    import.open(&global(late.unwrap_or_else(|| soname(library, major(import).unwrap_or(13)).into())))
}

/// The folders above a library that the loader finds by name, of which one is its toolkit's.
pub(super) fn toolkits_of(import: &Import<'_>, library: &str) -> Vec<PathBuf> {
    let found = |major| {
        let mut process = import.process().ok()?.clone();
        let file = process.load(&Load::new(soname(library, major))).file?;
        Some(files::real(&process.file(file).path))
    };
    let file = [13, 12].into_iter().find_map(found);
    file.iter().flat_map(|file| file.ancestors().skip(2).take(3)).map(Path::to_owned).collect()
}

/// Whether `cuda.pathfinder` finds the runtime's headers: in a wheel, conda, or a toolkit.
pub(super) fn has_headers(import: &Import<'_>) -> bool {
    let installation = import.installation;
    let wheels = ["nvidia/cu13", "nvidia/cuda_runtime"].map(|own| installation.find(own));
    let variables =
        ["CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME"].map(|name| installation.variable(name).map(PathBuf::from));
    let has_them = |root: PathBuf| {
        let targets = root.join("targets");
        let for_targets = files::names_in(&targets).into_iter().map(|name| targets.join(name));
        for_targets.chain([root]).any(|own| own.join("include/cuda_runtime.h").is_file())
    };
    wheels.into_iter().chain(variables).flatten().any(has_them)
        || toolkits_of(import, "cudart").into_iter().any(has_them)
}

/// From the file's real name, its wheel, or for cuDNN the header beside it.
pub(super) fn version_of(file: &Path) -> Option<Version> {
    let real = files::real(file);
    let by_name = files::name_of(&real).split(".so.").nth(1).filter(|number| number.contains('.'));
    let by_wheel = || {
        let site = real.ancestors().find(|folder| folder.ends_with("nvidia"))?.parent()?;
        let relative = real.strip_prefix(site).ok()?.to_str()?;
        let wrote_it = |own: &Distribution| {
            own.name.starts_with("nvidia") && own.recorded(relative).iter().any(|row| own.wrote(row))
        };
        Version::find_in(&Distribution::all_in(site).into_iter().find(wrote_it)?.version)
    };
    let by_header = || {
        let path = real
            .parent()
            .filter(|_| library_in(files::name_of(&real)) == Some("cudnn"))?
            .join("../include/cudnn_version.h");
        let header = files::text(&path, SOURCE_BYTES).ok()?;
        let part = |name| defined(&header, &format!("CUDNN_{name}"))?.parse().ok();
        Some(Version::new(&[part("MAJOR")?, part("MINOR")?, part("PATCHLEVEL")?]))
    };
    by_name.and_then(Version::parse).or_else(by_wheel).or_else(by_header)
}

/// The value of a C header's `#define`, without quotes.
pub(super) fn defined<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header.lines().find_map(|line| {
        let mut words = line.strip_prefix("#define ")?.split_whitespace();
        words.next().filter(|own| *own == name).and(words.next()).map(|value| value.trim_matches('"'))
    })
}

/// cuDNN 9 is a small library that opens its parts by name, so a part can be another installation's.
/// It tries the name with its own full version first.
pub(super) fn cudnn_part(import: &mut Import<'_>, cudnn: FileId, part: &str) -> Step<FileId> {
    let path = import.process()?.file(cudnn).path.clone();
    let by_cudnn =
        |number: &str| Load { by: cudnn, lazy: true, ..Load::new(format!("libcudnn_{part}.so.{number}")) };
    if let Some(own) = version_of(&path)
        && let Ok(file) =
            import.attempt(&by_cudnn(Version::new(&[0, 1, 2].map(|at| own.part(at))).as_str()))?
    {
        return Ok(file);
    }
    import.open(&by_cudnn("9"))
}

/// The loaded file that answers `cudnnGetVersion`.
pub(super) fn cudnn(import: &mut Import<'_>) -> Step<Option<FileId>> {
    match import.loaded("libcudnn.so.9") {
        Some(cudnn) => cudnn_part(import, cudnn, "graph").map(Some),
        None => Ok(import.loaded("libcudnn.so")),
    }
}

/// The least release of a wheel that a package states, with or without an extra.
pub(super) fn stated_floor(package: &Distribution, start_of_name: &str) -> Option<Version> {
    let mut stated = package.requirements().into_iter().filter(|own| own.name.starts_with(start_of_name));
    stated.find_map(|own| own.oldest().map(Version::new))
}

/// The package refuses a cuDNN of another major version than it was built with, or an older minor one.
pub(super) fn demand_cudnn(import: &Import<'_>, file: FileId, built: &Version) -> Step {
    let (major, minor) = built.major_minor();
    let loaded = import.process()?.file(file);
    let wanted = format!("cuDNN {major}.{minor} or a later {major}.x");
    match version_of(&loaded.path) {
        Some(found) if found.part(0) == major && found.part(1) >= minor => Ok(()),
        Some(found) => Err(too_old(import, file, &wanted, &found)),
        // A wheel with libraries of its own was built with them.
        None if loaded.path.starts_with(import.site.join(&import.name)) => Ok(()),
        None => Err(import.unknown(&format!(
            "needs {wanted}, and nothing says which version {} (found through {}) is",
            loaded.path.display(),
            loaded.via
        ))),
    }
}

pub(super) fn too_old(import: &Import<'_>, file: FileId, wanted: &str, found: &Version) -> Box<Problem> {
    let Ok(process) = import.process() else { return import.unknown("cannot be followed") };
    let (loaded, installation) = (process.file(file), import.installation);
    let (path, via) = (loaded.path.display(), &loaded.via);
    let message =
        format!("{} needs {wanted}, but {path} (found through {via}) is version {found}", import.title());
    if let Some((story, remedy)) = installation.overwritten(&loaded.path) {
        return import.conflict(format!("{message}; {story}"), &remedy);
    }
    let wheel =
        wheel_for(import, files::name_of(&loaded.path)).unwrap_or_else(|| import.distribution.pinned());
    let finding = import.mismatch(message, &installation.install_with(&["--upgrade"], &[&wheel]));
    if *via != Via::LibraryPath {
        return finding;
    }
    let finding = Problem { rule: Some(import.rule("libraries")), ..*finding };
    Box::new(
        finding.with_cause(cause::LIBRARY_SHADOWED).with_fix(installation.without_folder_of(&loaded.path)),
    )
}
