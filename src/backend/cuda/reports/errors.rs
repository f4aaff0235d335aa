//! CUDA's errors in pasted reports: the table `data/errors/cuda.toml`, and the functions that its rows name.
//!
//! A function that confirms a match gets the text before it on the same line, and the match itself.

use regex::Captures;

use super::xid::{self, Effect};
use crate::backend::cuda::causes::*;
use crate::backend::cuda::evidence::DriverEvidence;
use crate::backend::cuda::facts::KEY;
use crate::data;
use crate::model::cause::*;
use crate::model::{Problem, Snapshot, Version};
use crate::paste::programs::torch::target_lists;
use crate::paste::{ErrorLine, is_raised, is_warning};

pub(super) const ERRORS: &[ErrorLine] = data::rows!("errors/cuda", ErrorLine);

/// Whether the error is not HIP's. HIP has CUDA's wordings, and programs that were ported to it keep CUDA's names.
fn is_not_hip(before: &str, _: &Captures<'_>) -> bool {
    !regex!(r"(?:HIP|ROCm|MUSA|hip[A-Z][A-Za-z]*)[^\n]{0,20}$").is_match(before)
}

/// Whether a program gave up on the error, and it is CUDA's.
fn is_raised_by_cuda(before: &str, found: &Captures<'_>) -> bool {
    is_not_hip(before, found) && is_raised(before, found)
}

/// Whether a missing library keeps the program off the GPU. Group 1 is TensorFlow's wording, which always does,
/// though TensorFlow logs it as a warning.
fn is_fatal_for_program(before: &str, found: &Captures<'_>) -> bool {
    found.get(1).is_some() || !is_warning(before)
}

/// Whether the words are not just the detail that TensorFlow adds, after `dlerror:`, to its own message.
fn is_not_from_dlerror(before: &str, _: &Captures<'_>) -> bool {
    !before.contains("dlerror")
}

/// Whether the GPU's capability, in group 1, is below the lowest that PyTorch supports, in group 2.
fn is_below_torch_minimum(_: &str, found: &Captures<'_>) -> bool {
    Version::parse(&found[1]) < Version::parse(&found[2])
}

fn is_harmless_xid(_: &str, found: &Captures<'_>) -> bool {
    xid::effect(found) == Effect::Harmless
}

fn is_unsettled_xid(_: &str, found: &Captures<'_>) -> bool {
    xid::effect(found) == Effect::Unsettled
}

/// The words with which TensorFlow says that it leaves a GPU out.
const TENSORFLOW_IGNORES_GPU: &str = "Ignoring visible gpu device";

fn tensorflow_ignores_a_gpu(text: &str) -> bool {
    text.contains(TENSORFLOW_IGNORES_GPU)
}

/// Whether TensorFlow's reason for leaving a GPU out is its number of cores or multiprocessors.
fn is_for_core_count(_: &str, found: &Captures<'_>) -> bool {
    found["reason"].ends_with(" count")
}

/// Whether TensorFlow went on with one of NVIDIA's GPUs after it left one out.
fn tensorflow_uses_a_gpu(text: &str) -> bool {
    let Some((_, after)) = text.rsplit_once(TENSORFLOW_IGNORES_GPU) else { return false };
    regex!(r"Created (?:TensorFlow )?device [^ ]*GPU:[0-9].{1,80}? name: (?:NVIDIA|GeForce|Tesla|Quadro|TITAN|GRID|A100)")
        .is_match(after)
}

/// Blames a hidden device when CUDA finds none although the report lists one.
fn explain_hidden_device(snapshot: &Snapshot) -> Option<Problem> {
    let inventory = snapshot.inventory(KEY)?;
    let nvml =
        inventory.evidence.specific.get::<DriverEvidence>().and_then(|evidence| evidence.nvml.as_ref());
    let lists_a_gpu = inventory.devices().next().is_some() || nvml.is_some_and(|nvml| !nvml.gpus.is_empty());
    lists_a_gpu.then(|| {
        Problem::diagnosed(
            DEVICES_HIDDEN,
            "CUDA finds no device although the report lists one, so it is probably hidden from the program",
            "Unset CUDA_VISIBLE_DEVICES, or set it to a GPU that `nvidia-smi -L` lists. A container needs `--gpus all`.",
        )
    })
}
