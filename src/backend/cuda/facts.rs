//! The tables of facts about the CUDA driver and its devices.
//!
//! Each row says how the probe reads the fact, and under which label each tool's report shows it.

#[cfg(feature = "probe")]
use super::probe::queries::{
    CudaQuery::{self, Attribute, Megahertz},
    HealthQuery, JitQuery,
    NvmlQuery::{self, Health},
    ToolkitQuery,
    constants::*,
};

use super::capability;
use super::code::is_minor_version_compatible;
use super::health::RECOVERY_ACTIONS;
use crate::model::Kind::{Bool, Integer, Size, Text, Version};
use crate::model::{Cost, Fact, Facts, Level, ReportFormat, Table, Value};

/// The backend's name in profiles and JSON.
pub(crate) const KEY: &str = "cuda";

/// CUDA has no platforms of its own; reports show its driver as one of this name.
pub(crate) const PLATFORM_NAME: &str = "NVIDIA CUDA";

// The tools' reports, which rows name with a label.
pub(super) const DEVICE_QUERY: ReportFormat = ReportFormat { name: "deviceQuery", command: "deviceQuery" };
pub(super) const NVCC: ReportFormat = ReportFormat { name: "nvcc", command: "nvcc -V" };
pub(super) const SMI_QUERY: ReportFormat = ReportFormat { name: "query", command: "nvidia-smi -q" };
/// In nvidia-smi's XML, a label is a path below the root or a `gpu` element.
pub(super) const SMI_XML: ReportFormat = ReportFormat { name: "XML", command: "nvidia-smi -q -x" };
pub(super) const SMI_CSV: ReportFormat =
    ReportFormat { name: "CSV", command: "nvidia-smi --query-gpu=index,name,uuid,compute_cap --format=csv" };
pub(super) const NVLINK_STATUS: ReportFormat =
    ReportFormat { name: "link status", command: "nvidia-smi nvlink -s" };
pub(super) const NVLINK_CAPABILITIES: ReportFormat =
    ReportFormat { name: "link capabilities", command: "nvidia-smi nvlink -c" };

pub(crate) static PLATFORM: Table =
    Table { scope: "cuda.platform", level: Level::Platform, facts: PLATFORM_FACTS, derive: derive_platform };

pub(crate) static DEVICE: Table =
    Table { scope: "cuda.device", level: Level::Device, facts: DEVICE_FACTS, derive: derive_device };

/// The values of `compute_mode`, in the order of `CUcomputemode`.
pub(crate) const COMPUTE_MODES: &[&str] = &["default", "exclusive_thread", "prohibited", "exclusive_process"];

/// The values of `driver_model`, in the order of `nvmlDriverModel_t`.
pub(crate) const DRIVER_MODELS: &[&str] = &["wddm", "tcc", "mcdm"];

/// The values of `brand`, in the order of `nvmlBrandType_t`.
pub(crate) const BRANDS: &[&str] = &[
    "unknown",
    "quadro",
    "tesla",
    "nvs",
    "grid",
    "geforce",
    "titan",
    "vapps",
    "vpc",
    "vcs",
    "vws",
    "cloudgaming",
    "quadrortx",
    "nvidiartx",
    "nvidia",
    "geforcertx",
    "titanrtx",
    "dla",
    "vgamedev",
    "npu",
];

/// The key of each fact about a slowdown, with its bit among `nvmlClocksEventReasons`.
pub(super) const SLOWDOWN_BITS: [(&str, u64); 5] = [
    ("sw_power_cap", 0x4),
    ("hw_slowdown", 0x8),
    ("sw_thermal_slowdown", 0x20),
    ("hw_thermal_slowdown", 0x40),
    ("hw_power_brake_slowdown", 0x80),
];

/// Makes a row that the probe reads. Without the `probe` feature its query is left out, and with it NVIDIA's constants.
macro_rules! row {
    ($cost:ident, $key:literal, $kind:ident, $query:expr, $doc:literal) => {{
        let fact = Fact::new($key, $kind, $doc, Cost::$cost);
        #[cfg(feature = "probe")]
        let fact = fact.read_by(&$query);
        fact
    }};
}

#[rustfmt::skip]
static PLATFORM_FACTS: &[Fact] = &[
    Fact::new("name", Text, "Always `NVIDIA CUDA`.", Cost::Derived),
    row!(Costly, "driver_version", Version, NvmlQuery::DriverVersion,
        "The NVIDIA driver's version, such as `580.65.06`.")
        .pinned()
        .labels(&[
            (SMI_QUERY, "Driver Version"),
            (SMI_QUERY, "KMD Version"),
            (SMI_XML, "driver_version"),
            (SMI_XML, "kmd_version"),
            (SMI_CSV, "driver_version"),
            (SMI_CSV, "kmd_version"),
        ]),
    row!(Cheap, "cuda_version", Version, CudaQuery::DriverApiVersion,
        "The highest CUDA version that the driver supports. No toolkit need be installed.")
        .essential()
        .labels(&[
            (SMI_QUERY, "CUDA Version"),
            (SMI_QUERY, "CUDA UMD Version"),
            (SMI_XML, "cuda_version"),
            (SMI_XML, "cuda_umd_version"),
            (DEVICE_QUERY, "CUDA Driver Version"),
            (DEVICE_QUERY, "CUDA Driver Version / Runtime Version"),
        ]),
    Fact::new("minor_version_compatible", Bool,
        "The driver starts programs of every later minor release of its CUDA version. Those before CUDA 11 and the \
         first for 11.0 and 12.0 do not.", Cost::Derived)
        .unmet("has a driver that starts no program of a later minor CUDA release")
        .implied_by(SMI_QUERY),
    Fact::new("total_memory", Size,
        "The sum of `memory` over the visible devices. Unknown if a report may have left one out.", Cost::Derived)
        .changing()
        .implied_by(SMI_QUERY),
    row!(Costly, "missing_gpus", Integer, NvmlQuery::MissingGpus,
        "GPUs on the PCI bus or in NVML that CUDA does not list, though nothing hides them. Unknown under \
         `CUDA_VISIBLE_DEVICES` or MPS."),
    row!(Costly, "unlisted_faulty_gpus", Integer, NvmlQuery::UnlistedFaultyGpus,
        "GPUs with a fault on record that NVML lists and CUDA does not, as in MIG mode. Unknown under \
         `CUDA_VISIBLE_DEVICES` or MPS.")
        .implied_by(SMI_QUERY),
    row!(Cheap, "ptx_jit_forced", Bool, JitQuery::Forced,
        "`CUDA_FORCE_PTX_JIT` or `CUDA_FORCE_JIT` has the driver ignore machine code.")
        .essential(),
    row!(Cheap, "ptx_jit_disabled", Bool, JitQuery::Disabled,
        "`CUDA_DISABLE_PTX_JIT` or `CUDA_DISABLE_JIT` keeps the driver from compiling PTX.")
        .essential(),
    row!(Cheap, "ptx_cache_filled", Bool, JitQuery::CacheFilled,
        "The driver's cache of compiled PTX is on, and holds something for this user.")
        .essential()
        .changing(),
    row!(Costly, "runtime_version", Version, ToolkitQuery::Runtime,
        "The newest CUDA runtime library on the library path; in a deviceQuery report, the one it was built with.")
        .labels(&[(DEVICE_QUERY, "CUDA Runtime Version"), (DEVICE_QUERY, "CUDA Driver Version / Runtime Version")]),
    row!(Costly, "toolkit_version", Version, ToolkitQuery::Compiler,
        "The release of nvcc on `PATH`, else under `CUDA_HOME`, `CUDA_PATH` or `/usr/local/cuda`. Absent without \
         one.")
        .labels(&[(NVCC, "Cuda compilation tools, release")]),
];

#[rustfmt::skip]
static DEVICE_FACTS: &[Fact] = &[
    // What the device is.
    row!(Cheap, "name", Text, CudaQuery::Name, "The device's name.")
        .essential()
        .pinned()
        .labels(&[(SMI_QUERY, "Product Name"), (SMI_XML, "product_name"), (SMI_CSV, "name"), (SMI_CSV, "gpu_name")]),
    row!(Cheap, "uuid", Text, CudaQuery::Uuid, "`GPU-` and the UUID, or `MIG-` and that of a MIG instance.")
        .essential()
        .identity()
        .labels(&[(SMI_QUERY, "GPU UUID"), (SMI_XML, "uuid"), (SMI_CSV, "uuid"), (SMI_CSV, "gpu_uuid")]),
    row!(Cheap, "pci_address", Text, CudaQuery::PciAddress,
        "The PCI address, such as `0000:03:00.0`. MIG instances share their GPU's.")
        .essential()
        .identity()
        .labels(&[
            (SMI_QUERY, "Bus Id"),
            (SMI_XML, "pci/pci_bus_id"),
            (SMI_CSV, "pci.bus_id"),
            (SMI_CSV, "gpu_bus_id"),
            (DEVICE_QUERY, "Device PCI Domain ID / Bus ID / location ID"),
            (DEVICE_QUERY, "Device PCI Bus ID / PCI location ID"),
        ]),
    row!(Cheap, "compute_capability", Version, CudaQuery::ComputeCapability, "The compute capability.")
        .essential()
        .labels(&[(SMI_CSV, "compute_cap"), (DEVICE_QUERY, "CUDA Capability Major/Minor version number")]),
    Fact::new("architecture", Text,
        "The GPU generation, such as `Hopper`. Unknown for a capability that gpugate has no row for.", Cost::Derived)
        .other_values(capability::architectures)
        .labels(&[(SMI_CSV, "compute_cap")]),
    // Memory, processors and clocks.
    row!(Cheap, "memory", Size, CudaQuery::TotalMemory,
        "Memory as the driver API counts it; where only NVML's figure is known, that, which is a little larger.")
        .essential()
        .approximate()
        .labels(&[
            (SMI_QUERY, "FB Memory Usage > Total"),
            (SMI_QUERY, "Memory Usage > Total"),
            (SMI_XML, "fb_memory_usage/total"),
            (SMI_XML, "memory_usage/total"),
            (SMI_CSV, "memory.total"),
            (DEVICE_QUERY, "Total amount of global memory"),
        ]),
    row!(Costly, "free_memory", Size, NvmlQuery::FreeMemory, "Memory not in use at this moment.")
        .changing()
        .labels(&[
            (SMI_QUERY, "FB Memory Usage > Free"),
            (SMI_QUERY, "Memory Usage > Free"),
            (SMI_XML, "fb_memory_usage/free"),
            (SMI_XML, "memory_usage/free"),
            (SMI_CSV, "memory.free"),
        ]),
    row!(Cheap, "multiprocessors", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        "Streaming multiprocessors.")
        .essential()
        .labels(&[
            (DEVICE_QUERY, "Multiprocessors"),
            (DEVICE_QUERY, "Multiprocessors x Cores/MP = Cores"),
            (DEVICE_QUERY, "Number of multiprocessors"),
        ]),
    Fact::new("cores_per_multiprocessor", Integer, "FP32 cores in one multiprocessor.", Cost::Derived)
        .labels(&[(DEVICE_QUERY, "CUDA Cores/MP")]),
    Fact::new("cores", Integer, "FP32 cores in all.", Cost::Derived).labels(&[(DEVICE_QUERY, "CUDA Cores/MP")]),
    row!(Cheap, "clock_mhz", Integer, Megahertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE), "The highest GPU clock in MHz.")
        .labels(&[(DEVICE_QUERY, "GPU Max Clock rate"), (DEVICE_QUERY, "GPU Clock rate")]),
    row!(Cheap, "memory_clock_mhz", Integer, Megahertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
        "The highest memory clock in MHz.")
        .labels(&[(DEVICE_QUERY, "Memory Clock rate")]),
    row!(Cheap, "memory_bus_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
        "Width of the memory bus in bits.")
        .labels(&[(DEVICE_QUERY, "Memory Bus Width")]),
    row!(Cheap, "l2_cache", Size, Attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE), "The L2 cache.")
        .labels(&[(DEVICE_QUERY, "L2 Cache Size")]),
    // Limits of textures.
    row!(Cheap, "max_texture_1d_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH),
        "Width of a 1D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_texture_2d_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH),
        "Width of a 2D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_texture_2d_height", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT),
        "Height of a 2D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_texture_3d_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH),
        "Width of a 3D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_texture_3d_height", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT),
        "Height of a 3D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_texture_3d_depth", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH),
        "Depth of a 3D texture.")
        .labels(&[(DEVICE_QUERY, "Texture Dimension Size (x,y,z)"), (DEVICE_QUERY, "Texture Dimension Sizes")]),
    row!(Cheap, "max_layered_texture_1d_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH),
        "Width of a layered 1D texture.")
        .labels(&[
            (DEVICE_QUERY, "Layered 1D Texture Size, (num) layers"),
            (DEVICE_QUERY, "Layered Texture Size (dim) x layers"),
        ]),
    row!(Cheap, "max_layered_texture_1d_layers", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS),
        "Layers of a layered 1D texture.")
        .labels(&[
            (DEVICE_QUERY, "Layered 1D Texture Size, (num) layers"),
            (DEVICE_QUERY, "Layered Texture Size (dim) x layers"),
        ]),
    row!(Cheap, "max_layered_texture_2d_width", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
        "Width of a layered 2D texture.")
        .labels(&[
            (DEVICE_QUERY, "Layered 2D Texture Size, (num) layers"),
            (DEVICE_QUERY, "Layered Texture Size (dim) x layers"),
        ]),
    row!(Cheap, "max_layered_texture_2d_height", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT),
        "Height of a layered 2D texture.")
        .labels(&[
            (DEVICE_QUERY, "Layered 2D Texture Size, (num) layers"),
            (DEVICE_QUERY, "Layered Texture Size (dim) x layers"),
        ]),
    row!(Cheap, "max_layered_texture_2d_layers", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS),
        "Layers of a layered 2D texture.")
        .labels(&[
            (DEVICE_QUERY, "Layered 2D Texture Size, (num) layers"),
            (DEVICE_QUERY, "Layered Texture Size (dim) x layers"),
        ]),
    // Limits of kernels and copies.
    row!(Cheap, "constant_memory", Size, Attribute(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY), "Constant memory.")
        .labels(&[(DEVICE_QUERY, "Total amount of constant memory")]),
    row!(Cheap, "shared_memory_per_block", Size, Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        "Shared memory for a block, without opting in to more.")
        .labels(&[(DEVICE_QUERY, "Total amount of shared memory per block")]),
    row!(Cheap, "shared_memory_per_block_optin", Size, Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        "Shared memory for a block of a kernel that opts in to more."),
    row!(Cheap, "shared_memory_per_multiprocessor", Size,
        Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        "Shared memory in a multiprocessor.")
        .labels(&[(DEVICE_QUERY, "Total shared memory per multiprocessor")]),
    row!(Cheap, "registers_per_block", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        "32-bit registers for a block.")
        .labels(&[(DEVICE_QUERY, "Total number of registers available per block")]),
    row!(Cheap, "warp_size", Integer, Attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE), "Threads in a warp.")
        .labels(&[(DEVICE_QUERY, "Warp size")]),
    row!(Cheap, "max_threads_per_multiprocessor", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        "Resident threads in a multiprocessor.")
        .labels(&[(DEVICE_QUERY, "Maximum number of threads per multiprocessor")]),
    row!(Cheap, "max_threads_per_block", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        "Threads in a block.")
        .labels(&[(DEVICE_QUERY, "Maximum number of threads per block")]),
    row!(Cheap, "max_block_size_x", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
        "Threads along a block's x dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a thread block (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a block"),
        ]),
    row!(Cheap, "max_block_size_y", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
        "Threads along a block's y dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a thread block (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a block"),
        ]),
    row!(Cheap, "max_block_size_z", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z),
        "Threads along a block's z dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a thread block (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a block"),
        ]),
    row!(Cheap, "max_grid_size_x", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
        "Blocks along a grid's x dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a grid size (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a grid"),
        ]),
    row!(Cheap, "max_grid_size_y", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
        "Blocks along a grid's y dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a grid size (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a grid"),
        ]),
    row!(Cheap, "max_grid_size_z", Integer, Attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z),
        "Blocks along a grid's z dimension.")
        .labels(&[
            (DEVICE_QUERY, "Max dimension size of a grid size (x,y,z)"),
            (DEVICE_QUERY, "Maximum sizes of each dimension of a grid"),
        ]),
    row!(Cheap, "max_pitch", Size, Attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH), "The largest pitch of a memory copy.")
        .labels(&[(DEVICE_QUERY, "Maximum memory pitch")]),
    row!(Cheap, "texture_alignment", Size, Attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
        "Alignment of a texture's address.")
        .labels(&[(DEVICE_QUERY, "Texture alignment")]),
    // Abilities.
    Fact::new("bfloat16", Bool,
        "The GPU computes in bfloat16 without emulation, as it does from compute capability 8.0.", Cost::Derived)
        .unmet("does not compute in bfloat16")
        .labels(&[(SMI_CSV, "compute_cap")]),
    Fact::new("fp8", Bool,
        "The tensor cores multiply 8-bit floats, as they do from compute capability 8.9.", Cost::Derived)
        .unmet("does not compute in fp8")
        .labels(&[(SMI_CSV, "compute_cap")]),
    row!(Cheap, "surface_alignment_required", Bool, Attribute(CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT),
        "Surfaces must be aligned.")
        .labels(&[(DEVICE_QUERY, "Alignment requirement for Surfaces")]),
    row!(Cheap, "concurrent_copy", Bool, Attribute(CU_DEVICE_ATTRIBUTE_GPU_OVERLAP),
        "Memory can be copied while a kernel runs.")
        .labels(&[
            (DEVICE_QUERY, "Concurrent copy and kernel execution"),
            (DEVICE_QUERY, "Concurrent copy and execution"),
        ]),
    row!(Cheap, "copy_engines", Integer, Attribute(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT),
        "Engines that copy memory while kernels run.")
        .labels(&[
            (DEVICE_QUERY, "Concurrent copy and kernel execution"),
            (DEVICE_QUERY, "Concurrent copy and execution"),
        ]),
    row!(Cheap, "concurrent_kernels", Bool, Attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS),
        "Several kernels can run at once.")
        .labels(&[(DEVICE_QUERY, "Concurrent kernel execution")]),
    row!(Cheap, "kernel_timeout", Bool, Attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT),
        "A watchdog limits a kernel's run time, as on a GPU that drives a display.")
        .labels(&[(DEVICE_QUERY, "Run time limit on kernels")]),
    row!(Cheap, "integrated", Bool, Attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED),
        "The GPU shares the host's memory, so `memory` is not its alone.")
        .labels(&[(DEVICE_QUERY, "Integrated GPU sharing Host Memory"), (DEVICE_QUERY, "Integrated")]),
    row!(Cheap, "map_host_memory", Bool, Attribute(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY),
        "Page-locked host memory can be mapped into the device.")
        .labels(&[(DEVICE_QUERY, "Support host page-locked memory mapping")]),
    row!(Cheap, "unified_addressing", Bool, Attribute(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING),
        "Host and device share one address space.")
        .labels(&[(DEVICE_QUERY, "Device supports Unified Addressing (UVA)")]),
    row!(Cheap, "managed_memory", Bool, Attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
        "The device can allocate managed memory.")
        .labels(&[(DEVICE_QUERY, "Device supports Managed Memory")]),
    row!(Cheap, "compute_preemption", Bool, Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED),
        "Kernels can be preempted.")
        .labels(&[(DEVICE_QUERY, "Device supports Compute Preemption")]),
    row!(Cheap, "cooperative_launch", Bool, Attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
        "Cooperative kernels can be launched.")
        .unmet("does not provide cooperative kernel launch")
        .labels(&[(DEVICE_QUERY, "Supports Cooperative Kernel Launch")]),
    row!(Cheap, "cooperative_multi_device_launch", Bool, Attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH),
        "Cooperative kernels can span several devices.")
        .labels(&[(DEVICE_QUERY, "Supports MultiDevice Co-op Kernel Launch")]),
    // Modes and use.
    row!(Cheap, "ecc", Bool, Attribute(CU_DEVICE_ATTRIBUTE_ECC_ENABLED), "Error correction is switched on.")
        .unmet("does not have ECC enabled")
        .pinned()
        .labels(&[
            (SMI_QUERY, "ECC Mode > Current"),
            (SMI_QUERY, "Ecc Mode > Current"),
            (SMI_XML, "ecc_mode/current_ecc"),
            (SMI_CSV, "ecc.mode.current"),
            (DEVICE_QUERY, "Device has ECC support"),
            (DEVICE_QUERY, "Device has ECC support enabled"),
        ]),
    row!(Cheap, "compute_mode", Text, CudaQuery::ComputeMode, "Who may create contexts on the device.")
        .choices(COMPUTE_MODES)
        .labels(&[
            (SMI_QUERY, "Compute Mode"),
            (SMI_XML, "compute_mode"),
            (SMI_CSV, "compute_mode"),
            (DEVICE_QUERY, "Compute Mode"),
            (DEVICE_QUERY, "Compute mode"),
        ]),
    row!(Costly, "driver_model", Text, NvmlQuery::DriverModel, "The Windows driver model. Absent on other systems.")
        .choices(DRIVER_MODELS)
        .labels(&[
            (SMI_QUERY, "Driver Model > Current"),
            (SMI_XML, "driver_model/current_dm"),
            (SMI_CSV, "driver_model.current"),
            (DEVICE_QUERY, "CUDA Device Driver Mode (TCC or WDDM)"),
        ]),
    row!(Costly, "mig", Bool, NvmlQuery::Mig, "The device is an instance of a GPU in MIG mode.")
        .pinned()
        .labels(&[
            (SMI_QUERY, "MIG Mode > Current"),
            (SMI_XML, "mig_mode/current_mig"),
            (SMI_CSV, "mig.mode.current"),
        ]),
    row!(Costly, "processes", Integer, NvmlQuery::Processes, "Processes that have a compute context on the device.")
        .changing()
        .labels(&[(SMI_QUERY, "Processes"), (SMI_XML, "processes")]),
    // Faults, heat and slowdowns.
    row!(Costly, "uncorrected_errors", Integer, Health(HealthQuery::UncorrectedErrors),
        "Uncorrected ECC errors since the driver was loaded. Absent without ECC.")
        .labels(&[
            (SMI_QUERY, "Volatile"),
            (SMI_XML, "ecc_errors/volatile"),
            (SMI_CSV, "ecc.errors.uncorrected.volatile.total"),
        ]),
    row!(Costly, "row_remap_pending", Bool, Health(HealthQuery::RowRemapPending),
        "A faulty memory row waits for a GPU reset to be replaced.")
        .labels(&[
            (SMI_QUERY, "Remapped Rows > Pending"),
            (SMI_XML, "remapped_rows/remapped_row_pending"),
            (SMI_CSV, "remapped_rows.pending"),
        ]),
    row!(Costly, "row_remap_failed", Bool, Health(HealthQuery::RowRemapFailed),
        "A faulty memory row could not be replaced.")
        .labels(&[
            (SMI_QUERY, "Remapped Rows > Remapping Failure Occurred"),
            (SMI_XML, "remapped_rows/remapped_row_failure"),
            (SMI_CSV, "remapped_rows.failure"),
        ]),
    row!(Costly, "page_retirement_pending", Bool, Health(HealthQuery::PageRetirementPending),
        "A faulty memory page waits for a GPU reset to be taken out of use.")
        .labels(&[
            (SMI_QUERY, "Pending Page Blacklist"),
            (SMI_QUERY, "Retired Pages > Pending"),
            (SMI_XML, "retired_pages/pending_blacklist"),
            (SMI_XML, "retired_pages/pending_retirement"),
            (SMI_CSV, "retired_pages.pending"),
        ]),
    row!(Costly, "channel_repair_pending", Bool, Health(HealthQuery::ChannelRepairPending),
        "A faulty memory channel waits for a GPU reset to be replaced.")
        .labels(&[(SMI_QUERY, "Channel Repair Pending"), (SMI_XML, "ecc_errors/channel_repair_pending")]),
    row!(Costly, "tpc_repair_pending", Bool, Health(HealthQuery::TpcRepairPending),
        "A faulty group of multiprocessors waits for a GPU reset to be replaced.")
        .labels(&[(SMI_QUERY, "TPC Repair Pending"), (SMI_XML, "ecc_errors/tpc_repair_pending")]),
    row!(Costly, "unrepairable_memory", Bool, Health(HealthQuery::UnrepairableMemory),
        "The memory has a fault that the GPU cannot repair.")
        .labels(&[(SMI_QUERY, "Unrepairable Memory"), (SMI_XML, "ecc_errors/unrepairable_memory")]),
    row!(Costly, "sram_threshold_exceeded", Bool, Health(HealthQuery::SramThresholdExceeded),
        "Uncorrected errors of on-chip memory are past the limit of NVIDIA's field diagnostic. NVML may tell only \
         root.")
        .labels(&[
            (SMI_QUERY, "SRAM Threshold Exceeded"),
            (SMI_XML, "ecc_errors/aggregate/sram_threshold_exceeded"),
            (SMI_CSV, "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded"),
        ]),
    row!(Costly, "recovery_action", Text, Health(HealthQuery::RecoveryAction),
        "What the driver asks for to clear a fault. Older drivers tell only `none` from `reset`.")
        .choices(RECOVERY_ACTIONS)
        .labels(&[
            (SMI_QUERY, "GPU Recovery Action"),
            (SMI_QUERY, "Reset Required"),
            (SMI_QUERY, "Drain and Reset Recommended"),
            (SMI_XML, "gpu_recovery_action"),
            (SMI_XML, "gpu_reset_status/reset_required"),
            (SMI_XML, "gpu_reset_status/drain_and_reset_recommended"),
            (SMI_CSV, "gpu_recovery_action"),
            (SMI_CSV, "reset_status.reset_required"),
            (SMI_CSV, "reset_status.drain_and_reset_recommended"),
        ]),
    row!(Costly, "temperature", Integer, Health(HealthQuery::Temperature),
        "The chip's temperature at this moment, in degrees Celsius.")
        .changing()
        .labels(&[(SMI_QUERY, "GPU Current Temp"), (SMI_XML, "temperature/gpu_temp"), (SMI_CSV, "temperature.gpu")]),
    row!(Costly, "hw_slowdown", Bool, Health(HealthQuery::Slowdown),
        "The hardware has at least halved the clocks, for heat or power, or briefly as it changes them.")
        .changing()
        .labels(&[
            (SMI_QUERY, "HW Slowdown"),
            (SMI_XML, "clocks_event_reasons/clocks_event_reason_hw_slowdown"),
            (SMI_XML, "clocks_throttle_reasons/clocks_throttle_reason_hw_slowdown"),
            (SMI_CSV, "clocks_event_reasons.hw_slowdown"),
            (SMI_CSV, "clocks_throttle_reasons.hw_slowdown"),
        ]),
    row!(Costly, "hw_thermal_slowdown", Bool, Health(HealthQuery::Slowdown),
        "The hardware has at least halved the clocks because the GPU is too hot.")
        .labels(&[
            (SMI_QUERY, "HW Thermal Slowdown"),
            (SMI_XML, "clocks_event_reasons/clocks_event_reason_hw_thermal_slowdown"),
            (SMI_XML, "clocks_throttle_reasons/clocks_throttle_reason_hw_thermal_slowdown"),
            (SMI_CSV, "clocks_event_reasons.hw_thermal_slowdown"),
            (SMI_CSV, "clocks_throttle_reasons.hw_thermal_slowdown"),
        ]),
    row!(Costly, "hw_power_brake_slowdown", Bool, Health(HealthQuery::Slowdown),
        "The hardware has at least halved the clocks on a signal from outside, such as the power supply's.")
        .labels(&[
            (SMI_QUERY, "HW Power Brake Slowdown"),
            (SMI_XML, "clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown"),
            (SMI_XML, "clocks_throttle_reasons/clocks_throttle_reason_hw_power_brake_slowdown"),
            (SMI_CSV, "clocks_event_reasons.hw_power_brake_slowdown"),
            (SMI_CSV, "clocks_throttle_reasons.hw_power_brake_slowdown"),
        ]),
    row!(Costly, "sw_thermal_slowdown", Bool, Health(HealthQuery::Slowdown),
        "The driver lowers the clocks to stay within the operating temperature.")
        .changing()
        .labels(&[
            (SMI_QUERY, "SW Thermal Slowdown"),
            (SMI_XML, "clocks_event_reasons/clocks_event_reason_sw_thermal_slowdown"),
            (SMI_XML, "clocks_throttle_reasons/clocks_throttle_reason_sw_thermal_slowdown"),
            (SMI_CSV, "clocks_event_reasons.sw_thermal_slowdown"),
            (SMI_CSV, "clocks_throttle_reasons.sw_thermal_slowdown"),
        ]),
    row!(Costly, "sw_power_cap", Bool, Health(HealthQuery::Slowdown),
        "The driver lowers the clocks to stay within the power limit, as is usual under load.")
        .changing()
        .labels(&[
            (SMI_QUERY, "SW Power Cap"),
            (SMI_XML, "clocks_event_reasons/clocks_event_reason_sw_power_cap"),
            (SMI_XML, "clocks_throttle_reasons/clocks_throttle_reason_sw_power_cap"),
            (SMI_CSV, "clocks_event_reasons.sw_power_cap"),
            (SMI_CSV, "clocks_throttle_reasons.sw_power_cap"),
        ]),
    // The board and its links.
    row!(Costly, "vbios_version", Text, NvmlQuery::VbiosVersion,
        "The version of the board's firmware, in hexadecimal, such as `96.00.99.00.0D`.")
        .labels(&[(SMI_QUERY, "VBIOS Version"), (SMI_XML, "vbios_version"), (SMI_CSV, "vbios_version")]),
    row!(Costly, "persistence", Bool, NvmlQuery::Persistence,
        "Persistence mode keeps the driver loaded between programs. Absent on Windows.")
        .labels(&[(SMI_QUERY, "Persistence Mode"), (SMI_XML, "persistence_mode"), (SMI_CSV, "persistence_mode")]),
    row!(Costly, "brand", Text, NvmlQuery::Brand, "The product line, spelt as in `NVIDIA_REQUIRE_*` constraints.")
        .choices(BRANDS)
        .labels(&[(SMI_QUERY, "Product Brand"), (SMI_XML, "product_brand")]),
    row!(Costly, "pcie_generation", Integer, NvmlQuery::PcieGeneration,
        "The PCIe generation in use. An idle GPU may lower it.")
        .changing()
        .labels(&[
            (SMI_QUERY, "PCIe Generation > Current"),
            (SMI_XML, "pci/pci_gpu_link_info/pcie_gen/current_link_gen"),
            (SMI_CSV, "pcie.link.gen.current"),
            (SMI_CSV, "pcie.link.gen.gpucurrent"),
        ]),
    row!(Costly, "pcie_max_generation", Integer, NvmlQuery::PcieMaxGeneration,
        "The highest PCIe generation that GPU and system share.")
        .pinned()
        .labels(&[
            (SMI_QUERY, "PCIe Generation > Max"),
            (SMI_XML, "pci/pci_gpu_link_info/pcie_gen/max_link_gen"),
            (SMI_CSV, "pcie.link.gen.max"),
        ]),
    row!(Costly, "pcie_width", Integer, NvmlQuery::PcieWidth, "PCIe lanes in use.")
        .pinned()
        .labels(&[
            (SMI_QUERY, "Link Width > Current"),
            (SMI_XML, "pci/pci_gpu_link_info/link_widths/current_link_width"),
            (SMI_CSV, "pcie.link.width.current"),
        ]),
    row!(Costly, "pcie_max_width", Integer, NvmlQuery::PcieMaxWidth,
        "The most PCIe lanes that GPU and system can use.")
        .labels(&[
            (SMI_QUERY, "Link Width > Max"),
            (SMI_XML, "pci/pci_gpu_link_info/link_widths/max_link_width"),
            (SMI_CSV, "pcie.link.width.max"),
        ]),
    row!(Costly, "nvlink_count", Integer, NvmlQuery::NvlinkCount, "Active NVLinks.")
        .pinned()
        .labels(&[(NVLINK_STATUS, "Link")]),
    row!(Costly, "nvlink_p2p", Bool, NvmlQuery::Nvlink(LinkCapability::P2p),
        "There is an active NVLink, and each supports peer-to-peer access.")
        .labels(&[(NVLINK_CAPABILITIES, "P2P is supported")]),
    row!(Costly, "nvlink_system_memory", Bool, NvmlQuery::Nvlink(LinkCapability::SysMemAccess),
        "There is an active NVLink, and each supports access to system memory.")
        .labels(&[(NVLINK_CAPABILITIES, "Access to system memory supported")]),
    row!(Costly, "nvlink_p2p_atomics", Bool, NvmlQuery::Nvlink(LinkCapability::P2pAtomics),
        "There is an active NVLink, and each supports peer-to-peer atomics.")
        .labels(&[(NVLINK_CAPABILITIES, "P2P atomics supported")]),
    row!(Costly, "nvlink_system_atomics", Bool, NvmlQuery::Nvlink(LinkCapability::SysMemAtomics),
        "There is an active NVLink, and each supports atomics on system memory.")
        .labels(&[(NVLINK_CAPABILITIES, "System memory atomics supported")]),
    row!(Costly, "nvlink_sli", Bool, NvmlQuery::Nvlink(LinkCapability::SliBridge),
        "There is an active NVLink, and each supports SLI.")
        .labels(&[(NVLINK_CAPABILITIES, "SLI is supported")]),
    row!(Costly, "nvlink_link_supported", Bool, NvmlQuery::Nvlink(LinkCapability::ValidLink),
        "There is an active NVLink, and each has NVML's `Link is supported` flag, which working links may lack.")
        .labels(&[(NVLINK_CAPABILITIES, "Link is supported")]),
];

/// Fills in the platform's facts that follow from its others.
fn derive_platform(facts: &mut Facts) {
    facts.set_if_unknown("name", Value::text(PLATFORM_NAME));
    if let Some(compatible) = is_minor_version_compatible(facts) {
        facts.set("minor_version_compatible", Value::Bool(compatible));
    }
}

/// The facts about number formats, each with the first compute capability that has the format. They are from the
/// PTX manual's notes on the targets of `mma`.
const NUMBER_FORMATS: [(&str, capability::Pair); 2] = [("bfloat16", (8, 0)), ("fp8", (8, 9))];

/// Fills in a device's architecture, number formats and cores from its compute capability.
fn derive_device(facts: &mut Facts) {
    if let Some(number) = facts.version("compute_capability").map(|version| version.major_minor()) {
        for (key, first) in NUMBER_FORMATS {
            facts.set(key, Value::Bool(number >= first));
        }
    }
    if let Some(row) = facts.version("compute_capability").and_then(capability::find) {
        facts.set("architecture", Value::verbatim(row.architecture));
        if let Some(cores) = row.cores {
            facts.set_if_unknown("cores_per_multiprocessor", Value::Integer(cores));
        }
    }
    let cores = || facts.number("multiprocessors")?.checked_mul(facts.number("cores_per_multiprocessor")?);
    if let Some(cores) = cores() {
        facts.set_if_unknown("cores", Value::Integer(cores));
    }
}
