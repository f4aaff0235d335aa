//! Reads at any offset of zstd and zlib data, and unpacks only as much of it as is read. A bundle of GPU code lists its
//! targets in the first KiB of what may be several GiB.

use std::cell::{Cell, RefCell};
use std::io;

use anyhow::{Context, Result, ensure};
use rawzip::ReaderAt;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::inflate::Inflated;
use super::region::Region;
use crate::model::bytes::{KIB, MIB, show};

pub(super) const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// The most unpacked bytes of one zstd frame that are kept in memory.
const MAX_HELD: u64 = 256 * MIB;
/// The unpacked data may be this many times its packed size, plus [`ALWAYS_ALLOWED`]. Blender's PTX packs 30-fold.
const READ_RATIO: u64 = 128;
/// A size that is only stated may be this many times the packed size, plus [`ALWAYS_ALLOWED`]. Code for 15 targets
/// packs 25-fold, and zeros 30,000-fold.
const STATED_RATIO: u64 = 1000;
/// The unpacked size that is accepted however small the packed data is.
const ALWAYS_ALLOWED: u64 = 16 * MIB;
/// The least that is unpacked of a zstd frame at a time.
const FIRST_READ: u64 = 16 * KIB;
/// The most blocks that a zstd frame may have. They are enough for 16 GiB in blocks of an eighth of the usual size.
const MAX_BLOCKS: usize = 1 << 20;

const DAMAGED: &str = "damaged: it does not unpack";

/// How many more bytes may be unpacked. Streams share it, so that many small ones cannot get round the limit on one.
pub(crate) struct Allowance(Cell<u64>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Cell::new(MAX_HELD))
    }
}

impl Allowance {
    /// Adds what one more stream may unpack. That is twice [`READ_RATIO`], because a frame is unpacked again from its
    /// start each time that the part in memory doubles.
    fn grant(&self, packed: Region) {
        self.0.set(self.0.get().saturating_add(packed.len.saturating_mul(2 * READ_RATIO)));
    }
}

/// Refuses a `stated` size that is too large to be real code, given the `packed` size.
pub(crate) fn check_ratio(packed: u64, stated: u64) -> Result<()> {
    ensure!(
        stated <= packed.saturating_mul(STATED_RATIO).saturating_add(ALWAYS_ALLOWED),
        "it unpacks to {}, more than the limit of {STATED_RATIO} times its size",
        show(stated)
    );
    Ok(())
}

/// Calls `read` with what a zlib stream unpacks to.
pub(crate) fn read_zlib<T>(
    packed: Region,
    len: u64,
    allowance: &Allowance,
    read: impl FnOnce(Region) -> Result<T>,
) -> Result<T> {
    // The zlib header is skipped, which leaves a raw deflate stream.
    const HEADER: u64 = 2;
    let deflated = packed.part(HEADER, packed.len.saturating_sub(HEADER), "the compressed data")?;
    allowance.grant(packed);
    read(Region::new(&Inflated::new(deflated, len, &allowance.0), len))
}

/// One zstd frame (RFC 8878), which reads as what it unpacks to.
pub(crate) struct Zstd<'a> {
    /// The packed bytes.
    pub frame: Region<'a>,
    /// The unpacked size, if the frame's header gives it.
    pub stated: Option<u64>,
    allowance: &'a Allowance,
    /// The start of the unpacked data, as far as it has been needed.
    held: RefCell<Vec<u8>>,
}

impl<'a> Zstd<'a> {
    /// Opens the frame at the start of `region`. It steps through the blocks, so a frame that is cut short is noticed.
    pub fn open(region: Region<'a>, allowance: &'a Allowance) -> Result<Self> {
        /// The type of a block that repeats one byte, and so stores only that byte.
        const REPEATED_BYTE: u32 = 1;
        /// The flag in the frame's descriptor, which follows the magic number, that says a checksum ends the frame.
        const HAS_CHECKSUM: u8 = 4;
        const LONGEST_HEADER: u64 = 18;
        let header = region.up_to(0, LONGEST_HEADER)?;
        let decoder = start_decoder(&header[..])?;
        let mut offset = decoder.bytes_read_from_source();
        for _ in 0..MAX_BLOCKS {
            // A block's header has three bytes: a bit that marks the last block, two bits of type, and the length.
            let [low, middle, high] = region.record::<[u8; 3]>(offset, "the compressed data")?;
            let block = u32::from_le_bytes([low, middle, high, 0]);
            let (is_last, block_type, block_len) = (block & 1 == 1, block >> 1 & 3, block >> 3);
            offset += 3 + if block_type == REPEATED_BYTE { 1 } else { u64::from(block_len) };
            if is_last {
                let descriptor = header[ZSTD_MAGIC.len()];
                let checksum_len = if descriptor & HAS_CHECKSUM == 0 { 0 } else { 4 };
                let frame = region.part(0, offset + checksum_len, "the compressed data")?;
                allowance.grant(frame);
                let stated = Some(decoder.content_size()).filter(|len| *len > 0);
                return Ok(Self { frame, stated, allowance, held: RefCell::default() });
            }
        }
        anyhow::bail!("it is compressed in more than the limit of {MAX_BLOCKS} blocks")
    }

    /// Returns the most unpacked bytes that can be read of this frame.
    pub fn limit(&self) -> u64 {
        self.frame.len.saturating_mul(READ_RATIO).saturating_add(ALWAYS_ALLOWED).min(MAX_HELD)
    }

    /// Finds the unpacked size of a frame that states none. Past the limit, the result is just some larger number.
    pub fn measure(&self) -> Result<u64> {
        self.unpack(self.limit() + 1)?;
        Ok(self.held.borrow().len() as u64)
    }

    /// Unpacks the frame from its start until at least `len` bytes are held, or the frame ends.
    fn unpack(&self, len: u64) -> Result<()> {
        // The decoder keeps back a window of bytes until the frame ends, and LLVM makes the window as large as the
        // data. So the frame is ended early, with an empty last block and room for a checksum.
        const END: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
        self.held.take();
        let mut source = io::BufReader::new(Sequential { region: self.frame, offset: 0 });
        let mut decoder = start_decoder(&mut source)?;
        let first = BlockDecodingStrategy::UptoBytes(len.try_into()?);
        let has_ended = decoder.decode_blocks(&mut source, first).ok().context(DAMAGED)?;
        if !has_ended {
            decoder.decode_blocks(&END[..], BlockDecodingStrategy::All).ok().context(DAMAGED)?;
        }
        let bytes = decoder.collect().unwrap_or_default();
        let left = self.allowance.0.get().checked_sub(bytes.len() as u64);
        self.allowance.0.set(left.context("reading it takes more unpacking than the limit for its size")?);
        self.held.replace(bytes);
        Ok(())
    }

    /// Makes sure that the unpacked bytes up to `end` are held.
    fn hold_until(&self, end: u64) -> Result<()> {
        let held = self.held.borrow().len() as u64;
        if end > held {
            ensure!(end <= self.limit(), "it unpacks to more than the limit of {}", show(self.limit()));
            self.unpack(end.max(2 * held).max(FIRST_READ).min(self.limit()))?;
            ensure!(end <= self.held.borrow().len() as u64, "damaged: it does not unpack to the size stated");
        }
        Ok(())
    }
}

/// Reads a frame's header. The decoder takes memory only as it fills its window, so any size of window is accepted.
fn start_decoder(source: impl io::Read) -> Result<FrameDecoder> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(u64::MAX);
    decoder.init(source).ok().context(DAMAGED)?;
    Ok(decoder)
}

impl ReaderAt for Zstd<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.hold_until(offset.saturating_add(buffer.len() as u64)).map_err(io::Error::other)?;
        self.held.borrow().read_at(buffer, offset)
    }
}

/// Reads a region from start to end.
struct Sequential<'a> {
    region: Region<'a>,
    offset: u64,
}

impl io::Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.region.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
