//! OpenCL's shared libraries. Programs link only the loader, which finds the drivers.

use std::path::Path;

use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" },
    is_loader: true,
    driver: &["libOpenCL.so*", "OpenCL.dll"],
    driver_defines: |symbol| {
        symbol.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    },
    functions: |_| None,
    // The copy of the loader that a wheel brings.
    toolkit: &["libOpenCL-*.so*"],
    runtime: |_| None,
    user_runtime: None,
    untried_copy,
    toolkit_folders: &[],
    wheel_folders: &[],
};

/// SDKs, wheels and conda bring a loader of their own, and most of those read the system's list of drivers.
fn untried_copy(copy: &DriverCopy<'_>) -> Option<Problem> {
    let (folder, sentence) = (copy.path.parent().unwrap_or(copy.path), copy.sentence);
    let is_renamed = copy.path.file_name().is_some_and(|name| name.to_string_lossy().contains('-'));
    let probe_it = (!cfg!(windows) && !is_renamed)
        .then(|| format!("To have it probed, put {} first in LD_LIBRARY_PATH.", folder.display()));
    // conda's loader reads this list, and not the system's.
    let own_list = folder.parent().unwrap_or(folder).join("etc/OpenCL/vendors");
    let (impact, which, hint) = if copy.is_by_variable {
        return None;
    } else if own_list != Path::new("/etc/OpenCL/vendors") && lists_driver(&own_list) {
        (
            Impact::Unknown,
            format!("has drivers of its own in {} that were not probed", own_list.display()),
            probe_it,
        )
    } else if copy.is_only_copy && has_registered_driver() {
        let install =
            "Install a loader (Debian: `ocl-icd-libopencl1`; Fedora: `ocl-icd`) to have them probed.";
        let which = "may find the registered drivers, but the system has no OpenCL loader to probe them with";
        (Impact::Unknown, which.to_owned(), probe_it.or(Some(install.to_owned())))
    } else if is_renamed || copy.is_only_copy {
        return None;
    } else {
        (
            Impact::Warning,
            "is not the OpenCL loader that was probed and may find other drivers".to_owned(),
            probe_it,
        )
    };
    Some(Problem::new(impact, format!("{sentence}, which {which}")).with_optional_fix(hint))
}

fn lists_driver(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|own| own == "icd"))
}

/// Or it cannot be told.
fn has_registered_driver() -> bool {
    #[cfg(feature = "probe")]
    return super::probe::registered_here().is_none_or(|drivers| !drivers.is_empty());
    #[cfg(not(feature = "probe"))]
    return true;
}
