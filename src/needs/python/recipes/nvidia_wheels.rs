//! Knows NVIDIA's libraries by name: their sonames in CUDA 12 and 13, the wheels that provide them, and the folders
//! that those wheels put them in.
//!
//! A *library* is given by its short name here, such as `cufft`, and a *file* by its full one, such as `libcufft.so.12`.

use super::apis::soname_number;
use crate::model::Version;
use crate::needs::python::files;
use crate::needs::python::import::Import;
use crate::packages::Requirement;

use Numbering::{FollowsCuda, Independent, PerCuda};

/// The major version of CUDA that is assumed if nothing shows which one a package is for.
pub(super) const DEFAULT_CUDA_MAJOR: u64 = 13;

/// How the number in a library's soname is decided, which also decides how its wheel is laid out.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    /// It is a part of the toolkit, and has CUDA's major version as its number.
    FollowsCuda,
    /// It is a part of the toolkit, and has numbers of its own.
    PerCuda { in_13: u64, in_12: u64 },
    /// It is released apart from the toolkit, with one number for all CUDAs. In CUDA 13 only these wheels keep a folder
    /// of their own and the suffix `-cu13`. The toolkit's wheels share the folder `cu13`, and have no suffix.
    Independent(u64),
}

/// Each library, with its wheel's folder under `nvidia/` in CUDA 12, and its numbering.
const LIBRARIES: [(&str, &str, Numbering); 16] = [
    ("cudart", "cuda_runtime", FollowsCuda),
    ("cublas", "cublas", FollowsCuda),
    ("cublasLt", "cublas", FollowsCuda),
    ("cufft", "cufft", PerCuda { in_13: 12, in_12: 11 }),
    ("cufile", "cufile", PerCuda { in_13: 0, in_12: 0 }),
    ("cupti", "cuda_cupti", FollowsCuda),
    ("curand", "curand", PerCuda { in_13: 10, in_12: 10 }),
    ("cusolver", "cusolver", PerCuda { in_13: 12, in_12: 11 }),
    ("cusparse", "cusparse", PerCuda { in_13: 12, in_12: 12 }),
    ("nvJitLink", "nvjitlink", FollowsCuda),
    ("nvrtc", "cuda_nvrtc", FollowsCuda),
    ("nvvm", "cuda_nvcc", PerCuda { in_13: 4, in_12: 4 }),
    ("cudnn", "cudnn", Independent(9)),
    ("cusparseLt", "cusparselt", Independent(0)),
    ("nccl", "nccl", Independent(2)),
    ("nvshmem_host", "nvshmem", Independent(3)),
];

/// Returns the folder and the numbering of one of the [`LIBRARIES`].
fn look_up(library: &str) -> Option<(&'static str, Numbering)> {
    LIBRARIES.iter().find(|(name, ..)| *name == library).map(|&(_, folder, numbering)| (folder, numbering))
}

/// Returns the library that a file is, or is a part of. That of `libcudnn_graph.so.9` is `cudnn`.
pub(super) fn library_of(file: &str) -> Option<&str> {
    let stem = file.strip_prefix("lib")?.split(".so").next()?;
    Some(if stem.starts_with("cudnn") { "cudnn" } else { stem })
}

/// Tells whether a file, given by its name or its path, is one of NVIDIA's libraries.
pub(in crate::needs::python) fn is_nvidia_library(file: &str) -> bool {
    library_of(files::name_of(file.as_ref()))
        .is_some_and(|library| look_up(library.trim_end_matches("-builtins")).is_some())
}

/// Returns the major version of the CUDA that the imported package is built for.
pub(super) fn cuda_major(import: &Import<'_>) -> Option<u64> {
    Some(Version::find_in(import.api()?.version.as_deref()?)?.part(0))
}

/// Returns the major version of the CUDA that a file belongs to. If its name does not tell, that is the package's.
pub(super) fn cuda_major_of_file(import: &Import<'_>, file: &str) -> Option<u64> {
    let (_, numbering) = look_up(library_of(file)?)?;
    if numbering == FollowsCuda { soname_number(file)?.parse().ok() } else { cuda_major(import) }
}

/// Returns the name of a library's file in one major version of CUDA. In CUDA 13, `cufft` is `libcufft.so.12`.
pub(super) fn soname(library: &str, cuda_major: u64) -> String {
    let number = match look_up(library) {
        Some((_, FollowsCuda)) => cuda_major.clamp(12, 13),
        Some((_, PerCuda { in_13, .. })) if cuda_major >= 13 => in_13,
        Some((_, PerCuda { in_12, .. })) => in_12,
        Some((_, Independent(number))) => number,
        None => return format!("lib{library}.so"),
    };
    format!("lib{library}.so.{number}")
}

/// Returns the folder that the wheel for one major version of CUDA puts a library in, relative to `site-packages`.
pub(super) fn wheel_folder(library: &str, cuda_major: u64) -> String {
    match look_up(library).unwrap_or((library, FollowsCuda)) {
        (_, FollowsCuda | PerCuda { .. }) if cuda_major >= 13 => format!("nvidia/cu{cuda_major}/lib"),
        (folder, _) if library == "nvvm" => format!("nvidia/{folder}/nvvm/lib64"),
        (folder, _) => format!("nvidia/{folder}/lib"),
    }
}

/// Returns the path of a library's file in the wheel for one major version of CUDA, relative to `site-packages`.
pub(super) fn wheel_path(library: &str, cuda_major: u64) -> String {
    format!("{}/{}", wheel_folder(library, cuda_major), soname(library, cuda_major))
}

/// Returns the requirement for the wheel that provides a file, in the version that the imported package asks for. If
/// several wheels that the package requires are absent, it is the package's own, since installing that brings them all.
pub(in crate::needs::python) fn wheel_for(import: &Import<'_>, file: &str) -> Option<String> {
    let library = library_of(file)?;
    let (folder, numbering) = look_up(library)?;
    let (number, cuda_major) = (soname_number(file)?, cuda_major_of_file(import, file)?);
    let name = match numbering {
        _ if cuda_major >= 13 && library == "nvvm" => "nvidia-nvvm".to_owned(),
        FollowsCuda | PerCuda { .. } if cuda_major >= 13 => format!("nvidia-{}", folder.replace('_', "-")),
        _ => format!("nvidia-{}-cu{cuda_major}", folder.replace('_', "-")),
    };
    let requirements = import.distribution.requirements();
    let is_absent = |wanted: &&Requirement| {
        wanted.name.starts_with("nvidia-")
            && !wanted.is_for_extra()
            && import.installation.distribution(&wanted.name).is_none()
    };
    Some(match requirements.iter().find(|requirement| requirement.name == name) {
        _ if requirements.iter().filter(is_absent).count() > 1 => import.distribution.pinned(),
        Some(requirement) => requirement.text(),
        None if library == "cudnn" => format!("{name}=={number}.*"),
        None => name,
    })
}
