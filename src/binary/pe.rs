//! A Windows program, library or object file as inspecting tools see it: its sections, and the DLLs that it imports.

use anyhow::{Result, ensure};
use object::LittleEndian as Le;
use object::pe::{self, ImageFileHeader, ImageSectionHeader};

use super::mapped::MappedFile;
use super::pe_headers::{PeHeader, read_import_tables};
use super::region::{LONGEST_SECTION_NAME, Region, until_nul};

/// The most DLLs that are listed for one file. It is far more than any program imports from.
const MAX_LIBRARIES: usize = 4096;

/// A Windows program, library or object file whose headers have been read.
pub(crate) struct Pe<'a> {
    pub(super) sections: Vec<Section>,
    /// What is needed to find the imports of a program or library. An object file has none.
    linked: Option<(PeHeader, MappedFile<'a>)>,
}

/// A section that takes room in the file.
pub(super) struct Section {
    /// Its name, of which a program or library keeps only eight characters.
    pub name: Vec<u8>,
    pub offset: u64,
    pub len: u64,
}

impl<'a> Pe<'a> {
    /// Reads the headers of a file whose first bytes are `start`. Returns `None` if it is in another format.
    pub(super) fn parse(file: Region<'a>, start: &[u8]) -> Result<Option<Self>> {
        if start.starts_with(b"MZ") {
            PeHeader::read(file)?.map(|header| Self::parse_linked(file, header)).transpose()
        } else if is_object(start) {
            Ok(Some(Self { sections: read_object_sections(file, start)?, linked: None }))
        } else {
            Ok(None)
        }
    }

    fn parse_linked(file: Region<'a>, header: PeHeader) -> Result<Self> {
        let section_headers = header.read_sections(file)?;
        let mut sections = Vec::new();
        for section in &section_headers {
            let (offset, len) = section.pe_file_range();
            file.part(offset.into(), len.into(), "a section")?;
            sections.push(Section {
                name: section.raw_name().to_vec(),
                offset: offset.into(),
                len: len.into(),
            });
        }
        Ok(Self { sections, linked: Some((header, MappedFile::of_pe(file, &section_headers))) })
    }

    /// Reads the names of the DLLs that it imports from. Packed programs point at addresses that the file does not
    /// hold, so such an address ends the list.
    pub(super) fn libraries(&self) -> Result<Vec<String>> {
        let Some((header, file)) = &self.linked else { return Ok(Vec::new()) };
        let is_in_file = |address| file.offset_of(address).is_some();
        let directory = header.read_import_directory(file.bytes)?;
        let Some(directory) = directory.filter(|directory| is_in_file(directory.address)) else {
            return Ok(Vec::new());
        };
        let tables = read_import_tables(file, directory)?;
        let addresses = tables.iter().map(|table| table.library).take_while(|address| is_in_file(*address));
        let read_name =
            |address| Ok(String::from_utf8_lossy(&file.name(address, "the import table")?).into());
        addresses.take(MAX_LIBRARIES).map(read_name).collect()
    }
}

/// Tells whether a file starts as a COFF object for x64 or Arm64 does, or as one made with `/bigobj`.
/// The format has no magic number, so the empty optional header is taken as a second sign.
fn is_object(start: &[u8]) -> bool {
    // The first two bytes are the machine, and the two at offset 16 are the size of the optional header.
    let is_plain = matches!(start, [0x64, 0x86 | 0xAA, ..]) && start.get(16..18) == Some(&[0, 0]);
    is_plain || is_big_object(start)
}

/// Tells whether a file starts with the signature and the class id of an object that was made with `/bigobj`.
fn is_big_object(start: &[u8]) -> bool {
    start.starts_with(&[0, 0, 0xFF, 0xFF])
        && start.get(12..28) == Some(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0)
}

/// Where the tables of a COFF object are, whichever of the two headers it has.
struct ObjectLayout {
    sections_offset: u64,
    section_count: u64,
    /// The offset of the names that have more than eight characters. They follow the symbols.
    strings_offset: u64,
}

fn read_object_layout(file: Region, start: &[u8]) -> Result<ObjectLayout> {
    const PART: &str = "the COFF header";
    let end_of_symbols =
        |offset: u32, count: u32, symbol_len: usize| u64::from(offset) + u64::from(count) * symbol_len as u64;
    if is_big_object(start) {
        let header: pe::AnonObjectHeaderBigobj = file.record(0, PART)?;
        let (offset, count) = (header.pointer_to_symbol_table.get(Le), header.number_of_symbols.get(Le));
        Ok(ObjectLayout {
            sections_offset: size_of_val(&header) as u64,
            section_count: header.number_of_sections.get(Le).into(),
            strings_offset: end_of_symbols(offset, count, size_of::<pe::ImageSymbolEx>()),
        })
    } else {
        let header: ImageFileHeader = file.record(0, PART)?;
        let (offset, count) = (header.pointer_to_symbol_table.get(Le), header.number_of_symbols.get(Le));
        Ok(ObjectLayout {
            sections_offset: size_of_val(&header) as u64,
            section_count: header.number_of_sections.get(Le).into(),
            strings_offset: end_of_symbols(offset, count, size_of::<pe::ImageSymbol>()),
        })
    }
}

fn read_object_sections(file: Region, start: &[u8]) -> Result<Vec<Section>> {
    let layout = read_object_layout(file, start)?;
    let mut sections = Vec::new();
    for section in
        file.table::<ImageSectionHeader>(layout.sections_offset, layout.section_count, "the section table")?
    {
        let name = match section.name_offset()? {
            Some(offset) => file.up_to(layout.strings_offset + u64::from(offset), LONGEST_SECTION_NAME)?,
            None => section.raw_name().to_vec(),
        };
        ensure!(!name.is_empty(), "truncated or damaged: a section has no name");
        if let Some((offset, len)) = section.coff_file_range() {
            sections.push(Section {
                name: until_nul(&name).to_vec(),
                offset: offset.into(),
                len: len.into(),
            });
        }
    }
    Ok(sections)
}
