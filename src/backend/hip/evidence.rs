//! The evidence that HIP's probe and report readers store in a snapshot, so that a failure can be explained later.

use serde::{Deserialize, Serialize};

use super::processors;
use crate::model::{Anonymizer, Evidence, PublicWords};

/// HIP's words that say nothing about a user, and so stay in an anonymized snapshot.
pub(super) const PUBLIC_WORDS: PublicWords = PublicWords {
    names: "amdhip comgr gfx hip hsa sdk",
    starts: &[],
    extensions: &[],
    api_prefixes: &["hip", "HSA_STATUS_", "HSA_OVERRIDE_", "HIPBLAS_STATUS_", "miopen"],
};

/// What is known of the order in which the runtime counts its GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RuntimeEvidence {
    /// The positions, among the GPUs that `HIP_VISIBLE_DEVICES` counts, of those that HIP does not list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted_agents: Vec<usize>,
    /// Whether the devices come from a tool or log that may list them in another order than HIP does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unordered: bool,
}

impl Evidence for RuntimeEvidence {
    fn anonymize(&mut self, _: &mut Anonymizer) {
        let Self { unlisted_agents: _, is_unordered: _ } = self;
    }
}

/// What the kernel shows of AMD's GPUs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KernelEvidence {
    /// The GPUs that the kernel offers for compute, in the order in which the runtime counts them. It is `None` if the
    /// kernel shows no topology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kfd_gpus: Option<Vec<KfdGpu>>,
    /// The PCI addresses of the cards that work only in a slot with PCIe atomics.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needing_pcie_atomics: Vec<String>,
}

impl Evidence for KernelEvidence {
    fn anonymize(&mut self, _: &mut Anonymizer) {
        let Self { kfd_gpus: _, needing_pcie_atomics: _ } = self;
    }
}

/// A GPU, or a partition of one, in the topology of KFD, which is the part of amdgpu that offers GPUs for compute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KfdGpu {
    /// The chip's processor, such as `gfx1100`, which no override changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<String>,
    /// The number of its render node, such as 128 for `/dev/dri/renderD128`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub render_minor: Option<u64>,
    /// Whether a device cgroup denies this process the GPU. The other fields are then unknown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_withheld: bool,
}

impl KfdGpu {
    /// Returns the path of its node under `/dev/dri`.
    pub fn render_node(&self) -> Option<String> {
        Some(format!("/dev/dri/renderD{}", self.render_minor?))
    }

    pub fn is_integrated(&self) -> bool {
        self.target.as_deref().and_then(processors::find).is_some_and(|chip| chip.is_integrated)
    }

    /// Names it for a message, as in "the gfx1100 GPU at 0000:03:00.0".
    pub fn describe(&self) -> String {
        let place = self.pci_address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
        format!("the {} GPU{place}", self.target.as_deref().unwrap_or("AMD"))
    }
}
