//! Tables of facts, and what is known of them for one host, platform or device.

use std::fmt;

use super::fact::{Fact, Level};
use super::range::ValueRange;
use super::value::Value;
use super::version::Version;

/// The facts of one scope.
pub(crate) struct Table {
    /// `host`, `BACKEND.platform` or `BACKEND.device`.
    pub scope: &'static str,
    pub level: Level,
    pub facts: &'static [Fact],
    /// Fills in the facts that follow from others.
    pub derive: fn(&mut Facts),
}

impl Table {
    #[inline]
    pub fn find(&self, key: &str) -> Option<&'static Fact> {
        self.facts.iter().find(|fact| fact.key == key)
    }

    /// The row for a key that the source code names.
    ///
    /// # Panics
    /// If there is none, which is a bug: keys from outside go through [`Self::find`].
    #[inline]
    pub fn row(&self, key: &str) -> &'static Fact {
        self.find(key).unwrap_or_else(|| panic!("no fact {}.{key}", self.scope))
    }

    /// `SCOPE.KEY`.
    pub fn path(&self, fact: &Fact) -> String {
        format!("{}.{}", self.scope, fact.key)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scope)
    }
}

/// A fact, and whose it is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FactRef {
    pub table: &'static Table,
    pub fact: &'static Fact,
}

impl FactRef {
    /// For a key that the source code names.
    pub fn new(table: &'static Table, key: &str) -> Self {
        Self { table, fact: table.row(key) }
    }

    /// `SCOPE.KEY`.
    pub fn path(self) -> String {
        self.table.path(self.fact)
    }

    /// `device.memory`, as a condition writes it.
    pub fn local_path(self) -> String {
        format!("{}.{}", self.table.level.name(), self.fact.key)
    }
}

/// A fact that has been found out. One that has not is `None` beside this type: no failed query
/// ever becomes `false` or zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reading {
    Known(Value),
    /// Certainly not there, such as glibc on Windows.
    Absent,
}

impl From<Value> for Reading {
    fn from(value: Value) -> Self {
        Self::Known(value)
    }
}

/// The readings of one table, in the table's order.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    table: &'static Table,
    readings: Vec<(&'static Fact, Reading)>,
    /// Apart, so that the facts of a probe are small to move.
    unstated: Option<Box<Unstated>>,
}

/// What a report only implies.
#[derive(Clone, Debug, Default)]
struct Unstated {
    /// Facts that were looked up from a model name.
    inferred: Vec<&'static Fact>,
    /// What is known of facts that have no reading.
    ranges: Vec<(&'static Fact, ValueRange)>,
}

impl Facts {
    pub fn new(table: &'static Table) -> Self {
        Self { table, readings: Vec::new(), unstated: None }
    }

    pub fn table(&self) -> &'static Table {
        self.table
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static Fact, &Reading)> {
        self.readings.iter().map(|(fact, reading)| (*fact, reading))
    }

    pub fn is_empty(&self) -> bool {
        self.readings.is_empty() && self.ranges().next().is_none()
    }

    /// `None` when the fact is unknown.
    pub fn reading(&self, fact: &Fact) -> Option<&Reading> {
        self.position(fact).ok().map(|index| &self.readings[index].1)
    }

    #[inline]
    pub fn insert(&mut self, fact: &'static Fact, reading: impl Into<Reading>) {
        let reading = reading.into();
        if let Reading::Known(value) = &reading {
            debug_assert_eq!(value.kind(), fact.kind, "{}", fact.key);
        }
        match self.readings.last() {
            Some((last, _)) if std::ptr::from_ref(*last) >= fact => self.insert_earlier(fact, reading),
            _ => self.readings.push((fact, reading)),
        }
    }

    fn insert_earlier(&mut self, fact: &'static Fact, reading: Reading) {
        match self.position(fact) {
            Ok(index) => self.readings[index].1 = reading,
            Err(index) => self.readings.insert(index, (fact, reading)),
        }
    }

    #[inline]
    pub fn set(&mut self, key: &str, reading: impl Into<Reading>) {
        self.insert(self.table.row(key), reading);
    }

    #[inline]
    pub fn set_if_unknown(&mut self, key: &str, reading: impl Into<Reading>) {
        if self.is_unknown(key) {
            self.set(key, reading);
        }
    }

    /// Makes the fact unknown.
    pub fn remove(&mut self, key: &str) {
        self.readings.retain(|(fact, _)| fact.key != key);
        if let Some(Unstated { inferred, ranges }) = self.unstated.as_deref_mut() {
            inferred.retain(|fact| fact.key != key);
            ranges.retain(|(fact, _)| fact.key != key);
        }
    }

    /// For a fact that has no reading.
    pub fn range(&self, fact: &Fact) -> Option<&ValueRange> {
        self.ranges().find(|(own, _)| *own == fact).map(|(_, range)| range)
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&'static Fact, &ValueRange)> {
        let all = self.unstated.iter().flat_map(|unstated| &unstated.ranges);
        all.filter(|(fact, _)| self.reading(fact).is_none()).map(|(fact, range)| (*fact, range))
    }

    pub fn set_range(&mut self, key: &str, range: ValueRange) {
        let fact = self.table.row(key);
        let ranges = &mut self.unstated.get_or_insert_default().ranges;
        ranges.retain(|(own, _)| *own != fact);
        ranges.push((fact, range));
        ranges.sort_by_key(|(fact, _)| std::ptr::from_ref(*fact));
    }

    pub fn mark_inferred(&mut self, fact: &'static Fact) {
        if !self.is_inferred(fact) {
            self.unstated.get_or_insert_default().inferred.push(fact);
        }
    }

    pub fn is_inferred(&self, fact: &Fact) -> bool {
        self.inferred().contains(&fact)
    }

    pub fn inferred(&self) -> &[&'static Fact] {
        self.unstated.as_ref().map_or(&[], |unstated| &unstated.inferred)
    }

    /// Fills in the facts that follow from others.
    pub fn derive(&mut self) {
        (self.table.derive)(self);
    }

    #[inline]
    pub fn is_unknown(&self, key: &str) -> bool {
        self.by_key(key).is_none()
    }

    #[inline]
    pub fn value(&self, key: &str) -> Option<&Value> {
        match self.by_key(key)? {
            Reading::Known(value) => Some(value),
            Reading::Absent => None,
        }
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.value(key)? {
            Value::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// An integer or a size.
    #[inline]
    pub fn number(&self, key: &str) -> Option<u64> {
        match self.value(key)? {
            Value::Integer(number) | Value::Size(number) => Some(*number),
            _ => None,
        }
    }

    #[inline]
    pub fn version(&self, key: &str) -> Option<&Version> {
        match self.value(key)? {
            Value::Version(version) => Some(version),
            _ => None,
        }
    }

    #[inline]
    pub fn text(&self, key: &str) -> Option<&str> {
        match self.value(key)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn words(&self, key: &str) -> Option<&[String]> {
        match self.value(key)? {
            Value::Set(words) => Some(words),
            _ => None,
        }
    }

    /// Whether a set holds `word`, if the set is known.
    pub fn has(&self, key: &str, word: &str) -> Option<bool> {
        Some(self.words(key)?.iter().any(|own| own == word))
    }

    #[inline]
    fn by_key(&self, key: &str) -> Option<&Reading> {
        self.readings.iter().find(|(fact, _)| fact.key == key).map(|(_, reading)| reading)
    }

    /// A table is one array, so the order of its rows is the order of their addresses.
    fn position(&self, fact: &Fact) -> Result<usize, usize> {
        let address = std::ptr::from_ref(fact);
        match self.readings.last() {
            Some((last, _)) if std::ptr::from_ref(*last) < address => Err(self.readings.len()),
            _ => self.readings.binary_search_by_key(&address, |(fact, _)| std::ptr::from_ref(*fact)),
        }
    }
}

impl PartialEq for Facts {
    fn eq(&self, other: &Self) -> bool {
        self.readings == other.readings
            && self.inferred() == other.inferred()
            && self.ranges().eq(other.ranges())
    }
}
