//! Constraints on one fact: reading their text, and testing a value against them.

use std::cmp::Ordering;
use std::fmt;

use super::diagnostic::Mistake;
use crate::model::{Decimal, Fact, Kind, Reading, Value, Version, bytes};
use crate::text::{Glob, Words, closest};

/// Holds if `is` does, one of `one_of` does, and none of `none_of` does; each only if given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint {
    pub(super) is: Option<Test>,
    pub(super) one_of: Vec<Test>,
    pub(super) none_of: Vec<Test>,
}

impl Constraint {
    /// Reads the string form. The error says how to fix it.
    pub fn parse(fact: &Fact, text: &str) -> Result<Self, String> {
        Test::parse(fact, text).map(Self::from)
    }

    /// Text that is there and does not match `pattern`.
    pub fn unlike(fact: &Fact, pattern: &str) -> Result<Self, String> {
        Test::parse(fact, pattern).map(|_| Self::word(pattern.trim(), false))
    }

    /// Text that is `word`, or that is there and is not. The word need not be one that gpugate knows.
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

    /// As a message words it: a lone `none_of` comparison is turned round, so `> 0` needs `0`.
    pub fn in_words(&self) -> String {
        let (None, [], [Test::Compare(all)]) = (&self.is, &self.one_of[..], &self.none_of[..]) else {
            return self.to_string();
        };
        match &all[..] {
            [Comparison { operator: Operator::Above, bound: Bound::Number(0), .. }] => "0".to_owned(),
            [Comparison { operator, spelling, .. }] => {
                let operand = Operator::split(spelling).map_or(&**spelling, |(_, operand)| operand);
                format!("{} {operand}", operator.opposite().symbol())
            }
            _ => self.to_string(),
        }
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
            .any(|test| matches!(test, Test::Has(words) if words.iter().any(|own| own == word)))
    }

    /// A size that it compares with and that is within 1% of `size`.
    pub fn size_near(&self, size: u64) -> Option<u64> {
        let comparisons =
            self.tests().flat_map(|test| if let Test::Compare(all) = test { &all[..] } else { &[] });
        comparisons.into_iter().find_map(|comparison| match comparison.bound {
            Bound::Number(bound) if bound.abs_diff(size) <= bound / 100 => Some(bound),
            _ => None,
        })
    }

    pub fn misspellings(&self, fact: &Fact) -> Vec<Mistake> {
        self.tests().flat_map(|test| test.misspellings(fact)).collect()
    }

    fn tests(&self) -> impl Iterator<Item = &Test> {
        self.is.iter().chain(&self.one_of).chain(&self.none_of)
    }
}

impl From<Test> for Constraint {
    fn from(test: Test) -> Self {
        Self { is: Some(test), ..Self::default() }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |lead: &str, tests: &[Test]| {
            let tests: Vec<String> = tests.iter().map(Test::to_string).collect();
            (!tests.is_empty()).then(|| format!("{lead} {}", tests.join(" | ")))
        };
        let is = self.is.as_ref().map(Test::to_string).filter(|is| is != "*" || self.none_of.is_empty());
        let parts = [is, list("one of", &self.one_of), list("anything but", &self.none_of)];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Flag(bool),
    /// All of them.
    Compare(Vec<Comparison>),
    /// As written, and compiled.
    Pattern(String, Glob),
    Has(Vec<String>),
}

impl Test {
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
                check_spelling(fact, text).map(|()| Self::Pattern(text.to_owned(), Glob::new(text)))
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

    /// Its words and patterns that match nothing, where all the values of `fact` are known.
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
                && !known.iter().any(|own| pattern.matches(own))
        };
        let mistake = |word: &String| {
            Mistake::new(format!("`{word}` is not a value of `{}`", fact.key))
                .suggest(word.trim_matches('*'), &known)
        };
        typed.iter().filter(matches_nothing).map(mistake).collect()
    }

    /// `words` are those of `value`, if it is a set.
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

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Compare(all) => f.write_str(
                &all.iter().map(|comparison| &*comparison.spelling).collect::<Vec<_>>().join(", "),
            ),
            Self::Pattern(pattern, _) => f.write_str(pattern),
            Self::Has(words) => f.write_str(&words.join(" ")),
        }
    }
}

fn has_comma_in_number(text: &str) -> bool {
    text.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']))
}

/// A near miss of a usual value keeps a profile from opening. For the rest see [`Test::misspellings`].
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

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    pub(super) operator: Operator,
    pub(super) bound: Bound,
    spelling: String,
}

#[derive(Clone, Debug)]
pub(super) enum Bound {
    Number(u64),
    Decimal(Decimal),
    Version(Version),
    /// `2.x`.
    Series(Version),
}

impl Comparison {
    /// `alone` is false beside other clauses, where a bare number is more likely a decimal comma.
    fn parse(kind: Kind, clause: &str, alone: bool) -> Result<Self, String> {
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
        let operator = match (split, &bound) {
            (Some((Operator::Equal | Operator::Unequal, _)) | None, Bound::Series(_)) => {
                split.map_or(Operator::Equal, |(operator, _)| operator)
            }
            (Some(_), Bound::Series(first)) => {
                return Err(format!("a series takes only `=` or `!=`: compare with `{first}.0` instead"));
            }
            (Some((operator, _)), _) => operator,
            (None, _) if matches!(kind, Kind::Integer | Kind::Number) && alone => Operator::Equal,
            (None, _) => {
                return Err(format!("`{operand}` needs an operator: write `>= {operand}` or `= {operand}`"));
            }
        };
        let spelling = match split {
            Some(_) => format!("{} {operand}", operator.symbol()),
            None => operand.to_owned(),
        };
        Ok(Self { operator, bound, spelling })
    }

    fn passes(&self, value: &Value) -> bool {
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
    /// Longer symbols before their prefixes.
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

    pub fn misspelt(text: &str) -> Option<&'static str> {
        [("=>", ">="), ("≥", ">="), ("=<", "<="), ("≤", "<="), ("<>", "!="), ("≠", "!=")]
            .into_iter()
            .find_map(|(typed, meant)| text.starts_with(typed).then_some(meant))
    }

    fn symbol(self) -> &'static str {
        Self::SYMBOLS.iter().rfind(|(_, operator)| *operator == self).map_or("", |(symbol, _)| symbol)
    }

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

    pub(super) fn accepts(self, order: Ordering) -> bool {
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
