//! The backend for NVIDIA's CUDA. [`BACKEND`] ties together its facts, probe, report readers and diagnosis.

#[cfg(feature = "cli")]
pub(crate) mod build_flags;
pub(crate) mod capability;
mod causes;
mod caveats;
mod code;
mod diagnose;
mod driver_fix;
mod evidence;
mod facts;
mod health;
mod launch;
mod libraries;
mod mig;
#[cfg(feature = "probe")]
mod probe;
mod reports;

pub(crate) use facts::{DEVICE, PLATFORM};

pub(crate) use driver_fix::is_jetson;

use self::evidence::{DriverEvidence, KernelEvidence};
use self::facts::{KEY, PLATFORM_NAME};
use super::interface::{Backend, InitRules, LinkKind, Links, Outline};
use crate::model::{Platform, SpecificEvidence};

pub(crate) static BACKEND: Backend = Backend {
    derive: |inventory| inventory.platforms.iter_mut().for_each(Platform::derive_total_memory),
    only_platform: Some(PLATFORM_NAME),
    listed_by: "nvidia-smi -q",
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: caveats::caveats,
    adapt_fix_to_machine: driver_fix::fit_to_machine,
    read_evidence: SpecificEvidence::read::<DriverEvidence>,
    read_system_evidence: SpecificEvidence::read::<KernelEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    links: Some(Links {
        peer: LinkKind {
            word: "peer",
            predicate: "all have peer access to each other",
            shown_by: "deviceQuery",
        },
        direct: LinkKind {
            word: "nvlink",
            predicate: "are all joined by NVLink",
            shown_by: "nvidia-smi topo -m",
        },
    }),
    code: Some(&code::CudaCode),
    libraries: libraries::LIBRARIES,
    init: InitRules {
        usable: r#"compute_mode = { none_of = ["prohibited"], if_unknown = "pass" }"#,
        platform: &["cuda_version", "driver_version"],
        device: &["compute_capability", "memory"],
        comments: &[(
            "mig",
            "MIG instances count as devices, each with its own memory. Before driver 570 a process sees only one.",
        )],
        ..InitRules::DEFAULT
    },
    outline: Outline {
        vendor: Some("nvidia"),
        driver: &[
            ("driver_version", "driver {}"),
            ("cuda_version", "for CUDA up to {}"),
            ("toolkit_version", "toolkit {}"),
        ],
        gpu: &[("compute_capability", "compute capability {}")],
        health: Some("cuda-healthy"),
        runs: &[("CUDA", "cuda-"), ("PyTorch", "pytorch-")],
        ..Outline::DEFAULT
    },
    launch: launch::LAUNCH,
    ..Backend::new(
        KEY,
        "CUDA",
        &PLATFORM,
        &DEVICE,
        #[cfg(feature = "probe")]
        &probe::CudaProbe,
    )
};
