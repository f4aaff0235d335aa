//! The tools whose spelling of a GPU's target `arch` prints.

#[derive(Clone, Copy)]
pub(crate) enum Tool {
    Plain,
    Kokkos,
    Cmake,
    /// The backend's own.
    Compiler,
    Torch,
}

/// Why there is no value, in words.
pub(crate) enum Refusal {
    Unsupported(String),
    /// The tool takes one target, and the GPUs have several.
    Mixed(String),
    Unknown(String),
}
