//! rocm-smi's text: its tables, and the lines of its `--show` options.
//!
//! ```text
//! Device  Node  IDs              Temp    Power   Partitions      SCLK
//! 0       1     0x744c,   6167   45.0°C  39.0W   N/A, N/A, 0     94Mhz
//! GPU[0]          : Card Series:          Radeon RX 7900 XTX
//! ```

use std::collections::BTreeMap;

use regex::Regex;

use super::gpu::{Amount, Gpu};
use super::listing::{Listing, Source};
use super::smi;
use crate::paste::{
    Boundary, ReportError, ReportText, Shape, Strays, values, within_device_limit, within_report_limit,
};

/// It prints errors and tables of all kinds between its lists. One list without a stray line shows all its GPUs.
pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains(END).then_some(Boundary::End),
    strays: Strays::LeftToReader,
    resumes: true,
    ..Shape::of(is_own)
};

const END: &str = "End of ROCm SMI Log";

fn is_own(line: &str) -> bool {
    regex!(r"^(?:=|GPU[ \[0-9]|Device |Name \(|\((?:DID|Edge|Junction)|Driver version|[0-9]+ (?:[0-9\[]|N/A |[0-9a-f]{4} ))").is_match(line)
}

/// What the values of one GPU add up to. Text, JSON and CSV have the same labels.
pub(super) fn describe<'a>(
    number: Option<usize>,
    fields: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Gpu {
    let (mut gpu, mut used) = (Gpu::new(number), None);
    for (label, value) in fields {
        // Releases differ in their capitals, and a wrap may have taken a space.
        match &*label.replace(' ', "").to_ascii_lowercase() {
            "cardseries" | "devicename" => gpu.set_name(value),
            // Before ROCm 6.1, `Card model` is the subsystem's ID.
            "deviceid" | "gpuid" => gpu.set_device_id(value),
            "cardmodel" if label.ends_with("Model") => gpu.set_device_id(value),
            "gfxversion" => gpu.set_hardware_target(value),
            "pcibus" => gpu.set_address(value),
            "vramtotalmemory(b)" => gpu.memory = gpu.memory.or(value.parse().ok().map(Amount::exactly)),
            "vramtotalusedmemory(b)" => used = used.or(value.parse().ok()),
            _ => {}
        }
    }
    gpu.free_memory =
        gpu.memory.zip(used).and_then(|(total, used)| total.most.checked_sub(used)).map(Amount::exactly);
    gpu
}

#[derive(Default)]
struct Run {
    gpus: BTreeMap<usize, Gpu>,
    /// The most GPUs in a list that has its closing rule, and nothing else in it.
    whole: usize,
}

pub(super) fn read(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let mut runs = vec![Run::default()];
    let mut driver = Listing::new(Source::RocmSmi);
    let mut rows = None;
    let mut rules = regex!(r"={8,}").find_iter(report.text);
    let mut start = Some(0);
    while let Some(from) = start {
        let rule = rules.next();
        let text = &report.text[from..rule.map_or(report.text.len(), |rule| rule.start())];
        let block = ReportText { text, open: report.open && rule.is_none() };
        start = rule.map(|rule| rule.end());
        // A rule that was wrapped.
        if text.trim_matches(['=', ' ', '\n']).is_empty() {
            continue;
        }
        if let Some(found) = regex!(r"Driver version: ([^ \n]+)[ \n]").captures(text) {
            driver.set_driver(&found[1]);
        }
        // A table's heading may stand before a rule of its own.
        let heading = row_pattern(text);
        let (gpus, is_whole) = match heading.or(rows) {
            Some(pattern) => table(block, pattern)?,
            None => labelled_lines(block)?,
        };
        rows = heading.filter(|_| gpus.is_empty());
        if !gpus
            .iter()
            .all(|(number, gpu)| runs[runs.len() - 1].gpus.get(number).is_none_or(|known| known.is(gpu)))
        {
            runs.push(Run::default());
            within_report_limit(runs.len())?;
        }
        let run = runs.last_mut().expect("there is a first");
        if is_whole && rule.is_some() {
            run.whole = run.whole.max(gpus.len());
        }
        for (number, gpu) in gpus {
            run.gpus.entry(number).and_modify(|known| known.merge(&gpu)).or_insert(gpu);
        }
        within_device_limit(run.gpus.len())?;
    }
    let (is_partitioned, is_picked) = (smi::shows_partitions(report.text), smi::picks_gpus(before));
    let listing = |run: Run| {
        let mut listing =
            Listing { gpus: run.gpus.into_values().collect(), is_partitioned, ..driver.clone() };
        listing.complete = listing.is_consecutive() && run.whole == listing.gpus.len() && !is_picked;
        listing
    };
    Ok(runs.into_iter().map(listing).filter(|listing| !listing.is_empty()).collect())
}

/// How the rows start under the heading in `text`. Group 1 is the GPU's number.
fn row_pattern(text: &str) -> Option<&'static Regex> {
    let headings =
        regex!(r"(Device Node IDs|GPU NODE DID)|(Device \[Model|GPU DID)|(\A[ \n]GPU0[ \n])|GPU Temp ");
    let heading = headings.captures(text)?;
    Some(if heading.get(1).is_some() {
        regex!(r"(?:^|[ \n])([0-9]{1,4}) [0-9]{1,4} (?<id>0x[0-9a-f]{4})[, ]")
    } else if heading.get(2).is_some() {
        regex!(r"(?:^|[ \n])([0-9]{1,4}) (?:\[[0-9A-Z]|(?<id>[0-9a-f]{4}) (?:N/A|[A-Z]+ABLED) )")
    } else if heading.get(3).is_some() {
        regex!(r"[ \n]GPU([0-9]{1,4}) (?:[0-9]|XGMI|PCIE)")
    } else {
        regex!(r"(?:^|[ \n])([0-9]{1,4}) (?:[0-9.]+(?:c|°C)|(?<blank>N/A)) ")
    })
}

/// Its GPUs, and whether every line is accounted for.
fn table(block: ReportText<'_>, rows: &'static Regex) -> Result<(BTreeMap<usize, Gpu>, bool), ReportError> {
    let mut gpus = BTreeMap::new();
    let mut is_whole = true;
    for (row, rest) in block.sections(rows).1 {
        let Some(number) = values::count(&row[1]) else { continue };
        // The first releases list other vendors' cards too, with nothing to tell them by.
        if row.name("blank").is_some() {
            is_whole = false;
            continue;
        }
        let mut gpu = Gpu::new(Some(number));
        gpu.set_device_id(row.name("id").map_or("", |id| id.as_str()));
        let cells = rest.first_line().unwrap_or_default().split(' ');
        for cell in cells.filter(|cell| cell.starts_with("gfx") || (cell.len() == 12 && cell.contains(':'))) {
            gpu.set_hardware_target(cell);
            gpu.set_address(cell);
        }
        // ROCm 6.0 puts the start of the name on a line of its own.
        let lines = if row[0].contains('[') { 2 } else { 1 };
        let name = rest.text.lines().take(lines).nth(1).filter(|_| !rest.open && !rest.has_gap());
        name.into_iter().for_each(|start| gpu.set_model(start));
        is_whole &= rest.text.trim_end().lines().count() <= lines && !gpus.contains_key(&number);
        gpus.entry(number).or_insert(gpu);
        within_device_limit(gpus.len())?;
    }
    Ok((gpus, is_whole))
}

fn labelled_lines(block: ReportText<'_>) -> Result<(BTreeMap<usize, Gpu>, bool), ReportError> {
    let mut fields: BTreeMap<usize, Vec<(&str, &str)>> = BTreeMap::new();
    let mut is_whole = true;
    for (heading, rest) in block.sections(regex!(r"GPU\[([0-9]{1,4})\] ?: ")).1 {
        let Some(number) = values::count(&heading[1]) else { continue };
        let field = smi::unwrapped_line(rest, is_own).and_then(|line| line.split_once(':'));
        fields.entry(number).or_default().extend(field.map(|(label, value)| (label, value.trim())));
        is_whole &= rest.text.trim_end().lines().count() <= 1;
        within_device_limit(fields.len())?;
    }
    // With `--alldevices` it lists other vendors' cards too.
    fields.retain(|_, own| !own.iter().any(|(label, _)| label.ends_with("vendor name")));
    Ok((fields.into_iter().map(|(number, own)| (number, describe(Some(number), own))).collect(), is_whole))
}
