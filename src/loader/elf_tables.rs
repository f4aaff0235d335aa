//! Reads the tables that an ELF file's dynamic section points to: its symbols, their hash table and their versions,
//! and the relocations that use them.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, Rel, Rela, Sym};
use object::{LittleEndian as Le, U16, U32};

use super::architecture::{Architecture, RelocationTypes};
use super::environment::text_of;
use super::failure::Flaw;
use super::limits;
use super::symbols::{Entry, HIDDEN, HashTable, Reference, Symbols, Usage, Version, system_v_chain};
use crate::binary::{DynamicSection, MappedFile, string_at};

// These name the tables in an error.
const HASH_TABLE: &str = "hash table";
const VERSIONS: &str = "versions";

pub(super) fn read_symbols(
    file: &MappedFile,
    dynamic: &DynamicSection,
    architecture: &Architecture,
) -> Result<Symbols, Flaw> {
    if architecture.is_64 {
        read_symbols_as::<FileHeader64<Le>>(file, dynamic, &architecture.relocations)
    } else {
        read_symbols_as::<FileHeader32<Le>>(file, dynamic, &architecture.relocations)
    }
}

fn read_symbols_as<H: FileHeader<Endian = Le>>(
    file: &MappedFile,
    dynamic: &DynamicSection,
    types: &RelocationTypes,
) -> Result<Symbols, Flaw> {
    /// The version number of a symbol that has no version.
    const UNVERSIONED: u16 = 1;
    let Some(strings) = dynamic.get(elf::DT_STRTAB) else { return Ok(Symbols::default()) };
    let strings = file.read(strings, dynamic.number(elf::DT_STRSZ), "names")?;
    let (hash_table, hashed_count) = match (dynamic.get(elf::DT_GNU_HASH), dynamic.get(elf::DT_HASH)) {
        (Some(address), _) => read_gnu_hash_table(file, address, size_of::<H::Word>() as u64)?,
        (None, Some(address)) => read_system_v_hash_table(file, address)?,
        (None, None) => (HashTable::None, 0),
    };
    let relocations = read_relocations::<H>(file, dynamic, types)?;
    // No tag gives the number of symbols, so read as many as the hash table covers or the relocations refer to.
    let count = relocations.iter().map(|(index, _)| u64::from(*index) + 1).fold(hashed_count, u64::max);
    let table: Vec<H::Sym> = file.table(dynamic.number(elf::DT_SYMTAB), count, "symbols")?;
    let version_numbers: Vec<U16<Le>> = match dynamic.get(elf::DT_VERSYM) {
        Some(address) => file.table(address, count, VERSIONS)?,
        None => Vec::new(),
    };
    let entries = table.iter().enumerate().map(|(index, symbol)| Entry {
        name: symbol.st_name(Le),
        version: version_numbers.get(index).map_or(UNVERSIONED, |number| number.get(Le)),
        is_exported: is_exported(symbol),
    });
    let mut versions =
        VersionReader { file, strings: &strings, count: 0, by_number: Vec::new(), defined: Vec::new() };
    versions.read_needed(dynamic.get(elf::DT_VERNEED))?;
    versions.read_defined(dynamic.get(elf::DT_VERDEF))?;
    let mut symbols = Symbols {
        entries: entries.collect(),
        hash_table,
        versions: versions.by_number,
        defined_versions: versions.defined,
        strings,
        ..Symbols::default()
    };
    add_references(&mut symbols, &table, relocations)?;
    Ok(symbols)
}

/// Tells whether other files can bind to the symbol.
fn is_exported(symbol: &impl Sym<Endian = Le>) -> bool {
    use elf::{STT_COMMON, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, STT_OBJECT, STT_TLS};
    !symbol.is_undefined(Le)
        && (symbol.st_value(Le).into() != 0 || symbol.is_absolute(Le) || symbol.st_type() == STT_TLS)
        && matches!(
            symbol.st_type(),
            STT_NOTYPE | STT_OBJECT | STT_FUNC | STT_COMMON | STT_TLS | STT_GNU_IFUNC
        )
        && matches!(symbol.st_bind(), elf::STB_GLOBAL | elf::STB_WEAK | elf::STB_GNU_UNIQUE)
        && matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED)
}

/// Records what the relocations need from other files, and whether they need static thread-local storage.
fn add_references(
    symbols: &mut Symbols,
    table: &[impl Sym<Endian = Le>],
    relocations: Vec<(u32, Usage)>,
) -> Result<(), Flaw> {
    // A symbol that is used in several ways counts as the greatest of them, in the order of `Usage`.
    let mut usages = vec![None; table.len()];
    for (index, usage) in relocations {
        usages[index as usize] = usages[index as usize].max(Some(usage));
    }
    let mut name_bytes = 0;
    for ((symbol, usage), index) in table.iter().zip(usages).zip(0..) {
        let Some(usage) = usage else { continue };
        // Symbol 0 stands for the file's own block of thread-local variables.
        symbols.uses_static_tls |= usage == Usage::StaticTls && (index == 0 || !symbol.is_undefined(Le));
        // A symbol that the file defines itself needs no lookup, unless it is only a copy of a library's variable.
        let usage = match usage {
            Usage::Copy => Usage::Copy,
            _ if !symbol.is_undefined(Le) || symbol.is_local() => continue,
            // An undefined function with an address has a stub in the program, which stands in for its address.
            _ if symbol.st_value(Le).into() != 0 => Usage::Call,
            usage => usage,
        };
        let name =
            string_at(&symbols.strings, symbol.st_name(Le).into()).ok_or_else(|| Flaw::damaged("symbols"))?;
        name_bytes += name.len() as u64;
        limits::check_table_len(name_bytes)?;
        symbols.references.push(Reference { entry: index, usage, is_weak: symbol.is_weak() });
    }
    Ok(())
}

fn read_hash_words(file: &MappedFile, address: u64, count: u64) -> Result<Vec<u32>, Flaw> {
    Ok(file.table::<U32<Le>>(address, count, HASH_TABLE)?.iter().map(|word| word.get(Le)).collect())
}

fn overfull_bucket() -> Flaw {
    Flaw::over_limit(limits::HASH_CHAIN, "symbols in a hash bucket")
}

/// Reads a `DT_GNU_HASH` table, and returns it with the number of symbols that it covers. The table has a header of
/// 16 bytes, a Bloom filter, the buckets and the chains. The lowest bit of a hash marks the end of its chain.
fn read_gnu_hash_table(file: &MappedFile, address: u64, word_len: u64) -> Result<(HashTable, u64), Flaw> {
    let [bucket_count, first, filter_words] =
        file.record::<[U32<Le>; 3]>(address, HASH_TABLE)?.map(|word| word.get(Le));
    let buckets_address = address.saturating_add(16 + u64::from(filter_words) * word_len);
    let buckets = read_hash_words(file, buckets_address, bucket_count.into())?;
    let chains_address = buckets_address.saturating_add(4 * u64::from(bucket_count));
    // The header does not give the total length of the chains, so find the chain that starts last and read to its end.
    let Some(last_start) = buckets.iter().copied().max().filter(|start| *start != 0) else {
        return Ok((HashTable::None, 0));
    };
    let before_last = u64::from(last_start.checked_sub(first).ok_or_else(|| Flaw::damaged(HASH_TABLE))?);
    let last_address = chains_address.saturating_add(4 * before_last);
    let ends_chain = |hash: &U32<Le>| hash.get(Le) & 1 != 0;
    // `table_until` leaves out the hash that ends the chain.
    let last_len = file.table_until(last_address, HASH_TABLE, ends_chain)?.len() as u64 + 1;
    let chains = read_hash_words(file, chains_address, before_last + last_len)?;
    if chains.split(|hash| hash & 1 != 0).any(|chain| chain.len() >= limits::HASH_CHAIN) {
        return Err(overfull_bucket());
    }
    let count = u64::from(first) + chains.len() as u64;
    Ok((HashTable::Gnu { buckets, first, chains }, count))
}

/// Reads a `DT_HASH` table, and returns it with the number of symbols that it covers.
fn read_system_v_hash_table(file: &MappedFile, address: u64) -> Result<(HashTable, u64), Flaw> {
    let [bucket_count, count] =
        file.record::<[U32<Le>; 2]>(address, HASH_TABLE)?.map(|word| u64::from(word.get(Le)));
    let buckets = read_hash_words(file, address.saturating_add(8), bucket_count)?;
    let chains = read_hash_words(file, address.saturating_add(8 + 4 * bucket_count), count)?;
    // Each symbol is in one chain, so chains that hold more than there are symbols must loop.
    let mut unchained = chains.len();
    for start in &buckets {
        let len = system_v_chain(*start as usize, &chains).take(unchained + 1).count();
        unchained = unchained.checked_sub(len).ok_or_else(|| Flaw::damaged(HASH_TABLE))?;
        if len > limits::HASH_CHAIN {
            return Err(overfull_bucket());
        }
    }
    Ok((HashTable::SystemV { buckets, chains }, count))
}

/// Lists the indexes of the symbols that relocations name, each with its use. A symbol that no relocation names is
/// never looked up, so it does not matter whether anything defines it.
fn read_relocations<H: FileHeader<Endian = Le>>(
    file: &MappedFile,
    dynamic: &DynamicSection,
    types: &RelocationTypes,
) -> Result<Vec<(u32, Usage)>, Flaw> {
    const PART: &str = "relocations";
    let mut named = Vec::new();
    // Relative relocations are skipped. They come first, are most of a table, and name no symbol.
    for (address_tag, len_tag, relative_count, has_addends) in [
        (elf::DT_RELA, elf::DT_RELASZ, dynamic.number(elf::DT_RELACOUNT), true),
        (elf::DT_REL, elf::DT_RELSZ, dynamic.number(elf::DT_RELCOUNT), false),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ, 0, dynamic.calls_have_addends()),
    ] {
        let Some(address) = dynamic.get(address_tag) else { continue };
        let entry_len = if has_addends { size_of::<H::Rela>() } else { size_of::<H::Rel>() } as u64;
        let address = address.saturating_add(relative_count.saturating_mul(entry_len));
        let count = (dynamic.number(len_tag) / entry_len).saturating_sub(relative_count);
        if has_addends {
            let is_mips64el = false;
            for entry in file.table::<H::Rela>(address, count, PART)? {
                let (symbol, relocation_type) =
                    (entry.r_sym(Le, is_mips64el), entry.r_type(Le, is_mips64el).0);
                named.extend(classify_relocation(types, symbol, relocation_type));
            }
        } else {
            for entry in file.table::<H::Rel>(address, count, PART)? {
                named.extend(classify_relocation(types, entry.r_sym(Le), entry.r_type(Le).0));
            }
        }
    }
    Ok(named)
}

/// Returns the index of the symbol that a relocation uses, and how it is used. Returns `None` if it uses no symbol.
fn classify_relocation(types: &RelocationTypes, symbol: u32, relocation_type: u32) -> Option<(u32, Usage)> {
    // Static thread-local storage counts even with symbol 0, which then stands for the file's own variables.
    let usage = match relocation_type {
        _ if relocation_type == types.static_tls => Usage::StaticTls,
        _ if relocation_type == 0 || symbol == 0 => return None,
        _ if relocation_type == types.copy => Usage::Copy,
        _ if relocation_type == types.address => Usage::Address,
        _ if relocation_type == types.call => Usage::Call,
        _ => Usage::Data,
    };
    Some((symbol, usage))
}

/// Collects the versions that a file needs and those that it defines. Both are linked lists, in which each record
/// gives the distance to the next.
struct VersionReader<'a> {
    file: &'a MappedFile<'a>,
    strings: &'a [u8],
    /// How many records have been read. A damaged list may be endless.
    count: usize,
    by_number: Vec<Option<Version>>,
    defined: Vec<String>,
}

impl VersionReader<'_> {
    /// Reads the list of libraries that starts at `first`, each with its list of needed versions.
    fn read_needed(&mut self, first: Option<u64>) -> Result<(), Flaw> {
        let mut next_library = first;
        while let Some(library_address) = next_library {
            let library: elf::Verneed<Le> = self.file.record(library_address, VERSIONS)?;
            let mut next_version = Some(address_after(library_address, library.vn_aux));
            while let Some(address) = next_version {
                let record: elf::Vernaux<Le> = self.file.record(address, VERSIONS)?;
                let number = record.vna_other.get(Le).0;
                let version = Version {
                    name: text_of(self.name(record.vna_name)?),
                    library: Some(self.name(library.vn_file)?.to_vec()),
                    is_weak: record.vna_flags.get(Le).0 & elf::VER_FLG_WEAK.0 != 0,
                    is_hidden: number & HIDDEN != 0,
                };
                self.add(number, Some(version))?;
                next_version = next_record(address, record.vna_next);
            }
            next_library = next_record(library_address, library.vn_next);
        }
        Ok(())
    }

    fn read_defined(&mut self, first: Option<u64>) -> Result<(), Flaw> {
        let mut next_version = first;
        while let Some(address) = next_version {
            let record: elf::Verdef<Le> = self.file.record(address, VERSIONS)?;
            let naming: elf::Verdaux<Le> =
                self.file.record(address_after(address, record.vd_aux), VERSIONS)?;
            let name = text_of(self.name(naming.vda_name)?);
            self.defined.push(name.clone());
            // The base version is named after the file, and its symbols count as having no version.
            let is_base = record.vd_flags.get(Le).0 & elf::VER_FLG_BASE.0 != 0;
            self.add(record.vd_ndx.get(Le).0, (!is_base).then(|| Version::named(name)))?;
            next_version = next_record(address, record.vd_next);
        }
        Ok(())
    }

    fn name(&self, offset: U32<Le>) -> Result<&[u8], Flaw> {
        limits::check_name(
            string_at(self.strings, offset.get(Le).into()).ok_or_else(|| Flaw::damaged(VERSIONS))?,
        )
    }

    fn add(&mut self, number: u16, version: Option<Version>) -> Result<(), Flaw> {
        self.count += 1;
        if self.count > limits::VERSIONS {
            return Err(Flaw::over_limit(limits::VERSIONS, "versions"));
        }
        let index = usize::from(number & !HIDDEN);
        self.by_number.resize(self.by_number.len().max(index + 1), None);
        self.by_number[index] = version;
        Ok(())
    }
}

fn address_after(address: u64, distance: U32<Le>) -> u64 {
    address.saturating_add(distance.get(Le).into())
}

/// Returns the address of a list's next record. A distance of zero ends the list.
fn next_record(address: u64, distance: U32<Le>) -> Option<u64> {
    (distance.get(Le) != 0).then(|| address_after(address, distance))
}
