//! Finds the file of a module, as Python's own path finder does. Each folder is listed once, and no file is probed.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::needs::python::installation::Installation;
use crate::system::FileKind;

/// Where a module was found.
#[derive(Clone, Debug)]
pub(super) struct Location {
    /// The folder of the search path that it lies under.
    pub root: PathBuf,
    /// Its source. A namespace package and a compiled module have none.
    pub source: Option<PathBuf>,
    /// The folders that hold its submodules. Only a package has any.
    pub folders: Vec<PathBuf>,
}

impl Location {
    pub fn is_compiled(&self) -> bool {
        self.source.is_none() && self.folders.is_empty()
    }
}

pub(super) struct Finder<'a> {
    installation: &'a Installation,
    /// The folders of `sys.path`, which a program may add to as it runs.
    pub search_path: Vec<PathBuf>,
    listings: HashMap<PathBuf, BTreeMap<String, FileKind>>,
}

impl<'a> Finder<'a> {
    pub fn new(installation: &'a Installation) -> Self {
        Self { installation, search_path: installation.search_path.folders.clone(), listings: HashMap::new() }
    }

    /// Tells whether the top-level module comes with Python. distutils counts in any Python, since setuptools puts
    /// it back through a hook.
    pub fn is_standard(&self, name: &str) -> bool {
        let minor = u8::try_from(self.installation.interpreter.version.1).unwrap_or(u8::MAX);
        let is_in = |minor| ruff_python_stdlib::sys::is_known_standard_library(minor, name);
        ["__future__", "__main__", "distutils"].contains(&name) || is_in(minor) || is_in(minor.min(14))
    }

    /// Tells whether the standard library's folder has a top-level module that our list of its modules lacks.
    pub fn is_beside_standard_library(&mut self, name: &str) -> bool {
        let interpreter = &self.installation.interpreter;
        let folder = interpreter.base_prefix.join("lib").join(&interpreter.library_folder);
        self.find_in(&[folder.join("lib-dynload"), folder], name).is_some()
    }

    /// Tells whether a folder has an entry of this name.
    pub fn has_entry(&mut self, folder: &Path, name: &str) -> bool {
        self.listing(folder).contains_key(name)
    }

    /// Finds a module by its dotted name.
    pub fn find(&mut self, module: &str) -> Option<Location> {
        let mut parts = module.split('.');
        let mut location = self.find_top_level(parts.next()?)?;
        for part in parts {
            location = Location { root: location.root, ..self.find_in(&location.folders, part)? };
        }
        Some(location)
    }

    fn find_top_level(&mut self, name: &str) -> Option<Location> {
        let found = self.find_in(&self.search_path.clone(), name);
        let mut editable_packages = self.installation.search_path.editable_packages.iter();
        let editable = editable_packages.find(|(package, _)| package == name);
        match editable {
            Some((_, folder)) if found.as_ref().is_none_or(|found| found.source.is_none()) => {
                self.find_in(&[folder.parent()?.to_owned()], folder.file_name()?.to_str()?)
            }
            _ => found,
        }
    }

    /// Finds the module `name` in the first of `folders` that has it. Folders of that name with no `__init__.py` make
    /// a namespace package together, but only if there is nothing else.
    fn find_in(&mut self, folders: &[PathBuf], name: &str) -> Option<Location> {
        let mut namespace: Option<Location> = None;
        for folder in folders {
            let at = |source, folders| Location { root: folder.clone(), source, folders };
            let package = folder.join(name);
            let is_folder = self.listing(folder).get(name).is_some_and(|kind| match kind {
                FileKind::Link => true,
                kind => *kind == FileKind::Folder,
            });
            if is_folder && self.has_entry(&package, "__init__.py") {
                return Some(at(Some(package.join("__init__.py")), vec![package]));
            }
            if self.has_compiled_module(folder, name) {
                return Some(at(None, Vec::new()));
            }
            if self.has_entry(folder, &format!("{name}.py")) {
                return Some(at(Some(folder.join(format!("{name}.py"))), Vec::new()));
            }
            if is_folder {
                namespace.get_or_insert_with(|| at(None, Vec::new())).folders.push(package);
            }
        }
        namespace
    }

    fn has_compiled_module(&mut self, folder: &Path, name: &str) -> bool {
        let start = format!("{name}.");
        let names = self.listing(folder).range(start.clone()..).map(|(name, _)| name);
        names
            .take_while(|name| name.starts_with(&start))
            .any(|name| [".so", ".pyd", ".pyc"].iter().any(|suffix| name.ends_with(suffix)))
    }

    fn listing(&mut self, folder: &Path) -> &BTreeMap<String, FileKind> {
        let system = &self.installation.system;
        self.listings.entry(folder.to_owned()).or_insert_with(|| {
            let entries = system.list_folder(folder).unwrap_or_default().into_iter();
            entries.filter_map(|entry| Some((entry.name.into_string().ok()?, entry.kind))).collect()
        })
    }
}

/// Returns the first part of a dotted name.
pub(super) fn top_level(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Returns the name that a use of a module's member starts with, which is `Model` for `Model().fit`.
pub(super) fn first_name_in(member: &str) -> &str {
    member.split(['.', '(']).next().unwrap_or(member)
}

/// Lists the modules that importing `a.b.c` runs, which are `a`, `a.b` and `a.b.c`.
pub(super) fn with_parents(module: &str) -> impl DoubleEndedIterator<Item = &str> {
    module.match_indices('.').map(|(end, _)| &module[..end]).chain([module])
}
