//! Holds what a diagnosis has to go on, and finds the causes that any backend can have: crashes, containers,
//! permissions and the variables that hide devices.

use super::cause::{self, CauseKind};
use super::evidence::{DeviceNode, PciGpu, SystemEvidence};
use super::identity::Vendor;
use super::problem::Problem;
use super::snapshot::{Inventory, Snapshot, Status};
use crate::text::ShellCommand;

/// The `errno` of a node that the device cgroup denies. This and the next are Linux's, wherever the snapshot is read.
const EPERM: i32 = 1;
/// The `errno` of a node whose mode does not let the user open it.
const EACCES: i32 = 13;

/// What is known of one backend on one machine. A diagnosis sees nothing else, so a snapshot explains itself anywhere.
pub(crate) struct Symptoms<'a> {
    pub snapshot: &'a Snapshot,
    pub inventory: &'a Inventory,
    /// The snapshot's evidence about the system, which is empty if it has none.
    pub system: &'a SystemEvidence,
    /// The backend's name in a sentence.
    pub title: &'static str,
    /// The verdict that is being explained is unknown, and not a failure.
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
    /// A probe's evidence outranks the host's fact, since the evidence may be of another system's tree.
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

    /// The GPUs of `vendor` on the PCI bus. It is `None` if the bus could not be read, or is WSL's, which shows no real GPU.
    pub fn gpus_of(&self, vendor: &str) -> Option<Vec<&PciGpu>> {
        let gpus = self.system.pci_gpus.as_ref().filter(|_| !self.in_wsl())?;
        Some(gpus.iter().filter(|gpu| gpu.vendor == vendor).collect())
    }

    /// Says whether the bus has a GPU of `vendor`, or of any vendor, to follow the problem that a driver is `missing`.
    /// Returns `None` if the bus is unknown.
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
        // A scheduler denies single GPUs on purpose, so only a machine that has lost all is suspect.
        let path = &nodes().find(|node| node.errno == Some(EPERM)).filter(|_| !self.has_devices())?.path;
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

    /// The problem of a node whose mode shuts the user out, with the way in that suits its group.
    fn explain_no_permission(&self, DeviceNode { path, gid, group, .. }: &DeviceNode) -> Problem {
        let group = group.clone().unwrap_or_else(|| gid.to_string());
        let problem = Problem::failure(
            cause::NO_PERMISSION,
            format!("This user may not open {path}, whose group is {group}."),
        );
        match gid {
            // No node has such a path, but a snapshot could name any file this way.
            0 if path.contains("..") => problem.with_fix(cause::NO_PERMISSION.usual_fix()),
            0 => {
                let chmod = ShellCommand::new(["chmod", "666", path]);
                problem.with_fix(format!(
                    "It belongs to root: run {chmod} as root, and fix the udev rule that sets its mode."
                ))
            }
            _ if self.in_container() => {
                problem.with_fix(format!("Start the container with `--group-add {gid}`."))
            }
            _ => {
                let usermod = ShellCommand::new(["sudo", "usermod", "-aG", &group]).with_variable("USER");
                problem.with_fix(format!("Run {usermod}, then log in again."))
            }
        }
    }

    /// The problem that the variable `name`, which lists devices, hides some. Of `present` GPUs, `visible` are seen.
    pub fn hidden_by(&self, name: &str, visible: usize, present: Option<usize>) -> Option<Problem> {
        let value = self.variable(name)?;
        let setting =
            if value.is_empty() { format!("{name} is empty") } else { format!("{name} is `{value}`") };
        // The list ends at its first entry that is no device.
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
            format!(
                "Run {}, or set it to the devices that the program should see.",
                ShellCommand::new(["unset", name])
            ),
        ))
    }
}
