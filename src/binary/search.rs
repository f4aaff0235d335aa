//! Finds the records of a format in a region. Both searches call `read` with the offset of each record that they
//! find, and go on after the length that it returns.

use anyhow::Result;
use memchr::memmem::Finder;

use super::region::{CHUNK, Region};

/// How many bytes are first read to get past the padding after a record. Each further read is twice as long.
const FIRST_STEP: u64 = 16;

/// Visits the records of a region that holds nothing but records and the zeros that align them. No record may be empty.
pub(crate) fn visit_padded_records(region: Region, mut read: impl FnMut(u64) -> Result<u64>) -> Result<()> {
    let (mut offset, mut step) = (0, FIRST_STEP);
    while offset < region.len {
        let bytes = region.up_to(offset, step)?;
        // Unlike `all`, this fold does not stop early, so the compiler can vectorize it.
        if bytes.iter().fold(0, |bits, byte| bits | byte) == 0 {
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

/// Visits the records that lie among other bytes, and start with one of `signatures`. `read` returns 0 for bytes that
/// only look like the start of a record.
pub(crate) fn visit_signed_records(
    region: Region,
    signatures: &[&[u8]],
    mut read: impl FnMut(u64) -> Result<u64>,
) -> Result<()> {
    let finders: Vec<Finder> = signatures.iter().map(Finder::new).collect();
    let longest = signatures.iter().map(|signature| signature.len() as u64).max().unwrap_or(1);
    let mut start = 0;
    while start < region.len {
        // An embedded file may start anywhere, so the chunks overlap.
        let chunk = region.up_to(start, CHUNK + longest - 1)?;
        let mut positions: Vec<usize> = finders.iter().flat_map(|finder| finder.find_iter(&chunk)).collect();
        positions.sort_unstable();
        let mut record_end = start;
        for offset in positions.into_iter().map(|position| start + position as u64) {
            if offset >= record_end {
                record_end = offset + read(offset)?;
            }
        }
        start = record_end.max(start + CHUNK);
    }
    Ok(())
}
