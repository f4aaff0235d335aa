//! What one tool's output shows about the rest of the machine: its operating system, and a GPU that other tools
//! must list too. The signs keep reports of different machines apart, and give the host's facts.

use crate::model::{Facts, Value, Version};

/// What a tool's output shows beyond the devices of its backend.
#[derive(Clone, Default)]
pub(crate) struct MachineSigns {
    /// Whether a GPU is under a Windows driver, as it also is in WSL.
    pub windows_driver: bool,
    /// Whether a tool printed something that it prints only outside Windows.
    pub unix_tool: bool,
    /// Whether the output names a driver that only a Mac has.
    pub apple: bool,
    /// A GPU that the output names, and that its vendor's tools must list too.
    pub gpu: Option<NamedGpu>,
}

/// A GPU as an API of no single vendor, such as OpenCL, shows it.
#[derive(Clone)]
pub(crate) struct NamedGpu {
    /// The vendor on the PCI bus: `nvidia`, `amd` or `intel`.
    pub vendor: &'static str,
    pub name: Option<String>,
    pub driver_version: Option<Version>,
}

impl MachineSigns {
    /// Combines the signs of two outputs about one machine.
    pub fn and(self, other: Self) -> Self {
        Self {
            windows_driver: self.windows_driver || other.windows_driver,
            unix_tool: self.unix_tool || other.unix_tool,
            apple: self.apple || other.apple,
            gpu: self.gpu.or(other.gpu),
        }
    }

    /// Sets the facts about the operating system that these signs and the shell's prompts show. `transcript` is
    /// the text around the reports, and must be empty unless all of it is about this machine.
    pub fn describe_host(self, transcript: &str, host: &mut Facts) {
        let banner =
            regex!(r"Microsoft Windows \[[^ \]]+ ([0-9]+\.[0-9]+\.[0-9]+)[.\]]").captures(transcript);
        let windows_shell = banner.is_some()
            || regex!(r"Windows PowerShell|(?:^|[ \n])[A-Z]:\\[^\n<>|]*>").is_match(transcript);
        let unix_shell = regex!(r"[a-z0-9]@[A-Za-z0-9._-]+:[~/][^ \n]*[$#] ").is_match(transcript);
        let is_unix = self.unix_tool || unix_shell;
        let shows_wsl = regex!(r"microsoft-standard-WSL|/usr/lib/wsl/|G /Xwayland N/A").is_match(transcript);
        if shows_wsl || (self.windows_driver && self.unix_tool) {
            host.set("os", Value::text("linux"));
            host.set("wsl", Value::Bool(true));
        } else if self.apple {
            host.set("os", Value::text("macos"));
        } else if (self.windows_driver || windows_shell) && !is_unix {
            host.set("os", Value::text("windows"));
            if let Some(kernel) = banner.and_then(|banner| Version::parse(&banner[1])) {
                host.set("kernel", Value::Version(kernel));
            }
        }
    }
}
