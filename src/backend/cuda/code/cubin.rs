//! Cubins: ELF files of machine code for one target. Only headers and notes are read.

use anyhow::{Result, ensure};

use super::target::{Form, Target, Variant};
use crate::backend::cuda::capability::Pair;
use crate::binary::{Elf, Region};
use crate::model::Version;

/// The ABI of CUDA 13, and of Blackwell code from 12.8. It moved the target to the flags' second
/// byte and the toolkit's version from the header to a note. The flags are in LLVM's `ELF.h`.
const NEW_ABI: u8 = 8;
const OLD_ABI_SPECIFIC: u32 = 0x800;
const NEW_ABI_SPECIFIC: u32 = 0x8;

pub(super) struct Cubin {
    pub target: Target,
    pub toolkit: Option<Pair>,
    pub relocatable: bool,
    /// It has no functions and no variables.
    pub empty: bool,
}

pub(super) fn read(file: Region) -> Result<Cubin> {
    describe(&Elf::parse(file)?)
}

pub(super) fn describe(elf: &Elf) -> Result<Cubin> {
    ensure!(elf.machine == object::elf::EM_CUDA, "damaged: it is not GPU code");
    ensure!(elf.sections().any(|(name, _)| name == b".symtab"), "damaged: it has no symbol table");
    let (target, toolkit) = if elf.abi_version < NEW_ABI { old_abi(elf) } else { new_abi(elf)? };
    ensure!(target.number.0 > 0, "damaged: it names no target");
    let is_content = |name: &[u8]| {
        [".text", ".nv.global", ".nv.constant"].iter().any(|start| name.starts_with(start.as_bytes()))
    };
    let empty = !elf.sections().any(|(name, range)| is_content(name) && range.len > 0);
    Ok(Cubin { target, toolkit, relocatable: elf.relocatable, empty })
}

fn old_abi(elf: &Elf) -> (Target, Option<Pair>) {
    let variant = if elf.flags & OLD_ABI_SPECIFIC == 0 { Variant::Plain } else { Variant::Specific };
    // 124 for CUDA 12.4. Early toolkits wrote the usual 1.
    let version = u64::from(elf.version);
    let toolkit = (50..130).contains(&version).then_some((version / 10, version % 10));
    (Target::new(Form::Machine, (elf.flags & 0xFF).into(), variant), toolkit)
}

fn new_abi(elf: &Elf) -> Result<(Target, Option<Pair>)> {
    // The note quotes the assembler's version and arguments: `release 13.0, V13.0.88`, `-arch sm_90a`.
    let note = elf.section_data(".note.nv.tkinfo")?;
    let note = String::from_utf8_lossy(&note);
    let toolkit = note.split_once("release ").and_then(|(_, rest)| Version::find_in(rest));
    let digits = elf.flags >> 8 & 0xFF;
    let has_suffix = |suffix| note.contains(&format!("sm_{digits}{suffix}"));
    let specific = elf.flags & NEW_ABI_SPECIFIC != 0 || is_marked_specific(&elf.section_data(".nv.compat")?);
    let variant = if specific || has_suffix('a') {
        Variant::Specific
    } else if has_suffix('f') {
        Variant::Family
    } else {
        Variant::Plain
    };
    Ok((Target::new(Form::Machine, digits.into(), variant), toolkit.as_ref().map(Version::major_minor)))
}

/// CUDA 13 no longer sets the flag, but an attribute. Each is a format, a number and a 16-bit
/// value, which for one format is the length of data that follows.
fn is_marked_specific(mut attributes: &[u8]) -> bool {
    const WITH_DATA: u8 = 4;
    const SPECIFIC: u8 = 9;
    while let [format, number, low, high, rest @ ..] = attributes {
        let value = u16::from_le_bytes([*low, *high]);
        if *number == SPECIFIC {
            return value != 0;
        }
        attributes = rest.get(if *format == WITH_DATA { value.into() } else { 0 }..).unwrap_or_default();
    }
    false
}
