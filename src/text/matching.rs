//! Matches text whatever its letter case: against a pattern, a set of words, or the names that it may be a slip for.

use std::cmp::Ordering;

/// A pattern that ignores letter case, and in which only `*` is special.
///
/// The glob crates make `?` or `[` special, and backtrack. Taking each literal piece at its first place is enough for
/// `*` alone, and takes linear time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Glob(String);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(normalize(pattern))
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = normalize(text);
        let Some((first, rest)) = self.0.split_once('*') else {
            return self.0 == text;
        };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let Some(inner) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else {
            return false;
        };
        let mut unmatched = inner;
        for piece in middle.split('*') {
            let Some((_, after)) = unmatched.split_once(piece) else { return false };
            unmatched = after;
        }
        true
    }
}

/// Puts text in lower case, with plain spaces. A web page turns spaces into no-break ones, which look the same.
fn normalize(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('\u{a0}', " ") }
}

/// A set of words that ignores letter case. It is kept sorted, because both a profile and a device can name thousands.
#[derive(Default)]
pub(crate) struct Words<'a>(Vec<&'a str>);

impl<'a> Words<'a> {
    pub fn of(words: &'a [String]) -> Self {
        words.iter().map(String::as_str).collect()
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.binary_search_by(|member| compare_words(member, word)).is_ok()
    }
}

impl<'a> FromIterator<&'a str> for Words<'a> {
    fn from_iter<I: IntoIterator<Item = &'a str>>(words: I) -> Self {
        let mut words: Vec<&str> = words.into_iter().collect();
        words.sort_unstable_by(|left, right| compare_words(left, right));
        Self(words)
    }
}

/// Orders words by their length, which settles most comparisons at once, and then by their letters in lower case.
fn compare_words(left: &str, right: &str) -> Ordering {
    let [lower_left, lower_right] =
        [left, right].map(|word| word.bytes().map(|byte| byte.to_ascii_lowercase()));
    left.len().cmp(&right.len()).then_with(|| lower_left.cmp(lower_right))
}

/// Finds the candidate that `typed` is most likely a slip for, if any is near enough.
pub(crate) fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No name of ours is this long, and edit distance is quadratic.
    const LONGEST: usize = 100;
    if typed.len() > LONGEST {
        return None;
    }
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (typed.len() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special() {
        for (pattern, text, matches) in [
            ("gpu", "GPU", true),
            ("gpu", "gpus", false),
            ("*adreno*", "QUALCOMM Adreno(TM)", true),
            ("a*b*a", "aba", true),
            ("a*a", "a", false),
            ("*b*a*", "ab", false),
            ("T?00", "T400", false),
            ("*[0x9a40]", "Iris [0x9A40]", true),
            ("*", "", true),
            ("NVIDIA\u{a0}H200", "NVIDIA H200", true),
        ] {
            assert_eq!(Glob::new(pattern).matches(text), matches, "{pattern} on {text}");
        }
    }

    #[test]
    fn only_near_spellings_are_suggested() {
        assert_eq!(closest("memroy", ["name", "memory"]), Some("memory"));
        assert_eq!(closest("plan9", ["linux", "macos"]), None);
    }
}
