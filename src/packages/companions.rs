//! The packages outside the table of builds whose release has to go with torch's, as torchcodec's does.

use pep440_rs::{Version, VersionSpecifiers};

use super::platform::WheelPlatform;
use super::requirement::Requirement;
use super::stack::{Listed, Source};
use super::table::{Api, Index, PublishedBuild, major_of};

/// A row of `data/torch_companions.toml`: what one package has for some releases of torch.
pub(crate) struct Pairing {
    name: &'static str,
    torch: &'static str,
    install: &'static str,
    imports: &'static str,
    cuda: Option<&'static str>,
}

static PAIRINGS: &[Pairing] = crate::data::rows!("torch_companions", Pairing);

pub(crate) fn is_companion(name: &str) -> bool {
    PAIRINGS.iter().any(|row| row.name == name)
}

/// Tells whether a companion of this version is one of the wheels on PyPI that the table describes.
pub(crate) fn is_described(version: &str, platform: WheelPlatform) -> bool {
    !version.is_empty() && !version.contains('+') && platform == WheelPlatform::Linux
}

impl Pairing {
    /// Finds the row of a package for a release of torch.
    pub fn of(name: &str, torch: &Version) -> Option<&'static Self> {
        PAIRINGS.iter().find(|row| row.name == name && specifiers(row.torch).contains(torch))
    }

    /// Finds the row of a `listed` package for a build of torch, if PyPI has wheels of the package that suit that build.
    pub fn on_pypi(
        listed: &Listed,
        torch: &PublishedBuild,
        platform: WheelPlatform,
    ) -> Option<&'static Self> {
        let are_wheels = listed.source == Source::Index && torch.index != Index::CondaForge;
        if !torch.package.is_torch() || !are_wheels || !is_described(&listed.version, platform) {
            return None;
        }
        let wheel = torch.wheel_for(platform)?;
        let suits = |major: &str| wheel.api == Api::Cuda && major_of(wheel.toolkit()) == major;
        Self::of(&listed.name, &torch.release).filter(|row| row.cuda.is_none_or(suits))
    }

    /// Returns what an installer is asked for.
    pub fn requirement(&self) -> Requirement {
        Requirement { versions: specifiers(&format!("=={}", self.install)), ..Requirement::named(self.name) }
    }

    /// Tells whether a version of the package is known not to import with this torch.
    pub fn rules_out(&self, version: &str) -> bool {
        let release = version.parse::<Version>().map(Version::without_local);
        release.is_ok_and(|release| !release.any_prerelease() && !specifiers(self.imports).contains(&release))
    }
}

fn specifiers(text: &str) -> VersionSpecifiers {
    text.parse().expect("the table has specifiers")
}
