//! Evidence is what a probe observes besides facts. No profile can name it: it is kept to explain a failure.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

use super::anonymizer::Anonymizer;
use super::cause;
use super::identity::Vendor;
use super::problem::Problem;

/// An error that a driver or a vendor's tool gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DriverError {
    /// The function or tool that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The error's number in the API that `call` belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<i64>,
    pub message: String,
}

impl DriverError {
    pub fn new(call: &str, code: i64, message: impl Into<String>) -> Self {
        Self { call: Some(call.to_owned()), code: Some(code), message: message.into() }
    }

    pub fn message(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { call, message, code: _ } = self;
        anonymizer.messages(call.iter_mut().chain([message]));
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.call, self.code) {
            (Some(call), Some(code)) => write!(f, "{call} returned {code} ({})", self.message),
            (None, Some(code)) => write!(f, "error {code} ({})", self.message),
            (Some(call), None) => write!(f, "{call}: {}", self.message),
            (None, None) => f.write_str(&self.message),
        }
    }
}

/// What the process that loaded a backend's drivers saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BackendEvidence {
    /// The library that programs load: the driver, or a loader of drivers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<Library>,
    /// Whether the probe ran out of files, processes or threads, so that its failure says nothing about the driver.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub out_of_resources: bool,
    /// What only this backend records. The backend's `read_evidence` reads it from JSON.
    #[serde(flatten, skip_deserializing)]
    pub specific: SpecificEvidence,
}

impl BackendEvidence {
    pub fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { library, specific, out_of_resources: _ } = self;
        if let Some(library) = library {
            library.anonymize(anonymizer);
        }
        specific.anonymize(anonymizer);
    }
}

/// A shared library that the probe loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Library {
    /// Its path, with links followed.
    pub path: String,
    /// The version in the file's name: `580.65.06` of `NAME.so.580.65.06`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Library {
    pub fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { path, version } = self;
        anonymizer.paths([path]);
        // The version is the end of the file's name, whatever that says.
        if let Some(version) = version {
            *version = anonymizer.version(version);
        }
    }
}

/// What the operating system shows of GPUs and their drivers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SystemEvidence {
    /// The loaded kernel modules that drive GPUs, or `None` if the list cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_modules: Option<Vec<String>>,
    /// The GPUs on the PCI bus, or `None` if the bus cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_gpus: Option<Vec<PciGpu>>,
    /// The GPU device nodes that exist, or `None` on systems that have no such thing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_nodes: Option<Vec<DeviceNode>>,
    /// The marker that shows a container, such as `/.dockerenv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The marker that shows WSL, such as `/dev/dxg`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wsl: Option<String>,
    /// The variables that hide devices or drivers, and no others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// What the backends record of the system. Each one's `read_system_evidence` reads its part from JSON.
    #[serde(flatten, skip_deserializing)]
    pub specific: SpecificEvidence,
}

impl SystemEvidence {
    /// Takes out what is private. It names every field, so that a new one cannot be overlooked.
    pub fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { device_nodes, environment, specific, kernel_modules, pci_gpus, container, wsl } = self;
        *environment = (environment.iter())
            .map(|(name, value)| (anonymizer.message(name), anonymizer.variable(value)))
            .collect();
        for node in device_nodes.iter_mut().flatten() {
            anonymizer.paths(node.group.iter_mut().chain([&mut node.path]));
        }
        specific.anonymize(anonymizer);
        let drivers = pci_gpus.iter_mut().flatten().filter_map(|gpu| gpu.driver.as_mut());
        anonymizer.messages(kernel_modules.iter_mut().flatten().chain(drivers).chain(container).chain(wsl));
    }
}

/// A GPU as the PCI bus shows it, with or without a driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PciGpu {
    /// Its PCI address, which is empty where that is not known.
    pub address: String,
    /// Its vendor's key: `nvidia`, `amd` or `intel`.
    pub vendor: String,
    /// The kernel driver that is bound to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
}

impl PciGpu {
    /// The problem that vfio holds the GPU for a virtual machine, if it does. No other driver can have it then.
    pub fn held_for_guest(&self) -> Option<Problem> {
        let driver = self.driver.as_ref().filter(|driver| driver.contains("vfio"))?;
        let message = format!("There is {}, which {driver} holds for a virtual machine.", self.in_words());
        let hint =
            "Run the program in that virtual machine, or take the GPU out of vfio's settings and reboot.";
        Some(Problem::diagnosed(cause::GPU_WITHOUT_DRIVER, message, hint).about_gpu(&self.address))
    }

    /// Names it within a sentence: `an AMD GPU at 0000:03:00.0`.
    pub fn in_words(&self) -> String {
        let place = if self.address.is_empty() { String::new() } else { format!(" at {}", self.address) };
        format!("an {} GPU{place}", Vendor::title_of(&self.vendor))
    }
}

/// A file through which programs reach a GPU, such as `/dev/kfd`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeviceNode {
    pub path: String,
    /// The `errno` of opening it to read and write, or `None` if it opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errno: Option<i32>,
    /// The id of the group that owns it.
    pub gid: u32,
    /// The name of that group, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// A struct of observations that only one backend understands. In JSON its keys stand beside the common ones.
pub(crate) trait Evidence:
    Any + fmt::Debug + Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync
{
    /// Takes out what is private. It should name every field, so that a new one cannot be overlooked.
    fn anonymize(&mut self, anonymizer: &mut Anonymizer);
}

/// What [`SpecificEvidence`] needs of an [`Evidence`], in a form that allows a trait object.
trait AnyEvidence: Any + fmt::Debug + erased_serde::Serialize + Send + Sync {
    /// Makes an anonymized copy.
    fn anonymized(&self, anonymizer: &mut Anonymizer) -> Arc<dyn AnyEvidence>;
    /// Whether `other` is of the same type, and equal.
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<E: Evidence> AnyEvidence for E {
    fn anonymized(&self, anonymizer: &mut Anonymizer) -> Arc<dyn AnyEvidence> {
        let mut copy = self.clone();
        copy.anonymize(anonymizer);
        Arc::new(copy)
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// The evidence that only single backends understand: at most one value of each type of [`Evidence`].
///
/// The model cannot name those types, so each backend asks for its own with [`Self::get`].
#[derive(Clone, Debug, Default)]
pub(crate) struct SpecificEvidence(Vec<Arc<dyn AnyEvidence>>);

impl SpecificEvidence {
    /// Reads the value of type `E` from its keys in a JSON object, and ignores the other keys.
    pub fn read<E: Evidence>(&mut self, object: &str) -> serde_json::Result<()> {
        serde_json::from_str(object).map(|evidence: E| self.set(evidence))
    }

    /// The value of type `E`, unless nothing of it was recorded.
    pub fn get<E: Evidence>(&self) -> Option<&E> {
        self.0.iter().find_map(|value| (&**value as &dyn Any).downcast_ref())
    }

    /// Replaces the value of type `E`. A default value records nothing, and is not kept.
    pub fn set<E: Evidence>(&mut self, evidence: E) {
        self.0.retain(|value| !(&**value as &dyn Any).is::<E>());
        if evidence != E::default() {
            self.0.push(Arc::new(evidence));
        }
    }

    /// Adds the values of `other`, which must be of types that are not here yet.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        for value in &mut self.0 {
            *value = value.anonymized(anonymizer);
        }
    }
}

/// The order of the values does not count.
impl PartialEq for SpecificEvidence {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().all(|value| other.0.iter().any(|other_value| value.equals(&**other_value)))
    }
}

/// The keys of all the values are written into one object.
impl Serialize for SpecificEvidence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // serde can flatten only a struct's fields, so the first value and the rest become two such fields.
        #[derive(Serialize)]
        struct Joined<'a> {
            #[serde(flatten)]
            first: &'a dyn erased_serde::Serialize,
            #[serde(flatten)]
            rest: &'a dyn erased_serde::Serialize,
        }
        let Some((first, rest)) = self.0.split_first() else { return serializer.serialize_unit() };
        Joined { first: &**first, rest: &Self(rest.to_vec()) }.serialize(serializer)
    }
}
