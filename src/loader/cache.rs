//! glibc's `/etc/ld.so.cache`, as `elf/dl-cache.c` reads it.

use super::reader::string;

const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";

/// A cache that is absent or damaged lists nothing: the loader goes on without it.
#[derive(Default)]
pub(super) struct Cache {
    bytes: Vec<u8>,
    /// Where the entries start, how many there are, and the size of each.
    entries: (usize, usize, usize),
    /// What the offsets of strings count from.
    strings: usize,
    /// Where the offsets of the names of `glibc-hwcaps` levels are.
    levels: Option<usize>,
}

/// Which entries a process can use.
pub(super) struct Usable<'a> {
    pub flags: &'a [u32],
    /// Best first.
    pub levels: &'a [&'static str],
    pub legacy_bits: u64,
}

impl Cache {
    pub fn parse(bytes: Vec<u8>) -> Self {
        let mut cache = Self { bytes, ..Self::default() };
        if cache.find_tables().is_none() { Self::default() } else { cache }
    }

    /// Before 2.32, `ldconfig` wrote the old format with the new one after it.
    fn find_tables(&mut self) -> Option<()> {
        let mut new = 0;
        if self.bytes.starts_with(OLD_MAGIC) {
            let count = self.word(12).filter(|count| *count <= self.bytes.len().saturating_sub(16) / 12)?;
            (self.entries, self.strings) = ((16, count, 12), 16 + count * 12);
            new = self.strings.next_multiple_of(8);
        }
        if !self.bytes.get(new..).is_some_and(|rest| rest.starts_with(NEW_MAGIC)) {
            return (new != 0).then_some(());
        }
        let count = self.word(new + 20).filter(|n| *n <= self.bytes.len().saturating_sub(new + 48) / 24)?;
        (self.entries, self.strings) = ((new + 48, count, 24), new);
        self.levels = self.find_levels(new);
        Some(())
    }

    fn find_levels(&self, header: usize) -> Option<usize> {
        const MAGIC: usize = 0xeaa4_2174;
        const LEVELS: usize = 1;
        let at = self.word(header + 32).filter(|at| self.word(*at) == Some(MAGIC))?;
        let sections = (at + 8..self.bytes.len()).step_by(16).take(self.word(at + 4)?);
        self.word(sections.into_iter().find(|at| self.word(*at) == Some(LEVELS))? + 8)
    }

    fn word(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?) as usize)
    }

    /// The string whose offset is at `at`.
    fn string(&self, at: usize) -> Option<&[u8]> {
        string(self.bytes.get(self.strings..)?, self.word(at)? as u64)
    }

    /// The loader counts these offsets from the start of the file, so it misses the levels in a
    /// cache that has both formats.
    fn level(&self, index: usize) -> Option<&[u8]> {
        string(&self.bytes, self.word(self.levels?.checked_add(index.checked_mul(4)?)?)? as u64)
    }

    /// The one file that the loader tries for `name`.
    pub fn lookup(&self, name: &[u8], usable: &Usable) -> Option<&[u8]> {
        let (start, count, size) = self.entries;
        let is_named = |at: &usize| {
            let key = self.word(at + 4).and_then(|offset| self.bytes.get(self.strings..)?.get(offset..));
            key.and_then(|key| key.strip_prefix(name)).is_some_and(|rest| rest.starts_with(&[0]))
        };
        let mut best: Option<(usize, &[u8])> = None;
        for at in (0..count).map(|index| start + index * size).filter(is_named) {
            let fits = usable.flags.iter().any(|flags| self.word(at) == Some(*flags as usize));
            let Some(path) = self.string(at + 8).filter(|_| fits) else { continue };
            let (low, high) = if size == 24 { (self.word(at + 16)?, self.word(at + 20)?) } else { (0, 0) };
            // Entries for levels come first. Their lowest ten bits here repeat the level as a number.
            if high & !0x3ff == 1 << 30 {
                let level = self.level(low);
                let rank = usable.levels.iter().position(|own| Some(own.as_bytes()) == level);
                if let Some(rank) = rank.filter(|rank| best.is_none_or(|(best, _)| *rank < best)) {
                    best = Some((rank, path));
                }
            } else if best.is_some() {
                break;
            } else if ((high as u64) << 32 | low as u64) & !usable.legacy_bits == 0 {
                return Some(path);
            }
        }
        best.map(|(_, path)| path)
    }
}
