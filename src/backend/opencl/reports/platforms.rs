//! The platforms that a report lists, and how two such lists become one.

use super::reading;
use crate::backend::opencl::facts::KEY;
use crate::model::bytes::MIB;
use crate::model::{Device, DriverError, Inventory, Platform, Status};
use crate::paste::pairing::{agree, fill, pair_up};
use crate::paste::{Clues, Collector, NamedGpu, ReportError, ToolOutput, Witness};

pub(crate) struct PlatformList {
    pub platforms: Vec<Platform>,
    /// No platform, device or part of a device is missing.
    pub complete: bool,
    /// No report, but words that say there is no platform. Any report beside them outweighs them.
    pub is_only_quoted: bool,
}

fn same_device(left: &Device, right: &Device) -> bool {
    let keys = ["name", "uuid", "version_string", "driver_version", "compute_units"];
    // Programs round it to whole MiB.
    let blocks = left.facts.number("max_allocation").zip(right.facts.number("max_allocation"));
    agree(&left.facts, &right.facts, &keys) && blocks.is_none_or(|(left, right)| left.abs_diff(right) < MIB)
}

fn same_platform(left: &Platform, right: &Platform) -> bool {
    agree(&left.facts, &right.facts, &["name", "version_string"])
}

/// Whether one list is the other, or a part of it where it is known to be incomplete.
fn fits(pairs: &[Option<usize>], known: usize, known_complete: bool, new_complete: bool) -> bool {
    let paired = pairs.iter().flatten().count();
    match (paired == known, paired == pairs.len()) {
        (true, true) => true,
        (true, false) => !known_complete,
        (false, true) => !new_complete,
        (false, false) => false,
    }
}

impl PlatformList {
    pub fn new(platforms: Vec<Platform>, complete: bool) -> Self {
        Self { platforms, complete, is_only_quoted: false }
    }

    /// Whether `new` can be another report of the same machine.
    fn admits(&self, new: &Self) -> bool {
        if self.is_only_quoted || new.is_only_quoted {
            return true;
        }
        let pairs = pair_up(&self.platforms, &new.platforms, same_platform);
        fits(&pairs, self.platforms.len(), self.complete, new.complete)
            && pairs.iter().zip(&new.platforms).all(|(pair, new)| {
                pair.map(|at| &self.platforms[at]).is_none_or(|known| {
                    let pairs = pair_up(&known.devices, &new.devices, same_device);
                    fits(&pairs, known.devices.len(), known.complete, new.complete)
                })
            })
    }

    fn merge(&mut self, new: Self) {
        if new.is_only_quoted {
            return;
        }
        self.complete = new.complete || (self.complete && !self.is_only_quoted);
        self.is_only_quoted = false;
        let pairs = pair_up(&self.platforms, &new.platforms, same_platform);
        for (pair, platform) in pairs.into_iter().zip(new.platforms) {
            let Some(known) = pair.map(|at| &mut self.platforms[at]) else {
                self.platforms.push(platform);
                continue;
            };
            fill(&mut known.facts, &platform.facts);
            known.complete |= platform.complete;
            let pairs = pair_up(&known.devices, &platform.devices, same_device);
            for (pair, device) in pairs.into_iter().zip(platform.devices) {
                match pair {
                    Some(at) => fill(&mut known.devices[at].facts, &device.facts),
                    None => known.devices.push(device),
                }
            }
        }
    }

    fn platform(&self, name: &str) -> Option<&Platform> {
        self.platforms.iter().find(|platform| platform.facts.text("name") == Some(name))
    }

    fn into_inventory(mut self) -> Inventory {
        if self.complete && self.platforms.is_empty() {
            let error = DriverError::message("the report lists no OpenCL platform");
            return Inventory::failed(KEY, Status::Absent, error);
        }
        for platform in &mut self.platforms {
            reading::add_undefined(&mut platform.facts);
            for device in &mut platform.devices {
                reading::add_undefined(&mut device.facts);
                reading::add_implied(&mut device.facts);
            }
        }
        let inventory = Inventory::new(KEY, Status::Ok);
        Inventory { complete: self.complete, platforms: self.platforms, ..inventory }
    }
}

impl ToolOutput for PlatformList {
    fn has_devices(&self) -> bool {
        self.platforms.iter().any(|platform| !platform.devices.is_empty())
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn mark_incomplete(&mut self) {
        // No cut hides a platform where the count is zero.
        self.complete &= self.platforms.is_empty();
    }
}

impl Witness for PlatformList {
    fn clues(&self) -> Clues {
        let gpu = self.platform("NVIDIA CUDA").and_then(|platform| platform.devices.first()).map(|device| {
            NamedGpu {
                vendor: "nvidia",
                name: device.facts.text("name").map(str::to_owned),
                driver_version: device.facts.version("driver_version").cloned(),
            }
        });
        Clues { apple: self.platform("Apple").is_some(), gpu, ..Clues::default() }
    }
}

/// All that the reports so far say of one machine.
#[derive(Default)]
pub(super) struct OpenClRuns(Option<PlatformList>);

impl Witness for OpenClRuns {
    fn clues(&self) -> Clues {
        self.0.as_ref().map(PlatformList::clues).unwrap_or_default()
    }
}

impl Collector for OpenClRuns {
    type Output = PlatformList;

    fn admits(&self, new: &PlatformList) -> bool {
        self.0.as_ref().is_none_or(|known| known.admits(new))
    }

    fn add(&mut self, new: PlatformList) -> Result<(), ReportError> {
        match &mut self.0 {
            Some(known) => known.merge(new),
            none => *none = Some(new),
        }
        Ok(())
    }

    fn into_inventory(self, _: &mut Vec<String>) -> Option<Inventory> {
        self.0.map(PlatformList::into_inventory)
    }
}
