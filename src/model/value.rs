//! The values that facts take, their kinds, and the ranges that stand in for a value which is not known exactly.

use std::fmt;

use compact_str::CompactString;

use super::bytes;
use super::rounded::Decimal;
use super::version::Version;

/// The type of a fact, which decides the constraints that a profile may put on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    /// A whole number that is not negative.
    Integer,
    /// A number that may be negative, or have a fraction.
    Number,
    /// A number of bytes.
    Size,
    Version,
    Text,
    /// A set of words, such as a device's extensions.
    Set,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Size => "size",
            Self::Version => "version",
            Self::Text => "text",
            Self::Set => "set",
        }
    }
}

/// The value of a fact. There is a variant for each [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
// With a tag of one byte, each move of a value is misaligned, and stalls the processor.
#[repr(u64)]
pub(crate) enum Value {
    Bool(bool),
    Integer(u64),
    Number(Decimal),
    Size(u64),
    Version(Version),
    Text(CompactString),
    Set(Vec<String>),
}

impl Value {
    /// Makes a text value, without the padding that drivers put around names.
    pub fn text(text: &str) -> Self {
        Self::verbatim(text.trim())
    }

    /// Makes a text value of exactly `text`.
    #[inline]
    pub fn verbatim(text: impl Into<CompactString>) -> Self {
        Self::Text(text.into())
    }

    /// Makes a set of `words`.
    pub fn set<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        Self::Set(words.into_iter().map(Into::into).collect())
    }

    /// Makes a value of `kind` from a driver's number. Returns `None` for a version, a text or a set.
    pub fn number(kind: Kind, number: u64) -> Option<Self> {
        match kind {
            Kind::Bool => Some(Self::Bool(number != 0)),
            Kind::Integer => Some(Self::Integer(number)),
            Kind::Number => Decimal::new(number as f64).map(Self::Number),
            Kind::Size => Some(Self::Size(number)),
            Kind::Version | Kind::Text | Kind::Set => None,
        }
    }

    /// An integer by which counts, sizes or numbers of one kind can be sorted. Other values have none.
    pub fn magnitude(&self) -> Option<i128> {
        match self {
            Self::Integer(number) | Self::Size(number) => Some((*number).into()),
            Self::Number(number) => Some(number.0.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Integer(_) => Kind::Integer,
            Self::Number(_) => Kind::Number,
            Self::Size(_) => Kind::Size,
            Self::Version(_) => Kind::Version,
            Self::Text(_) => Kind::Text,
            Self::Set(_) => Kind::Set,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Size(size) => f.write_str(&bytes::show(*size)),
            Self::Version(version) => version.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Set(words) => f.write_str(&words.join(" ")),
        }
    }
}

/// The bounds of a number, size or version that a report only rounds or implies. Both ends are included.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueRange {
    /// The lower bound.
    pub least: Value,
    /// The upper bound, if there is one.
    pub most: Option<Value>,
}

impl ValueRange {
    /// The one value in the range, if its ends are equal.
    pub fn only_value(&self) -> Option<&Value> {
        self.most.as_ref().filter(|most| **most == self.least)
    }
}

impl fmt::Display for ValueRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.only_value(), &self.most) {
            (Some(value), _) => write!(f, "implied to be {value}"),
            (None, Some(most)) => write!(f, "between {} and {most}", self.least),
            (None, None) => write!(f, "at least {}", self.least),
        }
    }
}
