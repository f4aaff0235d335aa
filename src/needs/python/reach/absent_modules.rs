//! Finds the imports of modules that the installed release of a framework does not have, such as `torch._six`, and
//! of those that need a package which is not installed, such as `torch.utils.tensorboard`.
//!
//! A framework's recipe stands for all its modules, so only those that the program names are looked at.

use super::finder::{Finder, top_level, with_parents};
use crate::model::{Problem, cause};
use crate::needs::command_rules::IMPORTS;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::needs::python::outline::{Action, Detail};
use crate::needs::python::recipes::is_framework;
use crate::needs::python::source::outline_in;

/// An import of a GPU package's module that every run of the program makes.
pub(super) struct CertainImport<'a> {
    pub module: &'a str,
    /// What a message calls the code that has it.
    pub importer: &'a str,
}

impl CertainImport<'_> {
    /// Returns the failure of the import, if its package is installed and it certainly fails.
    pub fn check(&self, installation: &Installation, finder: &mut Finder<'_>) -> Option<Problem> {
        let package = top_level(self.module);
        let is_known_to_use_files = is_framework(package) || package.starts_with("torch");
        if !is_known_to_use_files || installation.search_path.may_hide(self.module) {
            return None;
        }
        self.find_absent_module(installation, finder)
            .or_else(|| self.find_absent_package(installation, finder))
    }

    /// Finds a package that the module imports at its top, and that is not installed.
    fn find_absent_package(&self, installation: &Installation, finder: &mut Finder<'_>) -> Option<Problem> {
        // A part that needs another package is a package itself, and says so in its `__init__.py`.
        let file = finder.find(self.module).filter(|location| !location.folders.is_empty())?.source?;
        let source = files::read_source(&*installation.system, &file).ok()?;
        let module = self.module;
        let steps = outline_in(&source, module, Detail::Imports).body;
        let absent = steps.iter().filter(|step| step.always_happens()).find_map(|step| {
            let Action::Import { module, .. } = &step.action else { return None };
            Some(top_level(module)).filter(|name| !finder.is_standard(name) && finder.find(name).is_none())
        })?;
        let message =
            format!("{} imports {module}, which needs {absent}, and that is not installed", self.importer);
        let fix = format!("Install the package that has {absent} into that environment.");
        Some(Problem::diagnosed(cause::PACKAGE_MISSING, message, fix).under_rule(IMPORTS))
    }

    fn find_absent_module(&self, installation: &Installation, finder: &mut Finder<'_>) -> Option<Problem> {
        let absent = with_parents(self.module).find(|module| finder.find(module).is_none())?;
        let (parent, name) = absent.rsplit_once('.')?;
        let package = top_level(parent);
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
