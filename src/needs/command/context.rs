//! The variables and the working folder at one point of a command's trail.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::needs::found::is_read_by_drivers;
use crate::needs::program::command::locate;
use crate::system::{Adjustments, System};

/// Stands, within a word or a value, for a part that only running the command would show. No real one holds a NUL.
pub(super) const UNKNOWN: &str = "\0";

/// The most bytes that a project's settings or its lock file may have.
const MAX_SETTINGS_BYTES: u64 = 32 << 20;

/// The starts of the names of the variables that a verdict may depend on, beside those of the drivers.
const FOR_PROGRAMS: [&str; 7] =
    ["CC", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTORCH_", "TRITON_", "VIRTUAL_ENV"];

pub(super) fn is_known(word: &str) -> bool {
    !word.contains(UNKNOWN)
}

/// Tells whether `word` is in a `list` of words that are separated by spaces.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[derive(Clone, Debug)]
pub(super) struct Context {
    /// The system as it is before the command starts.
    pub system: Arc<dyn System>,
    /// The new value of each variable that has been changed. One without a value is unset.
    changes: BTreeMap<String, Option<String>>,
    /// The absolute path of the working folder. It may have an unknown part.
    pub folder: PathBuf,
}

impl Context {
    pub fn new(system: &Arc<dyn System>) -> Self {
        let folder = system.working_folder().unwrap_or(UNKNOWN.into());
        Self { system: Arc::clone(system), changes: BTreeMap::new(), folder }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let inherited = || Some(self.system.variable(name)?.into_string().unwrap_or(UNKNOWN.to_owned()));
        self.changes.get(name).cloned().unwrap_or_else(inherited)
    }

    /// Returns a variable's value as a path, unless it is empty.
    pub fn path_in(&self, variable: &str) -> Option<PathBuf> {
        self.get(variable).filter(|value| !value.is_empty()).map(|value| self.absolute(value))
    }

    /// Returns the folder that a variable names, or else the `usual` one within the home folder.
    pub fn path_in_or_at_home(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.path_in(variable).or_else(|| Some(self.path_in("HOME")?.join(usual)))
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.changes.insert(name.to_owned(), Some(value.into()));
    }

    pub fn unset(&mut self, name: &str) {
        self.changes.insert(name.to_owned(), None);
    }

    pub fn unset_all(&mut self) {
        self.changes = self.system.variables().into_keys().map(|name| (name, None)).collect();
    }

    /// Puts an environment's programs first on `PATH`, and names the environment in `variable`.
    pub fn activate(&mut self, prefix: &Path, variable: &str) {
        self.set(variable, prefix.to_string_lossy());
        let is_windows = self.system.os() == "windows";
        self.prepend_to_path(&prefix.join(if is_windows { "Scripts" } else { "bin" }));
        if is_windows && !self.system.exists(&prefix.join("pyvenv.cfg")) {
            self.prepend_to_path(prefix);
        }
    }

    pub fn prepend_to_path(&mut self, folder: &Path) {
        let separator = if self.system.os() == "windows" { ';' } else { ':' };
        let rest = self.get("PATH").map(|rest| format!("{separator}{rest}")).unwrap_or_default();
        self.set("PATH", format!("{}{rest}", folder.display()));
    }

    /// Makes a path absolute as a shell does: `..` takes back the part before it, even if that is a link.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        let mut absolute = PathBuf::new();
        for part in self.folder.join(path).components() {
            match part {
                Component::ParentDir if is_known(&absolute.to_string_lossy()) => drop(absolute.pop()),
                part => absolute.push(part),
            }
        }
        absolute
    }

    /// Finds the nearest folder, from the working folder upwards, that has an entry of this name.
    pub fn nearest_folder_with(&self, name: &str) -> Option<PathBuf> {
        self.folder.ancestors().find(|folder| self.system.exists(&folder.join(name))).map(Path::to_owned)
    }

    /// Reads a file of settings, if it is there and can be read.
    pub fn read(&self, file: &Path) -> Option<String> {
        self.system.read_text(&self.folder.join(file), MAX_SETTINGS_BYTES).ok()
    }

    pub fn read_toml(&self, file: &Path) -> Option<toml::Value> {
        self.read(file)?.parse().ok().map(toml::Value::Table)
    }

    /// Finds the file that would be started for a command's first word.
    pub fn locate(&self, program: &str) -> Option<PathBuf> {
        Some(self.folder.join(locate(&*self.adjustments().applied_to(&self.system), program.as_ref())?))
    }

    /// Returns the changes so far. A variable whose value is not known is left unset.
    pub fn adjustments(&self) -> Adjustments {
        let known = |value: &Option<String>| value.as_ref().filter(|value| is_known(value)).map(Into::into);
        let changes = self.changes.iter().map(|(name, value)| (name.clone(), known(value)));
        let has_moved = self.system.working_folder().is_ok_and(|start| start != self.folder);
        Adjustments {
            variables: changes.filter(|(name, value)| *value != self.system.variable(name)).collect(),
            working_folder: has_moved.then(|| self.folder.clone()),
        }
    }

    /// Names what a verdict may depend on and is not known, such as "the value of PATH".
    pub fn first_unknown(&self) -> Option<String> {
        if !is_known(&self.folder.to_string_lossy()) {
            return Some("the working folder".to_owned());
        }
        let matters =
            |name: &str| is_read_by_drivers(name) || FOR_PROGRAMS.iter().any(|start| name.starts_with(start));
        let is_unknown = |value: &Option<String>| value.as_ref().is_some_and(|value| !is_known(value));
        let (name, _) = self.changes.iter().find(|(name, value)| matters(name) && is_unknown(value))?;
        Some(format!("the value of {name}"))
    }

    /// Joins this context with the one that another branch of a script leaves. What differs becomes unknown.
    pub fn merge(&mut self, other: &Self) {
        let names: Vec<String> = self.changes.keys().chain(other.changes.keys()).cloned().collect();
        for name in names {
            if self.get(&name) != other.get(&name) {
                self.set(&name, UNKNOWN);
            }
        }
        if self.folder != other.folder {
            self.folder = UNKNOWN.into();
        }
    }
}
