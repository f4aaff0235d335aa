//! Reads at any offset of a deflate stream, in little memory and with no temporary file.
//!
//! An ELF file's section table comes after the sections, so a reader must go back. The inflater's
//! state is saved in a bookmark at intervals on the way forward, and a read resumes from the nearest one.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};
use rawzip::ReaderAt;

use super::region::Region;

/// The unpacked data is handled in blocks of this many bytes. They have nothing to do with deflate's own blocks.
const BLOCK: u64 = 64 * 1024;
/// How many of the blocks that were unpacked last are kept.
const RECENT_BLOCKS: usize = 64;
/// Each read is charged as this many bytes, or millions of tiny records would take far longer than their bytes do.
const READ_COST: u64 = 8192;
/// The most bookmarks that one stream gets. Each takes 43 KiB.
const MAX_BOOKMARKS: u64 = 256;
const LEAST_BLOCKS_BETWEEN_BOOKMARKS: u64 = 16;

/// The state of the inflater just before it unpacks the block with the index `block`.
#[derive(Clone)]
struct Position {
    state: Box<InflateState>,
    packed_offset: u64,
    block: u64,
}

/// What has been unpacked of a stream so far.
struct Progress {
    position: Position,
    bookmarks: Vec<Position>,
    /// The latest blocks with their indexes, newest first.
    recent: VecDeque<(u64, Vec<u8>)>,
    /// The index of the first block that was never unpacked.
    frontier: u64,
    /// The checksum of the blocks before the frontier.
    checksum: crc32fast::Hasher,
}

/// A raw deflate stream, which reads as what it unpacks to.
pub(super) struct Inflated<'a> {
    packed: Region<'a>,
    /// The unpacked size that the archive states.
    len: u64,
    /// How many more bytes may be unpacked. A block that is unpacked again counts again.
    budget: &'a Cell<u64>,
    progress: RefCell<Progress>,
}

impl<'a> Inflated<'a> {
    pub fn new(packed: Region<'a>, len: u64, budget: &'a Cell<u64>) -> Self {
        let progress = Progress {
            position: Position {
                state: InflateState::new_boxed(DataFormat::Raw),
                packed_offset: 0,
                block: 0,
            },
            bookmarks: Vec::new(),
            recent: VecDeque::new(),
            frontier: 0,
            checksum: crc32fast::Hasher::new(),
        };
        Self { packed, len, budget, progress: RefCell::new(progress) }
    }

    /// Unpacks what has not been read, and returns the CRC-32 of the whole.
    pub fn finish(&self) -> io::Result<u32> {
        let progress = &mut *self.progress.borrow_mut();
        let last = self.len / BLOCK;
        if progress.frontier <= last {
            self.unpack_through(progress, last)?;
        }
        Ok(progress.checksum.clone().finalize())
    }

    /// Unpacks from the nearest known position up to and including `block`, which ends up first among the recent ones.
    fn unpack_through(&self, progress: &mut Progress, block: u64) -> io::Result<()> {
        // The interval is the number of blocks between bookmarks.
        let interval = (self.len / BLOCK).div_ceil(MAX_BOOKMARKS).max(LEAST_BLOCKS_BETWEEN_BOOKMARKS);
        let current = progress.position.block;
        // A bookmark is used to go back, or to jump ahead.
        if let Some(bookmark) = progress.bookmarks.iter().rfind(|bookmark| bookmark.block <= block)
            && (current > block || bookmark.block > current)
        {
            progress.position = bookmark.clone();
        }
        while progress.position.block <= block {
            let index = progress.position.block;
            if index == progress.frontier && index.is_multiple_of(interval) {
                progress.bookmarks.push(progress.position.clone());
            }
            // The oldest block's buffer is reused, once enough blocks are kept.
            let oldest =
                if progress.recent.len() >= RECENT_BLOCKS { progress.recent.pop_back() } else { None };
            let mut bytes = oldest.map(|(_, bytes)| bytes).unwrap_or_default();
            self.unpack_next(&mut progress.position, &mut bytes)?;
            if index == progress.frontier {
                progress.checksum.update(&bytes);
                progress.frontier += 1;
            }
            progress.recent.push_front((index, bytes));
        }
        Ok(())
    }

    /// Unpacks the block at `position` into `bytes`, and moves the position past it.
    fn unpack_next(&self, position: &mut Position, bytes: &mut Vec<u8>) -> io::Result<()> {
        let expected = (self.len - position.block * BLOCK).min(BLOCK) as usize;
        // The last block is always short. Room for one byte more reveals a stated size that is too small.
        bytes.resize((expected + 1).min(BLOCK as usize), 0);
        let (mut filled, mut input) = (0, [0; 8192]);
        let packed_before = position.packed_offset;
        while filled < bytes.len() {
            let read = self.packed.read_at(&mut input, position.packed_offset)?;
            let result = inflate(&mut position.state, &input[..read], &mut bytes[filled..], MZFlush::None);
            position.packed_offset += result.bytes_consumed as u64;
            filled += result.bytes_written;
            match result.status {
                Ok(MZStatus::StreamEnd) => break,
                Ok(_) | Err(MZError::Buf) if result.bytes_consumed + result.bytes_written > 0 => {}
                _ => return Err(io::Error::other("damaged: it does not unpack")),
            }
        }
        if filled != expected {
            return Err(io::Error::other(format!(
                "damaged: it does not unpack to the {} bytes stated",
                self.len
            )));
        }
        bytes.truncate(filled);
        position.block += 1;
        self.spend((position.packed_offset - packed_before).max(filled as u64))
    }

    /// Takes `work`, in bytes, from the budget, and fails once that is used up.
    fn spend(&self, work: u64) -> io::Result<()> {
        let left = self.budget.get().saturating_sub(work);
        self.budget.set(left);
        if left == 0 {
            return Err(io::Error::other(
                "reading it takes more unpacking than the limit for an archive of this size",
            ));
        }
        Ok(())
    }
}

impl ReaderAt for Inflated<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.len {
            return Ok(0);
        }
        self.spend(READ_COST)?;
        let progress = &mut *self.progress.borrow_mut();
        let block = offset / BLOCK;
        let position = match progress.recent.iter().position(|(index, _)| *index == block) {
            Some(position) => position,
            None => {
                self.unpack_through(progress, block)?;
                0
            }
        };
        progress.recent.get(position).map_or(Ok(0), |(_, bytes)| bytes.read_at(buffer, offset % BLOCK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_in_any_order_give_the_original_bytes() {
        let original: Vec<u8> = (0..100 * BLOCK).map(|at| (at / 1001) as u8).collect();
        let packed = miniz_oxide::deflate::compress_to_vec(&original, 1);
        let (packed, budget) = (Region::new(&packed, packed.len() as u64), Cell::new(u64::MAX));
        let inflated = Inflated::new(packed, 100 * BLOCK, &budget);
        for offset in [90 * BLOCK - 7, 5, 17 * BLOCK + 1, 95 * BLOCK, 3 * BLOCK - 1] {
            let mut bytes = [0; 3000];
            inflated.read_exact_at(&mut bytes, offset).unwrap();
            assert!(bytes == original[offset as usize..][..3000], "at {offset}");
        }
        assert_eq!(inflated.finish().unwrap(), crc32fast::hash(&original));
        for wrong in [0, 99 * BLOCK, 100 * BLOCK - 1, 100 * BLOCK + 1] {
            assert!(Inflated::new(packed, wrong, &budget).finish().is_err(), "{wrong}");
        }
        assert!(Inflated::new(packed, 100 * BLOCK, &Cell::new(BLOCK)).finish().is_err());
    }
}
