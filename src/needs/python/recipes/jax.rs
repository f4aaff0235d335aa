//! The recipe for JAX. Its compiled part, jaxlib, is only for CPUs, and a plugin adds the GPU.

use std::path::{Path, PathBuf};

use super::apis::cuda;
use super::jax_platforms::{self, DEFAULT_VARIABLE, LIST_VARIABLE, Obstacle};
use super::recipe::Recipe;
use super::upstream_texts::jax as text;
use super::{nvidia, nvidia_wheels, rocm};
use crate::loader::{FileId, Load};
use crate::model::{Fix, Impact, Step, Version};
use crate::needs::python::checks::Check;
use crate::needs::python::distribution::Distribution;
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::installation::Installation;
use crate::needs::python::source::string_constant;

pub(super) const RECIPE: Recipe = Recipe {
    name: "jax",
    module: "jax",
    distributions: &["jax"],
    parts: &["jaxlib", "jax-cuda*", "jax-rocm*"],
    replay,
    verify_program: include_str!("verify_jax.py"),
    ..Recipe::DEFAULTS
};

/// The libraries that the plugin's `_load_nvidia_libraries` preloads, in its order. nvJitLink is not among them.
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

/// The libraries that the plugin's `_check_cuda_versions` loads, each with the oldest release that it accepts in CUDA 12.
const CHECKED: [(&str, Option<[u64; 2]>); 6] = [
    ("cudart", Some([12, 1])),
    ("cudnn", None),
    ("cufft", None),
    ("cupti", None),
    ("cublas", Some([12, 1])),
    ("cusparse", Some([12, 1])),
];

fn replay(import: &mut Import<'_>) -> ImportResult {
    let installation = import.installation;
    let is_cuda_plugin =
        |package: &&Distribution| package.name.starts_with("jax-cuda") && package.name.ends_with("-plugin");
    let plugins: Vec<&Distribution> = installation.distributions.iter().filter(is_cuda_plugin).collect();
    // The last is for the newest CUDA, whose extension JAX tries first.
    let plugin = plugins.last().copied();
    let plugin_cuda = plugin.and_then(|plugin| Version::find_in(&plugin.name));
    let cuda_major = plugin_cuda.map_or(nvidia_wheels::DEFAULT_CUDA_MAJOR, |version| version.part(0));
    if plugin.is_some() {
        import.gpu_use = GpuUse::Through(cuda(&cuda_major.to_string()));
    }

    let jaxlib = require_jaxlib(import)?;
    import.require_modules(&[
        ("numpy", "numpy"),
        ("ml_dtypes", "ml-dtypes"),
        ("opt_einsum", "opt-einsum"),
    ])?;
    let Some(plugin) = plugin else { return replay_without_cuda_plugin(import, jaxlib) };
    if !stays_on_gpu(import, "cuda")? {
        return Ok(());
    }
    if Version::find_in(&plugin.version) != Version::find_in(&jaxlib.version) {
        let message = format!(
            "{} is not used with {}: their versions have to be the same",
            plugin.title(),
            jaxlib.title()
        );
        return Err(import.mismatch(message, install_for_gpu()));
    }
    if let [other, _] = plugins[..] {
        let message = format!("{} and {} both register the same platform", other.title(), plugin.title());
        import.warn(*import.conflict(message, install_for_gpu()));
    }
    // If one of NVIDIA's wheels has the missing library, suggest JAX's extra, which brings them all.
    import.wheel_for = |import, library| {
        nvidia_wheels::wheel_for(import, library)?;
        Some(with_cuda_extra(import, nvidia_wheels::cuda_major(import)?))
    };
    load_plugin(import, plugin, cuda_major)
}

/// Returns the requirement, such as `jax[cuda13]==0.12.1`, that brings the jaxlib, plugin and wheels for this release.
fn with_cuda_extra(import: &Import<'_>, cuda_major: u64) -> String {
    import.distribution.public_release_as(&format!("jax[cuda{cuda_major}]"))
}

/// Returns the fix that installs a JAX, a jaxlib and a plugin that belong together and suit the machine.
fn install_for_gpu() -> Fix {
    Step::ChooseBuild(RECIPE.name).into()
}

/// Returns the installed jaxlib. JAX refuses one that is older than its stated minimum, or newer than JAX itself.
fn require_jaxlib<'a>(import: &mut Import<'a>) -> ImportResult<&'a Distribution> {
    let Some(jaxlib) = import.installation.distribution("jaxlib") else {
        import.require_modules(&[("jaxlib", "jaxlib")])?;
        return Err(import.explain_absent_file("jaxlib"));
    };
    let (jax_version, jaxlib_version) =
        (Version::find_in(&import.distribution.version), Version::find_in(&jaxlib.version));
    let oldest = string_constant(&import.read_source("jax/version.py")?, text::OLDEST_JAXLIB)
        .and_then(Version::find_in);
    if jaxlib_version < oldest || (jax_version.is_some() && jaxlib_version > jax_version) {
        let message = format!("{} refuses {}", import.title(), jaxlib.title());
        return Err(import.mismatch(message, install_for_gpu()));
    }
    Ok(jaxlib)
}

/// Finishes the import of a JAX that is for ROCm, is an old one with CUDA inside jaxlib, or is only for CPUs.
fn replay_without_cuda_plugin(import: &mut Import<'_>, jaxlib: &Distribution) -> ImportResult {
    if import.installation.distributions.iter().any(|package| package.name.starts_with("jax-rocm")) {
        return if stays_on_gpu(import, "rocm")? { rocm::end_as_unknown(import, None) } else { Ok(()) };
    }
    if import.system().is_folder(&jaxlib.site.join("jaxlib/cuda"))
        && !jaxlib.recorded_files("jaxlib/cuda/_").is_empty()
    {
        return Err(import.unknown("has CUDA in jaxlib itself, which gpugate's recipe does not cover"));
    }
    let reason = "has no GPU plugin, so it is a CPU-only build".to_owned();
    import.gpu_use = GpuUse::CpuOnly { reason, fix: install_for_gpu() };
    Ok(())
}

/// Tells whether JAX's variables leave it on its `gpu_platform`, and records it if they move it to the CPU. The error is
/// for variables that name a platform which JAX cannot start.
fn stays_on_gpu(import: &mut Import<'_>, gpu_platform: &str) -> ImportResult<bool> {
    let installation = import.installation;
    let assignment = |variable| format!("{variable}={}", installation.variable(variable).unwrap_or_default());
    let [list, default] = [LIST_VARIABLE, DEFAULT_VARIABLE].map(|variable| installation.variable(variable));
    match jax_platforms::find_obstacle(gpu_platform, list, default) {
        None => Ok(true),
        Some(Obstacle::CpuIsDefault(variable)) => {
            let reason = format!("is kept off the GPU by {}", assignment(variable));
            import.gpu_use = GpuUse::CpuOnly { reason, fix: Fix::unset_variable(variable) };
            Ok(false)
        }
        Some(Obstacle::MissingPlatform(variable, platform)) => {
            let demand =
                format!("has to start the platform \"{platform}\", because of {}", assignment(variable));
            if has_plugin_named_after(installation, &platform) {
                return Err(import.unknown(&format!("{demand}, and gpugate does not know that platform")));
            }
            let message = format!("{} {demand}, and has no plugin for it", import.title());
            Err(import.mismatch(message, Fix::unset_variable(variable)))
        }
    }
}

/// Tells whether an installed plugin is named after a platform, as `libtpu` and `jax-rocm7-plugin` are.
fn has_plugin_named_after(installation: &Installation, platform: &str) -> bool {
    installation
        .distributions
        .iter()
        .filter(|package| package.name.starts_with("libtpu") || package.name.starts_with("jax-"))
        .flat_map(|plugin| plugin.name.trim_start_matches("lib").split(|c: char| !c.is_ascii_alphabetic()))
        .any(|word| !word.is_empty() && word == platform)
}

/// Replays what JAX loads as it starts its CUDA plugin, and compiles its first function.
fn load_plugin(import: &mut Import<'_>, plugin: &Distribution, cuda_major: u64) -> ImportResult {
    let installation = import.installation;
    let module = format!("jax_plugins/xla_cuda{cuda_major}");
    import.root_modules.push(module.clone());
    let Some(folder) = installation.find_in_sites(&module) else {
        let message = format!("{} needs jax-cuda{cuda_major}-pjrt, which is not installed", plugin.title());
        return Err(import.mismatch(message, install_for_gpu()));
    };
    if import.read_source(&folder.join("__init__.py").to_string_lossy())?.contains(text::PRELOADS_WHEELS) {
        preload_wheels(import)?;
    }
    if let Some(core) = import.find_extension("jaxlib/_jax")? {
        import.load(&Load::new(core))?;
    }
    // The plugin may be installed in another site than JAX, and the paths below start there.
    import.site.clone_from(&plugin.site);
    import.load_extension(&format!("jax_cuda{cuda_major}_plugin/cuda_plugin_extension"))?;
    let checker = import.load_extension(&format!("jax_cuda{cuda_major}_plugin/_versions"))?;
    if installation.variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK").is_none() {
        check_versions(import, checker, cuda_major)?;
    }
    import.load(&Load::new(folder.join("xla_cuda_plugin.so")))?;
    // XLA checks cuDNN as it first compiles, even if JAX's own checks are skipped.
    nvidia::check_cudnn(import, nvidia::oldest_required_cudnn(plugin))?;
    if !has_libdevice(installation, &folder, cuda_major) {
        let message =
            format!("{} finds no libdevice, which it needs to compile functions such as exp", import.title());
        let problem = import.problem(Check::Libraries, Impact::Unknown, message);
        import.problems.push(problem.with_fix(install_for_gpu()));
    }
    Ok(())
}

/// Replays `_load_nvidia_libraries`. It preloads the wheels of both CUDA 12 and 13. If two libraries have the same
/// soname, the first stays in use.
fn preload_wheels(import: &mut Import<'_>) -> ImportResult {
    for library in PRELOADED {
        for cuda_major in [12, 13] {
            if let Some(path) =
                import.installation.find_in_sites(&nvidia_wheels::wheel_path(library, cuda_major))
            {
                import.preload(&path)?;
            }
        }
    }
    Ok(())
}

/// Replays `_check_cuda_versions`, in which the extension `checker` opens each library and asks for its version.
fn check_versions(import: &mut Import<'_>, checker: FileId, cuda_major: u64) -> ImportResult {
    let version_of = |import: &Import<'_>, file| {
        nvidia::version_of(import.installation, &import.process().ok()?.file(file).path)
    };
    for (library, oldest) in CHECKED {
        let file =
            import.load(&Load { by: checker, ..Load::new(nvidia_wheels::soname(library, cuda_major)) })?;
        if library == "cudnn" {
            let core = nvidia::load_cudnn_core(import)?.unwrap_or(file);
            if let Some(found) =
                version_of(import, core).filter(|found| found.starts_with(&Version::new(&[9, 10, 0])))
            {
                return Err(nvidia::wrong_version(import, core, "another cuDNN than 9.10.0", &found));
            }
        } else if cuda_major <= 12
            && let Some(oldest) = oldest.map(|parts| Version::new(&parts))
            && let Some(found) = version_of(import, file).filter(|found| *found < oldest)
        {
            return Err(nvidia::wrong_version(import, file, &format!("{library} {oldest} or later"), &found));
        }
    }
    Ok(())
}

/// Tells whether XLA finds libdevice, the library of mathematical functions that it links into kernels. The places are
/// those of `_cuda_path` in `jax/_src/lib`, and of XLA's `CandidateCudaRoots`.
fn has_libdevice(installation: &Installation, plugin_folder: &Path, cuda_major: u64) -> bool {
    let wheels = [format!("nvidia/cu{cuda_major}"), "nvidia/cuda_nvcc".to_owned()]
        .map(|folder| installation.find_in_sites(&folder));
    let [cuda_root, cuda_home] =
        ["CUDA_ROOT", "CUDA_HOME"].map(|name| installation.variable(name).map(PathBuf::from));
    // JAX overrides the flag with CUDA_ROOT.
    let flags = installation
        .variable("XLA_FLAGS")
        .filter(|_| cuda_root.is_none())
        .and_then(shlex::split)
        .unwrap_or_default();
    let from_flag = flags.iter().rev().find_map(|flag| flag.strip_prefix("--xla_gpu_cuda_data_dir="));
    let usual = [from_flag.unwrap_or("cuda_sdk_lib"), "/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    // The second is the environment's prefix, where conda installs CUDA.
    let around_plugin = [plugin_folder.join("cuda"), plugin_folder.join("../../../../..")];
    let toolkits =
        wheels.into_iter().chain([cuda_root, cuda_home]).flatten().chain(usual).chain(around_plugin);
    // XLA's last resort is the working folder itself.
    let working_folder = &installation.environment.working_folder;
    let mut folders = toolkits
        .map(|toolkit| working_folder.join(toolkit).join("nvvm/libdevice"))
        .chain([working_folder.clone()]);
    folders.any(|folder| installation.system.is_file(&folder.join("libdevice.10.bc")))
}
