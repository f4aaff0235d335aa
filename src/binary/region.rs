//! Bounded reads at any offset of a file. No size or offset in a file is trusted, and nothing is mapped into memory,
//! so a file that shrinks or lies gives an error.

use std::cell::RefCell;
use std::io;
use std::path::Path;

use anyhow::{Result, ensure};
use object::pod::{self, Pod};
use rawzip::ReaderAt;

use crate::model::bytes::{self, MIB};
use crate::system::{OpenFile, System};

/// The most bytes that one table may have. That is room for half a million ELF section headers.
const MAX_TABLE: u64 = 32 * MIB;

/// How many bytes to read at a time when passing over a region.
pub(crate) const CHUNK: u64 = 64 * 1024;

/// How many bytes of a section's name are kept. That is enough to tell sections of code apart, even where Clang puts a
/// whole target into the name.
pub(super) const LONGEST_SECTION_NAME: u64 = 96;

/// Why a part of a file cannot be read. In each variant, `part` is the caller's name for it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("truncated or damaged: {part} runs past the end ({len} bytes at offset {offset} of {whole_len})")]
    PastEnd { part: String, offset: u64, len: u64, whole_len: u64 },
    /// The part holds what no sound file has, or its address is in no segment.
    #[error("damaged: {part} is not valid")]
    Invalid { part: String },
    #[error("{part} is larger than the limit of {}", bytes::show(*limit))]
    TooLarge { part: String, limit: u64 },
    #[error("damaged: a name in {part} is longer than the limit of {limit} bytes")]
    NameTooLong { part: String, limit: usize },
    /// The system failed to read it, or it lies in compressed data that does not unpack.
    #[error("{error}")]
    Io { part: String, error: io::Error },
}

impl ReadError {
    pub(super) fn invalid(part: &str) -> Self {
        Self::Invalid { part: part.to_owned() }
    }
}

/// A range of a file or of unpacked data. Offsets count from the start of the range.
///
/// A method that takes `what` uses it to name the part in an error.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    source: &'a dyn ReaderAt,
    /// The offset of the range in `source`.
    start: u64,
    pub len: u64,
}

impl<'a> Region<'a> {
    pub fn new(source: &'a dyn ReaderAt, len: u64) -> Self {
        Self { source, start: 0, len }
    }

    /// Narrows the region to a range that must lie inside it.
    pub fn part(self, offset: u64, len: u64, what: &str) -> Result<Self> {
        Ok(self.checked_part(offset, len, what)?)
    }

    /// Does the same as [`Self::part`], with an error that a caller can tell apart.
    pub(super) fn checked_part(self, offset: u64, len: u64, what: &str) -> Result<Self, ReadError> {
        if offset.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(ReadError::PastEnd { part: what.to_owned(), offset, len, whole_len: self.len });
        }
        Ok(Self { start: self.start + offset, len, ..self })
    }

    /// Reads the whole region, which must be no larger than [`MAX_TABLE`].
    pub fn all(self, what: &str) -> Result<Vec<u8>> {
        Ok(self.read_within(MAX_TABLE, what)?)
    }

    /// Reads the whole region, unless it has more than `limit` bytes.
    pub(super) fn read_within(self, limit: u64, what: &str) -> Result<Vec<u8>, ReadError> {
        if self.len > limit {
            return Err(ReadError::TooLarge { part: what.to_owned(), limit });
        }
        self.read_whole().map_err(|error| ReadError::Io { part: what.to_owned(), error })
    }

    /// Reads `len` bytes, or fewer if the region ends before them.
    pub fn up_to(self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let offset = offset.min(self.len);
        Ok(Self { start: self.start + offset, len: len.min(self.len - offset), ..self }.read_whole()?)
    }

    fn read_whole(self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.len.try_into().map_err(io::Error::other)?];
        self.source.read_exact_at(&mut bytes, self.start)?;
        Ok(bytes)
    }

    /// Reads `count` records that follow one another.
    pub fn table<T: Pod>(self, offset: u64, count: u64, what: &str) -> Result<Vec<T>> {
        Ok(self.read_table(offset, count, what)?)
    }

    pub fn record<T: Pod>(self, offset: u64, what: &str) -> Result<T> {
        Ok(self.read_record(offset, what)?)
    }

    /// Does the same as [`Self::table`], with an error that a caller can tell apart.
    pub fn read_table<T: Pod>(self, offset: u64, count: u64, what: &str) -> Result<Vec<T>, ReadError> {
        self.read_table_within(MAX_TABLE, offset, count, what)
    }

    /// Does the same as [`Self::record`], with an error that a caller can tell apart.
    pub fn read_record<T: Pod>(self, offset: u64, what: &str) -> Result<T, ReadError> {
        self.read_table(offset, 1, what)?.pop().ok_or_else(|| ReadError::invalid(what))
    }

    /// Reads `count` records, unless they have more than `limit` bytes in all.
    pub(super) fn read_table_within<T: Pod>(
        self,
        limit: u64,
        offset: u64,
        count: u64,
        what: &str,
    ) -> Result<Vec<T>, ReadError> {
        let len = count.saturating_mul(size_of::<T>() as u64);
        let bytes = self.checked_part(offset, len, what)?.read_within(limit, what)?;
        pod::slice_from_all_bytes(&bytes).map(<[T]>::to_vec).map_err(|()| ReadError::invalid(what))
    }

    /// Reads the NUL-terminated name at `offset`, or its first 256 bytes.
    pub fn name(self, offset: u64) -> Result<String> {
        Ok(String::from_utf8_lossy(until_nul(&self.up_to(offset, 256)?)).into_owned())
    }
}

impl ReaderAt for Region<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.source.read_at(&mut buffer[..len], self.start + offset.min(self.len))
    }
}

/// Returns the bytes before the first NUL, or all of them if there is none.
pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Cuts parts out of `whole`, and returns them in file order. Each is given as an offset, a length and a label, which
/// stays with it. Overlap is refused, since it would have the same bytes read again and again.
pub(super) fn disjoint_parts<'a, T>(
    whole: Region<'a>,
    mut parts: Vec<(u64, u64, T)>,
    what: &str,
) -> Result<Vec<(Region<'a>, T)>> {
    parts.sort_by_key(|(offset, len, _)| (*offset, *len));
    let (mut regions, mut previous_end) = (Vec::new(), 0);
    for (offset, len, label) in parts {
        regions.push((whole.part(offset, len, what)?, label));
        ensure!(offset >= previous_end, "damaged: {what} overlaps another");
        previous_end = offset + len;
    }
    Ok(regions)
}

/// An open file that keeps the bytes near its latest small read. That saves a system call for each of many small
/// records that lie close together.
pub(crate) struct BufferedFile {
    file: OpenFile,
    /// An offset, and the bytes that the file has there.
    window: RefCell<(u64, Vec<u8>)>,
    window_len: usize,
}

impl BufferedFile {
    /// Opens a regular file.
    pub fn open(system: &dyn System, path: &Path) -> io::Result<Self> {
        Ok(Self { file: system.open(path)?, window: RefCell::default(), window_len: 2048 })
    }

    /// Keeps more bytes, for a reader whose records lie in a few clusters and not all over the file.
    pub fn for_clustered_reads(self) -> Self {
        Self { window_len: 16 << 10, ..self }
    }

    /// Returns the region that covers the whole file.
    pub fn region(&self) -> Region<'_> {
        Region::new(self, self.file.len)
    }
}

impl ReaderAt for BufferedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if buffer.len() >= self.window_len {
            return self.file.read_at(buffer, offset);
        }
        let (start, bytes) = &mut *self.window.borrow_mut();
        if !(*start..*start + bytes.len() as u64).contains(&offset) {
            *start = offset;
            bytes.resize(self.window_len, 0);
            let read = self.file.read_at(bytes, offset);
            // After an error the window is left empty.
            bytes.truncate(*read.as_ref().unwrap_or(&0));
            read?;
        }
        bytes.read_at(buffer, offset - *start)
    }
}
