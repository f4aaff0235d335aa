//! What one package asks of another.

use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};
use version_ranges::Ranges;

use super::names::normalize_name;

/// A package's name with the versions of it that will do, as in one `Requires-Dist` line.
///
/// It reads whatever an installer once accepted. The crate for PEP 508 refuses some of that, and is not in the page.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    /// The name of the package, normalized.
    pub name: String,
    /// The extras that it asks for, normalized.
    pub extras: Vec<String>,
    pub versions: VersionSpecifiers,
    /// The condition under which it applies, such as `sys_platform == "linux"`.
    pub marker: Option<String>,
}

impl Requirement {
    /// Parses a text such as `torch (>=2.14.0)` or `cuda-toolkit[cudart]==13.2; extra == "gpu"`.
    pub fn parse(line: &str) -> Option<Self> {
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let wanted = wanted.trim();
        let name_len =
            wanted.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(wanted.len());
        let (name, rest) = wanted.split_at(name_len);
        let (extras, after_extras) = rest.split_once(']').unwrap_or(("", rest));
        let versions = after_extras.trim_matches([' ', '(', ')']);
        let is_address = versions.starts_with('@');
        // An empty text allows every version.
        let versions = if is_address || !Self::is_safe_to_parse(versions) { "" } else { versions };
        Some(Self {
            name: normalize_name(name),
            extras: extras
                .split(['[', ',', ' '])
                .filter(|extra| !extra.is_empty())
                .map(normalize_name)
                .collect(),
            versions: versions.parse().ok()?,
            marker: Some(marker.trim().to_owned()).filter(|marker| !marker.is_empty()),
        })
    }

    /// Makes the requirement for any version of a package.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), extras: Vec::new(), versions: VersionSpecifiers::empty(), marker: None }
    }

    /// Tells whether `pep440_rs` can be given the versions in a text. Numbers near 2^64 overflow in it.
    pub fn is_safe_to_parse(text: &str) -> bool {
        text.is_ascii() && text.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() < 18)
    }

    /// Parses a text that will be given to an installer. It is refused unless the installer can only read it as a name
    /// with extras and versions, and never as an option, an address or a file.
    pub fn for_installer(text: &str) -> Option<Self> {
        let plain = regex!(r"^[a-z0-9][a-z0-9-]*(\[[a-z0-9,-]+\])?([<>=!~]=?[0-9][0-9A-Za-z.*+!,<>=~_]*)?$");
        Self::parse(text).filter(|_| plain.is_match(text) && !text.contains("==="))
    }

    /// Tells whether it applies only with an extra of the package that states it.
    pub fn is_for_extra(&self) -> bool {
        self.marker.as_ref().is_some_and(|marker| marker.contains("extra"))
    }

    /// Tells whether a version will do. One that is not in PEP 440's form always does.
    pub fn allows(&self, version: &str) -> bool {
        version.parse::<Version>().map_or(true, |version| self.versions.contains(&version))
    }

    /// Tells whether some version meets both requirements.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self.pinned_version(), other.pinned_version()) {
            (Some(own), Some(others)) => other.versions.contains(own) || self.versions.contains(others),
            (Some(own), None) => other.versions.contains(own),
            (None, Some(others)) => self.versions.contains(others),
            (None, None) => {
                !Ranges::from(self.versions.clone()).is_disjoint(&Ranges::from(other.versions.clone()))
            }
        }
    }

    /// Returns the requirement that allows only what this one and the `others` all allow, without the bounds that add nothing.
    pub fn narrowed_by<'a>(&'a self, others: impl IntoIterator<Item = &'a Self>) -> Self {
        let all = [self].into_iter().chain(others).flat_map(|requirement| requirement.versions.iter());
        let mut bounds: Vec<VersionSpecifier> = all.cloned().collect();
        let range_of =
            |bounds: &[VersionSpecifier]| Ranges::from(VersionSpecifiers::from_iter(bounds.to_vec()));
        let allowed = range_of(&bounds);
        for position in (0..bounds.len()).rev() {
            let bound = bounds.remove(position);
            if range_of(&bounds) != allowed {
                bounds.insert(position, bound);
            }
        }
        Self { versions: bounds.into_iter().collect(), ..self.clone() }
    }

    /// Returns the one version that it allows, if it pins one.
    pub fn pinned_version(&self) -> Option<&Version> {
        let is_exact = |operator: &Operator| matches!(operator, Operator::Equal | Operator::ExactEqual);
        Some(self.versions.iter().find(|specifier| is_exact(specifier.operator()))?.version())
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

    /// Spells it as an installer takes it, but without extras, such as `numpy>=1.22,<2.5`.
    pub fn text(&self) -> String {
        format!("{}{}", self.name, self.versions).replace(' ', "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn requirements_overlap_if_a_version_meets_both() {
        for (first, second, expected) in [
            ("a>=2", "a<2.5", true),
            ("a>=2", "a<2", false),
            ("a==12.*", "a==13.*", false),
            ("a==9.10.2.21", "a>=9.8,<10", true),
            ("a==2.10.0", "a==2.10.0+cu128", true),
            ("a", "a==1", true),
        ] {
            let [first, second] = [first, second].map(|text| Requirement::parse(text).unwrap());
            assert_eq!((first.overlaps(&second), second.overlaps(&first)), (expected, expected), "{first:?}");
        }
    }
}
