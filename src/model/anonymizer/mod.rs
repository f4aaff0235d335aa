//! Takes what is private out of a snapshot. Only what is known to be harmless stays.
//!
//! A path, a variable or a UUID is replaced as a value, by the methods in this file. Some text arrives as a
//! finished sentence, such as a driver's complaint or a stored remark. `sentence.rs` keeps of that only
//! gpugate's own phrases, and treats every other word as a value.

mod phrases;
mod public_words;
mod sentence;

use std::collections::HashMap;

pub(crate) use public_words::PublicWords;

use self::public_words::Vocabulary;
use super::table::{Facts, Reading};
use super::value::Value;

/// What separates the folders of a path, on any system.
const SEPARATORS: [char; 2] = ['/', '\\'];
/// Each sentence is searched for each of these folders, so their number has a limit. The words of any
/// further folder are hidden one by one.
const MOST_KNOWN_FOLDERS: usize = 256;

/// Replaces private values with stand-ins.
///
/// It numbers what it hides, so that equal things stay equal and different ones different, across machines too.
pub(crate) struct Anonymizer {
    vocabulary: Vocabulary,
    /// The number of each UUID that has been hidden.
    uuid_numbers: HashMap<String, usize>,
    /// The number of each word or file name that has been hidden.
    word_numbers: HashMap<String, usize>,
    /// The names of the machine at hand, in lower case, with and without their domain.
    machine_names: Vec<String>,
    /// The folders whose names have spaces or punctuation, the longest first. In a sentence each is one value.
    known_folders: Vec<String>,
}

impl Anonymizer {
    pub fn new(words_of_backends: impl IntoIterator<Item = &'static PublicWords>) -> Self {
        Self {
            vocabulary: Vocabulary::new(words_of_backends),
            uuid_numbers: HashMap::new(),
            word_numbers: HashMap::new(),
            machine_names: Vec::new(),
            known_folders: Vec::new(),
        }
    }

    /// Moves on to another machine. Its two names are hidden from now on, even where they are made of public words.
    pub fn start_machine(&mut self, name: &str, alias: &str) {
        let [name, alias] = [name, alias].map(str::to_lowercase);
        let without_domain = |name: &str| name.split('.').next().unwrap_or(name).to_owned();
        self.machine_names = vec![without_domain(&name), without_domain(&alias), name, alias];
        // Two kinds of name give nothing away: a number, as a launcher's task has, and a public word such as `linux`.
        self.machine_names.retain(|name| name.parse::<u16>().is_err() && !self.vocabulary.is_name(name));
        self.machine_names.retain(|name| !name.is_empty());
    }

    /// Remembers the folders of a path that later sentences may hold, so that each folder is replaced whole.
    pub fn expect_path(&mut self, path: &str) {
        for folder in path.split(SEPARATORS).filter(|folder| folder.contains(phrases::is_between_words)) {
            let is_new = !self.known_folders.iter().any(|known| known == folder);
            if is_new && self.known_folders.len() < MOST_KNOWN_FOLDERS {
                let position = self.known_folders.partition_point(|known| known.len() >= folder.len());
                self.known_folders.insert(position, folder.to_owned());
            }
        }
    }

    /// Anonymizes the value of an environment variable, which is a list of devices or paths.
    pub fn variable(&mut self, value: &str) -> String {
        map_pieces(value, &[',', ':', ';'], |entry| match entry {
            index if index.split(' ').all(|word| word.is_empty() || is_figure(word)) => index.to_owned(),
            uuid if uuid.starts_with("GPU-") || uuid.starts_with("MIG-") => self.uuid(uuid),
            path => self.path(path),
        })
    }

    /// Keeps `text` if it is a version, as it is expected to be, and otherwise hides it.
    pub fn version(&mut self, text: &str) -> String {
        let is_version = text.chars().all(|c| c.is_ascii_digit() || c == '.');
        if is_version { text.to_owned() } else { self.path(text) }
    }

    /// Anonymizes each sentence in place, as [`Self::message`] does.
    pub fn messages<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) {
        for text in texts {
            *text = self.message(text);
        }
    }

    /// Hides, in place, each name in each path that is not public.
    pub fn paths<'t>(&mut self, paths: impl IntoIterator<Item = &'t mut String>) {
        for path in paths {
            *path = self.path(path);
        }
    }

    /// Replaces a device's UUID, and anonymizes the facts whose words a user or a site chooses.
    pub fn facts(&mut self, facts: &mut Facts) {
        let mut replacements = Vec::new();
        for (fact, reading) in facts.iter() {
            let replacement = match reading {
                Reading::Known(Value::Text(uuid)) if fact.key == "uuid" && !uuid.is_empty() => {
                    Value::verbatim(self.uuid(uuid))
                }
                _ if !fact.may_be_private => continue,
                Reading::Known(Value::Text(text)) => Value::verbatim(self.message(text)),
                Reading::Known(Value::Set(words)) => Value::set(words.iter().map(|word| self.message(word))),
                _ => continue,
            };
            replacements.push((fact, replacement));
        }
        for (fact, replacement) in replacements {
            facts.insert(fact, replacement);
        }
    }

    /// Replaces a UUID with a made-up one. A leading `GPU-` or `MIG-` stays.
    fn uuid(&mut self, text: &str) -> String {
        let is_kind =
            |(kind, _): &(&str, &str)| kind.eq_ignore_ascii_case("GPU-") || kind.eq_ignore_ascii_case("MIG-");
        let (kind, digits) = text.split_at_checked(4).filter(is_kind).unwrap_or(("", text));
        let number = number_secret(&mut self.uuid_numbers, digits.to_lowercase());
        format!("{kind}{number:08x}-0000-4000-8000-000000000000")
    }

    /// Hides each name in `path` that is not public.
    fn path(&mut self, path: &str) -> String {
        self.expect_path(path);
        map_pieces(path, &SEPARATORS, |name| self.file_name(name))
    }

    /// Keeps the name of one file or folder if it is public, and otherwise makes a stand-in such as `lib-hidden3.so`.
    fn file_name(&mut self, name: &str) -> String {
        if self.vocabulary.is_public_file_name(name) && !self.names_the_machine(name) {
            return name.to_owned();
        }
        let (start, extension) = self.vocabulary.clues_in(name);
        format!("{start}hidden{}{extension}", number_secret(&mut self.word_numbers, name.to_owned()))
    }

    /// Whether one of the machine's names stands in `text` as a word.
    fn names_the_machine(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.machine_names.iter().any(|name| has_word(&text, name))
    }
}

/// Gives `secret` its number. Secrets are counted from 1, in order of appearance.
fn number_secret(known: &mut HashMap<String, usize>, secret: String) -> usize {
    let next = known.len() + 1;
    *known.entry(secret).or_insert(next)
}

/// Whether `word` is an index, a count or a version, such as `-1` or `580.65.06`.
/// An IP address or a long number is not.
fn is_figure(word: &str) -> bool {
    let groups = word.strip_prefix('-').unwrap_or(word).split(['.', '-']);
    let is_short_number =
        |group: &str| (1..=5).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit());
    groups.clone().count() <= 3 && groups.into_iter().all(is_short_number)
}

/// Applies `change` to each piece of `text` between the separators, which stay.
fn map_pieces(text: &str, separators: &[char], mut change: impl FnMut(&str) -> String) -> String {
    let changed = |piece: &str| {
        let (content, separator) = piece.split_at(piece.strip_suffix(separators).unwrap_or(piece).len());
        change(content) + separator
    };
    text.split_inclusive(separators).map(changed).collect()
}

/// Whether `word` stands in `text` with no letter or digit next to it.
fn has_word(text: &str, word: &str) -> bool {
    let stands_alone = |(start, _): (usize, &str)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    };
    // The lengths are compared first, since `match_indices` is slow to start on a long word, however short the text.
    word.len() <= text.len() && text.match_indices(word).any(stands_alone)
}
