//! Kleene's three-valued logic, and the truth of a condition.

use super::verdict::{Finding, Outcome, Severity};
use crate::model::{FactRef, Reading, Subject, Value};
use crate::profile::{Condition, Constraint, Rule};

/// Whether something holds. The values are ordered so that AND is the minimum and OR the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    False,
    Unknown,
    True,
}

impl Truth {
    pub fn and(self, other: Self) -> Self {
        self.min(other)
    }

    pub fn or(self, other: Self) -> Self {
        self.max(other)
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().min().unwrap_or(Self::True)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().max().unwrap_or(Self::False)
    }

    pub fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::True,
            Outcome::Unknown => Self::Unknown,
            Outcome::Fail | Outcome::Skipped => Self::False,
        }
    }

    /// Whether `findings` allow a pass. Warnings and notes always do.
    pub fn of_findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let errors = findings.into_iter().filter(|finding| finding.severity == Severity::Error);
        Self::all(errors.map(|finding| Self::of(finding.outcome)))
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::False => Outcome::Fail,
            Self::Unknown => Outcome::Unknown,
            Self::True => Outcome::Pass,
        }
    }
}

impl From<Option<bool>> for Truth {
    fn from(known: Option<bool>) -> Self {
        known.map_or(Self::Unknown, |holds| if holds { Self::True } else { Self::False })
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
            Self::True => Self::False,
        }
    }
}

impl Subject<'_> {
    /// Whether it meets the rule's `when`, if there is one.
    pub(super) fn falls_under(&self, rule: &Rule) -> Truth {
        rule.when.as_ref().map_or(Truth::True, |when| self.meets(when))
    }

    pub(super) fn meets(&self, condition: &Condition) -> Truth {
        match condition {
            Condition::Fact(named, constraint) => self.holds(*named, constraint).into(),
            Condition::All(parts) => self.meets_all(parts),
            Condition::Any(parts) => Truth::any(parts.iter().map(|part| self.meets(part))),
            Condition::Not(inner) => !self.meets(inner),
        }
    }

    /// Whether a fact meets a constraint. Returns `None` if that cannot be told.
    fn holds(&self, named: FactRef, constraint: &Constraint) -> Option<bool> {
        let Some(reading) = self.reading(named) else { return constraint.holds_within(self.range(named)?) };
        let holds = constraint.holds(reading);
        let Reading::Known(Value::Set(words)) = reading else { return Some(holds) };
        let unstated = self.undecided(named, constraint.named_words());
        if unstated.is_empty() {
            return Some(holds);
        }
        // The set may have any of the unstated words. At best it has just the wanted ones, and at worst just the
        // forbidden ones. The answer is known only if it is the same in both cases.
        let (forbidden, wanted): (Vec<&str>, _) =
            unstated.into_iter().partition(|word| constraint.forbids(word));
        let holds_with = |more: Vec<&str>| {
            constraint.holds(&Value::set(words.iter().map(String::as_str).chain(more)).into())
        };
        (holds_with(wanted) == holds && holds_with(forbidden) == holds).then_some(holds)
    }

    pub(super) fn meets_all(&self, conditions: &[Condition]) -> Truth {
        Truth::all(conditions.iter().map(|condition| self.meets(condition)))
    }
}
