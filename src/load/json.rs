//! The stored form of a snapshot: schema 1.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::json_evidence::StoredEvidence;
use super::json_facts::{self, OfDevice, OfHost, OfPlatform, StoredFacts, StoredRanges, inferred_keys};
use super::late_fault;
use crate::backend::{self, BACKENDS, Backend};
use crate::model::{
    BackendEvidence, Device, DriverError, Inventory, KernelTest, Link, MAX_DEVICES, MachineRemark, Platform,
    ReportedError, ReportedPackage, Snapshot, Status, SystemEvidence,
};
use crate::text::thousands;

const SCHEMA: u64 = 1;
/// More packages, or errors, than an import keeps.
const MAX_REPORTED: usize = 1000;
/// For one snapshot, and for one pasted report.
pub(crate) const MAX_BYTES: usize = 16 << 20;

/// Why a text could not be read as a snapshot.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// It is not JSON, or not of a snapshot's shape.
    #[error("not a valid snapshot: {0}")]
    Invalid(String),
    /// A later gpugate wrote it.
    #[error("the snapshot has schema {0}, and this gpugate reads schema {SCHEMA}: upgrade gpugate")]
    NewerSchema(u64),
    /// It is over the limit of 16 MiB.
    #[error("it is larger than the limit of 16 MiB for one snapshot or report")]
    TooLarge,
    /// It is over the limit on the devices of one machine.
    #[error("it lists more than the limit of {} devices", thousands(MAX_DEVICES))]
    TooManyDevices,
    /// [`Snapshot::from_report`] cannot read it, for this reason.
    #[error("{0}")]
    Unreadable(String),
}

impl Snapshot {
    /// Reads one snapshot, as `gpugate snapshot` writes it.
    ///
    /// # Errors
    /// If the text is not a snapshot, is of a newer schema, or is over a limit.
    pub fn from_json(text: &str) -> Result<Self, SnapshotError> {
        if text.len() > MAX_BYTES {
            return Err(SnapshotError::TooLarge);
        }
        let text = text.trim_start_matches('\u{feff}');
        let stored: StoredSnapshot<'_> = serde_json::from_str(text).map_err(|error| explain(text, &error))?;
        match stored.schema {
            SCHEMA => {}
            0 => return Err(SnapshotError::Invalid("there is no schema 0".to_owned())),
            newer => return Err(SnapshotError::NewerSchema(newer)),
        }
        let mut snapshot = stored.load()?;
        if snapshot.packages.len().max(snapshot.errors.len()) > MAX_REPORTED {
            let limit = thousands(MAX_REPORTED);
            return Err(SnapshotError::Invalid(format!(
                "it has more than the limit of {limit} packages or errors"
            )));
        }
        if snapshot.device_count() > MAX_DEVICES {
            return Err(SnapshotError::TooManyDevices);
        }
        if snapshot.probed_by.is_some() {
            late_fault::restore_from_remarks(&mut snapshot);
        }
        backend::derive(&mut snapshot);
        Ok(snapshot)
    }

    /// The snapshot as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&StoredSnapshot::of(self)).expect("every key is a string")
    }

    pub(crate) fn to_pretty_json(&self) -> String {
        serde_json::to_string_pretty(&StoredSnapshot::of(self)).expect("every key is a string")
    }
}

/// A newer schema may have any shape, so its number outranks a complaint about the shape.
fn explain(text: &str, error: &serde_json::Error) -> SnapshotError {
    #[derive(Deserialize)]
    struct Header {
        schema: u64,
    }
    let message = error.to_string();
    match serde_json::from_str(text) {
        Ok(Header { schema }) if schema > SCHEMA => SnapshotError::NewerSchema(schema),
        _ if error.is_eof() => SnapshotError::Invalid(format!("it is cut short ({message})")),
        _ if error.is_syntax() && text.contains(['“', '”']) => {
            SnapshotError::Invalid(format!("{message}; JSON needs straight quotes, not typographic ones"))
        }
        _ => SnapshotError::Invalid(message),
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a snapshot")]
struct StoredSnapshot<'a> {
    schema: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    taken_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probed_by: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remarks: Vec<MachineRemark>,
    #[serde(default)]
    host: StoredFacts<'a, OfHost>,
    #[serde(borrow)]
    backends: StoredBackends<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(borrow)]
    evidence: Option<StoredEvidence<'a, SystemEvidence>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    packages: Vec<ReportedPackage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<ReportedError>,
}

impl<'a> StoredSnapshot<'a> {
    fn of(snapshot: &'a Snapshot) -> Self {
        let backends = snapshot.backends.iter().filter_map(|inventory| {
            Some((backend::find(inventory.backend)?, StoredInventory::of(inventory)))
        });
        Self {
            schema: SCHEMA,
            machine: snapshot.machine.clone(),
            taken_at: snapshot.taken_at,
            probed_by: snapshot.probed_by.clone(),
            remarks: snapshot.remarks.clone(),
            host: StoredFacts::of(&snapshot.host),
            backends: StoredBackends(backends.collect()),
            evidence: snapshot.evidence.as_deref().map(StoredEvidence::Written),
            packages: snapshot.packages.clone(),
            errors: snapshot.errors.clone(),
        }
    }

    fn load(self) -> Result<Snapshot, SnapshotError> {
        let backends = self.backends.0.into_iter().map(|(backend, stored)| stored.load(backend));
        Ok(Snapshot {
            trials: Default::default(),
            machine: self.machine,
            taken_at: self.taken_at,
            probed_by: self.probed_by,
            remarks: self.remarks,
            packages: self.packages,
            errors: self.errors,
            host: self.host.load(&[], None),
            backends: backends.collect::<Result<_, _>>()?,
            evidence: self
                .evidence
                .map(StoredEvidence::load_system)
                .transpose()
                .map_err(SnapshotError::Invalid)?,
        })
    }
}

struct StoredBackends<'a>(Vec<(&'static Backend, StoredInventory<'a>)>);

impl Serialize for StoredBackends<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(backend, stored)| (backend.key, stored)))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for StoredBackends<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for StoredBackends<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with one key for each backend")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match backend::find(&key) {
                Some(backend) if self.0.iter().any(|(seen, _)| *seen == backend) => {
                    return Err(de::Error::duplicate_field(backend.key));
                }
                Some(backend) => {
                    json_facts::BACKEND.set(backend);
                    self.0.push((backend, map.next_value()?));
                }
                None => map.next_value().map(|IgnoredAny| ())?,
            }
        }
        self.0.sort_by_key(|(backend, _)| BACKENDS.iter().position(|known| known == backend));
        Ok(self)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a backend")]
struct StoredInventory<'a> {
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    complete: Option<bool>,
    /// Beside `"complete": false`: only the platforms that are marked so lack anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    platforms_complete: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<DriverError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    late_fault: Option<String>,
    platforms: Option<Bounded<StoredPlatform<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(borrow)]
    evidence: Option<StoredEvidence<'a, BackendEvidence>>,
}

impl<'a> StoredInventory<'a> {
    fn of(inventory: &'a Inventory) -> Self {
        let devices_listed = inventory.platforms.iter().all(|platform| platform.complete);
        Self {
            status: Some(inventory.status),
            complete: (!inventory.complete || !devices_listed).then_some(false),
            platforms_complete: (inventory.complete && !devices_listed).then_some(true),
            error: inventory.error.clone(),
            late_fault: inventory.late_fault.clone(),
            platforms: Some(inventory.platforms.iter().map(StoredPlatform::of).collect()),
            evidence: (inventory.evidence != BackendEvidence::default())
                .then_some(StoredEvidence::Written(&inventory.evidence)),
        }
    }

    fn load(self, backend: &'static Backend) -> Result<Inventory, SnapshotError> {
        let status = match self.status {
            None | Some(Status::Ok) if self.error.is_some() => Status::Error,
            status => status.unwrap_or(Status::Ok),
        };
        let listed = self.platforms.is_some() || status != Status::Ok;
        let platforms = Bounded::items(self.platforms)?.into_iter();
        let evidence =
            self.evidence.map(|stored| stored.load(backend)).transpose().map_err(SnapshotError::Invalid)?;
        Ok(Inventory {
            backend: backend.key,
            status,
            complete: listed && (self.complete != Some(false) || self.platforms_complete == Some(true)),
            error: self.error,
            late_fault: self.late_fault,
            platforms: platforms.map(StoredPlatform::load).collect::<Result<_, _>>()?,
            evidence: evidence.unwrap_or_default(),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a platform")]
struct StoredPlatform<'a> {
    #[serde(default)]
    facts: StoredFacts<'a, OfPlatform>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inferred: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranges: Option<Box<StoredRanges<OfPlatform>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    complete: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<DriverError>,
    devices: Option<Bounded<ListedDevice<'a>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    links: Vec<Link>,
}

impl<'a> StoredPlatform<'a> {
    fn of(platform: &'a Platform) -> Self {
        let device = |device| ListedDevice(Cow::Borrowed(device));
        Self {
            facts: StoredFacts::of(&platform.facts),
            inferred: inferred_keys(&platform.facts),
            ranges: StoredRanges::of(&platform.facts),
            complete: (!platform.complete).then_some(false),
            error: platform.error.clone(),
            devices: Some(platform.devices.iter().map(device).collect()),
            links: platform.links.clone(),
        }
    }

    fn load(self) -> Result<Platform, SnapshotError> {
        let complete = self.devices.is_some() && self.complete != Some(false);
        Ok(Platform {
            facts: self.facts.load(&self.inferred, self.ranges),
            devices: Bounded::items(self.devices)?.into_iter().map(|own| own.0.into_owned()).collect(),
            complete,
            error: self.error,
            links: self.links,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a device")]
struct StoredDevice<'a> {
    #[serde(default)]
    facts: StoredFacts<'a, OfDevice>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inferred: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranges: Option<Box<StoredRanges<OfDevice>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    trials: Vec<KernelTest>,
}

/// Takes its stored form only while it is read or written, so that a platform's list is made once.
struct ListedDevice<'a>(Cow<'a, Device>);

impl Serialize for ListedDevice<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Device { facts, kernel_tests } = &*self.0;
        let (inferred, ranges) = (inferred_keys(facts), StoredRanges::of(facts));
        StoredDevice { facts: StoredFacts::of(facts), inferred, ranges, trials: kernel_tests.clone() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ListedDevice<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredDevice { facts, inferred, ranges, trials } = StoredDevice::deserialize(deserializer)?;
        Ok(Self(Cow::Owned(Device { facts: facts.load(&inferred, ranges), kernel_tests: trials })))
    }
}

/// A list that stops growing at the device limit: 16 MiB of `{},` would otherwise take most of a
/// gigabyte before anything counted it.
#[derive(Serialize)]
#[serde(transparent)]
struct Bounded<T> {
    items: Vec<T>,
    #[serde(skip)]
    is_over_limit: bool,
}

impl<T> Bounded<T> {
    fn items(list: Option<Self>) -> Result<Vec<T>, SnapshotError> {
        match list {
            Some(Self { is_over_limit: true, .. }) => Err(SnapshotError::TooManyDevices),
            list => Ok(list.map(|list| list.items).unwrap_or_default()),
        }
    }
}

impl<T> FromIterator<T> for Bounded<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), is_over_limit: false }
    }
}

trait HoldsDevices {
    fn weight(&self) -> usize;
}

impl HoldsDevices for ListedDevice<'_> {
    fn weight(&self) -> usize {
        1
    }
}

impl HoldsDevices for StoredPlatform<'_> {
    fn weight(&self) -> usize {
        self.devices.as_ref().map_or(0, |list| list.items.len()).max(1)
    }
}

impl<'de, T: Deserialize<'de> + HoldsDevices> Deserialize<'de> for Bounded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(BoundedVisitor(PhantomData))
    }
}

struct BoundedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + HoldsDevices> Visitor<'de> for BoundedVisitor<T> {
    type Value = Bounded<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let (mut items, mut weight) = (Vec::new(), 0);
        while let Some(item) = seq.next_element::<T>()? {
            weight += item.weight();
            if weight > MAX_DEVICES {
                IgnoredAny.visit_seq(seq)?;
                return Ok(Bounded { items, is_over_limit: true });
            }
            items.push(item);
        }
        Ok(Bounded { items, is_over_limit: false })
    }
}
