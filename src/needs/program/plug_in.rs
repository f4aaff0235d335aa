//! A library that a program opens as it runs, and what it then asks of a GPU.

use std::path::Path;
use std::sync::Arc;

use crate::backend::{Backend, Demand, Judgement};
use crate::loader::{FileId, Load, LoadFailure, Process, file_name};
use crate::model::{FactRef, Impact, Problem, Subject};
use crate::needs::process::gpu::{GpuUser, linked_apis};
use crate::needs::process::load_failures;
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

/// One way in which a program could use a backend: through one plug-in, or through the driver alone.
#[derive(Debug)]
pub(super) struct Way {
    pub need: DeviceNeed,
    /// What is wrong with its files, whatever the device.
    pub problems: Vec<Problem>,
}

impl Way {
    /// Judges its files, its demands and its code on a device. What was wanted and found is that of the worst part.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let mut parts = vec![Judgement {
            wanted: "a plug-in that loads".to_owned(),
            found: "one that does not".to_owned(),
            problems: self.problems.clone(),
        }];
        parts.extend(self.need.demands.iter().map(|demand| demand.judge(device)));
        for named in &self.need.builds {
            let mut part =
                named.build.judge(&named.path.clone().unwrap_or_default().to_string_lossy(), device);
            let problems = part.problems.into_iter().chain(named.unread.clone());
            part.problems = problems.map(|problem| problem.under_rule(self.need.build_rule())).collect();
            parts.push(part);
        }
        let problems = parts.iter().flat_map(|part| part.problems.clone()).collect();
        let worst = parts.into_iter().max_by_key(|part| worst_impact(&part.problems));
        Judgement { problems, ..worst.expect("the files are always a part") }
    }
}

fn worst_impact(problems: &[Problem]) -> Impact {
    problems.iter().map(|problem| problem.impact).max().unwrap_or(Impact::Note)
}

/// The demand that a device works in at least one of several ways, which all have the same backend.
#[derive(Debug)]
struct AnyWay(Vec<Way>);

impl Demand for AnyWay {
    fn facts(&self) -> Vec<FactRef> {
        let of_demands = self.0.iter().flat_map(|way| &way.need.demands).flat_map(|demand| demand.facts());
        let of_builds = self.0.iter().flat_map(|way| &way.need.builds).flat_map(|build| build.facts());
        of_demands.chain(of_builds).collect()
    }

    /// Gives the judgement of the way that fares best. Of those that fail, one whose files load is nearer to working.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let judged = self.0.iter().map(|way| (way.judge(device), worst_impact(&way.problems)));
        let best = judged.min_by_key(|(judgement, of_files)| (worst_impact(&judgement.problems), *of_files));
        best.expect("a backend has a demand only if it has a way").0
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
