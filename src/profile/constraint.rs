//! Constraints on one fact: reading their text, and testing a value against them.

use std::fmt;

use super::comparison::{Bound, Comparison, Operator};
use super::diagnostic::Mistake;
use super::notation::Notation;
use crate::model::{Fact, Kind, Reading, Value, ValueRange};
use crate::text::{Glob, Words, closest};

/// What one fact has to be, as in `{ is = ">= 8 GiB", none_of = ["12 GiB"] }`.
///
/// It holds if `is` passes, one of `one_of` passes, and none of `none_of` does. A part that is not given asks nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint {
    pub(super) is: Option<Test>,
    pub(super) one_of: Vec<Test>,
    pub(super) none_of: Vec<Test>,
}

impl Constraint {
    /// Reads a constraint that is written as one string, such as `">= 8 GiB"`. The error says how to correct it.
    pub fn parse(fact: &Fact, text: &str) -> Result<Self, String> {
        Test::parse(fact, text).map(Self::from)
    }

    /// The constraint that a text fact is there, and does not match `pattern`.
    pub fn unlike(fact: &Fact, pattern: &str) -> Result<Self, String> {
        Test::parse(fact, pattern)?;
        Ok(Self::word(pattern.trim(), false))
    }

    /// If `wanted`, the constraint that a text fact is `word`. Otherwise the constraint that the fact is there, and is
    /// something else. The word need not be one that gpugate knows.
    pub fn word(word: &str, wanted: bool) -> Self {
        let pattern = |text: &str| Test::Pattern(text.to_owned(), Glob::new(text));
        if wanted {
            pattern(word).into()
        } else {
            Self { none_of: vec![pattern(word)], ..pattern("*").into() }
        }
    }

    pub fn holds(&self, reading: &Reading) -> bool {
        let words =
            if let Reading::Known(Value::Set(words)) = reading { Words::of(words) } else { Words::default() };
        let passes = |test: &Test| matches!(reading, Reading::Known(value) if test.passes(value, &words));
        self.is.as_ref().is_none_or(passes)
            && (self.one_of.is_empty() || self.one_of.iter().any(passes))
            && !self.none_of.iter().any(passes)
    }

    /// Whether it holds for a fact of which only a `range` is known. Returns `None` if that depends on the exact value.
    pub fn holds_within(&self, range: &ValueRange) -> Option<bool> {
        let passes = |test: &Test| match test {
            Test::Compare(comparisons) => {
                all_hold(comparisons.iter().map(|comparison| comparison.passes_within(range)))
            }
            _ => None,
        };
        let none_passes =
            |tests: &[Test]| all_hold(tests.iter().map(|test| passes(test).map(|passes| !passes)));
        let of_is = self.is.as_ref().map_or(Some(true), passes);
        let of_one_of =
            if self.one_of.is_empty() { Some(true) } else { none_passes(&self.one_of).map(|none| !none) };
        let of_none_of = none_passes(&self.none_of);
        all_hold([of_is, of_one_of, of_none_of])
    }

    /// The constraint as a message words it. A lone comparison under `none_of` is turned round, so that
    /// `none_of = ["> 0"]` reads "needs 0".
    pub fn in_words(&self, notation: Notation) -> String {
        let (None, [], [Test::Compare(all)]) = (&self.is, &self.one_of[..], &self.none_of[..]) else {
            return self.written_in(notation);
        };
        match &all[..] {
            [Comparison { operator: Operator::Above, bound: Bound::Number(0), .. }] => "0".to_owned(),
            [only] => only.opposite().written_in(notation),
            _ => self.written_in(notation),
        }
    }

    /// Writes each of its parts, as in `>= 8 GiB and anything but = 12 GiB`.
    pub fn written_in(&self, notation: Notation) -> String {
        let list = |lead: &str, tests: &[Test]| {
            let tests: Vec<String> = tests.iter().map(|test| test.written_in(notation)).collect();
            (!tests.is_empty()).then(|| format!("{lead} {}", tests.join(" | ")))
        };
        // Beside `none_of`, an `is` of `*` only says that the fact is there, and is left out.
        let is = self.is.as_ref().filter(|is| !is.matches_any_text() || self.none_of.is_empty());
        let parts = [
            is.map(|is| is.written_in(notation)),
            list("one of", &self.one_of),
            list("anything but", &self.none_of),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }

    /// Whether it only rules values out.
    pub fn only_excludes(&self) -> bool {
        !self.none_of.is_empty()
            && self.one_of.is_empty()
            && self.is.as_ref().is_none_or(Test::matches_any_text)
    }

    /// Whether it is a plain `true`.
    pub fn wants_true(&self) -> bool {
        matches!(self.is, Some(Test::Flag(true))) && self.one_of.is_empty() && self.none_of.is_empty()
    }

    /// The words that a set must have and `words` lacks.
    pub fn missing_words(&self, words: &Words<'_>) -> Vec<&str> {
        match &self.is {
            Some(Test::Has(wanted)) => {
                wanted.iter().map(String::as_str).filter(|word| !words.has(word)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The words of a set that it speaks of.
    pub fn named_words(&self) -> impl Iterator<Item = &str> {
        self.tests()
            .flat_map(|test| if let Test::Has(words) = test { &words[..] } else { &[] })
            .map(String::as_str)
    }

    /// Whether `none_of` speaks of this word of a set.
    pub fn forbids(&self, word: &str) -> bool {
        self.none_of
            .iter()
            .any(|test| matches!(test, Test::Has(words) if words.iter().any(|forbidden| forbidden == word)))
    }

    /// A bound of its comparisons that is within 1% of `size`, so that the two could look alike once rounded.
    pub fn bound_close_to(&self, size: u64) -> Option<u64> {
        let comparisons =
            self.tests().flat_map(|test| if let Test::Compare(all) = test { &all[..] } else { &[] });
        comparisons.into_iter().find_map(|comparison| match comparison.bound {
            Bound::Number(bound) if bound.abs_diff(size) <= bound / 100 => Some(bound),
            _ => None,
        })
    }

    /// A mistake for each of its words and patterns that no value of `fact` matches.
    pub fn misspellings(&self, fact: &Fact) -> Vec<Mistake> {
        self.tests().flat_map(|test| test.misspellings(fact)).collect()
    }

    fn tests(&self) -> impl Iterator<Item = &Test> {
        self.is.iter().chain(&self.one_of).chain(&self.none_of)
    }
}

/// Whether all `parts` hold, where `None` is undecided. One false part makes the answer false, whatever the others are.
fn all_hold(parts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut answer = Some(true);
    for part in parts {
        match part {
            Some(false) => return Some(false),
            None => answer = None,
            Some(true) => {}
        }
    }
    answer
}

impl From<Test> for Constraint {
    fn from(test: Test) -> Self {
        Self { is: Some(test), ..Self::default() }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written_in(Notation::Profile))
    }
}

/// One thing that a value may pass. Which variant it is follows from the kind of the fact.
#[derive(Clone, Debug)]
pub(super) enum Test {
    /// A bool has this value.
    Flag(bool),
    /// A number, size or version passes all of these comparisons.
    Compare(Vec<Comparison>),
    /// A text matches a pattern, which is kept both as it was written and compiled.
    Pattern(String, Glob),
    /// A set has all of these words.
    Has(Vec<String>),
}

impl Test {
    /// Reads a test of `fact`, such as `true`, `>= 12.0, < 13`, `NVIDIA*` or `cl_khr_fp64 cl_khr_fp16`.
    pub fn parse(fact: &Fact, text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("the constraint is empty".to_owned());
        }
        match fact.kind {
            Kind::Bool => match text.to_lowercase().as_str() {
                "true" | "1" => Ok(Self::Flag(true)),
                "false" | "0" => Ok(Self::Flag(false)),
                _ => Err("write `true` or `false`".to_owned()),
            },
            Kind::Integer | Kind::Number | Kind::Size | Kind::Version => {
                let alone = !text.contains(',');
                let comparisons =
                    text.split(',').map(|clause| Comparison::parse(fact.kind, clause.trim(), alone));
                comparisons.collect::<Result<_, _>>().map(Self::Compare).map_err(|mistake| {
                    if has_comma_in_number(text) {
                        "a comma joins two comparisons: write decimals with a point, and thousands with nothing".to_owned()
                    } else {
                        mistake
                    }
                })
            }
            Kind::Text if Operator::split(text).is_some() => {
                Err("text takes no operator: write the text itself, or `{ none_of = [...] }`".to_owned())
            }
            Kind::Text => {
                check_spelling(fact, text)?;
                Ok(Self::Pattern(text.to_owned(), Glob::new(text)))
            }
            Kind::Set => {
                let words: Vec<&str> = text.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
                if words.is_empty() || text.contains('*') {
                    return Err("a set is matched by whole words, with no `*`".to_owned());
                }
                words.iter().try_for_each(|word| check_spelling(fact, word))?;
                Ok(Self::Has(words.into_iter().map(str::to_owned).collect()))
            }
        }
    }

    pub fn written_in(&self, notation: Notation) -> String {
        match self {
            Self::Flag(flag) => flag.to_string(),
            Self::Compare(all) => {
                all.iter().map(|comparison| comparison.written_in(notation)).collect::<Vec<_>>().join(", ")
            }
            Self::Pattern(pattern, _) => pattern.clone(),
            Self::Has(words) => words.join(" "),
        }
    }

    fn matches_any_text(&self) -> bool {
        matches!(self, Self::Pattern(pattern, _) if pattern == "*")
    }

    /// A mistake for each of its words and patterns that matches nothing, where all the values of `fact` are known.
    pub fn misspellings(&self, fact: &Fact) -> Vec<Mistake> {
        let typed = match self {
            Self::Pattern(pattern, _) => std::slice::from_ref(pattern),
            Self::Has(words) => words,
            Self::Flag(_) | Self::Compare(_) => return Vec::new(),
        };
        let known = [fact.known_words(), (fact.other_values)()].concat();
        let matches_nothing = |word: &&String| {
            let pattern = Glob::new(word);
            !known.is_empty()
                && !known.contains(&word.as_str())
                && !known.iter().any(|value| pattern.matches(value))
        };
        let mistake = |word: &String| {
            Mistake::new(format!("`{word}` is not a value of `{}`", fact.key))
                .suggest(word.trim_matches('*'), &known)
        };
        typed.iter().filter(matches_nothing).map(mistake).collect()
    }

    /// Whether `value` passes. If it is a set, `words` holds its words.
    fn passes(&self, value: &Value, words: &Words<'_>) -> bool {
        match (self, value) {
            (Self::Flag(wanted), Value::Bool(found)) => wanted == found,
            (Self::Compare(all), _) => all.iter().all(|comparison| comparison.passes(value)),
            (Self::Pattern(_, glob), Value::Text(text)) => glob.matches(text),
            (Self::Has(wanted), Value::Set(_)) => wanted.iter().all(|word| words.has(word)),
            _ => false,
        }
    }
}

fn has_comma_in_number(text: &str) -> bool {
    text.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']))
}

/// Refuses a `word` that looks like a typo of a usual value of `fact`, or that a closed fact can never have.
/// The profile then does not open. Other words that match nothing are left to [`Test::misspellings`].
fn check_spelling(fact: &Fact, word: &str) -> Result<(), String> {
    let known = fact.known_words();
    if known.contains(&word) {
        return Ok(());
    }
    match closest(word, known) {
        Some(known) if !known.eq_ignore_ascii_case(word) && !word.contains('*') => {
            Err(format!("`{word}` is not a value of `{}`: did you mean `{known}`?", fact.key))
        }
        None if fact.is_closed => Err(format!("`{}` tells only of {}", fact.key, fact.choices.join(", "))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{HOST, Version};

    #[test]
    fn plain_notation_spells_out_operators_and_leaves_text_alone() {
        for (fact, text, plain) in [
            ("memory", ">=8GiB", "8GiB or more"),
            ("memory", "> 1.5 GiB, <= 2 TB", "above 1.5 GiB, at most 2 TB"),
            ("kernel", ">= 5.15", "5.15 or later"),
            ("kernel", "!= 6.x", "other than 6.x"),
            ("kernel", "== 6.1", "6.1"),
            ("kernel", "< 7", "below 7"),
            ("os_name", "host.one >= 2", "host.one >= 2"),
        ] {
            assert_eq!(Constraint::parse(HOST.row(fact), text).unwrap().in_words(Notation::Plain), plain);
        }
    }

    #[test]
    fn a_range_decides_only_what_holds_for_all_of_it() {
        let version = |text: &str| Value::Version(Version::parse(text).unwrap());
        for (text, most, expected) in [
            (">= 12.4", None, Some(true)),
            ("> 12.4", None, None),
            (">= 12.8", None, None),
            ("< 12.4", None, Some(false)),
            ("<= 12.4", None, None),
            ("= 12.4", None, None),
            ("!= 12.2", None, Some(true)),
            ("12.x", None, None),
            ("11.x", None, Some(false)),
            (">= 12.0, < 13", None, None),
            (">= 12.8", Some("12.6"), Some(false)),
            ("12.x", Some("12.6"), Some(true)),
            ("!= 12.5", Some("12.6"), None),
            ("= 12.4", Some("12.4"), Some(true)),
        ] {
            let constraint = Constraint::parse(HOST.row("kernel"), text).unwrap();
            let range = ValueRange { least: version("12.4"), most: most.map(version) };
            assert_eq!(constraint.holds_within(&range), expected, "{text} up to {most:?}");
            assert!(expected.is_none_or(|holds| constraint.holds(&Reading::Known(version("12.4"))) == holds));
        }
    }
}
