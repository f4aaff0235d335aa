//! The processor's instruction sets. The standard library also asks whether the system has enabled them.

/// Pairs of our name and Rust's, to those of ours that `$detect` finds.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! detected {
    ($detect:ident: $($ours:literal $rusts:tt),* $(,)?) => {
        [$(std::arch::$detect!($rusts).then_some($ours)),*].into_iter().flatten().collect()
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) fn features() -> Option<Vec<&'static str>> {
    Some(detected!(is_x86_feature_detected:
        "sse2" "sse2", "ssse3" "ssse3", "sse4_1" "sse4.1", "sse4_2" "sse4.2", "popcnt" "popcnt", "aes" "aes",
        "avx" "avx", "f16c" "f16c", "fma" "fma", "bmi1" "bmi1", "bmi2" "bmi2", "avx2" "avx2",
        "avx512f" "avx512f", "avx512cd" "avx512cd", "avx512dq" "avx512dq", "avx512bw" "avx512bw",
        "avx512vl" "avx512vl", "avx512vbmi" "avx512vbmi", "avx512_vnni" "avx512vnni",
        "avx512_bf16" "avx512bf16", "avx512_fp16" "avx512fp16", "avx512ifma" "avx512ifma",
        "avx512_vbmi2" "avx512vbmi2", "sse3" "sse3", "pclmulqdq" "pclmulqdq", "movbe" "movbe", "adx" "adx",
        "sha_ni" "sha", "gfni" "gfni", "vaes" "vaes", "vpclmulqdq" "vpclmulqdq",
    ))
}

#[cfg(target_arch = "aarch64")]
pub(super) fn features() -> Option<Vec<&'static str>> {
    Some(detected!(is_aarch64_feature_detected:
        "aes" "aes", "asimd" "neon", "asimdhp" "fp16", "asimddp" "dotprod", "atomics" "lse", "i8mm" "i8mm",
        "bf16" "bf16", "sve" "sve", "sve2" "sve2",
    ))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn features() -> Option<Vec<&'static str>> {
    None
}
