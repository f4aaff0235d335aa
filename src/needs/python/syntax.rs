//! Scans Python source just far enough to list its words, and to tell whether it has lost its end.
//!
//! A file may be shorter than its installer recorded because a user edited it, and that is no fault. An edit leaves
//! whole lines and whole statements, and an interrupted write seldom does.

/// Tells whether the source is empty, or stops within a line, a string, a bracket or the head of a block.
pub(super) fn ends_abruptly(source: &[u8]) -> bool {
    if !source.ends_with(b"\n") {
        return true;
    }
    let mut rest = source;
    let mut open_brackets = 0_usize;
    let mut last_code_byte = b' ';
    while let Some((&byte, after)) = rest.split_first() {
        rest = match byte {
            b'#' => &after[memchr::memchr(b'\n', after).unwrap_or(after.len())..],
            b'"' | b'\'' => match skip_string(rest) {
                Some(after) => after,
                None => return true,
            },
            _ => after,
        };
        match byte {
            b'(' | b'[' | b'{' => open_brackets += 1,
            b')' | b']' | b'}' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        if byte != b'#' && !byte.is_ascii_whitespace() {
            last_code_byte = byte;
        }
    }
    open_brackets > 0 || matches!(last_code_byte, b':' | b'\\')
}

/// Returns what follows the string literal that `source` starts with, or `None` if the file ends within that literal.
fn skip_string(source: &[u8]) -> Option<&[u8]> {
    let is_triple = source.starts_with(b"\"\"\"") || source.starts_with(b"'''");
    let (quote, mut rest) = source.split_at(if is_triple { 3 } else { 1 });
    loop {
        rest = match rest {
            _ if rest.starts_with(quote) => return Some(&rest[quote.len()..]),
            // Since Python 3.12 a formatted string may hold its own kind of quote, which this does not follow.
            [b'\n', after @ ..] if !is_triple => return Some(after),
            [b'\\', _, after @ ..] | [_, after @ ..] => after,
            [] => return None,
        };
    }
}

/// Lists the runs of letters, digits and underscores in a source or a library.
pub(super) fn identifiers(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_statements_look_like_an_edit() {
        for whole in
            ["x = 1\n", "def f():\n    return '(:'  # [ it's:\n", "'''a\n'b'\n'''\n", "x = '\\''\r\n"]
        {
            assert!(!ends_abruptly(whole.as_bytes()), "{whole}");
        }
        for cut in
            ["", "from . imp", "def f():  # why\n\n", "x = [\n    1,\n", "\"\"\"Text\n", "x = 1 + \\\n"]
        {
            assert!(ends_abruptly(cut.as_bytes()), "{cut}");
        }
    }
}
