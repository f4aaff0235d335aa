//! NVIDIA's GPUs as Linux shows them. These decide verdicts, so `GPUGATE_SYSROOT` has no say here.

use std::fs;
use std::path::Path;

use crate::model::identity;

pub(super) struct BusGpu {
    pub address: String,
    /// The PCI device id.
    pub model: String,
    pub state: State,
}

#[derive(PartialEq)]
pub(super) enum State {
    /// NVIDIA's kernel module has it, and this process may open it.
    Offered,
    /// That module has it, and a container, a cgroup or the node's mode keeps it from this process.
    Withheld,
    /// It is meant for another driver, such as vfio-pci, or an administrator has excluded it.
    SetAside,
    Unbound,
}

/// Empty where there is no bus to read.
pub(super) fn gpus() -> Vec<BusGpu> {
    let devices = fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let mut gpus: Vec<BusGpu> = devices.filter_map(|entry| gpu(&entry.path())).collect();
    gpus.sort_by(|left, right| left.address.cmp(&right.address));
    gpus
}

fn gpu(device: &Path) -> Option<BusGpu> {
    let field = |name: &str| fs::read_to_string(device.join(name)).ok().map(|text| text.trim().to_owned());
    field("vendor").filter(|vendor| vendor == "0x10de")?;
    // Display controllers: an NVSwitch is a bridge, and a card's audio and USB have their own classes.
    // A function with a `physfn` is a part of a GPU, for a virtual machine.
    field("class").filter(|class| class.starts_with("0x03") && !device.join("physfn").exists())?;
    let name = device.file_name()?.to_str()?;
    let state = match fs::read_link(device.join("driver")) {
        Ok(driver) if driver.ends_with("nvidia") => state_under_nvidia(name),
        Err(_) if field("driver_override").is_none_or(|driver| driver == "(null)") => State::Unbound,
        _ => State::SetAside,
    };
    Some(BusGpu { address: identity::parse_pci_address(name)?, model: field("device")?, state })
}

fn state_under_nvidia(address: &str) -> State {
    // NVIDIA's container runtime leaves only the container's own GPUs in this folder.
    let text =
        fs::read_to_string(format!("/proc/driver/nvidia/gpus/{address}/information")).unwrap_or_default();
    let value = |label: &str| text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
    if value("GPU Excluded:").or(value("Blacklisted:")) == Some("Yes") {
        State::SetAside
    } else if value("Device Minor:").is_some_and(|minor| may_open(&format!("/dev/nvidia{minor}"))) {
        State::Offered
    } else {
        State::Withheld
    }
}

/// A device cgroup answers `access` as it would `open`, which could hang on a broken GPU.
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
