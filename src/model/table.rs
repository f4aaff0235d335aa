//! A [`Table`] lists the facts that a host, platform or device can have, and [`Facts`] holds what
//! is known of them.
//!
//! A fact is a named, typed property, such as `cuda.device.memory`. A platform is one driver of a
//! backend, with its devices.

use std::fmt;

use super::fact::{Fact, Level};
use super::value::{Value, ValueRange};
use super::version::Version;

/// The facts of the host, of one backend's platforms, or of its devices. Each [`Fact`] is a row.
pub(crate) struct Table {
    /// What its facts' names start with: `host`, `BACKEND.platform` or `BACKEND.device`.
    pub scope: &'static str,
    pub level: Level,
    pub facts: &'static [Fact],
    /// Fills in the facts that follow from others.
    pub derive: fn(&mut Facts),
}

impl Table {
    /// The row for `key`, if there is one. Use this for keys from input, such as a profile.
    #[inline]
    pub fn find(&self, key: &str) -> Option<&'static Fact> {
        self.facts.iter().find(|fact| fact.key == key)
    }

    /// The row for a key that is written in gpugate's own source code.
    ///
    /// # Panics
    /// If there is none, which is a bug: keys from input go through [`Self::find`].
    #[inline]
    pub fn row(&self, key: &str) -> &'static Fact {
        self.find(key).unwrap_or_else(|| panic!("no fact {}.{key}", self.scope))
    }

    /// The full name of a fact, such as `cuda.device.memory`.
    pub fn path(&self, fact: &Fact) -> String {
        format!("{}.{}", self.scope, fact.key)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scope)
    }
}

/// A fact, with the table that it is a row of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FactRef {
    pub table: &'static Table,
    pub fact: &'static Fact,
}

impl FactRef {
    /// Refers to a fact that the source code names. It panics as [`Table::row`] does.
    pub fn new(table: &'static Table, key: &str) -> Self {
        Self { table, fact: table.row(key) }
    }

    /// The full name of the fact, such as `cuda.device.memory`.
    pub fn path(self) -> String {
        self.table.path(self.fact)
    }

    /// The name of the fact without its backend, as a condition writes it: `device.memory`.
    pub fn local_path(self) -> String {
        format!("{}.{}", self.table.level.name(), self.fact.key)
    }
}

/// What has been found out about a fact.
/// An unknown fact has no reading, so no failed query ever becomes `false` or zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reading {
    Known(Value),
    /// The thing is certainly not there, such as glibc on Windows.
    Absent,
}

impl From<Value> for Reading {
    fn from(value: Value) -> Self {
        Self::Known(value)
    }
}

/// What is known of the facts of one table, for one host, platform or device.
///
/// The getters that take a key return `None` if the fact is unknown, absent, of another kind or not in the table.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    table: &'static Table,
    /// The facts that have a reading, in the table's order.
    readings: Vec<(&'static Fact, Reading)>,
    /// What is only implied. That is usually nothing, so it is boxed to keep `Facts` small.
    unstated: Option<Box<Unstated>>,
}

/// What a driver or a pasted report implies without stating it.
#[derive(Clone, Debug, Default)]
struct Unstated {
    /// The facts whose readings were deduced, for example from the name of a GPU's model.
    inferred: Vec<&'static Fact>,
    /// The bounds of facts whose exact values are unknown. A reading overrides a fact's bounds.
    ranges: Vec<(&'static Fact, ValueRange)>,
}

impl Facts {
    pub fn new(table: &'static Table) -> Self {
        Self { table, readings: Vec::new(), unstated: None }
    }

    pub fn table(&self) -> &'static Table {
        self.table
    }

    /// The facts that have a reading, in the table's order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Fact, &Reading)> {
        self.readings.iter().map(|(fact, reading)| (*fact, reading))
    }

    /// Whether nothing at all is known.
    pub fn is_empty(&self) -> bool {
        self.readings.is_empty() && self.ranges().next().is_none()
    }

    /// The reading of `fact`, or `None` if it is unknown.
    pub fn reading(&self, fact: &Fact) -> Option<&Reading> {
        self.position(fact).ok().map(|index| &self.readings[index].1)
    }

    /// Gives `fact`, which must be a row of this table, a reading in place of any that it had.
    #[inline]
    pub fn insert(&mut self, fact: &'static Fact, reading: impl Into<Reading>) {
        let reading = reading.into();
        if let Reading::Known(value) = &reading {
            debug_assert_eq!(value.kind(), fact.kind, "{}", fact.key);
        }
        // Readings usually come in the table's order, which is that of the rows' addresses, and then need no search.
        match self.readings.last() {
            Some((last, _)) if std::ptr::from_ref(*last) >= fact => self.insert_earlier(fact, reading),
            _ => self.readings.push((fact, reading)),
        }
    }

    /// Inserts or replaces a reading that does not belong after the last one.
    fn insert_earlier(&mut self, fact: &'static Fact, reading: Reading) {
        match self.position(fact) {
            Ok(index) => self.readings[index].1 = reading,
            Err(index) => self.readings.insert(index, (fact, reading)),
        }
    }

    /// Does what [`Self::insert`] does, for a key that the source code names.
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

    /// The bounds of `fact`, if it has some and no reading.
    pub fn range(&self, fact: &Fact) -> Option<&ValueRange> {
        self.ranges().find(|(bounded, _)| *bounded == fact).map(|(_, range)| range)
    }

    /// The facts that have bounds and no reading, in the table's order.
    pub fn ranges(&self) -> impl Iterator<Item = (&'static Fact, &ValueRange)> {
        let all = self.unstated.iter().flat_map(|unstated| &unstated.ranges);
        all.filter(|(fact, _)| self.reading(fact).is_none()).map(|(fact, range)| (*fact, range))
    }

    pub fn set_range(&mut self, key: &str, range: ValueRange) {
        let fact = self.table.row(key);
        let ranges = &mut self.unstated.get_or_insert_default().ranges;
        ranges.retain(|(bounded, _)| *bounded != fact);
        ranges.push((fact, range));
        ranges.sort_by_key(|(fact, _)| std::ptr::from_ref(*fact));
    }

    /// Notes that the reading of `fact` was deduced, and not stated by a driver or a report.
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

    /// The value of an integer or a size.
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

    /// The words of a set.
    pub fn words(&self, key: &str) -> Option<&[String]> {
        match self.value(key)? {
            Value::Set(words) => Some(words),
            _ => None,
        }
    }

    /// Whether a set holds `word`, if the set is known.
    pub fn has(&self, key: &str, word: &str) -> Option<bool> {
        Some(self.words(key)?.iter().any(|member| member == word))
    }

    #[inline]
    fn by_key(&self, key: &str) -> Option<&Reading> {
        self.readings.iter().find(|(fact, _)| fact.key == key).map(|(_, reading)| reading)
    }

    /// Searches the readings for `fact`, with a result like that of `binary_search`.
    ///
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
