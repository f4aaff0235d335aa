//! What Vulkan's probe records in a snapshot to explain a failure, and how that is anonymized.

use serde::{Deserialize, Serialize};

use crate::model::{Anonymizer, Evidence, PublicWords};

/// The words in Vulkan's paths and messages that say nothing of a user.
pub(super) const PUBLIC_WORDS: PublicWords = PublicWords {
    names: "egl glx hasvk icd implicit json layer lvp mesa nouveau radeon virtio vk vulkan xext",
    starts: &[],
    extensions: &[".json"],
    api_prefixes: &[
        "vk",
        "VK_ERROR_",
        "VK_LAYER_AMD_",
        "VK_LAYER_GOOGLE_",
        "VK_LAYER_INTEL_",
        "VK_LAYER_KHRONOS_",
        "VK_LAYER_LUNARG_",
        "VK_LAYER_MANGOHUD_",
        "VK_LAYER_MESA_",
        "VK_LAYER_NV_",
        "VK_LAYER_VALVE_",
    ],
};

/// The variables that replace the loader's search for drivers, the stronger first.
pub(super) const DRIVER_VARIABLES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
/// The variables that hide devices or drivers, besides the [`DRIVER_VARIABLES`].
pub(super) const HIDING_VARIABLES: [&str; 7] = [
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
    "VK_LOADER_VENDOR_ID_FILTER",
    "VK_LOADER_DEVICE_ID_FILTER",
    "VK_LOADER_DRIVER_ID_FILTER",
    "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE",
    "MESA_VK_DEVICE_SELECT",
];
/// The library that holds NVIDIA's Vulkan driver on Linux.
pub(super) const NVIDIA_LIBRARY: &str = "libGLX_nvidia.so.0";
/// The most messages of the loader that are kept.
pub(super) const MOST_MESSAGES: usize = 16;

/// What the loader said, and what came of loading its drivers and layers one by one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoaderEvidence {
    /// The loader's error messages. It gives some even when it succeeds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
    /// The drivers and layers that crashed or hung when each was tried alone, after the whole probe had done so.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub culprits: Vec<Culprit>,
}

impl Evidence for LoaderEvidence {
    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { messages, culprits } = self;
        anonymizer.messages(messages);
        for Culprit { name, manifest, fault, disabled_by, is_layer: _, hung: _ } in culprits {
            anonymizer.paths(manifest);
            anonymizer.messages([name, fault].into_iter().chain(disabled_by));
        }
    }
}

/// A driver or layer that crashes or hangs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Culprit {
    /// The driver's library, or the layer's name.
    pub name: String,
    pub is_layer: bool,
    /// The file that registers it. There is none if the fault lies with no single implicit layer, as when it is in
    /// a layer that a variable names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The setting that turns the layer off, as `NAME=VALUE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled_by: Option<String>,
    /// How it crashed or hung, in words that follow "the probe".
    pub fault: String,
    /// Whether the fault was a hang.
    pub hung: bool,
}

/// How drivers are registered on the system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ManifestEvidence {
    /// The drivers' manifests. The list is unknown on a system that does not register drivers in folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vulkan_manifests: Option<Vec<Manifest>>,
    /// Whether NVIDIA's Vulkan library is installed. It is looked for only if no manifest names NVIDIA's driver.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_nvidia_vulkan: bool,
}

impl Evidence for ManifestEvidence {
    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { vulkan_manifests, has_nvidia_vulkan: _ } = self;
        for Manifest { file, library, exists: _ } in vulkan_manifests.iter_mut().flatten() {
            anonymizer.paths(library.iter_mut().chain([file]));
        }
    }
}

/// A JSON file that registers a driver with the loader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    pub file: String,
    /// Whether the file exists. A variable may name one that does not.
    pub exists: bool,
    /// The driver's library, if the file is valid JSON and names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
}
