//! The recipe for CuPy. It compiles its kernels with NVRTC, and loads each other library when that is first used.

use super::apis::{CUDA, api_among, cuda};
use super::recipe::Recipe;
use super::upstream_texts::cupy as text;
use super::{nvidia, nvidia_wheels, rocm, stray_compiler};
use crate::loader::Load;
use crate::model::{Fix, Problem, Step, Version};
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::library_summary::LibrarySummary;

pub(super) const RECIPE: Recipe = Recipe {
    name: "cupy",
    module: "cupy",
    distributions: &["cupy", "cupy-cuda*", "cupy-rocm*", "amd-cupy"],
    replay,
    verify_program: include_str!("verify_cupy.py"),
    ..Recipe::DEFAULTS
};

/// The extension module that every build imports first.
const CORE: &str = "cupy/_core/core";

/// One of NVIDIA's libraries, and the extension module through which CuPy calls it.
struct WrappedLibrary {
    name: &'static str,
    wrapper: &'static str,
    /// The number at the end of its file's name in CUDA 11.
    number_in_11: &'static str,
}

const CUBLAS: WrappedLibrary =
    WrappedLibrary { name: "cublas", wrapper: "cupy_backends/cuda/libs/cublas", number_in_11: "11" };

/// The libraries that a first operation needs.
const NEEDED: [WrappedLibrary; 2] = [
    WrappedLibrary { name: "nvrtc", wrapper: "cupy_backends/cuda/libs/nvrtc", number_in_11: "11.2" },
    CUBLAS,
];

/// The libraries that only some calls need.
const OPTIONAL: [WrappedLibrary; 4] = [
    WrappedLibrary { name: "cufft", wrapper: "cupy/cuda/cufft", number_in_11: "10" },
    WrappedLibrary { name: "curand", wrapper: "cupy_backends/cuda/libs/curand", number_in_11: "10" },
    WrappedLibrary { name: "cusparse", wrapper: "cupy_backends/cuda/libs/cusparse", number_in_11: "11" },
    WrappedLibrary { name: "cusolver", wrapper: "cupy_backends/cuda/libs/cusolver", number_in_11: "11" },
];

fn replay(import: &mut Import<'_>) -> ImportResult {
    check_single_build(import)?;
    if import.distribution.name.contains("rocm") || import.distribution.name.starts_with("amd") {
        return rocm::end_as_unknown(import, Some(CORE));
    }
    let Some(cuda_major @ 11..=13) = cuda_built_for(import).map(|version| version.part(0)) else {
        import.gpu_use = GpuUse::Through(CUDA);
        import.load_extension(CORE)?;
        return Err(import
            .unknown("is not built for CUDA 11, 12 or 13, so gpugate cannot tell which libraries it opens"));
    };
    import.gpu_use = GpuUse::Through(cuda(&cuda_major.to_string()));
    import.require_modules(&[
        ("numpy", "numpy"),
        ("fastrlock", "fastrlock"),
        ("cuda/pathfinder", "cuda-pathfinder"),
    ])?;
    import.go_on_after(import.check_numpy_2(&[13, 2]));
    check_numpy_1(import)?;
    for module in ["cupy_backends/cuda/api/runtime", CORE, "cupy/cuda/cub"] {
        let file = import.require_extension(module)?;
        nvidia::load_without_wheels(import, &Load::new(file))?;
    }

    let has_pathfinder = import.distribution.requires("cuda-pathfinder");
    for library in &NEEDED {
        load_library(import, library, cuda_major, has_pathfinder)?;
    }
    if has_pathfinder && cuda_major == 12 {
        import.demands.extend(stray_compiler::demand_of(import));
    }
    for library in &OPTIONAL {
        if let Err(problem) = load_library(import, library, cuda_major, has_pathfinder) {
            let message = format!("{}; only calls that use that library fail", problem.message);
            import.warn(Problem { message, ..*problem });
        }
    }
    if has_pathfinder && !nvidia::has_headers(import) {
        let message =
            format!("{} finds no CUDA headers, which it needs to compile any kernel", import.title());
        return Err(import.missing(message, fix_for_headers(import, cuda_major)));
    }
    Ok(())
}

/// Gives the fix for headers that are not found. `cuda.pathfinder` looks in a conda environment only if that is active.
fn fix_for_headers(import: &Import<'_>, cuda_major: u64) -> Fix {
    let installation = import.installation;
    match installation.conda_prefix().filter(|prefix| nvidia::holds_headers(import.system(), prefix)) {
        Some(prefix) => Fix::set_variable("CONDA_PREFIX", prefix.to_string_lossy())
            .then("Activating the environment does that too."),
        None => {
            let wheel = nvidia_wheels::wheel_for(import, &nvidia_wheels::soname("cudart", cuda_major));
            installation.install(&wheel.unwrap_or_default()).of_library()
        }
    }
}

/// Fails if several builds of CuPy are installed. The chooser of builds settles which one stays.
fn check_single_build(import: &Import<'_>) -> ImportResult {
    let builds = RECIPE.installed_packages(import.installation);
    let [first, second, ..] = builds[..] else { return Ok(()) };
    let message = format!(
        "{} and {} are both installed, and overwrite each other's files",
        first.title(),
        second.title()
    );
    Err(import.conflict(message, Step::ChooseBuild(RECIPE.name).into()))
}

/// Finds the version of CUDA that this CuPy is built for.
fn cuda_built_for(import: &Import<'_>) -> Option<Version> {
    let stated_by_wheel = || {
        let json: serde_json::Value =
            serde_json::from_str(&import.read_source("cupy/.data/_wheel.json").ok()?).ok()?;
        Version::find_in(json[text::CUDA_VERSION].as_str()?)
    };
    // conda's build and one from source do not say, but they link cuBLAS.
    let of_linked_cublas = || {
        let wrapper = import.find_extension(CUBLAS.wrapper).ok()??;
        Version::find_in(&api_among(LibrarySummary::read(import.system(), &wrapper).linked_names)?.version?)
    };
    stated_by_wheel().or_else(of_linked_cublas)
}

/// Fails if NumPy 1 is installed, and CuPy requires NumPy 2. From release 14 on, its modules are built for that alone.
fn check_numpy_1(import: &Import<'_>) -> ImportResult {
    let installed = import.installation.distribution("numpy");
    let Some(numpy) = installed.filter(|numpy| numpy.version.starts_with("1.")) else { return Ok(()) };
    let requirement_for_numpy_2 = import.distribution.requirements().into_iter().find(|requirement| {
        requirement.name == "numpy" && requirement.oldest().is_some_and(|oldest| oldest.first() >= Some(&2))
    });
    let Some(requirement) = requirement_for_numpy_2 else { return Ok(()) };
    let message = format!("{} is built for NumPy 2, and cannot use {}", import.title(), numpy.title());
    Err(import.mismatch(message, import.installation.install(&requirement.text())))
}

/// Loads a library and its wrapper, as CuPy does when the library is first used.
fn load_library(
    import: &mut Import<'_>,
    library: &WrappedLibrary,
    cuda_major: u64,
    has_pathfinder: bool,
) -> ImportResult {
    let wrapper = import.find_extension(library.wrapper)?;
    if has_pathfinder {
        nvidia::load_with_pathfinder(import, library.name)?;
    }
    let Some(wrapper) = wrapper else { return Ok(()) };
    nvidia::load_without_wheels(import, &Load::new(wrapper))?;
    // A wrapper that does not link its library opens it through ctypes, so the wrapper's RPATH does not count.
    if !has_pathfinder {
        let file = match cuda_major {
            11 => format!("lib{}.so.{}", library.name, library.number_in_11),
            _ => nvidia_wheels::soname(library.name, cuda_major),
        };
        nvidia::load_without_wheels(import, &Load::new(file))?;
    }
    Ok(())
}
