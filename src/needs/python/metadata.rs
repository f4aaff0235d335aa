//! Parses two files of a `.dist-info` folder: `METADATA`, for what a package requires, and `RECORD`, for its files.

use pep440_rs::{Operator, Version, VersionSpecifiers};

/// A package's name with the versions of it that will do, as in one `Requires-Dist` line.
///
/// The crate for PEP 508 is not used: it would bring a URL parser and Unicode tables for just these fields.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    /// The name of the package, normalized.
    pub name: String,
    pub versions: VersionSpecifiers,
    /// It applies only on some systems, or with an extra.
    pub has_marker: bool,
    /// It applies only with an extra.
    pub is_for_extra: bool,
}

impl Requirement {
    /// Parses a text such as `torch (>=2.14.0)` or `cuda-toolkit[cudart]==13.2; extra == "gpu"`.
    pub fn parse(line: &str) -> Option<Self> {
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let wanted = wanted.trim();
        let name_len =
            wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(wanted.len());
        let (name, rest) = wanted.split_at(name_len);
        let after_extras = rest.split_once(']').map_or(rest, |(_, after)| after);
        let versions = after_extras.trim_matches([' ', '(', ')']);
        // Numbers near 2^64 overflow in `pep440_rs`.
        let has_huge_number = versions.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 18);
        let is_address = versions.starts_with('@');
        // An empty text allows every version.
        let versions = if is_address || has_huge_number || !versions.is_ascii() { "" } else { versions };
        Some(Self {
            name: normalize_name(name),
            versions: versions.parse().ok()?,
            has_marker: !marker.trim().is_empty(),
            is_for_extra: marker.contains("extra"),
        })
    }

    /// Parses a text that will be given to an installer. It is refused unless the installer can only read it as a name
    /// with extras and versions, and never as an option, an address or a file.
    pub fn for_installer(text: &str) -> Option<Self> {
        let plain = regex!(r"^[a-z0-9][a-z0-9-]*(\[[a-z0-9,-]+\])?([<>=!~]=?[0-9][0-9A-Za-z.*+!,<>=~_]*)?$");
        Self::parse(text).filter(|_| plain.is_match(text) && !text.contains("==="))
    }

    /// Tells whether a version will do. One that is not in PEP 440's form always does.
    pub fn allows(&self, version: &str) -> bool {
        version.parse::<Version>().map_or(true, |version| self.versions.contains(&version))
    }

    /// Returns the numbers of the oldest release that it allows, if it names one.
    pub fn oldest(&self) -> Option<&[u64]> {
        let lower_bound = self.versions.iter().find(|specifier| {
            matches!(
                specifier.operator(),
                Operator::Equal | Operator::GreaterThanEqual | Operator::TildeEqual
            )
        });
        Some(lower_bound?.version().release())
    }

    /// Spells it as an installer takes it, such as `numpy>=1.22,<2.5`.
    pub fn text(&self) -> String {
        format!("{}{}", self.name, self.versions).replace(' ', "")
    }
}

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

/// Returns PEP 503's form of a package's name: `Flash_Attn` becomes `flash-attn`.
pub(crate) fn normalize_name(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

/// Tells whether an index could have a package of this normalized name.
pub(super) fn is_package_name(name: &str) -> bool {
    regex!(r"^[a-z0-9][a-z0-9.-]*$").is_match(name)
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
        assert!(found[0].allows("2.11.0+local") && !found[0].allows("2.16.0") && !found[0].has_marker);
        assert_eq!((found[1].oldest(), found[1].has_marker), (Some(&[9, 12, 0, 46][..]), true));
    }

    #[test]
    fn an_installer_is_given_nothing_but_names_and_versions() {
        for plain in
            ["torch", "jax[cuda13]==0.12.1", "numpy>=1.22,<2.5", "nvidia-cudnn-cu13==9.*", "a==1.0rc1"]
        {
            assert!(Requirement::for_installer(plain).is_some(), "{plain}");
        }
        for odd in ["-r", "a @ https://example.org", "a/b", "a.whl", "a==1.0.whl", "a==1 --pre", "a==1;b", ""]
        {
            assert!(Requirement::for_installer(odd).is_none(), "{odd}");
        }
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
