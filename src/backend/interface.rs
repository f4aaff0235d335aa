//! What a backend provides.

use std::fmt;

#[cfg(feature = "probe")]
use super::probe::Probe;

use super::gpu_code::GpuCode;
use super::libraries::Libraries;
use super::requirement_files::RequirementFiles;
use crate::model::{
    CauseKind, Facts, Fix, HOST, Inventory, Level, OwnEvidence, Platform, Problem, PublicWords, Snapshot,
    Status, Symptoms, Table,
};
use crate::paste::Reports;

/// A compute API: all that the other stages know about it.
pub(crate) struct Backend {
    /// Its name in profiles and JSON.
    pub key: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    pub platform: &'static Table,
    pub device: &'static Table,
    /// Fills in the facts that follow from more than one platform or device.
    pub derive: fn(&mut Inventory),
    /// The name of its platform, if a machine never has another.
    pub only_platform: Option<&'static str>,
    /// The command whose output lists its devices.
    pub listed_by: &'static str,
    /// For Command Prompt, if Windows has another.
    #[cfg_attr(not(feature = "_web"), allow(dead_code, reason = "only the page knows a reporter's system"))]
    pub listed_on_windows_by: Option<&'static str>,
    pub reports: Reports,
    /// Besides those that any backend can have.
    pub causes: &'static [&'static CauseKind],
    /// Why its driver fails or shows too few devices.
    pub diagnose: fn(&Symptoms<'_>) -> Vec<Problem>,
    /// What stands against a device whatever the profile asks for. A note is shown only beside a pass.
    pub caveats: fn(&JudgedDevice<'_>) -> Vec<Problem>,
    /// Adapts a fix that is about its driver to a machine that gets the driver in an unusual way. The flag says
    /// that a driver which the fix does not name is this backend's.
    pub fit_fix: fn(&Snapshot, &mut Fix, bool),
    /// Takes its own keys from the JSON of a backend's `evidence`, and from that of a snapshot's.
    pub read_evidence: ReadEvidence,
    pub read_system_evidence: ReadEvidence,
    pub public_words: &'static PublicWords,
    /// If snapshots record how its devices are connected, so that `interconnect` applies.
    pub links: Option<Links>,
    /// If programs hold compiled code for it, so that `build` applies.
    pub code: Option<&'static dyn GpuCode>,
    /// If its API has a file format for requirements.
    pub requirement_files: Option<RequirementFiles>,
    pub libraries: Libraries,
    pub init: InitRules,
    pub outline: Outline,
    pub launch: Launch,
    #[cfg(feature = "probe")]
    pub probe: &'static dyn Probe,
}

type ReadEvidence = fn(&mut OwnEvidence, &str) -> serde_json::Result<()>;

impl Backend {
    pub fn file_key(&self) -> Option<&'static str> {
        self.requirement_files.as_ref().map(|files| files.key)
    }

    /// Whether it shows no device on a machine that should have one: the bus has a GPU of its vendor
    /// or, where that cannot be told, its driver is installed.
    pub fn has_lost_its_gpus(&self, snapshot: &Snapshot) -> bool {
        snapshot.inventory(self.key).is_some_and(|inventory| {
            let shows_none = inventory.status != Status::Ok
                || (inventory.complete && inventory.devices().next().is_none());
            let on_bus = self.outline.vendor.and_then(|vendor| snapshot.host.has("gpu_vendors", vendor));
            shows_none && on_bus.unwrap_or(inventory.status != Status::Absent)
        })
    }

    pub fn table(&self, level: Level) -> &'static Table {
        match level {
            Level::Host => &HOST,
            Level::Platform => self.platform,
            Level::Device => self.device,
        }
    }
}

impl PartialEq for Backend {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

pub(crate) struct JudgedDevice<'a> {
    pub inventory: &'a Inventory,
    pub platform: &'a Facts,
    pub device: &'a Facts,
    /// The facts come from drivers, not from a pasted report.
    pub live: bool,
    /// Whether the profile names the device fact with this key.
    pub names: &'a dyn Fn(&str) -> bool,
}

/// The words for the two ways in which devices can be connected.
pub(crate) struct Links {
    pub peer: LinkKind,
    /// By the vendor's own link.
    pub direct: LinkKind,
}

pub(crate) struct LinkKind {
    /// The value of `interconnect`.
    pub word: &'static str,
    /// Completes "2 devices ...".
    pub predicate: &'static str,
    /// The command whose output shows it.
    pub shown_by: &'static str,
}

/// What `init` writes for a backend.
pub(crate) struct InitRules {
    /// It reaches GPUs of any vendor. A machine has such an API whether its programs use it or not,
    /// so `init` prefers a vendor's own.
    pub is_portable: bool,
    /// The entry of `[BACKEND.device]` that a device which accepts work meets.
    pub usable: &'static str,
    /// The sizes and versions that get a lower bound.
    pub platform: &'static [&'static str],
    pub device: &'static [&'static str],
    /// A comment for each of these bool facts that some device has.
    pub comments: &'static [(&'static str, &'static str)],
}

/// What `doctor` asks of a backend, and shows.
pub(crate) struct Outline {
    /// The maker of all its devices, as on the PCI bus; `None` if it reaches GPUs of any.
    pub vendor: Option<&'static str>,
    /// That maker's GPUs are often part of the processor, and unused beside another's card. Few who have one want this API.
    pub is_often_integrated: bool,
    /// The entry of a `select` table that only GPUs meet; empty if it has no other devices.
    pub is_gpu: &'static str,
    /// The facts that describe a driver, each with a phrase in which `{}` stands for the value.
    /// One that the platform lacks is taken from each GPU.
    pub driver: &'static [(&'static str, &'static str)],
    /// The same for a GPU, besides its name, memory and address.
    pub gpu: &'static [(&'static str, &'static str)],
    /// A built-in profile that a faulty GPU fails.
    pub health: Option<&'static str>,
    /// Families of built-in profiles to try on the machine: a title, and what precedes a version in their names.
    pub runs: &'static [(&'static str, &'static str)],
}

/// How `run` tells a command which devices to use.
pub(crate) struct Launch {
    pub variable: &'static str,
    /// The driver reads the variable, and hides the other devices. If not, it only informs the command.
    pub hides_devices: bool,
    /// Another backend's variable, which the driver reads while its own is unset.
    pub fallback: Option<&'static str>,
    /// Programs' own variables that choose a device by its position, which hiding others would change.
    pub by_position: &'static [&'static str],
    /// `None` leaves the variable as it is. An error stops the launch.
    pub value: fn(&Passing<'_>) -> Result<Option<String>, String>,
    /// Whether these drivers also obey another backend's variable.
    pub obeys: fn(&Inventory, &str) -> bool,
}

/// A backend's devices that pass every profile of a launch.
pub(crate) struct Passing<'a> {
    pub inventory: Option<&'a Inventory>,
    /// Platform and device positions.
    pub devices: Vec<(usize, usize)>,
    /// Every profile that has a say passes on this backend.
    pub is_met: bool,
    /// Some profile cannot do without this backend.
    pub is_required: bool,
    pub min_count: usize,
    /// The number of devices that the command asked for.
    pub count: Option<usize>,
    /// Another backend's driver obeys this one's variable too.
    pub is_shared: bool,
    /// The launch may set [`Launch::fallback`] for the other backend, so this one needs its own variable.
    pub loses_fallback: bool,
    /// The best set of one platform's devices, connected if a profile says so; `None` if there is none.
    pub choose: &'a dyn Fn(&Platform) -> Option<Vec<usize>>,
}
