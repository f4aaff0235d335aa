//! Finding the records of a format in a region. Each `read` is given an offset, and returns the length
//! of the record there.

use anyhow::Result;
use memchr::memmem::Finder;

use super::region::{CHUNK, Region};

const FIRST_STEP: u64 = 16;

/// For a region that holds nothing but records and the zeros that align them. No record is empty.
pub(crate) fn each_padded(region: Region, mut read: impl FnMut(u64) -> Result<u64>) -> Result<()> {
    let (mut offset, mut step) = (0, FIRST_STEP);
    while offset < region.len {
        let bytes = region.up_to(offset, step)?;
        if bytes.iter().fold(0, |all, byte| all | byte) == 0 {
            offset += step;
            step = CHUNK.min(step * 2);
        } else {
            offset += bytes.iter().take_while(|&&byte| byte == 0).count() as u64;
            offset += read(offset)?;
            step = FIRST_STEP;
        }
    }
    Ok(())
}

/// For records among other bytes, which start with one of `signatures`. `read` returns 0 for a false find.
pub(crate) fn each_signed(
    region: Region,
    signatures: &[&[u8]],
    mut read: impl FnMut(u64) -> Result<u64>,
) -> Result<()> {
    let finders = Vec::from_iter(signatures.iter().map(Finder::new));
    let longest = signatures.iter().map(|signature| signature.len() as u64).max().unwrap_or(1);
    let mut start = 0;
    while start < region.len {
        // An embedded file may start anywhere, so the chunks overlap.
        let (chunk, mut next) = (region.up_to(start, CHUNK + longest - 1)?, start);
        let mut finds = Vec::from_iter(finders.iter().flat_map(|finder| finder.find_iter(&chunk)));
        finds.sort_unstable();
        for offset in finds.into_iter().map(|at| start + at as u64) {
            if offset >= next {
                next = offset + read(offset)?;
            }
        }
        start = next.max(start + CHUNK);
    }
    Ok(())
}
