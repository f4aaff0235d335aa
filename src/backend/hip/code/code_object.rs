//! Reads code objects, which are ELF files of machine code for one target. The numbers are those of LLVM's
//! `AMDGPUUsage.rst`.

use anyhow::Result;
use object::LittleEndian as Le;
use object::elf::{EM_AMDGPU, FileHeader64};

use super::module::{Code, Format, Target};
use crate::backend::hip::processors;
use crate::backend::hip::target::TargetId;
use crate::binary::{Elf, Region};

/// The start of an ELF file that is 64-bit, little-endian and for HSA. Mesa and PAL have other code for these GPUs.
pub(super) const SIGNATURE: &[u8] = b"\x7fELF\x02\x01\x01\x40";

/// The processors' names without `gfx`, by the low byte of `e_flags` from [`FIRST_MACHINE`] on. A `-` marks a number
/// that names none.
const MACHINES: &str = "600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 \
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a \
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 \
    1310 9-generic 10-1-generic 10-3-generic 11-generic 1152 - 1154 1153 12-generic 1251 12-5-generic \
    1172 1170 1171 9-4-generic";
/// The number of gfx600, which is the first of [`MACHINES`].
const FIRST_MACHINE: u32 = 0x20;

/// Reads the target and the version from a code object's ELF header. Gives `None` if `bytes` start as no code object does.
pub(super) fn read(bytes: Region) -> Result<Option<Code>> {
    if bytes.up_to(0, SIGNATURE.len() as u64)? != SIGNATURE {
        return Ok(None);
    }
    let header: FileHeader64<Le> = bytes.record(0, "the ELF header")?;
    let flags = header.e_flags.get(Le).0;
    // The ELF ABI version is 0 for code objects of version 2, and goes up with each later version.
    let version = header.e_ident.abi_version.saturating_add(2);
    let code = || Code { target: target_of_flags(flags, version), format: Format::CodeObject(version) };
    Ok((header.e_machine.get(Le) == EM_AMDGPU).then(code))
}

/// Decodes the processor and its modes from the `e_flags` of a code object of this `version`.
fn target_of_flags(flags: u32, version: u8) -> Target {
    let machine = flags & 0xff;
    let digits = machine.checked_sub(FIRST_MACHINE).and_then(|index| MACHINES.split(' ').nth(index as usize));
    let Some(mut id) = digits.and_then(|digits| TargetId::parse(&format!("gfx{digits}"))) else {
        return Target::Other(format!("machine-{machine:#04x}"));
    };
    if version >= 4 {
        // Each mode has two bits: 0 for a chip without it, 1 for code that runs in either, 2 for off and 3 for on.
        let mode = |shift: u32| match (flags >> shift) & 0b11 {
            2 => Some(false),
            3 => Some(true),
            _ => None,
        };
        (id.xnack, id.sramecc) = (mode(8), mode(10));
    } else if let Some(chip) = processors::find(&id.processor) {
        // Older code is always for one setting of each mode.
        id.xnack = chip.has_xnack.then_some(flags & 0x100 != 0);
        id.sramecc = chip.has_sramecc.then_some(flags & 0x200 != 0);
    }
    Target::Machine(id)
}

/// Lists the symbols of the kernels. Each kernel has a descriptor, whose symbol is the kernel's with `.kd` after it.
pub(super) fn kernel_symbols(bytes: Region) -> Result<Vec<String>> {
    let names = Elf::parse(bytes)?.section_data(".dynstr")?;
    let kernels = names.split(|byte| *byte == 0).filter_map(|name| name.strip_suffix(b".kd"));
    Ok(kernels.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}
