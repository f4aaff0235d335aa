//! Reads what Windows's loader reads of a program or DLL: its imports, its exports and its manifest.

use std::collections::BTreeMap;

use object::{LittleEndian as Le, U16, U32, U64, pe};

use super::architecture::{ARCHITECTURES, Architecture};
use super::environment::text_of;
use super::failure::Flaw;
use super::{files, limits, zero_tail};
use crate::binary::{
    Directories, Directory, ImportTable, MappedFile, PeHeader, Region, read_import_tables, string_at,
};

// These name the tables in an error.
const IMPORTS: &str = "imports";
const EXPORTS: &str = "exports";
const RESOURCES: &str = "resources";

/// The symbols that a DLL exports. Each is a key under its name and under its number, such as `#7`. The value is the
/// target of a symbol that is forwarded to another DLL, such as `NTDLL.RtlAllocateHeap`.
type Exports = BTreeMap<String, Option<String>>;

/// What a loader needs to know of a Windows program or DLL.
pub(super) struct Pe {
    pub architecture: &'static Architecture,
    pub imports: Vec<Imports>,
    pub exports: Exports,
    /// The names of the side-by-side assemblies that its manifest depends on.
    pub assemblies: Vec<String>,
    /// The contents of the `.apiset` section, which only `apisetschema.dll` has.
    pub api_sets: Vec<u8>,
}

/// What a file imports from one DLL.
#[derive(Clone)]
pub(super) struct Imports {
    pub library: String,
    pub symbols: Vec<String>,
    /// The DLL is loaded at the first call into it, and not with the file.
    pub is_delayed: bool,
}

impl Pe {
    pub fn read(bytes: Region) -> Result<Self, Flaw> {
        let damaged_header = || Flaw::damaged("header");
        let header = PeHeader::read(bytes).ok().flatten().ok_or_else(damaged_header)?;
        let architecture =
            ARCHITECTURES.iter().find(|architecture| architecture.pe_machine == header.machine);
        let architecture =
            architecture.ok_or_else(|| Flaw::OtherArchitecture(format!("machine {:#x}", header.machine)))?;
        let directories = header.read_directories(bytes).map_err(|_| damaged_header())?;
        let entry_point = header.read_entry_point(bytes).map_err(|_| damaged_header())?;
        let sections = header.read_sections(bytes).map_err(|_| Flaw::damaged("sections"))?;
        zero_tail::require_data_from(bytes, header.end_of_headers(), "code")?;
        let file = MappedFile::of_pe(bytes, &sections);
        files::check_length(&file)?;
        let api_sets = match sections.iter().rfind(|section| section.raw_name() == b".apiset") {
            Some(section) => {
                file.read(widen(section.virtual_address), widen(section.size_of_raw_data), "API sets")?
            }
            None => Vec::new(),
        };
        zero_tail::check_pe(&file, entry_point, &directories)?;

        let exports = directories.get(pe::IMAGE_DIRECTORY_ENTRY_EXPORT);
        let resources = directories.get(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE);
        let manifest = resources.and_then(|resources| read_manifest(&file, resources.address));
        Ok(Self {
            architecture,
            imports: read_imports(&file, &directories, architecture.is_64)?,
            exports: exports.map(|directory| read_exports(&file, directory)).transpose()?.unwrap_or_default(),
            assemblies: dependent_assemblies(&manifest.unwrap_or_default()),
            api_sets,
        })
    }
}

fn widen(number: U32<Le>) -> u64 {
    number.get(Le).into()
}

fn read_imports(file: &MappedFile, directories: &Directories, is_64: bool) -> Result<Vec<Imports>, Flaw> {
    let plain = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT);
    let plain = plain.map(|directory| read_import_tables(file, directory)).transpose()?.unwrap_or_default();
    let delayed = directories.get(pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT);
    let delayed = delayed.map(|directory| read_delayed_import_tables(file, directory)).unwrap_or_default();
    if plain.len() + delayed.len() > limits::FILES {
        return Err(Flaw::over_limit(limits::FILES, "libraries"));
    }
    let mut names = NameCounter::default();
    let mut read = |table: &ImportTable| -> Result<Imports, Flaw> {
        let symbols = read_imported_symbols(file, table.symbols, is_64, &mut names)?;
        Ok(Imports { library: text_of(&file.name(table.library, IMPORTS)?), symbols, is_delayed: false })
    };
    let mut imports = plain.iter().map(&mut read).collect::<Result<Vec<_>, _>>()?;
    for table in &delayed {
        match read(table) {
            // The loader does not read the delayed imports, so damage in them cannot stop a start.
            Err(Flaw::Damaged(_)) => break,
            from_dll => imports.push(Imports { is_delayed: true, ..from_dll? }),
        }
    }
    Ok(imports)
}

/// Reads the list of DLLs that are loaded at the first call into them. The program's own code reads that list, and not
/// the loader, so damage in it cannot stop a start.
fn read_delayed_import_tables(file: &MappedFile, directory: Directory) -> Vec<ImportTable> {
    let is_end = |entry: &pe::ImageDelayloadDescriptor| widen(entry.dll_name_rva) == 0;
    let entries = file.table_until(directory.address, IMPORTS, is_end).unwrap_or_default();
    // Without the lowest bit of its attributes, an entry has absolute addresses, as Visual C++ 6 wrote them.
    let relative = entries.iter().filter(|entry| widen(entry.attributes) & 1 != 0);
    relative
        .map(|entry| ImportTable {
            library: widen(entry.dll_name_rva),
            symbols: widen(entry.import_name_table_rva),
        })
        .collect()
}

/// Reads the list of symbols that a file imports from one DLL. Each entry is the address of a name, or a number with
/// the highest bit set.
fn read_imported_symbols(
    file: &MappedFile,
    address: u64,
    is_64: bool,
    names: &mut NameCounter,
) -> Result<Vec<String>, Flaw> {
    let (entries, highest_bit): (Vec<u64>, u64) = if is_64 {
        let entries = file.table_until(address, IMPORTS, |entry: &U64<Le>| entry.get(Le) == 0)?;
        (entries.iter().map(|entry| entry.get(Le)).collect(), 1 << 63)
    } else {
        let entries = file.table_until(address, IMPORTS, |entry| widen(*entry) == 0)?;
        (entries.into_iter().map(widen).collect(), 1 << 31)
    };
    let read_symbol = |entry: u64| match entry & highest_bit {
        // A hint of two bytes comes before the name.
        0 => names.keep(&file.name(entry + 2, IMPORTS)?),
        _ => names.keep(format!("#{}", entry & 0xffff).as_bytes()),
    };
    entries.into_iter().map(read_symbol).collect()
}

fn read_exports(file: &MappedFile, directory: Directory) -> Result<Exports, Flaw> {
    let header: pe::ImageExportDirectory = file.record(directory.address, EXPORTS)?;
    // Linkers put the names inside the directory, so one read serves for all of them.
    let contents = file.read(directory.address, directory.len, EXPORTS).unwrap_or_default();
    let read_name = |address: u64| -> Result<Vec<u8>, Flaw> {
        match address.checked_sub(directory.address).and_then(|offset| string_at(&contents, offset)) {
            Some(name) => Ok(limits::check_name(name)?.to_vec()),
            None => Ok(file.name(address, EXPORTS)?),
        }
    };
    let addresses: Vec<U32<Le>> =
        file.table(widen(header.address_of_functions), widen(header.number_of_functions), EXPORTS)?;
    let name_count = widen(header.number_of_names);
    let name_addresses: Vec<U32<Le>> = file.table(widen(header.address_of_names), name_count, EXPORTS)?;
    let indexes: Vec<U16<Le>> = file.table(widen(header.address_of_name_ordinals), name_count, EXPORTS)?;

    let mut names = NameCounter::default();
    let mut exports = Exports::new();
    let mut add = |symbol: &[u8], address: u64| -> Result<(), Flaw> {
        if address != 0 {
            // An address inside the directory is not that of code, but of the name that the symbol is forwarded to.
            let is_forwarded = (directory.address..directory.address + directory.len).contains(&address);
            let target = if is_forwarded { Some(names.keep(&read_name(address)?)?) } else { None };
            exports.insert(names.keep(symbol)?, target);
        }
        Ok(())
    };
    for (number, address) in (widen(header.base)..).zip(&addresses) {
        add(format!("#{number}").as_bytes(), widen(*address))?;
    }
    for (name_address, index) in name_addresses.into_iter().zip(indexes) {
        let address = addresses.get(usize::from(index.get(Le))).ok_or_else(|| Flaw::damaged(EXPORTS))?;
        add(&read_name(widen(name_address))?, widen(*address))?;
    }
    Ok(exports)
}

/// Counts the names that are copied out of one table, to hold them within the limits. The file's size does not bound
/// them, since many entries can point at the same bytes.
#[derive(Default)]
struct NameCounter {
    count: usize,
    bytes: u64,
}

impl NameCounter {
    /// Returns a copy of the name as text, or fails if the names so far exceed a limit.
    fn keep(&mut self, name: &[u8]) -> Result<String, Flaw> {
        self.count += 1;
        self.bytes += name.len() as u64;
        if self.count > limits::PE_SYMBOLS {
            return Err(Flaw::over_limit(limits::PE_SYMBOLS, "symbols"));
        }
        limits::check_table_len(self.bytes)?;
        Ok(text_of(name))
    }
}

/// Reads the first manifest among the resources at `root`. They are a tree with three levels: type, name and language.
fn read_manifest(file: &MappedFile, root: u64) -> Option<Vec<u8>> {
    const MANIFEST_TYPE: u64 = 24;
    let of_type = find_resource(file, root, root, Some(MANIFEST_TYPE))?;
    let of_name = find_resource(file, root, of_type, None)?;
    let of_language = find_resource(file, root, of_name, None)?;
    let [address, len]: [U32<Le>; 2] = file.record(of_language, RESOURCES).ok()?;
    file.read(widen(address), widen(len), RESOURCES).ok()
}

/// Returns the address of a node's child in the tree of resources: the child with the `wanted` id, or the first child
/// if no id is given.
fn find_resource(file: &MappedFile, root: u64, node: u64, wanted: Option<u64>) -> Option<u64> {
    let header: pe::ImageResourceDirectory = file.record(node, RESOURCES).ok()?;
    let count =
        u64::from(header.number_of_named_entries.get(Le)) + u64::from(header.number_of_id_entries.get(Le));
    let children: Vec<[U32<Le>; 2]> =
        file.table(node + size_of_val(&header) as u64, count, RESOURCES).ok()?;
    let [_, offset] =
        children.into_iter().find(|[id, _]| wanted.is_none_or(|wanted| widen(*id) == wanted))?;
    // The highest bit says only whether the child has children.
    Some(root + (widen(offset) & 0x7fff_ffff))
}

/// Lists the assemblies that a manifest depends on. It names each as in this sample:
///
/// ```xml
/// <dependentAssembly><assemblyIdentity type="win32" name="Microsoft.VC90.CRT"/></dependentAssembly>
/// ```
fn dependent_assemblies(manifest: &[u8]) -> Vec<String> {
    use quick_xml::events::Event;
    let mut xml = quick_xml::Reader::from_reader(manifest);
    let mut names = Vec::new();
    let mut follows_dependent_assembly_tag = false;
    // Each assembly adds at least one folder to a search, so the limit on folders applies.
    while names.len() < limits::FOLDERS {
        match xml.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                if follows_dependent_assembly_tag && let Ok(Some(name)) = tag.try_get_attribute("name") {
                    names.push(name.value.to_string());
                }
                follows_dependent_assembly_tag = tag.local_name().as_ref() == "dependentAssembly";
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    names
}
