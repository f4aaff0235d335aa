//! Parses the values that all of nvidia-smi's forms write alike, and records them as facts.

use super::{health, models};
use crate::backend::cuda::health::keep_worst;
use crate::model::{Fact, Facts, Kind, Reading, Value, identity};
use crate::paste::values;

/// Whether the driver may have MIG, which came with branch 450. Older drivers have no field for it.
pub(super) fn may_have_mig(platform: &Facts) -> bool {
    platform.version("driver_version").is_none_or(|version| version.part(0) >= 450)
}

/// Whether a GPU's MIG mode is unknown, and its model does not rule MIG out. In MIG mode a GPU may have no instance,
/// and then offers programs no device at all.
pub(super) fn may_offer_nothing(gpu: &Facts) -> bool {
    let lacks_mig = |name: &str| {
        let capability = models::compute_capability(name).map(|capability| capability.major_minor());
        name.contains("GeForce") || matches!(capability, Some((..=7, _) | (8, 1..)))
    };
    gpu.is_unknown("mig") && !gpu.text("name").is_some_and(lacks_mig)
}

/// Records `text`, which must not be cut, as the value of `fact`. A known value stays, unless the new one is a fault.
pub(super) fn record(facts: &mut Facts, fact: &'static Fact, text: &str) {
    let reading = if is_not_applicable(text) {
        meaning_of_not_applicable(facts, fact)
    } else {
        parse_value(fact, text).map(Reading::Known)
    };
    if let Some(reading) = reading {
        keep_worst(facts, fact, reading);
    }
}

/// Like [`record`], for the fact with this key.
pub(super) fn record_key(facts: &mut Facts, key: &str, text: &str) {
    record(facts, facts.table().row(key), text);
}

fn is_not_applicable(text: &str) -> bool {
    let text = text.trim_start_matches('[');
    text.starts_with("N/A") || text.starts_with("Not Supported")
}

/// Says what `N/A` means for `fact`, if that is certain. It stands both for what a GPU lacks and for what a
/// virtual or integrated one does not report.
fn meaning_of_not_applicable(facts: &Facts, fact: &Fact) -> Option<Reading> {
    match fact.key {
        "mig" => Some(Value::Bool(false).into()),
        "ecc" if facts.text("name")?.contains("GeForce") => Some(Value::Bool(false).into()),
        "uncorrected_errors" if facts.flag("ecc") == Some(false) => Some(Reading::Absent),
        "driver_model" | "persistence" => Some(Reading::Absent),
        _ => None,
    }
}

/// Parses any value but `N/A`. An error in its place, such as `[Unknown Error]`, gives `None`.
fn parse_value(fact: &Fact, text: &str) -> Option<Value> {
    match fact.key {
        "name" => {
            let is_error = text.is_empty()
                || text.starts_with('[')
                || matches!(text, "ERR!" | "Unknown Error" | "GPU is lost");
            (!is_error).then(|| Value::text(text))
        }
        "uuid" => uuid(text).map(Value::verbatim),
        "pci_address" => identity::parse_pci_address(text.split(' ').next()?).map(Value::verbatim),
        "recovery_action" => health::recovery_action(text).map(Value::text),
        "vbios_version" => health::vbios_version(text).map(Value::verbatim),
        key if key.ends_with("_slowdown") || key == "sw_power_cap" => health::slowdown(text).map(Value::Bool),
        _ if fact.kind == Kind::Text => choice(fact, text).map(Value::text),
        _ if fact.kind == Kind::Size => values::size(text, None).map(Value::Size),
        _ => values::plain(fact, &[], text),
    }
}

/// Parses `GPU-...` or `MIG-...`. A UUID that was blanked before posting gives `None`, since it would make all
/// GPUs one.
fn uuid(text: &str) -> Option<String> {
    let (kind, digits) = text.split(' ').next()?.split_at_checked(4)?;
    let hex = digits.replace('-', "");
    if !matches!(kind, "GPU-" | "MIG-") || hex.len() != 32 {
        return None;
    }
    let bytes = u128::from_str_radix(&hex, 16).ok()?.to_be_bytes();
    Some(format!("{kind}{}", identity::uuid(&bytes)?))
}

/// Finds the longest of the fact's choices that `text` starts with, whatever its case and spacing.
pub(super) fn choice(fact: &Fact, text: &str) -> Option<&'static str> {
    // nvidia-smi's own names for some choices, in lower case and with letters only.
    const SPELLINGS: [(&str, &str); 13] = [
        ("eprocess", "exclusive_process"),
        ("ethread", "exclusive_thread"),
        ("nvidiavirtualapplications", "vapps"),
        ("nvidiavirtualpc", "vpc"),
        ("nvidiavirtualcomputeserver", "vcs"),
        ("nvidiartxvirtualworkstation", "vws"),
        ("nvidiavgpuforcompute", "vcs"),
        ("nvidiartxvirtualgamedev", "vgamedev"),
        ("nvidiadeeplearningaccelerator", "dla"),
        ("nvidiadla", "dla"),
        ("nvidianpu", "npu"),
        ("nvidiacloudgaming", "cloudgaming"),
        ("nvidiavgaming", "cloudgaming"),
    ];
    let letters: String = text.chars().filter(char::is_ascii_alphabetic).take(40).collect();
    let letters = letters.to_ascii_lowercase();
    // `Unknown Error` is no value, though it starts with the brand `unknown`.
    if letters == "unknownerror" {
        return None;
    }
    let own_spellings = fact.choices.iter().map(|word| (*word, *word));
    let other_spellings = SPELLINGS.into_iter().filter(|(_, word)| fact.choices.contains(word));
    own_spellings
        .chain(other_spellings)
        .filter(|(spelling, _)| letters.starts_with(&spelling.replace('_', "")))
        .max_by_key(|(spelling, _)| spelling.len())
        .map(|(_, word)| word)
}

/// Records the sum of the volatile counters of uncorrected errors. If none is a number, that counts as `N/A`.
pub(super) fn record_uncorrected<'a>(facts: &mut Facts, counters: impl Iterator<Item = &'a str>) {
    match counters.filter_map(values::number).reduce(u64::saturating_add) {
        Some(sum) => facts.set_if_unknown("uncorrected_errors", Value::Integer(sum)),
        None => record_key(facts, "uncorrected_errors", "N/A"),
    }
}

/// Whether a process of this type, such as `C+G`, has a compute context.
pub(super) fn computes(process_type: &str) -> bool {
    process_type.contains('C')
}

/// Whether the command that `before` ends with has `-i`, so that its output leaves GPUs out.
pub(super) fn selects_gpus(before: &str) -> bool {
    // Room for a long list of columns, or the date and border above a table.
    const REACH: usize = 600;
    let near = &before[before.char_indices().nth_back(REACH).map_or(0, |(at, _)| at)..];
    let picking = regex!(r"^(?:\.exe)?(?: -[^ \n]+)* (?:-i|--id)[= ]");
    near.rsplit_once("nvidia-smi").is_some_and(|(_, options)| picking.is_match(options))
}
