//! The words of a finding: what was wanted, what was found, and how to learn what is unknown.

use super::truth::Truth;
use super::verdict::{Figures, Finding, FindingKind};
use crate::model::{FactRef, Fix, Level, Reading, Subject, Value, bytes};
use crate::profile::{Condition, Constraint, Notation, Rule};
use crate::text::Words;

/// The finding for a `rule` whose `condition` is not known to hold. Its `truth` is false or unknown.
pub(super) fn miss(
    rule: &Rule,
    condition: &Condition,
    subject: &Subject<'_>,
    truth: Truth,
    is_live: bool,
) -> Finding {
    let context = context_of(rule, subject);
    let message = reason(condition, subject, Notation::Profile) + &context;
    // The message is worded a second time without its counts and sizes, so that reports can group the devices whose
    // messages differ only in those.
    let mut values = Vec::new();
    let pattern = worded(condition, subject, Notation::Profile, Some(&mut values)) + &context;
    let (wanted, found) = match condition {
        Condition::Fact(named, constraint) => (constraint.to_string(), found(*named, constraint, subject)),
        _ => (condition.to_string(), all_found(condition, subject, Notation::Profile)),
    };
    let deciding_unknown =
        rule.when.iter().chain([condition]).find_map(|condition| unknown_fact(condition, subject));
    let is_host_fact = rule.level == Level::Host && rule.as_single_constraint().is_some();
    Finding {
        fix: deciding_unknown.filter(|_| truth == Truth::Unknown).map(|named| how_to_learn(named, is_live)),
        figures: Figures::new(pattern, values),
        kind: if is_host_fact { FindingKind::HostFact } else { FindingKind::Ordinary },
        ..Finding::new(rule.id.clone(), truth.outcome(), message).comparing(wanted, found)
    }
}

/// The end of a message, which gives the rule's `when`, and its id unless that is just the fact's name.
fn context_of(rule: &Rule, subject: &Subject<'_>) -> String {
    let mut context = match &rule.when {
        Some(when) if subject.meets(when) == Truth::True => format!(" where {when}"),
        _ => doubt_about(rule, subject, Notation::Profile),
    };
    if rule.as_single_constraint().is_none() {
        context += &format!(" (rule {})", rule.id);
    }
    context
}

/// The words that say that the rule may not apply, if its `when` is unknown.
fn doubt_about(rule: &Rule, subject: &Subject<'_>, notation: Notation) -> String {
    let unknown = rule.when.as_ref().filter(|when| subject.meets(when) != Truth::True);
    unknown.map(|when| format!(" if {}, which is unknown", when.written_in(notation))).unwrap_or_default()
}

/// Why the rule's `condition` does not hold, in plain notation and without the rule's id or a `when` that holds.
pub(crate) fn plain_reason(rule: &Rule, condition: &Condition, subject: &Subject<'_>) -> String {
    reason(condition, subject, Notation::Plain) + &doubt_about(rule, subject, Notation::Plain)
}

/// Whether the reason for a miss of `condition` leaves out its subject, as "does not provide SVM" does.
pub(crate) fn starts_with_verb(condition: &Condition, subject: &Subject<'_>) -> bool {
    match condition {
        Condition::Fact(named, constraint) => unmet_phrase(*named, constraint, subject).is_some(),
        Condition::All(parts) => deciding_parts(condition, parts, subject)
            .next()
            .is_some_and(|part| starts_with_verb(part, subject)),
        Condition::Any(_) | Condition::Not(_) => false,
    }
}

/// The `parts` of the condition `whole` that keep it from holding. If it is false, those are its false parts. If it is
/// unknown, they are all the parts that are not true.
fn deciding_parts<'c>(
    whole: &Condition,
    parts: &'c [Condition],
    subject: &Subject<'_>,
) -> impl Iterator<Item = &'c Condition> {
    let of_whole = subject.meets(whole);
    // `Truth` is ordered `False < Unknown < True`.
    parts.iter().filter(move |part| subject.meets(part) <= of_whole)
}

/// The fact's own words for being false, if it has some and is wanted to be true.
fn unmet_phrase(named: FactRef, constraint: &Constraint, subject: &Subject<'_>) -> Option<&'static str> {
    let is_false = matches!(subject.reading(named), Some(Reading::Known(Value::Bool(false))));
    named.fact.unmet.filter(|_| is_false && constraint.wants_true())
}

/// Why `condition` does not hold.
pub(super) fn reason(condition: &Condition, subject: &Subject<'_>, notation: Notation) -> String {
    worded(condition, subject, notation, None)
}

/// Words why `condition` does not hold. If `figures` is given, the counts and sizes that were found are put there, and
/// the text has a [`Figures::PLACE`] for each.
fn worded(
    condition: &Condition,
    subject: &Subject<'_>,
    notation: Notation,
    mut figures: Option<&mut Vec<Value>>,
) -> String {
    let mut reasons = |parts: &[Condition], separator: &str| {
        let deciding = deciding_parts(condition, parts, subject);
        deciding
            .map(|part| worded(part, subject, notation, figures.as_deref_mut()))
            .collect::<Vec<_>>()
            .join(separator)
    };
    match condition {
        Condition::Fact(named, constraint) => match (subject.reading(*named), figures) {
            (Some(Reading::Known(value)), Some(figures)) if value.magnitude().is_some() => {
                figures.push(value.clone());
                format!(
                    "{} is {}, needs {}",
                    name(*named, subject, notation),
                    Figures::PLACE,
                    constraint.in_words(notation)
                )
            }
            _ => fact_reason(*named, constraint, subject, notation),
        },
        Condition::All(parts) => reasons(parts, " and "),
        Condition::Any(parts) => format!("no alternative holds: [{}]", reasons(parts, "] or [")),
        Condition::Not(inner) => {
            format!("{}, needs {}", all_found(inner, subject, notation), condition.written_in(notation))
        }
    }
}

/// Why one fact misses its constraint, such as "memory is 8 GiB, needs >= 16 GiB".
fn fact_reason(named: FactRef, constraint: &Constraint, subject: &Subject<'_>, notation: Notation) -> String {
    if let Some(phrase) = unmet_phrase(named, constraint, subject) {
        return phrase.to_owned();
    }
    let name = name(named, subject, notation);
    match subject.reading(named) {
        Some(Reading::Known(Value::Set(words))) => {
            let unstated = subject.undecided(named, constraint.named_words());
            let mut missing = constraint.missing_words(&Words::of(words));
            missing.retain(|word| !unstated.contains(word));
            if !missing.is_empty() {
                return format!("{name} lacks {}", missing.join(" "));
            } else if !unstated.is_empty() {
                return format!("it is not stated whether {name} has {}", unstated.join(" "));
            }
        }
        Some(Reading::Known(Value::Size(size))) => {
            // Two sizes that are close could read "is 8.0 GiB, needs >= 8 GiB", so the exact bytes are added.
            if let Some(bound) = constraint.bound_close_to(*size) {
                return format!(
                    "{name} is {} ({size} bytes), needs {} ({bound} bytes)",
                    bytes::show(*size),
                    constraint.written_in(notation)
                );
            }
        }
        _ => {}
    }
    format!("{name} is {}, needs {}", found(named, constraint, subject), constraint.in_words(notation))
}

/// What a message calls a fact. A device's own is `memory`, and the host's is `host.memory`.
fn name(named: FactRef, subject: &Subject<'_>, notation: Notation) -> String {
    if named.table.level == subject.level() { named.fact.key.to_owned() } else { notation.name_of(named) }
}

/// The value that the subject has, in words.
fn found(named: FactRef, constraint: &Constraint, subject: &Subject<'_>) -> String {
    let inferred = subject.facts(named.table.level).is_some_and(|facts| facts.is_inferred(named.fact));
    match subject.reading(named) {
        None => subject.range(named).map_or("unknown".to_owned(), ToString::to_string),
        Some(Reading::Absent) => "absent".to_owned(),
        // A device has scores of extensions; only those in question matter.
        Some(Reading::Known(Value::Set(words))) => {
            let words = Words::of(words);
            let unstated = subject.undecided(named, constraint.named_words());
            let (with, without): (Vec<&str>, Vec<&str>) = constraint
                .named_words()
                .filter(|word| !unstated.contains(word))
                .partition(|word| words.has(word));
            let parts = [("with", with), ("without", without), ("perhaps with", unstated)]
                .into_iter()
                .filter(|(_, words)| !words.is_empty());
            parts.map(|(lead, words)| format!("{lead} {}", words.join(" "))).collect::<Vec<_>>().join(" and ")
        }
        Some(Reading::Known(value)) if inferred => format!("{value} (inferred)"),
        Some(Reading::Known(value)) => value.to_string(),
    }
}

/// The value of each fact that `condition` names, such as "vendor is AMD, memory is 8 GiB".
fn all_found(condition: &Condition, subject: &Subject<'_>, notation: Notation) -> String {
    let mut seen = std::collections::HashSet::new();
    let each = |(named, constraint)| {
        format!("{} is {}", name(named, subject, notation), found(named, constraint, subject))
    };
    let distinct = condition.leaves().into_iter().map(each).filter(|text| seen.insert(text.clone()));
    distinct.collect::<Vec<_>>().join(", ")
}

/// A fact whose being unknown leaves `condition` undecided.
pub(super) fn unknown_fact(condition: &Condition, subject: &Subject<'_>) -> Option<FactRef> {
    if subject.meets(condition) != Truth::Unknown {
        return None;
    }
    match condition {
        Condition::Fact(named, _) => Some(*named),
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().find_map(|part| unknown_fact(part, subject))
        }
        Condition::Not(inner) => unknown_fact(inner, subject),
    }
}

/// How to find out a fact that is unknown. `is_live` says that the machine was probed, and is no pasted report.
pub(super) fn how_to_learn(named: FactRef, is_live: bool) -> Fix {
    let key = named.fact.key;
    match (named.fact.supplied_by(), is_live) {
        (Some(command), true) => {
            format!("The driver gave no usable answer for {key}. See what `{command}` says.")
        }
        (None, true) => {
            format!("The machine gave no usable answer for {key}. `gpugate snapshot` shows what it gave.")
        }
        (Some(command), false) => {
            format!("The output of `{command}` or `gpugate snapshot` on that machine would supply {key}.")
        }
        (None, false) => format!("The output of `gpugate snapshot` on that machine would supply {key}."),
    }
    .into()
}
