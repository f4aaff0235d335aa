//! What stands against a HIP device whatever the profile asks for.

use super::causes;
use super::overrides::{Fit, Posing, VARIABLE};
use crate::backend::interface::JudgedDevice;
use crate::model::{Impact, Problem};

pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    [overridden(judged), beside_a_card(judged)].into_iter().flatten().collect()
}

fn overridden(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let caveat = |impact, message: String, hint: &str| {
        Problem::of_rule("hip.override", impact, message).with_fix(hint)
    };
    if let Some(posing) = Posing::of(judged.device) {
        let own_build = format!("Unset {VARIABLE}, and use a build that has code for {}.", posing.chip);
        return Some(match posing.fit {
            Fit::Works => caveat(
                Impact::Note,
                posing.in_words(),
                "If the program faults, use a build that has the GPU's own code.",
            ),
            Fit::Unproven => caveat(Impact::Unknown, posing.in_words(), &own_build),
            Fit::Faults => {
                caveat(Impact::Failure, posing.in_words(), &own_build).with_cause(causes::GFX_OVERRIDE)
            }
        });
    }
    let setting = judged.platform.words("gfx_overrides")?.first()?;
    judged.device.is_unknown("hardware_target").then(|| {
        let message = format!("{setting} sets its target, and nothing shows which chip it really is");
        let hint = "Check again without the variable, or add the output of `rocm-smi --showproductname` to a report.";
        caveat(Impact::Unknown, message, hint)
    })
}

/// Programs take the first device, or spread their work over all.
fn beside_a_card(judged: &JudgedDevice<'_>) -> Option<Problem> {
    let has_card = judged.inventory.devices().any(|device| device.facts.flag("integrated") == Some(false));
    (has_card && judged.device.flag("integrated") == Some(true)).then(|| Problem::of_rule("hip.integrated_gpu", Impact::Note, "it is integrated and visible beside a card, so a program that has no code for it can crash").with_fix("Hide it with `HIP_VISIBLE_DEVICES`, or with `gpugate run --require 'hip.device.integrated = false'`."))
}
