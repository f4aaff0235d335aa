//! A constraint on a fact of which only a range is known. `None` is undecided.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::constraint::{Bound, Comparison, Constraint, Operator, Test};
use crate::model::{Value, ValueRange};

impl Constraint {
    /// Decided only if every value of the range fares alike.
    pub fn holds_within(&self, range: &ValueRange) -> Option<bool> {
        let passes = |test: &Test| match test {
            Test::Compare(each) => all(each.iter().map(|comparison| comparison.passes_within(range))),
            _ => None,
        };
        let none_passes = |tests: &[Test]| all(tests.iter().map(|test| passes(test).map(|passes| !passes)));
        all([
            self.is.as_ref().map_or(Some(true), passes),
            none_passes(&self.one_of).map(|none| !none || self.one_of.is_empty()),
            none_passes(&self.none_of),
        ])
    }
}

fn all(parts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    // The least of false, undecided and true.
    let rank = |part: &Option<bool>| part.map_or(1, |holds| 2 * u8::from(holds));
    parts.into_iter().min_by_key(rank).unwrap_or(Some(true))
}

impl Comparison {
    fn passes_within(&self, range: &ValueRange) -> Option<bool> {
        let lowest = self.order(&range.least)?;
        let highest = range.most.as_ref().map_or(Some(Greater), |most| self.order(most))?;
        let possible = [Less, Equal, Greater].into_iter().filter(|order| (lowest..=highest).contains(order));
        let mut answers = possible.map(|order| Operator::accepts(self.operator, order));
        answers.next().filter(|first| answers.all(|other| other == *first))
    }

    /// Every version of a series is equal to it.
    fn order(&self, value: &Value) -> Option<Ordering> {
        match (value, &self.bound) {
            (Value::Integer(found) | Value::Size(found), Bound::Number(bound)) => Some(found.cmp(bound)),
            (Value::Version(found), Bound::Series(series)) if found.starts_with(series) => Some(Equal),
            (Value::Version(found), Bound::Version(bound) | Bound::Series(bound)) => Some(found.cmp(bound)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{HOST, Reading, Version};

    #[test]
    fn a_range_decides_only_what_holds_for_all_of_it() {
        let version = |text: &str| Value::Version(Version::parse(text).unwrap());
        for (text, most, expected) in [
            (">= 12.4", None, Some(true)),
            ("> 12.4", None, None),
            (">= 12.8", None, None),
            ("< 12.4", None, Some(false)),
            ("<= 12.4", None, None),
            ("= 12.4", None, None),
            ("!= 12.2", None, Some(true)),
            ("12.x", None, None),
            ("11.x", None, Some(false)),
            (">= 12.0, < 13", None, None),
            (">= 12.8", Some("12.6"), Some(false)),
            ("12.x", Some("12.6"), Some(true)),
            ("!= 12.5", Some("12.6"), None),
            ("= 12.4", Some("12.4"), Some(true)),
        ] {
            let constraint = Constraint::parse(HOST.row("kernel"), text).unwrap();
            let range = ValueRange { least: version("12.4"), most: most.map(version) };
            assert_eq!(constraint.holds_within(&range), expected, "{text} up to {most:?}");
            assert!(expected.is_none_or(|holds| constraint.holds(&Reading::Known(version("12.4"))) == holds));
        }
    }
}
