//! Parses two files of a `.dist-info` folder: `METADATA`, for what a package requires, and `RECORD`, for its files.

use crate::packages::Requirement;

/// Lists the requirements in a `METADATA` file. Its headers end at the first empty line, and the description follows.
///
/// ```text
/// Name: torchvision
/// Requires-Dist: torch (==2.11.0)
/// ```
pub(crate) fn requirements(metadata: &str) -> Vec<Requirement> {
    metadata
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.split_once(':'))
        .filter(|(key, _)| key.eq_ignore_ascii_case("Requires-Dist"))
        .filter_map(|(_, value)| Requirement::parse(value))
        .collect()
}

/// One row of a `RECORD`, which describes a file that the package installed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecordRow {
    /// The file's path, relative to the folder that holds the `.dist-info`.
    pub path: String,
    /// The file's size in bytes when it was installed.
    pub size: Option<u64>,
}

impl RecordRow {
    /// Parses a line of CSV such as `torch/version.py,sha256=Zm9v,317`.
    fn parse(line: &str) -> Option<Self> {
        let (rest, size) = line.trim_end().rsplit_once(',')?;
        let (path, _hash) = rest.rsplit_once(',')?;
        let quoted = path.strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
        let path = quoted.map_or(path.to_owned(), |inner| inner.replace("\"\"", "\""));
        Some(Self { path, size: size.parse().ok() })
    }
}

/// Parses only the rows of a `RECORD` that contain `text`, since most records have thousands and few of them matter.
/// Returns `None` if the file is damaged.
pub(crate) fn record_rows(record: &str, text: &str) -> Option<Vec<RecordRow>> {
    // The first line shows whether this is a `RECORD` at all.
    RecordRow::parse(record.lines().next()?)?;
    let mut rows = Vec::new();
    let mut line_end = 0;
    for position in memchr::memmem::find_iter(record.as_bytes(), text) {
        // A line that contains the text twice is parsed only once.
        if position >= line_end {
            let line_start = record[..position].rfind('\n').map_or(0, |newline| newline + 1);
            line_end = record[position..].find('\n').map_or(record.len(), |distance| position + distance);
            rows.push(RecordRow::parse(&record[line_start..line_end])?);
        }
    }
    Some(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_are_read_as_wheels_write_them() {
        let found = requirements(
            "Name: a\r\nRequires-Dist: torch (==2.11.0)\r\n\
             Requires-Dist: My_Kit[rt,fft]>=9.12.0.46,<10; extra == \"gpu\"\r\n\
             Requires-Dist: b @ https://example.org/b.whl\r\n\r\nRequires-Dist: in-the-description\r\n",
        );
        assert_eq!(
            found.iter().map(Requirement::text).collect::<Vec<_>>(),
            ["torch==2.11.0", "my-kit>=9.12.0.46,<10", "b"]
        );
        assert!(found[0].allows("2.11.0+local") && !found[0].allows("2.16.0") && found[0].marker.is_none());
        assert_eq!((found[1].oldest(), found[1].marker.is_some()), (Some(&[9, 12, 0, 46][..]), true));
    }

    #[test]
    fn a_record_gives_the_rows_asked_for() {
        let record = "a/b.py,sha256=x,3\r\n\"a/c,d.so\",sha256=y,40\r\na/e.so.so,,";
        let row = |path: &str, size| RecordRow { path: path.into(), size };
        assert_eq!(record_rows(record, ".so"), Some(vec![row("a/c,d.so", Some(40)), row("a/e.so.so", None)]));
        for damaged in ["", "\0\0\0", "a/b.py,sha256=x,3\na/c.so,sha2"] {
            assert_eq!(record_rows(damaged, ".so"), None);
        }
    }
}
