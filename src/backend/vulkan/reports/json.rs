//! Reads `vulkaninfo --json` and gpuinfo.org's exports: a Khronos profile of one device, or before 2022 a
//! DevSim file. Neither says what other devices the machine has.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::collector::Run;
use crate::backend::vulkan::datum::{Datum, Source, flags, whole_number};
use crate::backend::vulkan::description::{Data, Description, Heap};
use crate::backend::vulkan::khronos::{TILINGS, members};
use crate::backend::vulkan::registry::{FORMAT, FORMAT_FEATURES, PROPERTIES, QUEUE_FAMILY, REGISTRY};
use crate::model::Value;

/// Reads a document from just after its opening brace. Returns `None` for a file of requirements, which is no report.
pub(super) fn read(text: &str) -> Option<Run> {
    let whole = format!("{{{text}");
    let Some(Ok(document)) = serde_json::Deserializer::from_str(&whole).into_iter::<Json>().next() else {
        // Broken JSON with a vendor's ID was a device's report, so it gives an incomplete list.
        return text.contains("\"vendorID\"").then(|| Run::partial(Vec::new()));
    };
    let description =
        if document[PROPERTIES].is_object() { read_devsim(&document) } else { read_profile(&document)? };
    let mut facts = description.into_facts();
    // gpuinfo.org leaves the name out of the properties.
    let profile = document["profiles"].as_object().and_then(|profiles| profiles.values().next());
    if let Some((name, _)) = profile.and_then(|profile| profile["label"].as_str()?.rsplit_once(" driver ")) {
        facts.set_if_unknown("name", Value::text(name));
    }
    Some(Run::partial(vec![facts]))
}

/// Returns the members of an object, or none for another kind of value.
fn entries(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

/// Adds the members of each struct in `structs`, an object that is keyed by the structs' names.
fn add_structs(description: &mut Description, structs: &Json) {
    for (name, stated) in entries(structs) {
        let Some(holder) = REGISTRY.find(name) else { continue };
        for (holder, member, value) in members(holder, stated) {
            description.add_stated(holder, member, value);
        }
    }
}

/// Reads the members of a `VkQueueFamilyProperties`.
fn queue_family(stated: &Json) -> Data {
    let of_member = |(member, value): (&String, _)| {
        Datum::of_member(REGISTRY.get(QUEUE_FAMILY).member(member), value, Source::Report)
    };
    entries(stated).flat_map(of_member).filter_map(|(field, datum)| Some((field.key, datum?))).collect()
}

/// Reads a format's feature bits for linear tiling, optimal tiling and buffers.
fn format_features(stated: &Json) -> [i128; 3] {
    TILINGS.map(|key| flags(FORMAT_FEATURES, &stated[key], Source::Report).unwrap_or(0))
}

/// Reads one format of a profile, whose features may be spread over several structs. Returns its number too.
fn profile_format(name: &str, structs: &Json) -> Option<(i128, [i128; 3])> {
    let features = entries(structs).map(|(_, stated)| format_features(stated));
    let joined = features.reduce(|left, right| [0, 1, 2].map(|at| left[at] | right[at]))?;
    Some((REGISTRY.enumeration(FORMAT).value(name)?.number, joined))
}

/// Reads a Khronos profile. Returns `None` unless it has a vendor's ID, as only that of a real device does.
fn read_profile(document: &Json) -> Option<Description> {
    let device = &document["capabilities"]["device"];
    device["properties"][PROPERTIES]["vendorID"].as_u64()?;
    let mut description = Description::default();
    add_structs(&mut description, &device["features"]);
    add_structs(&mut description, &device["properties"]);
    description.extensions =
        device["extensions"].as_object().map(|extensions| extensions.keys().cloned().collect());
    let families = device["queueFamiliesProperties"].as_array();
    description.queue_families =
        families.map(|families| families.iter().map(|family| queue_family(&family[QUEUE_FAMILY])).collect());
    let formats: BTreeMap<_, _> =
        entries(&device["formats"]).filter_map(|(name, structs)| profile_format(name, structs)).collect();
    description.formats = Some(formats).filter(|formats| !formats.is_empty());
    Some(description)
}

/// Reads a file for the Device Simulation layer, which has the structs at its top level.
fn read_devsim(document: &Json) -> Description {
    let mut description = Description::default();
    add_structs(&mut description, document);
    let list = |key: &str| document[key].as_array().filter(|items| !items.is_empty());
    let name = |extension: &Json| extension["extensionName"].as_str().map(str::to_owned);
    description.extensions =
        list("ArrayOfVkExtensionProperties").and_then(|items| items.iter().map(name).collect());
    description.queue_families =
        list("ArrayOfVkQueueFamilyProperties").map(|items| items.iter().map(queue_family).collect());
    let format = |stated: &Json| Some((whole_number(&stated["formatID"])?, format_features(stated)));
    description.formats =
        list("ArrayOfVkFormatProperties").and_then(|items| items.iter().map(format).collect());
    let heap = |stated: &Json| {
        let size = whole_number(&stated["size"])?.try_into().ok()?;
        // The lowest flag is `VK_MEMORY_HEAP_DEVICE_LOCAL_BIT`.
        Some(Heap { size, is_device_local: whole_number(&stated["flags"])? & 1 == 1, free: None })
    };
    let heaps = document["VkPhysicalDeviceMemoryProperties"]["memoryHeaps"].as_array();
    description.heaps = heaps.and_then(|heaps| heaps.iter().map(heap).collect());
    description
}
