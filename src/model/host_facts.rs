//! The table of facts about the machine itself, such as its operating system and its memory.

use super::fact::{Cost, Fact, Level, Query};
use super::table::{Facts, Reading, Table};
use super::value::Kind::{self, Bool, Integer, Set, Size, Text, Version};
use super::value::Value;

/// Says which fact of the host to read. The `host` module answers each.
#[derive(Clone, Copy)]
pub(crate) enum HostQuery {
    Os,
    OsName,
    Arch,
    Kernel,
    Glibc,
    Memory,
    Cpus,
    Wsl,
    Container,
    GpuVendors,
    CpuFeatures,
    MemoryLimit,
    SharedMemory,
    LockedMemoryLimit,
    IommuTranslation,
}

impl Query for HostQuery {}

const fn row(key: &'static str, kind: Kind, query: &'static HostQuery, doc: &'static str) -> Fact {
    Fact::new(key, kind, doc, Cost::Cheap).read_by(query)
}

/// The table of the host's facts.
pub(crate) static HOST: Table = Table { scope: "host", level: Level::Host, facts: FACTS, derive };

/// The other values of Rust's `std::env::consts::OS` where gpugate could be built, and a GPU found.
const OTHER_SYSTEMS: [&str; 7] =
    ["android", "dragonfly", "freebsd", "illumos", "netbsd", "openbsd", "solaris"];
/// The other values of Rust's `std::env::consts::ARCH` where gpugate could be built, and a GPU found.
const OTHER_ARCHITECTURES: [&str; 7] =
    ["arm", "loongarch64", "mips64", "powerpc64", "riscv64", "s390x", "x86"];

/// The instruction sets that are looked for: those of x86-64, then those of aarch64. They are spelt as in Linux's
/// `/proc/cpuinfo`, except that `sse3` is `pni` there.
#[rustfmt::skip]
const CPU_FEATURES: &[&str] = &[
    "sse2", "ssse3", "sse4_1", "sse4_2", "popcnt", "aes", "avx", "f16c", "fma", "bmi1", "bmi2", "avx2", "avx512f",
    "avx512cd", "avx512dq", "avx512bw", "avx512vl", "avx512vbmi", "avx512_vnni", "avx512_bf16", "avx512_fp16",
    "avx512ifma", "avx512_vbmi2", "sse3", "pclmulqdq", "movbe", "adx", "sha_ni", "gfni", "vaes", "vpclmulqdq",
    "asimd", "asimdhp", "asimddp", "atomics", "i8mm", "bf16", "sve", "sve2",
];

static FACTS: &[Fact] = &[
    row("os", Text, &HostQuery::Os, "The operating system.")
        .choices(&["linux", "windows", "macos"])
        .other_values(|| OTHER_SYSTEMS.into())
        .essential(),
    row(
        "os_name",
        Text,
        &HostQuery::OsName,
        "The system's own name and release, such as `Ubuntu 24.04.1 LTS`.",
    )
    .essential()
    .may_be_private(),
    row("arch", Text, &HostQuery::Arch, "The processor architecture.")
        .choices(&["x86_64", "aarch64"])
        .other_values(|| OTHER_ARCHITECTURES.into())
        .essential(),
    row("kernel", Version, &HostQuery::Kernel, "The kernel's version; on Windows, major, minor and build."),
    row(
        "glibc",
        Version,
        &HostQuery::Glibc,
        "The version of the GNU C library. Absent on systems without it.",
    ),
    row("memory", Size, &HostQuery::Memory, "Physical memory, whatever limit a container sets.")
        .approximate()
        .pinned(),
    row("cpus", Integer, &HostQuery::Cpus, "Logical processors that the process may use."),
    row("wsl", Bool, &HostQuery::Wsl, "Linux is running under the Windows Subsystem for Linux.").essential(),
    row("container", Bool, &HostQuery::Container, "The process is in a container."),
    row(
        "gpu_vendors",
        Set,
        &HostQuery::GpuVendors,
        "The makers of the GPUs on the PCI bus, with or without a driver, and of a Jetson's. \
         Unknown where the bus is hidden, as under WSL.",
    )
    .choices(&["nvidia", "amd", "intel"])
    .closed(),
    row(
        "cpu_features",
        Set,
        &HostQuery::CpuFeatures,
        "The instruction sets that the processor and the system support.",
    )
    .choices(CPU_FEATURES)
    .closed(),
    row(
        "memory_limit",
        Size,
        &HostQuery::MemoryLimit,
        "The least of physical memory and this process's limits: its cgroups' and its address space's, \
         or on Windows its job's.",
    )
    .changing(),
    row(
        "shm_size",
        Size,
        &HostQuery::SharedMemory,
        "The size of `/dev/shm`, through which processes share memory. Zero where there is none. Only Linux has it.",
    )
    .approximate(),
    row(
        "locked_memory_limit",
        Size,
        &HostQuery::LockedMemoryLimit,
        "The memory that this process may lock (`ulimit -l`). Physical memory where there is no limit, or where \
         `CAP_IPC_LOCK` lifts it. Only Linux has it.",
    )
    .approximate(),
    row(
        "iommu_translation",
        Bool,
        &HostQuery::IommuTranslation,
        "An IOMMU translates the addresses of a GPU on the PCI bus. False in pass-through mode. Unknown where the \
         bus is hidden. Only Linux has it.",
    ),
];

/// The glibc of the systems that are too old for today's wheels, by the start of their names.
const OLD_GLIBC: &[(&str, [u64; 2])] = &[
    ("Amazon Linux 2 ", [2, 26]),
    ("CentOS Linux 7 ", [2, 17]),
    ("CentOS Linux release 7.", [2, 17]),
    ("Debian GNU/Linux 9", [2, 24]),
    ("Red Hat Enterprise Linux Server 7.", [2, 17]),
    ("Red Hat Enterprise Linux Server release 7.", [2, 17]),
    ("Ubuntu 16.04", [2, 23]),
    ("Ubuntu 18.04", [2, 27]),
];

/// Finds the glibc of the system called `os_name`, if that is among the [`OLD_GLIBC`].
fn old_glibc_of(os_name: &str) -> Option<super::Version> {
    // With a space at its end, `Amazon Linux 2` matches its row, which `Amazon Linux 2023` must not.
    let name = format!("{os_name} ");
    OLD_GLIBC.iter().find(|(start, _)| name.starts_with(start)).map(|(_, glibc)| super::Version::new(glibc))
}

/// Fills in the facts that follow from the operating system.
fn derive(facts: &mut Facts) {
    if facts.is_unknown("glibc")
        && let Some(glibc) = facts.text("os_name").and_then(old_glibc_of)
    {
        facts.set("glibc", Value::Version(glibc));
        facts.mark_inferred(HOST.row("glibc"));
    }
    if matches!(facts.text("os"), Some("windows" | "macos")) {
        for key in ["glibc", "shm_size", "locked_memory_limit", "iommu_translation"] {
            facts.set_if_unknown(key, Reading::Absent);
        }
        facts.set_if_unknown("wsl", Value::Bool(false));
    }
}
