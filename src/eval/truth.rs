//! Kleene's three-valued logic, and the truth of a condition.

use super::verdict::{Finding, Outcome, Severity};
use crate::model::Subject;
use crate::profile::Condition;

/// Ordered so that AND is the minimum and OR the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Truth {
    False,
    Unknown,
    True,
}

impl Truth {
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

    /// Whether nothing among `findings` stands in the way.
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
    pub(super) fn meets(&self, condition: &Condition) -> Truth {
        match condition {
            Condition::Fact(named, constraint) => {
                let exact = self.reading(*named).map(|reading| constraint.holds(reading));
                exact.or_else(|| constraint.holds_within(self.range(*named)?)).into()
            }
            Condition::All(parts) => self.meets_all(parts),
            Condition::Any(parts) => Truth::any(parts.iter().map(|part| self.meets(part))),
            Condition::Not(inner) => !self.meets(inner),
        }
    }

    pub(super) fn meets_all(&self, conditions: &[Condition]) -> Truth {
        Truth::all(conditions.iter().map(|condition| self.meets(condition)))
    }
}
