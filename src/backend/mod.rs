//! The compute APIs. Each is one folder and one line of [`BACKENDS`]; the stages below know them only
//! through [`Backend`].

#[cfg(feature = "cli")]
pub(crate) mod build_tool;
mod builds;
mod function_table;
mod gpu_code;
mod inspection;
mod interface;
mod kernel_names;
mod layout;
mod libraries;
mod partial;
mod partial_wording;
#[cfg(feature = "probe")]
pub(crate) mod probe;
mod requirement_files;
#[cfg(feature = "probe")]
mod test_kernel;

pub(crate) mod cuda;
pub(crate) mod hip;
#[cfg(test)]
mod made_up;
mod opencl;
pub(crate) mod vulkan;

pub(crate) use builds::{NamedBuild, read_builds, read_builds_with, read_loaded_together};
pub(crate) use gpu_code::{Build, CodeMistake, GpuCode, Inspection, Judgement, ProcessLibrary};
pub(crate) use interface::{Backend, JudgedDevice, LinkKind, Links, Passing};
#[cfg(all(feature = "cli", fuzzing))]
pub(crate) use layout::Optional;
pub(crate) use libraries::{Demand, DriverCopy, DriverFunction, ProcessLibraries, UserRuntime};
pub(crate) use requirement_files::FileAccess;
#[cfg(feature = "probe")]
pub(crate) use test_kernel::{DevicePlace, TestKernel};

use crate::model::{CauseKind, Fix, HOST, Snapshot, Table, cause};
use crate::paste::{COMMON_ERRORS, ErrorLine};

/// In the order in which reports list them.
pub(crate) static BACKENDS: &[&Backend] = &[
    &opencl::BACKEND,
    &cuda::BACKEND,
    &hip::BACKEND,
    &vulkan::BACKEND,
    #[cfg(test)]
    &made_up::BACKEND,
];

/// GPU APIs that have no backend, with patterns of their libraries' names. A program that links one
/// cannot be passed. A new backend takes its row away.
pub(crate) static UNJUDGED_APIS: &[(&str, &[&str])] =
    &[("Level Zero", &["libze_loader.so*", "ze_loader.dll"]), ("SYCL", &["libsycl.so*", "sycl*.dll"])];

/// The text report says which backend a list is of, unless it is this one alone.
pub(crate) static UNLABELLED: &Backend = BACKENDS[0];

pub(crate) fn find(key: &str) -> Option<&'static Backend> {
    BACKENDS.iter().copied().find(|backend| backend.key == key)
}

/// Fills in every fact that follows from others.
pub(crate) fn derive(snapshot: &mut Snapshot) {
    snapshot.derive_within_tables();
    for inventory in &mut snapshot.backends {
        if let Some(backend) = find(inventory.backend) {
            (backend.derive)(inventory);
        }
    }
}

/// Makes advice about a driver true on this machine. `about` has the keys of the backends that it may concern.
pub(crate) fn fit_fix(snapshot: &Snapshot, about: &[&str], fix: &mut Fix) {
    for backend in BACKENDS {
        (backend.fit_fix)(snapshot, fix, about.contains(&backend.key));
    }
}

/// `None` for the host's table.
pub(crate) fn owner_of(table: &Table) -> Option<&'static Backend> {
    table.scope.split('.').next().and_then(find)
}

/// The host's table, and then each backend's.
pub(crate) fn tables() -> impl Iterator<Item = &'static Table> {
    std::iter::once(&HOST).chain(BACKENDS.iter().flat_map(|backend| [backend.platform, backend.device]))
}

/// Those that any backend can have, and then each backend's own.
pub(crate) fn all_causes() -> impl Iterator<Item = &'static CauseKind> {
    cause::ALL.iter().chain(BACKENDS.iter().flat_map(|backend| backend.causes)).copied()
}

/// The table of errors in pasted reports, each row with its backend.
pub(crate) fn error_lines() -> impl Iterator<Item = (Option<&'static Backend>, &'static ErrorLine)> {
    let own = BACKENDS
        .iter()
        .flat_map(|backend| backend.reports.program.errors.iter().map(|row| (Some(*backend), row)));
    own.chain(COMMON_ERRORS.iter().map(|row| (None, row)))
}

pub(crate) fn error_line(kind: &str) -> Option<(Option<&'static Backend>, &'static ErrorLine)> {
    error_lines().find(|(_, row)| row.kind == kind)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::model::Kind;
    use crate::paste::Blame;

    #[test]
    fn keys_are_unique_and_documented() {
        let mut paths = HashSet::new();
        for table in tables() {
            for fact in table.facts {
                let path = table.path(fact);
                assert!(fact.key.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_')), "{path}");
                assert!(fact.doc.ends_with('.'), "{path} needs a sentence");
                assert!(fact.shown_as.is_none_or(|key| table.find(key).is_some()), "{path}");
                assert!(fact.undecided_in.is_none_or(|key| table.find(key).is_some()), "{path}");
                assert!(fact.unmet.is_none() || fact.kind == Kind::Bool, "{path}");
                assert!(paths.insert(path.clone()), "{path} is listed twice");
            }
        }
    }

    #[test]
    fn each_error_has_its_own_name_and_its_example_finds_it_first() {
        let mut kinds = HashSet::new();
        for (_, row) in error_lines() {
            assert!(kinds.insert(row.kind), "{} is listed twice", row.kind);
            let text = format!("{}\n", row.example);
            let first = crate::paste::find_errors(&text, error_lines().map(|(_, row)| row)).next();
            assert_eq!(first.map(|(_, found, _)| found.kind), Some(row.kind));
            let names_none = matches!(row.blame, Blame::Remark | Blame::Unexplained);
            assert_eq!(row.cause.is_none(), names_none, "{}", row.kind);
            assert!(
                row.outranks.iter().all(|code| all_causes().any(|kind| kind.code == *code)),
                "{}",
                row.kind
            );
        }
    }

    #[test]
    fn cause_codes_are_unique() {
        let mut codes = HashSet::new();
        all_causes().for_each(|kind| assert!(codes.insert(kind.code), "{} is listed twice", kind.code));
    }
}
