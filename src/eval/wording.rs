//! The words of a finding: what was wanted, what was found, and how to learn what is unknown.

use super::truth::Truth;
use super::verdict::{Figures, Finding};
use crate::model::{FactRef, Fix, Reading, Subject, Value, bytes};
use crate::profile::{Condition, Constraint, Rule};
use crate::text::Words;

/// For a rule whose `truth` is false or unknown.
pub(super) fn miss(
    rule: &Rule,
    require: &Condition,
    subject: &Subject<'_>,
    truth: Truth,
    live: bool,
) -> Finding {
    let mut tail = String::new();
    if let Some(when) = &rule.when {
        tail += &match subject.meets(when) {
            Truth::True => format!(" where {when}"),
            _ => format!(" if {when}, which is unknown"),
        };
    }
    let (wanted, found) = match require {
        Condition::Fact(named, constraint) => (constraint.to_string(), found(*named, constraint, subject)),
        _ => (require.to_string(), all_found(require, subject)),
    };
    if rule.as_entry().is_none() {
        tail += &format!(" (rule {})", rule.id);
    }
    let (message, mut values) = (reason(require, subject) + &tail, Vec::new());
    let pattern = worded(require, subject, &mut Some(&mut values)) + &tail;
    let undecided = rule.when.iter().chain([require]).find_map(|condition| unknown_fact(condition, subject));
    let fix = undecided.filter(|_| truth == Truth::Unknown).map(|named| how_to_learn(named, live));
    Finding {
        wanted: Some(wanted),
        found: Some(found),
        fix,
        figures: Figures::new(pattern, values),
        ..Finding::new(rule.id.clone(), truth.outcome(), message)
    }
}

/// Why `condition` does not hold.
pub(super) fn reason(condition: &Condition, subject: &Subject<'_>) -> String {
    worded(condition, subject, &mut None)
}

/// With `figures`, the counts and sizes that were found go there, and the text has a place for each.
fn worded(condition: &Condition, subject: &Subject<'_>, figures: &mut Option<&mut Vec<Value>>) -> String {
    let mut reasons = |parts: &[Condition], separator: &str| {
        let own = subject.meets(condition);
        let deciding = parts.iter().filter(|part| subject.meets(part) <= own);
        deciding.map(|part| worded(part, subject, figures)).collect::<Vec<_>>().join(separator)
    };
    match condition {
        Condition::Fact(named, constraint) => match (subject.reading(*named), figures) {
            (Some(Reading::Known(value)), Some(figures)) if value.magnitude().is_some() => {
                figures.push(value.clone());
                format!("{} is {}, needs {}", name(*named, subject), Figures::PLACE, constraint.in_words())
            }
            _ => fact_reason(*named, constraint, subject),
        },
        Condition::All(parts) => reasons(parts, " and "),
        Condition::Any(parts) => format!("no alternative holds: [{}]", reasons(parts, "] or [")),
        Condition::Not(inner) => format!("{}, needs not ({inner})", all_found(inner, subject)),
    }
}

fn fact_reason(named: FactRef, constraint: &Constraint, subject: &Subject<'_>) -> String {
    let name = name(named, subject);
    match (subject.reading(named), named.fact.unmet) {
        (Some(Reading::Known(Value::Bool(false))), Some(unmet)) if constraint.wants_true() => {
            return unmet.to_owned();
        }
        (Some(Reading::Known(Value::Set(words))), _) => {
            let open = subject.undecided(named, constraint.named_words());
            let mut missing = constraint.missing_words(&Words::of(words));
            missing.retain(|word| !open.contains(word));
            if !missing.is_empty() {
                return format!("{name} lacks {}", missing.join(" "));
            } else if !open.is_empty() {
                return format!("it is not stated whether {name} has {}", open.join(" "));
            }
        }
        (Some(Reading::Known(Value::Size(size))), _) => {
            if let Some(bound) = constraint.size_near(*size) {
                return format!(
                    "{name} is {} ({size} bytes), needs {constraint} ({bound} bytes)",
                    bytes::show(*size)
                );
            }
        }
        _ => {}
    }
    format!("{name} is {}, needs {}", found(named, constraint, subject), constraint.in_words())
}

/// Short for the subject's own facts: `memory`, but `host.memory`.
fn name(named: FactRef, subject: &Subject<'_>) -> String {
    if named.table.level == subject.level() { named.fact.key.to_owned() } else { named.local_path() }
}

fn found(named: FactRef, constraint: &Constraint, subject: &Subject<'_>) -> String {
    let inferred = subject.facts(named.table.level).is_some_and(|facts| facts.is_inferred(named.fact));
    match subject.reading(named) {
        None => subject.range(named).map_or("unknown".to_owned(), ToString::to_string),
        Some(Reading::Absent) => "absent".to_owned(),
        // A device has scores of extensions; only those in question matter.
        Some(Reading::Known(Value::Set(words))) => {
            let words = Words::of(words);
            let open = subject.undecided(named, constraint.named_words());
            let (with, without): (Vec<&str>, Vec<&str>) = constraint
                .named_words()
                .filter(|word| !open.contains(word))
                .partition(|word| words.has(word));
            let parts = [("with", with), ("without", without), ("perhaps with", open)]
                .into_iter()
                .filter(|(_, words)| !words.is_empty());
            parts.map(|(lead, words)| format!("{lead} {}", words.join(" "))).collect::<Vec<_>>().join(" and ")
        }
        Some(Reading::Known(value)) if inferred => format!("{value} (inferred)"),
        Some(Reading::Known(value)) => value.to_string(),
    }
}

fn all_found(condition: &Condition, subject: &Subject<'_>) -> String {
    let mut seen = std::collections::HashSet::new();
    let each =
        |(named, constraint)| format!("{} is {}", name(named, subject), found(named, constraint, subject));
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

pub(super) fn how_to_learn(named: FactRef, live: bool) -> Fix {
    let key = named.fact.key;
    match (named.fact.supplied_by(), live) {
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
