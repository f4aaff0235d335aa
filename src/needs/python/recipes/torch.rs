//! The recipe for PyTorch in its CUDA, ROCm, XPU and CPU builds, and the steps of packages that rely on its import.

use std::path::PathBuf;

use super::apis::{CUDA, ROCM, XPU, cuda};
use super::recipe::Recipe;
use super::upstream_texts::torch as text;
use super::{nvidia, nvidia_wheels, rocm, torch_windows};
use crate::backend::{self, NamedBuild};
use crate::loader::Load;
use crate::model::{Problem, Step, Version};
use crate::needs::python::files;
use crate::needs::python::import::{Api, GpuUse, Import, ImportResult};
use crate::needs::python::source::string_constant;

pub(in crate::needs::python) const RECIPE: Recipe = Recipe {
    name: "torch",
    module: "torch",
    distributions: &["torch"],
    parts: &["pytorch"],
    replay,
    verify_program: include_str!("verify_torch.py"),
    ..Recipe::DEFAULTS
};

/// The kernels and libraries of a ROCm build whose GPU code a program can do without. Composable Kernel's and FBGEMM's
/// kernels are only for the GPUs of data centres, and no first operation calls these libraries.
const OPTIONAL_IN_ROCM: [&str; 9] = [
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

fn replay(import: &mut Import<'_>) -> ImportResult {
    import.gpu_use = read_build(import)?;
    if import.installation.is_for_command {
        import.stated_build = read_stated_build(import);
    }
    import.require_modules(&[("typing_extensions", "typing-extensions")])?;
    if let Err(problem) = import.check_numpy_2(&[2, 3]) {
        import.doubt(
            *problem,
            "a program fails when it turns a tensor into an array, or an array into a tensor",
        );
    }
    // These are faster forms of a few operators, each compiled for one generation of GPUs.
    import.optional_code.push("*cutedsl*".to_owned());
    if is_for_rocm(import) {
        import.optional_code.extend(OPTIONAL_IN_ROCM.map(str::to_owned));
    }
    // ROCm's builds for Windows preload their DLLs through another package, which is not modelled there.
    let is_on_windows = !is_for_rocm(import) && import.follow_windows_loader();
    import.require_process()?;
    let source = import.read_source("torch/__init__.py")?;
    if is_on_windows {
        return torch_windows::load_dlls(import, &source);
    }
    if source.contains(text::RUNS_ROCM_INIT) && import.has_file("torch/_rocm_init.py") {
        let init_source = import.read_source("torch/_rocm_init.py")?;
        rocm::preload_sdk(import, &init_source)?;
    }
    if source.contains(text::LOADS_GLOBAL_DEPS) {
        load_global_deps(import, &source)?;
    }
    import.load_extension("torch/_C")?;

    let compares_cudnn = import.installation.variable("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK") != Some("1");
    let built_with = cudnn_built_with(import).filter(|_| compares_cudnn);
    nvidia::check_cudnn(import, built_with)
}

/// Reads from `version.py` which API this build is for.
fn read_build(import: &Import<'_>) -> ImportResult<GpuUse> {
    let source = import.read_source("torch/version.py")?;
    if let Some(version) = string_constant(&source, text::HIP_VERSION) {
        Ok(GpuUse::Through(Api { version: Some(version.to_owned()), ..ROCM }))
    } else if let Some(version) = string_constant(&source, text::CUDA_VERSION) {
        Ok(GpuUse::Through(cuda(version)))
    } else if string_constant(&source, text::XPU_VERSION).is_some() {
        Ok(GpuUse::Through(XPU))
    } else if source.contains(text::CUDA_VERSION) {
        Ok(GpuUse::cpu_only_build(Step::ChooseBuild(RECIPE.name).into()))
    } else {
        Err(import.unknown("does not say in version.py which build it is"))
    }
}

/// Reads the GPUs that a CUDA build is for from nvcc's flags, which one of its headers records. Finding the same in
/// `libtorch_cuda.so` takes some thousand reads all over that file.
fn read_stated_build(import: &Import<'_>) -> Option<NamedBuild> {
    let api = import.api().filter(|api| api.key == CUDA.key)?;
    let header = files::read_source(import.system(), &import.site.join(text::CUDA_CONFIG_HEADER)).ok()?;
    let flags = nvidia::macro_value(&header, text::NVCC_FLAGS)?;
    let targets: Vec<&str> = flags.split([';', ',']).filter_map(|flag| flag.strip_prefix("code=")).collect();
    let backend = backend::find(CUDA.key)?;
    let (code, toolkit) = (backend.code?, api.version.as_deref()?);
    let is_understood =
        targets.iter().all(|target| code.check_target(target).is_ok()) && code.check_toolkit(toolkit).is_ok();
    (is_understood && !targets.is_empty()).then(|| NamedBuild {
        path: Some(import.title().into()),
        ..NamedBuild::described(backend, code.described(&targets, Some(toolkit)))
    })
}

fn is_for_rocm(import: &Import<'_>) -> bool {
    import.api().is_some_and(|api| api.key == ROCM.key)
}

/// A library that torch preloads from one of NVIDIA's wheels.
struct WheelLibrary<'a> {
    /// The wheel's folder under `nvidia/`, such as `cublas`.
    folder: &'a str,
    /// The library's name up to its number, such as `libcublas.so.`.
    start_of_name: &'a str,
}

/// Replays `_load_global_deps`. Which wheels that preloads, and when, changes with most releases, so it is read from
/// the `source` of `__init__.py`.
fn load_global_deps(import: &mut Import<'_>, source: &str) -> ImportResult {
    // `__init__.py` names its wheels in a table, and some releases also name a few in separate calls.
    let (mut in_calls, mut in_table) = (Vec::new(), Vec::new());
    for found in
        text::preloaded_library().captures_iter(source).filter(|found| found.name("optional").is_none())
    {
        let group = |name| found.name(name).map_or("", |group| group.as_str());
        let list = if found.name("call").is_some() { &mut in_calls } else { &mut in_table };
        list.push(WheelLibrary { folder: group("folder"), start_of_name: group("library") });
    }
    let global_deps =
        Load { global: true, ..Load::new(import.require_file("torch/lib/libtorch_global_deps.so")?) };
    if let Err(failure) = import.try_load(&global_deps)? {
        // torch catches the error, preloads the wheels, and tries again.
        let skips_missing = false;
        if !preload_wheels(import, &in_table, skips_missing)? {
            return Err(import.explain(&failure));
        }
        import.load(&global_deps)?;
    } else if import.find_loaded("libcudart.so").is_some() {
        // torch preloads wheels after a successful load too, and goes on if that fails.
        let skips_missing = source.contains(text::PRELOADS_ALL_INSTALLED);
        let preloads_all = skips_missing || source.contains(text::PRELOADS_ALL);
        preload_wheels(import, if preloads_all { &in_table } else { &in_calls }, skips_missing)?;
    }
    Ok(())
}

/// Preloads the libraries in order. Returns false if torch would raise an exception on the way: at a library that does
/// not load, or at one that is not installed unless it `skips_missing`.
fn preload_wheels(
    import: &mut Import<'_>,
    libraries: &[WheelLibrary],
    skips_missing: bool,
) -> ImportResult<bool> {
    for library in libraries {
        let goes_on = match find_in_wheels(import, library) {
            Some(path) => import.preload(&path)?,
            None => skips_missing,
        };
        if !goes_on {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Finds the file that torch would preload. It takes the first match along the search path, of whichever CUDA.
fn find_in_wheels(import: &Import<'_>, library: &WheelLibrary) -> Option<PathBuf> {
    let shared_folder = format!("nvidia/cu{}", nvidia_wheels::cuda_major(import).unwrap_or_default());
    let places = [format!("nvidia/{}", library.folder), shared_folder, library.folder.to_owned()];
    let is_library = |name: &String| {
        name.starts_with(library.start_of_name) && name.ends_with(|c: char| c.is_ascii_digit())
    };
    let sites = import.installation.search_path.folders.iter();
    sites
        .flat_map(|site| places.iter().map(move |place| site.join(place).join("lib")))
        .find_map(|folder| Some(folder.join(import.system().names_in(&folder).into_iter().find(is_library)?)))
}

/// Returns the version of cuDNN that torch was built with, from its header or else from its requirements.
fn cudnn_built_with(import: &Import<'_>) -> Option<Version> {
    let header = files::read_source(import.system(), &import.site.join("torch/include/caffe2/core/macros.h"))
        .unwrap_or_default();
    let in_header = header
        .split_once(text::BEFORE_CUDNN_VERSION)
        .and_then(|(_, rest)| Version::parse(rest.split('"').next()?));
    in_header.or_else(|| nvidia::oldest_required_cudnn(&import.distribution))
}

/// Makes a load for a package that does not look in wheels. If the load fails, and succeeds once torch has been imported
/// and has loaded its wheels, that is only a warning.
pub(super) fn load_alone_or_after_torch(import: &mut Import<'_>, load: &Load) -> ImportResult {
    let Err(problem) = nvidia::load_without_wheels(import, load) else { return Ok(()) };
    let Some((package, site)) = RECIPE.find_imported(import.installation) else { return Err(problem) };
    let mut torch =
        Import::new(import.installation, RECIPE.name, package, site, Some(import.process()?.clone()));
    if replay(&mut torch).is_err() || torch.clone().try_load(load)?.is_err() {
        return Err(problem);
    }
    import.continue_after(&torch);
    import.load(load)?;
    let message = format!("{}; it works only if the program imports torch first", problem.message);
    import.warn(Problem { message, ..*problem });
    Ok(())
}

/// Starts the import of an extension in the process that has imported `torch`. Until its own files say otherwise, the
/// extension is taken to use torch's API.
pub(in crate::needs::python) fn start_extension(
    extension: &mut Import<'_>,
    torch: Option<&Import<'_>>,
) -> ImportResult {
    let Some(torch) = torch else {
        let message = format!("{} is built on torch, which is not installed", extension.title());
        return Err(extension.missing(message, extension.installation.install("torch")));
    };
    extension.require_process()?;
    // torch has loaded if its extension module `torch/_C` is in the process.
    if torch.find_loaded("_C.").is_none() {
        let problem = extension.unknown("cannot be judged until torch itself loads");
        return Err(Box::new(Problem { fix: None, ..*problem }));
    }
    extension.continue_after(torch);
    extension.gpu_use = torch.api().cloned().into();
    Ok(())
}
