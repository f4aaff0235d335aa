//! Checks that the versions and symbols that an ELF file needs are there, after glibc's
//! `elf/dl-version.c` and `elf/dl-lookup.c`, and musl's `do_relocs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::elf::Elf;
use super::environment::text_of;
use super::loaded::{FileId, Loaded, Need};
use super::place::Found;
use super::problem::{Binding, Kind, Symbol};
use super::symbols::{Key, Usage, Version};
use super::system::System;
use super::wording::family;

pub(super) struct Binder<'a> {
    pub system: &'a System,
    pub files: &'a [Loaded],
    /// Where symbols are looked up, in order.
    pub scope: &'a [FileId],
    pub lazy: bool,
    /// Describes the library that a file gets for a name.
    pub found: &'a dyn Fn(FileId, FileId, &str) -> Box<Found>,
}

impl Binder<'_> {
    /// musl ignores versions.
    pub fn missing_versions(&self, file: FileId) -> Vec<Kind> {
        let Some(elf) = self.files[file.0].elf().filter(|_| self.system.glibc().is_some()) else {
            return Vec::new();
        };
        let mut missing = BTreeMap::<_, Vec<String>>::new();
        for (name, version) in elf.symbols.needed_versions().filter(|(_, version)| !version.weak) {
            let Some(library) = self.library(file, name) else { continue };
            // A library that defines no versions only makes the loader print a warning.
            let offered = self.defined_versions(library);
            if !offered.is_empty() && !offered.contains(&version.name) {
                missing.entry((library, name)).or_default().push(version.name.clone());
            }
        }
        let problems = missing.into_iter().map(|((library, name), wanted)| {
            let is_related = |node: &&String| wanted.iter().any(|own| family(own) == family(node));
            let offered = self.defined_versions(library).iter().filter(is_related).cloned().collect();
            let found = (self.found)(file, library, &text_of(name));
            Kind::VersionMissing { found, wanted: oldest_first(wanted), offered: oldest_first(offered) }
        });
        problems.collect()
    }

    /// One problem for each library and time of binding.
    pub fn missing_symbols(&self, file: FileId) -> Vec<Kind> {
        let Some(elf) = self.files[file.0].elf() else { return Vec::new() };
        let is_glibc = self.system.glibc().is_some();
        let mut missing = BTreeMap::<_, Vec<Symbol>>::new();
        for reference in elf.symbols.references.iter().filter(|reference| !reference.weak) {
            let entry = &elf.symbols.entries[reference.entry as usize];
            let (name, version) = (elf.symbols.name(entry), elf.symbols.version(entry));
            let library = version.and_then(|version| self.library(file, version.library.as_ref()?));
            let version = version.filter(|_| is_glibc);
            let skipped = (reference.usage == Usage::Copy).then_some(file);
            if self.resolves(name, version, library, skipped) || self.is_provided(name, library) {
                continue;
            }
            let can_wait = reference.usage <= if is_glibc { Usage::Call } else { Usage::Address };
            let binding = if self.system.library_alone && library.is_none() {
                Binding::ByProgram
            } else if self.lazy && can_wait && !elf.binds_now {
                Binding::AtFirstCall
            } else {
                Binding::AtLoad
            };
            let symbol = Symbol { name: text_of(name), version: version.map(|version| version.name.clone()) };
            missing.entry((binding, library)).or_default().push(symbol);
        }
        let problems = missing.into_iter().map(|((binding, named), mut symbols)| {
            let is_likely = binding == Binding::AtFirstCall && self.is_call_likely(file, named);
            let binding = if is_likely { Binding::AtLikelyCall } else { binding };
            symbols.sort_by(|a, b| a.name.cmp(&b.name));
            let symbol = &symbols[0].name;
            let library = named
                .or_else(|| self.library_with_other_copy(file, symbol))
                .or_else(|| self.likeliest_library(file, symbol));
            let need = self.files[file.0].needs.iter().find(|need| Some(need.file) == library);
            let found = need.map(|need| (self.found)(file, need.file, &need.name));
            Kind::SymbolsMissing { symbols, binding, guessed: named.is_none() && found.is_some(), found }
        });
        problems.collect()
    }

    /// Whether `file` will probably call a function that nothing defines. `named` is the library that the
    /// symbol's version names, if it has one.
    ///
    /// A linker refuses to build a program that lacks a function, so one that is missing was lost since.
    /// But a library may leave functions to its host, and call them only from parts that other hosts use.
    fn is_call_likely(&self, file: FileId, named: Option<FileId>) -> bool {
        if file == FileId::PROGRAM || named.is_some() {
            return true;
        }
        let library = &self.files[file.0];
        // A later load can still bring the function.
        if library.is_late {
            return false;
        }
        // A symbol without a version can have come only from a library without versions.
        let links_possible_source =
            library.needs.iter().any(|need| self.defined_versions(need.file).is_empty());
        links_possible_source || !self.has_unused_exports(file)
    }

    /// Whether the library offers anything that no other file in the process asks for.
    fn has_unused_exports(&self, library: FileId) -> bool {
        let others = self.scope.iter().filter(|file| **file != library);
        let mut used = BTreeSet::new();
        for Elf { symbols, .. } in others.filter_map(|file| self.files[file.0].elf()) {
            let entries =
                symbols.references.iter().map(|reference| &symbols.entries[reference.entry as usize]);
            used.extend(entries.map(|entry| symbols.name(entry)));
        }
        self.files[library.0].elf().is_some_and(|elf| elf.symbols.exports().any(|name| !used.contains(name)))
    }

    fn resolves(
        &self,
        name: &[u8],
        version: Option<&Version>,
        library: Option<FileId>,
        skipped: Option<FileId>,
    ) -> bool {
        let key = Key::new(name);
        let glibc = self.system.glibc();
        let scope = self.scope.iter().filter(|file| Some(**file) != skipped);
        let first =
            scope.filter_map(|file| Some((*file, self.files[file.0].elf()?))).find(|(_, elf)| match glibc {
                Some(_) => elf.symbols.defines(&key, version),
                None => elf.symbols.defines_by_default(&key),
            });
        let aborts = |file, elf: &Elf| {
            glibc.is_some_and(|glibc| glibc.build.asserts_versions)
                && Some(file) == library
                && elf.symbols.versions.is_empty()
        };
        first.is_some_and(|(file, elf)| !aborts(file, elf))
    }

    fn is_provided(&self, name: &[u8], library: Option<FileId>) -> bool {
        if let Some(library) = library {
            return self.files[library.0].image.is_none();
        }
        let name = text_of(name);
        let absent = self.scope.iter().map(|file| &self.files[file.0]).filter(|file| file.image.is_none());
        absent.into_iter().any(|file| {
            let mut declared = self.system.environment.provided.iter();
            declared.any(|provided| provided.name.matches(&file.name) && (provided.defines)(&name))
        })
    }

    fn library(&self, file: FileId, name: &[u8]) -> Option<FileId> {
        let text = String::from_utf8_lossy(name);
        let linked = self.files[file.0].needs.iter().find(|need| need.name == text).map(|need| need.file);
        linked
            .or_else(|| self.files.iter().position(|own| own.names.iter().any(|own| own == name)).map(FileId))
    }

    fn defined_versions(&self, library: FileId) -> &[String] {
        self.files[library.0].elf().map_or(&[], |elf| &elf.symbols.defined_versions)
    }

    /// The linked library of which a copy further along the search defines `symbol`.
    fn library_with_other_copy(&self, file: FileId, symbol: &str) -> Option<FileId> {
        let key = Key::new(symbol.as_bytes());
        let defines = |path: PathBuf| {
            self.system
                .open(&path)
                .is_ok_and(|copy| copy.elf().is_some_and(|elf| elf.symbols.defines(&key, None)))
        };
        let has_copy = |need: &&Need| {
            let search = (self.found)(file, need.file, &need.name).search;
            search.iter().flat_map(|place| self.system.candidates(place, need.name.as_bytes())).any(defines)
        };
        self.files[file.0].needs.iter().find(has_copy).map(|need| need.file)
    }

    /// The linked library with the export that starts most like `symbol`. Libraries give their
    /// symbols a common prefix or namespace.
    fn likeliest_library(&self, file: FileId, symbol: &str) -> Option<FileId> {
        // Four letters past the punctuation: `_ZN3c10` has its namespace in them.
        let marks = ["_ZNK", "_ZN", "_Z", "__", "_"].iter().find(|marks| symbol.starts_with(**marks));
        let enough = marks.map_or(0, |marks| marks.len()) + 4;
        let shared = |name: &[u8]| name.iter().zip(symbol.bytes()).take_while(|(a, b)| *a == b).count();
        let scores = self.files[file.0].needs.iter().rev().filter_map(|need| {
            Some((self.files[need.file.0].elf()?.symbols.exports().map(shared).max()?, need.file))
        });
        scores.filter(|(score, _)| *score >= enough).max_by_key(|(score, _)| *score).map(|(_, file)| file)
    }
}

fn oldest_first(mut nodes: Vec<String>) -> Vec<String> {
    nodes.sort_by_cached_key(|node| {
        let numbers =
            node[family(node).len()..].split(['.', '_']).filter_map(|part| part.parse::<u64>().ok());
        (family(node).to_owned(), numbers.collect::<Vec<_>>())
    });
    nodes
}
