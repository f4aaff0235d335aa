//! Reads rocm-smi's `--json` and `--csv`.
//!
//! ```text
//! {"card0": {"Card Series": "Radeon RX 7900 XT"}, "system": {"Driver version": "6.10.5"}}
//! device,Card Series,GFX Version
//! card0,Radeon RX 7900 XT,gfx1100
//! ```

use std::collections::BTreeSet;

use super::listing::{Listing, Source, listing_for};
use super::rocm_smi::gpu_from_fields;
use super::smi;
use crate::paste::{ReportError, ReportText, Shape, values, within_device_limit};

pub(super) const CSV_SHAPE: Shape = Shape { resumes: true, ..Shape::of(is_row) };

fn is_row(line: &str) -> bool {
    regex!(r#"^"?(?:card[0-9]+|system)"?[,;]"#).is_match(line)
}

/// Reads `--json` with patterns, so that a document that is cut still gives its GPUs.
pub(super) fn read_json(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let (text, is_whole) = smi::unwrapped_json("{", report);
    let unbroken = smi::unbroken_strings(report.text);
    let mut gpus = Vec::new();
    let unwrapped = ReportText { text: &text, ..report };
    let (_, sections) = unwrapped.sections(regex!(r#""card([0-9]{1,4})" ?: ?\{"#));
    for (heading, body) in sections {
        let object = body.text.split('}').next().unwrap_or_default();
        let pairs = regex!(r#""([^"]*)" ?: ?"([^"]*)""#).captures_iter(object).map(|pair| pair.extract().1);
        // A name that was wrapped may have lost a space. Its label is `Card Series`, `Card series` or `Device Name`.
        let is_name = |label: &str| label.ends_with("eries") || label.ends_with("Name");
        let is_intact = |[label, value]: &[&str; 2]| !is_name(label) || unbroken.contains(value);
        let fields =
            pairs.filter(is_intact).filter_map(|[label, value]| Some((label, smi::unescaped(value)?)));
        let fields: Vec<_> = fields.collect();
        gpus.push(gpu_from_fields(
            values::count(&heading[1]),
            fields.iter().map(|(label, value)| (*label, &**value)),
        ));
        within_device_limit(gpus.len())?;
    }
    // With its keys sorted, as by `jq -S` or Ansible, `card10` comes before `card2`.
    let numbers: BTreeSet<_> = gpus.iter().map(|gpu| gpu.number).collect();
    if is_whole && numbers.len() == gpus.len() {
        gpus.sort_by_key(|gpu| gpu.number);
    }
    let mut listings = Vec::new();
    for gpu in gpus {
        listing_for(&mut listings, Source::RocmSmi, gpu.number)?.push(gpu)?;
    }
    if let Some(first) = listings.first_mut() {
        first.complete = is_whole && first.is_consecutive() && !smi::selects_gpus(before);
        if let Some(found) = regex!(r#""Driver ?version" ?: ?"([^"]*)""#).captures(&text) {
            first.set_driver(&found[1]);
        }
    }
    let is_partitioned = smi::shows_partitions(&text);
    for listing in &mut listings {
        listing.is_partitioned = is_partitioned;
    }
    Ok(listings)
}

/// Splits a line of CSV. rocm-smi takes the commas out of its values and quotes none, but a spreadsheet may have.
fn split_cells<'a>(line: &'a str, delimiter: &str) -> Vec<&'a str> {
    line.split(delimiter).map(|cell| cell.trim_matches([' ', '"'])).collect()
}

/// Reads `--csv`, which has a row for each card, and may have one called `system` for the driver.
pub(super) fn read_csv(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let (head, rows) = report.sections(regex!(r#"[ \n]"?(?:card([0-9]{1,4})|system)"?([,;])"#));
    let header = head.first_line().filter(|_| head.text.trim_end().lines().count() == 1).unwrap_or_default();
    let (mut listings, mut labels) = (Vec::new(), Vec::new());
    let mut is_whole = !smi::selects_gpus(before);
    for (heading, row) in rows {
        let delimiter = &heading[2];
        if labels.is_empty() {
            labels = split_cells(header, delimiter);
        }
        let mut cells = split_cells(row.until_gap().text.lines().next().unwrap_or_default(), delimiter);
        // The row's first cell, such as `card0`, is in its heading.
        let has_every_cell = cells.len() + 1 == labels.len();
        if !has_every_cell {
            cells.clear();
        } else if smi::unwrapped_line(row, is_row).is_none() {
            // A wrap or a cut inside the last cell does not change the number of cells, so that cell is not trusted.
            cells.pop();
        }
        let fields = || labels.iter().skip(1).copied().zip(cells.iter().copied());
        is_whole &= has_every_cell && row.first_line().is_some();
        let Some(number) = heading.get(1).and_then(|number| values::count(number.as_str())) else {
            // This is the row `system`.
            let driver = fields().find(|(label, _)| *label == "Driver version");
            if let Some((last, (_, version))) = listings.last_mut().zip(driver) {
                Listing::set_driver(last, version);
            }
            continue;
        };
        let listing = listing_for(&mut listings, Source::RocmSmi, Some(number))?;
        listing.push(gpu_from_fields(Some(number), fields()))?;
        // Every mode but SPX, such as DPX or CPX, splits the GPU.
        listing.is_partitioned |= fields()
            .any(|(label, mode)| label == "Compute Partition" && mode.ends_with("PX") && mode != "SPX");
    }
    if let Some(first) = listings.first_mut() {
        first.complete = is_whole && first.is_consecutive();
    }
    Ok(listings)
}
