//! The dynamic symbols of an ELF file, and the lookup of one by name and version.

use std::cell::OnceCell;

use object::elf;

use super::reader::string;

#[derive(Default)]
pub(super) struct Symbols {
    pub strings: Vec<u8>,
    pub entries: Vec<Entry>,
    pub hash: Hash,
    /// By the number in [`Entry::version`]. Empty if the file neither defines nor needs a version.
    pub versions: Vec<Option<Version>>,
    /// The nodes that the file defines, including the one named after itself.
    pub defined_versions: Vec<String>,
    /// What the file's relocations need from other files.
    pub references: Vec<Reference>,
    /// The file reaches its own thread-local variables at a fixed offset from the thread pointer.
    pub uses_static_tls: bool,
}

pub(super) struct Entry {
    pub name: u32,
    pub version: u16,
    /// Whether other files can bind to it.
    pub exported: bool,
}

/// Marks a version that is not the symbol's default: `name@V`, not `name@@V`.
pub(super) const HIDDEN: u16 = 0x8000;

#[derive(Clone)]
pub(super) struct Version {
    pub name: String,
    /// The library that it is needed from, or `None` if this file defines it.
    pub library: Option<Vec<u8>>,
    pub weak: bool,
    pub hidden: bool,
}

pub(super) struct Reference {
    pub entry: u32,
    pub usage: Usage,
    pub weak: bool,
}

/// A symbol that is used in several ways counts as the last of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    Call,
    /// Its address goes into the global offset table.
    Address,
    Data,
    /// A thread-local variable, in the initial-exec way.
    StaticTls,
    /// The program holds a copy of it, which does not count as its definition.
    Copy,
}

#[derive(Default)]
pub(super) enum Hash {
    #[default]
    None,
    /// `chains` starts at symbol `first`. The Bloom filter is left out: buckets are quick enough.
    Gnu {
        buckets: Vec<u32>,
        first: u32,
        chains: Vec<u32>,
    },
    SystemV {
        buckets: Vec<u32>,
        chains: Vec<u32>,
    },
}

/// A name that is looked up in many files, with its hashes.
pub(super) struct Key<'a> {
    name: &'a [u8],
    gnu: u32,
    system_v: OnceCell<u32>,
}

impl<'a> Key<'a> {
    pub fn new(name: &'a [u8]) -> Self {
        Self { name, gnu: elf::gnu_hash(name), system_v: OnceCell::new() }
    }
}

impl Symbols {
    pub fn name(&self, entry: &Entry) -> &[u8] {
        string(&self.strings, entry.name.into()).unwrap_or_default()
    }

    pub fn version(&self, entry: &Entry) -> Option<&Version> {
        self.versions.get(usize::from(entry.version & !HIDDEN))?.as_ref()
    }

    pub fn exports(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().filter(|entry| entry.exported).map(|entry| self.name(entry))
    }

    /// The nodes that the file needs from each library.
    pub fn needed_versions(&self) -> impl Iterator<Item = (&[u8], &Version)> {
        self.versions.iter().flatten().filter_map(|version| Some((version.library.as_deref()?, version)))
    }

    /// Follows `check_match` in glibc's `elf/dl-lookup.c`.
    pub fn defines(&self, key: &Key, wanted: Option<&Version>) -> bool {
        let mut defaults = 0;
        let found = self.any_named(key, |entry| {
            let hidden = entry.version & HIDDEN != 0;
            match (wanted, self.version(entry)) {
                _ if self.versions.is_empty() => true,
                (Some(wanted), Some(own)) => wanted.name == own.name,
                (Some(wanted), None) => !wanted.hidden && !hidden,
                // A file from before there were versions gets the oldest, or else the only default.
                (None, _) => {
                    defaults += usize::from(!hidden);
                    entry.version & !HIDDEN < 3
                }
            }
        });
        found || defaults == 1
    }

    /// All that musl and `dlsym` ask.
    pub fn defines_by_default(&self, key: &Key) -> bool {
        self.any_named(key, |entry| entry.version & HIDDEN == 0)
    }

    fn any_named(&self, key: &Key, mut accept: impl FnMut(&Entry) -> bool) -> bool {
        let mut matches = |index: usize| {
            let entry = self.entries.get(index);
            entry.is_some_and(|entry| entry.exported && self.name(entry) == key.name && accept(entry))
        };
        let start = |buckets: &[u32], hash: u32| {
            (hash as usize).checked_rem(buckets.len()).map(|at| buckets[at] as usize).filter(|at| *at != 0)
        };
        match &self.hash {
            Hash::None => false,
            Hash::Gnu { buckets, first, chains } => {
                let Some(start) = start(buckets, key.gnu) else { return false };
                let chain = start.checked_sub(*first as usize).and_then(|at| chains.get(at..));
                for (index, hash) in (start..).zip(chain.unwrap_or_default()) {
                    if hash | 1 == key.gnu | 1 && matches(index) {
                        return true;
                    }
                    if hash & 1 != 0 {
                        break;
                    }
                }
                false
            }
            Hash::SystemV { buckets, chains } => {
                let hash = *key.system_v.get_or_init(|| elf::hash(key.name));
                chain(start(buckets, hash).unwrap_or(0), chains).any(matches)
            }
        }
    }
}

/// The symbols in one bucket of a System V table. In a damaged one it may not end.
pub(super) fn chain(start: usize, chains: &[u32]) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(start), |at| chains.get(*at).map(|next| *next as usize))
        .take_while(|at| *at != 0)
}
