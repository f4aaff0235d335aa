//! What a report says of the program and its environment: a ROCm build of PyTorch, variables, and WSL.

use super::explain::no_code_hint;
use super::{settings, signs};
use crate::backend::hip::facts::KEY;
use crate::model::{Cause, ReportedPackage, Subject, Value, Version, cause};
use crate::paste::Statement;

/// The last release of each group of PyTorch's own wheels, and every target that one of them has. A GPU that
/// is listed may still lack code, but one that is not has none.
const TORCH_WHEELS: &[((u64, u64), &str)] = &[
    ((2, 5), "gfx803 gfx900 gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx1030 gfx1100 gfx1101"),
    ((2, 7), "gfx900 gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1102 gfx1200 gfx1201"),
    (
        (2, 9),
        "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201",
    ),
];

pub(super) fn find(text: &str) -> Vec<(usize, Statement)> {
    if !signs::names_amd(text) {
        return Vec::new();
    }
    let mut found = settings::find(text);
    for line in regex!(r"ROCM used to build PyTorch ?: ([0-9]{1,2}\.[0-9]+)[. \n]|WSL environment detected\.")
        .captures_iter(text)
    {
        let at = line.get_match().start();
        match line.get(1) {
            Some(release) => {
                let (build, backend) = (Some(format!("ROCm {}", release.as_str())), Some(KEY.to_owned()));
                found.push((
                    at,
                    Statement::Package(ReportedPackage {
                        build,
                        backend,
                        ..ReportedPackage::named("torch", None)
                    }),
                ));
            }
            None => found.extend(
                [("os", Value::text("linux")), ("wsl", Value::Bool(true))]
                    .map(|(key, value)| (at, Statement::Host(key, value))),
            ),
        }
    }
    found
}

/// AMD's own builds have more after the release of ROCm, or a release from 7.9 on, and other targets.
fn wheel_targets(package: &ReportedPackage) -> Option<&'static str> {
    let (release, rocm) =
        package.version.as_deref().filter(|_| package.name == "torch")?.split_once("+rocm")?;
    let release = Version::parse(release)?.major_minor();
    Version::parse(rocm).filter(|rocm| rocm.major_minor() < (7, 9))?;
    TORCH_WHEELS.iter().find(|(last, _)| release <= *last).map(|(_, targets)| *targets)
}

pub(super) fn obstacle(package: &ReportedPackage, subject: &Subject<'_>) -> Option<Cause> {
    let (device, targets) = (subject.device?, wheel_targets(package)?);
    let has_code_for = |target: &str| targets.split(' ').any(|own| own == target);
    let target = device.text("target").filter(|target| !has_code_for(target))?;
    let message = format!("{} has no code for {target}", package.title());
    Some(Cause::new(cause::NO_KERNEL_IMAGE, message, no_code_hint(target, has_code_for)))
}
