//! Knows which releases of cuDNN have no code for the GPUs before Turing.
//!
//! NVIDIA's other libraries serve every GPU that their version of CUDA does. cuDNN for CUDA 12 gave up Maxwell, Pascal and
//! Volta in 9.11. JAX, TensorFlow and onnxruntime take any cuDNN 9, so an installer gives them the newest.

use crate::backend::{self, Demand, Judgement};
use crate::model::{FactRef, Fix, Impact, Problem, Subject, Version, cause};

/// The name of cuDNN's wheel for CUDA 12.
pub(crate) const WHEEL: &str = "nvidia-cudnn-cu12";

/// The last release of that wheel with code for those GPUs. Every build of the table that runs on them allows it.
pub(crate) const LAST_FOR_OLD_GPUS: &str = "nvidia-cudnn-cu12==9.10.2.21";

const FIRST_WITHOUT_OLD_GPUS: (u64, u64) = (9, 11);

const TURING: (u64, u64) = (7, 5);

/// Tells whether a release of cuDNN has no code for the GPUs before Turing.
pub(crate) fn omits_old_gpus(release: &Version) -> bool {
    release.major_minor() >= FIRST_WITHOUT_OLD_GPUS
}

/// Tells whether an NVIDIA GPU is from before Turing.
pub(crate) fn is_before_turing(gpu: &Subject<'_>) -> bool {
    let capability = gpu.device.and_then(|facts| facts.version("compute_capability"));
    capability.is_some_and(|capability| capability.major_minor() < TURING)
}

/// The demand of a package whose cuDNN has no code for the GPUs before Turing.
#[derive(Debug)]
pub(crate) struct NewCudnn {
    /// What a message calls the package.
    pub user: String,
    /// What a message calls its cuDNN, such as `cuDNN 9.29.0`.
    pub title: String,
    pub rule: String,
    pub fix: Fix,
}

impl Demand for NewCudnn {
    fn facts(&self) -> Vec<FactRef> {
        backend::find("cuda")
            .map(|cuda| FactRef::new(cuda.device, "compute_capability"))
            .into_iter()
            .collect()
    }

    /// A program that never calls cuDNN runs all the same, so this is a doubt and no failure.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        if !is_before_turing(device) {
            return Judgement::PASS;
        }
        let message = format!(
            "{} takes {}, which has no code for a GPU before Turing, so a convolution or a recurrent layer fails",
            self.user, self.title
        );
        let problem = Problem::of_rule(self.rule.clone(), Impact::Unknown, message);
        let problems = vec![problem.with_cause(cause::NO_KERNEL_IMAGE).with_fix(self.fix.clone())];
        Judgement { problems, ..Judgement::PASS }
    }
}
