//! Turns a failure of the loader into a [`Problem`], with its cause, its fix, and any good copy of the library nearby.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::nearby;
use crate::backend::{BACKENDS, Backend};
use crate::loader::{FailureKind, GoodCopy, LoadFailure, Process, Via};
use crate::model::{CauseKind, Dependency, DriverAction, DriverOwner, DriverStep, Fix, Problem, cause};
use crate::text::ShellCommand;

/// The rule that a program's own file can be started.
pub(crate) const FILE_RULE: &str = "program.file";
/// The rule that each library which it links is found, and is usable.
pub(crate) const LIBRARIES_RULE: &str = "program.libraries";
/// The rule that those libraries have the symbols and versions that are asked of them.
pub(crate) const SYMBOLS_RULE: &str = "program.symbols";

/// Returns the id of the rule that a failure to load a program or its plug-in is reported under.
pub(crate) fn rule_of(failure: &LoadFailure) -> &'static str {
    match failure.kind {
        FailureKind::VersionMissing { .. } | FailureKind::SymbolsMissing { .. } => SYMBOLS_RULE,
        FailureKind::ProgramUnusable { .. }
        | FailureKind::NotExecutable
        | FailureKind::OtherPlatform { .. } => FILE_RULE,
        _ => LIBRARIES_RULE,
    }
}

/// Explains the failures of a program's start, or of one later load. A library that many files miss is reported once,
/// for the first of them.
pub(crate) fn explain_all(failures: &[LoadFailure], process: &Process) -> Vec<Problem> {
    let mut reported = BTreeSet::new();
    let distinct = failures.iter().filter(|failure| match &failure.kind {
        FailureKind::LibraryMissing { name, .. } => reported.insert((name, None)),
        FailureKind::LibraryUnusable { found, .. } => reported.insert((&found.name, Some(&found.path))),
        _ => true,
    });
    distinct.map(|failure| explain_in_process(rule_of(failure), failure, process)).collect()
}

/// Explains a failure without looking for a good copy of the library. It is for callers that have no process to
/// search.
pub(crate) fn explain(rule: &str, failure: &LoadFailure) -> Problem {
    Problem::of_rule(rule, failure.impact, failure.sentence())
        .with_fix(failure.fix())
        .with_cause(cause_of(&failure.kind))
}

/// Explains why a library of `process` does not load, and looks for a good copy in the usual places.
pub(crate) fn explain_in_process(rule: &str, failure: &LoadFailure, process: &Process) -> Problem {
    explain_with_copy(rule, failure, process, find_good_copy(failure, process, &[]).as_ref())
}

/// Looks for a copy of a library that would not have this failure. `python_sites` are `site-packages` folders whose wheels
/// are searched besides the usual places.
pub(crate) fn find_good_copy(
    failure: &LoadFailure,
    process: &Process,
    python_sites: &[PathBuf],
) -> Option<GoodCopy> {
    process.good_copy(failure, &nearby::list_folders(process, python_sites))
}

/// Does the same as [`explain_in_process`], for a caller that has already called [`find_good_copy`].
pub(crate) fn explain_with_copy(
    rule: &str,
    failure: &LoadFailure,
    process: &Process,
    good_copy: Option<&GoodCopy>,
) -> Problem {
    let mut problem = explain(rule, failure);
    if process.ignores_variables() && matches!(failure.kind, FailureKind::LibraryMissing { .. }) {
        problem.fix = Some(add_to_loader_cache("the library's folder"));
    }
    // A driver that is only out of this user's reach must not be reported as one that is broken or not installed.
    if !failure.is_about_access() {
        problem.depends_on = dependency_on_driver(&failure.kind);
        let system_library = failure.found().filter(|found| found.via.is_system());
        if let Some(backend) = system_library.and_then(|found| backend_of_driver_library(&found.name)) {
            problem.fix = Some(reinstall_driver(backend));
        }
    }
    if let Some(copy) = good_copy {
        problem.message += &format!("; {}", copy.sentence());
        if copy.via == Via::ExtraFolder {
            problem.fix = Some(lead_loader_to_copy(copy, failure, process));
        } else {
            problem.cause = Some(cause::LIBRARY_SHADOWED);
        }
    }
    problem
}

fn cause_of(kind: &FailureKind) -> &'static CauseKind {
    match kind {
        FailureKind::LibraryMissing { .. }
        | FailureKind::LibraryUnusable { .. }
        | FailureKind::PreloadIgnored { .. }
        | FailureKind::InterpreterUnusable { .. } => cause::LIBRARY_MISSING,
        FailureKind::VersionMissing { .. } | FailureKind::SymbolsMissing { .. } => cause::SYMBOL_MISSING,
        FailureKind::ProgramUnusable { .. }
        | FailureKind::NotExecutable
        | FailureKind::OtherPlatform { .. }
        | FailureKind::UnfamiliarLoader { .. }
        | FailureKind::NotModelled { .. } => cause::PROGRAM_UNUSABLE,
    }
}

/// Finds the backend whose driver installs the library of this name.
fn backend_of_driver_library(name: &str) -> Option<&'static Backend> {
    BACKENDS.iter().copied().find(|backend| backend.libraries.is_driver(name))
}

/// Says which driver a failure depends on, if the library that is missing or unusable is a driver's.
fn dependency_on_driver(kind: &FailureKind) -> Option<Dependency> {
    let (name, missing_library) = match kind {
        FailureKind::LibraryMissing { name, .. } => (name, Some(name.clone())),
        FailureKind::LibraryUnusable { found, .. } => (&found.name, None),
        _ => return None,
    };
    Some(Dependency::Driver { backend: backend_of_driver_library(name)?.key, missing_library })
}

fn reinstall_driver(backend: &Backend) -> Fix {
    let owner = backend.outline.vendor.map_or(DriverOwner::Backend, DriverOwner::Vendor);
    DriverStep::new(DriverAction::UpdateOrReinstall, owner, format!("the {} driver", backend.title)).into()
}

/// Returns the fix that makes the loader take a good copy from a folder that it does not search.
fn lead_loader_to_copy(copy: &GoodCopy, failure: &LoadFailure, process: &Process) -> Fix {
    let folder = copy.path.parent().unwrap_or(&copy.path);
    if process.environment().windows.is_some() {
        return format!("Copy {} into the program's folder.", copy.path.display()).into();
    }
    if process.ignores_variables() {
        return add_to_loader_cache(&folder.display().to_string());
    }
    let prepend = |variable, path: &Path| ShellCommand::prepend_to(variable, &path.to_string_lossy()).into();
    let was_never_searched_for =
        matches!(&failure.kind, FailureKind::LibraryMissing { searched, .. } if searched.is_empty());
    match failure.found().map(|found| &found.via) {
        // No search path changes a library that is preloaded, or that is named by its path.
        Some(Via::Preload | Via::PreloadFile | Via::Path) => failure.fix(),
        None if was_never_searched_for => failure.fix(),
        // An RPATH comes before LD_LIBRARY_PATH.
        Some(Via::Rpath(_)) => prepend("LD_PRELOAD", &copy.path),
        _ => prepend("LD_LIBRARY_PATH", folder),
    }
}

/// Returns the fix for a program whose loader ignores variables. `folder` is a path, or words that stand for one.
fn add_to_loader_cache(folder: &str) -> Fix {
    format!(
        "The program is setuid or has capabilities, so LD_LIBRARY_PATH does not count: \
         list {folder} in /etc/ld.so.conf.d and run `ldconfig`."
    )
    .into()
}
