//! Reads amd-smi's `static`, `list` and `metric`, as text and as JSON. The two have the same keys, in another case.
//!
//! ```text
//! GPU: 0
//!     ASIC:
//!         MARKET_NAME: AMD Instinct MI210
//!         TARGET_GRAPHICS_VERSION: gfx90a
//!     VRAM:
//!         SIZE: 65520 MB
//! ```

use std::collections::HashSet;

use serde_json::{Map, Value as Json};

use super::gpu::Gpu;
use super::listing::{Listing, Source, listing_for};
use super::smi;
use crate::model::Value;
use crate::paste::values::{self, SizeRange};
use crate::paste::{ReportError, ReportText, Shape};
use crate::text::last_bytes;

/// How far before its `gpu` key an object may start. All of `static` for one GPU is about 4 KiB without its indents.
const OBJECT_REACH: usize = 16 << 10;

pub(super) const SHAPE: Shape = Shape { resumes: true, ..Shape::of(is_in_format) };

fn is_in_format(line: &str) -> bool {
    regex!(r"^[A-Z][A-Za-z0-9_ ]*:").is_match(line)
}

/// A key in lower case, with its value. A key without a value is a group, which the keys after it belong to.
type Field = (String, Option<String>);

/// Reads the text form. `before` is the text before the report, which may end in its command.
pub(super) fn read_text(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let mut listings: Vec<Listing> = Vec::new();
    // Whether the current run's command asks for all GPUs.
    let mut asks_for_all = true;
    let mut groups_of_first_gpu = 0;
    let (_, sections) = report.sections(regex!(r"(?:^|[ \n])GPU: ([0-9]{1,4})(?-u:\b)"));
    for (heading, body) in sections {
        // The text stops right after the heading, so its number may be cut too.
        if body.until_gap().may_be_cut && body.until_gap().text.is_empty() {
            if let Some(last) = listings.last_mut() {
                last.complete = false;
            }
            continue;
        }
        let fields = text_fields(body);
        let number = values::count(&heading[1]);
        let is_first_run = listings.is_empty();
        let listing = listing_for(&mut listings, Source::AmdSmi, number)?;
        if listing.gpus.is_empty() {
            let before = if is_first_run { before } else { &report.text[..heading.get_match().start()] };
            asks_for_all = !smi::selects_gpus(before);
            groups_of_first_gpu = count_groups(&fields);
        }
        add_gpu(listing, number, &fields)?;
        listing.is_partitioned |= smi::shows_partitions(body.text);
        listing.complete = asks_for_all
            && !body.may_be_cut
            && looks_whole(&fields, groups_of_first_gpu)
            && listing.is_consecutive();
    }
    Ok(listings)
}

/// Finds the `KEY: value` lines under a GPU's heading, up to the first gap. A value that may be cut is empty.
fn text_fields(body: ReportText<'_>) -> Vec<Field> {
    let (_, labelled) = body.until_gap().sections(regex!(r"[ \n]([A-Z][A-Z0-9_]+):"));
    let fields = labelled.map(|(label, text)| {
        let is_group = text.text.trim().is_empty();
        let value =
            (!is_group).then(|| smi::unwrapped_line(text, is_in_format).unwrap_or_default().to_owned());
        (label[1].to_ascii_lowercase(), value)
    });
    fields.collect()
}

fn count_groups(fields: &[Field]) -> usize {
    fields.iter().filter(|(_, value)| value.is_none()).count()
}

/// Whether a GPU's text seems to reach its end, which nothing marks. It must end on a value and have as many
/// groups as the first GPU, and the output of `amd-smi static` must get as far as the group `VRAM`.
fn looks_whole(fields: &[Field], groups_of_first_gpu: usize) -> bool {
    let has = |wanted: &str| fields.iter().any(|(key, _)| key == wanted);
    let ends_on_value = fields.last().is_some_and(|(_, value)| value.is_some());
    let is_static = has("asic") && has("bus");
    ends_on_value && (!is_static || has("vram")) && count_groups(fields) >= groups_of_first_gpu
}

/// Reads `--json` with patterns, so that a document that is cut still gives its GPUs.
pub(super) fn read_json(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    // The report starts at a `gpu` key. A comma before it shows that other keys come first, so they were sorted.
    if last_bytes(before, OBJECT_REACH).trim_end().ends_with(',') {
        return read_sorted_json(report, before);
    }
    let (text, is_whole) = smi::unwrapped_json("[{", report);
    let unbroken = smi::unbroken_strings(report.text);
    let mut listings = Vec::new();
    let unwrapped = ReportText { text: &text, ..report };
    let (_, sections) = unwrapped.sections(regex!(r#""gpu" ?: ?([0-9]{1,4}),"#));
    for (heading, body) in sections {
        let fields = json_fields(body.text, &unbroken);
        let number = values::count(&heading[1]);
        let listing = listing_for(&mut listings, Source::AmdSmi, number)?;
        add_gpu(listing, number, &fields)?;
        listing.is_partitioned |= smi::shows_partitions(body.text);
    }
    if let Some(first) = listings.first_mut() {
        first.complete = is_whole && first.is_consecutive() && !smi::selects_gpus(before);
    }
    Ok(listings)
}

/// Finds the keys of one GPU's JSON. `unbroken` are the strings of the report that no line break ran through.
fn json_fields(text: &str, unbroken: &HashSet<&str>) -> Vec<Field> {
    // Group 1 is the key. Its value is an amount with a unit (2 and 3), a string (4), a number (5) or an object (6).
    let pairs = regex!(
        r#""([a-z_]+)" ?: ?(?:\{ ?"value" ?: ?([0-9.]+), ?"unit" ?: ?"([A-Z]+)"|"([^"]*)"|([0-9]+)[,} ]|(\{))"#
    );
    let fields = pairs.captures_iter(text).filter_map(|pair| {
        let amount = pair.get(2).map(|number| format!("{} {}", number.as_str(), &pair[3]));
        let value = amount.or(pair.get(4).or(pair.get(5)).map(|plain| plain.as_str().to_owned()));
        // A name that was wrapped may have lost a space.
        let is_intact =
            &pair[1] != "market_name" || value.as_ref().is_some_and(|name| unbroken.contains(name.as_str()));
        let value = match value {
            Some(inside) => Some(smi::unescaped(&inside)?),
            None => None,
        };
        is_intact.then(|| (pair[1].to_owned(), value))
    });
    fields.collect()
}

/// Reads JSON whose keys another program has sorted, as `jq -S` and Ansible do. A GPU's number then stands amid
/// its other keys, so the document has to parse as a whole to tell which GPU a key belongs to.
fn read_sorted_json(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    let near = last_bytes(before, OBJECT_REACH);
    // The report starts inside the first GPU's object, so look back for the brace that opens that.
    let start = last_unclosed_brace(near);
    let text = format!("[{}{}", &near[start.unwrap_or_default()..], report.text);
    let objects = serde_json::Deserializer::from_str(&text).into_iter::<Vec<Map<String, Json>>>().next();
    let mut listings = vec![Listing::new(Source::AmdSmi)];
    let Some(Ok(objects)) = objects else { return Ok(listings) };
    for object in &objects {
        let number = object.get("gpu").and_then(|number| values::count(&number.to_string()));
        let listing = listing_for(&mut listings, Source::AmdSmi, number)?;
        let mut fields: Vec<Field> = plain_fields(object).collect();
        for (key, group) in object.iter().filter_map(|(key, value)| Some((key, value.as_object()?))) {
            fields.push((key.clone(), None));
            fields.extend(plain_fields(group));
        }
        add_gpu(listing, number, &fields)?;
    }
    let is_partitioned = smi::shows_partitions(&text);
    for listing in &mut listings {
        listing.is_partitioned = is_partitioned;
    }
    listings[0].complete = listings[0].is_consecutive() && !smi::selects_gpus(before);
    Ok(listings)
}

/// Finds the position of the last `{` that `text` does not close.
fn last_unclosed_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (position, byte) in text.bytes().enumerate().rev() {
        match byte {
            b'{' if depth == 0 => return Some(position),
            b'{' => depth -= 1,
            b'}' => depth += 1,
            _ => {}
        }
    }
    None
}

/// Returns the keys of an object that have a value, and are no group.
fn plain_fields(object: &Map<String, Json>) -> impl Iterator<Item = Field> {
    object.iter().filter_map(|(key, value)| {
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Number(number) => number.to_string(),
            _ => format!("{} {}", value.get("value")?.as_number()?, value.get("unit")?.as_str()?),
        };
        Some((key.clone(), Some(text)))
    })
}

/// Appends the GPU that `fields` describe. They may hold the driver's version too.
fn add_gpu(listing: &mut Listing, number: Option<usize>, fields: &[Field]) -> Result<(), ReportError> {
    let (mut gpu, mut group) = (Gpu::new(number), "");
    for (key, value) in fields {
        let Some(value) = value else {
            group = key;
            continue;
        };
        match (group, key.as_str()) {
            (_, "market_name") => gpu.set_name(value),
            ("asic", "device_id") => gpu.set_device_id(value),
            (_, "target_graphics_version") => gpu.set_hardware_target(value),
            (_, "num_compute_units") => {
                if let Some(count) = values::number(value) {
                    gpu.facts.set_if_unknown("compute_units", Value::Integer(count));
                }
            }
            ("" | "bus", "bdf") => gpu.set_address(value),
            (_, "hip_uuid") => gpu.set_uuid(value),
            ("driver", "version" | "driver_version") => listing.set_driver(value),
            ("vram", "size" | "vram_size") | (_, "total_vram") => {
                gpu.memory = gpu.memory.or(SizeRange::parse(value))
            }
            ("vram", "vram_size_mb") => {
                gpu.memory =
                    gpu.memory.or(SizeRange::parse(&format!("{} MB", value.trim_end_matches(" MB"))));
            }
            (_, "free_vram") => gpu.free_memory = gpu.free_memory.or(SizeRange::parse(value)),
            _ => {}
        }
    }
    listing.push(gpu)
}
