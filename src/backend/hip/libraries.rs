//! HIP's shared libraries.

use super::code;
use crate::backend::libraries::{Libraries, UserRuntime};

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "amdhip64_7.dll" } else { "libamdhip64.so.7" },
    is_loader: false,
    driver: &["libamdhip64.so*", "libhsa-runtime64.so*", "amdhip64.dll", "amdhip64_*.dll"],
    driver_defines,
    functions: |_| None,
    // hiprtc, comgr and roctx work without a GPU. Wheels add a hash to a name.
    toolkit: &[
        "libamdhip64-*.so*",
        "libhsa-runtime64-*.so*",
        "libhipblas*.so*",
        "libhipfft*.so*",
        "libhiprand*.so*",
        "libhipsolver*.so*",
        "libhipsparse*.so*",
        "libMIOpen*.so*",
        "librccl*.so*",
        "librocblas*.so*",
        "librocfft*.so*",
        "librocrand*.so*",
        "librocsolver*.so*",
        "librocsparse*.so*",
        "hipblas*.dll",
        "libhipblas*.dll",
        "hipfft*.dll",
        "hiprand*.dll",
        "hipsolver*.dll",
        "hipsparse*.dll",
        "MIOpen*.dll",
        "rocblas*.dll",
        "rocfft*.dll",
        "rocrand*.dll",
        "rocsolver*.dll",
        "rocsparse*.dll",
    ],
    runtime: |_| None,
    user_runtime: Some(UserRuntime { find: code::find_runtime, demands: code::demands }),
    untried_copy: |_| None,
    toolkit_folders: &["$ROCM_PATH/lib", "$HIP_PATH/bin", "/opt/rocm*/lib"],
    wheel_folders: &["_rocm_sdk_*/lib", "_rocm_sdk_*/bin", "torch/lib"],
};

/// `hipMalloc`, but not `hipblasCreate`.
fn driver_defines(symbol: &str) -> bool {
    let is_hips = symbol
        .trim_start_matches('_')
        .strip_prefix("hip")
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    is_hips || symbol.starts_with("hsa_")
}
