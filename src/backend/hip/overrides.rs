//! The rules of `HSA_OVERRIDE_GFX_VERSION`, which makes a GPU pose as another: the runtime then reports the other's
//! target, and loads the other's code.

use super::processors::{self, numbers, runs_code_of};
use crate::model::{Facts, Fix, Subject};

/// The variable's name. With `_N` after it, it applies only to node N of the kernel's topology.
pub(super) const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Tells whether `name` is [`VARIABLE`], or its form for one node.
pub(super) fn is_variable(name: &str) -> bool {
    let is_node = |rest: &str| rest.strip_prefix('_').is_some_and(|node| node.parse::<u32>().is_ok());
    name.strip_prefix(VARIABLE).is_some_and(|rest| rest.is_empty() || is_node(rest))
}

/// Names the processor that a value such as `10.3.0` stands for. Gives `None` for a value on which the runtime gives
/// up; the bounds are those of libhsakmt's `topology.c`.
pub(super) fn processor_of(value: &str) -> Option<String> {
    let parts: Option<Vec<u64>> = value.split('.').map(|part| part.trim_start().parse().ok()).collect();
    let [major, minor, stepping]: [u64; 3] = parts?.try_into().ok()?;
    (major <= 63 && minor <= 255 && stepping <= 255).then(|| processors::numbered([major, minor, stepping]))
}

/// How well a chip runs the code of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    /// It is known to work, though AMD does not support it.
    Works,
    /// The two are related, but nothing shows that it works.
    Unproven,
    /// The instructions differ, so the code faults.
    Faults,
}

/// The chips with a hardware bug that the compiler works round only in code for them: `FeatureUserSGPRInit16Bug` in
/// LLVM's `AMDGPU.td`.
const HAVE_SGPR_BUG: [&str; 2] = ["gfx1100", "gfx1102"];

/// Tells how well `chip` runs code that was compiled for `target`.
pub(super) fn fit(chip: &str, target: &str) -> Fit {
    let Some((real, posed)) = processors::find(chip).zip(processors::find(target)) else {
        let major = |name| numbers(name).map(|[major, ..]| major);
        return if major(chip) == major(target) { Fit::Unproven } else { Fit::Faults };
    };
    let is_one_generation = real.architecture == posed.architecture;
    // The chips of RDNA2 have the same instructions, and so have those of RDNA3.
    let has_same_instructions = is_one_generation && matches!(real.architecture, "RDNA2" | "RDNA3");
    let lacks_workaround = HAVE_SGPR_BUG.contains(&chip) && !HAVE_SGPR_BUG.contains(&target);
    if runs_code_of(chip) == Some(target) || (has_same_instructions && !lacks_workaround) {
        Fit::Works
    } else if is_one_generation || (real.generic.is_some() && real.generic == posed.generic) {
        Fit::Unproven
    } else {
        Fit::Faults
    }
}

/// Writes the sentence that suggests an override for `chip`, if another processor's code is known to run on it and
/// `has_code_for` accepts that processor. Windows ignores the variable.
pub(super) fn suggestion(chip: &str, has_code_for: impl Fn(&str) -> bool) -> Option<String> {
    let target = runs_code_of(chip).filter(|target| has_code_for(target))?;
    let [major, minor, stepping] = numbers(target)?;
    Some(format!(
        "On Linux, `{VARIABLE}={major}.{minor}.{stepping}` runs the {target} code on this GPU. That is known to work, \
         but AMD does not support it."
    ))
}

/// Follows `fix` with the [`suggestion`] of an override, if there is one.
pub(super) fn add_suggestion(fix: Fix, chip: &str, has_code_for: impl Fn(&str) -> bool) -> Fix {
    match suggestion(chip, has_code_for) {
        Some(suggestion) => fix.then(suggestion),
        None => fix,
    }
}

/// Tells whether the override for `chip` is right for all of the `visible` GPUs, since it acts on every one.
pub(super) fn suits_all<'a>(chip: &str, visible: impl IntoIterator<Item = &'a str>) -> bool {
    let Some(target) = runs_code_of(chip) else { return false };
    visible.into_iter().all(|other| other == target || runs_code_of(other) == Some(target))
}

/// Tells whether a fix may suggest an override for this device: none is in force, and one would suit every visible GPU.
pub(super) fn may_suggest(device: &Subject<'_>) -> bool {
    let Some(facts) = device.device.filter(|facts| Posing::of(facts).is_none()) else { return false };
    let target_ids = device.platform.and_then(|platform| platform.words("targets")).unwrap_or_default();
    let visible = target_ids.iter().filter_map(|id| id.split(':').next());
    device.host.text("os") != Some("windows")
        && facts.text("target").is_some_and(|chip| suits_all(chip, visible))
}

/// A device that reports another target than its chip's.
pub(super) struct Posing<'a> {
    /// The processor that the GPU really has.
    pub chip: &'a str,
    /// The processor that it reports, and gets code for.
    pub target: &'a str,
    pub fit: Fit,
}

impl<'a> Posing<'a> {
    /// Tells what a device poses as. Gives `None` unless both its chip and its target are known, and they differ.
    pub fn of(device: &'a Facts) -> Option<Self> {
        let (chip, target) = (device.text("hardware_target")?, device.text("target")?);
        (chip != target).then(|| Self { chip, target, fit: fit(chip, target) })
    }

    /// Writes a clause that says what the device poses as, and how well that works.
    pub fn in_words(&self) -> String {
        let outcome = match self.fit {
            Fit::Works => "that is known to work, but AMD does not support it",
            Fit::Unproven => "that code may fault on it",
            Fit::Faults => "it cannot run that code",
        };
        format!("{VARIABLE} makes this {} pose as a {}; {outcome}", self.chip, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_three_decimal_numbers() {
        assert_eq!(processor_of("9.0.10").unwrap(), "gfx90a");
        for value in ["", "10.3", "gfx1030", "9.0.a", "10.3.0 ", "10.3.0.1", "1030.0.0", "\"10.3.0\""] {
            assert_eq!(processor_of(value), None, "{value}");
        }
    }

    #[test]
    fn only_a_chip_with_the_same_instructions_fits() {
        for (pairs, wanted) in [
            ("1031/1030 1036/1030 1030/1031 1102/1100 1103/1102 1101/1103 90c/900 1012/1010", Fit::Works),
            (
                "1102/1101 1100/1101 1100/1103 1150/1100 1151/1150 1010/1011 906/900 941/942 1200/1201 1170/1100",
                Fit::Unproven,
            ),
            ("90a/1030 1036/1100 1010/1030 908/90a 906/908 803/900 1250/1100", Fit::Faults),
        ] {
            for (chip, target) in pairs.split(' ').filter_map(|pair| pair.split_once('/')) {
                assert_eq!(fit(&format!("gfx{chip}"), &format!("gfx{target}")), wanted, "{chip} as {target}");
            }
        }
    }
}
