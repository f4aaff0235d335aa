//! The tools whose spelling of a GPU's target `arch` prints.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Tool {
    /// 90 or gfx1100, with a space between several
    Sm,
    /// -DKokkos_ARCH_HOPPER90=ON or -DKokkos_ARCH_AMD_GFX90A=ON
    Kokkos,
    /// 75;90 for CMAKE_CUDA_ARCHITECTURES, or gfx90a;gfx1100 for CMAKE_HIP_ARCHITECTURES and GPU_TARGETS
    Cmake,
    /// -gencode arch=compute_90,code=sm_90
    Nvcc,
    /// 7.5;9.0 for TORCH_CUDA_ARCH_LIST, or gfx90a;gfx1100 for PYTORCH_ROCM_ARCH
    Torch,
    /// --offload-arch=gfx1100
    Hipcc,
}

/// Why there is no value, in words.
pub(crate) enum Refusal {
    Unsupported(String),
    /// The tool takes one target, and the GPUs have several.
    Mixed(String),
    Unknown(String),
}
