//! Dotted versions with any number of integer parts, such as `7.5` and `550.144.03`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use compact_str::CompactString;

/// A dotted version. It keeps its spelling, so that `580.178.04` prints as the driver wrote it, and compares by
/// value: part by part, with missing parts as zero.
#[derive(Clone, Debug)]
pub(crate) struct Version(CompactString);

impl Version {
    /// Parses the whole of `text`, which must be numbers with single dots between them.
    pub fn parse(text: &str) -> Option<Self> {
        let mut follows_digit = false;
        for byte in text.bytes() {
            match byte {
                b'0'..=b'9' => follows_digit = true,
                b'.' if follows_digit => follows_digit = false,
                _ => return None,
            }
        }
        follows_digit.then(|| Self(text.into()))
    }

    pub fn new(parts: &[u64]) -> Self {
        let parts: Vec<String> = parts.iter().map(u64::to_string).collect();
        Self(parts.join(".").into())
    }

    /// Finds the first version in free text: `2.0` in `OpenCL 2.0 AMD-APP (2117.13)`.
    pub fn find_in(text: &str) -> Option<Self> {
        let rest = &text[text.find(|c: char| c.is_ascii_digit())?..];
        let run = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        Self::parse(run.split("..").next()?.trim_end_matches('.'))
    }

    /// The part at `index`. One that is missing is zero, and one that is too large is `u64::MAX`.
    pub fn part(&self, index: usize) -> u64 {
        let digits = self.digits().nth(index).unwrap_or_default();
        digits
            .iter()
            .fold(0, |number: u64, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
    }

    /// The first two parts, as [`Self::part`] gives them, in one pass.
    pub fn major_minor(&self) -> (u64, u64) {
        let (mut parts, mut index) = ([0_u64; 2], 0);
        for byte in self.0.bytes() {
            match byte {
                b'.' if index == 1 => break,
                b'.' => index = 1,
                digit => parts[index] = parts[index].saturating_mul(10).saturating_add((digit - b'0').into()),
            }
        }
        parts.into()
    }

    /// Whether this version is in the series `prefix`, as 12.4.1 is in 12.4 and in 12.
    pub fn starts_with(&self, prefix: &Self) -> bool {
        let mut parts = self.digits();
        prefix.digits().all(|part| parts.next().unwrap_or_default() == part)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The digits of each part without leading zeros, so that zero is empty. Unlike a number, they cannot overflow.
    fn digits(&self) -> impl Iterator<Item = &[u8]> {
        let parts = self.0.as_bytes().split(|byte| *byte == b'.');
        parts.map(|part| &part[part.iter().take_while(|digit| **digit == b'0').count()..])
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let (mut left_parts, mut right_parts) = (self.digits(), other.digits());
        loop {
            let (left, right) = match (left_parts.next(), right_parts.next()) {
                (None, None) => return Ordering::Equal,
                (left, right) => (left.unwrap_or_default(), right.unwrap_or_default()),
            };
            // Without leading zeros, the number with more digits is the larger.
            match (left.len(), left).cmp(&(right.len(), right)) {
                Ordering::Equal => {}
                decided => return decided,
            }
        }
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Parts that are zero are left out, since `12` and `12.0` are equal and must hash alike.
        self.digits().filter(|part| !part.is_empty()).for_each(|part| part.hash(state));
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        Version::parse(text).unwrap()
    }

    #[test]
    fn parts_compare_as_integers() {
        assert!(version("470.100") > version("470.42"));
        assert!(version("10.0") > version("9.2"));
        assert!(version("570.10") > version("570.1"));
        assert!(version("99999999999999999999999") > version("99999999999999999999998"));
        assert_eq!(version("550.144.03"), version("550.144.3.0"));
    }

    #[test]
    fn the_order_is_total() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = ["0", "00", "1", "01", "2", "10", "99999999999999999999998", "99999999999999999999999"];
        let mut random_version = || {
            (0..random.usize(1..4)).map(|_| parts[random.usize(..parts.len())]).collect::<Vec<_>>().join(".")
        };
        let by_value = |text: &str| {
            let mut numbers = text.split('.').map(|part| part.parse::<u128>().unwrap());
            [(); 3].map(|()| numbers.next().unwrap_or(0))
        };
        for _ in 0..5000 {
            // Agreeing with an order that is total makes it total too.
            let (left, right) = (random_version(), random_version());
            assert_eq!(
                version(&left).cmp(&version(&right)),
                by_value(&left).cmp(&by_value(&right)),
                "{left} and {right}"
            );
        }
    }

    #[test]
    fn only_digits_and_dots_parse() {
        for text in ["", ".", "1.", ".1", "1..2", "v1", "1.x", "1,2", "-1", " 1"] {
            assert!(Version::parse(text).is_none(), "{text:?}");
        }
    }

    #[test]
    fn versions_are_found_in_driver_strings() {
        for (text, found) in [
            ("OpenCL 2.0 AMD-APP (2117.13)", "2.0"),
            ("3.1+debian", "3.1"),
            ("Oclgrind 21.10", "21.10"),
            ("release 12.", "12"),
        ] {
            assert_eq!(Version::find_in(text).unwrap().as_str(), found);
        }
        assert!(Version::find_in("OpenCL").is_none());
    }

    #[test]
    fn a_series_holds_whole_parts_only() {
        assert!(version("2").starts_with(&version("2.0")));
        assert!(version("2236.10").starts_with(&version("2236")));
        assert!(!version("20.1").starts_with(&version("2")));
    }
}
