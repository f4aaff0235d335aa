//! A problem of the loader as a finding, with its cause, its fix and any good copy nearby.

use std::path::PathBuf;

use super::nearby;
use super::result::{Gravity, StartFinding};
use crate::backend::BACKENDS;
use crate::loader::{GoodCopy, Kind, Problem, Process, Severity, Via};
use crate::model::{CauseKind, cause};
use crate::text::ShellCommand;

impl StartFinding {
    /// `sites` are `site-packages` folders whose wheels may hold a good copy, besides the usual places.
    pub fn of_problem(rule: &str, problem: &Problem, process: &Process, sites: &[PathBuf]) -> Self {
        let mut finding = Self::of_bare_problem(rule, problem);
        let lacking = match &problem.kind {
            Kind::LibraryMissing { name, .. } => name,
            Kind::LibraryUnusable { found, .. } => &found.name,
            _ => "",
        };
        // A driver that is only out of this user's reach must not be reported as one that is not installed.
        if !problem.is_about_access() {
            finding.driver = BACKENDS.iter().copied().find(|backend| backend.libraries.is_driver(lacking));
        }
        if finding.driver.is_some() && matches!(problem.kind, Kind::LibraryMissing { .. }) {
            finding.missing = Some(lacking.to_owned());
        }
        if process.ignores_variables() && matches!(problem.kind, Kind::LibraryMissing { .. }) {
            finding.hint = Some(list_in_cache("the library's folder"));
        }
        let of_driver = problem
            .found()
            .filter(|found| found.via.is_system() && !problem.is_about_access())
            .and_then(|found| BACKENDS.iter().find(|backend| backend.libraries.is_driver(&found.name)));
        if let Some(backend) = of_driver {
            finding.hint = Some(format!("Update or reinstall the {} driver.", backend.title));
        }
        if let Some(copy) = process.good_copy(problem, &nearby::folders(process, sites)) {
            finding.message += &format!("; {}", copy.sentence());
            if copy.via == Via::ExtraFolder {
                finding.hint = Some(reach(&copy, problem, process));
            } else {
                finding.cause = Some(cause::LIBRARY_SHADOWED);
            }
        }
        finding
    }

    /// For a problem that left no process to look for copies with.
    pub fn of_bare_problem(rule: &str, problem: &Problem) -> Self {
        let gravity = match problem.severity {
            Severity::Warning => Gravity::Warning,
            Severity::Unknown => Gravity::Unknown,
            Severity::Fatal => Gravity::Fail,
        };
        Self::new(rule, gravity, problem.sentence()).hint(problem.fix()).cause(cause_of(&problem.kind))
    }
}

fn cause_of(kind: &Kind) -> &'static CauseKind {
    match kind {
        Kind::LibraryMissing { .. }
        | Kind::LibraryUnusable { .. }
        | Kind::PreloadIgnored { .. }
        | Kind::InterpreterUnusable { .. } => cause::LIBRARY_MISSING,
        Kind::VersionMissing { .. } | Kind::SymbolsMissing { .. } => cause::SYMBOL_MISSING,
        Kind::ProgramUnusable { .. }
        | Kind::NotExecutable
        | Kind::OtherPlatform { .. }
        | Kind::UnfamiliarLoader { .. }
        | Kind::NotModelled { .. } => cause::PROGRAM_UNUSABLE,
    }
}

/// How to make the loader take a copy that it does not look for.
fn reach(copy: &GoodCopy, problem: &Problem, process: &Process) -> String {
    let folder = copy.path.parent().unwrap_or(&copy.path);
    let first_in =
        |variable, path: &std::path::Path| ShellCommand::prepend_to(variable, &path.to_string_lossy()).hint();
    match problem.found().map(|found| &found.via) {
        _ if process.environment().windows.is_some() => {
            format!("Copy {} into the program's folder.", copy.path.display())
        }
        _ if process.ignores_variables() => list_in_cache(&folder.display().to_string()),
        Some(Via::Preload | Via::PreloadFile | Via::Path) => problem.fix(),
        // An RPATH comes before the variable.
        Some(Via::Rpath(_)) => first_in("LD_PRELOAD", &copy.path),
        None if matches!(&problem.kind, Kind::LibraryMissing { searched, .. } if searched.is_empty()) => {
            problem.fix()
        }
        _ => first_in("LD_LIBRARY_PATH", folder),
    }
}

fn list_in_cache(folder: &str) -> String {
    format!(
        "The program is setuid or has capabilities, so LD_LIBRARY_PATH does not count: \
         list {folder} in /etc/ld.so.conf.d and run `ldconfig`."
    )
}
