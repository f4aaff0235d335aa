//! What the devices of one model in one machine have of an aspect, in any order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::codes::Code;
use super::column::{Column, UNKNOWN};

/// Each known value, with how many devices have it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Form(BTreeMap<Code, usize>);

impl Form {
    pub fn add(&mut self, value: Code) {
        if value != UNKNOWN {
            *self.0.entry(value).or_default() += 1;
        }
    }

    pub fn is_unknown(&self) -> bool {
        self.0.is_empty()
    }

    /// The value, if all its devices agree.
    pub fn only(&self) -> Option<Code> {
        self.0.keys().next().copied().filter(|_| self.0.len() == 1)
    }

    /// The same for any number of devices that agree: a missing GPU is one difference, not one in every fact.
    pub fn into_vote(mut self) -> Self {
        if self.0.len() == 1 {
            self.0.values_mut().for_each(|count| *count = 1);
        }
        self
    }

    pub fn values(&self) -> impl Iterator<Item = Code> {
        self.0.keys().copied()
    }

    /// The values that more of its devices have than of `other`'s.
    pub fn surplus(&self, other: &Self, column: &Column) -> Vec<Code> {
        let is_more = |value: &Code| other.0.get(value).is_none_or(|count| *count < self.0[value]);
        self.values().filter(|value| is_more(value) && !column.has_gaps(*value)).collect()
    }

    pub fn has(&self, value: Code) -> bool {
        self.0.contains_key(&value)
    }

    /// Whether more than half of its devices have the value.
    pub fn has_mostly(&self, value: Code) -> bool {
        self.0.get(&value).is_some_and(|count| count * 2 > self.0.values().sum())
    }

    pub fn show(&self, column: &Column) -> String {
        if self.0.len() < 2 {
            return column.show(self.only().unwrap_or(UNKNOWN));
        }
        let mut counts = Vec::from_iter(&self.0);
        counts.sort_by_key(|(_, count)| Reverse(**count));
        Vec::from_iter(counts.iter().map(|(code, count)| format!("{count} x {}", column.show(**code))))
            .join(", ")
    }
}
