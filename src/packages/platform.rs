//! The systems and the Pythons that wheels are built for.

use std::fmt;
use std::str::FromStr;

use uv_platform_tags::{Arch, LanguageTag, PlatformTag};

use crate::model::Subject;

/// An operating system and a processor for which GPU packages are published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WheelPlatform {
    Linux,
    LinuxOnArm,
    Windows,
}

/// The models of GPU that come only with an Arm processor, by a word of their name.
const MODELS_ON_ARM: [&str; 5] = ["T4G", "GH200", "GB10", "GB200", "GB300"];

/// The compute capabilities of the GPUs that are part of an Arm processor.
const CAPABILITIES_ON_ARM: [(u64, u64); 7] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1), (11, 0), (12, 1)];

impl WheelPlatform {
    pub const ALL: [Self; 3] = [Self::Linux, Self::LinuxOnArm, Self::Windows];

    /// Finds the platform of a system and a processor, which are spelt as the facts `host.os` and `host.arch` are.
    pub fn named(os: &str, arch: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|platform| (platform.os(), platform.arch()) == (os, arch))
    }

    /// Finds the platform of a host, or of a device's host. What its facts leave open is taken from `assumed`, or else is
    /// Linux on the processor that the device comes with.
    pub fn of(subject: &Subject<'_>, assumed: Option<Self>) -> Option<Self> {
        let assumed =
            assumed.unwrap_or(if comes_only_on_arm(subject) { Self::LinuxOnArm } else { Self::Linux });
        let os = subject.host.text("os").unwrap_or(assumed.os());
        let usual_arch = if os == "windows" { Self::Windows.arch() } else { assumed.arch() };
        Self::named(os, subject.host.text("arch").unwrap_or(usual_arch))
    }

    pub fn os(self) -> &'static str {
        if self == Self::Windows { "windows" } else { "linux" }
    }

    pub fn arch(self) -> &'static str {
        if self == Self::LinuxOnArm { "aarch64" } else { "x86_64" }
    }
}

/// Tells whether a device shows that its host has an Arm processor, which few pasted reports state.
fn comes_only_on_arm(subject: &Subject<'_>) -> bool {
    let Some(device) = subject.device.filter(|device| device.table().find("compute_capability").is_some())
    else {
        return false;
    };
    let mut words = device.text("name").unwrap_or_default().split(' ');
    let capability = device.version("compute_capability").map(|version| version.major_minor());
    words.any(|word| MODELS_ON_ARM.contains(&word))
        || capability.is_some_and(|capability| CAPABILITIES_ON_ARM.contains(&capability))
}

impl fmt::Display for WheelPlatform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Linux => "Linux on x86-64",
            Self::LinuxOnArm => "Linux on Arm",
            Self::Windows => "Windows",
        })
    }
}

/// What a wheel's platform tag, such as `manylinux_2_28_x86_64`, asks of a machine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WheelTag {
    pub platform: WheelPlatform,
    /// The oldest glibc that will do, if the tag names one.
    pub glibc: Option<(u64, u64)>,
}

impl WheelTag {
    /// Reads a tag. It gives `None` for a platform that has no GPU packages, such as macOS.
    pub fn parse(tag: &str) -> Option<Self> {
        let (arch, glibc) = match tag.parse().ok()? {
            PlatformTag::WinAmd64 => return Some(Self { platform: WheelPlatform::Windows, glibc: None }),
            PlatformTag::Manylinux { major, minor, arch } => (arch, Some((major.into(), minor.into()))),
            PlatformTag::Manylinux1 { arch } => (arch, Some((2, 5))),
            PlatformTag::Manylinux2010 { arch } => (arch, Some((2, 12))),
            PlatformTag::Manylinux2014 { arch } => (arch, Some((2, 17))),
            PlatformTag::Linux { arch } => (arch, None),
            _ => return None,
        };
        match arch {
            Arch::X86_64 => Some(Self { platform: WheelPlatform::Linux, glibc }),
            Arch::Aarch64 => Some(Self { platform: WheelPlatform::LinuxOnArm, glibc }),
            _ => None,
        }
    }
}

/// A release of CPython 3, which is written as `3.12`, or as `3.13t` if it is free-threaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Python {
    pub minor: u64,
    pub is_free_threaded: bool,
}

impl Python {
    /// Tells whether it installs a wheel that has these two tags, such as `cp310` and `abi3`.
    pub fn takes(self, language: &str, abi: &str) -> bool {
        let minor = match language.parse() {
            Ok(LanguageTag::Python { major: 3, minor }) => {
                return u64::from(minor.unwrap_or(0)) <= self.minor;
            }
            Ok(LanguageTag::CPython { python_version: (3, minor) }) => u64::from(minor),
            _ => return false,
        };
        match abi {
            "abi3" => minor <= self.minor && !self.is_free_threaded,
            "abi3t" => minor <= self.minor && self.is_free_threaded,
            "none" => minor == self.minor,
            _ => minor == self.minor && abi.ends_with('t') == self.is_free_threaded,
        }
    }

    /// Names some releases in few words, such as `3.10 to 3.14`. The free-threaded ones are left out.
    pub fn range_in_words(pythons: &[Self]) -> String {
        let usual = || pythons.iter().filter(|python| !python.is_free_threaded);
        match (usual().min(), usual().max()) {
            (Some(oldest), Some(newest)) if oldest != newest => format!("{oldest} to {newest}"),
            (only, _) => only.or(pythons.first()).map(Self::to_string).unwrap_or_default(),
        }
    }
}

impl FromStr for Python {
    type Err = String;

    /// Reads a version such as `3.12`, `3.12.4` or `3.13t`.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.trim_end_matches('t').strip_prefix("3.");
        let minor = numbers.and_then(|numbers| numbers.split('.').next()?.parse::<u8>().ok());
        let minor = minor.ok_or_else(|| format!("`{text}` is no version of Python; write it like 3.12"))?;
        Ok(Self { minor: minor.into(), is_free_threaded: text.ends_with('t') })
    }
}

impl fmt::Display for Python {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "3.{}{}", self.minor, if self.is_free_threaded { "t" } else { "" })
    }
}
