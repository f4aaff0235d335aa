//! Looks for another copy of a library, with which a failure would not happen.

use std::path::{Path, PathBuf};

use super::failure::{FailureKind, Flaw, LoadFailure, Symbol};
use super::finder::Finder;
use super::parsed::ParsedFile;
use super::place::{GoodCopy, Place, Via};
use super::symbols::{HashedName, Version};

/// Looks for a good copy of the library at fault: first along the loader's own search, and then in `extra_folders`.
pub(super) fn find_good_copy(
    finder: &Finder,
    failure: &LoadFailure,
    extra_folders: &[PathBuf],
) -> Option<GoodCopy> {
    let (name, search) = match (&failure.kind, failure.found()) {
        // The loader has already searched all of its own places, so only the extra folders are left.
        (FailureKind::LibraryMissing { name, .. }, _) => (name, &[][..]),
        (_, Some(found)) => (&found.name, &found.search[..]),
        _ => return None,
    };
    let name = Path::new(name).file_name()?.as_encoded_bytes();
    let is_good_copy = |path: &PathBuf| {
        failure.found().is_none_or(|found| found.path != *path)
            && finder.open_library(path).is_ok_and(|copy| solves(&copy, &failure.kind))
    };
    let extra_places =
        extra_folders.iter().map(|folder| Place { path: folder.clone(), via: Via::ExtraFolder });
    search.iter().cloned().chain(extra_places).find_map(|place| {
        let path = finder.candidates(&place, name).into_iter().find(is_good_copy)?;
        Some(GoodCopy { path, via: place.via })
    })
}

/// Tells whether using `copy`, which the process can open, would avoid the failure.
fn solves(copy: &ParsedFile, kind: &FailureKind) -> bool {
    match kind {
        FailureKind::VersionMissing { wanted, .. } => copy
            .elf()
            .is_some_and(|elf| wanted.iter().all(|version| elf.symbols.defined_versions.contains(version))),
        FailureKind::SymbolsMissing { symbols, .. } => symbols.iter().all(|symbol| defines(copy, symbol)),
        FailureKind::LibraryUnusable { flaw: Flaw::ExecutableStack, .. } => {
            copy.elf().is_some_and(|elf| !elf.needs_executable_stack)
        }
        FailureKind::LibraryUnusable { flaw: Flaw::StaticTls, .. } => {
            copy.elf().is_some_and(|elf| elf.static_tls == 0)
        }
        _ => true,
    }
}

fn defines(library: &ParsedFile, symbol: &Symbol) -> bool {
    match library {
        ParsedFile::Pe(pe) => pe.exports.contains_key(&symbol.name),
        ParsedFile::Elf(elf) => {
            let version = symbol.version.clone().map(Version::named);
            elf.symbols.defines(&HashedName::new(symbol.name.as_bytes()), version.as_ref())
        }
    }
}
