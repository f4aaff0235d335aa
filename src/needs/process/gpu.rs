//! Finds the GPU APIs that a process links and the GPU code that its files hold, and turns them into needs for devices.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::driver::{find_stubs, find_unreachable_driver};
use crate::backend::{BACKENDS, Backend, NamedBuild, UNJUDGED_APIS, read_loaded_together};
use crate::loader::{FileId, Loaded, Process, Via, file_name};
use crate::model::{Impact, Problem};
use crate::needs::{DeviceNeed, Needs, Setting};
use crate::text::Glob;

/// The program or package whose files are being judged.
pub(crate) struct GpuUser<'a> {
    /// What the ids of its rules start with, such as `program`.
    pub rule_prefix: &'a str,
    /// What a message calls it.
    pub name: &'a str,
    /// Patterns of files or kernels whose GPU code it can do without.
    pub optional_code: &'a [String],
}

/// The first place where a process links a library of one backend's API.
pub(crate) struct ApiLink {
    pub backend: &'static Backend,
    /// The file that links the library.
    file: FileId,
    /// The name of the library.
    library: String,
}

/// Finds the first link to each API that the process links.
pub(crate) fn linked_apis(process: &Process) -> Vec<ApiLink> {
    let first_link = |backend: &'static Backend| {
        let (file, library) = find_link(process, |name| backend.libraries.is_api(name))?;
        Some(ApiLink { backend, file, library })
    };
    BACKENDS.iter().copied().filter_map(first_link).collect()
}

/// Finds the first file that links a library whose name `is_wanted`, and returns it with that name.
fn find_link(process: &Process, is_wanted: impl Fn(&str) -> bool) -> Option<(FileId, String)> {
    process.files().iter().enumerate().find_map(|(position, file)| {
        Some((FileId(position), file.linked_names().into_iter().find(|name| is_wanted(name))?))
    })
}

impl Needs {
    /// Adds a need for each API that the process links or holds code for. Each need has that code, and the demands of
    /// the API's runtimes. Problems with the driver's library that the process would get are added too.
    ///
    /// Under `--auto` a need is required only if the process has kernels of its own, or cannot even start without the
    /// driver. So the loader's problems have to be added first.
    pub fn add_gpu_use(&mut self, process: &Process, user: &GpuUser<'_>, setting: &Setting<'_>) {
        let links = linked_apis(process);
        let linked_names: BTreeSet<String> = process.files().iter().flat_map(Loaded::linked_names).collect();
        let (program_files, toolkit_files) = split_program_and_toolkit(process);
        let program_code = self.read_code(user, user.name, &program_files, setting);
        let toolkit_code =
            self.read_code(user, &format!("the toolkit that {} links", user.name), &toolkit_files, setting);

        for backend in BACKENDS.iter().copied() {
            let has_kernels = program_code.iter().any(|build| build.backend == backend);
            let reason = match links.iter().find(|link| link.backend == backend) {
                _ if has_kernels => format!("{} has {} code", user.name, backend.title),
                Some(link) => format!("{} links {}", file_name(&process.file(link.file).path), link.library),
                None => continue,
            };
            let cannot_start = self
                .problems
                .iter()
                .any(|problem| problem.is_failure() && problem.lacking_driver() == Some(backend.key));
            let need = DeviceNeed {
                is_required: !setting.is_guess || has_kernels || cannot_start,
                builds: program_code
                    .iter()
                    .chain(&toolkit_code)
                    .filter(|build| build.backend == backend)
                    .cloned()
                    .collect(),
                demands: linked_names.iter().filter_map(|name| (backend.libraries.runtime)(name)).collect(),
                ..DeviceNeed::new(user.rule_prefix, backend, reason)
            };
            let mut problems = find_stubs(process, backend, setting);
            if !cannot_start && backend.libraries.user_runtime.is_none() {
                problems.extend(find_unreachable_driver(&need.driver_rule(), process, backend, setting));
            }
            for problem in problems {
                self.add_driver_problem(&need, problem);
            }
            let every_file_is_caller = |_: FileId| true;
            self.add_device_for_process(need, process, &every_file_is_caller, setting);
        }
        for (title, patterns) in UNJUDGED_APIS.iter() {
            if let Some(problem) = describe_unjudged_api(process, user, title, patterns) {
                self.problems.push(if setting.is_guess { problem.at_most_warning() } else { problem });
            }
        }
    }

    /// Reads the GPU code of `files` that are loaded together, which messages call `name`. If it cannot be read, that is
    /// added as an unknown problem.
    pub fn read_code(
        &mut self,
        user: &GpuUser<'_>,
        name: &str,
        files: &[PathBuf],
        setting: &Setting<'_>,
    ) -> Vec<NamedBuild> {
        match read_loaded_together(&**setting.system, name, files, user.optional_code, BACKENDS) {
            Ok(builds) => builds,
            Err(error) => {
                let message = format!("the GPU code of {name} cannot be judged: {error:#}");
                let problem =
                    Problem::of_rule(format!("{}.build", user.rule_prefix), Impact::Unknown, message);
                self.problems.push(problem.with_fix("Reinstall or rebuild that file."));
                Vec::new()
            }
        }
    }
}

/// Returns the paths of the program with its ordinary libraries, and those of the libraries from a vendor's toolkit. A
/// driver's libraries are in neither list.
fn split_program_and_toolkit(process: &Process) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut program_files, mut toolkit_files) = (Vec::new(), Vec::new());
    for Loaded { name, path, via, .. } in process.files() {
        let is_library = *via != Via::Program;
        if is_library && BACKENDS.iter().any(|backend| backend.libraries.is_driver(name)) {
            continue;
        }
        if is_library && BACKENDS.iter().any(|backend| backend.libraries.is_api(name)) {
            toolkit_files.push(path.clone());
        } else {
            program_files.push(path.clone());
        }
    }
    (program_files, toolkit_files)
}

/// Describes a link to an API that gpugate has no backend for. `patterns` match the names of that API's libraries.
fn describe_unjudged_api(
    process: &Process,
    user: &GpuUser<'_>,
    title: &str,
    patterns: &[&str],
) -> Option<Problem> {
    let (file, library) =
        find_link(process, |name| patterns.iter().any(|pattern| Glob::new(pattern).matches(name)))?;
    let message = format!(
        "{} links {library}, and gpugate cannot judge {title} devices",
        file_name(&process.file(file).path)
    );
    let rule = format!("{}.api", user.rule_prefix);
    let fix = format!("To judge only the rest, waive {rule}.");
    Some(Problem::of_rule(rule, Impact::Unknown, message).with_fix(fix))
}
