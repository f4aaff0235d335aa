//! The tables of facts about OpenCL platforms and devices. A row says how the probe asks for its fact, and under
//! which labels reports print it.

use super::query::Asked::{self, Always, Extension, Since, SinceOrExtension};
use super::query::Decode::{
    self, Bit, Choice, ComputeCapability, DeviceType, Flags, HighestOpenClC, Names, NamesWithVersions,
    PackedVersion, PciAddress, U32, U64, Usize, UsizeAt, Uuid, VersionInText, Versions, Words,
};
use super::query::{ClQuery, Flag, KernelQuery, Param};
use crate::model::Kind::{Bool, Integer, Set, Size, Text, Version};
use crate::model::{Cost, Fact, Facts, Level, ReportFormat, Table, Value};

pub(crate) const KEY: &str = "opencl";

/// The report of Oblomov's clinfo, which distributions ship.
pub(super) const CLINFO: ReportFormat = ReportFormat { name: "clinfo", command: "clinfo" };
/// The report of another program called clinfo, which comes with AMD's drivers.
pub(super) const AMD_CLINFO: ReportFormat = ReportFormat { name: "AMD's clinfo", command: "clinfo" };
/// A listing of `CL_DEVICE_X: value` lines. The name of a row's parameter is a label here without being listed.
pub(super) const CL_LISTING: ReportFormat = ReportFormat { name: "listing", command: "clinfo --raw" };

/// Makes the [`Param`] for a constant of the OpenCL headers. Reports need only its name, and the probe its number.
macro_rules! param {
    ($name:ident) => {
        Param {
            #[cfg(feature = "probe")]
            id: opencl_sys::$name,
            name: stringify!($name),
        }
    };
}

/// Makes a [`Flag`]. Its number is written out because `clinfo --json` prints it, and a build without the probe has
/// no headers. A build with the probe checks the number against them.
macro_rules! flag {
    ($name:ident, $value:expr, $word:literal) => {{
        #[cfg(feature = "probe")]
        const _: () = assert!(opencl_sys::$name as u64 == $value);
        Flag { value: $value, name: stringify!($name), word: $word }
    }};
}

/// Makes a row whose query only some versions or extensions define.
macro_rules! gated {
    ($asked:expr, $key:literal, $kind:ident, $param:expr, $decode:expr, $doc:literal) => {
        Fact::new($key, $kind, $doc, Cost::Cheap).read_by(&ClQuery {
            param: $param,
            decode: $decode,
            asked: $asked,
        })
    };
}

/// Makes a row whose query every OpenCL version defines.
macro_rules! row {
    ($($column:tt)*) => {
        gated!(Always, $($column)*)
    };
}

pub(crate) static PLATFORM: Table =
    Table { scope: "opencl.platform", level: Level::Platform, facts: PLATFORM_FACTS, derive: derive_version };

pub(crate) static DEVICE: Table =
    Table { scope: "opencl.device", level: Level::Device, facts: DEVICE_FACTS, derive: derive_device };

/// The condition for the queries that give versions as numbers.
const VERSIONED: Asked = SinceOrExtension((3, 0), "cl_khr_extended_versioning");
/// The condition for the queries that only AMD's drivers answer.
pub(super) const AMD: Asked = Extension("cl_amd_device_attribute_query");
/// The condition for the queries that only NVIDIA's drivers answer.
pub(super) const NVIDIA: Asked = Extension("cl_nv_device_attribute_query");
/// The condition for shared virtual memory. Some of AMD's OpenCL 1.2 drivers offer it through an extension.
const SVM: Asked = SinceOrExtension((2, 0), "cl_amd_svm");

/// Returns the word for a `cl_device_type`. A device that claims to be a CPU among other things is one, because
/// Oclgrind, a simulator, sets every bit.
pub(super) fn device_type(bits: u64) -> Option<&'static str> {
    const TYPES: [Flag; 4] = [
        flag!(CL_DEVICE_TYPE_CPU, 2, "cpu"),
        flag!(CL_DEVICE_TYPE_GPU, 4, "gpu"),
        flag!(CL_DEVICE_TYPE_ACCELERATOR, 8, "accelerator"),
        flag!(CL_DEVICE_TYPE_CUSTOM, 16, "custom"),
    ];
    TYPES.iter().find(|flag| bits & flag.value != 0).map(|flag| flag.word)
}

const PROFILES: &[&str] = &["FULL_PROFILE", "EMBEDDED_PROFILE"];
const EXECUTION: &[Flag] =
    &[flag!(CL_EXEC_KERNEL, 1, "kernel"), flag!(CL_EXEC_NATIVE_KERNEL, 2, "native_kernel")];
const QUEUE: &[Flag] = &[
    flag!(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1, "out_of_order"),
    flag!(CL_QUEUE_PROFILING_ENABLE, 2, "profiling"),
];
const FLOATING_POINT: &[Flag] = &[
    flag!(CL_FP_DENORM, 1, "denorm"),
    flag!(CL_FP_INF_NAN, 2, "inf_nan"),
    flag!(CL_FP_ROUND_TO_NEAREST, 4, "round_to_nearest"),
    flag!(CL_FP_ROUND_TO_ZERO, 8, "round_to_zero"),
    flag!(CL_FP_ROUND_TO_INF, 16, "round_to_inf"),
    flag!(CL_FP_FMA, 32, "fma"),
    flag!(CL_FP_SOFT_FLOAT, 64, "soft_float"),
    flag!(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128, "correctly_rounded_divide_sqrt"),
];
/// The flags of half and double precision. The last flag above is defined for single precision only, though PoCL
/// sets it for double too.
const ANY_PRECISION: &[Flag] = FLOATING_POINT.split_at(7).0;
const CACHE_TYPES: &[Flag] = &[
    flag!(CL_NONE, 0, "none"),
    flag!(CL_READ_ONLY_CACHE, 1, "read_only"),
    flag!(CL_READ_WRITE_CACHE, 2, "read_write"),
];
const LOCAL_MEMORY_TYPES: &[Flag] =
    &[flag!(CL_NONE, 0, "none"), flag!(CL_LOCAL, 1, "local"), flag!(CL_GLOBAL, 2, "global")];

// In both tables `version` and `extensions` come before every row whose query depends on them.
#[rustfmt::skip]
static PLATFORM_FACTS: &[Fact] = &[
    row!("name", Text, param!(CL_PLATFORM_NAME), Decode::Text, "The platform's name.")
        .essential()
        .labels(&[(CLINFO, "Platform Name"), (AMD_CLINFO, "Platform Name")]),
    row!("vendor", Text, param!(CL_PLATFORM_VENDOR), Decode::Text, "The platform's vendor.")
        .labels(&[(CLINFO, "Platform Vendor"), (AMD_CLINFO, "Platform Vendor")]),
    row!(
        "version", Version, param!(CL_PLATFORM_VERSION), VersionInText,
        "The OpenCL version that the platform supports."
    )
    .essential()
    .shown_as("version_string")
    .labels(&[(CLINFO, "Platform Version"), (AMD_CLINFO, "Platform Version")]),
    row!(
        "version_string", Text, param!(CL_PLATFORM_VERSION), Decode::Text,
        "The whole version string, with the vendor's own part."
    )
    .essential()
    .labels(&[(CLINFO, "Platform Version"), (AMD_CLINFO, "Platform Version")]),
    row!("profile", Text, param!(CL_PLATFORM_PROFILE), Decode::Text, "The OpenCL profile.")
        .choices(PROFILES)
        .labels(&[(CLINFO, "Platform Profile"), (AMD_CLINFO, "Platform Profile")]),
    row!("extensions", Set, param!(CL_PLATFORM_EXTENSIONS), Words, "Extensions of the platform.")
        .essential()
        .labels(&[(CLINFO, "Platform Extensions"), (AMD_CLINFO, "Platform Extensions")]),
    gated!(
        VERSIONED, "extensions_with_version", Set, param!(CL_PLATFORM_EXTENSIONS_WITH_VERSION), NamesWithVersions,
        "Extensions with their versions, such as `cl_khr_icd:1.0.0`."
    )
    .labels(&[(CLINFO, "Platform Extensions with Version")]),
    gated!(
        VERSIONED, "numeric_version", Version, param!(CL_PLATFORM_NUMERIC_VERSION), PackedVersion,
        "The OpenCL version with its patch level."
    )
    .labels(&[(CLINFO, "Platform Numeric Version")]),
    gated!(
        Since(2, 1), "host_timer_resolution", Integer, param!(CL_PLATFORM_HOST_TIMER_RESOLUTION), U64,
        "Resolution of the host timer in nanoseconds; 0 if device and host timers cannot be synchronised."
    )
    .labels(&[(CLINFO, "Platform Host timer resolution")]),
    gated!(
        Extension("cl_khr_icd"), "icd_suffix", Text, param!(CL_PLATFORM_ICD_SUFFIX_KHR), Decode::Text,
        "The suffix of the platform's extension functions, such as `NV`."
    )
    .labels(&[(CLINFO, "Platform Extensions function suffix")]),
    Fact::new(
        "first_choice", Bool,
        "The first platform with a GPU, or the first of all if none has one: the one that many programs use alone.",
        Cost::Derived
    )
    .unmet("is not the first platform with a GPU")
    .labels(&[(CLINFO, "Device Type")]),
    Fact::new(
        "gpu_listed", Bool,
        "This platform or another has a GPU. Some programs then pass over every CPU.",
        Cost::Derived
    )
    .labels(&[(CLINFO, "Device Type")]),
];

#[rustfmt::skip]
static DEVICE_FACTS: &[Fact] = &[
    row!("name", Text, param!(CL_DEVICE_NAME), Decode::Text, "The device's name.")
        .essential()
        .pinned()
        .labels(&[(CLINFO, "Device Name"), (AMD_CLINFO, "Name")]),
    row!("vendor", Text, param!(CL_DEVICE_VENDOR), Decode::Text, "The device's vendor.")
        .labels(&[(CLINFO, "Device Vendor"), (AMD_CLINFO, "Vendor")]),
    row!(
        "vendor_id", Integer, param!(CL_DEVICE_VENDOR_ID), U32,
        "The vendor's PCI or Khronos number: 0x10de NVIDIA, 0x1002 AMD, 0x8086 Intel."
    )
    .labels(&[(CLINFO, "Device Vendor ID"), (AMD_CLINFO, "Vendor ID"), (AMD_CLINFO, "Device ID")]),
    row!(
        "type", Text, param!(CL_DEVICE_TYPE), DeviceType,
        "The kind of device. One that claims to be a CPU among other things is a `cpu`."
    )
    .choices(&["gpu", "cpu", "accelerator", "custom"])
    .essential()
    .labels(&[(CLINFO, "Device Type"), (AMD_CLINFO, "Device Type")]),
    row!("version", Version, param!(CL_DEVICE_VERSION), VersionInText, "The OpenCL version that the device supports.")
        .essential()
        .shown_as("version_string")
        .labels(&[(CLINFO, "Device Version"), (AMD_CLINFO, "Version")]),
    row!(
        "version_string", Text, param!(CL_DEVICE_VERSION), Decode::Text,
        "The whole version string, with the vendor's own part."
    )
    .essential()
    .labels(&[(CLINFO, "Device Version"), (AMD_CLINFO, "Version")]),
    row!("extensions", Set, param!(CL_DEVICE_EXTENSIONS), Words, "Extensions of the device.")
        .essential()
        .labels(&[(CLINFO, "Device Extensions"), (AMD_CLINFO, "Extensions")]),
    gated!(
        VERSIONED, "extensions_with_version", Set, param!(CL_DEVICE_EXTENSIONS_WITH_VERSION), NamesWithVersions,
        "Extensions with their versions, such as `cl_khr_fp64:1.0.0`."
    )
    .labels(&[(CLINFO, "Device Extensions with Version")]),
    gated!(
        VERSIONED, "numeric_version", Version, param!(CL_DEVICE_NUMERIC_VERSION), PackedVersion,
        "The OpenCL version with its patch level."
    )
    .labels(&[(CLINFO, "Device Numeric Version")]),
    row!("profile", Text, param!(CL_DEVICE_PROFILE), Decode::Text, "The OpenCL profile.")
        .choices(PROFILES)
        .labels(&[(CLINFO, "Device Profile"), (AMD_CLINFO, "Profile")]),
    row!(
        "driver_version", Version, param!(CL_DRIVER_VERSION), VersionInText,
        "The first version number in the driver's version string."
    )
    .pinned()
    .labels(&[(CLINFO, "Driver Version"), (AMD_CLINFO, "Driver version")]),
    row!("driver_version_string", Text, param!(CL_DRIVER_VERSION), Decode::Text, "The driver's whole version string.")
        .labels(&[(CLINFO, "Driver Version"), (AMD_CLINFO, "Driver version")]),
    row!(
        "opencl_c_version", Version, param!(CL_DEVICE_OPENCL_C_VERSION), HighestOpenClC,
        "The highest OpenCL C version that the compiler takes. OpenCL C 3.0 does not imply 2.0."
    )
    .implied_by(CLINFO),
    gated!(
        Since(1, 1), "opencl_c_version_string", Text, param!(CL_DEVICE_OPENCL_C_VERSION), Decode::Text,
        "The OpenCL C version string, which on OpenCL 3.0 devices often says 1.2."
    )
    .labels(&[(CLINFO, "Device OpenCL C Version"), (AMD_CLINFO, "Device OpenCL C version")]),
    gated!(
        Since(3, 0), "opencl_c_versions", Set, param!(CL_DEVICE_OPENCL_C_ALL_VERSIONS), Versions,
        "Every OpenCL C version that the compiler takes, such as `1.2`."
    )
    .labels(&[(CLINFO, "Device OpenCL C all versions")]),
    gated!(
        Since(3, 0), "opencl_c_features", Set, param!(CL_DEVICE_OPENCL_C_FEATURES), Names,
        "Optional OpenCL C features, such as `__opencl_c_fp64`."
    )
    .labels(&[(CLINFO, "Device OpenCL C features")]),
    gated!(
        SinceOrExtension((2, 1), "cl_khr_il_program"), "il_versions", Set, param!(CL_DEVICE_IL_VERSION), Words,
        "Intermediate languages that the device takes, such as `SPIR-V_1.2`."
    )
    .labels(&[(CLINFO, "IL version")]),
    gated!(Extension("cl_khr_device_uuid"), "uuid", Text, param!(CL_DEVICE_UUID_KHR), Uuid, "The device's UUID.")
        .essential()
        .identity()
        .labels(&[(CLINFO, "Device UUID")]),
    row!(
        "pci_address", Text, param!(CL_DEVICE_PCI_BUS_INFO_KHR), PciAddress,
        "The device's PCI address, such as `0000:03:00.0`."
    )
    .essential()
    .identity()
    .labels(&[
        (CLINFO, "Device PCI bus info (KHR)"),
        (CLINFO, "Device Topology (AMD)"),
        (AMD_CLINFO, "Device Topology"),
        (CL_LISTING, "CL_DEVICE_TOPOLOGY_AMD"),
    ]),
    gated!(
        AMD, "board_name", Text, param!(CL_DEVICE_BOARD_NAME_AMD), Decode::Text,
        "AMD only: the card's marketing name."
    )
    .labels(&[(CLINFO, "Device Board Name (AMD)"), (AMD_CLINFO, "Board name")]),
    gated!(
        AMD, "wavefront_width", Integer, param!(CL_DEVICE_WAVEFRONT_WIDTH_AMD), U32,
        "AMD only: work-items in a wavefront."
    )
    .labels(&[(CLINFO, "Wavefront width (AMD)")]),
    gated!(
        NVIDIA, "compute_capability", Version, param!(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV), ComputeCapability,
        "NVIDIA only: the CUDA compute capability."
    )
    .labels(&[
        (CLINFO, "Compute Capability (NV)"),
        (CLINFO, "NVIDIA Compute Capability"),
        (CL_LISTING, "CL_DEVICE_COMPUTE_CAPABILITY_NV"),
    ]),
    gated!(NVIDIA, "warp_size", Integer, param!(CL_DEVICE_WARP_SIZE_NV), U32, "NVIDIA only: work-items in a warp.")
        .labels(&[(CLINFO, "Warp size (NV)")]),
    row!("available", Bool, param!(CL_DEVICE_AVAILABLE), U32, "The device accepts work.")
        .unmet("is not available")
        .labels(&[(CLINFO, "Device Available"), (AMD_CLINFO, "Available")]),
    row!("compiler_available", Bool, param!(CL_DEVICE_COMPILER_AVAILABLE), U32, "Kernels can be compiled from source.")
        .unmet("has no compiler")
        .labels(&[(CLINFO, "Compiler Available"), (AMD_CLINFO, "Compiler available")]),
    gated!(
        Since(1, 2), "linker_available", Bool, param!(CL_DEVICE_LINKER_AVAILABLE), U32,
        "Compiled programs can be linked."
    )
    .labels(&[(CLINFO, "Linker Available")]),
    row!(
        "execution_capabilities", Set, param!(CL_DEVICE_EXECUTION_CAPABILITIES), Flags(EXECUTION),
        "The kinds of kernel that the device runs."
    )
    .labels(&[(CLINFO, "Execution capabilities"), (AMD_CLINFO, "Execution capabilities")]),
    row!("compute_units", Integer, param!(CL_DEVICE_MAX_COMPUTE_UNITS), U32, "Parallel compute units.")
        .labels(&[(CLINFO, "Max compute units"), (AMD_CLINFO, "Max compute units")]),
    row!("clock_mhz", Integer, param!(CL_DEVICE_MAX_CLOCK_FREQUENCY), U32, "The highest clock frequency in MHz.")
        .labels(&[(CLINFO, "Max clock frequency"), (AMD_CLINFO, "Max clock frequency")]),
    row!("address_bits", Integer, param!(CL_DEVICE_ADDRESS_BITS), U32, "Width of the device's addresses.")
        .labels(&[(CLINFO, "Address bits"), (AMD_CLINFO, "Address bits")]),
    row!("little_endian", Bool, param!(CL_DEVICE_ENDIAN_LITTLE), U32, "The device is little-endian.")
        .labels(&[(CLINFO, "Address bits"), (AMD_CLINFO, "Device endianess")]),
    row!(
        "max_work_item_dimensions", Integer, param!(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS), U32,
        "Dimensions of a work-item's ID."
    )
    .labels(&[(CLINFO, "Max work item dimensions"), (AMD_CLINFO, "Max work items dimensions")]),
    row!(
        "max_work_item_size_x", Integer, param!(CL_DEVICE_MAX_WORK_ITEM_SIZES), UsizeAt(0),
        "Work-items in the first dimension of a work-group."
    )
    .labels(&[(CLINFO, "Max work item sizes"), (AMD_CLINFO, "Max work items[0]")]),
    row!(
        "max_work_item_size_y", Integer, param!(CL_DEVICE_MAX_WORK_ITEM_SIZES), UsizeAt(1),
        "Work-items in the second dimension of a work-group."
    )
    .labels(&[(CLINFO, "Max work item sizes"), (AMD_CLINFO, "Max work items[1]")]),
    row!(
        "max_work_item_size_z", Integer, param!(CL_DEVICE_MAX_WORK_ITEM_SIZES), UsizeAt(2),
        "Work-items in the third dimension of a work-group."
    )
    .labels(&[(CLINFO, "Max work item sizes"), (AMD_CLINFO, "Max work items[2]")]),
    row!("max_work_group_size", Integer, param!(CL_DEVICE_MAX_WORK_GROUP_SIZE), Usize, "Work-items in a work-group.")
        .labels(&[(CLINFO, "Max work group size"), (AMD_CLINFO, "Max work group size")]),
    gated!(
        Since(3, 0), "preferred_work_group_size_multiple", Integer,
        param!(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE), Usize,
        "The work-group size multiple that the device prefers."
    )
    .labels(&[(CLINFO, "Preferred work group size multiple (device)")]),
    Fact::new(
        "kernel_work_group_size_multiple", Integer,
        "The work-group size multiple that the device prefers for a trivial kernel.",
        Cost::Costly
    )
    .read_by(&KernelQuery)
    .labels(&[
        (CLINFO, "Preferred work group size multiple (kernel)"),
        (CLINFO, "Preferred work group size multiple"),
        (AMD_CLINFO, "Kernel Preferred work group size multiple"),
        (CL_LISTING, "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"),
    ]),
    gated!(
        Since(2, 1), "max_sub_groups", Integer, param!(CL_DEVICE_MAX_NUM_SUB_GROUPS), U32,
        "Sub-groups in a work-group; 0 without sub-groups."
    )
    .labels(&[(CLINFO, "Max sub-groups per work group")]),
    row!(
        "preferred_vector_width_char", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR), U32,
        "The preferred width of `char` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > char"), (AMD_CLINFO, "Preferred vector width char")]),
    row!(
        "preferred_vector_width_short", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT), U32,
        "The preferred width of `short` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > short"), (AMD_CLINFO, "Preferred vector width short")]),
    row!(
        "preferred_vector_width_int", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT), U32,
        "The preferred width of `int` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > int"), (AMD_CLINFO, "Preferred vector width int")]),
    row!(
        "preferred_vector_width_long", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG), U32,
        "The preferred width of `long` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > long"), (AMD_CLINFO, "Preferred vector width long")]),
    gated!(
        Since(1, 1), "preferred_vector_width_half", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF), U32,
        "The preferred width of `half` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > half"), (AMD_CLINFO, "Preferred vector width half")]),
    row!(
        "preferred_vector_width_float", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT), U32,
        "The preferred width of `float` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > float"), (AMD_CLINFO, "Preferred vector width float")]),
    row!(
        "preferred_vector_width_double", Integer, param!(CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE), U32,
        "The preferred width of `double` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > double"), (AMD_CLINFO, "Preferred vector width double")]),
    gated!(
        Since(1, 1), "native_vector_width_char", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR), U32,
        "The native width of `char` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > char"), (AMD_CLINFO, "Native vector width char")]),
    gated!(
        Since(1, 1), "native_vector_width_short", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT), U32,
        "The native width of `short` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > short"), (AMD_CLINFO, "Native vector width short")]),
    gated!(
        Since(1, 1), "native_vector_width_int", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_INT), U32,
        "The native width of `int` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > int"), (AMD_CLINFO, "Native vector width int")]),
    gated!(
        Since(1, 1), "native_vector_width_long", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG), U32,
        "The native width of `long` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > long"), (AMD_CLINFO, "Native vector width long")]),
    gated!(
        Since(1, 1), "native_vector_width_half", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF), U32,
        "The native width of `half` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > half"), (AMD_CLINFO, "Native vector width half")]),
    gated!(
        Since(1, 1), "native_vector_width_float", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), U32,
        "The native width of `float` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > float"), (AMD_CLINFO, "Native vector width float")]),
    gated!(
        Since(1, 1), "native_vector_width_double", Integer, param!(CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE), U32,
        "The native width of `double` vectors."
    )
    .labels(&[(CLINFO, "Preferred / native vector sizes > double"), (AMD_CLINFO, "Native vector width double")]),
    Fact::new("fp64", Bool, "Double precision: the device has `cl_khr_fp64`.", Cost::Derived)
        .unmet("does not provide double precision (cl_khr_fp64)")
        .labels(&[(CLINFO, "Device Extensions")]),
    Fact::new("fp16", Bool, "Half precision: the device has `cl_khr_fp16`.", Cost::Derived)
        .unmet("does not provide half precision (cl_khr_fp16)")
        .labels(&[(CLINFO, "Device Extensions")]),
    gated!(
        Extension("cl_khr_fp16"), "half_fp_config", Set, param!(CL_DEVICE_HALF_FP_CONFIG), Flags(ANY_PRECISION),
        "Capabilities of half precision."
    )
    .labels(&[(CLINFO, "Half-precision Floating-point support")]),
    row!(
        "single_fp_config", Set, param!(CL_DEVICE_SINGLE_FP_CONFIG), Flags(FLOATING_POINT),
        "Capabilities of single precision."
    )
    .labels(&[(CLINFO, "Single-precision Floating-point support")]),
    gated!(
        Extension("cl_khr_fp64"), "double_fp_config", Set, param!(CL_DEVICE_DOUBLE_FP_CONFIG), Flags(ANY_PRECISION),
        "Capabilities of double precision."
    )
    .labels(&[(CLINFO, "Double-precision Floating-point support")]),
    row!("memory", Size, param!(CL_DEVICE_GLOBAL_MEM_SIZE), U64, "Global memory.")
        .approximate()
        .labels(&[(CLINFO, "Global memory size"), (AMD_CLINFO, "Global memory size")]),
    row!("max_allocation", Size, param!(CL_DEVICE_MAX_MEM_ALLOC_SIZE), U64, "The largest single buffer.")
        .approximate()
        .labels(&[(CLINFO, "Max memory allocation"), (AMD_CLINFO, "Max memory allocation")]),
    row!("ecc", Bool, param!(CL_DEVICE_ERROR_CORRECTION_SUPPORT), U32, "Memory has error correction.")
        .pinned()
        .labels(&[(CLINFO, "Error Correction support"), (AMD_CLINFO, "Error correction support")]),
    gated!(
        Since(1, 1), "unified_memory", Bool, param!(CL_DEVICE_HOST_UNIFIED_MEMORY), U32,
        "Host and device share one memory."
    )
    .labels(&[(CLINFO, "Unified memory for Host and Device"), (AMD_CLINFO, "Unified memory for Host and Device")]),
    row!(
        "cache_type", Text, param!(CL_DEVICE_GLOBAL_MEM_CACHE_TYPE), Choice(CACHE_TYPES),
        "The kind of global memory cache."
    )
    .labels(&[(CLINFO, "Global Memory cache type"), (AMD_CLINFO, "Cache type")]),
    row!("cache_size", Size, param!(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), U64, "The global memory cache.")
        .labels(&[(CLINFO, "Global Memory cache size"), (AMD_CLINFO, "Cache size")]),
    row!(
        "cache_line_size", Size, param!(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE), U32,
        "One line of the global memory cache."
    )
    .labels(&[
        (CLINFO, "Global Memory cache line size"),
        (CLINFO, "Global Memory cache line"),
        (AMD_CLINFO, "Cache line size"),
    ]),
    row!("local_memory", Size, param!(CL_DEVICE_LOCAL_MEM_SIZE), U64, "Local memory for a work-group.")
        .labels(&[(CLINFO, "Local memory size"), (AMD_CLINFO, "Local memory size")]),
    row!(
        "local_memory_type", Text, param!(CL_DEVICE_LOCAL_MEM_TYPE), Choice(LOCAL_MEMORY_TYPES),
        "Whether local memory is dedicated or a part of global memory."
    )
    .labels(&[(CLINFO, "Local memory type"), (AMD_CLINFO, "Local memory type")]),
    row!("constant_memory", Size, param!(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE), U64, "The largest constant buffer.")
        .labels(&[(CLINFO, "Max constant buffer size"), (AMD_CLINFO, "Constant buffer size")]),
    row!("max_constant_args", Integer, param!(CL_DEVICE_MAX_CONSTANT_ARGS), U32, "Constant arguments of a kernel.")
        .labels(&[(CLINFO, "Max number of constant args"), (AMD_CLINFO, "Max number of constant args")]),
    row!("max_parameter_size", Size, param!(CL_DEVICE_MAX_PARAMETER_SIZE), Usize, "All arguments of a kernel together.")
        .labels(&[(CLINFO, "Max size of kernel argument"), (AMD_CLINFO, "Max size of kernel argument")]),
    row!(
        "base_address_alignment_bits", Integer, param!(CL_DEVICE_MEM_BASE_ADDR_ALIGN), U32,
        "Alignment of a buffer's address, in bits."
    )
    .labels(&[(CLINFO, "Alignment of base address"), (AMD_CLINFO, "Alignment (bits) of base address")]),
    row!(
        "min_data_type_alignment", Size, param!(CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE), U32,
        "The smallest alignment that suits every data type."
    )
    .labels(&[
        (CLINFO, "Minimum alignment for any data type"),
        (AMD_CLINFO, "Minimum alignment (bytes) for any datatype"),
    ]),
    gated!(
        SVM, "svm_coarse_grain_buffer", Bool, param!(CL_DEVICE_SVM_CAPABILITIES),
        Bit(flag!(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 1, "coarse_grain_buffer")),
        "Shared virtual memory (SVM) buffers, consistent at map and unmap."
    )
    .unmet("does not provide SVM coarse grain buffer capability")
    .labels(&[(CLINFO, "Coarse-grained buffer sharing"), (AMD_CLINFO, "Coarse grain buffer")]),
    gated!(
        SVM, "svm_fine_grain_buffer", Bool, param!(CL_DEVICE_SVM_CAPABILITIES),
        Bit(flag!(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, 2, "fine_grain_buffer")),
        "SVM buffers that host and device use without mapping."
    )
    .unmet("does not provide SVM fine grain buffer capability")
    .labels(&[(CLINFO, "Fine-grained buffer sharing"), (AMD_CLINFO, "Fine grain buffer")]),
    gated!(
        SVM, "svm_fine_grain_system", Bool, param!(CL_DEVICE_SVM_CAPABILITIES),
        Bit(flag!(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, 4, "fine_grain_system")),
        "Any host allocation can serve as SVM."
    )
    .unmet("does not provide SVM fine grain system capability")
    .labels(&[(CLINFO, "Fine-grained system sharing"), (AMD_CLINFO, "Fine grain system")]),
    gated!(
        SVM, "svm_atomics", Bool, param!(CL_DEVICE_SVM_CAPABILITIES), Bit(flag!(CL_DEVICE_SVM_ATOMICS, 8, "atomics")),
        "Atomic operations on SVM are consistent between host and device."
    )
    .unmet("does not provide SVM atomics capability")
    .labels(&[(CLINFO, "Atomics"), (AMD_CLINFO, "Atomics")]),
    row!("images", Bool, param!(CL_DEVICE_IMAGE_SUPPORT), U32, "The device supports images.")
        .unmet("does not provide image support")
        .labels(&[(CLINFO, "Image support"), (AMD_CLINFO, "Image support")]),
    row!("max_image_2d_width", Integer, param!(CL_DEVICE_IMAGE2D_MAX_WIDTH), Usize, "Width of a 2D image, in pixels.")
        .labels(&[(CLINFO, "Max 2D image size"), (AMD_CLINFO, "Max image 2D width"), (CL_LISTING, "2D_MAX_WIDTH")]),
    row!(
        "max_image_2d_height", Integer, param!(CL_DEVICE_IMAGE2D_MAX_HEIGHT), Usize,
        "Height of a 2D image, in pixels."
    )
    .labels(&[(CLINFO, "Max 2D image size"), (AMD_CLINFO, "Max image 2D height"), (CL_LISTING, "2D_MAX_HEIGHT")]),
    row!("max_image_3d_width", Integer, param!(CL_DEVICE_IMAGE3D_MAX_WIDTH), Usize, "Width of a 3D image, in pixels.")
        .labels(&[(CLINFO, "Max 3D image size"), (AMD_CLINFO, "Max image 3D width"), (CL_LISTING, "3D_MAX_WIDTH")]),
    row!(
        "max_image_3d_height", Integer, param!(CL_DEVICE_IMAGE3D_MAX_HEIGHT), Usize,
        "Height of a 3D image, in pixels."
    )
    .labels(&[(CLINFO, "Max 3D image size"), (AMD_CLINFO, "Max image 3D height"), (CL_LISTING, "3D_MAX_HEIGHT")]),
    row!("max_image_3d_depth", Integer, param!(CL_DEVICE_IMAGE3D_MAX_DEPTH), Usize, "Depth of a 3D image, in pixels.")
        .labels(&[(CLINFO, "Max 3D image size"), (AMD_CLINFO, "Max image 3D depth"), (CL_LISTING, "3D_MAX_DEPTH")]),
    gated!(
        Since(1, 2), "max_image_buffer_size", Integer, param!(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), Usize,
        "Pixels of a 1D image made from a buffer."
    )
    .labels(&[(CLINFO, "Max size for 1D images from buffer")]),
    gated!(
        Since(1, 2), "max_image_array_size", Integer, param!(CL_DEVICE_IMAGE_MAX_ARRAY_SIZE), Usize,
        "Images in an image array."
    )
    .labels(&[(CLINFO, "Max 1D or 2D image array size")]),
    row!("max_read_image_args", Integer, param!(CL_DEVICE_MAX_READ_IMAGE_ARGS), U32, "Images that a kernel can read.")
        .labels(&[(CLINFO, "Max number of read image args"), (AMD_CLINFO, "Max number of images read arguments")]),
    row!(
        "max_write_image_args", Integer, param!(CL_DEVICE_MAX_WRITE_IMAGE_ARGS), U32,
        "Images that a kernel can write."
    )
    .labels(&[(CLINFO, "Max number of write image args"), (AMD_CLINFO, "Max number of images write arguments")]),
    row!("max_samplers", Integer, param!(CL_DEVICE_MAX_SAMPLERS), U32, "Samplers in a kernel.")
        .labels(&[(CLINFO, "Max number of samplers per kernel"), (AMD_CLINFO, "Max samplers within kernel")]),
    row!(
        "queue_properties", Set, param!(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES), Flags(QUEUE),
        "What a command queue on the host can do."
    )
    .labels(&[
        (CLINFO, "Queue properties (on host)"),
        (CLINFO, "Queue properties"),
        (AMD_CLINFO, "Queue on Host properties"),
        (AMD_CLINFO, "Queue properties"),
        (CL_LISTING, "CL_DEVICE_QUEUE_PROPERTIES"),
    ]),
    gated!(
        Since(2, 0), "device_queue_properties", Set, param!(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES), Flags(QUEUE),
        "What a command queue on the device can do."
    )
    .labels(&[(CLINFO, "Queue properties (on device)"), (AMD_CLINFO, "Queue on Device properties")]),
    gated!(
        Since(2, 0), "max_device_queues", Integer, param!(CL_DEVICE_MAX_ON_DEVICE_QUEUES), U32,
        "Command queues on the device; 0 if kernels cannot enqueue kernels."
    )
    .labels(&[(CLINFO, "Max queues on device"), (AMD_CLINFO, "Max on device queues")]),
    gated!(
        Since(2, 0), "max_pipe_args", Integer, param!(CL_DEVICE_MAX_PIPE_ARGS), U32,
        "Pipes among a kernel's arguments; 0 without pipes."
    )
    .labels(&[(CLINFO, "Max number of pipe args"), (AMD_CLINFO, "Max pipe arguments")]),
    row!(
        "profiling_timer_resolution", Integer, param!(CL_DEVICE_PROFILING_TIMER_RESOLUTION), Usize,
        "Resolution of the device's timer in nanoseconds."
    )
    .labels(&[(CLINFO, "Profiling timer resolution"), (AMD_CLINFO, "Profiling timer resolution")]),
];

fn derive_version(facts: &mut Facts) {
    if let Some(version) = facts.text("version_string").and_then(crate::model::Version::find_in) {
        facts.set_if_unknown("version", Value::Version(version));
    }
}

/// Fills in the facts of a device that follow from its version and extensions.
fn derive_device(facts: &mut Facts) {
    derive_version(facts);
    for (key, extension) in [("fp64", "cl_khr_fp64"), ("fp16", "cl_khr_fp16")] {
        if let Some(present) = facts.has("extensions", extension) {
            facts.set_if_unknown(key, Value::Bool(present));
        }
    }
    // SVM came with OpenCL 2.0, so an older device that says nothing of it has none.
    let svm_facts = || DEVICE_FACTS.iter().filter(|fact| fact.key.starts_with("svm_"));
    if Since(2, 0).allows(facts) == Some(false) && svm_facts().all(|fact| facts.reading(fact).is_none()) {
        for fact in svm_facts() {
            facts.insert(fact, Value::Bool(false));
        }
    }
}
