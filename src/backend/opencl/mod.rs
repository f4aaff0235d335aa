//! The backend for OpenCL, of any vendor.

mod causes;
mod diagnose;
mod empty_platform;
mod evidence;
mod facts;
mod first_choice;
mod libraries;
#[cfg(feature = "probe")]
mod probe;
mod query;
mod reports;

use self::evidence::{IcdEvidence, LoaderEvidence};
use self::facts::{DEVICE, KEY, PLATFORM};
use super::interface::{Backend, InitRules, Launch, Outline, Passing};
use crate::model::{Inventory, SpecificEvidence};

pub(super) static BACKEND: Backend = Backend {
    derive: first_choice::derive,
    listed_by: "clinfo",
    reports: reports::REPORTS,
    causes: causes::ALL,
    diagnose: diagnose::diagnose,
    read_evidence: SpecificEvidence::read::<LoaderEvidence>,
    read_system_evidence: SpecificEvidence::read::<IcdEvidence>,
    public_words: &evidence::PUBLIC_WORDS,
    libraries: libraries::LIBRARIES,
    init: InitRules {
        is_portable: true,
        usable: r#"available = { is = true, if_unknown = "pass" }"#,
        platform: &["version"],
        device: &["version", "memory"],
        ..InitRules::DEFAULT
    },
    outline: Outline {
        is_gpu: r#"device.type = "gpu""#,
        driver: &[("name", "{}"), ("version", "version {}"), ("driver_version", "driver {}")],
        ..Outline::DEFAULT
    },
    // No variable hides devices from every driver, so `run` only tells the program which ones pass.
    launch: Launch {
        variable: "GPUGATE_OPENCL_DEVICES",
        value: list_passing_devices,
        obeys: obeys_variable,
        driver_variables: &["OCL_", "OPENCL_", "POCL_", "RUSTICL_"],
        ..Launch::DEFAULT
    },
    ..Backend::new(
        KEY,
        "OpenCL",
        &PLATFORM,
        &DEVICE,
        #[cfg(feature = "probe")]
        &probe::OpenClProbe,
    )
};

/// Lists the devices by the positions of their platforms and themselves, as in `0:0,0:1`.
fn list_passing_devices(passing: &Passing<'_>) -> Result<Option<String>, String> {
    let devices = passing.devices_to_announce("OpenCL")?;
    let entries: Vec<String> =
        devices.iter().map(|(platform, device)| format!("{platform}:{device}")).collect();
    Ok(Some(entries.join(",")))
}

/// Tells whether a driver obeys another backend's variable, as NVIDIA's does with CUDA's.
fn obeys_variable(inventory: &Inventory, variable: &str) -> bool {
    variable == "CUDA_VISIBLE_DEVICES"
        && inventory.platforms.iter().any(|platform| platform.facts.text("name") == Some("NVIDIA CUDA"))
}
