//! `vulkaninfo --json` and gpuinfo.org's exports: a Khronos profile of one device, or before 2022 a
//! DevSim file. Neither says what other devices the machine has.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::collector::Run;
use crate::backend::vulkan::datum::{Datum, Source, flags, whole_number};
use crate::backend::vulkan::description::{Data, Description, Heap};
use crate::backend::vulkan::khronos::{TILINGS, members};
use crate::backend::vulkan::registry::{FORMAT, FORMAT_FEATURES, PROPERTIES, QUEUE_FAMILY, REGISTRY};
use crate::model::Value;

/// `text` starts after the opening brace. `None` for a file of requirements, which is no report.
pub(super) fn read(text: &str) -> Option<Run> {
    let whole = format!("{{{text}");
    let Some(Ok(document)) = serde_json::Deserializer::from_str(&whole).into_iter::<Json>().next() else {
        return text.contains("\"vendorID\"").then(|| Run::partial(Vec::new()));
    };
    let description = if document[PROPERTIES].is_object() { devsim(&document) } else { profile(&document)? };
    let mut facts = description.into_facts();
    // gpuinfo.org leaves the name out of the properties.
    let profile = document["profiles"].as_object().and_then(|own| own.values().next());
    if let Some((name, _)) = profile.and_then(|own| own["label"].as_str()?.rsplit_once(" driver ")) {
        facts.set_if_unknown("name", Value::text(name));
    }
    Some(Run::partial(vec![facts]))
}

fn entries(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

fn add_structs(description: &mut Description, structs: &Json) {
    for (name, stated) in entries(structs) {
        let Some(holder) = REGISTRY.find(name) else { continue };
        members(holder, stated)
            .into_iter()
            .for_each(|(holder, member, value)| description.add_stated(holder, member, value));
    }
}

fn family(stated: &Json) -> Data {
    let of_member = |(member, value): (&String, _)| {
        Datum::of_member(REGISTRY.get(QUEUE_FAMILY).member(member), value, Source::Report)
    };
    entries(stated).flat_map(of_member).filter_map(|(field, datum)| Some((field.key, datum?))).collect()
}

fn features(stated: &Json) -> [i128; 3] {
    TILINGS.map(|key| flags(FORMAT_FEATURES, &stated[key], Source::Report).unwrap_or(0))
}

fn profile(document: &Json) -> Option<Description> {
    let device = &document["capabilities"]["device"];
    device["properties"][PROPERTIES]["vendorID"].as_u64()?;
    let mut description = Description::default();
    add_structs(&mut description, &device["features"]);
    add_structs(&mut description, &device["properties"]);
    description.extensions = device["extensions"].as_object().map(|own| own.keys().cloned().collect());
    let families = device["queueFamiliesProperties"].as_array();
    description.queue_families =
        families.map(|own| own.iter().map(|own| family(&own[QUEUE_FAMILY])).collect());
    let format = |(name, structs): (&String, &Json)| {
        let joined =
            entries(structs).map(|(_, own)| features(own)).reduce(|a, b| [0, 1, 2].map(|at| a[at] | b[at]));
        Some((REGISTRY.enumeration(FORMAT).value(name)?.number, joined?))
    };
    let formats: BTreeMap<_, _> = entries(&device["formats"]).filter_map(format).collect();
    description.formats = Some(formats).filter(|own| !own.is_empty());
    Some(description)
}

fn devsim(document: &Json) -> Description {
    let mut description = Description::default();
    add_structs(&mut description, document);
    let list = |key: &str| document[key].as_array().filter(|own| !own.is_empty());
    let name = |own: &Json| own["extensionName"].as_str().map(str::to_owned);
    description.extensions =
        list("ArrayOfVkExtensionProperties").and_then(|own| own.iter().map(name).collect());
    description.queue_families =
        list("ArrayOfVkQueueFamilyProperties").map(|own| own.iter().map(family).collect());
    let format = |own: &Json| Some((whole_number(&own["formatID"])?, features(own)));
    description.formats = list("ArrayOfVkFormatProperties").and_then(|own| own.iter().map(format).collect());
    let heap = |own: &Json| {
        let size = whole_number(&own["size"])?.try_into().ok()?;
        Some(Heap { size, is_device_local: whole_number(&own["flags"])? & 1 == 1, free: None })
    };
    let heaps = document["VkPhysicalDeviceMemoryProperties"]["memoryHeaps"].as_array();
    description.heaps = heaps.and_then(|own| own.iter().map(heap).collect());
    description
}
