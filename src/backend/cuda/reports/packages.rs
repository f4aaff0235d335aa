//! Judges whether the CUDA build of a package that a report names can run on the machine, and finds the variable
//! that hides devices from it.

use crate::backend::cuda::capability::{self, dotted};
use crate::backend::cuda::code::CudaCode;
use crate::backend::gpu_code::GpuCode;
use crate::data::builds::targets_of_release;
use crate::model::{Fix, Problem, ReportedPackage, Step, Subject, Version, cause};
use crate::paste::Statement;

/// Finds the values of `CUDA_VISIBLE_DEVICES`, as Ollama and XLA log it and as vLLM lists it. Ollama also lists
/// it, empty, when it is not set.
pub(super) fn visible_devices_settings(text: &str) -> Vec<(usize, Statement)> {
    let lines = regex!(concat!(
        r#"(?m)(?:map\[CUDA_VISIBLE_DEVICES:|visible devices" CUDA_VISIBLE_DEVICES=)([0-9A-Za-z,-]{1,400})[ \n]"#,
        r#"|env: CUDA_VISIBLE_DEVICES="([0-9A-Za-z,-]{0,400})"|^CUDA_VISIBLE_DEVICES=([0-9A-Za-z,-]{0,400})\n"#,
    ));
    let settings = lines.captures_iter(text).map(|found| {
        let (_, [value]) = found.extract();
        (found.get_match().start(), Statement::Variable("CUDA_VISIBLE_DEVICES", value.to_owned()))
    });
    settings.collect()
}

/// Looks up the targets of a published wheel by its version, such as `2.9.0+cu128`.
fn wheel_targets(package: &ReportedPackage) -> Option<Vec<&'static str>> {
    let (release, digits) = package.version.as_deref()?.split_once("+cu")?;
    let is_meant = |toolkit: &str| toolkit.replace('.', "") == digits;
    Some(targets_of_release(&package.name, Version::parse(release)?.major_minor(), "cuda", is_meant))
}

/// Says why `package` cannot run on a device, or on any device of a platform. The message is a clause.
pub(super) fn obstacle(package: &ReportedPackage, subject: &Subject<'_>) -> Option<Problem> {
    let capability = subject.device.and_then(|device| device.version("compute_capability"));
    let gpu = subject.device.and_then(|device| device.text("name")).unwrap_or("this machine");
    let mut targets: Vec<&str> = package.targets.iter().map(String::as_str).collect();
    // Wheels for Jetson boards carry the same labels, and have other targets.
    if targets.is_empty() && capability.and_then(capability::find).is_some_and(|row| !row.tegra) {
        targets.extend(wheel_targets(package).unwrap_or_default());
    }
    // Where the targets are not known, the build is taken to have this GPU's if its toolkit can build for it,
    // and only the driver is judged.
    let assumed_target =
        capability.map_or("sm_80".to_owned(), |version| format!("sm_{}{}", version.part(0), version.part(1)));
    if targets.is_empty() {
        if let Some(cause) = capability.and_then(|capability| dropped_by_toolkit(package, capability, gpu)) {
            return Some(cause);
        }
        targets.push(&assumed_target);
    }
    let judgement = CudaCode.described(&targets, package.toolkit.as_deref()).judge(&package.title(), subject);
    judgement.problems.into_iter().find_map(|problem| {
        let kind = problem.cause.filter(|_| problem.is_failure())?;
        let place = subject.device.map(|_| format!("on {gpu}, ")).unwrap_or_default();
        Some(Problem::diagnosed(kind, place + &problem.message, problem.fix_or_usual()?))
    })
}

/// Gives a cause if the toolkit that built `package` can no longer build for the `capability` of `gpu`.
fn dropped_by_toolkit(package: &ReportedPackage, capability: &Version, gpu: &str) -> Option<Problem> {
    let last = capability::find(capability)?.last_toolkit?;
    let toolkit =
        Version::parse(package.toolkit.as_deref()?).filter(|toolkit| toolkit.major_minor() > last)?;
    let message = format!(
        "{} cannot run on {gpu}: CUDA {toolkit}, which it is built with, has dropped compute capability {capability}",
        package.title()
    );
    let older_build = Step::UseOlderBuild(format!("a build made with CUDA {} or earlier", dotted(last)));
    Some(Problem::diagnosed(cause::NO_KERNEL_IMAGE, message, Fix::no_driver_helps().then(older_build)))
}
