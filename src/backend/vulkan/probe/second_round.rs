//! The second round of Vulkan's probe, which the parent directs after a crash or a hang. It tries each driver alone,
//! and each implicit layer, to find the culprit.

use std::path::Path;

use super::manifests::{self, Layer};
use crate::backend::probe::{Again, Request, SoloRun, Variables, try_each_alone};
use crate::backend::vulkan::evidence::{Culprit, LoaderEvidence, Manifest};
use crate::model::Inventory;
use crate::worker::Ending;

/// Records which drivers or layers fail alone, and lists the devices that work without them.
/// `first_ending` is how the first round ended.
pub(super) fn find_culprits(
    request: &Request,
    first_ending: &Ending,
    inventory: &mut Inventory,
    again: Again<'_>,
) {
    let drivers = manifests::list_drivers(Path::new("/")).unwrap_or_default();
    let layers = manifests::list_implicit_layers();
    let without_layers = disable_layers_except(&layers, None);

    let mut suspects = vec![("the Vulkan drivers without layers".to_owned(), without_layers.clone())];
    for layer in &layers {
        suspects.push((format!("the layer {}", layer.name), disable_layers_except(&layers, Some(layer))));
    }
    for driver in &drivers {
        let variables = [without_layers.clone(), manifests::load_only([driver])].concat();
        suspects.push((format!("the Vulkan driver {}", driver.file), variables));
    }
    let Some(mut runs) = try_each_alone(request, suspects, again) else { return };
    // The runs are in the order of the suspects.
    let run_without_layers = runs.remove(0);
    let driver_runs = runs.split_off(layers.len());
    let layer_runs = runs;

    let culprits = if run_without_layers.fault.is_some() {
        blame_drivers(drivers, driver_runs, inventory)
    } else {
        inventory.platforms = run_without_layers.platforms;
        blame_layers(layers, layer_runs, first_ending)
    };
    inventory.evidence.specific.set(LoaderEvidence { messages: Vec::new(), culprits });
}

/// Lists the drivers that failed alone, and adds the devices that each run found to the inventory.
fn blame_drivers(drivers: Vec<Manifest>, runs: Vec<SoloRun>, inventory: &mut Inventory) -> Vec<Culprit> {
    let mut culprits = Vec::new();
    for (driver, SoloRun { platforms, fault, hung }) in drivers.into_iter().zip(runs) {
        if let Some(fault) = fault {
            let name = driver.library.unwrap_or_else(|| driver.file.clone());
            culprits.push(Culprit { name, manifest: Some(driver.file), fault, hung, ..Culprit::default() });
        }
        for platform in platforms {
            match inventory.platforms.first_mut() {
                Some(instance) => instance.devices.extend(platform.devices),
                None => inventory.platforms.push(platform),
            }
        }
    }
    culprits
}

/// Lists the layers that failed alone. If none did, the layers as a whole get the blame for the first round's fault.
fn blame_layers(layers: Vec<Layer>, runs: Vec<SoloRun>, first_ending: &Ending) -> Vec<Culprit> {
    let mut culprits = Vec::new();
    for (Layer { name, file, off_switch }, SoloRun { fault, hung, .. }) in layers.into_iter().zip(runs) {
        if let Some(fault) = fault {
            let disabled_by = off_switch.map(|(variable, value)| format!("{variable}={value}"));
            culprits.push(Culprit { name, is_layer: true, manifest: Some(file), disabled_by, fault, hung });
        }
    }
    if culprits.is_empty() {
        let fault = first_ending.fault().unwrap_or_default();
        culprits.push(Culprit { is_layer: true, fault, ..Culprit::default() });
    }
    culprits
}

/// Returns the variables that turn off every layer but `kept`. They include each layer's switch, which is all that
/// loaders before 1.3.234 know.
fn disable_layers_except(layers: &[Layer], kept: Option<&Layer>) -> Variables {
    let is_kept = |layer: &Layer| {
        kept.is_some_and(|kept| kept.name == layer.name || kept.off_switch == layer.off_switch)
    };
    let switches = layers.iter().filter(|layer| !is_kept(layer)).filter_map(|layer| layer.off_switch.clone());
    // `Variables` needs static names. Leaking a few is harmless, and happens only after a fault.
    let mut variables: Variables = switches.map(|(name, value)| (&*name.leak(), value)).collect();
    variables.extend(["VK_INSTANCE_LAYERS", "VK_LOADER_LAYERS_ENABLE"].map(|name| (name, String::new())));
    if kept.is_none() {
        variables.push(("VK_LOADER_LAYERS_DISABLE", "~all~".to_owned()));
    }
    variables
}
