//! Compute capabilities as build tools spell them.

use std::collections::BTreeSet;

use super::capability::{self, Pair, dotted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Tool {
    /// 90, with a space between several
    Sm,
    /// -DKokkos_ARCH_HOPPER90=ON
    Kokkos,
    /// 75;90, for CMAKE_CUDA_ARCHITECTURES
    Cmake,
    /// -gencode arch=compute_90,code=sm_90
    Nvcc,
    /// 7.5;9.0, for TORCH_CUDA_ARCH_LIST
    Torch,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Compute capability {}{} is not supported: Kokkos has no flag for {}", .0.0, .0.1, dotted(*.0))]
    Unsupported(Pair),
    #[error("Kokkos builds for one compute capability, and these GPUs have {0}: choose one with --device")]
    Mixed(String),
}

pub(crate) fn spell(tool: Tool, capabilities: &BTreeSet<Pair>) -> Result<String, Refusal> {
    let digits = |(major, minor): Pair| format!("{major}{minor}");
    let each = |spell: &dyn Fn(Pair) -> String, separator| {
        capabilities.iter().copied().map(spell).collect::<Vec<_>>().join(separator)
    };
    Ok(match tool {
        Tool::Sm => each(&digits, " "),
        Tool::Cmake => each(&digits, ";"),
        Tool::Torch => each(&dotted, ";"),
        Tool::Nvcc => each(&|number| format!("-gencode arch=compute_{0},code=sm_{0}", digits(number)), " "),
        Tool::Kokkos => match capabilities.first().filter(|_| capabilities.len() == 1) {
            Some(&only) => {
                let flag = capability::numbered(only).and_then(|row| row.kokkos);
                format!("-DKokkos_ARCH_{}=ON", flag.ok_or(Refusal::Unsupported(only))?)
            }
            None => return Err(Refusal::Mixed(each(&dotted, " and "))),
        },
    })
}
