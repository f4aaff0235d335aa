//! Counts the values that the devices of one model in one machine have of an aspect, so that their order does not matter.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::column::{Code, Column, UNKNOWN};

/// Each known value, with how many devices have it: seven with a link width of 16, and one with 4.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct ValueCounts(BTreeMap<Code, usize>);

impl ValueCounts {
    /// Counts one more device, unless its value is unknown.
    pub fn add(&mut self, value: Code) {
        if value != UNKNOWN {
            *self.0.entry(value).or_default() += 1;
        }
    }

    /// Whether no device's value is known.
    pub fn is_unknown(&self) -> bool {
        self.0.is_empty()
    }

    /// The value, if all the devices that have one agree.
    pub fn only_value(&self) -> Option<Code> {
        self.0.keys().next().copied().filter(|_| self.0.len() == 1)
    }

    /// Prepares the counts for the vote on what is usual. If all devices agree, their number is set to 1, so that
    /// machines with more or fewer of them vote alike. A missing GPU is then one difference, and not one
    /// in every fact.
    pub fn into_vote(mut self) -> Self {
        if let Some(value) = self.only_value() {
            self.0.insert(value, 1);
        }
        self
    }

    pub fn values(&self) -> impl Iterator<Item = Code> {
        self.0.keys().copied()
    }

    /// The fully known values that more devices have here than in `other`.
    pub fn surplus(&self, other: &Self, column: &Column) -> Vec<Code> {
        let is_more = |value: &Code| other.0.get(value).is_none_or(|count| *count < self.0[value]);
        self.values().filter(|value| is_more(value) && !column.has_gaps(*value)).collect()
    }

    pub fn has(&self, value: Code) -> bool {
        self.0.contains_key(&value)
    }

    /// Whether more than half of the devices have the value.
    pub fn has_mostly(&self, value: Code) -> bool {
        self.0.get(&value).is_some_and(|count| count * 2 > self.0.values().sum())
    }

    /// Writes the one value, or else each with its count and the commonest first: `7 x 16, 1 x 4`.
    pub fn show(&self, column: &Column) -> String {
        if self.0.len() < 2 {
            return column.show(self.only_value().unwrap_or(UNKNOWN));
        }
        let mut counts: Vec<_> = self.0.iter().collect();
        counts.sort_by_key(|(_, count)| Reverse(**count));
        let parts: Vec<_> =
            counts.iter().map(|(code, count)| format!("{count} x {}", column.show(**code))).collect();
        parts.join(", ")
    }
}
