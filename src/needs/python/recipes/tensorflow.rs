//! The recipe for TensorFlow. It links no CUDA library, but opens them all when it lists GPUs, and lists none if one fails.

use super::apis::cuda;
use super::recipe::Recipe;
use super::upstream_texts::tensorflow as text;
use super::{nvidia, nvidia_wheels, rocm};
use crate::loader::Load;
use crate::model::{Step, Version};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::import::{GpuUse, Import, ImportResult};

pub(super) const RECIPE: Recipe = Recipe {
    name: "tensorflow",
    module: "tensorflow",
    distributions: &[
        "tensorflow",
        "tensorflow-cpu",
        "tensorflow-gpu",
        "tensorflow-rocm",
        "tf-nightly",
        "tf-nightly-cpu",
    ],
    replay,
    verify_program: include_str!("verify_tensorflow.py"),
    ..Recipe::DEFAULTS
};

/// The extension module that every build imports first.
const EXTENSION: &str = "tensorflow/python/_pywrap_tensorflow_internal";

/// The libraries that XLA's `TryDlopenCUDALibraries` opens, each with the component whose version is its soname's number.
const OPENED: [(&str, &str); 7] = [
    ("cudart", "CUDART"),
    ("cublas", "CUBLAS"),
    ("cublasLt", "CUBLAS"),
    ("cufft", "CUFFT"),
    ("cusolver", "CUSOLVER"),
    ("cusparse", "CUSPARSE"),
    ("cudnn", "CUDNN"),
];

fn replay(import: &mut Import<'_>) -> ImportResult {
    import.fixes_for_errors.push((text::ERROR_UNDER_NUMPY_2_6, import.installation.install("numpy<2.6")));
    let build_info = import.read_source("tensorflow/python/platform/build_info.py")?;
    let is_true =
        |key: &str| text::AFTER_TRUE_KEY.iter().any(|ending| build_info.contains(&format!("{key}{ending}")));
    if is_true(text::IS_ROCM_BUILD) {
        rocm::end_as_unknown(import, Some(EXTENSION))
    } else if is_true(text::IS_CUDA_BUILD) {
        replay_cuda_build(import)
    } else if build_info.contains(text::IS_CUDA_BUILD) {
        import.gpu_use = GpuUse::cpu_only_build(Step::ChooseBuild(RECIPE.name).into());
        Ok(())
    } else {
        Err(import.unknown("does not say in build_info.py which build it is"))
    }
}

fn replay_cuda_build(import: &mut Import<'_>) -> ImportResult {
    let header = import.read_source("tensorflow/include/third_party/gpus/cuda/cuda_config.h")?;
    import.gpu_use = GpuUse::Through(cuda(version_built_for(import, &header, "CUDA")?));
    // If one of NVIDIA's wheels has the missing library, suggest TensorFlow's extra, which brings them all.
    import.wheel_for =
        |import, library| nvidia_wheels::wheel_for(import, library).map(|_| with_cuda_extra(import));
    import.require_modules(&[("numpy", "numpy"), ("absl", "absl-py")])?;
    import.go_on_after(import.check_numpy_2(&[2, 18]).and_then(|()| check_numpy_2_6(import)));
    let extension = import.load_extension(EXTENSION)?;
    let caller = import.find_loaded("libtensorflow_framework.so").unwrap_or(extension);
    for (library, component) in OPENED {
        let soname = format!("lib{library}.so.{}", version_built_for(import, &header, component)?);
        import.load(&Load { by: caller, ..Load::new(soname) })?;
    }
    // XLA refuses an older cuDNN than it was built with, as it does for JAX.
    let built_with = nvidia::oldest_required_cudnn(&import.distribution);
    nvidia::check_cudnn(import, built_with)
}

/// Fails if NumPy is too new for a release that is known not to import with it, though its metadata allows that.
fn check_numpy_2_6(import: &Import<'_>) -> ImportResult {
    let release_of =
        |package: &Distribution| Version::find_in(&package.version).map(|version| version.major_minor());
    let too_new = import.installation.distribution("numpy").filter(|numpy| release_of(numpy) >= Some((2, 6)));
    match too_new.filter(|_| release_of(&import.distribution).is_some_and(|release| release < (2, 23))) {
        Some(numpy) => {
            let message = format!("{} cannot be imported with {}", import.title(), numpy.title());
            Err(import.mismatch(message, import.installation.install("numpy<2.6")))
        }
        None => Ok(()),
    }
}

/// Reads the version of a component of CUDA from TensorFlow's `cuda_config.h`.
fn version_built_for<'a>(import: &Import<'_>, header: &'a str, component: &str) -> ImportResult<&'a str> {
    nvidia::macro_value(header, &text::version_macro(component))
        .ok_or_else(|| import.unknown(&format!("does not say which {component} it is built for")))
}

/// Returns the requirement that brings this release together with NVIDIA's wheels.
fn with_cuda_extra(import: &Import<'_>) -> String {
    import.distribution.public_release_as("tensorflow[and-cuda]")
}
