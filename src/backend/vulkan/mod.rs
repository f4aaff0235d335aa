//! Vulkan, of any vendor.

mod causes;
mod caveats;
mod code;
mod datum;
mod description;
mod diagnose;
mod driver_version;
mod evidence;
mod facts;
mod functions;
mod ggml;
mod khronos;
mod launch;
mod libraries;
mod limits;
mod matrices;
#[cfg(feature = "probe")]
mod probe;
mod registry;
mod reports;
mod twins;

use self::evidence::{LoaderEvidence, ManifestEvidence};
use self::facts::{DEVICE, KEY, PLATFORM, TITLE};
use super::interface::{Backend, InitRules, Outline};
use crate::model::{Inventory, OwnEvidence, Value};

pub(crate) static BACKEND: Backend = Backend {
    key: KEY,
    title: TITLE,
    platform: &PLATFORM,
    device: &DEVICE,
    derive,
    only_platform: Some(TITLE),
    listed_by: "vulkaninfo",
    listed_on_windows_by: None,
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    caveats: caveats::caveats,
    fit_fix: |_, _, _| {},
    read_evidence: OwnEvidence::read::<LoaderEvidence>,
    read_system_evidence: OwnEvidence::read::<ManifestEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    links: None,
    code: Some(&code::SpirV),
    requirement_files: Some(khronos::FILES),
    libraries: libraries::LIBRARIES,
    init: InitRules {
        is_portable: true,
        // Mesa's CPU device is on most Linux machines, whatever they are for.
        usable: r#"type = { none_of = ["cpu"] }"#,
        platform: &[],
        device: &["version", "memory"],
        comments: &[],
    },
    outline: Outline {
        vendor: None,
        is_often_integrated: false,
        is_gpu: r#"device.type = { none_of = ["cpu"] }"#,
        driver: &[("version", "loader {}"), ("driver_name", "driver {}"), ("driver_version", "version {}")],
        gpu: &[("version", "Vulkan {}")],
        health: None,
        runs: &[],
    },
    launch: launch::LAUNCH,
    #[cfg(feature = "probe")]
    probe: &probe::VulkanProbe,
};

/// Fills in the facts that follow from all the devices together.
fn derive(inventory: &mut Inventory) {
    twins::derive(inventory);
    for platform in &mut inventory.platforms {
        let are_gpus =
            platform.devices.iter().map(|device| device.facts.text("type").map(|kind| kind != "cpu"));
        let unlisted = (!inventory.complete || !platform.complete).then_some(None);
        if let Some(has_gpu) = registry::any(are_gpus.chain(unlisted)) {
            platform.facts.set("has_gpu", Value::Bool(has_gpu));
        }
    }
}
