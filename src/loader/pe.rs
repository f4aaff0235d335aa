//! Reads the imports, exports and manifest of a Windows program or DLL.

use std::collections::BTreeMap;

use object::pe::{self, ImageDataDirectory, ImageFileHeader, ImageSectionHeader};
use object::{LittleEndian as Le, U16, U32, U64};

use super::environment::text_of;
use super::limits;
use super::machine::{MACHINES, Machine};
use super::problem::Flaw;
use super::reader::{self, Reader, Result, Segment};
use super::zero_tail;

pub(super) struct Pe {
    pub machine: &'static Machine,
    pub imports: Vec<Imports>,
    /// By name and by `#number`, each with the `LIBRARY.symbol` that it is forwarded to.
    pub exports: BTreeMap<String, Option<String>>,
    /// The side-by-side assemblies that its manifest depends on.
    pub assemblies: Vec<String>,
    /// Only `apisetschema.dll` has this section.
    pub api_sets: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Imports {
    pub library: String,
    pub symbols: Vec<String>,
    pub delayed: bool,
}

impl Pe {
    pub fn read(mut file: Reader) -> Result<Self> {
        const PART: &str = "header";
        let at = u64::from(file.at_offset::<pe::ImageDosHeader>(0, 1, PART)?[0].e_lfanew.get(Le));
        if file.at_offset::<u8>(at, 4, PART)? != b"PE\0\0" {
            return Err(Flaw::damaged(PART));
        }
        let header: ImageFileHeader = file.at_offset(at + 4, 1, PART)?[0];
        let number = header.machine.get(Le).0;
        let machine = MACHINES.iter().find(|known| known.pe == Some(number));
        let machine = machine.ok_or_else(|| Flaw::OtherMachine(format!("machine {number:#x}")))?;
        let at = at + 4 + size_of::<ImageFileHeader>() as u64;
        let fixed = match machine.is_64 {
            true => size_of::<pe::ImageOptionalHeader64>() as u64,
            false => size_of::<pe::ImageOptionalHeader32>() as u64,
        };
        // The fixed part of the optional header ends with the number of directories.
        let count = file.at_offset::<U32<Le>>(at + fixed - 4, 1, PART)?[0].get(Le).min(16);
        let directories: Vec<ImageDataDirectory> = file.at_offset(at + fixed, count.into(), PART)?.to_vec();
        let entry_point = wide(file.at_offset(at + 16, 1, PART)?[0]);
        let at = at + u64::from(header.size_of_optional_header.get(Le));
        let sections: Vec<ImageSectionHeader> =
            file.at_offset(at, header.number_of_sections.get(Le).into(), "sections")?.to_vec();
        if file.is_zero_from(at + size_of_val(&sections[..]) as u64) {
            return Err(Flaw::ZeroFilled { part: "code" });
        }
        let mut api_sets = Vec::new();
        for section in sections {
            let (offset, len) = (wide(section.pointer_to_raw_data), wide(section.size_of_raw_data));
            file.map(Segment { address: wide(section.virtual_address), offset, len })?;
            if section.raw_name() == b".apiset" {
                api_sets = file.at_offset(offset, len, "API sets")?.to_vec();
            }
        }
        let directory = |index: usize| {
            let range = directories.get(index).map(|entry| (wide(entry.virtual_address), wide(entry.size)));
            range.filter(|(address, _)| *address != 0)
        };
        zero_tail::check_pe(&file, entry_point, directory)?;
        let address = |index| directory(index).map(|(address, _)| address);
        let (imports, delayed) = (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT);
        let exports = directory(pe::IMAGE_DIRECTORY_ENTRY_EXPORT).map(|range| read_exports(&file, range));
        let manifest =
            address(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE).and_then(|root| read_manifest(&file, root));
        Ok(Self {
            machine,
            imports: read_imports(&file, address(imports), address(delayed), machine.is_64)?,
            exports: exports.transpose()?.unwrap_or_default(),
            assemblies: manifest.map(dependent_assemblies).unwrap_or_default(),
            api_sets,
        })
    }
}

fn wide(number: U32<Le>) -> u64 {
    number.get(Le).into()
}

fn read_imports(
    file: &Reader,
    plain: Option<u64>,
    delayed: Option<u64>,
    is_64: bool,
) -> Result<Vec<Imports>> {
    const PART: &str = "imports";
    let mut lists = Vec::new();
    if let Some(address) = plain {
        for entry in file.until(address, PART, |entry: &pe::ImageImportDescriptor| wide(entry.name) == 0)? {
            // Some linkers write only the table that the loader overwrites.
            let names = Some(wide(entry.original_first_thunk)).filter(|address| *address != 0);
            lists.push((wide(entry.name), names.unwrap_or(wide(entry.first_thunk)), false));
        }
    }
    if let Some(address) = delayed {
        let is_end = |entry: &pe::ImageDelayloadDescriptor| wide(entry.dll_name_rva) == 0;
        // The loader does not read this table, so damage in it cannot stop a start.
        for entry in file.until(address, PART, is_end).unwrap_or_default() {
            // Without this bit the addresses are absolute, as Visual C++ 6 wrote them.
            if wide(entry.attributes) & 1 != 0 {
                lists.push((wide(entry.dll_name_rva), wide(entry.import_name_table_rva), true));
            }
        }
    }
    if lists.len() > limits::FILES {
        return Err(Flaw::over(limits::FILES, "libraries"));
    }
    let mut names = Names::default();
    let mut read = |library, list, delayed| -> Result<Imports> {
        let (thunks, by_number): (Vec<u64>, u64) = if is_64 {
            let thunks = file.until(list, PART, |thunk: &U64<Le>| thunk.get(Le) == 0)?;
            (thunks.iter().map(|thunk| thunk.get(Le)).collect(), 1 << 63)
        } else {
            (file.until(list, PART, |thunk| wide(*thunk) == 0)?.iter().copied().map(wide).collect(), 1 << 31)
        };
        let symbols = thunks.into_iter().map(|thunk| match thunk & by_number {
            // A hint of two bytes comes before the name.
            0 => names.keep(file.name(thunk + 2, PART)?),
            _ => names.keep(format!("#{}", thunk & 0xffff).as_bytes()),
        });
        let symbols = symbols.collect::<Result<_>>()?;
        Ok(Imports { library: text_of(file.name(library, PART)?), symbols, delayed })
    };
    let mut imports = Vec::new();
    for (library, list, delayed) in lists {
        match read(library, list, delayed) {
            Err(Flaw::Damaged(_)) if delayed => break,
            dll => imports.push(dll?),
        }
    }
    Ok(imports)
}

fn read_exports(file: &Reader, (start, len): (u64, u64)) -> Result<BTreeMap<String, Option<String>>> {
    const PART: &str = "exports";
    let header: pe::ImageExportDirectory = file.record(start, PART)?;
    // Linkers put the names inside the directory, so one read serves for all of them.
    let directory: &[u8] = file.table(start, len, PART).unwrap_or_default();
    let name = |address: u64| match address.checked_sub(start).and_then(|at| reader::string(directory, at)) {
        Some(name) => reader::short(name),
        None => file.name(address, PART),
    };
    let addresses: &[U32<Le>] =
        file.table(wide(header.address_of_functions), wide(header.number_of_functions), PART)?;
    let count = wide(header.number_of_names);
    let name_addresses: &[U32<Le>] = file.table(wide(header.address_of_names), count, PART)?;
    let indexes: &[U16<Le>] = file.table(wide(header.address_of_name_ordinals), count, PART)?;

    let mut names = Names::default();
    let mut exports = BTreeMap::new();
    let mut add = |symbol: &[u8], address: u64| -> Result<()> {
        if address != 0 {
            let forwarded = (start..start + len).contains(&address).then(|| names.keep(name(address)?));
            exports.insert(names.keep(symbol)?, forwarded.transpose()?);
        }
        Ok(())
    };
    for (number, address) in (wide(header.base)..).zip(addresses) {
        add(format!("#{number}").as_bytes(), wide(*address))?;
    }
    for (at, index) in name_addresses.iter().zip(indexes) {
        let address = addresses.get(usize::from(index.get(Le))).ok_or_else(|| Flaw::damaged(PART))?;
        add(name(wide(*at))?, wide(*address))?;
    }
    Ok(exports)
}

/// Counts the names that are kept, since many entries can point at the same bytes.
#[derive(Default)]
struct Names {
    count: usize,
    bytes: u64,
}

impl Names {
    fn keep(&mut self, name: &[u8]) -> Result<String> {
        self.count += 1;
        self.bytes += name.len() as u64;
        if self.count > limits::PE_SYMBOLS {
            return Err(Flaw::over(limits::PE_SYMBOLS, "symbols"));
        }
        reader::within_limit(self.bytes).map(|()| text_of(name))
    }
}

/// Resources are a tree of type, name and language.
fn read_manifest(file: &Reader, root: u64) -> Option<&[u8]> {
    const PART: &str = "resources";
    const MANIFEST: u64 = 24;
    let child = |folder: u64, id: Option<u64>| {
        let header: pe::ImageResourceDirectory = file.record(folder, PART).ok()?;
        let counts = [header.number_of_named_entries, header.number_of_id_entries];
        let count = counts.iter().map(|count| u64::from(count.get(Le))).sum();
        let entries: &[[U32<Le>; 2]] = file.table(folder + size_of_val(&header) as u64, count, PART).ok()?;
        let [_, offset] = entries.iter().find(|[own, _]| id.is_none_or(|id| wide(*own) == id))?;
        Some(root + (wide(*offset) & 0x7fff_ffff))
    };
    let leaf = child(child(child(root, Some(MANIFEST))?, None)?, None)?;
    let [address, len]: [U32<Le>; 2] = file.record(leaf, PART).ok()?;
    file.table(wide(address), wide(len), PART).ok()
}

fn dependent_assemblies(manifest: &[u8]) -> Vec<String> {
    use quick_xml::events::Event;
    let mut xml = quick_xml::Reader::from_reader(manifest);
    let mut names = Vec::new();
    let mut is_dependency = false;
    while names.len() < limits::FOLDERS {
        match xml.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                if is_dependency && let Ok(Some(name)) = tag.try_get_attribute("name") {
                    names.push(name.value.to_string());
                }
                is_dependency = tag.local_name().as_ref() == "dependentAssembly";
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    names
}
