//! AMD's HIP, which is the runtime of ROCm.

mod causes;
mod code;
mod facts;
mod libraries;
#[cfg(feature = "probe")]
mod probe;
mod processors;
mod reports;
mod target;

use self::facts::{DEVICE, KEY, PLATFORM, PLATFORM_NAME};
use super::interface::{Backend, InitRules, Launch, Outline};
use crate::model::PathWords;

pub(crate) static BACKEND: Backend = Backend {
    key: KEY,
    title: "HIP",
    platform: &PLATFORM,
    device: &DEVICE,
    derive: facts::derive,
    only_platform: Some(PLATFORM_NAME),
    listed_by: "rocminfo",
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: |_| Vec::new(),
    caveats: |_| Vec::new(),
    read_evidence: |_, _| Ok(()),
    read_system_evidence: |_, _| Ok(()),
    path_words: &PathWords { public: "", starts: &[], extensions: &[] },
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
        is_gpu: "",
        driver: &[
            ("runtime_version", "runtime {}"),
            ("rocm_version", "ROCm {}"),
            ("driver_version", "amdgpu {}"),
        ],
        gpu: &[("target", "{}")],
        health: None,
        runs: &[],
    },
    launch: Launch {
        variable: "HIP_VISIBLE_DEVICES",
        hides_devices: true,
        by_position: &[],
        value: |_| Ok(None),
        obeys: |_, _| false,
    },
    #[cfg(feature = "probe")]
    probe: &probe::HipProbe,
};
