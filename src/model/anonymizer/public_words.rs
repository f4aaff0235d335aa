//! The words that systems, drivers and public packages choose for their files, and that users do not.

use std::collections::HashSet;

use crate::model::identity::VENDORS;

/// What a backend adds to the words that may stay.
pub(crate) struct PublicWords {
    /// The words in the names of its files and folders, separated by spaces.
    pub names: &'static str,
    /// The starts of file names that its diagnosis looks for. The stand-in for a private name keeps them.
    pub starts: &'static [&'static str],
    /// The extensions that its diagnosis looks for, which a stand-in keeps too.
    pub extensions: &'static [&'static str],
    /// How its API's functions, error codes and other names start, such as `vk` and `VK_ERROR_`. A prefix that does
    /// not end with `_` counts only if a capital letter follows it.
    pub api_prefixes: &'static [&'static str],
}

/// The public words that belong to no backend.
const SYSTEM_WORDS: PublicWords = PublicWords {
    names: include_str!("names.txt"),
    starts: &["lib"],
    extensions: &[".so", ".dll"],
    api_prefixes: &["SIG"],
};
/// These ordinary words are public only beside a name: `libtorch_global_deps.so` is public, but not `gpu-04`.
const QUALIFIERS: &str = include_str!("qualifiers.txt");
/// How the symbols of PyTorch's C++ namespaces start. They stay, since a missing one tells which build was expected.
const PUBLIC_NAMESPACES: [&str; 6] = ["_ZN3c10", "_ZNK3c10", "_ZN2at", "_ZNK2at", "_ZN5torch", "_ZNK5torch"];
/// A number in a public name has at most this many digits. A longer one may be a user's or a job's.
const MOST_DIGITS: usize = 5;

/// The public words of the system and of all backends.
pub(super) struct Vocabulary {
    lists: Vec<&'static PublicWords>,
    names: HashSet<&'static str>,
    qualifiers: HashSet<&'static str>,
}

impl Vocabulary {
    pub fn new(words_of_backends: impl IntoIterator<Item = &'static PublicWords>) -> Self {
        let lists: Vec<_> = [&SYSTEM_WORDS].into_iter().chain(words_of_backends).collect();
        let names = lists.iter().flat_map(|list| listed_words(list.names)).collect();
        Self { lists, names, qualifiers: listed_words(QUALIFIERS).collect() }
    }

    /// Whether `word` is a public name. It must be in lower case, and may start with `lib`.
    pub fn is_name(&self, word: &str) -> bool {
        is_listed(&self.names, word)
    }

    /// Whether the name of a file, folder or package has a public name in it, and no other word but qualifiers.
    pub fn is_public_file_name(&self, name: &str) -> bool {
        let is_drive = matches!(name.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':']);
        if name.len() < 2 || name == ".." || is_drive {
            return true;
        }
        let name = without_content_hash(name).to_lowercase();
        let words: Vec<&str> =
            name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        name.is_ascii()
            && words.iter().any(|word| word.len() > 1 && self.is_name(word))
            && words.iter().all(|word| self.is_name(word) || is_listed(&self.qualifiers, word))
            && name.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= MOST_DIGITS)
    }

    /// Whether `word` is a function, an error code or a symbol of a public API.
    pub fn is_api_name(&self, word: &str) -> bool {
        let mut prefixes = self.lists.iter().flat_map(|list| list.api_prefixes);
        let has_prefix = prefixes.any(|prefix| {
            let ends_a_word =
                |rest: &str| prefix.ends_with('_') || rest.starts_with(|c: char| c.is_ascii_uppercase());
            word.strip_prefix(prefix).is_some_and(ends_a_word)
        });
        let has_namespace = PUBLIC_NAMESPACES.iter().any(|namespace| word.starts_with(namespace));
        (has_prefix || has_namespace) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// What a diagnosis needs of a private file name: the words that its stand-in starts with, and its extension.
    pub fn clues_in(&self, name: &str) -> (String, &'static str) {
        let starts = self.lists.iter().flat_map(|list| list.starts).filter(|start| name.starts_with(**start));
        // A diagnosis looks for a vendor anywhere in a path.
        let vendors = VENDORS.iter().map(|vendor| &vendor.key).filter(|vendor| name.contains(**vendor));
        let mut extensions = self.lists.iter().flat_map(|list| list.extensions).copied();
        (
            starts.chain(vendors).flat_map(|word| [word, "-"]).collect(),
            extensions.find(|extension| name.ends_with(extension)).unwrap_or(""),
        )
    }
}

/// The words of a list, in which a line that starts with `#` is a comment.
fn listed_words(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

/// Whether `word` is in `list`, with or without a leading `lib`.
fn is_listed(list: &HashSet<&str>, word: &str) -> bool {
    list.contains(word) || word.strip_prefix("lib").is_some_and(|rest| list.contains(rest))
}

/// Removes the hash with which wheels rename the libraries that they bundle: `libgomp-a34b3233.so.1`.
fn without_content_hash(name: &str) -> String {
    let is_hash = |digits: &str| digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let parts =
        name.split_once(".so").and_then(|(stem, version)| Some((stem.rsplit_once(['-', '.'])?, version)));
    match parts {
        Some(((library, hash), version)) if is_hash(hash) => format!("{library}.so{version}"),
        _ => name.to_owned(),
    }
}
