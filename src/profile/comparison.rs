//! Comparisons of numbers, sizes and versions, which are the clauses of a constraint such as `>= 12.0, < 13`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::notation::Notation;
use crate::model::{Decimal, Kind, Value, ValueRange, Version, bytes};

/// A comparison of a number, size or version with a bound, such as `>= 12.4`.
#[derive(Clone, Debug)]
pub(super) struct Comparison {
    pub(super) operator: Operator,
    pub(super) bound: Bound,
    /// The bound as its author wrote it.
    operand: String,
    /// Whether the author wrote the operator, which a bare number or series does without.
    has_written_operator: bool,
}

/// What a value is compared with.
#[derive(Clone, Debug)]
pub(super) enum Bound {
    /// A count, or a size in bytes.
    Number(u64),
    Decimal(Decimal),
    Version(Version),
    /// All the versions that start alike, as in `2.x`.
    Series(Version),
}

impl Comparison {
    /// Reads one `clause` of a constraint. It may be a bare number only if it stands `alone`. Beside other clauses, a
    /// bare number more likely comes from a decimal comma, as in `>= 1,5`.
    pub fn parse(kind: Kind, clause: &str, alone: bool) -> Result<Self, String> {
        let split = Operator::split(clause);
        let operand = split.map_or(clause, |(_, operand)| operand);
        if let Some(meant) = Operator::misspelt(clause) {
            return Err(format!("write the operator as `{meant}`"));
        }
        let bound = match kind {
            Kind::Size => Bound::Number(bytes::parse(operand)?),
            Kind::Number => {
                Bound::Decimal(Decimal::parse(operand).ok_or_else(|| format!("`{operand}` is not a number"))?)
            }
            Kind::Version => parse_version_bound(operand)?,
            _ => Bound::Number(
                parse_integer(operand).ok_or_else(|| format!("`{operand}` is not a whole number"))?,
            ),
        };
        let written_operator = split.map(|(operator, _)| operator);
        let operator = match (written_operator, &bound) {
            (None, Bound::Series(_)) => Operator::Equal,
            (Some(operator @ (Operator::Equal | Operator::Unequal)), Bound::Series(_)) => operator,
            (Some(_), Bound::Series(first)) => {
                return Err(format!("a series takes only `=` or `!=`: compare with `{first}.0` instead"));
            }
            (Some(operator), _) => operator,
            (None, _) if matches!(kind, Kind::Integer | Kind::Number) && alone => Operator::Equal,
            (None, _) => {
                return Err(format!("`{operand}` needs an operator: write `>= {operand}` or `= {operand}`"));
            }
        };
        Ok(Self { operator, bound, operand: operand.to_owned(), has_written_operator: split.is_some() })
    }

    /// The comparison that accepts exactly what this one refuses.
    pub fn opposite(&self) -> Self {
        Self { operator: self.operator.opposite(), has_written_operator: true, ..self.clone() }
    }

    /// Writes it as `>= 12.4`, or as "12.4 or later".
    pub fn written_in(&self, notation: Notation) -> String {
        let operand = &self.operand;
        match (notation, self.operator) {
            (Notation::Profile, operator) if self.has_written_operator => {
                format!("{} {operand}", operator.symbol())
            }
            (Notation::Profile, _) | (Notation::Plain, Operator::Equal) => operand.clone(),
            (Notation::Plain, Operator::AtLeast) if matches!(self.bound, Bound::Version(_)) => {
                format!("{operand} or later")
            }
            (Notation::Plain, Operator::AtLeast) => format!("{operand} or more"),
            (Notation::Plain, Operator::AtMost) => format!("at most {operand}"),
            (Notation::Plain, Operator::Above) => format!("above {operand}"),
            (Notation::Plain, Operator::Below) => format!("below {operand}"),
            (Notation::Plain, Operator::Unequal) => format!("other than {operand}"),
        }
    }

    /// Returns `Some(true)` if every value of `range` passes, `Some(false)` if none does, and otherwise `None`.
    pub fn passes_within(&self, range: &ValueRange) -> Option<bool> {
        let lowest = self.order_of(&range.least)?;
        let highest = range.most.as_ref().map_or(Some(Greater), |most| self.order_of(most))?;
        // `Less < Equal < Greater`, so a range from below the bound to above it also has a value equal to it.
        let possible = [Less, Equal, Greater].into_iter().filter(|order| (lowest..=highest).contains(order));
        let mut answers = possible.map(|order| self.operator.accepts(order));
        let first = answers.next()?;
        answers.all(|other| other == first).then_some(first)
    }

    /// How one end of a range compares with the bound. Every version of a series is equal to the series.
    fn order_of(&self, value: &Value) -> Option<Ordering> {
        match (value, &self.bound) {
            (Value::Integer(found) | Value::Size(found), Bound::Number(bound)) => Some(found.cmp(bound)),
            (Value::Version(found), Bound::Series(series)) if found.starts_with(series) => Some(Equal),
            (Value::Version(found), Bound::Version(bound) | Bound::Series(bound)) => Some(found.cmp(bound)),
            _ => None,
        }
    }

    pub fn passes(&self, value: &Value) -> bool {
        match (value, &self.bound) {
            (Value::Integer(found) | Value::Size(found), Bound::Number(bound)) => {
                self.operator.accepts(found.cmp(bound))
            }
            (Value::Number(found), Bound::Decimal(bound)) => self.operator.accepts(found.cmp(bound)),
            (Value::Version(found), Bound::Version(bound)) => self.operator.accepts(found.cmp(bound)),
            (Value::Version(found), Bound::Series(series)) => {
                found.starts_with(series) == (self.operator == Operator::Equal)
            }
            _ => false,
        }
    }
}

fn parse_integer(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

fn parse_version_bound(text: &str) -> Result<Bound, String> {
    let series = [".x", ".X", ".*"].into_iter().find_map(|suffix| text.strip_suffix(suffix));
    let bound = match series {
        Some(prefix) => Version::parse(prefix).map(Bound::Series),
        None => Version::parse(text).map(Bound::Version),
    };
    bound.ok_or_else(|| format!("`{text}` is not a version such as `12.4` or a series such as `12.x`"))
}

/// The operator of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    AtLeast,
    AtMost,
    Unequal,
    Equal,
    Above,
    Below,
}

impl Operator {
    /// How each is written. A longer symbol comes before its prefix, and an operator's last symbol is the one shown.
    const SYMBOLS: [(&str, Self); 7] = [
        (">=", Self::AtLeast),
        ("<=", Self::AtMost),
        ("!=", Self::Unequal),
        ("==", Self::Equal),
        ("=", Self::Equal),
        (">", Self::Above),
        ("<", Self::Below),
    ];

    /// The operator that `text` starts with, and the rest.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        Self::SYMBOLS
            .iter()
            .find_map(|(symbol, operator)| Some((*operator, text.strip_prefix(symbol)?.trim_start())))
    }

    /// The operator that was meant, if `text` starts with a common misspelling of one.
    pub fn misspelt(text: &str) -> Option<&'static str> {
        [("=>", ">="), ("≥", ">="), ("=<", "<="), ("≤", "<="), ("<>", "!="), ("≠", "!=")]
            .into_iter()
            .find_map(|(typed, meant)| text.starts_with(typed).then_some(meant))
    }

    fn symbol(self) -> &'static str {
        Self::SYMBOLS.iter().rfind(|(_, operator)| *operator == self).map_or("", |(symbol, _)| symbol)
    }

    /// The operator that accepts exactly what this one refuses.
    fn opposite(self) -> Self {
        match self {
            Self::AtLeast => Self::Below,
            Self::AtMost => Self::Above,
            Self::Unequal => Self::Equal,
            Self::Equal => Self::Unequal,
            Self::Above => Self::AtMost,
            Self::Below => Self::AtLeast,
        }
    }

    /// Whether it accepts a value that stands in this `order` to the bound.
    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::AtLeast => order.is_ge(),
            Self::AtMost => order.is_le(),
            Self::Unequal => order.is_ne(),
            Self::Equal => order.is_eq(),
            Self::Above => order.is_gt(),
            Self::Below => order.is_lt(),
        }
    }
}
