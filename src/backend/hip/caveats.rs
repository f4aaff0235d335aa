//! The problems that a HIP device has whatever the profile asks for.

use super::causes;
use super::overrides::{self, Fit, Posing};
use crate::backend::interface::JudgedDevice;
use crate::model::{Impact, Problem};

/// The rule id of every problem with `HSA_OVERRIDE_GFX_VERSION`.
const OVERRIDE_RULE: &str = "hip.override";

/// Lists the problems of one device that no rule of the profile looks for.
pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    let of_override = match Posing::of(judged.device) {
        Some(posing) => Some(judge_posing(&posing)),
        None => override_of_unknown_chip(judged),
    };
    [of_override, integrated_beside_card(judged)].into_iter().flatten().collect()
}

/// Judges whether a chip can run the code of the target that an override makes it report.
fn judge_posing(posing: &Posing<'_>) -> Problem {
    let problem = |impact| Problem::of_rule(OVERRIDE_RULE, impact, posing.in_words());
    let unset = format!("Unset {}, and use a build that has code for {}.", overrides::VARIABLE, posing.chip);
    match posing.fit {
        Fit::Works => {
            problem(Impact::Note).with_fix("If the program faults, use a build that has the GPU's own code.")
        }
        Fit::Unproven => problem(Impact::Unknown).with_fix(unset),
        Fit::Faults => problem(Impact::Failure).with_cause(causes::GFX_OVERRIDE).with_fix(unset),
    }
}

/// Reports as unknown a device whose target comes from an override, if nothing shows which chip it really is.
fn override_of_unknown_chip(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let setting = judged.platform.words("gfx_overrides")?.first()?;
    judged.device.is_unknown("hardware_target").then(|| {
        let message = format!("{setting} sets its target, and nothing shows which chip it really is");
        Problem::of_rule(OVERRIDE_RULE, Impact::Unknown, message).with_fix(
            "Check again without the variable, or add the output of `rocm-smi --showproductname` to a report.",
        )
    })
}

/// Notes an integrated GPU that is visible beside a card. Programs take the first device, or spread their work over all.
fn integrated_beside_card(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let has_card = judged.inventory.devices().any(|device| device.facts.flag("integrated") == Some(false));
    (has_card && judged.device.flag("integrated") == Some(true)).then(|| {
        let message = "it is integrated and visible beside a card, so a program that has no code for it can crash";
        Problem::of_rule("hip.integrated_gpu", Impact::Note, message).with_fix(
            "Hide it with `HIP_VISIBLE_DEVICES`, or with `gpugate run --require 'hip.device.integrated = false'`.",
        )
    })
}
