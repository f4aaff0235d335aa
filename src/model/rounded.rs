//! Makes a number that a tool has rounded compare equal to the number that the driver gave.
//!
//! Tools print a float with six digits, which [`Decimal`] allows for. jq 1.6 and JavaScript hold every number as
//! a double, and so turn 18446744073709551615 into 18446744073709552000, which the functions here undo.

use std::fmt;

/// A double holds each whole number up to this one.
const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

/// The whole number that a JSON number with a fraction or an exponent stands for, unless it has a real fraction.
pub(crate) fn from_double(number: f64) -> Option<u64> {
    // A parser may be off by one in the last place.
    let is_whole = number.fract() == 0.0 && (0.0..=(u64::MAX as f64).next_up()).contains(&number);
    is_whole.then(|| without_lost_digits(number as u64))
}

/// The number that a driver gave, if `number` is how jq or JavaScript prints a double. Any other stays as it is.
#[inline]
pub(crate) fn restored(number: u64) -> u64 {
    let is_as_printed = number > LARGEST_EXACT && (number as f64).to_string() == number.to_string();
    if is_as_printed { without_lost_digits(number) } else { number }
}

/// Gives one value for all the numbers that round to the same double. Drivers say "no limit" with all bits set,
/// so the value that stands for a power of two is the number below it.
pub(crate) fn without_lost_digits(number: u64) -> u64 {
    if number <= LARGEST_EXACT {
        return number;
    }
    let rounded = number as f64 as u64;
    if rounded.is_power_of_two() && rounded > LARGEST_EXACT { rounded - 1 } else { rounded }
}

/// A number that may be negative or have a fraction, rounded to six significant digits.
///
/// That is how tools print a driver's floats, so a live value equals the pasted one. The field holds the bits of
/// the float's magnitude, with the float's sign, which sort as floats do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Decimal(pub i64);

impl Decimal {
    /// Rounds `number`. Returns `None` if it is not finite.
    pub fn new(number: f64) -> Option<Self> {
        let rounded: f64 = format!("{number:.5e}").parse().ok()?;
        // A subnormal number becomes zero, since it has too few digits to be read back the same.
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
        assert!(decimals.is_sorted_by(|lower, higher| lower < higher));
        assert_eq!(decimals.map(Decimal::to_f64), rising);
        assert_eq!(Decimal::new(f32::MAX.into()), Decimal::parse("3.40282e+38"));
        assert_eq!(Decimal::parse("-0").unwrap().to_string(), "0");
        assert_eq!(Decimal::parse("inf"), None);
    }
}
