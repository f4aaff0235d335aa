//! Whether a build runs on a device: on its target, under an override, and beside the other visible GPUs.

use super::fate::{BuildCheck, fails, passes};
use super::module::{Route, Target, possible_modes};
use super::needs::{Need, Runtime, UNCONFIRMED, dotted};
use super::summary::{Loading, OwnRuntime, Summary, names};
use super::wording::other_major_hint;
use crate::backend::gpu_code::{Judgement, Remark, Weight};
use crate::backend::hip::target::TargetId;
use crate::backend::hip::{causes, processors};
use crate::model::Subject;

pub(super) fn judge(
    name: &str,
    summary: &Summary,
    own_runtime: Option<&OwnRuntime>,
    device: &Subject<'_>,
) -> Judgement {
    let target = device.device.and_then(TargetId::of_device);
    let runtime = own_runtime.map_or_else(|| Runtime::of_machine(device), |own| own.version);
    let hardware = device.device.and_then(|facts| facts.text("hardware_target"));
    let hardware = hardware.filter(|chip| target.as_ref().is_some_and(|id| id.processor != *chip));
    let can_override = hardware.is_none() && device.host.text("os") != Some("windows");
    let check = BuildCheck { name, summary, target: target.as_ref(), runtime, own_runtime, can_override };

    let mut remarks = check.shortfalls();
    if let Some((hardware, target)) = hardware.zip(target.as_ref()) {
        remarks = under_override(&check, hardware, target, remarks);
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

/// The runtime picks code for `target`, and the chip is `hardware`.
fn under_override(
    check: &BuildCheck,
    hardware: &str,
    target: &TargetId,
    mut remarks: Vec<Remark>,
) -> Vec<Remark> {
    let own = TargetId { processor: hardware.to_owned(), sramecc: None, xnack: None };
    let runs_without = !fails(&BuildCheck { target: Some(&own), ..*check }.shortfalls());
    let (name, posed) = (check.name, &target.processor);
    let pose = format!("HSA_OVERRIDE_GFX_VERSION makes this {hardware} pose as {posed}");
    let hint = Some(match runs_without {
        true => format!("Unset HSA_OVERRIDE_GFX_VERSION: the build has code for {hardware}."),
        false => format!("Unset HSA_OVERRIDE_GFX_VERSION, and use a build for {hardware}."),
    });
    let remark = |weight, message| Remark { weight, message, hint: hint.clone() };
    if fails(&remarks) {
        let message = format!("{name} cannot run: {pose}, which it has no code for");
        return if runs_without {
            vec![remark(Weight::Fail(causes::GFX_OVERRIDE), message)]
        } else {
            remarks
        };
    }
    let generic = |chip| processors::find(chip).and_then(|own| own.generic);
    let suits_both =
        |target: &Target| target.id().is_some_and(|id| Some(id.processor.as_str()) == generic(hardware));
    if check.loading().all(|(.., code, _)| suits_both(&code.target))
        && check.summary.rocblas.targets().is_empty()
    {
        return remarks;
    }
    let generation = |chip| processors::numbers(chip).map(|[major, ..]| major);
    let is_unlike = generation(hardware) != generation(posed)
        || (generic(hardware) != generic(posed)
            && [hardware, posed].iter().all(|chip| processors::find(chip).is_some()));
    if processors::stand_in(hardware) == Some(posed) {
        let message = format!("{pose}: that is known to work, but AMD does not support it");
        remarks.push(Remark { weight: Weight::Note, message, hint: hint.filter(|_| runs_without) });
    } else if is_unlike {
        let message = format!("{name} cannot run: {pose}, whose instructions differ");
        remarks = vec![remark(Weight::Fail(causes::GFX_OVERRIDE), message)];
    } else {
        let message = format!("cannot tell whether {name} runs: {pose}, which is not known to work");
        remarks.push(remark(Weight::Unknown, message));
    }
    remarks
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
    let kind = causes::UNSUPPORTED_GPU_VISIBLE;
    (!others.is_empty()).then(|| Remark {
        weight: Weight::Hazard(kind),
        message: format!(
            "{} has no code for another visible GPU ({}), which can keep it from running on this one",
            check.name,
            others.join(", ")
        ),
        hint: Some(kind.fix.to_owned()),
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
    check.loading().any(|(_, (module, _), code, _)| Need::of(module, code).any(|own| own == need)).then(
        || Remark {
            weight: Weight::Hazard(causes::CODE_OBJECT_TOO_NEW),
            message: format!(
                "{} has {}, which HIP {} may not read",
                check.name,
                need.subject(),
                dotted(UNCONFIRMED)
            ),
            hint: Some(format!("Use ROCm {} or later, or {}.", dotted(since), need.avoided_by())),
        },
    )
}

fn through_spirv(check: &BuildCheck) -> Option<Remark> {
    check.loading().any(|(.., code, _)| code.target == Target::Spirv).then(|| Remark {
        weight: Weight::Note,
        message: format!("{} runs through SPIR-V, which the runtime compiles as it loads", check.name),
        hint: None,
    })
}
