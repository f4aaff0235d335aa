//! How OpenCL is asked for a fact, and the shape of its answer. The readers of reports go by the same shapes.

use crate::model::{Facts, Kind, Query, Reading, Value, Version};

/// A parameter of `clGetPlatformInfo` or `clGetDeviceInfo`.
#[derive(Clone, Copy)]
pub(crate) struct Param {
    /// The parameter's number in the OpenCL headers.
    #[cfg(feature = "probe")]
    pub id: u32,
    /// The parameter's name in the headers, which `clinfo --raw` prints.
    pub name: &'static str,
}

/// One bit of a bit field, or one value of an enumeration.
#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub value: u64,
    /// The name in the OpenCL headers, such as `CL_FP_DENORM`.
    pub name: &'static str,
    /// The name in profiles and snapshots, such as `denorm`.
    pub word: &'static str,
}

/// The query of one row of a table of facts: what to ask, when that is safe, and how to read the answer.
#[derive(Clone, Copy)]
pub(crate) struct ClQuery {
    pub param: Param,
    pub decode: Decode,
    pub asked: Asked,
}

/// When a query may be made. Some drivers crash on a query that their version does not define.
#[derive(Clone, Copy)]
pub(crate) enum Asked {
    Always,
    /// From this major and minor version of OpenCL on.
    Since(u64, u64),
    /// Only if the platform or device has this extension.
    Extension(&'static str),
    /// From this version on, and before it with this extension.
    SinceOrExtension((u64, u64), &'static str),
}

impl Asked {
    /// Tells whether the query may be made. Gives `None` if the version or extensions that decide are unknown.
    pub fn allows(self, facts: &Facts) -> Option<bool> {
        let is_at_least = |first| Some(facts.version("version")?.major_minor() >= first);
        match self {
            Self::Always => Some(true),
            Self::Since(major, minor) => is_at_least((major, minor)),
            Self::Extension(name) => facts.has("extensions", name),
            Self::SinceOrExtension(first, name) => {
                match (is_at_least(first), facts.has("extensions", name)) {
                    (Some(true), _) | (_, Some(true)) => Some(true),
                    (Some(false), Some(false)) => Some(false),
                    _ => None,
                }
            }
        }
    }
}

/// The type of a query's answer, and the part of it that makes the fact.
#[derive(Clone, Copy)]
pub(crate) enum Decode {
    Text,
    /// A list separated by spaces or semicolons.
    Words,
    /// The first version in a string, such as 3.0 in `OpenCL 3.0 CUDA`.
    VersionInText,
    /// A `cl_uint` or `cl_bool`.
    U32,
    /// A `cl_ulong`.
    U64,
    /// A `size_t`.
    Usize,
    /// The element at this position of a `size_t` array.
    UsizeAt(usize),
    /// Whether this bit of a bit field is set.
    Bit(Flag),
    /// The words of all the bits that are set in a bit field.
    Flags(&'static [Flag]),
    /// The word for the value of an enumeration.
    Choice(&'static [Flag]),
    /// A `cl_device_type`.
    DeviceType,
    /// A `cl_version`.
    PackedVersion,
    /// The elements of a `cl_name_version` array, each as `name:1.0.0`.
    NamesWithVersions,
    /// The names in a `cl_name_version` array.
    Names,
    /// The versions in a `cl_name_version` array, each as `major.minor`.
    Versions,
    /// The 16 bytes of a UUID.
    Uuid,
    /// The highest version of OpenCL C. Which query gives it depends on the device's version.
    HighestOpenClC,
    /// The PCI address, for which Khronos, NVIDIA and AMD each have their queries.
    PciAddress,
    /// NVIDIA's compute capability, which takes a query for each of its two numbers.
    ComputeCapability,
}

impl Query for ClQuery {
    fn words(&self) -> Vec<&'static str> {
        let (Decode::Flags(flags) | Decode::Choice(flags)) = self.decode else { return Vec::new() };
        flags.iter().map(|flag| flag.word).collect()
    }
}

/// The query of a fact that is asked of a kernel, which has to be compiled first.
pub(crate) struct KernelQuery;

impl Query for KernelQuery {}

/// Returns the reading of a fact that the device's version and extensions do not define.
pub(crate) fn unasked(kind: Kind) -> Reading {
    match kind {
        Kind::Bool => Value::Bool(false).into(),
        _ => Reading::Absent,
    }
}

/// Unpacks a `cl_version`, which has 10 bits for the major number, 10 for the minor and 12 for the patch.
pub(crate) fn unpack_version(packed: u32) -> Version {
    Version::new(&[packed >> 22, (packed >> 12) & 0x3ff, packed & 0xfff].map(u64::from))
}
