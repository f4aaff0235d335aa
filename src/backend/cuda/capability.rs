//! NVIDIA's compute capabilities, from `data/cuda/capabilities.toml`.

use crate::data;
use crate::model::Version;

/// The major and minor number of a compute capability, a CUDA release or a PTX ISA version.
pub(crate) type Pair = (u64, u64);

/// Writes `(8, 6)` as `8.6`.
pub(crate) fn dotted((major, minor): Pair) -> String {
    format!("{major}.{minor}")
}

/// What all GPUs of one compute capability have in common.
#[derive(Debug)]
pub(crate) struct Capability {
    pub number: Pair,
    /// The name of the generation, such as `Hopper`.
    pub architecture: &'static str,
    /// The number of FP32 cores in one multiprocessor.
    pub cores: Option<u64>,
    /// The name of Kokkos's build flag for it, without `Kokkos_ARCH_`.
    pub kokkos: Option<&'static str>,
    /// The first toolkit that compiles for it. This is not recorded for GPUs before Kepler.
    pub first_toolkit: Option<Pair>,
    /// The last toolkit that compiles for it, where support has ended.
    pub last_toolkit: Option<Pair>,
    /// Whether it is the GPU of a Tegra chip, as in a Jetson.
    pub tegra: bool,
}

/// The known capabilities in ascending order, which is not that of the generations.
pub(crate) static CAPABILITIES: &[Capability] = data::rows!("cuda/capabilities", Capability);

/// Finds the row of a capability. An unlisted one gets none, since its neighbour may be of another architecture.
pub(crate) fn find(capability: &Version) -> Option<&'static Capability> {
    numbered(capability.major_minor())
}

/// Finds the row of a capability by its major and minor number.
pub(crate) fn numbered(number: Pair) -> Option<&'static Capability> {
    CAPABILITIES.iter().find(|row| row.number == number)
}

/// Lists the name of each generation once, in the order of the table.
pub(super) fn architectures() -> Vec<&'static str> {
    let mut names = Vec::new();
    for row in CAPABILITIES {
        if !names.contains(&row.architecture) {
            names.push(row.architecture);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_ascend_and_support_starts_before_it_ends() {
        assert!(CAPABILITIES.is_sorted_by(|lower, higher| lower.number < higher.number));
        for row in CAPABILITIES {
            assert_eq!(row.first_toolkit.is_some(), row.number >= (3, 0), "{row:?}");
            assert!(row.last_toolkit.is_none() || row.first_toolkit <= row.last_toolkit, "{row:?}");
            let flag = format!("{}{}{}", row.architecture.to_uppercase(), row.number.0, row.number.1);
            assert!(row.kokkos.is_none_or(|listed| listed == flag), "{row:?}");
        }
    }
}
