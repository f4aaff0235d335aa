//! nvidia-smi's table. It is read cell by cell, which needs no line breaks.
//!
//! ```text
//! |   0  Tesla T4            On  | 00000000:00:04.0 Off |                    0 |
//! | N/A   38C    P8    9W /  70W |      0MiB / 15360MiB |      0%      Default |
//! |                              |                      |                  N/A |
//! ```

use std::collections::BTreeSet;

use super::listing::{Gpu, Instance, Listing, Source};
use super::smi::{self, record_key};
use crate::model::{Reading, Value};
use crate::paste::{Boundary, GAP, ReportError, ReportText, Shape, values, within_device_limit};

/// Each piece of a wrapped line has a bar, or is a piece of a border.
pub(super) const SHAPE: Shape = Shape {
    boundary: |line| regex!(r"\| ?(?:Compute p|P)rocesses:").is_match(line).then_some(Boundary::End),
    resumes: true,
    ..Shape::of(|line| line.contains('|') || line.bytes().all(|byte| matches!(byte, b'+' | b'-' | b'=')))
};

/// Several listings if the GPUs' numbers start again: a table may follow another without its heading.
pub(crate) fn read(report: ReportText<'_>, is_selection: bool) -> Result<Vec<Listing>, ReportError> {
    let text = report.text;
    let mut listing = Listing::new(Source::Nvml);
    let (above_processes, processes) = match regex!(r"\| ?(?:Compute p|P)rocesses:").find(text) {
        Some(heading) => (&text[..heading.start()], Some(&text[heading.end()..])),
        None => (text, None),
    };
    let (gpus, instances) = match regex!(r"MIG devices:|GPU GI CI MIG").find(above_processes) {
        Some(heading) => (Some(&above_processes[..heading.start()]), Some(&above_processes[heading.end()..])),
        None => (None, None),
    };
    let gpus = gpus.unwrap_or(above_processes);
    listing.is_unix = gpus.contains("Persistence-M");

    let versions = regex!(r"(?:(Driver|KMD)|CUDA|CUDA UMD) Version: ?([0-9][0-9.,]*)[ \n|]");
    for found in versions.captures_iter(gpus).take(2) {
        let key = if found.get(1).is_some() { "driver_version" } else { "cuda_version" };
        record_key(&mut listing.platform, key, &found[2]);
    }

    let rows_are_whole = read_gpus(ReportText { text: gpus, ..report }, &mut listing)?;
    let mut listings = Vec::new();
    while let Some(last) = listing.gpus.windows(2).rposition(|pair| pair[0].index >= pair[1].index) {
        listings.push(Listing { gpus: listing.gpus.split_off(last + 1), ..Listing::new(Source::Nvml) });
    }
    listings.push(listing);
    listings.reverse();
    let is_one = listings.len() == 1;
    let mut listing = listings.pop().expect("one was just added");
    if let Some(instances) = instances {
        if listing.gpus.is_empty() {
            listing.gpus = owners(instances)?;
        }
        read_instances(instances, processes.is_some(), &mut listing.gpus)?;
    }
    if let Some(processes) = processes {
        count_processes(processes, &mut listing.gpus);
    }
    // Every GPU's rows end in a border, so only what follows one shows that it was the last.
    let is_ended = instances.is_some()
        || processes.is_some()
        || regex!(r"-\+(?:\n\n| [^|\n. ])").is_match(gpus.rsplit('|').next().unwrap_or_default());
    let is_whole = rows_are_whole && is_ended && gpus.contains("GPU Name") && !listing.gpus.is_empty();
    listings.push(listing.closed(is_whole && is_one && !is_selection));
    Ok(listings)
}

/// The cells that have a bar on both sides. What lies between two lines counts as one.
fn cells(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.rsplit_once('|').into_iter().flat_map(|(closed, _)| closed.split('|').skip(1)).map(str::trim)
}

/// Whether every GPU's rows could be read.
fn read_gpus(report: ReportText<'_>, listing: &mut Listing) -> Result<bool, ReportError> {
    let header = report.until_gap().text.split("==").next().unwrap_or_default();
    let has_header = header.contains("Compute M.") && header.len() < report.until_gap().text.len();
    let has_mig_row = regex!(r"M\n?I\n?G[ \n]M\n?\.").is_match(report.text);
    let mut all_whole = true;
    for stretch in report.stretches() {
        all_whole &= read_rows(stretch.text, has_header, has_mig_row, listing)?;
    }
    // Under a border comes a heading or a GPU. Anything else was written in place of some.
    let first_cells = regex!(r"-\+\n\| ?([^|]*)\|").captures_iter(report.text);
    all_whole &= first_cells
        .into_iter()
        .all(|cell| regex!(r"^(?:[0-9]+ [A-Za-z]|NVIDIA-SMI|GPU Name)").is_match(&cell[1]));
    // A row that could not be read still shows its address, or its memory.
    let most = [regex!(r"[0-9A-F]{4}:[0-9A-F]{2}:[0-9A-F]{2}\.[0-7]"), regex!(r"Mi?B[ \n]?/")]
        .map(|cells| cells.find_iter(report.text.rsplit_once('|').unwrap_or_default().0).count());
    Ok(all_whole && most.iter().all(|count| *count <= listing.gpus.len()))
}

fn read_rows(
    text: &str,
    has_header: bool,
    has_mig_row: bool,
    listing: &mut Listing,
) -> Result<bool, ReportError> {
    // A star marks a setting that changes at the next boot.
    let first_cell = regex!(r"^([0-9]{1,5}) ([A-Za-z][^\n]*?)(?: ?(On|Off|N/A|ERR!|WDDM|TCC|MCDM)\*?)?$");
    let mut all_whole = true;
    let mut rest = cells(text);
    while let Some(cell) = rest.next() {
        let Some(found) =
            cell.starts_with(|c: char| c.is_ascii_digit()).then(|| first_cell.captures(cell)).flatten()
        else {
            continue;
        };
        within_device_limit(listing.gpus.len())?;
        let row: Vec<&str> = rest.clone().take(10).collect();
        let [address, ecc, _, sensors, usage, mode, ..] = row[..] else {
            all_whole = false;
            continue;
        };
        // A line of the list of processes, whose heading was cut, or rows that are out of step.
        if address.is_empty() || usage.is_empty() {
            all_whole = false;
            continue;
        }
        let mig = if let [_, "", "", mig] = row[6..] { Some(mig.replace('\n', "")) } else { None };
        let mig = mig.filter(|mig| !mig.is_empty());
        // Without its last row, a GPU in MIG mode would pass for a whole one. It has no load figure.
        all_whole &= mig.is_some() || !has_mig_row;
        if mig.is_none() && !mode.contains('%') && (has_mig_row || !has_header) {
            continue;
        }
        let mut gpu = Gpu::new(values::count(&found[1]));
        if &found[2] != "ERR!" {
            gpu.set_name(&found[2]);
        }
        let facts = &mut gpu.facts;
        match found.get(3).map(|word| word.as_str()) {
            Some(switch @ ("On" | "Off")) => record_key(facts, "persistence", switch),
            Some(model @ ("WDDM" | "TCC" | "MCDM")) => record_key(facts, "driver_model", model),
            _ => {}
        }
        record_key(facts, "pci_address", address);
        record_key(
            facts,
            "temperature",
            sensors.split(' ').find_map(|word| word.strip_suffix('C')).unwrap_or(""),
        );
        record_key(
            facts,
            "compute_mode",
            mode.split_once(' ').map_or("", |(_, mode)| mode.trim_start_matches("Supported ")),
        );
        match values::number(ecc) {
            Some(errors) => {
                facts.set("ecc", Value::Bool(true));
                facts.set("uncorrected_errors", Value::Integer(errors));
            }
            None => record_key(facts, "ecc", ecc.trim_end_matches('*')),
        }
        if facts.flag("ecc") == Some(false) {
            facts.set("uncorrected_errors", Reading::Absent);
        }
        match mig {
            Some(mig) => record_key(facts, "mig", mig.trim_end_matches('*')),
            None if mode.contains('%') || !smi::may_have_mig(&listing.platform) => {
                facts.set("mig", Value::Bool(false))
            }
            None => {}
        }
        if let Some((used, total)) = memory(usage) {
            facts.set("memory", Value::Size(total));
            // From driver 510 the table leaves out reserved memory, which is neither used nor free.
            if listing.platform.version("driver_version").is_some_and(|version| version.part(0) < 510) {
                facts.set("free_memory", Value::Size(total.saturating_sub(used)));
            }
        }
        listing.gpus.push(gpu);
    }
    Ok(all_whole)
}

/// `22MiB / 71424MiB`; before driver 331, `0% 11MB / 4799MB`.
fn memory(cell: &str) -> Option<(u64, u64)> {
    let (used, total) = cell.rsplit('%').next()?.split_once('/')?;
    Some((values::size(used.trim(), None)?, values::size(total.trim(), None)?))
}

fn numbered<'a>(gpus: &'a mut [Gpu], index: &str) -> Option<&'a mut Gpu> {
    let index = values::count(index);
    gpus.binary_search_by_key(&index, |gpu| gpu.index).ok().map(|position| &mut gpus[position])
}

/// The GPUs of a MIG table that was pasted alone.
fn owners(instances: &str) -> Result<Vec<Gpu>, ReportError> {
    let numbers: BTreeSet<_> =
        instance_rows().captures_iter(instances).map(|row| values::count(&row[1])).collect();
    within_device_limit(numbers.len())?;
    Ok(numbers.into_iter().map(Gpu::new).collect())
}

/// `| 0 2 0 0 | 22MiB / 71424MiB | 16 0 | ...`: the GPU and three numbers, memory, multiprocessors.
fn instance_rows() -> &'static regex::Regex {
    regex!(r"\| ?([0-9]+) ([0-9N/A]+) [0-9N/A]+ [0-9]+ ?\|([^|\x1a]*)\| ?([0-9]+)?[^|\x1a]*\|")
}

fn read_instances(text: &str, is_ended: bool, gpus: &mut [Gpu]) -> Result<(), ReportError> {
    for (count, row) in instance_rows().captures_iter(text).enumerate() {
        within_device_limit(count + 1)?;
        let mut instance = Instance { gpu_instance: values::count(&row[2]), ..Instance::new() };
        if let Some((_, total)) = memory(&row[3]) {
            instance.facts.set("memory", Value::Size(total));
        }
        record_key(&mut instance.facts, "multiprocessors", row.get(4).map_or("", |count| count.as_str()));
        if let Some(gpu) = numbered(gpus, &row[1]) {
            gpu.facts.set("mig", Value::Bool(true));
            gpu.instances.push(instance);
        }
    }
    let is_ended = (is_ended || text.contains("No MIG devices found")) && !text.contains(GAP);
    gpus.iter_mut().for_each(|gpu| gpu.instances_complete = is_ended);
    Ok(())
}

/// `| 0 N/A N/A 4174 C python 84MiB |`. Old drivers have no type, and list only compute processes.
fn count_processes(text: &str, gpus: &mut [Gpu]) {
    let Some((rows, _)) = text.split_once("==|").and_then(|(_, rows)| rows.split_once("+--")) else { return };
    if rows.contains(GAP) {
        return;
    }
    gpus.iter_mut().for_each(|gpu| gpu.facts.set("processes", Value::Integer(0)));
    let row = regex!(r"^([0-9]+) (?:(?:[0-9N/A]+ [0-9N/A]+ )?[0-9]+ (?:([CGMO+]+) )?|(.))");
    for found in cells(rows).filter_map(|cell| row.captures(cell)) {
        let Some(facts) = numbered(gpus, &found[1]).map(|gpu| &mut gpu.facts) else { continue };
        // `Not Supported`
        if found.get(3).is_some() {
            facts.remove("processes");
        } else if let Some(count) = facts.number("processes")
            && found.get(2).is_none_or(|kind| smi::computes(kind.as_str()))
        {
            facts.set("processes", Value::Integer(count + 1));
        }
    }
}
