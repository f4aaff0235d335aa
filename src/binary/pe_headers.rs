//! The headers and the import table of a Windows program or DLL, after Microsoft's "PE Format".

use object::pe::{self, ImageDataDirectory, ImageFileHeader, ImageImportDescriptor, ImageSectionHeader};
use object::{LittleEndian as Le, U16, U32};

use super::mapped::{MappedFile, Segment};
use super::region::{ReadError, Region};

const HEADER: &str = "the PE header";

/// The file header of a Windows program or DLL. The optional header and the section table follow it.
pub(crate) struct PeHeader {
    /// The number of the processor architecture, such as 0x8664.
    pub machine: u16,
    /// The offset of the optional header, which every program and DLL has despite its name.
    optional_offset: u64,
    optional_len: u64,
    section_count: u64,
}

/// The range of addresses that one of a file's tables has, such as its imports.
#[derive(Clone, Copy)]
pub(crate) struct Directory {
    pub address: u64,
    pub len: u64,
}

/// The list of a file's tables, at the end of the optional header.
pub(crate) struct Directories(Vec<ImageDataDirectory>);

/// What a file imports from one DLL, as addresses.
pub(crate) struct ImportTable {
    /// The address of the DLL's name.
    pub library: u64,
    /// The address of the list of symbols.
    pub symbols: u64,
}

impl PeHeader {
    /// Reads the header of a file that starts with `MZ`. A DOS program or mere text has none.
    pub fn read(file: Region) -> Result<Option<Self>, ReadError> {
        let Ok(dos) = file.read_record::<pe::ImageDosHeader>(0, "the DOS header") else { return Ok(None) };
        let signature = u64::from(dos.e_lfanew.get(Le));
        if signature + 4 > file.len || file.read_record::<[u8; 4]>(signature, HEADER)? != *b"PE\0\0" {
            return Ok(None);
        }
        let header: ImageFileHeader = file.read_record(signature + 4, HEADER)?;
        Ok(Some(Self {
            machine: header.machine.get(Le).0,
            optional_offset: signature + 4 + size_of_val(&header) as u64,
            optional_len: header.size_of_optional_header.get(Le).into(),
            section_count: header.number_of_sections.get(Le).into(),
        }))
    }

    /// Reads the address at which the file starts to run.
    pub fn read_entry_point(&self, file: Region) -> Result<u64, ReadError> {
        const ENTRY_POINT_OFFSET: u64 = 16;
        Ok(file.read_record::<U32<Le>>(self.optional_offset + ENTRY_POINT_OFFSET, HEADER)?.get(Le).into())
    }

    /// Reads as many directories as the header counts, which are those that the loader goes by.
    pub fn read_directories(&self, file: Region) -> Result<Directories, ReadError> {
        // The count comes just before the directories, of which sixteen are defined.
        let start = self.find_directories(file)?;
        let count = file.read_record::<U32<Le>>(start - 4, HEADER)?.get(Le).min(16);
        file.read_table(start, count.into(), HEADER).map(Directories)
    }

    /// Reads the directory of imports if the optional header has room for it, whatever count the header gives.
    pub(super) fn read_import_directory(&self, file: Region) -> Result<Option<Directory>, ReadError> {
        const INDEX: usize = pe::IMAGE_DIRECTORY_ENTRY_IMPORT;
        let headers = file.checked_part(0, self.optional_offset + self.optional_len, HEADER)?;
        let directories = headers.read_table(self.find_directories(headers)?, INDEX as u64 + 1, HEADER)?;
        Ok(Directories(directories).get(INDEX))
    }

    /// Finds the offset of the directories. They follow the fixed part of the optional header, which has two sizes.
    fn find_directories(&self, file: Region) -> Result<u64, ReadError> {
        let fixed_len = match file.read_record::<U16<Le>>(self.optional_offset, HEADER)?.get(Le) {
            pe::IMAGE_NT_OPTIONAL_HDR32_MAGIC => size_of::<pe::ImageOptionalHeader32>(),
            _ => size_of::<pe::ImageOptionalHeader64>(),
        };
        Ok(self.optional_offset + fixed_len as u64)
    }

    pub fn read_sections(&self, file: Region) -> Result<Vec<ImageSectionHeader>, ReadError> {
        file.checked_part(self.optional_offset, self.optional_len, HEADER)?;
        file.read_table(self.optional_offset + self.optional_len, self.section_count, "the section table")
    }

    /// Returns the offset at which the section table, the last of the headers, ends.
    pub fn end_of_headers(&self) -> u64 {
        self.optional_offset + self.optional_len + self.section_count * size_of::<ImageSectionHeader>() as u64
    }
}

impl Directories {
    /// Returns the directory with an index such as `IMAGE_DIRECTORY_ENTRY_IMPORT`, if the file has that table.
    pub fn get(&self, index: usize) -> Option<Directory> {
        let entry = self.0.get(index).filter(|entry| entry.virtual_address.get(Le) != 0)?;
        Some(Directory { address: entry.virtual_address.get(Le).into(), len: entry.size.get(Le).into() })
    }
}

impl<'a> MappedFile<'a> {
    /// Maps the sections of a Windows program or DLL.
    pub fn of_pe(bytes: Region<'a>, sections: &[ImageSectionHeader]) -> Self {
        let segment_of = |section: &ImageSectionHeader| Segment {
            address: section.virtual_address.get(Le).into(),
            offset: section.pointer_to_raw_data.get(Le).into(),
            len: section.size_of_raw_data.get(Le).into(),
        };
        Self { bytes, segments: sections.iter().map(segment_of).collect() }
    }
}

/// Reads the import directory, which lists the DLLs that are loaded together with the file.
pub(crate) fn read_import_tables(
    file: &MappedFile,
    directory: Directory,
) -> Result<Vec<ImportTable>, ReadError> {
    let entries = file
        .table_until(directory.address, "imports", |entry: &ImageImportDescriptor| entry.name.get(Le) == 0)?;
    let convert = |entry: &ImageImportDescriptor| {
        // Some linkers write only the second list, which the loader overwrites with addresses.
        let symbols = match entry.original_first_thunk.get(Le) {
            0 => entry.first_thunk.get(Le),
            address => address,
        };
        ImportTable { library: entry.name.get(Le).into(), symbols: symbols.into() }
    };
    Ok(entries.iter().map(convert).collect())
}
