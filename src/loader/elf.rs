//! Reads what a loader reads of an ELF file: the program headers and the dynamic tables. Section
//! headers may be stripped or stale, so they are not used.

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rel, Rela, Sym};
use object::{LittleEndian as Le, U16, U32};

use super::environment::text_of;
use super::limits;
use super::machine::{self, MACHINES, Machine};
use super::problem::Flaw;
use super::reader::{self, Reader, Result, Segment};
use super::symbols::{self, Entry, HIDDEN, Hash, Reference, Symbols, Usage, Version};
use super::tags::Tags;
use super::zero_tail;

pub(super) struct Elf {
    pub machine: &'static Machine,
    pub interpreter: Option<Vec<u8>>,
    /// Linked as a program, at a fixed address or not.
    pub is_program: bool,
    /// It can be loaded at one address only.
    pub is_fixed: bool,
    pub is_dynamic: bool,
    /// A segment is mapped as executable. A library of nothing but data has none.
    pub has_code: bool,
    /// The segments that are loaded, in the order of their addresses.
    segments: Vec<Segment>,
    /// Whether glibc accepts the header's identification. The kernel and musl do not look.
    pub is_for_linux: bool,
    pub soname: Option<Vec<u8>>,
    pub needed: Vec<(Vec<u8>, Link)>,
    /// `None` if there is a `runpath`, which cancels it.
    pub rpath: Option<Vec<u8>>,
    pub runpath: Option<Vec<u8>>,
    pub binds_now: bool,
    pub skips_default_folders: bool,
    pub refuses_dlopen: bool,
    pub executable_stack: bool,
    /// Bytes of thread-local variables that must lie in the block that each thread starts with.
    pub static_tls: u64,
    /// The `x86-64-vN` that the file says it needs.
    pub level: Option<&'static str>,
    pub audited: bool,
    pub symbols: Symbols,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    Needed,
    Filter,
    /// A filter that may be absent.
    Auxiliary,
}

impl Elf {
    pub fn read(mut file: Reader) -> Result<Self> {
        let &[_, _, _, _, class, order, .., first, second] = file.at_offset::<u8>(0, 20, "header")? else {
            return Err(Flaw::damaged("header"));
        };
        let number = match order {
            1 => u16::from_le_bytes([first, second]),
            2 => u16::from_be_bytes([first, second]),
            _ => return Err(Flaw::damaged("header")),
        };
        let is_64 = class == 2;
        match MACHINES.iter().find(|known| order == 1 && (known.elf.0, known.is_64) == (number, is_64)) {
            Some(machine) if is_64 => Self::read_as::<FileHeader64<Le>>(&mut file, machine),
            Some(machine) => Self::read_as::<FileHeader32<Le>>(&mut file, machine),
            None => Err(Flaw::OtherMachine(machine::other_name(elf::Machine(number), is_64))),
        }
    }

    /// Whether glibc can map the file on a machine with pages of this size, after `elf/dl-load.c` and
    /// `elf/dl-map-segments.h`. Each segment's address and offset must lie at the same place within a page,
    /// and the last segment must not share a page with the first.
    pub fn suits_pages_of(&self, page_size: u64) -> bool {
        let is_aligned = |segment: &Segment| segment.address % page_size == segment.offset % page_size;
        let ends_overlap = matches!(&self.segments[..], [first, .., last]
            if last.address / page_size < first.address.saturating_add(first.len).div_ceil(page_size));
        self.segments.iter().all(is_aligned) && !ends_overlap
    }

    fn read_as<H: FileHeader<Endian = Le>>(file: &mut Reader, machine: &'static Machine) -> Result<Self> {
        let header: H = file.at_offset(0, 1, "header")?[0];
        if ![elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(Le)) {
            return Err(Flaw::Refused("is neither a program nor a shared library"));
        }
        if usize::from(header.e_phentsize(Le)) != size_of::<H::ProgramHeader>() {
            return Err(Flaw::damaged("header"));
        }
        let segments: Vec<H::ProgramHeader> =
            file.at_offset(header.e_phoff(Le).into(), header.e_phnum(Le).into(), "program headers")?.to_vec();
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type(Le) == kind);
        if of_kind(elf::PT_LOAD).next().is_none() {
            return Err(Flaw::damaged("program headers"));
        }
        let mut loaded = Vec::new();
        for segment in of_kind(elf::PT_LOAD) {
            let (offset, len) = segment.file_range(Le);
            let segment = Segment { address: segment.p_vaddr(Le).into(), offset, len };
            file.map(segment)?;
            loaded.push(segment);
        }
        let interpreter = of_kind(elf::PT_INTERP).next().map(|segment| {
            let (offset, len) = segment.file_range(Le);
            let path = reader::string(file.at_offset(offset, len, "interpreter")?, 0);
            reader::short(path.ok_or_else(|| Flaw::damaged("interpreter"))?).map(<[u8]>::to_vec)
        });
        let dynamic = of_kind(elf::PT_DYNAMIC).next_back().filter(|segment| segment.file_range(Le).1 > 0);
        let entries: &[H::Dyn] = match dynamic {
            Some(segment) => {
                file.until(segment.p_vaddr(Le).into(), "dynamic section", |entry: &H::Dyn| {
                    entry.d_tag(Le) == elf::DT_NULL
                })?
            }
            None => &[],
        };
        let tags = Tags(entries.iter().map(|entry| (entry.d_tag(Le), entry.val(Le))).collect());
        zero_tail::check_elf(file, &header, &segments, &tags)?;
        let symbols = read_symbols::<H>(file, &tags, machine)?;
        let string = |offset| reader::string(&symbols.strings, offset).ok_or_else(|| Flaw::damaged("names"));
        let text = |tag| match tags.get(tag).map(string).transpose()? {
            Some(text) if text.len() > limits::SEARCH_PATH_BYTES => {
                Err(Flaw::over(limits::SEARCH_PATH_BYTES, "bytes in a tag"))
            }
            text => Ok(text.map(<[u8]>::to_vec)),
        };

        let mut needed = Vec::new();
        for (tag, offset) in &tags.0 {
            let link = match *tag {
                elf::DT_NEEDED => Link::Needed,
                elf::DT_FILTER => Link::Filter,
                elf::DT_AUXILIARY => Link::Auxiliary,
                _ => continue,
            };
            if needed.len() == limits::FILES {
                return Err(Flaw::over(limits::FILES, "libraries"));
            }
            needed.push((reader::short(string(*offset)?)?.to_vec(), link));
        }
        let runpath = text(elf::DT_RUNPATH)?;
        let stack = of_kind(elf::PT_GNU_STACK).next_back();
        Ok(Self {
            machine,
            interpreter: interpreter.transpose()?,
            is_program: header.e_type(Le) == elf::ET_EXEC || tags.has_flag_1(elf::DF_1_PIE),
            is_fixed: header.e_type(Le) == elf::ET_EXEC,
            is_dynamic: dynamic.is_some(),
            segments: loaded,
            has_code: of_kind(elf::PT_LOAD).any(|segment| segment.p_flags(Le).0 & elf::PF_X.0 != 0),
            // The version, the System V or GNU ABI, its version, and padding.
            is_for_linux: header.e_version(Le) == 1
                && matches!(file.start()?[6..16], [1, 0, 0, ..] | [1, 3, 0..=3, ..])
                && file.start()?[9..16] == [0; 7],
            soname: text(elf::DT_SONAME)?,
            needed,
            rpath: text(elf::DT_RPATH)?.filter(|_| runpath.is_none()),
            runpath,
            binds_now: tags.binds_now(),
            skips_default_folders: tags.has_flag_1(elf::DF_1_NODEFLIB),
            refuses_dlopen: tags.has_flag_1(elf::DF_1_NOOPEN),
            // A file that does not say gets the architecture's default.
            executable_stack: stack
                .map_or(machine.name != "aarch64", |stack| stack.p_flags(Le).0 & elf::PF_X.0 != 0),
            static_tls: of_kind(elf::PT_TLS)
                .next()
                .filter(|_| symbols.uses_static_tls)
                .map_or(0, |tls| tls.p_memsz(Le).into()),
            level: of_kind(elf::PT_GNU_PROPERTY)
                .next()
                .filter(|_| machine.name == "x86_64")
                .and_then(|note| needed_level(file, note.file_range(Le))),
            audited: tags.get(elf::DT_AUDIT).or(tags.get(elf::DT_DEPAUDIT)).is_some(),
            symbols,
        })
    }
}

/// Reads `GNU_PROPERTY_X86_ISA_1_NEEDED`. After the note's header, each property is a type, a size
/// and data, padded to eight bytes.
fn needed_level(file: &Reader, (offset, len): (u64, u64)) -> Option<&'static str> {
    let mut words = file.at_offset::<U32<Le>>(offset, len / 4, "notes").ok()?.get(4..)?;
    while let [kind, size, rest @ ..] = words {
        if kind.get(Le) == 0xc000_8002 {
            let bits = rest.first()?.get(Le);
            let levels = [(8, "x86-64-v4"), (4, "x86-64-v3"), (2, "x86-64-v2")];
            return levels.into_iter().find(|(bit, _)| bits & bit != 0).map(|(_, level)| level);
        }
        words = rest.get(size.get(Le).div_ceil(8) as usize * 2..)?;
    }
    None
}

fn read_symbols<H: FileHeader<Endian = Le>>(
    file: &Reader,
    tags: &Tags,
    machine: &Machine,
) -> Result<Symbols> {
    let Some(strings) = tags.get(elf::DT_STRTAB) else { return Ok(Symbols::default()) };
    let strings = file.table::<u8>(strings, tags.number(elf::DT_STRSZ), "names")?.to_vec();
    let (hash, hashed) = read_hash(file, tags, size_of::<H::Word>() as u64)?;
    let relocations = read_relocations::<H>(file, tags, machine)?;
    // No tag gives the number of symbols.
    let count = relocations.iter().map(|(index, _)| u64::from(*index) + 1).fold(hashed, u64::max);
    let table: &[H::Sym] = file.table(tags.number(elf::DT_SYMTAB), count, "symbols")?;
    let numbers: &[U16<Le>] = match tags.get(elf::DT_VERSYM) {
        Some(address) => file.table(address, count, "versions")?,
        None => &[],
    };
    let entries = table.iter().enumerate().map(|(index, symbol)| Entry {
        name: symbol.st_name(Le),
        version: numbers.get(index).map_or(1, |number| number.get(Le)),
        exported: is_exported(symbol),
    });
    let mut symbols = Symbols { strings, entries: entries.collect(), hash, ..Symbols::default() };
    read_versions(file, tags, &mut symbols)?;

    let mut usages = vec![None; table.len()];
    for (index, usage) in relocations {
        usages[index as usize] = usages[index as usize].max(Some(usage));
    }
    let mut name_bytes = 0;
    for ((symbol, usage), entry) in table.iter().zip(usages).zip(0..) {
        // Symbol 0 stands for the file's own block.
        symbols.uses_static_tls |=
            usage == Some(Usage::StaticTls) && (entry == 0 || !symbol.is_undefined(Le));
        let usage = match usage {
            Some(Usage::Copy) => Usage::Copy,
            Some(_) if !symbol.is_undefined(Le) || symbol.is_local() => continue,
            // A program's own stub stands in for the address of a function.
            Some(_) if symbol.st_value(Le).into() != 0 => Usage::Call,
            Some(usage) => usage,
            None => continue,
        };
        let name = reader::string(&symbols.strings, symbol.st_name(Le).into());
        name_bytes += name.ok_or_else(|| Flaw::damaged("symbols"))?.len() as u64;
        reader::within_limit(name_bytes)?;
        symbols.references.push(Reference { entry, usage, weak: symbol.is_weak() });
    }
    Ok(symbols)
}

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

/// The table, and how many symbols it covers.
fn read_hash(file: &Reader, tags: &Tags, word: u64) -> Result<(Hash, u64)> {
    const PART: &str = "hash table";
    let words = |address, count| -> Result<Vec<u32>> {
        Ok(file.table::<U32<Le>>(address, count, PART)?.iter().map(|word| word.get(Le)).collect())
    };
    let too_long = || Flaw::over(limits::HASH_CHAIN, "symbols in a hash bucket");
    if let Some(address) = tags.get(elf::DT_GNU_HASH) {
        let [bucket_count, first, filter_words] =
            file.record::<[U32<Le>; 3]>(address, PART)?.map(|n| n.get(Le));
        let at = address.saturating_add(16 + u64::from(filter_words) * word);
        let buckets = words(at, bucket_count.into())?;
        let at = at.saturating_add(4 * u64::from(bucket_count));
        let Some(last) = buckets.iter().copied().max().filter(|last| *last != 0) else {
            return Ok((Hash::None, 0));
        };
        let before = u64::from(last.checked_sub(first).ok_or_else(|| Flaw::damaged(PART))?);
        let rest = file.until(at.saturating_add(4 * before), PART, |hash: &U32<Le>| hash.get(Le) & 1 != 0)?;
        let chains = words(at, before + rest.len() as u64 + 1)?;
        if chains.split(|hash| hash & 1 != 0).any(|chain| chain.len() >= limits::HASH_CHAIN) {
            return Err(too_long());
        }
        let count = u64::from(first) + chains.len() as u64;
        return Ok((Hash::Gnu { buckets, first, chains }, count));
    }
    let Some(address) = tags.get(elf::DT_HASH) else { return Ok((Hash::None, 0)) };
    let [bucket_count, count] = file.record::<[U32<Le>; 2]>(address, PART)?.map(|n| u64::from(n.get(Le)));
    let buckets = words(address.saturating_add(8), bucket_count)?;
    let chains = words(address.saturating_add(8 + 4 * bucket_count), count)?;
    let mut left = chains.len();
    for start in &buckets {
        let len = symbols::chain(*start as usize, &chains).take(left + 1).count();
        left = left.checked_sub(len).ok_or_else(|| Flaw::damaged(PART))?;
        if len > limits::HASH_CHAIN {
            return Err(too_long());
        }
    }
    Ok((Hash::SystemV { buckets, chains }, count))
}

/// The symbols that relocations name. One that none names is never looked up, defined or not.
fn read_relocations<H: FileHeader<Endian = Le>>(
    file: &Reader,
    tags: &Tags,
    machine: &Machine,
) -> Result<Vec<(u32, Usage)>> {
    const PART: &str = "relocations";
    let [copy, address, call, tls] = machine.relocations;
    let mut found = Vec::new();
    let mut add = |symbol: u32, kind: u32| {
        let usages =
            [(copy, Usage::Copy), (address, Usage::Address), (call, Usage::Call), (tls, Usage::StaticTls)];
        if kind == tls || (symbol != 0 && kind != 0) {
            found
                .push((symbol, usages.iter().find(|(own, _)| *own == kind).map_or(Usage::Data, |own| own.1)));
        }
    };
    let calls_have_addends = tags.number(elf::DT_PLTREL) == elf::DT_RELA.0 as u64;
    // Relative relocations come first. They are most of the table, and name no symbol.
    for (start, size, relative, addends) in [
        (elf::DT_RELA, elf::DT_RELASZ, tags.number(elf::DT_RELACOUNT), true),
        (elf::DT_REL, elf::DT_RELSZ, tags.number(elf::DT_RELCOUNT), false),
        (elf::DT_JMPREL, elf::DT_PLTRELSZ, 0, calls_have_addends),
    ] {
        let Some(start) = tags.get(start) else { continue };
        let each = if addends { size_of::<H::Rela>() } else { size_of::<H::Rel>() } as u64;
        let start = start.saturating_add(relative.saturating_mul(each));
        let count = (tags.number(size) / each).saturating_sub(relative);
        if addends {
            for entry in file.table::<H::Rela>(start, count, PART)? {
                add(entry.r_sym(Le, false), entry.r_type(Le, false).0);
            }
        } else {
            for entry in file.table::<H::Rel>(start, count, PART)? {
                add(entry.r_sym(Le), entry.r_type(Le).0);
            }
        }
    }
    Ok(found)
}

fn read_versions(file: &Reader, tags: &Tags, symbols: &mut Symbols) -> Result<()> {
    const PART: &str = "versions";
    let Symbols { strings, versions, defined_versions, .. } = symbols;
    let name = |offset: U32<Le>| {
        reader::short(reader::string(strings, offset.get(Le).into()).ok_or_else(|| Flaw::damaged(PART))?)
    };
    let after = |at: u64, offset: U32<Le>| at.saturating_add(offset.get(Le).into());
    let next = |at: u64, offset: U32<Le>| (offset.get(Le) != 0).then(|| after(at, offset));
    let mut count = 0;
    let mut add = |number: u16, version: Option<Version>| {
        count += 1;
        if count > limits::VERSIONS {
            return Err(Flaw::over(limits::VERSIONS, "versions"));
        }
        let number = usize::from(number & !HIDDEN);
        versions.resize(versions.len().max(number + 1), None);
        versions[number] = version;
        Ok(())
    };
    let mut library_at = tags.get(elf::DT_VERNEED);
    while let Some(at) = library_at {
        let need: elf::Verneed<Le> = file.record(at, PART)?;
        let mut node_at = Some(after(at, need.vn_aux));
        while let Some(at) = node_at {
            let node: elf::Vernaux<Le> = file.record(at, PART)?;
            let number = node.vna_other.get(Le).0;
            let version = Version {
                name: text_of(name(node.vna_name)?),
                library: Some(name(need.vn_file)?.to_vec()),
                weak: node.vna_flags.get(Le).0 & elf::VER_FLG_WEAK.0 != 0,
                hidden: number & HIDDEN != 0,
            };
            add(number, Some(version))?;
            node_at = next(at, node.vna_next);
        }
        library_at = next(at, need.vn_next);
    }
    let mut node_at = tags.get(elf::DT_VERDEF);
    while let Some(at) = node_at {
        let node: elf::Verdef<Le> = file.record(at, PART)?;
        let name = text_of(name(file.record::<elf::Verdaux<Le>>(after(at, node.vd_aux), PART)?.vda_name)?);
        defined_versions.push(name.clone());
        // Symbols of the base node count as having no version.
        let is_base = node.vd_flags.get(Le).0 & elf::VER_FLG_BASE.0 != 0;
        let version = (!is_base).then_some(Version { name, library: None, weak: false, hidden: false });
        add(node.vd_ndx.get(Le).0, version)?;
        node_at = next(at, node.vd_next);
    }
    Ok(())
}
