//! The recipe for Numba, which compiles kernels with NVIDIA's NVVM.
//!
//! Its support for CUDA comes from the package `numba-cuda`, or else from an older copy that is built into Numba.

use std::path::PathBuf;

use super::apis::{CUDA, cuda};
use super::nvidia;
use super::recipe::Recipe;
use super::upstream_texts::numba as text;
use crate::loader::Load;
use crate::model::{Fix, Step, Version};
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::installation::Installation;

pub(super) const RECIPE: Recipe = Recipe {
    name: "numba",
    module: "numba",
    distributions: &["numba"],
    parts: &["numba-cuda"],
    is_mostly_for_cpus: true,
    replay,
    verify_program: include_str!("verify_numba.py"),
    ..Recipe::DEFAULTS
};

fn replay(import: &mut Import<'_>) -> ImportResult {
    let installation = import.installation;
    // The major version of NVIDIA's Python bindings is that of their CUDA.
    let bindings =
        installation.distribution("cuda-bindings").and_then(|package| Version::find_in(&package.version));
    let cuda_major = bindings.map(|version| version.part(0));
    import.gpu_use = GpuUse::Through(cuda_major.map_or(CUDA, |major| cuda(&major.to_string())));
    import.require_modules(&[("numpy", "numpy"), ("llvmlite", "llvmlite")])?;
    check_numpy(import)?;
    import.load_extension("numba/_dispatcher")?;
    if let Some(variable) = variable_that_disables_gpu(installation) {
        let reason = format!("is kept off the GPU by {variable}");
        import.gpu_use = GpuUse::CpuOnly { reason, fix: Fix::unset_variable(variable) };
        return Ok(());
    }
    load_compilers(import).map_err(|problem| {
        let install = |major: u64| installation.install(&format!("numba-cuda[cu{major}]"));
        let by_machine = || Step::ByToolkit(vec![("CUDA 13", install(13)), ("CUDA 12", install(12))]).into();
        Box::new(problem.with_fix(cuda_major.map_or_else(by_machine, install)))
    })
}

fn variable_that_disables_gpu(installation: &Installation) -> Option<&'static str> {
    // Numba reads each as a number, and ignores any other value.
    let is_on = |value: &str| value.trim().parse().is_ok_and(|number: i64| number != 0);
    ["NUMBA_DISABLE_CUDA", "NUMBA_ENABLE_CUDASIM"]
        .into_iter()
        .find(|name| installation.variable(name).is_some_and(is_on))
}

/// Loads NVVM, and also NVRTC for a numba-cuda that finds its libraries with `cuda.pathfinder`.
fn load_compilers(import: &mut Import<'_>) -> ImportResult {
    let installation = import.installation;
    let numba_cuda = installation.distribution("numba-cuda");
    let has_pathfinder = numba_cuda.is_some_and(|package| package.requires("cuda-pathfinder"));
    let in_toolkit = find_nvvm_in_toolkit(import, has_pathfinder);
    if has_pathfinder {
        nvidia::load_with_pathfinder(import, "nvrtc")?;
        let outcome = nvidia::load_with_pathfinder(import, "nvvm");
        // If pathfinder does not find NVVM, a toolkit's copy is tried below.
        if outcome.is_ok() || in_toolkit.is_none() {
            return outcome.map(drop);
        }
    }
    let in_wheel = || numba_cuda.and(installation.find_in_sites("nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so"));
    let nvvm = in_toolkit.or_else(in_wheel).unwrap_or("libnvvm.so.4".into());
    import.load(&Load::new(nvvm)).map(drop)
}

/// Looks for NVVM in each toolkit that Numba knows of.
fn find_nvvm_in_toolkit(import: &Import<'_>, has_pathfinder: bool) -> Option<PathBuf> {
    let installation = import.installation;
    let from_variables =
        ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(|name| installation.variable(name));
    let mut toolkits: Vec<PathBuf> = from_variables.map(PathBuf::from).collect();
    toolkits.extend(installation.conda_prefix().map(PathBuf::from));
    toolkits.push("/usr/local/cuda".into());
    if has_pathfinder {
        // numba-cuda also tries the toolkit whose other libraries the loader finds.
        toolkits.extend(
            ["nvrtc", "cudart"].into_iter().flat_map(|library| nvidia::possible_toolkits(import, library)),
        );
    }
    toolkits
        .iter()
        .map(|toolkit| toolkit.join("nvvm/lib64/libnvvm.so.4"))
        .find(|path| import.system().exists(path))
}

/// Fails if NumPy is outside the range that Numba states, since Numba refuses it then. numba-cuda states no range, but some
/// of its releases cannot compile any kernel without `row_stack`, which NumPy 2.5 no longer has.
fn check_numpy(import: &Import<'_>) -> ImportResult {
    let installation = import.installation;
    let Some(numpy) = installation.distribution("numpy") else { return Ok(()) };
    let unmet = import.distribution.requirements().into_iter().find(|requirement| {
        requirement.name == "numpy" && requirement.marker.is_none() && !requirement.allows(&numpy.version)
    });
    if let Some(range) = unmet.map(|requirement| requirement.text()) {
        let message = format!("{} refuses {}: it needs {range}", import.title(), numpy.title());
        return Err(import.mismatch(message, installation.install(&range)));
    }
    if let Some(numba_cuda) = installation.distribution("numba-cuda")
        && Version::find_in(&numpy.version).is_some_and(|version| version.major_minor() >= (2, 5))
        && import
            .read_source("numba_cuda/numba/cuda/np/arrayobj.py")
            .is_ok_and(|source| source.contains(text::USES_ROW_STACK))
    {
        let message = format!("{} uses row_stack, which {} no longer has", numba_cuda.title(), numpy.title());
        return Err(import.mismatch(message, installation.install("numpy<2.5")));
    }
    Ok(())
}
