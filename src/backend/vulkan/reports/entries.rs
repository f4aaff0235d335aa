//! vulkaninfo's lines as keys with values. Pasted text has no indentation to go by.

use serde_json::{Map, Value as Json};

use crate::paste::{ReportText, marks};

/// Keys that are parts of the value above them.
const PARTS: [&str; 7] = ["width", "height", "depth", "major", "minor", "subminor", "patch"];

pub(super) struct Entry<'a> {
    pub key: &'a str,
    /// A string for `KEY = VALUE`. For `KEY:`, a list or object of what follows. Null if it is damaged.
    pub value: Json,
    count: Option<usize>,
}

pub(super) enum Line<'a> {
    Entry(Entry<'a>),
    /// Someone's words, which may stand where they cut.
    Prose,
}

enum Shape<'a> {
    Blank,
    Rule,
    Pair(&'a str, &'a str),
    Heading(&'a str, Option<usize>),
    Item(&'a str),
    Other,
}

fn is_key(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.split(' ').count() <= 5
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_[]- ".contains(&byte))
}

fn shape(line: &str) -> Shape<'_> {
    let is_item = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_x.-+e".contains(&byte);
    if line.is_empty() {
        return Shape::Blank;
    } else if line.bytes().all(|byte| byte == b'-' || byte == b'=') {
        return Shape::Rule;
    } else if line == "None" || line.bytes().all(is_item) {
        return Shape::Item(line);
    } else if let Some((name, _)) = line.split_once(": extension revision") {
        return Shape::Item(name.trim_end());
    }
    let (key, shape) = match (line.split_once(" count = "), line.split_once('=')) {
        (Some((key, count)), _) => {
            let key = key.trim_end_matches([':', ' ']);
            (key, Shape::Heading(key, Some(count.parse().unwrap_or(usize::MAX))))
        }
        (None, Some((key, value))) => (key.trim_end(), Shape::Pair(key.trim_end(), value.trim_start())),
        (None, None) => {
            let key = line.strip_suffix(':').unwrap_or_default().trim_end();
            (key, Shape::Heading(key, None))
        }
    };
    if is_key(key) { shape } else { Shape::Other }
}

pub(super) fn is_own(line: &str) -> bool {
    !matches!(shape(line), Shape::Other) || line.contains("apiVersion = ")
}

/// `text` is under one device's heading, up to the first gap.
pub(super) fn read(text: ReportText<'_>) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    let mut is_apart = true;
    for line in text.text.lines().map(str::trim) {
        let last = match lines.last_mut() {
            Some(Line::Entry(entry)) => Some(entry),
            _ => None,
        };
        let entry = |key, value, count| Line::Entry(Entry { key, value, count });
        match (shape(line), last) {
            (Shape::Blank | Shape::Rule, _) => {}
            (Shape::Other, _) if marks::is_log(line) || line.contains(" WARNING: ") => continue,
            (Shape::Item(item), Some(Entry { value: Json::Array(items), .. })) => items.push(item.into()),
            (Shape::Pair(part, stated), Some(Entry { value, .. }))
                if PARTS.contains(&part) && !value.is_string() =>
            {
                if !value.is_object() {
                    *value = Map::new().into();
                }
                value[part] = stated.into();
            }
            (Shape::Pair(key, stated), last) => {
                match (key.strip_suffix(']').and_then(|own| own.split_once('[')), last) {
                    // `maxComputeWorkGroupSize[1] = 1024`, before 2019.
                    (Some((key, _)), Some(Entry { key: own, value: Json::Array(items), .. }))
                        if key == *own =>
                    {
                        items.push(stated.into());
                    }
                    (Some((key, _)), _) => lines.push(entry(key, vec![stated].into(), None)),
                    (None, _) => lines.push(entry(key, stated.into(), None)),
                }
            }
            (Shape::Heading(key, count), _) => lines.push(entry(key, Json::Array(Vec::new()), count)),
            (shape, last) => {
                // It may be the end of a line that was wrapped. That leaves a counted list whole.
                let is_whole = |own: &Entry<'_>| {
                    own.value.as_array().is_some_and(|own_items| Some(own_items.len()) == own.count)
                };
                if let Some(last) = last.filter(|own| !is_apart && !is_whole(own)) {
                    last.value = Json::Null;
                }
                lines.extend(
                    (matches!(shape, Shape::Other) && line.split(' ').count() > 3).then_some(Line::Prose),
                );
            }
        }
        is_apart = line.is_empty();
    }
    // The last value may be cut, and a list that is not counted may have gone on.
    let is_cut = text.has_gap() || text.open;
    let last_line_is_whole = text.stretches().next().is_some_and(|own| !own.open);
    if let Some(Line::Entry(last)) = lines.last_mut()
        && (!last_line_is_whole || (is_cut || !is_apart) && !last.value.is_string() && last.count.is_none())
    {
        last.value = Json::Null;
    }
    for line in &mut lines {
        if let Line::Entry(Entry { value, count: Some(count), key }) = line
            && !key.starts_with("memory")
            && value.as_array().is_some_and(|items| items.len() != *count)
        {
            *value = Json::Null;
        }
    }
    lines
}

impl Entry<'_> {
    pub fn count(&self) -> Option<usize> {
        self.count
    }

    pub fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn items(&self) -> Option<Vec<String>> {
        self.value.as_array()?.iter().map(|item| item.as_str().map(str::to_owned)).collect()
    }
}
