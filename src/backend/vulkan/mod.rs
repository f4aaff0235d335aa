//! The backend for Vulkan, of any vendor.

mod causes;
mod code;
mod datum;
mod description;
mod devices;
mod diagnose;
mod driver_version;
mod evidence;
mod facts;
mod functions;
mod ggml;
mod khronos;
mod libraries;
mod limits;
mod matrices;
#[cfg(feature = "probe")]
mod probe;
mod registry;
mod reports;

use self::evidence::{LoaderEvidence, ManifestEvidence};
use self::facts::{DEVICE, KEY, PLATFORM, TITLE};
use super::interface::{Backend, InitRules, Outline};
use crate::model::SpecificEvidence;

pub(crate) static BACKEND: Backend = Backend {
    derive: devices::derive,
    only_platform: Some(TITLE),
    listed_by: "vulkaninfo",
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: devices::find_caveats,
    read_evidence: SpecificEvidence::read::<LoaderEvidence>,
    read_system_evidence: SpecificEvidence::read::<ManifestEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    code: Some(&code::SpirV),
    requirement_files: Some(khronos::FILES),
    libraries: libraries::LIBRARIES,
    init: InitRules {
        is_portable: true,
        // Mesa's CPU device is on most Linux machines, whatever they are for.
        usable: r#"type = { none_of = ["cpu"] }"#,
        device: &["version", "memory"],
        ..InitRules::DEFAULT
    },
    outline: Outline {
        is_gpu: r#"device.type = { none_of = ["cpu"] }"#,
        driver: &[("version", "loader {}"), ("driver_name", "driver {}"), ("driver_version", "version {}")],
        gpu: &[("version", "Vulkan {}")],
        ..Outline::DEFAULT
    },
    launch: devices::LAUNCH,
    ..Backend::new(
        KEY,
        TITLE,
        &PLATFORM,
        &DEVICE,
        #[cfg(feature = "probe")]
        &probe::VulkanProbe,
    )
};
