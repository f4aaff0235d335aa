//! The files in a process, and requests to load more.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::elf::Elf;
use super::environment::text_of;
use super::parsed::ParsedFile;
use super::pe::Pe;
use super::place::Via;
use super::symbols::{HashedName, Usage};

/// The position of a file in `Process::files`. It stays valid in the clones of that process that are made later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId(pub usize);

impl FileId {
    /// The file that the process starts from.
    pub const PROGRAM: Self = Self(0);
}

/// A program or library that is in a process.
#[derive(Clone)]
pub(crate) struct Loaded {
    /// The name or path under which it was first asked for.
    pub name: String,
    /// Its absolute path, with links and `..` left in, as the loader has it. Only the program's links are followed.
    /// A provided library has just its name here.
    pub path: PathBuf,
    pub via: Via,
    /// The file that first asked for it.
    pub wanted_by: Option<FileId>,
    /// It was loaded after the start.
    pub is_late: bool,
    pub(super) dependencies: Vec<Dependency>,
    /// The names that lead to it without a search.
    pub(super) names: Vec<Vec<u8>>,
    /// The file whose search paths it inherits. A library from `dlopen` does not inherit its caller's.
    pub(super) parent: Option<FileId>,
    /// It was loaded with lazy binding, which its own flags can still turn off.
    pub(super) is_lazy: bool,
    /// What was read of it. A provided library has no file to read.
    pub(super) parsed: Option<Arc<ParsedFile>>,
}

/// A library that a file is linked against, and that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dependency {
    /// The name that the file has for it.
    pub name: String,
    pub file: FileId,
}

/// A symbol that a file takes from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    /// The file that needs the symbol.
    pub file: FileId,
    pub symbol: String,
    /// The library that should define it. Windows files always name one, and ELF files do for symbols with a version.
    pub library: Option<String>,
    /// The file starts without it: the symbol is weak, or its DLL is delay-loaded.
    pub optional: bool,
    /// It is a function that is looked up at its first call.
    pub is_lazy: bool,
}

/// A call of `dlopen` or `LoadLibraryEx`.
#[derive(Clone, Debug)]
pub(crate) struct Load {
    /// A name to search for, or a path.
    pub name: PathBuf,
    /// The file whose code makes the call. glibc searches its RPATH or RUNPATH.
    pub by: FileId,
    /// The call passes `RTLD_GLOBAL`, so later loads can use the library's symbols.
    pub global: bool,
    /// The call passes `RTLD_LAZY`, so functions are looked up at their first call.
    pub lazy: bool,
    /// The folders that were added with `AddDllDirectory`. If this is `Some`, Windows searches as it does for Python:
    /// in the DLL's own folder, the program's, these and the system's, but not in the working folder or `PATH`.
    pub dll_folders: Option<Vec<PathBuf>>,
    /// The folders that a Windows program has put in front of its own `PATH` before the call.
    pub before_path: Vec<PathBuf>,
}

impl Load {
    /// Makes a call by the program with `RTLD_LOCAL | RTLD_NOW`, which is how Python imports an extension.
    pub fn new(name: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            by: FileId::PROGRAM,
            global: false,
            lazy: false,
            dll_folders: None,
            before_path: Vec::new(),
        }
    }
}

impl Loaded {
    pub(super) fn new(name: &[u8], path: PathBuf, via: Via, parsed: Option<Arc<ParsedFile>>) -> Self {
        Self {
            name: text_of(name),
            path,
            via,
            wanted_by: None,
            is_late: false,
            dependencies: Vec::new(),
            names: Vec::new(),
            parent: None,
            is_lazy: false,
            parsed,
        }
    }

    pub fn soname(&self) -> Option<String> {
        self.elf()?.soname.as_deref().map(text_of)
    }

    /// Lists every library that the file names, including those that were not found and those that are delay-loaded.
    pub fn linked_names(&self) -> Vec<String> {
        match self.parsed.as_deref() {
            Some(ParsedFile::Elf(elf)) => elf.libraries.iter().map(|(name, _)| text_of(name)).collect(),
            Some(ParsedFile::Pe(pe)) => pe.imports.iter().map(|dll| dll.library.clone()).collect(),
            None => Vec::new(),
        }
    }

    /// Tells whether `dlsym` or `GetProcAddress` finds the symbol in this file itself, and not in one that it links.
    pub fn defines(&self, symbol: &str) -> bool {
        self.elf().is_some_and(|elf| elf.symbols.defines_by_default(&HashedName::new(symbol.as_bytes())))
            || self.pe().is_some_and(|pe| pe.exports.contains_key(symbol))
    }

    /// Lists the `wanted` names among the symbols that the file defines for others.
    #[cfg(any(fuzzing, all(test, target_os = "linux")))]
    pub fn exports(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let names: Vec<String> = match self.parsed.as_deref() {
            Some(ParsedFile::Elf(elf)) => elf.symbols.exports().map(text_of).collect(),
            Some(ParsedFile::Pe(pe)) => {
                pe.exports.keys().filter(|name| !name.starts_with('#')).cloned().collect()
            }
            None => Vec::new(),
        };
        names.into_iter().filter(|name| wanted(name)).collect()
    }

    /// Lists the `wanted` symbols that the file takes from others. `id` is this file's own.
    pub(super) fn imports(&self, id: FileId, wanted: &impl Fn(&str) -> bool) -> Vec<Import> {
        match self.parsed.as_deref() {
            Some(ParsedFile::Elf(elf)) => imports_of_elf(elf, id, self.is_lazy, wanted),
            Some(ParsedFile::Pe(pe)) => imports_of_pe(pe, id, wanted),
            None => Vec::new(),
        }
    }

    /// Returns the folder that holds the file, which is its `$ORIGIN`.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Tells whether `name` leads to this file without a search.
    pub(super) fn is_known_as(&self, name: &[u8]) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// Tells whether the two are one file, though their paths may differ.
    pub(super) fn is_same_file(&self, other: &Self) -> bool {
        matches!((&self.parsed, &other.parsed), (Some(left), Some(right)) if Arc::ptr_eq(left, right))
    }

    pub fn is_32_bit(&self) -> bool {
        self.parsed.as_ref().is_some_and(|parsed| !parsed.architecture().is_64)
    }

    pub(super) fn elf(&self) -> Option<&Elf> {
        self.parsed.as_ref()?.elf()
    }

    pub(super) fn pe(&self) -> Option<&Pe> {
        self.parsed.as_ref()?.pe()
    }
}

fn imports_of_elf(
    elf: &Elf,
    file: FileId,
    is_loaded_lazily: bool,
    wanted: &impl Fn(&str) -> bool,
) -> Vec<Import> {
    let mut imports = Vec::new();
    for reference in &elf.symbols.references {
        let entry = elf.symbols.entry(reference);
        let symbol = String::from_utf8_lossy(elf.symbols.name(entry));
        if wanted(&symbol) {
            let library = elf.symbols.version(entry).and_then(|version| version.library.as_deref());
            imports.push(Import {
                file,
                symbol: symbol.into(),
                library: library.map(text_of),
                optional: reference.is_weak,
                is_lazy: is_loaded_lazily && !elf.binds_now && reference.usage == Usage::Call,
            });
        }
    }
    imports
}

fn imports_of_pe(pe: &Pe, file: FileId, wanted: &impl Fn(&str) -> bool) -> Vec<Import> {
    let mut imports = Vec::new();
    for dll in &pe.imports {
        imports.extend(dll.symbols.iter().filter(|symbol| wanted(symbol)).map(|symbol| Import {
            file,
            symbol: symbol.clone(),
            library: Some(dll.library.clone()),
            optional: dll.is_delayed,
            is_lazy: dll.is_delayed,
        }));
    }
    imports
}

/// Lists a file, then the one that brought it in, and so on.
pub(super) fn ancestors(files: &[Loaded], file: FileId) -> impl Iterator<Item = FileId> {
    std::iter::successors(Some(file), |file| files[file.0].parent)
}

/// Lists a file's [`ancestors`], and ends with the program even if that is not among them.
pub(super) fn ancestors_and_program(files: &[Loaded], file: FileId) -> impl Iterator<Item = &Loaded> {
    let libraries = ancestors(files, file).filter(|file| *file != FileId::PROGRAM);
    libraries.chain([FileId::PROGRAM]).map(|file| &files[file.0])
}
