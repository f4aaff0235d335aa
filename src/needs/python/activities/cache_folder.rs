//! Judges a folder that a program compiles libraries into, and then loads them from.

use std::path::{Path, PathBuf};

use super::task::Task;
use crate::model::{Fix, Problem, cause};
use crate::system::System;

/// A cache of compiled code.
pub(super) struct CacheFolder {
    /// Whose cache it is, such as `Triton`.
    pub owner: &'static str,
    /// Its absolute path. The program makes the folder if it is not there.
    pub path: PathBuf,
    /// The variable that moves it.
    pub variable: &'static str,
}

/// What keeps a folder from serving as a cache. Each holds the last part of its path that exists.
pub(super) enum Obstacle {
    NotAFolder(PathBuf),
    Unwritable(PathBuf),
    /// It is on a mount from which the kernel loads no code.
    NoExec(PathBuf),
}

impl CacheFolder {
    pub fn obstacle(&self, task: &Task<'_>) -> Option<Obstacle> {
        find_obstacle(task.system(), &self.path)
    }

    /// Returns the failure of a cache that cannot be written or loaded from.
    pub fn check(&self, task: &Task<'_>) -> Option<Problem> {
        let why = match self.obstacle(task)? {
            Obstacle::NotAFolder(path) => format!("{} is not a folder", path.display()),
            Obstacle::Unwritable(path) => format!("this user may not write in {}", path.display()),
            Obstacle::NoExec(path) => {
                format!("{} is on a mount with noexec, so no code loads", path.display())
            }
        };
        let lack = format!("{} cannot use its cache {}: {why}", self.owner, self.path.display());
        Some(task.failure("cache", cause::CACHE_UNUSABLE, &lack, self.fix(task)))
    }

    /// Returns the fix that moves the cache to a folder that would do.
    fn fix(&self, task: &Task<'_>) -> Fix {
        let user = task.system().user().map_or(0, |user| user.id);
        let name = format!("{}-cache-{user}", self.owner.to_lowercase());
        let own_folders = [home_folder(task).map(|home| home.join(".cache")), Some(task.absolute(""))];
        let mut places =
            own_folders.into_iter().flatten().chain(["/tmp".into()]).map(|folder| folder.join(&name));
        match places.find(|place| find_obstacle(task.system(), place).is_none()) {
            Some(place) => Fix::set_variable(self.variable, place.to_string_lossy()),
            None => format!("Set {} to a writable folder on a mount without noexec.", self.variable).into(),
        }
    }
}

fn find_obstacle(system: &dyn System, folder: &Path) -> Option<Obstacle> {
    let existing = folder.ancestors().find(|ancestor| system.has_entry(ancestor))?;
    if !system.is_folder(existing) {
        Some(Obstacle::NotAFolder(existing.to_owned()))
    } else if !system.may_write_in(existing) || is_kernel_folder(&system.canonical_or_given(existing)) {
        Some(Obstacle::Unwritable(existing.to_owned()))
    } else {
        system.mount_options(existing).noexec.then(|| Obstacle::NoExec(existing.to_owned()))
    }
}

/// Tells whether the kernel makes up a folder's contents. Root can add nothing there, whatever the permissions say.
fn is_kernel_folder(folder: &Path) -> bool {
    folder.starts_with("/proc") || folder.starts_with("/sys")
}

/// Returns the folder that Python takes for `~`. Without `HOME` it asks the database of users, which may be a service.
pub(super) fn home_folder(task: &Task<'_>) -> Option<PathBuf> {
    task.variable_even_if_empty("HOME").map(|home| task.absolute(if home.is_empty() { "/" } else { home }))
}
