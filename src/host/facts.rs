//! Reads the facts about the machine itself. They need no driver, so no child process is started for them.

use std::collections::BTreeSet;
use std::env::consts;
use std::path::Path;
use std::{env, fs};

use super::{bus, cgroup, shared_memory};
use crate::backend::probe::Request;
use crate::model::{Facts, HOST, HostQuery, Value, Version};
use crate::worker::os;

/// Reads the host facts that `request` asks for. One that cannot be read is left out.
pub(crate) fn read(request: &Request) -> Facts {
    let mut facts = Facts::new(&HOST);
    for (fact, query) in request.queries(&HOST) {
        if let Some(value) = read_fact(*query) {
            facts.insert(fact, value);
        }
    }
    facts
}

/// Returns the machine's name. Slurm's name for the node comes first, because nodes may share a host name, and jobs
/// are placed by Slurm's.
pub(crate) fn name() -> String {
    let node = env::var_os("SLURMD_NODENAME").filter(|name| !name.is_empty());
    node.unwrap_or_else(gethostname::gethostname).to_string_lossy().into_owned()
}

fn read_fact(query: HostQuery) -> Option<Value> {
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
        HostQuery::CpuFeatures => cpu_features().map(Value::set),
        HostQuery::MemoryLimit => memory_limit().map(Value::Size),
        HostQuery::SharedMemory => shared_memory::size().map(Value::Size),
        HostQuery::LockedMemoryLimit => {
            Some(Value::Size(shared_memory::lock_limit(Path::new("/"))?.min(os::physical_memory()?)))
        }
        HostQuery::IommuTranslation => bus::has_translated_gpu(Path::new("/")).map(Value::Bool),
    }
}

/// Returns the most memory that this process could get: the least of the machine's, its own limit and its groups'.
fn memory_limit() -> Option<u64> {
    let of_groups =
        if cfg!(target_os = "linux") { cgroup::memory_limit(Path::new("/"))? } else { cgroup::UNLIMITED };
    Some(os::physical_memory()?.min(os::memory_limit()?).min(of_groups))
}

/// Reads the set of the GPUs' vendors. It is unknown in WSL, whose bus shows only a virtual device of Microsoft's.
pub(crate) fn gpu_vendors() -> Option<Value> {
    let vendors = bus::vendors().filter(|_| wsl_marker(Path::new("/")).is_none())?;
    Some(Value::set(vendors.into_iter().collect::<BTreeSet<_>>()))
}

/// Names what shows that the system is WSL, if it is.
pub(super) fn wsl_marker(root: &Path) -> Option<&'static str> {
    if root.join("dev/dxg").exists() {
        return Some("/dev/dxg");
    }
    let release = fs::read_to_string(root.join("proc/sys/kernel/osrelease")).ok()?;
    release.to_lowercase().contains("microsoft").then_some("a Microsoft kernel")
}

/// Names what shows that the system is a container, if it is one of Docker, Podman, Apptainer, nspawn, LXC or Kubernetes.
pub(super) fn container_marker(root: &Path) -> Option<&'static str> {
    const FILES: [&str; 4] =
        ["/.dockerenv", "/run/.containerenv", "/.singularity.d", "/run/systemd/container"];
    const GROUPS: [&str; 4] = ["/docker", "/kubepods", "/lxc/", "/containerd"];
    const POD_VARIABLE: &str = "KUBERNETES_SERVICE_HOST";
    if let Some(file) = FILES.into_iter().find(|file| root.join(file.trim_start_matches('/')).exists()) {
        return Some(file);
    }
    let groups_of_init = fs::read_to_string(root.join("proc/1/cgroup")).unwrap_or_default();
    if GROUPS.iter().any(|group| groups_of_init.contains(group)) {
        return Some("/proc/1/cgroup");
    }
    env::var_os(POD_VARIABLE).map(|_| POD_VARIABLE)
}

/// Takes pairs of an instruction set's name in profiles and its name in Rust, and lists the first name of each set that
/// the macro `$detect` finds. The standard library also asks whether the operating system has enabled the set.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! detected {
    ($detect:ident: $($name:literal $name_in_rust:tt),* $(,)?) => {
        [$(std::arch::$detect!($name_in_rust).then_some($name)),*].into_iter().flatten().collect()
    };
}

#[cfg(target_arch = "x86_64")]
fn cpu_features() -> Option<Vec<&'static str>> {
    Some(detected!(is_x86_feature_detected:
        "sse2" "sse2", "ssse3" "ssse3", "sse4_1" "sse4.1", "sse4_2" "sse4.2", "popcnt" "popcnt", "aes" "aes",
        "avx" "avx", "f16c" "f16c", "fma" "fma", "bmi1" "bmi1", "bmi2" "bmi2", "avx2" "avx2",
        "avx512f" "avx512f", "avx512cd" "avx512cd", "avx512dq" "avx512dq", "avx512bw" "avx512bw",
        "avx512vl" "avx512vl", "avx512vbmi" "avx512vbmi", "avx512_vnni" "avx512vnni",
        "avx512_bf16" "avx512bf16", "avx512_fp16" "avx512fp16", "avx512ifma" "avx512ifma",
        "avx512_vbmi2" "avx512vbmi2", "sse3" "sse3", "pclmulqdq" "pclmulqdq", "movbe" "movbe", "adx" "adx",
        "sha_ni" "sha", "gfni" "gfni", "vaes" "vaes", "vpclmulqdq" "vpclmulqdq",
    ))
}

#[cfg(target_arch = "aarch64")]
fn cpu_features() -> Option<Vec<&'static str>> {
    Some(detected!(is_aarch64_feature_detected:
        "aes" "aes", "asimd" "neon", "asimdhp" "fp16", "asimddp" "dotprod", "atomics" "lse", "i8mm" "i8mm",
        "bf16" "bf16", "sve" "sve", "sve2" "sve2",
    ))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn cpu_features() -> Option<Vec<&'static str>> {
    None
}
