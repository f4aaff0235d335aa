//! A system as a program finds it once a launcher has changed the variables or the working folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{Contents, FileIdentity, FolderEntry, Metadata, MountOptions};
use super::interface::{Processor, System, User, Variables};

/// The changes that a command makes before it starts its program.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Adjustments {
    /// The new value of each variable that changes. One without a value is unset.
    pub variables: BTreeMap<String, Option<OsString>>,
    /// The absolute path of the new working folder, if that changes.
    pub working_folder: Option<PathBuf>,
}

impl Adjustments {
    /// Returns `system` with these changes made.
    pub fn applied_to(&self, system: &Arc<dyn System>) -> Arc<dyn System> {
        Arc::new(Adjusted { system: Arc::clone(system), changes: self.clone() })
    }

    /// Returns these changes followed by the `later` ones.
    pub fn then(&self, later: &Self) -> Self {
        let variables = self.variables.clone().into_iter().chain(later.variables.clone()).collect();
        Self { variables, working_folder: later.working_folder.clone().or(self.working_folder.clone()) }
    }
}

#[derive(Debug)]
struct Adjusted {
    system: Arc<dyn System>,
    changes: Adjustments,
}

impl Adjusted {
    fn resolve(&self, path: &Path) -> PathBuf {
        self.changes.working_folder.as_ref().map_or(path.to_owned(), |folder| folder.join(path))
    }
}

impl System for Adjusted {
    fn variables(&self) -> Variables {
        let mut variables = self.system.variables();
        for (name, value) in self.changes.variables.clone() {
            match value {
                Some(value) => variables.insert(name, value),
                None => variables.remove(&name),
            };
        }
        variables
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        self.changes.variables.get(name).cloned().unwrap_or_else(|| self.system.variable(name))
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        self.changes.working_folder.clone().map_or_else(|| self.system.working_folder(), Ok)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.system.metadata(&self.resolve(path))
    }

    fn link_metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.system.link_metadata(&self.resolve(path))
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.system.read_link(&self.resolve(path))
    }

    fn canonical_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.system.canonical_path(&self.resolve(path))
    }

    fn list_folder(&self, folder: &Path) -> io::Result<Vec<FolderEntry>> {
        self.system.list_folder(&self.resolve(folder))
    }

    fn contents(&self, file: &Path) -> io::Result<Contents> {
        self.system.contents(&self.resolve(file))
    }

    fn may_execute(&self, file: &Path) -> bool {
        self.system.may_execute(&self.resolve(file))
    }

    fn may_write_in(&self, folder: &Path) -> bool {
        self.system.may_write_in(&self.resolve(folder))
    }

    fn check_listing(&self, folder: &Path) -> io::Result<()> {
        self.system.check_listing(&self.resolve(folder))
    }

    fn file_identity(&self, path: &Path) -> io::Result<FileIdentity> {
        self.system.file_identity(&self.resolve(path))
    }

    fn mount_options(&self, file: &Path) -> MountOptions {
        self.system.mount_options(&self.resolve(file))
    }

    fn capability_attribute(&self, file: &Path) -> Option<Vec<u8>> {
        self.system.capability_attribute(&self.resolve(file))
    }

    fn user(&self) -> Option<User> {
        self.system.user()
    }

    fn os(&self) -> &'static str {
        self.system.os()
    }

    fn processor(&self) -> Processor {
        self.system.processor()
    }

    fn is_this_machine(&self) -> bool {
        self.system.is_this_machine()
    }

    fn gpugate_program(&self) -> Option<PathBuf> {
        self.system.gpugate_program()
    }

    fn known_dlls(&self) -> Vec<String> {
        self.system.known_dlls()
    }
}
