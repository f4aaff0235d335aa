//! Reads how much memory processes may share with each other, and how much they may lock for a device.

use std::fs;
use std::path::Path;

/// Returns the size of the file system that holds `/dev/shm`, which is zero if there is no such folder.
#[cfg(target_os = "linux")]
pub(super) fn size() -> Option<u64> {
    match rustix::fs::statvfs("/dev/shm") {
        // A tmpfs that is mounted with `size=0` has no limit, and reports no blocks.
        Ok(mount) if mount.f_blocks == 0 => crate::worker::os::physical_memory(),
        Ok(mount) => Some(mount.f_blocks.saturating_mul(mount.f_frsize)),
        Err(error) => (error == rustix::io::Errno::NOENT).then_some(0),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn size() -> Option<u64> {
    None
}

/// Returns the bytes that this process may lock, or the largest number if nothing limits them.
pub(super) fn lock_limit(root: &Path) -> Option<u64> {
    let read = |name: &str| fs::read_to_string(root.join("proc/self").join(name)).unwrap_or_default();
    if may_exceed_lock_limit(&read("status"), &read("uid_map")) {
        return Some(u64::MAX);
    }
    soft_lock_limit(&read("limits"))
}

/// Reads the first figure of a line such as `Max locked memory   8388608   8388608   bytes`.
fn soft_lock_limit(limits: &str) -> Option<u64> {
    let figures = limits.lines().find_map(|line| line.strip_prefix("Max locked memory"))?;
    match figures.split_whitespace().next()? {
        "unlimited" => Some(u64::MAX),
        bytes => bytes.parse().ok(),
    }
}

/// Tells whether the process has `CAP_IPC_LOCK`. That counts only in the first user namespace, which maps every user.
fn may_exceed_lock_limit(status: &str, uid_map: &str) -> bool {
    const CAP_IPC_LOCK: u64 = 1 << 14;
    let effective = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let capabilities = effective.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok()).unwrap_or(0);
    let is_first_namespace = uid_map.is_empty() || uid_map.split_whitespace().eq(["0", "0", "4294967295"]);
    capabilities & CAP_IPC_LOCK != 0 && is_first_namespace
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_soft_limit_counts() {
        let limits =
            |figures| format!("Max open files  1024  4096  files\nMax locked memory  {figures}  bytes\n");
        assert_eq!(soft_lock_limit(&limits("65536  unlimited")), Some(65536));
        assert_eq!(soft_lock_limit(&limits("unlimited  unlimited")), Some(u64::MAX));
        assert_eq!(soft_lock_limit(""), None);
    }

    #[test]
    fn only_real_root_may_exceed_the_limit() {
        let (all, of_docker) = ("CapEff:\t000001ffffffffff\n", "CapEff:\t00000000a80425fb\n");
        assert!(may_exceed_lock_limit(all, "         0          0 4294967295\n"));
        assert!(!may_exceed_lock_limit(all, "         0       1000          1\n"));
        assert!(!may_exceed_lock_limit(of_docker, "         0          0 4294967295\n"));
    }
}
