//! Deals with an API whose runtime is an ordinary library, which a program or a wheel may bring itself, as with HIP.
//!
//! The GPU code is then judged against the copy that the process gets, and not against the machine's.

use std::path::PathBuf;

use crate::backend::{ProcessLibraries, ProcessLibrary, UserRuntime};
use crate::loader::{FileId, Loaded, Process, Via};
use crate::model::{Dependency, Problem};
use crate::needs::{DeviceNeed, Setting};

/// Adds to `need` which copy of the `runtime` the process gets, and what its libraries demand of a device.
///
/// Only the files for which `is_caller` holds add demands. `load_problems` tell which libraries are missing.
pub(super) fn add_to_need(
    need: &mut DeviceNeed,
    runtime: &UserRuntime,
    process: &Process,
    is_caller: &dyn Fn(FileId) -> bool,
    load_problems: &[Problem],
    setting: &Setting<'_>,
) {
    let libraries: Vec<ProcessLibrary> =
        process.files().iter().map(|file| describe_library(file, setting)).collect();
    if let Some(library) = (runtime.find)(&libraries) {
        need.bundled_runtime = library.path.map(PathBuf::from);
        for named in &mut need.builds {
            if let Some(build) = named.build.with_runtime(library) {
                named.build = build;
            }
        }
    }
    let callers = libraries.iter().enumerate().filter(|(position, _)| is_caller(FileId(*position)));
    need.demands.extend((runtime.demands)(&ProcessLibraries {
        system: &**setting.system,
        loaded: callers.map(|(_, library)| *library).collect(),
        missing: load_problems.iter().filter_map(missing_driver_library).collect(),
        variable: &|name| process.environment().variables.get(name).map(PathBuf::from),
    }));
}

/// Describes a loaded file to a backend, which knows nothing of the loader.
fn describe_library<'a>(file: &'a Loaded, setting: &Setting<'a>) -> ProcessLibrary<'a> {
    // The probe opens the runtime by its name, so it can only get a copy that any program would find.
    let is_found_by_any_program =
        file.via.is_system() || matches!(file.via, Via::LibraryPath | Via::PathVariable);
    ProcessLibrary {
        system: &**setting.system,
        name: &file.name,
        path: (file.via != Via::Provided).then_some(&*file.path),
        may_be_the_probed_copy: !setting.drivers_elsewhere && is_found_by_any_program,
    }
}

/// Returns the name of the driver's library that a problem reports as missing, if it reports one.
fn missing_driver_library(problem: &Problem) -> Option<&str> {
    match &problem.depends_on {
        Some(Dependency::Driver { missing_library, .. }) => missing_library.as_deref(),
        _ => None,
    }
}
