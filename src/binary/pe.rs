//! Windows programs, libraries and object files.

use anyhow::{Result, ensure};
use object::LittleEndian as Le;
use object::pe::{self, ImageDataDirectory, ImageFileHeader, ImageImportDescriptor, ImageSectionHeader};

use super::region::{LONGEST_SECTION_NAME, Region, until_nul};

/// Far more than any program imports from.
const MAX_LIBRARIES: u64 = 4096;
const FILE_HEADER: u64 = size_of::<ImageFileHeader>() as u64;

/// The headers of a program, library or object file.
pub(crate) struct Pe<'a> {
    file: Region<'a>,
    /// Each name, with an offset and a length. A program or library keeps only eight characters of a name.
    pub(super) sections: Vec<(Vec<u8>, u64, u64)>,
    /// The optional header and the section table; an object file has no imports to find through them.
    image: Option<(Region<'a>, Vec<ImageSectionHeader>)>,
}

impl<'a> Pe<'a> {
    /// `None` if the file, which begins with `start`, is none of those.
    pub(super) fn parse(file: Region<'a>, start: &[u8]) -> Result<Option<Self>> {
        if start.starts_with(b"MZ") {
            read_program(file)
        } else {
            is_object(start).then(|| read_object(file, start)).transpose()
        }
    }

    pub(super) fn imports(&self) -> Result<Vec<String>> {
        self.image
            .as_ref()
            .map_or(Ok(Vec::new()), |(optional, sections)| imports(self.file, *optional, sections))
    }
}

/// A file that starts with `MZ` and has no PE header is a DOS program or mere text.
fn read_program(file: Region) -> Result<Option<Pe>> {
    let Ok(dos) = file.record::<pe::ImageDosHeader>(0, "the DOS header") else { return Ok(None) };
    let signature = u64::from(dos.e_lfanew.get(Le));
    if file.up_to(signature, 4)? != b"PE\0\0" {
        return Ok(None);
    }
    let header: ImageFileHeader = file.record(signature + 4, "the PE header")?;
    let optional_offset = signature + 4 + FILE_HEADER;
    let optional =
        file.part(optional_offset, header.size_of_optional_header.get(Le).into(), "the PE header")?;
    let count = header.number_of_sections.get(Le).into();
    let sections: Vec<ImageSectionHeader> =
        file.table(optional_offset + optional.len, count, "the section table")?;
    let range = |section: &ImageSectionHeader| {
        let (offset, len) = section.pe_file_range();
        let part = file.part(offset.into(), len.into(), "a section")?;
        Ok((section.raw_name().to_vec(), offset.into(), part.len))
    };
    let ranges = sections.iter().map(range).collect::<Result<_>>()?;
    Ok(Some(Pe { file, sections: ranges, image: Some((optional, sections)) }))
}

fn imports(file: Region, optional: Region, sections: &[ImageSectionHeader]) -> Result<Vec<String>> {
    let directories = match optional.record::<object::U16<Le>>(0, "the PE header")?.get(Le) {
        pe::IMAGE_NT_OPTIONAL_HDR32_MAGIC => size_of::<pe::ImageOptionalHeader32>(),
        _ => size_of::<pe::ImageOptionalHeader64>(),
    };
    let directory = directories + pe::IMAGE_DIRECTORY_ENTRY_IMPORT * size_of::<ImageDataDirectory>();
    let directory: ImageDataDirectory = optional.record(directory as u64, "the PE header")?;
    let offset_of = |address| {
        sections
            .iter()
            .find_map(|section| section.pe_file_range_at(address))
            .map(|(offset, _)| u64::from(offset))
    };
    let Some(table) = offset_of(directory.virtual_address.get(Le)) else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for index in 0..MAX_LIBRARIES {
        let offset = table + index * size_of::<ImageImportDescriptor>() as u64;
        let import: ImageImportDescriptor = file.record(offset, "the import table")?;
        let Some(name) = offset_of(import.name.get(Le)) else { break };
        names.push(file.name(name)?);
    }
    Ok(names)
}

/// Whether a file starts as a COFF object for x64 or Arm64 does, or as one made with `/bigobj`.
/// The format has no magic, so the empty optional header is taken as a second sign.
fn is_object(start: &[u8]) -> bool {
    let plain = matches!(start, [0x64, 0x86 | 0xAA, ..]) && start.get(16..18) == Some(&[0, 0]);
    plain || is_big_object(start)
}

fn is_big_object(start: &[u8]) -> bool {
    start.starts_with(&[0, 0, 0xFF, 0xFF])
        && start.get(12..28) == Some(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0)
}

fn read_object<'a>(file: Region<'a>, start: &[u8]) -> Result<Pe<'a>> {
    let (header_size, count, symbols, symbols_size) = if is_big_object(start) {
        let header: pe::AnonObjectHeaderBigobj = file.record(0, "the COFF header")?;
        let size = u64::from(header.number_of_symbols.get(Le)) * size_of::<pe::ImageSymbolEx>() as u64;
        (size_of_val(&header) as u64, header.number_of_sections.get(Le), header.pointer_to_symbol_table, size)
    } else {
        let header: ImageFileHeader = file.record(0, "the COFF header")?;
        let size = u64::from(header.number_of_symbols.get(Le)) * size_of::<pe::ImageSymbol>() as u64;
        (FILE_HEADER, header.number_of_sections.get(Le).into(), header.pointer_to_symbol_table, size)
    };
    // Names of more than eight characters follow the symbols.
    let strings = u64::from(symbols.get(Le)) + symbols_size;
    let mut sections = Vec::new();
    for section in file.table::<ImageSectionHeader>(header_size, count.into(), "the section table")? {
        let name = match section.name_offset()? {
            Some(offset) => file.up_to(strings + u64::from(offset), LONGEST_SECTION_NAME)?,
            None => section.raw_name().to_vec(),
        };
        ensure!(!name.is_empty(), "truncated or damaged: a section has no name");
        if let Some((offset, len)) = section.coff_file_range() {
            sections.push((until_nul(&name).to_vec(), offset.into(), len.into()));
        }
    }
    Ok(Pe { file, sections, image: None })
}
