//! Why OpenCL fails or sees too few devices.

use std::collections::HashMap;

use super::evidence::{IcdEvidence, IsolatedDriver, LoaderEvidence, UNREGISTERED_DRIVERS};
use super::{causes, empty_platform};
use crate::model::{CauseKind, Platform, Problem, Status, Symptoms, cause, physical_devices};
use crate::text::ShellCommand;

/// Each variable, a word in the names of the platforms that obey it, and their PCI vendor.
const HIDING_VARIABLES: [(&str, &str, &str); 4] = [
    ("CUDA_VISIBLE_DEVICES", "NVIDIA", "nvidia"),
    ("ROCR_VISIBLE_DEVICES", "AMD", "amd"),
    ("GPU_DEVICE_ORDINAL", "AMD", "amd"),
    ("ZE_AFFINITY_MASK", "Intel", "intel"),
];

pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some((kind, verb)) = machine.fault_kind() {
        return faults(machine, kind, verb);
    }
    let mut causes = registration(machine);
    causes.extend(machine.locked_node("/dev/"));
    causes.extend(
        HIDING_VARIABLES.iter().filter_map(|(name, word, vendor)| hidden(machine, name, word, vendor)),
    );
    if causes.is_empty() {
        causes.extend(empty_platform::of_amd(machine));
    }
    if causes.is_empty() && machine.has_devices() {
        causes.extend(no_gpu(machine));
    }
    causes.extend(rusticl(machine));
    causes.extend(pocl(machine));
    if causes.is_empty() {
        causes.extend(empty_platform::of_any(machine));
    }
    let no_driver = [Some(cause::NO_DRIVER), Some(causes::ICD_MISSING)];
    let missing = causes.iter().find(|cause| no_driver.contains(&cause.cause));
    let has_no_platform = machine.inventory.status == Status::Absent;
    causes.extend(missing.filter(|_| has_no_platform).and_then(|missing| machine.gpu_or_none(None, missing)));
    causes.extend(duplicate(machine));
    causes
}

fn name(platform: &Platform) -> &str {
    platform.facts.text("name").unwrap_or("a platform")
}

/// A system on a chip has a GPU that is not on the bus, which its driver then lists.
fn no_gpu(machine: &Symptoms<'_>) -> Option<Problem> {
    let has_only_cpus = machine.inventory.devices().all(|device| device.facts.text("type") == Some("cpu"));
    (has_only_cpus && machine.snapshot.gpus_on_bus()?.is_empty())
        .then(|| Problem::failure(cause::NO_GPU, "The PCI bus has no NVIDIA, AMD or Intel GPU."))
}

fn has_private_loader(machine: &Symptoms<'_>) -> bool {
    let of_system = |path: &str| {
        ["/usr/lib", "/lib", "/System/", "/nix/store/"].iter().any(|folder| path.starts_with(folder))
    };
    machine.library_path().is_some_and(|path| path.starts_with('/') && !of_system(path))
}

fn faults(machine: &Symptoms<'_>, kind: &'static CauseKind, verb: &str) -> Vec<Problem> {
    let evidence = machine.inventory.evidence.own.get::<LoaderEvidence>().cloned().unwrap_or_default();
    let loader = machine.library_path().unwrap_or("The OpenCL loader");
    if evidence.loader_fails_alone {
        let specific = match machine.variable("OPENCL_LAYERS") {
            Some(layers) => Problem::diagnosed(
                kind,
                format!("The loader {verb} with no driver, probably in the layer {layers}."),
                "Run `unset OPENCL_LAYERS`.",
            ),
            None => Problem::failure(
                causes::LOADER_SHADOWED,
                format!("{loader} {verb} even with no driver to load."),
            ),
        };
        return machine.fault().into_iter().chain([specific]).collect();
    }
    let mut causes: Vec<Problem> = evidence.isolated.iter().filter_map(culprit).collect();
    if causes.is_empty() {
        causes.extend(machine.fault());
        if evidence.isolated.len() > 1 {
            let drivers: Vec<&str> = evidence
                .isolated
                .iter()
                .map(|driver| driver.file.as_deref().unwrap_or(&driver.library))
                .collect();
            causes.push(Problem::failure(
                causes::ICD_CONFLICT,
                format!("Each of {} works alone, but together they {verb}.", drivers.join(", ")),
            ));
        }
    }
    if has_private_loader(machine) && evidence.isolated.iter().all(|driver| driver.fault.is_some()) {
        causes.push(Problem::failure(
            causes::LOADER_SHADOWED,
            format!("No driver works through {loader}, which is probably an SDK's private loader."),
        ));
    }
    causes
}

fn culprit(driver: &IsolatedDriver) -> Option<Problem> {
    let (library, fault) = (&driver.library, driver.fault.as_ref()?);
    let kind = if driver.hung { cause::DRIVER_HUNG } else { cause::DRIVER_CRASHED };
    let hint = match &driver.file {
        Some(file) => format!(
            "Update that driver, or leave it out: move {file} away, or set `OCL_ICD_VENDORS` to a folder (with a final slash) that has only the other `.icd` files."
        ),
        None => {
            "Update that driver, or leave it out of `OCL_ICD_VENDORS` and `OCL_ICD_FILENAMES`.".to_owned()
        }
    };
    Some(Problem::diagnosed(kind, format!("Loaded alone, the OpenCL driver {library} {fault}."), hint))
}

fn registration(machine: &Symptoms<'_>) -> Vec<Problem> {
    let no_platforms = machine.inventory.status == Status::Absent;
    let failed_load = machine.inventory.error.as_ref().is_some_and(|error| error.code.is_none());
    if no_platforms && failed_load && machine.library_path().is_none() && machine.snapshot.probed_by.is_some()
    {
        let hint = if machine.on_windows() {
            "Install the GPU's driver, which brings OpenCL.dll."
        } else {
            "Install the loader (Debian: `ocl-icd-libopencl1`; Fedora: `ocl-icd`) and the OpenCL package for the GPU."
        };
        return vec![Problem::diagnosed(
            cause::NO_DRIVER,
            "The OpenCL loader is not installed, or cannot be loaded.",
            hint,
        )];
    }
    let system = machine.system.own.get::<IcdEvidence>().cloned().unwrap_or_default();
    let icds = system.icds.as_deref();
    let mut causes = Vec::new();
    for icd in icds.into_iter().flatten() {
        let source = icd.file.as_deref().unwrap_or("The environment");
        let message = |problem| format!("{source} registers no driver that loads: {problem}.");
        causes.extend(
            icd.problem.as_ref().map(|problem| Problem::failure(causes::ICD_DANGLING, message(problem))),
        );
    }
    for library in &system.opencl_libraries {
        let folder =
            ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().find_map(|name| machine.variable(name));
        let folder = folder
            .filter(|folder| !folder.is_empty() && !system.icd_vendors_is_file)
            .unwrap_or("/etc/OpenCL/vendors");
        let hint = how_to_register(library, folder);
        causes.push(Problem::diagnosed(
            causes::ICD_MISSING,
            format!("{library} is installed, but no `.icd` file names it."),
            hint,
        ));
    }
    if no_platforms && causes.is_empty() {
        let vendors = machine.variable("OCL_ICD_VENDORS");
        causes.extend(match (icds, vendors) {
            (_, Some(file)) if system.icd_vendors_is_file => Some(Problem::failure(
                causes::ICD_VENDORS_FILE,
                format!("OCL_ICD_VENDORS is the file {file}, which this loader probably does not accept."),
            )),
            (Some([]), Some(folder)) => {
                let message = format!("OCL_ICD_VENDORS is `{folder}`, which holds no `.icd` file.");
                Some(Problem::diagnosed(
                    causes::ICD_MISSING,
                    message,
                    "Run `unset OCL_ICD_VENDORS`, or put a driver's `.icd` file there.",
                ))
            }
            (Some([]), None) => Some(Problem::failure(
                causes::ICD_MISSING,
                "No OpenCL driver is registered: there is no `.icd` file.",
            )),
            (None, _) => Some(Problem::failure(
                causes::ICD_MISSING,
                "There is no OpenCL platform, so probably no driver is registered.",
            )),
            // Seen with CUDA 13.0's loader, which puts nothing between the folder and a file's name.
            (Some(_), Some(folder)) if !folder.is_empty() && !folder.ends_with('/') && has_private_loader(machine) => {
                let message = format!("OCL_ICD_VENDORS is `{folder}`, in which this loader probably finds nothing without a final slash.");
                Some(Problem::failure(causes::ICD_VENDORS_SLASH, message))
            }
            (Some(_), _) => None,
        });
    }
    causes
}

/// The command is for root, so it registers only a library that gpugate looks for, whatever a snapshot names.
fn how_to_register(library: &str, folder: &str) -> String {
    let Some((library, file)) = UNREGISTERED_DRIVERS.into_iter().find(|(known, _)| *known == library) else {
        return causes::ICD_MISSING.usual_fix().to_string();
    };
    // Or else mkdir would take the folder for an option.
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.to_owned() };
    let register = ShellCommand::new(["echo", library]).writing_to(&format!("{folder}/{file}"));
    format!("Run {} as root.", ShellCommand::new(["mkdir", "-p", &folder]).and_then(register))
}

/// A driver with nothing to show may list an empty platform, or none.
fn hidden(machine: &Symptoms<'_>, variable: &str, word: &str, vendor: &str) -> Option<Problem> {
    let platforms: Vec<&Platform> =
        machine.inventory.platforms.iter().filter(|platform| name(platform).contains(word)).collect();
    let icds = machine.system.own.get::<IcdEvidence>().and_then(|system| system.icds.as_ref());
    let registered = icds.into_iter().flatten().any(|icd| icd.library.contains(vendor));
    let visible = platforms.iter().map(|platform| platform.devices.len()).sum();
    let present = machine.gpus_of(vendor).map(|gpus| gpus.len()).filter(|count| *count > 0);
    machine.hidden_by(variable, visible, present).filter(|_| registered || !platforms.is_empty())
}

fn is_empty(machine: &Symptoms<'_>, platform_name: &str) -> bool {
    let mut platforms = machine.inventory.platforms.iter();
    platforms
        .any(|platform| name(platform) == platform_name && platform.complete && platform.devices.is_empty())
}

fn pocl(machine: &Symptoms<'_>) -> Option<Problem> {
    let by_cache = || {
        Problem::failure(
            causes::CACHE_UNWRITABLE,
            "PoCL has no devices, probably because it cannot create its cache folder.",
        )
    };
    is_empty(machine, "Portable Computing Language")
        .then(|| machine.hidden_by("POCL_DEVICES", 0, None).unwrap_or_else(by_cache))
}

fn rusticl(machine: &Symptoms<'_>) -> Option<Problem> {
    if !is_empty(machine, "rusticl") {
        return None;
    }
    let message = match machine.variable("RUSTICL_ENABLE") {
        None if machine.snapshot.evidence.is_none() => {
            "The rusticl platform has no devices, probably because RUSTICL_ENABLE is not set.".to_owned()
        }
        None => "The rusticl platform has no devices, and RUSTICL_ENABLE is not set.".to_owned(),
        Some(value) => format!(
            "The rusticl platform has no devices, so RUSTICL_ENABLE (`{value}`) probably names no driver of this machine."
        ),
    };
    let mesa_driver =
        machine.system.pci_gpus.iter().flatten().find_map(|gpu| match gpu.driver.as_deref()? {
            "amdgpu" => Some("radeonsi"),
            "i915" | "xe" => Some("iris"),
            "nouveau" => Some("nouveau"),
            _ => None,
        });
    Some(match mesa_driver {
        Some(driver) => Problem::diagnosed(
            causes::RUSTICL_DISABLED,
            message,
            format!("Set `RUSTICL_ENABLE={driver}` where the program runs."),
        ),
        None => Problem::failure(causes::RUSTICL_DISABLED, message),
    })
}

fn duplicate(machine: &Symptoms<'_>) -> Option<Problem> {
    let mut first_platform = HashMap::new();
    for (platform, numbers) in machine.inventory.platforms.iter().zip(physical_devices(machine.inventory)) {
        for (device, number) in platform.devices.iter().zip(numbers) {
            if let Some(first) = first_platform.insert(number, name(platform)) {
                let device = device.facts.text("name").unwrap_or("One GPU");
                let message =
                    format!("{device} is listed by both {first} and {}, and counts once.", name(platform));
                return Some(Problem::failure(causes::DUPLICATE_DEVICE, message));
            }
        }
    }
    None
}
