//! Models what GPU code asks of the driver, and tells whether the installed driver offers it.

use super::release::{self, Drivers, Toolkit};
use crate::backend::cuda::capability::{Pair, dotted};
use crate::model::{Facts, Version};

/// One thing that a driver must be able to do for some code to load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Unpacking code that was compressed with zstd.
    Zstd,
    /// Finding code among entries that `nvcc --concat` joined.
    Concat,
    /// Compiling PTX of this ISA version.
    Isa(Pair),
    /// Compiling the PTX of this toolkit, which is not in the table of releases.
    PtxOf(Pair),
    /// Starting a program built with this toolkit.
    Runtime(Toolkit),
}

impl Need {
    /// Gives the need of the PTX that a toolkit writes.
    pub fn to_compile_ptx_of(toolkit: Pair) -> Self {
        release::isa_written_by(toolkit).map_or(Self::PtxOf(toolkit), Self::Isa)
    }

    /// Gives the lowest CUDA version that can meet the need. For an ISA past the table, more may be needed.
    pub fn cuda(self) -> Pair {
        match self {
            Self::Zstd => release::ZSTD_SINCE,
            Self::Concat => release::CONCAT_SINCE,
            Self::Isa(isa) => {
                let (major, minor) = release::newest();
                release::first_with_isa(isa).unwrap_or((major, minor + 1))
            }
            Self::PtxOf(toolkit) => toolkit,
            // From CUDA 11 on, a driver starts programs of every minor release of its major version.
            Self::Runtime(toolkit) if toolkit.major >= 11 => (toolkit.major, 0),
            Self::Runtime(toolkit) => toolkit.lowest(),
        }
    }

    /// Gives the lowest drivers that meet the need, if the tables say.
    pub fn drivers(self) -> Option<Drivers> {
        self.lowest_within_branch().or_else(|| release::drivers(self.cuda()))
    }

    /// Gives the lowest drivers that start a program built with a later minor release than X.0. It is `None` unless
    /// some early drivers that report CUDA X.0 are too old for that.
    fn lowest_within_branch(self) -> Option<Drivers> {
        match self {
            Self::Runtime(toolkit) if toolkit.minor != Some(0) => {
                release::lowest_for_minor_versions(toolkit.major)
            }
            _ => None,
        }
    }

    /// Names the code that has the need, as the subject of "... needs a driver for".
    pub fn subject(self) -> String {
        match self {
            Self::Zstd => "its zstd-compressed code".into(),
            Self::Concat => "its code, built with `--concat`,".into(),
            Self::Isa(isa) => format!("its PTX (ISA {})", dotted(isa)),
            Self::PtxOf(toolkit) => format!("its PTX (from CUDA {})", dotted(toolkit)),
            Self::Runtime(toolkit) => format!("code built with CUDA {toolkit}"),
        }
    }
}

/// What is known of the installed driver.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InstalledDriver<'a> {
    /// The CUDA version that the loaded library reports. Forward compatibility can raise it above that of `version`.
    pub cuda_version: Option<&'a Version>,
    /// The driver's own number, such as `550.54.14`.
    pub version: Option<&'a Version>,
    /// The least CUDA version that a report implies, where it states none.
    pub implied_cuda: Option<Pair>,
    /// Whether it is a Windows driver, as it also is under WSL.
    pub is_for_windows: Option<bool>,
}

impl InstalledDriver<'_> {
    /// Gives the driver's CUDA version: the one that it reports, or else the least that it is known to have.
    pub fn cuda(&self) -> Option<Pair> {
        self.cuda_version.map(Version::major_minor).or_else(|| self.cuda_of_number().max(self.implied_cuda))
    }

    /// Gives the CUDA version that the table of releases has for the driver's number.
    fn cuda_of_number(&self) -> Option<Pair> {
        release::cuda_of_driver(self.version?)
    }

    /// Tells whether the driver meets a need, or `None` if that cannot be told.
    pub fn meets(&self, need: Need) -> Option<bool> {
        let cuda = self.cuda()?;
        if cuda < need.cuda() {
            let may_read_concat = need == Need::Concat && cuda > release::LAST_KNOWN_WITHOUT_CONCAT;
            return if may_read_concat || self.may_be_newer_than(cuda, need) { None } else { Some(false) };
        }
        // For an ISA past the table, `need.cuda()` is only a lower bound, so reaching it proves nothing.
        if matches!(need, Need::Isa(isa) if release::first_with_isa(isa).is_none()) {
            return None;
        }
        match need.lowest_within_branch() {
            Some(lowest) if cuda == need.cuda() => self.is_at_least(lowest, cuda),
            _ => Some(true),
        }
    }

    /// Tells whether `cuda` is only inferred, so that the driver may be for a later release and meet `need` after all.
    fn may_be_newer_than(&self, cuda: Pair, need: Need) -> bool {
        // A report implies a later CUDA than the driver's number does, so the number sets no upper limit.
        let is_only_a_floor = self.implied_cuda > self.cuda_of_number();
        // A branch between the table's rows may be for a later release: JetPack 6's 540 goes up to CUDA 12.6.
        let (major, _) = cuda;
        let (needed_major, _) = need.cuda();
        let is_between_rows = self.version.is_some_and(|version| !release::is_listed_branch(version))
            && major >= 12
            && major == needed_major;
        // The table's last branch stands for every later one too.
        let is_past_table = cuda >= release::newest();
        self.cuda_version.is_none() && (is_only_a_floor || is_between_rows || is_past_table)
    }

    /// Tells whether the driver's number is `lowest` or later, or `None` if that cannot be told. `cuda` is the
    /// version X.0 that the driver reports.
    fn is_at_least(&self, lowest: Drivers, cuda: Pair) -> Option<bool> {
        let Some(version) = self.version else {
            // Without a number, the answer is certain only if even the first driver for `cuda` is new enough.
            let first = release::drivers(cuda)?;
            return (self.number_for_system(first) == self.number_for_system(lowest)).then_some(true);
        };
        if release::cuda_of_driver(version) != Some(cuda) {
            // A forward-compatibility library is in use, and the kernel driver's number says nothing.
            return Some(true);
        }
        let at_least = |lowest| Version::parse(lowest).map(|lowest| *version >= lowest);
        let (linux, windows) = (at_least(lowest.linux), at_least(lowest.windows));
        // Only Linux drivers have three parts.
        let has_three_parts = version.as_str().split('.').count() > 2;
        match self.is_for_windows {
            Some(true) => windows,
            Some(false) => linux,
            None if has_three_parts || linux == windows => linux,
            None => None,
        }
    }

    /// Picks the number of `drivers` that applies to this system. It is Linux's unless the system is known to be Windows.
    pub fn number_for_system(&self, drivers: Drivers) -> &'static str {
        if self.is_for_windows == Some(true) { drivers.windows } else { drivers.linux }
    }
}

/// The variables that have the driver compile PTX always, or never. An unknown one counts as unset, since no report
/// but a snapshot shows them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct JitSettings {
    /// The driver ignores machine code.
    pub is_forced: bool,
    /// The driver does not compile PTX.
    pub is_disabled: bool,
    /// The driver's cache is not empty. PTX that it has cached loads even while compiling is disabled.
    pub may_be_cached: bool,
}

impl JitSettings {
    pub fn of(platform: &Facts) -> Self {
        let is_set = |key| platform.flag(key) == Some(true);
        Self {
            is_forced: is_set("ptx_jit_forced"),
            is_disabled: is_set("ptx_jit_disabled"),
            may_be_cached: is_set("ptx_cache_filled"),
        }
    }
}

/// Tells whether a driver starts programs of every later minor release of its CUDA version. Returns `None` if that
/// depends on the driver's number, and the number is not known.
pub(crate) fn is_minor_version_compatible(platform: &Facts) -> Option<bool> {
    let version = platform.version("driver_version");
    let driver = InstalledDriver {
        cuda_version: platform.version("cuda_version"),
        version,
        implied_cuda: None,
        // A number with two parts is treated as Windows'. That is safe for 11.0 and 12.0: the Linux drivers that have
        // two parts are too old by either system's numbers.
        is_for_windows: version.map(|version| version.as_str().split('.').count() == 2),
    };
    match driver.cuda()? {
        (..11, _) => Some(false),
        (major, 0) if version.is_none() && release::lowest_for_minor_versions(major).is_some() => None,
        (major, _) => driver.meets(Need::Runtime(Toolkit { major, minor: None })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drivers_meet_needs() {
        let runtime = |toolkit: Pair| Need::Runtime(toolkit.into());
        for (cuda, version, windows, need, met) in [
            ("12.0", "", None, runtime((12, 9)), Some(true)),
            ("12.9", "", None, runtime((13, 0)), Some(false)),
            ("10.1", "", None, runtime((10, 2)), Some(false)),
            ("13.0", "535.54.03", None, runtime((13, 2)), Some(true)),
            ("12.0", "470.42.01", None, runtime((12, 2)), Some(true)),
            ("11.0", "450.51.05", None, runtime((11, 8)), Some(false)),
            ("11.0", "450.51.05", None, runtime((11, 0)), Some(true)),
            ("11.0", "450.80.02", None, runtime((11, 8)), Some(true)),
            ("11.0", "", None, runtime((11, 8)), None),
            ("12.0", "527.41", Some(true), runtime((12, 8)), Some(false)),
            ("12.0", "527.41", None, runtime((12, 8)), None),
            ("12.0", "528.33", Some(true), runtime((12, 8)), Some(true)),
            ("", "550.54.14", None, Need::Isa((8, 4)), Some(true)),
            ("", "550.54.14", None, Need::Isa((8, 5)), Some(false)),
            ("", "540.4.0", None, Need::Isa((8, 5)), None),
            ("", "540.4.0", None, runtime((13, 0)), Some(false)),
            ("", "700.10", None, runtime((14, 0)), None),
            ("", "", None, runtime((11, 0)), None),
            ("13.5", "", None, Need::Isa((9, 9)), Some(false)),
            ("14.0", "", None, Need::Isa((9, 9)), None),
            ("12.2", "", None, Need::Zstd, Some(false)),
        ] {
            let (cuda, version) = (Version::parse(cuda), Version::parse(version));
            let driver = InstalledDriver {
                cuda_version: cuda.as_ref(),
                version: version.as_ref(),
                is_for_windows: windows,
                implied_cuda: None,
            };
            assert_eq!(driver.meets(need), met, "{driver:?} {need:?}");
        }
    }
}
