//! Makes text fit for output: safe to print, short enough, put into words, or unique as the name of a file or label.

use std::borrow::Cow;
use std::collections::HashMap;

/// Makes `text` one inert line. Characters that could start a line, drive a terminal or reorder what it shows are
/// written as escapes.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(needs_escape) && !text.contains("##[") {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    // GitHub Actions takes this for a command anywhere in a line of a log.
    escaped.replace("##[", "##\\[").into()
}

/// Tells whether a character is a control, a line or paragraph separator, a bidirectional control, or one of the two
/// that XML forbids.
fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Keeps at most `longest` characters of `text`, and adds dots if there were more.
pub(crate) fn clipped(text: &str, longest: usize) -> Cow<'_, str> {
    text.char_indices().nth(longest).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]).into())
}

/// Returns the offset of the first character that starts at or after byte `offset`, or else the length of the text.
/// `str` has this as `ceil_char_boundary` from Rust 1.91.
pub(crate) fn boundary_from(text: &str, offset: usize) -> usize {
    (offset..text.len()).find(|offset| text.is_char_boundary(*offset)).unwrap_or(text.len())
}

/// Returns the longest end of `text` that has at most this many bytes.
pub(crate) fn last_bytes(text: &str, bytes: usize) -> &str {
    &text[boundary_from(text, text.len().saturating_sub(bytes))..]
}

/// Writes a count with its noun, such as "1 device" or "2 devices".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Writes items as a list in words, such as "a, b and c".
pub(crate) fn listed(items: &[String], conjunction: &str) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// Writes a number with commas between its thousands, such as "4,096".
pub(crate) fn thousands(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        higher => format!("{},{:03}", thousands(higher), number % 1000),
    }
}

/// Makes the first letter of `text` a capital.
pub(crate) fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    match characters.next() {
        Some(first) => first.to_uppercase().chain(characters).collect(),
        None => String::new(),
    }
}

/// Returns eight hexadecimal digits that tell apart names which had to be cut or changed. The hash is FNV-1a, because
/// the standard library's may change between releases.
pub(crate) fn fingerprint(name: &str) -> String {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("{:08x}", name.bytes().fold(0x811c_9dc5, step))
}

/// Gives out names for files, labels or series, and none of them twice, whatever its letter case.
#[derive(Default)]
pub(crate) struct UniqueNames {
    /// Each name that was given out, in lower case, with the number of times that it was asked for.
    taken: HashMap<String, usize>,
}

impl UniqueNames {
    /// Returns `name` the first time that it is asked for, and later adds `separator` and a number, as in `name~2`.
    pub fn claim(&mut self, name: &str, separator: char) -> String {
        let mut candidate = name.to_owned();
        while self.taken.contains_key(&candidate.to_lowercase()) {
            let times_asked = self.taken.entry(name.to_lowercase()).or_default();
            *times_asked += 1;
            candidate = format!("{name}{separator}{times_asked}");
        }
        self.taken.insert(candidate.to_lowercase(), 1);
        candidate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_forge_a_line_or_colour_a_terminal() {
        assert_eq!(printable("a\nSUCCESS: \x1b[0m\u{202e}"), r"a\nSUCCESS: \u{1b}[0m\u{202e}");
        assert_eq!(printable("Ally's 显卡"), "Ally's 显卡");
    }

    #[test]
    fn a_made_up_name_does_not_clash_with_a_given_one() {
        let mut names = UniqueNames::default();
        assert_eq!(["a", "a~2", "A", "a~3"].map(|name| names.claim(name, '~')), ["a", "a~2", "A~3", "a~3~2"]);
    }
}
