//! Processor architectures, and the numbers and paths that the loaders know them by.

use object::elf;

/// A processor architecture whose loaders are modelled.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Architecture {
    /// Its name, as in `std::env::consts::ARCH`.
    pub name: &'static str,
    pub is_64: bool,
    /// Its number in the header of an ELF file.
    pub elf_machine: elf::Machine,
    /// Its number in the header of a Windows file.
    pub pe_machine: u16,
    pub relocations: RelocationTypes,
    /// The flags of its entries in `ld.so.cache`, from glibc's `sysdeps/generic/ldconfig.h`.
    pub cache_flags: &'static [u32],
    /// The usual path of glibc's loader, for a library that is judged without a program.
    pub glibc_loader: &'static str,
    /// The usual path of musl's loader, for a library that is judged without a program.
    pub musl_loader: &'static str,
}

/// An architecture's numbers for the types of relocation that show how a symbol is used.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct RelocationTypes {
    /// `COPY` copies a library's variable into the program.
    pub copy: u32,
    /// `GLOB_DAT` puts an address into the global offset table.
    pub address: u32,
    /// `JUMP_SLOT` fills the slot through which a function is called.
    pub call: u32,
    /// `TPOFF` gives the fixed offset of a thread-local variable.
    pub static_tls: u32,
}

pub(super) const ARCHITECTURES: &[Architecture] = &[
    Architecture {
        name: "x86_64",
        is_64: true,
        elf_machine: elf::EM_X86_64,
        pe_machine: 0x8664,
        relocations: RelocationTypes { copy: 5, address: 6, call: 7, static_tls: 18 },
        cache_flags: &[0x303],
        glibc_loader: "/lib64/ld-linux-x86-64.so.2",
        musl_loader: "/lib/ld-musl-x86_64.so.1",
    },
    Architecture {
        name: "x86",
        is_64: false,
        elf_machine: elf::EM_386,
        pe_machine: 0x14c,
        relocations: RelocationTypes { copy: 5, address: 6, call: 7, static_tls: 14 },
        cache_flags: &[3, 1],
        glibc_loader: "/lib/ld-linux.so.2",
        musl_loader: "/lib/ld-musl-i386.so.1",
    },
    Architecture {
        name: "aarch64",
        is_64: true,
        elf_machine: elf::EM_AARCH64,
        pe_machine: 0xaa64,
        relocations: RelocationTypes { copy: 1024, address: 1025, call: 1026, static_tls: 1030 },
        cache_flags: &[0xa03],
        glibc_loader: "/lib/ld-linux-aarch64.so.1",
        musl_loader: "/lib/ld-musl-aarch64.so.1",
    },
    Architecture {
        name: "arm",
        is_64: false,
        elf_machine: elf::EM_ARM,
        pe_machine: 0x1c4,
        relocations: RelocationTypes { copy: 20, address: 21, call: 22, static_tls: 19 },
        cache_flags: &[0x903, 3],
        glibc_loader: "/lib/ld-linux-armhf.so.3",
        musl_loader: "/lib/ld-musl-armhf.so.1",
    },
];

impl Architecture {
    /// Tells whether a `host` processor can run a program of this architecture, if its libraries are installed.
    pub fn runs_on(&self, host: &str, is_windows: bool) -> bool {
        self.name == host
            || matches!((host, self.name), ("x86_64", "x86") | ("aarch64", "arm"))
            // Windows on Arm emulates x86 and x86-64.
            || (is_windows && host == "aarch64")
    }
}

/// Names the architecture of an ELF file that is built for none of the [`ARCHITECTURES`].
pub(super) fn name_other_architecture(machine: elf::Machine, is_64: bool) -> String {
    match (machine, is_64) {
        (elf::EM_PPC64, _) => "powerpc64".into(),
        (elf::EM_S390, true) => "s390x".into(),
        (elf::EM_RISCV, true) => "riscv64".into(),
        (elf::EM_LOONGARCH, true) => "loongarch64".into(),
        _ => format!("{}-bit machine {}", if is_64 { 64 } else { 32 }, machine.0),
    }
}
