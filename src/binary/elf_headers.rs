//! The headers and the dynamic section of an ELF file, in one form for both classes and both byte orders.

use object::Endianness;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader as _, SectionHeader as _};

use super::mapped::{MappedFile, Segment};
use super::region::{ReadError, Region};

type Elf32 = FileHeader32<Endianness>;
type Elf64 = FileHeader64<Endianness>;

/// The header at the start of an ELF file.
pub(crate) struct ElfHeader {
    /// The first sixteen bytes, which say how to read the rest.
    pub ident: elf::Ident,
    pub is_64: bool,
    pub endian: Endianness,
    pub file_type: elf::FileType,
    pub machine: elf::Machine,
    pub version: u32,
    pub flags: u32,
    /// The address at which a program starts to run.
    pub entry_point: u64,
    pub program_table: HeaderTable,
    pub section_table: HeaderTable,
    /// The index of the section that holds the sections' names.
    names_index: elf::SymbolSection,
}

/// Where the file header says that the program headers or the section headers are.
pub(crate) struct HeaderTable {
    /// The table's offset in the file, or zero if the file has no such table.
    pub offset: u64,
    pub count: u64,
    /// The size of one header in bytes.
    pub entry_len: u64,
}

/// The description of one segment, which is what a loader goes by.
pub(crate) struct ProgramHeader {
    pub kind: elf::ProgramType,
    pub segment: Segment,
    /// The segment's size in memory, which includes the blank variables that the file leaves out.
    pub memory_len: u64,
    pub is_executable: bool,
}

/// The description of one section, which is what linkers and inspecting tools go by.
pub(crate) struct SectionHeader {
    /// The offset of its name among the sections' names.
    pub(super) name: u32,
    pub kind: elf::SectionType,
    /// Its offset in the file. A section that takes no room in the file has none.
    pub offset: Option<u64>,
    pub len: u64,
    /// The index of a section that it refers to.
    link: u32,
}

impl ElfHeader {
    /// Reads the header of a file that starts with ELF's magic number. It does not judge whether the header is valid.
    pub fn read(file: Region) -> Result<Self, ReadError> {
        const PART: &str = "the ELF header";
        const CLASS_OFFSET: u64 = 4;
        const CLASS_32_BIT: u8 = 1;
        if file.read_record::<u8>(CLASS_OFFSET, PART)? == CLASS_32_BIT {
            Ok(Self::convert(&file.read_record::<Elf32>(0, PART)?))
        } else {
            Ok(Self::convert(&file.read_record::<Elf64>(0, PART)?))
        }
    }

    fn convert<H: FileHeader<Endian = Endianness>>(header: &H) -> Self {
        let endian = if header.is_big_endian() { Endianness::Big } else { Endianness::Little };
        Self {
            ident: *header.e_ident(),
            is_64: header.is_type_64(),
            endian,
            file_type: header.e_type(endian),
            machine: header.e_machine(endian),
            version: header.e_version(endian),
            flags: header.e_flags(endian).0,
            entry_point: header.e_entry(endian).into(),
            program_table: HeaderTable {
                offset: header.e_phoff(endian).into(),
                count: header.e_phnum(endian).into(),
                entry_len: header.e_phentsize(endian).into(),
            },
            section_table: HeaderTable {
                offset: header.e_shoff(endian).into(),
                count: header.e_shnum(endian).into(),
                entry_len: header.e_shentsize(endian).into(),
            },
            names_index: header.e_shstrndx(endian),
        }
    }

    /// Tells whether the class, the byte order and the version are ones that ELF defines.
    pub(super) fn is_valid(&self) -> bool {
        matches!(self.ident.class, elf::ELFCLASS32 | elf::ELFCLASS64)
            && matches!(self.ident.data, elf::ELFDATA2LSB | elf::ELFDATA2MSB)
            && self.ident.version == elf::EV_CURRENT
    }

    /// Returns the size of an address in bytes.
    pub fn word_len(&self) -> u64 {
        if self.is_64 { 8 } else { 4 }
    }

    pub fn read_program_headers(&self, file: Region) -> Result<Vec<ProgramHeader>, ReadError> {
        match self.program_table.count {
            0 => Ok(Vec::new()),
            _ if self.is_64 => self.read_program_headers_as::<Elf64>(file),
            _ => self.read_program_headers_as::<Elf32>(file),
        }
    }

    fn read_program_headers_as<H: FileHeader<Endian = Endianness>>(
        &self,
        file: Region,
    ) -> Result<Vec<ProgramHeader>, ReadError> {
        let (table, endian) = (&self.program_table, self.endian);
        let headers: Vec<H::ProgramHeader> =
            file.read_table(table.offset, table.count, "the program header table")?;
        let convert = |header: &H::ProgramHeader| {
            let (offset, len) = header.file_range(endian);
            ProgramHeader {
                kind: header.p_type(endian),
                segment: Segment { address: header.p_vaddr(endian).into(), offset, len },
                memory_len: header.p_memsz(endian).into(),
                is_executable: header.p_flags(endian).0 & elf::PF_X.0 != 0,
            }
        };
        Ok(headers.iter().map(convert).collect())
    }

    /// Reads the section headers. A file that was stripped of them has none.
    pub fn read_section_headers(&self, file: Region) -> Result<Vec<SectionHeader>, ReadError> {
        match self.section_table.offset {
            0 => Ok(Vec::new()),
            _ if self.is_64 => self.read_section_headers_as::<Elf64>(file),
            _ => self.read_section_headers_as::<Elf32>(file),
        }
    }

    fn read_section_headers_as<H: FileHeader<Endian = Endianness>>(
        &self,
        file: Region,
    ) -> Result<Vec<SectionHeader>, ReadError> {
        const PART: &str = "the section header table";
        let (table, endian) = (&self.section_table, self.endian);
        // If the count is too large for the file header, it is zero there, and the first section header holds it.
        let first: H::SectionHeader = file.read_record(table.offset, PART)?;
        let count = if table.count == 0 { first.sh_size(endian).into() } else { table.count };
        let convert = |header: &H::SectionHeader| SectionHeader {
            name: header.sh_name(endian),
            kind: header.sh_type(endian),
            offset: header.file_range(endian).map(|(offset, _)| offset),
            len: header.sh_size(endian).into(),
            link: header.sh_link(endian),
        };
        Ok(file.read_table(table.offset, count, PART)?.iter().map(convert).collect())
    }

    /// Finds the section that holds the sections' names.
    pub(super) fn names_section<'s>(&self, sections: &'s [SectionHeader]) -> Option<&'s SectionHeader> {
        // If the index is too large for the file header, the first section header holds it.
        let index = match self.names_index {
            elf::SHN_XINDEX => sections.first()?.link,
            index => index.0.into(),
        };
        sections.get(index as usize).filter(|_| index != 0)
    }
}

impl<'a> MappedFile<'a> {
    /// Maps the segments of an ELF file that are loaded.
    pub fn of_elf(bytes: Region<'a>, headers: &[ProgramHeader]) -> Self {
        let loaded = headers.iter().filter(|header| header.kind == elf::PT_LOAD);
        Self { bytes, segments: loaded.map(|header| header.segment).collect() }
    }
}

/// The tags through which an ELF file tells the dynamic loader what it needs and where its tables are.
#[derive(Default)]
pub(crate) struct DynamicSection {
    /// Each entry's tag and value, in the order of the file.
    pub entries: Vec<(elf::DynamicTag, u64)>,
}

/// The way in which an ELF file names another library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    /// `DT_NEEDED`: the file is linked against it.
    Needed,
    /// `DT_FILTER`: that library provides the definitions of the file's symbols.
    Filter,
    /// `DT_AUXILIARY`: it is a filter that may be absent.
    Auxiliary,
}

impl DynamicSection {
    /// Reads the section that the program headers point to. A statically linked file has none.
    pub fn read(
        file: &MappedFile,
        header: &ElfHeader,
        program_headers: &[ProgramHeader],
    ) -> Result<Option<Self>, ReadError> {
        // Loaders keep the last such header. A file of debugging symbols has the header, and no bytes for it.
        let dynamic = program_headers.iter().rfind(|program_header| program_header.kind == elf::PT_DYNAMIC);
        match dynamic.map(|dynamic| dynamic.segment).filter(|segment| segment.len > 0) {
            None => Ok(None),
            Some(segment) if header.is_64 => {
                Self::read_as::<Elf64>(file, segment.address, header.endian).map(Some)
            }
            Some(segment) => Self::read_as::<Elf32>(file, segment.address, header.endian).map(Some),
        }
    }

    fn read_as<H: FileHeader>(file: &MappedFile, address: u64, endian: H::Endian) -> Result<Self, ReadError> {
        let entries = file
            .table_until(address, "dynamic section", |entry: &H::Dyn| entry.d_tag(endian) == elf::DT_NULL)?;
        Ok(Self { entries: entries.iter().map(|entry| (entry.d_tag(endian), entry.val(endian))).collect() })
    }

    /// Returns the value of a tag. The loaders keep the last of a tag that is repeated.
    pub fn get(&self, wanted: elf::DynamicTag) -> Option<u64> {
        self.entries.iter().rfind(|(tag, _)| *tag == wanted).map(|(_, value)| *value)
    }

    /// Returns the value of a tag, or zero if the file does not have it.
    pub fn number(&self, tag: elf::DynamicTag) -> u64 {
        self.get(tag).unwrap_or(0)
    }

    /// Tells whether a flag is set in `DT_FLAGS_1`.
    pub fn has_flag_1(&self, flag: elf::DynamicFlags1) -> bool {
        self.number(elf::DT_FLAGS_1) & flag.0 != 0
    }

    /// Tells whether the file asks for its functions to be looked up as it loads, and not at their first call.
    pub fn binds_now(&self) -> bool {
        self.get(elf::DT_BIND_NOW).is_some()
            || self.number(elf::DT_FLAGS) & elf::DF_BIND_NOW.0 != 0
            || self.has_flag_1(elf::DF_1_NOW)
    }

    /// Tells whether the relocations of calls are of the larger kind, `Rela`, which has addends.
    pub fn calls_have_addends(&self) -> bool {
        self.number(elf::DT_PLTREL) == elf::DT_RELA.0 as u64
    }

    /// Lists the libraries that the file names. Each comes as the address of its name, for [`MappedFile::name`].
    pub fn libraries(&self) -> impl Iterator<Item = (u64, Linkage)> {
        // Without a table of strings, the names get an address that is in no segment.
        let strings = self.get(elf::DT_STRTAB).unwrap_or(u64::MAX);
        self.entries.iter().filter_map(move |(tag, name_offset)| {
            let linkage = match *tag {
                elf::DT_NEEDED => Linkage::Needed,
                elf::DT_FILTER => Linkage::Filter,
                elf::DT_AUXILIARY => Linkage::Auxiliary,
                _ => return None,
            };
            Some((strings.saturating_add(*name_offset), linkage))
        })
    }
}
