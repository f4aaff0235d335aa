//! Looks up a library in glibc's `/etc/ld.so.cache`, as its `elf/dl-cache.c` does.
//!
//! The cache has an old format and a new one. In both, a header is followed by entries and then by strings. An entry
//! starts with three words: its flags, and the offsets of the library's name and of its path. An entry of the new
//! format ends with two words that say which processors it is for.

use crate::binary::string_at;

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const OLD_HEADER_LEN: usize = 16;
const OLD_ENTRY_LEN: usize = 12;

const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const NEW_HEADER_LEN: usize = 48;
const NEW_ENTRY_LEN: usize = 24;

/// The contents of `ld.so.cache`. A cache that is absent or damaged lists nothing, and the loader goes on without it.
#[derive(Default)]
pub(super) struct LdCache {
    bytes: Vec<u8>,
    /// The offset of the first entry.
    entries: usize,
    entry_count: usize,
    entry_len: usize,
    /// The offset from which the entries count the offsets of their strings.
    strings: usize,
    /// The offset of the table that leads to the names of the `glibc-hwcaps` levels.
    levels: Option<usize>,
}

/// Says which entries of the cache a process can use.
pub(super) struct UsableEntries<'a> {
    /// The flags that mark libraries of its architecture.
    pub flags: &'a [u32],
    /// The `glibc-hwcaps` levels of its processor, best first.
    pub levels: &'a [&'static str],
    /// The bits of the processor features that it has, as glibc numbered them before 2.37.
    pub legacy_bits: u64,
}

impl LdCache {
    pub fn parse(bytes: Vec<u8>) -> Self {
        let mut cache = Self { bytes, ..Self::default() };
        if cache.find_tables().is_none() { Self::default() } else { cache }
    }

    /// Fills in the offsets of the tables, or returns `None` if the bytes are not a sound cache. Before 2.32,
    /// `ldconfig` wrote the old format with the new one after it.
    fn find_tables(&mut self) -> Option<()> {
        let has_old_format = self.bytes.starts_with(OLD_MAGIC);
        let mut new_header = 0;
        if has_old_format {
            let old_count = self.word(12)?;
            self.set_entries(OLD_HEADER_LEN, old_count, OLD_ENTRY_LEN)?;
            self.strings = self.entries + self.entry_count * OLD_ENTRY_LEN;
            new_header = self.strings.next_multiple_of(8);
        }
        if !self.bytes.get(new_header..).is_some_and(|rest| rest.starts_with(NEW_MAGIC)) {
            return has_old_format.then_some(());
        }
        let new_count = self.word(new_header + 20)?;
        self.set_entries(new_header + NEW_HEADER_LEN, new_count, NEW_ENTRY_LEN)?;
        self.strings = new_header;
        self.levels = self.find_levels(new_header);
        Some(())
    }

    /// Records where the entries are. Returns `None` if they would run past the end of the file.
    fn set_entries(&mut self, offset: usize, count: usize, entry_len: usize) -> Option<()> {
        (self.entries, self.entry_count, self.entry_len) = (offset, count, entry_len);
        (count <= self.bytes.len().saturating_sub(offset) / entry_len).then_some(())
    }

    /// Finds the table of levels among the extensions, which the header of the new format points to.
    fn find_levels(&self, header: usize) -> Option<usize> {
        const EXTENSIONS_MAGIC: usize = 0xeaa4_2174;
        const LEVELS_TAG: usize = 1;
        let list = self.word(header + 32).filter(|offset| self.word(*offset) == Some(EXTENSIONS_MAGIC))?;
        // After the magic number and a count, each extension has four words: a tag, flags, an offset and a size.
        let count = self.word(list + 4)?;
        let mut extensions = (list + 8..self.bytes.len()).step_by(16).take(count);
        let levels = extensions.find(|extension| self.word(*extension) == Some(LEVELS_TAG))?;
        self.word(levels + 8)
    }

    /// Reads the 32-bit word at this offset in the file.
    fn word(&self, offset: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?) as usize)
    }

    /// Tells whether the entry at this offset is for the library `name`.
    fn is_named(&self, entry: usize, name: &[u8]) -> bool {
        let key = self.word(entry + 4).and_then(|offset| self.bytes.get(self.strings..)?.get(offset..));
        key.and_then(|key| key.strip_prefix(name)).is_some_and(|rest| rest.starts_with(&[0]))
    }

    /// Returns the path that the entry at this offset gives.
    fn path(&self, entry: usize) -> Option<&[u8]> {
        string_at(self.bytes.get(self.strings..)?, self.word(entry + 8)? as u64)
    }

    /// Returns the name of the level at `index` in the table of levels, which holds the offsets of the names. The
    /// loader counts those offsets from the start of the file, so it misses the levels in a cache that has both
    /// formats.
    fn level_name(&self, index: usize) -> Option<&[u8]> {
        let table_entry = self.levels?.checked_add(index.checked_mul(4)?)?;
        string_at(&self.bytes, self.word(table_entry)? as u64)
    }

    /// Returns the path of the one file that the loader tries for `name`.
    pub fn lookup(&self, name: &[u8], usable: &UsableEntries) -> Option<&[u8]> {
        let entries = (0..self.entry_count).map(|index| self.entries + index * self.entry_len);
        // The best entry for a level so far: the level's position in `usable.levels`, and the path.
        let mut best: Option<(usize, &[u8])> = None;
        for entry in entries.filter(|entry| self.is_named(*entry, name)) {
            let is_for_architecture =
                usable.flags.iter().any(|flags| self.word(entry) == Some(*flags as usize));
            let Some(path) = self.path(entry).filter(|_| is_for_architecture) else { continue };
            let (low, high) = if self.entry_len == NEW_ENTRY_LEN {
                (self.word(entry + 16)?, self.word(entry + 20)?)
            } else {
                (0, 0)
            };
            // Entries for levels come first, and are marked by bit 30 of their high word. Their low word is the
            // level's index, and the lowest ten bits of their high word repeat the level as a number.
            let is_for_level = high & !0x3ff == 1 << 30;
            if is_for_level {
                let level_name = self.level_name(low);
                let rank = usable.levels.iter().position(|level| Some(level.as_bytes()) == level_name);
                if let Some(rank) = rank.filter(|rank| best.is_none_or(|(best_rank, _)| *rank < best_rank)) {
                    best = Some((rank, path));
                }
            } else if best.is_some() {
                // A usable level is preferred to all the entries that follow.
                break;
            } else {
                let needed_features = (high as u64) << 32 | low as u64;
                if needed_features & !usable.legacy_bits == 0 {
                    return Some(path);
                }
            }
        }
        best.map(|(_, path)| path)
    }
}
