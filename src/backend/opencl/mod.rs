//! OpenCL, of any vendor.

mod causes;
mod diagnose;
mod empty_platform;
mod evidence;
mod facts;
mod first_choice;
mod launch;
mod libraries;
#[cfg(feature = "probe")]
mod probe;
mod query;
mod reports;

use self::evidence::{IcdEvidence, LoaderEvidence};
use self::facts::{DEVICE, KEY, PLATFORM};
use super::interface::{Backend, InitRules, Outline};
use crate::model::OwnEvidence;

pub(super) static BACKEND: Backend = Backend {
    key: KEY,
    title: "OpenCL",
    platform: &PLATFORM,
    device: &DEVICE,
    derive: first_choice::derive,
    only_platform: None,
    listed_by: "clinfo",
    listed_on_windows_by: None,
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: |_| Vec::new(),
    fit_fix: |_, _, _| {},
    read_evidence: OwnEvidence::read::<LoaderEvidence>,
    read_system_evidence: OwnEvidence::read::<IcdEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    links: None,
    code: None,
    requirement_files: None,
    libraries: libraries::LIBRARIES,
    init: InitRules {
        is_portable: true,
        usable: r#"available = { is = true, if_unknown = "pass" }"#,
        platform: &["version"],
        device: &["version", "memory"],
        comments: &[],
    },
    outline: Outline {
        vendor: None,
        is_often_integrated: false,
        is_gpu: r#"device.type = "gpu""#,
        driver: &[("name", "{}"), ("version", "version {}"), ("driver_version", "driver {}")],
        gpu: &[],
        health: None,
        runs: &[],
    },
    launch: launch::LAUNCH,
    #[cfg(feature = "probe")]
    probe: &probe::OpenClProbe,
};
