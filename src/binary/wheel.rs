//! Python wheels and other zip files, read without unpacking them to disk.

use std::cell::Cell;

use anyhow::{Context, Result, bail, ensure};
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipLocator};

use super::inflate::Inflated;
use super::region::{CHUNK, Region, disjoint};
use crate::model::bytes::{GIB, show};

const MAX_MEMBER: u64 = 8 * GIB;
const MAX_MEMBERS: usize = 200_000;

/// The work of reading an archive, in unpacked bytes, may be [`MAX_RATIO`] times its own size plus
/// an allowance. Real wheels unpack to between two and five times theirs.
const MAX_RATIO: u64 = 32;
const READING_ALLOWANCE: u64 = 3 * GIB;
/// Past this, only the headers of members are unpacked, and so no checksum can be compared.
const VERIFYING_ALLOWANCE: u64 = GIB;
/// The format can pack no tighter (zlib's technical notes).
const MAX_DEFLATE_RATIO: u64 = 1032;

struct Member {
    name: String,
    method: CompressionMethod,
    len: u64,
    checksum: u32,
}

/// Calls `visit` with the name and contents of each file, and returns whether their checksums were verified.
pub(super) fn members(file: Region, mut visit: impl FnMut(&str, Region) -> Result<()>) -> Result<bool> {
    let members = directory(file)?;
    let limit = |allowance| file.len.saturating_mul(MAX_RATIO).saturating_add(allowance);
    let verify = members.iter().map(|(_, member)| member.len).sum::<u64>() <= limit(VERIFYING_ALLOWANCE);
    let budget = Cell::new(limit(READING_ALLOWANCE));
    for (packed, member) in members {
        let mut read = || {
            let checksum = match member.method {
                CompressionMethod::DEFLATE => {
                    ensure!(
                        member.len / MAX_DEFLATE_RATIO <= packed.len,
                        "damaged: it does not unpack to the {} bytes stated",
                        member.len
                    );
                    let inflated = Inflated::new(packed, member.len, &budget);
                    visit(&member.name, Region::new(&inflated, member.len))?;
                    if !verify {
                        return Ok(());
                    }
                    inflated.finish()?
                }
                CompressionMethod::STORE => {
                    ensure!(packed.len == member.len, "damaged: it is not the {} bytes stated", member.len);
                    visit(&member.name, packed)?;
                    checksum(packed)?
                }
                other => {
                    bail!("it is compressed with {other}; unpack the archive and give gpugate the folder")
                }
            };
            ensure!(checksum == member.checksum, "damaged: its checksum is wrong");
            Ok(())
        };
        read().with_context(|| member.name.clone())?;
    }
    Ok(verify)
}

pub(super) fn names(file: Region) -> Result<Vec<String>> {
    Ok(directory(file)?.into_iter().map(|(_, member)| member.name).collect())
}

fn directory(file: Region) -> Result<Vec<(Region, Member)>> {
    const DAMAGED: &str = "truncated or damaged zip file";
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipLocator::new().locate_in_reader(file, &mut buffer, file.len);
    let archive = archive.map_err(|(_, error)| error).context(DAMAGED)?;
    let mut entries = archive.entries(&mut buffer);
    let (mut members, mut listed) = (Vec::new(), 0);
    while let Some(entry) = entries.next_entry().context(DAMAGED)? {
        listed += 1;
        if entry.is_dir() {
            continue;
        }
        ensure!(members.len() < MAX_MEMBERS, "it has more than the limit of {MAX_MEMBERS} members");
        let path = entry.file_path();
        // Only the end of a very long name is kept, to bound the memory that names take.
        let path: &[u8] = path.as_ref();
        let name = String::from_utf8_lossy(&path[path.len().saturating_sub(256)..]).into_owned();
        let len = entry.uncompressed_size_hint();
        ensure!(
            len <= MAX_MEMBER,
            "{name} unpacks to {}, more than the limit of {}",
            show(len),
            show(MAX_MEMBER)
        );
        ensure!(!entry.flags().is_encrypted(), "{name} is encrypted");
        let (start, end) = archive.get_entry(entry.wayfinder()).context(DAMAGED)?.compressed_data_range();
        let member = Member { name, method: entry.compression_method(), len, checksum: entry.crc32() };
        members.push((start, end.saturating_sub(start), member));
    }
    // Some writers let the count wrap at 16 bits, so only a shortfall is damage.
    ensure!(listed >= archive.entries_hint(), "{DAMAGED}: its directory lacks members");
    disjoint(file, members, "a member")
}

fn checksum(contents: Region) -> Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..contents.len).step_by(CHUNK as usize) {
        hasher.update(&contents.up_to(offset, CHUNK)?);
    }
    Ok(hasher.finalize())
}
