//! What a diagnosis has to go on, and the causes that any backend can have: crashes, containers,
//! permissions and the variables that hide devices.

use super::cause::{self, CauseKind};
use super::evidence::{DeviceNode, PciGpu, SystemEvidence};
use super::problem::Problem;
use super::snapshot::{Inventory, Snapshot, Status};
use super::vendor::Vendor;
use crate::text::ShellCommand;

/// Linux's numbers, wherever the snapshot is read.
const EPERM: i32 = 1;
const EACCES: i32 = 13;

/// One backend of one machine. A diagnosis sees nothing else, so a snapshot explains itself anywhere.
pub(crate) struct Symptoms<'a> {
    pub snapshot: &'a Snapshot,
    pub inventory: &'a Inventory,
    pub system: &'a SystemEvidence,
    /// The backend's name in a sentence.
    pub title: &'static str,
    /// The verdict is unknown, not a failure.
    pub undecided: bool,
}

impl Symptoms<'_> {
    pub fn has_devices(&self) -> bool {
        self.inventory.status == Status::Ok && self.inventory.devices().next().is_some()
    }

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

    pub fn fault(&self) -> Option<Problem> {
        let (kind, verb) = self.fault_kind()?;
        let through = self.library_path().map(|path| format!(", loaded through {path},")).unwrap_or_default();
        Some(Problem::failure(
            kind,
            format!("The {} driver{through} {verb} when asked for its devices.", self.title),
        ))
    }

    /// A probe's evidence outranks the host's fact: it may be of another system's tree.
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

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.system.environment.get(name).map(String::as_str)
    }

    /// `None` if the bus could not be read, or is WSL's, which shows no real GPU.
    pub fn gpus_of(&self, vendor: &str) -> Option<Vec<&PciGpu>> {
        let gpus = self.system.pci_gpus.as_ref().filter(|_| !self.in_wsl())?;
        Some(gpus.iter().filter(|gpu| gpu.vendor == vendor).collect())
    }

    /// Whether the bus has a GPU of `vendor`, or of any, to follow a cause that says that a driver is missing.
    pub fn gpu_or_none(&self, vendor: Option<&str>, missing: &Problem) -> Option<Problem> {
        let on_bus = self.snapshot.gpus_on_bus()?;
        let gpus = on_bus.iter().filter(|gpu| vendor.is_none_or(|vendor| gpu.vendor == vendor));
        Some(match gpus.min_by_key(|gpu| gpu.held_for_guest().is_some()) {
            Some(gpu) => gpu.held_for_guest().unwrap_or_else(|| {
                let message = format!("There is {}, and no {} driver for it.", gpu.in_words(), self.title);
                Problem::failure(cause::GPU_WITHOUT_DRIVER, message).with_optional_fix(missing.fix_or_usual())
            }),
            None => {
                let makers = vendor.map_or("NVIDIA, AMD or Intel", Vendor::title_of);
                Problem::failure(cause::NO_GPU, format!("The PCI bus has no {makers} GPU."))
                    .with_optional_fix(missing.fix_or_usual())
            }
        })
    }

    pub fn node(&self, path: &str) -> Option<&DeviceNode> {
        self.system.device_nodes.iter().flatten().find(|node| node.path == path)
    }

    /// For the nodes under `prefix` that do not open.
    pub fn locked_node(&self, prefix: &str) -> Option<Problem> {
        let nodes = || self.system.device_nodes.iter().flatten().filter(|node| node.path.starts_with(prefix));
        if let Some(DeviceNode { path, gid, group, .. }) = nodes().find(|node| node.errno == Some(EACCES)) {
            let group = group.clone().unwrap_or_else(|| gid.to_string());
            let hint = match gid {
                // No node has such a path, but a snapshot could name any file this way.
                0 if path.contains("..") => cause::NO_PERMISSION.usual_fix().to_string(),
                0 => {
                    let open_up = ShellCommand::new(["chmod", "666", path]);
                    format!(
                        "It belongs to root: run {open_up} as root, and fix the udev rule that sets its mode."
                    )
                }
                _ if self.in_container() => format!("Start the container with `--group-add {gid}`."),
                _ => {
                    let join = ShellCommand::new(["sudo", "usermod", "-aG", &group]).with_variable("USER");
                    format!("Run {join}, then log in again.")
                }
            };
            return Some(Problem::diagnosed(
                cause::NO_PERMISSION,
                format!("This user may not open {path}, whose group is {group}."),
                hint,
            ));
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

    /// For a variable that lists devices, of which `visible` are seen out of `present`.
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
