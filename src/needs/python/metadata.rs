//! The formats in a `.dist-info` folder: `METADATA` and `RECORD`.

use pep440_rs::{Operator, Version, VersionSpecifiers};

/// One `Requires-Dist` line. PEP 508's crate would bring a URL parser and Unicode tables, for just a
/// name and its versions.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub name: String,
    pub versions: VersionSpecifiers,
    /// It applies only on some systems, or with an extra.
    pub has_marker: bool,
}

impl Requirement {
    /// `torch (>=2.14.0)`, or `cuda-toolkit[cudart]==13.2; extra == "gpu"`.
    fn parse(line: &str) -> Option<Self> {
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let wanted = wanted.trim();
        let end =
            wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(wanted.len());
        let (name, rest) = wanted.split_at(end);
        let versions = rest.split_once(']').map_or(rest, |(_, after)| after).trim_matches([' ', '(', ')']);
        // Numbers near 2^64 overflow in the crate.
        let is_plain = !versions.starts_with('@')
            && versions.split(|c: char| !c.is_ascii_digit()).all(|own| own.len() < 18);
        Some(Self {
            name: normalized(name),
            versions: if is_plain && versions.is_ascii() { versions } else { "" }.parse().ok()?,
            has_marker: !marker.trim().is_empty(),
        })
    }

    /// `None` unless an installer can only read the text as a name, with extras and versions: never as an
    /// option, an address or a file.
    pub fn for_installer(text: &str) -> Option<Self> {
        let plain = regex!(r"^[a-z0-9][a-z0-9-]*(\[[a-z0-9,-]+\])?([<>=!~]=?[0-9][0-9A-Za-z.*+!,<>=~_]*)?$");
        Self::parse(text).filter(|_| plain.is_match(text) && !text.contains("==="))
    }

    /// A version that is not PEP 440's is not held against it.
    pub fn allows(&self, version: &str) -> bool {
        version.parse::<Version>().map_or(true, |version| self.versions.contains(&version))
    }

    /// The oldest release that it allows.
    pub fn oldest(&self) -> Option<&[u64]> {
        let is_floor = |operator: &Operator| {
            matches!(operator, Operator::Equal | Operator::GreaterThanEqual | Operator::TildeEqual)
        };
        self.versions.iter().find(|own| is_floor(own.operator())).map(|own| own.version().release())
    }

    /// As an installer takes it.
    pub fn text(&self) -> String {
        format!("{}{}", self.name, self.versions).replace(' ', "")
    }
}

/// The headers end at the first empty line, and the description follows.
pub(crate) fn requirements(metadata: &str) -> Vec<Requirement> {
    let headers =
        metadata.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(':'));
    let wanted = headers.filter(|(key, _)| key.eq_ignore_ascii_case("Requires-Dist"));
    wanted.filter_map(|(_, value)| Requirement::parse(value)).collect()
}

/// PEP 503's form of a package's name.
pub(crate) fn normalized(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// Whether an index could have a package of this name, once it is normalized.
pub(crate) fn is_package_name(name: &str) -> bool {
    regex!(r"^[a-z0-9][a-z0-9.-]*$").is_match(name)
}

/// One file that a package installed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Installed {
    /// From the folder that holds the `.dist-info`.
    pub path: String,
    pub size: Option<u64>,
}

/// The rows of a `RECORD` that hold `text`: most have thousands, and few matter. `None` if it is no `RECORD`.
pub(crate) fn record_rows(record: &str, text: &str) -> Option<Vec<Installed>> {
    let row = |line: &str| {
        let (rest, size) = line.trim_end().rsplit_once(',')?;
        let path = rest.rsplit_once(',')?.0;
        let quoted = path.strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
        let path = quoted.map_or(path.to_owned(), |inner| inner.replace("\"\"", "\""));
        Some(Installed { path, size: size.parse().ok() })
    };
    row(record.lines().next()?)?;
    let (mut rows, mut end) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(record.as_bytes(), text) {
        if at >= end {
            let start = record[..at].rfind('\n').map_or(0, |before| before + 1);
            end = record[at..].find('\n').map_or(record.len(), |after| at + after);
            rows.push(row(&record[start..end])?);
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
            "Name: a\r\nRequires-Dist: torch (==2.11.0)\r\nRequires-Dist: My_Kit[rt,fft]>=9.12.0.46,<10; extra == \"gpu\"\r\n\
             Requires-Dist: b @ https://example.org/b.whl\r\n\r\nRequires-Dist: in-the-description\r\n",
        );
        assert_eq!(
            Vec::from_iter(found.iter().map(Requirement::text)),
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
        let row = |path: &str, size| Installed { path: path.into(), size };
        assert_eq!(record_rows(record, ".so"), Some(vec![row("a/c,d.so", Some(40)), row("a/e.so.so", None)]));
        for damaged in ["", "\0\0\0", "a/b.py,sha256=x,3\na/c.so,sha2"] {
            assert_eq!(record_rows(damaged, ".so"), None);
        }
    }
}
