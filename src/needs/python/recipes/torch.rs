//! PyTorch: its CUDA, ROCm, XPU and CPU builds.

use std::sync::LazyLock;

use regex::Regex;

use super::recipe::{ROCM, Recipe, XPU, cuda};
use super::{nvidia, rocm};
use crate::backend;
use crate::loader::Load;
use crate::model::{Problem, Version, cause};
use crate::needs::OtherBuilds;
use crate::needs::python::files;
use crate::needs::python::import::{Api, Import, Purpose, Step};
use crate::needs::python::remedy::Remedy;
use crate::needs::python::source::assigned;

pub(in crate::needs::python) const RECIPE: Recipe = Recipe {
    name: "torch",
    module: "torch",
    distributions: &["torch"],
    parts: &["pytorch"],
    import,
    operation: "import torch
x = torch.ones(1, 1, 8, 8, device='xpu' if getattr(torch.version, 'xpu', None) else 'cuda')
torch.backends.cudnn.version()
assert torch.nn.functional.conv2d(x @ x, x).item() == 512",
    ..Recipe::PLAIN
};

/// For each CUDA, the last release whose default wheel for x86-64 Linux has it, and its targets.
const BUILDS: [(&str, &str, &str); 3] = [
    ("2.16.0", "13.2", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"),
    ("2.10.0", "12.8", "sm_70 sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"),
    ("2.7.1", "12.6", "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"),
];

/// Composable Kernel's and FBGEMM's kernels are only for the GPUs of data centres, and no first operation calls
/// these libraries.
const SPARE_IN_ROCM: [&str; 9] = [
    "ck::*",
    "ck_tile::*",
    "*fbgemm*",
    "libmagma*",
    "librccl*",
    "librocfft*",
    "librocsolver*",
    "librocsparse*",
    "libtorch_rocshmem*",
];

fn is_for_rocm(import: &Import<'_>) -> bool {
    import.api().is_some_and(|api| api.key == ROCM.key)
}

fn import(import: &mut Import<'_>) -> Step {
    let versions = import.source("torch/version.py")?;
    let version = |name| assigned(&versions, name).map(str::to_owned);
    import.purpose = match (version("hip"), version("cuda"), version("xpu")) {
        (Some(version), ..) => Purpose::Gpu(Api { version: Some(version), ..ROCM }),
        (_, Some(version), _) => Purpose::Gpu(cuda(&version)),
        (.., Some(_)) => Purpose::Gpu(XPU),
        _ if !versions.contains("cuda") => {
            return Err(import.unknown("does not say in version.py which build it is"));
        }
        _ => {
            let hint = install(import, BUILDS[0]) + " For an AMD GPU, install PyTorch's ROCm build instead.";
            Purpose::Cpu("is a CPU-only build".to_owned(), hint)
        }
    };
    import.needs_modules(&[("typing_extensions", "typing-extensions")])?;
    if let Err(finding) = import.fits_numpy_2(&[2, 3]) {
        import.doubt(
            *finding,
            "a program fails when it turns a tensor into an array, or an array into a tensor",
        );
    }
    // Faster forms of a few operators, each compiled for one generation.
    import.optional.push("*cutedsl*".to_owned());
    if is_for_rocm(import) {
        import.optional.extend(SPARE_IN_ROCM.map(str::to_owned));
    }
    import.process()?;
    let source = import.source("torch/__init__.py")?;
    if source.contains("_rocm_init") && import.site.join("torch/_rocm_init.py").exists() {
        let init = import.source("torch/_rocm_init.py")?;
        rocm::preload_sdk(import, &init)?;
    }
    if source.contains("global_deps") {
        global_dependencies(import, &source)?;
    }
    import.module("torch/_C")?;

    let is_checked = import.installation.variable("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK") != Some("1");
    match (nvidia::cudnn(import)?, built_cudnn(import)) {
        (Some(file), Some(built)) if is_checked => nvidia::demand_cudnn(import, file, &built),
        _ => Ok(()),
    }
}

/// `_load_global_deps`. Which wheels it preloads, and when, changes with most releases, so that is
/// read from its source.
fn global_dependencies(import: &mut Import<'_>, source: &str) -> Step {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u)(_deps\()?["'](\w+)["'][:,] ["'](lib[\w-]+\.so\.)\*\[0-9\]["'](, required=False)?"#,
        )
        .expect("it is a constant")
    });
    let (mut calls, mut listed) = (Vec::new(), Vec::new());
    for pair in PAIR.captures_iter(source).filter(|pair| pair.get(4).is_none()) {
        let [folder, name] = [2, 3].map(|at| pair.get(at).map_or("", |own| own.as_str()));
        if pair.get(1).is_some() { &mut calls } else { &mut listed }.push((folder, name));
    }
    let load = Load { global: true, ..Load::new(import.file("torch/lib/libtorch_global_deps.so")?) };
    match import.attempt(&load)? {
        Ok(_) if import.loaded("libcudart.so").is_some() => {
            let is_lenient = source.contains("_preload_cuda_deps(required=False)");
            let preloads_all = is_lenient || source.contains("_preload_cuda_deps()");
            preload(import, if preloads_all { &listed } else { &calls }, is_lenient).map(drop)
        }
        Ok(_) => Ok(()),
        Err(_) if preload(import, &listed, false)? => import.open(&load).map(drop),
        Err(problem) => Err(import.explain(&problem)),
    }
}

/// Takes the first match along the module path, of whichever CUDA. False if it raises on the way.
fn preload(import: &mut Import<'_>, libraries: &[(&str, &str)], may_lack: bool) -> Step<bool> {
    let shared = format!("nvidia/cu{}", nvidia::major(import).unwrap_or_default());
    for (folder, start) in libraries {
        let places = [format!("nvidia/{folder}"), shared.clone(), (*folder).to_owned()];
        let sites = import.installation.path.folders.iter();
        let found = sites.flat_map(|site| places.iter().map(move |own| site.join(own).join("lib"))).find_map(
            |folder| {
                let is_match =
                    |name: &String| name.starts_with(start) && name.ends_with(|c: char| c.is_ascii_digit());
                files::names_in(&folder).into_iter().find(is_match).map(|name| folder.join(name))
            },
        );
        if !found.map_or(Ok(may_lack), |path| import.preload(&path))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn built_cudnn(import: &Import<'_>) -> Option<Version> {
    let header = import.site.join("torch/include/caffe2/core/macros.h");
    let header = files::text(&header, files::SOURCE_BYTES).unwrap_or_default();
    let stated = header
        .split_once("{\"CUDNN_VERSION\", \"")
        .and_then(|(_, rest)| Version::parse(rest.split('"').next()?));
    stated.or_else(|| nvidia::stated_floor(&import.distribution, "nvidia-cudnn"))
}

fn install(import: &Import<'_>, (release, toolkit, _): (&str, &str, &str)) -> String {
    let installation = import.installation;
    let major = toolkit.split('.').next().unwrap_or_default();
    let by_conda = installation.conda_install(&[], &["pytorch-gpu", &format!("cuda-version={major}")]);
    let pinned = format!("torch=={release}");
    // These two are built for one torch.
    let along =
        ["torchvision", "torchaudio"].into_iter().filter(|name| installation.distribution(name).is_some());
    let wanted: Vec<&str> = [pinned.as_str()].into_iter().chain(along).collect();
    match by_conda.filter(|_| import.distribution.is_from_conda()) {
        Some(remedy) => remedy.hint(),
        None if has_default_wheels(import) => {
            match installation.install_with(&["--force-reinstall"], &wanted) {
                Remedy::Command(command) => format!("Run {command}, which is the build for CUDA {toolkit}."),
                Remedy::Advice(advice) => format!("{advice} It has to be built for CUDA {toolkit}."),
            }
        }
        None => format!("Install PyTorch's cu{} build for this system.", toolkit.replace('.', "")),
    }
}

fn has_default_wheels(import: &Import<'_>) -> bool {
    let environment = &import.installation.environment;
    environment.architecture == "x86_64" && environment.windows.is_none()
}

/// The builds to suggest where this one does not suit the GPU or the driver.
pub(in crate::needs::python) fn other_builds(import: &Import<'_>) -> Option<OtherBuilds> {
    let backend = backend::find("cuda")?;
    let choice = |build: (&str, &str, &str)| {
        let targets = Vec::from_iter(build.2.split(' '));
        Some((backend.code?.described(&targets, Some(build.1)), install(import, build).into()))
    };
    // What a ROCm build lacks on an AMD GPU has a fix of its own.
    let checks: &[&str] = if is_for_rocm(import) { &["device"] } else { &["build", "runtime", "device"] };
    let rules = checks.iter().map(|check| import.rule(check)).collect();
    Some(OtherBuilds { rules, backend, choices: BUILDS.into_iter().map(choice).collect::<Option<_>>()? })
}

/// For a load that fails by itself. It is only a warning if importing torch first makes it succeed.
pub(super) fn aid(other: &mut Import<'_>, load: &Load) -> Step {
    let Err(unaided) = nvidia::open_without_wheels(other, load) else { return Ok(()) };
    let Some((package, site)) = RECIPE.find(other.installation) else { return Err(unaided) };
    let mut torch =
        Import::new(other.installation, RECIPE.name, package, site, Some(other.process()?.clone()));
    if import(&mut torch).is_err() || torch.clone().attempt(load)?.is_err() {
        return Err(unaided);
    }
    other.after(&torch);
    other.open(load)?;
    let message = format!("{}; it works only if the program imports torch first", unaided.message);
    other.warn(Problem { message, ..*unaided });
    Ok(())
}

/// Puts an extension into the process that has imported torch, with torch's API as its own for now.
pub(in crate::needs::python) fn precede(extension: &mut Import<'_>, torch: Option<&Import<'_>>) -> Step {
    let Some(torch) = torch else {
        let message = format!("{} is built on torch, which is not installed", extension.title());
        let finding = extension.mismatch(message, &extension.installation.install(&["torch"]));
        return Err(Box::new(finding.with_cause(cause::PACKAGE_MISSING)));
    };
    if torch.loaded("_C.").is_none() {
        let finding = extension.unknown("cannot be judged until torch itself loads");
        return Err(Box::new(Problem { fix: None, ..*finding }));
    }
    extension.after(torch);
    extension.purpose = torch.api().cloned().map_or(Purpose::Unstated, Purpose::Gpu);
    Ok(())
}
