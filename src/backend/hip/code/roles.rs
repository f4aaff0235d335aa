//! AMD's libraries, which ship with other people's code.

use crate::backend::partial::Role;
use crate::binary::file_name;

/// Their code is for few GPUs. On others it is compiled at run time, or their callers do without.
const AUXILIARY: [&str; 6] = ["miopen", "hipblaslt", "hipsparselt", "aotriton_v2", "rocshmem", "rocroller"];
const VENDOR: [&str; 11] = [
    "amdhip64",
    "hiprtc",
    "rccl",
    "rocalution",
    "rocblas",
    "rocfft",
    "rocrand",
    "hiprand",
    "rocsolver",
    "rocsparse",
    "hiptensor",
];

/// A library is known by its name, and the files of code that it loads by their folder.
pub(super) fn role(name: &str) -> Role {
    let file = file_name(name).to_ascii_lowercase();
    // Wheels add a hash after a hyphen.
    let stem = file.strip_prefix("lib").unwrap_or(&file).split(['.', '-']).next().unwrap_or_default();
    let is_library = file.contains(".so") || file.ends_with(".dll") || file.ends_with(".a");
    let is_of = |library: &&str| match is_library && !file.ends_with("co") {
        true => stem == *library,
        false => name.contains(&format!("{library}/library/")),
    };
    match (AUXILIARY.iter().any(is_of), VENDOR.iter().any(is_of)) {
        (true, _) => Role::Auxiliary,
        (_, true) => Role::Vendor,
        _ => Role::Unlisted,
    }
}
