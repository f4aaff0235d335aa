//! Fat binaries: a row of modules, each a row of entries with one translation of the module.
//!
//! NVIDIA does not document the format. The offsets here were confirmed on files from CUDA 11.8 to
//! 13.0 against `cuobjdump`.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use object::{LittleEndian as Le, U16, U32, U64};

use super::cubin::{self, Cubin};
use super::module::CodeObject;
use super::object_modules::{ObjectModules, Section};
use super::target::{Form, Target, Variant};
use crate::binary::{CHUNK, Region};
use crate::model::bytes::KIB;

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
/// The magic, version 1 and the size of the module header.
const SIGNATURE: [u8; 8] = [MAGIC[0], MAGIC[1], MAGIC[2], MAGIC[3], 1, 0, MODULE_HEADER as u8, 0];
const MODULE_HEADER: u64 = 16;
/// Entries of early toolkits end after the flags; later ones go on to the unpacked size.
const SHORTEST_ENTRY_HEADER: u64 = 48;
const ENTRY_HEADER: u64 = 64;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// Every flag that changes the payload's bytes: the two above, older compression, obfuscation.
const ENCODED: u64 = 0x1_F000;
const SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

/// A module has an entry or two for each GPU generation.
const MAX_ENTRIES: usize = 1024;
/// Cubins without kernels or variables measure 0.7 to 2 KiB.
const LARGEST_EMPTY_CUBIN: u64 = 4 * KIB;
/// The most that is unpacked to reach a cubin's notes.
const LARGEST_UNPACKED_CUBIN: u64 = 1024 * KIB;

struct Entry<'a> {
    code: CodeObject,
    flags: u64,
    /// Without its padding, if it is compressed.
    payload: Region<'a>,
    unpacked_size: u64,
}

/// Reads a region that holds nothing but modules and the zeros that align them.
pub(super) fn walk(region: Region, section: Section, found: &mut ObjectModules) -> Result<()> {
    let (mut offset, mut step) = (0, MODULE_HEADER);
    while offset < region.len {
        let bytes = region.up_to(offset, step)?;
        if bytes.iter().fold(0, |all, byte| all | byte) == 0 {
            offset += step;
            step = CHUNK.min(step * 2);
        } else {
            offset += bytes.iter().take_while(|&&byte| byte == 0).count() as u64;
            offset += module(region, offset, Some(section), found)?;
            step = MODULE_HEADER;
        }
    }
    Ok(())
}

/// Finds the modules in a file that no longer says where they are.
pub(super) fn search(region: Region, found: &mut ObjectModules) -> Result<()> {
    const ALIGNMENT: usize = 8;
    let finder = memchr::memmem::Finder::new(&SIGNATURE);
    let mut next = 0;
    for start in (0..region.len).step_by(CHUNK as usize) {
        if start + CHUNK <= next {
            continue;
        }
        for at in finder.find_iter(&region.up_to(start, CHUNK)?).filter(|at| at % ALIGNMENT == 0) {
            let offset = start + at as u64;
            if offset >= next {
                next = offset + module(region, offset, None, found)?;
            }
        }
    }
    Ok(())
}

/// Adds the module at `offset` to `found` and returns its length.
fn module(region: Region, offset: u64, section: Option<Section>, found: &mut ObjectModules) -> Result<u64> {
    let mut read = || {
        let header: [u8; MODULE_HEADER as usize] = region.record(offset, "its header")?;
        ensure!(header.starts_with(&MAGIC), "damaged: it does not start as a module does");
        ensure!(
            header.starts_with(&SIGNATURE),
            "damaged, or in a version of the format that gpugate does not know"
        );
        let body = region.part(offset + MODULE_HEADER, u64_at(&header, 8), "the module")?;
        let entries = entries(body)?;
        for entry in &entries {
            found.defer_error(entry.check_start());
        }
        let mut relocatable = entries.iter().any(|entry| entry.code.target.form == Form::Lto);
        let cubins = entries.iter().filter(|entry| entry.code.target.form == Form::Machine);
        if (section.is_none() || found.wants_cubin())
            && let Some(smallest) = cubins.min_by_key(|entry| entry.unpacked_size)
        {
            let cubin = found.defer_error(smallest.cubin()).flatten();
            found.saw_cubin(cubin.as_ref());
            relocatable |= cubin.is_some_and(|cubin| cubin.relocatable);
        }
        let section = section.unwrap_or(if relocatable { Section::Relocatable } else { Section::Loaded });
        let empty = found.defer_error(is_empty(&entries)).unwrap_or(false);
        found.add(section, entries.iter().map(|entry| entry.code).collect(), empty)?;
        Ok(MODULE_HEADER + body.len)
    };
    read().with_context(|| format!("the CUDA module at offset {offset}"))
}

/// nvcc adds a module without kernels to each program that it links, and never with PTX. Counting
/// it would make every program that runs through PTX look half covered. Only its cubins tell it apart.
fn is_empty(entries: &[Entry]) -> Result<bool> {
    let (cubins, others): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.code.target.form == Form::Machine);
    let has_cubin =
        |other: &&Entry| cubins.iter().any(|cubin| cubin.code.target.number == other.code.target.number);
    if cubins.iter().any(|cubin| cubin.unpacked_size > LARGEST_EMPTY_CUBIN) || !others.iter().all(has_cubin) {
        return Ok(false);
    }
    match cubins.iter().max_by_key(|cubin| cubin.unpacked_size) {
        Some(largest) => Ok(largest.cubin()?.is_some_and(|cubin| cubin.empty)),
        None => Ok(true),
    }
}

fn entries(body: Region) -> Result<Vec<Entry>> {
    let (mut entries, mut offset) = (Vec::new(), 0);
    while offset < body.len {
        ensure!(entries.len() < MAX_ENTRIES, "it has more than the limit of {MAX_ENTRIES} entries");
        let header = body.up_to(offset, ENTRY_HEADER)?;
        let header_size = u32_at(&header, 4);
        ensure!(header_size >= SHORTEST_ENTRY_HEADER, "damaged: an entry's header is too short");
        body.part(offset, header_size, "an entry's header")?;
        let payload = body.part(offset + header_size, u64_at(&header, 8), "an entry")?;
        offset += header_size + payload.len;
        entries.push(Entry::new(&header[..header_size.min(ENTRY_HEADER) as usize], payload)?);
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    fn new(header: &[u8], payload: Region<'a>) -> Result<Self> {
        let form = match u16_at(header, 0) {
            0 => bail!("damaged: an entry has no kind"),
            1 => Form::Ptx,
            2 => Form::Machine,
            8 => Form::Lto,
            _ => Form::Other,
        };
        let flags = u64_at(header, 40);
        let variant = match (flags & SPECIFIC, flags & FAMILY) {
            (0, 0) => Variant::Plain,
            (0, _) => Variant::Family,
            _ => Variant::Specific,
        };
        let digits = u32_at(header, 28);
        let isa = (form == Form::Ptx).then(|| (u16_at(header, 26), u16_at(header, 24)));
        let code = CodeObject { target: Target::new(form, digits, variant), isa, zstd: flags & ZSTD != 0 };
        let mut entry = Self { code, flags, payload, unpacked_size: payload.len };
        if matches!(form, Form::Lto | Form::Other) {
            return Ok(entry);
        }
        ensure!((10..1000).contains(&digits), "damaged: an entry has the target {digits}");
        ensure!(isa.is_none_or(|(major, _)| major > 0), "damaged: a PTX entry has no ISA version");
        if flags & (LZ4 | ZSTD) != 0 {
            entry.payload = payload.part(0, u32_at(header, 16), "an entry's compressed code")?;
            entry.unpacked_size = u64_at(header, 56);
        }
        Ok(entry)
    }

    fn check_start(&self) -> Result<()> {
        let start = self.payload.up_to(0, 4)?;
        let is_intact = match (self.code.target.form, self.flags & ENCODED) {
            (Form::Lto | Form::Other, _) => true,
            (_, ZSTD) => start == [0x28, 0xB5, 0x2F, 0xFD],
            (Form::Machine, 0) => start == object::elf::ELFMAG,
            _ => start.iter().any(|&byte| byte != 0),
        };
        ensure!(is_intact, "damaged: an entry for {} holds no such code", self.code.target);
        Ok(())
    }

    /// `None` if it is too large to unpack, or encoded in a way that only NVIDIA's tools undo.
    fn cubin(&self) -> Result<Option<Cubin>> {
        let context = || format!("the cubin for {}", self.code.target);
        let encoding = self.flags & ENCODED;
        if encoding == 0 {
            return cubin::read(self.payload).map(Some).with_context(context);
        }
        if !matches!(encoding, LZ4 | ZSTD)
            || self.unpacked_size.max(self.payload.len) > LARGEST_UNPACKED_CUBIN
        {
            return Ok(None);
        }
        let packed = self.payload.all("a cubin")?;
        let mut bytes = vec![0; self.unpacked_size as usize];
        let unpacked = if encoding == LZ4 {
            lz4_flex::block::decompress_into(&packed, &mut bytes).is_ok()
        } else {
            ruzstd::decoding::StreamingDecoder::new_with_max_window_size(
                &packed[..],
                8 * LARGEST_UNPACKED_CUBIN,
            )
            .is_ok_and(|mut decoder| decoder.read_exact(&mut bytes).is_ok())
        };
        ensure!(unpacked, "damaged: {} does not unpack", context());
        cubin::read(Region::new(&bytes, self.unpacked_size)).map(Some).with_context(context)
    }
}

/// A field past the end of a header is zero.
fn field<T: object::Pod>(header: &[u8], offset: usize) -> Option<&T> {
    object::from_bytes(header.get(offset..)?).ok().map(|(field, _)| field)
}

fn u16_at(header: &[u8], offset: usize) -> u64 {
    field::<U16<Le>>(header, offset).map_or(0, |field| field.get(Le).into())
}

fn u32_at(header: &[u8], offset: usize) -> u64 {
    field::<U32<Le>>(header, offset).map_or(0, |field| field.get(Le).into())
}

fn u64_at(header: &[u8], offset: usize) -> u64 {
    field::<U64<Le>>(header, offset).map_or(0, |field| field.get(Le))
}
