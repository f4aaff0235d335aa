//! Numbers that may be negative or have a fraction.

use std::fmt;

/// To six significant digits. That is how tools print a driver's floats, so a live value equals the
/// pasted one. It holds the bits of the float's magnitude with the float's sign, which sort as floats do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Decimal(pub i64);

impl Decimal {
    pub fn new(number: f64) -> Option<Self> {
        let rounded: f64 = format!("{number:.5e}").parse().ok()?;
        // A subnormal number has too few digits to be read back the same.
        let bits = if rounded.is_normal() { rounded.abs().to_bits().cast_signed() } else { 0 };
        rounded.is_finite().then_some(Self(if rounded < 0.0 { -bits } else { bits }))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::new(text.parse().ok()?)
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.0.unsigned_abs()).copysign(self.0 as f64)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f64().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_size_keep_their_order_and_their_digits() {
        let rising =
            [-3.40282e38, -1e10, -8.0, -1e-12, 0.0, 1e-12, 1.52588e-5, 0.125, 1e10, 1e12, 3.40282e38];
        let decimals = rising.map(|number| Decimal::new(number).unwrap());
        assert!(decimals.is_sorted_by(|a, b| a < b));
        assert_eq!(decimals.map(Decimal::to_f64), rising);
        assert_eq!(Decimal::new(f32::MAX.into()), Decimal::parse("3.40282e+38"));
        assert_eq!(Decimal::parse("-0").unwrap().to_string(), "0");
        assert_eq!(Decimal::parse("inf"), None);
    }
}
