//! Finds the imports of modules that the installed release of a framework does not have, such as `torch._six`.
//!
//! A framework's recipe stands for all its modules, so they are not read. Their files still show whether they exist.

use super::finder::{Finder, top_level, with_parents};
use crate::model::{Problem, cause};
use crate::needs::command_rules::IMPORTS;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::needs::python::recipes::is_framework;

/// An import of a GPU package's module that every run of the program makes.
pub(super) struct CertainImport {
    pub module: String,
    /// What a message calls the code that has it.
    pub importer: String,
}

impl CertainImport {
    /// Returns the failure of the import, if its package is installed and certainly lacks the module.
    pub fn check(&self, installation: &Installation, finder: &mut Finder<'_>) -> Option<Problem> {
        let absent = with_parents(&self.module).find(|module| finder.find(module).is_none())?;
        let (parent, name) = absent.rsplit_once('.')?;
        let package = top_level(parent);
        let is_known_to_use_files = is_framework(package) || package.starts_with("torch");
        if !is_known_to_use_files || installation.search_path.may_hide(absent) {
            return None;
        }
        let location = finder.find(parent).filter(|location| !location.folders.is_empty())?;
        let source = files::read_source(&*installation.system, &location.source?).ok()?;
        if may_provide(&source, parent, name) {
            return None;
        }
        let release =
            installation.distribution(package).map_or(package.to_owned(), |package| package.title());
        let message = format!("{} imports {absent}, which {release} does not have", self.importer);
        let fix = format!("Update the code that imports it, or install a release of {package} that has it.");
        Some(Problem::diagnosed(cause::PACKAGE_MISMATCH, message, fix).under_rule(IMPORTS))
    }
}

/// Tells whether the `source` of the package `parent` may provide a module `name` that has no file.
///
/// `torch.ops` is made up by name, `tensorflow.keras` lies in another folder, and a package that has moved puts the new one
/// in its own place in `sys.modules`.
fn may_provide(source: &str, parent: &str, name: &str) -> bool {
    // `__path__[0]` only asks where the package is.
    let source = source.replace("__path__[0]", "");
    let mut words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| word == name || word == "__path__")
        || (parent.contains('.') && source.contains("sys.modules"))
}
