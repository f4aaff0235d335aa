//! Reads amd-smi's tables: the one that it prints without a command, and that of `monitor`.
//!
//! ```text
//! | AMD-SMI 26.0.0+eaa54ecc      amdgpu version: 6.12.12  ROCm version: 7.0.0    |
//! | 0000:0c:00.0    AMD Instinct MI300X | 13 %     60 °C   0           734/750 W |
//! |   0       0       2        SPX/NPS1 | 98 %       N/A          4976/196592 MB |
//!
//! GPU  POWER   GPU_T   MEM_T   GFX_CLK   GFX%   MEM%      VRAM_USAGE
//!   0  137 W   41 °C   36 °C   142 MHz    0 %    0 %    0.3/192.0 GB
//! ```

use super::gpu::Gpu;
use super::listing::{Listing, Source, listing_for};
use super::smi;
use crate::paste::values::{self, SizeRange};
use crate::paste::{Boundary, ReportError, ReportText, Shape, within_device_limit};

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains("Processes:").then_some(Boundary::End),
    resumes: true,
    ..Shape::of(|line| line.starts_with(['|', '+']) && line.ends_with(['|', '+']))
};

pub(super) const MONITOR_SHAPE: Shape =
    Shape { resumes: true, ..Shape::of(|line| regex!(r"^[0-9]+ (?:[0-9]|N/A)").is_match(line)) };

/// Reads the table that `amd-smi` prints without a command, which has two lines for each GPU.
pub(super) fn read_summary(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    let (head, rows) = report.sections(regex!(r"\| ([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) "));
    let mut listings = vec![Listing::new(Source::AmdSmi)];
    record_versions(&mut listings[0], head.text);
    let mut unnumbered = Vec::new();
    // What follows an address: the name, the number on the next line, the cell with the memory, and the border.
    let lines =
        regex!(r"^([^|\n]*) \|(?:[^|\n]*\|[ \n]\| ([0-9]{1,4}) (?:[^|\n]*\|([^|\n]*)\|[ \n](\+-)?)?)?");
    for (heading, body) in rows {
        let row = lines.captures(body.text);
        let cell = |group| row.as_ref().and_then(|row| row.get(group)).map(|cell| cell.as_str().trim());
        let (name, number, memory_cell, last_border) = (cell(1), cell(2), cell(3), cell(4));
        let mut gpu = Gpu::new(number.and_then(values::count));
        gpu.set_address(&heading[1]);
        gpu.set_name(name.unwrap_or_default());
        if let Some(usage) = memory_cell.and_then(|cell| regex!(r"[0-9]+/[0-9]+ MB$").find(cell)) {
            record_usage(&mut gpu, usage.as_str());
        }
        if gpu.number.is_none() {
            unnumbered.push(gpu);
            within_device_limit(unnumbered.len())?;
            continue;
        }
        let listing = listing_for(&mut listings, Source::AmdSmi, gpu.number)?;
        listing.push(gpu)?;
        // Only the border under the last GPU starts with a plus.
        listing.complete = last_border.is_some() && listing.is_consecutive() && unnumbered.is_empty();
    }
    listings[0].complete &= unnumbered.is_empty();
    listings[0].add_unnumbered(unnumbered)?;
    listings[0].is_partitioned = smi::shows_partitions(report.text);
    listings.retain(|listing| !listing.is_empty());
    Ok(listings)
}

/// Reads the versions in the table's banner, or in the line of `amd-smi version`.
pub(super) fn record_versions(listing: &mut Listing, text: &str) {
    if let Some(found) = regex!(r"amdgpu [Vv]ersion: +([0-9][^ \n]*) +(?:\||(ROCm))").captures(text) {
        // A banner on one line has room for eight characters of the driver's version, so its last number may be cut.
        let (version, is_one_line) = (&found[1], found.get(2).is_some());
        if is_one_line && version.len() == 8 {
            let without_last_number = version.rsplit_once(['.', '-']).map_or("", |(start, _)| start);
            listing.set_driver(without_last_number);
        } else {
            listing.set_driver(version);
        }
    }
    if let Some(found) = regex!(r"ROCm [Vv]ersion: +([0-9.]+)(?: +\||\n\z)").captures(text) {
        listing.set_version("rocm_version", &found[1]);
    }
}

/// Reads the used and total memory: `4976/196592 MB` or `0.3/192.0 GB`.
fn record_usage(gpu: &mut Gpu, cell: &str) {
    let Some((used, total)) = cell.split_once('/') else { return };
    let unit = total.rsplit(' ').next().unwrap_or_default();
    gpu.memory = SizeRange::parse(total.trim_start());
    gpu.free_memory =
        gpu.memory.zip(SizeRange::parse(&format!("{used} {unit}"))).map(|(total, used)| SizeRange {
            least: total.least.saturating_sub(used.most),
            most: total.most.saturating_sub(used.least),
        });
}

/// Reads the table of `amd-smi monitor`. `before` is the text before it, which may end in its command.
pub(super) fn read_monitor(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let header = regex!(r"^(?:[A-Z][A-Z_%]+[ \n])+").find(report.text).map_or("", |found| found.as_str());
    let columns: Vec<&str> = header.split_whitespace().collect();
    let mut listings = Vec::new();
    let mut is_whole = !smi::selects_gpus(before) && !report.may_be_cut;
    // The table ends at the first line that is not a row.
    let mut has_table_ended = false;
    let under_header = ReportText { text: &report.text[header.len()..], ..report };
    for stretch in under_header.stretches() {
        let whole_lines =
            stretch.text.split_inclusive('\n').filter(|line| line.ends_with('\n') || !stretch.may_be_cut);
        for mut line in whole_lines.map(str::trim).filter(|line| !line.is_empty()) {
            has_table_ended |= !(MONITOR_SHAPE.is_in_format)(line);
            // Where lines were run together, one holds every row.
            while !line.is_empty() && !has_table_ended {
                let Some(row) = MonitorRow::take_from(&mut line, &columns) else {
                    is_whole = false;
                    break;
                };
                let listing = listing_for(&mut listings, Source::AmdSmi, Some(row.number))?;
                listing.push(row.gpu())?;
                // XCP is the partition's number. Even 0 counts if there is a gap, which may hide the other partitions.
                let shows_partitions = |partition| !matches!(partition, "0" | "N/A") || report.has_gap();
                listing.is_partitioned |= row.cell("XCP").is_some_and(shows_partitions);
            }
        }
    }
    if let Some(first) = listings.first_mut() {
        first.complete = is_whole && first.is_consecutive();
    }
    Ok(listings)
}

/// One GPU's row in the table of `monitor`.
struct MonitorRow<'a> {
    number: usize,
    /// Each column's name, with its cell.
    cells: Vec<(&'a str, &'a str)>,
}

impl<'a> MonitorRow<'a> {
    /// Takes a cell for each column off the start of `line`. Returns `None` if one is missing.
    fn take_from(line: &mut &'a str, columns: &[&'a str]) -> Option<Self> {
        let next_cell = regex!(
            r"^(?:N/A|[A-Z]*THROTTLED|[0-9.]+(?:/ ?[0-9.]+)?)(?: ?(?:W|°?C|%|MHz|[MG]B|Mb/s))?(?: |$)"
        );
        let mut row = Self { number: 0, cells: Vec::new() };
        for column in columns {
            let (cell, rest) = line.split_at(next_cell.find(line)?.end());
            row.cells.push((column, cell.trim_end()));
            *line = rest;
        }
        row.number = row.cell("GPU")?.parse().ok()?;
        Some(row)
    }

    fn cell(&self, name: &str) -> Option<&'a str> {
        self.cells.iter().find(|(column, _)| *column == name).map(|(_, cell)| *cell)
    }

    fn gpu(&self) -> Gpu {
        let mut gpu = Gpu::new(Some(self.number));
        let usage = match self.cell("VRAM_USED").zip(self.cell("VRAM_TOTAL")) {
            Some((used, total)) => format!("{}/{total}", used.trim_end_matches(" MB")),
            None => self.cell("VRAM_USAGE").unwrap_or_default().to_owned(),
        };
        record_usage(&mut gpu, &usage);
        gpu
    }
}
