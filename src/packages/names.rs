//! What the name of a package tells.

/// Returns PEP 503's form of a package's name: `Flash_Attn` becomes `flash-attn`.
pub(crate) fn normalize_name(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

/// Tells whether an index could have a package of this normalized name.
pub(crate) fn is_package_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '-'))
}

/// Tells whether a package is one of NVIDIA's libraries, or the package that brings them through its extras.
pub(super) fn is_nvidias_wheel(name: &str) -> bool {
    name.starts_with("nvidia-") || name == "cuda-toolkit"
}

/// Reads the major version of CUDA from a name such as `cudf-cu12`, `cupy-cuda13x` or `jax-cuda12-pjrt`.
pub(crate) fn cuda_major_in(name: &str) -> Option<u64> {
    name.split('-').find_map(|part| {
        let number = part.strip_prefix("cuda").or(part.strip_prefix("cu"))?;
        number.trim_end_matches('x').parse().ok()
    })
}

/// Tells whether two names are variants of one package, which write the same files. Such are `nvidia-cudnn-cu12` and
/// `nvidia-cudnn-cu13`, `onnxruntime` and `onnxruntime-gpu`, and `triton` and `pytorch-triton-rocm`.
pub(crate) fn are_twins(first: &str, second: &str) -> bool {
    if first == second || !words_without_variant(first).eq(words_without_variant(second)) {
        return false;
    }
    // The toolkit's wheels have no suffix from CUDA 13 on, and have a folder of their own.
    !first.starts_with("nvidia-") || (cuda_major_in(first).is_some() && cuda_major_in(second).is_some())
}

/// Splits a name into words, and leaves out those that only say which variant it is.
fn words_without_variant(name: &str) -> impl Iterator<Item = &str> {
    let names_variant = |word: &str| {
        matches!(word, "gpu" | "cpu" | "pytorch")
            || word.starts_with("rocm")
            || word.bytes().all(|byte| byte.is_ascii_digit())
            || cuda_major_in(word).is_some()
    };
    name.split('-').filter(move |word| !names_variant(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_are_the_packages_that_write_the_same_files() {
        for (first, second, expected) in [
            ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13", true),
            ("jax-cuda13-pjrt", "jax-rocm7-pjrt", true),
            ("cupy-cuda12x", "cupy-rocm-7-0", true),
            ("triton", "pytorch-triton-rocm", true),
            ("onnxruntime", "onnxruntime-gpu", true),
            ("nvidia-cublas-cu12", "nvidia-cublas", false),
            ("numba", "numba-cuda", false),
            ("jax", "jax-cuda12-plugin", false),
            ("torch", "torch", false),
        ] {
            assert_eq!(are_twins(first, second), expected, "{first} and {second}");
        }
    }
}
