//! Causes: why a driver or device is missing. A code is part of the contract: scripts match on it.

use serde::Serialize;

use super::fix::{DriverAction, DriverOwner, DriverStep, Fix, Step};

/// Why a driver or device is not there, and what fixes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// Stable, such as `devices-hidden`.
    pub code: &'static str,
    /// One sentence of evidence. It says "probably" where the evidence only suggests the cause.
    pub message: String,
    /// The command or setting that fixes it.
    pub hint: String,
    /// What `hint` says, as values.
    #[serde(skip)]
    pub(crate) fix: Fix,
}

impl Cause {
    pub(crate) fn new(kind: &CauseKind, message: impl Into<String>, fix: impl Into<Fix>) -> Self {
        let fix = fix.into();
        Self { code: kind.code, message: message.into(), hint: fix.to_string(), fix }
    }

    /// With the usual fix for its kind.
    pub(crate) fn plain(kind: &CauseKind, message: impl Into<String>) -> Self {
        Self::new(kind, message, kind.usual_fix())
    }
}

/// One row of a table of causes.
#[derive(Debug)]
pub(crate) struct CauseKind {
    pub code: &'static str,
    pub meaning: &'static str,
    /// Makes what fixes it in general. A problem with more evidence has a more exact fix.
    pub fix: fn() -> Fix,
}

impl CauseKind {
    pub fn usual_fix(&self) -> Fix {
        (self.fix)()
    }
}

impl PartialEq for CauseKind {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for CauseKind {}

fn install_vendors_driver() -> DriverStep {
    DriverStep::new(DriverAction::Install, DriverOwner::MakerOfGpu, "the driver")
        .with_packaging(" of the GPU's vendor")
        .with_ending(", then reboot.")
}

/// Defines a constant for each row of name, code, meaning and fix, and `ALL`, which lists them.
macro_rules! cause_kinds {
    ($($name:ident $code:literal $meaning:literal $fix:tt)*) => {
        $(pub(crate) const $name: &$crate::model::CauseKind =
            &$crate::model::CauseKind { code: $code, meaning: $meaning, fix: || $fix.into() };)*
        pub(crate) const ALL: &[&$crate::model::CauseKind] = &[$($name),*];
    };
}
pub(crate) use cause_kinds;

// The causes that any backend, or any program, can have.
cause_kinds! {
    NO_DRIVER "no-driver"
        "The driver's library cannot be loaded, or its kernel module is not running."
        (install_vendors_driver())
    NO_GPU "no-gpu"
        "The PCI bus has no GPU for the driver. Where there is no driver either, it follows `no-driver`."
        "See what `lspci` or the Device Manager lists. In a virtual machine, attach a GPU or choose an instance type that has one."
    GPU_WITHOUT_DRIVER "gpu-without-driver"
        "The PCI bus has a GPU, so a driver is all that it lacks. It follows `no-driver` or `icd-missing`."
        (install_vendors_driver())
    CONTAINER_WITHOUT_GPU "container-without-gpu"
        "A container was started without the host's GPU and driver."
        "Start the container with `--gpus all` (Docker), `--device nvidia.com/gpu=all` (Podman), `--nv` (Apptainer) or an `nvidia.com/gpu` limit (Kubernetes)."
    DEVICES_HIDDEN "devices-hidden"
        "An environment variable hides devices, or MIG mode does."
        "Unset the variable, or set it to the devices that the program should see."
    NO_PERMISSION "no-permission"
        "The user may not open a GPU's device node."
        "Add the user to the group that owns the GPU's nodes under `/dev`, then log in again."
    DEVICE_ACCESS_REVOKED "device-access-revoked"
        "A container lost its right to the GPU, as happens on `systemctl daemon-reload`."
        "Recreate the container. To prevent it, give the GPU as a CDI device, or use Docker's `cgroupfs` driver."
    GPU_UNUSABLE "gpu-unusable"
        "A GPU refuses work, or has a fault on record. Only `doctor` gives it."
        "Reset the GPU or reboot, and have it checked if that does not help."
    GPU_UNSUPPORTED "gpu-unsupported"
        "The kernel drives a GPU that its vendor's runtime does not list, and nothing hides it."
        "Use a release of the runtime that supports the GPU, and look for the driver's lines in `dmesg`."
    RESOURCE_LIMIT "resource-limit"
        "The process may not open enough files, or start a process or thread, so the driver could not be asked."
        "Raise the limits that `ulimit -n` and `ulimit -u` show (systemd: `LimitNOFILE`, `TasksMax`), or close what the caller leaves open."
    DRIVER_CRASHED "driver-crashed"
        "A driver crashed or ended the process that loaded it."
        (DriverStep::new(DriverAction::UpdateOrReinstall, DriverOwner::Backend, "the driver")
            .with_ending("; `dmesg` may show why it failed."))
    DRIVER_HUNG "driver-hung"
        "A driver did not answer within the timeout."
        "Look for GPU errors in `dmesg`; a stuck GPU needs a reboot. If the machine is just slow, raise `--timeout`."
    DRIVER_FAILED "driver-failed"
        "The driver gives an error that names no cause."
        "Run `gpugate doctor` on that machine, and look for the driver's lines in `dmesg` (Windows: the event log). A reboot often clears it."
    GPU_UNUSED "gpu-unused"
        "A report shows that the program found no GPU, and not why."
        "Run `gpugate doctor` where the program runs, as its user and in its container."
    NO_KERNEL_IMAGE "no-kernel-image"
        "The program has no code for the GPU (error 209)."
        (Fix::from("Use a build that has code for this GPU; `gpugate arch` prints the target.")
            .then(Step::NoDriverHelps("A newer driver will not help.".into())))
    UNSUPPORTED_GPU_VISIBLE "unsupported-gpu-visible"
        "A GPU that the program has no code for, usually an integrated one, is visible and can crash it."
        "Hide it from the program, or start the program with `gpugate run`, which does."
    LIBRARY_MISSING "library-missing"
        "A shared library that the program needs is not found, or cannot be loaded."
        "Install the library, or add its folder to `LD_LIBRARY_PATH`."
    LIBRARY_SHADOWED "library-shadowed"
        "The loader finds a copy of a library that does not do before one that would."
        "Take the first copy's folder out of the setting that leads to it, usually `LD_LIBRARY_PATH`."
    SYMBOL_MISSING "symbol-missing"
        "A library lacks a symbol or a version, such as `GLIBCXX_3.4.30`, that another file needs."
        "Update the library, or use a build that was made for the version that you have."
    PROGRAM_UNUSABLE "program-unusable"
        "The program's own file is damaged, not executable, or built for another system or processor."
        "Reinstall it, or use a build for this machine."
    CPU_ONLY_BUILD "cpu-only-build"
        "A Python package is installed in a build that uses no GPU."
        "Install its GPU build."
    WRONG_VENDOR "wrong-vendor"
        "A Python package is built for the GPUs of a vendor that the machine has none of."
        "Install the build for this machine's GPU."
    PACKAGE_MISSING "package-missing"
        "A Python package is not installed, or some of its files have been deleted."
        "Install it, or reinstall it."
    PACKAGE_CONFLICT "package-conflict"
        "Two Python packages have written the same files."
        "Uninstall both, then install one: removing just one deletes the files that they share."
    PACKAGE_MISMATCH "package-mismatch"
        "A Python package was built for another release of a package, a library or Python."
        "Install releases that were made for each other, or rebuild it."
}
