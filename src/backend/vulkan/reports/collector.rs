//! What one run of a tool said about Vulkan, and how several runs on one machine are joined.

use std::cmp::Reverse;

use crate::backend::vulkan::evidence::{LoaderEvidence, MOST_MESSAGES};
use crate::backend::vulkan::facts::{KEY, PLATFORM};
use crate::model::{Device, DriverError, Facts, Inventory, Platform, Status};
use crate::paste::join::{DeviceList, JoinRules, agree, fill};
use crate::paste::{Collector, ReportError, ToolOutput, VariableSettings};

/// Two entries that differ in one of these facts are not one device in one state.
const IDENTITY: &[&str] =
    &["name", "uuid", "vendor_id", "version", "driver_name", "driver_version", "memory"];

const DEVICES: JoinRules<Facts> = JoinRules::new(|known, new| agree(known, new, IDENTITY), merge_device);

/// Merges two entries of one device. The fuller entry's facts win, since a set from a cut report lacks words.
fn merge_device(known: &mut Facts, mut new: Facts) {
    if fullness(&new) > fullness(known) {
        std::mem::swap(known, &mut new);
    }
    fill(known, &new);
}

/// Ranks an entry: the fewer features it leaves unstated the higher, and then the more facts it has.
fn fullness(device: &Facts) -> (Reverse<usize>, usize) {
    let unstated = device.words("unstated_features").map_or(usize::MAX, <[String]>::len);
    (Reverse(unstated), device.iter().count())
}

/// What one run of a tool or one line said, or several once they are merged.
#[derive(Default)]
pub(super) struct Run {
    /// The facts of the Vulkan instance, which is the one platform.
    pub instance: Option<Facts>,
    /// The devices, unless the run is no list of them, as an error is not.
    pub devices: Option<Vec<Facts>>,
    /// Whether the list has every device of the machine.
    pub is_complete: bool,
    /// The call that failed, with the status that this gives the backend.
    pub error: Option<(Status, DriverError)>,
    /// The loader's errors, which accompany success too.
    pub messages: Vec<String>,
}

impl Run {
    /// A list that may lack some of the machine's devices.
    pub fn partial(devices: Vec<Facts>) -> Self {
        Self { devices: Some(devices), ..Self::default() }
    }

    fn listed(&self) -> &[Facts] {
        self.devices.as_deref().unwrap_or_default()
    }

    fn device_list(&self) -> DeviceList<'_, Facts> {
        DeviceList::new(self.listed(), self.is_complete)
    }

    /// Whether it says that there is no driver or no device. Any other error can stand beside a list, since
    /// making a logical device comes after listing them.
    fn finds_nothing(&self) -> bool {
        matches!(self.error, Some((Status::Absent, _)))
    }
}

impl ToolOutput for Run {
    fn has_devices(&self) -> bool {
        !self.listed().is_empty()
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn mark_incomplete(&mut self) {
        self.is_complete = false;
    }
}

impl Collector for Run {
    type Output = Self;

    fn admits(&self, new: &Self) -> bool {
        let has_devices = self.has_devices() || new.has_devices();
        let finds_nothing = self.finds_nothing() || new.finds_nothing();
        if has_devices && finds_nothing {
            return false;
        }
        let instances = self.instance.as_ref().zip(new.instance.as_ref());
        instances.is_none_or(|(known, new)| agree(known, new, &["version"]))
            && DEVICES.can_join_into_fuller(&self.device_list(), &new.device_list())
    }

    fn add(&mut self, mut new: Self) -> Result<(), ReportError> {
        if new.device_list().is_fuller_than(&self.device_list()) || self.devices.is_none() {
            std::mem::swap(&mut self.devices, &mut new.devices);
            std::mem::swap(&mut self.is_complete, &mut new.is_complete);
        }
        if let Some((known, new)) = self.devices.as_mut().zip(new.devices) {
            DEVICES.join(known, new);
        }
        match (&mut self.instance, new.instance) {
            (Some(known), Some(new)) => fill(known, &new),
            (known, new) => *known = known.take().or(new),
        }
        // An error with a code says more than one without. In a tie, the known one stays, as it is the last.
        let errors = new.error.into_iter().chain(self.error.take());
        self.error = errors.max_by_key(|(_, error)| error.code.is_some());
        new.messages.retain(|message| !self.messages.contains(message));
        self.messages.extend(new.messages);
        self.messages.truncate(MOST_MESSAGES);
        Ok(())
    }

    fn into_inventory(self, _: &VariableSettings<'_>, _: &mut Vec<String>) -> Option<Inventory> {
        let platform = |devices: Vec<Facts>| Platform {
            devices: devices.into_iter().map(Device::new).collect(),
            complete: self.is_complete,
            ..Platform::new(self.instance.unwrap_or_else(|| Facts::new(&PLATFORM)))
        };
        let mut inventory = match self.error {
            Some((status, error)) => {
                let platforms =
                    self.devices.filter(|devices| !devices.is_empty()).map(platform).into_iter().collect();
                Inventory { platforms, ..Inventory::failed(KEY, status, error) }
            }
            None => Inventory { platforms: vec![platform(self.devices?)], ..Inventory::new(KEY, Status::Ok) },
        };
        inventory.evidence.specific.set(LoaderEvidence { messages: self.messages, culprits: Vec::new() });
        Some(inventory)
    }
}
