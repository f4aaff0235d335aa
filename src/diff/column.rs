//! What every machine has of one aspect, in little memory: each distinct value is kept once.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::aspect::{Aspect, Parts, Sample, Source};
use crate::model::{Reading, Value};

/// The position of an [`Entry`] in its column.
pub(super) type Code = u32;
pub(super) const NOT_APPLICABLE: Code = 0;
pub(super) const UNKNOWN: Code = 1;

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Entry {
    NotApplicable,
    Unknown,
    /// With the words that a set may hold besides. Both are sorted.
    One(Reading, Box<[String]>),
    /// The model and value of each platform or device, where they do not all agree.
    Each(Box<[(u32, Code)]>),
}

pub(super) struct Column {
    pub aspect: Aspect,
    entries: IndexSet<Entry, foldhash::fast::RandomState>,
    codes: Codes,
    /// Nearly every reading is the one before.
    last: Option<(Reading, Code)>,
    /// Of an approximate size: those that stand for their neighbours.
    sizes: BTreeSet<u64>,
    scratch: Vec<(u32, Code)>,
}

impl Column {
    pub fn new(aspect: Aspect) -> Self {
        Self {
            aspect,
            entries: IndexSet::from_iter([Entry::NotApplicable, Entry::Unknown]),
            codes: Codes::Same(NOT_APPLICABLE, 0),
            last: None,
            sizes: BTreeSet::new(),
            scratch: Vec::new(),
        }
    }

    pub fn entry(&self, code: Code) -> &Entry {
        &self.entries[code as usize]
    }

    pub fn code_of(&self, machine: u32) -> Code {
        match &self.codes {
            Codes::Same(code, _) => *code,
            Codes::Narrow(codes) => codes[machine as usize].into(),
            Codes::Wide(codes) => codes[machine as usize],
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.codes, Codes::Same(..))
    }

    /// Records the next machine, and gives its entry.
    pub fn add(&mut self, machine: &Parts<'_>) -> &Entry {
        let mut each = std::mem::take(&mut self.scratch);
        each.clear();
        let Self { aspect, entries, last, sizes, .. } = self;
        aspect.sample(machine, |Sample { model, reading, undecided }| {
            let code = match (reading, &*last) {
                (None, _) => UNKNOWN,
                (Some(reading), Some((before, code))) if undecided.is_empty() && reading == before => *code,
                (Some(reading), _) => {
                    let entry = normal(reading, undecided, aspect.is_approximate().then_some(&mut *sizes));
                    let code = entries.insert_full(entry).0 as Code;
                    *last = undecided.is_empty().then(|| (reading.clone(), code));
                    code
                }
            };
            each.push((model, code));
        });
        let code = match each.first() {
            None => NOT_APPLICABLE,
            Some((_, first)) if each.iter().all(|(_, code)| code == first) => *first,
            _ => self.entries.insert_full(Entry::Each(each[..].into())).0 as Code,
        };
        self.scratch = each;
        self.codes.push(code);
        self.entry(code)
    }

    /// Whether two single values may be the same.
    pub fn agree(&self, a: Code, b: Code) -> bool {
        a == b || self.words_between(a, b).is_some_and(|words| words.iter().all(Vec::is_empty))
    }

    /// Of two sets: the words that only the first is known to hold, and those that only the second is.
    pub fn words_between(&self, a: Code, b: Code) -> Option<[Vec<&str>; 2]> {
        let set = |code| match self.entry(code) {
            Entry::One(Reading::Known(Value::Set(words)), undecided) => Some([&words[..], undecided]),
            _ => None,
        };
        let (a, b) = (set(a)?, set(b)?);
        Some([(a, b), (b, a)].map(|([own, _], other)| {
            let lacking =
                own.iter().filter(|word| other.iter().all(|words| words.binary_search(word).is_err()));
            lacking.map(String::as_str).collect()
        }))
    }

    /// A single value.
    pub fn show(&self, code: Code) -> String {
        match (self.entry(code), self.aspect.source) {
            (Entry::One(Reading::Known(Value::Set(pairs)), _), Source::Links(_)) => match &pairs[..] {
                [] => "all pairs".to_owned(),
                _ => format!("all pairs but {}", pairs.join(" ")),
            },
            (Entry::One(Reading::Known(Value::Set(words)), _), _) if words.is_empty() => "none".to_owned(),
            // Two sizes may round to the same text.
            (Entry::One(Reading::Known(value @ Value::Size(size)), _), _)
                if !self.aspect.is_approximate() && value.to_string().contains('.') =>
            {
                format!("{value} ({size} bytes)")
            }
            (Entry::One(Reading::Known(value), _), _) => value.to_string(),
            (Entry::One(Reading::Absent, _), _) => "absent".to_owned(),
            (Entry::NotApplicable, _) => "none".to_owned(),
            (Entry::Unknown | Entry::Each(_), _) => "unknown".to_owned(),
        }
    }
}

/// `sizes` is given for an approximate fact.
fn normal(reading: &Reading, undecided: &[String], sizes: Option<&mut BTreeSet<u64>>) -> Entry {
    let sorted = |words: &[String]| Vec::from_iter(BTreeSet::from_iter(words.iter().cloned()));
    let reading = match (reading, sizes) {
        (Reading::Known(Value::Set(words)), _) => Value::Set(sorted(words)).into(),
        (Reading::Known(Value::Size(size)), Some(sizes)) => {
            let near = sizes.range(size - size / 100..=size.saturating_add(size / 100));
            let size = near.copied().min_by_key(|other| other.abs_diff(*size)).unwrap_or(*size);
            sizes.insert(size);
            Value::Size(size).into()
        }
        _ => reading.clone(),
    };
    Entry::One(reading, sorted(undecided).into())
}

/// A code for each machine. Most aspects have one value in a whole fleet, and nearly all the others a few.
enum Codes {
    Same(Code, usize),
    Narrow(Vec<u8>),
    Wide(Vec<Code>),
}

impl Codes {
    fn push(&mut self, code: Code) {
        match (&mut *self, u8::try_from(code)) {
            (Self::Same(same, count), _) if *same == code || *count == 0 => {
                (*same, *count) = (code, *count + 1)
            }
            (Self::Narrow(codes), Ok(narrow)) => codes.push(narrow),
            (Self::Wide(codes), _) => codes.push(code),
            (Self::Same(same, count), _) => {
                *self = match u8::try_from(*same) {
                    Ok(narrow) => Self::Narrow(vec![narrow; *count]),
                    Err(_) => Self::Wide(vec![*same; *count]),
                };
                self.push(code);
            }
            (Self::Narrow(codes), Err(_)) => {
                *self = Self::Wide(codes.iter().copied().map(Code::from).chain([code]).collect());
            }
        }
    }
}
