//! What the files of a process ask of GPUs.

use std::collections::BTreeSet;
use std::path::PathBuf;

pub(crate) use super::driver::driver_functions;
use super::driver::{stubs, unreachable_driver};
use crate::backend::{BACKENDS, Backend, NamedBuild, UNJUDGED_APIS, read_loaded_together};
use crate::loader::{FileId, Loaded, Process, Via, file_name};
use crate::model::{Impact, Problem};
use crate::needs::Setting;
use crate::needs::{DeviceNeed, Needs};
use crate::text::Glob;

/// Who the files of a process are, for [`Needs::add_gpu_use`].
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

impl Needs {
    /// Adds a need for each API that the process links or holds code for, with that code and the
    /// demands of its runtimes, and findings about the driver's library that it would get.
    ///
    /// Under `--auto` a need is required only if the process has kernels of its own, or cannot even
    /// start without the driver. So add the loader's findings first.
    pub fn add_gpu_use(&mut self, process: &Process, user: &GpuUser<'_>, setting: &Setting<'_>) {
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
        let own = self.read_code(user, user.name, &own, setting);
        let vendors =
            self.read_code(user, &format!("the toolkit that {} links", user.name), &vendors, setting);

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
            let cannot_start = self
                .problems
                .iter()
                .any(|own| own.lacking_driver() == Some(backend.key) && own.impact == Impact::Failure);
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
            let rule = need.driver_rule();
            let mut findings = stubs(&rule, process, backend);
            if !cannot_start && backend.libraries.user_runtime.is_none() {
                findings.extend(unreachable_driver(&rule, process, backend, setting));
            }
            let soften = |own: Problem| if need.is_required { own } else { own.at_most_warning() };
            self.problems.extend(findings.into_iter().map(soften));
            self.add_need(need, process, &|_| true, setting);
        }
        let unjudged =
            UNJUDGED_APIS.iter().filter_map(|(title, patterns)| unjudged_api(process, user, title, patterns));
        self.problems.extend(unjudged.map(|own| if setting.is_guess { own.at_most_warning() } else { own }));
    }

    /// The GPU code of files that are loaded together. If it cannot be read, that is an unknown finding.
    pub fn read_code(
        &mut self,
        user: &GpuUser<'_>,
        name: &str,
        files: &[PathBuf],
        setting: &Setting<'_>,
    ) -> Vec<NamedBuild> {
        read_loaded_together(&**setting.system, name, files, user.optional, BACKENDS).unwrap_or_else(
            |error| {
                let message = format!("the GPU code of {name} cannot be judged: {error:#}");
                let finding = Problem::of_rule(format!("{}.build", user.prefix), Impact::Unknown, message);
                self.problems.push(finding.with_fix("Reinstall or rebuild that file."));
                Vec::new()
            },
        )
    }
}

fn unjudged_api(process: &Process, user: &GpuUser<'_>, title: &str, patterns: &[&str]) -> Option<Problem> {
    let is_its = |name: &String| patterns.iter().any(|pattern| Glob::new(pattern).matches(name));
    let (file, library) = process
        .files()
        .iter()
        .find_map(|file| Some((file, file.linked_names().into_iter().find(is_its)?)))?;
    let message =
        format!("{} links {library}, and gpugate cannot judge {title} devices", file_name(&file.path));
    let rule = format!("{}.api", user.prefix);
    let hint = format!("To judge only the rest, waive {rule}.");
    Some(Problem::of_rule(rule, Impact::Unknown, message).with_fix(hint))
}
