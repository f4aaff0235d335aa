//! One device in Vulkan's terms, and how that becomes facts.
//!
//! The probe and the reader of every report fill in a [`Description`], so that all of them give the same facts.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::datum::{Datum, Source};
use super::driver_version;
use super::facts::{DEVICE, Property};
use super::registry::{ApiSupport, FORMAT, Field, QUEUE_FAMILY, REGISTRY, Role, Struct};
use crate::model::{Facts, Reading, Value, Version, identity};

/// Extensions that had no struct of features, each with a feature that it became in a core version.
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

/// Extensions, each with the words of the flags that it adds. A vulkaninfo that predates a flag drops it in silence.
const LATER_FLAGS: [(&str, &str); 7] = [
    ("VK_KHR_shader_subgroup_rotate", "rotate rotate_clustered"),
    ("VK_KHR_video_decode_queue", "video_decode"),
    ("VK_KHR_video_encode_queue", "video_encode"),
    ("VK_NV_optical_flow", "optical_flow"),
    ("VK_ARM_data_graph", "data_graph"),
    ("VK_EXT_mesh_shader", "task mesh"),
    ("VK_KHR_ray_tracing_pipeline", "raygen any_hit closest_hit miss intersection callable"),
];

/// The starts of the keys of properties that say where a device sits. They limit nothing, and would make machines
/// that are otherwise alike differ, so `other_properties` leaves them out.
const LOCATION_PREFIXES: [&str; 5] = ["pci", "primaryM", "renderM", "deviceLUID", "deviceNodeMask"];

/// The values of fields, by the fields' keys.
pub(super) type Data = BTreeMap<&'static str, Datum>;

/// What a driver or a report says of one device. Each list is `None` unless it is known to be whole.
#[derive(Default)]
pub(super) struct Description {
    /// The device's properties and limits.
    pub properties: Data,
    /// Whether the device has each feature that was stated, by the feature's key.
    pub features: BTreeMap<&'static str, bool>,
    pub extensions: Option<Vec<String>>,
    pub heaps: Option<Vec<Heap>>,
    pub queue_families: Option<Vec<Data>>,
    /// The feature bits for linear images, optimal images and buffers, by the number of each format.
    pub formats: Option<BTreeMap<i128, [i128; 3]>>,
    /// The driver's version as a report decodes it, for a report that lacks the packed number.
    pub driver_version: Option<Version>,
}

/// One of a device's heaps of memory. Sizes are in bytes.
pub(super) struct Heap {
    pub size: u64,
    pub is_device_local: bool,
    /// What a new process may allocate. Only `VK_EXT_memory_budget` tells that.
    pub free: Option<u64>,
}

/// Unpacks a version that `VK_MAKE_API_VERSION` has packed.
pub(super) fn api_version(packed: u32) -> Version {
    Version::new(&[packed >> 22 & 0x7f, packed >> 12 & 0x3ff, packed & 0xfff].map(u64::from))
}

impl Description {
    /// Records the value of one field of the struct `holder`. Where two structs disagree, a feature counts only if
    /// both claim it, and the property in a core version's struct wins.
    pub fn add(&mut self, holder: &Struct, field: &Field, datum: Datum) {
        let is_core_struct = holder.name.starts_with("PhysicalDeviceVulkan1");
        if holder.role == Role::Features {
            *self.features.entry(field.key).or_insert(true) &= datum != Datum::Number(0);
        } else if is_core_struct || !self.properties.contains_key(field.key) {
            self.properties.insert(field.key, datum);
        }
    }

    /// Records what a report states for one member of a struct. It passes over a member that is not known, or whose
    /// value cannot be read.
    pub fn add_stated(&mut self, holder: &'static Struct, member: &str, stated: &Json) {
        for (field, datum) in Datum::of_member(holder.member(member), stated, Source::Report) {
            if let Some(datum) = datum {
                self.add(holder, field, datum);
            }
        }
    }

    /// Returns the property with this key, if it is a 32-bit number.
    fn number(&self, key: &str) -> Option<u32> {
        self.properties.get(key)?.number()?.try_into().ok()
    }

    /// Returns four properties, if all of them are 32-bit numbers.
    fn four_numbers(&self, keys: [&str; 4]) -> Option<[u32; 4]> {
        Some([self.number(keys[0])?, self.number(keys[1])?, self.number(keys[2])?, self.number(keys[3])?])
    }

    /// Returns the version of Vulkan that the device supports.
    pub fn version(&self) -> Option<Version> {
        self.number("apiVersion").map(api_version)
    }

    pub fn into_facts(mut self) -> Facts {
        let version = self.version();
        let extensions = self.extensions.take();
        let support = ApiSupport { version: version.as_ref(), extensions: extensions.as_deref() };
        let mut facts = Facts::new(&DEVICE);
        self.write_properties(&mut facts, support);
        self.write_identity(&mut facts, support);
        self.write_features(&mut facts, support);
        self.write_memory(&mut facts);
        self.write_queues(&mut facts);
        self.write_formats(&mut facts);
        if let Some(version) = version {
            facts.set("version", Value::Version(version));
        }
        if let Some(mut extensions) = extensions {
            extensions.sort_unstable();
            extensions.dedup();
            let is_subset = extensions.iter().any(|name| name == "VK_KHR_portability_subset");
            facts.set("portability_subset", Value::Bool(is_subset));
            facts.set("extensions", Value::Set(extensions));
        }
        facts
    }

    /// Writes each property that has a row in the table of facts, and puts the rest into `other_properties`.
    fn write_properties(&self, facts: &mut Facts, support: ApiSupport<'_>) {
        let mut others = self.properties.clone();
        for fact in DEVICE.facts {
            let Some(Property(key)) = fact.query() else { continue };
            match others.remove(key).and_then(|datum| datum.to_value(REGISTRY.field(key)?)) {
                Some(value) => facts.insert(fact, value),
                None if support.has_field(key) == Some(false) => facts.insert(fact, Reading::Absent),
                None => {}
            }
        }
        // `maxImageDimension1D` is the first limit. A report without the limits is too short for other properties.
        if self.properties.contains_key("maxImageDimension1D") {
            others.retain(|key, _| !LOCATION_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
            let words = others.iter().filter_map(|(key, datum)| datum.to_word(REGISTRY.field(key)?));
            facts.set("other_properties", Value::set(words));
        }
    }

    /// Writes the device's address and its driver's versions. It needs the facts of [`Self::write_properties`].
    fn write_identity(&self, facts: &mut Facts, support: ApiSupport<'_>) {
        const CONFORMANCE: [&str; 4] = [
            "conformanceVersion.major",
            "conformanceVersion.minor",
            "conformanceVersion.subminor",
            "conformanceVersion.patch",
        ];
        if let Some([domain, bus, device, function]) =
            self.four_numbers(["pciDomain", "pciBus", "pciDevice", "pciFunction"])
        {
            facts.set("pci_address", Value::verbatim(identity::pci_address(domain, bus, device, function)));
        }
        if let Some(parts) = self.four_numbers(CONFORMANCE) {
            facts.set("conformance_version", Value::Version(Version::new(&parts.map(u64::from))));
        } else if support.has_field(CONFORMANCE[0]) == Some(false) {
            facts.set("conformance_version", Reading::Absent);
        }
        if let Some(version) =
            driver_version::find(facts, self.number("driverVersion"), self.driver_version.clone())
        {
            facts.set("driver_version", Value::Version(version));
        }
        // MoltenVK gives different GPUs of one Mac the same UUID.
        if facts.text("driver_id") == Some("moltenvk") {
            facts.remove("uuid");
        }
    }

    /// Writes the features that the device has, and the features and flags that it may have though none is stated.
    fn write_features(&mut self, facts: &mut Facts, support: ApiSupport<'_>) {
        // A few lines of a report would leave hundreds of features to list as unstated. A report therefore has to
        // state many, unless the version and the extensions are known and rule most of the others out.
        let fewest_stated = if support.extensions.is_some() && support.version.is_some() { 1 } else { 32 };
        if self.features.len() < fewest_stated {
            return;
        }
        // The features that the device may have through an extension, where its extensions are not known.
        let mut maybe_promoted = Vec::new();
        for (extension, feature) in PROMOTED {
            match support.has_any(extension) {
                Some(true) => {
                    self.features.entry(feature).or_insert(true);
                }
                Some(false) => {}
                None => maybe_promoted.push(feature),
            }
        }
        let supported = self.features.iter().filter(|(_, is_supported)| **is_supported).map(|(key, _)| *key);
        facts.set("features", Value::set(supported));

        let mut unstated = REGISTRY.features();
        unstated.retain(|key| {
            let may_have = || support.has_field(key) != Some(false) || maybe_promoted.contains(key);
            !self.features.contains_key(key) && may_have()
        });
        // A tool that leaves out features is older than the driver, so it may have dropped flags too.
        let is_tool_outdated = !unstated.is_empty();
        let later_flags = LATER_FLAGS
            .iter()
            .filter(|(extension, _)| is_tool_outdated && support.has_any(extension) != Some(false))
            .flat_map(|(_, words)| words.split(' '));
        facts.set("unstated_features", Value::set(unstated));
        facts.set("unstated_flags", Value::set(later_flags));
    }

    /// Writes the size and the free room of the largest device-local heap.
    fn write_memory(&self, facts: &mut Facts) {
        let local_heaps = self.heaps.iter().flatten().filter(|heap| heap.is_device_local);
        let Some(heap) = local_heaps.max_by_key(|heap| heap.size) else { return };
        facts.set("memory", Value::Size(heap.size));
        if let Some(free) = heap.free {
            facts.set("free_memory", Value::Size(free));
        }
    }

    fn write_queues(&self, facts: &mut Facts) {
        let Some(families) = &self.queue_families else { return };
        let all_flags =
            families.iter().try_fold(0, |bits, family| Some(bits | family.get("queueFlags")?.number()?));
        if let Some(bits) = all_flags {
            facts.set("queues", Value::set(REGISTRY.enumeration("VkQueueFlagBits").words(bits)));
        }
        let words = families.iter().enumerate().map(|(index, family)| queue_family_word(index, family));
        facts.set("queue_families", Value::set(words));
    }

    /// Writes a word such as `r8_unorm=1d401:1dd83:58` for each format.
    fn write_formats(&self, facts: &mut Facts) {
        let Some(formats) = &self.formats else { return };
        let words = formats.iter().filter_map(|(number, [linear, optimal, buffer])| {
            let name = REGISTRY.enumeration(FORMAT).word(*number)?;
            Some(format!("{name}={linear:x}:{optimal:x}:{buffer:x}"))
        });
        facts.set("formats", Value::set(words));
    }
}

/// Makes a word of the fact `queue_families`, such as `0=15:16:64:1:1:1`. A number that is not known is `?`.
fn queue_family_word(index: usize, family: &Data) -> String {
    let show = |field: &Field| match family.get(field.key).and_then(Datum::number) {
        Some(number) => number.to_string(),
        None => "?".to_owned(),
    };
    let numbers: Vec<String> = REGISTRY.get(QUEUE_FAMILY).fields.iter().map(show).collect();
    format!("{index}={}", numbers.join(":"))
}
