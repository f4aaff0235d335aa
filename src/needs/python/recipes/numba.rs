//! Numba compiles kernels with NVVM. Its CUDA target is `numba-cuda`, or else an older one of its own.

use std::path::Path;

use super::nvidia;
use super::recipe::{CUDA, Recipe, cuda};
use crate::loader::Load;
use crate::model::{Problem, Version};
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::remedy::Remedy;

pub(super) const RECIPE: Recipe = Recipe {
    name: "numba",
    module: "numba",
    distributions: &["numba"],
    parts: &["numba-cuda"],
    is_mostly_for_cpus: true,
    import,
    operation: "import numpy
from numba import cuda
def kernel(out): out[0] = 1
out = cuda.to_device(numpy.zeros(1))
cuda.jit(kernel)[1, 1](out)
assert out.copy_to_host()[0] == 1",
    ..Recipe::PLAIN
};

fn import(import: &mut Import<'_>) -> Step {
    let installation = import.installation;
    let bindings = installation.distribution("cuda-bindings").and_then(|own| Version::find_in(&own.version));
    import.purpose = Purpose::Gpu(bindings.as_ref().map_or(CUDA, |own| cuda(&own.part(0).to_string())));
    import.needs_modules(&[("numpy", "numpy"), ("llvmlite", "llvmlite")])?;
    fits_numpy(import)?;
    import.module("numba/_dispatcher")?;
    // Numba reads each as a number, and ignores any other value.
    let is_on = |name: &&str| {
        installation
            .variable(name)
            .is_some_and(|value| value.trim().parse().is_ok_and(|number: i64| number != 0))
    };
    if let Some(variable) = ["NUMBA_DISABLE_CUDA", "NUMBA_ENABLE_CUDASIM"].into_iter().find(is_on) {
        import.purpose =
            Purpose::Cpu(format!("is kept off the GPU by {variable}"), Remedy::unset(variable).hint());
        return Ok(());
    }
    let target = installation.distribution("numba-cuda");
    let has_pathfinder =
        target.is_some_and(|own| own.requirements().iter().any(|own| own.name == "cuda-pathfinder"));
    let extra = format!("numba-cuda[cu{}]", bindings.map_or(13, |own| own.part(0)));
    let with_extra = |mut finding: Box<Problem>| {
        finding.fix = Some(installation.install(&[&extra]).hint().into());
        finding
    };
    // numba-cuda also tries the toolkit whose other libraries the loader finds.
    let inferred = ["nvrtc", "cudart"].map(|library| nvidia::toolkits_of(import, library)).concat();
    let roots =
        ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(|name| installation.variable(name).map(Path::new));
    let roots =
        roots.into_iter().chain([installation.conda_prefix(), Some(Path::new("/usr/local/cuda"))]).flatten();
    let roots = roots.chain(inferred.iter().map(|own| own.as_path()).filter(|_| has_pathfinder));
    let in_toolkit = roots.map(|root| root.join("nvvm/lib64/libnvvm.so.4")).find(|path| path.exists());
    if has_pathfinder {
        nvidia::pathfinder(import, "nvrtc").map_err(with_extra)?;
        match nvidia::pathfinder(import, "nvvm") {
            Err(finding) if in_toolkit.is_none() => return Err(with_extra(finding)),
            Err(_) => {}
            Ok(_) => return Ok(()),
        }
    }
    let in_wheel =
        || installation.find("nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so").filter(|_| target.is_some());
    let nvvm = in_toolkit.or_else(in_wheel).unwrap_or("libnvvm.so.4".into());
    import.open(&Load::new(nvvm)).map(drop).map_err(with_extra)
}

/// Numba refuses a NumPy outside its stated range. numba-cuda states none, but some releases
/// cannot compile any kernel without `row_stack`, which NumPy 2.5 no longer has.
fn fits_numpy(import: &Import<'_>) -> Step {
    let installation = import.installation;
    let Some(numpy) = installation.distribution("numpy") else { return Ok(()) };
    let mut stated =
        import.distribution.requirements().into_iter().filter(|own| own.name == "numpy" && !own.has_marker);
    if let Some(range) = stated.find(|own| !own.allows(&numpy.version)).map(|own| own.text()) {
        let message = format!("{} refuses {}: it needs {range}", import.title(), numpy.title());
        return Err(import.mismatch(message, &installation.install(&[&range])));
    }
    let arrays = || import.source("numba_cuda/numba/cuda/np/arrayobj.py").unwrap_or_default();
    let lacks_it = Version::find_in(&numpy.version).is_some_and(|own| own.major_minor() >= (2, 5));
    match installation.distribution("numba-cuda") {
        Some(target)
            if lacks_it && arrays().contains("if numpy_version >= (2, 0):\n    overload(np.row_stack)") =>
        {
            let message = format!("{} uses row_stack, which {} no longer has", target.title(), numpy.title());
            Err(import.mismatch(message, &installation.install(&["numpy<2.5"])))
        }
        _ => Ok(()),
    }
}
