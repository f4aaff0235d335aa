//! Multi-Instance GPU (MIG), which splits a GPU into instances: which GPUs have it, how many instances one process
//! sees, and the problems that follow.
//!
//! The rules are those of "CUDA Device Enumeration" in NVIDIA's MIG User Guide.

use super::causes;
use super::evidence::ManagedGpu;
use crate::model::bytes::GIB;
use crate::model::{
    Device, DriverAction, DriverOwner, DriverStep, Facts, Fix, Inventory, Problem, Symptoms, cause,
};
use crate::text::counted;

/// The most instances that one process sees, over all GPUs.
pub(super) const MOST_INSTANCES: usize = 64;

/// Tells whether a process sees several instances, or `None` if the driver's version is unknown.
///
/// From driver 570 a process sees a compute instance of each GPU instance, and whole GPUs too. Before, it sees the
/// first instance and nothing else.
pub(super) fn sees_several(platform: &Facts) -> Option<bool> {
    let by_cuda = || Some(platform.version("cuda_version")?.major_minor() >= (12, 8));
    platform.version("driver_version").map(|driver| driver.part(0) >= 570).or_else(by_cuda)
}

/// Tells whether a GPU may have a MIG mode. Its driver, model, generation or size can each rule that out.
pub(super) fn is_possible(platform: &Facts, gpu: &Facts) -> bool {
    let capability = gpu.version("compute_capability").map(|capability| capability.major_minor());
    let driver_has_mig = platform.version("driver_version").is_none_or(|driver| driver.part(0) >= 450);
    let generation_lacks_mig = matches!(capability, Some((..=7, _) | (8, 1..) | (12, 1)));
    let is_geforce = gpu.text("name").is_some_and(|name| name.contains("GeForce"));
    // Only Windows has driver models.
    let is_on_windows = gpu.text("driver_model").is_some();
    // The smallest GPU that has MIG is the A30, with 24 GB.
    let is_large_enough = gpu.number("memory").is_none_or(|memory| memory > 20 * GIB);
    driver_has_mig && !generation_lacks_mig && !is_geforce && !is_on_windows && is_large_enough
}

/// Tells whether the driver is known to show a process several instances.
fn driver_shows_several(inventory: &Inventory) -> bool {
    inventory.platforms.first().and_then(|platform| sees_several(&platform.facts)) == Some(true)
}

/// Counts the devices that the GPUs which NVML lists would give a process, if no variable hid any.
pub(super) fn count_offered_devices(inventory: &Inventory) -> usize {
    let gpus = ManagedGpu::all_of(inventory);
    if driver_shows_several(inventory) {
        gpus.iter().map(|gpu| gpu.mig_instances.unwrap_or(1).max(1) as usize).sum()
    } else {
        gpus.len()
    }
}

fn is_instance(device: &Device) -> bool {
    device.facts.flag("mig") == Some(true)
        || device.facts.text("uuid").is_some_and(|uuid| uuid.starts_with("MIG-"))
}

/// Finds out whether MIG's own rules keep a process from seeing some of the machine's instances.
pub(super) fn hidden_instances(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpus = ManagedGpu::all_of(machine.inventory);
    let instances: usize = gpus.iter().filter_map(|gpu| gpu.mig_instances).map(|count| count as usize).sum();
    let whole_gpus = gpus.iter().filter(|gpu| gpu.mig_instances.is_none()).count();
    let visible = machine.inventory.devices().count();
    let asked_for = machine.variable("CUDA_VISIBLE_DEVICES").map(|list| list.split(',').count());
    if instances == 0 || visible == 0 || asked_for.is_some_and(|count| count <= visible) {
        return None;
    }
    let seen = machine.inventory.devices().filter(|device| is_instance(device)).count();
    let all_instances = counted(instances, "MIG instance");
    let shows_several = driver_shows_several(machine.inventory);
    let (message, to_see_more) = if shows_several && (1..instances).contains(&seen) {
        let message = format!(
            "A process sees {seen} of {all_instances}: one compute instance of each GPU instance, and 64 at most."
        );
        (message, Fix::from("For more devices, make more GPU instances."))
    } else if !shows_several && visible == 1 && instances + whole_gpus > 1 {
        let beside =
            if whole_gpus > 0 { format!(" and {}", counted(whole_gpus, "whole GPU")) } else { String::new() };
        let message = format!(
            "The machine has {all_instances}{beside}, and before driver 570 a process sees only one instance."
        );
        let newer_driver = DriverStep::new(DriverAction::Unparsed, DriverOwner::Vendor("nvidia"), "")
            .with_lead("For several at once, use driver 570 or later, or leave MIG mode.")
            .with_ending("");
        (message, newer_driver.into())
    } else {
        return None;
    };
    let choose = "Set CUDA_VISIBLE_DEVICES to the UUID that `nvidia-smi -L` gives for the one to use.";
    Some(Problem::diagnosed(cause::DEVICES_HIDDEN, message, Fix::from(choose).then(to_see_more)))
}

/// Finds a GPU that is in MIG mode and has no instances, which CUDA does not list at all.
pub(super) fn gpu_without_instances(machine: &Symptoms<'_>) -> Option<Problem> {
    let gpu = ManagedGpu::all_of(machine.inventory).iter().find(|gpu| gpu.mig_instances == Some(0))?;
    let name = gpu.name.as_deref().unwrap_or("A GPU");
    Some(Problem::failure(
        causes::MIG_NO_INSTANCES,
        format!("{name} is in MIG mode with no instances, so CUDA cannot use it."),
    ))
}
