//! Stores what every machine has of one aspect, in little memory: each distinct value is kept once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::aspect::{Aspect, Sample, Source};
use crate::model::{Reading, Snapshot, Value, rounded};

/// A position in a list of distinct values, which stands for the value there.
pub(super) type Code = u32;

/// The code of [`Entry::NotApplicable`] in every column.
pub(super) const NOT_APPLICABLE: Code = 0;
/// The code of [`Entry::Unknown`] in every column.
pub(super) const UNKNOWN: Code = 1;

/// What one machine, or one of its platforms or devices, has of an aspect.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Entry {
    /// The machine has nothing that the aspect could describe, such as no device.
    NotApplicable,
    Unknown,
    /// A single value, and for a set the further words that it may or may not hold. Both lists of words are sorted.
    Single(Reading, Box<[String]>),
    /// The machine's platforms or devices do not all agree. Holds the code of each one's entry.
    Mixed(Box<[Code]>),
}

/// One aspect of every machine.
pub(super) struct Column {
    pub aspect: Aspect,
    /// The distinct entries. A [`Code`] is a position in them.
    entries: IndexSet<Entry, RandomState>,
    codes: MachineCodes,
    /// The latest reading and its code. Nearly every reading equals the one before, and so needs no look-up.
    latest: Option<(Reading, Code)>,
    /// For an approximate size: the code of each [`size_bucket`], and how often that bucket was met.
    size_buckets: IndexMap<u64, (Code, usize), RandomState>,
    /// Maps the code of a rare size to that of the commoner size which it counts as.
    merged_sizes: HashMap<Code, Code>,
    /// The buffer in which [`Self::add`] gathers a machine's codes, kept to save an allocation.
    sample_codes: Vec<Code>,
}

impl Column {
    pub fn new(aspect: Aspect) -> Self {
        Self {
            aspect,
            entries: IndexSet::from_iter([Entry::NotApplicable, Entry::Unknown]),
            codes: MachineCodes::new(),
            latest: None,
            size_buckets: IndexMap::default(),
            merged_sizes: HashMap::default(),
            sample_codes: Vec::new(),
        }
    }

    pub fn entry(&self, code: Code) -> &Entry {
        &self.entries[code as usize]
    }

    pub fn code_of(&self, machine: u32) -> Code {
        self.codes.get(machine)
    }

    /// Whether all devices of all machines have one value.
    pub fn is_constant(&self) -> bool {
        matches!(self.codes, MachineCodes::Same { code, .. } if !matches!(self.entry(code), Entry::Mixed(_)))
    }

    /// Records the next machine, and returns its entry.
    pub fn add(&mut self, machine: &Snapshot) -> &Entry {
        let Self { aspect, entries, latest, size_buckets, sample_codes, .. } = self;
        sample_codes.clear();
        aspect.for_each_sample(machine, |Sample { reading, undecided }| {
            let mut intern = |reading| entries.insert_full(normalized_entry(reading, undecided)).0 as Code;
            sample_codes.push(match (reading, &*latest) {
                (None, _) => UNKNOWN,
                (Some(reading @ Reading::Known(Value::Size(size))), _) if aspect.is_approximate() => {
                    let (code, count) =
                        size_buckets.entry(size_bucket(*size)).or_insert_with(|| (intern(reading), 0));
                    *count += 1;
                    *code
                }
                (Some(reading), Some((before, code))) if undecided.is_empty() && reading == before => *code,
                (Some(reading), _) => {
                    let code = intern(reading);
                    *latest = undecided.is_empty().then(|| (reading.clone(), code));
                    code
                }
            });
        });
        let code = match sample_codes.first() {
            None => NOT_APPLICABLE,
            Some(first) if sample_codes.iter().all(|code| code == first) => *first,
            _ => entries.insert_full(Entry::Mixed(sample_codes[..].into())).0 as Code,
        };
        self.codes.push(code);
        self.entry(code)
    }

    /// Makes each size count as a commoner one that is within 1% of it, if there is one. Call it after the last
    /// machine, since only then is it known which sizes are the common ones.
    pub fn merge_sizes(&mut self) {
        self.size_buckets.sort_by_cached_key(|_, (_, count)| Reverse(*count));
        let mut kept = BTreeMap::new();
        for (&size, &(code, _)) in &self.size_buckets {
            // The sizes may differ by a hundredth of the larger, whichever that is.
            let near = kept.range(size - size / 100..=size.saturating_add(size / 99));
            if let Some((_, commoner)) = near.min_by_key(|(other, _)| size.abs_diff(**other)) {
                self.merged_sizes.insert(code, *commoner);
            } else {
                kept.insert(size, code);
            }
        }
    }

    /// The code that a single value counts as after [`Self::merge_sizes`]. For most values it is their own.
    pub fn merged(&self, code: Code) -> Code {
        self.merged_sizes.get(&code).copied().unwrap_or(code)
    }

    /// Whether any part of the entry is unknown: its value, that of one device, or a word of a set.
    pub fn has_gaps(&self, code: Code) -> bool {
        match self.entry(code) {
            Entry::NotApplicable => false,
            Entry::Unknown => true,
            Entry::Single(_, undecided) => !undecided.is_empty(),
            Entry::Mixed(codes) => codes.iter().any(|code| self.has_gaps(*code)),
        }
    }

    /// Whether two single values may be the same. Two sets may, if they differ only in undecided words.
    pub fn may_agree(&self, first: Code, second: Code) -> bool {
        first == second
            || self.differing_words(first, second).is_some_and(|words| words.iter().all(Vec::is_empty))
    }

    /// The words that only the first set holds, and those that only the second does. `None` unless both are sets.
    pub fn differing_words(&self, first: Code, second: Code) -> Option<[Vec<&str>; 2]> {
        let as_set = |code| match self.entry(code) {
            Entry::Single(Reading::Known(Value::Set(words)), undecided) => Some(WordSet { words, undecided }),
            _ => None,
        };
        let (first, second) = (as_set(first)?, as_set(second)?);
        Some([first.words_not_in(&second), second.words_not_in(&first)])
    }

    /// Writes a single value as the report shows it.
    pub fn show(&self, code: Code) -> String {
        let value = match self.entry(code) {
            Entry::Single(Reading::Known(value), _) => value,
            Entry::Single(Reading::Absent, _) => return "absent".to_owned(),
            Entry::NotApplicable => return "none".to_owned(),
            Entry::Unknown | Entry::Mixed(_) => return "unknown".to_owned(),
        };
        match (value, self.aspect.source) {
            (Value::Set(pairs), Source::Links(_)) if pairs.is_empty() => "all pairs".to_owned(),
            (Value::Set(pairs), Source::Links(_)) => format!("all pairs but {}", pairs.join(" ")),
            (Value::Set(words), _) if words.is_empty() => "none".to_owned(),
            // Two sizes may round to the same text.
            (Value::Size(size), _) if !self.aspect.is_approximate() && value.to_string().contains('.') => {
                format!("{value} ({size} bytes)")
            }
            _ => value.to_string(),
        }
    }
}

/// The sorted words that a set holds, and the further words that it may or may not hold.
struct WordSet<'a> {
    words: &'a [String],
    undecided: &'a [String],
}

impl<'a> WordSet<'a> {
    /// The words of this set that `other` certainly lacks.
    fn words_not_in(&self, other: &Self) -> Vec<&'a str> {
        let is_lacking = |word: &&String| {
            other.words.binary_search(word).is_err() && other.undecided.binary_search(word).is_err()
        };
        self.words.iter().filter(is_lacking).map(String::as_str).collect()
    }
}

/// Makes the entry for a reading, in a form that is equal for readings that mean the same.
fn normalized_entry(reading: &Reading, undecided: &[String]) -> Entry {
    let reading = match reading {
        Reading::Known(Value::Set(words)) => Value::Set(sorted_once(words)).into(),
        // jq rounds large numbers, and one snapshot may have been through it while another has not.
        Reading::Known(Value::Integer(number)) => {
            Value::Integer(rounded::without_lost_digits(*number)).into()
        }
        Reading::Known(Value::Size(size)) => Value::Size(rounded::without_lost_digits(*size)).into(),
        _ => reading.clone(),
    };
    Entry::Single(reading, sorted_once(undecided).into())
}

/// Sorts the words, and drops repeats.
fn sorted_once(words: &[String]) -> Vec<String> {
    words.iter().collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Keeps the 14 highest bits of a size, so that sizes within about a ten-thousandth are stored as one.
fn size_bucket(size: u64) -> u64 {
    let bits_in_use = u64::MAX >> size.leading_zeros().min(63);
    let dropped_bits = bits_in_use >> 14;
    size & !dropped_bits
}

/// A [`Code`] for each machine, in as few bytes as will do.
///
/// Most aspects have one value in a whole fleet, and nearly all the others a few.
pub(super) enum MachineCodes {
    /// All `machines` so far have one code.
    Same {
        code: Code,
        machines: usize,
    },
    /// Every code fits in a byte.
    Narrow(Vec<u8>),
    Wide(Vec<Code>),
}

impl MachineCodes {
    pub fn new() -> Self {
        Self::Same { code: 0, machines: 0 }
    }

    pub fn get(&self, machine: u32) -> Code {
        match self {
            Self::Same { code, .. } => *code,
            Self::Narrow(codes) => codes[machine as usize].into(),
            Self::Wide(codes) => codes[machine as usize],
        }
    }

    /// Adds the next machine's code, and moves to a wider form if that is needed.
    pub fn push(&mut self, next: Code) {
        match (&mut *self, u8::try_from(next)) {
            (Self::Same { code, machines }, _) if *code == next || *machines == 0 => {
                *code = next;
                *machines += 1;
            }
            (Self::Narrow(codes), Ok(narrow)) => codes.push(narrow),
            (Self::Wide(codes), _) => codes.push(next),
            (Self::Same { code, machines }, _) => {
                *self = match u8::try_from(*code) {
                    Ok(narrow) => Self::Narrow(vec![narrow; *machines]),
                    Err(_) => Self::Wide(vec![*code; *machines]),
                };
                self.push(next);
            }
            (Self::Narrow(codes), Err(_)) => {
                *self = Self::Wide(codes.iter().copied().map(Code::from).chain([next]).collect());
            }
        }
    }
}
