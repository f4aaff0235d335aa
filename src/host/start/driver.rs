//! Whether a process gets the driver's library that the probe speaks for.

use std::path::{Path, PathBuf};

use super::result::{Gravity, StartFinding};
use super::setting::StartSetting;
use crate::backend::{Backend, DriverCopy};
use crate::host::libraries::{Environment, FileId, Load, Process, Via, file_name};
use crate::model::cause;

/// A finding if the process gets another copy of the backend's driver library than the probe does.
pub(crate) fn untried_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &StartSetting<'_>,
) -> Option<StartFinding> {
    openers(process, backend).into_iter().find_map(|by| {
        let mut process = process.clone();
        let id = process.load(&opening(backend, by)).file?;
        let file = process.file(id);
        let is_by_variable = matches!(file.via, Via::LibraryPath | Via::Preload | Via::PathVariable);
        let is_probed = match &file.via {
            Via::Provided | Via::PreloadFile => true,
            via if via.is_system() => !process.ignores_variables(),
            _ => is_by_variable && !setting.drivers_elsewhere,
        };
        if is_probed || probed_file(backend, &process, setting).is_some_and(|own| own == real(&file.path)) {
            return None;
        }
        let wanted_by = file_name(&process.file(file.wanted_by.unwrap_or(by)).path);
        let remark = (backend.libraries.untried_copy)(&DriverCopy {
            path: &file.path,
            sentence: &format!("{wanted_by} gets {} (found through {})", file.path.display(), file.via),
            imports: &|wanted| process.imports(|symbol| symbol == wanted).iter().any(|own| own.file == id),
            is_by_variable,
        })?;
        Some(StartFinding::of_remark(rule, remark))
    })
}

/// A finding if the probe can open the driver's library and the process cannot: its loader ignores the
/// variable that leads there, a tag leads to a broken copy first, or it has another C library.
pub(super) fn unreachable_driver(
    rule: &str,
    process: &Process,
    backend: &Backend,
    setting: &StartSetting<'_>,
) -> Option<StartFinding> {
    let outcomes =
        openers(process, backend).into_iter().map(|by| process.clone().load(&opening(backend, by)));
    let failures: Option<Vec<_>> =
        outcomes.map(|outcome| outcome.file.is_none().then_some(outcome)).collect();
    let problem = failures?.into_iter().next()?.problems.into_iter().next()?;
    if !setting.drivers_elsewhere {
        probed_file(backend, process, setting)?;
    }
    Some(StartFinding::of_problem(rule, &problem, process, &[]))
}

/// Toolkits keep stubs of their other libraries too, in a folder that is named for them.
pub(super) fn stubs(rule: &str, process: &Process, backend: &Backend) -> Vec<StartFinding> {
    let libraries = &backend.libraries;
    let others =
        process.files().iter().filter(|file| libraries.is_api(&file.name) && file.name != libraries.probed);
    let stubs =
        others.filter(|file| real(&file.path).parent().is_some_and(|folder| folder.ends_with("stubs")));
    let finding = |(path, via): (&Path, &Via)| {
        let message = format!("{} (found through {via}) is a link-time stub", path.display());
        let hint = format!("Take {} out of that setting.", path.parent().unwrap_or(path).display());
        StartFinding::new(rule, Gravity::Fail, message).hint(hint).cause(cause::LIBRARY_SHADOWED)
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
fn probed_file(backend: &Backend, other: &Process, setting: &StartSetting<'_>) -> Option<PathBuf> {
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
