//! The recipe for ONNX Runtime. It loads its CUDA provider when a model is opened, and falls back on the CPU if that fails.

use super::apis::{CUDA, cuda};
use super::recipe::Recipe;
use super::upstream_texts::onnxruntime as text;
use super::{nvidia_wheels, rocm, torch};
use crate::loader::{FileId, Load, LoadFailure};
use crate::model::{Impact, Step};
use crate::needs::python::checks::Check;
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::source::string_constant;

pub(super) const RECIPE: Recipe = Recipe {
    name: "onnxruntime",
    module: "onnxruntime",
    // Where several are installed, the first in this order is taken to be the one that the user wants.
    distributions: &[
        "onnxruntime-gpu",
        "onnxruntime-rocm",
        "onnxruntime-migraphx",
        "onnxruntime-openvino",
        "onnxruntime-directml",
        "onnxruntime-training",
        "onnxruntime",
    ],
    replay,
    verify_program: include_str!("verify_onnxruntime.py"),
    ..Recipe::DEFAULTS
};

/// The extension module that every build has.
const EXTENSION: &str = "onnxruntime/capi/onnxruntime_pybind11_state";

const CUDA_PROVIDER: &str = "onnxruntime/capi/libonnxruntime_providers_cuda.so";

/// The libraries that `onnxruntime.preload_dlls()` loads from wheels, in its order.
const PRELOADED: [&str; 7] = ["cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart", "cudnn"];

fn replay(import: &mut Import<'_>) -> ImportResult {
    check_other_builds(import)?;
    match import.distribution.name.as_str() {
        "onnxruntime-rocm" | "onnxruntime-migraphx" => rocm::end_as_unknown(import, Some(EXTENSION)),
        "onnxruntime-openvino" | "onnxruntime-directml" => {
            Err(import.unknown("reaches GPUs through an API that gpugate does not cover"))
        }
        name if name == "onnxruntime-gpu" || import.has_file(CUDA_PROVIDER) => replay_cuda_build(import),
        _ => {
            import.gpu_use = GpuUse::cpu_only_build(Step::ChooseBuild(RECIPE.name).into());
            Ok(())
        }
    }
}

/// Looks for a second build in the same folder, since all builds write the same files. It is a failure if that one has
/// overwritten the wanted build, and otherwise a warning.
fn check_other_builds(import: &mut Import<'_>) -> ImportResult {
    let installation = import.installation;
    let mut builds = RECIPE.installed_packages(installation);
    builds.retain(|package| package.site == import.site);
    let [wanted, other, ..] = builds[..] else { return Ok(()) };
    // A build that another package requires has to stay, and the wanted one is then written over it.
    let mut requirements = installation.listed().iter().flat_map(|package| &package.requires);
    let is_required = requirements.any(|required| required.name == other.name && !required.is_for_extra());
    let fix = if is_required {
        installation.reinstall(wanted)
    } else {
        installation.replace(&builds, &wanted.pinned())
    };
    let written_last =
        import.find_extension(EXTENSION)?.and_then(|file| installation.owner_of(&file)).unwrap_or(other);
    if written_last != wanted {
        let message = format!(
            "{} overwrote the files of {}, and has no GPU provider",
            written_last.title(),
            wanted.title()
        );
        // The provider's own file is still there. If it lacks NVIDIA's libraries, one fix has to bring those too.
        let lacks_libraries = import.has_file(CUDA_PROVIDER) && {
            let provider = prepare_provider(import)?;
            import.try_load(&provider)?.is_err()
        };
        return Err(import.conflict(message, if lacks_libraries { fix.of_library() } else { fix }));
    }
    let message = format!(
        "{} shares its files with {}: upgrading or removing either breaks both",
        wanted.title(),
        other.title()
    );
    let mut warning = *import.conflict(message, fix);
    warning.fix.take_if(|_| is_required);
    import.warn(warning);
    Ok(())
}

fn replay_cuda_build(import: &mut Import<'_>) -> ImportResult {
    let build_info = import.read_source("onnxruntime/capi/build_and_package_info.py").unwrap_or_default();
    import.gpu_use = GpuUse::Through(string_constant(&build_info, text::CUDA_VERSION).map_or(CUDA, cuda));
    let source = import.read_source("onnxruntime/__init__.py")?;
    import.require_modules(&[("numpy", "numpy")])?;
    import.go_on_after(import.check_numpy_2(&[1, 19]));
    import.load_extension(EXTENSION)?;
    let provider = prepare_provider(import)?;
    match nvidia_wheels::cuda_major(import).filter(|_| source.contains(text::HAS_PRELOAD_DLLS)) {
        Some(cuda_major) => {
            let provider = load_provider(import, &provider, cuda_major)?;
            if source.contains(text::OPENS_CUDNN_LATE) {
                load_cudnn(import, provider, cuda_major)
            } else {
                Ok(())
            }
        }
        None if import.try_load(&provider)?.is_ok() => Ok(()),
        None => torch::load_alone_or_after_torch(import, &provider),
    }
}

/// Loads the library that all providers share, and returns the load of the CUDA provider that follows it.
fn prepare_provider(import: &mut Import<'_>) -> ImportResult<Load> {
    let shared_by_providers = import.require_file("onnxruntime/capi/libonnxruntime_providers_shared.so")?;
    import.load(&Load { global: true, ..Load::new(shared_by_providers) })?;
    Ok(Load::new(import.require_file(CUDA_PROVIDER)?))
}

/// Loads the CUDA provider of a release that has `preload_dlls`, with that function's help if it needs it.
fn load_provider(import: &mut Import<'_>, provider: &Load, cuda_major: u64) -> ImportResult<FileId> {
    // If one of NVIDIA's wheels has the missing library, suggest the package's extras, which bring them all.
    import.wheel_for = |import, library| {
        nvidia_wheels::wheel_for(import, library)?;
        Some(import.distribution.public_release_as(&format!("{}[cuda,cudnn]", import.distribution.name)))
    };
    import.try_load(provider)?.or_else(|failure| {
        preload_wheels(import, cuda_major)?;
        let file = import.load(provider)?;
        warn_of_preloading(import, &failure, "it falls back on the CPU");
        Ok(file)
    })
}

/// Loads cuDNN for a `provider` that does not link it, but opens it when an operator needs it.
fn load_cudnn(import: &mut Import<'_>, provider: FileId, cuda_major: u64) -> ImportResult {
    let [cudnn, unversioned] =
        ["libcudnn.so.9", "libcudnn.so"].map(|name| Load { by: provider, ..Load::new(name) });
    let Err(failure) = import.try_load(&cudnn)? else { return Ok(()) };
    if import.try_load(&unversioned)?.is_ok() {
        return Ok(());
    }
    preload_wheels(import, cuda_major)?;
    match import.load(&cudnn) {
        Ok(_) => warn_of_preloading(import, &failure, "its convolutions fail"),
        Err(problem) => {
            import.doubt(*problem, "a model fails if it has a convolution, or another operator of cuDNN")
        }
    }
    Ok(())
}

/// Replays `onnxruntime.preload_dlls()`.
fn preload_wheels(import: &mut Import<'_>, cuda_major: u64) -> ImportResult {
    for library in PRELOADED {
        import.preload(&import.site.join(nvidia_wheels::wheel_path(library, cuda_major)))?;
    }
    Ok(())
}

/// Warns that a load has this `failure` unless the program calls `preload_dlls`. It is no more than a warning because the
/// package's makers say to install it this way, and an environment cannot show what the program will call.
fn warn_of_preloading(import: &mut Import<'_>, failure: &LoadFailure, consequence: &str) {
    let message = format!(
        "{} finds its CUDA wheels only if the program preloads them, or else {consequence}: {}",
        import.title(),
        failure.sentence()
    );
    let warning = import.problem(Check::Libraries, Impact::Warning, message);
    import.problems.push(warning.with_fix("Call `onnxruntime.preload_dlls()` before opening a model."));
}
