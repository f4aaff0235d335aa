//! Spells the compute capabilities of a machine's GPUs as build tools take them, for `gpugate arch`.

use std::collections::BTreeSet;

use super::capability::{self, Pair, dotted};
use crate::backend::gpu_code::{Refusal, Tool};
use crate::model::Facts;

/// Writes the value that makes `tool` build for all of `devices`. Each device comes with its index, for messages.
pub(crate) fn spell(tool: Tool, devices: &[(usize, &Facts)]) -> Result<String, Refusal> {
    let mut capabilities = BTreeSet::new();
    for (index, device) in devices {
        let Some(capability) = device.version("compute_capability") else {
            return Err(Refusal::Unknown(format!("the compute capability of device {index} is unknown")));
        };
        capabilities.insert(capability.major_minor());
    }
    match tool {
        Tool::Plain => Ok(join(&capabilities, digits, " ")),
        Tool::Cmake => Ok(join(&capabilities, digits, ";")),
        Tool::Torch => Ok(join(&capabilities, dotted, ";")),
        Tool::Compiler => Ok(join(&capabilities, nvcc_flag, " ")),
        Tool::Kokkos => kokkos_flag(&capabilities),
    }
}

fn join(capabilities: &BTreeSet<Pair>, spell_one: fn(Pair) -> String, separator: &str) -> String {
    capabilities.iter().copied().map(spell_one).collect::<Vec<_>>().join(separator)
}

/// Writes `(8, 6)` as `86`.
fn digits((major, minor): Pair) -> String {
    format!("{major}{minor}")
}

fn nvcc_flag(capability: Pair) -> String {
    format!("-gencode arch=compute_{0},code=sm_{0}", digits(capability))
}

/// Writes the CMake option of Kokkos, such as `-DKokkos_ARCH_HOPPER90=ON`. Kokkos takes only one.
fn kokkos_flag(capabilities: &BTreeSet<Pair>) -> Result<String, Refusal> {
    let (Some(&only), 1) = (capabilities.first(), capabilities.len()) else {
        let list = join(capabilities, dotted, " and ");
        return Err(Refusal::Mixed(format!(
            "Kokkos builds for one compute capability, and these GPUs have {list}: choose one with --device"
        )));
    };
    match capability::numbered(only).and_then(|row| row.kokkos) {
        Some(flag) => Ok(format!("-DKokkos_ARCH_{flag}=ON")),
        None => Err(Refusal::Unsupported(format!(
            "Compute capability {} is not supported: Kokkos has no flag for {}",
            digits(only),
            dotted(only)
        ))),
    }
}
