//! A problem of the loader as a finding, with its cause, its fix and any good copy nearby.

use std::path::PathBuf;

use super::nearby;
use crate::backend::BACKENDS;
use crate::loader::{GoodCopy, Kind, Problem as LoadProblem, Process, Severity, Via};
use crate::model::{
    CauseKind, Dependency, DriverAction, DriverOwner, DriverStep, Fix, Impact, Problem, cause,
};
use crate::text::ShellCommand;

/// Explains why a library of `process` does not load. `sites` are `site-packages` folders whose wheels may hold
/// a good copy, besides the usual places.
pub(crate) fn explain_in_process(
    rule: &str,
    problem: &LoadProblem,
    process: &Process,
    sites: &[PathBuf],
) -> Problem {
    let mut finding = explain(rule, problem);
    let lacking = match &problem.kind {
        Kind::LibraryMissing { name, .. } => name,
        Kind::LibraryUnusable { found, .. } => &found.name,
        _ => "",
    };
    let is_missing = matches!(problem.kind, Kind::LibraryMissing { .. });
    // A driver that is only out of this user's reach must not be reported as one that is not installed.
    if !problem.is_about_access() {
        let backend = BACKENDS.iter().find(|backend| backend.libraries.is_driver(lacking));
        let missing_library = is_missing.then(|| lacking.to_owned());
        finding.depends_on =
            backend.map(|backend| Dependency::Driver { backend: backend.key, missing_library });
    }
    if process.ignores_variables() && is_missing {
        finding.fix = Some(list_in_cache("the library's folder"));
    }
    let of_driver = problem
        .found()
        .filter(|found| found.via.is_system() && !problem.is_about_access())
        .and_then(|found| BACKENDS.iter().find(|backend| backend.libraries.is_driver(&found.name)));
    if let Some(backend) = of_driver {
        let owner = backend.outline.vendor.map_or(DriverOwner::Backend, DriverOwner::Vendor);
        let name = format!("the {} driver", backend.title);
        finding.fix = Some(DriverStep::new(DriverAction::UpdateOrReinstall, owner, name).into());
    }
    if let Some(copy) = process.good_copy(problem, &nearby::folders(process, sites)) {
        finding.message += &format!("; {}", copy.sentence());
        if copy.via == Via::ExtraFolder {
            finding.fix = Some(reach(&copy, problem, process));
        } else {
            finding.cause = Some(cause::LIBRARY_SHADOWED);
        }
    }
    finding
}

/// Explains a failure of the loader that left no process to look for copies with.
pub(crate) fn explain(rule: &str, problem: &LoadProblem) -> Problem {
    let impact = match problem.severity {
        Severity::Warning => Impact::Warning,
        Severity::Unknown => Impact::Unknown,
        Severity::Fatal => Impact::Failure,
    };
    Problem::of_rule(rule, impact, problem.sentence())
        .with_fix(problem.fix())
        .with_cause(cause_of(&problem.kind))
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
fn reach(copy: &GoodCopy, problem: &LoadProblem, process: &Process) -> Fix {
    let folder = copy.path.parent().unwrap_or(&copy.path);
    let first_in =
        |variable, path: &std::path::Path| ShellCommand::prepend_to(variable, &path.to_string_lossy()).into();
    match problem.found().map(|found| &found.via) {
        _ if process.environment().windows.is_some() => {
            format!("Copy {} into the program's folder.", copy.path.display()).into()
        }
        _ if process.ignores_variables() => list_in_cache(&folder.display().to_string()),
        Some(Via::Preload | Via::PreloadFile | Via::Path) => problem.fix().into(),
        // An RPATH comes before the variable.
        Some(Via::Rpath(_)) => first_in("LD_PRELOAD", &copy.path),
        None if matches!(&problem.kind, Kind::LibraryMissing { searched, .. } if searched.is_empty()) => {
            problem.fix().into()
        }
        _ => first_in("LD_LIBRARY_PATH", folder),
    }
}

fn list_in_cache(folder: &str) -> Fix {
    format!(
        "The program is setuid or has capabilities, so LD_LIBRARY_PATH does not count: \
         list {folder} in /etc/ld.so.conf.d and run `ldconfig`."
    )
    .into()
}
