//! Explains why HIP fails or sees too few devices.
//!
//! HIP's error codes never say why, so this rests on what the kernel shows. KFD is the part of the amdgpu module that
//! offers GPUs for compute. A process needs its node, `/dev/kfd`, and each GPU's render node in `/dev/dri`.

use super::evidence::{KernelEvidence, KfdGpu};
use super::launch::{FALLBACK as CUDA_VISIBLE, ROCR_VISIBLE, VARIABLE as HIP_VISIBLE};
use super::{causes, overrides};
use crate::model::{DriverAction, DriverOwner, DriverStep, Fix, PciGpu, Problem, Status, Symptoms, cause};
use crate::text::{ShellCommand, counted};

const KFD_NODE: &str = "/dev/kfd";

/// The advice for a container that was started without the GPU's nodes.
const PASS_DEVICES: &str = "Start the container with `--device /dev/kfd --device /dev/dri` (Docker, Podman), \
                            `--rocm` (Apptainer) or an `amd.com/gpu` limit (Kubernetes).";

/// Gives the fix for a machine on which amdgpu is not loaded.
pub(super) fn load_module() -> Fix {
    Fix::from(ShellCommand::new(["sudo", "modprobe", "amdgpu"]))
        .then("If that fails, see `dkms status` and `dmesg`; Secure Boot needs AMD's own module signed.")
}

/// Lists the likely causes of HIP's trouble on a machine, the most telling first.
pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some(fault) = machine.fault() {
        let suspect = suspect_override(machine).or_else(|| suspect_integrated_gpu(machine));
        return [fault].into_iter().chain(suspect).collect();
    }
    if machine.inventory.status == Status::Absent {
        return diagnose_without_runtime(machine);
    }
    if !machine.has_devices() {
        let kfd_problems = unreachable_kfd(machine);
        if !kfd_problems.is_empty() {
            return kfd_problems;
        }
        if let Some(malformed) = malformed_override(machine) {
            return vec![malformed];
        }
    }
    let left_out = hidden_by_variables(machine).or_else(|| unlisted_by_runtime(machine));
    let mut problems: Vec<Problem> =
        [closed_render_node(machine), left_out, refused_by_kernel(machine)].into_iter().flatten().collect();
    if problems.is_empty() && !machine.has_devices() {
        problems.extend(
            no_device_under_wsl(machine)
                .or_else(|| no_gpu_on_bus(machine))
                .or_else(|| no_device_on_windows(machine)),
        );
    }
    problems
}

fn diagnose_without_runtime(machine: &Symptoms<'_>) -> Vec<Problem> {
    let missing = missing_runtime(machine);
    let mut kfd_problems = unreachable_kfd(machine);
    // A lack of access comes first, since it would also stop a program that brings a runtime with it.
    let lacks_access = kfd_problems.first().is_some_and(|problem| {
        problem.is_caused_by(cause::CONTAINER_WITHOUT_GPU) || problem.is_caused_by(cause::NO_PERMISSION)
    });
    if lacks_access {
        kfd_problems.push(missing);
        kfd_problems
    } else {
        with_gpu_on_bus(machine, missing)
    }
}

/// Returns `missing`, which says that a driver is missing, and then a problem that says whether the bus
/// has an AMD GPU.
fn with_gpu_on_bus(machine: &Symptoms<'_>, missing: Problem) -> Vec<Problem> {
    let on_bus = machine.explain_missing_driver(Some("amd"), &missing);
    [missing].into_iter().chain(on_bus).collect()
}

/// Returns what the kernel shows, as the probe read it from sysfs, or as a tool in a pasted report did.
fn kernel_evidence<'a>(machine: &Symptoms<'a>) -> Option<&'a KernelEvidence> {
    machine.system.specific.get().or(machine.inventory.evidence.specific.get())
}

fn kfd_gpus<'a>(machine: &Symptoms<'a>) -> &'a [KfdGpu] {
    kernel_evidence(machine).and_then(|kernel| kernel.kfd_gpus.as_deref()).unwrap_or_default()
}

/// Lists the kernel's GPUs that the runtime counts, which are those whose render node it can open.
fn reachable_gpus<'a>(machine: &Symptoms<'a>) -> Vec<&'a KfdGpu> {
    let opens = |path: String| machine.node(&path).is_some_and(|node| node.errno.is_none());
    let are_nodes_known = machine.system.device_nodes.is_some();
    let is_reachable =
        |gpu: &&KfdGpu| !gpu.is_withheld && (!are_nodes_known || gpu.render_node().is_none_or(opens));
    kfd_gpus(machine).iter().filter(is_reachable).collect()
}

/// Tells whether the PCI bus is known, and has no AMD GPU.
fn bus_lacks_amd_gpu(machine: &Symptoms<'_>) -> bool {
    machine.snapshot.gpus_on_bus().is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "amd"))
}

fn is_bound_to_amdgpu(gpu: &PciGpu) -> bool {
    gpu.driver.as_deref() == Some("amdgpu")
}

/// Makes a step about AMD's driver for Windows. `ending` is the rest of the sentence.
fn graphics_driver_fix(action: DriverAction, ending: &'static str) -> Fix {
    DriverStep::new(action, DriverOwner::Vendor("amd"), "AMD's graphics driver").with_ending(ending).into()
}

fn missing_runtime(machine: &Symptoms<'_>) -> Problem {
    let fix = if bus_lacks_amd_gpu(machine) {
        "HIP needs an AMD GPU and ROCm. In a virtual machine, attach one first.".into()
    } else if machine.on_windows() {
        graphics_driver_fix(DriverAction::Install, " (Adrenalin), which brings HIP's runtime, then restart.")
    } else if machine.in_wsl() {
        graphics_driver_fix(DriverAction::Install, " on Windows, and ROCm for WSL in here.")
    } else {
        "Install ROCm's HIP runtime (AMD's packages: `rocm-hip-runtime`; Debian and Ubuntu: `libamdhip64-*`). \
         If a program brings its own, put that folder on `LD_LIBRARY_PATH`."
            .into()
    };
    let although =
        kfd_gpus(machine).first().map(|gpu| format!(", although the kernel drives {}", gpu.describe()));
    let message = format!("HIP's runtime cannot be loaded{}.", although.unwrap_or_default());
    Problem::diagnosed(cause::NO_DRIVER, message, fix)
}

/// Explains why `/dev/kfd` is missing or does not open, if that is so. WSL never has that node, and needs none.
fn unreachable_kfd(machine: &Symptoms<'_>) -> Vec<Problem> {
    if machine.in_wsl() {
        return Vec::new();
    }
    if machine.system.device_nodes.is_none() || machine.node(KFD_NODE).is_some() {
        return machine.locked_node(KFD_NODE).into_iter().collect();
    }
    let on_bus = machine.gpus_of("amd");
    if !kfd_gpus(machine).is_empty() || on_bus.iter().flatten().any(|gpu| is_bound_to_amdgpu(gpu)) {
        return vec![no_kfd_despite_amdgpu(machine)];
    }
    match on_bus.as_deref() {
        Some([]) => no_gpu_on_bus(machine).into_iter().collect(),
        Some([gpu, ..]) => with_gpu_on_bus(machine, gpu_without_amdgpu(gpu)),
        None if machine.in_container() => {
            let message =
                "There is no /dev/kfd, probably because this container was started without the host's GPU.";
            vec![Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES)]
        }
        None => {
            let message = "There is no /dev/kfd, so the amdgpu kernel module is probably not loaded.";
            with_gpu_on_bus(machine, Problem::diagnosed(cause::NO_DRIVER, message, load_module()))
        }
    }
}

/// Explains a missing `/dev/kfd` on a machine where amdgpu does drive a GPU.
fn no_kfd_despite_amdgpu(machine: &Symptoms<'_>) -> Problem {
    if machine.in_container() {
        let message = "The host has an AMD GPU, but this container has no /dev/kfd.";
        return Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES);
    }
    refused_by_kernel(machine).unwrap_or_else(|| {
        Problem::diagnosed(
            cause::NO_DRIVER,
            "amdgpu has the GPU, but there is no /dev/kfd, through which HIP reaches it.",
            "Look for the lines of kfd in `dmesg`. The kernel needs `CONFIG_HSA_AMD`, and a sandbox has to pass \
             the node on.",
        )
    })
}

/// Describes a GPU on the bus that is bound to another kernel driver than amdgpu, or to none.
fn gpu_without_amdgpu(gpu: &PciGpu) -> Problem {
    match gpu.driver.as_ref().filter(|_| gpu.held_for_guest().is_none()) {
        Some(driver) => Problem::diagnosed(
            cause::NO_DRIVER,
            format!("The GPU at {} is bound to the kernel driver {driver}, not amdgpu.", gpu.address),
            "HIP needs amdgpu. If that supports the GPU, blacklist the other driver in `/etc/modprobe.d` and reboot.",
        ),
        None => {
            let message = "The amdgpu kernel module has no GPU, so there is no /dev/kfd.";
            Problem::diagnosed(cause::NO_DRIVER, message, load_module())
        }
    }
}

/// Finds a render node that does not open, or that this process was not given.
///
/// A container or a job is often given only some of the GPUs, so a missing node matters only if no GPU is reachable.
fn closed_render_node(machine: &Symptoms<'_>) -> Option<Problem> {
    let nodes: Vec<String> = kfd_gpus(machine).iter().filter_map(KfdGpu::render_node).collect();
    if let Some(locked) = nodes.iter().find_map(|path| machine.locked_node(path)) {
        return Some(locked);
    }
    if machine.has_devices() || kfd_gpus(machine).is_empty() || !reachable_gpus(machine).is_empty() {
        return None;
    }
    let path = nodes.first().map_or("node in /dev/dri", String::as_str);
    let message =
        format!("HIP needs the GPU's {path} as well as /dev/kfd, and this process was not given it.");
    Some(if machine.in_container() {
        Problem::diagnosed(cause::CONTAINER_WITHOUT_GPU, message, PASS_DEVICES)
    } else {
        let fix = "Ask the scheduler for a GPU (Slurm: `--gpus=1`), or have the sandbox or the service pass `/dev/dri` on.";
        Problem::diagnosed(cause::NO_PERMISSION, message, fix)
    })
}

/// Lists the name and value of each form of `HSA_OVERRIDE_GFX_VERSION` that is set.
fn override_settings<'a>(machine: &Symptoms<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let in_facts =
        machine.inventory.platforms.iter().filter_map(|platform| platform.facts.words("gfx_overrides"));
    let in_evidence = machine.system.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let settings = in_facts.flatten().filter_map(|setting| setting.split_once('=')).chain(in_evidence);
    settings.filter(|(name, _)| overrides::is_variable(name))
}

fn malformed_override(machine: &Symptoms<'_>) -> Option<Problem> {
    let (name, value) =
        override_settings(machine).find(|(_, value)| overrides::processor_of(value).is_none())?;
    Some(Problem::diagnosed(
        causes::GFX_OVERRIDE,
        format!("{name} is `{value}`, which is no version, so the runtime does not start."),
        Fix::run(
            ShellCommand::new(["unset", name]),
            ", or give it three decimal numbers: gfx1030 is `10.3.0`, and gfx90a `9.0.10`",
        ),
    ))
}

/// Blames an override that is not known to suit some GPU, for a runtime that crashes or leaves a GPU out.
fn suspect_override(machine: &Symptoms<'_>) -> Option<Problem> {
    override_settings(machine).find_map(|(name, value)| {
        let target = overrides::processor_of(value)?;
        let mut chips = reachable_gpus(machine).into_iter().filter_map(|gpu| gpu.target.as_deref());
        let chip =
            chips.find(|chip| *chip != target && overrides::fit(chip, &target) != overrides::Fit::Works)?;
        let message =
            format!("That is probably because {name} is `{value}`, which makes a {chip} pose as a {target}.");
        Some(Problem::failure(causes::GFX_OVERRIDE, message))
    })
}

/// Blames an integrated GPU that is visible beside a card, for a runtime that crashes.
fn suspect_integrated_gpu(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = reachable_gpus(machine);
    let integrated = gpus.iter().find(|gpu| gpu.is_integrated())?.describe();
    let card_indices: Vec<String> = (0..gpus.len())
        .filter(|index| !gpus[*index].is_integrated())
        .map(|index| index.to_string())
        .collect();
    if card_indices.is_empty() || !filters_in_force(machine).is_empty() {
        return None;
    }
    let show_only_cards = ShellCommand::export(ROCR_VISIBLE, &card_indices.join(","));
    Some(Problem::diagnosed(
        cause::UNSUPPORTED_GPU_VISIBLE,
        format!("That is probably because {integrated}, which is integrated, is visible beside a card."),
        format!("Hide it with {show_only_cards}, or turn it off in the firmware's settings."),
    ))
}

/// Names the variables that filter the GPUs, in the order in which the runtime applies them.
fn filters_in_force(machine: &Symptoms<'_>) -> Vec<&'static str> {
    let is_set = |name: &&str| machine.variable(name).is_some();
    let mut filters = Vec::new();
    if is_set(&ROCR_VISIBLE) && !machine.on_windows() {
        filters.push(ROCR_VISIBLE);
    }
    filters.extend([HIP_VISIBLE, CUDA_VISIBLE].into_iter().find(is_set));
    filters
}

/// Finds out whether a variable hides GPUs that the machine has.
fn hidden_by_variables(machine: &Symptoms<'_>) -> Option<Problem> {
    let present = if kernel_evidence(machine).is_some_and(|kernel| kernel.kfd_gpus.is_some()) {
        Some(reachable_gpus(machine).len())
    } else {
        machine.gpus_of("amd").map(|gpus| gpus.len())
    };
    if present == Some(0) {
        return None;
    }
    let visible = machine.inventory.devices().count();
    let filters = filters_in_force(machine);
    let (first, second) = match filters[..] {
        [only] => return machine.hidden_by(only, visible, present),
        [first, second] => (first, second),
        _ => return None,
    };
    let [first_list, second_list] = [first, second].map(|name| machine.variable(name).unwrap_or_default());
    let left_by_first = first_list.split_terminator(',').count();
    let is_out_of_range = |entry: &str| entry.parse().is_ok_and(|index: usize| index >= left_by_first);
    if left_by_first > 0 && second_list.split(',').any(is_out_of_range) {
        let message = format!(
            "{first} is `{first_list}`, which leaves {}, and {second} is `{second_list}`, which counts among those \
             from 0.",
            counted(left_by_first, "GPU")
        );
        let fix = Fix::from("Set only one of them.").then(Fix::unset_variable(second));
        return Some(Problem::diagnosed(cause::DEVICES_HIDDEN, message, fix));
    }
    // The second variable is to blame only if fewer GPUs are visible than the first one leaves.
    let culprit = if visible < left_by_first { second } else { first };
    machine.hidden_by(culprit, visible, present)
}

/// Finds a GPU that the kernel offers, and that the runtime leaves out.
fn unlisted_by_runtime(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = reachable_gpus(machine);
    let is_list_whole = machine.inventory.platforms.iter().all(|platform| platform.complete);
    if gpus.len() <= machine.inventory.devices().count() || !is_list_whole {
        return None;
    }
    let is_listed = |gpu: &KfdGpu| {
        machine.inventory.devices().any(|device| match device.facts.text("pci_address") {
            Some(address) => gpu.pci_address.as_deref() == Some(address),
            None => gpu.target.as_deref() == device.facts.text("hardware_target"),
        })
    };
    let gpu = gpus.iter().find(|gpu| !is_listed(gpu))?;
    let message = format!("The kernel drives {}, and HIP does not list it.", gpu.describe());
    if let Some(suspect) = suspect_override(machine) {
        return Some(Problem { message: format!("{message} {}", suspect.message), ..suspect });
    }
    let mut fix = Fix::from(
        "Use a ROCm release that supports it, and whose runtime suits the kernel's amdgpu; `rocminfo` may say more.",
    );
    let chips = gpus.iter().filter_map(|gpu| gpu.target.as_deref());
    if let Some(chip) = gpu.target.as_deref().filter(|chip| overrides::suits_all(chip, chips)) {
        fix = overrides::add_suggestion(fix, chip, |_| true);
    }
    Some(Problem::diagnosed(cause::GPU_UNSUPPORTED, message, fix))
}

/// Finds a GPU that amdgpu drives for the screen, and does not offer for compute.
fn refused_by_kernel(machine: &Symptoms<'_>) -> Option<Problem> {
    let offered: Vec<&str> =
        kfd_gpus(machine).iter().map(|gpu| gpu.pci_address.as_deref()).collect::<Option<_>>()?;
    let is_offered = |gpu: &PciGpu| offered.iter().any(|address| is_same_slot(address, &gpu.address));
    let gpu = machine.gpus_of("amd")?.into_iter().find(|gpu| is_bound_to_amdgpu(gpu) && !is_offered(gpu))?;
    let lead = format!("amdgpu has the GPU at {}, but does not offer it for compute", gpu.address);
    let kernel = kernel_evidence(machine)?;
    if kernel.needing_pcie_atomics.contains(&gpu.address) {
        let message = format!("{lead}, probably because its slot has no PCIe atomics.");
        return Some(Problem::failure(causes::NO_PCIE_ATOMICS, message));
    }
    let fix = "Look for the lines of kfd in `dmesg`. `PCI rejects atomics` calls for a slot that is wired to the \
               processor, and `not supported in kfd` for a newer kernel or GPU.";
    kernel.kfd_gpus.is_some().then(|| Problem::diagnosed(cause::GPU_UNSUPPORTED, format!("{lead}."), fix))
}

/// Compares two PCI addresses without their function numbers, which follow the dot.
fn is_same_slot(first: &str, second: &str) -> bool {
    first.split('.').next() == second.split('.').next()
}

/// Explains an empty list of devices under WSL, where the GPU is `/dev/dxg`.
fn no_device_under_wsl(machine: &Symptoms<'_>) -> Option<Problem> {
    if !machine.in_wsl() {
        return None;
    }
    let lacks_node = machine.system.device_nodes.is_some() && machine.node("/dev/dxg").is_none();
    Some(if lacks_node && machine.in_container() {
        Problem::diagnosed(
            cause::CONTAINER_WITHOUT_GPU,
            "Under WSL the GPU is /dev/dxg, which this container lacks.",
            "Start the container with `--device /dev/dxg`, and mount WSL's `libdxcore.so` and \
             `libhsa-runtime64.so.1` in it.",
        )
    } else if lacks_node {
        let install = graphics_driver_fix(
            DriverAction::Install,
            " on Windows, then run `wsl --update` and `wsl --shutdown`.",
        );
        let message = "WSL offers no GPU: there is no /dev/dxg.";
        Problem::diagnosed(cause::NO_DRIVER, message, install.then("WSL 1 has no GPU."))
    } else {
        Problem::failure(
            causes::WSL_RUNTIME,
            "HIP finds no device under WSL, probably because its HSA runtime looks for /dev/kfd, which WSL lacks.",
        )
    })
}

fn no_gpu_on_bus(machine: &Symptoms<'_>) -> Option<Problem> {
    (bus_lacks_amd_gpu(machine) && kfd_gpus(machine).is_empty()).then(|| {
        Problem::failure(cause::NO_GPU, "HIP finds no device, and the PCI bus has no AMD GPU.")
            .with_plain_message("HIP finds no device, and this computer has no AMD GPU.")
    })
}

fn no_device_on_windows(machine: &Symptoms<'_>) -> Option<Problem> {
    machine.on_windows().then(|| {
        Problem::diagnosed(
            cause::GPU_UNSUPPORTED,
            "HIP finds no device, probably because the graphics driver's HIP does not support the GPU.",
            graphics_driver_fix(DriverAction::Update, ", and see whether the HIP SDK lists this GPU."),
        )
    })
}
