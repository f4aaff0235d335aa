//! CUDA's shared libraries.

use super::{causes, code};
use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};

pub(super) const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: DRIVER,
    is_loader: false,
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
    driver_defines,
    functions: code::functions_demand,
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
    runtime: code::runtime_named,
    user_runtime: None,
    untried_copy,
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
};

/// `cuInit`, but not the runtime's `cudaMalloc` or `cublasCreate`.
fn driver_defines(symbol: &str) -> bool {
    ["cu", "cuvid", "nvml", "NvEncodeAPI", "NvOFAPI"]
        .iter()
        .any(|prefix| symbol.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase)))
}

fn untried_copy(copy: &DriverCopy<'_>) -> Option<Problem> {
    let real = copy.path.canonicalize().unwrap_or_else(|_| copy.path.to_owned());
    let is_among_stubs =
        [copy.path, &real].iter().any(|path| path.parent().is_some_and(|own| own.ends_with("stubs")));
    // A driver reaches the kernel by `ioctl`, or under WSL opens another library that does.
    let is_cut_off = !cfg!(windows) && !["ioctl", "dlopen"].into_iter().any(copy.imports);
    let folder = copy.path.parent().unwrap_or(copy.path).display();
    if is_among_stubs || (is_cut_off && !copy.is_by_variable) {
        return Some(
            Problem::failure(
                causes::DRIVER_STUB,
                format!("{}, which is a link-time stub and not the driver", copy.sentence),
            )
            .with_fix(format!(
                "Take {folder} out of that setting, or delete {DRIVER} there; a stub is only for linking."
            )),
        );
    }
    (!copy.is_by_variable).then(|| Problem::new(Impact::Unknown, format!("{}, which is not the driver's library that was probed", copy.sentence)).with_fix(if cfg!(windows) {
            "Delete that copy: the driver installs its own.".to_owned()
        } else {
            format!("Delete that copy, or have it probed: put {folder} first in LD_LIBRARY_PATH where gpugate probes.")
        }))
}
