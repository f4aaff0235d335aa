//! Explains why CUDA fails or sees too few devices, from the error codes and the evidence in a snapshot.

use super::evidence::{KernelEvidence, ManagedGpu, NvmlEvidence};
use super::{causes, mig};
use crate::model::{
    DriverAction, DriverError, DriverOwner, DriverStep, Fix, PciGpu, Problem, Status, Symptoms, cause,
};
use crate::text::ShellCommand;

/// CUDA's error codes, from `cuda.h`. Code 35 is the runtime's, from `driver_types.h`.
mod cuda_error {
    pub const STUB_LIBRARY: i64 = 34;
    pub const INSUFFICIENT_DRIVER: i64 = 35;
    pub const NO_DEVICE: i64 = 100;
    pub const INVALID_DEVICE: i64 = 101;
    pub const DEVICE_NOT_LICENSED: i64 = 102;
    pub const NO_BINARY_FOR_GPU: i64 = 209;
    pub const UNSUPPORTED_PTX_VERSION: i64 = 222;
    pub const SYSTEM_NOT_READY: i64 = 802;
    pub const SYSTEM_DRIVER_MISMATCH: i64 = 803;
    pub const COMPAT_NOT_SUPPORTED_ON_DEVICE: i64 = 804;
    pub const UNKNOWN: i64 = 999;
}

/// NVML's error codes, from `nvml.h`.
mod nvml_error {
    pub const NO_PERMISSION: i64 = 4;
    pub const DRIVER_NOT_LOADED: i64 = 9;
    pub const LIBRARY_NOT_FOUND: i64 = 12;
    pub const LIB_RM_VERSION_MISMATCH: i64 = 18;
    pub const UNKNOWN: i64 = 999;
}

/// Lists the likely causes of CUDA's trouble on a machine, the most important first.
///
/// Where the driver is missing, the list ends by saying whether the PCI bus has an NVIDIA GPU at all.
pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    let mut problems = driver_problems(machine);
    let no_driver = problems.iter().find(|problem| problem.is_caused_by(cause::NO_DRIVER));
    problems
        .extend(no_driver.and_then(|no_driver| machine.explain_missing_driver(Some("nvidia"), no_driver)));
    problems
}

fn driver_problems(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some(fault) = machine.fault() {
        return vec![fault];
    }
    if machine.inventory.status == Status::Absent {
        return missing_library(machine);
    }
    if let Some(problem) = wrong_library(machine) {
        return vec![problem];
    }
    let mut failure = machine.locked_node("/dev/nvidia").or_else(|| explain_error_code(machine));
    if failure.is_none() && !machine.has_devices() {
        failure = unreachable_kernel_driver(machine);
    }
    let hidden = mig::hidden_instances(machine).or_else(|| hidden_by_variable(machine));
    let unlisted = NvmlEvidence::of(machine.inventory)
        .and_then(NvmlEvidence::describe_unlisted)
        .map(|message| Problem::failure(causes::GPU_MISSING, message));
    [failure, hidden, unlisted, mig::gpu_without_instances(machine)].into_iter().flatten().collect()
}

fn kernel_module_version<'a>(machine: &Symptoms<'a>) -> Option<&'a str> {
    machine.system.specific.get::<KernelEvidence>()?.kernel_module_version.as_deref()
}

fn is_from_nvml(error: &DriverError) -> bool {
    error.call.as_deref().is_some_and(|call| call.starts_with("nvml"))
}

/// Returns the code with which CUDA failed. A pasted `nvidia-smi` report has NVML's error in its place.
fn cuda_code(machine: &Symptoms<'_>) -> Option<i64> {
    machine.inventory.error.as_ref().filter(|error| !is_from_nvml(error))?.code
}

/// Returns the code with which NVML failed. Where CUDA lists devices, that failure can explain only why facts are
/// unknown, so the code is returned only if the verdict is unknown.
fn nvml_code(machine: &Symptoms<'_>) -> Option<i64> {
    if machine.has_devices() && !machine.undecided {
        return None;
    }
    let pasted = machine.inventory.error.as_ref().filter(|error| is_from_nvml(error));
    pasted.or_else(|| NvmlEvidence::of(machine.inventory)?.error.as_ref())?.code
}

fn is_bound_to_nvidia(gpu: &PciGpu) -> bool {
    gpu.driver.as_deref() == Some("nvidia")
}

/// Explains why the driver's library cannot be loaded at all.
fn missing_library(machine: &Symptoms<'_>) -> Vec<Problem> {
    let gpus = machine.gpus_of("nvidia");
    let host_has_driver =
        gpus.iter().flatten().any(|gpu| is_bound_to_nvidia(gpu)) || kernel_module_version(machine).is_some();
    let lead = "The CUDA driver's library cannot be loaded";
    if machine.in_container() && host_has_driver {
        return vec![Problem::failure(
            cause::CONTAINER_WITHOUT_GPU,
            format!("{lead} in this container, although the host has an NVIDIA GPU."),
        )];
    }
    let mut problems = vec![Problem::diagnosed(cause::NO_DRIVER, format!("{lead}."), install_fix(machine))];
    if machine.in_container() && gpus.is_none() {
        problems.push(Problem::failure(
            cause::CONTAINER_WITHOUT_GPU,
            "This is a container, probably started without the host's GPU.",
        ));
    }
    problems
}

/// Says how this machine gets the driver that it lacks.
fn install_fix(machine: &Symptoms<'_>) -> Fix {
    let install = |name| DriverStep::new(DriverAction::Install, DriverOwner::Vendor("nvidia"), name);
    if machine.snapshot.gpus_on_bus().is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "nvidia")) {
        "CUDA needs an NVIDIA GPU and its driver. In a virtual machine, attach one first.".into()
    } else if machine.in_wsl() {
        let step = install("the NVIDIA driver")
            .with_ending(" on Windows, not inside WSL, then run `wsl --shutdown`.");
        DriverStep { covers_wsl: true, ..step }.into()
    } else if machine.on_windows() {
        install("the driver").with_packaging(" from nvidia.com/drivers").with_ending(", then restart.").into()
    } else if machine.in_container() && machine.gpus_of("nvidia").is_some() {
        install("the NVIDIA driver").with_ending(" on the host, not in this container, and reboot it.").into()
    } else if kernel_module_version(machine).is_some() {
        "The kernel module is running, so add the driver's libraries: install them (Ubuntu: `libnvidia-compute-*`; \
         Debian: `libcuda1`), or put their folder on `LD_LIBRARY_PATH`."
            .into()
    } else {
        install("the NVIDIA driver")
            .with_packaging(
                " (Ubuntu: `sudo ubuntu-drivers install`; Debian: `sudo apt install nvidia-driver`)",
            )
            .with_ending(", then reboot.")
            .into()
    }
}

/// Finds out whether the library that was loaded is not the one that goes with the kernel's driver.
fn wrong_library(machine: &Symptoms<'_>) -> Option<Problem> {
    stub_library(machine).or_else(|| shadowed_wsl_library(machine)).or_else(|| mismatched_library(machine))
}

fn stub_library(machine: &Symptoms<'_>) -> Option<Problem> {
    let library = machine.library_path().unwrap_or("libcuda");
    let is_stub = cuda_code(machine) == Some(cuda_error::STUB_LIBRARY)
        || (!machine.has_devices() && library.contains("/stubs/"));
    is_stub.then(|| {
        let message = format!("The CUDA library in use, {library}, is the toolkit's link-time stub.");
        Problem::failure(causes::DRIVER_STUB, message)
    })
}

/// Finds a Linux driver's library that is loaded in place of the one that Windows provides to WSL.
fn shadowed_wsl_library(machine: &Symptoms<'_>) -> Option<Problem> {
    let library = machine.library_path().filter(|path| !path.starts_with("/usr/lib/wsl/"))?;
    let is_compat_error = cuda_code(machine) == Some(cuda_error::COMPAT_NOT_SUPPORTED_ON_DEVICE);
    if !machine.in_wsl() || machine.has_devices() || is_compat_error {
        return None;
    }
    // A container under WSL gets the right library at a Linux path.
    let verb = if machine.in_container() { "probably hides" } else { "hides" };
    let message = format!("{library} {verb} the library that WSL provides in /usr/lib/wsl.");
    Some(Problem::failure(causes::WSL_DRIVER_SHADOWED, message))
}

/// Finds a library of another version than the kernel module, such as that of a forward-compatibility package.
fn mismatched_library(machine: &Symptoms<'_>) -> Option<Problem> {
    let code = cuda_code(machine);
    let cuda_mismatches = code == Some(cuda_error::SYSTEM_DRIVER_MISMATCH);
    let nvml_mismatches = nvml_code(machine) == Some(nvml_error::LIB_RM_VERSION_MISMATCH);
    let compat_library = machine.library_path().filter(|path| path.contains("/compat"));
    let versions = differing_versions(machine).unwrap_or_default();
    // The compatibility package has no NVML, so a mismatch there is the system's own.
    if code == Some(cuda_error::COMPAT_NOT_SUPPORTED_ON_DEVICE)
        && (compat_library.is_some() || !nvml_mismatches)
    {
        let message =
            format!("This GPU does not allow a CUDA library newer than the kernel module{versions}.");
        Some(Problem::failure(causes::COMPAT_LIBRARY, message))
    } else if cuda_mismatches && let Some(library) = compat_library {
        let folder = library.rsplit_once('/').map_or(library, |(folder, _)| folder);
        Some(Problem::diagnosed(
            causes::DRIVER_MISMATCH,
            format!("A forward-compatibility library is found before the host's driver{versions}."),
            format!("Take {folder} out of `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`, then run `ldconfig`."),
        ))
    } else if cuda_mismatches || nvml_mismatches {
        let message = format!("The driver's libraries do not match its kernel module{versions}.");
        Some(Problem::diagnosed(causes::DRIVER_MISMATCH, message, mismatch_fix(machine)))
    } else {
        None
    }
}

/// Names the first library whose version is not the kernel module's, in a clause that starts with a colon.
fn differing_versions(machine: &Symptoms<'_>) -> Option<String> {
    let module_version = kernel_module_version(machine)?;
    let nvml_library = NvmlEvidence::of(machine.inventory).and_then(|nvml| nvml.library.as_ref());
    [machine.inventory.evidence.library.as_ref(), nvml_library].into_iter().flatten().find_map(|library| {
        let version = library.version.as_deref().filter(|version| *version != module_version)?;
        Some(format!(": {} is {version}, and the kernel module is {module_version}", library.path))
    })
}

/// Says how to get libraries that match the kernel module. A container gets the host's, which do match, unless
/// others come before them.
fn mismatch_fix(machine: &Symptoms<'_>) -> Fix {
    let remove = "take the image's `compat` folder and any other copy of the driver's libraries out of \
                  `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`, then run `ldconfig`";
    let may_be_container =
        cuda_code(machine) == Some(cuda_error::SYSTEM_DRIVER_MISMATCH) && machine.container().is_none();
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

/// Names the cause that CUDA's error code, or else NVML's, points to.
fn explain_error_code(machine: &Symptoms<'_>) -> Option<Problem> {
    let is_fabric_down = !machine.has_devices()
        && ManagedGpu::all_of(machine.inventory).iter().any(|gpu| gpu.fabric_ready == Some(false));
    // NVML gives its unknown error both when a container has lost access and when a GPU has fallen off the bus, so
    // do not blame the container if a GPU is known to be missing.
    let may_have_lost_access = machine.container() != Some(false)
        && NvmlEvidence::of(machine.inventory).is_none_or(|nvml| nvml.unlisted.is_empty());
    let (kind, message) = match (cuda_code(machine), nvml_code(machine)) {
        (Some(cuda_error::SYSTEM_NOT_READY), _) if is_fabric_down => (
            causes::FABRIC_NOT_READY,
            "CUDA says that the system is not ready, and NVML that the NVSwitch fabric has not started.",
        ),
        (Some(cuda_error::SYSTEM_NOT_READY), _) => (
            causes::FABRIC_NOT_READY,
            "CUDA says that the system is not ready, probably because Fabric Manager is not running.",
        ),
        (Some(cuda_error::INSUFFICIENT_DRIVER), _) => (
            causes::DRIVER_TOO_OLD,
            "The CUDA runtime found no driver as new as itself; the driver is probably too old, or missing.",
        ),
        (Some(cuda_error::DEVICE_NOT_LICENSED), _) => {
            (causes::GPU_UNLICENSED, "CUDA says that the virtual GPU has no licence.")
        }
        (Some(cuda_error::NO_BINARY_FOR_GPU), _) => {
            (cause::NO_KERNEL_IMAGE, "CUDA found no code for this GPU in the program.")
        }
        (Some(cuda_error::UNSUPPORTED_PTX_VERSION), _) => {
            (causes::PTX_TOO_NEW, "The driver cannot compile the program's PTX, which a newer toolkit made.")
        }
        (_, Some(nvml_error::NO_PERMISSION)) => {
            (cause::NO_PERMISSION, "NVML says that this user may not use the GPU.")
        }
        (_, Some(nvml_error::UNKNOWN)) if may_have_lost_access => (
            cause::DEVICE_ACCESS_REVOKED,
            "NVML fails with an unknown error, probably because a container has lost its right to the GPU.",
        ),
        (_, Some(nvml_error::LIBRARY_NOT_FOUND)) if !machine.has_devices() => {
            let message = "The driver's NVML library cannot be found.";
            return Some(Problem::diagnosed(cause::NO_DRIVER, message, install_fix(machine)));
        }
        (Some(cuda_error::UNKNOWN), _) => {
            return unreachable_kernel_driver(machine).or_else(|| unavailable_unified_memory(machine));
        }
        _ => return None,
    };
    Some(Problem::failure(kind, message))
}

/// Blames error 999 on `nvidia_uvm`, the kernel module for unified memory. Neither Windows nor WSL has that
/// module or its node.
fn unavailable_unified_memory(machine: &Symptoms<'_>) -> Option<Problem> {
    if machine.in_wsl() || machine.on_windows() {
        return None;
    }
    let modules = machine.system.kernel_modules.as_ref();
    let is_unloaded = modules.is_some_and(|modules| !modules.iter().any(|name| name == "nvidia_uvm"));
    Some(match machine.node("/dev/nvidia-uvm") {
        None if machine.system.device_nodes.is_some() => {
            let module = if is_unloaded { ", and the nvidia_uvm module is not loaded" } else { "" };
            Problem::diagnosed(
                causes::UVM_UNAVAILABLE,
                format!("CUDA fails with error 999, probably because /dev/nvidia-uvm is missing{module}."),
                Fix::run(ShellCommand::new(["nvidia-modprobe", "-c", "0", "-u"]), " as root on the host")
                    .then("A container needs `--device /dev/nvidia-uvm` too."),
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

/// Explains why an installed libcuda reaches no GPU through NVIDIA's kernel module.
fn unreachable_kernel_driver(machine: &Symptoms<'_>) -> Option<Problem> {
    // If NVML sees GPUs, the kernel's side works.
    if !ManagedGpu::all_of(machine.inventory).is_empty() {
        return None;
    }
    let gpus = machine.gpus_of("nvidia");
    if let Some(gpus @ [first, ..]) = gpus.as_deref()
        && !gpus.iter().any(|gpu| is_bound_to_nvidia(gpu))
    {
        return Some(unbound_gpu(machine, first));
    }
    let host_has_gpu = gpus.as_ref().is_some_and(|gpus| !gpus.is_empty());
    let is_container_on_gpu_host = host_has_gpu && machine.in_container();
    if nvml_code(machine) == Some(nvml_error::DRIVER_NOT_LOADED) && !is_container_on_gpu_host {
        let message = "NVML says that the NVIDIA kernel module is not loaded.";
        Some(Problem::diagnosed(cause::NO_DRIVER, message, load_module_fix(machine)))
    } else if is_container_on_gpu_host
        && machine.system.device_nodes.is_some()
        && machine.node("/dev/nvidiactl").is_none()
    {
        let message = "The host has an NVIDIA GPU, but this container has no /dev/nvidiactl.";
        Some(Problem::failure(cause::CONTAINER_WITHOUT_GPU, message))
    } else if gpus.is_some()
        && !host_has_gpu
        && cuda_code(machine) == Some(cuda_error::NO_DEVICE)
        && machine.variable("CUDA_VISIBLE_DEVICES").is_none()
    {
        Some(
            Problem::failure(cause::NO_GPU, "CUDA finds no device, and the PCI bus has no NVIDIA GPU.")
                .with_plain_message("CUDA finds no device, and this computer has no NVIDIA GPU."),
        )
    } else {
        None
    }
}

/// Describes a GPU on the bus that is bound to another kernel driver than NVIDIA's, or to none.
fn unbound_gpu(machine: &Symptoms<'_>, gpu: &PciGpu) -> Problem {
    let address = &gpu.address;
    let problem = match &gpu.driver {
        Some(driver) => Problem::diagnosed(
            cause::NO_DRIVER,
            format!("The GPU at {address} is bound to the kernel driver {driver}, not nvidia."),
            format!("Blacklist {driver} in `/etc/modprobe.d`, rebuild the initramfs and reboot."),
        ),
        None => Problem::diagnosed(
            cause::NO_DRIVER,
            format!("No kernel driver is bound to the GPU at {address}."),
            load_module_fix(machine),
        ),
    };
    problem.about_gpu(address)
}

/// Says how to get the kernel module running. Windows and WSL have none to load.
fn load_module_fix(machine: &Symptoms<'_>) -> Fix {
    if machine.in_wsl() || machine.on_windows() {
        return install_fix(machine);
    }
    let reinstall = DriverStep::new(DriverAction::Reinstall, DriverOwner::Backend, "the driver")
        .with_lead("If that fails, ")
        .with_packaging(" for this kernel; Secure Boot needs the module signed");
    Fix::from(ShellCommand::new(["sudo", "modprobe", "nvidia"])).then(reinstall)
}

/// Finds out whether `CUDA_VISIBLE_DEVICES` hides devices that the machine has.
fn hidden_by_variable(machine: &Symptoms<'_>) -> Option<Problem> {
    // Any other error would have come whatever the variable says.
    let may_be_hidden = machine.inventory.status == Status::Ok
        || matches!(cuda_code(machine), Some(cuda_error::NO_DEVICE | cuda_error::INVALID_DEVICE));
    if !may_be_hidden {
        return None;
    }
    let by_nvml = mig::count_offered_devices(machine.inventory);
    let on_bus = machine.gpus_of("nvidia").map_or(0, |gpus| gpus.len());
    let present = [by_nvml, on_bus].into_iter().find(|count| *count > 0);
    machine.hidden_by("CUDA_VISIBLE_DEVICES", machine.inventory.devices().count(), present)
}
