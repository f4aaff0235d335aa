//! What a visible GPU that has no code does to the GPUs that have.
//!
//! The runtime unpacks a registered module for all visible GPUs at once (`hip_fatbin.cpp` in AMD's CLR). HIP 5
//! gives the module to no GPU if one lacks code. Later releases stop at the first GPU that lacks it, so those
//! before it still get theirs. A module that a program loads itself is unpacked for one GPU only.

use super::fate::{BuildCheck, fails, passes};
use super::module::{Route, possible_modes};
use super::needs::{Release, Runtime};
use super::summary::Loading;
use crate::backend::hip::target::TargetId;
use crate::model::{Impact, Problem, Subject, cause};

/// The first release in which a GPU keeps its code though a later GPU has none.
const KEEPS_EARLIER_GPUS: Release = (6, 0);
/// HIP 6.2 unpacks a compressed module for every GPU that it has code for. That had ended by HIP 7.2.
const MAY_PASS_OVER_A_GPU: Runtime = Runtime { least: (6, 2), most: (7, 1) };

/// What another GPU's want of code does to the GPU that is being judged, from the least grave to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    /// The program fails only if it uses that GPU too.
    IfUsed,
    Possible,
    Certain,
}

/// The remark on a GPU that `check` passes, if other visible GPUs lack code.
pub(super) fn remark(check: &BuildCheck, device: &Subject<'_>) -> Option<Problem> {
    let earlier = device.device?.words("earlier_targets");
    let mut harmful = Vec::new();
    for name in device.platform?.words("targets")? {
        let is_earlier = earlier.map(|earlier| earlier.contains(name));
        if let Some(harm) = TargetId::parse(name).and_then(|other| harm(check, &other, is_earlier)) {
            harmful.push((harm, name.as_str()));
        }
    }
    let worst = harmful.iter().map(|(harm, _)| *harm).max()?;
    let others = harmful.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", ");
    let kind = cause::UNSUPPORTED_GPU_VISIBLE;
    let (impact, outcome) = match worst {
        Harm::IfUsed => (Impact::Warning, "so it fails if it uses that one too"),
        Harm::Possible => (Impact::Unknown, "which can keep HIP from loading the code for this one"),
        Harm::Certain => (Impact::Failure, "so HIP does not load the code for this one"),
    };
    Some(
        Problem::new(
            impact,
            format!("{} has no code for another visible GPU ({others}), {outcome}", check.name),
        )
        .with_cause(kind)
        .with_fix("Hide it with `HIP_VISIBLE_DEVICES`, or start the program with `gpugate run`, which does."),
    )
}

/// `is_earlier` tells whether HIP lists `other` before the GPU that is being judged, if that is known.
fn harm(check: &BuildCheck, other: &TargetId, is_earlier: Option<bool>) -> Option<Harm> {
    let modes = possible_modes(other);
    let misses_a_module = check.loading().any(|(_, (module, loading), ..)| {
        *loading == Loading::Registered
            && modes.iter().all(|mode| module.route(mode, check.patch) == Route::NoCode)
    });
    if !misses_a_module {
        return None;
    }
    let on_other = BuildCheck { target: Some(other), can_override: false, ..*check }.missing_code();
    if passes(&on_other) {
        return None;
    }
    let Runtime { least, most } = runtime_in_use(check);
    let may_pass_over = least <= MAY_PASS_OVER_A_GPU.most && most >= MAY_PASS_OVER_A_GPU.least;
    let stops_loading = most < KEEPS_EARLIER_GPUS || (is_earlier == Some(true) && !may_pass_over);
    Some(if least >= KEEPS_EARLIER_GPUS && is_earlier == Some(false) {
        Harm::IfUsed
    } else if stops_loading && fails(&on_other) {
        Harm::Certain
    } else {
        Harm::Possible
    })
}

/// A file gets the major version that it links, whatever is known of the machine's.
fn runtime_in_use(check: &BuildCheck) -> Runtime {
    let Runtime { least, most } = check.runtime;
    match check.linked_major() {
        Some(major) if (least.0, most.0) != (major, major) => Runtime::of_major(major),
        _ => check.runtime,
    }
}
