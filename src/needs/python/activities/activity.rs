//! The things that a program may do, beyond importing, for which the machine has to be equipped.

/// Something that a program does as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::needs::python) enum Activity {
    /// It has Triton compile a kernel, as a function under `triton.jit` does, and as vLLM does when it starts.
    CompilesWithTriton,
    /// It calls `torch.compile`, which uses Triton too, but has switches and a cache of its own.
    CallsTorchCompile,
    /// It has torch's `load` or `load_inline` build an extension that has only C++ sources.
    BuildsCppExtension,
    /// It has torch's `load` or `load_inline` build an extension that has CUDA sources.
    BuildsCudaExtension,
    /// It has setuptools build a `CUDAExtension`, for which torch checks the versions of the compilers.
    BuildsCudaPackage,
    /// It sets up NCCL, even if only for one process.
    UsesNccl,
    /// It sets up a process group with the backend Gloo.
    UsesGloo,
    /// Several of its processes, each with a GPU, work together on this machine.
    SpansGpus,
}

/// An activity, with the sign that the program does it.
#[derive(Clone, Debug)]
pub(in crate::needs::python) struct ExpectedActivity {
    pub activity: Activity,
    /// Whether every run does it. If not, whatever it lacks is only a warning.
    pub is_certain: bool,
    /// The sign, as a clause such as "train.py calls torch.compile".
    pub reason: String,
}
