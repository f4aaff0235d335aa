//! Reads what Linux shows of NVIDIA's GPUs and kernel module, under `/sys` and `/proc`.

use std::fs;
use std::path::Path;

use crate::model::{Version, identity};

/// One of NVIDIA's GPUs on the PCI bus.
pub(super) struct BusGpu {
    pub address: String,
    /// The PCI device id.
    pub model: String,
    pub state: BusState,
}

/// Whether a GPU on the bus is there for this process to use.
#[derive(PartialEq)]
pub(super) enum BusState {
    /// NVIDIA's kernel module has it, and this process may open it.
    Offered,
    /// NVIDIA's kernel module has it, and a container, a cgroup or the node's mode keeps it from this process.
    Withheld,
    /// It is meant for another driver, such as vfio-pci, or an administrator has excluded it.
    SetAside,
    /// No kernel driver has it, and none is named for it.
    Unbound,
}

/// Reads the version of the loaded kernel module under `root`, from a line such as
/// `NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ...`.
pub(super) fn kernel_module_version(root: &Path) -> Option<String> {
    let text = fs::read_to_string(root.join("proc/driver/nvidia/version")).ok()?;
    let mut words = text.lines().next()?.split_whitespace();
    words.find(|word| word.contains('.') && Version::parse(word).is_some()).map(str::to_owned)
}

/// Lists NVIDIA's GPUs in the order of their addresses. The list is empty where there is no bus to read.
///
/// The list decides verdicts, so it is read from the real `/sys`, whatever `GPUGATE_SYSROOT` says.
pub(super) fn gpus_on_bus() -> Vec<BusGpu> {
    let devices = fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let mut gpus: Vec<BusGpu> = devices.filter_map(|entry| read_gpu(&entry.path())).collect();
    gpus.sort_by(|left, right| left.address.cmp(&right.address));
    gpus
}

/// Reads the folder of a PCI device, if that is one of NVIDIA's GPUs.
fn read_gpu(device: &Path) -> Option<BusGpu> {
    let field = |name: &str| fs::read_to_string(device.join(name)).ok().map(|text| text.trim().to_owned());
    const NVIDIA_VENDOR_ID: &str = "0x10de";
    const DISPLAY_CONTROLLER_CLASS: &str = "0x03";
    if field("vendor")? != NVIDIA_VENDOR_ID {
        return None;
    }
    // GPUs are display controllers: an NVSwitch is a bridge, and a card's audio and USB have their own classes.
    // A function with a `physfn` is a part of a GPU, for a virtual machine.
    if !field("class")?.starts_with(DISPLAY_CONTROLLER_CLASS) || device.join("physfn").exists() {
        return None;
    }
    let name = device.file_name()?.to_str()?;
    let state = match fs::read_link(device.join("driver")) {
        Ok(driver) if driver.ends_with("nvidia") => state_under_nvidia(name),
        Err(_) if field("driver_override").is_none_or(|driver| driver == "(null)") => BusState::Unbound,
        _ => BusState::SetAside,
    };
    Some(BusGpu { address: identity::parse_pci_address(name)?, model: field("device")?, state })
}

/// Finds the state of a GPU that is bound to NVIDIA's module, from lines such as `Device Minor:  0`.
fn state_under_nvidia(address: &str) -> BusState {
    // NVIDIA's container runtime leaves only the container's own GPUs in this folder.
    let text =
        fs::read_to_string(format!("/proc/driver/nvidia/gpus/{address}/information")).unwrap_or_default();
    let value = |label: &str| text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
    if value("GPU Excluded:").or(value("Blacklisted:")) == Some("Yes") {
        BusState::SetAside
    } else if value("Device Minor:").is_some_and(|minor| may_open(&format!("/dev/nvidia{minor}"))) {
        BusState::Offered
    } else {
        BusState::Withheld
    }
}

/// Tells whether this process may open a device node. It calls `access`, because `open` could hang on a broken GPU,
/// and a device cgroup gives both the same answer.
#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library has no `access`")]
fn may_open(node: &str) -> bool {
    // SAFETY: the path is a live C string.
    std::ffi::CString::new(node)
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0)
}

#[cfg(not(unix))]
fn may_open(_: &str) -> bool {
    false
}
