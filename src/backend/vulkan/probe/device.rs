//! Asks a Vulkan driver for the properties, features, memory, queues and formats of one physical device.

#![allow(unsafe_code, reason = "calls into the Vulkan loader")]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::mem::offset_of;

use ash::vk;

use super::instance::{Instance, sorted_names};
use super::raw::RawStruct;
use crate::backend::vulkan::datum::Datum;
use crate::backend::vulkan::description::{Data, Description, Heap, api_version};
use crate::backend::vulkan::facts::DEVICE;
use crate::backend::vulkan::matrices;
use crate::backend::vulkan::registry::{
    ApiSupport, Enumerant, FEATURES, FORMAT, LIMITS, PROPERTIES, QUEUE_FAMILY, REGISTRY, Role, SPARSE, Struct,
};
use crate::model::{Facts, Value};

/// How much of a device to read, from the least to the most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Depth {
    /// Only the essential facts, which say what the device and its driver are.
    Identity,
    AllButFormats,
    /// Every fact, with the long list of image formats.
    Formats,
}

/// The chained structs that are read at [`Depth::Identity`].
const IDENTITY_STRUCTS: [&str; 3] =
    ["PhysicalDeviceIDProperties", "PhysicalDeviceDriverProperties", "PhysicalDevicePCIBusInfoPropertiesEXT"];

/// A device's handle, with the instance that it belongs to.
struct PhysicalDevice<'a> {
    instance: &'a Instance,
    handle: vk::PhysicalDevice,
}

pub(super) fn read_facts(instance: &Instance, handle: vk::PhysicalDevice, depth: Depth) -> Facts {
    let device = PhysicalDevice { instance, handle };
    let mut description = Description::default();
    device.read_base_properties(&mut description);
    let extensions = device.extensions();
    // A struct may be used only if both the device's version and the instance's have it.
    let version = description.version().min(Some(api_version(instance.requested_version)));
    let support = ApiSupport { version: version.as_ref(), extensions: extensions.as_deref() };

    let is_wanted = |holder: &&Struct| depth > Depth::Identity || IDENTITY_STRUCTS.contains(&holder.name);
    let properties = chainable_structs(Role::Properties, support).filter(is_wanted);
    device.read_chain(Role::Properties, properties, &mut description);
    if depth > Depth::Identity {
        device.read_base_features(&mut description);
        device.read_chain(Role::Features, chainable_structs(Role::Features, support), &mut description);
        description.heaps = Some(device.heaps(support));
        description.queue_families = Some(device.queue_families());
    }
    description.formats = (depth == Depth::Formats).then(|| device.formats(support));
    let has_matrices = support.has_any("VK_KHR_cooperative_matrix") == Some(true);
    description.extensions = extensions;

    let mut facts = description.into_facts();
    if depth == Depth::Identity {
        for fact in DEVICE.facts.iter().filter(|fact| !fact.essential) {
            facts.remove(fact.key);
        }
    } else if has_matrices && let Some(words) = device.cooperative_matrices() {
        facts.set(matrices::FACT, Value::set(words));
    }
    facts
}

/// Lists the structs that can be chained and that the device certainly has. Drivers complain of structs that they do
/// not know, or do worse.
fn chainable_structs(role: Role, support: ApiSupport<'_>) -> impl Iterator<Item = &'static Struct> {
    REGISTRY.structs.iter().filter(move |holder| {
        holder.role == role
            && holder.structure_type.is_some()
            && support.has_any(holder.providers) == Some(true)
    })
}

impl PhysicalDevice<'_> {
    fn extensions(&self) -> Option<Vec<String>> {
        // SAFETY: the handle is this instance's.
        let extensions =
            unsafe { self.instance.api.enumerate_device_extension_properties(self.handle) }.ok()?;
        Some(sorted_names(extensions.iter().map(vk::ExtensionProperties::extension_name_as_c_str)))
    }

    /// Reads the properties and limits of Vulkan 1.0.
    fn read_base_properties(&self, into: &mut Description) {
        let mut raw = RawStruct::of_size(size_of::<vk::PhysicalDeviceProperties>());
        // SAFETY: the buffer has the struct's size and alignment.
        unsafe { (self.instance.api.fp_v1_0().get_physical_device_properties)(self.handle, raw.pointer()) };
        raw.read_at(0, REGISTRY.get(PROPERTIES), into);
        raw.read_at(offset_of!(vk::PhysicalDeviceProperties, limits), REGISTRY.get(LIMITS), into);
        raw.read_at(offset_of!(vk::PhysicalDeviceProperties, sparse_properties), REGISTRY.get(SPARSE), into);
    }

    /// Reads the features of Vulkan 1.0.
    fn read_base_features(&self, into: &mut Description) {
        let mut raw = RawStruct::of_size(size_of::<vk::PhysicalDeviceFeatures>());
        // SAFETY: the buffer has the struct's size and alignment.
        unsafe { (self.instance.api.fp_v1_0().get_physical_device_features)(self.handle, raw.pointer()) };
        raw.read_at(0, REGISTRY.get(FEATURES), into);
    }

    /// Links the structs into a chain, has the driver fill them in, and reads them. Pointers to arrays in them stay
    /// null, which asks only for the arrays' lengths.
    fn read_chain(&self, role: Role, structs: impl Iterator<Item = &'static Struct>, into: &mut Description) {
        let Some(api) = &self.instance.chained else { return };
        let mut links: Vec<_> = structs.map(|holder| (holder, RawStruct::chained(holder))).collect();
        // Each struct points to the one before it, so the last becomes the start of the chain.
        let mut p_next: *mut c_void = std::ptr::null_mut();
        for (holder, raw) in &mut links {
            p_next = raw.link(holder.structure_type.unwrap_or_default(), p_next);
        }
        // SAFETY: each link has the size and tag of its struct, and outlives the call.
        unsafe {
            if role == Role::Features {
                let mut head = vk::PhysicalDeviceFeatures2 { p_next, ..Default::default() };
                (api.get_physical_device_features2_khr)(self.handle, &mut head);
            } else {
                let mut head = vk::PhysicalDeviceProperties2 { p_next, ..Default::default() };
                (api.get_physical_device_properties2_khr)(self.handle, &mut head);
            }
        }
        for (holder, raw) in &links {
            raw.read_chained(holder, into);
        }
    }

    /// Lists the heaps of memory, with their free room if the device tells it.
    fn heaps(&self, support: ApiSupport<'_>) -> Vec<Heap> {
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let with_budget =
            self.instance.chained.as_ref().filter(|_| support.has_any("VK_EXT_memory_budget") == Some(true));
        // SAFETY: the handle is this instance's, and the structs outlive the calls.
        let memory = unsafe {
            if let Some(api) = with_budget {
                let mut head = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
                (api.get_physical_device_memory_properties2_khr)(self.handle, &mut head);
            }
            self.instance.api.get_physical_device_memory_properties(self.handle)
        };
        let heaps = memory.memory_heaps.iter().enumerate().take(memory.memory_heap_count as usize);
        let heap = |(index, heap): (usize, &vk::MemoryHeap)| Heap {
            size: heap.size,
            is_device_local: heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL),
            free: with_budget.map(|_| budget.heap_budget[index].saturating_sub(budget.heap_usage[index])),
        };
        heaps.map(heap).collect()
    }

    fn queue_families(&self) -> Vec<Data> {
        // SAFETY: the handle is this instance's.
        let families = unsafe { self.instance.api.get_physical_device_queue_family_properties(self.handle) };
        let data = |family: vk::QueueFamilyProperties| {
            let vk::Extent3D { width, height, depth } = family.min_image_transfer_granularity;
            // These are in the order of the struct's fields in the registry.
            let numbers = [
                family.queue_flags.as_raw(),
                family.queue_count,
                family.timestamp_valid_bits,
                width,
                height,
                depth,
            ];
            let fields = REGISTRY.get(QUEUE_FAMILY).fields.iter();
            fields.zip(numbers).map(|(field, number)| (field.key, Datum::Number(number.into()))).collect()
        };
        families.into_iter().map(data).collect()
    }

    /// Lists the words of the fact `cooperative_matrices`. The device must have `VK_KHR_cooperative_matrix`.
    fn cooperative_matrices(&self) -> Option<BTreeSet<String>> {
        // SAFETY: the handle is this instance's, and the device has the extension.
        let offered = unsafe {
            self.instance.matrices.as_ref()?.get_physical_device_cooperative_matrix_properties(self.handle)
        };
        let words = offered.ok()?.into_iter().map(|offer| {
            let components = [offer.a_type, offer.b_type, offer.c_type, offer.result_type];
            matrices::write_multiplication(
                [offer.m_size, offer.n_size, offer.k_size],
                components.map(vk::ComponentTypeKHR::as_raw),
            )
        });
        Some(words.collect())
    }

    /// Reads the feature bits of every format that the device's version and extensions define.
    fn formats(&self, support: ApiSupport<'_>) -> BTreeMap<i128, [i128; 3]> {
        let has_wide_flags = support.has_any("1.3 VK_KHR_format_feature_flags2") == Some(true);
        // Number 0 is `VK_FORMAT_UNDEFINED`.
        let is_defined = |format: &&Enumerant| {
            format.number != 0
                && (format.providers.is_empty() || support.has_any(format.providers) == Some(true))
        };
        let formats = REGISTRY.enumeration(FORMAT).values.iter().filter(is_defined);
        formats.map(|format| (format.number, self.format_features(format.number, has_wide_flags))).collect()
    }

    /// Reads one format's bits for linear images, optimal images and buffers. Those beyond the first 32 need a
    /// second call, which only a device that `has_wide_flags` answers.
    fn format_features(&self, number: i128, has_wide_flags: bool) -> [i128; 3] {
        let format = vk::Format::from_raw(number as i32);
        let mut wide = vk::FormatProperties3::default();
        // SAFETY: the device's version and extensions define the format, and the structs outlive the calls.
        let narrow = unsafe {
            if let Some(api) = self.instance.chained.as_ref().filter(|_| has_wide_flags) {
                let mut head = vk::FormatProperties2::default().push_next(&mut wide);
                (api.get_physical_device_format_properties2_khr)(self.handle, format, &mut head);
            }
            self.instance.api.get_physical_device_format_properties(self.handle, format)
        };
        let both = [
            (narrow.linear_tiling_features, wide.linear_tiling_features),
            (narrow.optimal_tiling_features, wide.optimal_tiling_features),
            (narrow.buffer_features, wide.buffer_features),
        ];
        both.map(|(narrow, wide)| i128::from(narrow.as_raw()) | i128::from(wide.as_raw()))
    }
}
