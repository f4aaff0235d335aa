//! The installed torch, as far as the activities need to know it.

use std::path::PathBuf;

use crate::model::Version;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::needs::python::source::string_constant;

/// The GPU API that a build of torch is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TorchApi {
    /// CUDA, in this major and minor version.
    Cuda((u64, u64)),
    Rocm,
    /// It is built for the CPU alone, or for an API whose compilers are not judged.
    Other,
}

/// The torch that a program would import.
pub(super) struct TorchBuild {
    /// The package's folder, which ends with `torch`.
    pub folder: PathBuf,
    /// Its major and minor version.
    pub release: (u64, u64),
    pub api: TorchApi,
}

impl TorchBuild {
    /// Reads torch's `version.py`, if torch is installed.
    pub fn find(installation: &Installation) -> Option<Self> {
        let folder = installation.site_of("torch")?.join("torch");
        let source = files::read_source(&*installation.system, &folder.join("version.py")).ok()?;
        let version = |name| Some(Version::find_in(string_constant(&source, name)?)?.major_minor());
        let api = match (version("hip"), version("cuda")) {
            (Some(_), _) => TorchApi::Rocm,
            (None, Some(cuda)) => TorchApi::Cuda(cuda),
            (None, None) => TorchApi::Other,
        };
        Some(Self { folder, release: version("__version__")?, api })
    }
}
