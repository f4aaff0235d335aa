//! What one run of a tool said about Vulkan, and how several runs on one machine are joined.

use crate::backend::vulkan::evidence::{LoaderEvidence, MOST_MESSAGES};
use crate::backend::vulkan::facts::{KEY, PLATFORM};
use crate::model::{Device, DriverError, Facts, Inventory, Platform, Status};
use crate::paste::pairing::{agree, fill, pair_up};
use crate::paste::{Collector, ReportError, ToolOutput, Witness};

/// Two entries that differ in one of these are not one device in one state.
const IDENTITY: &[&str] =
    &["name", "uuid", "vendor_id", "version", "driver_name", "driver_version", "memory"];

#[derive(Default)]
pub(super) struct Run {
    pub instance: Option<Facts>,
    /// `None` if it is no list of devices.
    pub devices: Option<Vec<Facts>>,
    pub is_complete: bool,
    pub error: Option<(Status, DriverError)>,
    /// The loader's errors, which accompany success too.
    pub messages: Vec<String>,
}

impl Run {
    pub fn partial(devices: Vec<Facts>) -> Self {
        Self { devices: Some(devices), ..Self::default() }
    }

    fn listed(&self) -> &[Facts] {
        self.devices.as_deref().unwrap_or_default()
    }

    /// Of two lists, the one that the other has to fit into is the greater.
    fn rank(&self) -> (bool, usize) {
        (self.is_complete, self.listed().len())
    }
}

fn partners(whole: &Run, part: &Run) -> Vec<Option<usize>> {
    pair_up(whole.listed(), part.listed(), |a, b| agree(a, b, IDENTITY))
}

impl Witness for Run {}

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
        let (whole, part) = if new.rank() > self.rank() { (new, self) } else { (self, new) };
        // Making a logical device comes after the list, so that error can stand beside one.
        let has_nothing = |run: &Self| matches!(run.error, Some((Status::Absent, _)));
        let instances = self.instance.as_ref().zip(new.instance.as_ref());
        !(whole.has_devices() && (has_nothing(self) || has_nothing(new)))
            && instances.is_none_or(|(a, b)| agree(a, b, &["version"]))
            && (!part.is_complete || part.rank() == whole.rank())
            && partners(whole, part).iter().all(Option::is_some)
    }

    fn add(&mut self, mut new: Self) -> Result<(), ReportError> {
        if new.rank() > self.rank() || self.devices.is_none() {
            std::mem::swap(&mut self.devices, &mut new.devices);
            std::mem::swap(&mut self.is_complete, &mut new.is_complete);
        }
        for (position, mut other) in partners(self, &new).into_iter().zip(new.devices.into_iter().flatten()) {
            let Some(own) = position.and_then(|at| self.devices.as_mut()?.get_mut(at)) else { continue };
            // The longer report goes first, since a set from a cut one lacks words.
            let unstated =
                |facts: &Facts| facts.words("unstated_features").map_or(usize::MAX, <[String]>::len);
            if (unstated(&other), own.iter().count()) < (unstated(own), other.iter().count()) {
                std::mem::swap(own, &mut other);
            }
            fill(own, &other);
        }
        match (&mut self.instance, new.instance) {
            (Some(own), Some(other)) => fill(own, &other),
            (own, other) => *own = own.take().or(other),
        }
        let errors = new.error.into_iter().chain(self.error.take());
        self.error = errors.max_by_key(|(_, error)| error.code.is_some());
        new.messages.retain(|message| !self.messages.contains(message));
        self.messages.extend(new.messages);
        self.messages.truncate(MOST_MESSAGES);
        Ok(())
    }

    fn into_inventory(self, _: &mut Vec<String>) -> Option<Inventory> {
        let platform = |devices: Vec<Facts>| Platform {
            devices: devices.into_iter().map(Device::new).collect(),
            complete: self.is_complete,
            ..Platform::new(self.instance.unwrap_or_else(|| Facts::new(&PLATFORM)))
        };
        let mut inventory = match self.error {
            Some((status, error)) => {
                let platforms = Vec::from_iter(self.devices.filter(|own| !own.is_empty()).map(platform));
                Inventory { platforms, ..Inventory::failed(KEY, status, error) }
            }
            None => Inventory { platforms: vec![platform(self.devices?)], ..Inventory::new(KEY, Status::Ok) },
        };
        inventory.evidence.own.set(LoaderEvidence { messages: self.messages, culprits: Vec::new() });
        Some(inventory)
    }
}
