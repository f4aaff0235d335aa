//! `cupy.show_config()` and `numba -s`, which share their labels. In both, `CUDA Driver Version` is
//! the CUDA version that the driver supports, not the driver's number.

use super::listing::{Gpu, Listing, Source};
use super::packages::packed_version;
use super::{logged, smi};
use crate::model::{Value, Version};
use crate::paste::{Boundary, ReportError, ReportText, Shape, values, within_device_limit};

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains("devices are supported").then_some(Boundary::End),
    resumes: true,
    ..Shape::of(|line| {
        regex!(r"^(?:[A-Za-z][A-Za-z0-9 ]{1,45} :(?: |$)|CUDA Detect|Found [0-9]|id [0-9]|Summary:|[0-9]+/[0-9]+ devices|(?:[Cc]ompute|PCI|pci|UUID|Watchdog|[BF][FP][0-9])[A-Za-z0-9 /]{0,40}: )")
            .is_match(line)
    })
};

/// `None` under ROCm, and where CUDA did not start.
pub(super) fn read(report: ReportText<'_>) -> Result<Option<Listing>, ReportError> {
    if regex!(r"CuPy Platform : AMD|Device 0 Arch : ").is_match(report.text) {
        return Ok(None);
    }
    let mut listing = Listing::new(Source::Runtime);
    let versions = [
        ("cuda_version", regex!(r"CUDA Driver Version : ([0-9.]+)[ \n]")),
        ("runtime_version", regex!(r"CuPy\) / ([0-9]+) \(locally")),
        ("runtime_version", regex!(r"CUDA Runtime Version : ([0-9.]+)(?:\n| [A-Za-z])")),
    ];
    for (key, line) in versions {
        if let Some(version) = line.captures(report.text).and_then(|found| cuda_version(&found[1])) {
            listing.platform.set_if_unknown(key, Value::Version(version));
        }
    }
    let count = regex!(r"Found ([0-9]{1,5}) CUDA devices").captures(report.text);
    listing.count = count.and_then(|found| values::count(&found[1]));

    let headings = regex!(
        r"Device ([0-9]{1,5}) Name : |id ([0-9]{1,5}) (?:b')?([^\[\]\n']{1,80})'? \[(?:NOT )?SUPPORTED"
    );
    let mut is_whole = true;
    for (heading, body) in report.sections(headings).1 {
        let Some((gpu, is_ended)) = device(&heading, body) else {
            is_whole = false;
            continue;
        };
        is_whole &= is_ended || listing.count.is_some();
        if listing.gpus.last().is_none_or(|last| last.index < gpu.index) {
            listing.gpus.push(gpu);
        } else {
            is_whole = false;
        }
        within_device_limit(listing.gpus.len())?;
    }
    is_whole &= !listing.gpus.is_empty();
    Ok((!listing.gpus.is_empty() || !listing.platform.is_empty()).then(|| listing.closed(is_whole)))
}

/// `12.8` or `12080`. Other tools put the driver's number under the same label.
fn cuda_version(text: &str) -> Option<Version> {
    values::version(text)
        .or_else(|| packed_version(text))
        .filter(|version| (6..100).contains(&version.part(0)))
}

/// And whether CuPy's last line of it is there, with nothing of the next device after it.
fn device(heading: &regex::Captures<'_>, body: ReportText<'_>) -> Option<(Gpu, bool)> {
    let index = values::count(heading.get(1).or(heading.get(2))?.as_str());
    let (head, _) = body.sections(regex!(r"Device [0-9]{1,5} (?:Compute|PCI)"));
    let name = heading.get(3).map(|name| name.as_str()).or_else(|| head.first_line())?;
    let capability = regex!(r"[Cc]ompute [Cc]apability ?: ([0-9.]{2,4})[ \n]").captures(body.text);
    let mut gpu = logged::device(index, name, capability.as_ref().map(|found| &found[1]))?;
    let lines = [
        ("pci_address", regex!(r"PCI Bus ID : ([0-9A-Fa-f]{4}:[0-9A-Fa-f:]{5}\.[0-7])")),
        ("uuid", regex!(r"UUID: (GPU-[0-9a-f-]{36})")),
        ("driver_model", regex!(r"Compute Mode: (TCC|WDDM)")),
    ];
    for (key, line) in lines {
        line.captures(body.text)
            .into_iter()
            .for_each(|found| smi::record_key(&mut gpu.facts, key, &found[1]));
    }
    // Of an instance, Numba gives the UUID of the whole GPU.
    if gpu.is_mig() {
        gpu.facts.remove("uuid");
    }
    let is_next_cut = body.open && body.text.contains("\nD");
    let is_ended = !gpu.facts.is_unknown("pci_address") && !is_next_cut;
    Some((gpu, is_ended))
}
