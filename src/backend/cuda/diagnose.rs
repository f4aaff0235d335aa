//! Why CUDA fails or sees too few devices. Numbers are those of `cuda.h` and `nvml.h`.

use super::evidence::{DriverEvidence, KernelEvidence, ManagedGpu, NvmlEvidence};
use super::{causes, mig};
use crate::model::{
    Device, DriverAction, DriverError, DriverOwner, DriverStep, Fix, Problem, Status, Symptoms, cause,
};
use crate::text::{ShellCommand, counted};

pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    let mut causes = own_causes(machine);
    let missing = causes.iter().find(|cause| cause.is_caused_by(cause::NO_DRIVER));
    causes.extend(missing.and_then(|missing| machine.gpu_or_none(Some("nvidia"), missing)));
    causes
}

fn own_causes(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some(fault) = machine.fault() {
        return vec![fault];
    }
    if machine.inventory.status == Status::Absent {
        return no_library(machine);
    }
    if let Some(cause) = wrong_library(machine) {
        return vec![cause];
    }
    let lost = || if machine.has_devices() { None } else { no_kernel_driver(machine) };
    let mut causes =
        Vec::from_iter(machine.locked_node("/dev/nvidia").or_else(|| by_code(machine)).or_else(lost));
    causes.extend(hidden_by_mig(machine).or_else(|| hidden(machine)));
    let missing = nvml(machine).and_then(NvmlEvidence::unlisted_in_words);
    causes.extend(missing.map(|message| Problem::failure(causes::GPU_MISSING, message)));
    causes.extend(empty_mig(machine));
    causes
}

fn nvml<'a>(machine: &Symptoms<'a>) -> Option<&'a NvmlEvidence> {
    machine.inventory.evidence.own.get::<DriverEvidence>()?.nvml.as_ref()
}

fn module_version<'a>(machine: &Symptoms<'a>) -> Option<&'a str> {
    machine.system.own.get::<KernelEvidence>()?.kernel_module_version.as_deref()
}

fn is_from_nvml(error: &DriverError) -> bool {
    error.call.as_deref().is_some_and(|call| call.starts_with("nvml"))
}

fn cuda_code(machine: &Symptoms<'_>) -> Option<i64> {
    machine.inventory.error.as_ref().filter(|error| !is_from_nvml(error))?.code
}

/// Beside a working CUDA, NVML's trouble explains only facts that are unknown.
fn nvml_code(machine: &Symptoms<'_>) -> Option<i64> {
    if machine.has_devices() && !machine.undecided {
        return None;
    }
    let pasted = machine.inventory.error.as_ref().filter(|error| is_from_nvml(error));
    pasted.or_else(|| nvml(machine)?.error.as_ref())?.code
}

fn managed_gpus<'a>(machine: &Symptoms<'a>) -> &'a [ManagedGpu] {
    nvml(machine).map_or(&[], |nvml| &nvml.gpus)
}

fn no_library(machine: &Symptoms<'_>) -> Vec<Problem> {
    let gpus = machine.gpus_of("nvidia");
    let hosts_driver = gpus.iter().flatten().any(|gpu| gpu.driver.as_deref() == Some("nvidia"))
        || module_version(machine).is_some();
    let lead = "The CUDA driver's library cannot be loaded";
    if machine.in_container() && hosts_driver {
        return vec![Problem::failure(
            cause::CONTAINER_WITHOUT_GPU,
            format!("{lead} in this container, although the host has an NVIDIA GPU."),
        )];
    }
    let mut causes = vec![Problem::diagnosed(cause::NO_DRIVER, format!("{lead}."), install_hint(machine))];
    if machine.in_container() && gpus.is_none() {
        causes.push(Problem::failure(
            cause::CONTAINER_WITHOUT_GPU,
            "This is a container, probably started without the host's GPU.",
        ));
    }
    causes
}

fn install_hint(machine: &Symptoms<'_>) -> Fix {
    let install =
        || DriverStep::new(DriverAction::Install, DriverOwner::Vendor("nvidia"), "the NVIDIA driver");
    if machine.snapshot.gpus_on_bus().is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "nvidia")) {
        "CUDA needs an NVIDIA GPU and its driver. In a virtual machine, attach one first.".into()
    } else if machine.in_wsl() {
        "Install the NVIDIA driver on Windows, not inside WSL, then run `wsl --shutdown`.".into()
    } else if machine.on_windows() {
        "Install the driver from nvidia.com/drivers, then restart.".into()
    } else if machine.in_container() && machine.gpus_of("nvidia").is_some() {
        install().with_ending(" on the host, not in this container, and reboot it.").into()
    } else if module_version(machine).is_some() {
        "The kernel module is running, so add the driver's libraries: install them (Ubuntu: `libnvidia-compute-*`; \
         Debian: `libcuda1`), or put their folder on `LD_LIBRARY_PATH`."
            .into()
    } else {
        install()
            .with_packaging(
                " (Ubuntu: `sudo ubuntu-drivers install`; Debian: `sudo apt install nvidia-driver`)",
            )
            .with_ending(", then reboot.")
            .into()
    }
}

/// The library that was loaded is not the one that goes with the kernel's driver.
fn wrong_library(machine: &Symptoms<'_>) -> Option<Problem> {
    let (code, path) = (cuda_code(machine), machine.library_path());
    let library = path.unwrap_or("the library that was loaded");
    if code == Some(34) || (!machine.has_devices() && library.contains("/stubs/")) {
        let message = format!(
            "The CUDA library in use, {}, is the toolkit's link-time stub.",
            path.unwrap_or("libcuda")
        );
        return Some(Problem::failure(causes::DRIVER_STUB, message));
    }
    if machine.in_wsl()
        && !machine.has_devices()
        && path.is_some_and(|path| !path.starts_with("/usr/lib/wsl/"))
        && code.is_none_or(|code| code != 804)
    {
        // A container under WSL gets the right library at a Linux path.
        let verb = if machine.in_container() { "probably hides" } else { "hides" };
        return Some(Problem::failure(
            causes::WSL_DRIVER_SHADOWED,
            format!("{library} {verb} the library that WSL provides in /usr/lib/wsl."),
        ));
    }
    let nvml = nvml(machine);
    let libraries =
        [machine.inventory.evidence.library.as_ref(), nvml.and_then(|nvml| nvml.library.as_ref())];
    let module = module_version(machine);
    let differing = libraries.into_iter().flatten().find_map(|library| {
        let (own, module) = library.version.as_deref().zip(module).filter(|(own, module)| own != module)?;
        Some(format!(": {} is {own}, and the kernel module is {module}", library.path))
    });
    let versions = differing.as_deref().unwrap_or("");
    let in_compat = library.contains("/compat");
    // The compatibility package has no NVML, so a mismatch there is the system's own.
    if code == Some(804) && (in_compat || nvml_code(machine) != Some(18)) {
        Some(Problem::failure(
            causes::COMPAT_LIBRARY,
            format!("This GPU does not allow a CUDA library newer than the kernel module{versions}."),
        ))
    } else if code == Some(803) && in_compat {
        let folder = library.rsplit_once('/').map_or(library, |(folder, _)| folder);
        let message = format!("A forward-compatibility library is found before the host's driver{versions}.");
        Some(Problem::diagnosed(
            causes::DRIVER_MISMATCH,
            message,
            format!("Take {folder} out of `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`, then run `ldconfig`."),
        ))
    } else if code == Some(803) || nvml_code(machine) == Some(18) {
        let message = format!("The driver's libraries do not match its kernel module{versions}.");
        Some(Problem::diagnosed(causes::DRIVER_MISMATCH, message, mismatch_hint(machine, code)))
    } else {
        None
    }
}

/// A container gets the host's libraries, which match the module, unless others come before them.
fn mismatch_hint(machine: &Symptoms<'_>, code: Option<i64>) -> Fix {
    let remove = "take the image's `compat` folder and any other copy of the driver's libraries out of `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`, then run `ldconfig`";
    let may_be_container = code == Some(803) && machine.container().is_none();
    if machine.in_container() {
        format!(
            "In this container, {remove}. If `nvidia-smi` fails on the host too, the fault is the host's."
        )
        .into()
    } else if may_be_container && !machine.on_windows() {
        format!("In a container, {remove}. Otherwise reboot, to load the new kernel module.").into()
    } else {
        causes::DRIVER_MISMATCH.usual_fix()
    }
}

fn by_code(machine: &Symptoms<'_>) -> Option<Problem> {
    let fabric_down =
        || !machine.has_devices() && managed_gpus(machine).iter().any(|gpu| gpu.fabric_ready == Some(false));
    // NVML gives the same error for a GPU that has fallen off the bus.
    let may_have_lost_access =
        machine.container() != Some(false) && nvml(machine).is_none_or(|nvml| nvml.unlisted.is_empty());
    let (kind, message) = match (cuda_code(machine), nvml_code(machine)) {
        (Some(802), _) if fabric_down() => (
            causes::FABRIC_NOT_READY,
            "CUDA says that the system is not ready, and NVML that the NVSwitch fabric has not started.",
        ),
        (Some(802), _) => (
            causes::FABRIC_NOT_READY,
            "CUDA says that the system is not ready, probably because Fabric Manager is not running.",
        ),
        (Some(35), _) => (
            causes::DRIVER_TOO_OLD,
            "The CUDA runtime found no driver as new as itself; the driver is probably too old, or missing.",
        ),
        (Some(102), _) => (causes::GPU_UNLICENSED, "CUDA says that the virtual GPU has no licence."),
        (Some(209), _) => (cause::NO_KERNEL_IMAGE, "CUDA found no code for this GPU in the program."),
        (Some(222), _) => {
            (causes::PTX_TOO_NEW, "The driver cannot compile the program's PTX, which a newer toolkit made.")
        }
        (_, Some(4)) => (cause::NO_PERMISSION, "NVML says that this user may not use the GPU."),
        (_, Some(999)) if may_have_lost_access => (
            cause::DEVICE_ACCESS_REVOKED,
            "NVML fails with an unknown error, probably because a container has lost its right to the GPU.",
        ),
        (_, Some(12)) if !machine.has_devices() => {
            return Some(Problem::diagnosed(
                cause::NO_DRIVER,
                "The driver's NVML library cannot be found.",
                install_hint(machine),
            ));
        }
        (Some(999), _) => return no_kernel_driver(machine).or_else(|| uvm(machine)),
        _ => return None,
    };
    Some(Problem::failure(kind, message))
}

/// Neither Windows nor WSL has the module or its node.
fn uvm(machine: &Symptoms<'_>) -> Option<Problem> {
    if machine.in_wsl() || machine.on_windows() {
        return None;
    }
    let create = "Run `nvidia-modprobe -c 0 -u` as root on the host. A container needs `--device /dev/nvidia-uvm` too.";
    let unloaded = machine
        .system
        .kernel_modules
        .as_ref()
        .is_some_and(|modules| !modules.iter().any(|name| name == "nvidia_uvm"));
    Some(match machine.node("/dev/nvidia-uvm") {
        None if machine.system.device_nodes.is_some() => {
            let module = if unloaded { ", and the nvidia_uvm module is not loaded" } else { "" };
            Problem::diagnosed(
                causes::UVM_UNAVAILABLE,
                format!("CUDA fails with error 999, probably because /dev/nvidia-uvm is missing{module}."),
                create,
            )
        }
        Some(node) if node.errno.is_some() => Problem::failure(
            causes::UVM_UNAVAILABLE,
            "CUDA fails with error 999, and /dev/nvidia-uvm does not open.",
        ),
        _ => Problem::failure(
            causes::UVM_UNAVAILABLE,
            "CUDA fails with error 999, probably because nvidia_uvm is stuck, as happens after a suspend.",
        ),
    })
}

/// libcuda is installed, but its kernel module is not running.
fn no_kernel_driver(machine: &Symptoms<'_>) -> Option<Problem> {
    // NVML seeing GPUs settles that the kernel's side works.
    if !managed_gpus(machine).is_empty() {
        return None;
    }
    let gpus = machine.gpus_of("nvidia");
    let unbound = gpus.iter().flatten().find(|gpu| gpu.driver.as_deref() != Some("nvidia"));
    let all_unbound = gpus.iter().flatten().all(|gpu| gpu.driver.as_deref() != Some("nvidia"));
    let load = if machine.in_wsl() || machine.on_windows() {
        install_hint(machine)
    } else {
        let reinstall = DriverStep::new(DriverAction::Reinstall, DriverOwner::Backend, "the driver")
            .with_lead("If that fails, ")
            .with_packaging(" for this kernel; Secure Boot needs the module signed");
        Fix::from(ShellCommand::new(["sudo", "modprobe", "nvidia"])).then(reinstall)
    };
    if let Some(gpu) = unbound.filter(|_| all_unbound) {
        return Some(match &gpu.driver {
            Some(other) => {
                let message =
                    format!("The GPU at {} is bound to the kernel driver {other}, not nvidia.", gpu.address);
                Problem::diagnosed(
                    cause::NO_DRIVER,
                    message,
                    format!("Blacklist {other} in `/etc/modprobe.d`, rebuild the initramfs and reboot."),
                )
            }
            None => Problem::diagnosed(
                cause::NO_DRIVER,
                format!("No kernel driver is bound to the GPU at {}.", gpu.address),
                load,
            ),
        });
    }
    let host_has_gpu = gpus.as_ref().is_some_and(|gpus| !gpus.is_empty());
    if nvml_code(machine) == Some(9) && !(host_has_gpu && machine.in_container()) {
        Some(Problem::diagnosed(
            cause::NO_DRIVER,
            "NVML says that the NVIDIA kernel module is not loaded.",
            load,
        ))
    } else if host_has_gpu
        && machine.in_container()
        && machine.system.device_nodes.is_some()
        && machine.node("/dev/nvidiactl").is_none()
    {
        Some(Problem::failure(
            cause::CONTAINER_WITHOUT_GPU,
            "The host has an NVIDIA GPU, but this container has no /dev/nvidiactl.",
        ))
    } else if gpus.is_some()
        && !host_has_gpu
        && cuda_code(machine) == Some(100)
        && machine.variable("CUDA_VISIBLE_DEVICES").is_none()
    {
        Some(Problem::failure(cause::NO_GPU, "CUDA finds no device, and the PCI bus has no NVIDIA GPU."))
    } else {
        None
    }
}

fn hidden(machine: &Symptoms<'_>) -> Option<Problem> {
    // Any other error would have come whatever the variable says.
    if machine.inventory.status != Status::Ok && !matches!(cuda_code(machine), Some(100 | 101)) {
        return None;
    }
    let offered = |gpu: &ManagedGpu| match sees_several_instances(machine) {
        Some(true) => gpu.mig_instances.unwrap_or(1).max(1) as usize,
        _ => 1,
    };
    let present = [
        managed_gpus(machine).iter().map(offered).sum(),
        machine.gpus_of("nvidia").map_or(0, |gpus| gpus.len()),
    ]
    .into_iter()
    .find(|count| *count > 0);
    machine.hidden_by("CUDA_VISIBLE_DEVICES", machine.inventory.devices().count(), present)
}

fn sees_several_instances(machine: &Symptoms<'_>) -> Option<bool> {
    mig::sees_several(&machine.inventory.platforms.first()?.facts)
}

fn hidden_by_mig(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = managed_gpus(machine);
    let instances: usize = gpus.iter().filter_map(|gpu| gpu.mig_instances).map(|count| count as usize).sum();
    let whole = gpus.iter().filter(|gpu| gpu.mig_instances.is_none()).count();
    let visible = machine.inventory.devices().count();
    let asked_for = machine.variable("CUDA_VISIBLE_DEVICES").map(|list| list.split(',').count());
    if instances == 0 || visible == 0 || asked_for.is_some_and(|count| count <= visible) {
        return None;
    }
    let is_instance = |device: &&Device| {
        device.facts.flag("mig") == Some(true)
            || device.facts.text("uuid").is_some_and(|id| id.starts_with("MIG-"))
    };
    let seen = machine.inventory.devices().filter(is_instance).count();
    let has = counted(instances, "MIG instance");
    let choose = "Set CUDA_VISIBLE_DEVICES to the UUID that `nvidia-smi -L` gives for the one to use.";
    let (message, for_more) = match sees_several_instances(machine) {
        Some(true) if (1..instances).contains(&seen) => (
            format!(
                "A process sees {seen} of {has}: one compute instance of each GPU instance, and 64 at most."
            ),
            "For more devices, make more GPU instances.",
        ),
        Some(false) | None if visible == 1 && instances + whole > 1 => {
            let beside =
                if whole > 0 { format!(" and {}", counted(whole, "whole GPU")) } else { String::new() };
            (
                format!(
                    "The machine has {has}{beside}, and before driver 570 a process sees only one instance."
                ),
                "For several at once, use driver 570 or later, or leave MIG mode.",
            )
        }
        _ => return None,
    };
    Some(Problem::diagnosed(cause::DEVICES_HIDDEN, message, format!("{choose} {for_more}")))
}

fn empty_mig(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpu = managed_gpus(machine).iter().find(|gpu| gpu.mig_instances == Some(0))?;
    let name = gpu.name.as_deref().unwrap_or("A GPU");
    Some(Problem::failure(
        causes::MIG_NO_INSTANCES,
        format!("{name} is in MIG mode with no instances, so CUDA cannot use it."),
    ))
}
