//! The things that a program may do, beyond importing, for which the machine has to be equipped.

/// Something that a program does as it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::needs::python) enum Activity {
    /// It has Triton compile a kernel, as `triton.jit` and `torch.compile` do.
    CompilesWithTriton,
    /// It has torch build an extension that has CUDA sources.
    BuildsCudaExtension,
    /// It sets up NCCL, even if only for one process.
    UsesNccl,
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
