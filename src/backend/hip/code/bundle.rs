//! Offload bundles, plain and compressed, as Clang's `ClangOffloadBundler.rst` describes them. Each is a module.

use anyhow::{Context, Result, bail, ensure};
use object::{LittleEndian as Le, U16, U32, U64};

use super::code_object;
use super::module::{Code, Format, Module, Target};
use crate::binary::compressed::{Allowance, Zstd, check_ratio, read_zlib};
use crate::binary::{BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, Region};

/// Several times the targets that there are.
const MAX_ENTRIES: u64 = 512;
const LONGEST_ID: u64 = 256;
const BITCODE_MAGIC: [u8; 4] = *b"BC\xC0\xDE";
const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
/// Of each bundle in a section.
pub(super) const ALIGNMENT: u64 = 4096;

pub(super) struct Bundle<'a> {
    pub bytes: Region<'a>,
    /// `None` if its code is all for other vendors or for OpenMP.
    pub module: Option<Module>,
}

struct Entry<'a> {
    target: Target,
    offset: u64,
    bytes: Region<'a>,
}

/// The bundle at the start of `region`.
pub(super) fn read<'a>(region: Region<'a>, allowance: &Allowance) -> Result<Bundle<'a>> {
    let (len, module) = unpack(region, allowance, |plain, compression| {
        let (entries, end) = entries(plain)?;
        ensure!(
            compression.is_none() || end + ALIGNMENT >= plain.len,
            "damaged: it unpacks to more than its entries"
        );
        // To reach a later entry is to unpack all before it. One run of the compiler made them all.
        let mut shared = None;
        let code = |entry: &Entry| match shared {
            _ if compression.is_none() => entry.code(),
            _ if entry.target == Target::Spirv => {
                Ok(Code { target: Target::Spirv, format: Format::Unstated })
            }
            Some(format) => Ok(Code { target: entry.target.clone(), format }),
            None => entry.code().inspect(|code| shared = Some(code.format)),
        };
        let module = Module { code: entries.iter().map(code).collect::<Result<_>>()?, compression };
        Ok((end, Some(module).filter(|module| !module.code.is_empty())))
    })
    .map(|(packed, (end, module))| (packed.unwrap_or(end), module))?;
    Ok(Bundle { bytes: region.part(0, len, "the bundle")?, module })
}

/// The symbols of its kernels; none if more than `largest` bytes would have to be unpacked.
pub(super) fn kernels(bundle: Region, largest: u64, allowance: &Allowance) -> Result<Vec<String>> {
    let (_, symbols) = unpack(bundle, allowance, |plain, compression| {
        let is_near = |entry: &Entry| compression.is_none() || entry.offset + entry.bytes.len <= largest;
        let first = entries(plain)?.0.into_iter().find(|entry| entry.target != Target::Spirv).filter(is_near);
        first.map_or(Ok(Vec::new()), |entry| code_object::kernels(entry.bytes))
    })?;
    Ok(symbols)
}

/// Calls `read` with the plain bundle and the version of its compression. Also gives a compressed one's length.
fn unpack<T>(
    region: Region,
    allowance: &Allowance,
    read: impl FnOnce(Region, Option<u16>) -> Result<T>,
) -> Result<(Option<u64>, T)> {
    const HEADER: &str = "its header";
    const ZLIB: u16 = 0;
    const ZSTD: u16 = 1;
    if region.up_to(0, 4)? != COMPRESSED_BUNDLE_MAGIC {
        return Ok((None, read(region, None)?));
    }
    let [version, method] = region.record::<[U16<Le>; 2]>(4, HEADER)?.map(|field| field.get(Le));
    let short = |offset| region.record::<U32<Le>>(offset, HEADER).map(|field| u64::from(field.get(Le)));
    // Each header ends with a hash of eight bytes.
    let (header, total, len) = match version {
        1 => (20, next_bundle(region)?, short(8)?),
        2 => (24, short(8)?, short(12)?),
        3 => (32, long(region, 8)?, long(region, 16)?),
        _ => bail!("damaged, or compressed in a version of the format that gpugate does not know"),
    };
    let packed = region.part(header, total.saturating_sub(header), "the compressed data")?;
    check_ratio(packed.len, len)?;
    let read = |plain: Region| read(plain, Some(version));
    let result = match method {
        ZLIB => read_zlib(packed, len, allowance, read)?,
        ZSTD => {
            let frame = Zstd::open(packed, allowance)?;
            ensure!(frame.stated.is_none_or(|own| own == len), "damaged: it states two different sizes");
            read(Region::new(&frame, len))?
        }
        _ => bail!("damaged, or compressed by a method that gpugate does not know"),
    };
    Ok((Some(header + packed.len), result))
}

/// The first version does not state its own length.
fn next_bundle(region: Region) -> Result<u64> {
    for offset in (ALIGNMENT..region.len).step_by(ALIGNMENT as usize) {
        let start = region.up_to(offset, BUNDLE_MAGIC.len() as u64)?;
        if start == BUNDLE_MAGIC || start.starts_with(COMPRESSED_BUNDLE_MAGIC) {
            return Ok(offset);
        }
    }
    Ok(region.len)
}

pub(super) fn long(region: Region, offset: u64) -> Result<u64> {
    Ok(region.record::<U64<Le>>(offset, "its header")?.get(Le))
}

/// Those with HIP code, in file order, and where the bundle ends.
fn entries(plain: Region) -> Result<(Vec<Entry>, u64)> {
    let mut place = BUNDLE_MAGIC.len() as u64;
    ensure!(plain.up_to(0, place)? == BUNDLE_MAGIC, "damaged: it does not start as a bundle does");
    let count = long(plain, place)?;
    ensure!(count > 0, "damaged: it has no entries");
    ensure!(count <= MAX_ENTRIES, "it has more than the limit of {MAX_ENTRIES} entries");
    place += 8;
    let (mut entries, mut end) = (Vec::new(), 0);
    for _ in 0..count {
        let [offset, len, id_len] =
            plain.record::<[U64<Le>; 3]>(place, "an entry's header")?.map(|own| own.get(Le));
        ensure!((1..=LONGEST_ID).contains(&id_len), "damaged: an entry's name is {id_len} bytes long");
        let id = plain.part(place + 24, id_len, "an entry's name")?.all("an entry's name")?;
        ensure!(id.iter().all(u8::is_ascii_graphic), "damaged: an entry's name is not text");
        place += 24 + id_len;
        let bytes = plain.part(offset, len, "an entry")?;
        end = end.max(offset + len);
        // The runtime takes an empty entry for none.
        entries.extend(target_of(&id).filter(|_| len > 0).map(|target| Entry { target, offset, bytes }));
    }
    entries.sort_by_key(|entry| entry.offset);
    Ok((entries, end.max(place)))
}

/// Of an ID such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`, if that is for HIP on AMD's GPUs.
pub(super) fn target_of(id: &[u8]) -> Option<Target> {
    let (kind, rest) = str::from_utf8(id).ok()?.split_once('-')?;
    let (_, rest) = rest.split_once("-amd-amdhsa-").filter(|_| matches!(kind, "hip" | "hipv4" | "hcc"))?;
    // The triple's fourth part is empty, `unknown`, or in old files left out.
    Some(Target::named(rest.strip_prefix("unknown").unwrap_or(rest).trim_start_matches('-')))
}

impl Entry<'_> {
    fn code(&self) -> Result<Code> {
        code_in(self.bytes, self.target.clone())
    }
}

/// Checks that `bytes` hold what they are labelled as.
pub(super) fn code_in(bytes: Region, target: Target) -> Result<Code> {
    let start = bytes.up_to(0, 4)?;
    if target == Target::Spirv && (start == SPIRV_MAGIC || start == BITCODE_MAGIC) {
        return Ok(Code { target, format: Format::Unstated });
    }
    if start == BITCODE_MAGIC {
        return Ok(Code { target, format: Format::Bitcode });
    }
    let code = code_object::read(bytes)?
        .with_context(|| format!("damaged: the entry for {target} holds no code"))?;
    let Some((label, own)) = target.id().zip(code.target.id()) else { return Ok(Code { target, ..code }) };
    ensure!(label.processor == own.processor, "damaged: the entry for {label} holds code for {own}");
    // Old labels leave the modes out, and the loader goes by the code.
    Ok(code)
}
