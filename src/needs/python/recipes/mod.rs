//! One recipe for each package that gpugate knows. They may name backends, as no other code outside those may.

// Each group imports only from those above it.
mod recipe;

mod jax_platforms;
mod nvidia;
mod other_files;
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
pub(super) use other_files::Unjudged;
pub(super) use recipe::Recipe;

/// Whether a recipe of this name is for a framework that a whole program is written in.
pub(super) fn is_framework(name: &str) -> bool {
    [torch::RECIPE.name, jax::RECIPE.name, tensorflow::RECIPE.name].contains(&name)
}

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
