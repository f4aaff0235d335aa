//! Looks for a copy of a library that would not have the problem.

use std::path::{Path, PathBuf};

use super::image::Image;
use super::place::{GoodCopy, Place, Via};
use super::problem::{Flaw, Kind, Problem, Symbol};
use super::symbols::{Key, Version};
use super::system::System;

pub(super) fn find(system: &System, problem: &Problem, extra: &[PathBuf]) -> Option<GoodCopy> {
    let (name, search) = match (&problem.kind, problem.found()) {
        // Those places have been searched in vain.
        (Kind::LibraryMissing { name, .. }, _) => (name, &[][..]),
        (_, Some(found)) => (&found.name, &found.search[..]),
        _ => return None,
    };
    let name = Path::new(name).file_name()?.as_encoded_bytes();
    let extra = extra.iter().map(|folder| Place { path: folder.clone(), via: Via::ExtraFolder });
    search.iter().cloned().chain(extra).find_map(|place| {
        let is_good = |path: &PathBuf| system.open(path).is_ok_and(|image| solves(&image, &problem.kind));
        let others = system.candidates(&place, name).into_iter();
        let path =
            others.filter(|path| problem.found().is_none_or(|found| found.path != *path)).find(is_good)?;
        Some(GoodCopy { path, via: place.via })
    })
}

fn solves(image: &Image, kind: &Kind) -> bool {
    match kind {
        Kind::VersionMissing { wanted, .. } => image
            .elf()
            .is_some_and(|elf| wanted.iter().all(|node| elf.symbols.defined_versions.contains(node))),
        Kind::SymbolsMissing { symbols, .. } => symbols.iter().all(|symbol| defines(image, symbol)),
        Kind::LibraryUnusable { flaw: Flaw::ExecutableStack, .. } => {
            image.elf().is_some_and(|elf| !elf.executable_stack)
        }
        Kind::LibraryUnusable { flaw: Flaw::StaticTls, .. } => {
            image.elf().is_some_and(|elf| elf.static_tls == 0)
        }
        _ => true,
    }
}

fn defines(image: &Image, symbol: &Symbol) -> bool {
    match image {
        Image::Pe(pe) => pe.exports.contains_key(&symbol.name),
        Image::Elf(elf) => {
            let version = symbol.version.clone().map(|name| Version {
                name,
                library: None,
                weak: false,
                hidden: false,
            });
            elf.symbols.defines(&Key::new(symbol.name.as_bytes()), version.as_ref())
        }
    }
}
