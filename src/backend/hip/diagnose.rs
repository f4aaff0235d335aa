//! Why HIP fails or sees too few devices. Its error codes never say why, so this rests on what the kernel shows.

use super::evidence::{KernelEvidence, KfdGpu};
use super::launch::{FALLBACK, FIRST_FILTER, VARIABLE};
use super::{causes, overrides};
use crate::model::{PciGpu, Problem, Status, Symptoms, cause};
use crate::text::{ShellCommand, counted};

const KFD: &str = "/dev/kfd";
const PASS_DEVICES: &str = "Start the container with `--device /dev/kfd --device /dev/dri` (Docker, Podman), `--rocm` (Apptainer) or an `amd.com/gpu` limit (Kubernetes).";
pub(super) const LOAD_MODULE: &str = "Run `sudo modprobe amdgpu`. If that fails, see `dkms status` and `dmesg`; Secure Boot needs AMD's own module signed.";

pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some(fault) = machine.fault() {
        let suspect = || override_suspected(machine).or_else(|| integrated_suspected(machine));
        return [fault].into_iter().chain(suspect()).collect();
    }
    if machine.inventory.status == Status::Absent {
        let missing = no_runtime(machine);
        // It would stop a program that brings its own runtime too.
        let blocked = if machine.in_wsl() { Vec::new() } else { no_way_to_kernel(machine) };
        if let [first, ..] = &blocked[..]
            && [cause::CONTAINER_WITHOUT_GPU, cause::NO_PERMISSION]
                .iter()
                .any(|kind| first.is_caused_by(kind))
        {
            return blocked.into_iter().chain([missing]).collect();
        }
        let bus = machine.gpu_or_none(Some("amd"), &missing);
        return [missing].into_iter().chain(bus).collect();
    }
    if !machine.has_devices() {
        let blocked = if machine.in_wsl() { Vec::new() } else { no_way_to_kernel(machine) };
        if !blocked.is_empty() {
            return blocked;
        }
        if let Some(malformed) = malformed_override(machine) {
            return vec![malformed];
        }
    }
    let mut causes = Vec::from_iter(closed_render_node(machine));
    match hidden(machine) {
        Some(hidden) => causes.push(hidden),
        None => causes.extend(unlisted(machine)),
    }
    causes.extend(refused_by_kernel(machine));
    if causes.is_empty() && !machine.has_devices() {
        causes.extend(under_wsl(machine).or_else(|| no_gpu(machine)).or_else(|| on_windows(machine)));
    }
    causes
}

/// From sysfs, or from the tools in a pasted report that read it.
fn kernel<'a>(machine: &Symptoms<'a>) -> Option<&'a KernelEvidence> {
    machine.system.own.get().or(machine.inventory.evidence.own.get())
}

fn kfd_gpus<'a>(machine: &Symptoms<'a>) -> &'a [KfdGpu] {
    kernel(machine).and_then(|kernel| kernel.kfd_gpus.as_deref()).unwrap_or_default()
}

/// The runtime does not count a GPU whose render node it cannot open.
fn reachable<'a>(machine: &Symptoms<'a>) -> Vec<&'a KfdGpu> {
    let opens = |path: String| machine.node(&path).is_some_and(|node| node.errno.is_none());
    let has_looked = machine.system.device_nodes.is_some();
    let is_open = |gpu: &&KfdGpu| !gpu.is_withheld && (!has_looked || gpu.render_node().is_none_or(opens));
    kfd_gpus(machine).iter().filter(is_open).collect()
}

fn no_runtime(machine: &Symptoms<'_>) -> Problem {
    let hint = if machine
        .snapshot
        .gpus_on_bus()
        .is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "amd"))
    {
        "HIP needs an AMD GPU and ROCm. In a virtual machine, attach one first."
    } else if machine.on_windows() {
        "Install AMD's graphics driver (Adrenalin), which brings HIP's runtime, then restart."
    } else if machine.in_wsl() {
        "Install AMD's graphics driver on Windows, and ROCm for WSL in here."
    } else {
        "Install ROCm's HIP runtime (AMD's packages: `rocm-hip-runtime`; Debian and Ubuntu: `libamdhip64-*`). If a program brings its own, put that folder on `LD_LIBRARY_PATH`."
    };
    let driven =
        kfd_gpus(machine).first().map(|gpu| format!(", although the kernel drives {}", gpu.in_words()));
    Problem::diagnosed(
        cause::NO_DRIVER,
        format!("HIP's runtime cannot be loaded{}.", driven.unwrap_or_default()),
        hint,
    )
}

/// `/dev/kfd` is missing, or does not open.
fn no_way_to_kernel(machine: &Symptoms<'_>) -> Vec<Problem> {
    if machine.system.device_nodes.is_none() || machine.node(KFD).is_some() {
        return Vec::from_iter(machine.locked_node(KFD));
    }
    let on_bus = machine.gpus_of("amd");
    let is_driven = !kfd_gpus(machine).is_empty() || on_bus.iter().flatten().any(|gpu| has_amdgpu(gpu));
    let no_module = |message: String, hint: &str| {
        let missing = Problem::diagnosed(cause::NO_DRIVER, message, hint);
        let bus = machine.gpu_or_none(Some("amd"), &missing);
        [missing].into_iter().chain(bus).collect()
    };
    match on_bus.as_deref() {
        _ if is_driven && machine.in_container() => {
            let message = "The host has an AMD GPU, but this container has no /dev/kfd.";
            vec![Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES)]
        }
        _ if is_driven => {
            let message = "amdgpu has the GPU, but there is no /dev/kfd, through which HIP reaches it.";
            let hint = "Look for the lines of kfd in `dmesg`. The kernel needs `CONFIG_HSA_AMD`, and a sandbox has to pass the node on.";
            vec![
                refused_by_kernel(machine)
                    .unwrap_or_else(|| Problem::diagnosed(cause::NO_DRIVER, message, hint)),
            ]
        }
        Some([]) => Vec::from_iter(no_gpu(machine)),
        Some([gpu, ..]) => match gpu.driver.as_ref().filter(|_| gpu.held_for_guest().is_none()) {
            Some(other) => no_module(
                format!("The GPU at {} is bound to the kernel driver {other}, not amdgpu.", gpu.address),
                "HIP needs amdgpu. If that supports the GPU, blacklist the other driver in `/etc/modprobe.d` and reboot.",
            ),
            None => no_module(
                "The amdgpu kernel module has no GPU, so there is no /dev/kfd.".to_owned(),
                LOAD_MODULE,
            ),
        },
        None if machine.in_container() => {
            let message =
                "There is no /dev/kfd, probably because this container was started without the host's GPU.";
            vec![Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES)]
        }
        None => no_module(
            "There is no /dev/kfd, so the amdgpu kernel module is probably not loaded.".to_owned(),
            LOAD_MODULE,
        ),
    }
}

fn has_amdgpu(gpu: &PciGpu) -> bool {
    gpu.driver.as_deref() == Some("amdgpu")
}

/// A container or a job is given some GPUs on purpose, so a node that is not there matters only if none is.
fn closed_render_node(machine: &Symptoms<'_>) -> Option<Problem> {
    let nodes = Vec::from_iter(kfd_gpus(machine).iter().filter_map(KfdGpu::render_node));
    nodes.iter().find_map(|path| machine.locked_node(path)).or_else(|| {
        if machine.has_devices() || kfd_gpus(machine).is_empty() || !reachable(machine).is_empty() {
            return None;
        }
        let path = nodes.first().map_or("node in /dev/dri", String::as_str);
        let message = format!("HIP needs the GPU's {path} as well as /dev/kfd, and this process was not given it.");
        Some(match machine.in_container() {
            true => Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES),
            false => Problem::diagnosed(cause::NO_PERMISSION, message, "Ask the scheduler for a GPU (Slurm: `--gpus=1`), or have the sandbox or the service pass `/dev/dri` on."),
        })
    })
}

/// Each as its name and value.
fn overrides_set<'a>(machine: &Symptoms<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let settings =
        machine.inventory.platforms.iter().filter_map(|platform| platform.facts.words("gfx_overrides"));
    let of_system = machine.system.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let all = settings.flatten().filter_map(|setting| setting.split_once('=')).chain(of_system);
    all.filter(|(name, _)| overrides::is_variable(name))
}

fn malformed_override(machine: &Symptoms<'_>) -> Option<Problem> {
    let (name, value) = overrides_set(machine).find(|(_, value)| overrides::processor_of(value).is_none())?;
    Some(Problem::diagnosed(
        causes::GFX_OVERRIDE,
        format!("{name} is `{value}`, which is no version, so the runtime does not start."),
        format!(
            "Run {}, or give it three decimal numbers: gfx1030 is `10.3.0`, and gfx90a `9.0.10`.",
            ShellCommand::new(["unset", name])
        ),
    ))
}

/// For a runtime that crashes, or leaves a GPU out.
fn override_suspected(machine: &Symptoms<'_>) -> Option<Problem> {
    overrides_set(machine).find_map(|(name, value)| {
        let target = overrides::processor_of(value)?;
        let mut chips = reachable(machine).into_iter().filter_map(|gpu| gpu.target.as_deref());
        let chip =
            chips.find(|chip| *chip != target && overrides::fit(chip, &target) != overrides::Fit::Works)?;
        let message =
            format!("That is probably because {name} is `{value}`, which makes a {chip} pose as a {target}.");
        Some(Problem::failure(causes::GFX_OVERRIDE, message))
    })
}

fn integrated_suspected(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = reachable(machine);
    let integrated = gpus.iter().find(|gpu| gpu.is_integrated())?;
    let cards = gpus.iter().enumerate().filter(|(_, gpu)| !gpu.is_integrated());
    let cards = Vec::from_iter(cards.map(|(index, _)| index.to_string())).join(",");
    (!cards.is_empty() && filters(machine).next().is_none()).then(|| {
        Problem::diagnosed(
            cause::UNSUPPORTED_GPU_VISIBLE,
            format!(
                "That is probably because {}, which is integrated, is visible beside a card.",
                integrated.in_words()
            ),
            format!(
                "Hide it with {}, or turn it off in the firmware's settings.",
                ShellCommand::export(FIRST_FILTER, &cards)
            ),
        )
    })
}

/// The names of those that are in force, in the runtime's order.
fn filters(machine: &Symptoms<'_>) -> impl Iterator<Item = &'static str> {
    let is_set = |name: &&str| machine.variable(name).is_some();
    let first = Some(FIRST_FILTER).filter(|name| is_set(name) && !machine.on_windows());
    first.into_iter().chain([VARIABLE, FALLBACK].into_iter().find(is_set))
}

fn hidden(machine: &Symptoms<'_>) -> Option<Problem> {
    let on_bus = machine.gpus_of("amd").map(|gpus| gpus.len());
    let present = kernel(machine)
        .and_then(|kernel| kernel.kfd_gpus.as_ref())
        .map(|_| reachable(machine).len())
        .or(on_bus);
    let visible = machine.inventory.devices().count();
    let names = Vec::from_iter(filters(machine));
    if present == Some(0) {
        return None;
    }
    if let [first, second] = names[..] {
        let [kept, list] = [first, second].map(|name| machine.variable(name).unwrap_or_default());
        let left = kept.split_terminator(',').count();
        let is_past = |entry: &str| entry.parse().is_ok_and(|index: usize| index >= left);
        if left > 0 && list.split(',').any(is_past) {
            return Some(Problem::diagnosed(
                cause::DEVICES_HIDDEN,
                format!(
                    "{first} is `{kept}`, which leaves {}, and {second} is `{list}`, which counts among those from 0.",
                    counted(left, "GPU")
                ),
                format!("Set only one of them: run {}.", ShellCommand::new(["unset", second])),
            ));
        }
        let culprit = if left <= visible { first } else { second };
        return machine.hidden_by(culprit, visible, present);
    }
    machine.hidden_by(names.first()?, visible, present)
}

/// A GPU that the kernel offers, and that the runtime leaves out.
fn unlisted(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = reachable(machine);
    let is_whole = machine.inventory.platforms.iter().all(|platform| platform.complete);
    if gpus.len() <= machine.inventory.devices().count() || !is_whole {
        return None;
    }
    let is_listed = |gpu: &KfdGpu| {
        machine.inventory.devices().any(|device| match device.facts.text("pci_address") {
            Some(address) => gpu.pci_address.as_deref() == Some(address),
            None => gpu.target.as_deref() == device.facts.text("hardware_target"),
        })
    };
    let gpu = gpus.iter().find(|gpu| !is_listed(gpu))?;
    let lead = format!("The kernel drives {}, and HIP does not list it.", gpu.in_words());
    if let Some(suspect) = override_suspected(machine) {
        return Some(Problem { message: format!("{lead} {}", suspect.message), ..suspect });
    }
    let mut hint = "Use a ROCm release that supports it, and whose runtime suits the kernel's amdgpu; `rocminfo` may say more.".to_owned();
    let chips = gpus.iter().filter_map(|gpu| gpu.target.as_deref());
    if let Some(chip) = gpu.target.as_deref().filter(|chip| overrides::suits_all(chip, chips)) {
        hint.extend(overrides::hint(chip, |_| true).map(|sentence| format!(" {sentence}")));
    }
    Some(Problem::diagnosed(cause::GPU_UNSUPPORTED, lead, hint))
}

/// A GPU that amdgpu drives for the screen, and does not offer for compute.
fn refused_by_kernel(machine: &Symptoms<'_>) -> Option<Problem> {
    let offered = kfd_gpus(machine);
    if offered.iter().any(|gpu| gpu.pci_address.is_none()) {
        return None;
    }
    let is_offered = |gpu: &PciGpu| {
        offered
            .iter()
            .any(|own| own.pci_address.as_deref().is_some_and(|address| is_same_slot(address, &gpu.address)))
    };
    let gpu = machine.gpus_of("amd")?.into_iter().find(|gpu| has_amdgpu(gpu) && !is_offered(gpu))?;
    let lead = format!("amdgpu has the GPU at {}, but does not offer it for compute", gpu.address);
    let kernel = kernel(machine)?;
    if kernel.needing_pcie_atomics.contains(&gpu.address) {
        return Some(Problem::failure(
            causes::NO_PCIE_ATOMICS,
            format!("{lead}, probably because its slot has no PCIe atomics."),
        ));
    }
    let hint = "Look for the lines of kfd in `dmesg`. `PCI rejects atomics` calls for a slot that is wired to the processor, and `not supported in kfd` for a newer kernel or GPU.";
    kernel.kfd_gpus.is_some().then(|| Problem::diagnosed(cause::GPU_UNSUPPORTED, format!("{lead}."), hint))
}

fn is_same_slot(one: &str, other: &str) -> bool {
    one.split('.').next() == other.split('.').next()
}

fn under_wsl(machine: &Symptoms<'_>) -> Option<Problem> {
    if !machine.in_wsl() {
        return None;
    }
    let lacks_node = machine.system.device_nodes.is_some() && machine.node("/dev/dxg").is_none();
    Some(if lacks_node && machine.in_container() {
        let hint = "Start the container with `--device /dev/dxg`, and mount WSL's `libdxcore.so` and `libhsa-runtime64.so.1` in it.";
        Problem::diagnosed(
            cause::CONTAINER_WITHOUT_GPU,
            "Under WSL the GPU is /dev/dxg, which this container lacks.",
            hint,
        )
    } else if lacks_node {
        let hint = "Install AMD's graphics driver on Windows, then run `wsl --update` and `wsl --shutdown`. WSL 1 has no GPU.";
        Problem::diagnosed(cause::NO_DRIVER, "WSL offers no GPU: there is no /dev/dxg.", hint)
    } else {
        let message = "HIP finds no device under WSL, probably because its HSA runtime looks for /dev/kfd, which WSL lacks.";
        Problem::failure(causes::WSL_RUNTIME, message)
    })
}

fn no_gpu(machine: &Symptoms<'_>) -> Option<Problem> {
    let has_none =
        machine.snapshot.gpus_on_bus()?.iter().all(|gpu| gpu.vendor != "amd") && kfd_gpus(machine).is_empty();
    has_none.then(|| Problem::failure(cause::NO_GPU, "HIP finds no device, and the PCI bus has no AMD GPU."))
}

fn on_windows(machine: &Symptoms<'_>) -> Option<Problem> {
    let message = "HIP finds no device, probably because the graphics driver's HIP does not support the GPU.";
    let hint = "Update AMD's graphics driver, and see whether the HIP SDK lists this GPU.";
    machine.on_windows().then(|| Problem::diagnosed(cause::GPU_UNSUPPORTED, message, hint))
}
