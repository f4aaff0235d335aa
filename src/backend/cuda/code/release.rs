//! CUDA's releases: the driver that each needs and the PTX that it writes. The tables are in `data/cuda/`.

use std::fmt;

use crate::backend::cuda::capability::Pair;
use crate::data;
use crate::model::Version;

/// A CUDA release. Its minor number may be unknown, since the name of a runtime library gives only the major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Toolkit {
    pub major: u64,
    pub minor: Option<u64>,
}

impl Toolkit {
    /// Gives the lowest release that this can be.
    pub fn lowest(self) -> Pair {
        (self.major, self.minor.unwrap_or(0))
    }
}

impl From<Pair> for Toolkit {
    fn from((major, minor): Pair) -> Self {
        Self { major, minor: Some(minor) }
    }
}

impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            Some(minor) => write!(f, "{}.{minor}", self.major),
            None => write!(f, "{}.x", self.major),
        }
    }
}

/// The lowest version of the driver that has some ability, on Linux and on Windows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Drivers {
    pub linux: &'static str,
    pub windows: &'static str,
}

/// A CUDA release, with the drivers that came with it.
struct Release {
    cuda: Pair,
    linux_driver: &'static str,
    windows_driver: &'static str,
    /// The version of the PTX ISA that its compiler writes.
    isa: Pair,
}

impl Release {
    fn drivers(&self) -> Drivers {
        Drivers { linux: self.linux_driver, windows: self.windows_driver }
    }

    /// Gives the branch of its driver: 570 for 570.26.
    fn branch(&self) -> Option<u64> {
        Version::parse(self.linux_driver).map(|driver| driver.part(0))
    }
}

/// The lowest drivers that start programs built with any minor release of one major release.
struct MinorVersionFloor {
    major: u64,
    linux_driver: &'static str,
    windows_driver: &'static str,
}

impl MinorVersionFloor {
    fn drivers(&self) -> Drivers {
        Drivers { linux: self.linux_driver, windows: self.windows_driver }
    }
}

/// A generation of GPU that new drivers no longer support.
struct RetiredArchitecture {
    architecture: &'static str,
    /// The CUDA version of the last driver branch that supports it.
    last_cuda: Pair,
}

/// The releases from the oldest to the newest. The searches below rely on that order.
static RELEASES: &[Release] = data::rows!("cuda/releases", Release);
static MINOR_VERSION_FLOORS: &[MinorVersionFloor] =
    data::rows!("cuda/minor_version_floors", MinorVersionFloor);
static RETIRED: &[RetiredArchitecture] = data::rows!("cuda/retired_architectures", RetiredArchitecture);

/// The first release whose driver can unpack zstd, according to nvcc's manual under `--compress-mode`.
pub(crate) const ZSTD_SINCE: Pair = (12, 4);

/// The release that introduced `nvcc --concat`. NVIDIA does not say which driver was the first to read such entries.
pub(crate) const CONCAT_SINCE: Pair = (13, 4);

/// The newest release whose driver is known to pass over concatenated entries. On an H200 it gave error 209.
pub(crate) const LAST_KNOWN_WITHOUT_CONCAT: Pair = (13, 0);

fn find(cuda: Pair) -> Option<&'static Release> {
    RELEASES.iter().find(|release| release.cuda == cuda)
}

/// Gives the drivers that came with a release.
pub(crate) fn drivers(cuda: Pair) -> Option<Drivers> {
    find(cuda).map(Release::drivers)
}

/// Gives the lowest drivers that start programs of every `major.y`, where they are not those of `major.0`.
pub(crate) fn lowest_for_minor_versions(major: u64) -> Option<Drivers> {
    MINOR_VERSION_FLOORS.iter().find(|floor| floor.major == major).map(MinorVersionFloor::drivers)
}

/// Gives the CUDA version of the last driver for a generation of GPU, if that generation is retired.
pub(crate) fn last_cuda(architecture: &str) -> Option<Pair> {
    RETIRED.iter().find(|retired| retired.architecture == architecture).map(|retired| retired.last_cuda)
}

/// Gives the newest release that gpugate knows.
pub(crate) fn newest() -> Pair {
    RELEASES.last().map_or((0, 0), |release| release.cuda)
}

/// Gives the version of the PTX ISA that a toolkit's compiler writes.
pub(crate) fn isa_written_by(toolkit: Pair) -> Option<Pair> {
    find(toolkit).map(|release| release.isa)
}

/// Gives the first release that understands a version of the PTX ISA, unless that is newer than the table.
pub(crate) fn first_with_isa(isa: Pair) -> Option<Pair> {
    RELEASES.iter().find(|release| release.isa >= isa).map(|release| release.cuda)
}

/// Finds the newest release whose branch is not above this driver's. Windows numbers lie between the Linux ones.
fn release_of_driver(driver: &Version) -> Option<&'static Release> {
    RELEASES.iter().rfind(|release| release.branch() <= Some(driver.part(0)))
}

/// Gives the CUDA version of a driver's branch.
pub(crate) fn cuda_of_driver(driver: &Version) -> Option<Pair> {
    release_of_driver(driver).map(|release| release.cuda)
}

/// Gives the Windows driver that stands for a Linux one of the tables. Any other number is left as it is.
pub(crate) fn windows_driver_like(linux: &str) -> &str {
    let floors = MINOR_VERSION_FLOORS.iter().map(MinorVersionFloor::drivers);
    let mut listed = floors.chain(RELEASES.iter().map(Release::drivers));
    listed.find(|drivers| drivers.linux == linux).map_or(linux, |drivers| drivers.windows)
}

/// Whether the table has this driver's very branch, so that the driver cannot be for a later CUDA. Windows numbers
/// run up to four above the branch's. Before 450 there were branches between the rows.
pub(crate) fn is_listed_branch(driver: &Version) -> bool {
    let branch = release_of_driver(driver).and_then(Release::branch);
    branch.is_some_and(|branch| branch >= 450 && driver.part(0) - branch <= 4)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::capability::{CAPABILITIES, dotted};

    #[test]
    fn rows_ascend_and_each_driver_leads_back_to_its_row() {
        assert!(RELEASES.is_sorted_by(|older, newer| older.cuda < newer.cuda && older.isa <= newer.isa));
        for release in RELEASES {
            for driver in [release.linux_driver, release.windows_driver] {
                assert_eq!(cuda_of_driver(&Version::parse(driver).unwrap()), Some(release.cuda), "{driver}");
            }
        }
    }

    #[test]
    fn an_isa_that_two_releases_write_needs_the_first() {
        assert_eq!(isa_written_by((12, 6)).and_then(first_with_isa), Some((12, 5)));
        assert_eq!(first_with_isa((10, 0)), None);
    }

    #[test]
    fn floors_and_retired_architectures_agree_with_the_other_tables() {
        for floor in MINOR_VERSION_FLOORS {
            for driver in [floor.linux_driver, floor.windows_driver] {
                assert_eq!(
                    cuda_of_driver(&Version::parse(driver).unwrap()),
                    Some((floor.major, 0)),
                    "{driver}"
                );
            }
        }
        for RetiredArchitecture { architecture, .. } in RETIRED {
            assert!(CAPABILITIES.iter().any(|row| row.architecture == *architecture), "{architecture}");
        }
    }

    #[test]
    fn the_profile_of_each_major_release_names_the_driver_and_capability_of_the_tables() {
        for major in 11..=newest().0 {
            let path = format!("{}/requirements/cuda-{major}.toml", env!("CARGO_MANIFEST_DIR"));
            let profile = std::fs::read_to_string(&path).unwrap();

            let floor = lowest_for_minor_versions(major).or(drivers((major, 0))).unwrap();
            let named = regex!(r"[ (]([4-9][0-9]{2}(?:\.[0-9]+)*) ").captures_iter(&profile);
            let named: std::collections::BTreeSet<&str> =
                named.map(|found| found.extract::<1>().1[0]).collect();
            assert_eq!(named, [floor.linux, floor.windows].into(), "{path}");

            let mut targetable = CAPABILITIES.iter().filter(|row| row.first_toolkit.is_some());
            let oldest = targetable.find(|row| row.last_toolkit.is_none_or(|last| last.0 >= major)).unwrap();
            let rule = format!("compute_capability = {{ is = \">= {}\"", dotted(oldest.number));
            assert!(profile.contains(&rule), "{path} lacks {rule}");
        }
    }
}
