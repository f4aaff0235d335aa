//! Undoes what a spreadsheet does to the shape of a CSV table.

use std::borrow::Cow;

/// `text` with semicolons for the tabs of cells that were copied or saved as text, and without the
/// empty columns and rows that a sheet saves for cells that were once in use.
pub(super) fn as_csv(text: &str) -> Cow<'_, str> {
    // A tool's column names are in lower case, and some have a dot or an underscore.
    let headers = regex!(
        r#"(?m)^(?:"? ?[a-z][a-z0-9_.]*(?: \[[A-Za-z%/]+\])?"?([\t,;]))+"? ?[a-z][a-z0-9_.]*(?: \[[A-Za-z%/]+\])?"?([\t,;]*)$"#
    );
    if !headers.captures_iter(text).any(|header| &header[1] == "\t" || !header[2].is_empty()) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    // The delimiter of the table at hand, how many its lines have, and how many of those are spare.
    let mut table: Option<(char, usize, usize)> = None;
    for raw in text.split_inclusive('\n') {
        let line = raw.trim_end_matches('\n');
        if let Some(header) = headers.captures(line).filter(|_| line.contains(['.', '_'])) {
            table = header[1].chars().next().map(|mark| (mark, line.matches(mark).count(), header[2].len()));
        }
        table = table.filter(|(mark, count, _)| line.matches(*mark).count() >= *count);
        match table {
            Some((mark, ..)) if line.chars().all(|c| c == mark) => {}
            Some((mark, _, spare)) => {
                let row = line.strip_suffix(&mark.to_string().repeat(spare)).unwrap_or(line);
                plain.extend([&row.replace('\t', ";"), &raw[line.len()..]]);
            }
            None => plain.push_str(raw),
        }
    }
    plain.into()
}
