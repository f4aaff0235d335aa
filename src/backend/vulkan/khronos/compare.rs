//! Checks one need of a Khronos profile against a device.

use super::block::{Need, TILINGS};
use crate::backend::vulkan::datum::{Datum, Stored, find_entry, find_stored, has_feature, unstated_bits};
use crate::backend::vulkan::registry::{
    ApiSupport, Enumerant, FORMAT, FORMAT_FEATURES, Field, QUEUE_FAMILY, REGISTRY, Type, any,
};
use crate::model::{Decimal, Facts};

/// The member of a queue family that says in what steps it copies images.
const GRANULARITY: &str = "minImageTransferGranularity";

/// A need that a device does not meet, or is not known to meet.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Miss {
    pub kind: MissKind,
    /// The name of what is needed or, for [`MissKind::Other`], a whole clause.
    pub text: String,
}

/// In what way a need is missed. The first three fail the device, and the others leave the verdict unknown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum MissKind {
    /// The device lacks an extension.
    Extension,
    /// The device lacks a feature.
    Feature,
    /// The device falls short in its version, a property, a format or its queues.
    Other,
    /// The snapshot does not say whether the device has what is needed.
    Unstated,
    /// The snapshot says too little of image formats, which only a full one lists.
    UnstatedFormats,
    /// The device has a feature that the profile wants to be false.
    Unwanted,
    /// gpugate does not know what the profile asks for.
    Unrecognised,
}

impl MissKind {
    pub fn fails(self) -> bool {
        matches!(self, Self::Extension | Self::Feature | Self::Other)
    }
}

impl Miss {
    pub fn new(kind: MissKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    pub fn fails(&self) -> bool {
        self.kind.fails()
    }

    /// Gives a miss of this kind if the need called `name` is unmet, and an unstated one if that is not known.
    fn unless_met(is_met: Option<bool>, kind: MissKind, name: &str) -> Option<Self> {
        match is_met {
            Some(true) => None,
            Some(false) => Some(Self::new(kind, name)),
            None => Some(Self::new(MissKind::Unstated, name)),
        }
    }
}

/// Gives a miss unless the device, under this instance, is known to meet the need.
pub(super) fn check_need(need: &Need, instance: &Facts, device: &Facts) -> Option<Miss> {
    match need {
        Need::Extension(name) => {
            Miss::unless_met(has_extension(name, instance, device), MissKind::Extension, name)
        }
        Need::Feature(key) => Miss::unless_met(has_feature(device, key), MissKind::Feature, key),
        Need::NoFeature(key) => {
            Miss::unless_met(has_feature(device, key).map(|has| !has), MissKind::Unwanted, key)
        }
        Need::Property(field, wanted) => check_property(field, wanted, device),
        Need::Format(number, wanted) => check_format(*number, wanted, device),
        Need::QueueFamily(wanted) => check_queue_families(wanted, device),
        Need::Unrecognised(description) => Some(Miss::new(MissKind::Unrecognised, description)),
    }
}

fn has_extension(name: &str, instance: &Facts, device: &Facts) -> Option<bool> {
    let instance_has_it = instance.has("extensions", name);
    // The instance may have an extension that is newer than the registry.
    if REGISTRY.is_instance_extension(name) || instance_has_it == Some(true) {
        instance_has_it
    } else {
        device.has("extensions", name)
    }
}

fn check_property(field: &Field, wanted: &Datum, device: &Facts) -> Option<Miss> {
    let wants_zero = *wanted == Datum::Number(0);
    let is_met_by_any_value = wants_zero && matches!(field.limit, "max" | "bitmask") && !is_signed(field);
    let falls_short = |found: &str| {
        let clause = format!("{} is {found}, needs {}", field.key, describe_bound(field, wanted));
        Some(Miss::new(MissKind::Other, clause))
    };
    let unstated = || Some(Miss::new(MissKind::Unstated, field.key));
    match find_stored(device, field) {
        Stored::Known(found) => match compare(field, &found, wanted, device) {
            Some(true) => None,
            Some(false) => falls_short(&found.show(field)),
            None => unstated(),
        },
        Stored::Absent | Stored::Unknown if is_met_by_any_value => None,
        Stored::Absent if wants_zero && field.kind == Type::Bool => None,
        Stored::Absent => falls_short("absent"),
        Stored::Unknown => unstated(),
    }
}

fn is_signed(field: &Field) -> bool {
    matches!(field.kind, Type::Signed | Type::Float)
}

/// Tells whether a device's value meets the wanted one. That is unknown if it takes flags which the device's report
/// may have dropped.
fn compare(field: &Field, found: &Datum, wanted: &Datum, device: &Facts) -> Option<bool> {
    let Some((found, wanted)) = found.number().zip(wanted.number()) else { return Some(found == wanted) };
    if meets(field, found, wanted) {
        return Some(true);
    }
    let may_meet = meets(field, found | unstated_bits(device, field), wanted);
    if may_meet { None } else { Some(false) }
}

/// Tells whether a number meets the wanted one, by every rule in the field's kind of limit.
fn meets(field: &Field, found: i128, wanted: i128) -> bool {
    // A queue's granularity of zero allows only whole images, and every queue can copy those.
    if field.member == GRANULARITY && wanted == 0 {
        return true;
    }
    // `pot` stands for a power of two, and `mul` for a multiple.
    field.limit.split(',').all(|rule| match rule {
        "max" => found >= wanted,
        "min" => found <= wanted,
        "bitmask" => found & wanted == wanted,
        "pot" => found.count_ones() <= 1,
        "mul" => is_multiple(field, found.max(wanted), found.min(wanted)),
        _ => found == wanted,
    })
}

/// Tells whether the larger of two values of a field is a multiple of the smaller.
fn is_multiple(field: &Field, larger: i128, smaller: i128) -> bool {
    if smaller == 0 {
        // A step of zero allows every value, except in a queue's granularity, where it allows only whole images.
        field.member != GRANULARITY || larger == 0
    } else if is_signed(field) {
        // A report may have rounded the float, so a ratio that is nearly whole is enough.
        let ratio = Decimal(larger as i64).to_f64() / Decimal(smaller as i64).to_f64();
        (ratio - ratio.round()).abs() <= 0.01
    } else {
        larger % smaller == 0
    }
}

/// Words the values that meet the wanted one, as in ">= 256".
fn describe_bound(field: &Field, wanted: &Datum) -> String {
    let operator = match field.limit.split(',').next() {
        _ if field.kind == Type::Bool => "",
        _ if field.limit == "min,mul" => "a divisor of ",
        _ if field.limit == "max,mul" => "a multiple of ",
        Some("max") => ">= ",
        Some("min") => "<= ",
        _ => "",
    };
    format!("{operator}{}", wanted.show(field))
}

/// Checks the feature bits of the format with this number, for each of the [`TILINGS`].
fn check_format(number: i128, wanted: &[i128; 3], device: &Facts) -> Option<Miss> {
    /// The first feature bit that Vulkan 1.0's flags have no room for.
    const FIRST_LATER_BIT: u32 = 31;
    let unstated = || Some(Miss::new(MissKind::UnstatedFormats, "image formats"));
    let format = REGISTRY.enumeration(FORMAT).values.iter().find(|format| format.number == number)?;
    let Some(found) = find_format_features(format, device) else { return unstated() };
    let lacking = [0, 1, 2].map(|tiling| wanted[tiling] & !found[tiling]);
    let all_lacking = lacking[0] | lacking[1] | lacking[2];
    if all_lacking == 0 {
        return None;
    }
    let lacks_only_later_bits = all_lacking.trailing_zeros() >= FIRST_LATER_BIT;
    // A tool that is older than the driver prints none of the later bits.
    let is_tool_outdated = device.words("unstated_features").is_some_and(|features| !features.is_empty());
    if is_tool_outdated && lacks_only_later_bits {
        return unstated();
    }
    let mut clauses = Vec::new();
    for (tiling, bits) in TILINGS.iter().zip(lacking).filter(|(_, bits)| *bits != 0) {
        clauses.push(format!("{tiling} {}", REGISTRY.enumeration(FORMAT_FEATURES).words(bits).join(" ")));
    }
    let clause = format!("VK_FORMAT_{} lacks {}", format.word.to_uppercase(), clauses.join(" and "));
    Some(Miss::new(MissKind::Other, clause))
}

/// Returns a device's feature bits for a format, if they are known.
fn find_format_features(format: &Enumerant, device: &Facts) -> Option<[i128; 3]> {
    if let Some(text) = find_entry(device, "formats", format.word) {
        let bits: Vec<i128> =
            text.split(':').map(|hex| i128::from_str_radix(hex, 16).ok()).collect::<Option<_>>()?;
        return bits.try_into().ok();
    }
    // Reports leave out the formats that have no features, but also those that are newer than their tool. So a
    // format that came after Vulkan 1.0 is known to have none only if the device lacks all its providers.
    let has_no_features = if format.providers.is_empty() {
        device.words("formats").is_some()
    } else {
        ApiSupport::of(device).has_any(format.providers) == Some(false)
    };
    has_no_features.then_some([0; 3])
}

/// Checks that one of the device's queue families meets all the wanted values.
fn check_queue_families(wanted: &[(&'static Field, Datum)], device: &Facts) -> Option<Miss> {
    let families = device.words("queue_families");
    let is_met =
        families.and_then(|families| any(families.iter().map(|family| family_meets(family, wanted, device))));
    let bounds: Vec<String> = wanted
        .iter()
        .map(|(field, datum)| format!("{} {}", field.key, describe_bound(field, datum)))
        .collect();
    let family = format!("a queue family with {}", bounds.join(" and "));
    match is_met {
        Some(true) => None,
        Some(false) => Some(Miss::new(MissKind::Other, format!("lacks {family}"))),
        None => Some(Miss::new(MissKind::Unstated, family)),
    }
}

/// Tells whether a queue family meets all the wanted values, if that is known. `family` is a word of the fact
/// `queue_families`, such as `0=15:16:64:1:1:1`.
fn family_meets(family: &str, wanted: &[(&'static Field, Datum)], device: &Facts) -> Option<bool> {
    let numbers: Vec<&str> = family.split(['=', ':']).skip(1).collect();
    let is_unmet = |(field, wanted): &(&Field, Datum)| {
        let position = REGISTRY.get(QUEUE_FAMILY).fields.iter().position(|other| other.key == field.key)?;
        let found = Datum::Number(numbers.get(position)?.parse::<u64>().ok()?.into());
        compare(field, &found, wanted, device).map(|is_met| !is_met)
    };
    any(wanted.iter().map(is_unmet)).map(|is_any_unmet| !is_any_unmet)
}
