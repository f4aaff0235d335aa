//! Recognizes a file whose end has been replaced by zeros. A copy or download that reserves the whole
//! length first, and is then cut off, leaves such a file.
//!
//! Sound files can end in zeros too. So a file is only blamed if its headers promise a part that is never blank in a
//! sound file, and the file holds nothing but zeros from that part to its end.

use std::ops::RangeInclusive;

use object::{elf, pe};

use super::failure::Flaw;
use crate::binary::{Directories, DynamicSection, ElfHeader, MappedFile, ProgramHeader, Region};

/// The most bytes of zeros that a sound file's data usually ends in. Linkers keep blank variables out of the file, and
/// the tools that remove section headers mostly drop final zeros too.
const LONGEST_USUAL_ZEROS: u64 = 512;

/// Tells whether the file holds only zeros from `offset` to its end. It reads the first and the last page of that
/// range, and a few between them.
fn is_zero_from(file: Region, offset: u64) -> bool {
    const PAGE: u64 = 4096;
    const SAMPLES: u64 = 8;
    if offset >= file.len {
        return false;
    }
    let last = file.len.saturating_sub(PAGE).max(offset);
    let step = (last - offset).div_ceil(SAMPLES).max(PAGE);
    let earlier = (0..SAMPLES).map(|index| offset + index * step).take_while(|start| *start < last);
    let is_blank = |start| file.up_to(start, PAGE).is_ok_and(|page| page.iter().all(|byte| *byte == 0));
    std::iter::once(last).chain(earlier).all(is_blank)
}

/// Fails if the file holds only zeros from `offset` on. `part` names what should be there.
pub(super) fn require_data_from(file: Region, offset: u64, part: &'static str) -> Result<(), Flaw> {
    if is_zero_from(file, offset) { Err(Flaw::ZeroFilled { part }) } else { Ok(()) }
}

/// Fails if the file holds only zeros, starting at the byte that is loaded at `address`.
fn require_data_from_address(file: &MappedFile, address: u64, part: &'static str) -> Result<(), Flaw> {
    file.offset_of(address).map_or(Ok(()), |offset| require_data_from(file.bytes, offset, part))
}

/// Checks the bytes of an ELF file that are loaded. Losing only what follows them, such as debugging
/// information, does no harm.
pub(super) fn check_elf(
    file: &MappedFile,
    header: &ElfHeader,
    program_headers: &[ProgramHeader],
    dynamic: &DynamicSection,
) -> Result<(), Flaw> {
    let filled = file.segments.iter().filter(|segment| segment.len > 0);
    let Some(last) = filled.max_by_key(|segment| segment.offset + segment.len) else {
        return Err(Flaw::damaged("program headers"));
    };
    let loaded_end = last.offset + last.len;
    if !is_zero_from(file.bytes, loaded_end - 1) {
        return Ok(());
    }
    let table = &header.program_table;
    require_data_from(file.bytes, table.offset + table.count * table.entry_len, "code")?;
    require_data_from_address(file, header.entry_point, "code")?;
    if let Some(dynamic_header) =
        program_headers.iter().rfind(|program_header| program_header.kind == elf::PT_DYNAMIC)
    {
        check_dynamic_section(file, header, dynamic_header.segment.offset, dynamic)?;
    }

    let slots = lazy_call_slots(file, header, dynamic);
    if let Some(slots) = &slots {
        require_data_from(file.bytes, *slots.start(), "table of calls")?;
    }
    let may_have_lost_data = match has_lost_sections(file.bytes, header) {
        Some(false) => false,
        Some(true) => {
            require_data_from(file.bytes, last.offset, "data")?;
            true
        }
        // The file has no section headers to judge by, so go by how far the zeros reach into its data.
        None => {
            is_zero_from(file.bytes, last.offset.max(loaded_end.saturating_sub(LONGEST_USUAL_ZEROS)))
                || slots.is_some_and(|slots| is_zero_from(file.bytes, *slots.end()))
        }
    };
    if may_have_lost_data { Err(Flaw::MayBeZeroFilled) } else { Ok(()) }
}

/// Finds the offsets of the first and the last slot through which functions are bound lazily. Each holds the
/// address of the code that binds it, so a call through a blank slot crashes.
fn lazy_call_slots(
    file: &MappedFile,
    header: &ElfHeader,
    dynamic: &DynamicSection,
) -> Option<RangeInclusive<u64>> {
    /// The loader keeps this many slots at the start for itself.
    const RESERVED: u64 = 3;
    // Each slot has one relocation, of two words and perhaps an addend.
    let relocation_len = header.word_len() * if dynamic.calls_have_addends() { 3 } else { 2 };
    let last_index = (dynamic.number(elf::DT_PLTRELSZ) / relocation_len).checked_sub(1)?;
    let table = dynamic.get(elf::DT_PLTGOT).filter(|_| !dynamic.binds_now())?;
    let offset_of_slot =
        |index: u64| file.offset_of(table.checked_add((RESERVED + index) * header.word_len())?);
    Some(offset_of_slot(0)?..=offset_of_slot(last_index)?)
}

/// Checks the dynamic section at `offset`. Zeros end it early, and it then lacks a tag that its other tags require.
/// patchelf moves this section and its names to the very end of a file, behind the section headers.
fn check_dynamic_section(
    file: &MappedFile,
    header: &ElfHeader,
    offset: u64,
    dynamic: &DynamicSection,
) -> Result<(), Flaw> {
    let has = |tag| dynamic.number(tag) != 0;
    let needs_relocations = header.file_type == elf::ET_DYN && has(elf::DT_INIT_ARRAY);
    let has_relocations = [elf::DT_RELAENT, elf::DT_RELENT, elf::DT_RELRENT].into_iter().any(has);
    let is_whole = has(elf::DT_STRTAB)
        && has(elf::DT_SYMTAB)
        && (has_relocations || !needs_relocations)
        && (has(elf::DT_VERSYM) || !has(elf::DT_VERNEED));
    if !is_whole {
        let entries_len = dynamic.entries.len() as u64 * 2 * header.word_len();
        require_data_from(file.bytes, offset.saturating_add(entries_len), "dynamic section")?;
    }
    dynamic
        .libraries()
        .try_for_each(|(address, _)| require_data_from_address(file, address, "list of libraries"))
}

/// Tells whether the zeros cover the section headers or the sections' names, which linkers put after all that
/// is loaded. Returns `None` if the file has no section headers that can be read.
fn has_lost_sections(file: Region, header: &ElfHeader) -> Option<bool> {
    let table = &header.section_table;
    // The first header is always blank.
    let last_index = table.count.checked_sub(1).filter(|index| table.offset != 0 && *index > 0)?;
    let sections = header.read_section_headers(file).ok()?;
    if is_zero_from(file, table.offset + last_index * table.entry_len) {
        return Some(true);
    }
    let string_tables = sections.iter().filter(|section| section.kind == elf::SHT_STRTAB && section.len > 1);
    Some(string_tables.filter_map(|section| section.offset).any(|offset| is_zero_from(file, offset)))
}

/// Checks the code and the tables of a Windows file.
pub(super) fn check_pe(file: &MappedFile, entry_point: u64, directories: &Directories) -> Result<(), Flaw> {
    require_data_from_address(file, entry_point, "code")?;
    // Linkers count names and padding into these two directories, so only their starts are sure to hold
    // something. Forty bytes are the least that can list anything.
    for (index, part) in
        [(pe::IMAGE_DIRECTORY_ENTRY_EXPORT, "exports"), (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, "imports")]
    {
        if let Some(directory) = directories.get(index).filter(|directory| directory.len >= 40) {
            require_data_from_address(file, directory.address, part)?;
        }
    }
    // These two are filled to their last four bytes, unless they are a placeholder of at most twelve.
    for (index, part) in [
        (pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION, "exception table"),
        (pe::IMAGE_DIRECTORY_ENTRY_BASERELOC, "relocations"),
    ] {
        if let Some(directory) = directories.get(index).filter(|directory| directory.len > 12) {
            require_data_from_address(file, directory.address + directory.len - 4, part)?;
        }
    }
    Ok(())
}
