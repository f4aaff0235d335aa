//! Works out which platform a program takes when it uses only one, and whether any platform has a GPU.
//!
//! Many programs take the first platform that has a GPU, or the very first if none has. A pasted report may lack
//! platforms, devices or their types, so either fact can stay unknown.

use crate::model::{Inventory, Platform, Value};

/// Sets or removes the facts `first_choice` and `gpu_listed` of every platform.
pub(super) fn derive(inventory: &mut Inventory) {
    let with_gpu: Vec<Option<bool>> = inventory.platforms.iter().map(has_gpu).collect();
    let any_has_gpu = with_gpu.contains(&Some(true));
    let none_has_gpu = inventory.complete && with_gpu.iter().all(|has_gpu| *has_gpu == Some(false));
    let no_later_has_gpu = with_gpu.iter().skip(1).all(|has_gpu| *has_gpu == Some(false));

    // Whether a platform before the current one has a GPU. That is unknown from the start if the list is incomplete,
    // since a missing platform may be an earlier one.
    let mut earlier_has_gpu = if inventory.complete { Some(false) } else { None };
    for (index, (platform, has_gpu)) in inventory.platforms.iter_mut().zip(with_gpu).enumerate() {
        let is_first_choice = match (earlier_has_gpu, has_gpu) {
            (Some(true), _) => Some(false),
            (Some(false), Some(true)) => Some(true),
            // The very first platform is taken whether it has a GPU or not, if no other has one.
            (Some(false), _) if index == 0 && no_later_has_gpu => Some(true),
            // A platform without a GPU is taken only if it is the very first and no other has one.
            (_, Some(false)) if index > 0 || any_has_gpu => Some(false),
            _ => None,
        };
        set_or_remove(platform, "first_choice", is_first_choice);
        let is_gpu_listed = match (any_has_gpu, none_has_gpu) {
            (true, _) => Some(true),
            (_, true) => Some(false),
            _ => None,
        };
        set_or_remove(platform, "gpu_listed", is_gpu_listed);
        earlier_has_gpu = match (earlier_has_gpu, has_gpu) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
    }
}

/// Tells whether the platform has a GPU, if its list of devices shows that.
fn has_gpu(platform: &Platform) -> Option<bool> {
    let types = || platform.devices.iter().map(|device| device.facts.text("type"));
    if types().any(|kind| kind == Some("gpu")) {
        return Some(true);
    }
    (platform.complete && types().all(|kind| kind.is_some())).then_some(false)
}

/// Sets a bool fact, or removes it if the answer is unknown.
fn set_or_remove(platform: &mut Platform, key: &'static str, answer: Option<bool>) {
    match answer {
        Some(answer) => platform.facts.set(key, Value::Bool(answer)),
        None => platform.facts.remove(key),
    }
}
