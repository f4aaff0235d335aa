//! Reads the parts of a file that addresses in it refer to. No size or address is trusted.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use object::pod::Pod;
use object::{ReadCache, ReadRef};

use super::problem::Flaw;
use super::{access, limits};

pub(super) type Result<T> = std::result::Result<T, Flaw>;

pub(super) struct Reader {
    file: ReadCache<File>,
    len: u64,
    segments: Vec<Segment>,
}

/// A range of the file, and the address that it is loaded at.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub address: u64,
    pub offset: u64,
    pub len: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, len) = open(path)?;
        Ok(Self { file: ReadCache::new(file), len, segments: Vec::new() })
    }

    /// Enough to tell the format.
    pub fn start(&self) -> Result<&[u8]> {
        self.at_offset(0, self.len.min(64), "header")
    }

    /// A loader maps a segment that runs past the end of its file, and crashes on touching it.
    pub fn map(&mut self, segment: Segment) -> Result<()> {
        if segment.len > 0 && segment.offset.checked_add(segment.len).is_none_or(|end| end > self.len) {
            return Err(Flaw::CutShort { len: self.len });
        }
        self.segments.push(segment);
        Ok(())
    }

    /// `part` names the table in the error.
    pub fn at_offset<T: Pod>(&self, offset: u64, count: u64, part: &str) -> Result<&[T]> {
        let size = count.saturating_mul(size_of::<T>() as u64);
        if offset.saturating_add(size) > self.len {
            return Err(Flaw::damaged(part));
        }
        within_limit(size)?;
        (&self.file).read_slice_at(offset, count as usize).map_err(|()| Flaw::damaged(part))
    }

    /// The offset of an address, and how many bytes of its segment follow.
    fn locate(&self, address: u64, part: &str) -> Result<(u64, u64)> {
        let within = |segment: &Segment| {
            let inner = address.checked_sub(segment.address).filter(|inner| *inner < segment.len)?;
            Some((segment.offset + inner, segment.len - inner))
        };
        self.segments.iter().find_map(within).ok_or_else(|| Flaw::damaged(part))
    }

    /// Where in the file the byte that is loaded at `address` lies.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.locate(address, "").ok().map(|(offset, _)| offset)
    }

    /// Whether the file holds only zeros from `offset` to its end. It reads the first and the last page
    /// of that range, and a few between them.
    pub fn is_zero_from(&self, offset: u64) -> bool {
        const PAGE: u64 = 4096;
        const SAMPLES: u64 = 8;
        if offset >= self.len {
            return false;
        }
        let last = self.len.saturating_sub(PAGE).max(offset);
        let step = (last - offset).div_ceil(SAMPLES).max(PAGE);
        let earlier = (0..SAMPLES).map(|index| offset + index * step).take_while(|start| *start < last);
        std::iter::once(last).chain(earlier).all(|start| {
            let page = self.at_offset::<u8>(start, PAGE.min(self.len - start), "");
            page.is_ok_and(|page| page.iter().all(|byte| *byte == 0))
        })
    }

    pub fn table<T: Pod>(&self, address: u64, count: u64, part: &str) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        self.at_offset(self.locate(address, part)?.0, count, part)
    }

    pub fn record<T: Pod>(&self, address: u64, part: &str) -> Result<T> {
        Ok(self.table(address, 1, part)?[0])
    }

    /// The records before the first that `is_end`.
    pub fn until<T: Pod>(&self, address: u64, part: &str, is_end: impl Fn(&T) -> bool) -> Result<&[T]> {
        let (offset, len) = self.locate(address, part)?;
        let most = len / size_of::<T>() as u64;
        let mut count = 64;
        loop {
            let records = self.at_offset(offset, most.min(count), part)?;
            match records.iter().position(&is_end) {
                Some(end) => return Ok(&records[..end]),
                None if count >= most => return Err(Flaw::damaged(part)),
                None => count *= 8,
            }
        }
    }

    pub fn name(&self, address: u64, part: &str) -> Result<&[u8]> {
        short(self.until(address, part, |byte| *byte == 0)?)
    }
}

pub(super) fn short(name: &[u8]) -> Result<&[u8]> {
    if name.len() > limits::NAME_BYTES {
        Err(Flaw::over(limits::NAME_BYTES, "bytes in a name"))
    } else {
        Ok(name)
    }
}

/// The string at `offset` of a string table.
pub(super) fn string(table: &[u8], offset: u64) -> Option<&[u8]> {
    let rest = table.get(usize::try_from(offset).ok()?..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

pub(super) fn whole(path: &Path) -> Result<Vec<u8>> {
    let (file, len) = open(path)?;
    within_limit(len)?;
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes).map_err(|error| unopenable(path, &error))?;
    Ok(bytes)
}

pub(super) fn within_limit(size: u64) -> Result<()> {
    if size > limits::TABLE_BYTES {
        return Err(Flaw::over((limits::TABLE_BYTES >> 20) as usize, "MiB in one table"));
    }
    Ok(())
}

fn open(path: &Path) -> Result<(File, u64)> {
    let metadata = path.metadata().map_err(|error| unopenable(path, &error))?;
    // Opening a pipe would wait for a writer.
    if !metadata.is_file() {
        return Err(Flaw::Refused(if metadata.is_dir() { "is a folder" } else { "is not a regular file" }));
    }
    Ok((File::open(path).map_err(|error| unopenable(path, &error))?, metadata.len()))
}

pub(super) fn unopenable(path: &Path, error: &io::Error) -> Flaw {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Flaw::Absent,
        io::ErrorKind::PermissionDenied => {
            access::closed_folder(path).map_or(Flaw::Forbidden, Flaw::InClosedFolder)
        }
        _ => Flaw::Unopenable(format!("cannot be opened: {error}")),
    }
}
