//! The CUDA part of `hashcat -I`, from release 6.0 on.

use super::listing::{Listing, Source};
use super::{logged, smi};
use crate::paste::{Boundary, ReportError, ReportText, Shape, dotted_labels, values, within_device_limit};

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains(" Info:").then_some(Boundary::End),
    resumes: true,
    ..Shape::of(dotted_labels::is_own)
};

pub(super) fn read(report: ReportText<'_>) -> Result<Option<Listing>, ReportError> {
    // The parts of other APIs follow, in the same shape.
    let next = regex!(r"[A-Za-z]+ Info:").find_iter(report.text).nth(1);
    let report = next.map_or(report, |next| ReportText { text: &report.text[..next.start()], open: false });
    let mut listing = Listing::new(Source::Runtime);
    let (head, devices) = report.sections(regex!(r"Backend Device ID #([0-9]{1,5})"));
    if let Some(version) = regex!(r"CUDA\.Version\.: ([0-9]{1,2}\.[0-9])[ \n]").captures(head.text) {
        smi::record_key(&mut listing.platform, "cuda_version", &version[1]);
    }
    let mut is_whole = true;
    for (heading, body) in devices {
        let fields = dotted_labels::Fields::of(body);
        let index = values::count(&heading[1]).and_then(|number| number.checked_sub(1));
        // Only the devices of a list that goes on unbroken are surely CUDA's.
        let gpu = fields.get("Name").and_then(|name| logged::device(index, name, None));
        let Some(mut gpu) = gpu.filter(|_| is_whole && index == Some(listing.gpus.len())) else {
            is_whole = false;
            continue;
        };
        let labels = [
            ("multiprocessors", "Processor(s)"),
            ("clock_mhz", "Clock"),
            ("memory", "Memory.Total"),
            ("memory", "Memory"),
            ("pci_address", "PCI.Addr.BDFe"),
        ];
        for (key, label) in labels {
            smi::record_key(&mut gpu.facts, key, fields.get(label).unwrap_or_default());
        }
        is_whole &= !gpu.facts.is_unknown("memory") && !body.open && !body.has_gap();
        listing.gpus.push(gpu);
        within_device_limit(listing.gpus.len())?;
    }
    is_whole &= !listing.gpus.is_empty();
    Ok((!listing.gpus.is_empty() || !listing.platform.is_empty()).then(|| listing.closed(is_whole)))
}
