//! The [`Backend`] struct, through which the rest of gpugate knows a compute API, and its smaller parts.
//!
//! A backend needs only what [`Backend::new`] takes. Every other field has a default, and each nested struct has a
//! `DEFAULT`, so a backend states only what it has. `made_up/mod.rs` is a short example.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::gpu_code::GpuCode;
use super::libraries::{Demand, Libraries};
#[cfg(feature = "probe")]
use super::probe::Probe;
use crate::model::{
    CauseKind, Facts, Fix, HOST, Inventory, Level, Platform, Problem, PublicWords, Snapshot,
    SpecificEvidence, Status, Symptoms, Table,
};
use crate::paste::Reports;
use crate::system::Adjustments;

/// A compute API, with all that the other modules know about it.
pub(crate) struct Backend {
    /// The API's name in profiles and JSON, such as `opencl`.
    pub key: &'static str,
    /// The API's name in a sentence, such as `OpenCL`.
    pub title: &'static str,
    /// The facts that a platform can have.
    pub platform: &'static Table,
    /// The facts that a device can have.
    pub device: &'static Table,
    /// The code that asks the live machine's drivers.
    #[cfg(feature = "probe")]
    pub probe: &'static dyn Probe,

    /// Fills in the facts that follow from more than one platform or device.
    pub derive: fn(&mut Inventory),
    /// The name of the platform, for an API of which a machine never has a second.
    pub only_platform: Option<&'static str>,
    /// The command whose output lists the devices.
    pub listed_by: &'static str,
    /// The command to type into Command Prompt, if it is not [`Self::listed_by`].
    #[cfg_attr(not(feature = "_web"), allow(dead_code, reason = "only the page knows a reporter's system"))]
    pub listed_on_windows_by: Option<&'static str>,
    /// The readers for the pasted output of the API's tools.
    pub reports: Reports,
    /// The causes that only this backend has.
    pub causes: &'static [&'static CauseKind],
    /// Finds out why the driver fails or shows too few devices.
    pub diagnose: fn(&Symptoms<'_>) -> Vec<Problem>,
    /// Finds the problems that a device has whatever the profile asks for. A note is shown only beside a pass.
    pub caveats: fn(&JudgedDevice<'_>) -> Vec<Problem>,
    /// Adapts a fix about the driver to a machine that gets the driver in an unusual way. The `bool` is true if a
    /// step that names no vendor's driver is to be taken for one about this backend's.
    pub adapt_fix_to_machine: fn(&Snapshot, &mut Fix, bool),
    /// Reads this backend's keys from the `evidence` of its inventory in a snapshot.
    pub read_evidence: ReadEvidence,
    /// Reads this backend's keys from the `evidence` of the whole snapshot, which all backends share.
    pub read_system_evidence: ReadEvidence,
    /// The words in the evidence that the anonymizer may keep.
    pub public_words: &'static PublicWords,
    /// The ways in which devices can be connected. A profile's `interconnect` needs it.
    pub links: Option<Links>,
    /// The compiled code that programs hold for this API. A profile's `build` needs it.
    pub code: Option<&'static dyn GpuCode>,
    /// The API's file format for requirements, if it has one.
    pub requirement_files: Option<RequirementFiles>,
    pub libraries: Libraries,
    pub init: InitRules,
    pub outline: Outline,
    pub launch: Launch,
}

/// A function that parses the text of a JSON object, and adds the keys that the backend knows to the evidence.
type ReadEvidence = fn(&mut SpecificEvidence, &str) -> serde_json::Result<()>;

impl Backend {
    /// Makes a backend that can be probed and judged by its facts, and has nothing more.
    pub const fn new(
        key: &'static str,
        title: &'static str,
        platform: &'static Table,
        device: &'static Table,
        #[cfg(feature = "probe")] probe: &'static dyn Probe,
    ) -> Self {
        Self {
            key,
            title,
            platform,
            device,
            #[cfg(feature = "probe")]
            probe,
            derive: |_| {},
            only_platform: None,
            listed_by: "gpugate snapshot",
            listed_on_windows_by: None,
            reports: Reports::NONE,
            causes: &[],
            diagnose: |symptoms| symptoms.fault().into_iter().collect(),
            caveats: |_| Vec::new(),
            adapt_fix_to_machine: |_, _, _| {},
            read_evidence: |_, _| Ok(()),
            read_system_evidence: |_, _| Ok(()),
            public_words: &PublicWords { names: "", starts: &[], extensions: &[], api_prefixes: &[] },
            links: None,
            code: None,
            requirement_files: None,
            libraries: Libraries::DEFAULT,
            init: InitRules::DEFAULT,
            outline: Outline::DEFAULT,
            launch: Launch::DEFAULT,
        }
    }

    /// Returns the key with which a profile names a file of requirements, if the API has such files.
    pub fn file_key(&self) -> Option<&'static str> {
        self.requirement_files.as_ref().map(|files| files.key)
    }

    /// Tells whether the backend shows no device on a machine that should have one. A machine should have one if its
    /// bus has a GPU of the backend's vendor. Where that is unknown, it should if the driver is installed.
    pub fn has_lost_its_gpus(&self, snapshot: &Snapshot) -> bool {
        let Some(inventory) = snapshot.inventory(self.key) else { return false };
        let shows_none =
            inventory.status != Status::Ok || (inventory.complete && inventory.devices().next().is_none());
        let is_vendor_on_bus =
            self.outline.vendor.and_then(|vendor| snapshot.host.has("gpu_vendors", vendor));
        let is_driver_installed = inventory.status != Status::Absent;
        shows_none && is_vendor_on_bus.unwrap_or(is_driver_installed)
    }

    /// Returns the table of facts for the host, this backend's platforms or its devices.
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

impl Eq for Backend {}

impl Hash for Backend {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

/// A device that is being judged, as [`Backend::caveats`] sees it.
pub(crate) struct JudgedDevice<'a> {
    pub inventory: &'a Inventory,
    pub platform: &'a Facts,
    pub device: &'a Facts,
    /// Whether the facts come from drivers, and not from a pasted report.
    pub live: bool,
    /// Tells whether the profile names the device fact with this key.
    pub names: &'a dyn Fn(&str) -> bool,
}

/// The two ways in which a backend's devices can be connected.
pub(crate) struct Links {
    /// Each device can reach the memory of the others, by whatever route.
    pub peer: LinkKind,
    /// The devices are joined by the vendor's special link, such as NVLink.
    pub direct: LinkKind,
}

/// The words for one way in which devices can be connected.
pub(crate) struct LinkKind {
    /// The value of `interconnect` that asks for it in a profile.
    pub word: &'static str,
    /// The words that complete "2 devices ...".
    pub predicate: &'static str,
    /// The command whose output shows such links.
    pub shown_by: &'static str,
}

/// A file format in which an API's users write down requirements, such as Khronos's profiles.
pub(crate) struct RequirementFiles {
    /// The key that names such a file in the backend's section or in a rule. The rule's id is `BACKEND.KEY`.
    pub key: &'static str,
    /// The description of that key in the schema.
    pub doc: &'static str,
    /// Reads a file. It gets the path as it was typed, with whatever the format adds to it.
    pub read: fn(&Path, &FileAccess<'_>) -> anyhow::Result<Arc<dyn Demand>>,
}

/// Functions that open files of requirements. The files come from where the profile does, not from the judged system.
pub(crate) struct FileAccess<'a> {
    pub open: &'a dyn Fn(&Path) -> io::Result<Box<dyn Read>>,
    /// Lists the files in the same folder as the given one.
    pub beside: &'a dyn Fn(&Path) -> Vec<PathBuf>,
}

/// What the `init` command writes into a profile for a backend.
pub(crate) struct InitRules {
    /// Whether the API reaches GPUs of any vendor. A machine has such an API whether its programs use it or not,
    /// so `init` prefers a vendor's API.
    pub is_portable: bool,
    /// The entry of `[BACKEND.device]`, in TOML, that is met by every device which accepts work.
    pub usable: &'static str,
    /// The keys of the platform's sizes and versions that get a lower bound.
    pub platform: &'static [&'static str],
    /// The keys of the device's sizes and versions that get a lower bound.
    pub device: &'static [&'static str],
    /// Keys of bool facts, each with a comment that is written if the fact is true of some device.
    pub comments: &'static [(&'static str, &'static str)],
}

impl InitRules {
    /// With these rules, `init` requires that there is a device, and nothing more.
    pub const DEFAULT: Self =
        Self { is_portable: false, usable: "", platform: &[], device: &[], comments: &[] };
}

/// What the `doctor` command asks of a backend, and what it shows of it.
pub(crate) struct Outline {
    /// The maker of all the backend's devices, named as on the PCI bus. An API for any vendor's GPUs has none.
    pub vendor: Option<&'static str>,
    /// Whether that maker's GPUs are often part of the processor, and lie unused beside another maker's card.
    /// Few who have such a GPU want this API.
    pub is_often_integrated: bool,
    /// The entry of a `select` table, in TOML, that only GPUs meet. It is empty if every device is a GPU.
    pub is_gpu: &'static str,
    /// The keys of the facts that describe a driver, each with a phrase in which `{}` stands for the value.
    /// A fact that the platform lacks is taken from each GPU.
    pub driver: &'static [(&'static str, &'static str)],
    /// The keys and phrases of the facts that describe a GPU, besides its name, memory and address.
    pub gpu: &'static [(&'static str, &'static str)],
    /// The name of a built-in profile that a faulty GPU fails.
    pub health: Option<&'static str>,
    /// The families of built-in profiles to try on the machine. Each has a title, and the text that precedes a
    /// version in its profiles' names.
    pub runs: &'static [(&'static str, &'static str)],
}

impl Outline {
    /// With this outline, `doctor` treats every device as a GPU, and shows only its name, memory and address.
    pub const DEFAULT: Self = Self {
        vendor: None,
        is_often_integrated: false,
        is_gpu: "",
        driver: &[],
        gpu: &[],
        health: None,
        runs: &[],
    };
}

/// How the `run` command tells the program that it starts which devices to use.
pub(crate) struct Launch {
    /// The environment variable that lists the devices.
    pub variable: &'static str,
    /// Whether the driver reads the variable, and hides the other devices. If not, it only informs the program.
    pub hides_devices: bool,
    /// Another backend's variable, which the driver reads while [`Self::variable`] is unset.
    pub fallback: Option<&'static str>,
    /// A variable that hides devices before [`Self::variable`] counts those that are left.
    pub earlier_filter: Option<&'static str>,
    /// The starts of the names of the variables that the API's loader and drivers read.
    pub driver_variables: &'static [&'static str],
    /// The variables with which some programs choose a device by its position, which hiding others would change.
    pub by_position: &'static [&'static str],
    /// Works out the variable's value. `None` leaves the variable as it is, and an error stops the launch.
    pub value: fn(&Passing<'_>) -> Result<Option<String>, String>,
    /// Tells whether the drivers in the inventory also obey the named variable of another backend.
    pub obeys: fn(&Inventory, &str) -> bool,
}

impl Launch {
    /// With these rules, `run` sets no variable.
    pub const DEFAULT: Self = Self {
        variable: "",
        hides_devices: false,
        fallback: None,
        earlier_filter: None,
        driver_variables: &[],
        by_position: &[],
        value: |_| Ok(None),
        obeys: |_, _| false,
    };

    /// Tells whether a command sets or unsets the variable itself, so that `run` cannot hide a device from it.
    pub fn is_set_in(&self, adjustments: &Adjustments) -> bool {
        self.hides_devices && adjustments.variables.contains_key(self.variable)
    }
}

/// A backend's devices that pass every profile of a launch.
pub(crate) struct Passing<'a> {
    pub inventory: Option<&'a Inventory>,
    /// For each device, the position of its platform, and its position in that platform.
    pub devices: Vec<(usize, usize)>,
    /// Whether the profiles pass on this backend. If some do, the others count only if they require this backend.
    pub is_met: bool,
    /// Whether some profile cannot do without this backend.
    pub is_required: bool,
    /// The fewest devices that satisfy every profile.
    pub min_count: usize,
    /// The number of devices that the command line asked for.
    pub count: Option<usize>,
    /// Whether another backend's driver obeys this backend's variable too.
    pub is_shared: bool,
    /// Whether the launch may set [`Launch::fallback`] for the other backend, so that this one cannot rely on it.
    pub loses_fallback: bool,
    /// Chooses the best set of one platform's devices, connected if a profile says so. There may be no such set.
    pub choose: &'a dyn Fn(&Platform) -> Option<Vec<usize>>,
}

impl Passing<'_> {
    /// Returns the devices to list in a variable that only informs the program. It is an error if the program needs
    /// the API and too few devices pass. `api` is the API's title, for that error's message.
    pub fn devices_to_announce(&self, api: &str) -> Result<&[(usize, usize)], String> {
        let has_enough = self.is_met && self.devices.len() >= self.min_count;
        if self.is_required && !has_enough {
            return Err(format!("too few {api} devices pass every profile at once"));
        }
        Ok(if self.is_met { &self.devices } else { &[] })
    }
}
