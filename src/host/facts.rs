//! Facts about the machine itself. They need no driver, so the parent reads them.

use std::collections::BTreeSet;
use std::env::consts;
use std::path::Path;
use std::{env, fs};

use super::{bus, cgroup, processor};
use crate::backend::probe::Request;
use crate::model::{Facts, HOST, HostQuery, Value, Version};
use crate::worker::os;

pub(crate) fn read(request: &Request) -> Facts {
    let mut facts = Facts::new(&HOST);
    for (fact, query) in request.queries(&HOST) {
        if let Some(value) = answer(*query) {
            facts.insert(fact, value);
        }
    }
    facts
}

/// Slurm's name for the node comes first: nodes may share a host name, and jobs are placed by Slurm's.
pub(crate) fn name() -> String {
    let node = env::var_os("SLURMD_NODENAME").filter(|name| !name.is_empty());
    node.unwrap_or_else(gethostname::gethostname).to_string_lossy().into_owned()
}

fn answer(query: HostQuery) -> Option<Value> {
    let version = |text: String| Version::find_in(&text).map(Value::Version);
    match query {
        HostQuery::Os => Some(Value::text(consts::OS)),
        HostQuery::OsName => os::os_name().map(Value::verbatim),
        HostQuery::Arch => Some(Value::text(consts::ARCH)),
        HostQuery::Kernel => version(os::kernel_release()?),
        HostQuery::Glibc => version(os::glibc_release()?),
        HostQuery::Memory => os::physical_memory().map(Value::Size),
        HostQuery::Cpus => Some(Value::Integer(std::thread::available_parallelism().ok()?.get() as u64)),
        HostQuery::Wsl => {
            Some(Value::Bool(cfg!(target_os = "linux") && wsl_marker(Path::new("/")).is_some()))
        }
        #[cfg(windows)]
        HostQuery::Container => os::in_windows_container().map(Value::Bool),
        #[cfg(not(windows))]
        HostQuery::Container => {
            cfg!(target_os = "linux").then(|| Value::Bool(container_marker(Path::new("/")).is_some()))
        }
        HostQuery::GpuVendors => gpu_vendors(),
        HostQuery::CpuFeatures => processor::features().map(Value::set),
        HostQuery::MemoryLimit => {
            let of_groups =
                if cfg!(target_os = "linux") { cgroup::memory_limit(Path::new("/"))? } else { u64::MAX };
            Some(Value::Size(os::physical_memory()?.min(os::memory_limit()?).min(of_groups)))
        }
    }
}

/// WSL's bus shows only a virtual device of Microsoft's.
pub(crate) fn gpu_vendors() -> Option<Value> {
    let vendors = bus::vendors().filter(|_| wsl_marker(Path::new("/")).is_none())?;
    Some(Value::set(BTreeSet::from_iter(vendors)))
}

/// What shows that the system under `root` is WSL.
pub(crate) fn wsl_marker(root: &Path) -> Option<&'static str> {
    let release = || fs::read_to_string(root.join("proc/sys/kernel/osrelease")).unwrap_or_default();
    if root.join("dev/dxg").exists() {
        Some("/dev/dxg")
    } else {
        release().to_lowercase().contains("microsoft").then_some("a Microsoft kernel")
    }
}

/// What shows that the system under `root` is a container: Docker, Podman, Apptainer, nspawn, LXC or a pod.
pub(crate) fn container_marker(root: &Path) -> Option<&'static str> {
    let files = ["/.dockerenv", "/run/.containerenv", "/.singularity.d", "/run/systemd/container"];
    let groups = || fs::read_to_string(root.join("proc/1/cgroup")).unwrap_or_default();
    let in_group = || {
        let groups = groups();
        ["/docker", "/kubepods", "/lxc/", "/containerd"]
            .iter()
            .any(|name| groups.contains(name))
            .then_some("/proc/1/cgroup")
    };
    let in_pod = || env::var_os("KUBERNETES_SERVICE_HOST").map(|_| "KUBERNETES_SERVICE_HOST");
    files.into_iter().find(|file| root.join(&file[1..]).exists()).or_else(in_group).or_else(in_pod)
}
