//! What a linked CUDA runtime asks of the driver, even in a program without kernels.

use std::sync::Arc;

use super::jit::Jit;
use super::judge::BuildCheck;
use super::module::Modules;
use super::object_modules::runtime_version;
use super::release::Toolkit;
use super::summary::Summary;
use super::target::{Form, Target, Variant};
use crate::backend::cuda::facts::{DEVICE, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::model::{FactRef, Subject, Version};

#[derive(Debug)]
struct Runtime {
    library: String,
    toolkit: Toolkit,
}

pub(crate) fn runtime_named(library: &str) -> Option<Arc<dyn Demand>> {
    Some(Arc::new(Runtime { toolkit: runtime_version(library)?, library: library.to_owned() }))
}

impl Demand for Runtime {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "compute_capability"), FactRef::new(&PLATFORM, "cuda_version")]
    }

    /// It fares as a build of the same toolkit that has code for this very device.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let capability = device.device.and_then(|device| device.version("compute_capability"));
        let number = capability.map(Version::major_minor).unwrap_or_default();
        let target = Target { form: Form::Machine, number, variant: Variant::Plain };
        let build = Summary::of(Modules::uniform(&[target], Some(self.toolkit)));
        // It has no kernels for a JIT variable to affect.
        let judgement =
            BuildCheck { jit: Jit::default(), ..BuildCheck::new(&self.library, &build, device) }.judge();
        Judgement { wanted: format!("a driver for CUDA {}", self.toolkit), ..judgement }
    }
}
