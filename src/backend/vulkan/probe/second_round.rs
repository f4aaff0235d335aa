//! After a crash or a hang: each driver alone, and each implicit layer alone.

use std::path::Path;

use super::manifests::{self, Layer};
use crate::backend::probe::{Again, Attempt, Request, Variables};
use crate::backend::vulkan::evidence::{Culprit, LoaderEvidence};
use crate::model::Inventory;
use crate::worker::Ending;

/// Names them, and lists the healthy devices. The status stays: a program loads all that the probe did.
pub(super) fn find_culprits(request: &Request, inventory: &mut Inventory, again: Again<'_>) {
    let (drivers, layers) =
        (manifests::drivers(Path::new("/")).unwrap_or_default(), manifests::implicit_layers());
    let attempt = |subject: String, environment| Attempt { request: request.clone(), subject, environment };
    let mut attempts =
        vec![attempt("the Vulkan drivers without layers".to_owned(), only_layer(&layers, None))];
    attempts.extend(
        layers.iter().map(|own| attempt(format!("the layer {}", own.name), only_layer(&layers, Some(own)))),
    );
    attempts.extend(drivers.iter().map(|own| {
        attempt(
            format!("the Vulkan driver {}", own.file),
            [only_layer(&layers, None), manifests::only([own])].concat(),
        )
    }));
    let mut answers = again(attempts);
    // What was never loaded is no culprit.
    if answers.iter().any(|(_, ending)| matches!(ending, Ending::NotStarted(_))) {
        return;
    }
    let of_drivers = answers.split_off(1 + layers.len());
    let (bare, bare_ending) = answers.remove(0);
    let fault = |ending: &Ending| {
        Some(Culprit {
            fault: ending.fault()?,
            hung: matches!(ending, Ending::Hung(_)),
            ..Culprit::default()
        })
    };
    let mut culprits = Vec::new();
    if bare_ending.fault().is_none() {
        inventory.platforms = bare.platforms;
        for (Layer { name, file, switch }, (_, ending)) in layers.into_iter().zip(answers) {
            let disabled_by = switch.map(|(name, value)| format!("{name}={value}"));
            culprits.extend(fault(&ending).map(|own| Culprit {
                name,
                is_layer: true,
                manifest: Some(file),
                disabled_by,
                ..own
            }));
        }
        if culprits.is_empty() {
            let said =
                inventory.error.as_ref().map(|error| error.message.trim_start_matches("it ").to_owned());
            culprits.push(Culprit { is_layer: true, fault: said.unwrap_or_default(), ..Culprit::default() });
        }
    } else {
        for (driver, (alone, ending)) in drivers.into_iter().zip(of_drivers) {
            let name = driver.library.unwrap_or_else(|| driver.file.clone());
            culprits.extend(fault(&ending).map(|own| Culprit { name, manifest: Some(driver.file), ..own }));
            for platform in alone.platforms {
                match inventory.platforms.first_mut() {
                    Some(first) => first.devices.extend(platform.devices),
                    None => inventory.platforms.push(platform),
                }
            }
        }
    }
    inventory.evidence.own.set(LoaderEvidence { messages: Vec::new(), culprits });
}

/// Loaders before 1.3.234 know only each layer's own switch.
fn only_layer(layers: &[Layer], kept: Option<&Layer>) -> Variables {
    let is_kept =
        |layer: &Layer| kept.is_some_and(|kept| kept.name == layer.name || kept.switch == layer.switch);
    let switches = layers.iter().filter(|layer| !is_kept(layer)).filter_map(|layer| layer.switch.clone());
    // A few names, once a fault.
    let mut variables: Variables = switches.map(|(name, value)| (&*name.leak(), value)).collect();
    variables.extend(["VK_INSTANCE_LAYERS", "VK_LOADER_LAYERS_ENABLE"].map(|name| (name, String::new())));
    variables.extend(kept.is_none().then(|| ("VK_LOADER_LAYERS_DISABLE", "~all~".to_owned())));
    variables
}
