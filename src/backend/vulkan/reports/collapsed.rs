//! A report whose lines a forum has run together.

/// The first words of keys that have two.
const LEADS: [(&str, &str); 4] =
    [("Device", "Extensions"), ("present", "support"), ("usable", "for"), ("Format", "Properties")];

/// `text` with its line breaks put back; `None` if it has them.
pub(super) fn restore(text: &str) -> Option<String> {
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    if first.matches(" = ").count() < 3 {
        return None;
    }
    let words: Vec<&str> = first.split(' ').collect();
    let word = |at: Option<usize>| at.and_then(|at| words.get(at)).copied().unwrap_or_default();
    let is_pair = |first: &str, second: &str| LEADS.iter().any(|(a, b)| *a == first && second.starts_with(b));
    let (mut restored, mut in_list) = (String::with_capacity(text.len()), false);
    for (at, own) in words.iter().copied().enumerate() {
        let (previous, next) = (word(at.checked_sub(1)), word(Some(at + 1)));
        let is_rule = own.len() > 2 && own.bytes().all(|byte| byte == b'-' || byte == b'=');
        let is_heading = own.len() > 1 && own.ends_with(':');
        let is_key = is_heading || next == ":" || (next == "=" && own != "count");
        let starts_line = is_rule || is_pair(own, next) || (is_key && !is_pair(previous, own));
        if at > 0 {
            restored.push(if starts_line || in_list { '\n' } else { ' ' });
        }
        restored.push_str(own);
        let is_count = previous == "=" && word(at.checked_sub(2)) == "count";
        in_list = is_rule || is_count || (is_heading && next != "count") || (in_list && !starts_line);
    }
    Some(restored + rest)
}
