//! Whether a build runs on a device: on its target, under an override, and beside the other visible GPUs.

use super::fate::{BuildCheck, fails, passes};
use super::module::Target;
use super::needs::Runtime;
use super::other_gpus;
use super::summary::{OwnRuntime, Summary, names};
use super::wording::other_major_hint;
use crate::backend::gpu_code::Judgement;
use crate::backend::hip::causes;
use crate::backend::hip::overrides::{self, VARIABLE};
use crate::backend::hip::patches::Patch;
use crate::backend::hip::target::TargetId;
use crate::model::{Impact, Problem, Subject};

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
    let patch = match own_runtime {
        Some(runtime) => runtime.patch,
        None => device.platform.and_then(Patch::of_platform),
    };
    let check = BuildCheck {
        name,
        summary,
        target: target.as_ref(),
        runtime,
        own_runtime,
        can_override: overrides::may_suggest(device),
        patch,
    };

    let mut remarks = check.shortfalls();
    if let Some((hardware, target)) = hardware.zip(target.as_ref()).filter(|_| fails(&remarks)) {
        remarks = unset_override(&check, hardware, target).map_or(remarks, |remark| vec![remark]);
    }
    if fails(&remarks) {
        remarks = doubt_for_patch(&check, device).map_or(remarks, |remark| vec![remark]);
    }
    if passes(&remarks) {
        let caveats = [other_gpus::remark(&check, device), older_major(&check), through_spirv(&check)];
        remarks.extend(caveats.into_iter().flatten());
    }
    Judgement {
        wanted: names(summary.targets()).join(" "),
        found: format!(
            "target {}, runtime {runtime}",
            target.map_or("unknown".to_owned(), |id| id.to_string())
        ),
        problems: remarks,
    }
}

/// The runtime picks code for `target`, and the chip is `hardware`. Whether the chip can run that code is
/// the same for every build, so `caveats.rs` judges it.
fn unset_override(check: &BuildCheck, hardware: &str, target: &TargetId) -> Option<Problem> {
    let own = TargetId { processor: hardware.to_owned(), sramecc: None, xnack: None };
    let runs_without = !fails(&BuildCheck { target: Some(&own), ..*check }.shortfalls());
    runs_without.then(|| {
        Problem::failure(
            causes::GFX_OVERRIDE,
            format!(
                "{} cannot run: {VARIABLE} makes this {hardware} pose as a {}, which it has no code for",
                check.name, target.processor
            ),
        )
        .with_fix(format!("Unset {VARIABLE}: the build has code for {hardware}."))
    })
}

/// For a build that fails on AMD's runtime, on a system whose own package would run it.
fn doubt_for_patch(check: &BuildCheck, device: &Subject<'_>) -> Option<Problem> {
    let patch = Patch::suspected(device.host, device.platform?).filter(|_| check.own_runtime.is_none())?;
    let runs_if_patched = !fails(&BuildCheck { patch: Some(patch), ..*check }.shortfalls());
    runs_if_patched.then(|| Problem::new(Impact::Unknown, format!(
            "cannot tell whether {} runs: it has code only for a related chip, which this system's own package of HIP loads and AMD's does not",
            check.name
        )).with_fix("`gpugate snapshot` on that machine records which of the two it has."))
}

/// The machine may have that version beside its newest, though few do.
fn older_major(check: &BuildCheck) -> Option<Problem> {
    if check.own_runtime.is_some() || check.summary.layout.loaded_together {
        return None;
    }
    let major = check.linked_major()?;
    (major < check.runtime.least.0).then(|| {
        Problem::new(
            Impact::Unknown,
            format!(
                "{} is built for HIP {major}, and {}: it loads only if that older runtime is there too",
                check.name,
                check.runtime_in_words()
            ),
        )
        .with_cause(causes::HIP_VERSION_MISMATCH)
        .with_fix(format!("{} --program and --python look for the library.", other_major_hint(major)))
    })
}

fn through_spirv(check: &BuildCheck) -> Option<Problem> {
    check.loading().any(|(.., code, _)| code.target == Target::Spirv).then(|| {
        Problem::new(
            Impact::Note,
            format!("{} runs through SPIR-V, which the runtime compiles as it loads", check.name),
        )
    })
}
