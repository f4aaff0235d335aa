//! What is known about one machine. Live probes, saved files and pasted reports all become a
//! [`Snapshot`], and nothing after that point can tell them apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::anonymizer::Anonymizer;
use super::evidence::{BackendEvidence, DriverError, PciGpu, SystemEvidence};
use super::host_facts::HOST;
use super::remark::MachineRemark;
use super::reported::{ReportedError, ReportedPackage};
use super::table::Facts;

/// The limit for one machine.
pub(crate) const MAX_DEVICES: usize = 4096;

/// The host, platforms and devices of one machine at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub(crate) machine: Option<String>,
    pub(crate) taken_at: Option<Timestamp>,
    /// The gpugate release that probed the machine; `None` for a pasted report.
    pub(crate) probed_by: Option<String>,
    /// What a person or an importer had to say about the machine. Shown, never judged.
    pub(crate) remarks: Vec<MachineRemark>,
    pub(crate) host: Facts,
    /// A backend that is not listed is unknown.
    pub(crate) backends: Vec<Inventory>,
    /// Like machines of a fleet share it.
    pub(crate) evidence: Option<Arc<SystemEvidence>>,
    /// The GPU packages that a pasted report names.
    pub(crate) packages: Vec<ReportedPackage>,
    /// The errors in a pasted report that bear on a verdict or explain one.
    pub(crate) errors: Vec<ReportedError>,
    /// The commands that `--verify` ran. They are never stored.
    pub(crate) trials: BTreeMap<Vec<String>, TrialResult>,
}

/// The texts read on from what was tried, but for that of a failure, which is the reason.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum TrialResult {
    Passed,
    Failed(String),
    Undecided(String),
}

impl Snapshot {
    /// How the remark ends that tells of an [`Inventory::late_fault`].
    pub(crate) const LATE_FAULT: &str = "Its remaining facts are unknown.";

    /// A machine of which nothing is known.
    pub(crate) fn empty() -> Self {
        Self {
            machine: None,
            taken_at: None,
            probed_by: None,
            remarks: Vec::new(),
            host: Facts::new(&HOST),
            backends: Vec::new(),
            evidence: None,
            packages: Vec::new(),
            errors: Vec::new(),
            trials: BTreeMap::new(),
        }
    }

    /// The machine's name, if the snapshot has one.
    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref()
    }

    pub(crate) fn remarks_in_a_line(&self) -> String {
        self.remarks.iter().map(|remark| &**remark).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn inventory(&self, backend: &str) -> Option<&Inventory> {
        self.backends.iter().find(|inventory| inventory.backend == backend)
    }

    /// `None` if the bus could not be read, or is WSL's, which shows no real GPU. Of Windows' bus only
    /// the vendors are known, so there each has one GPU, with an empty address.
    pub(crate) fn gpus_on_bus(&self) -> Option<Vec<PciGpu>> {
        if self.host.text("os") == Some("windows") {
            let gpu = |vendor: &String| PciGpu { vendor: vendor.clone(), ..PciGpu::default() };
            return Some(self.host.words("gpu_vendors")?.iter().map(gpu).collect());
        }
        let mut gpus = self.evidence.as_ref().filter(|_| !self.is_under_wsl())?.pci_gpus.clone()?;
        if self.has_gpu_in_processor() {
            gpus.push(PciGpu { vendor: "nvidia".to_owned(), ..PciGpu::default() });
        }
        Some(gpus)
    }

    /// Whether its facts or its evidence show WSL.
    pub(crate) fn is_under_wsl(&self) -> bool {
        self.host.flag("wsl") == Some(true)
            || self.evidence.as_ref().is_some_and(|evidence| evidence.wsl.is_some())
    }

    /// Whether it is a Jetson by its board: an Arm machine with an NVIDIA GPU that the PCI bus lacks.
    pub(crate) fn has_gpu_in_processor(&self) -> bool {
        let on_bus = self.evidence.as_ref().and_then(|evidence| evidence.pci_gpus.as_ref());
        self.host.text("arch") == Some("aarch64")
            && self.host.has("gpu_vendors", "nvidia") == Some(true)
            && on_bus.is_some_and(|gpus| gpus.iter().all(|gpu| gpu.vendor != "nvidia"))
    }

    /// Fills in every fact that follows from others of its own host, platform or device.
    pub(crate) fn derive_within_tables(&mut self) {
        self.host.derive();
        for platform in self.backends.iter_mut().flat_map(|inventory| &mut inventory.platforms) {
            platform.facts.derive();
            platform.devices.iter_mut().for_each(|device| device.facts.derive());
        }
    }

    /// Takes out what identifies the machine or its user, and leaves what verdicts and causes rest on.
    /// `alias` is another name that the machine goes by, such as its file's.
    pub(crate) fn anonymize(&mut self, anonymizer: &mut Anonymizer, alias: &str, stand_in: &str) {
        anonymizer.start_machine(&self.machine.replace(stand_in.to_owned()).unwrap_or_default(), alias);
        // Paths come before the messages that may hold them.
        if let Some(evidence) = &mut self.evidence {
            Arc::make_mut(evidence).anonymize(anonymizer);
        }
        for inventory in &mut self.backends {
            inventory.anonymize(anonymizer);
        }
        anonymizer.facts(&mut self.host);
        self.remarks.iter_mut().for_each(|remark| remark.anonymize(anonymizer));
        self.packages.iter_mut().for_each(|package| package.anonymize(anonymizer));
        self.errors.iter_mut().for_each(|error| error.anonymize(anonymizer));
    }

    pub(crate) fn device_count(&self) -> usize {
        self.backends.iter().map(|inventory| inventory.devices().count()).sum()
    }
}

/// What one backend offers on the machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Inventory {
    /// The backend's key.
    pub backend: &'static str,
    pub status: Status,
    /// `false` if any platform or device may be missing. Where it is known which platforms lack
    /// devices, this stays `true` and they are marked instead.
    pub complete: bool,
    /// Why the status is not `ok`.
    pub error: Option<DriverError>,
    /// How the probe ended, if it crashed or hung after the driver had answered: `died of SIGSEGV`.
    /// The driver's answer stands, and the facts that were still to be read are unknown.
    pub late_fault: Option<String>,
    pub platforms: Vec<Platform>,
    pub evidence: BackendEvidence,
}

impl Inventory {
    pub fn new(backend: &'static str, status: Status) -> Self {
        Self {
            backend,
            status,
            complete: true,
            error: None,
            late_fault: None,
            platforms: Vec::new(),
            evidence: BackendEvidence::default(),
        }
    }

    pub fn failed(backend: &'static str, status: Status, error: DriverError) -> Self {
        Self { error: Some(error), ..Self::new(backend, status) }
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.platforms.iter().flat_map(|platform| &platform.devices)
    }

    /// Whether no platform and no device can be missing from it.
    pub fn lists_every_device(&self) -> bool {
        self.complete && self.platforms.iter().all(|platform| platform.complete)
    }

    /// Tells of the [`Self::late_fault`], if there is one. `title` is the backend's name in prose.
    pub fn describe_late_fault(&self, title: &str) -> Option<String> {
        let fault = self.late_fault.as_ref()?;
        Some(format!("After the {title} driver had answered, the probe {fault}. {}", Snapshot::LATE_FAULT))
    }

    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        self.evidence.anonymize(anonymizer);
        anonymizer.messages(&mut self.late_fault);
        self.error.iter_mut().for_each(|error| error.anonymize(anonymizer));
        for platform in &mut self.platforms {
            anonymizer.facts(&mut platform.facts);
            platform.error.iter_mut().for_each(|error| error.anonymize(anonymizer));
            for device in &mut platform.devices {
                anonymizer.facts(&mut device.facts);
                anonymizer.messages(device.kernel_tests.iter_mut().map(|test| &mut test.detail));
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// The driver answered, perhaps with no devices.
    Ok,
    /// There is no driver to load.
    Absent,
    /// The driver answered with an error.
    Error,
    Crashed,
    Timeout,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Absent => "absent",
            Self::Error => "error",
            Self::Crashed => "crashed",
            Self::Timeout => "timeout",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Platform {
    pub facts: Facts,
    pub devices: Vec<Device>,
    /// `false` if this platform may have more devices.
    pub complete: bool,
    /// Its answer when asked for its devices.
    pub error: Option<DriverError>,
    /// A pair that is not listed is unknown.
    pub links: Vec<Link>,
}

impl Platform {
    pub fn new(facts: Facts) -> Self {
        Self { facts, devices: Vec::new(), complete: true, error: None, links: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Device {
    pub facts: Facts,
    /// The kernels that `--verify` ran on it.
    pub kernel_tests: Vec<KernelTest>,
}

impl Device {
    pub fn new(facts: Facts) -> Self {
        Self { facts, kernel_tests: Vec::new() }
    }
}

/// How two devices of a platform are connected. `None` is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link {
    /// Positions in the platform's device list.
    pub between: [usize; 2],
    /// Joined by the vendor's own link, directly or through a switch.
    #[serde(rename = "nvlink", default, skip_serializing_if = "Option::is_none")]
    pub direct: Option<bool>,
    /// Each can access the other's memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<bool>,
}

/// What came of running one kernel on a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KernelTest {
    /// The facts or extensions whose truth it tested; none for the plain kernel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// `None` if the driver hung or crashed.
    pub passed: Option<bool>,
    /// What was run and, unless it passed, the driver's error, the build log or the wrong answer.
    pub detail: String,
}
