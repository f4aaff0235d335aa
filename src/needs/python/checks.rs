//! The rules that the problems of a Python environment are reported under.

/// The id of the rule for the interpreter, and for what concerns no single package.
pub(super) const INTERPRETER_RULE: &str = "python.interpreter";

/// One thing that is checked about a package. Each has a rule of its own, such as `python.torch.libraries`.
#[derive(Clone, Copy)]
pub(super) enum Check {
    /// The package and those that it imports are installed, whole, and fit each other.
    Packages,
    /// Its shared libraries load.
    Libraries,
    /// The driver's library has what the package uses.
    Driver,
    /// The machine has a device for the package's API.
    Device,
    /// The driver is new enough for the package's runtime library.
    Runtime,
    /// The package has code that runs on the GPU.
    Build,
    /// The program that `--verify` runs for it succeeds.
    Verify,
}

impl Check {
    pub const ALL: [Self; 7] = [
        Self::Packages,
        Self::Libraries,
        Self::Driver,
        Self::Device,
        Self::Runtime,
        Self::Build,
        Self::Verify,
    ];

    /// Returns the id of this check's rule for the package of that name.
    pub fn rule_for(self, package: &str) -> String {
        let name = match self {
            Self::Packages => "packages",
            Self::Libraries => "libraries",
            Self::Driver => "driver",
            Self::Device => "device",
            Self::Runtime => "runtime",
            Self::Build => "build",
            Self::Verify => "verify",
        };
        format!("{}.{name}", rule_prefix(package))
    }
}

/// Returns what the ids of a package's rules start with, such as `python.torch`.
pub(super) fn rule_prefix(package: &str) -> String {
    format!("python.{package}")
}
