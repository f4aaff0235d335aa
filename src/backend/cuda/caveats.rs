//! What stands against a CUDA device whatever the profile asks for.

use super::evidence::DriverEvidence;
use super::mig;
use crate::backend::interface::{Bearing, Caveat, JudgedDevice};

pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Caveat> {
    [graphics_only, awaits_reset, mig_mode_not_shown].iter().filter_map(|caveat| caveat(judged)).collect()
}

/// By NVIDIA's Virtual GPU Software User Guide, CUDA runs on the Q and C series, and on Maxwell
/// boards only on 8Q. The brand does not tell: a whole GPU under that driver has the same ones.
fn graphics_only(judged: &JudgedDevice<'_>) -> Option<Caveat> {
    let name = judged.device.text("name")?;
    let (board, kind) = name.rsplit_once('-')?;
    let series = kind.trim_start_matches(|c: char| c.is_ascii_digit());
    let (what, instead) = match (board, series) {
        _ if series == kind => return None,
        ("GRID M6" | "GRID M10" | "GRID M60", "A" | "B" | "B4" | "Q") if kind != "8Q" => {
            ("a Maxwell virtual GPU other than 8Q", "the 8Q type")
        }
        (_, "A") => ("an A-series virtual GPU", "a Q-series or C-series type"),
        (_, "B" | "B4") => ("a B-series virtual GPU", "a Q-series or C-series type"),
        _ => return None,
    };
    Some(Caveat {
        key: "virtual_gpu",
        bearing: Bearing::Fails(None),
        message: format!("it is {what}, which does not run CUDA"),
        hint: format!("Have the hypervisor's administrator give this machine {instead}, or a whole GPU."),
    })
}

/// nvidia-smi goes on listing a GPU that CUDA has given up. A probe has CUDA's own answer.
fn awaits_reset(judged: &JudgedDevice<'_>) -> Option<Caveat> {
    let action = judged.device.text("recovery_action").filter(|_| !judged.live)?;
    let is_unusable = matches!(action, "reset" | "reboot" | "bus_reset" | "system_reboot");
    (is_unusable && !(judged.names)("recovery_action")).then(|| Caveat {
        key: "recovery",
        bearing: Bearing::Undecided,
        message: format!("recovery_action is {action}, so CUDA may be unable to use it"),
        hint: "Stop the GPU's jobs, then run `nvidia-smi --gpu-reset` as root, or reboot.".to_owned(),
    })
}

fn mig_mode_not_shown(judged: &JudgedDevice<'_>) -> Option<Caveat> {
    let device = judged.device;
    // Only CUDA's own tools count a whole device's multiprocessors, and their memory is an instance's.
    let is_from_smi =
        || judged.inventory.evidence.own.get::<DriverEvidence>().is_some_and(|own| own.nvml.is_some());
    let may_be_split = !judged.live
        && is_from_smi()
        && device.is_unknown("mig")
        && device.is_unknown("multiprocessors")
        && mig::is_possible(judged.platform, device);
    let rests_on = |key: &str| device.number(key).is_some() && (judged.names)(key);
    (may_be_split && (rests_on("memory") || rests_on("free_memory"))).then(|| Caveat {
        key: "mig_mode",
        bearing: Bearing::Note,
        message: "the report does not show MIG mode; if that is on, a program gets only an instance's memory"
            .to_owned(),
        hint: "The whole output of `nvidia-smi`, or the CSV column `mig.mode.current`, shows it.".to_owned(),
    })
}
