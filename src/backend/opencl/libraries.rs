//! OpenCL's shared libraries. Programs link only the loader, which finds the drivers.

use crate::backend::gpu_code::{Remark, Weight};
use crate::backend::libraries::{DriverCopy, Libraries};

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" },
    driver: &["libOpenCL.so*", "OpenCL.dll"],
    driver_defines: |symbol| {
        symbol.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    },
    // The copy of the loader that a wheel brings.
    toolkit: &["libOpenCL-*.so*"],
    runtime: |_| None,
    untried_copy,
    toolkit_folders: &[],
    wheel_folders: &[],
};

/// SDKs and conda bring a loader of their own, and most of those read the system's list of drivers.
fn untried_copy(copy: &DriverCopy<'_>) -> Option<Remark> {
    let folder = copy.path.parent().unwrap_or(copy.path).display();
    (!copy.is_by_variable).then(|| Remark {
        weight: Weight::Warning,
        message: format!(
            "{}, which is not the OpenCL loader that was probed and may find other drivers",
            copy.sentence
        ),
        hint: (!cfg!(windows)).then(|| format!("To have it probed, put {folder} first in LD_LIBRARY_PATH.")),
    })
}
