//! Undoes what a spreadsheet does to the shape of a CSV table.

use std::borrow::Cow;

const DELIMITERS: [char; 3] = ['\t', ',', ';'];

/// `text` with semicolons for the tabs of cells that were copied or saved as text, and without the
/// empty columns and rows that a sheet saves for cells that were once in use.
pub(super) fn as_csv(text: &str) -> Cow<'_, str> {
    if !text.lines().filter_map(header).any(|(mark, spare)| mark == '\t' || spare > 0) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    // The delimiter of the table at hand, how many its lines have, and how many of those are spare.
    let mut table: Option<(char, usize, usize)> = None;
    for raw in text.split_inclusive('\n') {
        let line = raw.trim_end_matches('\n');
        if let Some((mark, spare)) = header(line) {
            table = Some((mark, line.matches(mark).count(), spare));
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

/// If `line` is a table's header: its delimiter, and how many empty columns end it.
fn header(line: &str) -> Option<(char, usize)> {
    let names = line.trim_end_matches(DELIMITERS);
    let mark = names.chars().find(|c| DELIMITERS.contains(c))?;
    let mut cells = names.split(mark).map(|cell| cell.trim_matches(['"', ' ']));
    // Column names are keys, some with a dot or an underscore, or else titles after a column of devices.
    let is_key = |cell| regex!(r"^[a-z][a-z0-9_.]*(?: \[[A-Za-z%/]+\])?$").is_match(cell);
    let are_keys = names.contains(['.', '_']) && cells.clone().all(is_key);
    let are_titles =
        cells.next() == Some("device") && cells.all(|cell| cell.starts_with(char::is_alphabetic));
    (are_keys || are_titles).then_some((mark, line.len() - names.len()))
}
