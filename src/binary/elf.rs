//! An ELF file as inspecting tools see it: its sections, and the libraries that it is linked against.

use anyhow::{Result, ensure};
use object::elf;

use super::elf_headers::{DynamicSection, ElfHeader, Linkage, ProgramHeader, SectionHeader};
use super::mapped::MappedFile;
use super::region::{LONGEST_SECTION_NAME, Region, until_nul};

/// The most libraries that are listed for one file. It is far more than any program links against.
const MAX_LIBRARIES: usize = 4096;

/// The most bytes that are kept of a section's whole name. Sections named after C++ templates reach a few KiB.
const LONGEST_WHOLE_NAME: usize = 16 * 1024;

/// An ELF file whose headers have been read. It may be a program, a library, an object file or code for a GPU.
pub(crate) struct Elf<'a> {
    pub machine: elf::Machine,
    /// Whether it is an object file, which has yet to be linked.
    pub relocatable: bool,
    /// The header's `EI_ABIVERSION`. In this and the next two fields, GPU code says what it was built for.
    pub abi_version: u8,
    /// The header's `e_version`.
    pub version: u32,
    /// The header's `e_flags`.
    pub flags: u32,
    file: MappedFile<'a>,
    header: ElfHeader,
    program_headers: Vec<ProgramHeader>,
    sections: Vec<SectionHeader>,
    /// The table of strings that names the sections.
    section_names: Vec<u8>,
}

impl<'a> Elf<'a> {
    pub fn parse(file: Region<'a>) -> Result<Self> {
        let header = ElfHeader::read(file)?;
        ensure!(
            header.ident.magic == elf::ELFMAG && header.is_valid(),
            "damaged: the ELF header is not valid"
        );
        let program_headers = header.read_program_headers(file)?;
        let sections = header.read_section_headers(file)?;
        let section_names = read_section(file, header.names_section(&sections), "the section names")?;
        Ok(Self {
            machine: header.machine,
            relocatable: header.file_type == elf::ET_REL,
            abi_version: header.ident.abi_version,
            version: header.version,
            flags: header.flags,
            file: MappedFile::of_elf(file, &program_headers),
            header,
            program_headers,
            sections,
            section_names,
        })
    }

    pub fn header(&self) -> &ElfHeader {
        &self.header
    }

    /// Lists each section with the start of its name, which is enough to tell sections of code apart.
    pub fn sections(&self) -> impl Iterator<Item = (&[u8], &SectionHeader)> {
        self.sections.iter().map(|section| {
            (self.name_of(section, LONGEST_SECTION_NAME as usize).unwrap_or_default(), section)
        })
    }

    /// Lists the sections' names in full, for those that are named after a function.
    pub fn whole_section_names(&self) -> impl Iterator<Item = &[u8]> {
        self.sections.iter().filter_map(|section| self.name_of(section, LONGEST_WHOLE_NAME))
    }

    fn name_of(&self, section: &SectionHeader, longest: usize) -> Option<&[u8]> {
        let rest = self.section_names.get(section.name as usize..)?;
        Some(until_nul(&rest[..rest.len().min(longest)]))
    }

    /// Reads the contents of a small section. They are empty if the file has no section of that name.
    pub fn section_data(&self, name: &str) -> Result<Vec<u8>> {
        let section = self.sections().find(|(section_name, _)| *section_name == name.as_bytes());
        read_section(self.file.bytes, section.map(|(_, section)| section), name)
    }

    /// Tells whether its sections are unknown, so that only a search can find what they held. A tool such as `sstrip`
    /// removes them, and also sets the offset of the header's `section_table` to zero.
    pub fn is_stripped_of_sections(&self) -> bool {
        self.section_names.is_empty()
    }

    /// Fails if the file is shorter than its segments.
    pub fn check_segments(&self) -> Result<()> {
        for segment in &self.file.segments {
            self.file.bytes.part(segment.offset, segment.len, "a segment")?;
        }
        Ok(())
    }

    /// Reads the names of the shared libraries that it is linked against.
    pub fn libraries(&self) -> Result<Vec<String>> {
        let dynamic =
            DynamicSection::read(&self.file, &self.header, &self.program_headers)?.unwrap_or_default();
        let needed = dynamic.libraries().filter(|(_, linkage)| *linkage == Linkage::Needed);
        let read_name = |(address, _)| {
            Ok(String::from_utf8_lossy(&self.file.name(address, "the list of libraries")?).into())
        };
        needed.take(MAX_LIBRARIES).map(read_name).collect()
    }
}

/// Reads a section's contents. They are empty for no section, and for one that takes no room in the file.
fn read_section(file: Region, section: Option<&SectionHeader>, what: &str) -> Result<Vec<u8>> {
    match section {
        Some(&SectionHeader { offset: Some(offset), len, .. }) => file.part(offset, len, what)?.all(what),
        _ => Ok(Vec::new()),
    }
}
