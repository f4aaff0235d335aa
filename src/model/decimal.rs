//! Numbers that may be negative or have a fraction.

use std::fmt;

/// In billionths, to six significant digits. That is how tools print a driver's floats, so a live
/// value equals the pasted one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Decimal(pub i64);

impl Decimal {
    pub const ONE: Self = Self(1_000_000_000);

    pub fn new(number: f64) -> Option<Self> {
        let rounded: f64 = format!("{number:.5e}").parse().ok()?;
        rounded.is_finite().then(|| Self((rounded * Self::ONE.0 as f64).round() as i64))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::new(text.parse().ok()?)
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}
