//! What this user may do with a file, and what its mount allows.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Linux gives up on a path after this many links.
const MOST_LINKS: usize = 40;

/// Whether this user may run the file. A mount with `noexec` forbids it too.
#[cfg(target_os = "linux")]
pub(crate) fn is_executable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_executable(_: &Path) -> bool {
    true
}

/// Whether the kernel refuses to map the file as code, whatever its permissions are.
#[cfg(target_os = "linux")]
pub(super) fn is_on_noexec_mount(path: &Path) -> bool {
    use rustix::fs::{StatVfsMountFlags, statvfs};
    statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_on_noexec_mount(_: &Path) -> bool {
    false
}

/// The folder on the way to `path` that this user may not enter, if there is one. Links are followed.
pub(super) fn closed_folder(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if path.metadata().err()?.kind() != ErrorKind::PermissionDenied {
            return None;
        }
        let reached = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
        if reached.is_dir() {
            return Some(reached.to_owned());
        }
        path = reached.parent()?.join(reached.read_link().ok()?);
    }
    None
}
