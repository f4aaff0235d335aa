//! What stands against a CUDA device whatever the profile asks for.

use super::evidence::DriverEvidence;
use super::mig;
use crate::backend::interface::JudgedDevice;
use crate::model::{Impact, Problem};

pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    [graphics_only, awaits_reset, mig_mode_not_shown].iter().filter_map(|caveat| caveat(judged)).collect()
}

/// By NVIDIA's Virtual GPU Software User Guide, CUDA runs on the Q and C series, and on Maxwell
/// boards only on 8Q. The brand does not tell: a whole GPU under that driver has the same ones.
fn graphics_only(judged: &JudgedDevice<'_>) -> Option<Problem> {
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
    Some(
        Problem::of_rule(
            "cuda.virtual_gpu",
            Impact::Failure,
            format!("it is {what}, which does not run CUDA"),
        )
        .with_fix(format!(
            "Have the hypervisor's administrator give this machine {instead}, or a whole GPU."
        )),
    )
}

/// nvidia-smi goes on listing a GPU that CUDA has given up. A probe has CUDA's own answer.
fn awaits_reset(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let action = judged.device.text("recovery_action").filter(|_| !judged.live)?;
    let is_unusable = matches!(action, "reset" | "reboot" | "bus_reset" | "system_reboot");
    (is_unusable && !(judged.names)("recovery_action")).then(|| {
        Problem::of_rule(
            "cuda.recovery",
            Impact::Unknown,
            format!("recovery_action is {action}, so CUDA may be unable to use it"),
        )
        .with_fix("Stop the GPU's jobs, then run `nvidia-smi --gpu-reset` as root, or reboot.")
    })
}

fn mig_mode_not_shown(judged: &JudgedDevice<'_>) -> Option<Problem> {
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
    (may_be_split && (rests_on("memory") || rests_on("free_memory"))).then(|| {
        Problem::of_rule(
            "cuda.mig_mode",
            Impact::Note,
            "the report does not show MIG mode; if that is on, a program gets only an instance's memory",
        )
        .with_fix("The whole output of `nvidia-smi`, or the CSV column `mig.mode.current`, shows it.")
    })
}
