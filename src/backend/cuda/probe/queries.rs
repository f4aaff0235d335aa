//! The questions that a row of the fact tables can put to the driver, NVML or the toolkit.
//!
//! A variant without a comment reads the fact of the same name, which `facts.rs` describes.

use self::constants::*;
use crate::model::Query;

/// The constants of NVIDIA's headers that rows use.
pub(crate) mod constants {
    pub(crate) use cudarc::driver::sys::CUdevice_attribute::{self, *};
    pub(crate) use nvml_wrapper::enum_wrappers::nv_link::Capability as LinkCapability;
}

/// A question for the driver API.
#[derive(Clone, Copy)]
pub(crate) enum CudaQuery {
    /// Asks for the highest CUDA version that the driver supports.
    DriverApiVersion,
    Name,
    Uuid,
    PciAddress,
    ComputeCapability,
    TotalMemory,
    ComputeMode,
    /// Asks for an attribute, and stores it as it is.
    Attribute(CUdevice_attribute),
    /// Asks for an attribute that is in kHz, and stores it in MHz.
    Megahertz(CUdevice_attribute),
}

/// A question for NVML.
#[derive(Clone, Copy)]
pub(crate) enum NvmlQuery {
    DriverVersion,
    MissingGpus,
    UnlistedFaultyGpus,
    FreeMemory,
    DriverModel,
    Mig,
    Processes,
    /// Asks about the whole GPU's faults, heat or slowdowns.
    Health(HealthQuery),
    VbiosVersion,
    Persistence,
    Brand,
    PcieGeneration,
    PcieMaxGeneration,
    PcieWidth,
    PcieMaxWidth,
    NvlinkCount,
    /// Asks whether every active NVLink has this capability.
    Nvlink(LinkCapability),
}

/// A question for NVML about a whole GPU's state.
#[derive(Clone, Copy)]
pub(crate) enum HealthQuery {
    UncorrectedErrors,
    RowRemapPending,
    RowRemapFailed,
    PageRetirementPending,
    ChannelRepairPending,
    TpcRepairPending,
    UnrepairableMemory,
    SramThresholdExceeded,
    RecoveryAction,
    Temperature,
    /// Asks for the reason of a slowdown that the fact's key names in `SLOWDOWN_BITS`.
    Slowdown,
}

/// A question for the CUDA toolkit.
#[derive(Clone, Copy)]
pub(crate) enum ToolkitQuery {
    /// Asks nvcc for its release.
    Compiler,
    /// Asks the newest `libcudart` for its version.
    Runtime,
}

/// A question about the variables that tell the driver when to compile PTX, or about its cache of compiled PTX.
#[derive(Clone, Copy)]
pub(crate) enum JitQuery {
    Forced,
    Disabled,
    CacheFilled,
}

impl Query for CudaQuery {}
impl Query for JitQuery {}
impl Query for NvmlQuery {}
impl Query for ToolkitQuery {}
