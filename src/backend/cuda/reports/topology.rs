//! Reads from `nvidia-smi topo -m` which GPUs NVLink joins. It goes word by word, which needs no line breaks.
//!
//! ```text
//!       GPU0  GPU1  NIC0  CPU Affinity
//! GPU0   X    NV2   SYS   0-23
//! GPU1  NV2    X    SYS   0-23
//! ```

use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::paste::{ReportError, ReportText, Shape, UnrecognizedLines, within_device_limit};

/// The header counts the GPUs, so any other line, such as those of the legend, can be passed over.
pub(super) const SHAPE: Shape = Shape {
    unrecognized: UnrecognizedLines::SkipAll,
    ..Shape::of(|line| regex!(r"^(?:GPU|NIC|mlx)[0-9]|^(?:X|NV[0-9]+|[A-Z]{3,4})(?: |$)").is_match(line))
};

/// Lists the GPUs, which have only numbers here, and their links. Returns `None` if no row follows the header.
pub(crate) fn read(report: ReportText<'_>) -> Result<Option<Listing>, ReportError> {
    let number = |word: &str| word.strip_prefix("GPU")?.parse::<usize>().ok();
    // The last word of an open report may be cut.
    let text = match report.text.rsplit_once([' ', '\n']) {
        Some((before_last_word, _)) if report.may_be_cut => before_last_word,
        _ => report.text,
    };
    let mut words = text.split_ascii_whitespace().peekable();
    let mut listing = Listing::new(Source::Nvml);
    while words.next_if(|word| number(word) == Some(listing.gpus.len())).is_some() {
        listing.gpus.push(Gpu::new(Some(listing.gpus.len())));
        within_device_limit(listing.gpus.len())?;
    }

    let count = listing.gpus.len();
    listing.count = Some(count);
    // Each row starts with its GPU, and has `X` in the column of that GPU.
    let mut rows_read = 0;
    for row in 0..count {
        if !words.any(|word| number(word) == Some(row)) {
            break;
        }
        let cells: Vec<&str> = words.by_ref().take(count).collect();
        if cells.get(row) != Some(&"X") {
            break;
        }
        for (column, cell) in cells.into_iter().enumerate().skip(row + 1) {
            // Only these words count, since `topo -p2p` prints a matrix of the same shape with others.
            let is_nvlink = cell.strip_prefix("NV").is_some_and(|links| links.parse::<u32>().is_ok());
            if is_nvlink || matches!(cell, "SYS" | "SOC" | "NODE" | "PHB" | "PXB" | "PIX") {
                listing.links.insert([row, column], is_nvlink);
            }
        }
        rows_read += 1;
    }
    Ok((rows_read > 0).then(|| listing.closed(rows_read == count)))
}
