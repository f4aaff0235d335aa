//! Bounded, positioned reads. No size or offset in a file is trusted, and nothing is mapped, so a
//! file that shrinks or lies gives an error.

use std::cell::RefCell;
use std::io;

use anyhow::{Result, anyhow, ensure};
use object::pod::{self, Pod};
use rawzip::ReaderAt;

use crate::model::bytes::{self, MIB};

/// Room for half a million ELF section headers.
const MAX_TABLE: u64 = 32 * MIB;

/// How much to read at a time when passing over a region.
pub(crate) const CHUNK: u64 = 64 * 1024;

/// As much of a name as tells sections of code apart. Clang puts a whole target into some.
pub(super) const LONGEST_SECTION_NAME: u64 = 96;

/// A range of a source, with offsets of its own.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    source: &'a dyn ReaderAt,
    start: u64,
    pub len: u64,
}

impl<'a> Region<'a> {
    pub fn new(source: &'a dyn ReaderAt, len: u64) -> Self {
        Self { source, start: 0, len }
    }

    /// `what` names the part in the error.
    pub fn part(self, offset: u64, len: u64, what: &str) -> Result<Self> {
        ensure!(
            offset.checked_add(len).is_some_and(|end| end <= self.len),
            "truncated or damaged: {what} runs past the end ({len} bytes at offset {offset} of {})",
            self.len
        );
        Ok(Self { start: self.start + offset, len, ..self })
    }

    pub fn all(self, what: &str) -> Result<Vec<u8>> {
        ensure!(self.len <= MAX_TABLE, "{what} is larger than the limit of {}", bytes::show(MAX_TABLE));
        self.up_to(0, self.len)
    }

    /// At most `len` bytes; fewer at the end.
    pub fn up_to(self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let offset = offset.min(self.len);
        let mut bytes = vec![0; len.min(self.len - offset).try_into()?];
        self.source.read_exact_at(&mut bytes, self.start + offset)?;
        Ok(bytes)
    }

    pub fn table<T: Pod>(self, offset: u64, count: u64, what: &str) -> Result<Vec<T>> {
        let bytes = self.part(offset, count.saturating_mul(size_of::<T>() as u64), what)?.all(what)?;
        pod::slice_from_all_bytes(&bytes).map(<[T]>::to_vec).map_err(|()| anyhow!("cannot read {what}"))
    }

    pub fn record<T: Pod>(self, offset: u64, what: &str) -> Result<T> {
        self.table(offset, 1, what)?.pop().ok_or_else(|| anyhow!("cannot read {what}"))
    }

    /// The start of the NUL-terminated file name at `offset`.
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

pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The parts of `whole` at these offsets and lengths, in file order. Overlap is refused: it would
/// have the same bytes read again and again.
pub(super) fn disjoint<'a, T>(
    whole: Region<'a>,
    mut parts: Vec<(u64, u64, T)>,
    what: &str,
) -> Result<Vec<(Region<'a>, T)>> {
    parts.sort_by_key(|(offset, len, _)| (*offset, *len));
    let mut end = 0;
    let checked = parts.into_iter().map(|(offset, len, tag)| {
        let part = whole.part(offset, len, what)?;
        ensure!(offset >= end, "damaged: {what} overlaps another");
        end = offset + len;
        Ok((part, tag))
    });
    checked.collect()
}

/// Saves a system call for each of many small records that lie close together.
pub(super) struct Buffered<R> {
    source: R,
    /// An offset and the bytes there.
    held: RefCell<(u64, Vec<u8>)>,
}

impl<R> Buffered<R> {
    const SIZE: usize = 2048;

    pub fn new(source: R) -> Self {
        Self { source, held: RefCell::default() }
    }
}

impl<R: ReaderAt> ReaderAt for Buffered<R> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if buffer.len() >= Self::SIZE {
            return self.source.read_at(buffer, offset);
        }
        let (start, bytes) = &mut *self.held.borrow_mut();
        if !(*start..*start + bytes.len() as u64).contains(&offset) {
            *start = offset;
            bytes.resize(Self::SIZE, 0);
            let read = self.source.read_at(bytes, offset);
            bytes.truncate(*read.as_ref().unwrap_or(&0));
            read?;
        }
        bytes.read_at(buffer, offset - *start)
    }
}
