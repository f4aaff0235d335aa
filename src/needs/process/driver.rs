//! Checks that a process gets the same library of a driver as the probe does.
//!
//! A snapshot's facts come from the copy that the probe opened. They say nothing about a process that gets another copy,
//! such as a link-time stub, or that cannot open the library at all.

use std::path::PathBuf;

use super::{load_failures, user_runtime};
use crate::backend::{Backend, DriverCopy, DriverFunction};
use crate::loader::{Environment, FileId, Load, Loaded, Process, Via, file_name};
use crate::model::{Impact, Problem, cause};
use crate::needs::{DeviceNeed, Needs, Setting};

impl Needs {
    /// Adds a `need` for a device. It also adds any problem with the copy of the driver's library that the process
    /// gets, and the demands of the functions that the process takes from it. Only the files for which `is_caller`
    /// holds count as users of that library.
    pub fn add_device_for_process(
        &mut self,
        mut need: DeviceNeed,
        process: &Process,
        is_caller: &dyn Fn(FileId) -> bool,
        setting: &Setting<'_>,
    ) {
        let (rule, backend) = (need.driver_rule(), need.backend);
        if let Some(runtime) = &backend.libraries.user_runtime {
            user_runtime::add_to_need(&mut need, runtime, process, is_caller, &self.problems, setting);
        } else if let Some((caller, problem)) = find_unprobed_copy(process, backend, setting)
            && is_caller(caller)
        {
            // Another copy of a loader of drivers, such as OpenCL's, may list other devices than the probe saw. So it
            // proves nothing if the probe found no suitable device.
            let may_list_other_devices = problem.impact == Impact::Unknown && backend.libraries.is_loader;
            self.add_driver_problem(&need, problem);
            if may_list_other_devices {
                need.is_required = false;
            }
        }
        if let Some(problem) = describe_32_bit_drivers(&rule, process, backend) {
            self.add_driver_problem(&need, problem);
        }
        // The backend removes from the list each function that it turns into a demand. The rest cannot be judged.
        let mut functions = driver_functions(process, backend, is_caller);
        need.demands.extend((backend.libraries.functions)(&mut functions));
        if let Some(DriverFunction { file, symbol, .. }) = functions.first() {
            let message = format!(
                "the snapshot does not say whether that machine's {} libraries have the functions that {file} \
                 needs of them, such as {symbol}",
                backend.title
            );
            self.problems.push(Problem::of_rule(rule, Impact::Note, message));
        }
        self.devices.push(need);
    }

    /// Adds a problem under the driver's rule of a `need`. It is at most a warning if that need is not required.
    pub(super) fn add_driver_problem(&mut self, need: &DeviceNeed, problem: Problem) {
        let problem = problem.under_rule(need.driver_rule());
        self.problems.push(if need.is_required { problem } else { problem.at_most_warning() });
    }
}

/// Lists the functions that the callers take from a driver which is on another machine. The model of the loader had no
/// library to look them up in, and assumed that they exist.
pub(crate) fn driver_functions(
    process: &Process,
    backend: &Backend,
    is_caller: &dyn Fn(FileId) -> bool,
) -> Vec<DriverFunction> {
    let (files, libraries) = (process.files(), &backend.libraries);
    if !files.iter().any(|file| file.via == Via::Provided && libraries.is_driver(&file.name)) {
        return Vec::new();
    }
    let mut imports = process.imports(libraries.driver_defines);
    imports.retain(|import| {
        is_caller(import.file) && !import.optional && !files.iter().any(|file| file.defines(&import.symbol))
    });
    let functions = imports.into_iter().map(|import| {
        let caller = process.file(import.file);
        DriverFunction {
            file: file_name(&caller.path),
            symbol: import.symbol,
            is_lazy: import.is_lazy,
            is_opened_later: caller.is_late,
        }
    });
    functions.collect()
}

/// Describes the problem that a 32-bit program loads other drivers than the 64-bit probe does. That happens with an
/// API whose library is a loader of drivers, such as OpenCL.
fn describe_32_bit_drivers(rule: &str, process: &Process, backend: &Backend) -> Option<Problem> {
    let program = process.file(FileId::PROGRAM);
    (backend.libraries.is_loader && program.is_32_bit() && cfg!(target_pointer_width = "64")).then(|| {
        let (name, title) = (file_name(&program.path), backend.title);
        Problem::new(
            Impact::Unknown,
            format!("{name} loads the 32-bit {title} drivers, and only the 64-bit ones are probed"),
        )
        .with_fix(format!("See that the GPU's 32-bit driver is installed too, then waive {rule}."))
    })
}

/// Finds out whether the process gets another copy of the driver's library than the probe does. Returns the file that
/// asks for that copy, and the problem that the backend sees in it.
fn find_unprobed_copy(
    process: &Process,
    backend: &Backend,
    setting: &Setting<'_>,
) -> Option<(FileId, Problem)> {
    // A wheel that bundles a loader of drivers puts a hash into its name, after a hyphen.
    let start_of_renamed = format!("{}-", backend.libraries.probed.split('.').next().unwrap_or_default());
    let bundled =
        process.find(|name| name.starts_with(&start_of_renamed)).filter(|_| backend.libraries.is_loader);
    possible_openers(process, backend).into_iter().find_map(|opener| {
        let mut process = process.clone();
        let copy = bundled.or_else(|| process.load(&load_of_driver(backend, opener)).file)?;
        let caller = process.file(copy).wanted_by.unwrap_or(opener);
        Some((caller, compare_with_probe(&process, copy, caller, backend, setting)?))
    })
}

/// Has the backend judge the loaded `copy` of its driver's library, unless that is the same file that the probe opens.
fn compare_with_probe(
    process: &Process,
    copy: FileId,
    caller: FileId,
    backend: &Backend,
    setting: &Setting<'_>,
) -> Option<Problem> {
    let file = process.file(copy);
    let is_by_variable = matches!(file.via, Via::LibraryPath | Via::Preload | Via::PathVariable);
    let probe_searches_alike = match &file.via {
        Via::Provided | Via::PreloadFile => true,
        via if via.is_system() => !process.ignores_variables(),
        _ => is_by_variable && !setting.drivers_elsewhere,
    };
    if probe_searches_alike {
        return None;
    }
    let probed = find_probed_file(backend, process, setting);
    if probed == Some(setting.system.canonical_or_given(&file.path)) {
        return None;
    }
    let caller_name = file_name(&process.file(caller).path);
    (backend.libraries.untried_copy)(&DriverCopy {
        system: &**setting.system,
        path: &file.path,
        sentence: &format!("{caller_name} gets {} (found through {})", file.path.display(), file.via),
        imports: &|wanted| {
            process.imports(|symbol| symbol == wanted).iter().any(|import| import.file == copy)
        },
        is_by_variable,
        is_only_copy: probed.is_none() && !setting.drivers_elsewhere,
    })
}

/// Describes why the process cannot open the driver's library although the probe can. Its loader may ignore the
/// variable that leads there, an RPATH or RUNPATH may lead to a broken copy first, or it may have another C library.
pub(super) fn find_unreachable_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &Setting<'_>,
) -> Option<Problem> {
    let mut first_failures = None;
    for opener in possible_openers(process, backend) {
        let outcome = process.clone().load(&load_of_driver(backend, opener));
        if outcome.file.is_some() {
            return None;
        }
        first_failures.get_or_insert(outcome.problems);
    }
    let failure = first_failures?.into_iter().next()?;
    let probe_opens_it = setting.drivers_elsewhere || find_probed_file(backend, process, setting).is_some();
    probe_opens_it.then(|| load_failures::explain_in_process(rule, &failure, process))
}

/// Describes each of the API's other libraries that the process takes from a toolkit's folder `stubs`. Those files are
/// only for linking against, and their functions do nothing.
pub(super) fn find_stubs(process: &Process, backend: &Backend, setting: &Setting<'_>) -> Vec<Problem> {
    let libraries = &backend.libraries;
    let is_stub = |file: &&Loaded| {
        libraries.is_api(&file.name)
            && file.name != libraries.probed
            && setting
                .system
                .canonical_or_given(&file.path)
                .parent()
                .is_some_and(|folder| folder.ends_with("stubs"))
    };
    let describe = |Loaded { path, via, .. }: &Loaded| {
        let message = format!("{} (found through {via}) is a link-time stub", path.display());
        let fix = format!("Take {} out of that setting.", path.parent().unwrap_or(path).display());
        Problem::diagnosed(cause::LIBRARY_SHADOWED, message, fix)
    };
    process.files().iter().filter(is_stub).map(describe).collect()
}

/// Lists the files that may open the driver's library, since it is their search paths that count. If the process has
/// any of the API's libraries, the first of them opens it. Otherwise the runtime is linked statically, and may be in
/// any file that calls `dlopen`.
fn possible_openers(process: &Process, backend: &Backend) -> Vec<FileId> {
    if let Some(position) = process.files().iter().position(|file| backend.libraries.is_api(&file.name)) {
        return vec![FileId(position)];
    }
    let dlopen_callers = process.imports(|symbol| symbol == "dlopen").into_iter().map(|import| import.file);
    dlopen_callers.chain([FileId::PROGRAM]).collect()
}

/// Returns the call with which `opener` opens the driver's library.
fn load_of_driver(backend: &Backend, opener: FileId) -> Load {
    Load { by: opener, lazy: true, ..Load::new(backend.libraries.probed) }
}

/// Finds the canonical path of the driver's library that the probe gets, under the same conditions as `process`.
///
/// The probe is gpugate's own program, which opens the library by its name, so only this machine has such a file. Under
/// `--from`, this machine's copy stands for that of the other machine.
fn find_probed_file(backend: &Backend, process: &Process, setting: &Setting<'_>) -> Option<PathBuf> {
    let mut environment = Environment { provided: Vec::new(), ..process.environment().clone() };
    if setting.drivers_elsewhere {
        environment.variables.clear();
    }
    let mut probe = Process::start(&setting.system.gpugate_program()?, &environment).ok()?;
    let file = probe.load(&load_of_driver(backend, FileId::PROGRAM)).file?;
    Some(setting.system.canonical_or_given(&probe.file(file).path))
}
