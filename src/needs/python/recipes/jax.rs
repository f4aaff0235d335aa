//! JAX: jaxlib alone is for CPUs, and a plugin adds the GPU.

use std::path::{Path, PathBuf};

use super::jax_platforms::{self, DEFAULT, LIST, Obstacle};
use super::nvidia;
use super::recipe::{Recipe, cuda};
use super::rocm;
use crate::loader::{FileId, Load};
use crate::model::{Impact, Problem, Version};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::installation::Installation;
use crate::needs::python::remedy::Remedy;
use crate::needs::python::source::assigned;

pub(super) const RECIPE: Recipe = Recipe {
    name: "jax",
    module: "jax",
    distributions: &["jax"],
    parts: &["jaxlib", "jax-cuda*", "jax-rocm*"],
    import,
    // By default JAX takes most of the GPU's memory at once.
    operation: "import os
os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'
import jax
x = jax.device_put(jax.numpy.ones((8, 8)), jax.devices('gpu')[0])
assert float((x @ x).sum()) == 512
assert round(float(jax.numpy.exp(x).sum())) == 174",
    ..Recipe::PLAIN
};

/// `_load_nvidia_libraries`, in its order. nvJitLink is not among them.
const PRELOADED: [&str; 11] = [
    "cudart",
    "nvrtc",
    "cublas",
    "cublasLt",
    "nccl",
    "cupti",
    "cusparse",
    "cusolver",
    "cufft",
    "nvshmem_host",
    "cudnn",
];
/// `_check_cuda_versions`: each has to load, and some in this release or a later one.
const CHECKED: [(&str, &[u64]); 6] = [
    ("cudart", &[12, 1]),
    ("cudnn", &[]),
    ("cufft", &[]),
    ("cupti", &[]),
    ("cublas", &[12, 1]),
    ("cusparse", &[12, 1]),
];

fn import(import: &mut Import<'_>) -> Step {
    let installation = import.installation;
    let jaxlib = installation.distribution("jaxlib");
    let is_plugin = |own: &&Distribution| own.name.starts_with("jax-cuda") && own.name.ends_with("-plugin");
    let plugins = Vec::from_iter(installation.distributions.iter().filter(is_plugin));
    // The last is for the newest CUDA, whose extension JAX tries first.
    let plugin = plugins.last().copied();
    let major = plugin.and_then(|own| Version::find_in(&own.name)).map_or(13, |own| own.part(0));
    let wanted = import.distribution.public_release_as(&format!("jax[cuda{major}]"));
    let remedy = installation.install(&[&wanted]);
    if plugin.is_some() {
        import.purpose = Purpose::Gpu(cuda(&major.to_string()));
    }

    let Some(jaxlib) = jaxlib else {
        return import.needs_modules(&[("jaxlib", "jaxlib")]).and(Err(import.absent("jaxlib")));
    };
    let [own, library] = [&import.distribution, jaxlib].map(|package| Version::find_in(&package.version));
    let oldest =
        assigned(&import.source("jax/version.py")?, "_minimum_jaxlib_version").and_then(Version::find_in);
    if library < oldest || (own.is_some() && library > own) {
        return Err(import.mismatch(format!("{} refuses {}", import.title(), jaxlib.title()), &remedy));
    }
    import.needs_modules(&[("numpy", "numpy"), ("ml_dtypes", "ml-dtypes"), ("opt_einsum", "opt-einsum")])?;
    let has_rocm = installation.distributions.iter().any(|package| package.name.starts_with("jax-rocm"));
    let platform = if plugin.is_some() { Some("cuda") } else { has_rocm.then_some("rocm") };
    if let Some(platform) = platform
        && !follows_variables(import, platform)?
    {
        return Ok(());
    }
    let Some(plugin) = plugin else {
        if has_rocm {
            return rocm::unfollowed(import, None);
        } else if jaxlib.site.join("jaxlib/cuda").is_dir() && !jaxlib.recorded("jaxlib/cuda/_").is_empty() {
            return Err(import.unknown("has CUDA in jaxlib itself, which gpugate's recipe does not cover"));
        } else {
            import.purpose =
                Purpose::Cpu("has no GPU plugin, so it is a CPU-only build".to_owned(), remedy.hint());
        }
        return Ok(());
    };
    if Version::find_in(&plugin.version) != library {
        let message = format!(
            "{} is not used with {}: their versions have to be the same",
            plugin.title(),
            jaxlib.title()
        );
        return Err(import.mismatch(message, &remedy));
    }
    if let [other, _] = plugins[..] {
        let message = format!("{} and {} both register the same platform", other.title(), plugin.title());
        import.warn(*import.conflict(message, &installation.replace(&[other], &wanted)));
    }
    import.wheel_for = |import, library| {
        let extra = format!("jax[cuda{}]", nvidia::major(import)?);
        nvidia::wheel_for(import, library).map(|_| import.distribution.public_release_as(&extra))
    };
    load_plugin(import, plugin, major, &remedy)
}

/// Whether JAX's variables leave it on the GPU `platform`. The error is for a platform that it cannot start.
fn follows_variables(import: &mut Import<'_>, platform: &str) -> Step<bool> {
    let installation = import.installation;
    let setting = |variable| format!("{variable}={}", installation.variable(variable).unwrap_or_default());
    let [list, default] = [LIST, DEFAULT].map(|variable| installation.variable(variable));
    match jax_platforms::obstacle(platform, list, default) {
        None => Ok(true),
        Some(Obstacle::Cpu(variable)) => {
            let reason = format!("is kept off the GPU by {}", setting(variable));
            import.purpose = Purpose::Cpu(reason, Remedy::unset(variable).hint());
            Ok(false)
        }
        Some(Obstacle::Lacks(variable, name)) => {
            let demand = format!("has to start the platform \"{name}\", because of {}", setting(variable));
            if may_have_platform(installation, &name) {
                return Err(import.unknown(&format!("{demand}, and gpugate does not know that platform")));
            }
            let message = format!("{} {demand}, and has no plugin for it", import.title());
            Err(import.mismatch(message, &Remedy::unset(variable)))
        }
    }
}

/// Whether an installed plugin is named after the platform, as `libtpu` and `jax-rocm7-plugin` are.
fn may_have_platform(installation: &Installation, platform: &str) -> bool {
    let is_plugin = |name: &str| name.starts_with("libtpu") || name.starts_with("jax-");
    let mut names = installation.distributions.iter().map(|package| package.name.as_str());
    let is_named_after = |name: &str| {
        let mut words = name.trim_start_matches("lib").split(|c: char| !c.is_ascii_alphabetic());
        !platform.is_empty() && words.any(|word| word == platform)
    };
    names.any(|name| is_plugin(name) && is_named_after(name))
}

fn load_plugin(import: &mut Import<'_>, plugin: &Distribution, major: u64, remedy: &Remedy) -> Step {
    let installation = import.installation;
    let folder = format!("jax_plugins/xla_cuda{major}");
    import.roots.push(folder.clone());
    let Some(folder) = installation.find(&folder) else {
        return Err(import.mismatch(
            format!("{} needs jax-cuda{major}-pjrt, which is not installed", plugin.title()),
            remedy,
        ));
    };
    let source = import.source(&folder.join("__init__.py").to_string_lossy())?;
    for library in PRELOADED.into_iter().filter(|_| source.contains("_load_nvidia_libraries")) {
        // It preloads the wheels of both, and of two with one soname the first stays in use.
        for path in [12, 13]
            .map(|own| format!("{}/{}", nvidia::wheel_folder(library, own), nvidia::soname(library, own)))
        {
            installation.find(&path).map_or(Ok(false), |path| import.preload(&path))?;
        }
    }
    if let Some(core) = import.module_file("jaxlib/_jax")? {
        import.open(&Load::new(core))?;
    }
    import.site.clone_from(&plugin.site);
    import.module(&format!("jax_cuda{major}_plugin/cuda_plugin_extension"))?;
    let checker = import.module(&format!("jax_cuda{major}_plugin/_versions"))?;
    if installation.variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").is_none() {
        check_versions(import, checker, major)?;
    }
    import.open(&Load::new(folder.join("xla_cuda_plugin.so")))?;
    // XLA makes this check as it first compiles, whatever the variable says.
    if let (Some(file), Some(built)) = (nvidia::cudnn(import)?, nvidia::stated_floor(plugin, "nvidia-cudnn"))
    {
        nvidia::demand_cudnn(import, file, &built)?;
    }
    if !has_libdevice(installation, &folder, major) {
        let message =
            format!("{} finds no libdevice, which it needs to compile functions such as exp", import.title());
        import.findings.push(
            Problem::of_rule(import.rule("libraries"), Impact::Unknown, message).with_fix(remedy.hint()),
        );
    }
    Ok(())
}

fn check_versions(import: &mut Import<'_>, checker: FileId, major: u64) -> Step {
    for (library, oldest) in CHECKED {
        let mut file = import.open(&Load { by: checker, ..Load::new(nvidia::soname(library, major)) })?;
        if library == "cudnn" {
            file = nvidia::cudnn(import)?.unwrap_or(file);
        } else if major > 12 || oldest.is_empty() {
            continue;
        }
        match nvidia::version_of(&import.process()?.file(file).path) {
            Some(found) if library == "cudnn" && found.starts_with(&Version::new(&[9, 10, 0])) => {
                return Err(nvidia::too_old(import, file, "another cuDNN than 9.10.0", &found));
            }
            Some(found) if !oldest.is_empty() && found < Version::new(oldest) => {
                return Err(nvidia::too_old(
                    import,
                    file,
                    &format!("{library} {} or later", Version::new(oldest)),
                    &found,
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The places of `_cuda_path` in `jax/_src/lib`, and of XLA's `CandidateCudaRoots`. `plugin` is the plugin's folder.
fn has_libdevice(installation: &Installation, plugin: &Path, major: u64) -> bool {
    let wheels =
        [format!("nvidia/cu{major}"), "nvidia/cuda_nvcc".to_owned()].map(|folder| installation.find(&folder));
    let variables = ["CUDA_ROOT", "CUDA_HOME"].map(|name| installation.variable(name).map(PathBuf::from));
    // JAX overrides the flag with CUDA_ROOT.
    let flags = installation.variable("XLA_FLAGS").filter(|_| variables[0].is_none()).unwrap_or_default();
    let flags = shlex::split(flags).unwrap_or_default();
    let by_flag = flags.iter().rev().find_map(|flag| flag.strip_prefix("--xla_gpu_cuda_data_dir="));
    let usual = [by_flag.unwrap_or("cuda_sdk_lib"), "/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    // The second is the environment's prefix, where conda installs CUDA.
    let around_plugin = [plugin.join("cuda"), plugin.join("../../../../..")];
    let roots = wheels.into_iter().chain(variables).flatten().chain(usual).chain(around_plugin);
    let mut folders = roots.map(|root| root.join("nvvm/libdevice")).chain([PathBuf::new()]);
    folders
        .any(|folder| installation.environment.working_folder.join(folder).join("libdevice.10.bc").is_file())
}
