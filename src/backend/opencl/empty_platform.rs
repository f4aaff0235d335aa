//! Finds out why an OpenCL driver loads, but lists no device.

use super::causes;
use crate::model::{CauseKind, DriverAction, DriverOwner, DriverStep, Fix, Problem, Symptoms, cause};
use crate::text::ShellCommand;

/// The problem that AMD's platform lists nothing. `ending` completes the sentence with the reason.
fn amd_is_empty(kind: &'static CauseKind, ending: &str) -> Problem {
    Problem::failure(kind, format!("AMD's OpenCL platform has no devices{ending}"))
        .with_plain_message(format!("AMD's OpenCL driver has no devices{ending}"))
}

/// Names the platforms that certainly have no device.
fn empty_platforms<'a>(machine: &Symptoms<'a>) -> impl Iterator<Item = &'a str> {
    let platforms = machine.inventory.platforms.iter();
    platforms
        .filter(|platform| platform.complete && platform.devices.is_empty())
        .filter_map(|platform| platform.facts.text("name"))
}

fn is_empty(machine: &Symptoms<'_>, platform_name: &str) -> bool {
    empty_platforms(machine).any(|name| name == platform_name)
}

/// Explains why AMD's platform is empty, if it is. Call it only after ruling out variables that hide devices, and
/// device nodes that the user may not open.
pub(super) fn explain_amd(machine: &Symptoms<'_>) -> Option<Problem> {
    if !is_empty(machine, "AMD Accelerated Parallel Processing") {
        return None;
    }
    if machine.snapshot.gpus_on_bus().is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "amd")) {
        let problem = amd_is_empty(cause::NO_GPU, ", and the PCI bus has no AMD GPU.");
        return Some(
            problem
                .with_plain_message("AMD's OpenCL driver has no devices, and this computer has no AMD GPU."),
        );
    }
    Some(find_gpu_without_amdgpu(machine).unwrap_or_else(|| explain_by_kfd(machine)))
}

/// Reports it if the machine has AMD GPUs, and the amdgpu module drives none of them.
fn find_gpu_without_amdgpu(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = machine.gpus_of("amd")?;
    if gpus.iter().any(|gpu| gpu.driver.as_deref() == Some("amdgpu")) {
        return None;
    }
    let gpu = gpus.first()?;
    let bound_to = match &gpu.driver {
        Some(driver) => format!("the kernel driver {driver}"),
        None => "no kernel driver".to_owned(),
    };
    Some(
        amd_is_empty(
            cause::NO_DRIVER,
            &format!(": the GPU at {} has {bound_to}, and needs amdgpu.", gpu.address),
        )
        .with_fix(
            Fix::run(
                ShellCommand::new(["sudo", "modprobe", "amdgpu"]),
                ", and look for its lines in `dmesg`",
            )
            .then("For a GPU that is too old for it, use Mesa's OpenCL."),
        )
        .about_gpu(&gpu.address),
    )
}

/// Explains an empty AMD platform by the state of `/dev/kfd`, through which AMD's driver reaches its GPUs on Linux.
fn explain_by_kfd(machine: &Symptoms<'_>) -> Problem {
    let are_nodes_known = machine.system.device_nodes.is_some() && !machine.in_wsl();
    let (reason, fix): (&str, Fix) = match machine.node("/dev/kfd") {
        None if are_nodes_known && machine.in_container() => {
            return amd_is_empty(cause::CONTAINER_WITHOUT_GPU, ", and this container has no /dev/kfd.")
                .with_fix("Start the container with `--device /dev/kfd --device /dev/dri`.");
        }
        None if are_nodes_known => {
            ("/dev/kfd is missing", "Look for the lines of amdgpu and kfd in `dmesg`.".into())
        }
        None if machine.on_windows() => {
            let install = DriverStep::new(
                DriverAction::Install,
                DriverOwner::Vendor("amd"),
                "AMD's driver for this GPU",
            );
            ("this driver does not support the GPU", install.with_ending(", then restart.").into())
        }
        None => (
            "this user may not open /dev/kfd, or this ROCm release does not support the GPU",
            "Run `rocminfo`. If it is denied, run `sudo usermod -aG render,video $USER` and log in again. \
             If it lists no GPU, use a ROCm release that supports yours, or Mesa's rusticl."
                .into(),
        ),
        Some(node) if node.errno.is_some() => {
            ("/dev/kfd does not open", "Look for the lines of kfd in `dmesg`.".into())
        }
        Some(_) => (
            "this ROCm release does not support the GPU",
            "Use a ROCm release that supports it, or Mesa's rusticl with `RUSTICL_ENABLE=radeonsi`.".into(),
        ),
    };
    amd_is_empty(causes::PLATFORM_EMPTY, &format!(", probably because {reason}.")).with_fix(fix)
}

/// Explains why the platform of PoCL, a driver for CPUs, is empty, if it is.
pub(super) fn explain_pocl(machine: &Symptoms<'_>) -> Option<Problem> {
    if !is_empty(machine, "Portable Computing Language") {
        return None;
    }
    let (visible, present) = (0, None);
    machine.hidden_by("POCL_DEVICES", visible, present).or_else(|| {
        let message = "PoCL has no devices, probably because it cannot create its cache folder.";
        Some(Problem::failure(causes::CACHE_UNWRITABLE, message))
    })
}

/// Explains why the platform of Mesa's rusticl is empty, if it is. It lists only what `RUSTICL_ENABLE` names.
pub(super) fn explain_rusticl(machine: &Symptoms<'_>) -> Option<Problem> {
    if !is_empty(machine, "rusticl") {
        return None;
    }
    let reason = match machine.variable("RUSTICL_ENABLE") {
        Some(value) => format!("so RUSTICL_ENABLE (`{value}`) probably names no driver of this machine"),
        None if machine.snapshot.evidence.is_none() => {
            "probably because RUSTICL_ENABLE is not set".to_owned()
        }
        None => "and RUSTICL_ENABLE is not set".to_owned(),
    };
    let message = format!("The rusticl platform has no devices, {reason}.");
    let mut gpus = machine.system.pci_gpus.iter().flatten();
    let mesa_driver = gpus.find_map(|gpu| mesa_driver_for(gpu.driver.as_deref()?));
    let advice = mesa_driver.map(|driver| format!("Set `RUSTICL_ENABLE={driver}` where the program runs."));
    let plain_message = format!("The rusticl driver has no devices, {reason}.");
    Some(
        Problem::failure(causes::RUSTICL_DISABLED, message)
            .with_plain_message(plain_message)
            .with_optional_fix(advice),
    )
}

/// Names the driver of Mesa that works on top of a driver in the kernel.
fn mesa_driver_for(kernel_driver: &str) -> Option<&'static str> {
    match kernel_driver {
        "amdgpu" => Some("radeonsi"),
        "i915" | "xe" => Some("iris"),
        "nouveau" => Some("nouveau"),
        _ => None,
    }
}

/// Reports an empty platform of any driver, if OpenCL has no device at all. Beside a platform with devices an empty
/// one is usual, because drivers come in bundles.
pub(super) fn report_any(machine: &Symptoms<'_>) -> Option<Problem> {
    let name = empty_platforms(machine).next().filter(|_| !machine.has_devices())?;
    Some(
        Problem::failure(causes::PLATFORM_EMPTY, format!("The OpenCL platform {name} lists no devices."))
            .with_plain_message(format!("The OpenCL driver {name} lists no devices.")),
    )
}
