//! What the files of a process ask of GPUs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::result::{DeviceNeed, Gravity, Start, StartFinding};
use super::setting::StartSetting;
use crate::backend::{BACKENDS, Backend, DriverCopy, NamedBuild, read_loaded_together};
use crate::host::libraries::{FileId, Load, Loaded, Process, Via};

/// Who the files of a process are, for [`Start::add_gpu_use`].
pub(crate) struct GpuUser<'a> {
    /// Of its rule ids.
    pub prefix: &'a str,
    /// What to call it in a sentence.
    pub name: &'a str,
    /// Patterns of files or kernels that it can do without.
    pub optional: &'a [String],
}

/// Each backend whose API the process links, with the first file that links it and the library's name.
pub(crate) fn linked_apis(process: &Process) -> Vec<(&'static Backend, FileId, String)> {
    let link = |backend: &&'static Backend| {
        process.files().iter().enumerate().find_map(|(position, file)| {
            let name = file.linked_names().into_iter().find(|name| backend.libraries.is_api(name))?;
            Some((*backend, FileId(position), name))
        })
    };
    BACKENDS.iter().filter_map(link).collect()
}

impl Start {
    /// Adds a need for each API that the process links or holds code for, with that code and the
    /// demands of its runtimes, and findings about the driver's library that it would get.
    ///
    /// Under `--auto` a need is required only if the process has kernels of its own, or cannot even
    /// start without the driver. So add the loader's findings first.
    pub fn add_gpu_use(&mut self, process: &Process, user: &GpuUser<'_>, setting: &StartSetting<'_>) {
        let links = linked_apis(process);
        let named = |file: &Loaded, test: fn(&Backend, &str) -> bool| {
            file.via != Via::Program && BACKENDS.iter().any(|backend| test(backend, &file.name))
        };
        let (mut own, mut vendors) = (Vec::new(), Vec::new());
        for file in
            process.files().iter().filter(|file| !named(file, |own, name| own.libraries.is_driver(name)))
        {
            let is_vendors = named(file, |backend, name| backend.libraries.is_api(name));
            if is_vendors { &mut vendors } else { &mut own }.push(file.path.clone());
        }
        let own = self.read_code(user, user.name, &own);
        let vendors = self.read_code(user, &format!("the toolkit that {} links", user.name), &vendors);

        for backend in BACKENDS.iter().copied() {
            let link = links.iter().find(|(linked, ..)| *linked == backend);
            let has_kernels = own.iter().any(|build| build.backend == backend);
            let reason = match link {
                _ if has_kernels => format!("{} has {} code", user.name, backend.title),
                Some((_, file, library)) => {
                    format!("{} links {library}", file_name(&process.file(*file).path))
                }
                None => continue,
            };
            let cannot_start =
                self.findings.iter().any(|own| own.driver == Some(backend) && own.gravity == Gravity::Fail);
            let libraries: BTreeSet<String> = process.files().iter().flat_map(Loaded::linked_names).collect();
            let need = DeviceNeed {
                is_required: !setting.is_guess || has_kernels || cannot_start,
                builds: own
                    .iter()
                    .chain(&vendors)
                    .filter(|build| build.backend == backend)
                    .cloned()
                    .collect(),
                demands: libraries.iter().filter_map(|name| (backend.libraries.runtime)(name)).collect(),
                ..DeviceNeed::new(user.prefix, backend, reason)
            };
            let copy = untried_driver(&format!("{}.driver", user.prefix), process, backend, setting);
            self.findings.extend(copy.map(|own| if need.is_required { own } else { own.at_most_warning() }));
            self.needs.push(need);
        }
    }

    /// The GPU code of files that are loaded together. If it cannot be read, that is an unknown finding.
    pub fn read_code(&mut self, user: &GpuUser<'_>, name: &str, files: &[PathBuf]) -> Vec<NamedBuild> {
        read_loaded_together(name, files, user.optional, BACKENDS).unwrap_or_else(|error| {
            let message = format!("the GPU code of {name} cannot be judged: {error:#}");
            let finding = StartFinding::new(format!("{}.build", user.prefix), Gravity::Unknown, message);
            self.findings.push(finding.hint("Reinstall or rebuild that file."));
            Vec::new()
        })
    }
}

/// A finding if the process gets another copy of the backend's driver library than the probe does.
pub(crate) fn untried_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &StartSetting<'_>,
) -> Option<StartFinding> {
    let libraries = &backend.libraries;
    // Unless it is linked, a runtime opens it: one of the vendor's libraries, or one linked statically.
    let is_runtime = |file: &FileId| libraries.is_api(&process.file(*file).name);
    let ids = || (0..process.files().len()).map(FileId);
    let mut openers: Vec<FileId> = ids().filter(is_runtime).take(1).collect();
    if openers.is_empty() {
        let may_open = process.imports(|symbol| symbol == "dlopen").into_iter().map(|import| import.file);
        openers = may_open.chain([FileId::PROGRAM]).collect();
    }
    openers.into_iter().find_map(|by| {
        let mut process = process.clone();
        let id = process.load(&Load { by, lazy: true, ..Load::new(libraries.probed) }).file?;
        let file = process.file(id);
        let is_by_variable = matches!(file.via, Via::LibraryPath | Via::Preload | Via::PathVariable);
        let is_probed = match &file.via {
            Via::Provided | Via::PreloadFile => true,
            via if via.is_system() => !process.ignores_variables(),
            _ => is_by_variable && !setting.drivers_elsewhere,
        };
        if is_probed
            || (!setting.drivers_elsewhere && is_loaded_by_probe(&file.path, libraries.probed, &process))
        {
            return None;
        }
        let wanted_by = file_name(&process.file(file.wanted_by.unwrap_or(by)).path);
        let remark = (libraries.untried_copy)(&DriverCopy {
            path: &file.path,
            sentence: &format!("{wanted_by} gets {} (found through {})", file.path.display(), file.via),
            imports: &|wanted| process.imports(|symbol| symbol == wanted).iter().any(|own| own.file == id),
            is_by_variable,
        })?;
        Some(StartFinding::of_remark(rule, remark))
    })
}

/// The probe is this very program, which opens the library by its name.
fn is_loaded_by_probe(path: &Path, name: &str, other: &Process) -> bool {
    let probed = || {
        let mut probe = Process::start(&std::env::current_exe().ok()?, other.environment()).ok()?;
        let file = probe.load(&Load { lazy: true, ..Load::new(name) }).file?;
        probe.file(file).path.canonicalize().ok()
    };
    path.canonicalize().is_ok_and(|path| Some(path) == probed())
}

pub(super) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}
