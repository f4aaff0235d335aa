//! One activity while it is being read: the circumstances that it runs in, and the wording of what it lacks.

use std::path::{Path, PathBuf};

use crate::model::{CauseKind, Fix, Problem};
use crate::needs::Needs;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::system::System;

/// An activity of a program, in the installation that runs it.
pub(super) struct Task<'a> {
    pub installation: &'a Installation,
    /// The sign of the activity, as a clause such as "train.py calls torch.compile".
    pub reason: &'a str,
    /// What its rule ids start with, such as `python.triton`.
    pub rule_prefix: &'static str,
}

impl Task<'_> {
    pub fn system(&self) -> &dyn System {
        &*self.installation.system
    }

    /// Returns the id of the rule for one thing that is checked, such as `compiler`.
    pub fn rule(&self, check: &str) -> String {
        format!("{}.{check}", self.rule_prefix)
    }

    /// Returns needs that have no problem yet, and that make the rules of these `checks` known to `--waive`.
    pub fn needs_with_rules(&self, checks: &[&str]) -> Needs {
        Needs { rule_ids: checks.iter().map(|check| self.rule(check)).collect(), ..Needs::default() }
    }

    /// Makes the failure of a check. `lack` is a clause that says what is wrong.
    pub fn failure(
        &self,
        check: &str,
        cause: &'static CauseKind,
        lack: &str,
        fix: impl Into<Fix>,
    ) -> Problem {
        Problem::diagnosed(cause, format!("{}, but {lack}", self.reason), fix).under_rule(self.rule(check))
    }

    /// Returns a variable's value, even if it is empty. Python's `os.environ.get` tells that from an unset one.
    pub fn variable_even_if_empty(&self, name: &str) -> Option<&str> {
        self.installation.environment.variables.get(name)?.to_str()
    }

    /// Makes a path absolute, starting at the program's working folder.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.installation.environment.absolute(path)
    }

    /// Lists the folders of a search path such as `CPATH`.
    pub fn folders_in(&self, variable: &str) -> Vec<PathBuf> {
        let list = self.installation.variable(variable);
        list.into_iter().flat_map(|list| list.split(':')).map(|folder| self.absolute(folder)).collect()
    }

    pub fn is_program(&self, path: &Path) -> bool {
        self.system().is_file(path) && self.system().may_execute(path)
    }

    /// Finds the file that Python's `subprocess` would start for a name or a path.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(self.absolute(name)).filter(|path| self.is_program(path));
        }
        let folders = self.variable_even_if_empty("PATH").unwrap_or("/bin:/usr/bin").split(':');
        folders.map(|folder| self.absolute(folder).join(name)).find(|path| self.is_program(path))
    }

    /// Reads a source or a header. The text is empty if the file cannot be read.
    pub fn read_source(&self, file: &Path) -> String {
        files::read_source(self.system(), file).unwrap_or_default()
    }

    /// Tells whether any of the folders has a file of this name.
    pub fn any_has(&self, folders: &[PathBuf], file: &str) -> bool {
        folders.iter().any(|folder| self.system().is_file(&folder.join(file)))
    }
}
