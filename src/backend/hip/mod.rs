//! AMD's HIP, which is the runtime of ROCm.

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
use crate::model::OwnEvidence;

pub(crate) static BACKEND: Backend = Backend {
    key: KEY,
    title: "HIP",
    platform: &PLATFORM,
    device: &DEVICE,
    derive: facts::derive,
    only_platform: Some(PLATFORM_NAME),
    listed_by: "rocminfo",
    listed_on_windows_by: Some(r#""%HIP_PATH%\bin\hipInfo""#),
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: caveats::caveats,
    fit_fix: |_, _, _| {},
    read_evidence: |own, json| own.read::<RuntimeEvidence>(json).and(own.read::<KernelEvidence>(json)),
    read_system_evidence: OwnEvidence::read::<KernelEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    links: None,
    code: Some(&code::HipCode),
    requirement_files: None,
    libraries: libraries::LIBRARIES,
    init: InitRules {
        is_portable: false,
        usable: r#"compute_units = { is = ">= 1", if_unknown = "pass" }"#,
        platform: &["runtime_version"],
        device: &["memory"],
        comments: &[],
    },
    outline: Outline {
        vendor: Some("amd"),
        is_often_integrated: true,
        is_gpu: "",
        driver: &[
            ("runtime_version", "runtime {}"),
            ("rocm_version", "ROCm {}"),
            ("driver_version", "amdgpu {}"),
        ],
        gpu: &[("target", "{}")],
        health: None,
        runs: &[("ROCm", "rocm-")],
    },
    launch: launch::LAUNCH,
    #[cfg(feature = "probe")]
    probe: &probe::HipProbe,
};
