//! HIP's shared libraries.

use crate::backend::libraries::Libraries;

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "amdhip64_7.dll" } else { "libamdhip64.so.7" },
    is_loader: false,
    driver: &[],
    driver_defines: |_| false,
    functions: |_| None,
    toolkit: &[],
    runtime: |_| None,
    untried_copy: |_| None,
    toolkit_folders: &["$ROCM_PATH/lib", "$HIP_PATH/bin", "/opt/rocm*/lib"],
    wheel_folders: &[],
};
