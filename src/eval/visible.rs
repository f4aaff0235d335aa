//! Takes out of a stored snapshot the devices that a command hides from itself, as with `CUDA_VISIBLE_DEVICES=1`.
//!
//! A live machine needs none of this, since its drivers are asked under the command's variables.

use std::borrow::Cow;

use crate::backend;
use crate::model::{Platform, Snapshot};
use crate::question::Question;

/// Returns the snapshot as the commands of the `questions` would find the machine.
pub(super) fn as_commands_see<'a>(questions: &[Question], snapshot: Cow<'a, Snapshot>) -> Cow<'a, Snapshot> {
    let variables = Question::adjustments_of(questions).variables;
    if variables.is_empty() || snapshot.has_variables_of_command {
        return snapshot;
    }
    let mut snapshot = snapshot.into_owned();
    let setting = |name: &'static str| Some((name, variables.get(name)?.as_ref()?.to_string_lossy()));
    for inventory in &mut snapshot.backends {
        let Some(launch) = backend::find(inventory.backend).map(|backend| &backend.launch) else { continue };
        let own = setting(launch.variable).or_else(|| setting(launch.fallback?));
        let filters = launch.earlier_filter.and_then(setting).into_iter().chain(own);
        for (name, list) in filters.filter(|_| launch.hides_devices) {
            inventory.platforms.iter_mut().for_each(|platform| keep_listed(platform, &list));
            snapshot.remarks.push(
                format!("The command sets {name}, so only the GPUs that it leaves visible count.").into(),
            );
        }
    }
    Cow::Owned(snapshot)
}

/// Keeps the devices that a list such as `0,2` or `GPU-5a1b` names. An entry that names none ends the list.
fn keep_listed(platform: &mut Platform, list: &str) {
    let mut kept = Vec::new();
    for entry in list.split(',').map(str::trim) {
        let is_uuid = entry.starts_with("GPU-") || entry.starts_with("MIG-");
        let uuids = || platform.devices.iter().map(|device| device.facts.text("uuid"));
        let by_uuid = || uuids().position(|uuid| is_uuid && uuid.is_some_and(|uuid| uuid.starts_with(entry)));
        match entry.parse().ok().filter(|index| *index < platform.devices.len()).or_else(by_uuid) {
            Some(position) if !kept.contains(&position) => kept.push(position),
            _ => {
                // A pasted report may not state UUIDs, so the entry may name any of its devices.
                platform.complete &= !(is_uuid && uuids().any(|uuid| uuid.is_none()));
                break;
            }
        }
    }
    platform.keep_devices(&kept);
}
