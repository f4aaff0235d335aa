//! Judges what a visible GPU for which a build has no code does to the GPUs for which it has.
//!
//! The runtime unpacks a registered module for all visible GPUs at once (`hip_fatbin.cpp` in AMD's CLR). HIP 5
//! gives the module to no GPU if one lacks code. Later releases stop at the first GPU that lacks it, so those
//! before it still get theirs. A module that a program loads itself is unpacked for one GPU only.

use super::build_check::{BuildCheck, fails, passes};
use super::module::{Selection, possible_modes};
use super::needs::{Release, RuntimeVersion};
use super::summary::Loading;
use crate::backend::hip::target::TargetId;
use crate::model::{Impact, Problem, Subject, cause};

/// The first release in which a GPU keeps its code though a later GPU has none.
const KEEPS_EARLIER_GPUS: Release = (6, 0);
/// The releases that may skip a GPU without code, and still serve the GPUs after it. HIP 6.2 unpacks a compressed
/// module for every GPU that it has code for, and HIP 7.2 no longer does.
const MAY_PASS_OVER_A_GPU: RuntimeVersion = RuntimeVersion { least: (6, 2), most: (7, 1) };

/// What another GPU's lack of code does to the GPU that is being judged, from the least grave to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    /// The program fails only if it uses that GPU too.
    IfUsed,
    /// The runtime may fail to load the code for this GPU.
    Possible,
    /// The runtime does not load the code for this GPU.
    Certain,
}

/// Gives the problem of a GPU on which `check` passes, if the build lacks code for other visible GPUs.
pub(super) fn judge(check: &BuildCheck, device: &Subject<'_>) -> Option<Problem> {
    let earlier = device.device?.words("earlier_targets");
    let mut harmful = Vec::new();
    for name in device.platform?.words("targets")? {
        let is_earlier = earlier.map(|earlier| earlier.contains(name));
        if let Some(harm) = TargetId::parse(name).and_then(|other| harm_from(check, &other, is_earlier)) {
            harmful.push((harm, name.as_str()));
        }
    }
    let worst = harmful.iter().map(|(harm, _)| *harm).max()?;
    let others = harmful.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", ");
    let (impact, outcome) = match worst {
        Harm::IfUsed => (Impact::Warning, "so it fails if it uses that one too"),
        Harm::Possible => (Impact::Unknown, "which can keep HIP from loading the code for this one"),
        Harm::Certain => (Impact::Failure, "so HIP does not load the code for this one"),
    };
    let message = format!("{} has no code for another visible GPU ({others}), {outcome}", check.name);
    let fix = "Hide it with `HIP_VISIBLE_DEVICES`, or start the program with `gpugate run`, which does.";
    Some(Problem::new(impact, message).with_cause(cause::UNSUPPORTED_GPU_VISIBLE).with_fix(fix))
}

/// Works out the harm that the `other` GPU does, if any. `is_earlier` tells whether HIP lists it before the GPU that is
/// being judged, if that is known.
fn harm_from(check: &BuildCheck, other: &TargetId, is_earlier: Option<bool>) -> Option<Harm> {
    let modes = possible_modes(other);
    let misses_a_module = check.loaded_modules().any(|loaded| {
        loaded.loading == Loading::Registered
            && modes.iter().all(|mode| loaded.module.select_code(mode, check.patch) == Selection::NoCode)
    });
    if !misses_a_module {
        return None;
    }
    let on_other = BuildCheck { target: Some(other), can_override: false, ..*check }.problems_of_modules();
    if passes(&on_other) {
        return None;
    }
    let RuntimeVersion { least, most } = runtime_in_use(check);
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

/// Gives the version of the runtime that loads the code. If the build links a major version, it gets a runtime of that
/// major version, even where the machine's is of another or is unknown.
fn runtime_in_use(check: &BuildCheck) -> RuntimeVersion {
    let is_of_major = |major| check.runtime.least_major() == major && check.runtime.most_major() == major;
    match check.linked_major() {
        Some(major) if !is_of_major(major) => RuntimeVersion::of_major(major),
        _ => check.runtime,
    }
}
