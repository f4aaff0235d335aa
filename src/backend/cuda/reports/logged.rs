//! The devices that programs log, and how they join the lists of NVIDIA's own tools.
//!
//! A log rounds its figures and numbers the devices in its own way, so it is paired by name.

use regex::Captures;

use super::listing::{Gpu, Listing, Source};
use super::smi;
use crate::model::{Value, ValueRange};
use crate::paste::pairing::{agree, fill, pair_up};
use crate::paste::{ReportError, values, within_device_limit, within_report_limit};

/// Listings, each with its position in the text.
pub(super) type Logs = Vec<(usize, Listing)>;

/// `None` for another vendor's GPU: programs that were ported to HIP or MUSA kept CUDA's words.
pub(super) fn device(index: Option<usize>, name: &str, capability: Option<&str>) -> Option<Gpu> {
    if regex!(r"AMD|Radeon|Instinct|gfx[0-9]|^MTT ").is_match(name) {
        return None;
    }
    let mut gpu = Gpu::new(index);
    gpu.set_name(name.trim());
    // Without a point, the last digit is the minor.
    let dotted = capability.filter(|text| text.len() > 1).map(|text| match text.contains('.') {
        true => text.to_owned(),
        false => format!("{}.{}", &text[..text.len() - 1], &text[text.len() - 1..]),
    });
    smi::record_key(&mut gpu.facts, "compute_capability", &dotted.unwrap_or_default());
    if name.contains(" MIG ") {
        gpu.facts.set("mig", Value::Bool(true));
    }
    Some(gpu)
}

/// A device from the groups `index`, `name`, `cc`, `mib`, `pci` and `uuid`, each of which may be missing.
pub(super) fn captured_device(found: &Captures<'_>) -> Option<Gpu> {
    let group = |name| found.name(name).map(|group| group.as_str());
    let mut gpu = device(group("index").and_then(|index| index.parse().ok()), group("name")?, group("cc"))?;
    smi::record_key(&mut gpu.facts, "memory", &format!("{} MiB", group("mib").unwrap_or("")));
    smi::record_key(&mut gpu.facts, "pci_address", group("pci").unwrap_or(""));
    smi::record_key(&mut gpu.facts, "uuid", group("uuid").unwrap_or(""));
    Some(gpu)
}

pub(super) fn record_rounded_memory(gpu: &mut Gpu, text: &str) {
    if let Some((least, most)) = values::rounded_size(text) {
        gpu.facts
            .set_range("memory", ValueRange { least: Value::Size(least), most: Some(Value::Size(most)) });
    }
}

/// Adds a device to the last listing, or starts another where the numbers start again.
pub(super) fn push_device(logs: &mut Logs, at: usize, gpu: Gpu) -> Result<(), ReportError> {
    let goes_on = |listing: &Listing| listing.gpus.last().is_none_or(|last| last.index < gpu.index);
    if !logs.last().is_some_and(|(_, listing)| goes_on(listing)) {
        logs.push((at, Listing::new(Source::Runtime)));
    }
    within_report_limit(logs.len())?;
    let (_, listing) = logs.last_mut().expect("there is one now");
    listing.gpus.push(gpu);
    within_device_limit(listing.gpus.len())
}

fn same(left: &Gpu, right: &Gpu) -> bool {
    left.names_agree(right)
        && agree(&left.facts, &right.facts, &["uuid", "pci_address", "compute_capability"])
}

/// Whether two lists of what CUDA sees can be one machine's.
pub(super) fn admits(known: &Listing, new: &Listing) -> bool {
    let paired = pair_up(&known.gpus, &new.gpus, same).iter().flatten().count();
    let fits = match (paired == known.gpus.len(), paired == new.gpus.len()) {
        (true, true) => true,
        (true, false) => !known.complete,
        (false, true) => !new.complete,
        (false, false) => false,
    };
    fits && agree(&known.platform, &new.platform, &["driver_version", "cuda_version"])
}

/// Of two figures, that of `known` stays.
pub(super) fn merge(known: &mut Listing, new: Listing) {
    fill(&mut known.platform, &new.platform);
    known.complete |= new.complete;
    known.count = known.count.max(new.count);
    let pairs = pair_up(&known.gpus, &new.gpus, same);
    for (pair, gpu) in pairs.into_iter().zip(new.gpus) {
        match pair {
            Some(at) => fill(&mut known.gpus[at].facts, &gpu.facts),
            None => known.gpus.push(gpu),
        }
    }
}

/// Makes `log` a part of what CUDA saw. One that names only some of nvidia-smi's GPUs adds to those.
pub(super) fn join(mut log: Listing, runtime: &mut Option<Listing>, nvml: &mut Option<Listing>) {
    if let Some(nvml) = nvml {
        // XLA drops the leading zeros of its parts.
        if !nvml.platform.is_unknown("driver_version") {
            log.platform.remove("driver_version");
        }
        if !log.complete && log.gpus.len() < nvml.gpus.len() {
            for logged in std::mem::take(&mut log.gpus) {
                let is_alike = |gpu: &&mut Gpu| !gpu.facts.is_unknown("name") && gpu.names_agree(&logged);
                if let Some(capability) = logged.facts.value("compute_capability") {
                    let alike = nvml.gpus.iter_mut().filter(is_alike);
                    alike.for_each(|gpu| gpu.facts.set_if_unknown("compute_capability", capability.clone()));
                }
            }
        }
    }
    match runtime {
        Some(known) => merge(known, log),
        none => *none = Some(log),
    }
}
