//! Tells a source that was cut after a whole statement from one that its user edited.
//!
//! Both are shorter than their installer recorded, and both are valid Python. But an edit removes little,
//! and leaves the names that the rest of the package uses.

use std::collections::HashSet;
use std::path::Path;

use super::files::{self, SOURCE_BYTES};
use super::module_files::{ModuleFile, is_spare};
use super::source::{Reach, certain_imports};
use super::syntax::identifiers;

/// Code with which a module makes names that its source does not spell.
const MAKES_NAMES: [&str; 7] =
    ["import *", "__getattr__", "globals()", "locals()", "vars()", "sys.modules", "exec("];
/// An edit may remove this many bytes from a file of any size.
const SMALL_LOSS: u64 = 1024;

/// A source that is shorter than was recorded, and looks whole.
pub(super) struct Shortened<'a> {
    site: &'a Path,
    file: &'a ModuleFile,
    source: String,
}

impl<'a> Shortened<'a> {
    pub fn read(site: &'a Path, file: &'a ModuleFile) -> Option<Self> {
        let source = files::text(&site.join(&file.row.path), SOURCE_BYTES).ok()?;
        Some(Self { site, file, source })
    }

    /// Whether an import that always runs asks it for a name that it cannot have.
    pub fn stops_import(&self, reach: &Reach) -> bool {
        // The submodules of a package can set names in it.
        !self.file.row.path.ends_with("/__init__.py") && self.lacks_any(self.names_among(&reach.modules))
    }

    /// Whether it has lost over a quarter of its text, or a name that another of the `modules` uses.
    pub fn is_probably_cut(&self, modules: &[ModuleFile]) -> bool {
        let recorded = self.file.row.size.unwrap_or_default();
        let lost = recorded.saturating_sub(self.source.len() as u64);
        let mut others = modules.iter().filter(|other| other.is_source() && !is_spare(&other.row.path));
        lost > SMALL_LOSS.max(recorded / 4) || others.any(|other| self.lacks_name_used_by(other))
    }

    /// That is a name which `user` imports from this module, or writes as `module.name` after importing it.
    fn lacks_name_used_by(&self, user: &ModuleFile) -> bool {
        let Ok(source) = files::text(&self.site.join(&user.row.path), SOURCE_BYTES) else { return false };
        if !source.contains(self.file.last_name()) {
            return false;
        }
        let folder = user.row.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let imports = certain_imports(&source, folder);
        if !imports.contains(&self.file.module) {
            return false;
        }
        self.lacks_any(self.names_among(&imports).chain(attributes(&source, self.file.last_name())))
    }

    /// The names within this module among some imports, which are paths such as `a/b/name`.
    fn names_among<'b>(
        &self,
        imports: impl IntoIterator<Item = &'b String>,
    ) -> impl Iterator<Item = &'b str> {
        let paths = imports.into_iter().filter_map(|path| path.rsplit_once('/'));
        paths.filter(|(module, name)| *module == self.file.module && *name != "*").map(|(_, name)| name)
    }

    fn lacks_any<'b>(&self, mut names: impl Iterator<Item = &'b str>) -> bool {
        if MAKES_NAMES.iter().any(|sign| self.source.contains(sign)) {
            return false;
        }
        let entries = files::names_in(&self.site.join(&self.file.module));
        let submodules = entries.iter().filter_map(|entry| identifiers(entry.as_bytes()).next());
        let present: HashSet<&[u8]> = identifiers(self.source.as_bytes()).chain(submodules).collect();
        names.any(|name| name.is_ascii() && !present.contains(name.as_bytes()))
    }
}

/// Each `name` in `module.name`, outside comments. Python's own, such as `__file__`, are left out.
fn attributes<'a>(source: &'a str, module: &'a str) -> impl Iterator<Item = &'a str> {
    let code = source.lines().filter_map(|line| line.split('#').next());
    let dotted = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'));
    let names =
        dotted.filter_map(move |word| word.strip_prefix(module)?.strip_prefix('.')?.split('.').next());
    names.filter(|name| !name.is_empty() && !name.starts_with("__"))
}
