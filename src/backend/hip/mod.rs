//! The backend for AMD's HIP, which is the runtime of ROCm. [`BACKEND`] ties together its facts, probe, report readers
//! and diagnosis.

#[cfg(feature = "cli")]
pub(crate) mod build_flags;
mod causes;
mod caveats;
mod code;
mod diagnose;
mod evidence;
mod facts;
mod launch;
mod libraries;
mod overrides;
mod patches;
#[cfg(feature = "probe")]
mod probe;
mod processors;
mod reports;
mod switches;
mod target;

use self::evidence::{KernelEvidence, RuntimeEvidence};
use self::facts::{DEVICE, KEY, PLATFORM, PLATFORM_NAME};
use super::interface::{Backend, InitRules, Outline};
use crate::model::SpecificEvidence;

pub(crate) static BACKEND: Backend = Backend {
    derive: facts::derive,
    only_platform: Some(PLATFORM_NAME),
    listed_by: "rocminfo",
    listed_on_windows_by: Some(r#""%HIP_PATH%\bin\hipInfo""#),
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: caveats::caveats,
    read_evidence: |evidence, json| {
        evidence.read::<RuntimeEvidence>(json).and(evidence.read::<KernelEvidence>(json))
    },
    read_system_evidence: SpecificEvidence::read::<KernelEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    code: Some(&code::HipCode),
    libraries: libraries::LIBRARIES,
    init: InitRules {
        usable: r#"compute_units = { is = ">= 1", if_unknown = "pass" }"#,
        platform: &["runtime_version"],
        device: &["memory"],
        ..InitRules::DEFAULT
    },
    outline: Outline {
        vendor: Some("amd"),
        is_often_integrated: true,
        driver: &[
            ("runtime_version", "runtime {}"),
            ("rocm_version", "ROCm {}"),
            ("driver_version", "amdgpu {}"),
        ],
        gpu: &[("target", "{}")],
        runs: &[("ROCm", "rocm-")],
        ..Outline::DEFAULT
    },
    launch: launch::LAUNCH,
    ..Backend::new(
        KEY,
        "HIP",
        &PLATFORM,
        &DEVICE,
        #[cfg(feature = "probe")]
        &probe::HipProbe,
    )
};
