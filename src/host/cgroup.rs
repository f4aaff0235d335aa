//! The memory limit of this process's control groups, in both of Linux's versions of them.

use std::fs;
use std::path::Path;

/// `u64::MAX` for none. `None` if the process is in a group that is not mounted where it can look.
pub(super) fn memory_limit(root: &Path) -> Option<u64> {
    let Ok(groups) = fs::read_to_string(root.join("proc/self/cgroup")) else {
        // A kernel without cgroups has no such file.
        return root.join("proc/self").exists().then_some(u64::MAX);
    };
    let mounts = fs::read_to_string(root.join("proc/self/mountinfo")).ok()?;
    let has_memory = |controllers: &str| controllers.split(',').any(|name| name == "memory");
    let listed = || groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    // A controller belongs to one hierarchy, which is that of version 2 unless one of version 1 has it.
    let (kind, file, group) = match listed().find(|(controllers, _)| has_memory(controllers)) {
        Some((_, group)) => ("cgroup", "memory.limit_in_bytes", group),
        None => match listed().find(|(controllers, _)| controllers.is_empty()) {
            Some((_, group)) => ("cgroup2", "memory.max", group),
            None => return Some(u64::MAX),
        },
    };
    mounts.lines().find_map(|line| {
        let (place, system) = line.split_once(" - ")?;
        let (top, folder) = (place.split(' ').nth(3)?, place.split(' ').nth(4)?);
        let (own_kind, options) = (system.split(' ').next()?, system.split(' ').nth(2)?);
        if own_kind != kind || (kind == "cgroup" && !has_memory(options)) {
            return None;
        }
        // A container's mount starts at its own group. A parent's limit binds its children.
        let (folder, below) =
            (root.join(folder.strip_prefix('/')?), Path::new(group).strip_prefix(top).ok()?);
        let limit = |group| fs::read_to_string(folder.join(group).join(file)).ok()?.trim().parse().ok();
        folder.join(below).is_dir().then(|| below.ancestors().filter_map(limit).min().unwrap_or(u64::MAX))
    })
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
