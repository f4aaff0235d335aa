//! Finds out, from a snapshot alone, why Vulkan fails or lists too few devices.
//!
//! A *manifest* is the JSON file that registers a driver or a layer with Vulkan's loader.

use super::causes;
use super::evidence::{
    Culprit, DRIVER_VARIABLES, HIDING_VARIABLES, LoaderEvidence, Manifest, ManifestEvidence, NVIDIA_LIBRARY,
};
use crate::model::{DriverAction, DriverOwner, DriverStep, Fix, Problem, Symptoms, cause};
use crate::text::ShellCommand;

/// A maker of GPUs, and how to get its Vulkan driver on Linux.
struct GpuMaker {
    /// The name that the evidence gives its GPUs on the PCI bus.
    bus_name: &'static str,
    title: &'static str,
    /// The `vendorID` of its Vulkan devices.
    id: u64,
    driver_owner: DriverOwner,
    /// What to install.
    driver: &'static str,
    /// The words that follow `driver`, and name its packages.
    packaging: &'static str,
}

const NVIDIA: GpuMaker = GpuMaker {
    bus_name: "nvidia",
    title: "NVIDIA",
    id: 0x10de,
    driver_owner: DriverOwner::Backend,
    driver: "the graphics libraries of NVIDIA's driver",
    packaging: " (Debian: `nvidia-vulkan-icd`; Ubuntu: `libnvidia-gl-NNN`), which headless packages leave out",
};

const GPU_MAKERS: [GpuMaker; 3] = [
    NVIDIA,
    GpuMaker {
        bus_name: "amd",
        title: "AMD",
        id: 0x1002,
        driver_owner: DriverOwner::Vendor("amd"),
        driver: "Mesa's RADV",
        packaging: " (`mesa-vulkan-drivers`; Arch: `vulkan-radeon`), or a newer Mesa if the GPU is recent",
    },
    GpuMaker {
        bus_name: "intel",
        title: "Intel",
        id: 0x8086,
        driver_owner: DriverOwner::Vendor("intel"),
        driver: "Mesa's ANV",
        packaging: " (`mesa-vulkan-drivers`; Arch: `vulkan-intel`), or a newer Mesa if the GPU is recent",
    },
];

/// Lists the causes of Vulkan's trouble. A driver is taken to be missing only if no other cause was found.
pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    let loader = machine.inventory.evidence.specific.get::<LoaderEvidence>().cloned().unwrap_or_default();
    if machine.fault_kind().is_some() {
        if loader.culprits.is_empty() {
            return machine.fault().into_iter().collect();
        }
        return loader.culprits.iter().map(blame_culprit).collect();
    }
    if let Some(missing) = report_missing_loader(machine) {
        let any_vendor = None;
        let gpu_problem = machine.explain_missing_driver(any_vendor, &missing);
        return [missing].into_iter().chain(gpu_problem).collect();
    }
    let system = machine.system.specific.get::<ManifestEvidence>().cloned().unwrap_or_default();
    let manifests = system.vulkan_manifests.as_deref().unwrap_or_default();
    let mut problems = check_registration(machine, manifests, &loader.messages);
    problems.extend(machine.locked_node("/dev/dri/").or_else(|| machine.locked_node("/dev/nvidia")));
    problems.extend(explain_unregistered_nvidia(machine, &system));
    if problems.is_empty() { explain_unlisted_gpus(machine, &system) } else { problems }
}

fn report_missing_loader(machine: &Symptoms<'_>) -> Option<Problem> {
    let advice =
        "Install the loader (Debian: `libvulkan1`; Fedora: `vulkan-loader`) and the GPU's Vulkan driver.";
    machine.missing_loader("Vulkan", "vulkan-1.dll", advice)
}

/// Reports a driver or layer that crashed or hung when it was tried alone.
fn blame_culprit(culprit: &Culprit) -> Problem {
    let Culprit { name, fault, .. } = culprit;
    match &culprit.manifest {
        Some(file) if culprit.is_layer => Problem::diagnosed(
            causes::LAYER_FAULT,
            format!("The drivers work, but with the implicit layer {name} the probe {fault}."),
            format!("Update or uninstall the layer ({file}), or set {}.", setting_to_disable(culprit)),
        ),
        Some(file) => Problem::diagnosed(
            if culprit.hung { cause::DRIVER_HUNG } else { cause::DRIVER_CRASHED },
            format!("Loaded alone, the Vulkan driver {name} {fault}."),
            DriverStep::for_named_driver(DriverAction::Update).with_ending(format!(
                ", or leave it out: move {file} away, or set `VK_DRIVER_FILES` to the other manifests."
            )),
        ),
        None => Problem::diagnosed(
            causes::LAYER_FAULT,
            format!("The drivers work with no layer, but with the layers the probe {fault}."),
            "Unset `VK_INSTANCE_LAYERS` and `VK_LOADER_LAYERS_ENABLE`, \
             or set `VK_LOADER_LAYERS_DISABLE=~implicit~`.",
        ),
    }
}

/// Gives the setting that turns a layer off. A manifest or snapshot could name any variable, such as `LD_PRELOAD`,
/// so the setting that the layer states is shown only if its value is a plain number.
fn setting_to_disable(layer: &Culprit) -> ShellCommand {
    let stated = layer.disabled_by.as_deref().and_then(|setting| setting.split_once('='));
    stated
        .filter(|(_, value)| value.parse::<u8>().is_ok())
        .and_then(|(variable, value)| ShellCommand::assignment(variable, value))
        .or_else(|| ShellCommand::assignment("VK_LOADER_LAYERS_DISABLE", &layer.name))
        .unwrap_or_else(|| ShellCommand::export("VK_LOADER_LAYERS_DISABLE", "~implicit~"))
}

/// Checks the variables that choose drivers, the loader's messages and the manifests. A manifest is reported once,
/// though several of these may show its fault.
fn check_registration(machine: &Symptoms<'_>, manifests: &[Manifest], messages: &[String]) -> Vec<Problem> {
    let mut problems = Vec::new();
    // The last step skips a manifest whose path is in one of these texts, since a problem already covers it.
    let mut reported_texts: Vec<&str> = Vec::new();
    if let Some((name, value)) = driver_variable(machine)
        && let Some(problem) = check_driver_variable(machine, name, value, manifests)
    {
        // Only this problem quotes the variable's whole value, and so names every manifest in it.
        if problem.is_caused_by(cause::DEVICES_HIDDEN) {
            reported_texts.push(value);
        }
        problems.push(problem);
    }
    problems.extend(HIDING_VARIABLES.iter().filter_map(|name| check_hiding_variable(machine, name)));

    for message in messages {
        // The loader complains of a variable's missing file too, which is reported above.
        let names_missing_file =
            manifests.iter().any(|manifest| !manifest.exists && message.contains(&manifest.file));
        if !names_missing_file
            && let Some(problem) = explain_loader_message(message, manifests)
            && !problems.contains(&problem)
        {
            reported_texts.push(message);
            problems.push(problem);
        }
    }
    // Older loaders skip an invalid manifest in silence.
    let invalid_manifests = manifests.iter().filter(|manifest| manifest.exists && manifest.library.is_none());
    for Manifest { file, .. } in invalid_manifests {
        let is_reported = reported_texts.iter().any(|text| text.contains(file));
        if !is_reported {
            // A variable may name one file twice.
            reported_texts.push(file);
            problems
                .push(report_broken_manifest(file, "cannot be read, is not valid JSON, or names no library"));
        }
    }
    problems
}

/// Reports a manifest that registers no working driver. `fault` is the clause that follows the file's name.
fn report_broken_manifest(file: &str, fault: &str) -> Problem {
    let fix =
        DriverStep::for_named_driver(DriverAction::Reinstall).with_ending(format!(", or delete {file}."));
    Problem::diagnosed(causes::MANIFEST_DANGLING, format!("{file} {fault}."), fix)
}

/// Returns the name and value of the variable that replaces the loader's search for drivers, if one is set.
fn driver_variable<'a>(machine: &'a Symptoms<'_>) -> Option<(&'static str, &'a str)> {
    DRIVER_VARIABLES.into_iter().find_map(|name| Some((name, machine.variable(name)?)))
}

/// Reports a variable that names manifests, if it is empty, names a missing file, or leaves out a GPU's driver.
fn check_driver_variable(
    machine: &Symptoms<'_>,
    name: &str,
    value: &str,
    manifests: &[Manifest],
) -> Option<Problem> {
    let (kind, message) = if value.is_empty() && !machine.has_devices() {
        (causes::DRIVER_VARIABLE, format!("{name} is set but empty, so the loader loads no driver."))
    } else if let Some(missing) = manifests.iter().find(|manifest| !manifest.exists) {
        (causes::DRIVER_VARIABLE, format!("{name} names {}, which does not exist.", missing.file))
    } else if !lists_gpu(machine) || GPU_MAKERS.iter().any(|maker| has_unlisted_gpu(machine, maker)) {
        (cause::DEVICES_HIDDEN, format!("{name} is `{value}`, which hides any other driver's devices."))
    } else {
        return None;
    };
    Some(Problem::diagnosed(kind, message, unset_or_correct(name)))
}

fn check_hiding_variable(machine: &Symptoms<'_>, name: &str) -> Option<Problem> {
    let value = machine.variable(name)?;
    // Without a final `!`, Mesa's variable only puts a device first.
    if value.is_empty() || (name == "MESA_VK_DEVICE_SELECT" && !value.ends_with('!')) {
        return None;
    }
    let message = format!("{name} is `{value}`, which probably hides devices.");
    Some(Problem::diagnosed(cause::DEVICES_HIDDEN, message, unset_or_correct(name)))
}

fn unset_or_correct(variable: &str) -> Fix {
    Fix::run(ShellCommand::new(["unset", variable]), ", or correct it")
}

/// Explains an error message of the loader or of NVIDIA's driver, if it is about a driver. An example is
/// `libvulkan_radeon.so: cannot open shared object file: No such file or directory`.
fn explain_loader_message(message: &str, manifests: &[Manifest]) -> Option<Problem> {
    // A wrong ELF class is usual: a system with 32-bit drivers has manifests for both sizes.
    if message.to_ascii_lowercase().contains("layer") || message.contains("wrong ELF class") {
        return None;
    }
    let missing = regex!(r"([^ :']+): cannot open shared object|unable to open '([^']+)'").captures(message);
    if let Some(library) = missing.and_then(|found| found.get(1).or(found.get(2))) {
        return Some(report_missing_library(library.as_str(), manifests));
    }
    let problem = Problem::failure(
        causes::MANIFEST_DANGLING,
        format!("The loader says: {}.", message.trim_end_matches('.')),
    );
    if message.contains("Could not get 'vkCreateInstance'") && message.contains("nvidia") {
        return Some(problem.with_fix(
            "See that `nvidia-smi` works. \
             In a container, install `libegl1` and add `graphics` to `NVIDIA_DRIVER_CAPABILITIES`.",
        ));
    }
    if message.contains("Failed to open JSON file") {
        let lead = "Correct or unset `VK_DRIVER_FILES` and `VK_ICD_FILENAMES`, or ";
        return Some(problem.with_fix(DriverStep::for_named_driver(DriverAction::Reinstall).with_lead(lead)));
    }
    let other_failures = regex!(concat!(
        "Failed to parse|Could not get|undefined symbol|' not found",
        "|invalid ELF|file too short|Failed to open dynamic"
    ));
    other_failures.is_match(message).then_some(problem)
}

/// Reports a library that the loader could not open. It is either a driver, or something that a driver links.
fn report_missing_library(library: &str, manifests: &[Manifest]) -> Problem {
    let names_library =
        |manifest: &&Manifest| manifest.library.as_ref().is_some_and(|name| library.ends_with(name));
    if let Some(manifest) = manifests.iter().find(names_library) {
        return report_broken_manifest(&manifest.file, &format!("names {library}, which does not exist"));
    }
    let fix = if library.contains("nvidia") {
        Fix::from(DriverStep::new(DriverAction::Reinstall, DriverOwner::Backend, "NVIDIA's driver"))
            .then("In a container, add `graphics` to `NVIDIA_DRIVER_CAPABILITIES`.")
    } else {
        format!("Install the package that has {library}.").into()
    };
    let message = format!("A Vulkan driver cannot be loaded, for want of {library}.");
    Problem::diagnosed(causes::MANIFEST_DANGLING, message, fix)
}

/// Tells whether Vulkan lists a device that is not known to be a CPU.
fn lists_gpu(machine: &Symptoms<'_>) -> bool {
    machine.inventory.devices().any(|device| device.facts.text("type") != Some("cpu"))
}

/// Tells whether the machine has a GPU of this maker, and Vulkan lists none.
fn has_unlisted_gpu(machine: &Symptoms<'_>, maker: &GpuMaker) -> bool {
    let is_on_bus = machine.gpus_of(maker.bus_name).is_some_and(|gpus| !gpus.is_empty());
    // A container sees the host's whole bus, so there only a device node shows a GPU.
    let is_present = if maker.id == NVIDIA.id {
        machine.node("/dev/nvidiactl").is_some() || (is_on_bus && !machine.in_container())
    } else {
        let has_node =
            machine.system.device_nodes.iter().flatten().any(|node| node.path.starts_with("/dev/dri/"));
        is_on_bus && (has_node || !machine.in_container())
    };
    is_present
        && !machine.inventory.devices().any(|device| device.facts.number("vendor_id") == Some(maker.id))
}

/// Explains an unlisted NVIDIA GPU for which no manifest names a driver.
fn explain_unregistered_nvidia(machine: &Symptoms<'_>, system: &ManifestEvidence) -> Option<Problem> {
    let mut libraries = system.vulkan_manifests.as_ref()?.iter().flat_map(|manifest| &manifest.library);
    if !has_unlisted_gpu(machine, &NVIDIA) || libraries.any(|library| library.contains("nvidia")) {
        return None;
    }
    if machine.in_container() && !system.has_nvidia_vulkan {
        let setting = machine
            .variable("NVIDIA_DRIVER_CAPABILITIES")
            .map_or("not set".into(), |value| format!("`{value}`"));
        let message = format!(
            "The container has NVIDIA's GPU but not {NVIDIA_LIBRARY}, and NVIDIA_DRIVER_CAPABILITIES is {setting}."
        );
        return Some(Problem::failure(causes::CONTAINER_WITHOUT_GRAPHICS, message));
    }
    if !system.has_nvidia_vulkan || driver_variable(machine).is_some() {
        return None;
    }
    let manifest = format!(
        r#"{{"file_format_version": "1.0.0", "ICD": {{"library_path": "{NVIDIA_LIBRARY}", "api_version": "1.3.0"}}}}"#
    );
    Some(Problem::diagnosed(
        causes::MANIFEST_MISSING,
        format!("{NVIDIA_LIBRARY} is installed, but no manifest names it."),
        format!(
            "Point `VK_DRIVER_FILES` to the driver's nvidia_icd.json, \
             or write `{manifest}` to /etc/vulkan/icd.d/nvidia_icd.json."
        ),
    ))
}

/// Explains the GPUs that Vulkan does not list, for a machine on which nothing else is wrong.
fn explain_unlisted_gpus(machine: &Symptoms<'_>, system: &ManifestEvidence) -> Vec<Problem> {
    let only_cpu = match machine.inventory.devices().next() {
        Some(device) if !lists_gpu(machine) => {
            format!(", only {}", device.facts.text("name").unwrap_or("a CPU"))
        }
        _ => String::new(),
    };
    // Do not blame a missing GPU while a CPU device might still meet the profile.
    let cpu_may_pass = machine.undecided && machine.has_devices();
    let lacks_gpu = !lists_gpu(machine) && !cpu_may_pass;
    if machine.in_wsl() && lacks_gpu {
        return vec![Problem::failure(
            causes::WSL_WITHOUT_VULKAN,
            format!("This is WSL, and Vulkan lists no GPU{only_cpu}."),
        )];
    }
    let mut problems = Vec::new();
    for maker in GPU_MAKERS.iter().filter(|maker| has_unlisted_gpu(machine, maker)) {
        problems.push(Problem::diagnosed(
            causes::VULKAN_DRIVER_MISSING,
            format!("The machine has an {} GPU, but Vulkan does not list it{only_cpu}.", maker.title),
            DriverStep::new(DriverAction::Install, maker.driver_owner, maker.driver)
                .with_packaging(maker.packaging),
        ));
    }
    // If a list of devices is incomplete, the GPU may simply be in the part that is missing.
    let is_whole_list = machine.inventory.platforms.iter().all(|platform| platform.complete);
    if problems.is_empty() && lacks_gpu && is_whole_list {
        problems.push(explain_no_gpu(machine, system, &format!("Vulkan lists no GPU{only_cpu}")));
    }
    problems
}

/// Guesses why Vulkan lists no GPU, where no maker's GPU is known to be there. `symptom` starts the message.
fn explain_no_gpu(machine: &Symptoms<'_>, system: &ManifestEvidence, symptom: &str) -> Problem {
    let is_bus_empty = machine.system.pci_gpus.as_ref().is_some_and(Vec::is_empty);
    if machine.in_container() && !is_bus_empty {
        Problem::diagnosed(
            cause::CONTAINER_WITHOUT_GPU,
            format!("{symptom}, probably because this container was given none."),
            "Start the container with `--device /dev/dri` (AMD, Intel), \
             or with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=all`.",
        )
    } else if system.vulkan_manifests.as_ref().is_some_and(Vec::is_empty) {
        Problem::failure(causes::MANIFEST_MISSING, "No Vulkan driver is registered: there is no manifest.")
    } else if is_bus_empty {
        Problem::failure(
            cause::NO_GPU,
            format!("{symptom}, and the PCI bus has none of NVIDIA, AMD or Intel."),
        )
        .with_plain_message(format!("{symptom}, and this computer has none of NVIDIA, AMD or Intel."))
    } else {
        Problem::failure(
            causes::VULKAN_DRIVER_MISSING,
            format!("{symptom}, so any GPU probably lacks a driver."),
        )
    }
}
