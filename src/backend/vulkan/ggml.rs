//! What a program that links ggml's Vulkan backend asks of a device. The source is ggml 0.21's `ggml-vulkan.cpp`.

use std::sync::Arc;

use super::causes::FEATURE_MISSING;
use super::datum::has_feature;
use super::facts::{DEVICE, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::model::{FactRef, Facts, Impact, Problem, Subject};

/// The demand that ggml accepts the device.
#[derive(Debug)]
struct Ggml;

/// Returns ggml's demand, if the library of this name is ggml's Vulkan backend.
pub(super) fn demand_of_library(name: &str) -> Option<Arc<dyn Demand>> {
    let is_ggml = name.starts_with("libggml-vulkan.") || name == "ggml-vulkan.dll";
    if is_ggml { Some(Arc::new(Ggml)) } else { None }
}

impl Demand for Ggml {
    fn facts(&self) -> Vec<FactRef> {
        vec![
            FactRef::new(&PLATFORM, "version"),
            // ggml asks the loader for portability devices too.
            FactRef::new(&DEVICE, "portability_subset"),
            FactRef::new(&DEVICE, "version"),
            FactRef::new(&DEVICE, "type"),
            FactRef::new(&DEVICE, "features"),
        ]
    }

    fn judge(&self, subject: &Subject<'_>) -> Judgement {
        let Subject { platform, device, .. } = subject;
        let is_gpu = device.and_then(|device| device.text("type")).map(|kind| kind != "cpu");
        let feature = "storageBuffer16BitAccess";
        let problems = [
            // Its shaders are built for 1.2, and it reads a device's features from a struct of 1.2.
            require(device.and_then(has_vulkan_1_2), "a device for Vulkan 1.2"),
            require(platform.and_then(has_vulkan_1_2), "a loader for Vulkan 1.2"),
            require(is_gpu, "a GPU, and skips a CPU device"),
            require(device.and_then(|device| has_feature(device, feature)), feature),
        ];
        Judgement {
            wanted: "a GPU that ggml accepts".to_owned(),
            found: device.and_then(|device| device.text("name")).unwrap_or("unknown").to_owned(),
            problems: problems.into_iter().flatten().collect(),
        }
    }
}

fn has_vulkan_1_2(facts: &Facts) -> Option<bool> {
    Some(facts.version("version")?.major_minor() >= (1, 2))
}

/// Gives a problem unless the need is known to be met. `need` completes "ggml needs ...".
fn require(is_met: Option<bool>, need: &str) -> Option<Problem> {
    let message = format!("ggml needs {need}");
    match is_met {
        Some(true) => None,
        Some(false) => Some(Problem::failure(FEATURE_MISSING, message)),
        None => Some(Problem::new(Impact::Unknown, message)),
    }
}
