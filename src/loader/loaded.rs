//! The files in a process, and requests for more.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::elf::Elf;
use super::environment::text_of;
use super::image::Image;
use super::pe::Pe;
use super::place::Via;
use super::symbols::{Key, Usage};

/// A position in `Process::files`. It also holds for clones that are made later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId(pub usize);

impl FileId {
    pub const PROGRAM: Self = Self(0);
}

#[derive(Clone)]
pub(crate) struct Loaded {
    /// What was first asked for.
    pub name: String,
    /// Absolute, with links and `..` left in, as the loader has it. The program's links are followed.
    /// A provided library has only its name here.
    pub path: PathBuf,
    pub via: Via,
    /// Who first asked for it.
    pub wanted_by: Option<FileId>,
    pub needs: Vec<Need>,
    /// The names that find it without a search.
    pub(super) names: Vec<Vec<u8>>,
    /// Whose search paths it inherits. A library from `dlopen` does not inherit its caller's.
    pub(super) parent: Option<FileId>,
    /// It came after the start.
    pub is_late: bool,
    /// It was loaded with lazy binding, which its own flags can still turn off.
    pub(super) is_lazy: bool,
    /// `None` for a provided library.
    pub(super) image: Option<Arc<Image>>,
}

/// A library that a file links, and that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub name: String,
    pub file: FileId,
    pub via: Via,
}

/// A symbol that a file takes from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub file: FileId,
    pub symbol: String,
    /// Where the file names it: always on Windows, and for ELF symbols with a version.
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
    /// `RTLD_GLOBAL`
    pub global: bool,
    /// `RTLD_LAZY`
    pub lazy: bool,
    /// Windows only. With `Some`, the search is Python's: the DLL's own folder, the program's, these
    /// and the system's, but not the working folder or `PATH`.
    pub dll_folders: Option<Vec<PathBuf>>,
}

impl Load {
    /// By the program, with `RTLD_LOCAL | RTLD_NOW`, as Python imports an extension.
    pub fn new(name: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), by: FileId::PROGRAM, global: false, lazy: false, dll_folders: None }
    }
}

impl Loaded {
    pub(super) fn new(name: &[u8], path: PathBuf, via: Via, image: Option<Arc<Image>>) -> Self {
        let (needs, names) = (Vec::new(), Vec::new());
        Self {
            name: text_of(name),
            path,
            via,
            wanted_by: None,
            needs,
            names,
            parent: None,
            is_late: false,
            is_lazy: false,
            image,
        }
    }

    pub fn soname(&self) -> Option<String> {
        self.elf()?.soname.as_deref().map(text_of)
    }

    /// Every library that the file names, whether it was found or not, and delay-loaded or not.
    pub fn linked_names(&self) -> Vec<String> {
        let elf = self.elf().into_iter().flat_map(|elf| &elf.needed).map(|(name, _)| text_of(name));
        elf.chain(self.pe().into_iter().flat_map(|pe| &pe.imports).map(|dll| dll.library.clone())).collect()
    }

    /// Whether `dlsym` or `GetProcAddress` finds the symbol in this very file.
    pub fn defines(&self, symbol: &str) -> bool {
        self.elf().is_some_and(|elf| elf.symbols.defines_by_default(&Key::new(symbol.as_bytes())))
            || self.pe().is_some_and(|pe| pe.exports.contains_key(symbol))
    }

    #[cfg(any(fuzzing, all(test, target_os = "linux")))]
    pub fn exports(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let elf = self.elf().into_iter().flat_map(|elf| elf.symbols.exports()).flat_map(str::from_utf8);
        let pe = self.pe().into_iter().flat_map(|pe| pe.exports.keys()).map(String::as_str);
        elf.chain(pe.filter(|name| !name.starts_with('#')))
            .filter(|name| wanted(name))
            .map(Into::into)
            .collect()
    }

    pub(super) fn imports(&self, file: FileId, wanted: &impl Fn(&str) -> bool) -> Vec<Import> {
        let mut imports = Vec::new();
        if let Some(Elf { symbols, binds_now, .. }) = self.elf() {
            for reference in &symbols.references {
                let entry = &symbols.entries[reference.entry as usize];
                let symbol = String::from_utf8_lossy(symbols.name(entry));
                if wanted(&symbol) {
                    let library =
                        symbols.version(entry).and_then(|node| node.library.as_deref()).map(text_of);
                    let is_lazy = self.is_lazy && !binds_now && reference.usage <= Usage::Call;
                    imports.push(Import {
                        file,
                        symbol: symbol.into(),
                        library,
                        optional: reference.weak,
                        is_lazy,
                    });
                }
            }
        }
        for dll in self.pe().into_iter().flat_map(|pe| &pe.imports) {
            imports.extend(dll.symbols.iter().filter(|symbol| wanted(symbol)).map(|symbol| Import {
                file,
                symbol: symbol.clone(),
                library: Some(dll.library.clone()),
                optional: dll.delayed,
                is_lazy: dll.delayed,
            }));
        }
        imports
    }

    /// `$ORIGIN`
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn is_32_bit(&self) -> bool {
        self.image.as_ref().is_some_and(|image| !image.machine().is_64)
    }

    pub(super) fn elf(&self) -> Option<&Elf> {
        self.image.as_ref()?.elf()
    }

    pub(super) fn pe(&self) -> Option<&Pe> {
        self.image.as_ref()?.pe()
    }
}

/// A file, then the one that brought it in, and so on.
pub(super) fn ancestors(files: &[Loaded], file: FileId) -> impl Iterator<Item = FileId> {
    std::iter::successors(Some(file), |file| files[file.0].parent)
}
