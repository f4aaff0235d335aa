//! The OpenCL part of `hashcat -I`, from release 3.5 on, and of the list that hashcat prints when it starts.

use super::platforms::PlatformList;
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::bytes::MIB;
use crate::model::{Device, Facts, Platform, Value, Version, identity};
use crate::paste::dotted_labels::{self, Fields};
use crate::paste::values::keep_first;
use crate::paste::{ReportError, ReportText, Shape, values, within_device_limit};

pub(super) const SHAPE: Shape = Shape { resumes: true, ..Shape::of(dotted_labels::is_own) };

pub(super) fn read(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    let mut platforms: Vec<Platform> = Vec::new();
    let (mut is_whole, mut after_gap, mut last_device) = (true, false, None);
    let (_, entries) = report.sections(regex!(r"(?:OpenCL |Backend )?(Platform|Device) ID #([0-9]{1,5})"));
    for (count, (heading, body)) in entries.enumerate() {
        within_device_limit(count / 2)?;
        let labels = regex!(
            r"[ \n](Vendor ID|(?:OpenCL|Driver) Version|[A-Z][A-Za-z()]+(?:\.[A-Za-z]+)*)(?:\.+| ?): "
        );
        let (fields, number) = (Fields::with_labels(body, labels), values::count(&heading[2]));
        is_whole &= !body.open;
        if &heading[1] == "Platform" {
            is_whole &= number == Some(platforms.len() + 1);
            let mut facts = Facts::new(&PLATFORM);
            record_texts(
                &mut facts,
                &fields,
                &[("name", "Name"), ("vendor", "Vendor"), ("version_string", "Version")],
            );
            platforms.push(Platform::new(facts));
        } else if number > last_device {
            // The device may be another platform's, whose lines were cut.
            if after_gap || platforms.is_empty() {
                is_whole = false;
                platforms.push(Platform::new(Facts::new(&PLATFORM)));
            }
            let facts = device(&fields);
            is_whole &= !facts.is_unknown("opencl_c_version_string")
                && last_device.is_none_or(|last| number == Some(last + 1));
            last_device = number;
            platforms
                .last_mut()
                .into_iter()
                .for_each(|platform| platform.devices.push(Device::new(facts.clone())));
        } else {
            is_whole = false;
        }
        after_gap = body.has_gap();
    }
    platforms.iter_mut().for_each(|platform| platform.complete = is_whole);
    Ok((!platforms.is_empty()).then(|| PlatformList::new(platforms, is_whole)))
}

/// What it prints when it starts. That leaves out the platforms which it has no use for.
/// ```text
/// OpenCL API (OpenCL 3.0 ) - Platform #1 [Intel(R) Corporation]
/// * Device #1: Intel(R) UHD Graphics, 3136/6402 MB (1600 MB allocatable), 24MCU
/// ```
pub(super) fn read_banner(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    let headings = regex!(
        r"OpenCL API \(([^\n]{1,200}?) ?\) - Platform #[0-9]+ \[([^\]\n]{1,80})\]|OpenCL Platform #[0-9]+: ([^\n=]{1,80})[ \n]="
    );
    let lines = regex!(
        r"\* Device #([0-9]{1,4}): ([^\n*#]{1,160}?), (?:skipped|[0-9]+/([0-9]+) MB[^,\n*]{0,40}, ([0-9]+)MCU)"
    );
    let (mut platforms, mut last) = (Vec::new(), None);
    for (heading, body) in report.sections(headings).1 {
        let mut platform = Platform { complete: false, ..Platform::new(Facts::new(&PLATFORM)) };
        for (key, text) in [("version_string", heading.get(1)), ("vendor", heading.get(2).or(heading.get(3)))]
        {
            text.into_iter().for_each(|text| platform.facts.set(key, Value::text(text.as_str().trim())));
        }
        for line in lines.captures_iter(body.text) {
            let number = values::count(&line[1]);
            if number <= last {
                continue;
            }
            last = number;
            let figure = |group| values::number(line.get(group)?.as_str());
            let mut facts = Facts::new(&DEVICE);
            facts.set("name", Value::text(&line[2]));
            keep_first(
                &mut facts,
                DEVICE.row("memory"),
                figure(3).and_then(|size| size.checked_mul(MIB)).map(Value::Size),
            );
            keep_first(&mut facts, DEVICE.row("compute_units"), figure(4).map(Value::Integer));
            platform.devices.push(Device::new(facts));
        }
        within_device_limit(platforms.len().max(last.unwrap_or(0)))?;
        platforms.extend((!platform.devices.is_empty()).then_some(platform));
    }
    Ok((!platforms.is_empty()).then(|| PlatformList::new(platforms, false)))
}

fn record_texts(facts: &mut Facts, fields: &Fields<'_>, labels: &[(&str, &str)]) {
    for (key, label) in labels {
        fields.get(label).into_iter().for_each(|text| facts.set(key, Value::text(text)));
    }
}

/// `Vendor.ID` is a number of hashcat's own, and its free memory an estimate.
fn device(fields: &Fields<'_>) -> Facts {
    let mut facts = Facts::new(&DEVICE);
    let texts = [
        ("name", "Name"),
        ("vendor", "Vendor"),
        ("version_string", "Version"),
        ("opencl_c_version_string", "OpenCL.Version"),
        ("driver_version_string", "Driver.Version"),
    ];
    record_texts(&mut facts, fields, &texts);
    let kind = fields
        .get("Type")
        .map(str::to_ascii_lowercase)
        .filter(|kind| DEVICE.row("type").known_words().contains(&&**kind));
    // `8192 MB (limited to 2048 MB allocatable in one block)`, or before that `2048/8192 MB allocatable`.
    let memory = fields.get("Memory.Total").or(fields.get("Memory")).unwrap_or_default();
    let sizes = regex!(r"^(?:(?<part>[0-9]+)/)?(?<all>[0-9]+) MB(?: \(limited to (?<block>[0-9]+) MB)?")
        .captures(memory);
    let size =
        |group| values::size(&format!("{} MB", sizes.as_ref()?.name(group)?.as_str()), None).map(Value::Size);
    let integer = |label| fields.get(label).and_then(values::number).map(Value::Integer);
    let address = fields.get("PCI.Addr.BDF").and_then(|text| text.split(' ').next());
    let others = [
        ("type", kind.map(Value::verbatim)),
        ("memory", size("all")),
        ("max_allocation", size("block").or_else(|| size("part"))),
        (
            "local_memory",
            fields.get("Local.Memory").and_then(|text| values::size(text, None)).map(Value::Size),
        ),
        ("compute_units", integer("Processor(s)")),
        ("clock_mhz", integer("Clock")),
        ("driver_version", fields.get("Driver.Version").and_then(Version::find_in).map(Value::Version)),
        ("pci_address", address.and_then(identity::parse_pci_address).map(Value::verbatim)),
    ];
    for (key, value) in others {
        value.into_iter().for_each(|value| facts.set(key, value));
    }
    facts
}
