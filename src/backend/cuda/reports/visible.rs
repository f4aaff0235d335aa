//! Chooses, among the GPUs and MIG instances that nvidia-smi lists, those that one process sees.

use std::collections::HashSet;

use super::gpu::{Gpu, Instance};
use crate::backend::cuda::mig;
use crate::model::Facts;

/// The devices that one process sees.
pub(super) struct Visible<'a> {
    /// Each is a whole GPU, or an instance with its GPU.
    pub devices: Vec<(&'a Gpu, Option<&'a Instance>)>,
    /// Whether the process can see no others. That is uncertain if the report lacks the driver's version or the
    /// instances' numbers.
    pub is_certain: bool,
}

/// Applies the rules of NVIDIA's MIG User Guide: a process sees the first compute instance of each GPU instance,
/// and under older drivers only the first of those, with no whole GPU beside it.
pub(super) fn visible<'a>(platform: &Facts, gpus: &'a [Gpu]) -> Visible<'a> {
    let mut visible = Visible { devices: Vec::new(), is_certain: true };
    let mut instances = 0;
    for gpu in gpus {
        if !gpu.is_mig() {
            visible.devices.push((gpu, None));
            continue;
        }
        let (mut seen_numbers, mut seen_profiles) = (HashSet::new(), HashSet::new());
        for instance in &gpu.instances {
            let is_first = match (instance.gpu_instance, parent_profile(instance)) {
                (Some(number), _) => seen_numbers.insert(number),
                // `-L` does not tell whether two `1c.3g.20gb` are of one `3g.20gb`.
                (None, Some(profile)) => {
                    let is_new = seen_profiles.insert(profile);
                    visible.is_certain &= is_new;
                    is_new
                }
                (None, None) => true,
            };
            if is_first && instances < mig::MOST_INSTANCES {
                visible.devices.push((gpu, Some(instance)));
                instances += 1;
            }
        }
    }
    let sees_several = mig::sees_several(platform);
    match visible.devices.iter().find(|(_, instance)| instance.is_some()) {
        // A driver that is old, or may be, shows the first instance and nothing else.
        Some(&first) if sees_several != Some(true) => {
            let is_only = visible.is_certain && visible.devices.len() == 1;
            Visible { devices: vec![first], is_certain: is_only || sees_several.is_some() }
        }
        // Under such a driver, an instance that the report does not list would hide the whole GPUs.
        None if sees_several != Some(true)
            && gpus.iter().any(|gpu| gpu.is_mig() && !gpu.instances_complete) =>
        {
            Visible { devices: Vec::new(), is_certain: false }
        }
        _ => visible,
    }
}

/// Returns the profile of the GPU instance that a compute instance has only a part of: `3g.20gb` for `1c.3g.20gb`.
fn parent_profile(instance: &Instance) -> Option<&str> {
    let (_, parent) = instance.profile.as_ref()?.split_once("c.")?;
    Some(parent)
}
