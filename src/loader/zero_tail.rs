//! Recognizes a file whose end has been replaced by zeros. A copy or download that reserves the whole
//! length first, and is then cut off, leaves such a file.
//!
//! Sound files can end in zeros too. So the evidence is always a part that the headers promise, that is
//! never blank in a sound file, and from which on the file holds nothing but zeros.

use std::ops::RangeInclusive;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as Le, elf, pe};

use super::problem::Flaw;
use super::reader::{Reader, Result};
use super::tags::Tags;

/// In bytes, at the end of a file's data. Linkers keep blank variables out of the file, and the tools that
/// remove section headers mostly drop final zeros too.
const LONGEST_USUAL_ZEROS: u64 = 512;

/// Fails if the file holds only zeros from `offset` on. `part` names what should be there.
fn require(file: &Reader, offset: Option<u64>, part: &'static str) -> Result<()> {
    match offset {
        Some(offset) if file.is_zero_from(offset) => Err(Flaw::ZeroFilled { part }),
        _ => Ok(()),
    }
}

/// Checks the bytes of an ELF file that are loaded. Losing only what follows them, such as debugging
/// information, does no harm.
pub(super) fn check_elf<H: FileHeader<Endian = Le>>(
    file: &Reader,
    header: &H,
    segments: &[H::ProgramHeader],
    tags: &Tags,
) -> Result<()> {
    let loaded = segments.iter().filter(|segment| segment.p_type(Le) == elf::PT_LOAD);
    let ranges = loaded.map(|segment| segment.file_range(Le)).filter(|(_, len)| *len > 0);
    let Some((last_start, last_len)) = ranges.max_by_key(|(start, len)| start + len) else {
        return Err(Flaw::damaged("program headers"));
    };
    let loaded_end = last_start + last_len;
    if !file.is_zero_from(loaded_end - 1) {
        return Ok(());
    }
    let headers_end = header.e_phoff(Le).into() + size_of_val(segments) as u64;
    require(file, Some(headers_end), "code")?;
    require(file, file.offset_of(header.e_entry(Le).into()), "code")?;
    check_dynamic_section::<H>(file, header, segments, tags)?;

    let calls = table_of_calls::<H>(file, tags);
    require(file, calls.as_ref().map(|calls| *calls.start()), "table of calls")?;
    let is_zero_filled = match has_lost_sections(file, header) {
        Some(false) => false,
        Some(true) => {
            require(file, Some(last_start), "data")?;
            true
        }
        None => {
            file.is_zero_from(last_start.max(loaded_end.saturating_sub(LONGEST_USUAL_ZEROS)))
                || calls.is_some_and(|calls| file.is_zero_from(*calls.end()))
        }
    };
    if is_zero_filled { Err(Flaw::MayBeZeroFilled) } else { Ok(()) }
}

/// The offsets of the first and the last slot through which functions are bound lazily. Each holds the
/// address of the code that binds it, so a call through a blank slot crashes.
fn table_of_calls<H: FileHeader<Endian = Le>>(file: &Reader, tags: &Tags) -> Option<RangeInclusive<u64>> {
    /// The loader keeps the first slots for itself.
    const RESERVED: u64 = 3;
    let has_addends = tags.number(elf::DT_PLTREL) == elf::DT_RELA.0 as u64;
    let entry_len = if has_addends { size_of::<H::Rela>() } else { size_of::<H::Rel>() } as u64;
    let last_index = (tags.number(elf::DT_PLTRELSZ) / entry_len).checked_sub(1)?;
    let table = tags.get(elf::DT_PLTGOT).filter(|_| !tags.binds_now())?;
    let slot =
        |index: u64| file.offset_of(table.checked_add((RESERVED + index) * size_of::<H::Word>() as u64)?);
    Some(slot(0)?..=slot(last_index)?)
}

/// Zeros end the dynamic section early, which shows in a tag that is left without its partner. patchelf
/// moves this section and its names to the very end of a file, behind the section headers.
fn check_dynamic_section<H: FileHeader<Endian = Le>>(
    file: &Reader,
    header: &H,
    segments: &[H::ProgramHeader],
    tags: &Tags,
) -> Result<()> {
    const PART: &str = "dynamic section";
    let Some(segment) = segments.iter().rfind(|segment| segment.p_type(Le) == elf::PT_DYNAMIC) else {
        return Ok(());
    };
    let has = |tag| tags.number(tag) != 0;
    let needs_relocations = header.e_type(Le) == elf::ET_DYN && has(elf::DT_INIT_ARRAY);
    let has_relocations = [elf::DT_RELAENT, elf::DT_RELENT, elf::DT_RELRENT].into_iter().any(has);
    let is_whole = has(elf::DT_STRTAB)
        && has(elf::DT_SYMTAB)
        && (has_relocations || !needs_relocations)
        && (has(elf::DT_VERSYM) || !has(elf::DT_VERNEED));
    if !is_whole {
        let entries_len = (tags.0.len() * size_of::<H::Dyn>()) as u64;
        require(file, Some(segment.file_range(Le).0.saturating_add(entries_len)), PART)?;
    }
    for (_, name) in tags.0.iter().filter(|(tag, _)| *tag == elf::DT_NEEDED) {
        let address = tags.number(elf::DT_STRTAB).saturating_add(*name);
        require(file, file.offset_of(address), "list of libraries")?;
    }
    Ok(())
}

/// Whether the zeros cover the section headers or the sections' names, which linkers put after all that
/// is loaded. Gives `None` for a file that has been stripped of both.
fn has_lost_sections<H: FileHeader<Endian = Le>>(file: &Reader, header: &H) -> Option<bool> {
    let (table, count) = (header.e_shoff(Le).into(), header.e_shnum(Le));
    let sections: &[H::SectionHeader] = file.at_offset(table, count.into(), "sections").ok()?;
    // The first header is always blank.
    let last = sections.len().checked_sub(1).filter(|last| table != 0 && *last > 0)?;
    if file.is_zero_from(table + size_of_val(&sections[..last]) as u64) {
        return Some(true);
    }
    let mut names = sections.iter().filter(|section| section.sh_type(Le) == elf::SHT_STRTAB);
    Some(
        names
            .any(|section| section.sh_size(Le).into() > 1 && file.is_zero_from(section.sh_offset(Le).into())),
    )
}

/// Checks a Windows file. `directory` gives the address and length of one of its data directories.
pub(super) fn check_pe(
    file: &Reader,
    entry_point: u64,
    directory: impl Fn(usize) -> Option<(u64, u64)>,
) -> Result<()> {
    require(file, file.offset_of(entry_point), "code")?;
    // Linkers count names and padding into these two directories, so only their starts are sure to hold
    // something. Forty bytes are the least that can list anything.
    for (index, part) in
        [(pe::IMAGE_DIRECTORY_ENTRY_EXPORT, "exports"), (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, "imports")]
    {
        let start = directory(index).filter(|(_, len)| *len >= 40).map(|(address, _)| address);
        require(file, start.and_then(|address| file.offset_of(address)), part)?;
    }
    // These two are filled to their last four bytes, unless they are a placeholder of at most twelve.
    for (index, part) in [
        (pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION, "exception table"),
        (pe::IMAGE_DIRECTORY_ENTRY_BASERELOC, "relocations"),
    ] {
        let end = directory(index).filter(|(_, len)| *len > 12).map(|(address, len)| address + len - 4);
        require(file, end.and_then(|address| file.offset_of(address)), part)?;
    }
    Ok(())
}
