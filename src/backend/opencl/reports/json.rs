//! Reads `clinfo --json`.
//!
//! ```text
//! { "platforms" : [ { "CL_PLATFORM_NAME" : "rusticl" } ], "devices" : [ { "online" : [ { "CL_DEVICE_NAME" : ...
//! ```

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::platforms::PlatformList;
use super::reading::{Dialect, FactReader};
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::{Device, Facts, Platform, Table, rounded};
use crate::paste::{Field, ReportError, within_device_limit};

/// The properties of a platform or device. Values stay text: clinfo repeats a key inside one object, and
/// serde_json skips raw values without recursion, however deep they are.
type Properties = BTreeMap<String, Box<RawValue>>;

/// The parts of clinfo's JSON that state facts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    platforms: Vec<Properties>,
    /// One list for each platform, in the same order.
    devices: Vec<DeviceList>,
}

/// The devices of one platform.
#[derive(Deserialize)]
struct DeviceList {
    /// The devices that can be used. clinfo leaves the key out if it could not list them.
    online: Option<Vec<Properties>>,
}

/// Lists the platforms and devices in clinfo's JSON. Returns `None` for another program's JSON.
pub(crate) fn read(text: &str) -> Result<Option<PlatformList>, ReportError> {
    if !regex!(r#""CL_(?:PLATFORM|DEVICE|ICDL)_|^\{? ?"platforms" : \[ ?\]"#).is_match(text) {
        return Ok(None);
    }
    // Behind a log's prefix, the report starts after the opening brace.
    let text = &format!("{{{}", text.trim_start_matches('{'));
    let whole = parse(text);
    let mut complete = whole.is_some();
    let document = whole.or_else(|| parse_cut(text)).unwrap_or_default();
    within_device_limit(document.platforms.len())?;
    within_device_limit(document.devices.iter().flat_map(|list| &list.online).map(Vec::len).sum())?;

    let is_cut = !complete;
    let mut lists = document.devices.into_iter();
    let mut platforms = Vec::new();
    for properties in &document.platforms {
        let devices = lists.next().and_then(|list| list.online);
        let mut platform = Platform::new(read_facts(&PLATFORM, properties));
        platform.complete = devices.is_some() && !is_cut;
        platform.devices =
            devices.iter().flatten().map(|device| Device::new(read_facts(&DEVICE, device))).collect();
        complete &= platform.complete;
        platforms.push(platform);
    }
    Ok(Some(PlatformList::new(platforms, complete)))
}

/// Parses the document that `text` starts with.
fn parse(text: &str) -> Option<Document> {
    Document::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()
}

/// Parses a document that is cut short, up to its last whole property.
fn parse_cut(text: &str) -> Option<Document> {
    let last = regex!(r#",[ \n]?"CL_[A-Z0-9_]+" ?:"#).find_iter(text).last()?;
    let start = &text[..last.start()];
    // The closing brackets depend on how deep the cut is, so each ending is tried.
    ["}]}", "}]}]}", "}}"].into_iter().find_map(|closing| parse(&format!("{start}{closing}")))
}

/// Returns the digits of a whole number, which jq may have rounded or written with an exponent.
fn whole_number(value: &RawValue) -> Option<String> {
    let exact = value.get().parse().ok().map(rounded::restored);
    exact.or_else(|| rounded::from_double(value.get().parse().ok()?)).map(|number| number.to_string())
}

/// Parses the properties that state a fact of `table`.
fn read_facts(table: &'static Table, properties: &Properties) -> Facts {
    let mut reader = FactReader::new(table);
    for (name, value) in properties {
        if let Some(label) = Dialect::Listing.dictionary().label(name) {
            let string: Option<String> = serde_json::from_str(value.get()).ok();
            let value = string
                .or_else(|| whole_number(value))
                .unwrap_or_else(|| value.get().split_whitespace().collect::<Vec<_>>().join(" "));
            reader.record(Dialect::Listing, &Field::delimited(label, value.trim()));
        }
    }
    reader.finish()
}
