//! Recipes for packages that are built against torch, and the checks that such a package fits the installed torch.
//!
//! Their libraries have no path to torch's. They find them only because torch has already loaded them.

use super::apis::api_among;
use super::nvidia_wheels::cuda_major_of_file;
use super::recipe::Recipe;
use super::upstream_texts::{torch as torch_text, torch_extension as text};
use crate::loader::{FailureKind, Load, LoadFailure, Loaded};
use crate::model::{Fix, Problem, Step, Version};
use crate::needs::python::files;
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::origin::{Address, Origin};
use crate::needs::python::source::string_constant;
use crate::packages::Package;
use crate::packages::companions::{self, Pairing};

/// The values of the fields that the recipe of an extension leaves out.
pub(super) const EXTENSION: Recipe = Recipe { extends_torch: true, ..Recipe::DEFAULTS };

pub(super) const VISION: Recipe = Recipe {
    name: "torchvision",
    module: "torchvision",
    distributions: &["torchvision"],
    replay: |import| {
        load_extensions(import, &["torchvision/_C_stable", "torchvision/_C"])?;
        check_same_cuda(import, "torchvision/extension.py")?;
        import.require_modules(&[("numpy", "numpy"), ("PIL", "pillow")])
    },
    verify_program: include_str!("verify_torchvision.py"),
    ..EXTENSION
};

pub(super) const AUDIO: Recipe = Recipe {
    name: "torchaudio",
    module: "torchaudio",
    distributions: &["torchaudio"],
    replay: |import| {
        load_extensions(import, &["torchaudio/lib/libtorchaudio", "torchaudio/lib/_torchaudio"])?;
        check_same_cuda(import, "torchaudio/_extension/utils.py")
    },
    verify_program: include_str!("verify_torchaudio.py"),
    ..EXTENSION
};

pub(super) const FLASH_ATTENTION: Recipe = Recipe {
    name: "flash-attn",
    module: "flash_attn",
    distributions: &["flash-attn"],
    replay: |import| load_extensions(import, &["flash_attn_2_cuda", "flash_attn_cuda"]),
    verify_program: include_str!("verify_flash_attn.py"),
    ..EXTENSION
};

pub(super) const VLLM: Recipe = Recipe {
    name: "vllm",
    module: "vllm",
    distributions: &["vllm"],
    // Its other modules are for single GPU generations, and it does without them.
    replay: |import| load_extensions(import, &["vllm/_C", "vllm/_C_stable_libtorch"]),
    verify_program: include_str!("verify_vllm.py"),
    ..EXTENSION
};

/// Parts of the names of torch's symbols: its C++ namespaces as the compiler mangles them, and the prefixes of its C API.
const TORCH_SYMBOL_MARKS: [&str; 9] =
    ["N3c10", "NK3c10", "N2at", "NK2at", "N5torch", "NK5torch", "N6caffe2", "aoti_torch_", "torch_"];

/// Loads each of these extension `modules` that the release has. It has to have at least one.
fn load_extensions(import: &mut Import<'_>, modules: &[&str]) -> ImportResult {
    import.require_process()?;
    let mut has_any = false;
    for module in modules {
        let path_start = format!("{module}.");
        if let Some(file) = import.find_extension(module)? {
            import.try_load(&Load::new(file))?.map_err(|failure| explain(import, &failure))?;
            has_any = true;
        } else if import
            .distribution
            .recorded_files(&path_start)
            .iter()
            .any(|row| files::is_library(&row.path))
        {
            return Err(import.explain_absent_file(&path_start));
        }
    }
    if !has_any {
        return Err(import.explain_absent_file(&format!("{}.", modules[0])));
    }
    // `torch::start_extension` has set the API to torch's. But the extension is for CPUs if its files link no GPU
    // library.
    if import.api().is_some() && api_among(import.new_files().flat_map(Loaded::linked_names)).is_none() {
        import.gpu_use = GpuUse::cpu_only_build(fix_to_match_torch(import));
    }
    warn_of_unmet_requirement(import);
    Ok(())
}

/// Reads a constant of the installed torch's `version.py`.
fn torch_constant(import: &Import<'_>, name: &str) -> Option<String> {
    let file = import.installation.site_of("torch")?.join("torch/version.py");
    string_constant(&files::read_source(import.system(), &file).ok()?, name).map(str::to_owned)
}

/// Returns what a message calls the installed torch, such as `torch 2.16.0+cu132`.
pub(super) fn torch_title(import: &Import<'_>) -> String {
    format!("torch {}", torch_constant(import, torch_text::RELEASE).unwrap_or_default())
}

/// Returns the version of CUDA that the installed torch is built for.
fn cuda_of_torch(import: &Import<'_>) -> Option<Version> {
    Version::parse(&torch_constant(import, torch_text::CUDA_VERSION)?)
}

/// Returns the package's requirement on torch, such as `torch==2.11.0`, if the installed torch does not meet it.
fn unmet_requirement(import: &Import<'_>) -> Option<String> {
    let recorded_version = &import.installation.distribution("torch")?.version;
    // The version in torch's source may name the build, as `+cu128` does, where its record does not.
    let source_version = torch_constant(import, torch_text::RELEASE).unwrap_or_default();
    import
        .distribution
        .requirements()
        .iter()
        .filter(|requirement| requirement.name == "torch" && requirement.marker.is_none())
        .find(|requirement| {
            !requirement.allows(recorded_version)
                && (source_version.is_empty() || !requirement.allows(&source_version))
        })
        .map(|requirement| requirement.text())
}

/// Warns if a package whose libraries have loaded asks for another torch than the installed one.
pub(super) fn warn_of_unmet_requirement(import: &mut Import<'_>) {
    if let Some(requirement) = unmet_requirement(import) {
        let (package, torch) = (import.title(), torch_title(import));
        let message = format!("{package} asks for {requirement}, though its libraries do load with {torch}");
        import.warn(*import.mismatch(message, fix_to_match_torch(import)));
    }
}

/// Fails if this release of a package is known not to import with the installed torch, even though all its symbols are there.
pub(super) fn check_pairing(import: &Import<'_>) -> ImportResult {
    let package = &import.distribution;
    let torch = torch_constant(import, torch_text::RELEASE)
        .and_then(|release| release.parse::<pep440_rs::Version>().ok());
    let pairing = torch.and_then(|torch| Pairing::of(&package.name, &torch.without_local()));
    let is_published_wheel = package.origin() == Origin::Index && !package.is_from_conda();
    if !is_published_wheel || !pairing.is_some_and(|pairing| pairing.rules_out(&package.version)) {
        return Ok(());
    }
    let message =
        format!("{} does not fit {}, and crashes as it is imported", import.title(), torch_title(import));
    Err(import.mismatch(message, fix_to_match_torch(import)))
}

/// Returns the fix that makes the package and torch agree.
fn fix_to_match_torch(import: &Import<'_>) -> Fix {
    let (installation, package) = (import.installation, &import.distribution);
    if let Some(known) = Package::named(&package.name).filter(|_| package.origin() == Origin::Index) {
        return Step::ChooseBuild(known.name).into();
    }
    if let Some(fix) = installation.conda_install_for(package, &["--update-deps"], &[&package.name]) {
        return fix;
    }
    match (package.origin(), unmet_requirement(import)) {
        // Its index has no source to build. The chooser moves it with torch, if it knows its wheels.
        (Origin::Index, _) if companions::is_companion(&package.name) => match installation.platform() {
            Some(platform) if companions::is_described(&package.version, platform) => {
                Step::ChooseBuild("torch").into()
            }
            _ => {
                format!("Install the release of {} that its makers list for this torch.", package.name).into()
            }
        },
        // The chooser then looks for a torch that the package allows.
        (_, Some(_)) => Step::ChooseBuild("torch").into(),
        (Origin::Direct(Some(Address::Local(path))), None) if path.ends_with(".whl") => {
            format!("Install a wheel of {} that was built for this torch.", package.name).into()
        }
        // These options compile it again, against the installed torch.
        (_, None) => installation
            .reinstall_with_pip(package, &["--no-cache-dir", "--no-build-isolation", "--no-binary", ":all:"]),
    }
}

/// Tells whether a library of this name is one of torch's own.
pub(in crate::needs::python) fn is_torch_library(name: &str) -> bool {
    ["libtorch.", "libtorch_", "libc10"].iter().any(|start| name.starts_with(start))
}

/// Tells whether a failure of the loader shows that the file was built for another torch, or for another runtime of CUDA
/// or ROCm than torch has loaded.
pub(super) fn is_built_for_other_torch(failure: &LoadFailure) -> bool {
    match &failure.kind {
        FailureKind::LibraryMissing { name, .. } => {
            is_torch_library(name) || name.starts_with("libcudart.so") || name.starts_with("libamdhip64.so")
        }
        FailureKind::SymbolsMissing { symbols, found, .. } => {
            found
                .as_ref()
                .is_some_and(|found| found.name.starts_with("libtorch") || found.name.starts_with("libc10"))
                || symbols
                    .iter()
                    .any(|symbol| TORCH_SYMBOL_MARKS.iter().any(|mark| symbol.name.contains(mark)))
        }
        _ => false,
    }
}

/// Tells whether the missing library is of another major version of CUDA than torch's. A wheel of that other CUDA would
/// not help, since nothing leads the loader to it.
fn is_built_for_other_cuda(import: &Import<'_>, failure: &LoadFailure) -> bool {
    let FailureKind::LibraryMissing { name, .. } = &failure.kind else { return false };
    cuda_major_of_file(import, name)
        .zip(cuda_of_torch(import))
        .is_some_and(|(major, torch_cuda)| major != torch_cuda.part(0))
}

/// Tells whether a missing symbol takes the `std::string` from before C++11, which is mangled as `Ss`.
fn uses_old_cxx_abi(failure: &LoadFailure) -> bool {
    let FailureKind::SymbolsMissing { symbols, .. } = &failure.kind else { return false };
    symbols.iter().any(|symbol| symbol.name.contains("RKSs") || symbol.name.ends_with("Ss"))
}

/// Explains why a file of an extension does not load. If it does not fit the installed torch, the problem says so.
pub(super) fn explain(import: &Import<'_>, failure: &LoadFailure) -> Box<Problem> {
    if !is_built_for_other_torch(failure) && !is_built_for_other_cuda(import, failure) {
        return import.explain(failure);
    }
    let reason = match unmet_requirement(import) {
        Some(requirement) => format!("it asks for {requirement}"),
        None if uses_old_cxx_abi(failure) => "it has the old C++ ABI".to_owned(),
        None => "it was built for another".to_owned(),
    };
    let message = format!(
        "{} does not fit {}, as {reason}: {}",
        import.title(),
        torch_title(import),
        failure.sentence()
    );
    import.mismatch(message, fix_to_match_torch(import))
}

/// Fails if the package would refuse torch's version of CUDA, as torchvision and torchaudio do when they are imported.
/// `checking_file` is the source that compares the versions, and shows whether the minor version counts.
fn check_same_cuda(import: &Import<'_>, checking_file: &str) -> ImportResult {
    let versions = import.read_source(&format!("{}/version.py", import.name)).unwrap_or_default();
    let package_cuda = string_constant(&versions, torch_text::RELEASE).and_then(cuda_in_release);
    let (Some(package_cuda), Some(torch_cuda)) = (package_cuda, cuda_of_torch(import)) else { return Ok(()) };
    let source = import.read_source(checking_file).unwrap_or_default();
    let is_refused = (source.contains(text::COMPARES_CUDA_MINOR)
        && package_cuda.major_minor() != torch_cuda.major_minor())
        || (source.contains(text::COMPARES_CUDA_MAJOR) && package_cuda.part(0) != torch_cuda.part(0));
    if !is_refused {
        return Ok(());
    }
    let (package, torch) = (import.title(), torch_title(import));
    let message = format!(
        "{package} is built for CUDA {package_cuda}, and refuses {torch}, which is for CUDA {torch_cuda}"
    );
    Err(import.mismatch(message, fix_to_match_torch(import)))
}

/// Reads the version of CUDA from that of a release: `0.25.0+cu128` gives `12.8`.
fn cuda_in_release(release: &str) -> Option<Version> {
    let (_, digits) = release.split_once("+cu")?;
    let (major, minor) = digits.split_at_checked(2)?;
    Version::parse(&format!("{major}.{minor}"))
}
