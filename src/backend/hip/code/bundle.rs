//! Reads offload bundles, plain and compressed, as Clang's `ClangOffloadBundler.rst` describes them.
//!
//! A bundle is one module. It starts with a table of entries, each of which names a target and points to its code.

use anyhow::{Context, Result, bail, ensure};
use object::{LittleEndian as Le, U16, U32, U64};

use super::code_object;
use super::module::{Code, Format, Module, Target};
use crate::binary::compressed::{Allowance, Zstd, check_ratio, read_zlib};
use crate::binary::{BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, Region};

/// The most entries in a bundle. It is several times the number of targets that there are.
const MAX_ENTRIES: u64 = 512;
/// The most bytes in the ID of an entry.
const LONGEST_ID: u64 = 256;
/// The size of an entry in the table, before its ID: the offset and length of its code, and the length of the ID.
const ENTRY_HEADER: u64 = 24;
const BITCODE_MAGIC: [u8; 4] = *b"BC\xC0\xDE";
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
/// The alignment of each bundle in a section.
pub(super) const ALIGNMENT: u64 = 4096;

/// A bundle that has been read.
pub(super) struct Bundle<'a> {
    /// The bundle as it is stored.
    pub bytes: Region<'a>,
    /// Its HIP code. It has none if its code is all for other vendors or for OpenMP.
    pub module: Option<Module>,
}

/// A bundle's code for one target.
struct Entry<'a> {
    /// The target that the table names.
    target: Target,
    /// Where its code starts in the plain bundle.
    offset: u64,
    bytes: Region<'a>,
}

/// What was read of a bundle's plain form.
struct Unpacked<T> {
    contents: T,
    /// The bundle's length as it is stored, if it is compressed.
    compressed_len: Option<u64>,
}

/// Reads the bundle at the start of `region`. What it unpacks is charged to `allowance`.
pub(super) fn read<'a>(region: Region<'a>, allowance: &Allowance) -> Result<Bundle<'a>> {
    let Unpacked { contents: (module, plain_len), compressed_len } =
        read_unpacked(region, allowance, read_module)?;
    let bytes = region.part(0, compressed_len.unwrap_or(plain_len), "the bundle")?;
    Ok(Bundle { bytes, module: Some(module).filter(|module| !module.code.is_empty()) })
}

/// Reads the module in a `plain` bundle, and finds the bundle's length. `compression` is the version of the compressed
/// bundle that it comes from, if it does.
fn read_module(plain: Region, compression: Option<u16>) -> Result<(Module, u64)> {
    let (entries, end) = read_entries(plain)?;
    let is_compressed = compression.is_some();
    ensure!(!is_compressed || end + ALIGNMENT >= plain.len, "damaged: it unpacks to more than its entries");
    let mut module = Module { compression, ..Module::default() };
    // Reading a later entry of a compressed bundle would mean unpacking all those before it. One run of the compiler
    // made them all, so they are taken to have the format of the first.
    let mut first_format = None;
    for Entry { target, bytes, .. } in entries {
        let code = if !is_compressed {
            read_labelled_code(bytes, target)?
        } else if target == Target::Spirv {
            Code { target, format: Format::Unstated }
        } else if let Some(format) = first_format {
            Code { target, format }
        } else {
            let first = read_labelled_code(bytes, target)?;
            first_format = Some(first.format);
            first
        };
        module.code.insert(code);
    }
    Ok((module, end))
}

/// Lists the symbols of a bundle's kernels. The list is empty if more than `largest` bytes would have to be unpacked.
pub(super) fn kernel_symbols(bundle: Region, largest: u64, allowance: &Allowance) -> Result<Vec<String>> {
    let symbols = read_unpacked(bundle, allowance, |plain, compression| {
        let is_in_reach = |entry: &Entry| compression.is_none() || entry.offset + entry.bytes.len <= largest;
        let (entries, _) = read_entries(plain)?;
        let first = entries.into_iter().find(|entry| entry.target != Target::Spirv).filter(is_in_reach);
        first.map_or(Ok(Vec::new()), |entry| code_object::kernel_symbols(entry.bytes))
    })?;
    Ok(symbols.contents)
}

/// Calls `read` with the plain form of the bundle at the start of `region`, and with the version of its compression.
fn read_unpacked<T>(
    region: Region,
    allowance: &Allowance,
    read: impl FnOnce(Region, Option<u16>) -> Result<T>,
) -> Result<Unpacked<T>> {
    const HEADER: &str = "its header";
    const ZLIB: u16 = 0;
    const ZSTD: u16 = 1;
    if region.up_to(0, 4)? != COMPRESSED_BUNDLE_MAGIC {
        return Ok(Unpacked { contents: read(region, None)?, compressed_len: None });
    }
    let [version, method] = region.record::<[U16<Le>; 2]>(4, HEADER)?.map(|field| field.get(Le));
    let u32_at = |offset| region.record::<U32<Le>>(offset, HEADER).map(|field| u64::from(field.get(Le)));
    // Each header ends with a hash of eight bytes.
    let (header_len, stored_len, plain_len) = match version {
        1 => (20, start_of_next_bundle(region)?, u32_at(8)?),
        2 => (24, u32_at(8)?, u32_at(12)?),
        3 => (32, u64_at(region, 8)?, u64_at(region, 16)?),
        _ => bail!("damaged, or compressed in a version of the format that gpugate does not know"),
    };
    let packed = region.part(header_len, stored_len.saturating_sub(header_len), "the compressed data")?;
    check_ratio(packed.len, plain_len)?;
    let read = |plain: Region| read(plain, Some(version));
    let contents = match method {
        ZLIB => read_zlib(packed, plain_len, allowance, read)?,
        ZSTD => {
            let frame = Zstd::open(packed, allowance)?;
            ensure!(
                frame.stated.is_none_or(|stated| stated == plain_len),
                "damaged: it states two different sizes"
            );
            read(Region::new(&frame, plain_len))?
        }
        _ => bail!("damaged, or compressed by a method that gpugate does not know"),
    };
    Ok(Unpacked { contents, compressed_len: Some(header_len + packed.len) })
}

/// Finds where the bundle after this one starts, since the first version of compression does not state its own length.
fn start_of_next_bundle(region: Region) -> Result<u64> {
    for offset in (ALIGNMENT..region.len).step_by(ALIGNMENT as usize) {
        let start = region.up_to(offset, BUNDLE_MAGIC.len() as u64)?;
        if start == BUNDLE_MAGIC || start.starts_with(COMPRESSED_BUNDLE_MAGIC) {
            return Ok(offset);
        }
    }
    Ok(region.len)
}

/// Reads a little-endian field of a header.
pub(super) fn u64_at(region: Region, offset: u64) -> Result<u64> {
    Ok(region.record::<U64<Le>>(offset, "its header")?.get(Le))
}

/// Reads the table of a `plain` bundle. Returns the entries with HIP code, in file order, and where the bundle ends.
fn read_entries(plain: Region) -> Result<(Vec<Entry>, u64)> {
    let mut position = BUNDLE_MAGIC.len() as u64;
    ensure!(plain.up_to(0, position)? == BUNDLE_MAGIC, "damaged: it does not start as a bundle does");
    let count = u64_at(plain, position)?;
    ensure!(count > 0, "damaged: it has no entries");
    ensure!(count <= MAX_ENTRIES, "it has more than the limit of {MAX_ENTRIES} entries");
    position += 8;
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..count {
        let [offset, len, id_len] =
            plain.record::<[U64<Le>; 3]>(position, "an entry's header")?.map(|field| field.get(Le));
        ensure!((1..=LONGEST_ID).contains(&id_len), "damaged: an entry's name is {id_len} bytes long");
        let id = plain.part(position + ENTRY_HEADER, id_len, "an entry's name")?.all("an entry's name")?;
        ensure!(id.iter().all(u8::is_ascii_graphic), "damaged: an entry's name is not text");
        position += ENTRY_HEADER + id_len;
        let bytes = plain.part(offset, len, "an entry")?;
        end = end.max(offset + len);
        // The runtime ignores an empty entry.
        if len > 0
            && let Some(target) = target_of_id(&id)
        {
            entries.push(Entry { target, offset, bytes });
        }
    }
    entries.sort_by_key(|entry| entry.offset);
    Ok((entries, end.max(position)))
}

/// Reads the target from an ID such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`, if that is for HIP on AMD's GPUs.
pub(super) fn target_of_id(id: &[u8]) -> Option<Target> {
    let (kind, rest) = str::from_utf8(id).ok()?.split_once('-')?;
    let (_, rest) = rest.split_once("-amd-amdhsa-").filter(|_| matches!(kind, "hip" | "hipv4" | "hcc"))?;
    // The triple's fourth part is empty, `unknown`, or in old files left out.
    Some(Target::named(rest.strip_prefix("unknown").unwrap_or(rest).trim_start_matches('-')))
}

/// Describes the code in `bytes`, and checks that it is for the `target` with which it is labelled.
pub(super) fn read_labelled_code(bytes: Region, target: Target) -> Result<Code> {
    let start = bytes.up_to(0, 4)?;
    if target == Target::Spirv && (start == SPIRV_MAGIC || start == BITCODE_MAGIC) {
        return Ok(Code { target, format: Format::Unstated });
    }
    if start == BITCODE_MAGIC {
        return Ok(Code { target, format: Format::Bitcode });
    }
    let code = code_object::read(bytes)?
        .with_context(|| format!("damaged: the entry for {target} holds no code"))?;
    let Some((label, actual)) = target.id().zip(code.target.id()) else { return Ok(Code { target, ..code }) };
    ensure!(label.processor == actual.processor, "damaged: the entry for {label} holds code for {actual}");
    // The code's own target is kept, because old labels leave the modes out and the loader goes by the code.
    Ok(code)
}
