//! Positioned reads in compressed data, of which only as much is unpacked as is read. A bundle of GPU code
//! lists its targets in the first KiB of what may be GiB.

use std::cell::{Cell, RefCell};
use std::io;

use anyhow::{Context, Result, ensure};
use rawzip::ReaderAt;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::inflate::Inflated;
use super::region::Region;
use crate::model::bytes::{KIB, MIB, show};

pub(super) const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// The most that is held unpacked.
pub(super) const MAX_HELD: u64 = 256 * MIB;
/// What is unpacked may be this many times its packed size, plus [`SMALL`]. Blender's PTX is 30 times.
const READ_RATIO: u64 = 128;
/// The same for a size that is only stated. Code for 15 targets packs 25-fold, and zeros 30,000-fold.
const STATED_RATIO: u64 = 1000;
const SMALL: u64 = 16 * MIB;
const FIRST_READ: u64 = 16 * KIB;
/// Enough for 16 GiB in blocks of an eighth of the usual size.
const MAX_BLOCKS: usize = 1 << 20;

/// The bytes that may yet be unpacked, so that many small streams cannot do what one large one may not.
pub(crate) struct Allowance(Cell<u64>);

impl Default for Allowance {
    fn default() -> Self {
        Self(Cell::new(MAX_HELD))
    }
}

impl Allowance {
    /// A prefix is unpacked anew each time that it doubles.
    fn grant(&self, packed: Region) {
        self.0.set(self.0.get().saturating_add(packed.len.saturating_mul(2 * READ_RATIO)));
    }
}

/// Refuses a size that no code packs down from.
pub(crate) fn check_ratio(packed: u64, stated: u64) -> Result<()> {
    ensure!(
        stated <= packed.saturating_mul(STATED_RATIO).saturating_add(SMALL),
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
    const HEADER: u64 = 2;
    let deflated = packed.part(HEADER, packed.len.saturating_sub(HEADER), "the compressed data")?;
    allowance.grant(packed);
    read(Region::new(&Inflated::new(deflated, len, &allowance.0), len))
}

/// One zstd frame (RFC 8878).
pub(crate) struct Zstd<'a> {
    pub frame: Region<'a>,
    /// What its header says that it unpacks to.
    pub stated: Option<u64>,
    allowance: &'a Allowance,
    held: RefCell<Vec<u8>>,
}

impl<'a> Zstd<'a> {
    /// The frame at the start of `region`. Its blocks are counted off, so that one that is cut short is noticed.
    pub fn open(region: Region<'a>, allowance: &'a Allowance) -> Result<Self> {
        const RUN: u32 = 1;
        const HAS_CHECKSUM: u8 = 4;
        let header = region.up_to(0, 18)?;
        let decoder = start_decoder(&header[..])?;
        let mut offset = decoder.bytes_read_from_source();
        for _ in 0..MAX_BLOCKS {
            let [low, middle, high] = region.record::<[u8; 3]>(offset, "the compressed data")?;
            let block = u32::from_le_bytes([low, middle, high, 0]);
            offset += 3 + if block >> 1 & 3 == RUN { 1 } else { u64::from(block >> 3) };
            if block & 1 == 1 {
                let checksum = if header[4] & HAS_CHECKSUM == 0 { 0 } else { 4 };
                let frame = region.part(0, offset + checksum, "the compressed data")?;
                allowance.grant(frame);
                let stated = Some(decoder.content_size()).filter(|len| *len > 0);
                return Ok(Self { frame, stated, allowance, held: RefCell::default() });
            }
        }
        anyhow::bail!("it is compressed in more than the limit of {MAX_BLOCKS} blocks")
    }

    /// The most of it that can be read.
    pub fn limit(&self) -> u64 {
        self.frame.len.saturating_mul(READ_RATIO).saturating_add(SMALL).min(MAX_HELD)
    }

    /// For a frame that states no size. Past the limit, the result is just some larger number.
    pub fn measure(&self) -> Result<u64> {
        self.unpack(self.limit() + 1)?;
        Ok(self.held.borrow().len() as u64)
    }

    /// Holds at least `len` bytes, if there are so many.
    fn unpack(&self, len: u64) -> Result<()> {
        // The decoder keeps back a window of bytes until the frame ends, and LLVM's window is the whole.
        // So the frame is ended early, with an empty last block and room for a checksum.
        const END: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];
        self.held.take();
        let mut source = io::BufReader::new(Sequential(self.frame, 0));
        let mut decoder = start_decoder(&mut source)?;
        let first = BlockDecodingStrategy::UptoBytes(len.try_into()?);
        if !decoder.decode_blocks(&mut source, first).ok().context(DAMAGED)? {
            decoder.decode_blocks(&END[..], BlockDecodingStrategy::All).ok().context(DAMAGED)?;
        }
        let bytes = decoder.collect().unwrap_or_default();
        let left = self.allowance.0.get().checked_sub(bytes.len() as u64);
        self.allowance.0.set(left.context("reading it takes more unpacking than the limit for its size")?);
        self.held.replace(bytes);
        Ok(())
    }

    fn reach(&self, end: u64) -> Result<()> {
        let held = self.held.borrow().len() as u64;
        if end > held {
            ensure!(end <= self.limit(), "it unpacks to more than the limit of {}", show(self.limit()));
            self.unpack(end.max(2 * held).max(FIRST_READ).min(self.limit()))?;
            ensure!(end <= self.held.borrow().len() as u64, "damaged: it does not unpack to the size stated");
        }
        Ok(())
    }
}

const DAMAGED: &str = "damaged: it does not unpack";

/// It takes memory as it fills its window, so any size of window will do.
fn start_decoder(source: impl io::Read) -> Result<FrameDecoder> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(u64::MAX);
    decoder.init(source).ok().context(DAMAGED)?;
    Ok(decoder)
}

impl ReaderAt for Zstd<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.reach(offset.saturating_add(buffer.len() as u64)).map_err(io::Error::other)?;
        self.held.borrow().read_at(buffer, offset)
    }
}

/// With the offset of the next read.
struct Sequential<'a>(Region<'a>, u64);

impl io::Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read_at(buffer, self.1)?;
        self.1 += read as u64;
        Ok(read)
    }
}
