//! The parser's state, and how it reads TOML's own types while gathering mistakes.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::needs::Target;
use crate::profile::diagnostic::{MOST_SHOWN, Mistake, Source};
use crate::profile::loader::FileLoader;
use crate::profile::merged::NamedTarget;

/// How deeply conditions may be nested.
pub(super) const MAX_CONDITION_DEPTH: usize = 32;

/// A TOML value, with its place in the text.
pub(super) type Item<'t> = Spanned<DeValue<'t>>;
/// A TOML key, with its place in the text.
pub(super) type Key<'t> = Spanned<DeString<'t>>;

/// Reads one profile's file. A method that meets a mistake records it and returns `None`, and parsing goes on, so
/// that one run reports them all.
pub(super) struct Parser<'s> {
    pub source: &'s Arc<Source>,
    pub loader: &'s dyn FileLoader,
    pub mistakes: Vec<Mistake>,
    /// Values that no machine can have. Unlike `mistakes`, they do not keep the profile from opening.
    pub misspellings: Vec<Mistake>,
    /// The binaries, programs and environments that the file names. None of them is opened here.
    pub targets: Vec<NamedTarget>,
}

impl Parser<'_> {
    /// Records a target, with the `span` at which it is reported if it cannot be read.
    pub fn add_target(&mut self, target: Target, span: Range<usize>) {
        self.targets.push(NamedTarget { target, place: Some((Arc::clone(self.source), span)) });
    }

    pub fn report(&mut self, span: Range<usize>, mistake: Mistake) {
        self.mistakes.push(mistake.at(self.source, span));
    }

    /// Reports the unknown key `name` as `mistake` words it. Looking for a suggestion is slow, so that is skipped once
    /// there are far more mistakes than are printed.
    pub fn report_with_suggestion(
        &mut self,
        span: Range<usize>,
        name: &str,
        mistake: impl FnOnce() -> Mistake,
    ) {
        let plain = || Mistake::new(format!("unknown key `{name}`"));
        self.report(span, if self.mistakes.len() < 2 * MOST_SHOWN { mistake() } else { plain() });
    }

    /// Reports a key that is not among the `known` ones.
    pub fn unknown_key(&mut self, key: &Key<'_>, known: &[&str]) {
        let name = key.get_ref();
        self.report_with_suggestion(key.span(), name, || {
            Mistake::new(format!("unknown key `{name}`")).suggest(name, known)
        });
    }

    /// Returns `found`. If there is none, it reports that `item` is not what was `wanted`.
    pub fn expect<T>(&mut self, item: &Item<'_>, wanted: &str, found: Option<T>) -> Option<T> {
        if found.is_none() {
            self.report(item.span(), Mistake::new(format!("expected {wanted}, found {}", describe(item))));
        }
        found
    }

    pub fn table<'a, 't>(&mut self, item: &'a Item<'t>) -> Option<&'a DeTable<'t>> {
        self.expect(item, "a table", item.get_ref().as_table())
    }

    pub fn string<'a>(&mut self, item: &'a Item<'_>) -> Option<&'a str> {
        self.expect(item, "a string", item.get_ref().as_str())
    }

    pub fn flag(&mut self, item: &Item<'_>) -> Option<bool> {
        self.expect(item, "`true` or `false`", item.get_ref().as_bool())
    }

    pub fn count(&mut self, item: &Item<'_>) -> Option<u64> {
        self.expect(item, "a whole number, 1 or more", whole_number(item).filter(|count| *count > 0))
    }

    /// Reads a list with at least one element. An empty one would pass or fail everything.
    pub fn list<'a, 't>(&mut self, item: &'a Item<'t>) -> Option<&'a [Item<'t>]> {
        let elements = item.get_ref().as_array().map(|array| &array[..]);
        self.expect(item, "a list with at least one entry", elements.filter(|elements| !elements.is_empty()))
    }

    /// Reads a path, which is relative to the profile's own file.
    pub fn path(&mut self, item: &Item<'_>) -> Option<PathBuf> {
        let name = self.expect(item, "a path", item.get_ref().as_str().filter(|name| !name.is_empty()))?;
        let folder = Path::new(&*self.source.name).parent().filter(|_| self.source.is_file);
        Some(folder.unwrap_or(Path::new("")).join(name))
    }

    /// Reads one of the words in `choices`, in any case, and returns what it stands for.
    pub fn choice<T: Copy>(&mut self, item: &Item<'_>, choices: &[(&str, T)]) -> Option<T> {
        let typed = self.string(item)?;
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(typed));
        if chosen.is_none() {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            self.report(item.span(), Mistake::new(format!("unknown value `{typed}`")).suggest(typed, &words));
        }
        chosen.map(|(_, value)| *value)
    }
}

/// The mistake of nesting conditions past the limit.
pub(super) fn too_deep() -> Mistake {
    Mistake::new(format!(
        "this is nested too deeply: the limit for conditions is {MAX_CONDITION_DEPTH} levels"
    ))
}

/// The elements of a list, or else the lone value.
pub(super) fn one_or_many<'a, 't>(item: &'a Item<'t>) -> &'a [Item<'t>] {
    item.get_ref().as_array().map_or(std::slice::from_ref(item), |array| &array[..])
}

pub(super) fn whole_number(item: &Item<'_>) -> Option<u64> {
    let integer = item.get_ref().as_integer()?;
    u64::from_str_radix(integer.as_str(), integer.radix()).ok()
}

/// Names what `item` is, for a message that says what was expected instead.
pub(super) fn describe(item: &Item<'_>) -> String {
    match item.get_ref() {
        DeValue::String(_) => "a string".to_owned(),
        DeValue::Integer(integer) => format!("the number {integer}"),
        DeValue::Float(float) => format!("the number {float}"),
        DeValue::Boolean(flag) => format!("`{flag}`"),
        DeValue::Datetime(_) => "a date".to_owned(),
        DeValue::Array(array) if array.is_empty() => "an empty list".to_owned(),
        DeValue::Array(_) => "a list".to_owned(),
        DeValue::Table(table) if table.is_empty() => "an empty table".to_owned(),
        DeValue::Table(_) => "a table".to_owned(),
    }
}

/// Like collecting into an `Option`, but it visits every element so that each can report its mistake.
pub(super) fn all_of<T>(parsed: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let parsed: Vec<Option<T>> = parsed.collect();
    parsed.into_iter().collect()
}
