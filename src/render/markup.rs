//! Text from a driver, report or profile, made inert in each kind of markup.

use crate::text::printable;

/// For XML and HTML, as content or in a quoted attribute.
pub(super) fn xml(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}

/// For running text or a table cell in GitHub's Markdown.
pub(super) fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::new();
    for (index, c) in characters.iter().enumerate() {
        let (before, after) = (&characters[..index], characters.get(index + 1));
        let inside_word =
            before.last().is_some_and(|c| c.is_alphanumeric()) && after.is_some_and(|c| c.is_alphanumeric());
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '_' if inside_word => escaped.push('_'),
            // GitHub links addresses and mentions even when they are escaped, but not across a comment.
            '@' => escaped.push_str("@<!-- -->"),
            ':' if after == Some(&'/') => escaped.push_str(":<!-- -->"),
            '.' if before.ends_with(&['w'; 3]) => escaped.push_str("<!-- -->."),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '$' => escaped.extend(['\\', *c]),
            _ => escaped.push(*c),
        }
    }
    escaped
}
