//! What glibc makes of the processor: it prefers libraries in subfolders named after its features.

/// The default is a processor with only the baseline of its architecture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    /// The usable subfolders of `glibc-hwcaps`, best first.
    pub levels: Vec<&'static str>,
    /// `$PLATFORM`, where glibc has a name of its own for it.
    pub platform: Option<&'static str>,
    /// Features that named subfolders before glibc 2.37, with their bits in `ld.so.cache`, highest first.
    pub legacy: Vec<(&'static str, u32)>,
}

impl Cpu {
    /// Follows glibc's `sysdeps/x86/get-isa-level.h` and `cpu-features.c`.
    #[cfg(target_arch = "x86_64")]
    pub fn current() -> Self {
        macro_rules! has {
            ($($feature:tt)+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
        }
        let v2 = has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2");
        let v3 = v2 && has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe");
        let v4 = v3 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        let levels = [("x86-64-v4", v4), ("x86-64-v3", v3), ("x86-64-v2", v2)];
        // The instruction that names the maker needs `unsafe` in the oldest Rust that we support.
        let intel = std::fs::File::open("/proc/cpuinfo").is_ok_and(|file| {
            let lines = std::io::BufRead::lines(std::io::BufReader::with_capacity(256, file));
            lines.take(3).flatten().any(|line| line.ends_with("GenuineIntel"))
        });
        Self {
            levels: levels.into_iter().filter_map(|(name, usable)| usable.then_some(name)).collect(),
            platform: (intel && v3).then_some("haswell"),
            legacy: (intel && v4).then_some(("avx512_1", 2)).into_iter().chain([("x86_64", 1)]).collect(),
        }
    }

    /// glibc has no levels for Arm.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn current() -> Self {
        Self::default()
    }
}
