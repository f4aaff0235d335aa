//! The GPU packages that a report lists, and whether their builds suit the machine.

use regex::{Captures, Regex};

use crate::backend::cuda::capability::{self, Pair, dotted};
use crate::backend::cuda::code::CudaCode;
use crate::backend::cuda::facts::KEY;
use crate::backend::gpu_code::GpuCode;
use crate::model::{Cause, Fix, ReportedPackage, Step, Subject, Version, cause};
use crate::paste::Statement;

/// The targets of PyTorch's own wheels: the label after `+`, and the first and last release. They are
/// from its `RELEASE.md` and the warnings that the wheels print, with those for Arm and Windows added.
#[rustfmt::skip]
const TORCH_WHEELS: &[(&str, Pair, Pair, &str)] = &[
    ("cu118", (2, 0), (2, 7), "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"),
    ("cu121", (2, 1), (2, 5), "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"),
    ("cu124", (2, 4), (2, 6), "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"),
    ("cu126", (2, 6), (2, 14), "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"),
    ("cu128", (2, 8), (2, 10), "sm_70 sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"),
    ("cu128", (2, 11), (2, 11), "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"),
];

pub(super) fn statements(text: &str) -> Vec<(usize, Statement)> {
    let packages = torch_builds(text).chain(torch_targets(text)).chain(cupy_builds(text)).chain(listed(text));
    packages.map(|(at, package)| (at, Statement::Package(package))).chain(variables(text)).collect()
}

fn start(found: &Captures<'_>) -> usize {
    found.get_match().start()
}

fn for_cuda(package: ReportedPackage, toolkit: &str) -> ReportedPackage {
    let (build, toolkit) = (Some(format!("CUDA {toolkit}")), Some(toolkit.to_owned()));
    ReportedPackage { build, toolkit, backend: Some(KEY.to_owned()), ..package }
}

/// CUDA's own form of a version: 12080 is 12.8.
pub(super) fn packed_version(digits: &str) -> Option<Version> {
    let number: u64 = digits.parse().ok().filter(|number| (1000..100_000).contains(number))?;
    Some(Version::new(&[number / 1000, number % 1000 / 10]))
}

fn torch_builds(text: &str) -> impl Iterator<Item = (usize, ReportedPackage)> {
    let lines = regex!(
        r"CUDA used to build PyTorch ?: (?:([0-9]{1,2}\.[0-9])[0-9A-Za-z.-]{0,40}|None|Could not collect)[ \n]"
    );
    lines.captures_iter(text).filter_map(|found| {
        let torch = ReportedPackage::named("torch", None);
        let is_for_another_api = || {
            regex!(r"^[^\n]{0,60}\n?[^\n]{0,60}PyTorch ?: [0-9]").is_match(&text[found.get_match().end()..])
        };
        let package = match found.get(1) {
            Some(toolkit) => for_cuda(torch, toolkit.as_str()),
            None if is_for_another_api() => return None,
            None => ReportedPackage { build: Some("CPU".to_owned()), ..torch },
        };
        Some((start(&found), package))
    })
}

/// The two warnings that list `torch.cuda.get_arch_list()`. A list that may be cut does not match.
pub(super) fn target_lists() -> &'static Regex {
    regex!(concat!(
        r"install supports CUDA capabilities((?:[ \n](?:sm|compute)_[0-9]{2,3}[af]?){1,40})\.[ \n]",
        r"|hardware CCs it supports:((?:[ \n]- [0-9]{1,2}\.[0-9] which supports hardware CC [0-9<>=.,]+(?: except \{[0-9., ]+\})?){1,40})[ \n](?:Please|Your|No published)",
    ))
}

fn torch_targets(text: &str) -> impl Iterator<Item = (usize, ReportedPackage)> {
    target_lists().captures_iter(text).map(|found| {
        let (_, [list]) = found.extract();
        let mut targets: Vec<String> = Vec::new();
        for entry in regex!(r"(?:sm|compute)_[0-9af]+|- ([0-9]+)\.([0-9]) ").captures_iter(list) {
            let number = entry.get(1).map(|major| format!("{}{}", major.as_str(), &entry[2]));
            // The newer warning leaves the form out. A capability that comes again is its PTX.
            let form =
                |number: &String| if targets.contains(&format!("sm_{number}")) { "compute" } else { "sm" };
            targets.push(number.map_or(entry[0].to_owned(), |number| format!("{}_{number}", form(&number))));
        }
        // The old wheels with `compute_37` fail on later GPUs all the same, so only PTX of the newest counts.
        let number = |target: &str| target.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok();
        let newest = targets.iter().map(|target| number(target)).max().flatten();
        targets.retain(|target| target.starts_with("sm_") || number(target) == newest);
        let torch = ReportedPackage::named("torch", None);
        (start(&found), ReportedPackage { targets, backend: Some(KEY.to_owned()), ..torch })
    })
}

fn cupy_builds(text: &str) -> impl Iterator<Item = (usize, ReportedPackage)> {
    // Under ROCm the figure is HIP's, which is longer.
    regex!(r"CUDA Build Version ?: ([0-9]{4,5})[ \n]").captures_iter(text).filter_map(|found| {
        let toolkit = packed_version(&found[1]).filter(|toolkit| toolkit.part(0) >= 8)?;
        Some((start(&found), for_cuda(ReportedPackage::named("cupy", None), toolkit.as_str())))
    })
}

/// The lines that give a version: a tool's own, and collect_env's for pip and conda.
fn listed(text: &str) -> impl Iterator<Item = (usize, ReportedPackage)> {
    let lines = regex!(concat!(
        r"(?:(PyTorch|vLLM|CuPy|Numba) [Vv]ersion ?: |(jax|jaxlib): |Your installed (torch)==",
        r"|\[(?:pip3?|conda|uv)\] (torch(?:vision|audio)?|triton|xformers|vllm|flash[-_]attn|flashinfer-python|bitsandbytes",
        r"|onnxruntime-gpu|cupy-cuda[0-9]+x|nvidia-(?:cudnn|nccl|cuda-runtime)(?:-cu[0-9]+)?)(?:==| )",
        r"|(Listening) on [^ \n]{1,100} \(version |(hashcat) \(v)",
        r"([0-9]+\.[0-9][0-9A-Za-z.+-]{0,60})[ \n)]",
    ));
    lines.captures_iter(text).map(|found| {
        let (_, [name, version]) = found.extract();
        let name = match name {
            "PyTorch" => "torch".to_owned(),
            "Listening" => "ollama".to_owned(),
            name => name.to_ascii_lowercase(),
        };
        (start(&found), ReportedPackage::named(&name, Some(version)))
    })
}

/// As Ollama and XLA log it, and as vLLM lists it. Ollama also lists it, empty, when it is not set.
fn variables(text: &str) -> impl Iterator<Item = (usize, Statement)> {
    let lines = regex!(concat!(
        r#"(?m)(?:map\[CUDA_VISIBLE_DEVICES:|visible devices" CUDA_VISIBLE_DEVICES=)([0-9A-Za-z,-]{1,400})[ \n]"#,
        r#"|env: CUDA_VISIBLE_DEVICES="([0-9A-Za-z,-]{0,400})"|^CUDA_VISIBLE_DEVICES=([0-9A-Za-z,-]{0,400})\n"#,
    ));
    lines.captures_iter(text).map(|found| {
        let (_, [value]) = found.extract();
        (start(&found), Statement::Variable("CUDA_VISIBLE_DEVICES", value.to_owned()))
    })
}

fn wheel_targets(package: &ReportedPackage) -> Option<&'static str> {
    let (release, label) = package.version.as_deref().filter(|_| package.name == "torch")?.split_once('+')?;
    let release = Version::parse(release)?.major_minor();
    let wheel = TORCH_WHEELS
        .iter()
        .find(|(own, first, last, _)| *own == label && (*first..=*last).contains(&release));
    wheel.map(|(.., targets)| *targets)
}

pub(super) fn obstacle(package: &ReportedPackage, subject: &Subject<'_>) -> Option<Cause> {
    let (title, toolkit) = (package.title(), package.toolkit.as_deref());
    let device = subject.device.and_then(|device| device.version("compute_capability"));
    let gpu = subject.device.and_then(|device| device.text("name")).unwrap_or("this machine");
    let row = device.and_then(capability::find);
    let mut targets: Vec<&str> = package.targets.iter().map(String::as_str).collect();
    // Wheels for Jetson boards carry the same labels.
    if targets.is_empty() && row.is_some_and(|row| !row.tegra) {
        targets.extend(wheel_targets(package).into_iter().flat_map(|wheel| wheel.split(' ')));
    }
    let last = row.and_then(|row| row.last_toolkit).filter(|_| targets.is_empty());
    if let Some(((last, device), toolkit)) = last.zip(device).zip(toolkit.and_then(Version::parse))
        && toolkit.major_minor() > last
    {
        return Some(Cause::new(
            cause::NO_KERNEL_IMAGE,
            format!(
                "{title} cannot run on {gpu}: CUDA {toolkit}, which it is built with, has dropped compute capability {device}"
            ),
            Fix::no_driver_helps()
                .then(Step::UseOlderBuild(format!("a build made with CUDA {} or earlier", dotted(last)))),
        ));
    }
    // Where the targets are not known, the build is taken to have this GPU's, and only the driver is judged.
    let own = device.map_or("sm_80".to_owned(), |device| format!("sm_{}{}", device.part(0), device.part(1)));
    if targets.is_empty() {
        targets.push(&own);
    }
    CudaCode.described(&targets, toolkit).judge(&title, subject).problems.into_iter().find_map(|remark| {
        let kind = remark.cause.filter(|_| remark.is_failure())?;
        let on = subject.device.map(|_| format!("on {gpu}, ")).unwrap_or_default();
        Some(Cause::new(kind, on + &remark.message, remark.fix_or_usual()?))
    })
}
