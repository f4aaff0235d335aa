//! For an API whose runtime is an ordinary library: which copy a process gets, and what its libraries ask.

use std::path::PathBuf;

use crate::backend::{ProcessLibraries, ProcessLibrary, UserRuntime};
use crate::loader::{FileId, Process, Via};
use crate::model::{Dependency, Problem};
use crate::needs::DeviceNeed;
use crate::needs::Setting;

/// `findings` tell which libraries are missing. Only the files that are `asking` add demands.
pub(super) fn add(
    need: &mut DeviceNeed,
    runtime: &UserRuntime,
    process: &Process,
    asking: &dyn Fn(FileId) -> bool,
    findings: &[Problem],
    setting: &Setting<'_>,
) {
    let libraries = process.files().iter().map(|file| ProcessLibrary {
        system: &**setting.system,
        name: &file.name,
        path: (file.via != Via::Provided).then_some(&*file.path),
        may_be_probed: !setting.drivers_elsewhere
            && (file.via.is_system() || matches!(file.via, Via::LibraryPath | Via::PathVariable)),
    });
    let libraries = Vec::from_iter(libraries);
    if let Some(library) = (runtime.find)(&libraries) {
        need.own_runtime = library.path.map(PathBuf::from);
        for named in &mut need.builds {
            named.build = named.build.with_runtime(library).unwrap_or_else(|| named.build.clone());
        }
    }
    let own = libraries.iter().enumerate().filter(|(position, _)| asking(FileId(*position)));
    need.demands.extend((runtime.demands)(&ProcessLibraries {
        system: &**setting.system,
        loaded: own.map(|(_, library)| *library).collect(),
        missing: findings
            .iter()
            .filter_map(|finding| match &finding.depends_on {
                Some(Dependency::Driver { missing_library, .. }) => missing_library.as_deref(),
                _ => None,
            })
            .collect(),
        variable: &|name| process.environment().variables.get(name).map(PathBuf::from),
    }));
}
