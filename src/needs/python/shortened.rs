//! Tells a source that was cut after a whole statement from one that its user edited.
//!
//! Both are shorter than their installer recorded, and both are valid Python. But an edit removes little,
//! and leaves the names that the rest of the package uses.

use std::collections::HashSet;

use super::distribution::Distribution;
use super::files;
use super::module_files::{ModuleFile, is_dispensable};
use super::source::{ReachedModules, certain_imports};
use super::syntax::identifiers;

/// Code with which a module defines names that its source does not spell.
const DYNAMIC_DEFINITIONS: [&str; 7] =
    ["import *", "__getattr__", "globals()", "locals()", "vars()", "sys.modules", "exec("];

/// The loss of up to this many bytes may be an edit, however small the file is.
const SMALL_LOSS: u64 = 1024;

/// A module's source that is shorter than was recorded, and looks whole.
pub(super) struct ShortenedSource<'a> {
    package: &'a Distribution,
    file: &'a ModuleFile,
    source: String,
}

impl<'a> ShortenedSource<'a> {
    pub fn read(package: &'a Distribution, file: &'a ModuleFile) -> Option<Self> {
        let source = files::read_source(package.system(), &package.path_of(&file.row)).ok()?;
        Some(Self { package, file, source })
    }

    /// Tells whether one of the imports that always run asks this module for a name that it certainly lacks.
    pub fn stops_import(&self, reached: &ReachedModules) -> bool {
        // An `__init__.py` is left out, since the submodules of a package can set names in it.
        !self.file.row.path.ends_with("/__init__.py") && self.lacks_any(self.names_asked_by(&reached.modules))
    }

    /// Tells whether it has lost over a quarter of its text, or a name that another of the `modules` uses.
    pub fn is_probably_cut(&self, modules: &[ModuleFile]) -> bool {
        let recorded_size = self.file.row.size.unwrap_or_default();
        let lost_bytes = recorded_size.saturating_sub(self.source.len() as u64);
        let mut others = modules.iter().filter(|other| other.is_source() && !is_dispensable(&other.row.path));
        lost_bytes > SMALL_LOSS.max(recorded_size / 4) || others.any(|other| self.lacks_name_used_by(other))
    }

    /// Tells whether it lacks a name that the `other` module imports from it, or writes as `module.name`.
    fn lacks_name_used_by(&self, other: &ModuleFile) -> bool {
        let Ok(source) = files::read_source(self.package.system(), &self.package.path_of(&other.row)) else {
            return false;
        };
        if !source.contains(self.file.last_name()) {
            return false;
        }
        let folder = other.row.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let imports = certain_imports(&source, folder);
        imports.contains(&self.file.module)
            && self.lacks_any(
                self.names_asked_by(&imports).chain(attributes_used(&source, self.file.last_name())),
            )
    }

    /// Lists the names that some imports take from this module. Each import is a path such as `a/b/name`.
    fn names_asked_by<'b>(
        &self,
        imports: impl IntoIterator<Item = &'b String>,
    ) -> impl Iterator<Item = &'b str> {
        let paths = imports.into_iter().filter_map(|path| path.rsplit_once('/'));
        paths.filter(|(module, name)| *module == self.file.module && *name != "*").map(|(_, name)| name)
    }

    /// Tells whether one of the names is certainly not defined: it is neither a word of the source nor a submodule.
    fn lacks_any<'b>(&self, mut names: impl Iterator<Item = &'b str>) -> bool {
        if DYNAMIC_DEFINITIONS.iter().any(|code| self.source.contains(code)) {
            return false;
        }
        let entries = self.package.system().names_in(&self.package.site.join(&self.file.module));
        let submodules = entries.iter().filter_map(|entry| identifiers(entry.as_bytes()).next());
        let present: HashSet<&[u8]> = identifiers(self.source.as_bytes()).chain(submodules).collect();
        names.any(|name| name.is_ascii() && !present.contains(name.as_bytes()))
    }
}

/// Lists each `name` that a source writes as `module.name`, outside comments. Python's own names, such as `__file__`,
/// are left out.
fn attributes_used<'a>(source: &'a str, module: &'a str) -> impl Iterator<Item = &'a str> {
    source
        .lines()
        .filter_map(|line| line.split('#').next())
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'))
        .filter_map(move |dotted_name| dotted_name.strip_prefix(module)?.strip_prefix('.')?.split('.').next())
        .filter(|name| !name.is_empty() && !name.starts_with("__"))
}
