//! Reads `nvidia-smi -L`, `nvlink -s` and `nvlink -c`.
//!
//! ```text
//! GPU 0: NVIDIA H100 (UUID: GPU-...)
//!   MIG 3g.40gb Device 0: (UUID: MIG-...)
//!   Link 0: 26.562 GB/s
//!   Link 0, P2P is supported: true
//! ```

use std::collections::BTreeSet;

use super::gpu::{Gpu, Instance};
use super::listing::{Listing, Source};
use super::smi;
use crate::backend::cuda::facts::{DEVICE, NVLINK_CAPABILITIES};
use crate::model::Value;
use crate::paste::{
    Boundary, ReportError, ReportText, Shape, labelled, values, within_device_limit, within_report_limit,
};

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains("GPU 0: ").then_some(Boundary::Start),
    resumes: true,
    ..Shape::of(is_in_format)
};

fn is_in_format(line: &str) -> bool {
    let lines = regex!(concat!(
        r"GPU [0-9]+: .*\((?:UUID|S/N):|^(?:GPU [0-9]+:|MIG [0-9])|^(?:\(?UUID: )?(?:GPU-|MIG-)*[0-9a-f/-]*\)$",
        r"|^Link [0-9]|^NVML: |for Devices in MIG mode",
    ));
    lines.is_match(line)
}

/// Gives one listing for each run. A new run begins where the GPUs' numbers start again.
pub(crate) fn read(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    let headings = regex!(r"GPU ([0-9]{1,5}): ([^\n:]{1,80}?) ?\((?:UUID|S/N): ?([^()\n]{0,80})\)");
    // An identifier has no space in it, so a wrap there can be undone.
    let text = regex!(r"[ \n]\(UUID:[ \n]*([^() ]{0,100})\)")
        .replace_all(report.text, |found: &regex::Captures<'_>| {
            format!(" (UUID: {})", found[1].replace('\n', ""))
        });
    let report = ReportText { text: &text, ..report };
    let mut listings = Vec::new();
    let mut listing = Listing::new(Source::Nvml);
    // A text with no GPU at all counts as cut.
    let mut is_last_gpu_cut = true;
    let mut has_cut_gpu = false;
    let (_, sections) = report.sections(headings);
    for (heading, body) in sections {
        let mut gpu = Gpu::new(values::count(&heading[1]));
        if listing.gpus.last().is_some_and(|last| last.index >= gpu.index) {
            listings.push(std::mem::replace(&mut listing, Listing::new(Source::Nvml)).closed(!has_cut_gpu));
            has_cut_gpu = false;
            within_report_limit(listings.len())?;
        }
        gpu.set_name(&heading[2]);
        smi::record_key(&mut gpu.facts, "uuid", &heading[3]);
        read_instances(body.text, &mut gpu)?;
        is_last_gpu_cut = (body.may_be_cut && ends_inside_a_line(body.text))
            || body.has_gap()
            || has_broken_line(body.text, &gpu);
        has_cut_gpu |= is_last_gpu_cut;
        gpu.instances_complete = !is_last_gpu_cut && !gpu.instances.is_empty();
        if !is_last_gpu_cut {
            read_links(body.text, &mut gpu);
        }
        listing.gpus.push(gpu);
        within_device_limit(listing.gpus.len())?;
    }
    listings.push(listing.closed(!is_last_gpu_cut && !has_cut_gpu));
    Ok(listings)
}

/// Whether the text under `gpu` has a wrapped or failed line of an instance, or of the next GPU.
fn has_broken_line(text: &str, gpu: &Gpu) -> bool {
    let next = format!("GPU {}:", gpu.index.unwrap_or_default() + 1);
    let has_identifier = regex!(r"UUID|GPU-[0-9a-f]{8}|ERR!|Unknown Error|Unable to|[0-9a-f]{4}\)");
    text.split_once(&next)
        .is_some_and(|(_, rest)| has_identifier.is_match(rest) || rest.trim().lines().count() <= 1)
        || regex!(r"MIG [0-9]+[cg]").find_iter(text).count() > gpu.instances.len()
}

/// Whether the text ends in the first part of one of these reports' lines.
fn ends_inside_a_line(text: &str) -> bool {
    let ends = regex!(r"\)|GB/s|true|false|<inactive>|\n");
    let tail = text[ends.find_iter(text).last().map_or(0, |end| end.end())..].trim_start();
    !tail.is_empty()
        && ["GPU ", "MIG ", "Link "].iter().any(|start| start.starts_with(tail) || tail.starts_with(start))
}

/// Reads the lines such as `MIG 3g.40gb Device 0: (UUID: MIG-...)` under a GPU.
fn read_instances(text: &str, gpu: &mut Gpu) -> Result<(), ReportError> {
    for line in regex!(r"MIG ([0-9][a-z0-9.+-]*) Device [0-9]+: \(UUID: ([^()\n]*)\)").captures_iter(text) {
        let mut instance = Instance { profile: Some(line[1].to_owned()), ..Instance::new() };
        smi::record_key(&mut instance.facts, "uuid", &line[2]);
        gpu.instances.push(instance);
        within_device_limit(gpu.instances.len())?;
    }
    if !gpu.instances.is_empty() || text.contains("for Devices in MIG mode") {
        gpu.facts.set("mig", Value::Bool(true));
    }
    Ok(())
}

/// What a GPU's links state of one capability.
#[derive(Clone, Default)]
struct Tally {
    /// How many links say whether they have it.
    stated: usize,
    /// Whether any of them lacks it.
    is_lacking: bool,
}

/// Counts a GPU's active links, and sets each capability that all of them state or one of them lacks.
fn read_links(text: &str, gpu: &mut Gpu) {
    let lines =
        regex!(r"Link ([0-9]{1,3})(?:: (?:[0-9.,]+ GB/s|(<inactive>))|, ([A-Za-z0-9 ]{1,40}): (true|false))");
    let capabilities: Vec<_> = labelled(&DEVICE, NVLINK_CAPABILITIES).collect();
    let mut tallies = vec![Tally::default(); capabilities.len()];
    let mut active = BTreeSet::new();
    let mut is_listed = text.contains("all links are inActive");
    for line in lines.captures_iter(text) {
        is_listed = true;
        let is_inactive = line.get(2).is_some();
        if !is_inactive {
            active.insert(values::count(&line[1]));
        }
        let label = line.get(3).map(|label| label.as_str());
        if let Some(position) = capabilities.iter().position(|(known, _)| Some(*known) == label) {
            tallies[position].stated += 1;
            tallies[position].is_lacking |= &line[4] != "true";
        }
    }
    if !is_listed {
        return;
    }
    gpu.facts.set("nvlink_count", Value::Integer(active.len() as u64));
    for ((_, fact), Tally { stated, is_lacking }) in capabilities.into_iter().zip(tallies) {
        if stated >= active.len() || is_lacking {
            gpu.facts.insert(fact, Value::Bool(!is_lacking && !active.is_empty()));
        }
    }
}
