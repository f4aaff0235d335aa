//! What a report says of the program and its environment: a ROCm build of PyTorch, variables, and WSL.

use std::collections::BTreeMap;

use super::explain::no_code_hint;
use super::signs;
use crate::backend::hip::facts::KEY;
use crate::backend::hip::launch::{FALLBACK as CUDA, FIRST_FILTER as ROCR, VARIABLE as HIP};
use crate::backend::hip::overrides::VARIABLE as OVERRIDE;
use crate::model::{Cause, ReportedPackage, Subject, Value, Version, cause};
use crate::paste::Statement;
use crate::text::last_bytes;

/// The last release of each group of PyTorch's own wheels, and every target that one of them has. A GPU that
/// is listed may still lack code, but one that is not has none.
const TORCH_WHEELS: &[((u64, u64), &str)] = &[
    ((2, 5), "gfx803 gfx900 gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx1030 gfx1100 gfx1101"),
    (
        (2, 9),
        "gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201",
    ),
];

pub(super) fn find(text: &str) -> Vec<(usize, Statement)> {
    if !signs::names_amd(text) {
        return Vec::new();
    }
    let mut found = variables(text);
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

/// Where a shell, a service or a container sets one, and as Ollama and vLLM list them. Ollama lists those
/// that are not set too, as `NAME:`.
fn variables(text: &str) -> Vec<(usize, Statement)> {
    const LONGEST_WORD: usize = 40;
    let mut found: Vec<(usize, &'static str, &str)> = Vec::new();
    if !text.contains("_VISIBLE_DEVICES") && !text.contains(OVERRIDE) {
        return Vec::new();
    }
    let settings = regex!(concat!(
        r"(?<name>(?:ROCR|HIP|CUDA)_VISIBLE_DEVICES|HSA_OVERRIDE_GFX_VERSION)",
        r#"(?:[=:]["']?(?<value>(?:-?[0-9]|GPU-|gfx)[0-9A-Za-z,.-]*)[ \n"';\]]|(?<empty>=(?:""|'')?[ \n]))?"#,
    ));
    let mut last_unset = BTreeMap::new();
    let uses_hip = signs::uses_hip(text);
    for setting in settings.captures_iter(text) {
        let name = setting.name("name").expect("it is not optional");
        let own = [OVERRIDE, ROCR, HIP, CUDA].into_iter().find(|own| *own == name.as_str()).unwrap_or(CUDA);
        let before = last_bytes(&text[..name.start()], LONGEST_WORD).strip_suffix(' ').unwrap_or_default();
        let word = before.rsplit([' ', '\n']).next().unwrap_or_default();
        if word == "unset" {
            last_unset.insert(own, name.start());
        }
        // A sentence may suggest a setting, or tell of one that was tried.
        let is_prose = word.len() > 1
            && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !["export", "set", "env", "ENV", "sudo", "with", "under"].contains(&word);
        let value = setting
            .name("value")
            .map(|value| value.as_str().trim_end_matches(['.', ',']))
            .or(setting.name("empty").map(|_| ""));
        if let Some(value) =
            value.filter(|_| !is_prose && (own != CUDA || uses_hip) && !is_ollamas_own(&text[..name.start()]))
        {
            found.push((name.start(), own, value));
        }
    }
    found.retain(|(at, name, _)| last_unset.get(name) < Some(at));
    found.into_iter().map(|(at, name, value)| (at, Statement::Variable(name, value.to_owned()))).collect()
}

/// Ollama sets the variables for its runners, and logs that.
fn is_ollamas_own(before: &str) -> bool {
    const REACH: usize = 2000;
    let entry = last_bytes(before, REACH).rsplit('\n').next().and_then(|line| line.rsplit_once("msg="));
    entry.is_some_and(|(_, entry)| entry.starts_with("subprocess") || entry.contains("extra_envs="))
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
