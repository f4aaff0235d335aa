//! ELF files: their sections, and the libraries that they need.

use anyhow::{Context, Result, ensure};
use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};

use super::region::{LONGEST_SECTION_NAME, Region, until_nul};

/// Far more than any program links against.
const MAX_LIBRARIES: usize = 4096;

/// Sections named after C++ templates reach a few KiB.
const LONGEST_NAME: usize = 16 * 1024;

type DynamicEntry = (elf::DynamicTag, u64);

/// The headers of an ELF file of either class.
pub(crate) struct Elf<'a> {
    file: Region<'a>,
    pub machine: elf::Machine,
    pub relocatable: bool,
    pub abi_version: u8,
    pub version: u32,
    pub flags: u32,
    sections: Vec<SectionRange>,
    section_names: Vec<u8>,
    segments: Vec<Segment>,
    /// Reads the entries of a dynamic segment, whose layout depends on the class.
    dynamic_entries: fn(Region, Endianness) -> Result<Vec<DynamicEntry>>,
    endian: Endianness,
}

pub(crate) struct SectionRange {
    name: u32,
    /// `None` if it takes no room in the file.
    pub offset: Option<u64>,
    pub len: u64,
}

struct Segment {
    kind: elf::ProgramType,
    offset: u64,
    len: u64,
    address: u64,
}

impl<'a> Elf<'a> {
    pub fn parse(file: Region<'a>) -> Result<Self> {
        const CLASS: u64 = 4;
        match file.record::<u8>(CLASS, "the ELF header")? {
            1 => Self::parse_as::<FileHeader32<Endianness>>(file),
            _ => Self::parse_as::<FileHeader64<Endianness>>(file),
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(file: Region<'a>) -> Result<Self> {
        let header: H = file.record(0, "the ELF header")?;
        ensure!(header.is_supported(), "damaged: the ELF header is not valid");
        let endian = header.endian()?;
        let segments: Vec<H::ProgramHeader> = match header.e_phnum(endian) {
            0 => Vec::new(),
            count => file.table(header.e_phoff(endian).into(), count.into(), "the program header table")?,
        };
        let segments = segments.iter().map(|segment| Segment {
            kind: segment.p_type(endian),
            offset: segment.p_offset(endian).into(),
            len: segment.p_filesz(endian).into(),
            address: segment.p_vaddr(endian).into(),
        });
        let (sections, section_names) = sections(file, &header, endian)?;
        Ok(Self {
            file,
            machine: header.e_machine(endian),
            relocatable: header.e_type(endian) == elf::ET_REL,
            abi_version: header.e_ident().abi_version,
            version: header.e_version(endian),
            flags: header.e_flags(endian).0,
            sections,
            section_names,
            segments: segments.collect(),
            dynamic_entries: |region, endian| {
                let count = region.len / size_of::<H::Dyn>() as u64;
                let entries: Vec<H::Dyn> = region.table(0, count, "the dynamic segment")?;
                Ok(entries.iter().map(|entry| (entry.tag(endian), entry.val(endian))).collect())
            },
            endian,
        })
    }

    /// Each section with the start of its name, which is enough to tell sections of code apart.
    pub fn sections(&self) -> impl Iterator<Item = (&[u8], &SectionRange)> {
        self.sections.iter().map(|section| {
            let name = self.section_names.get(section.name as usize..).unwrap_or_default();
            (until_nul(&name[..name.len().min(LONGEST_SECTION_NAME as usize)]), section)
        })
    }

    pub fn whole_section_names(&self) -> impl Iterator<Item = &[u8]> {
        let names =
            self.sections.iter().filter_map(|section| self.section_names.get(section.name as usize..));
        names.map(|name| until_nul(&name[..name.len().min(LONGEST_NAME)]))
    }

    /// The contents of a small section; nothing if there is none of that name.
    pub fn section_data(&self, name: &str) -> Result<Vec<u8>> {
        match self.sections().find(|(own, _)| *own == name.as_bytes()) {
            Some((_, &SectionRange { offset: Some(offset), len, .. })) => {
                self.file.part(offset, len, name)?.all(name)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether its section table was stripped, so that only a search can find what the sections held.
    pub fn is_stripped_of_sections(&self) -> bool {
        self.section_names.is_empty()
    }

    /// Fails if the file is shorter than its segments.
    pub fn check_segments(&self) -> Result<()> {
        let mut loaded = self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        loaded.try_for_each(|segment| self.file.part(segment.offset, segment.len, "a segment").map(drop))
    }

    pub fn libraries(&self) -> Result<Vec<String>> {
        let Some(dynamic) = self.segments.iter().find(|segment| segment.kind == elf::PT_DYNAMIC) else {
            return Ok(Vec::new());
        };
        let region = self.file.part(dynamic.offset, dynamic.len, "the dynamic segment")?;
        let entries = (self.dynamic_entries)(region, self.endian)?;
        let values = |wanted| {
            let entries = entries.iter().take_while(|(tag, _)| *tag != elf::DT_NULL);
            entries.filter(move |(tag, _)| *tag == wanted).map(|(_, value)| *value)
        };
        let strings = values(elf::DT_STRTAB).next().and_then(|address| self.offset_of(address));
        let name = |offset: u64| {
            let strings = strings.context("damaged: the names of the libraries that it needs are missing")?;
            self.file.name(strings.saturating_add(offset))
        };
        values(elf::DT_NEEDED).take(MAX_LIBRARIES).map(name).collect()
    }

    fn offset_of(&self, address: u64) -> Option<u64> {
        self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD).find_map(|segment| {
            let within = address.checked_sub(segment.address).filter(|within| *within < segment.len)?;
            segment.offset.checked_add(within)
        })
    }
}

/// The section table and the string table that names it.
fn sections<H: FileHeader>(
    file: Region,
    header: &H,
    endian: H::Endian,
) -> Result<(Vec<SectionRange>, Vec<u8>)> {
    const TABLE: &str = "the section header table";
    let offset: u64 = header.e_shoff(endian).into();
    if offset == 0 {
        return Ok(Default::default());
    }
    // The first section header holds the numbers that are too large for the file header.
    let first: H::SectionHeader = file.record(offset, TABLE)?;
    let count = match header.e_shnum(endian) {
        0 => first.sh_size(endian).into(),
        count => count.into(),
    };
    let names_index = match header.e_shstrndx(endian) {
        elf::SHN_XINDEX => first.sh_link(endian),
        index => index.0.into(),
    };
    let headers: Vec<H::SectionHeader> = file.table(offset, count, TABLE)?;
    let names = match headers.get(names_index as usize).and_then(|names| names.file_range(endian)) {
        Some((offset, len)) if names_index != 0 => {
            file.part(offset, len, "the section names")?.all("the section names")?
        }
        _ => Vec::new(),
    };
    let ranges = headers.iter().map(|section| SectionRange {
        name: section.sh_name(endian),
        offset: section.file_range(endian).map(|(offset, _)| offset),
        len: section.sh_size(endian).into(),
    });
    Ok((ranges.collect(), names))
}
