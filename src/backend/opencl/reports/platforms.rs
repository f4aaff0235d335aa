//! The platforms that one OpenCL report lists, and how the reports of one machine are joined.

use super::reading;
use crate::backend::opencl::facts::KEY;
use crate::model::bytes::MIB;
use crate::model::{Device, DriverError, Inventory, Platform, Status};
use crate::paste::join::{DeviceList, JoinRules, agree, fill};
use crate::paste::{Collector, MachineSigns, NamedGpu, ReportError, ToolOutput, VariableSettings};

/// What one report lists, or several once they are merged.
pub(crate) struct PlatformList {
    pub platforms: Vec<Platform>,
    /// Whether no platform, device or part of a device is missing.
    pub complete: bool,
    /// Whether this comes only from a few words that say there is no platform. Any real report beside
    /// them outweighs them.
    pub is_only_quoted: bool,
}

/// Platforms are joined as devices are, and two that are paired must then have devices that can be joined.
const PLATFORMS: JoinRules<Platform> = JoinRules {
    is_same: |known, new| agree(&known.facts, &new.facts, &["name", "version_string"]),
    conflict: |known, new| !DEVICES.can_join(&devices_of(known), &devices_of(new)),
    merge: merge_platform,
};

const DEVICES: JoinRules<Device> =
    JoinRules::new(is_same_device, |known, new| fill(&mut known.facts, &new.facts));

fn is_same_device(left: &Device, right: &Device) -> bool {
    let keys = ["name", "uuid", "version_string", "driver_version", "compute_units"];
    // Programs round the largest allocation to whole MiB.
    let allocations = left.facts.number("max_allocation").zip(right.facts.number("max_allocation"));
    agree(&left.facts, &right.facts, &keys)
        && allocations.is_none_or(|(left, right)| left.abs_diff(right) < MIB)
}

fn devices_of(platform: &Platform) -> DeviceList<'_, Device> {
    DeviceList::new(&platform.devices, platform.complete)
}

fn merge_platform(known: &mut Platform, new: Platform) {
    fill(&mut known.facts, &new.facts);
    known.complete |= new.complete;
    DEVICES.join(&mut known.devices, new.devices);
}

impl PlatformList {
    pub fn new(platforms: Vec<Platform>, complete: bool) -> Self {
        Self { platforms, complete, is_only_quoted: false }
    }

    /// Whether `new` can be another report of the same machine.
    fn admits(&self, new: &Self) -> bool {
        let known = DeviceList::new(&self.platforms, self.complete);
        self.is_only_quoted
            || new.is_only_quoted
            || PLATFORMS.can_join(&known, &DeviceList::new(&new.platforms, new.complete))
    }

    /// Merges another report into this one. [`Self::admits`] must have accepted it.
    fn merge(&mut self, new: Self) {
        if new.is_only_quoted {
            return;
        }
        self.complete = new.complete || (self.complete && !self.is_only_quoted);
        self.is_only_quoted = false;
        PLATFORMS.join(&mut self.platforms, new.platforms);
    }

    /// Finds the platform with this name.
    fn platform(&self, name: &str) -> Option<&Platform> {
        self.platforms.iter().find(|platform| platform.facts.text("name") == Some(name))
    }

    /// Adds the facts that a live probe would work out. A whole report with no platform means that OpenCL is
    /// absent.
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
        // A report that counts zero platforms stays complete, since no cut can have hidden one.
        self.complete &= self.platforms.is_empty();
    }

    fn signs(&self) -> MachineSigns {
        let gpu = self.platform("NVIDIA CUDA").and_then(|platform| platform.devices.first()).map(|device| {
            NamedGpu {
                vendor: "nvidia",
                name: device.facts.text("name").map(str::to_owned),
                driver_version: device.facts.version("driver_version").cloned(),
            }
        });
        MachineSigns { apple: self.platform("Apple").is_some(), gpu, ..MachineSigns::default() }
    }
}

/// All that the reports so far say of one machine.
#[derive(Default)]
pub(super) struct OpenClRuns(Option<PlatformList>);

impl Collector for OpenClRuns {
    type Output = PlatformList;

    fn admits(&self, new: &PlatformList) -> bool {
        self.0.as_ref().is_none_or(|known| known.admits(new))
    }

    fn add(&mut self, new: PlatformList) -> Result<(), ReportError> {
        match &mut self.0 {
            Some(known) => known.merge(new),
            None => self.0 = Some(new),
        }
        Ok(())
    }

    fn lists_with_signs(&self) -> Vec<&dyn ToolOutput> {
        self.0.iter().map(|list| list as _).collect()
    }

    fn into_inventory(self, _: &VariableSettings<'_>, _: &mut Vec<String>) -> Option<Inventory> {
        self.0.map(PlatformList::into_inventory)
    }
}
