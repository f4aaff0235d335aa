//! Reads the `backends` object of a snapshot: each backend, its platforms and their devices.
//!
//! Each `read_value` here returns whether it recognised the key. [`Object`] skips the value of any other key.

use serde::Deserializer;
use serde::de::{DeserializeSeed, MapAccess};
use serde_json::value::RawValue;

use super::facts::FactsSeed;
use super::seeds::{BoundedList, Nullable, Object, ObjectReader};
use crate::backend::{self, BACKENDS, Backend};
use crate::model::{
    Device, DriverError, Facts, HOST, Inventory, KernelTest, Link, MAX_DEVICES, Platform, Reading, Status,
    Table, ValueRange,
};

/// One entry of `backends`, with its evidence still to be read.
pub(super) struct StoredBackend<'a> {
    pub backend: &'static Backend,
    pub inventory: Inventory,
    /// The `evidence` object is kept as text, since several types each take their keys from it.
    pub evidence: Option<&'a RawValue>,
}

/// Reads the value of a snapshot's `host`.
pub(super) fn host_facts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Facts, D::Error> {
    FactsSeed(&HOST).deserialize(deserializer)
}

/// Reads the value of a snapshot's `backends`, and puts its entries in the order of [`BACKENDS`].
pub(super) fn backends<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<StoredBackend<'de>>, D::Error> {
    Object(BackendsReader(Vec::new())).deserialize(deserializer)
}

/// How much a platform counts towards [`MAX_DEVICES`]. An empty one takes memory too.
pub(super) fn weight_of_platform(platform: &Platform) -> usize {
    platform.devices.len().max(1)
}

/// Reads `{"cuda": {...}, "opencl": {...}}`.
struct BackendsReader<'de>(Vec<StoredBackend<'de>>);

impl<'de> ObjectReader<'de> for BackendsReader<'de> {
    type Output = Vec<StoredBackend<'de>>;
    const EXPECTED: &'static str = "an object with one key for each backend";

    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        let Some(backend) = backend::find(key) else { return Ok(false) };
        self.0.push(map.next_value_seed(Object(InventoryReader::new(backend)))?);
        Ok(true)
    }

    fn finish(mut self) -> Self::Output {
        self.0.sort_by_key(|stored| BACKENDS.iter().position(|backend| *backend == stored.backend));
        self.0
    }
}

/// Reads `{"status": "ok", "platforms": [...], "evidence": {...}}`.
struct InventoryReader<'de> {
    backend: &'static Backend,
    status: Option<Status>,
    /// It is `false` if any platform or device may be missing.
    complete: Option<bool>,
    /// It is `true` if every platform is listed, and `complete` is `false` only because some of them lack devices.
    platforms_complete: Option<bool>,
    error: Option<DriverError>,
    /// How the probe ended, if it crashed or hung after the driver had answered.
    late_fault: Option<String>,
    platforms: Option<Vec<Platform>>,
    evidence: Option<&'de RawValue>,
}

impl InventoryReader<'_> {
    fn new(backend: &'static Backend) -> Self {
        Self {
            backend,
            status: None,
            complete: None,
            platforms_complete: None,
            error: None,
            late_fault: None,
            platforms: None,
            evidence: None,
        }
    }
}

impl<'de> ObjectReader<'de> for InventoryReader<'de> {
    type Output = StoredBackend<'de>;
    const EXPECTED: &'static str = "a backend";

    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "status" => self.status = map.next_value()?,
            "complete" => self.complete = map.next_value()?,
            "platforms_complete" => self.platforms_complete = map.next_value()?,
            "error" => self.error = map.next_value()?,
            "late_fault" => self.late_fault = map.next_value()?,
            "platforms" => {
                let new_reader = || PlatformReader::new(self.backend);
                let list = BoundedList { new_reader, weight: weight_of_platform, limit: MAX_DEVICES };
                self.platforms = map.next_value_seed(Nullable(list))?;
            }
            "evidence" => self.evidence = map.next_value()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn finish(self) -> Self::Output {
        let status = match self.status {
            None | Some(Status::Ok) if self.error.is_some() => Status::Error,
            status => status.unwrap_or(Status::Ok),
        };
        // A driver that failed has no platforms to list. If the driver works, a missing list is an unknown one.
        let is_listed = self.platforms.is_some() || status != Status::Ok;
        // A platform that lacks devices is marked itself, and leaves the inventory complete.
        let has_all_platforms = self.complete != Some(false) || self.platforms_complete == Some(true);
        let inventory = Inventory {
            complete: is_listed && has_all_platforms,
            error: self.error,
            late_fault: self.late_fault,
            platforms: self.platforms.unwrap_or_default(),
            ..Inventory::new(self.backend.key, status)
        };
        StoredBackend { backend: self.backend, inventory, evidence: self.evidence }
    }
}

/// Reads `{"facts": {...}, "devices": [...], "links": [...]}`.
struct PlatformReader {
    backend: &'static Backend,
    fact_keys: FactKeys,
    complete: Option<bool>,
    error: Option<DriverError>,
    devices: Option<Vec<Device>>,
    links: Vec<Link>,
}

impl PlatformReader {
    fn new(backend: &'static Backend) -> Self {
        let fact_keys = FactKeys::new(backend.platform);
        Self { backend, fact_keys, complete: None, error: None, devices: None, links: Vec::new() }
    }
}

impl<'de> ObjectReader<'de> for PlatformReader {
    type Output = Platform;
    const EXPECTED: &'static str = "a platform";

    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "complete" => self.complete = map.next_value()?,
            "error" => self.error = map.next_value()?,
            "devices" => {
                let new_reader = || DeviceReader::new(self.backend);
                let list = BoundedList { new_reader, weight: |_: &Device| 1, limit: MAX_DEVICES };
                self.devices = map.next_value_seed(Nullable(list))?;
            }
            "links" => self.links = map.next_value()?,
            _ => return self.fact_keys.read_value(key, map),
        }
        Ok(true)
    }

    fn finish(self) -> Platform {
        Platform {
            facts: self.fact_keys.into_facts(),
            complete: self.devices.is_some() && self.complete != Some(false),
            devices: self.devices.unwrap_or_default(),
            error: self.error,
            links: self.links,
        }
    }
}

/// Reads `{"facts": {...}, "trials": [...]}`.
struct DeviceReader {
    fact_keys: FactKeys,
    kernel_tests: Vec<KernelTest>,
}

impl DeviceReader {
    fn new(backend: &Backend) -> Self {
        Self { fact_keys: FactKeys::new(backend.device), kernel_tests: Vec::new() }
    }
}

impl<'de> ObjectReader<'de> for DeviceReader {
    type Output = Device;
    const EXPECTED: &'static str = "a device";

    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "trials" => self.kernel_tests = map.next_value()?,
            _ => return self.fact_keys.read_value(key, map),
        }
        Ok(true)
    }

    fn finish(self) -> Device {
        Device { facts: self.fact_keys.into_facts(), kernel_tests: self.kernel_tests }
    }
}

/// The three keys of a platform or device that together make its [`Facts`].
struct FactKeys {
    facts: Facts,
    /// The keys of the facts that were looked up from a model's name.
    inferred: Vec<String>,
    ranges: Vec<(&'static str, ValueRange)>,
}

impl FactKeys {
    fn new(table: &'static Table) -> Self {
        Self { facts: Facts::new(table), inferred: Vec::new(), ranges: Vec::new() }
    }

    /// Reads the value of `key` if it is one of the three, and returns whether it is.
    fn read_value<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        let table = self.facts.table();
        match key {
            "facts" => self.facts = map.next_value_seed(FactsSeed(table))?,
            "inferred" => self.inferred = map.next_value()?,
            "ranges" => {
                let reader = RangesReader { at_least: Facts::new(table), at_most: Facts::new(table) };
                self.ranges = map.next_value_seed(Nullable(Object(reader)))?.unwrap_or_default();
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn into_facts(self) -> Facts {
        let Self { mut facts, inferred, ranges } = self;
        let table = facts.table();
        for fact in inferred.iter().filter_map(|key| table.find(key)) {
            facts.mark_inferred(fact);
        }
        for (key, range) in ranges {
            facts.set_range(key, range);
        }
        facts
    }
}

/// Reads the bounds of the facts that have no value: `{"at_least": {"memory": 1000}, "at_most": {"memory": 2000}}`.
struct RangesReader {
    at_least: Facts,
    at_most: Facts,
}

impl<'de> ObjectReader<'de> for RangesReader {
    /// Each fact's key, with its range.
    type Output = Vec<(&'static str, ValueRange)>;
    const EXPECTED: &'static str = "an object of ranges";

    fn read_value<A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        let bounds = match key {
            "at_least" => &mut self.at_least,
            "at_most" => &mut self.at_most,
            _ => return Ok(false),
        };
        *bounds = map.next_value_seed(FactsSeed(bounds.table()))?;
        Ok(true)
    }

    fn finish(self) -> Self::Output {
        let mut ranges = Vec::new();
        for (fact, reading) in self.at_least.iter() {
            if let Reading::Known(least) = reading {
                let most = self.at_most.value(fact.key).cloned();
                ranges.push((fact.key, ValueRange { least: least.clone(), most }));
            }
        }
        ranges
    }
}
