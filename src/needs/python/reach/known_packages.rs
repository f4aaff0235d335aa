//! What is known of some popular packages that their imports do not show.

/// The packages that choose or import their framework late, each with those that it may sit on. It takes the first
/// that is installed.
pub(super) const SITS_ON: [(&str, &[&str]); 4] = [
    ("transformers", &["torch", "tensorflow", "jax"]),
    ("diffusers", &["torch", "jax"]),
    ("sglang", &["torch"]),
    ("unsloth", &["torch"]),
];

/// The packages that import another one late, whenever that is installed. Loading any model of transformers goes
/// through its `image_utils`, and ultralytics imports torchvision as it warms a model up.
pub(super) const IMPORTS_IF_INSTALLED: [(&str, &str); 2] =
    [("transformers", "torchvision"), ("ultralytics", "torchvision")];

/// The packages that compare the versions of these requirements as they are imported, and refuse to go on. They do so in
/// Numba's `_ensure_critical_deps` and in transformers' `dependency_versions_check`.
pub(super) const CHECKS_VERSIONS: [(&str, &[&str]); 2] =
    [("numba", &["numpy"]), ("transformers", &["huggingface-hub", "numpy", "safetensors", "tokenizers"])];

/// The functions that import a GPU package.
pub(super) const IMPORTED_BY_CALL: [(&str, &str); 2] =
    [("spacy.require_gpu", "cupy"), ("thinc.api.require_gpu", "cupy")];

/// The packages whose usual build has GPU code, and which compute on the CPU unless they are told of a GPU.
pub(in crate::needs::python) const ON_CPU_UNLESS_TOLD: [&str; 4] =
    ["catboost", "lightgbm", "open3d", "xgboost"];

/// The servers that compile kernels and set up NCCL as they start.
pub(in crate::needs::python) const SERVERS: [&str; 2] = ["vllm", "sglang"];
