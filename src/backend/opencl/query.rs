//! How a row of the fact table is asked for, and the shape of its answer. Reports follow the same shapes.

use crate::model::{Facts, Kind, Query, Reading, Value, Version};

/// A constant of the OpenCL headers, with its name as `clinfo --raw` prints it.
#[derive(Clone, Copy)]
pub(crate) struct Param {
    #[cfg(feature = "probe")]
    pub id: u32,
    pub name: &'static str,
}

/// One bit of a bit field, or one value of an enumeration.
#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub value: u64,
    /// The header's name for it.
    pub name: &'static str,
    /// Ours.
    pub word: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct ClQuery {
    pub param: Param,
    pub decode: Decode,
    pub asked: Asked,
}

/// When a query may be made. Some drivers crash on one that their version does not define.
#[derive(Clone, Copy)]
pub(crate) enum Asked {
    Always,
    Since(u64, u64),
    Extension(&'static str),
    SinceOrExtension((u64, u64), &'static str),
}

impl Asked {
    /// `None` when the version or extension list that decides is unknown.
    pub fn allows(self, facts: &Facts) -> Option<bool> {
        let since = |first| Some(facts.version("version")?.major_minor() >= first);
        match self {
            Self::Always => Some(true),
            Self::Since(major, minor) => since((major, minor)),
            Self::Extension(name) => facts.has("extensions", name),
            Self::SinceOrExtension(first, name) => match (since(first), facts.has("extensions", name)) {
                (Some(true), _) | (_, Some(true)) => Some(true),
                (old, extended) => old.and(extended),
            },
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Decode {
    Text,
    /// A list separated by spaces or semicolons.
    Words,
    /// The first version in a string.
    VersionInText,
    /// A `cl_uint` or `cl_bool`.
    U32,
    U64,
    Usize,
    /// One element of a `size_t` array.
    UsizeAt(usize),
    Bit(Flag),
    Flags(&'static [Flag]),
    Choice(&'static [Flag]),
    DeviceType,
    /// A `cl_version`.
    PackedVersion,
    /// Of a `cl_name_version` array: `name:1.0.0` for each element.
    NamesWithVersions,
    /// Of the same: the names.
    Names,
    /// Of the same: `major.minor`.
    Versions,
    Uuid,
    // Each of these takes several queries.
    HighestOpenClC,
    PciAddress,
    ComputeCapability,
}

impl Query for ClQuery {
    fn words(&self) -> Vec<&'static str> {
        let (Decode::Flags(flags) | Decode::Choice(flags)) = self.decode else { return Vec::new() };
        flags.iter().map(|flag| flag.word).collect()
    }
}

/// Asked of a kernel, which has to be compiled first.
pub(crate) struct KernelQuery;

impl Query for KernelQuery {}

/// The reading of a fact that the device's version and extensions do not define.
pub(crate) fn unasked(kind: Kind) -> Reading {
    match kind {
        Kind::Bool => Value::Bool(false).into(),
        _ => Reading::Absent,
    }
}

/// A `cl_version` has 10 bits of major, 10 of minor and 12 of patch.
pub(crate) fn unpack_version(packed: u32) -> Version {
    Version::new(&[packed >> 22, (packed >> 12) & 0x3ff, packed & 0xfff].map(u64::from))
}
