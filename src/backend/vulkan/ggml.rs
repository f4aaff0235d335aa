//! What a program that links ggml's Vulkan backend asks of a device, from ggml 0.21's `ggml-vulkan.cpp`.

use std::sync::Arc;

use super::causes::UNSUPPORTED;
use super::datum::has_feature;
use super::facts::{DEVICE, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::model::{FactRef, Impact, Problem, Subject};

#[derive(Debug)]
struct Ggml;

pub(super) fn demand(library: &str) -> Option<Arc<dyn Demand>> {
    (library.starts_with("libggml-vulkan.") || library == "ggml-vulkan.dll").then(|| Arc::new(Ggml) as _)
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
        let loader = subject.platform.and_then(|own| own.version("version"));
        let version = subject.device.and_then(|device| device.version("version"));
        let needs = [
            // Its shaders are built for 1.2, and it reads a device's features from a struct of 1.2.
            (version.map(|version| version.major_minor() >= (1, 2)), "a device for Vulkan 1.2"),
            (loader.map(|own| own.major_minor() >= (1, 2)), "a loader for Vulkan 1.2"),
            (
                subject.device.and_then(|own| own.text("type")).map(|own| own != "cpu"),
                "a GPU, and skips a CPU device",
            ),
            (
                subject.device.and_then(|own| has_feature(own, "storageBuffer16BitAccess")),
                "storageBuffer16BitAccess",
            ),
        ];
        let remark = |(holds, need): (Option<bool>, &str)| {
            let message = format!("ggml needs {need}");
            match holds {
                Some(true) => None,
                Some(false) => Some(Problem::failure(UNSUPPORTED, message)),
                None => Some(Problem::new(Impact::Unknown, message)),
            }
        };
        let found = subject.device.and_then(|own| own.text("name")).unwrap_or("unknown").to_owned();
        Judgement {
            wanted: "a GPU that ggml accepts".to_owned(),
            found,
            problems: needs.into_iter().filter_map(remark).collect(),
        }
    }
}
