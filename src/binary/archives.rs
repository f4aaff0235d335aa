//! Reads the members of static libraries, Python wheels and other zip files, without unpacking them to disk.

use std::cell::Cell;

use anyhow::{Context, Result, bail, ensure};
use object::archive::{Header, MAGIC, TERMINATOR};
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipLocator};

use super::inflate::Inflated;
use super::region::{CHUNK, Region, disjoint_parts};
use crate::model::bytes::{GIB, show};

/// The most bytes that one member of a zip file may unpack to.
const MAX_MEMBER: u64 = 8 * GIB;
/// The most files that a zip file may hold.
const MAX_MEMBERS: usize = 200_000;

/// The work of reading a zip file, in unpacked bytes, may be this many times its own size, plus one of the two
/// allowances below. Real wheels unpack to between two and five times their size.
const MAX_RATIO: u64 = 32;
/// Past this allowance, reading fails.
const READING_ALLOWANCE: u64 = 3 * GIB;
/// Past this allowance, only the headers of members are unpacked, and so no checksum can be compared.
const VERIFYING_ALLOWANCE: u64 = GIB;
/// Deflate can pack no tighter than this, according to zlib's technical notes.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// Calls `visit` with each member of a `.a` or `.lib` file that is not one of the archive's own tables.
pub(super) fn visit_static_library(file: Region, mut visit: impl FnMut(Region) -> Result<()>) -> Result<()> {
    let mut offset = MAGIC.len() as u64;
    while offset < file.len {
        let header: Header = file.record(offset, "a member's header")?;
        ensure!(header.terminator == TERMINATOR, "damaged: there is no member's header at offset {offset}");
        let size =
            String::from_utf8_lossy(&header.size).trim().parse().context("damaged: a member has no size")?;
        let member = file.part(offset + size_of::<Header>() as u64, size, "a member")?;
        // `/` and `//` are tables; `/12` is a member whose name is in one of them.
        let is_table = matches!(header.name, [b'/', next, ..] if !next.is_ascii_digit());
        if !is_table {
            // BSD archives put a long name before the contents, and its length in the header.
            let name = String::from_utf8_lossy(&header.name);
            let name_len = name.strip_prefix("#1/").and_then(|len| len.trim().parse().ok()).unwrap_or(0);
            let contents = member.part(name_len, size.saturating_sub(name_len), "a member's name")?;
            visit(contents).with_context(|| format!("the member at offset {offset}"))?;
        }
        // Each member is padded to an even length.
        offset += size_of::<Header>() as u64 + size.next_multiple_of(2);
    }
    Ok(())
}

/// What a zip file's directory says about one file in it.
struct ZipMember {
    name: String,
    method: CompressionMethod,
    /// Its size once it is unpacked.
    len: u64,
    checksum: u32,
}

/// Calls `visit` with the name and contents of each file in a zip file. Returns whether their checksums were verified.
pub(super) fn visit_zip(file: Region, mut visit: impl FnMut(&str, Region) -> Result<()>) -> Result<bool> {
    let members = read_zip_directory(file)?;
    let limit = |allowance| file.len.saturating_mul(MAX_RATIO).saturating_add(allowance);
    let verifies = members.iter().map(|(_, member)| member.len).sum::<u64>() <= limit(VERIFYING_ALLOWANCE);
    let budget = Cell::new(limit(READING_ALLOWANCE));
    for (packed, member) in members {
        member
            .read(packed, &budget, verifies, |contents| visit(&member.name, contents))
            .with_context(|| member.name.clone())?;
    }
    Ok(verifies)
}

impl ZipMember {
    /// Calls `visit` with the contents, and then compares their checksum. A compressed member has to be unpacked whole
    /// for that, so its checksum is compared only if `verifies` is set.
    fn read(
        &self,
        packed: Region,
        budget: &Cell<u64>,
        verifies: bool,
        visit: impl FnOnce(Region) -> Result<()>,
    ) -> Result<()> {
        let len = self.len;
        let checksum = match self.method {
            CompressionMethod::DEFLATE => {
                ensure!(
                    len / MAX_DEFLATE_RATIO <= packed.len,
                    "damaged: it does not unpack to the {len} bytes stated"
                );
                let inflated = Inflated::new(packed, len, budget);
                visit(Region::new(&inflated, len))?;
                if !verifies {
                    return Ok(());
                }
                inflated.finish()?
            }
            CompressionMethod::STORE => {
                ensure!(packed.len == len, "damaged: it is not the {len} bytes stated");
                visit(packed)?;
                checksum(packed)?
            }
            other => bail!("it is compressed with {other}; unpack the archive and give gpugate the folder"),
        };
        ensure!(checksum == self.checksum, "damaged: its checksum is wrong");
        Ok(())
    }
}

/// Lists the names of the files in a zip file.
pub(super) fn names_in_zip(file: Region) -> Result<Vec<String>> {
    Ok(read_zip_directory(file)?.into_iter().map(|(_, member)| member.name).collect())
}

/// Lists the files in a zip file, each with its packed bytes, in the order in which they are stored.
fn read_zip_directory(file: Region) -> Result<Vec<(Region, ZipMember)>> {
    const DAMAGED: &str = "truncated or damaged zip file";
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipLocator::new().locate_in_reader(file, &mut buffer, file.len);
    let archive = archive.map_err(|(_, error)| error).context(DAMAGED)?;
    let mut entries = archive.entries(&mut buffer);
    let (mut members, mut listed) = (Vec::new(), 0);
    while let Some(zip_entry) = entries.next_entry().context(DAMAGED)? {
        listed += 1;
        if zip_entry.is_dir() {
            continue;
        }
        ensure!(members.len() < MAX_MEMBERS, "it has more than the limit of {MAX_MEMBERS} members");
        let path = zip_entry.file_path();
        // Only the end of a very long name is kept, to bound the memory that names take.
        let path: &[u8] = path.as_ref();
        let name = String::from_utf8_lossy(&path[path.len().saturating_sub(256)..]).into_owned();
        let len = zip_entry.uncompressed_size_hint();
        ensure!(
            len <= MAX_MEMBER,
            "{name} unpacks to {}, more than the limit of {}",
            show(len),
            show(MAX_MEMBER)
        );
        ensure!(!zip_entry.flags().is_encrypted(), "{name} is encrypted");
        let (start, end) = archive.get_entry(zip_entry.wayfinder()).context(DAMAGED)?.compressed_data_range();
        let member =
            ZipMember { name, method: zip_entry.compression_method(), len, checksum: zip_entry.crc32() };
        members.push((start, end.saturating_sub(start), member));
    }
    // Some writers let the count wrap at 16 bits, so only a shortfall is damage.
    ensure!(listed >= archive.entries_hint(), "{DAMAGED}: its directory lacks members");
    disjoint_parts(file, members, "a member")
}

fn checksum(contents: Region) -> Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..contents.len).step_by(CHUNK as usize) {
        hasher.update(&contents.up_to(offset, CHUNK)?);
    }
    Ok(hasher.finalize())
}
