//! Anonymizes a finished sentence. A word stays only as a part of a known phrase, or as a public value.

use super::{Anonymizer, SEPARATORS, is_figure, phrases};
use crate::model::identity;

/// In this pattern of a UUID, each `x` stands for a hexadecimal digit.
const UUID_SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

impl Anonymizer {
    /// Anonymizes a sentence word by word. The spaces and punctuation between its words stay.
    pub fn message(&mut self, text: &str) -> String {
        let text = self.without_known_folders(text);
        let ranges = phrases::words(&text);
        let words: Vec<&str> = ranges.iter().map(|range| &text[range.clone()]).collect();
        let mut anonymous = String::new();
        let mut copied_to = 0;
        let mut follows_hidden = false;
        for (position, range) in ranges.into_iter().enumerate() {
            let word = words[position];
            let replacement = if is_figure(word) {
                // A number after a private word belongs to it, as in `PIN=1234`.
                if follows_hidden { self.file_name(&format!("#{word}")) } else { word.to_owned() }
            } else if self.is_in_known_phrase(&words, position) {
                word.to_owned()
            } else {
                self.value(word)
            };
            // A path counts as hidden only if its last name is.
            follows_hidden = replacement.rsplit(SEPARATORS).next() != word.rsplit(SEPARATORS).next();
            anonymous.extend([&text[copied_to..range.start], &replacement]);
            copied_to = range.end;
        }
        anonymous + &text[copied_to..]
    }

    /// Replaces the folders whose names would otherwise be taken for several words.
    fn without_known_folders(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        let folders: Vec<String> =
            self.known_folders.iter().filter(|name| text.contains(*name)).cloned().collect();
        for folder in folders {
            let stand_in = self.file_name(&folder);
            for separator in SEPARATORS {
                text = text.replace(&format!("{separator}{folder}"), &format!("{separator}{stand_in}"));
                text = text.replace(&format!("{folder}{separator}"), &format!("{stand_in}{separator}"));
            }
        }
        text
    }

    /// Whether the word at `position` makes a known phrase with a neighbour, or is one by itself.
    fn is_in_known_phrase(&self, words: &[&str], position: usize) -> bool {
        let with_neighbours = &words[position.saturating_sub(1)..words.len().min(position + 2)];
        with_neighbours.windows(2).any(phrases::is_known)
            || (phrases::is_known(&[words[position]]) && !self.names_the_machine(words[position]))
    }

    /// Anonymizes a word that is no part of a phrase. Error codes, names from an API and PCI addresses stay.
    fn value(&mut self, word: &str) -> String {
        let is_small_hex =
            word.strip_prefix("0x").is_some_and(|digits| u32::from_str_radix(digits, 16).is_ok());
        // A UUID may follow a prefix of four characters, such as `GPU-`.
        let has_uuid = is_uuid(word) || word.get(4..).is_some_and(is_uuid);
        if self.machine_names.contains(&word.to_lowercase()) {
            "MACHINE".to_owned()
        } else if has_uuid {
            self.uuid(word)
        } else if is_small_hex
            || self.vocabulary.is_api_name(word)
            || identity::parse_pci_address(word).is_some()
        {
            word.to_owned()
        } else {
            self.path(word)
        }
    }
}

fn is_uuid(word: &str) -> bool {
    let fits =
        |(byte, shape): (u8, &u8)| if *shape == b'-' { byte == b'-' } else { byte.is_ascii_hexdigit() };
    word.len() == UUID_SHAPE.len() && word.bytes().zip(UUID_SHAPE).all(fits)
}
