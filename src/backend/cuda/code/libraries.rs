//! Recognises the libraries that are known to hold code which they never use on a given GPU.

use crate::backend::partial::Role::{self, Auxiliary, PerGeneration, Vendor};
use crate::binary::file_name;

/// Each library's role, by its name in lower case, without `lib` and without the version or extension that follows.
static LIBRARIES: &[(&str, Role)] = &[
    // PyTorch links these on every GPU, though cuSPARSELt starts at Ampere and NVSHMEM at Volta.
    ("cusparselt", Auxiliary),
    ("nvshmem_host", Auxiliary),
    ("nvshmem_device", Auxiliary),
    ("torch_nvshmem", Auxiliary),
    ("cufile", Auxiliary),
    // CUPTI is NVIDIA's profiler.
    ("cupti", Auxiliary),
    // FlashAttention 3, which SGLang and vLLM call only on Ampere, Ada and Hopper.
    ("flash_ops", Auxiliary),
    ("_vllm_fa3_c", Auxiliary),
    ("cublas", Vendor),
    ("cublaslt", Vendor),
    ("cudnn", Vendor),
    ("cudss", Vendor),
    ("cufft", Vendor),
    ("cufftw", Vendor),
    ("curand", Vendor),
    ("cusolver", Vendor),
    ("cusolvermg", Vendor),
    ("cusparse", Vendor),
    ("cutensor", Vendor),
    ("cutensormg", Vendor),
    ("nccl", Vendor),
    ("nvinfer", Vendor),
    ("nvjpeg", Vendor),
    ("nvjpeg2k", Vendor),
    // vLLM builds its Marlin kernels once for Turing and once for later GPUs.
    ("_c_stable_libtorch", PerGeneration),
    ("_moe_c", PerGeneration),
    ("_moe_c_stable_libtorch", PerGeneration),
];

/// The vendor's libraries that come in parts: the start that their names share, and how each part's name goes on, as
/// in `libcudnn_ops.so.9`.
static PARTS: &[(&str, &[&str])] = &[
    ("cudnn_", &["adv", "cnn", "engines", "ext", "graph", "heuristic", "ops"]),
    ("nvinfer_", &["builder", "dispatch", "lean", "plugin", "vc"]),
    ("npp", &["c", "ial", "icc", "idei", "if", "ig", "im", "ist", "isu", "itc", "s"]),
];

/// Tells how the file at `path` uses its code. Its whole name has to be listed: `libcublas_helpers.so` is somebody's
/// own code.
pub(super) fn role_of(path: &str) -> Role {
    let file = file_name(path).to_ascii_lowercase();
    // A program has no extension, and may be called anything.
    if !file.contains('.') {
        return Role::Unlisted;
    }
    let stem = library_stem(&file);
    match LIBRARIES.iter().find(|(listed, _)| *listed == stem) {
        Some((_, role)) => *role,
        None if is_part_of_library(stem) => Vendor,
        // CUPTI's companion has a name that others use too.
        None if stem == "checkpoint" && path.contains("nvidia/") => Auxiliary,
        // So has vLLM's main library, before it took the name that is listed.
        None if stem == "_c" && path.contains("vllm/") => PerGeneration,
        None => Role::Unlisted,
    }
}

/// Cuts `libcublas.so.13`, `cublas64_12.dll` or `libcublas_static.a` down to `cublas`.
fn library_stem(file: &str) -> &str {
    // Wheels add a hash after a hyphen or a dot.
    let stem = file.strip_prefix("lib").unwrap_or(file).split(['.', '-']).next().unwrap_or_default();
    let stem = stem.split("64_").next().unwrap_or(stem);
    stem.split("_static").next().unwrap_or(stem)
}

fn is_part_of_library(stem: &str) -> bool {
    PARTS.iter().any(|(start, parts)| {
        let part = stem.strip_prefix(start).and_then(|rest| rest.split('_').next());
        part.is_some_and(|part| parts.contains(&part))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_listed() {
        for (name, listed) in [
            ("nvidia/cu13/lib/libcublasLt.so.13", Vendor),
            ("cublasLt64_12.dll", Vendor),
            ("libcudnn_engines_precompiled.so.9", Vendor),
            ("app.libs/libnvjpeg.36e11081.so.13", Vendor),
            ("libcufft_static_nocallback.a", Vendor),
            ("libnppicc.so.12", Vendor),
            ("libcusparseLt.so.0", Auxiliary),
            ("vllm/_moe_C.abi3.so", PerGeneration),
            ("vllm/_C.abi3.so", PerGeneration),
            ("torchvision/_C.so", Role::Unlisted),
            ("libcublas_helpers.so", Role::Unlisted),
            ("libcudnn_wrapper.so", Role::Unlisted),
            ("libcublas.so/libapp.so", Role::Unlisted),
            ("curand", Role::Unlisted),
        ] {
            assert_eq!(role_of(name), listed, "{name}");
        }
    }
}
