//! One recipe for each package that gpugate knows. They may name backends, as no other code outside those may.

// Each group imports only from those above it.
mod recipe;

mod nvidia;
mod rocm;

pub(super) mod torch;
mod torch_extensions;

mod ctranslate2;
mod cupy;
mod jax;
mod llama_cpp;
mod numba;
mod onnxruntime;
mod other;
mod pyopencl;
mod tensorflow;

pub(super) use nvidia::{is_vendors, wheel_for};
pub(super) use other::Binaries;
pub(super) use recipe::Recipe;

pub(super) const RECIPES: [&Recipe; 14] = [
    &torch::RECIPE,
    &torch_extensions::VISION,
    &torch_extensions::AUDIO,
    &torch_extensions::FLASH_ATTENTION,
    &torch_extensions::VLLM,
    &torch_extensions::BITSANDBYTES,
    &jax::RECIPE,
    &tensorflow::RECIPE,
    &cupy::RECIPE,
    &onnxruntime::RECIPE,
    &ctranslate2::RECIPE,
    &llama_cpp::RECIPE,
    &numba::RECIPE,
    &pyopencl::RECIPE,
];
