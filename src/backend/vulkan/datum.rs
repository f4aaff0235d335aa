//! The value of one field of a Vulkan struct: how it is read from a report or a Khronos profile, how it is stored
//! among a device's facts, and how it is found there again.

use serde_json::Value as Json;

use super::facts::{DEVICE, Property};
use super::registry::{ApiSupport, Enumeration, Field, REGISTRY, Type};
use crate::model::{Decimal, Facts, Kind, Reading, Value, identity, rounded};

/// The value of a [`Field`], whose type says what the value means.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Datum {
    /// A number, a bool, a set of flags or a value of an enumeration. A float or a signed integer is held as a
    /// [`Decimal`] holds it, which is good for comparing and not for sums.
    Number(i128),
    /// A string or a UUID.
    Text(String),
}

/// Where a value is stated. That decides what to make of a flag's name that the registry lacks, or that stands for
/// several flags.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// In a report of a device, both kinds of name are passed over: vulkaninfo prints `ALL` if any of its bits is set.
    Report,
    /// In a Khronos profile, a name asks for all its flags, and an unknown name makes the value unreadable.
    Requirement,
}

/// Reads a whole number from a JSON number, or from a text such as `4096`, `0x1000` or `4096 (0x1000)`.
pub(super) fn whole_number(stated: &Json) -> Option<i128> {
    let Some(text) = stated.as_str() else {
        let whole = stated.as_u64().map(rounded::restored);
        return whole.or_else(|| rounded::from_double(stated.as_f64()?)).map(i128::from);
    };
    let digits = text.split_once(" (").map_or(text, |(first, _)| first).trim_end_matches(':');
    let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    number.ok().map(i128::from)
}

/// Reads flags of the named enumeration from a number, a list of names, or a text such as
/// `QUEUE_GRAPHICS_BIT | QUEUE_COMPUTE_BIT`.
///
/// Gives `None` for a text that was cut off at the right edge of a paste, since it may have lost other flags.
pub(super) fn flags(enumeration: &str, stated: &Json, source: Source) -> Option<i128> {
    if let Some(bits) = whole_number(stated) {
        return Some(bits);
    }
    let names: Vec<&str> = match stated {
        Json::Array(names) => names.iter().map(Json::as_str).collect::<Option<_>>()?,
        _ => stated.as_str()?.split('|').map(str::trim).collect(),
    };
    let is_last_name_cut =
        stated.is_string() && names[0].contains("_BIT") && !names[names.len() - 1].contains("_BIT");
    if is_last_name_cut {
        return None;
    }
    let enumeration = REGISTRY.enumeration(enumeration);
    names.into_iter().try_fold(0, |bits, name| Some(bits | bits_of_name(enumeration, name, source)?))
}

/// Returns the bits that one name adds to a set of flags, or `None` if it makes the whole set unreadable.
fn bits_of_name(enumeration: &Enumeration, name: &str, source: Source) -> Option<i128> {
    if source == Source::Requirement {
        return Some(enumeration.value(name)?.number);
    }
    // vulkaninfo itself has printed names with a cut ending, such as `QUEUE_OPTICAL_FLOW_BIT_N`.
    let before_bit = || enumeration.value(name.split_once("_BIT")?.0);
    match enumeration.value(name).or_else(before_bit) {
        Some(flag) if flag.number.count_ones() == 1 => Some(flag.number),
        None if is_start_of_name(enumeration, name) => None,
        _ => Some(0),
    }
}

/// Tells whether a text is only the start of a flag's name, as `QUEUE_COMP` is.
fn is_start_of_name(enumeration: &Enumeration, text: &str) -> bool {
    let text = text.strip_prefix("VK_").unwrap_or(text);
    let stem = text.strip_prefix(enumeration.prefix).unwrap_or(text);
    let mut whole_stems = enumeration.values.iter().map(|value| value.word.to_uppercase() + "_BIT");
    "VK_".starts_with(text)
        || enumeration.prefix.starts_with(text)
        || whole_stems.any(|whole| whole.starts_with(stem))
}

impl Datum {
    /// Makes the value of a float or a signed integer.
    pub fn decimal(number: f64) -> Option<Self> {
        Decimal::new(number).map(|decimal| Self::Number(decimal.0.into()))
    }

    /// Makes the value of a UUID or LUID. Its text is empty unless the bytes are a usable UUID.
    pub fn id(bytes: &[u8]) -> Self {
        let uuid = bytes.try_into().ok().and_then(identity::uuid);
        Self::Text(uuid.unwrap_or_default())
    }

    /// Reads the `fields` of one member of a struct from a single value, a list such as `[1024, 1024, 64]`, or an
    /// object such as `{"width": 1}`. A field that is stated, but cannot be read, comes with `None`.
    pub fn of_member(
        fields: &'static [Field],
        stated: &Json,
        source: Source,
    ) -> impl Iterator<Item = (&'static Field, Option<Self>)> {
        let is_part = |key: &String| fields.iter().any(|field| field.part == key);
        fields.iter().enumerate().filter_map(move |(position, field)| {
            let part = match stated {
                _ if field.part.is_empty() => Some(stated),
                Json::Array(parts) => parts.get(position).filter(|_| parts.len() == fields.len()),
                // A requirement need not name every part.
                Json::Object(parts) if parts.keys().all(is_part) => Some(parts.get(field.part)?),
                _ => None,
            };
            Some((field, part.and_then(|part| Self::read(field.kind, part, source))))
        })
    }

    /// Reads the value of one field. Text reports state every value as a JSON string.
    fn read(kind: Type, stated: &Json, source: Source) -> Option<Self> {
        match kind {
            Type::Bool => read_bool(stated).map(Self::Number),
            Type::Unsigned(_) => whole_number(stated).map(Self::Number),
            Type::Signed | Type::Float => {
                Self::decimal(stated.as_f64().or_else(|| stated.as_str()?.parse().ok())?)
            }
            Type::Flags(enumeration, _) => flags(enumeration, stated, source).map(Self::Number),
            Type::Choice(enumeration) => read_choice(enumeration, stated).map(Self::Number),
            Type::Text => Some(Self::Text(stated.as_str()?.trim().to_owned())),
            Type::Id(length) => {
                read_id(stated).filter(|bytes| bytes.len() == length).map(|bytes| Self::id(&bytes))
            }
            Type::Pointer => None,
        }
    }

    pub fn number(&self) -> Option<i128> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// Converts the datum to the value of a fact. A choice that has no word, and an empty UUID, give `None`.
    pub fn to_value(&self, field: &Field) -> Option<Value> {
        Some(match (self, field.kind) {
            (Self::Text(text), Type::Id(_)) if text.is_empty() => return None,
            (Self::Text(text), _) => Value::text(text),
            (Self::Number(number), Type::Bool) => Value::Bool(*number != 0),
            (Self::Number(number), Type::Signed | Type::Float) => {
                Value::Number(Decimal((*number).try_into().ok()?))
            }
            (Self::Number(bits), Type::Flags(name, _)) => Value::set(REGISTRY.enumeration(name).words(*bits)),
            (Self::Number(number), Type::Choice(name)) => {
                Value::text(REGISTRY.enumeration(name).word(*number)?)
            }
            (Self::Number(number), _) => Value::number(Kind::Integer, (*number).try_into().ok()?)?,
        })
    }

    /// Writes the datum as a word `KEY=VALUE` of the fact `other_properties`. Flags are separated by `|`.
    pub fn to_word(&self, field: &Field) -> Option<String> {
        let value = self.to_value(field)?.to_string().replace(' ', "|");
        Some(format!("{}={value}", field.key))
    }

    /// Writes the datum for a message.
    pub fn show(&self, field: &Field) -> String {
        let text = self.to_value(field).map(|value| value.to_string());
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| "none".to_owned())
    }
}

/// Reads `true`, `false`, 1 or 0.
fn read_bool(stated: &Json) -> Option<i128> {
    match stated.as_bool().or_else(|| stated.as_str()?.parse().ok()) {
        Some(flag) => Some(flag.into()),
        None => whole_number(stated).filter(|number| *number <= 1),
    }
}

/// Reads a value of the named enumeration from its number or its name.
fn read_choice(enumeration: &str, stated: &Json) -> Option<i128> {
    let by_name = || Some(REGISTRY.enumeration(enumeration).value(stated.as_str()?)?.number);
    // A driver that is newer than vulkaninfo is `UNKNOWN_VkDriverId_value23`.
    let by_placeholder = || stated.as_str()?.split_once("_value")?.1.parse().ok();
    whole_number(stated).or_else(by_name).or_else(by_placeholder)
}

/// Reads the bytes of a UUID or LUID from a list of numbers, or from 32 hexadecimal digits with any hyphens.
fn read_id(stated: &Json) -> Option<Vec<u8>> {
    match stated.as_str().map(|text| text.replace('-', "")) {
        Some(hex) if hex.len() == 32 => Some(u128::from_str_radix(&hex, 16).ok()?.to_be_bytes().into()),
        _ => serde_json::from_value(stated.clone()).ok(),
    }
}

/// What a device's facts say of a field.
pub(super) enum Stored {
    Known(Datum),
    /// The device has no version or extension that defines the field.
    Absent,
    Unknown,
}

/// Looks a field up among a device's facts: in the field's row if it has one, and else in `other_properties`.
pub(super) fn find_stored(device: &Facts, field: &Field) -> Stored {
    let row = DEVICE.facts.iter().find(|fact| fact.query().is_some_and(|Property(key)| *key == field.key));
    let text = match row {
        Some(fact) => match device.reading(fact) {
            Some(Reading::Known(Value::Set(words))) => Some(words.join("|")),
            Some(Reading::Known(value)) => Some(value.to_string()),
            Some(Reading::Absent) => return Stored::Absent,
            None => None,
        },
        None => find_entry(device, "other_properties", field.key).map(str::to_owned),
    };
    let stated = text.map(|text| match field.kind {
        // Flags become a list of names. As a text, a lone sample count such as `4` would be read as a bit mask.
        Type::Flags(..) => text.split('|').filter(|word| !word.is_empty()).collect(),
        _ => Json::String(text),
    });
    match stated.and_then(|stated| Datum::read(field.kind, &stated, Source::Report)) {
        Some(datum) => Stored::Known(datum),
        None if ApiSupport::of(device).has_field(field.key) == Some(false) => Stored::Absent,
        None => Stored::Unknown,
    }
}

/// Finds the word `KEY=VALUE` in a fact that is a set of such words, and returns the value.
pub(super) fn find_entry<'a>(device: &'a Facts, fact: &str, key: &str) -> Option<&'a str> {
    device.words(fact)?.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Returns the flags of a field that the device may have, though its report was too old to name them.
pub(super) fn unstated_bits(device: &Facts, field: &Field) -> i128 {
    let Type::Flags(name, _) = field.kind else { return 0 };
    let words = device.words("unstated_flags").unwrap_or_default();
    let flags = words.iter().filter_map(|word| REGISTRY.enumeration(name).value(word));
    flags.fold(0, |bits, flag| bits | flag.number)
}

/// Tells whether the device has the feature with this key, if that is known.
pub(super) fn has_feature(device: &Facts, key: &str) -> Option<bool> {
    match device.has("features", key) {
        Some(false) if device.has("unstated_features", key) == Some(true) => None,
        // Without a list of features, the version and extensions can still rule one out.
        None => ApiSupport::of(device).has_field(key).filter(|may_have| !may_have),
        known => known,
    }
}
