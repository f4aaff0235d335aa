//! Whether a process gets the driver's library that the probe speaks for.

use std::path::{Path, PathBuf};

use super::{load_failures, user_runtime};
use crate::backend::{Backend, DriverCopy, DriverFunction};
use crate::loader::{Environment, FileId, Load, Process, Via, file_name};
use crate::model::{Impact, Problem, cause};
use crate::needs::Setting;
use crate::needs::{DeviceNeed, Needs};

impl Needs {
    /// Adds what comes of the driver's library that the process gets, and of the functions that
    /// the files which are `asking` take from it. The findings are at most warnings if the need is not required.
    pub fn add_need(
        &mut self,
        mut need: DeviceNeed,
        process: &Process,
        asking: &dyn Fn(FileId) -> bool,
        setting: &Setting<'_>,
    ) {
        let (rule, backend) = (need.driver_rule(), need.backend);
        let mut untried = None;
        match &backend.libraries.user_runtime {
            Some(runtime) => user_runtime::add(&mut need, runtime, process, asking, &self.problems, setting),
            None => untried = untried_driver(&rule, process, backend, setting),
        }
        if let Some((_, finding)) = untried.filter(|(by, _)| asking(*by)) {
            let is_undecided = finding.impact == Impact::Unknown;
            self.problems.push(if need.is_required { finding } else { finding.at_most_warning() });
            // The probe's devices are not those that this loader would list, so their lack proves nothing.
            need.is_required &= !(is_undecided && backend.libraries.is_loader);
        }
        let program = process.file(FileId::PROGRAM);
        if backend.libraries.is_loader && program.is_32_bit() && cfg!(target_pointer_width = "64") {
            let (name, title) = (file_name(&program.path), backend.title);
            let message =
                format!("{name} loads the 32-bit {title} drivers, and only the 64-bit ones are probed");
            let hint = format!("See that the GPU's 32-bit driver is installed too, then waive {rule}.");
            let finding = Problem::of_rule(&rule, Impact::Unknown, message).with_fix(hint);
            self.problems.push(if need.is_required { finding } else { finding.at_most_warning() });
        }
        let mut functions = driver_functions(process, backend, asking);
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
}

/// Those that the loader's model took on trust, since their library is on another machine.
pub(crate) fn driver_functions(
    process: &Process,
    backend: &Backend,
    asking: &dyn Fn(FileId) -> bool,
) -> Vec<DriverFunction> {
    let (files, libraries) = (process.files(), &backend.libraries);
    if !files.iter().any(|file| file.via == Via::Provided && libraries.is_driver(&file.name)) {
        return Vec::new();
    }
    let mut imports = process.imports(libraries.driver_defines);
    imports.retain(|own| {
        asking(own.file) && !own.optional && !files.iter().any(|file| file.defines(&own.symbol))
    });
    let functions = imports.into_iter().map(|import| {
        let file = process.file(import.file);
        DriverFunction {
            file: file_name(&file.path),
            symbol: import.symbol,
            is_lazy: import.is_lazy,
            is_opened_later: file.is_late,
        }
    });
    functions.collect()
}

/// A finding if the process gets another copy of the backend's driver library than the probe does, with
/// the file that asks for it.
fn untried_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &Setting<'_>,
) -> Option<(FileId, Problem)> {
    // Wheels put a hash into the name of their copy of a loader.
    let renamed = format!("{}-", backend.libraries.probed.split('.').next().unwrap_or_default());
    let bundled = process.find(|name| name.starts_with(&renamed)).filter(|_| backend.libraries.is_loader);
    openers(process, backend).into_iter().find_map(|by| {
        let mut process = process.clone();
        let id = bundled.or_else(|| process.load(&opening(backend, by)).file)?;
        let file = process.file(id);
        let is_by_variable = matches!(file.via, Via::LibraryPath | Via::Preload | Via::PathVariable);
        let is_probed = match &file.via {
            Via::Provided | Via::PreloadFile => true,
            via if via.is_system() => !process.ignores_variables(),
            _ => is_by_variable && !setting.drivers_elsewhere,
        };
        let probed = (!is_probed).then(|| probed_file(backend, &process, setting))?;
        if probed == Some(real(&file.path)) {
            return None;
        }
        let wanted_by = file.wanted_by.unwrap_or(by);
        let name = file_name(&process.file(wanted_by).path);
        let remark = (backend.libraries.untried_copy)(&DriverCopy {
            system: &**setting.system,
            path: &file.path,
            sentence: &format!("{name} gets {} (found through {})", file.path.display(), file.via),
            imports: &|wanted| process.imports(|symbol| symbol == wanted).iter().any(|own| own.file == id),
            is_by_variable,
            is_only_copy: probed.is_none() && !setting.drivers_elsewhere,
        })?;
        Some((wanted_by, remark.under_rule(rule)))
    })
}

/// A finding if the probe can open the driver's library and the process cannot: its loader ignores the
/// variable that leads there, a tag leads to a broken copy first, or it has another C library.
pub(super) fn unreachable_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &Setting<'_>,
) -> Option<Problem> {
    let outcomes =
        openers(process, backend).into_iter().map(|by| process.clone().load(&opening(backend, by)));
    let failures: Option<Vec<_>> =
        outcomes.map(|outcome| outcome.file.is_none().then_some(outcome)).collect();
    let problem = failures?.into_iter().next()?.problems.into_iter().next()?;
    if !setting.drivers_elsewhere {
        probed_file(backend, process, setting)?;
    }
    Some(load_failures::explain_in_process(rule, &problem, process, &[]))
}

/// Toolkits keep stubs of their other libraries too, in a folder that is named for them.
pub(super) fn stubs(rule: &str, process: &Process, backend: &Backend) -> Vec<Problem> {
    let libraries = &backend.libraries;
    let others =
        process.files().iter().filter(|file| libraries.is_api(&file.name) && file.name != libraries.probed);
    let stubs =
        others.filter(|file| real(&file.path).parent().is_some_and(|folder| folder.ends_with("stubs")));
    let finding = |(path, via): (&Path, &Via)| {
        let message = format!("{} (found through {via}) is a link-time stub", path.display());
        let hint = format!("Take {} out of that setting.", path.parent().unwrap_or(path).display());
        Problem::of_rule(rule, Impact::Failure, message).with_fix(hint).with_cause(cause::LIBRARY_SHADOWED)
    };
    stubs.map(|file| finding((&file.path, &file.via))).collect()
}

/// Unless the driver is linked, a runtime opens it: one of the vendor's libraries, or one linked statically.
fn openers(process: &Process, backend: &Backend) -> Vec<FileId> {
    if let Some(runtime) = process.files().iter().position(|file| backend.libraries.is_api(&file.name)) {
        return vec![FileId(runtime)];
    }
    let may_open = process.imports(|symbol| symbol == "dlopen").into_iter().map(|import| import.file);
    may_open.chain([FileId::PROGRAM]).collect()
}

fn opening(backend: &Backend, by: FileId) -> Load {
    Load { by, lazy: true, ..Load::new(backend.libraries.probed) }
}

/// The probe is this very program, which opens the library by its name. Under `--from`, this system's own
/// copy stands for the other machine's.
fn probed_file(backend: &Backend, other: &Process, setting: &Setting<'_>) -> Option<PathBuf> {
    let mut environment = Environment { provided: Vec::new(), ..other.environment().clone() };
    if setting.drivers_elsewhere {
        environment.variables.clear();
    }
    let mut probe = Process::start(&std::env::current_exe().ok()?, &environment).ok()?;
    let file = probe.load(&opening(backend, FileId::PROGRAM)).file?;
    Some(real(&probe.file(file).path))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
