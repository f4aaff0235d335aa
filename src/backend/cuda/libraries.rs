//! Names CUDA's shared libraries and the folders that hold them, and judges a copy of the driver's library that a
//! program would get in place of the probed one.

use super::{causes, code};
use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};

/// The name by which programs load the driver.
pub(super) const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: DRIVER,
    driver: &[
        "libcuda.so*",
        "libnvidia-ml.so*",
        "libnvidia-encode.so*",
        "libnvidia-opticalflow.so*",
        "libnvidia-ptxjitcompiler.so*",
        "libnvcuvid.so*",
        "libnvoptix.so*",
        "nvcuda.dll",
        "nvml.dll",
        "nvcuvid.dll",
        "nvencodeapi*.dll",
    ],
    driver_defines: is_driver_symbol,
    functions: code::take_dated_functions,
    // NVRTC, nvJitLink and NVTX work without a GPU. Wheels add a hash to a name.
    toolkit: &[
        "libcudart*.so*",
        "libcublas*.so*",
        "libcudnn*.so*",
        "libcufft*.so*",
        "libcufile*.so*",
        "libcurand*.so*",
        "libcusolver*.so*",
        "libcusparse*.so*",
        "libcutensor*.so*",
        "libnccl*.so*",
        "libnpp*.so*",
        "libnvinfer*.so*",
        "libnvjpeg*.so*",
        "libnvshmem*.so*",
        "cudart*.dll",
        "cublas*.dll",
        "cudnn*.dll",
        "cufft*.dll",
        "curand*.dll",
        "cusolver*.dll",
        "cusparse*.dll",
        "cutensor*.dll",
        "npp*64_*.dll",
        "nvinfer*.dll",
        "nvjpeg*.dll",
    ],
    runtime: code::demand_of_runtime,
    untried_copy: judge_untried_copy,
    toolkit_folders: &[
        "$CUDA_HOME/lib64",
        "$CUDA_PATH/lib64",
        "$CUDA_PATH/bin",
        "$CUDA_PATH/bin/x64",
        "/usr/local/cuda*/lib64",
        "/usr/local/cuda*/extras/CUPTI/lib64",
        "/opt/cuda*/lib64",
    ],
    wheel_folders: &["nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64", "torch/lib"],
    ..Libraries::DEFAULT
};

/// Tells the driver's symbols, such as `cuInit`, from the toolkit's, such as `cudaMalloc` and `cublasCreate`.
fn is_driver_symbol(symbol: &str) -> bool {
    ["cu", "cuvid", "nvml", "NvEncodeAPI", "NvOFAPI"]
        .iter()
        .any(|prefix| symbol.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase)))
}

/// Judges a copy of the driver's library that a program would load, and that the probe has not tried.
fn judge_untried_copy(copy: &DriverCopy<'_>) -> Option<Problem> {
    let folder = copy.path.parent().unwrap_or(copy.path).display();
    if is_stub(copy) {
        return Some(Problem::diagnosed(
            causes::DRIVER_STUB,
            format!("{}, which is a link-time stub and not the driver", copy.sentence),
            format!(
                "Take {folder} out of that setting, or delete {DRIVER} there; a stub is only for linking."
            ),
        ));
    }
    // The driver is on another machine, where the variable that leads to this copy may not be set.
    if copy.is_by_variable {
        return None;
    }
    let message = format!("{}, which is not the driver's library that was probed", copy.sentence);
    let fix = if cfg!(windows) {
        "Delete that copy: the driver installs its own.".to_owned()
    } else {
        format!(
            "Delete that copy, or have it probed: put {folder} first in LD_LIBRARY_PATH where gpugate probes."
        )
    };
    Some(Problem::new(Impact::Unknown, message).with_fix(fix))
}

/// Recognises the toolkit's link-time stub by its folder, or by its having no way to reach the kernel.
fn is_stub(copy: &DriverCopy<'_>) -> bool {
    let real = copy.system.canonical_or_given(copy.path);
    let is_among_stubs =
        [copy.path, &real].iter().any(|path| path.parent().is_some_and(|folder| folder.ends_with("stubs")));
    // A driver reaches the kernel by `ioctl`, or under WSL opens another library that does.
    let cannot_reach_kernel = !cfg!(windows) && !["ioctl", "dlopen"].into_iter().any(copy.imports);
    is_among_stubs || (cannot_reach_kernel && !copy.is_by_variable)
}
