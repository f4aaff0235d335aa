//! The evidence that CUDA's probe and report readers store in a snapshot, so that a failure can be explained later.

use serde::{Deserialize, Serialize};

use crate::model::{Anonymizer, DriverError, Evidence, Inventory, Library, PublicWords};

/// CUDA's words that say nothing about a user, and so stay in an anonymized snapshot.
pub(super) const PUBLIC_WORDS: PublicWords = PublicWords {
    names: "compat compute cublas cublaslt cuda cudart cudnn cufft curand cusolver cusparse nccl nvcuda nvjitlink nvidia \
             nvidiactl nvml nvrtc nouveau sbsa sm stubs targets tegra uvm",
    starts: &["compat"],
    extensions: &[],
    api_prefixes: &[
        "cu",
        "cuda",
        "cublas",
        "cudnn",
        "nccl",
        "nvml",
        "CUDA_ERROR_",
        "CUBLAS_STATUS_",
        "CUDNN_STATUS_",
        "NVML_ERROR_",
    ],
};

/// What the process that loaded the driver saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DriverEvidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvml: Option<NvmlEvidence>,
}

impl Evidence for DriverEvidence {
    fn anonymize(&mut self, anonymizer: &mut Anonymizer) {
        // Every field is named, so that a new one does not compile until it is anonymized or ignored here.
        let Self { nvml } = self;
        if let Some(NvmlEvidence { library, error, driver_version: _, gpus: _, unlisted }) = nvml {
            if let Some(library) = library {
                library.anonymize(anonymizer);
            }
            if let Some(error) = error {
                error.anonymize(anonymizer);
            }
            anonymizer.messages(unlisted.iter_mut().map(|gpu| &mut gpu.problem));
        }
    }
}

/// What NVML, the management library behind `nvidia-smi`, says of the machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NvmlEvidence {
    /// The NVML library that was loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<Library>,
    /// Why NVML did not start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<DriverError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver_version: Option<String>,
    /// The whole GPUs that NVML lists, whatever CUDA may see of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<ManagedGpu>,
    /// The GPUs that the facts `missing_gpus` and `unlisted_faulty_gpus` count.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<UnlistedGpu>,
}

impl NvmlEvidence {
    /// Returns NVML's evidence in an inventory, if NVML was asked.
    pub fn of(inventory: &Inventory) -> Option<&Self> {
        inventory.evidence.specific.get::<DriverEvidence>()?.nvml.as_ref()
    }

    /// Writes a sentence that names each GPU which CUDA does not list, if there is any.
    pub fn describe_unlisted(&self) -> Option<String> {
        let gpus: Vec<String> = self.unlisted.iter().map(UnlistedGpu::describe).collect();
        (!gpus.is_empty()).then(|| format!("CUDA does not list {}.", gpus.join(", or ")))
    }
}

/// A GPU that the machine has and CUDA does not list, though nothing hides it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UnlistedGpu {
    /// The PCI address, which NVML does not tell of a GPU that it cannot open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// A clause that says how the GPU is known or what is wrong with it, such as "NVML lists it".
    pub problem: String,
}

impl UnlistedGpu {
    fn describe(&self) -> String {
        match &self.address {
            Some(address) => format!("the GPU at {address} ({})", self.problem),
            None => format!("a GPU ({})", self.problem),
        }
    }
}

/// A whole GPU as NVML lists it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ManagedGpu {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many MIG instances it has, if the GPU is in MIG mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mig_instances: Option<u32>,
    /// Whether its NVSwitch fabric has started, if the GPU is part of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fabric_ready: Option<bool>,
}

impl ManagedGpu {
    /// Returns the GPUs that NVML lists in an inventory. There are none if NVML failed or was not asked.
    pub fn all_of(inventory: &Inventory) -> &[Self] {
        NvmlEvidence::of(inventory).map_or(&[], |nvml| &nvml.gpus)
    }
}

/// What the operating system shows of NVIDIA's driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KernelEvidence {
    /// The version of the loaded NVIDIA kernel module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_module_version: Option<String>,
}

impl Evidence for KernelEvidence {
    fn anonymize(&mut self, _: &mut Anonymizer) {
        // A version is not private. The field is named, so that a new one does not compile until it is considered.
        let Self { kernel_module_version: _ } = self;
    }
}
