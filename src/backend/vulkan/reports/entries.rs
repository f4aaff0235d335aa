//! Parses vulkaninfo's lines as keys with values. Pasted text has no indentation to go by.
//!
//! ```text
//! maxImageDimension2D = 32768
//! maxComputeWorkGroupSize: count = 3
//!     1024
//!     1024
//!     64
//! ```

use serde_json::{Map, Value as Json};

use crate::paste::{ReportText, marks};

/// Keys that are parts of the value above them.
const PARTS: [&str; 7] = ["width", "height", "depth", "major", "minor", "subminor", "patch"];

/// One key, with its value or the lines under it.
pub(super) struct Entry<'a> {
    pub key: &'a str,
    /// A string for `KEY = VALUE`. For `KEY:`, a list or object of what follows. It is null if it may be damaged.
    pub value: Json,
    /// The number after `count =`.
    pub count: Option<usize>,
}

/// What [`read`] makes of one or more lines.
pub(super) enum Line<'a> {
    Entry(Entry<'a>),
    /// A sentence that someone wrote, perhaps in place of text that they cut.
    Prose,
}

/// The form of a single line.
enum Form<'a> {
    Blank,
    /// A row of dashes or equals signs.
    Rule,
    /// `KEY = VALUE`.
    Pair(&'a str, &'a str),
    /// `KEY:`, perhaps with `count = N`.
    Heading(&'a str, Option<usize>),
    /// An item of a list: a number, a flag or an extension's name.
    Item(&'a str),
    Other,
}

/// Whether `text` can be a key, such as `deviceName`, `memoryHeaps[0]` or `Device Extensions`.
fn is_key(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.split(' ').count() <= 5
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_[]- ".contains(&byte))
}

fn classify(line: &str) -> Form<'_> {
    let is_item = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_x.-+e".contains(&byte);
    if line.is_empty() {
        return Form::Blank;
    } else if line.bytes().all(|byte| byte == b'-' || byte == b'=') {
        return Form::Rule;
    } else if line == "None" || line.bytes().all(is_item) {
        return Form::Item(line);
    } else if let Some((name, _)) = line.split_once(": extension revision") {
        return Form::Item(name.trim_end());
    }
    let (key, form) = match (line.split_once(" count = "), line.split_once('=')) {
        (Some((key, count)), _) => {
            let key = key.trim_end_matches([':', ' ']);
            (key, Form::Heading(key, Some(count.parse().unwrap_or(usize::MAX))))
        }
        (None, Some((key, value))) => (key.trim_end(), Form::Pair(key.trim_end(), value.trim_start())),
        (None, None) => {
            let key = line.strip_suffix(':').unwrap_or_default().trim_end();
            (key, Form::Heading(key, None))
        }
    };
    if is_key(key) { form } else { Form::Other }
}

pub(super) fn is_in_format(line: &str) -> bool {
    !matches!(classify(line), Form::Other) || line.contains("apiVersion = ")
}

/// Reads the text under one device's heading, up to the first gap.
pub(super) fn read(text: ReportText<'_>) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    let mut after_blank = true;
    for line in text.text.lines().map(str::trim) {
        let last = match lines.last_mut() {
            Some(Line::Entry(entry)) => Some(entry),
            _ => None,
        };
        let entry = |key, value, count| Line::Entry(Entry { key, value, count });
        match (classify(line), last) {
            (Form::Blank | Form::Rule, _) => {}
            (Form::Other, _) if marks::is_log(line) || line.contains(" WARNING: ") => continue,
            (Form::Item(item), Some(Entry { value: Json::Array(items), .. })) => items.push(item.into()),
            (Form::Pair(part, stated), Some(Entry { value, .. }))
                if PARTS.contains(&part) && !value.is_string() =>
            {
                if !value.is_object() {
                    *value = Map::new().into();
                }
                value[part] = stated.into();
            }
            (Form::Pair(key, stated), last) => {
                match (key.strip_suffix(']').and_then(|indexed| indexed.split_once('[')), last) {
                    // `maxComputeWorkGroupSize[1] = 1024`, before 2019.
                    (Some((key, _)), Some(Entry { key: last_key, value: Json::Array(items), .. }))
                        if key == *last_key =>
                    {
                        items.push(stated.into());
                    }
                    (Some((key, _)), _) => lines.push(entry(key, vec![stated].into(), None)),
                    (None, _) => lines.push(entry(key, stated.into(), None)),
                }
            }
            (Form::Heading(key, count), _) => lines.push(entry(key, Json::Array(Vec::new()), count)),
            (form, last) => {
                // The line may be the wrapped end of the value above, which is then damaged. A list that already has
                // all its counted items is not.
                if let Some(last) = last.filter(|entry| !after_blank && !entry.has_counted_items()) {
                    last.value = Json::Null;
                }
                if matches!(form, Form::Other) && line.split(' ').count() > 3 {
                    lines.push(Line::Prose);
                }
            }
        }
        after_blank = line.is_empty();
    }
    drop_cut_values(&mut lines, text, after_blank);
    lines
}

/// Makes null the values that a cut may have shortened. `after_blank` says that `text` ends in a blank line.
fn drop_cut_values(lines: &mut [Line<'_>], text: ReportText<'_>, after_blank: bool) {
    let is_text_cut = text.has_gap() || text.may_be_cut;
    let is_last_line_whole = text.stretches().next().is_some_and(|stretch| !stretch.may_be_cut);
    if let Some(Line::Entry(last)) = lines.last_mut() {
        // Without a count, only a blank line shows that a list has ended.
        let is_uncounted_list = !last.value.is_string() && last.count.is_none();
        let may_have_gone_on = is_uncounted_list && (is_text_cut || !after_blank);
        if !is_last_line_whole || may_have_gone_on {
            last.value = Json::Null;
        }
    }
    // A list must have as many items as it counts. The items of the memory's lists are entries, and not counted here.
    for line in lines {
        if let Line::Entry(Entry { value, count: Some(count), key }) = line
            && !key.starts_with("memory")
            && value.as_array().is_some_and(|items| items.len() != *count)
        {
            *value = Json::Null;
        }
    }
}

impl Entry<'_> {
    /// Whether it is a list with as many items as its heading counts.
    fn has_counted_items(&self) -> bool {
        self.value.as_array().is_some_and(|items| Some(items.len()) == self.count)
    }

    /// Its value, which is empty unless it is a plain `KEY = VALUE`.
    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    /// Its items, if it is a list.
    pub fn items(&self) -> Option<Vec<String>> {
        self.value.as_array()?.iter().map(|item| item.as_str().map(str::to_owned)).collect()
    }
}

/// Puts back the line breaks of a report whose lines a forum has run together. Returns `None` if it has them.
pub(super) fn restore_lines(text: &str) -> Option<String> {
    const KEYS_OF_TWO_WORDS: [(&str, &str); 4] =
        [("Device", "Extensions"), ("present", "support"), ("usable", "for"), ("Format", "Properties")];
    let (first_line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    if first_line.matches(" = ").count() < 3 {
        return None;
    }
    let words: Vec<&str> = first_line.split(' ').collect();
    let word_at = |at: Option<usize>| at.and_then(|at| words.get(at)).copied().unwrap_or_default();
    let is_one_key = |left: &str, right: &str| {
        KEYS_OF_TWO_WORDS.iter().any(|(first, second)| *first == left && right.starts_with(second))
    };
    let (mut restored, mut in_list) = (String::with_capacity(text.len()), false);
    for (at, word) in words.iter().copied().enumerate() {
        let (previous, next) = (word_at(at.checked_sub(1)), word_at(Some(at + 1)));
        let is_rule = word.len() > 2 && word.bytes().all(|byte| byte == b'-' || byte == b'=');
        let is_heading = word.len() > 1 && word.ends_with(':');
        let is_key = is_heading || next == ":" || (next == "=" && word != "count");
        let starts_line = is_rule || is_one_key(word, next) || (is_key && !is_one_key(previous, word));
        if at > 0 {
            restored.push(if starts_line || in_list { '\n' } else { ' ' });
        }
        restored.push_str(word);
        // Under a heading each word is an item, up to the next key.
        let is_count = previous == "=" && word_at(at.checked_sub(2)) == "count";
        in_list = is_rule || is_count || (is_heading && next != "count") || (in_list && !starts_line);
    }
    Some(restored + rest)
}
