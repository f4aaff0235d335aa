//! Models what GPU code asks of the HIP runtime that loads it, and tells whether a runtime of some version offers it.

use std::fmt;

use super::module::{Code, Format, Module, Target};
use crate::backend::hip::facts::PLATFORM;
use crate::model::{FactRef, Fix, Subject, Value};

/// The major and minor version of a release of HIP. Up to 7, they are those of ROCm.
pub(super) type Release = (u64, u64);

/// Writes `(6, 4)` as `6.4`.
pub(super) fn dotted((major, minor): Release) -> String {
    format!("{major}.{minor}")
}

/// Says what to do about a build that links the `needed` major version of the runtime, on a machine with another.
pub(super) fn other_major_fix(needed: u64) -> Fix {
    format!("Install ROCm {needed}, or use a build for the ROCm that the machine has.").into()
}

/// Something that a runtime must be able to read for some code to load. The variants are in the order of
/// [`Self::since`], so the greatest of several needs is the one that takes the newest runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Code objects of version 5.
    Version5,
    /// Compressed bundles of version 2.
    Compression2,
    /// The code that a linker makes of bitcode, which may be of version 6.
    Bitcode,
    /// Code objects of version 6.
    Version6,
    /// Code for a generic target, such as `gfx11-generic`.
    Generic,
    /// SPIR-V, which the runtime compiles.
    Spirv,
    /// Compressed bundles of version 3.
    Compression3,
    /// Compressed bundles of version 1. AMD's runtime misreads their header, though Fedora's is patched (ROCm/clr#99).
    Compression1,
    /// Code objects of this version, which is newer than gpugate.
    LaterVersion(u8),
}

impl Need {
    /// Lists what a runtime must be able to read in order to load this `code` of a module.
    pub fn of(module: &Module, code: &Code) -> impl Iterator<Item = Self> + use<> {
        let format = match code.format {
            Format::Bitcode => Some(Self::Bitcode),
            Format::Unstated | Format::CodeObject(..=4) => None,
            Format::CodeObject(5) => Some(Self::Version5),
            Format::CodeObject(6) => Some(Self::Version6),
            Format::CodeObject(later) => Some(Self::LaterVersion(later)),
        };
        let compression = module.compression.map(|version| match version {
            1 => Self::Compression1,
            2 => Self::Compression2,
            _ => Self::Compression3,
        });
        let (generic, spirv) = (code.target.is_generic(), code.target == Target::Spirv);
        [format, compression, generic.then_some(Self::Generic), spirv.then_some(Self::Spirv)]
            .into_iter()
            .flatten()
    }

    /// Gives the first release that is known to meet the need.
    pub fn since(self) -> Option<Release> {
        Some(match self {
            // `amd_hsa_elf.h` has version 5 in 5.2, and version 6 in 6.3 (ROCm/ROCR-Runtime#321).
            Self::Version5 => (5, 2),
            Self::Version6 | Self::Bitcode => (6, 3),
            // The library of 6.1 does not know the magic, and that of 6.2 does.
            Self::Compression2 => (6, 2),
            // The library of 6.3 knows neither target.
            Self::Generic | Self::Spirv => (6, 4),
            // It came with LLVM 20, on which 7.0 is built. The comgr library of 6.3 refuses it.
            Self::Compression3 => (7, 0),
            Self::Compression1 | Self::LaterVersion(_) => return None,
        })
    }

    /// Names what has to be read, in words that complete "it takes HIP 6.3 or later to read ...".
    pub fn subject(self) -> String {
        match self {
            Self::Version5 => "code object version 5",
            Self::Version6 => "code object version 6",
            Self::Bitcode => "the code that today's linkers make of its bitcode",
            Self::Compression2 => "compressed bundles",
            Self::Compression1 => "compressed bundles of version 1",
            Self::Compression3 => "compressed bundles of version 3",
            Self::Generic => "code for generic targets",
            Self::Spirv => "SPIR-V",
            Self::LaterVersion(version) => return format!("code object version {version}"),
        }
        .to_owned()
    }

    /// Says how to build without the need, in a clause that starts with a verb.
    pub fn avoided_by(self) -> &'static str {
        match self {
            Self::Version5 => "rebuild with `-mcode-object-version=4`",
            Self::Version6 | Self::Bitcode | Self::LaterVersion(_) => {
                "rebuild with `-mcode-object-version=5`"
            }
            Self::Compression2 | Self::Compression1 => "rebuild without `--offload-compress`",
            Self::Compression3 => "rebuild with `COMPRESSED_BUNDLE_FORMAT_VERSION=2` set",
            Self::Generic | Self::Spirv => "rebuild for this GPU's own target",
        }
    }
}

/// What is known of a runtime's version: the range of releases that it may be of, ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RuntimeVersion {
    pub least: Release,
    pub most: Release,
}

/// The release that may or may not meet [`Need::Compression3`]. Neither has been confirmed.
const MAY_READ_COMPRESSION_3: Release = (6, 4);

impl RuntimeVersion {
    /// The version of a runtime that may be of any release.
    pub const UNKNOWN: Self = Self { least: (0, 0), most: (u64::MAX, u64::MAX) };
    /// The version of a runtime that is newer than every release.
    pub const NEWEST: Self = Self { least: (u64::MAX, u64::MAX), most: (u64::MAX, u64::MAX) };

    pub fn exactly(release: Release) -> Self {
        Self { least: release, most: release }
    }

    /// Makes the version of a runtime that may be of any release with this major version.
    pub fn of_major(major: u64) -> Self {
        Self { least: (major, 0), most: (major, u64::MAX) }
    }

    /// Makes the version of HIP in a release of ROCm. ROCm went from 7.14 to 10.0, and its library is still that of HIP 7.
    pub fn of_release(release: Release) -> Self {
        match release {
            (10, _) => Self { least: (7, 14), ..Self::of_major(7) },
            _ => Self::exactly(release),
        }
    }

    /// Reads the version of the machine's runtime from a platform's facts, or from the range that a report implies.
    pub fn of_machine(device: &Subject<'_>) -> Self {
        let version = |key| device.platform.and_then(|platform| platform.version(key));
        if let Some(version) = version("runtime_version").or(version("rocm_version")) {
            return Self::of_release(version.major_minor());
        }
        let Some(range) = device.range(FactRef::new(&PLATFORM, "runtime_version")) else {
            return Self::UNKNOWN;
        };
        let release = |value: &Value| match value {
            Value::Version(version) => Some(version.major_minor()),
            _ => None,
        };
        Self {
            least: release(&range.least).unwrap_or(Self::UNKNOWN.least),
            most: range.most.as_ref().and_then(release).unwrap_or(Self::UNKNOWN.most),
        }
    }

    /// Gives the lowest major version that the runtime may have.
    pub fn least_major(self) -> u64 {
        self.least.0
    }

    /// Gives the highest major version that the runtime may have.
    pub fn most_major(self) -> u64 {
        self.most.0
    }

    /// Tells whether the runtime meets a need, or `None` if that cannot be told.
    pub fn meets(self, need: Need) -> Option<bool> {
        let since = need.since()?;
        if self.least >= since {
            return Some(true);
        }
        match need {
            // Older releases are long gone, so a runtime that may be new enough is taken to be. What those releases
            // read was not checked, so this is never a failure.
            Need::Version5 if self.most >= since => Some(true),
            Need::Version5 => None,
            // The linker may write an older version of code object, which this runtime would read.
            Need::Bitcode => None,
            Need::Compression3 if self.most >= MAY_READ_COMPRESSION_3 => None,
            _ if self.most < since => Some(false),
            _ => None,
        }
    }
}

/// Writes words that complete "the runtime is ...".
impl fmt::Display for RuntimeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.least, self.most) {
            ((0, 0), (u64::MAX, _)) => f.write_str("of an unknown version"),
            (least, most) if least == most => write!(f, "HIP {}", dotted(least)),
            ((major, 0), (same, u64::MAX)) if major == same => write!(f, "some HIP {major}"),
            (least, (_, u64::MAX)) => write!(f, "HIP {} or later", dotted(least)),
            (least, most) => write!(f, "between HIP {} and {}", dotted(least), dotted(most)),
        }
    }
}
