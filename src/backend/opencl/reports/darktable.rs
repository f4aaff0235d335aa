//! `darktable-cltest`, and `darktable -d opencl`.
//!
//! ```text
//! [opencl_init] found 1 device
//!    DEVICE:                   0: 'NVIDIA GeForce GTX 1070'
//!    PLATFORM, VENDOR & ID:    NVIDIA CUDA, NVIDIA Corporation, ID=4318
//!    GLOBAL MEM SIZE:          8192 MB
//! ```
//!
//! Before release 4.0 the heading is `[opencl_init] device 0: NAME`, the labels have underscores, and
//! no platform is named.

use super::platforms::PlatformList;
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::{Device, Facts, Platform, Value, Version};
use crate::paste::pairing::{agree, fill};
use crate::paste::{ReportError, ReportText, Shape, Statement, Strays, values, within_device_limit};

pub(super) const SHAPE: Shape = Shape {
    strays: Strays::SkipAll,
    resumes: true,
    ..Shape::of(|line| {
        regex!(r"^(?:[0-9.,]+ )?(?:\[(?:dt_)?opencl|[A-Z][A-Z_ ,&-]{4,}|\*|OpenCL Mesa)").is_match(line)
    })
};

pub(super) fn read(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    let count = |line: &regex::Regex| values::count(&line.captures(report.text)?[1]);
    let platform_count = count(regex!(r"\] found ([0-9]{1,5}) platforms?[ \n]"));
    let device_count = count(regex!(r"\] found ([0-9]{1,5}) devices?[ \n]"));
    let headings = regex!(concat!(
        r"DEVICE: ([0-9]{1,5}): '([^\n]{1,200}?)'(?:, NEW)?[ \n]",
        r"|(?:[0-9]+[.,][0-9]{4,6} )?\[opencl_init\] device ([0-9]{1,5}): ([^\n:]{1,200}?)[ \n](?:CANONICAL_NAME|GLOBAL_MEM_SIZE)",
        r"|(?:[0-9]+[.,][0-9]{4,6} )?\[opencl_init\] (?:discarding (?:CPU )?)?device ([0-9]{1,5}) ([^\n']{1,200})'",
    ));
    // Each device's number and platform, and its own facts.
    let mut entries: Vec<(&str, Facts, Facts)> = Vec::new();
    for (heading, body) in report.sections(headings).1 {
        let (whole, [number, name]) = heading.extract();
        // The older heading ends in the first label.
        let text = format!(" {}{}", if whole.ends_with("SIZE") { "GLOBAL_MEM_SIZE" } else { "" }, body.text);
        let (own, _) = ReportText { text: &text, ..body }
            .sections(regex!(r"(?:[0-9]+[.,][0-9]{4,6} )?\[(?:dt_)?opencl_"));
        let (platform, mut device) = entry(name, own.until_gap());
        if whole.contains("discarding CPU") {
            device.set("type", Value::text("cpu"));
        }
        match entries.iter_mut().find(|(known, ..)| *known == number) {
            Some((.., known)) if agree(known, &device, &["name"]) => fill(known, &device),
            Some(_) => {}
            None => entries.push((number, platform, device)),
        }
        within_device_limit(entries.len())?;
    }
    let listed = entries.len();
    let mut platforms: Vec<Platform> = Vec::new();
    for (_, platform, device) in entries {
        match platforms.iter_mut().find(|known| known.facts == platform) {
            Some(known) => known.devices.push(Device::new(device)),
            None => {
                platforms.push(Platform { devices: vec![Device::new(device)], ..Platform::new(platform) })
            }
        }
    }
    // It counts the platforms that are switched off, or have no device, and lists neither.
    let is_whole = device_count == Some(listed) && platform_count == Some(platforms.len());
    platforms.iter_mut().for_each(|platform| platform.complete = is_whole);
    Ok((!platforms.is_empty() || platform_count > Some(0)).then(|| PlatformList::new(platforms, is_whole)))
}

/// darktable refuses some drivers on Windows alone, which shows in its library's name and in its folders.
pub(super) fn statements(text: &str) -> Vec<(usize, Statement)> {
    let lines =
        regex!(r"opencl library 'OpenCL\.dll' found|KERNEL (?:BUILD )?DIRECTORY: [A-Z]:\\").find_iter(text);
    lines.map(|line| (line.start(), Statement::Host("os", Value::text("windows")))).collect()
}

/// The platform's facts, and the device's.
fn entry(name: &str, body: ReportText<'_>) -> (Facts, Facts) {
    let labels = regex!(
        r"[ \n]((?:PLATFORM,? |DEVICE[ _]|DRIVER[ _]|GLOBAL[ _]|MAX[ _]|CANONICAL[ _]|CONF |ASYNC )[A-Z_ &]{3,20}): "
    );
    let fields = body.labelled_values(labels);
    let field =
        |label: &str| fields.iter().find(|(own, _)| own.replace('_', " ") == label).map(|(_, value)| *value);
    let (mut platform, mut facts) = (Facts::new(&PLATFORM), Facts::new(&DEVICE));
    facts.set("name", Value::text(name.trim()));

    let owner = field("PLATFORM, VENDOR & ID").or(field("PLATFORM NAME & VENDOR")).unwrap_or_default();
    let owner = regex!(r"^([^,]+), (?:Mesa:)?(.+?)(?:, ID=([0-9]+))?$").captures(owner);
    if let Some(owner) = &owner {
        platform.set("name", Value::text(&owner[1]));
        platform.set("vendor", Value::text(&owner[2]));
    }
    // darktable adds its own findings to the driver's words.
    let version =
        field("DEVICE VERSION").and_then(|text| regex!(r", SM_20| API=| \*|[0-9. ]* \[").split(text).next());
    let driver = field("DRIVER VERSION");
    let kind = field("DEVICE TYPE").and_then(|text| regex!("CPU|GPU|Accelerator").find(text));
    let size = |label| field(label).and_then(|text| values::size(text, None)).map(Value::Size);
    let too_small = regex!(r"insufficient global memory \(([0-9]+MB)\)").captures(body.text);
    let nth = |label, position: usize, count| {
        Some(Value::Integer(values::numbers(field(label)?, count)?[position]))
    };
    // It prints the memory only once a device has passed these tests.
    let passed = |refusal: &str| match body.text.contains(refusal) {
        true => Some(Value::Bool(false)),
        false => field("GLOBAL MEM SIZE").or(too_small.as_ref().map(|_| "")).map(|_| Value::Bool(true)),
    };
    let values = [
        ("vendor_id", owner.and_then(|owner| values::number(owner.get(3)?.as_str())).map(Value::Integer)),
        ("version_string", version.map(Value::text)),
        ("driver_version_string", driver.map(Value::text)),
        ("driver_version", driver.and_then(Version::find_in).map(Value::Version)),
        ("type", kind.map(|kind| Value::verbatim(kind.as_str().to_ascii_lowercase()))),
        (
            "memory",
            size("GLOBAL MEM SIZE").or_else(|| values::size(&too_small.as_ref()?[1], None).map(Value::Size)),
        ),
        ("max_allocation", size("MAX MEM ALLOC")),
        ("max_image_2d_width", nth("MAX IMAGE SIZE", 0, 2)),
        ("max_image_2d_height", nth("MAX IMAGE SIZE", 1, 2)),
        ("max_work_group_size", nth("MAX WORK GROUP SIZE", 0, 1)),
        ("available", passed("is not available")),
        ("images", passed("image support")),
        ("little_endian", passed("is not little endian")),
    ];
    for (key, value) in values {
        value.into_iter().for_each(|value| facts.set(key, value));
    }
    (platform, facts)
}
