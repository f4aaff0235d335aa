//! One device in Vulkan's own terms. The probe and every report fill one in, so all give the same facts.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::datum::{Datum, Source};
use super::driver_version;
use super::facts::{DEVICE, Property};
use super::registry::{FORMAT, Field, Offer, QUEUE_FAMILY, REGISTRY, Role, Struct};
use crate::model::{Facts, Reading, Value, Version, identity};

/// Extensions that had no struct of features, and the features that they became.
const PROMOTED: [(&str, &str); 8] = [
    ("VK_KHR_shader_draw_parameters", "shaderDrawParameters"),
    ("VK_KHR_draw_indirect_count", "drawIndirectCount"),
    ("VK_KHR_sampler_mirror_clamp_to_edge", "samplerMirrorClampToEdge"),
    ("VK_EXT_descriptor_indexing", "descriptorIndexing"),
    ("VK_EXT_sampler_filter_minmax", "samplerFilterMinmax"),
    ("VK_EXT_shader_viewport_index_layer", "shaderOutputViewportIndex"),
    ("VK_EXT_shader_viewport_index_layer", "shaderOutputLayer"),
    ("VK_KHR_push_descriptor", "pushDescriptor"),
];

/// Extensions, and the flags that they add. A vulkaninfo that predates a flag drops it in silence.
const LATER_FLAGS: [(&str, &str); 7] = [
    ("VK_KHR_shader_subgroup_rotate", "rotate rotate_clustered"),
    ("VK_KHR_video_decode_queue", "video_decode"),
    ("VK_KHR_video_encode_queue", "video_encode"),
    ("VK_NV_optical_flow", "optical_flow"),
    ("VK_ARM_data_graph", "data_graph"),
    ("VK_EXT_mesh_shader", "task mesh"),
    ("VK_KHR_ray_tracing_pipeline", "raygen any_hit closest_hit miss intersection callable"),
];

/// Properties that tell like machines apart, and limit nothing. Snapshots leave them out.
const PLACES: [&str; 5] = ["pci", "primaryM", "renderM", "deviceLUID", "deviceNodeMask"];

/// By the keys of fields.
pub(super) type Data = BTreeMap<&'static str, Datum>;

/// A list is `None` unless it is known to be whole.
#[derive(Default)]
pub(super) struct Description {
    pub properties: Data,
    pub features: BTreeMap<&'static str, bool>,
    pub extensions: Option<Vec<String>>,
    pub heaps: Option<Vec<Heap>>,
    pub queue_families: Option<Vec<Data>>,
    /// Feature bits for linear images, optimal images and buffers, by the format's number.
    pub formats: Option<BTreeMap<i128, [i128; 3]>>,
    /// Where a report has no number for it, but only its own decoding.
    pub driver_version: Option<Version>,
}

pub(super) struct Heap {
    pub size: u64,
    pub is_device_local: bool,
    pub free: Option<u64>,
}

/// Unpacks a version as `VK_MAKE_API_VERSION` packs it.
pub(super) fn api_version(packed: u32) -> Version {
    Version::new(&[packed >> 22 & 0x7f, packed >> 12 & 0x3ff, packed & 0xfff].map(u64::from))
}

impl Description {
    /// Where two structs disagree, a feature counts only if both claim it, and a core version's property wins.
    pub fn add(&mut self, holder: &Struct, field: &Field, datum: Datum) {
        if holder.role == Role::Features {
            *self.features.entry(field.key).or_insert(true) &= datum != Datum::Number(0);
        } else if holder.name.starts_with("PhysicalDeviceVulkan1") || !self.properties.contains_key(field.key)
        {
            self.properties.insert(field.key, datum);
        }
    }

    /// Passes over a member that is not known, or whose value cannot be read.
    pub fn add_stated(&mut self, holder: &'static Struct, member: &str, stated: &Json) {
        for (field, datum) in Datum::of_member(holder.member(member), stated, Source::Report) {
            datum.into_iter().for_each(|datum| self.add(holder, field, datum));
        }
    }

    fn number(&self, key: &str) -> Option<u32> {
        self.properties.get(key)?.number()?.try_into().ok()
    }

    pub fn version(&self) -> Option<Version> {
        self.number("apiVersion").map(api_version)
    }

    pub fn into_facts(mut self) -> Facts {
        let (mut facts, version, extensions) = (Facts::new(&DEVICE), self.version(), self.extensions.take());
        let offer = Offer { version: version.as_ref(), extensions: extensions.as_deref() };
        let mut others = self.properties.clone();
        for (fact, Property(key)) in DEVICE.facts.iter().filter_map(|fact| Some((fact, fact.query()?))) {
            match others.remove(key).zip(REGISTRY.field(key)).and_then(|(datum, field)| datum.to_value(field))
            {
                Some(value) => facts.insert(fact, value),
                None if offer.has_field(key) == Some(false) => facts.insert(fact, Reading::Absent),
                None => {}
            }
        }
        self.add_identity(&mut facts, offer);
        self.add_features(&mut facts, offer);
        if let Some(unstated) = facts.words("unstated_features") {
            let is_outdated = !unstated.is_empty();
            let later =
                LATER_FLAGS.iter().filter(|(own, _)| is_outdated && offer.has_any(own) != Some(false));
            facts.set("unstated_flags", Value::set(later.flat_map(|(_, words)| words.split(' '))));
        }
        self.add_tables(&mut facts);
        // Without the limits, the report is too short for the other properties.
        if self.properties.contains_key("maxImageDimension1D") {
            others.retain(|key, _| !PLACES.iter().any(|place| key.starts_with(place)));
            let words = others.iter().filter_map(|(key, datum)| datum.to_word(REGISTRY.field(key)?));
            facts.set("other_properties", Value::set(words));
        }
        version.into_iter().for_each(|version| facts.set("version", Value::Version(version)));
        if let Some(mut extensions) = extensions {
            extensions.sort_unstable();
            extensions.dedup();
            facts.set(
                "portability_subset",
                Value::Bool(extensions.iter().any(|own| own == "VK_KHR_portability_subset")),
            );
            facts.set("extensions", Value::Set(extensions));
        }
        facts
    }

    fn add_identity(&self, facts: &mut Facts, offer: Offer<'_>) {
        let four = |keys: [&str; 4]| keys.iter().map(|key| self.number(key)).collect::<Option<Vec<u32>>>();
        if let Some(&[domain, bus, device, function]) =
            four(["pciDomain", "pciBus", "pciDevice", "pciFunction"]).as_deref()
        {
            facts.set("pci_address", Value::verbatim(identity::pci_address(domain, bus, device, function)));
        }
        let parts = ["major", "minor", "subminor", "patch"].map(|part| format!("conformanceVersion.{part}"));
        match four(parts.each_ref().map(String::as_str)) {
            Some(parts) => {
                let version = Version::new(&Vec::from_iter(parts.into_iter().map(u64::from)));
                facts.set("conformance_version", Value::Version(version));
            }
            None if offer.has_field(&parts[0]) == Some(false) => {
                facts.set("conformance_version", Reading::Absent)
            }
            None => {}
        }
        if let Some(version) =
            driver_version::of(facts, self.number("driverVersion"), self.driver_version.clone())
        {
            facts.set("driver_version", Value::Version(version));
        }
        // It gives different GPUs of one Mac the same UUID.
        if facts.text("driver_id") == Some("moltenvk") {
            facts.remove("uuid");
        }
    }

    fn add_features(&mut self, facts: &mut Facts, offer: Offer<'_>) {
        // A few lines would leave hundreds of features to list as unstated.
        const FEWEST: usize = 32;
        if self.features.len()
            < if offer.extensions.is_some() && offer.version.is_some() { 1 } else { FEWEST }
        {
            return;
        }
        let mut unsure = Vec::new();
        for (extension, feature) in PROMOTED {
            match offer.has_any(extension) {
                Some(true) => _ = self.features.entry(feature).or_insert(true),
                Some(false) => {}
                None => unsure.push(feature),
            }
        }
        let supported = self.features.iter().filter(|(_, has)| **has).map(|(key, _)| *key);
        facts.set("features", Value::set(supported));
        let is_unstated = |key: &&str| {
            !self.features.contains_key(key) && (offer.has_field(key) != Some(false) || unsure.contains(key))
        };
        facts.set("unstated_features", Value::set(REGISTRY.features().into_iter().filter(is_unstated)));
    }

    fn add_tables(&self, facts: &mut Facts) {
        let local = self.heaps.iter().flatten().filter(|heap| heap.is_device_local);
        if let Some(heap) = local.max_by_key(|heap| heap.size) {
            facts.set("memory", Value::Size(heap.size));
            heap.free.into_iter().for_each(|free| facts.set("free_memory", Value::Size(free)));
        }
        if let Some(families) = &self.queue_families {
            let number = |family: &Data, key: &str| family.get(key).and_then(Datum::number);
            let kinds =
                families.iter().try_fold(0, |bits, family| Some(bits | number(family, "queueFlags")?));
            let words = kinds.map(|bits| REGISTRY.enumeration("VkQueueFlagBits").words(bits));
            words.into_iter().for_each(|words| facts.set("queues", Value::set(words)));
            let word = |(index, family): (usize, &Data)| {
                let fields = REGISTRY.get(QUEUE_FAMILY).fields.iter();
                let numbers =
                    fields.map(|field| number(family, field.key).map_or("?".into(), |own| own.to_string()));
                format!("{index}={}", Vec::from_iter(numbers).join(":"))
            };
            facts.set("queue_families", Value::set(families.iter().enumerate().map(word)));
        }
        if let Some(formats) = &self.formats {
            let word = |(number, [linear, optimal, buffer]): (&i128, &[i128; 3])| {
                Some(format!(
                    "{}={linear:x}:{optimal:x}:{buffer:x}",
                    REGISTRY.enumeration(FORMAT).word(*number)?
                ))
            };
            facts.set("formats", Value::set(formats.iter().filter_map(word)));
        }
    }
}
