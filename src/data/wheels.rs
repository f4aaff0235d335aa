//! The builds of Python packages and the GPUs that each has code for, from `data/wheels.toml`.

/// One variant of a package, over a run of releases in which its targets stayed the same.
#[derive(Debug)]
pub(crate) struct WheelBuild {
    /// The name of the package on its index, such as `torch`.
    pub package: &'static str,
    /// The label after the `+` of a version, such as `cu128`.
    pub variant: &'static str,
    /// The major and minor number of the first release that the row describes.
    pub first: (u64, u64),
    /// The major and minor number of the last release that the row describes.
    pub last: (u64, u64),
    /// The release of the toolkit that compiled it. A row without one stands for every variant that starts with
    /// `variant`, and lists each target that any of them has.
    pub toolkit: Option<&'static str>,
    /// The targets that the wheel has code for, on any system and processor.
    pub targets: &'static [&'static str],
    /// Those of `targets` that only the wheel for aarch64 has.
    pub arm_only_targets: &'static [&'static str],
    /// The release that a fix may suggest, whose default wheel for x86-64 Linux is this build.
    pub suggested_release: Option<&'static str>,
}

static BUILDS: &[WheelBuild] = super::rows!("wheels", WheelBuild);

impl WheelBuild {
    /// Lists the targets of the wheel for x86-64.
    pub fn x86_targets(&self) -> Vec<&'static str> {
        self.targets.iter().copied().filter(|target| !self.arm_only_targets.contains(target)).collect()
    }

    fn has_variant(&self, variant: &str) -> bool {
        if self.toolkit.is_some() { variant == self.variant } else { variant.starts_with(self.variant) }
    }
}

/// Finds the build of one wheel. That of `torch==2.10.0+cu128` is `find("torch", (2, 10), "cu128")`.
pub(crate) fn find(package: &str, release: (u64, u64), variant: &str) -> Option<&'static WheelBuild> {
    BUILDS.iter().find(|build| {
        build.package == package
            && (build.first..=build.last).contains(&release)
            && build.has_variant(variant)
    })
}

/// A build that a fix may tell the user to install.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SuggestedWheel {
    /// The release to pin, such as `2.10.0`.
    pub release: &'static str,
    /// The release of the toolkit that compiled it, such as `12.8`.
    pub toolkit: &'static str,
    pub build: &'static WheelBuild,
}

/// Lists the builds of a package that a fix may suggest, newest first.
pub(crate) fn suggested(package: &str) -> impl Iterator<Item = SuggestedWheel> {
    let builds = BUILDS.iter().rev().filter(move |build| build.package == package);
    builds.filter_map(|build| {
        Some(SuggestedWheel { release: build.suggested_release?, toolkit: build.toolkit?, build })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Version;

    #[test]
    fn every_row_is_consistent_and_no_earlier_row_hides_it() {
        for build in BUILDS {
            assert!(build.first <= build.last && !build.targets.is_empty(), "{build:?}");
            assert!(build.arm_only_targets.iter().all(|target| build.targets.contains(target)), "{build:?}");
            if let Some(toolkit) = build.toolkit {
                assert!(
                    [toolkit, &toolkit.replace('.', "")].iter().any(|end| build.variant.ends_with(end)),
                    "{build:?}"
                );
            }
            let suggested =
                build.suggested_release.map(|release| Version::parse(release).unwrap().major_minor());
            for release in [build.first, build.last].into_iter().chain(suggested) {
                assert!(
                    std::ptr::eq(find(build.package, release, build.variant).unwrap(), build),
                    "{build:?}"
                );
            }
        }
    }

    #[test]
    fn suggestions_come_newest_first() {
        let releases: Vec<_> =
            suggested("torch").map(|wheel| Version::parse(wheel.release).unwrap()).collect();
        assert!(releases.len() > 1 && releases.is_sorted_by(|newer, older| newer > older));
    }

    #[test]
    fn every_target_is_one_that_a_backend_knows() {
        for build in BUILDS {
            let backend = if build.variant.starts_with("rocm") { "hip" } else { "cuda" };
            let profile = format!("{backend}.build.targets = {:?}", build.targets);
            assert!(crate::Profile::from_toml("wheel", &profile).is_ok(), "{build:?}");
        }
    }

    #[test]
    fn the_built_in_profiles_of_pytorch_have_the_targets_and_toolkit_of_their_rows() {
        let mut count = 0;
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/requirements")).unwrap() {
            let path = entry.unwrap().path();
            let Some(name) = path.file_stem().unwrap().to_str().unwrap().strip_prefix("pytorch-") else {
                continue;
            };
            let (release, variant) = name.split_once('-').unwrap();
            let build = find("torch", Version::parse(release).unwrap().major_minor(), variant).unwrap();
            let profile: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
            let section = profile.values().find_map(|backend| backend.get("build")).unwrap();
            assert_eq!(section["targets"], build.targets.to_vec().into(), "{name}: run ci/generate/all");
            assert_eq!(section["toolkit"].as_str(), build.toolkit, "{name}: run ci/generate/all");
            count += 1;
        }
        assert!(count > 0);
    }
}
