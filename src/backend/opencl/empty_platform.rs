//! Why a driver loads and lists no device, where no variable and no node's mode explains it.

use super::causes;
use crate::model::{Problem, Symptoms, cause};

fn empty_platforms<'a>(machine: &Symptoms<'a>) -> impl Iterator<Item = &'a str> {
    let platforms = machine.inventory.platforms.iter();
    platforms.filter(|own| own.complete && own.devices.is_empty()).filter_map(|own| own.facts.text("name"))
}

/// On Linux, AMD's driver reaches its GPUs through the amdgpu module's `/dev/kfd`.
pub(super) fn of_amd(machine: &Symptoms<'_>) -> Option<Problem> {
    const LEAD: &str = "AMD's OpenCL platform has no devices";
    empty_platforms(machine).find(|name| *name == "AMD Accelerated Parallel Processing")?;
    let on_bus = machine.snapshot.gpus_on_bus();
    if on_bus.is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "amd")) {
        return Some(Problem::failure(cause::NO_GPU, format!("{LEAD}, and the PCI bus has no AMD GPU.")));
    }
    let gpus = machine.gpus_of("amd").unwrap_or_default();
    if let Some(gpu) = gpus.first().filter(|_| gpus.iter().all(|gpu| gpu.driver.as_deref() != Some("amdgpu")))
    {
        let bound = gpu
            .driver
            .as_ref()
            .map_or("no kernel driver".to_owned(), |own| format!("the kernel driver {own}"));
        return Some(Problem::diagnosed(
            cause::NO_DRIVER,
            format!("{LEAD}: the GPU at {} has {bound}, and needs amdgpu.", gpu.address),
            "Run `sudo modprobe amdgpu`, and look for its lines in `dmesg`. For a GPU that is too old for it, use Mesa's OpenCL.",
        ));
    }
    let looked = machine.system.device_nodes.is_some() && !machine.in_wsl();
    let (why, hint) = match machine.node("/dev/kfd") {
        None if looked && machine.in_container() => {
            return Some(Problem::diagnosed(
                cause::CONTAINER_WITHOUT_GPU,
                format!("{LEAD}, and this container has no /dev/kfd."),
                "Start the container with `--device /dev/kfd --device /dev/dri`.",
            ));
        }
        None if looked => ("/dev/kfd is missing", "Look for the lines of amdgpu and kfd in `dmesg`."),
        Some(node) if node.errno.is_some() => {
            ("/dev/kfd does not open", "Look for the lines of kfd in `dmesg`.")
        }
        None if !machine.on_windows() => (
            "this user may not open /dev/kfd, or this ROCm release does not support the GPU",
            "Run `rocminfo`. If it is denied, run `sudo usermod -aG render,video $USER` and log in again. If it lists no GPU, use a ROCm release that supports yours, or Mesa's rusticl.",
        ),
        None => ("this driver does not support the GPU", "Install AMD's driver for this GPU, then restart."),
        Some(_) => (
            "this ROCm release does not support the GPU",
            "Use a ROCm release that supports it, or Mesa's rusticl with `RUSTICL_ENABLE=radeonsi`.",
        ),
    };
    Some(Problem::diagnosed(causes::PLATFORM_EMPTY, format!("{LEAD}, probably because {why}."), hint))
}

/// Beside a platform with devices an empty one is usual: drivers come in bundles.
pub(super) fn of_any(machine: &Symptoms<'_>) -> Option<Problem> {
    let name = empty_platforms(machine).next().filter(|_| !machine.has_devices())?;
    Some(Problem::failure(causes::PLATFORM_EMPTY, format!("The OpenCL platform {name} lists no devices.")))
}
