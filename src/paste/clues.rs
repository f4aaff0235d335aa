//! What one tool's output gives away about the rest of the machine.

use crate::model::{Facts, Value, Version};

#[derive(Clone, Default)]
pub(crate) struct Clues {
    /// A GPU is under a Windows driver, which is also so in WSL.
    pub windows_driver: bool,
    /// A tool printed what it prints only outside Windows.
    pub unix_tool: bool,
    /// A driver that only a Mac has.
    pub apple: bool,
    /// A GPU that its vendor's own tools must list too.
    pub gpu: Option<NamedGpu>,
}

#[derive(Clone)]
pub(crate) struct NamedGpu {
    /// As on the PCI bus: `nvidia`, `amd` or `intel`.
    pub vendor: &'static str,
    pub name: Option<String>,
    pub driver_version: Option<Version>,
}

impl Clues {
    pub fn and(self, other: Self) -> Self {
        Self {
            windows_driver: self.windows_driver || other.windows_driver,
            unix_tool: self.unix_tool || other.unix_tool,
            apple: self.apple || other.apple,
            gpu: self.gpu.or(other.gpu),
        }
    }

    /// `transcript` is the text around the reports, where it is all about this machine.
    pub fn describe(self, transcript: &str, host: &mut Facts) {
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
