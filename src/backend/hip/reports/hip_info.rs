//! hipInfo, which prints what HIP gives a program.
//!
//! ```text
//! device#                           0
//! Name:                             AMD Radeon RX 7900 XTX
//! totalGlobalMem:                   23.98 GB
//! gcnArchName:                      gfx1100
//! non-peers:                        device#0 device#1
//! memInfo.free:                     23.84 GB (99%)
//! ```

use super::gpu::{Amount, Gpu};
use super::listing::{Listing, Source, listing_for};
use crate::backend::hip::processors;
use crate::model::Value;
use crate::model::identity::pci_address;
use crate::paste::{ReportError, ReportText, Shape, Strays, values, within_device_limit};

/// With `AMD_LOG_LEVEL` set, the runtime's lines stand between hipInfo's.
pub(super) const SHAPE: Shape = Shape {
    strays: Strays::SkipLogs,
    resumes: true,
    ..Shape::of(|line| regex!(r"^(?:[A-Za-z][A-Za-z0-9._-]*:|device#|-+$|:[0-9]:)").is_match(line))
};

pub(super) fn read(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    // Each device names every one, itself too, as a peer or as none.
    let peers = regex!(r"device#([0-9]{1,4})[ \n]").captures_iter(report.text);
    let count = peers.filter_map(|peer| values::count(&peer[1])).max().map(|last| last + 1);
    let headings = regex!(r"device# ([0-9]{1,4})[ \n]");
    let mut listings = Vec::new();
    for (heading, body) in report.sections(headings).1 {
        let mut gpu = Gpu::new(values::count(&heading[1]));
        // On NVIDIA's platform HIP is a layer over CUDA.
        if regex!(r"^Name: (?:NVIDIA|GeForce|Tesla|Quadro)").is_match(body.text) {
            return Ok(Vec::new());
        }
        let is_ended = describe(&mut gpu, body);
        let listing = listing_for(&mut listings, Source::Hip, gpu.number)?;
        listing.push(gpu)?;
        listing.complete = is_ended && listing.is_consecutive() && count == Some(listing.gpus.len());
    }

    // The targets that a cut or a filter has parted from their headings.
    let mut unnumbered = Vec::new();
    for (position, stretch) in report.stretches().enumerate() {
        let (head, _) = stretch.sections(headings);
        for target in regex!(r"gcnArchName: (gfx[^ \n]+)[ \n]").captures_iter(head.text) {
            let mut gpu = Gpu::new(None);
            gpu.set_target(&target[1]);
            match &mut listings[..] {
                [only]
                    if position > 0 && count == Some(1) && only.is_consecutive() && only.gpus.len() == 1 =>
                {
                    only.gpus[0].learn(&gpu);
                }
                _ => unnumbered.push(gpu),
            }
            within_device_limit(unnumbered.len())?;
        }
    }
    if !unnumbered.is_empty() {
        listings.extend(listings.is_empty().then(|| Listing::new(Source::Hip)));
        listings.last_mut().map_or(Ok(()), |last| last.add_unnumbered(unnumbered))?;
    }
    listings.iter_mut().flat_map(|listing| &mut listing.gpus).for_each(count_compute_units);
    Ok(listings)
}

/// Returns whether its last line is there.
fn describe(gpu: &mut Gpu, body: ReportText<'_>) -> bool {
    // The runtime's log has `Kernel Name: ` too, so the first of each label counts. `gfx90a:xnack-` is no label.
    let fields = body.until_gap().sections(regex!(r"(?:^|[ \n])(Name|(?:[a-fh-z]|gcn)[A-Za-z0-9.-]*):")).1;
    let fields =
        Vec::from_iter(fields.map(|(label, value)| (label.get(1).map_or("", |own| own.as_str()), value)));
    let field =
        |label| fields.iter().find(|(own, _)| *own == label).and_then(|(_, value)| value.first_line());
    let number = |label| values::number(field(label)?);

    gpu.set_name(field("Name").unwrap_or_default());
    gpu.set_target(field("gcnArchName").unwrap_or_default());
    if let [Some(domain), Some(bus), Some(device)] =
        ["pciDomainID", "pciBusID", "pciDeviceID"].map(|label| u32::try_from(number(label)?).ok())
    {
        gpu.set_address(&pci_address(domain, bus, device, 0));
    }
    for (key, label) in [("compute_units", "multiProcessorCount"), ("wavefront_size", "warpSize")] {
        number(label).into_iter().for_each(|count| gpu.facts.set(key, Value::Integer(count)));
    }
    if let Some(is_integrated) = field("isIntegrated").and_then(values::switch) {
        gpu.facts.set("integrated", Value::Bool(is_integrated));
    }
    gpu.memory = field("totalGlobalMem").and_then(Amount::parse);
    gpu.free_memory = field("memInfo.free").and_then(|value| Amount::parse(value.split(" (").next()?));
    gpu.free_memory.is_some()
}

/// From gfx10 on, a multiprocessor is a pair of compute units.
fn count_compute_units(gpu: &mut Gpu) {
    let Some(count) = gpu.facts.number("compute_units") else { return };
    match gpu.facts.text("target").and_then(processors::numbers) {
        Some([major, ..]) if major >= 10 => {
            gpu.facts.set("compute_units", Value::Integer(count.saturating_mul(2)))
        }
        Some(_) => {}
        None => gpu.facts.remove("compute_units"),
    }
}
