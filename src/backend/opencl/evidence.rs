//! What OpenCL's probe records in a snapshot to explain a failure, and how that is anonymized.

use serde::{Deserialize, Serialize};

use crate::model::{Anonymizer, Evidence, PublicWords};

/// The words in OpenCL's paths and messages that say nothing of a user.
pub(super) const PUBLIC_WORDS: PublicWords = PublicWords {
    names: "amdocl basic cpu icd igdrcl intelocl iris llvmpipe mesa mesaopencl ocl oclgrind oneapi opencl pocl \
             pthread radeonsi rt rusticl rusticlopencl vendors zink",
    starts: &[],
    extensions: &[".icd"],
    api_prefixes: &["cl", "CL_"],
};

/// The libraries of the drivers that container runtimes and installers leave unregistered, each with the usual name
/// of its `.icd` file.
pub(super) const UNREGISTERED_DRIVERS: [(&str, &str); 2] =
    [("libnvidia-opencl.so.1", "nvidia.icd"), ("libamdocl64.so", "amdocl64.icd")];

/// What came of loading the drivers one by one, after all together had crashed or hung.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoaderEvidence {
    /// The result for each driver.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub isolated: Vec<IsolatedDriver>,
    /// Whether the loader crashed or hung even with no driver to load.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub loader_fails_alone: bool,
}

impl Evidence for LoaderEvidence {
    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { isolated, loader_fails_alone: _ } = self;
        for IsolatedDriver { file, library, fault, hung: _ } in isolated {
            anonymizer.paths(file.iter_mut().chain([library]));
            anonymizer.messages(fault);
        }
    }
}

/// What came of loading one driver alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IsolatedDriver {
    /// The `.icd` file that registers the driver, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub library: String,
    /// How the driver crashed or hung. A driver that worked has no fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Whether the fault was a hang.
    pub hung: bool,
}

/// How drivers are registered on the system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IcdEvidence {
    /// The registered drivers. The list is known only on Linux, where they are registered in files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icds: Option<Vec<Icd>>,
    /// The libraries of [`UNREGISTERED_DRIVERS`] that can be loaded, and that nothing registers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opencl_libraries: Vec<String>,
    /// Whether `OCL_ICD_VENDORS` names a file, which only the ocl-icd loader accepts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub icd_vendors_is_file: bool,
}

impl Evidence for IcdEvidence {
    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        let Self { icds, opencl_libraries, icd_vendors_is_file: _ } = self;
        anonymizer.paths(opencl_libraries);
        for Icd { file, library, problem } in icds.iter_mut().flatten() {
            anonymizer.paths(file.iter_mut().chain([library]));
            anonymizer.messages(problem);
        }
    }
}

/// The registration of one driver, which OpenCL calls an installable client driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Icd {
    /// The `.icd` file that names the library. There is none if a variable names the library directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub library: String,
    /// Why the library cannot be loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}
