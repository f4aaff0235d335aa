//! Parses numbers, sizes, switches and versions as reports write them. Text with two readings gives `None`.

use crate::model::bytes::{GIB, KIB, MIB};
use crate::model::{Fact, Facts, Kind, Reading, Value, ValueRange, Version};

/// Returns the whole number that `text` starts with, and what follows it.
fn leading_number(text: &str) -> Option<(u64, &str)> {
    let (word, _) = text.split_once([' ', ',']).unwrap_or((text, ""));
    if let Some(hex) = word.strip_prefix("0x").or_else(|| word.strip_suffix('h')) {
        return Some((u64::from_str_radix(hex, 16).ok()?, &text[word.len()..]));
    }
    let is_mark = |c: char| matches!(c, ',' | '.' | '\'');
    let run = text.split(|c: char| !c.is_ascii_digit() && !is_mark(c)).next()?.trim_end_matches(is_mark);
    let rest = &text[run.len()..];
    // The number is not read if it goes on with an exponent, or with digits that are grouped by spaces.
    let continues = match rest.as_bytes() {
        [b'e' | b'E', b'+' | b'-' | b'0'..=b'9', ..] => true,
        [b' ', after @ ..] => after.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3,
        _ => false,
    };
    // The marks may separate thousands, or a fraction that is zero.
    let groups: Vec<&str> = run.splitn(9, is_mark).collect();
    let digits = match groups[..] {
        _ if continues => return None,
        [whole] | [whole, "0" | "00"] => whole.to_owned(),
        // `1.024` is a thousand and twenty-four only in some countries.
        [_, _] if run.contains('.') => return None,
        [first, ref others @ ..]
            if (1..=3).contains(&first.len()) && others.iter().all(|group| group.len() == 3) =>
        {
            groups.concat()
        }
        _ => return None,
    };
    Some((digits.parse().ok()?, rest.trim_start()))
}

/// Parses the whole number that `text` starts with: `1,024`, `0x10de` or `2004.00 MHz`. A figure in GHz gives
/// none, since clock rates are kept in MHz.
pub(crate) fn number(text: &str) -> Option<u64> {
    leading_number(text).filter(|(_, unit)| !unit.starts_with("GHz")).map(|(number, _)| number)
}

/// Like [`number`], for a count or a position.
pub(crate) fn count(text: &str) -> Option<usize> {
    number(text)?.try_into().ok()
}

/// Parses the numbers of `1024x1024x64`, `4 / 8` or `1D=(32768), 2048 layers`, if there are `wanted` of them.
pub(crate) fn numbers(text: &str, wanted: usize) -> Option<Vec<u64>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_part = |word: &&str| matches!(*word, "x" | "/" | "[" | "") || word.contains(is_digit);
    let found: Option<Vec<u64>> = text
        .split([' ', '\n'])
        .take_while(|word| is_part(word) && !word.contains('_'))
        .flat_map(|word| word.rsplit('=').take(1))
        .flat_map(|word| word.split(|c: char| !is_digit(c)))
        .filter(|digits| !digits.is_empty())
        .take(wanted + 1)
        // A leading zero shows a group of thousands.
        .map(|digits| digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0')))
        .collect();
    found.filter(|numbers| numbers.len() == wanted)
}

/// Parses a size to bytes. These tools all mean powers of 1024 by `MB`. `bare_unit` is the unit, in bytes, of a
/// number that states none. Without it, such a number gives `None`.
pub(crate) fn size(text: &str, bare_unit: Option<u64>) -> Option<u64> {
    // In `1536 MBytes (1610285056 bytes)`, the exact figure follows the rounded one.
    if let Some((rounded, exact)) = text.split_once(" (")
        && rounded.split(' ').count() <= 2
        && let Some((bytes, unit)) = leading_number(exact.trim_start())
        && unit.starts_with("bytes)")
    {
        return Some(bytes);
    }
    let (number, rest) = leading_number(text)?;
    let scale = match rest.split(|c: char| !c.is_ascii_alphabetic()).next()?.to_ascii_lowercase().as_str() {
        "b" | "byte" | "bytes" => 1,
        "kb" | "kib" | "kbyte" | "kbytes" => KIB,
        "mb" | "mib" | "mbyte" | "mbytes" => MIB,
        "gb" | "gib" | "gbyte" | "gbytes" => GIB,
        _ => bare_unit?,
    };
    number.checked_mul(scale)
}

/// The bytes that a size in a report can stand for, ends included. Readers compute with it, and a snapshot
/// stores it as a value or a [`ValueRange`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SizeRange {
    pub least: u64,
    pub most: u64,
}

impl SizeRange {
    pub fn exactly(bytes: u64) -> Self {
        Self { least: bytes, most: bytes }
    }

    /// Parses a size that is whole or rounded: `196592 MB` or `23.98 GB`.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_rounded(text).or_else(|| size(text, None).map(Self::exactly))
    }

    /// Parses a size such as `7.6 GiB`, which is known only to half its last digit.
    pub fn parse_rounded(text: &str) -> Option<Self> {
        let found = regex!(r"^([0-9]{1,6})\.([0-9]{1,2}) ?([GM])i?B$").captures(text)?;
        let unit = if &found[3] == "G" { GIB } else { MIB };
        // `7.6` is 76 steps of a tenth, and stands for 75.5 to 76.5 steps. Counting half steps keeps the numbers whole.
        let steps: u64 = format!("{}{}", &found[1], &found[2]).parse().ok()?;
        let half_steps_per_unit = if found[2].len() == 1 { 20 } else { 200 };
        Some(Self {
            least: (2 * steps).saturating_sub(1) * unit / half_steps_per_unit,
            most: (2 * steps + 1) * unit / half_steps_per_unit,
        })
    }

    pub fn is_exact(self) -> bool {
        self.least == self.most
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }

    /// Sets the fact with this key to the size, or to its range.
    pub fn record(self, facts: &mut Facts, key: &str) {
        let (least, most) = (Value::Size(self.least), Value::Size(self.most));
        if self.is_exact() {
            facts.set(key, least);
        } else {
            facts.set_range(key, ValueRange { least, most: Some(most) });
        }
    }
}

/// Parses the first word of `text` as yes or no, in any of the tools' spellings.
pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.split([' ', ',', '\n']).next()?.to_ascii_lowercase().as_str() {
        "yes" | "true" | "cl_true" | "1" | "enabled" | "on" => Some(true),
        "no" | "false" | "cl_false" | "0" | "disabled" | "off" => Some(false),
        _ => None,
    }
}

/// Parses the dotted version that is the first word of `text`. A spreadsheet may have made its dot a comma.
pub(crate) fn version(text: &str) -> Option<Version> {
    let word = text.split([' ', '\n']).next()?.trim_end_matches(',').replace(',', ".");
    Version::parse(&word).filter(|_| word.contains('.'))
}

/// Parses the value of a fact that is no text or set. `sharing` are the facts with the same label, which take
/// its numbers in their order.
pub(crate) fn plain(fact: &Fact, sharing: &[&Fact], text: &str) -> Option<Value> {
    let integers = || sharing.iter().filter(|other| other.kind == Kind::Integer);
    match fact.kind {
        Kind::Bool => switch(text).map(Value::Bool),
        Kind::Size => size(text, Some(1)).map(Value::Size),
        Kind::Integer if integers().count() > 1 => {
            let position = integers().position(|other| *other == fact)?;
            Some(Value::Integer(numbers(text, integers().count())?[position]))
        }
        Kind::Integer => number(text).map(Value::Integer),
        Kind::Number => crate::model::Decimal::parse(text).map(Value::Number),
        Kind::Version => version(text).map(Value::Version),
        Kind::Text | Kind::Set => None,
    }
}

/// Records a reading unless there is one: text that follows a report must not overwrite it.
pub(crate) fn keep_first(facts: &mut Facts, fact: &'static Fact, reading: Option<impl Into<Reading>>) {
    if let Some(reading) = reading
        && facts.reading(fact).is_none()
    {
        facts.insert(fact, reading);
    }
}

/// Sets each fact for which the report gave a value.
pub(crate) fn set_stated<'a>(facts: &mut Facts, values: impl IntoIterator<Item = (&'a str, Option<Value>)>) {
    for (key, value) in values {
        if let Some(value) = value {
            facts.set(key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_give_the_right_number_or_none() {
        for (text, expected) in [
            ("85,017,493,504 (79.18GiB)", Some(85_017_493_504)),
            ("85.017.493.504", Some(85_017_493_504)),
            ("2004.00 Mhz", Some(2004)),
            ("64, Little-Endian", Some(64)),
            ("0x10de", Some(0x10de)),
            ("1002h", Some(0x1002)),
            ("1.024", None),
            ("1,5", None),
            ("81 559 MiB", None),
            ("8.5E+10", None),
            ("9E+10", None),
            ("2 GHz", None),
            ("99999999999999999999", None),
        ] {
            assert_eq!(number(text), expected, "{text}");
        }
        assert_eq!(numbers("1,024x1,024", 4), None);
        assert_eq!(numbers("1D=(32768), 2048 layers", 2), Some(vec![32768, 2048]));
        assert_eq!(version("8,6"), Version::parse("8.6"));
    }

    #[test]
    fn the_exact_size_beats_the_rounded_one() {
        assert_eq!(size("1536 MBytes (1610285056 bytes)", None), Some(1_610_285_056));
        assert_eq!(size("4799MB", None), Some(4799 * MIB));
        assert_eq!(size("4799", None), None);
    }
}
