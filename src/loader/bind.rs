//! Checks that the versions and symbols that an ELF file needs are there. It follows glibc's
//! `elf/dl-version.c` and `elf/dl-lookup.c`, and musl's `do_relocs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::elf::Elf;
use super::environment::text_of;
use super::failure::{Binding, FailureKind, Symbol};
use super::finder::Finder;
use super::loaded::{Dependency, FileId};
use super::place::{Found, Place};
use super::state::State;
use super::symbols::{HashedName, Usage, Version};
use super::wording::version_family;

/// Looks up the versions and symbols that the new files of one start or load need.
pub(super) struct Binder<'a> {
    pub finder: &'a Finder,
    pub state: &'a State,
    /// The files in which symbols are looked up, in order.
    pub scope: &'a [FileId],
    /// Functions may wait to be looked up until their first call.
    pub is_lazy: bool,
    /// Lists the places that are searched when a file asks for a library by this name.
    pub places: &'a dyn Fn(FileId, &[u8]) -> Vec<Place>,
}

impl Binder<'_> {
    /// Reports each library that lacks versions which `file` needs. musl ignores versions.
    pub fn missing_versions(&self, file: FileId) -> Vec<FailureKind> {
        let (Some(elf), Some(_)) = (self.state[file].elf(), self.finder.glibc()) else { return Vec::new() };
        let mut missing = BTreeMap::<_, Vec<String>>::new();
        for (name, version) in elf.symbols.needed_versions().filter(|(_, version)| !version.is_weak) {
            let Some(library) = self.library_named(file, name) else { continue };
            // A library that defines no versions only makes the loader print a warning.
            let offered = self.defined_versions(library);
            if !offered.is_empty() && !offered.contains(&version.name) {
                missing.entry((library, name)).or_default().push(version.name.clone());
            }
        }
        let failures = missing.into_iter().map(|((library, name), wanted)| {
            let is_related = |offered: &&String| {
                wanted.iter().any(|version| version_family(version) == version_family(offered))
            };
            let offered = self.defined_versions(library).iter().filter(is_related).cloned().collect();
            let found = self.describe(file, library, &text_of(name));
            FailureKind::VersionMissing {
                found,
                wanted: oldest_first(wanted),
                offered: oldest_first(offered),
            }
        });
        failures.collect()
    }

    /// Reports the symbols that `file` needs and nothing defines. Symbols that are needed from the same library, and
    /// looked up at the same time, share one failure.
    pub fn missing_symbols(&self, file: FileId) -> Vec<FailureKind> {
        let Some(elf) = self.state[file].elf() else { return Vec::new() };
        let mut missing = BTreeMap::<_, Vec<Symbol>>::new();
        for reference in elf.symbols.references.iter().filter(|reference| !reference.is_weak) {
            let entry = elf.symbols.entry(reference);
            let (name, version) = (elf.symbols.name(entry), elf.symbols.version(entry));
            let library = version.and_then(|version| self.library_named(file, version.library.as_ref()?));
            // musl ignores versions.
            let version = version.filter(|_| self.finder.glibc().is_some());
            // A program's copy of a variable does not define it.
            let excluded = (reference.usage == Usage::Copy).then_some(file);
            if !self.resolves(name, version, library, excluded) && !self.is_provided(name, library) {
                let symbol =
                    Symbol { name: text_of(name), version: version.map(|version| version.name.clone()) };
                let binding = self.binding(elf, reference.usage, library);
                missing.entry((binding, library)).or_default().push(symbol);
            }
        }
        missing
            .into_iter()
            .map(|((binding, library), symbols)| self.report_symbols(file, symbols, binding, library))
            .collect()
    }

    /// Tells when a symbol of `elf` is looked up. `library` is the one that the symbol's version names, if it has one.
    fn binding(&self, elf: &Elf, usage: Usage, library: Option<FileId>) -> Binding {
        // In a lazy load, glibc puts off only calls, and musl also the addresses in the global offset table.
        let is_musl = self.finder.glibc().is_none();
        let can_wait = usage == Usage::Call || (is_musl && usage == Usage::Address);
        if self.finder.is_library_alone && library.is_none() {
            Binding::ByProgram
        } else if self.is_lazy && can_wait && !elf.binds_now {
            Binding::AtFirstCall
        } else {
            Binding::AtLoad
        }
    }

    /// Makes the failure for some missing symbols. `named` is the library that their versions name. If they name none,
    /// the library at fault is guessed.
    fn report_symbols(
        &self,
        file: FileId,
        mut symbols: Vec<Symbol>,
        binding: Binding,
        named: Option<FileId>,
    ) -> FailureKind {
        let is_likely = binding == Binding::AtFirstCall && self.is_call_likely(file, named);
        symbols.sort_by(|left, right| left.name.cmp(&right.name));
        let first = &symbols[0].name;
        let library = named
            .or_else(|| self.library_with_better_copy(file, first))
            .or_else(|| self.likeliest_library(file, first));
        let dependency =
            self.state[file].dependencies.iter().find(|dependency| Some(dependency.file) == library);
        let found = dependency.map(|dependency| self.describe(file, dependency.file, &dependency.name));
        FailureKind::SymbolsMissing {
            symbols,
            binding: if is_likely { Binding::AtLikelyCall } else { binding },
            guessed: named.is_none() && found.is_some(),
            found,
        }
    }

    /// Describes the library that `file` has got for `name`.
    fn describe(&self, file: FileId, library: FileId, name: &str) -> Box<Found> {
        self.state.describe(library, name.into(), (self.places)(file, name.as_bytes()))
    }

    /// Tells whether `file` will probably call a function that nothing defines. `named` is the library that the
    /// symbol's version names, if it has one.
    ///
    /// A linker refuses to build a program that lacks a function, so a program's missing function was there when it
    /// was built. But a library may expect a function from the program that loads it, and call it only from parts that
    /// other programs use.
    fn is_call_likely(&self, file: FileId, named: Option<FileId>) -> bool {
        if file == FileId::PROGRAM || named.is_some() {
            return true;
        }
        let library = &self.state[file];
        // A later load can still bring the function.
        if library.is_late {
            return false;
        }
        // A symbol without a version can have come only from a library without versions.
        let links_possible_source =
            library.dependencies.iter().any(|dependency| self.defined_versions(dependency.file).is_empty());
        links_possible_source || !self.has_unused_exports(file)
    }

    /// Tells whether the library offers anything that no other file in the process asks for.
    fn has_unused_exports(&self, library: FileId) -> bool {
        let others = self.scope.iter().filter(|file| **file != library);
        let mut used = BTreeSet::new();
        for Elf { symbols, .. } in others.filter_map(|file| self.state[*file].elf()) {
            used.extend(symbols.references.iter().map(|reference| symbols.name(symbols.entry(reference))));
        }
        self.state[library].elf().is_some_and(|elf| elf.symbols.exports().any(|name| !used.contains(name)))
    }

    /// Tells whether the loader finds a symbol in any file of the scope but `excluded`. `library` is the one that the
    /// symbol's version names.
    fn resolves(
        &self,
        name: &[u8],
        version: Option<&Version>,
        library: Option<FileId>,
        excluded: Option<FileId>,
    ) -> bool {
        let (name, glibc) = (HashedName::new(name), self.finder.glibc());
        let defines = |elf: &Elf| match glibc {
            Some(_) => elf.symbols.defines(&name, version),
            None => elf.symbols.defines_by_default(&name),
        };
        let searched = self.scope.iter().filter(|file| Some(**file) != excluded);
        let mut searched = searched.filter_map(|file| Some((*file, self.state[*file].elf()?)));
        let Some((source, elf)) = searched.find(|(_, elf)| defines(elf)) else { return false };
        // Some builds of glibc abort if the library that a version names has the symbol, but no table of versions.
        let loader_aborts = glibc.is_some_and(|glibc| glibc.build.asserts_versions)
            && Some(source) == library
            && elf.symbols.versions.is_empty();
        !loader_aborts
    }

    /// Tells whether the symbol is one that a provided library will define.
    fn is_provided(&self, name: &[u8], library: Option<FileId>) -> bool {
        // A library is provided exactly if it has no parsed file.
        if let Some(library) = library {
            return self.state[library].parsed.is_none();
        }
        let (symbol, declared) = (text_of(name), &self.finder.environment.provided);
        let mut provided_in_scope =
            self.scope.iter().map(|file| &self.state[*file]).filter(|file| file.parsed.is_none());
        provided_in_scope.any(|file| {
            declared.iter().any(|provided| provided.name.matches(&file.name) && (provided.defines)(&symbol))
        })
    }

    /// Finds the library that `file` means by `name`.
    fn library_named(&self, file: FileId, name: &[u8]) -> Option<FileId> {
        let text = String::from_utf8_lossy(name);
        let dependency = self.state[file].dependencies.iter().find(|dependency| dependency.name == text);
        dependency.map(|dependency| dependency.file).or_else(|| self.state.find_known_as(name))
    }

    fn defined_versions(&self, library: FileId) -> &[String] {
        self.state[library].elf().map_or(&[], |elf| &elf.symbols.defined_versions)
    }

    /// Finds the linked library of which a copy further along the search defines `symbol`.
    fn library_with_better_copy(&self, file: FileId, symbol: &str) -> Option<FileId> {
        let name = HashedName::new(symbol.as_bytes());
        let defines = |path: PathBuf| {
            self.finder
                .open_library(&path)
                .is_ok_and(|copy| copy.elf().is_some_and(|elf| elf.symbols.defines(&name, None)))
        };
        let has_better_copy = |dependency: &&Dependency| {
            let library = dependency.name.as_bytes();
            (self.places)(file, library)
                .iter()
                .flat_map(|place| self.finder.candidates(place, library))
                .any(defines)
        };
        self.state[file].dependencies.iter().find(has_better_copy).map(|dependency| dependency.file)
    }

    /// Finds the linked library with the export that starts most like `symbol`. Libraries give their symbols a common
    /// prefix or namespace.
    fn likeliest_library(&self, file: FileId, symbol: &str) -> Option<FileId> {
        // Four shared letters are enough, not counting the prefix that C++ or C puts before a name. In `_ZN3c10` those
        // four hold the namespace.
        let prefix = ["_ZNK", "_ZN", "_Z", "__", "_"].iter().find(|prefix| symbol.starts_with(**prefix));
        let enough = prefix.map_or(0, |prefix| prefix.len()) + 4;
        let shared_len = |export: &[u8]| {
            export.iter().zip(symbol.as_bytes()).take_while(|(left, right)| left == right).count()
        };
        // `max_by_key` takes the last of equal scores, so reversing makes the library that is linked first win a tie.
        let scores = self.state[file].dependencies.iter().rev().filter_map(|dependency| {
            let exports = self.state[dependency.file].elf()?.symbols.exports();
            let score = exports.map(shared_len).max()?;
            Some((score, dependency.file))
        });
        scores
            .filter(|(score, _)| *score >= enough)
            .max_by_key(|(score, _)| *score)
            .map(|(_, library)| library)
    }
}

/// Sorts the names of versions by family, and then by their numbers, so that `GLIBC_2.9` comes before `GLIBC_2.10`.
fn oldest_first(mut versions: Vec<String>) -> Vec<String> {
    versions.sort_by_cached_key(|version| {
        let family = version_family(version);
        let numbers = version[family.len()..].split(['.', '_']).filter_map(|part| part.parse::<u64>().ok());
        (family.to_owned(), numbers.collect::<Vec<_>>())
    });
    versions
}
