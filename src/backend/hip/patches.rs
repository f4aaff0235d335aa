//! Recognises the builds of ROCm that a distribution has patched.
//!
//! Debian and nixpkgs patch ROCm so that a chip runs the code of its close relatives: gfx1030's on a gfx1031,
//! for example. Their libraries then leave those chips' targets out. AMD's own builds have no such patch.
//!
//! The patches are 0025 and 0026 of Debian's rocm-hipamd 5.7.1, 0012 of its rocblas 5.5.1, and those that
//! nixpkgs applies to `clr` and `rocblas`. Debian 12 lacks them, and Debian dropped them again with HIP 6.4.

use std::ops::RangeInclusive;

use crate::model::Facts;

/// A distribution whose build of ROCm has the patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Patch {
    /// Debian's packages, which Ubuntu has too.
    Debian,
    Nixpkgs,
}

/// The values of the fact `patched_by`.
pub(super) const NAMES: [&str; 2] = [Patch::Debian.name(), Patch::Nixpkgs.name()];

/// The chips that run gfx900's code, and each other's. Libraries are built for the first.
const GFX900_FAMILY: &[&str] = &["gfx900", "gfx902", "gfx909", "gfx90c"];
/// The chips that run gfx1030's code, and each other's. Libraries are built for the first.
const GFX1030_FAMILY: &[&str] =
    &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"];

impl Patch {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Debian => "debian",
            Self::Nixpkgs => "nixpkgs",
        }
    }

    /// Gives the releases of HIP, as major and minor version, that the distribution has patched.
    fn releases(self) -> RangeInclusive<(u64, u64)> {
        match self {
            Self::Debian => (5, 6)..=(6, 1),
            Self::Nixpkgs => (6, 0)..=(u64::MAX, u64::MAX),
        }
    }

    /// Tells who patched the HIP runtime at `path`, if anyone did. The path has had its links resolved.
    pub fn of_runtime(path: &str, release: (u64, u64)) -> Option<Self> {
        let patch = if regex!(r"^(?:/usr)?/lib/[a-z0-9_]+-linux-gnu/libamdhip64\.so").is_match(path) {
            Self::Debian
        } else if regex!(r"^/nix/store/[0-9a-z]+-clr-[^/]+/lib/libamdhip64\.so").is_match(path) {
            Self::Nixpkgs
        } else {
            return None;
        };
        patch.releases().contains(&release).then_some(patch)
    }

    /// Tells who patched the rocBLAS at `path`, if anyone did. The path has had its links resolved.
    pub fn of_rocblas(path: &str) -> Option<Self> {
        if regex!(r"^(?:/usr)?/lib/[a-z0-9_]+-linux-gnu/librocblas\.so\.0").is_match(path) {
            Some(Self::Debian)
        } else {
            regex!(r"^/nix/store/[0-9a-z]+-rocblas-[^/]+/lib/librocblas\.so")
                .is_match(path)
                .then_some(Self::Nixpkgs)
        }
    }

    /// Returns the patch that a platform's runtime is known to have.
    pub fn of_platform(platform: &Facts) -> Option<Self> {
        let name = platform.text("patched_by")?;
        [Self::Debian, Self::Nixpkgs].into_iter().find(|patch| patch.name() == name)
    }

    /// Returns the patch that the runtime has if it is the system's own package. This is for a report that does not
    /// show where the runtime lies, so AMD's build may be the one in use.
    pub fn suspected(host: &Facts, platform: &Facts) -> Option<Self> {
        let system = host.text("os_name").filter(|_| platform.is_unknown("patched_by"))?;
        let patch = if regex!(r"^(?:Debian GNU/Linux (?:13|trixie)|Ubuntu 2[45]\.)").is_match(system) {
            Self::Debian
        } else if system.starts_with("NixOS") {
            Self::Nixpkgs
        } else {
            return None;
        };
        let version = platform.version("runtime_version").or(platform.version("rocm_version"));
        version.is_none_or(|version| patch.releases().contains(&version.major_minor())).then_some(patch)
    }

    /// Lists the processors whose code the patched runtime loads on `chip` where there is none for `chip` itself.
    pub fn relatives(self, chip: &str) -> &'static [&'static str] {
        match chip {
            "gfx906" if self == Self::Debian => GFX900_FAMILY,
            _ => family(chip),
        }
    }
}

/// Names the processor whose catalog a patched rocBLAS reads on `chip`.
pub(super) fn rocblas_target(chip: &str) -> &str {
    family(chip).first().copied().unwrap_or(chip)
}

/// Lists the processors whose code `chip` can run, with the one that libraries are built for first.
fn family(chip: &str) -> &'static [&'static str] {
    match chip {
        // These have more instructions than gfx1010, so code runs in one direction only.
        "gfx1011" | "gfx1012" | "gfx1013" => &["gfx1010"],
        _ => [GFX900_FAMILY, GFX1030_FAMILY]
            .into_iter()
            .find(|family| family.contains(&chip))
            .unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_distributions_own_rocblas_is_patched() {
        for (path, patch) in [
            ("/usr/lib/x86_64-linux-gnu/librocblas.so.0.1", Some(Patch::Debian)),
            ("/usr/lib/x86_64-linux-gnu/librocblas.so.4.4", None),
            ("/nix/store/0a1b-rocblas-7.2.1/lib/librocblas.so.5.2", Some(Patch::Nixpkgs)),
            ("/nix/store/0a1b-python3-torch-2.9.0/lib/librocblas.so", None),
            ("/opt/rocm-5.5.1/lib/librocblas.so.0.1.50501", None),
        ] {
            assert_eq!(Patch::of_rocblas(path), patch, "{path}");
        }
        let chips = ["gfx1031", "gfx1012", "gfx90c", "gfx906", "gfx1103"];
        assert_eq!(chips.map(rocblas_target), ["gfx1030", "gfx1010", "gfx900", "gfx906", "gfx1103"]);
    }
}
