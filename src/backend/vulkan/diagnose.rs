//! Why Vulkan fails or sees too few devices.

use super::causes;
use super::evidence::{
    Culprit, DRIVER_VARIABLES, LoaderEvidence, Manifest, ManifestEvidence, NVIDIA_LIBRARY,
};
use crate::model::{Problem, Status, Symptoms, cause};
use crate::text::ShellCommand;

/// Besides those that name manifests.
pub(super) const HIDING_VARIABLES: [&str; 7] = [
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
    "VK_LOADER_VENDOR_ID_FILTER",
    "VK_LOADER_DEVICE_ID_FILTER",
    "VK_LOADER_DRIVER_ID_FILTER",
    "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE",
    "MESA_VK_DEVICE_SELECT",
];

/// As on the bus, in a sentence, its `vendorID`, and what installs its driver.
const VENDORS: [(&str, &str, u64, &str); 3] = [
    (
        "nvidia",
        "NVIDIA",
        0x10de,
        "Install the graphics libraries of NVIDIA's driver (Debian: `nvidia-vulkan-icd`; Ubuntu: `libnvidia-gl-NNN`), which headless packages leave out.",
    ),
    (
        "amd",
        "AMD",
        0x1002,
        "Install Mesa's RADV (`mesa-vulkan-drivers`; Arch: `vulkan-radeon`), or a newer Mesa if the GPU is recent.",
    ),
    (
        "intel",
        "Intel",
        0x8086,
        "Install Mesa's ANV (`mesa-vulkan-drivers`; Arch: `vulkan-intel`), or a newer Mesa if the GPU is recent.",
    ),
];

pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    let loader = machine.inventory.evidence.own.get::<LoaderEvidence>().cloned().unwrap_or_default();
    if machine.fault_kind().is_some() {
        let named: Vec<Problem> = loader.culprits.iter().map(culprit).collect();
        return if named.is_empty() { Vec::from_iter(machine.fault()) } else { named };
    }
    if has_no_loader(machine) {
        let hint = if machine.on_windows() {
            "Install the GPU's driver, which brings vulkan-1.dll."
        } else {
            "Install the loader (Debian: `libvulkan1`; Fedora: `vulkan-loader`) and the GPU's Vulkan driver."
        };
        let missing = Problem::diagnosed(
            cause::NO_DRIVER,
            "The Vulkan loader is not installed, or cannot be loaded.",
            hint,
        );
        let on_bus = machine.gpu_or_none(None, &missing);
        return [missing].into_iter().chain(on_bus).collect();
    }
    let system = machine.system.own.get::<ManifestEvidence>().cloned().unwrap_or_default();
    let manifests = system.vulkan_manifests.as_deref().unwrap_or_default();
    let mut causes = variables(machine, manifests);
    // The loader complains of a variable's missing file too.
    let is_said = |message: &&String| manifests.iter().any(|own| !own.exists && message.contains(&own.file));
    for cause in
        loader.messages.iter().filter(|own| !is_said(own)).filter_map(|own| complaint(own, manifests))
    {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    // Older loaders skip such a file in silence.
    for Manifest { file, .. } in manifests.iter().filter(|own| own.exists && own.library.is_none()) {
        if !causes.iter().any(|cause| cause.message.contains(file)) {
            let message = format!("{file} cannot be read, is not valid JSON, or names no library.");
            causes.push(Problem::diagnosed(
                causes::MANIFEST_DANGLING,
                message,
                format!("Reinstall that driver, or delete {file}."),
            ));
        }
    }
    causes.extend(machine.locked_node("/dev/dri/").or_else(|| machine.locked_node("/dev/nvidia")));
    causes.extend(nvidia(machine, &system));
    if causes.is_empty() {
        causes = unreached(machine, &system);
    }
    causes
}

fn has_no_loader(machine: &Symptoms<'_>) -> bool {
    machine.inventory.status == Status::Absent
        && machine.library_path().is_none()
        && machine.snapshot.probed_by.is_some()
}

fn culprit(culprit: &Culprit) -> Problem {
    let Culprit { name, fault, .. } = culprit;
    match (&culprit.manifest, culprit.is_layer) {
        (Some(file), false) => Problem::diagnosed(
            if culprit.hung { cause::DRIVER_HUNG } else { cause::DRIVER_CRASHED },
            format!("Loaded alone, the Vulkan driver {name} {fault}."),
            format!(
                "Update that driver, or leave it out: move {file} away, or set `VK_DRIVER_FILES` to the other manifests."
            ),
        ),
        (Some(file), true) => Problem::diagnosed(
            causes::LAYER_FAULT,
            format!("The drivers work, but with the implicit layer {name} the probe {fault}."),
            format!("Update or uninstall the layer ({file}), or set {}.", switch_of(culprit)),
        ),
        (None, _) => Problem::diagnosed(
            causes::LAYER_FAULT,
            format!("The drivers work with no layer, but with the layers the probe {fault}."),
            "Unset `VK_INSTANCE_LAYERS` and `VK_LOADER_LAYERS_ENABLE`, or set `VK_LOADER_LAYERS_DISABLE=~implicit~`.",
        ),
    }
}

/// The setting that turns a layer off. A manifest or snapshot could name any variable, such as `LD_PRELOAD`,
/// so its own is shown only if the value is a plain number.
fn switch_of(layer: &Culprit) -> ShellCommand {
    let stated = layer.disabled_by.as_deref().and_then(|setting| setting.split_once('='));
    let own_switch = stated.filter(|(_, value)| value.parse::<u8>().is_ok());
    own_switch
        .and_then(|(variable, value)| ShellCommand::assignment(variable, value))
        .or_else(|| ShellCommand::assignment("VK_LOADER_LAYERS_DISABLE", &layer.name))
        .unwrap_or_else(|| ShellCommand::export("VK_LOADER_LAYERS_DISABLE", "~implicit~"))
}

fn has_device_of(machine: &Symptoms<'_>, vendor: u64) -> bool {
    machine.inventory.devices().any(|device| device.facts.number("vendor_id") == Some(vendor))
}

fn has_gpu(machine: &Symptoms<'_>) -> bool {
    machine.inventory.devices().any(|device| device.facts.text("type") != Some("cpu"))
}

fn driver_variable<'a>(machine: &'a Symptoms<'_>) -> Option<(&'static str, &'a str)> {
    DRIVER_VARIABLES.into_iter().find_map(|name| Some((name, machine.variable(name)?)))
}

fn variables(machine: &Symptoms<'_>, manifests: &[Manifest]) -> Vec<Problem> {
    let unset = |name: &str| format!("Run {}, or correct it.", ShellCommand::new(["unset", name]));
    let mut causes = Vec::new();
    if let Some((name, value)) = driver_variable(machine) {
        let missing = manifests.iter().find(|manifest| !manifest.exists);
        let lacks_gpu =
            !has_gpu(machine) || VENDORS.iter().any(|(vendor, _, id, _)| is_unreached(machine, vendor, *id));
        causes.extend(
            match missing {
                _ if value.is_empty() && !machine.has_devices() => Some((
                    causes::BAD_VARIABLE,
                    format!("{name} is set but empty, so the loader loads no driver."),
                )),
                Some(Manifest { file, .. }) => {
                    Some((causes::BAD_VARIABLE, format!("{name} names {file}, which does not exist.")))
                }
                None => lacks_gpu.then(|| {
                    (
                        cause::DEVICES_HIDDEN,
                        format!("{name} is `{value}`, which hides any other driver's devices."),
                    )
                }),
            }
            .map(|(kind, message)| Problem::diagnosed(kind, message, unset(name))),
        );
    }
    for name in HIDING_VARIABLES {
        // Without `!`, Mesa's variable only puts a device first.
        let hides =
            |value: &&str| !value.is_empty() && (name != "MESA_VK_DEVICE_SELECT" || value.ends_with('!'));
        causes.extend(machine.variable(name).filter(hides).map(|value| {
            Problem::diagnosed(
                cause::DEVICES_HIDDEN,
                format!("{name} is `{value}`, which probably hides devices."),
                unset(name),
            )
        }));
    }
    causes
}

/// For the errors of the loader, and of NVIDIA's driver, that are about a driver.
fn complaint(message: &str, manifests: &[Manifest]) -> Option<Problem> {
    // A system with 32-bit drivers has manifests for both sizes.
    if message.to_ascii_lowercase().contains("layer") || message.contains("wrong ELF class") {
        return None;
    }
    let missing = regex!(r"([^ :']+): cannot open shared object|unable to open '([^']+)'").captures(message);
    if let Some(library) = missing.and_then(|found| found.get(1).or(found.get(2))).map(|own| own.as_str()) {
        let owner =
            manifests.iter().find(|own| own.library.as_ref().is_some_and(|own| library.ends_with(own)));
        return Some(match owner {
            Some(Manifest { file, .. }) => Problem::diagnosed(
                causes::MANIFEST_DANGLING,
                format!("{file} names {library}, which does not exist."),
                format!("Reinstall that driver, or delete {file}."),
            ),
            None => Problem::diagnosed(
                causes::MANIFEST_DANGLING,
                format!("A Vulkan driver cannot be loaded, for want of {library}."),
                if library.contains("nvidia") {
                    "Reinstall NVIDIA's driver. In a container, add `graphics` to `NVIDIA_DRIVER_CAPABILITIES`.".to_owned()
                } else {
                    format!("Install the package that has {library}.")
                },
            ),
        });
    }
    let said = format!("The loader says: {}.", message.trim_end_matches('.'));
    if message.contains("Could not get 'vkCreateInstance'") && message.contains("nvidia") {
        let hint = "See that `nvidia-smi` works. In a container, install `libegl1` and add `graphics` to `NVIDIA_DRIVER_CAPABILITIES`.";
        Some(Problem::diagnosed(causes::MANIFEST_DANGLING, said, hint))
    } else if message.contains("Failed to open JSON file") {
        let hint = "Correct or unset `VK_DRIVER_FILES` and `VK_ICD_FILENAMES`, or reinstall that driver.";
        Some(Problem::diagnosed(causes::MANIFEST_DANGLING, said, hint))
    } else {
        regex!("Failed to parse|Could not get|undefined symbol|' not found|invalid ELF|file too short|Failed to open dynamic")
            .is_match(message)
            .then(|| Problem::failure(causes::MANIFEST_DANGLING, said))
    }
}

/// A container sees the host's whole bus, so there only a device node shows a GPU.
fn is_unreached(machine: &Symptoms<'_>, vendor: &str, id: u64) -> bool {
    let is_on_bus = machine.gpus_of(vendor).is_some_and(|gpus| !gpus.is_empty());
    let nodes = || machine.system.device_nodes.iter().flatten();
    let is_present = match vendor {
        "nvidia" => machine.node("/dev/nvidiactl").is_some() || (is_on_bus && !machine.in_container()),
        _ => is_on_bus && (!machine.in_container() || nodes().any(|node| node.path.starts_with("/dev/dri/"))),
    };
    is_present && !has_device_of(machine, id)
}

fn nvidia(machine: &Symptoms<'_>, system: &ManifestEvidence) -> Option<Problem> {
    let manifests =
        system.vulkan_manifests.as_ref().filter(|_| is_unreached(machine, "nvidia", VENDORS[0].2))?;
    let is_registered =
        manifests.iter().flat_map(|own| &own.library).any(|library| library.contains("nvidia"));
    if machine.in_container() && !system.has_nvidia_vulkan && !is_registered {
        let setting =
            machine.variable("NVIDIA_DRIVER_CAPABILITIES").map_or("not set".into(), |own| format!("`{own}`"));
        let message = format!(
            "The container has NVIDIA's GPU but not {NVIDIA_LIBRARY}, and NVIDIA_DRIVER_CAPABILITIES is {setting}."
        );
        return Some(Problem::failure(causes::NO_GRAPHICS_CAPABILITY, message));
    }
    (system.has_nvidia_vulkan && !is_registered && driver_variable(machine).is_none()).then(|| {
        let manifest = format!(
            r#"{{"file_format_version": "1.0.0", "ICD": {{"library_path": "{NVIDIA_LIBRARY}", "api_version": "1.3.0"}}}}"#
        );
        Problem::diagnosed(
            causes::MANIFEST_MISSING,
            format!("{NVIDIA_LIBRARY} is installed, but no manifest names it."),
            format!("Point `VK_DRIVER_FILES` to the driver's nvidia_icd.json, or write `{manifest}` to /etc/vulkan/icd.d/nvidia_icd.json."),
        )
    })
}

/// Where nothing else explains a GPU that Vulkan does not list.
fn unreached(machine: &Symptoms<'_>, system: &ManifestEvidence) -> Vec<Problem> {
    let only = match machine.inventory.devices().next() {
        Some(device) if !has_gpu(machine) => {
            format!(", only {}", device.facts.text("name").unwrap_or("a CPU"))
        }
        _ => String::new(),
    };
    // A CPU device that may yet pass leaves the verdict open for reasons of its own.
    let wants_gpu = !(has_gpu(machine) || (machine.undecided && machine.has_devices()));
    if machine.in_wsl() && wants_gpu {
        return vec![Problem::failure(causes::WSL, format!("This is WSL, and Vulkan lists no GPU{only}."))];
    }
    let lacking = VENDORS.iter().filter(|(vendor, _, id, _)| is_unreached(machine, vendor, *id));
    let causes = Vec::from_iter(lacking.map(|(_, title, _, hint)| {
        let message = format!("The machine has an {title} GPU, but Vulkan does not list it{only}.");
        Problem::diagnosed(causes::DRIVER_MISSING, message, *hint)
    }));
    // A list that is cut short may lack the GPU for no other reason.
    let is_whole = machine.inventory.platforms.iter().all(|platform| platform.complete);
    if !causes.is_empty() || !wants_gpu || !is_whole {
        return causes;
    }
    let has_bus_gpu = machine.system.pci_gpus.as_ref().map(|gpus| !gpus.is_empty());
    vec![if machine.in_container() && has_bus_gpu != Some(false) {
        Problem::diagnosed(
            cause::CONTAINER_WITHOUT_GPU,
            format!("Vulkan lists no GPU{only}, probably because this container was given none."),
            "Start the container with `--device /dev/dri` (AMD, Intel), or with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=all`.",
        )
    } else if system.vulkan_manifests.as_ref().is_some_and(Vec::is_empty) {
        Problem::failure(causes::MANIFEST_MISSING, "No Vulkan driver is registered: there is no manifest.")
    } else if has_bus_gpu == Some(false) {
        Problem::failure(
            cause::NO_GPU,
            format!("Vulkan lists no GPU{only}, and the PCI bus has none of NVIDIA, AMD or Intel."),
        )
    } else {
        Problem::failure(
            causes::DRIVER_MISSING,
            format!("Vulkan lists no GPU{only}, so any GPU probably lacks a driver."),
        )
    }]
}
