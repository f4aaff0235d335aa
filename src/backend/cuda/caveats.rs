//! The problems that a CUDA device has whatever the profile asks for.

use super::evidence::NvmlEvidence;
use super::mig;
use crate::backend::interface::JudgedDevice;
use crate::model::{Impact, Problem};

/// Lists the problems of one device that no rule of the profile looks for.
pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    let found = [graphics_only_virtual_gpu(judged), pending_reset(judged), unknown_mig_mode(judged)];
    found.into_iter().flatten().collect()
}

/// Recognises a virtual GPU that does not run CUDA by its name, such as `GRID T4-2B`: a board, a size and a series.
///
/// By NVIDIA's Virtual GPU Software User Guide, CUDA runs on the Q and C series, and on Maxwell boards only on 8Q.
/// The brand does not tell: a whole GPU under that driver has the same brands.
fn graphics_only_virtual_gpu(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let (board, size_and_series) = judged.device.text("name")?.rsplit_once('-')?;
    let series = size_and_series.trim_start_matches(|c: char| c.is_ascii_digit());
    if series == size_and_series {
        return None;
    }
    let (kind, instead) = match (board, series) {
        ("GRID M6" | "GRID M10" | "GRID M60", "A" | "B" | "B4" | "Q") if size_and_series != "8Q" => {
            ("a Maxwell virtual GPU other than 8Q", "the 8Q type")
        }
        (_, "A") => ("an A-series virtual GPU", "a Q-series or C-series type"),
        (_, "B" | "B4") => ("a B-series virtual GPU", "a Q-series or C-series type"),
        _ => return None,
    };
    let message = format!("it is {kind}, which does not run CUDA");
    let fix = format!("Have the hypervisor's administrator give this machine {instead}, or a whole GPU.");
    Some(Problem::of_rule("cuda.virtual_gpu", Impact::Failure, message).with_fix(fix))
}

/// Gives an unknown for a GPU in a pasted report that waits for a reset, since nvidia-smi goes on listing a GPU that
/// CUDA has given up. This does not apply to a probe, which has CUDA's own answer.
fn pending_reset(judged: &JudgedDevice<'_>) -> Option<Problem> {
    if judged.live {
        return None;
    }
    let action = judged.device.text("recovery_action")?;
    let is_unusable = matches!(action, "reset" | "reboot" | "bus_reset" | "system_reboot");
    (is_unusable && !(judged.names)("recovery_action")).then(|| {
        let message = format!("recovery_action is {action}, so CUDA may be unable to use it");
        Problem::of_rule("cuda.recovery", Impact::Unknown, message)
            .with_fix("Stop the GPU's jobs, then run `nvidia-smi --gpu-reset` as root, or reboot.")
    })
}

/// Notes that a rule on memory was judged by the whole GPU's, though the report does not say whether the GPU is split.
fn unknown_mig_mode(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let device = judged.device;
    let is_from_nvidia_smi = !judged.live && NvmlEvidence::of(judged.inventory).is_some();
    // Only CUDA's own tools count multiprocessors, and their figure for memory is already an instance's.
    let may_be_split = is_from_nvidia_smi
        && device.is_unknown("mig")
        && device.is_unknown("multiprocessors")
        && mig::is_possible(judged.platform, device);
    let verdict_rests_on = |key: &str| device.number(key).is_some() && (judged.names)(key);
    (may_be_split && (verdict_rests_on("memory") || verdict_rests_on("free_memory"))).then(|| {
        let message =
            "the report does not show MIG mode; if that is on, a program gets only an instance's memory";
        Problem::of_rule("cuda.mig_mode", Impact::Note, message)
            .with_fix("The whole output of `nvidia-smi`, or the CSV column `mig.mode.current`, shows it.")
    })
}
