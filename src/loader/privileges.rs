//! Whether the kernel would have a program's loader distrust the variables (`AT_SECURE`), after Linux's
//! `fs/exec.c` and `security/commoncap.c`.

use std::path::Path;

/// `user` has the real ids of the user and group who start it.
#[cfg(target_os = "linux")]
pub(super) fn are_raised(program: &Path, (user, group): (u32, u32)) -> bool {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{StatVfsMountFlags, getxattr, statvfs};

    let Ok(file) = program.metadata() else { return false };
    let changes_ids = (file.mode() & 0o4000 != 0 && file.uid() != user)
        || (file.mode() & 0o2010 == 0o2010 && file.gid() != group);
    let may_gain = !rustix::thread::no_new_privs().unwrap_or(false);

    // `vfs_cap_data`: flags, then the permitted and inheritable sets of the low and of the high half.
    let mut data = [0u8; 24];
    let has_capabilities = user != 0 && getxattr(program, "security.capability", &mut data).is_ok();
    let is_effective = data[0] & 1 != 0;
    let permits_any = data[4..8].iter().chain(&data[12..16]).any(|byte| *byte != 0);

    let asks = (changes_ids && may_gain) || (has_capabilities && (is_effective || (permits_any && may_gain)));
    asks && !statvfs(program).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOSUID))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn are_raised(_: &Path, _: (u32, u32)) -> bool {
    false
}

#[cfg(target_os = "linux")]
pub(super) fn current_user() -> Option<(u32, u32)> {
    Some((rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn current_user() -> Option<(u32, u32)> {
    None
}
