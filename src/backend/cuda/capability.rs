//! One row for each compute capability.

use crate::model::Version;

/// Major and minor: a compute capability, a CUDA release or a PTX ISA version.
pub(crate) type Pair = (u64, u64);

pub(crate) fn dotted((major, minor): Pair) -> String {
    format!("{major}.{minor}")
}

#[derive(Debug)]
pub(crate) struct Capability {
    /// Major and minor.
    pub number: Pair,
    pub architecture: &'static str,
    /// FP32 cores in one multiprocessor.
    pub cores: Option<u64>,
    /// What follows `Kokkos_ARCH_`.
    pub kokkos: Option<&'static str>,
    /// The first toolkit that compiles for it. Not recorded for GPUs before Kepler.
    pub first_toolkit: Option<Pair>,
    /// The last that does, where support has ended.
    pub last_toolkit: Option<Pair>,
    /// The GPU of a Tegra chip, as in a Jetson.
    pub tegra: bool,
}

const fn row(number: Pair, architecture: &'static str, cores: Option<u64>) -> Capability {
    Capability {
        number,
        architecture,
        cores,
        kokkos: None,
        first_toolkit: None,
        last_toolkit: None,
        tegra: false,
    }
}

impl Capability {
    const fn since(self, toolkit: Pair) -> Self {
        Self { first_toolkit: Some(toolkit), ..self }
    }

    const fn until(self, toolkit: Pair) -> Self {
        Self { last_toolkit: Some(toolkit), ..self }
    }

    const fn kokkos(self, flag: &'static str) -> Self {
        Self { kokkos: Some(flag), ..self }
    }

    const fn tegra(self) -> Self {
        Self { tegra: true, ..self }
    }
}

/// Names and core counts are those of `Common/helper_cuda.h` in NVIDIA's CUDA samples; Rubin's
/// name and the flags are from Kokkos's `cmake/kokkos_arch.cmake`; toolkits from CUDA.jl's
/// `compatibility.jl`; Tegra marks from PyTorch's `torch/cuda/__init__.py`. The numbers do not
/// order generations: Rubin sorts below consumer Blackwell.
#[rustfmt::skip]
pub(crate) static CAPABILITIES: &[Capability] = &[
    row((1, 0), "Tesla", Some(8)),
    row((1, 1), "Tesla", Some(8)),
    row((1, 2), "Tesla", Some(8)),
    row((1, 3), "Tesla", Some(8)),
    row((2, 0), "Fermi", Some(32)),
    row((2, 1), "Fermi", Some(48)),
    row((3, 0), "Kepler", Some(192)).since((4, 2)).until((10, 2)).kokkos("KEPLER30"),
    row((3, 2), "Kepler", Some(192)).since((6, 0)).until((10, 2)).kokkos("KEPLER32").tegra(),
    row((3, 5), "Kepler", Some(192)).since((5, 0)).until((11, 8)).kokkos("KEPLER35"),
    row((3, 7), "Kepler", Some(192)).since((6, 5)).until((11, 8)).kokkos("KEPLER37"),
    row((5, 0), "Maxwell", Some(128)).since((6, 0)).until((12, 9)).kokkos("MAXWELL50"),
    row((5, 2), "Maxwell", Some(128)).since((7, 0)).until((12, 9)).kokkos("MAXWELL52"),
    row((5, 3), "Maxwell", Some(128)).since((7, 5)).until((12, 9)).kokkos("MAXWELL53").tegra(),
    row((6, 0), "Pascal", Some(64)).since((8, 0)).until((12, 9)).kokkos("PASCAL60"),
    row((6, 1), "Pascal", Some(128)).since((8, 0)).until((12, 9)).kokkos("PASCAL61"),
    row((6, 2), "Pascal", Some(128)).since((8, 0)).until((12, 9)).tegra(),
    row((7, 0), "Volta", Some(64)).since((9, 0)).until((12, 9)).kokkos("VOLTA70"),
    row((7, 2), "Volta", Some(64)).since((9, 2)).until((12, 9)).kokkos("VOLTA72").tegra(),
    row((7, 5), "Turing", Some(64)).since((10, 0)).kokkos("TURING75"),
    row((8, 0), "Ampere", Some(64)).since((11, 0)).kokkos("AMPERE80"),
    row((8, 6), "Ampere", Some(128)).since((11, 1)).kokkos("AMPERE86"),
    row((8, 7), "Ampere", Some(128)).since((11, 4)).kokkos("AMPERE87").tegra(),
    row((8, 8), "Ampere", None).since((13, 0)).tegra(),
    row((8, 9), "Ada", Some(128)).since((11, 8)).kokkos("ADA89"),
    row((9, 0), "Hopper", Some(128)).since((11, 8)).kokkos("HOPPER90"),
    row((10, 0), "Blackwell", Some(128)).since((12, 8)).kokkos("BLACKWELL100"),
    row((10, 1), "Blackwell", Some(128)).since((12, 8)).until((12, 9)).tegra(),
    row((10, 3), "Blackwell", Some(128)).since((12, 9)).kokkos("BLACKWELL103"),
    row((10, 7), "Rubin", None).since((13, 4)).kokkos("RUBIN107"),
    row((11, 0), "Blackwell", Some(128)).since((13, 0)).tegra(),
    row((12, 0), "Blackwell", Some(128)).since((12, 8)).kokkos("BLACKWELL120"),
    row((12, 1), "Blackwell", Some(128)).since((12, 9)).kokkos("BLACKWELL121"),
];

/// An unlisted capability has no row: a neighbour's may describe another architecture.
pub(crate) fn find(capability: &Version) -> Option<&'static Capability> {
    numbered(capability.major_minor())
}

pub(crate) fn numbered(number: Pair) -> Option<&'static Capability> {
    CAPABILITIES.iter().find(|row| row.number == number)
}

pub(super) fn architectures() -> Vec<&'static str> {
    let mut names = Vec::new();
    for row in CAPABILITIES {
        names.extend((!names.contains(&row.architecture)).then_some(row.architecture));
    }
    names
}
