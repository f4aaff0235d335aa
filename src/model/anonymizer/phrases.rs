//! The phrases that are known to be harmless: gpugate's own, and the messages and names of operating systems.
//!
//! The build script collects gpugate's phrases from the string literals of its source, so a new message needs
//! no entry here. Rewording one changes no verdict, only what is hidden of a message that was stored earlier.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

/// The phrases that the build script found in gpugate's source, one on each line.
const GPUGATE_PHRASES: &str = include_str!(concat!(env!("OUT_DIR"), "/phrases.txt"));
/// The messages and names of operating systems, one on each line.
const SYSTEM_PHRASES: &str = include_str!("system_phrases.txt");

/// The [`key`] of each two words that follow each other in a phrase, and of each word that is a phrase by itself.
static KNOWN: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let mut known = HashSet::new();
    for line in GPUGATE_PHRASES.lines().chain(SYSTEM_PHRASES.lines()) {
        // A phrase ends where a value is put in, as in "{file} needs {name}". Every second piece names such a value.
        for phrase in line.split(['{', '}']).step_by(2) {
            let phrase: Vec<&str> = words(phrase).into_iter().map(|range| &phrase[range]).collect();
            if phrase.len() == 1 {
                known.insert(key(&phrase));
            } else {
                known.extend(phrase.windows(2).map(key));
            }
        }
    }
    known
});

/// Whether one word is a whole phrase, or two words follow each other in one.
pub(super) fn is_known(words: &[&str]) -> bool {
    KNOWN.contains(&key(words))
}

/// The form in which words are looked up. Sentences get a capital letter and nouns a plural as they are put
/// together, so neither counts.
fn key(words: &[&str]) -> String {
    let singular: Vec<&str> = words.iter().map(|word| word.strip_suffix('s').unwrap_or(word)).collect();
    singular.join(" ").to_lowercase()
}

/// Whether `c` is a space, or punctuation that is no part of an address, a path or a version.
pub(super) fn is_between_words(c: char) -> bool {
    c.is_ascii_whitespace() || ",;=<>()[]{}|&\"'`".contains(c)
}

/// Finds where the words of `text` stand, without the full stop or colon that ends a clause.
pub(super) fn words(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    // Each character between words takes one byte.
    for piece in text.split(is_between_words) {
        let word = piece.trim_end_matches(['.', ':', '?', '!']);
        let is_possessive = word == "s" && text[..start].ends_with('\'');
        if !word.is_empty() && !is_possessive {
            ranges.push(start..start + word.len());
        }
        start += piece.len() + 1;
    }
    ranges
}
