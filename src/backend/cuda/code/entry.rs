//! Reads the entries of a fat binary's module. Each is a header, and then the module's code for one target.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use object::{LittleEndian as Le, U16, U32, U64};

use super::cubin::{self, Cubin};
use super::module::CodeObject;
use super::ptx;
use super::target::{Form, Target, Variant};
use crate::binary::compressed::{Allowance, Zstd};
use crate::binary::{CHUNK, Region};
use crate::model::bytes::{KIB, MIB};

/// The size of an entry's header in early toolkits, where it ends after the flags.
const SHORTEST_ENTRY_HEADER: u64 = 48;
/// The size of the fixed part of an entry's header in later toolkits, where it goes on to the unpacked size.
const ENTRY_HEADER: u64 = 64;

/// The offsets of the fields in an entry's header. All numbers are little-endian.
mod at {
    pub const KIND: usize = 0;
    /// The size of the header. An entry inside a concatenated one has the offset of its code here instead.
    pub const HEADER_SIZE: usize = 4;
    /// The size of the payload. An entry inside a concatenated one has the unpacked size of its code here instead.
    pub const PAYLOAD_SIZE: usize = 8;
    /// The size of a compressed payload without its padding.
    pub const COMPRESSED_SIZE: usize = 16;
    /// The offset of two numbers, which are the offset and length of the compiler's options. Zero means no options.
    pub const OPTIONS: usize = 20;
    pub const ISA_MINOR: usize = 24;
    pub const ISA_MAJOR: usize = 26;
    /// The target's digits as a number, such as 86.
    pub const TARGET: usize = 28;
    /// The offset and the length of the source file's name.
    pub const SOURCE_NAME: usize = 32;
    pub const FLAGS: usize = 40;
    pub const UNPACKED_SIZE: usize = 56;
    /// How many entries a concatenated one holds.
    pub const CONCATENATED_COUNT: usize = 64;
}

/// The encoding of a payload that is stored as it is.
const PLAIN: u64 = 0;
/// The flag of a payload that is compressed with LZ4.
const LZ4: u64 = 0x2000;
/// The flag of a payload that is compressed with zstd.
const ZSTD: u64 = 0x8000;
/// Every flag that changes the payload's bytes: the two above, older compression and obfuscation.
const ENCODED: u64 = 0x1_F000;
/// The flag of a target that ends in `a`.
const SPECIFIC: u64 = 0x10_0000;
/// The flag of a target that ends in `f`.
const FAMILY: u64 = 0x20_0000;

/// The most entries in a module. A real one has an entry or two for each GPU generation.
const MAX_ENTRIES: u64 = 1024;
/// The most that is unpacked to reach a cubin's notes.
const LARGEST_UNPACKED_CUBIN: u64 = MIB;

/// How much of PTX is read at first. Compilers write `.target` within the first few hundred bytes.
const PTX_START: u64 = KIB;
/// The most that is unpacked if `.target` is not within [`PTX_START`], as a multiple of the packed size.
const PTX_RATIO: u64 = 64;

/// The kind of entry that `nvcc --concat` writes. It compresses several entries as one, and moves their headers into
/// that one's header.
const CONCATENATED: u64 = 0x100;
/// Where those headers start in the header of a concatenated entry.
const CONCATENATED_HEADERS: u64 = 72;

/// A module's code for one target, with what is needed to unpack it.
pub(super) struct Entry<'a> {
    pub code: CodeObject,
    /// The flags that say how the payload is stored: [`PLAIN`], or some of those in [`ENCODED`].
    encoding: u64,
    /// The stored bytes, without their padding if they are compressed. Concatenated entries share one payload.
    payload: Region<'a>,
    /// Where its code starts in the unpacked payload.
    start: u64,
    /// The length of its code once that is unpacked.
    pub unpacked_size: u64,
    /// The length of the whole payload once that is unpacked.
    unpacked_payload: u64,
}

/// Reads the headers of all entries in the body of a module.
pub(super) fn read_entries(body: Region) -> Result<Vec<Entry>> {
    let (mut entries, mut offset) = (Vec::new(), 0);
    while offset < body.len {
        let header = body.up_to(offset, ENTRY_HEADER)?;
        let header_size = u32_at(&header, at::HEADER_SIZE);
        ensure!(header_size >= SHORTEST_ENTRY_HEADER, "damaged: an entry's header is too short");
        let whole_header = body.part(offset, header_size, "an entry's header")?;
        let payload = body.part(offset + header_size, u64_at(&header, at::PAYLOAD_SIZE), "an entry")?;
        offset += header_size + payload.len;
        let header = &header[..header_size.min(ENTRY_HEADER) as usize];
        if u16_at(header, at::KIND) == CONCATENATED {
            entries.extend(read_concatenated(whole_header, payload)?);
        } else {
            entries.push(Entry::new(header, header, payload)?);
        }
        check_count(entries.len() as u64)?;
    }
    Ok(entries)
}

fn check_count(entries: u64) -> Result<()> {
    ensure!(entries <= MAX_ENTRIES, "it has more than the limit of {MAX_ENTRIES} entries");
    Ok(())
}

/// Reads the entries that a concatenated one holds. `headers` is its whole header.
fn read_concatenated<'a>(headers: Region<'a>, payload: Region<'a>) -> Result<Vec<Entry<'a>>> {
    let outer = headers.up_to(0, CONCATENATED_HEADERS)?;
    let count = u32_at(&outer, at::CONCATENATED_COUNT);
    check_count(count)?;
    let (mut entries, mut offset) = (Vec::new(), CONCATENATED_HEADERS);
    for _ in 0..count {
        let header: [u8; ENTRY_HEADER as usize] = headers.record(offset, "a concatenated entry")?;
        let (start, unpacked_size) = (u32_at(&header, at::HEADER_SIZE), u64_at(&header, at::PAYLOAD_SIZE));
        let entry = Entry::new(&header, &outer, payload)?;
        // This only checks that the code lies within the unpacked payload.
        Region::new(&payload, entry.unpacked_payload).part(start, unpacked_size, "a concatenated entry")?;
        entries.push(Entry { start, unpacked_size, ..entry });
        offset += inner_header_size(headers, offset, &header)?;
    }
    ensure!(count > 0 && offset == headers.len, "damaged: concatenated entries do not fill their header");
    Ok(entries)
}

/// Works out the size of the `header` at `offset` in a concatenated entry, where it is not stated.
///
/// The header ends with the source's name and the options, where it has them. Each is given by an offset and a
/// length, and has a zero after it.
fn inner_header_size(headers: Region, offset: u64, header: &[u8]) -> Result<u64> {
    let options = match u32_at(header, at::OPTIONS) {
        0 => Vec::new(),
        place => headers.up_to(offset + place, 8)?,
    };
    let end_of_text = |place: &[u8]| (u32_at(place, 0) + u32_at(place, 4) + 1).next_multiple_of(8);
    Ok(ENTRY_HEADER.max(end_of_text(&header[at::SOURCE_NAME..])).max(end_of_text(&options)))
}

impl<'a> Entry<'a> {
    /// Reads an entry's `header`. `packing` is the header that says how the payload is stored: the outer header for
    /// an entry inside a concatenated one, and otherwise `header` again.
    fn new(header: &[u8], packing: &[u8], payload: Region<'a>) -> Result<Self> {
        let form = match u16_at(header, at::KIND) {
            0 => bail!("damaged: an entry has no kind"),
            1 => Form::Ptx,
            2 => Form::Machine,
            8 => Form::Lto,
            _ => Form::Other,
        };
        let (flags, encoding) = (u64_at(header, at::FLAGS), u64_at(packing, at::FLAGS) & ENCODED);
        let variant = if flags & SPECIFIC != 0 {
            Variant::Specific
        } else if flags & FAMILY != 0 {
            Variant::Family
        } else {
            Variant::Plain
        };
        let digits = u32_at(header, at::TARGET);
        let isa = (form == Form::Ptx).then(|| (u16_at(header, at::ISA_MAJOR), u16_at(header, at::ISA_MINOR)));
        let code = CodeObject {
            target: Target::new(form, digits, variant),
            listed_as: None,
            isa,
            zstd: encoding & ZSTD != 0,
            concatenated: u16_at(packing, at::KIND) == CONCATENATED,
        };
        let is_compressed = encoding & (LZ4 | ZSTD) != 0;
        let unpacked_size = if is_compressed { u64_at(packing, at::UNPACKED_SIZE) } else { payload.len };
        let mut entry =
            Self { code, encoding, payload, start: 0, unpacked_size, unpacked_payload: unpacked_size };
        if matches!(form, Form::Lto | Form::Other) {
            return Ok(entry);
        }
        ensure!((10..1000).contains(&digits), "damaged: an entry has the target {digits}");
        ensure!(isa.is_none_or(|(major, _)| major > 0), "damaged: a PTX entry has no ISA version");
        if is_compressed {
            entry.payload =
                payload.part(0, u32_at(packing, at::COMPRESSED_SIZE), "an entry's compressed code")?;
        }
        Ok(entry)
    }

    /// Checks that the payload starts as its header says, with the magic of zstd or of ELF.
    pub fn check_start(&self) -> Result<()> {
        const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
        // `self.start` is an offset in the unpacked payload, so it does not apply to encoded bytes.
        let offset = if self.encoding == PLAIN { self.start } else { 0 };
        let first_bytes = self.payload.up_to(offset, 4)?;
        let is_intact = match (self.code.target.form, self.encoding) {
            (Form::Lto | Form::Other, _) => true,
            (_, ZSTD) => first_bytes == ZSTD_MAGIC,
            (Form::Machine, PLAIN) => first_bytes == object::elf::ELFMAG,
            _ => first_bytes.iter().any(|&byte| byte != 0),
        };
        ensure!(is_intact, "damaged: an entry for {} holds no such code", self.code.target);
        Ok(())
    }

    /// Tells whether its code's start can be read without decoding a zstd block of 128 KiB, or other entries' code.
    pub fn is_cheap_to_open(&self) -> bool {
        self.encoding == PLAIN || (self.encoding == LZ4 && self.start == 0)
    }

    /// Takes the target from the PTX itself where that is narrower than the header's. Clang's builds of
    /// TensorFlow 2.20 list PTX for `sm_90a` as `compute_90`, and no later GPU can compile it.
    pub fn read_ptx_target(&mut self) {
        let Some(stated) = self.target_stated_in_ptx() else { return };
        let listed = self.code.target;
        // Variants ascend from plain to family to specific, so a greater target runs on fewer GPUs.
        let is_narrower = (stated.number, stated.variant) > (listed.number, listed.variant)
            || (listed.variant == Variant::Plain && stated.variant != Variant::Plain);
        if is_narrower {
            self.code.target = stated;
            self.code.listed_as = Some(listed);
        }
    }

    /// Reads the `.target` line from the start of the PTX, or else from as much of it as is worth unpacking.
    fn target_stated_in_ptx(&self) -> Option<Target> {
        let target_in = |text: Vec<u8>| ptx::read_header(&text).ok().flatten().map(|code| code.target);
        if let Some(target) = self.ptx_start().ok().and_then(target_in) {
            return Some(target);
        }
        let largest = self.payload.len.saturating_mul(PTX_RATIO).min(256 * MIB);
        self.read_unpacked(largest, |text| text.up_to(0, CHUNK)).ok()?.and_then(target_in)
    }

    /// Returns the first bytes of its text, or none if they cannot be had without unpacking all of it.
    fn ptx_start(&self) -> Result<Vec<u8>> {
        let len = PTX_START.min(self.unpacked_size);
        match (self.encoding, self.start) {
            (PLAIN, start) => self.payload.up_to(start, len),
            (ZSTD, 0) => {
                let allowance = Allowance::default();
                Region::new(&Zstd::open(self.payload, &allowance)?, self.unpacked_payload).up_to(0, len)
            }
            (LZ4, 0) => {
                // The block is cut short, so the decoder ends in an error, and leaves what it has written.
                let mut text = vec![0; 2 * PTX_START as usize];
                let _ = lz4_flex::block::decompress_into(&self.payload.up_to(0, PTX_START)?, &mut text);
                Ok(text)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Reads its cubin's headers. Gives `None` if it is too large to unpack, or encoded in a way that only NVIDIA's
    /// tools undo.
    pub fn read_cubin(&self) -> Result<Option<Cubin>> {
        self.read_unpacked(LARGEST_UNPACKED_CUBIN, cubin::read)
            .with_context(|| format!("the cubin for {}", self.code.target))
    }

    /// Lists the symbols of its kernels. Gives `None` if they cannot be had by unpacking at most `largest` bytes.
    pub fn kernel_symbols(&self, largest: u64) -> Result<Option<Vec<String>>> {
        match self.code.target.form {
            Form::Machine => self.read_unpacked(largest, cubin::kernel_symbols),
            Form::Ptx => self.read_unpacked(largest, |text| Ok(ptx::kernel_symbols(&text.all("PTX")?))),
            Form::Lto | Form::Other => Ok(None),
        }
    }

    /// Calls `read` with the entry's code. Gives `None` if its encoding is unknown, or it has more than `largest` bytes
    /// to unpack.
    fn read_unpacked<T>(&self, largest: u64, read: impl Fn(Region) -> Result<T>) -> Result<Option<T>> {
        let read_own_part = |unpacked_payload: Region| {
            read(unpacked_payload.part(self.start, self.unpacked_size, "an entry")?).map(Some)
        };
        let encoding = self.encoding;
        if encoding == PLAIN {
            return read_own_part(self.payload);
        }
        if !matches!(encoding, LZ4 | ZSTD) || self.unpacked_payload.max(self.payload.len) > largest {
            return Ok(None);
        }
        let packed = self.payload.up_to(0, self.payload.len)?;
        let mut bytes = vec![0; self.unpacked_payload as usize];
        let is_unpacked = if encoding == LZ4 {
            lz4_flex::block::decompress_into(&packed, &mut bytes).is_ok()
        } else {
            ruzstd::decoding::StreamingDecoder::new_with_max_window_size(&packed[..], largest.max(8 * MIB))
                .is_ok_and(|mut decoder| decoder.read_exact(&mut bytes).is_ok())
        };
        ensure!(is_unpacked, "damaged: it does not unpack");
        read_own_part(Region::new(&bytes, self.unpacked_payload))
    }
}

/// Returns the field at `offset` in a header, or `None` if it is past the end. The functions below give zero for that.
fn field<T: object::Pod>(header: &[u8], offset: usize) -> Option<&T> {
    object::from_bytes(header.get(offset..)?).ok().map(|(field, _)| field)
}

fn u16_at(header: &[u8], offset: usize) -> u64 {
    field::<U16<Le>>(header, offset).map_or(0, |field| field.get(Le).into())
}

fn u32_at(header: &[u8], offset: usize) -> u64 {
    field::<U32<Le>>(header, offset).map_or(0, |field| field.get(Le).into())
}

pub(super) fn u64_at(header: &[u8], offset: usize) -> u64 {
    field::<U64<Le>>(header, offset).map_or(0, |field| field.get(Le))
}
