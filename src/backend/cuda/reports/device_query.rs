//! Reads deviceQuery and deviceQueryDrv, from NVIDIA's CUDA samples.
//!
//! ```text
//! Detected 1 CUDA Capable device(s)
//! Device 0: "Tesla T4"
//!   CUDA Driver Version / Runtime Version          12.4 / 12.2
//!   CUDA Capability Major/Minor version number:    7.5
//! ```

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::gpu::Gpu;
use super::listing::{Listing, Source};
use super::smi;
use crate::backend::cuda::facts::{DEVICE, DEVICE_QUERY, PLATFORM};
use crate::model::{Fact, Kind, Level, Reading, Value, Version, identity};
use crate::paste::values::{self, keep_first};
use crate::paste::{
    Colon, Dictionary, Field, ReportError, ReportText, Shape, UnrecognizedLines, within_device_limit,
    within_report_limit,
};

pub(super) const SHAPE: Shape = Shape {
    unrecognized: UnrecognizedLines::SkipAll,
    resumes: true,
    ..Shape::of(|line| regex!(r"^(?:[A-Z][a-z]|CUDA |GPU |L2 |ECC |[(<]|deviceQuery)").is_match(line))
};

// The labels of the oldest samples, which no fact lists.
const MAJOR: &str = "Major revision number";
const MINOR: &str = "Minor revision number";
const USES_TCC: &str = "Device is using TCC driver mode";

static DICTIONARY: LazyLock<Dictionary> = LazyLock::new(|| {
    Dictionary::new(DEVICE_QUERY, [&PLATFORM, &DEVICE], &[MAJOR, MINOR, USES_TCC], Colon::Optional)
});

/// Gives one listing for each run. A new run begins where the devices' numbers start again.
pub(crate) fn read(report: ReportText<'_>) -> Result<Vec<Listing>, ReportError> {
    let (head, sections) = report.sections(regex!(r#"Device ([0-9]{1,5}): "([^"\n]{1,200})""#));
    let mut listings = Vec::new();
    let mut listing = Listing::new(Source::Runtime);
    listing.count = stated_count(head.text);
    let mut last_body = None;
    for (heading, body) in sections {
        let mut gpu = Gpu::new(values::count(&heading[1]));
        gpu.set_name(&heading[2]);
        if listing.gpus.last().is_some_and(|last| last.index >= gpu.index) {
            let next = Listing { count: last_body.and_then(stated_count), ..Listing::new(Source::Runtime) };
            listings.push(close_run(std::mem::replace(&mut listing, next), last_body));
            within_report_limit(listings.len())?;
        }
        read_device(body, &mut gpu, &mut listing);
        // Other programs print the same heading, but no capability. Old toolkits list an emulator, of capability 9999.
        let has_capability =
            gpu.facts.version("compute_capability").is_some_and(|version| version.part(0) < 9999);
        if has_capability || (listing.count.is_some() && !heading[2].contains("Emulation")) {
            listing.gpus.push(gpu);
            last_body = Some(body.text);
        }
        within_device_limit(listing.gpus.len())?;
    }
    // The banner alone shows a run that failed or was cut. The count line of the old samples, `There are 2 devices
    // supporting CUDA`, does not show a run by itself, since many programs copied it.
    let is_counted = listing.count.is_some() && !report.text.starts_with("There ");
    if report.text.starts_with("CUDA Device Query") || is_counted || !listing.gpus.is_empty() {
        listings.push(close_run(listing, last_body));
    }
    Ok(listings)
}

/// Reads the count that stands before the first device.
fn stated_count(text: &str) -> Option<usize> {
    let counts = regex!(r"([0-9]+) (?:CUDA Capable device|devices? supporting CUDA)");
    values::count(&counts.captures(text)?[1])
}

/// Ends a run by reading the text under its last device, which has the peer access and the summary.
fn close_run(mut listing: Listing, last_body: Option<&str>) -> Listing {
    let end = last_body.unwrap_or_default();
    let summary = regex!(r"NumDevs = ([0-9]+)[ ,\n]").captures(end);
    listing.count = listing.count.or_else(|| values::count(&summary?[1]));
    listing.links = peer_access(end);
    let is_ended = regex!(r"Compute [Mm]ode:[ \n<]+[A-Z][^)]*\)|NumDevs|Result = |PASSED").is_match(end);
    let is_whole = listing.count == Some(0) || (listing.count.is_some() && is_ended);
    listing.closed(is_whole)
}

/// Reads the lines `> Peer access from A (GPU0) -> B (GPU1) : Yes`. Two GPUs are peers if both directions say so.
fn peer_access(text: &str) -> BTreeMap<[usize; 2], bool> {
    let lines = regex!(r"\(GPU([0-9]{1,5})\) -> [^:\n]{1,100}?\(GPU([0-9]{1,5})\) : (Yes|No)");
    let directions: BTreeMap<[usize; 2], bool> = (lines.captures_iter(text))
        .filter_map(|line| Some(([values::count(&line[1])?, values::count(&line[2])?], &line[3] == "Yes")))
        .collect();
    let mut peers = BTreeMap::new();
    for (&[from, to], &has_access) in directions.iter().filter(|([from, to], _)| from != to) {
        // One `No` settles the pair. A `Yes` needs the line for the other direction.
        let are_peers = if has_access { directions.get(&[to, from]).copied() } else { Some(false) };
        if let Some(are_peers) = are_peers {
            peers.insert([from.min(to), from.max(to)], are_peers);
        }
    }
    peers
}

/// Reads the lines under a device's heading. They hold the driver's and the runtime's version too.
fn read_device(body: ReportText<'_>, gpu: &mut Gpu, listing: &mut Listing) {
    let facts = &mut gpu.facts;
    let mut major = None;
    for field in DICTIONARY.fields(body) {
        let number = field.scalar().and_then(values::number);
        match (field.label.level, field.label.text) {
            // One line may state two facts, as in `CUDA Driver Version / Runtime Version 12.4 / 12.2`.
            (Some(Level::Platform), _) => {
                for (fact, version) in
                    field.label.facts.iter().zip(field.scalar().unwrap_or_default().split('/'))
                {
                    keep_first(&mut listing.platform, fact, cuda_version(version.trim()).map(Value::Version));
                }
            }
            (Some(_), _) => {
                for fact in &field.label.facts {
                    keep_first(facts, fact, parse_value(fact, &field));
                }
            }
            (_, MAJOR) => major = number,
            (_, MINOR) => {
                let capability =
                    major.zip(number).map(|(major, minor)| Value::Version(Version::new(&[major, minor])));
                keep_first(facts, DEVICE.row("compute_capability"), capability);
            }
            (_, USES_TCC) if field.value.starts_with("Yes") => facts.set("driver_model", Value::text("tcc")),
            _ => {}
        }
    }
    if facts.text("name").is_some_and(|name| name.contains(" MIG ")) {
        facts.set("mig", Value::Bool(true));
    }
    if facts.flag("ecc") == Some(false) {
        facts.set("uncorrected_errors", Reading::Absent);
    }
}

/// Parses a CUDA version. The samples of CUDA 3 print 3.2 as `3.20`, and `0.0` where there is no driver.
fn cuda_version(text: &str) -> Option<Version> {
    match values::version(text)?.major_minor() {
        (0, _) => None,
        (major @ ..=3, minor @ 10..) => Some(Version::new(&[major, minor / 10])),
        (major, minor) => Some(Version::new(&[major, minor])),
    }
}

/// Parses the value of a device's `fact`, which the samples write in forms of their own.
fn parse_value(fact: &Fact, field: &Field<'_>) -> Option<Value> {
    match fact.key {
        // `(68) Multiprocessors, ( 64) CUDA Cores/MP`. The cores follow from the capability
        // instead: for one that it does not know, the sample guesses.
        "multiprocessors" if field.label.text == "Multiprocessors" => {
            let digits = field.before.strip_suffix(") ")?.rsplit(['(', ' ']).next()?;
            digits.parse().ok().map(Value::Integer)
        }
        "copy_engines" => {
            let (_, count) = field.scalar()?.split_once(" with ")?;
            values::number(count).map(Value::Integer)
        }
        "pci_address" => {
            let text = field.scalar()?;
            // Old samples leave out the domain, which is then taken to be 0.
            let numbers =
                values::numbers(text, 3).or_else(|| Some([vec![0], values::numbers(text, 2)?].concat()))?;
            let [domain, bus, device] = [0, 1, 2].map(|position| u32::try_from(numbers[position]).ok());
            Some(Value::verbatim(identity::pci_address(domain?, bus?, device?, 0)))
        }
        // The mode is on the next line, as in `< Default (multiple host threads ...) >`. `Exclusive` alone is the
        // mode of one thread.
        "compute_mode" => {
            let (mode, _) = field.lines.split_once('(')?;
            let mode = mode.trim_matches([' ', '\n', '<']);
            smi::choice(fact, if mode == "Exclusive" { "exclusive_thread" } else { mode }).map(Value::text)
        }
        _ if fact.kind == Kind::Text => smi::choice(fact, field.value).map(Value::text),
        // The figure in MBytes is rounded, perhaps up. The exact one may be on the next line.
        "memory" if field.value.contains("MByte") => {
            let lines = field.lines.replace("...\n", "").replace('\n', "");
            let (_, after_rounded) = lines.split_once("MBytes")?;
            let (exact, _) = after_rounded.trim_start().strip_prefix('(')?.split_once("bytes")?;
            values::number(exact).map(Value::Size)
        }
        _ if fact.kind == Kind::Size => values::size(field.scalar()?, None).map(Value::Size),
        _ => values::plain(fact, &field.label.facts, field.scalar()?),
    }
}
