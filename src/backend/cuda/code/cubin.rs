//! Reads cubins, which are ELF files of machine code for one target. Only their headers and notes are read.

use anyhow::{Result, ensure};

use super::target::{Form, Target, Variant};
use crate::backend::cuda::capability::Pair;
use crate::binary::{Elf, Region};
use crate::model::Version;

/// The ABI of CUDA 13, and of Blackwell code from 12.8. It moved the target to the flags' second
/// byte and the toolkit's version from the header to a note. The flags are in LLVM's `ELF.h`.
const NEW_ABI: u8 = 8;
/// The ELF flag of a target that ends in `a`, before [`NEW_ABI`].
const OLD_ABI_SPECIFIC: u32 = 0x800;
/// The ELF flag of a target that ends in `a`, from [`NEW_ABI`] on.
const NEW_ABI_SPECIFIC: u32 = 0x8;

/// What a cubin's headers say of it.
pub(super) struct Cubin {
    pub target: Target,
    /// The release of the toolkit that built it, if it says.
    pub toolkit: Option<Pair>,
    /// Whether it is input for device linking.
    pub is_relocatable: bool,
    /// Whether it has no functions and no variables.
    pub is_empty: bool,
}

/// Describes the cubin that fills a region.
pub(super) fn read(file: Region) -> Result<Cubin> {
    describe(&Elf::parse(file)?)
}

/// Describes a cubin that has been parsed as an ELF file.
pub(super) fn describe(elf: &Elf) -> Result<Cubin> {
    ensure!(elf.machine == object::elf::EM_CUDA, "damaged: it is not GPU code");
    ensure!(elf.sections().any(|(name, _)| name == b".symtab"), "damaged: it has no symbol table");
    let (target, toolkit) = if elf.abi_version < NEW_ABI { read_old_abi(elf) } else { read_new_abi(elf)? };
    let (major, _) = target.number;
    ensure!(major > 0, "damaged: it names no target");
    let is_content = |name: &[u8]| {
        [".text", ".nv.global", ".nv.constant"].iter().any(|start| name.starts_with(start.as_bytes()))
    };
    let is_empty = !elf.sections().any(|(name, range)| is_content(name) && range.len > 0);
    Ok(Cubin { target, toolkit, is_relocatable: elf.relocatable, is_empty })
}

/// Lists the symbols of a cubin's kernels. Each kernel has a section for its parameters, which other functions lack.
pub(super) fn kernel_symbols(cubin: Region) -> Result<Vec<String>> {
    let elf = Elf::parse(cubin)?;
    let kernels = elf.whole_section_names().filter_map(|name| name.strip_prefix(b".nv.constant0."));
    Ok(kernels.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}

/// Reads the target and the toolkit from the ELF header.
fn read_old_abi(elf: &Elf) -> (Target, Option<Pair>) {
    let variant = if elf.flags & OLD_ABI_SPECIFIC == 0 { Variant::Plain } else { Variant::Specific };
    // The ELF version is 124 for CUDA 12.4. Early toolkits wrote the usual 1.
    let version = u64::from(elf.version);
    let toolkit = (50..130).contains(&version).then_some((version / 10, version % 10));
    (Target::new(Form::Machine, (elf.flags & 0xFF).into(), variant), toolkit)
}

/// Reads the target and the toolkit from the ELF header and NVIDIA's notes.
fn read_new_abi(elf: &Elf) -> Result<(Target, Option<Pair>)> {
    // The note quotes the assembler's version and arguments: `release 13.0, V13.0.88`, `-arch sm_90a`.
    let note = elf.section_data(".note.nv.tkinfo")?;
    let note = String::from_utf8_lossy(&note);
    let toolkit = note.split_once("release ").and_then(|(_, rest)| Version::find_in(rest));
    let digits = elf.flags >> 8 & 0xFF;
    let has_suffix = |suffix| note.contains(&format!("sm_{digits}{suffix}"));
    let is_specific =
        elf.flags & NEW_ABI_SPECIFIC != 0 || is_marked_specific(&elf.section_data(".nv.compat")?);
    let variant = if is_specific || has_suffix('a') {
        Variant::Specific
    } else if has_suffix('f') {
        Variant::Family
    } else {
        Variant::Plain
    };
    Ok((Target::new(Form::Machine, digits.into(), variant), toolkit.as_ref().map(Version::major_minor)))
}

/// Looks through the attributes of `.nv.compat` for the one that CUDA 13 sets in place of [`NEW_ABI_SPECIFIC`].
///
/// Each attribute is a format, a number and a 16-bit value. For one format the value is the length of data that follows.
fn is_marked_specific(mut attributes: &[u8]) -> bool {
    const WITH_DATA: u8 = 4;
    const SPECIFIC: u8 = 9;
    while let [format, number, low, high, rest @ ..] = attributes {
        let value = u16::from_le_bytes([*low, *high]);
        if *number == SPECIFIC {
            return value != 0;
        }
        let data_length = if *format == WITH_DATA { usize::from(value) } else { 0 };
        attributes = rest.get(data_length..).unwrap_or_default();
    }
    false
}
