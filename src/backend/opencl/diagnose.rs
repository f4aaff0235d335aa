//! Finds out, from a snapshot alone, why OpenCL fails or lists too few devices.

use std::collections::HashMap;

use super::evidence::{IcdEvidence, IsolatedDriver, LoaderEvidence, UNREGISTERED_DRIVERS};
use super::{causes, empty_platform};
use crate::model::{
    CauseKind, DriverAction, DriverStep, Fix, Platform, Problem, Status, Symptoms, cause, physical_devices,
};
use crate::text::ShellCommand;

/// A variable that hides devices from one vendor's driver.
struct HidingVariable {
    name: &'static str,
    /// A word in the names of the platforms that obey the variable.
    platform_word: &'static str,
    /// The vendor of those platforms' GPUs, named as on the PCI bus.
    vendor: &'static str,
}

const HIDING_VARIABLES: [HidingVariable; 4] = [
    HidingVariable { name: "CUDA_VISIBLE_DEVICES", platform_word: "NVIDIA", vendor: "nvidia" },
    HidingVariable { name: "ROCR_VISIBLE_DEVICES", platform_word: "AMD", vendor: "amd" },
    HidingVariable { name: "GPU_DEVICE_ORDINAL", platform_word: "AMD", vendor: "amd" },
    HidingVariable { name: "ZE_AFFINITY_MASK", platform_word: "Intel", vendor: "intel" },
];

/// Lists the causes of OpenCL's trouble. The vaguer ones are looked for only if no other was found.
pub(super) fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some((kind, verb)) = machine.fault_kind() {
        return explain_fault(machine, kind, verb);
    }
    let mut problems = check_registration(machine);
    problems.extend(machine.locked_node("/dev/"));
    problems.extend(HIDING_VARIABLES.iter().filter_map(|variable| find_hidden_devices(machine, variable)));
    if problems.is_empty() {
        problems.extend(empty_platform::explain_amd(machine));
    }
    if problems.is_empty() && machine.has_devices() {
        problems.extend(report_no_gpu(machine));
    }
    problems.extend(empty_platform::explain_rusticl(machine));
    problems.extend(empty_platform::explain_pocl(machine));
    if problems.is_empty() {
        problems.extend(empty_platform::report_any(machine));
    }
    if machine.inventory.status == Status::Absent
        && let Some(missing_driver) = problems.iter().find(|problem| is_missing_driver(problem))
    {
        let any_vendor = None;
        problems.extend(machine.explain_missing_driver(any_vendor, missing_driver));
    }
    problems.extend(find_duplicate_device(machine));
    problems
}

fn is_missing_driver(problem: &Problem) -> bool {
    problem.is_caused_by(cause::NO_DRIVER) || problem.is_caused_by(causes::ICD_MISSING)
}

fn name_of(platform: &Platform) -> &str {
    platform.facts.text("name").unwrap_or("a platform")
}

/// Reports a machine that has no GPU. An empty bus is not enough, because a system on a chip has a GPU that is not on
/// the bus. So OpenCL must also list only CPUs.
fn report_no_gpu(machine: &Symptoms<'_>) -> Option<Problem> {
    let has_only_cpus = machine.inventory.devices().all(|device| device.facts.text("type") == Some("cpu"));
    (has_only_cpus && machine.snapshot.gpus_on_bus()?.is_empty()).then(|| {
        Problem::failure(cause::NO_GPU, "The PCI bus has no NVIDIA, AMD or Intel GPU.")
            .with_plain_message("This computer has no NVIDIA, AMD or Intel GPU.")
    })
}

/// Tells whether the loader that was probed lies outside the system's folders, as an SDK's copy does.
fn has_private_loader(machine: &Symptoms<'_>) -> bool {
    const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib", "/lib", "/System/", "/nix/store/"];
    let Some(path) = machine.library_path() else { return false };
    path.starts_with('/') && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Blames a crash or a hang on the loader, on single drivers, or on the drivers together. `verb` is "crashed" or
/// "hung", and `kind` is the cause that goes with it.
fn explain_fault(machine: &Symptoms<'_>, kind: &'static CauseKind, verb: &str) -> Vec<Problem> {
    let evidence = machine.inventory.evidence.specific.get::<LoaderEvidence>().cloned().unwrap_or_default();
    let loader = machine.library_path().unwrap_or("The OpenCL loader");
    if evidence.loader_fails_alone {
        let of_loader = match machine.variable("OPENCL_LAYERS") {
            Some(layers) => Problem::diagnosed(
                kind,
                format!("The loader {verb} with no driver, probably in the layer {layers}."),
                Fix::unset_variable("OPENCL_LAYERS"),
            ),
            None => Problem::failure(
                causes::LOADER_SHADOWED,
                format!("{loader} {verb} even with no driver to load."),
            ),
        };
        return machine.fault().into_iter().chain([of_loader]).collect();
    }
    let drivers = &evidence.isolated;
    let mut problems: Vec<Problem> = drivers.iter().filter_map(blame_driver).collect();
    if problems.is_empty() {
        problems.extend(machine.fault());
        if drivers.len() > 1 {
            let names: Vec<&str> =
                drivers.iter().map(|driver| driver.file.as_deref().unwrap_or(&driver.library)).collect();
            let message = format!("Each of {} works alone, but together they {verb}.", names.join(", "));
            problems.push(Problem::failure(causes::ICD_CONFLICT, message));
        }
    }
    if has_private_loader(machine) && drivers.iter().all(|driver| driver.fault.is_some()) {
        let message = format!("No driver works through {loader}, which is probably an SDK's private loader.");
        problems.push(Problem::failure(causes::LOADER_SHADOWED, message));
    }
    problems
}

/// Reports a driver that crashed or hung when it was loaded alone.
fn blame_driver(driver: &IsolatedDriver) -> Option<Problem> {
    let fault = driver.fault.as_ref()?;
    let kind = if driver.hung { cause::DRIVER_HUNG } else { cause::DRIVER_CRASHED };
    let or_leave_out = match &driver.file {
        Some(file) => format!(
            ", or leave it out: move {file} away, or set `OCL_ICD_VENDORS` to a folder (with a final slash) \
             that has only the other `.icd` files."
        ),
        None => ", or leave it out of `OCL_ICD_VENDORS` and `OCL_ICD_FILENAMES`.".to_owned(),
    };
    Some(Problem::diagnosed(
        kind,
        format!("Loaded alone, the OpenCL driver {} {fault}.", driver.library),
        DriverStep::for_named_driver(DriverAction::Update).with_ending(or_leave_out),
    ))
}

/// Checks that there is a loader, that every registered driver loads, and that every installed one is registered.
fn check_registration(machine: &Symptoms<'_>) -> Vec<Problem> {
    if let Some(problem) = report_missing_loader(machine) {
        return vec![problem];
    }
    let evidence = machine.system.specific.get::<IcdEvidence>().cloned().unwrap_or_default();
    let mut problems = Vec::new();
    for icd in evidence.icds.iter().flatten() {
        if let Some(reason) = &icd.problem {
            let source = icd.file.as_deref().unwrap_or("The environment");
            let message = format!("{source} registers no driver that loads: {reason}.");
            problems.push(Problem::failure(causes::ICD_DANGLING, message));
        }
    }
    for library in &evidence.opencl_libraries {
        problems.push(Problem::diagnosed(
            causes::ICD_MISSING,
            format!("{library} is installed, but no `.icd` file names it."),
            how_to_register(library, vendors_folder(machine, &evidence)),
        ));
    }
    if machine.inventory.status == Status::Absent && problems.is_empty() {
        problems.extend(explain_no_platform(machine, &evidence));
    }
    problems
}

fn report_missing_loader(machine: &Symptoms<'_>) -> Option<Problem> {
    // An error with a code came from a loader, so only one without a code can mean that there is none.
    let has_error_without_code = machine.inventory.error.as_ref().is_some_and(|error| error.code.is_none());
    if !has_error_without_code {
        return None;
    }
    let advice = "Install the loader (Debian: `ocl-icd-libopencl1`; Fedora: `ocl-icd`) and the OpenCL package for the GPU.";
    machine.missing_loader("OpenCL", "OpenCL.dll", advice)
}

/// Names the folder in which the machine's loader looks for `.icd` files.
fn vendors_folder<'a>(machine: &'a Symptoms<'_>, evidence: &IcdEvidence) -> &'a str {
    let named = machine.variable("OCL_ICD_VENDORS").or_else(|| machine.variable("OPENCL_VENDOR_PATH"));
    named
        .filter(|folder| !folder.is_empty() && !evidence.icd_vendors_is_file)
        .unwrap_or("/etc/OpenCL/vendors")
}

/// Gives the command that writes an `.icd` file. The user will run it as root, so it is given only for a library of
/// [`UNREGISTERED_DRIVERS`], and never for just any name that a snapshot holds.
fn how_to_register(library: &str, folder: &str) -> Fix {
    let Some((library, file)) = UNREGISTERED_DRIVERS.into_iter().find(|(known, _)| *known == library) else {
        return causes::ICD_MISSING.usual_fix();
    };
    // mkdir would take a name that starts with `-` for an option.
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.to_owned() };
    let register = ShellCommand::new(["echo", library]).writing_to(&format!("{folder}/{file}"));
    Fix::run(ShellCommand::new(["mkdir", "-p", &folder]).and_then(register), " as root")
}

/// Explains a loader that lists no platform, though no driver is broken or unregistered.
fn explain_no_platform(machine: &Symptoms<'_>, evidence: &IcdEvidence) -> Option<Problem> {
    let lacks_slash = |folder: &str| !folder.is_empty() && !folder.ends_with('/');
    Some(match (evidence.icds.as_deref(), machine.variable("OCL_ICD_VENDORS")) {
        (_, Some(file)) if evidence.icd_vendors_is_file => Problem::failure(
            causes::ICD_VENDORS_FILE,
            format!("OCL_ICD_VENDORS is the file {file}, which this loader probably does not accept."),
        ),
        (Some([]), Some(folder)) => Problem::diagnosed(
            causes::ICD_MISSING,
            format!("OCL_ICD_VENDORS is `{folder}`, which holds no `.icd` file."),
            Fix::run(
                ShellCommand::new(["unset", "OCL_ICD_VENDORS"]),
                ", or put a driver's `.icd` file there",
            ),
        ),
        (Some([]), None) => {
            Problem::failure(causes::ICD_MISSING, "No OpenCL driver is registered: there is no `.icd` file.")
        }
        (None, _) => Problem::failure(
            causes::ICD_MISSING,
            "There is no OpenCL platform, so probably no driver is registered.",
        )
        .with_plain_message("Probably no driver is registered."),
        // CUDA 13.0's loader was seen to put nothing between the folder and a file's name.
        (Some(_), Some(folder)) if lacks_slash(folder) && has_private_loader(machine) => Problem::failure(
            causes::ICD_VENDORS_SLASH,
            format!(
                "OCL_ICD_VENDORS is `{folder}`, in which this loader probably finds nothing \
                 without a final slash."
            ),
        ),
        (Some(_), _) => return None,
    })
}

/// Reports a variable that hides devices, if its vendor's driver is there. A driver with nothing to show may list an
/// empty platform or none, so it is enough that the driver is registered.
fn find_hidden_devices(machine: &Symptoms<'_>, variable: &HidingVariable) -> Option<Problem> {
    let obeys = |platform: &&Platform| name_of(platform).contains(variable.platform_word);
    let platforms: Vec<&Platform> = machine.inventory.platforms.iter().filter(obeys).collect();
    let icds = machine.system.specific.get::<IcdEvidence>().and_then(|evidence| evidence.icds.as_ref());
    let is_registered = icds.into_iter().flatten().any(|icd| icd.library.contains(variable.vendor));
    if platforms.is_empty() && !is_registered {
        return None;
    }
    let visible = platforms.iter().map(|platform| platform.devices.len()).sum();
    let on_bus = machine.gpus_of(variable.vendor).map(|gpus| gpus.len()).filter(|count| *count > 0);
    machine.hidden_by(variable.name, visible, on_bus)
}

/// Reports the first GPU that two platforms list.
fn find_duplicate_device(machine: &Symptoms<'_>) -> Option<Problem> {
    let mut platform_of_gpu = HashMap::new();
    for (platform, gpu_numbers) in machine.inventory.platforms.iter().zip(physical_devices(machine.inventory))
    {
        for (device, gpu_number) in platform.devices.iter().zip(gpu_numbers) {
            if let Some(first) = platform_of_gpu.insert(gpu_number, name_of(platform)) {
                let gpu = device.facts.text("name").unwrap_or("One GPU");
                let message =
                    format!("{gpu} is listed by both {first} and {}, and counts once.", name_of(platform));
                return Some(Problem::failure(causes::DUPLICATE_DEVICE, message));
            }
        }
    }
    None
}
