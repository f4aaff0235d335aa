//! Reads a program or library by the addresses that it will have in memory, as its own tables refer to one another.

use object::pod::Pod;

use super::region::{ReadError, Region};

/// A range of a file, and the address that it is loaded at.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub address: u64,
    pub offset: u64,
    pub len: u64,
}

/// A file with the segments that a loader would map. No address or size is trusted.
///
/// A method that takes `part` uses it to name the table in an error.
pub(crate) struct MappedFile<'a> {
    pub bytes: Region<'a>,
    pub segments: Vec<Segment>,
}

impl MappedFile<'_> {
    /// The most bytes that one table may have. It is many times what the largest frameworks need.
    pub const MAX_TABLE: u64 = 128 << 20;

    /// The most bytes that the name of a library, a version or a symbol may have. It is Linux's `PATH_MAX`.
    pub const MAX_NAME: usize = 4096;

    /// Tells whether a segment runs past the end of the file. A loader maps such a segment, and crashes on touching it.
    pub fn is_cut_short(&self) -> bool {
        let runs_past_end = |segment: &Segment| {
            segment.offset.checked_add(segment.len).is_none_or(|end| end > self.bytes.len)
        };
        self.segments.iter().filter(|segment| segment.len > 0).any(runs_past_end)
    }

    /// Finds where in the file the byte lies that is loaded at `address`.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.rest_of_segment(address).map(|rest| rest.offset)
    }

    /// Finds the part of a segment from `address` to its end.
    fn rest_of_segment(&self, address: u64) -> Option<Segment> {
        self.segments.iter().find_map(|segment| {
            let skipped = address.checked_sub(segment.address).filter(|skipped| *skipped < segment.len)?;
            Some(Segment {
                address,
                offset: segment.offset.checked_add(skipped)?,
                len: segment.len - skipped,
            })
        })
    }

    /// Reads `len` bytes at an address.
    pub fn read(&self, address: u64, len: u64, part: &str) -> Result<Vec<u8>, ReadError> {
        if len == 0 {
            return Ok(Vec::new());
        }
        let offset = self.offset_of(address).ok_or_else(|| ReadError::invalid(part))?;
        self.bytes.checked_part(offset, len, part)?.read_within(Self::MAX_TABLE, part)
    }

    /// Reads `count` records at an address.
    pub fn table<T: Pod>(&self, address: u64, count: u64, part: &str) -> Result<Vec<T>, ReadError> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let offset = self.offset_of(address).ok_or_else(|| ReadError::invalid(part))?;
        self.bytes.read_table_within(Self::MAX_TABLE, offset, count, part)
    }

    pub fn record<T: Pod>(&self, address: u64, part: &str) -> Result<T, ReadError> {
        self.table(address, 1, part)?.pop().ok_or_else(|| ReadError::invalid(part))
    }

    /// Reads the records before the first that `is_end`, which must lie in the same segment.
    pub fn table_until<T: Pod>(
        &self,
        address: u64,
        part: &str,
        is_end: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, ReadError> {
        let rest = self.rest_of_segment(address).ok_or_else(|| ReadError::invalid(part))?;
        let available = rest.len.min(self.bytes.len.saturating_sub(rest.offset)) / size_of::<T>() as u64;
        // The table's length is unknown, so more and more records are read until the end is among them.
        let mut count = 64;
        loop {
            let mut records =
                self.bytes.read_table_within(Self::MAX_TABLE, rest.offset, available.min(count), part)?;
            if let Some(end) = records.iter().position(&is_end) {
                records.truncate(end);
                return Ok(records);
            }
            if count >= available {
                return Err(ReadError::invalid(part));
            }
            count *= 8;
        }
    }

    /// Reads the NUL-terminated name at an address.
    pub fn name(&self, address: u64, part: &str) -> Result<Vec<u8>, ReadError> {
        let name = self.table_until(address, part, |byte| *byte == 0)?;
        if name.len() > Self::MAX_NAME {
            return Err(ReadError::NameTooLong { part: part.to_owned(), limit: Self::MAX_NAME });
        }
        Ok(name)
    }
}

/// Returns the NUL-terminated string at `offset` of a table of strings.
pub(crate) fn string_at(table: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = table.get(usize::try_from(offset).ok()?..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}
