//! Whether a device meets a Khronos profile, and all that it lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::block::{Need, TILINGS};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::backend::vulkan::causes::UNSUPPORTED;
use crate::backend::vulkan::datum::{Datum, Stored, entry, has_feature, offer, unstated_bits};
use crate::backend::vulkan::facts::{DEVICE, PLATFORM};
use crate::backend::vulkan::registry::{FORMAT, FORMAT_FEATURES, Field, QUEUE_FAMILY, REGISTRY, Type, any};
use crate::model::{Decimal, FactRef, Facts, Impact, Problem, Subject, Version};
use crate::text::counted;

/// In one line. A finding's text has a limit, and nothing may fall to it.
const NAMES_IN_A_LINE: usize = 12;

#[derive(Debug)]
pub(super) struct KhronosProfile {
    pub path: PathBuf,
    pub name: String,
    pub version: Version,
    /// One block of each group has to hold.
    pub groups: Vec<Vec<Block>>,
}

#[derive(Debug)]
pub(super) struct Block {
    pub name: String,
    pub needs: Vec<Need>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Miss {
    Extension(String),
    Feature(String),
    /// A whole clause.
    Other(String),
    Unstated(String),
    UnstatedFormats,
    NotKnown(String),
    /// A feature that the profile wants false, and that the device has or may have.
    Unwanted(String),
}

impl Miss {
    fn fails(&self) -> bool {
        matches!(self, Self::Extension(_) | Self::Feature(_) | Self::Other(_))
    }

    fn text(&self) -> &str {
        match self {
            Self::Extension(text) | Self::Feature(text) | Self::Other(text) => text,
            Self::Unstated(text) | Self::NotKnown(text) | Self::Unwanted(text) => text,
            Self::UnstatedFormats => "image formats",
        }
    }
}

impl Demand for KhronosProfile {
    /// Naming `features` has the probe read every limit too.
    fn facts(&self) -> Vec<FactRef> {
        let mut needs = self.groups.iter().flatten().flat_map(|block| &block.needs);
        let formats = needs.any(|need| matches!(need, Need::Format(..))).then_some("formats");
        let of_device =
            ["version", "features"].into_iter().chain(formats).map(|key| FactRef::new(&DEVICE, key));
        [FactRef::new(&PLATFORM, "version")].into_iter().chain(of_device).collect()
    }

    fn judge(&self, subject: &Subject<'_>) -> Judgement {
        let (no_instance, no_device) = (Facts::new(&PLATFORM), Facts::new(&DEVICE));
        let (instance, device) =
            (subject.platform.unwrap_or(&no_instance), subject.device.unwrap_or(&no_device));
        let versions = [("the device's", device), ("the loader's", instance)];
        let mut misses: Vec<Miss> =
            versions.iter().filter_map(|(whose, facts)| self.version_miss(whose, facts)).collect();
        misses.extend(self.groups.iter().flat_map(|group| group_misses(group, instance, device)));
        let mut seen = HashSet::new();
        misses.retain(|miss| seen.insert(miss.clone()));
        let found = match misses.iter().filter(|miss| miss.fails()).count() {
            0 => "unknown".to_owned(),
            count => format!("{} unmet", counted(count, "requirement")),
        };
        Judgement { wanted: self.name.clone(), found, problems: self.remarks(&misses) }
    }

    fn source(&self) -> Option<(&Path, String)> {
        Some((&self.path, format!("#{}", self.name)))
    }
}

impl KhronosProfile {
    fn version_miss(&self, whose: &str, facts: &Facts) -> Option<Miss> {
        let wanted = Some(&self.version).filter(|own| own.major_minor() > (1, 0))?;
        match facts.version("version") {
            Some(found) => (found < wanted)
                .then(|| Miss::Other(format!("{whose} version is {found}, needs >= {wanted}"))),
            None => Some(Miss::Unstated(format!("{whose} version"))),
        }
    }

    fn remarks(&self, misses: &[Miss]) -> Vec<Problem> {
        const FAIL: Impact = Impact::Failure;
        type Kind = (fn(&Miss) -> bool, usize, Impact, &'static str, Option<&'static str>);
        let kinds: [Kind; 7] = [
            (|miss| matches!(miss, Miss::Extension(_)), NAMES_IN_A_LINE, FAIL, "extensions lacks ", None),
            (|miss| matches!(miss, Miss::Feature(_)), NAMES_IN_A_LINE, FAIL, "features lacks ", None),
            (|miss| matches!(miss, Miss::Other(_)), 1, FAIL, "", None),
            (
                |miss| matches!(miss, Miss::Unstated(_)),
                NAMES_IN_A_LINE,
                Impact::Unknown,
                "nothing is stated of ",
                Some("The output of `gpugate snapshot` on that machine would supply it."),
            ),
            (
                |miss| *miss == Miss::UnstatedFormats,
                1,
                Impact::Unknown,
                "too little is stated of ",
                Some(
                    "The output of `gpugate snapshot --full` or `vulkaninfo --json` on that machine would supply them.",
                ),
            ),
            (
                |miss| matches!(miss, Miss::Unwanted(_)),
                NAMES_IN_A_LINE,
                Impact::Unknown,
                "Khronos's library refuses a device that has ",
                Some(
                    "The profile says `false` there. If the program does not ask that library, take those entries out.",
                ),
            ),
            (
                |miss| matches!(miss, Miss::NotKnown(_)),
                1,
                Impact::Unknown,
                "gpugate cannot judge ",
                Some(
                    "If it is spelt right, it is newer than this gpugate, or one of the few things that it does not read.",
                ),
            ),
        ];
        let mut remarks = Vec::new();
        for (is_its, in_a_line, impact, lead, hint) in kinds {
            let texts: Vec<&str> = misses.iter().filter(|miss| is_its(miss)).map(Miss::text).collect();
            let lines =
                texts.chunks(in_a_line).map(|texts| format!("{lead}{} ({})", texts.join(", "), self.name));
            let cause = (impact == FAIL).then_some(UNSUPPORTED);
            remarks.extend(
                lines.map(|message| Problem {
                    cause,
                    ..Problem::new(impact, message).with_optional_fix(hint)
                }),
            );
        }
        remarks
    }
}

fn group_misses(group: &[Block], instance: &Facts, device: &Facts) -> Vec<Miss> {
    let of_block =
        |block: &Block| Vec::from_iter(block.needs.iter().flat_map(|need| misses(need, instance, device)));
    let all: Vec<Vec<Miss>> = group.iter().map(of_block).collect();
    let open = all.iter().filter(|misses| !misses.iter().any(Miss::fails)).min_by_key(|misses| misses.len());
    if let Some(misses) = open.or(all.first().filter(|_| all.len() == 1)) {
        return misses.clone();
    }
    let names = Vec::from_iter(group.iter().map(|block| block.name.as_str())).join(", ");
    let mut lines = vec![Miss::Other(format!("none of the alternatives {names} holds"))];
    for (block, misses) in group.iter().zip(&all) {
        let clause = |miss: &Miss| {
            format!("{}{}", if matches!(miss, Miss::Other(_)) { "" } else { "lacks " }, miss.text())
        };
        let clauses: Vec<String> = misses.iter().filter(|miss| miss.fails()).map(clause).collect();
        let line =
            |clauses: &[String]| Miss::Other(format!("alternative {}: {}", block.name, clauses.join("; ")));
        lines.extend(clauses.chunks(NAMES_IN_A_LINE).map(line));
    }
    lines
}

fn misses(need: &Need, instance: &Facts, device: &Facts) -> Vec<Miss> {
    let unless = |holds: Option<bool>, name: &str, miss: fn(String) -> Miss| match holds {
        Some(true) => None,
        Some(false) => Some(miss(name.to_owned())),
        None => Some(Miss::Unstated(name.to_owned())),
    };
    Vec::from_iter(match need {
        Need::Extension(name) => {
            let of_instance = instance.has("extensions", name);
            let holds = match REGISTRY.is_instance_extension(name) {
                true => of_instance,
                // It may be an instance extension that is newer than the table.
                false => of_instance.filter(|has| *has).or(device.has("extensions", name)),
            };
            unless(holds, name, Miss::Extension)
        }
        Need::Feature(key) => unless(has_feature(device, key), key, Miss::Feature),
        Need::NoFeature(key) => unless(has_feature(device, key).map(|has| !has), key, Miss::Unwanted),
        Need::Property(field, wanted) => match Datum::stored(device, field) {
            Stored::Known(found) if meets(field, &found, wanted) => None,
            Stored::Known(found) if may_meet(field, &found, wanted, device) => {
                Some(Miss::Unstated(field.key.to_owned()))
            }
            Stored::Known(found) => Some(Miss::Other(format!(
                "{} is {}, needs {}",
                field.key,
                found.show(field),
                bound(field, wanted)
            ))),
            _ if *wanted == Datum::Number(0)
                && matches!(field.limit, "max" | "bitmask")
                && !is_signed(field) =>
            {
                None
            }
            Stored::Absent if field.kind == Type::Bool && *wanted == Datum::Number(0) => None,
            Stored::Absent => {
                Some(Miss::Other(format!("{} is absent, needs {}", field.key, bound(field, wanted))))
            }
            Stored::Unknown => Some(Miss::Unstated(field.key.to_owned())),
        },
        Need::Format(number, wanted) => return format_misses(*number, wanted, device),
        Need::QueueFamily(wanted) => {
            let parts = wanted.iter().map(|(field, datum)| format!("{} {}", field.key, bound(field, datum)));
            let family = format!("a queue family with {}", Vec::from_iter(parts).join(" and "));
            unless(has_family(wanted, device), &family, |family| Miss::Other(format!("lacks {family}")))
        }
        Need::NotKnown(what) => Some(Miss::NotKnown(what.clone())),
    })
}

fn is_signed(field: &Field) -> bool {
    matches!(field.kind, Type::Signed | Type::Float)
}

fn meets(field: &Field, found: &Datum, wanted: &Datum) -> bool {
    let Some((found, wanted)) = found.number().zip(wanted.number()) else { return found == wanted };
    let (smaller, larger) = (found.min(wanted), found.max(wanted));
    field.limit.split(',').all(|rule| match rule {
        "max" => found >= wanted,
        "min" => found <= wanted,
        "bitmask" => found & wanted == wanted,
        "pot" => found.count_ones() <= 1,
        // A queue's granularity of zero allows only whole images, and any other's allows every value.
        "mul" if smaller == 0 => field.member != "minImageTransferGranularity" || larger == 0,
        // A report has rounded the float.
        "mul" if is_signed(field) => {
            let [smaller, larger] = [smaller, larger].map(|own| Decimal(own as i64).to_f64());
            (larger / smaller - (larger / smaller).round()).abs() <= 0.01
        }
        "mul" => larger % smaller == 0,
        _ => found == wanted,
    }) || (field.member == "minImageTransferGranularity" && wanted == 0)
}

/// Whether flags that the report may have dropped would do.
fn may_meet(field: &Field, found: &Datum, wanted: &Datum, device: &Facts) -> bool {
    let dropped = unstated_bits(device, field);
    found.number().is_some_and(|bits| dropped != 0 && meets(field, &Datum::Number(bits | dropped), wanted))
}

fn bound(field: &Field, wanted: &Datum) -> String {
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

fn format_misses(number: i128, wanted: &[i128; 3], device: &Facts) -> Vec<Miss> {
    let Some(format) = REGISTRY.enumeration(FORMAT).values.iter().find(|own| own.number == number) else {
        return Vec::new();
    };
    let found: Option<Vec<i128>> = match entry(device, "formats", format.word) {
        Some(text) => text.split(':').map(|hex| i128::from_str_radix(hex, 16).ok()).collect(),
        // Reports leave out the formats that have no features, and those that are newer than their tool.
        None if format.providers.is_empty() => device.words("formats").map(|_| vec![0; 3]),
        None => (offer(device).has_any(format.providers) == Some(false)).then(|| vec![0; 3]),
    };
    let Some(found) = found.filter(|own| own.len() == 3) else { return vec![Miss::UnstatedFormats] };
    // A tool that is older than the driver prints none of the later bits.
    let is_outdated = device.words("unstated_features").is_some_and(|words| !words.is_empty());
    let lacking_bits = (0..3).fold(0, |bits, at| bits | wanted[at] & !found[at]);
    if is_outdated && lacking_bits != 0 && lacking_bits.trailing_zeros() >= 31 {
        return vec![Miss::UnstatedFormats];
    }
    let lacking = (0..3).map(|at| (TILINGS[at], wanted[at] & !found[at])).filter(|(_, bits)| *bits != 0);
    let clauses = lacking.map(|(tiling, bits)| {
        format!("{tiling} {}", REGISTRY.enumeration(FORMAT_FEATURES).words(bits).join(" "))
    });
    let clauses = Vec::from_iter(clauses).join(" and ");
    Vec::from_iter(
        (!clauses.is_empty())
            .then(|| Miss::Other(format!("VK_FORMAT_{} lacks {clauses}", format.word.to_uppercase()))),
    )
}

fn has_family(wanted: &[(&'static Field, Datum)], device: &Facts) -> Option<bool> {
    let suits = |family: &String| {
        let numbers: Vec<&str> = family.split(['=', ':']).skip(1).collect();
        let misses = wanted.iter().map(|(field, wanted)| {
            let position = REGISTRY.get(QUEUE_FAMILY).fields.iter().position(|own| own.key == field.key)?;
            let found = Datum::Number(numbers.get(position)?.parse::<u64>().ok()?.into());
            let is_met = meets(field, &found, wanted);
            (is_met || !may_meet(field, &found, wanted, device)).then_some(!is_met)
        });
        any(misses).map(|misses| !misses)
    };
    any(device.words("queue_families")?.iter().map(suits))
}
