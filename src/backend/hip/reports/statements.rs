//! Finds what a report says of a HIP program's environment, and judges a ROCm build of PyTorch on a device.

use super::explain::no_code_fix;
use super::{settings, signs};
use crate::backend::hip::switches::OLLAMA_IGPU;
use crate::backend::hip::target::TargetId;
use crate::backend::hip::{causes, overrides};
use crate::data::builds::targets_of_release;
use crate::model::{Problem, ReportedPackage, Subject, Value, Version, cause};
use crate::paste::Statement;
use crate::paste::programs::ollama;

/// From this release AMD's rocBLAS has no files for [`GCN_TARGETS`], though PyTorch's wheels still list them
/// (ROCm/legacy-rocm-build#4625, pytorch/pytorch#179865).
const ROCBLAS_DROPS_GCN: (u64, u64) = (6, 4);
/// The targets of the Vega GPUs, the last of the GCN architecture.
const GCN_TARGETS: [&str; 2] = ["gfx900", "gfx906"];

/// Finds the settings of HIP's variables, and the line in which rocminfo says that it runs under WSL.
pub(super) fn find(text: &str) -> Vec<(usize, Statement)> {
    if !signs::names_amd(text) {
        return Vec::new();
    }
    let mut found = settings::find(text);
    for (at, value) in ollama::igpu_settings(text) {
        found.push((at, Statement::Variable(OLLAMA_IGPU.variable, value)));
    }
    for (at, _) in text.match_indices("WSL environment detected.") {
        found.push((at, Statement::Host("os", Value::text("linux"))));
        found.push((at, Statement::Host("wsl", Value::Bool(true))));
    }
    found
}

/// Returns the releases of PyTorch and of ROCm, if the package is a wheel that the PyTorch project built. AMD's
/// builds have other targets. Their version has more text after the release of ROCm, or names ROCm 7.9 or later.
fn wheel_releases(package: &ReportedPackage) -> Option<[(u64, u64); 2]> {
    let (torch, rocm) =
        package.version.as_deref().filter(|_| package.name == "torch")?.split_once("+rocm")?;
    let rocm = Version::parse(rocm)?.major_minor();
    (rocm < (7, 9)).then_some([Version::parse(torch)?.major_minor(), rocm])
}

/// Lists the targets of a wheel. For a ROCm that the table lacks, as a nightly build may have, they are those of all the
/// release's wheels.
fn targets_of_wheel(torch: (u64, u64), (major, minor): (u64, u64)) -> Option<Vec<&'static str>> {
    let rocm = format!("{major}.{minor}");
    let own = targets_of_release("torch", torch, "rocm", |toolkit| toolkit == rocm);
    let targets = if own.is_empty() { targets_of_release("torch", torch, "rocm", |_| true) } else { own };
    (!targets.is_empty()).then_some(targets)
}

/// Says why a wheel of PyTorch cannot run on a device: it has no code for the target, or its rocBLAS has no files.
pub(super) fn obstacle(package: &ReportedPackage, subject: &Subject<'_>) -> Option<Problem> {
    let (target, [torch, rocm]) = (TargetId::of_device(subject.device?)?, wheel_releases(package)?);
    let chip = target.processor.as_str();
    let rocblas_lacks = |chip: &str| rocm >= ROCBLAS_DROPS_GCN && GCN_TARGETS.contains(&chip);
    if rocblas_lacks(chip) {
        let message = format!("the rocBLAS in {} has no files for {chip}", package.title());
        return Some(Problem::diagnosed(
            causes::ROCBLAS_TARGET_MISSING,
            message,
            "Use a wheel for ROCm 6.3 or earlier.",
        ));
    }
    let targets = targets_of_wheel(torch, rocm)?;
    let has_code_for = |chip: &str| targets.contains(&chip);
    let would_run =
        |other: &str| overrides::may_suggest(subject) && has_code_for(other) && !rocblas_lacks(other);
    let message = format!("{} has no code for {chip}", package.title());
    (!has_code_for(chip))
        .then(|| Problem::diagnosed(cause::NO_KERNEL_IMAGE, message, no_code_fix(&target, would_run)))
}
