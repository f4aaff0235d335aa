//! Reads and writes Slurm's notation for many machines, such as `n[01-64],login1`.

use std::fmt::Write as _;

/// The most names that one list may expand to.
const MAX_NAMES: u64 = 1_000_000;
/// The length of the longest name that DNS allows.
const MAX_NAME_BYTES: usize = 253;
/// The most digits in a number, so that it and the one after it fit in a `u64`.
const MAX_DIGITS: usize = 18;
/// The most numbers in a range that is written. Slurm 22.05 refuses a longer one.
const MAX_RANGE: u64 = 65_536;

/// Returns the names in a list, in its order. White space separates them as a comma does.
pub(crate) fn expand(list: &str) -> Result<Vec<String>, String> {
    let mut in_brackets = false;
    let separates = |c: char| {
        match c {
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            _ => {}
        }
        !in_brackets && (c == ',' || c.is_whitespace())
    };
    let patterns = list.split(separates).filter(|pattern| !pattern.is_empty()).map(Pattern::parse);
    let patterns: Vec<Pattern<'_>> = patterns.collect::<Result<_, _>>()?;
    match patterns.iter().map(Pattern::count).fold(0, u64::saturating_add) {
        0 => Err("it names no machine; write it like 'n[1-64],login1'".to_owned()),
        1..=MAX_NAMES => Ok(patterns.iter().flat_map(Pattern::names).collect()),
        _ => Err("it names more than the limit of 1,000,000 machines".to_owned()),
    }
}

/// One item of a list, such as `rack[1-2]n[01-08]-ib`.
struct Pattern<'a> {
    /// Each pair of brackets, with the text before it.
    parts: Vec<(&'a str, Vec<Range>)>,
    /// The text after the last pair of brackets.
    tail: &'a str,
}

/// A range of numbers such as `01-08`, or a single number.
#[derive(Clone, Copy)]
struct Range {
    first: u64,
    last: u64,
    /// How many digits the first number is written with. Shorter numbers are padded with zeros.
    width: usize,
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let mut pattern = Self { parts: Vec::new(), tail: text };
        let unpaired = || format!("the brackets of `{text}` do not pair up");
        while let Some((before, rest)) = pattern.tail.split_once('[') {
            let (inside, after) =
                rest.split_once(']').filter(|_| !before.contains(']')).ok_or_else(unpaired)?;
            pattern.parts.push((before, inside.split(',').map(Range::parse).collect::<Result<_, _>>()?));
            pattern.tail = after;
        }
        let longest = |(before, ranges): &(&str, Vec<Range>)| {
            before.len() + ranges.iter().map(|range| range.spell(range.last).len()).max().unwrap_or(0)
        };
        if pattern.tail.contains(']') {
            Err(unpaired())
        } else if pattern.parts.iter().map(longest).sum::<usize>() + pattern.tail.len() > MAX_NAME_BYTES {
            Err(format!("a name is longer than the limit of {MAX_NAME_BYTES} bytes"))
        } else {
            Ok(pattern)
        }
    }

    /// Counts the names that it stands for, without making them.
    fn count(&self) -> u64 {
        let numbers = |ranges: &[Range]| {
            ranges.iter().map(|range| range.last - range.first + 1).fold(0, u64::saturating_add)
        };
        self.parts.iter().map(|(_, ranges)| numbers(ranges)).fold(1, u64::saturating_mul)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let mut names = vec![String::new()];
        for (before, ranges) in &self.parts {
            let numbers = || {
                ranges.iter().flat_map(|range| (range.first..=range.last).map(|number| range.spell(number)))
            };
            names = names
                .iter()
                .flat_map(|name| numbers().map(move |number| format!("{name}{before}{number}")))
                .collect();
        }
        names.into_iter().map(|name| name + self.tail)
    }
}

impl Range {
    fn parse(text: &str) -> Result<Self, String> {
        let number = |digits: &str| {
            let is_number = digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse::<u64>().ok().filter(|_| is_number)
        };
        let (from, to) = text.split_once('-').unwrap_or((text, text));
        match (number(from.trim()), number(to.trim())) {
            (Some(first), Some(last)) if first <= last => Ok(Self { first, last, width: from.trim().len() }),
            (Some(_), Some(_)) => Err(format!("the range `{text}` runs backwards")),
            _ => Err(format!(
                "`{text}` is not a number of up to {MAX_DIGITS} digits, or a range such as 01-64"
            )),
        }
    }

    /// Writes a number with this range's padding.
    fn spell(&self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }
}

/// Writes the names as a sorted list that [`expand`] takes.
pub(crate) fn fold<'a>(names: impl Iterator<Item = &'a str>) -> String {
    fold_where(names, |_| true)
}

/// Does the same as [`fold`], but puts nothing after a bracket, since Slurm 22.05 refuses `n[1-2].site`.
pub(crate) fn fold_for_slurm<'a>(names: impl Iterator<Item = &'a str>) -> String {
    fold_where(names, |name| name.after.is_empty())
}

/// Writes the names as a sorted list. Those that differ only in their number share brackets, if `may_fold` allows.
fn fold_where<'a>(names: impl Iterator<Item = &'a str>, may_fold: fn(&NumberedName<'_>) -> bool) -> String {
    let mut names: Vec<NumberedName<'_>> = names.map(NumberedName::of).collect();
    names.sort_unstable_by_key(|name| (name.before, name.after, name.digits.len(), name.digits));
    let is_family = |left: &NumberedName<'_>, right: &NumberedName<'_>| {
        (left.before, left.after) == (right.before, right.after)
            && !left.digits.is_empty()
            && !right.digits.is_empty()
            && may_fold(left)
    };
    let mut list = String::new();
    for family in names.chunk_by(is_family) {
        let NumberedName { before, digits, after } = family[0];
        let numbers =
            if family.len() == 1 { digits.to_owned() } else { format!("[{}]", write_ranges(family)) };
        if !list.is_empty() {
            list.push(',');
        }
        let _ = write!(list, "{before}{numbers}{after}");
    }
    list
}

/// Writes the sorted numbers of a family as the inside of its brackets, such as `9-10,12`.
fn write_ranges(family: &[NumberedName<'_>]) -> String {
    let mut ranges: Vec<Range> = Vec::new();
    for NumberedName { digits, .. } in family {
        let number = digits.parse().unwrap_or(0);
        match ranges.last_mut() {
            Some(range) if range.spell(range.last + 1) == *digits && number - range.first < MAX_RANGE => {
                range.last = number
            }
            _ => ranges.push(Range { first: number, last: number, width: digits.len() }),
        }
    }
    let written = |range: &Range| match range.spell(range.first) {
        only if range.first == range.last => only,
        first => format!("{first}-{}", range.spell(range.last)),
    };
    ranges.iter().map(written).collect::<Vec<_>>().join(",")
}

/// A machine's name, cut at the number that tells it from its neighbours.
#[derive(Clone, Copy)]
struct NumberedName<'a> {
    before: &'a str,
    /// The number as it is written. It is empty for a name without one.
    digits: &'a str,
    after: &'a str,
}

impl<'a> NumberedName<'a> {
    /// Cuts a name at the last number of its host part, which is the 12 of `n12.site2.example`. An IP address is cut at
    /// its very last number.
    fn of(name: &'a str) -> Self {
        let is_digit = |c: char| c.is_ascii_digit();
        let host = name.split('.').next().filter(|host| !host.chars().all(is_digit)).unwrap_or(name);
        let end = host.rfind(is_digit).or_else(|| name.rfind(is_digit)).map_or(0, |last| last + 1);
        let before = name[..end].trim_end_matches(is_digit);
        match &name[before.len()..end] {
            digits if (1..=MAX_DIGITS).contains(&digits.len()) => {
                Self { before, digits, after: &name[end..] }
            }
            _ => Self { before: name, digits: "", after: "" },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand_as_slurm_expands_them() {
        for (list, names) in [
            ("n[8-10],login1", "n8 n9 n10 login1"),
            ("n[08-10,099-100]", "n08 n09 n10 n099 n100"),
            ("r[1-2]n[1,3]-ib", "r1n1-ib r1n3-ib r2n1-ib r2n3-ib"),
            ("a\nb, c,", "a b c"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), names);
        }
    }

    #[test]
    fn mistakes_and_excess_are_refused() {
        for (list, complaint) in [
            (" ,", "no machine"),
            ("n[1-3", "do not pair up"),
            ("n1]", "do not pair up"),
            ("n[[1]]", "not a number"),
            ("n[]", "not a number"),
            ("n[+1]", "not a number"),
            ("n[3-1]", "backwards"),
            ("n[0-99999999999999999999]", "18 digits"),
            ("n[1-1000000],m", "1,000,000"),
            (&"[0-999999999]".repeat(9), "1,000,000"),
            (&"[1]".repeat(254), "253 bytes"),
        ] {
            assert!(expand(list).unwrap_err().contains(complaint), "{list}");
        }
    }

    #[test]
    fn a_folded_list_expands_to_the_same_names() {
        for (names, list) in [
            ("n10 n9 n12 login n", "login,n,n[9-10,12]"),
            ("n1 n01 n02 n2 n099 n100", "n[1-2,01-02,099-100]"),
            ("n2.site2.example n1.site2.example", "n[1-2].site2.example"),
            ("192.0.2.2 192.0.2.1", "192.0.2.[1-2]"),
            ("é1 é1 x99999999999999999999", "x99999999999999999999,é[1,1]"),
        ] {
            assert_eq!(fold(names.split(' ')), list);
            let (mut given, mut again) = (names.split(' ').collect::<Vec<_>>(), expand(list).unwrap());
            given.sort_unstable();
            again.sort_unstable();
            assert_eq!(given, again);
        }
    }
}
