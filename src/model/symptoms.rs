//! Holds what a diagnosis has to go on, and finds the causes that any backend can have: crashes, containers,
//! permissions and the variables that hide devices.

use super::cause::{self, CauseKind};
use super::evidence::{DeviceNode, PciGpu, SystemEvidence};
use super::fix::{DriverAction, DriverOwner, DriverStep, Fix};
use super::identity::Vendor;
use super::problem::Problem;
use super::snapshot::{Inventory, Snapshot, Status};
use crate::text::ShellCommand;

/// The `errno` from opening a device node that the device cgroup denies. This and `EACCES` are
/// fixed at Linux's values, since a snapshot may be read on another operating system.
const EPERM: i32 = 1;
/// The `errno` of a node whose mode does not let the user open it.
const EACCES: i32 = 13;
/// The id of the group `root`.
const ROOT_GID: u32 = 0;

/// What is known of one backend on one machine. A diagnosis uses only this and never the live
/// system, so a snapshot gets the same explanation on any machine.
pub(crate) struct Symptoms<'a> {
    pub snapshot: &'a Snapshot,
    pub inventory: &'a Inventory,
    /// The snapshot's evidence about the system, which is empty if it has none.
    pub system: &'a SystemEvidence,
    /// The backend's name in a sentence.
    pub title: &'static str,
    /// Whether the verdict that is being explained is "unknown" rather than a failure.
    pub undecided: bool,
}

impl Symptoms<'_> {
    /// Whether the driver works and lists a device.
    pub fn has_devices(&self) -> bool {
        self.inventory.status == Status::Ok && self.inventory.devices().next().is_some()
    }

    /// The path of the driver, or of the loader of drivers, that the probe loaded.
    pub fn library_path(&self) -> Option<&str> {
        self.inventory.evidence.library.as_ref().map(|library| library.path.as_str())
    }

    /// Makes the problem of a probe that could not open the loader of drivers for `api`, if that is what happened.
    /// On Windows the GPU's driver brings the loader, as `windows_library`. Elsewhere the fix is `advice`.
    pub fn missing_loader(&self, api: &str, windows_library: &str, advice: &str) -> Option<Problem> {
        let is_missing = self.inventory.status == Status::Absent
            && self.library_path().is_none()
            && self.snapshot.probed_by.is_some();
        if !is_missing {
            return None;
        }
        let fix: Fix = if self.on_windows() {
            DriverStep::new(DriverAction::Install, DriverOwner::MakerOfGpu, "the GPU's driver")
                .with_ending(format!(", which brings {windows_library}."))
                .into()
        } else {
            advice.into()
        };
        let message = format!("The {api} loader is not installed, or cannot be loaded.");
        Some(Problem::diagnosed(cause::NO_DRIVER, message, fix))
    }

    /// The kind of cause for a probe that crashed or hung, and the verb for it.
    pub fn fault_kind(&self) -> Option<(&'static CauseKind, &'static str)> {
        match self.inventory.status {
            Status::Crashed => Some((cause::DRIVER_CRASHED, "crashed")),
            Status::Timeout => Some((cause::DRIVER_HUNG, "hung")),
            Status::Ok | Status::Absent | Status::Error => None,
        }
    }

    /// The problem that the probe crashed or hung, if it did.
    pub fn fault(&self) -> Option<Problem> {
        let (kind, verb) = self.fault_kind()?;
        let through = self.library_path().map(|path| format!(", loaded through {path},")).unwrap_or_default();
        Some(Problem::failure(
            kind,
            format!("The {} driver{through} {verb} when asked for its devices.", self.title),
        ))
    }

    /// Whether the machine is a container, if that is known.
    ///
    /// The probe's evidence is preferred to the host fact `container`, since the evidence may have
    /// been read from the files of another system than the one that the probe ran on.
    pub fn container(&self) -> Option<bool> {
        let has_looked = self.snapshot.probed_by.is_some() && self.system.device_nodes.is_some();
        match self.system.container {
            Some(_) => Some(true),
            None if has_looked => Some(false),
            None => self.snapshot.host.flag("container"),
        }
    }

    pub fn in_container(&self) -> bool {
        self.container() == Some(true)
    }

    pub fn in_wsl(&self) -> bool {
        self.snapshot.is_under_wsl()
    }

    pub fn on_windows(&self) -> bool {
        self.snapshot.host.text("os") == Some("windows")
    }

    /// The value of an environment variable, which is recorded only if it can hide devices or drivers.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.system.environment.get(name).map(String::as_str)
    }

    /// The GPUs of `vendor` on the PCI bus.
    /// Returns `None` if the bus could not be read, or is WSL's, which shows no real GPU.
    pub fn gpus_of(&self, vendor: &str) -> Option<Vec<&PciGpu>> {
        let gpus = self.system.pci_gpus.as_ref().filter(|_| !self.in_wsl())?;
        Some(gpus.iter().filter(|gpu| gpu.vendor == vendor).collect())
    }

    /// Makes the problem to report after `missing`, which says that a driver is missing. It tells
    /// whether the PCI bus has a GPU of `vendor`, or of any vendor if that is `None`. Returns
    /// `None` if the bus is unknown.
    pub fn explain_missing_driver(&self, vendor: Option<&str>, missing: &Problem) -> Option<Problem> {
        let on_bus = self.snapshot.gpus_on_bus()?;
        let gpus = on_bus.iter().filter(|gpu| vendor.is_none_or(|vendor| gpu.vendor == vendor));
        // A GPU that the host can use comes before one that a virtual machine holds.
        Some(match gpus.min_by_key(|gpu| gpu.held_for_guest().is_some()) {
            Some(gpu) => gpu.held_for_guest().unwrap_or_else(|| {
                let message = format!("There is {}, and no {} driver for it.", gpu.in_words(), self.title);
                Problem::failure(cause::GPU_WITHOUT_DRIVER, message)
                    .about_gpu(&gpu.address)
                    .with_optional_fix(missing.fix_or_usual())
            }),
            None => {
                let makers = vendor.map_or("NVIDIA, AMD or Intel", Vendor::title_of);
                Problem::failure(cause::NO_GPU, format!("The PCI bus has no {makers} GPU."))
                    .with_plain_message(format!("This computer has no {makers} GPU."))
                    .with_optional_fix(missing.fix_or_usual())
            }
        })
    }

    /// The device node at `path`, if it exists.
    pub fn node(&self, path: &str) -> Option<&DeviceNode> {
        self.system.device_nodes.iter().flatten().find(|node| node.path == path)
    }

    /// Explains why a device node whose path starts with `prefix` does not open, if one does not.
    pub fn locked_node(&self, prefix: &str) -> Option<Problem> {
        let nodes = || self.system.device_nodes.iter().flatten().filter(|node| node.path.starts_with(prefix));
        if let Some(node) = nodes().find(|node| node.errno == Some(EACCES)) {
            return Some(self.explain_no_permission(node));
        }
        // A job scheduler denies some GPUs on purpose, so a denial is a problem only if the backend
        // has no device left.
        let path = &nodes().find(|node| node.errno == Some(EPERM))?.path;
        if self.has_devices() {
            return None;
        }
        let message = format!("The device cgroup denies {path}, although its mode may allow it.");
        Some(if self.in_container() {
            Problem::failure(cause::DEVICE_ACCESS_REVOKED, message)
        } else {
            Problem::diagnosed(
                cause::NO_PERMISSION,
                message,
                "Ask the scheduler for a GPU (Slurm: `--gpus=1`), or allow the device in the service's unit.",
            )
        })
    }

    /// The problem of a node whose mode denies the user access. The fix depends on its group.
    fn explain_no_permission(&self, DeviceNode { path, gid, group, .. }: &DeviceNode) -> Problem {
        let group = group.clone().unwrap_or_else(|| gid.to_string());
        let problem = Problem::failure(
            cause::NO_PERMISSION,
            format!("This user may not open {path}, whose group is {group}."),
        );
        match *gid {
            // No real node has `..` in its path. A forged snapshot could use it to aim the
            // suggested `chmod` at any file, so such a path gets the general fix.
            ROOT_GID if path.contains("..") => problem.with_fix(cause::NO_PERMISSION.usual_fix()),
            ROOT_GID => {
                let chmod = ShellCommand::new(["chmod", "666", path]);
                problem.with_fix(
                    Fix::from("It belongs to root.")
                        .then(Fix::run(chmod, " as root, and fix the udev rule that sets its mode")),
                )
            }
            _ if self.in_container() => {
                problem.with_fix(format!("Start the container with `--group-add {gid}`."))
            }
            _ => {
                let usermod = ShellCommand::new(["sudo", "usermod", "-aG", &group]).with_variable("USER");
                problem.with_fix(Fix::run(usermod, ", then log in again"))
            }
        }
    }

    /// The problem that the variable `name`, which lists devices, hides some. Of `present` GPUs, `visible` are seen.
    pub fn hidden_by(&self, name: &str, visible: usize, present: Option<usize>) -> Option<Problem> {
        let value = self.variable(name)?;
        let setting =
            if value.is_empty() { format!("{name} is empty") } else { format!("{name} is `{value}`") };
        // The driver stops reading the list at the first entry that names no device, so a bad first
        // entry hides them all.
        let hides_all = !value.starts_with(|c: char| c.is_ascii_digit())
            && !value.starts_with("GPU-")
            && !value.starts_with("MIG-");
        let message = match present {
            _ if hides_all && visible == 0 => format!("{setting}, which hides every device."),
            Some(present) if present > visible => {
                format!("{setting}, which leaves {visible} of {present} GPUs visible.")
            }
            Some(_) => return None,
            None => format!("{setting}, which probably hides devices."),
        };
        Some(Problem::diagnosed(
            cause::DEVICES_HIDDEN,
            message,
            Fix::run(
                ShellCommand::new(["unset", name]),
                ", or set it to the devices that the program should see",
            ),
        ))
    }
}
