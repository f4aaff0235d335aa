//! Holds one recipe for each package that gpugate knows, and a generic one for all others.
//!
//! A recipe replays what its package loads as it is imported and makes its first GPU operation. The `verify_*.py` files
//! hold those operations, for `--verify` to run. Unlike the rest of `needs`, a recipe may name a backend.

// Each group imports only from those above it.
mod apis;
mod recipe;
mod upstream_texts;

mod generic_libraries;
mod jax_platforms;
mod nvidia_wheels;
mod placeholders;
mod rocm;
mod stray_compiler;
mod torch_windows;

mod generic_source;
mod nvidia;

pub(super) mod torch;
mod torch_extensions;

mod bitsandbytes;
mod ctranslate2;
mod cupy;
mod generic;
mod jax;
mod llama_cpp;
mod numba;
mod onnxruntime;
mod paddle;
mod pyopencl;
mod tensorflow;
mod torchcodec;

pub(super) use apis::speaks_of_missing_gpu;
pub(super) use generic::GenericRecipe;
pub(super) use generic_libraries::Unjudgeable;
pub(super) use nvidia::demand_of_cudnn;
pub(super) use nvidia_wheels::{is_nvidia_library, wheel_for};
pub(super) use recipe::Recipe;
pub(super) use torch_extensions::is_torch_library;

/// The recipes of all known packages, in the order in which reports list them.
pub(super) const RECIPES: [&Recipe; 16] = [
    &torch::RECIPE,
    &torch_extensions::VISION,
    &torch_extensions::AUDIO,
    &torchcodec::RECIPE,
    &torch_extensions::FLASH_ATTENTION,
    &torch_extensions::VLLM,
    &bitsandbytes::RECIPE,
    &jax::RECIPE,
    &tensorflow::RECIPE,
    &paddle::RECIPE,
    &cupy::RECIPE,
    &onnxruntime::RECIPE,
    &ctranslate2::RECIPE,
    &llama_cpp::RECIPE,
    &numba::RECIPE,
    &pyopencl::RECIPE,
];

/// Tells whether the recipe of this name is for a framework that a whole program is written in.
pub(super) fn is_framework(name: &str) -> bool {
    [torch::RECIPE.name, jax::RECIPE.name, tensorflow::RECIPE.name, paddle::RECIPE.name].contains(&name)
}

/// Finds the recipe that covers the package with this normalized name.
pub(super) fn recipe_for(name: &str) -> Option<&'static Recipe> {
    RECIPES.into_iter().find(|recipe| recipe.covers(name))
}
