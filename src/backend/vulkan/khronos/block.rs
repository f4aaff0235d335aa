//! Reads one block of a Khronos file's `capabilities` into a list of needs. A block looks like this:
//!
//! ```json
//! {
//!   "extensions": { "VK_KHR_swapchain": 1 },
//!   "features": { "VkPhysicalDeviceFeatures": { "shaderInt64": true } },
//!   "properties": { "VkPhysicalDeviceProperties": { "limits": { "maxPushConstantsSize": 256 } } }
//! }
//! ```

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value as Json};

use crate::backend::vulkan::datum::{Datum, Source, flags};
use crate::backend::vulkan::registry::{
    FORMAT, FORMAT_FEATURES, Field, LIMITS, PROPERTIES, QUEUE_FAMILY, REGISTRY, Role, SPARSE, Struct,
};
use crate::text::closest;

/// The members of `VkFormatProperties`: a format's features for linear images, optimal images and buffers.
pub(crate) const TILINGS: [&str; 3] = ["linearTilingFeatures", "optimalTilingFeatures", "bufferFeatures"];
/// The keys that a block may have.
const SECTIONS: [&str; 5] = ["extensions", "features", "properties", "formats", "queueFamiliesProperties"];

/// One thing that a block asks of a device.
#[derive(Debug)]
pub(super) enum Need {
    /// An extension of the device or of the instance.
    Extension(String),
    /// The feature with this key.
    Feature(&'static str),
    /// A feature that the profile sets to `false`, by its key. Khronos's library then wants the device to lack it,
    /// though no program can need that.
    NoFeature(&'static str),
    /// A property or limit, and the value that it has to meet.
    Property(&'static Field, Datum),
    /// The number of a format, and the feature bits that it needs for each of the [`TILINGS`].
    Format(i128, [i128; 3]),
    /// A queue family whose fields meet all these values.
    QueueFamily(Vec<(&'static Field, Datum)>),
    /// Something that is misspelt, or newer than gpugate's registry. Holds its description.
    Unrecognised(String),
}

impl Need {
    /// Describes a name that is none of the `known` ones, and suggests the nearest.
    pub fn unrecognised<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Unrecognised(match closest(name, known) {
            Some(meant) => format!("{name} (did you mean {meant}?)"),
            None => name.to_owned(),
        })
    }
}

/// Lists the members that a JSON object states for the struct `holder`: for each, the struct that really has it,
/// its name and its value. Limits are nested in the properties or, in DXVK's file, stand among them.
pub(crate) fn members<'a>(
    holder: &'static Struct,
    stated: &'a Json,
) -> Vec<(&'static Struct, &'a str, &'a Json)> {
    let is_properties = std::ptr::eq(holder, REGISTRY.get(PROPERTIES));
    let limits = REGISTRY.get(LIMITS);
    let mut found = Vec::new();
    for (member, value) in stated.as_object().into_iter().flatten() {
        match member.as_str() {
            "limits" if is_properties && value.is_object() => found.extend(members(limits, value)),
            "sparseProperties" if is_properties && value.is_object() => {
                found.extend(members(REGISTRY.get(SPARSE), value));
            }
            member if is_properties && !limits.member(member).is_empty() => {
                found.push((limits, member, value))
            }
            member => found.push((holder, member, value)),
        }
    }
    found
}

/// Returns the entries of a JSON object. If the value is no object, the error calls it `name`.
fn entries<'a>(stated: &'a Json, name: &str) -> Result<&'a Map<String, Json>> {
    stated.as_object().with_context(|| format!("`{name}` must be an object"))
}

pub(super) fn read_needs(block: &Json) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for (section, stated) in entries(block, "it")? {
        match section.as_str() {
            "extensions" => needs.extend(entries(stated, section)?.keys().cloned().map(Need::Extension)),
            "features" | "properties" => {
                for (name, members) in entries(stated, section)? {
                    add_struct(name, members, &mut needs)?;
                }
            }
            "formats" => {
                for (name, structs) in entries(stated, section)? {
                    add_format(name, structs, &mut needs)?;
                }
            }
            "queueFamiliesProperties" => {
                for family in stated.as_array().with_context(|| format!("`{section}` must be a list"))? {
                    add_queue_family(family, &mut needs)?;
                }
            }
            _ => needs.push(Need::unrecognised(section, SECTIONS)),
        }
    }
    Ok(needs)
}

/// Adds the needs of one struct of features or properties.
fn add_struct(name: &str, stated: &Json, needs: &mut Vec<Need>) -> Result<()> {
    let stated_members = entries(stated, name)?;
    let Some(holder) = REGISTRY.find(name) else {
        // A struct whose features are all false asks for nothing.
        if stated_members.values().any(|value| *value != false) {
            needs.push(Need::Unrecognised(name.to_owned()));
        }
        return Ok(());
    };
    for (holder, member, value) in members(holder, stated) {
        // Khronos's library passes over an empty list.
        if value.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let fields = holder.member(member);
        if fields.is_empty() && *value != false {
            needs.push(Need::unrecognised(member, holder.fields.iter().map(|field| field.member)));
        }
        for (field, datum) in Datum::of_member(fields, value, Source::Requirement) {
            match (holder.role, datum) {
                (Role::Features, Some(Datum::Number(0))) => needs.push(Need::NoFeature(field.key)),
                (Role::Features, Some(_)) => needs.push(Need::Feature(field.key)),
                (Role::Features, None) => bail!("`{member}` must be true or false"),
                // These say that the device has no LUID, as vulkaninfo's export does outside Windows.
                (_, Some(Datum::Number(0))) if matches!(member, "deviceLUIDValid" | "deviceNodeMask") => {}
                (_, Some(datum)) => needs.push(Need::Property(field, datum)),
                (_, None) => needs.push(Need::Unrecognised(format!("{member} = {value}"))),
            }
        }
    }
    Ok(())
}

/// Adds the need for one format. `structs` is like `{"VkFormatProperties": {"bufferFeatures": [FLAG, ...]}}`.
fn add_format(name: &str, structs: &Json, needs: &mut Vec<Need>) -> Result<()> {
    let format = REGISTRY.enumeration(FORMAT).value(name);
    let mut wanted = [0; 3];
    for (struct_name, stated) in entries(structs, name)? {
        let is_known_struct = struct_name.starts_with("VkFormatProperties");
        let stated = stated.get("formatProperties").unwrap_or(stated);
        for (member, value) in entries(stated, struct_name)?.iter().filter(|(_, value)| **value != false) {
            let tiling = TILINGS.iter().position(|tiling| tiling == member);
            match (tiling, flags(FORMAT_FEATURES, value, Source::Requirement)) {
                (Some(tiling), Some(bits)) if format.is_some() && is_known_struct => wanted[tiling] |= bits,
                _ => needs.push(Need::Unrecognised(format!("{name} with {member} = {value}"))),
            }
        }
    }
    if let Some(format) = format
        && wanted != [0; 3]
    {
        needs.push(Need::Format(format.number, wanted));
    }
    Ok(())
}

/// Adds the need for one queue family. `structs` is like `{"VkQueueFamilyProperties": {"queueCount": 1}}`.
fn add_queue_family(structs: &Json, needs: &mut Vec<Need>) -> Result<()> {
    let mut wanted = Vec::new();
    for (struct_name, stated) in entries(structs, "queueFamiliesProperties")? {
        let stated = stated.get("queueFamilyProperties").unwrap_or(stated);
        for (member, value) in entries(stated, struct_name)?.iter().filter(|(_, value)| **value != false) {
            match read_queue_member(struct_name, member, value) {
                Some(fields) => wanted.extend(fields),
                None => needs.push(Need::Unrecognised(format!("a queue family with {member} = {value}"))),
            }
        }
    }
    needs.push(Need::QueueFamily(wanted));
    Ok(())
}

/// Reads the fields of one member of a queue family, if gpugate knows the member and can read them all.
fn read_queue_member(struct_name: &str, member: &str, value: &Json) -> Option<Vec<(&'static Field, Datum)>> {
    let fields = REGISTRY.get(QUEUE_FAMILY).member(member);
    if !struct_name.starts_with(QUEUE_FAMILY) || fields.is_empty() {
        return None;
    }
    Datum::of_member(fields, value, Source::Requirement).map(|(field, datum)| Some((field, datum?))).collect()
}
