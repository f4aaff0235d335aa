//! The dynamic symbols of an ELF file, and the lookup of one by name and version.

use std::cell::OnceCell;

use object::elf;

use crate::binary::string_at;

/// The bit of a version's number which says that it is not the symbol's default: `name@V`, and not `name@@V`.
pub(super) const HIDDEN: u16 = 0x8000;

/// The symbols that an ELF file defines and those that it takes from other files.
#[derive(Default)]
pub(super) struct Symbols {
    /// The table of strings that holds the names.
    pub strings: Vec<u8>,
    pub entries: Vec<Entry>,
    pub hash_table: HashTable,
    /// The versions by their numbers. It is empty if the file neither defines nor needs a version.
    pub versions: Vec<Option<Version>>,
    /// The names of the versions that the file defines, including the one that is named after the file itself.
    pub defined_versions: Vec<String>,
    /// What the file's relocations need from other files.
    pub references: Vec<Reference>,
    /// The file reaches its own thread-local variables at a fixed offset from the thread pointer.
    pub uses_static_tls: bool,
}

/// One symbol of the table, whether the file defines it or not.
pub(super) struct Entry {
    /// The offset of its name in [`Symbols::strings`].
    pub name: u32,
    /// Its index in [`Symbols::versions`], to which the [`HIDDEN`] bit may be added.
    pub version: u16,
    /// Other files can bind to it.
    pub is_exported: bool,
}

/// A version of symbols, such as `GLIBC_2.34`, that a file defines or needs.
#[derive(Clone)]
pub(super) struct Version {
    pub name: String,
    /// The library that it is needed from. A version that the file defines has none.
    pub library: Option<Vec<u8>>,
    /// The file loads even if the library lacks this version.
    pub is_weak: bool,
    /// Only a symbol of exactly this version will do, and not one without a version.
    pub is_hidden: bool,
}

impl Version {
    /// Makes a version that has no flags and is needed from no library.
    pub fn named(name: String) -> Self {
        Self { name, library: None, is_weak: false, is_hidden: false }
    }
}

/// A symbol that the loader has to look up for a file.
pub(super) struct Reference {
    /// Its index in [`Symbols::entries`].
    pub entry: u32,
    pub usage: Usage,
    /// The file loads even if nothing defines the symbol.
    pub is_weak: bool,
}

/// What a file does with a symbol. One that is used in several ways counts as the last of them in this list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    /// It is a function that the file calls.
    Call,
    /// Its address goes into the global offset table.
    Address,
    /// Its address goes into the file's data.
    Data,
    /// It is a thread-local variable, which the file reaches in the initial-exec way.
    StaticTls,
    /// The program holds a copy of it, which does not count as its definition.
    Copy,
}

/// The table through which a loader finds a symbol by its name.
#[derive(Default)]
pub(super) enum HashTable {
    /// The file has no table, so no symbol can be found in it.
    #[default]
    None,
    /// Each bucket is the index of its first symbol, and `chains` has the hashes of all symbols from the index `first`
    /// on. The table's Bloom filter is left out, since the buckets are quick enough.
    Gnu { buckets: Vec<u32>, first: u32, chains: Vec<u32> },
    /// Each bucket is the index of its first symbol, and `chains` has the index of the next for each symbol.
    SystemV { buckets: Vec<u32>, chains: Vec<u32> },
}

/// A symbol's name with its hashes, which are computed once for a lookup in many files.
pub(super) struct HashedName<'a> {
    name: &'a [u8],
    gnu_hash: u32,
    system_v_hash: OnceCell<u32>,
}

impl<'a> HashedName<'a> {
    pub fn new(name: &'a [u8]) -> Self {
        Self { name, gnu_hash: elf::gnu_hash(name), system_v_hash: OnceCell::new() }
    }
}

impl Symbols {
    /// Returns the symbol that a reference is to.
    pub fn entry(&self, reference: &Reference) -> &Entry {
        &self.entries[reference.entry as usize]
    }

    pub fn name(&self, entry: &Entry) -> &[u8] {
        string_at(&self.strings, entry.name.into()).unwrap_or_default()
    }

    pub fn version(&self, entry: &Entry) -> Option<&Version> {
        self.versions.get(usize::from(entry.version & !HIDDEN))?.as_ref()
    }

    /// Lists the names of the symbols that other files can bind to.
    pub fn exports(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().filter(|entry| entry.is_exported).map(|entry| self.name(entry))
    }

    /// Lists the versions that the file needs, each with the name of the library that it is needed from.
    pub fn needed_versions(&self) -> impl Iterator<Item = (&[u8], &Version)> {
        self.versions.iter().flatten().filter_map(|version| Some((version.library.as_deref()?, version)))
    }

    /// Tells whether glibc finds the symbol in this file. It follows `check_match` in glibc's `elf/dl-lookup.c`.
    pub fn defines(&self, name: &HashedName, wanted: Option<&Version>) -> bool {
        /// The number of the file's oldest version. The numbers below it stand for no version.
        const OLDEST: u16 = 2;
        let mut default_count = 0;
        let has_match = self.any_named(name, |entry| {
            let is_hidden = entry.version & HIDDEN != 0;
            match (wanted, self.version(entry)) {
                _ if self.versions.is_empty() => true,
                (Some(wanted), Some(defined)) => wanted.name == defined.name,
                (Some(wanted), None) => !wanted.is_hidden && !is_hidden,
                // A reference without a version may be from before the library had any. It gets the oldest version, or
                // else the default version if there is exactly one.
                (None, _) => {
                    if !is_hidden {
                        default_count += 1;
                    }
                    entry.version & !HIDDEN <= OLDEST
                }
            }
        });
        has_match || default_count == 1
    }

    /// Tells whether the file defines the symbol in its default version. That is all that musl and `dlsym` ask.
    pub fn defines_by_default(&self, name: &HashedName) -> bool {
        self.any_named(name, |entry| entry.version & HIDDEN == 0)
    }

    /// Calls `accept` with each exported symbol of that name until it returns true, and tells whether it did.
    fn any_named(&self, wanted: &HashedName, mut accept: impl FnMut(&Entry) -> bool) -> bool {
        let mut is_accepted = |index: usize| {
            let entry = self.entries.get(index);
            entry.is_some_and(|entry| entry.is_exported && self.name(entry) == wanted.name && accept(entry))
        };
        match &self.hash_table {
            HashTable::None => false,
            HashTable::Gnu { buckets, first, chains } => {
                let Some(start) = first_in_bucket(buckets, wanted.gnu_hash) else { return false };
                let chain = start.checked_sub(*first as usize).and_then(|skipped| chains.get(skipped..));
                // The lowest bit is not part of the hash. It marks the end of the chain.
                for (index, hash) in (start..).zip(chain.unwrap_or_default()) {
                    if hash | 1 == wanted.gnu_hash | 1 && is_accepted(index) {
                        return true;
                    }
                    if hash & 1 != 0 {
                        break;
                    }
                }
                false
            }
            HashTable::SystemV { buckets, chains } => {
                let hash = *wanted.system_v_hash.get_or_init(|| elf::hash(wanted.name));
                first_in_bucket(buckets, hash)
                    .is_some_and(|start| system_v_chain(start, chains).any(is_accepted))
            }
        }
    }
}

/// Returns the index of the first symbol in the bucket for `hash`, unless that bucket is empty.
fn first_in_bucket(buckets: &[u32], hash: u32) -> Option<usize> {
    let bucket = (hash as usize).checked_rem(buckets.len())?;
    Some(buckets[bucket] as usize).filter(|index| *index != 0)
}

/// Lists the indexes of the symbols in one bucket of a System V table. In a damaged table the list may not end.
pub(super) fn system_v_chain(start: usize, chains: &[u32]) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(start), |index| chains.get(*index).map(|next| *next as usize))
        .take_while(|index| *index != 0)
}
