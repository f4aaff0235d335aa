//! Whether a build runs on a device: on its target, under an override, and beside the other visible GPUs.

use super::fate::{BuildCheck, fails, passes};
use super::module::{Route, Target, possible_modes};
use super::needs::{Need, Runtime, UNCONFIRMED, dotted};
use super::summary::{Loading, OwnRuntime, Summary, names};
use super::wording::other_major_hint;
use crate::backend::gpu_code::{Judgement, Remark, Weight};
use crate::backend::hip::causes;
use crate::backend::hip::overrides::VARIABLE;
use crate::backend::hip::target::TargetId;
use crate::model::{Subject, cause};

pub(super) fn judge(
    name: &str,
    summary: &Summary,
    own_runtime: Option<&OwnRuntime>,
    device: &Subject<'_>,
) -> Judgement {
    let target = device.device.and_then(TargetId::of_device);
    let machines = Runtime::of_machine(device);
    let is_probed = |own: &OwnRuntime| {
        own.may_be_probed && (own.version.least..=own.version.most).contains(&machines.least)
    };
    let own_runtime = own_runtime.filter(|own| !is_probed(own));
    let runtime = own_runtime.map_or(machines, |own| own.version);
    let hardware = device.device.and_then(|facts| facts.text("hardware_target"));
    let hardware = hardware.filter(|chip| target.as_ref().is_some_and(|id| id.processor != *chip));
    let can_override = hardware.is_none() && device.host.text("os") != Some("windows");
    let check = BuildCheck {
        name,
        summary,
        target: target.as_ref(),
        runtime,
        own_runtime,
        can_override,
        refused: None,
    };

    let mut remarks = check.shortfalls();
    if let Some((hardware, target)) = hardware.zip(target.as_ref()).filter(|_| fails(&remarks)) {
        remarks = unset_override(&check, hardware, target).map_or(remarks, |remark| vec![remark]);
    }
    if passes(&remarks) {
        remarks.extend(other_gpus(&check, device));
        remarks
            .extend([older_major(&check), unconfirmed(&check), through_spirv(&check)].into_iter().flatten());
    }
    Judgement {
        wanted: names(summary.targets()).join(" "),
        found: format!(
            "target {}, runtime {runtime}",
            target.map_or("unknown".to_owned(), |id| id.to_string())
        ),
        remarks,
    }
}

/// The runtime picks code for `target`, and the chip is `hardware`. Whether the chip can run that code is
/// the same for every build, so `caveats.rs` judges it.
fn unset_override(check: &BuildCheck, hardware: &str, target: &TargetId) -> Option<Remark> {
    let own = TargetId { processor: hardware.to_owned(), sramecc: None, xnack: None };
    let runs_without = !fails(&BuildCheck { target: Some(&own), ..*check }.shortfalls());
    runs_without.then(|| Remark {
        weight: Weight::Fail(causes::GFX_OVERRIDE),
        message: format!(
            "{} cannot run: {VARIABLE} makes this {hardware} pose as a {}, which it has no code for",
            check.name, target.processor
        ),
        hint: Some(format!("Unset {VARIABLE}: the build has code for {hardware}.")),
    })
}

/// HIP 5 aborts if a registered module lacks code for any visible GPU. HIP 6 and 7 give up on the module at
/// that GPU (`hip_fatbin.cpp` in AMD's CLR). A module that a program loads itself is only for one GPU.
fn other_gpus(check: &BuildCheck, device: &Subject<'_>) -> Option<Remark> {
    let visible = device.platform?.words("targets")?.iter().filter_map(|word| TargetId::parse(word));
    let lacks_code = |other: &TargetId| {
        let modes = possible_modes(other);
        let is_missed = check.loading().any(|(_, (module, loading), ..)| {
            *loading == Loading::Registered && modes.iter().all(|mode| module.route(mode) == Route::NoCode)
        });
        is_missed && !passes(&BuildCheck { target: Some(other), can_override: false, ..*check }.shortfalls())
    };
    let others = Vec::from_iter(visible.filter(lacks_code).map(|id| id.to_string()));
    let kind = cause::UNSUPPORTED_GPU_VISIBLE;
    (!others.is_empty()).then(|| Remark {
        weight: Weight::Hazard(kind),
        message: format!(
            "{} has no code for another visible GPU ({}), which can keep it from running on this one",
            check.name,
            others.join(", ")
        ),
        hint: Some(
            "Hide it with `HIP_VISIBLE_DEVICES`, or start the program with `gpugate run`, which does."
                .to_owned(),
        ),
    })
}

/// The machine may have that version beside its newest.
fn older_major(check: &BuildCheck) -> Option<Remark> {
    if check.own_runtime.is_some() || check.summary.layout.loaded_together {
        return None;
    }
    let major = check.loading().filter_map(|(file, ..)| file.links).max()?;
    (major < check.runtime.least.0).then(|| Remark {
        weight: Weight::Hazard(causes::HIP_VERSION_MISMATCH),
        message: format!(
            "{} is built for HIP {major}, and {}: it loads only if that older runtime is there too",
            check.name,
            check.runtime_in_words()
        ),
        hint: Some(format!("{} --program and --python look for the library.", other_major_hint(major))),
    })
}

fn unconfirmed(check: &BuildCheck) -> Option<Remark> {
    let need = Need::Compression3;
    let since = need.since().filter(|since| check.runtime.least < *since)?;
    (!passes(&BuildCheck { refused: Some(need), ..*check }.shortfalls())).then(|| Remark {
        weight: Weight::Hazard(causes::CODE_OBJECT_TOO_NEW),
        message: format!(
            "{} has {}, which HIP {} may not read",
            check.name,
            need.subject(),
            dotted(UNCONFIRMED)
        ),
        hint: Some(format!("Use ROCm {} or later, or {}.", dotted(since), need.avoided_by())),
    })
}

fn through_spirv(check: &BuildCheck) -> Option<Remark> {
    check.loading().any(|(.., code, _)| code.target == Target::Spirv).then(|| Remark {
        weight: Weight::Note,
        message: format!("{} runs through SPIR-V, which the runtime compiles as it loads", check.name),
        hint: None,
    })
}
