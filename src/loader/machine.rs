//! Processor architectures, and the numbers that the loaders know them by.

use object::elf;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Machine {
    /// As in `std::env::consts::ARCH`.
    pub name: &'static str,
    pub elf: elf::Machine,
    pub is_64: bool,
    pub pe: Option<u16>,
    /// The relocation types `COPY`, `GLOB_DAT`, `JUMP_SLOT` and `TPOFF`.
    pub relocations: [u32; 4],
    /// The flags of its entries in `ld.so.cache`, from glibc's `sysdeps/generic/ldconfig.h`.
    pub cache_flags: &'static [u32],
    /// The usual interpreters, for a library that is judged without a program.
    pub glibc: &'static str,
    pub musl: &'static str,
}

#[rustfmt::skip]
pub(super) const MACHINES: &[Machine] = &[
    Machine { name: "x86_64", elf: elf::EM_X86_64, is_64: true, pe: Some(0x8664), relocations: [5, 6, 7, 18],
        cache_flags: &[0x303], glibc: "/lib64/ld-linux-x86-64.so.2", musl: "/lib/ld-musl-x86_64.so.1" },
    Machine { name: "x86", elf: elf::EM_386, is_64: false, pe: Some(0x14c), relocations: [5, 6, 7, 14],
        cache_flags: &[3, 1], glibc: "/lib/ld-linux.so.2", musl: "/lib/ld-musl-i386.so.1" },
    Machine { name: "aarch64", elf: elf::EM_AARCH64, is_64: true, pe: Some(0xaa64),
        relocations: [1024, 1025, 1026, 1030],
        cache_flags: &[0xa03], glibc: "/lib/ld-linux-aarch64.so.1", musl: "/lib/ld-musl-aarch64.so.1" },
    Machine { name: "arm", elf: elf::EM_ARM, is_64: false, pe: Some(0x1c4), relocations: [20, 21, 22, 19],
        cache_flags: &[0x903, 3], glibc: "/lib/ld-linux-armhf.so.3", musl: "/lib/ld-musl-armhf.so.1" },
];

impl Machine {
    /// Whether a processor of the `host` architecture can run such a program, given its libraries.
    pub fn runs_on(&self, host: &str, windows: bool) -> bool {
        self.name == host
            || matches!((host, self.name), ("x86_64", "x86") | ("aarch64", "arm"))
            // Windows on Arm emulates both.
            || (windows && host == "aarch64")
    }
}

/// The name of an architecture that is not among [`MACHINES`].
pub(super) fn other_name(machine: elf::Machine, is_64: bool) -> String {
    match (machine, is_64) {
        (elf::EM_PPC64, _) => "powerpc64".into(),
        (elf::EM_S390, true) => "s390x".into(),
        (elf::EM_RISCV, true) => "riscv64".into(),
        (elf::EM_LOONGARCH, true) => "loongarch64".into(),
        _ => format!("{}-bit machine {}", if is_64 { 64 } else { 32 }, machine.0),
    }
}
