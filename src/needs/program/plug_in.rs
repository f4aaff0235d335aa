//! A library that a program opens as it runs, and what it then asks of a GPU.

use std::path::Path;
use std::sync::Arc;

use crate::backend::Backend;
use crate::loader::{FileId, Load, LoadFailure, Process, file_name};
use crate::needs::process::gpu::{GpuUser, linked_apis};
use crate::needs::process::load_failures;
use crate::needs::ways::{AnyWay, Way};
use crate::needs::{DeviceNeed, Needs, Setting};

/// A library that has been loaded into a copy of a program's process.
pub(super) struct PlugIn {
    /// The name of its file with that of its folder, since the builds for two toolkits often differ only in the latter.
    pub name: String,
    /// The process with all that could be found of the library's own libraries.
    process: Process,
    /// The library, and then the files that it brings in.
    files: Vec<FileId>,
    failures: Vec<LoadFailure>,
}

impl PlugIn {
    /// Loads a library into a copy of `process`. Returns `None` if the process has it already.
    pub fn open(process: &Process, load: &Load) -> Option<Self> {
        let (files_before, mut process) = (process.files().len(), process.clone());
        let failures = process.load_despite_failures(load);
        let files: Vec<FileId> = (files_before..process.files().len()).map(FileId).collect();
        let path = files.first().map_or(&load.name, |file| &process.file(*file).path);
        let name = name_with_folder(path);
        (!files.is_empty() || !failures.is_empty()).then_some(Self { name, process, files, failures })
    }

    /// Tells whether the library itself has a function of this name.
    pub fn defines(&self, symbol: &str) -> bool {
        self.files.first().is_some_and(|file| self.process.file(*file).defines(symbol))
    }

    /// Lists the backends whose APIs it links, which is known before its code has been read.
    pub fn linked_backends(&self) -> Vec<&'static Backend> {
        linked_apis(&self.process, &self.files).iter().map(|link| link.backend).collect()
    }

    /// Reads what it needs of a machine, supposing that the program uses it.
    pub fn read(&self, user: &GpuUser<'_>, setting: &Setting<'_>) -> Needs {
        let mut needs =
            Needs { problems: load_failures::explain_all(&self.failures, &self.process), ..Needs::default() };
        let user = GpuUser { name: &self.name, ..*user };
        needs.add_gpu_use(&self.process, &self.files, &user, &Setting { is_guess: false, ..*setting });
        needs
    }
}

/// Returns the last two parts of a path, such as `vulkan/libggml-vulkan.so`.
fn name_with_folder(path: &Path) -> String {
    match path.parent().and_then(Path::file_name) {
        Some(folder) => Path::new(folder).join(file_name(path)).display().to_string(),
        None => file_name(path),
    }
}

/// Makes one need of the `ways` to use one backend, which a device meets if it works in any of them.
pub(super) fn merge_ways(mut ways: Vec<Way>) -> Option<DeviceNeed> {
    if ways.len() == 1 && ways[0].problems.is_empty() {
        return ways.pop().map(|way| way.need);
    }
    let first = &ways.first()?.need;
    let mut need = DeviceNeed::new(&first.prefix, first.backend, &first.reason);
    need.bundled_runtime = ways.iter().find_map(|way| way.need.bundled_runtime.clone());
    need.demands.push(Arc::new(AnyWay(ways)));
    Some(need)
}
