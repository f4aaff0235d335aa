//! Reads what a loader reads of an ELF file: the program headers and the dynamic section. Section headers may be
//! stripped or stale, so they are not used.

use object::{LittleEndian as Le, U32, elf};

use super::architecture::{ARCHITECTURES, Architecture, name_other_architecture};
use super::failure::Flaw;
use super::symbols::Symbols;
use super::{elf_tables, files, limits, zero_tail};
use crate::binary::{
    DynamicSection, ElfHeader, Linkage, MappedFile, ProgramHeader, Region, Segment, string_at,
};

/// What a loader needs to know of an ELF program or shared library.
pub(super) struct Elf {
    pub architecture: &'static Architecture,
    /// The path of the dynamic loader that starts it.
    pub interpreter: Option<Vec<u8>>,
    /// It is linked as a program, whether at a fixed address or not.
    pub is_program: bool,
    /// It can be loaded at one address only.
    pub is_fixed: bool,
    /// It has a dynamic section, which a statically linked program may lack.
    pub is_dynamic: bool,
    /// A segment is mapped as executable. A library of nothing but data has none.
    pub has_code: bool,
    /// The segments that are loaded, in the order of their addresses.
    segments: Vec<Segment>,
    /// glibc accepts the versions and the ABI in its header. The kernel and musl do not look at them.
    pub is_for_linux: bool,
    pub soname: Option<Vec<u8>>,
    /// The libraries that it names, in the order in which they are loaded.
    pub libraries: Vec<(Vec<u8>, Linkage)>,
    /// Its RPATH, unless it also has a RUNPATH, which cancels the RPATH.
    pub rpath: Option<Vec<u8>>,
    pub runpath: Option<Vec<u8>>,
    /// It asks for its functions to be looked up as it loads (`-z now`).
    pub binds_now: bool,
    /// It asks for its libraries not to be taken from the default folders (`-z nodefaultlib`).
    pub skips_default_folders: bool,
    /// It asks not to be opened at run time (`-z nodlopen`).
    pub refuses_dlopen: bool,
    pub needs_executable_stack: bool,
    /// How many bytes of its thread-local variables must lie in the block that each thread starts with.
    pub static_tls: u64,
    /// The level of processor that it says it needs, such as `x86-64-v3`.
    pub needed_level: Option<&'static str>,
    /// It names a library that audits the loader, and that can redirect its searches.
    pub is_audited: bool,
    pub symbols: Symbols,
}

impl Elf {
    pub fn read(bytes: Region) -> Result<Self, Flaw> {
        let header = ElfHeader::read(bytes).map_err(|_| Flaw::damaged("header"))?;
        let architecture = find_architecture(&header)?;
        let program_headers = read_program_headers(bytes, &header)?;
        let of_kind = |kind| program_headers.iter().filter(move |program_header| program_header.kind == kind);
        let file = MappedFile::of_elf(bytes, &program_headers);
        files::check_length(&file)?;

        let dynamic = DynamicSection::read(&file, &header, &program_headers)?;
        let is_dynamic = dynamic.is_some();
        let dynamic = dynamic.unwrap_or_default();
        zero_tail::check_elf(&file, &header, &program_headers, &dynamic)?;
        let symbols = elf_tables::read_symbols(&file, &dynamic, architecture)?;
        let libraries = read_libraries(&file, &dynamic)?;
        let runpath = read_text_tag(&dynamic, elf::DT_RUNPATH, &symbols.strings)?;
        Ok(Self {
            architecture,
            interpreter: of_kind(elf::PT_INTERP)
                .next()
                .map(|path| read_interpreter(bytes, path.segment))
                .transpose()?,
            is_program: header.file_type == elf::ET_EXEC || dynamic.has_flag_1(elf::DF_1_PIE),
            is_fixed: header.file_type == elf::ET_EXEC,
            is_dynamic,
            has_code: of_kind(elf::PT_LOAD).any(|loaded| loaded.is_executable),
            is_for_linux: is_for_linux(&header),
            soname: read_text_tag(&dynamic, elf::DT_SONAME, &symbols.strings)?,
            libraries,
            rpath: read_text_tag(&dynamic, elf::DT_RPATH, &symbols.strings)?.filter(|_| runpath.is_none()),
            runpath,
            binds_now: dynamic.binds_now(),
            skips_default_folders: dynamic.has_flag_1(elf::DF_1_NODEFLIB),
            refuses_dlopen: dynamic.has_flag_1(elf::DF_1_NOOPEN),
            // Without a `PT_GNU_STACK` header the architecture's default applies, which is executable except on
            // aarch64.
            needs_executable_stack: of_kind(elf::PT_GNU_STACK)
                .next_back()
                .map_or(architecture.name != "aarch64", |stack| stack.is_executable),
            static_tls: of_kind(elf::PT_TLS)
                .next()
                .filter(|_| symbols.uses_static_tls)
                .map_or(0, |tls| tls.memory_len),
            needed_level: of_kind(elf::PT_GNU_PROPERTY)
                .next()
                .filter(|_| architecture.name == "x86_64")
                .and_then(|note| read_needed_level(bytes, note.segment)),
            is_audited: dynamic.get(elf::DT_AUDIT).or(dynamic.get(elf::DT_DEPAUDIT)).is_some(),
            segments: file.segments,
            symbols,
        })
    }

    /// Tells whether glibc can map the file on a machine with pages of this size. By its `elf/dl-load.c` and
    /// `elf/dl-map-segments.h`, each segment's address and offset must lie at the same place within a page,
    /// and the last segment must not share a page with the first.
    pub fn suits_pages_of(&self, page_size: u64) -> bool {
        let is_aligned = |segment: &Segment| segment.address % page_size == segment.offset % page_size;
        let ends_overlap = matches!(&self.segments[..], [first, .., last]
            if last.address / page_size < first.address.saturating_add(first.len).div_ceil(page_size));
        self.segments.iter().all(is_aligned) && !ends_overlap
    }
}

/// Finds the architecture that the file is built for. All that are modelled are little-endian.
fn find_architecture(header: &ElfHeader) -> Result<&'static Architecture, Flaw> {
    if ![elf::ELFDATA2LSB, elf::ELFDATA2MSB].contains(&header.ident.data) {
        return Err(Flaw::damaged("header"));
    }
    let is_built_for = |architecture: &&Architecture| {
        let class = if architecture.is_64 { elf::ELFCLASS64 } else { elf::ELFCLASS32 };
        (header.machine, header.ident.class, header.ident.data)
            == (architecture.elf_machine, class, elf::ELFDATA2LSB)
    };
    let other = || {
        Flaw::OtherArchitecture(name_other_architecture(
            header.machine,
            header.ident.class == elf::ELFCLASS64,
        ))
    };
    ARCHITECTURES.iter().find(is_built_for).ok_or_else(other)
}

/// Tells whether glibc accepts the header's versions, its ABI, which must be System V's or GNU's, and its padding.
fn is_for_linux(header: &ElfHeader) -> bool {
    let ident = &header.ident;
    let has_known_abi =
        matches!((ident.os_abi, ident.abi_version), (elf::ELFOSABI_SYSV, 0) | (elf::ELFOSABI_GNU, 0..=3));
    header.version == 1 && ident.version == elf::EV_CURRENT && has_known_abi && ident.padding == [0; 7]
}

/// Reads the program headers, and fails unless they describe something that can be loaded.
fn read_program_headers(bytes: Region, header: &ElfHeader) -> Result<Vec<ProgramHeader>, Flaw> {
    if ![elf::ET_DYN, elf::ET_EXEC].contains(&header.file_type) {
        return Err(Flaw::Refused("is neither a program nor a shared library"));
    }
    let entry_len = if header.is_64 {
        size_of::<elf::ProgramHeader64<Le>>()
    } else {
        size_of::<elf::ProgramHeader32<Le>>()
    };
    if header.program_table.entry_len != entry_len as u64 {
        return Err(Flaw::damaged("header"));
    }
    match header.read_program_headers(bytes) {
        Ok(headers) if headers.iter().any(|header| header.kind == elf::PT_LOAD) => Ok(headers),
        _ => Err(Flaw::damaged("program headers")),
    }
}

/// Reads the path of the dynamic loader. The kernel reads it from the file, before anything is mapped.
fn read_interpreter(bytes: Region, segment: Segment) -> Result<Vec<u8>, Flaw> {
    let contents = bytes.read_table::<u8>(segment.offset, segment.len, "interpreter")?;
    let path = string_at(&contents, 0).ok_or_else(|| Flaw::damaged("interpreter"))?;
    Ok(limits::check_name(path)?.to_vec())
}

fn read_libraries(file: &MappedFile, dynamic: &DynamicSection) -> Result<Vec<(Vec<u8>, Linkage)>, Flaw> {
    if dynamic.libraries().count() > limits::FILES {
        return Err(Flaw::over_limit(limits::FILES, "libraries"));
    }
    dynamic.libraries().map(|(address, linkage)| Ok((file.name(address, "names")?, linkage))).collect()
}

/// Returns the text of a tag whose value is an offset into `strings`, if the file has that tag.
fn read_text_tag(
    dynamic: &DynamicSection,
    tag: elf::DynamicTag,
    strings: &[u8],
) -> Result<Option<Vec<u8>>, Flaw> {
    let Some(offset) = dynamic.get(tag) else { return Ok(None) };
    let text = string_at(strings, offset).ok_or_else(|| Flaw::damaged("names"))?;
    if text.len() > limits::SEARCH_PATH_BYTES {
        return Err(Flaw::over_limit(limits::SEARCH_PATH_BYTES, "bytes in a tag"));
    }
    Ok(Some(text.to_vec()))
}

/// Reads the level of processor from a note of properties. After the note's header of four words, each property is a
/// type, a size and data, padded to eight bytes.
fn read_needed_level(bytes: Region, note: Segment) -> Option<&'static str> {
    const GNU_PROPERTY_X86_ISA_1_NEEDED: u32 = 0xc000_8002;
    let words = bytes.read_table::<U32<Le>>(note.offset, note.len / 4, "notes").ok()?;
    let mut properties = words.get(4..)?;
    while let [kind, size, rest @ ..] = properties {
        if kind.get(Le) == GNU_PROPERTY_X86_ISA_1_NEEDED {
            let bits = rest.first()?.get(Le);
            let levels = [(8, "x86-64-v4"), (4, "x86-64-v3"), (2, "x86-64-v2")];
            return levels.into_iter().find(|(bit, _)| bits & bit != 0).map(|(_, level)| level);
        }
        let data_words = size.get(Le).div_ceil(8) as usize * 2;
        properties = rest.get(data_words..)?;
    }
    None
}
