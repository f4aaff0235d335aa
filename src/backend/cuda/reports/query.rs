//! Reads `nvidia-smi -q`.
//!
//! ```text
//! Driver Version                            : 550.54.15
//! Attached GPUs                             : 1
//! GPU 00000000:00:04.0
//!     Product Name                          : Tesla T4
//!     FB Memory Usage
//!         Total                             : 15360 MiB
//! ```

use std::sync::LazyLock;

use super::gpu::{Gpu, Instance};
use super::listing::{Listing, Source};
use super::{health, smi};
use crate::backend::cuda::facts::{DEVICE, PLATFORM, SMI_QUERY};
use crate::model::{Kind, Level, Value};
use crate::paste::{
    Colon, Dictionary, Field, ReportError, ReportText, Shape, UnrecognizedLines, values, within_device_limit,
    within_report_limit,
};

pub(super) const SHAPE: Shape =
    Shape { unrecognized: UnrecognizedLines::SkipLogs, resumes: true, ..Shape::of(is_in_format) };

/// Whether `line` is `Label : value`, a heading, or what a wrap leaves of a long identifier or path.
fn is_in_format(line: &str) -> bool {
    let lines = regex!(concat!(
        r"^[A-Za-z0-9][^:]{0,80} :(?: |$)|^GPU [0-9A-Fa-f]+:",
        r"|^v?[A-Z][A-Za-z0-9/()-]*(?: (?:[A-Z0-9(v][A-Za-z0-9/()-]*|and|of|to|in|for|per)){0,6}(?: [a-z]+)?$",
        r"|^(?:GPU-|MIG-|0x)?[0-9a-fA-F-]+$|^(?:/|[A-Z]:\\)",
    ));
    lines.is_match(line)
}

/// Labels that state no fact, but have to be recognised. Each gives the report its structure, marks where a name
/// ends, or is a heading above other lines called `Total`, `Current` or `Pending`.
#[rustfmt::skip]
const MARKERS: &[&str] = &[
    "Attached GPUs", "MIG Device", "Multiprocessor count", "Accounting Mode", "Product Architecture", "Display Mode",
    "BAR1 Memory", "Protected Memory Usage", "GPU Operation Mode", "Bridge Chip", "ECC Errors", "Aggregate",
    "Bank Remap Availability Histogram", "Temperature", "Capabilities", "Serial Number", "Utilization",
    "Accounted Processes", "GPU Instance ID",
];

static DICTIONARY: LazyLock<Dictionary> = LazyLock::new(|| {
    Dictionary::new(
        SMI_QUERY,
        [&PLATFORM, &DEVICE],
        MARKERS,
        Colon::Required(&["processes", "uncorrected_errors"]),
    )
});

/// Gives one listing for each run. A new run begins where a GPU's address, or the report's head, comes again.
pub(crate) fn read(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    let (head, sections) =
        report.sections(regex!(r"GPU ([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{1,2}:[0-9A-Fa-f]{1,2}\.[0-7])"));
    let mut listings = Vec::new();
    let mut listing = read_head(head);
    // The text above the next GPU's heading, which has the versions and the count if that GPU starts a new run.
    let mut above = head;
    let mut is_whole = listing.count.is_some();
    for (heading, body) in sections {
        let mut gpu = Gpu::new(None);
        smi::record_key(&mut gpu.facts, "pci_address", &heading[1]);
        let address = gpu.facts.text("pci_address");
        let is_repeated = listing.gpus.iter().rev().any(|known| known.facts.text("pci_address") == address);
        let is_described = body.text.trim_start().starts_with("Product Name");
        // A warning or a kernel log names a GPU in the same way. After a real heading comes a label, a gap or
        // the end of the text.
        if (is_repeated && !is_described) || !regex!(r"^[ \n]*[A-Z]|^\n?\x1a|^$").is_match(body.text) {
            continue;
        }
        if is_repeated || (is_described && !listing.gpus.is_empty() && above.text.contains("Attached GPUs")) {
            listings.push(std::mem::replace(&mut listing, read_head(above)).closed(is_whole));
            within_report_limit(listings.len())?;
            is_whole = listing.count.is_some();
        }
        above = body;
        let is_ended = read_gpu(body, &mut gpu)?;
        is_whole &= is_ended;
        if !smi::may_have_mig(&listing.platform) {
            gpu.facts.set("mig", Value::Bool(false));
        }
        // A GPU that is cut before its MIG mode and memory may offer no device at all.
        if is_ended || !smi::may_offer_nothing(&gpu.facts) || !gpu.facts.is_unknown("memory") {
            listing.gpus.push(gpu);
        }
        within_device_limit(listing.gpus.len())?;
    }
    listings.push(listing.closed(is_whole));
    Ok(listings)
}

/// Starts a listing with what stands above the first GPU: the versions and the count.
fn read_head(head: ReportText<'_>) -> Listing {
    let mut listing = Listing::new(Source::Nvml);
    for field in DICTIONARY.fields(head) {
        match (field.label.level, field.scalar()) {
            (Some(Level::Platform), Some(value)) => {
                smi::record(&mut listing.platform, field.label.facts[0], value)
            }
            _ if field.label.text == "Attached GPUs" => listing.count = values::count(field.value),
            _ => {}
        }
    }
    listing
}

/// Reads one GPU's section into `gpu`, and returns whether the section's end was reached.
fn read_gpu(body: ReportText<'_>, gpu: &mut Gpu) -> Result<bool, ReportError> {
    let mut in_instance = false;
    let mut has_processes = false;
    let mut has_name = false;
    for field in DICTIONARY.fields(body) {
        if field.states("name") {
            // A second name is the next GPU's, whose heading is missing.
            if has_name {
                return Ok(false);
            }
            has_name = true;
        }
        match field.label.text {
            "MIG Device" => {
                in_instance = true;
                gpu.facts.set("mig", Value::Bool(true));
                gpu.instances.push(Instance::new());
                within_device_limit(gpu.instances.len())?;
            }
            "GPU Instance ID" if in_instance => {
                if let Some(instance) = gpu.instances.last_mut() {
                    instance.gpu_instance = values::count(field.value);
                }
            }
            // These labels come after the list of MIG instances.
            "Accounting Mode" | "Driver Model" | "GPU UUID" => {
                in_instance = false;
                gpu.instances_complete = !gpu.facts.is_unknown("mig");
            }
            _ => {}
        }
        has_processes |= field.states("processes");
        record_field(gpu, &field, in_instance);
    }
    health::record_reset_request(&mut gpu.facts, body.text);
    // With `-d`, only some sections are printed, and neither the name nor the processes need be.
    let is_selection = gpu.facts.is_unknown("name") && !body.text.contains("Product");
    Ok(has_processes || (is_selection && !body.may_be_cut && !body.has_gap() && body.text.len() > 1))
}

/// Records the fact that `field` states, for the GPU or with `in_instance` for its last MIG instance.
fn record_field(gpu: &mut Gpu, field: &Field<'_>, in_instance: bool) {
    let facts = match gpu.instances.last_mut() {
        Some(instance) if in_instance => &mut instance.facts,
        _ => &mut gpu.facts,
    };
    match field.label.facts[..] {
        [] if field.label.text == "Multiprocessor count" => {
            smi::record_key(facts, "multiprocessors", field.scalar().unwrap_or_default());
        }
        _ if field.label.level != Some(Level::Device) => {}
        _ if field.states("processes") => {
            values::keep_first(facts, DEVICE.row("processes"), count_processes(field).map(Value::Integer));
        }
        // An instance's counters are not the GPU's, and those that end the text may be cut.
        _ if field.states("uncorrected_errors") && (in_instance || field.is_last) => {}
        _ if field.states("uncorrected_errors") => {
            smi::record_uncorrected(facts, uncorrected_counters(field.lines))
        }
        // The rest of a wrapped name looks like a heading.
        _ if field.states("name") && field.lines.lines().nth(1).is_some_and(|next| !next.contains(':')) => {
            gpu.name_start = Some(field.value.to_owned());
        }
        [fact] => {
            let value = if fact.kind == Kind::Text { field.whole() } else { field.scalar() };
            if let Some(value) = value {
                smi::record(facts, fact, value);
            }
        }
        _ => {}
    }
}

/// Counts the compute processes under `Processes`. Returns `None` if the list may be cut.
fn count_processes(field: &Field<'_>) -> Option<u64> {
    if field.value.starts_with("None") {
        return Some(0);
    }
    let types = regex!(r"Process ID : [0-9]+[ \n]+(?:Type : ([A-Z+]+))?");
    // At the end of the text, only a blank line shows that the list is whole.
    let list = if field.is_last { field.lines.split_once("\n\n")?.0 } else { field.lines };
    let mut processes = types.captures_iter(list).peekable();
    // Anything but `None` or a process, such as `N/A`, leaves the count unknown.
    processes.peek()?;
    let computing =
        processes.filter(|process| process.get(1).is_none_or(|kind| smi::computes(kind.as_str())));
    computing.count().try_into().ok()
}

/// Finds the counters of uncorrected errors under `Volatile`: by memory type since Ampere, before that as a total.
fn uncorrected_counters(lines: &str) -> impl Iterator<Item = &str> {
    let counters = regex!(r"(?:RAM Uncorrectable(?: Parity| SEC-DED)?|Total) : ([^ \n]+)");
    let lines = lines.split_once("Double Bit").map_or(lines, |(_, double_bit)| double_bit);
    counters.captures_iter(lines).filter_map(|found| Some(found.get(1)?.as_str()))
}
