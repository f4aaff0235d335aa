//! The ways in which loading one module on one GPU and driver can turn out.

use super::driver::Need;
use super::target::Target;
use crate::backend::cuda::causes;
use crate::model::{CauseKind, cause};

/// What happens when the driver loads one module. The variants ascend from the worst to the best, and the choice of
/// which result to explain relies on that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LoadResult {
    /// The module has no code for the GPU.
    NoCode,
    /// The module has code for the GPU, and the driver does not meet this need of it.
    DriverTooOld(Need),
    /// A variable has the driver ignore machine code, without which the module does not load.
    JitForced,
    /// The module's PTX for this target has to be compiled, and a variable forbids that.
    JitDisabled(Target),
    /// Compiling this PTX is forbidden, but the driver's cache may hold the result of an earlier run.
    CacheUnknown(Target),
    /// The GPU's compute capability is unknown.
    CapabilityUnknown,
    /// gpugate does not know whether code for this target loads on the GPU.
    RulesUnknown(Target),
    /// It cannot be told whether the driver meets this need.
    DriverUnknown(Need),
    /// The module's toolkit is unknown. The newest that can have built it has this need, which the driver may not meet.
    ToolkitUnknown(Need),
    /// The module runs once the driver has compiled its PTX for this target.
    Compiles(Target),
    /// The module has machine code that runs as it is.
    Runs,
}

impl LoadResult {
    /// Tells whether the module certainly runs, from machine code or from PTX.
    pub fn runs(self) -> bool {
        matches!(self, Self::Runs | Self::Compiles(_))
    }

    /// Tells whether the module certainly does not run.
    pub fn fails(self) -> bool {
        self.cause().is_some()
    }

    /// Returns the kind of failure, if the module certainly does not run.
    pub fn cause(self) -> Option<&'static CauseKind> {
        match self {
            Self::NoCode => Some(cause::NO_KERNEL_IMAGE),
            Self::DriverTooOld(Need::Runtime(_) | Need::Zstd | Need::Concat) => Some(causes::DRIVER_TOO_OLD),
            Self::DriverTooOld(_) => Some(causes::PTX_TOO_NEW),
            Self::JitForced => Some(causes::PTX_JIT_FORCED),
            Self::JitDisabled(_) => Some(causes::PTX_JIT_DISABLED),
            _ => None,
        }
    }
}
