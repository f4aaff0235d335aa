//! Finds the GPU APIs that a process links and the GPU code that its files hold, and turns them into needs for devices.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;

use super::driver::{find_stubs, find_unreachable_driver};
use crate::backend::{BACKENDS, Backend, NamedBuild, UNJUDGED_APIS, read_loaded_together};
use crate::binary::{BufferedFile, ObjectFile, Place};
use crate::loader::{FileId, Loaded, Process, Via, file_name};
use crate::model::{Impact, Problem};
use crate::needs::{Alternatives, DeviceNeed, Needs, Setting};
use crate::system::System;
use crate::text::Glob;

/// The most bytes of data that are searched under `--auto` in a command that shows no sign of using a GPU, so that its
/// start is not held up.
pub(crate) const DATA_BYTES_OF_GUESS: u64 = 8 << 20;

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

impl ApiLink {
    /// Says who links what, as in "app links libx.so.1".
    fn describe(&self, process: &Process) -> String {
        format!("{} links {}", file_name(&process.file(self.file).path), self.library)
    }
}

/// Finds the first link to each API that one of `files` links.
pub(crate) fn linked_apis(process: &Process, files: &[FileId]) -> Vec<ApiLink> {
    let first_link = |backend: &'static Backend| {
        let (file, library) = find_link(process, files, |name| backend.libraries.is_api(name))?;
        Some(ApiLink { backend, file, library })
    };
    BACKENDS.iter().copied().filter_map(first_link).collect()
}

/// Finds the first of `files` that links a library whose name `is_wanted`, and returns it with that name.
fn find_link(
    process: &Process,
    files: &[FileId],
    is_wanted: impl Fn(&str) -> bool,
) -> Option<(FileId, String)> {
    files.iter().find_map(|file| {
        Some((*file, process.file(*file).linked_names().into_iter().find(|name| is_wanted(name))?))
    })
}

/// Lists the names of `files` and of all that they link, whether that was found or not.
fn names_of_libraries(process: &Process, files: &[FileId]) -> BTreeSet<String> {
    let files = files.iter().map(|file| process.file(*file));
    files.flat_map(|file| file.linked_names().into_iter().chain([file_name(file.name.as_ref())])).collect()
}

impl Needs {
    /// Adds a need for each API that some `files` of a process link or hold code for. Each need has that code, and the
    /// demands of the API's runtimes. Problems with the driver's library that the process would get are added too.
    ///
    /// A need is certain if there are kernels, or if the process cannot even start without the driver. So the loader's
    /// problems have to be added first. A mere link is only a warning under `--auto`. It also proves little if it is
    /// in one of the system's libraries, which are built with every feature that some program may want.
    pub fn add_gpu_use(
        &mut self,
        process: &Process,
        files: &[FileId],
        user: &GpuUser<'_>,
        setting: &Setting<'_>,
    ) {
        let links = linked_apis(process, files);
        let own_files: Vec<FileId> =
            files.iter().copied().filter(|file| is_programs_own(process.file(*file))).collect();
        let own_links = linked_apis(process, &own_files);
        let names = names_of_libraries(process, files);
        let (mut program_files, toolkit_files) = split_program_and_toolkit(process, files);
        if setting.is_guess && links.is_empty() {
            program_files.retain(|file| !is_bulk_without_kernels(&**setting.system, file));
        }
        let program_code = self.read_code(user, user.name, &program_files, setting);
        let toolkit_code =
            self.read_code(user, &format!("the toolkit that {} links", user.name), &toolkit_files, setting);

        for backend in BACKENDS.iter().copied() {
            let has_kernels = program_code.iter().any(|build| build.backend == backend);
            let reason = match links.iter().find(|link| link.backend == backend) {
                _ if has_kernels => format!("{} has {} code", user.name, backend.title),
                Some(link) => link.describe(process),
                None => continue,
            };
            let builds = program_code.iter().chain(&toolkit_code).filter(|build| build.backend == backend);
            let mut need = DeviceNeed {
                builds: builds.cloned().collect(),
                demands: names.iter().filter_map(|name| (backend.libraries.runtime)(name)).collect(),
                ..DeviceNeed::new(user.rule_prefix, backend, reason)
            };
            if !has_kernels && !self.lacks_driver_library(backend) {
                let is_meant =
                    !need.demands.is_empty() || own_links.iter().any(|link| link.backend == backend);
                need.is_required = is_meant && !setting.is_guess;
                if !is_meant && !setting.is_guess {
                    need.alternatives =
                        Some(Arc::new(Alternatives { backends: vec![backend], if_none: Impact::Unknown }));
                }
            }
            self.add_device_with_driver(need, process, setting);
        }
        for (title, patterns) in UNJUDGED_APIS.iter() {
            if let Some(problem) = describe_unjudged_api(process, files, user, title, patterns) {
                self.problems.push(if setting.is_guess { problem.at_most_warning() } else { problem });
            }
        }
    }

    /// Adds a need for each other driver without which the process does not start, though it may never use that GPU:
    /// one whose library is missing, or is another machine's. A loader of drivers, such as OpenCL's, needs no GPU.
    pub fn add_drivers_needed_to_start(
        &mut self,
        process: &Process,
        user: &GpuUser<'_>,
        setting: &Setting<'_>,
    ) {
        let all_files: Vec<FileId> = (0..process.files().len()).map(FileId).collect();
        for backend in BACKENDS.iter().copied().filter(|backend| !backend.libraries.is_loader) {
            let is_in_doubt = setting.drivers_elsewhere || self.lacks_driver_library(backend);
            if is_in_doubt
                && self.devices.iter().all(|need| need.backend != backend)
                && let Some((file, library)) =
                    find_link(process, &all_files, |name| backend.libraries.is_driver(name))
            {
                let reason = ApiLink { backend, file, library }.describe(process);
                self.add_device_with_driver(
                    DeviceNeed::new(user.rule_prefix, backend, reason),
                    process,
                    setting,
                );
            }
        }
    }

    /// Adds a `need`, and whatever keeps the process from getting the real library of its driver.
    pub fn add_device_with_driver(&mut self, need: DeviceNeed, process: &Process, setting: &Setting<'_>) {
        let backend = need.backend;
        let mut problems = find_stubs(process, backend, setting);
        if !self.lacks_driver_library(backend) && backend.libraries.user_runtime.is_none() {
            problems.extend(find_unreachable_driver(&need.driver_rule(), process, backend, setting));
        }
        for problem in problems {
            self.add_driver_problem(&need, problem);
        }
        let every_file_is_caller = |_: FileId| true;
        self.add_device_for_process(need, process, &every_file_is_caller, setting);
    }

    /// Tells whether the problems so far have a library of the backend's driver that is missing or unusable.
    fn lacks_driver_library(&self, backend: &Backend) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.is_failure() && problem.lacking_driver() == Some(backend.key))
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

/// Tells whether a file has no section for GPU code, and more data than [`DATA_BYTES_OF_GUESS`], as Node.js has.
fn is_bulk_without_kernels(system: &dyn System, path: &Path) -> bool {
    let examine = || -> anyhow::Result<bool> {
        let file = BufferedFile::open(system, path)?;
        let object = ObjectFile::open(file.region(), "", Place::Named)?;
        // The vendors' compilers all put their "fat binaries" into sections such as `.nv_fatbin`.
        let code = object.sections(|name| memmem::find(name, b"_fat").map(drop), "a section of GPU code")?;
        let data_len: u64 = object.data_sections()?.iter().map(|section| section.len).sum();
        Ok(code.is_empty() && data_len > DATA_BYTES_OF_GUESS)
    };
    system.metadata(path).is_ok_and(|file| file.len > DATA_BYTES_OF_GUESS) && examine().unwrap_or(false)
}

/// Tells whether a file is the program, a plug-in that it opens, or a library that is not the system's.
fn is_programs_own(file: &Loaded) -> bool {
    !file.via.is_system() || file.is_late
}

/// Returns the paths of the program with its ordinary libraries, and those of the libraries from a vendor's toolkit. A
/// driver's libraries are in neither list.
fn split_program_and_toolkit(process: &Process, files: &[FileId]) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (mut program_files, mut toolkit_files) = (Vec::new(), Vec::new());
    for Loaded { name, path, via, .. } in files.iter().map(|file| process.file(*file)) {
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
    files: &[FileId],
    user: &GpuUser<'_>,
    title: &str,
    patterns: &[&str],
) -> Option<Problem> {
    let (file, library) =
        find_link(process, files, |name| patterns.iter().any(|pattern| Glob::new(pattern).matches(name)))?;
    let message = format!(
        "{} links {library}, and gpugate cannot judge {title} devices",
        file_name(&process.file(file).path)
    );
    let rule = format!("{}.api", user.rule_prefix);
    let fix = format!("To judge only the rest, waive {rule}.");
    Some(Problem::of_rule(rule, Impact::Unknown, message).with_fix(fix))
}
