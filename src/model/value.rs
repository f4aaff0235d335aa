//! The values that facts take: how each is parsed, compared and shown.

use std::fmt;

use compact_str::CompactString;

use super::bytes;
use super::decimal::Decimal;
use super::version::Version;

/// The type of a fact, which decides the constraints that a profile may put on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Integer,
    /// It may be negative, or have a fraction.
    Number,
    Size,
    Version,
    Text,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
// With a tag of one byte, each move of a value is misaligned, and stalls the processor.
#[repr(u64)]
pub(crate) enum Value {
    Bool(bool),
    Integer(u64),
    Number(Decimal),
    /// Bytes.
    Size(u64),
    Version(Version),
    Text(CompactString),
    Set(Vec<String>),
}

impl Value {
    /// Text without the padding that drivers put around names.
    pub fn text(text: &str) -> Self {
        Self::verbatim(text.trim())
    }

    #[inline]
    pub fn verbatim(text: impl Into<CompactString>) -> Self {
        Self::Text(text.into())
    }

    pub fn set<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        Self::Set(words.into_iter().map(Into::into).collect())
    }

    /// A driver's number as a value of `kind`, where a number can be one.
    pub fn number(kind: Kind, number: u64) -> Option<Self> {
        match kind {
            Kind::Bool => Some(Self::Bool(number != 0)),
            Kind::Integer => Some(Self::Integer(number)),
            Kind::Number => Decimal::new(number as f64).map(Self::Number),
            Kind::Size => Some(Self::Size(number)),
            Kind::Version | Kind::Text | Kind::Set => None,
        }
    }

    /// Of a count, size or number, for comparing it with another of its kind.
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
