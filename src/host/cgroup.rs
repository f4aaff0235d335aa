//! Reads the memory limit of this process's control groups, in both of Linux's versions of them.

use std::fs;
use std::path::Path;

/// The result for a process whose memory is not limited.
pub(super) const UNLIMITED: u64 = u64::MAX;

/// The version of control groups that has the memory controller.
#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

/// Where a hierarchy of control groups can be seen.
struct Mount<'a> {
    /// The group that is at the top of the mount. A container's mount starts at the container's own group.
    top_group: &'a str,
    folder: &'a str,
}

/// Returns the limit in bytes. It is unknown if the process is in a group that is not mounted where it can look.
pub(super) fn memory_limit(root: &Path) -> Option<u64> {
    let Ok(groups) = fs::read_to_string(root.join("proc/self/cgroup")) else {
        // A kernel without cgroups has no such file.
        return root.join("proc/self").exists().then_some(UNLIMITED);
    };
    let mounts = fs::read_to_string(root.join("proc/self/mountinfo")).ok()?;
    let Some((version, group)) = find_memory_group(&groups) else { return Some(UNLIMITED) };
    let mut mounts = mounts.lines().filter_map(|line| parse_mount(line, version));
    mounts.find_map(|mount| read_least_limit(root, &mount, group, version))
}

/// Tells whether a list such as `rw,cpu,memory` names the memory controller.
fn names_memory(list: &str) -> bool {
    list.split(',').any(|name| name == "memory")
}

/// Finds the group that governs memory in `/proc/self/cgroup`. A line there reads `4:memory:/docker/abc` in version 1,
/// and `0::/job/step` in version 2. A controller is in version 2 unless a hierarchy of version 1 has it.
fn find_memory_group(groups: &str) -> Option<(Version, &str)> {
    let hierarchies = || groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    if let Some((_, group)) = hierarchies().find(|(controllers, _)| names_memory(controllers)) {
        return Some((Version::One, group));
    }
    hierarchies().find(|(controllers, _)| controllers.is_empty()).map(|(_, group)| (Version::Two, group))
}

/// Parses a line of `/proc/self/mountinfo`, if it mounts the hierarchy that governs memory:
///
/// ```text
/// 30 21 0:26 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory
/// ```
fn parse_mount(line: &str, version: Version) -> Option<Mount<'_>> {
    let (place, file_system) = line.split_once(" - ")?;
    let (kind, options) = (file_system.split(' ').next()?, file_system.split(' ').nth(2)?);
    let governs_memory = match version {
        Version::One => kind == "cgroup" && names_memory(options),
        Version::Two => kind == "cgroup2",
    };
    governs_memory.then_some(Mount { top_group: place.split(' ').nth(3)?, folder: place.split(' ').nth(4)? })
}

/// Reads the lowest memory limit among a group and the groups above it, whose limits apply to it too. Gives `None` if
/// the mount does not show that group.
fn read_least_limit(root: &Path, mount: &Mount, group: &str, version: Version) -> Option<u64> {
    let file = match version {
        Version::One => "memory.limit_in_bytes",
        Version::Two => "memory.max",
    };
    let folder = root.join(mount.folder.strip_prefix('/')?);
    let group = Path::new(group).strip_prefix(mount.top_group).ok()?;
    let read_limit = |group| fs::read_to_string(folder.join(group).join(file)).ok()?.trim().parse().ok();
    folder.join(group).is_dir().then(|| group.ancestors().filter_map(read_limit).min().unwrap_or(UNLIMITED))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, mount: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let mounts = format!("21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 0:26 {mount}\n");
        for (name, text) in
            [("proc/self/cgroup", groups), ("proc/self/mountinfo", &mounts)].iter().chain(files)
        {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn the_least_limit_above_the_process_counts() {
        let unified = "/ /cg rw shared:4 - cgroup2 cgroup2 rw";
        let job = [
            ("cg/job/memory.max", "4096\n"),
            ("cg/job/step/memory.max", "max\n"),
            ("cg/other/memory.max", "1\n"),
        ];
        assert_eq!(limit("0::/job/step\n", unified, &job), Some(4096));
        assert_eq!(limit("0::/\n", unified, &job), Some(u64::MAX));
        let docker = "/docker/abc /cg/memory ro - cgroup cgroup rw,memory";
        let files = [("cg/memory/memory.limit_in_bytes", "8192\n")];
        assert_eq!(limit("4:memory:/docker/abc\n0::/\n", docker, &files), Some(8192));
    }

    #[test]
    fn a_group_that_cannot_be_seen_may_have_any_limit() {
        assert_eq!(limit("0::/job\n", "/ /tmp rw - tmpfs tmpfs rw", &[]), None);
        assert_eq!(limit("0::/job\n", "/ /cg rw - cgroup2 cgroup2 rw", &[("cg/memory.stat", "")]), None);
    }
}
