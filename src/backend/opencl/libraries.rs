//! OpenCL's shared libraries. Programs link only the loader, which finds the drivers.

use std::path::Path;

use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};
use crate::system::System;

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" },
    is_loader: true,
    driver: &["libOpenCL.so*", "OpenCL.dll"],
    driver_defines: |symbol| {
        symbol.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    },
    // A wheel that brings a copy of the loader adds a hash to its name.
    toolkit: &["libOpenCL-*.so*"],
    untried_copy: judge_untried_loader,
    ..Libraries::DEFAULT
};

/// Says what comes of a program getting another loader than the one that was probed. SDKs, wheels and conda bring
/// a loader, and most of those read the system's list of drivers.
fn judge_untried_loader(copy: &DriverCopy<'_>) -> Option<Problem> {
    if copy.is_by_variable {
        return None;
    }
    let folder = copy.path.parent().unwrap_or(copy.path);
    // A wheel's copy has a hash after a hyphen in its name, so the probe would not find it on any path.
    let is_renamed = copy.path.file_name().is_some_and(|name| name.to_string_lossy().contains('-'));
    let how_to_probe = (copy.system.os() != "windows" && !is_renamed)
        .then(|| format!("To have it probed, put {} first in LD_LIBRARY_PATH.", folder.display()));
    let problem = |impact, clause: &str| Problem::new(impact, format!("{}, which {clause}", copy.sentence));

    // conda's loader reads this list, and not the system's.
    let private_list = folder.parent().unwrap_or(folder).join("etc/OpenCL/vendors");
    if private_list != Path::new("/etc/OpenCL/vendors") && has_icd_file(copy.system, &private_list) {
        let clause = format!("has drivers of its own in {} that were not probed", private_list.display());
        return Some(problem(Impact::Unknown, &clause).with_optional_fix(how_to_probe));
    }
    if copy.is_only_copy && may_have_registered_driver(copy.system) {
        let clause =
            "may find the registered drivers, but the system has no OpenCL loader to probe them with";
        let install =
            "Install a loader (Debian: `ocl-icd-libopencl1`; Fedora: `ocl-icd`) to have them probed.";
        return Some(problem(Impact::Unknown, clause).with_fix(how_to_probe.as_deref().unwrap_or(install)));
    }
    if is_renamed || copy.is_only_copy {
        return None;
    }
    let clause = "is not the OpenCL loader that was probed and may find other drivers";
    Some(problem(Impact::Warning, clause).with_optional_fix(how_to_probe))
}

fn has_icd_file(system: &dyn System, folder: &Path) -> bool {
    let entries = system.list_folder(folder).unwrap_or_default();
    entries.iter().any(|entry| Path::new(&entry.name).extension().is_some_and(|extension| extension == "icd"))
}

/// Tells whether a driver is registered with the system's loader, or whether that cannot be told.
#[cfg(feature = "probe")]
fn may_have_registered_driver(system: &dyn System) -> bool {
    super::probe::registered_drivers(system).is_none_or(|drivers| !drivers.is_empty())
}

/// Assumes that a driver is registered, since a build without the probe cannot read the loader's list.
#[cfg(not(feature = "probe"))]
fn may_have_registered_driver(_: &dyn System) -> bool {
    true
}
