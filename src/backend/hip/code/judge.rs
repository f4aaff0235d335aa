//! Judges whether a build runs on a device: on its target, under an override, and beside the other visible GPUs.

use super::build_check::{BuildCheck, fails, passes};
use super::module::Target;
use super::needs::{RuntimeVersion, other_major_fix};
use super::other_gpus;
use super::summary::{RuntimeCopy, Summary, sorted_names};
use crate::backend::gpu_code::Judgement;
use crate::backend::hip::patches::Patch;
use crate::backend::hip::target::TargetId;
use crate::backend::hip::{causes, overrides};
use crate::model::{Fix, Impact, Problem, Subject};

/// Judges the build called `name` on a device. `runtime_copy` is the runtime that its process would load, if that may
/// be another than the machine's.
pub(super) fn judge(
    name: &str,
    summary: &Summary,
    runtime_copy: Option<&RuntimeCopy>,
    device: &Subject<'_>,
) -> Judgement {
    let target = device.device.and_then(TargetId::of_device);
    let machines_runtime = RuntimeVersion::of_machine(device);
    let runtime_copy = runtime_copy.filter(|copy| !is_probed_runtime(copy, machines_runtime));
    let (runtime, patch) = match runtime_copy {
        Some(copy) => (copy.version, copy.patch),
        None => (machines_runtime, device.platform.and_then(Patch::of_platform)),
    };
    let can_override = overrides::may_suggest(device);
    let check =
        BuildCheck { name, summary, target: target.as_ref(), runtime, runtime_copy, can_override, patch };
    let shown_target = target.as_ref().map_or("unknown".to_owned(), TargetId::to_string);
    Judgement {
        wanted: sorted_names(summary.targets()).join(" "),
        found: format!("target {shown_target}, runtime {runtime}"),
        problems: find_problems(&check, device),
    }
}

/// Tells whether a copy is taken to be the runtime that the probe loaded: it is in a place where the probe looks, and
/// its version fits.
fn is_probed_runtime(copy: &RuntimeCopy, machines_runtime: RuntimeVersion) -> bool {
    copy.may_be_the_probed_copy && (copy.version.least..=copy.version.most).contains(&machines_runtime.least)
}

fn find_problems(check: &BuildCheck, device: &Subject<'_>) -> Vec<Problem> {
    let mut problems = check.problems();
    if fails(&problems)
        && let Some(better_reason) = possible_patch(check, device).or_else(|| harmful_override(check, device))
    {
        problems = vec![better_reason];
    }
    if passes(&problems) {
        let caveats = [other_gpus::judge(check, device), older_major(check), note_on_spirv(check)];
        problems.extend(caveats.into_iter().flatten());
    }
    problems
}

/// Blames `HSA_OVERRIDE_GFX_VERSION` for a failure, if the build would run on the chip without it.
///
/// Whether the chip can run the code of the target that it poses as is the same for every build, so `caveats.rs`
/// judges that.
fn harmful_override(check: &BuildCheck, device: &Subject<'_>) -> Option<Problem> {
    let posed = &check.target?.processor;
    let chip = device.device?.text("hardware_target").filter(|chip| chip != posed)?;
    if fails(&BuildCheck { target: Some(&TargetId::in_any_mode(chip)), ..*check }.problems()) {
        return None;
    }
    let (name, variable) = (check.name, overrides::VARIABLE);
    Some(Problem::diagnosed(
        causes::GFX_OVERRIDE,
        format!(
            "{name} cannot run: {variable} makes this {chip} pose as a {posed}, which it has no code for"
        ),
        Fix::unset_variable(variable).then(format!("The build has code for {chip}.")),
    ))
}

/// Replaces a failure with an unknown, if the runtime may be a distribution's patched one that would run the build.
fn possible_patch(check: &BuildCheck, device: &Subject<'_>) -> Option<Problem> {
    let patch = Patch::suspected(device.host, device.platform?).filter(|_| check.runtime_copy.is_none())?;
    if fails(&BuildCheck { patch: Some(patch), ..*check }.problems()) {
        return None;
    }
    let message = format!(
        "cannot tell whether {} runs: it has code only for a related chip, which this system's own package of HIP \
         loads and AMD's does not",
        check.name
    );
    let fix = "`gpugate snapshot` on that machine records which of the two it has.";
    Some(Problem::new(Impact::Unknown, message).with_fix(fix))
}

/// Reports as unknown a build that links an older major version than the machine's newest. The machine may have both,
/// though few do.
fn older_major(check: &BuildCheck) -> Option<Problem> {
    if check.runtime_copy.is_some() || check.summary.layout.loaded_together {
        return None;
    }
    let major = check.linked_major().filter(|major| *major < check.runtime.least_major())?;
    let message = format!(
        "{} is built for HIP {major}, and {}: it loads only if that older runtime is there too",
        check.name,
        check.describe_runtime()
    );
    let fix = other_major_fix(major).then("--program and --python look for the library.");
    Some(Problem::new(Impact::Unknown, message).with_cause(causes::HIP_VERSION_MISMATCH).with_fix(fix))
}

fn note_on_spirv(check: &BuildCheck) -> Option<Problem> {
    check.loaded_modules().any(|loaded| loaded.code.target == Target::Spirv).then(|| {
        let message = format!("{} runs through SPIR-V, which the runtime compiles as it loads", check.name);
        Problem::new(Impact::Note, message)
    })
}
