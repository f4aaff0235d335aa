//! ONNX Runtime loads its CUDA provider when a model is opened, and falls back on the CPU if that fails.

use super::recipe::{CUDA, Recipe, cuda};
use super::rocm;
use super::{nvidia, torch};
use crate::loader::{Load, Problem as LoadProblem};
use crate::model::{Impact, Problem};
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::source::assigned;

pub(super) const RECIPE: Recipe = Recipe {
    name: "onnxruntime",
    module: "onnxruntime",
    distributions: &[
        "onnxruntime-gpu",
        "onnxruntime-rocm",
        "onnxruntime-migraphx",
        "onnxruntime-openvino",
        "onnxruntime-directml",
        "onnxruntime-training",
        "onnxruntime",
    ],
    import,
    operation: "import numpy, onnxruntime
from onnxruntime.datasets import get_example
getattr(onnxruntime, 'preload_dlls', list)()
known = [name + 'ExecutionProvider' for name in ('CUDA', 'MIGraphX', 'ROCM', 'Dml', 'OpenVINO')]
name = next((own for own in known if own in onnxruntime.get_available_providers()), known[0])
options = {'device_type': 'GPU'} if name == known[-1] else {}
session = onnxruntime.InferenceSession(get_example('mul_1.onnx'), providers=[(name, options)])
assert name in session.get_providers(), 'it fell back on the CPU'
session.run(None, {'X': numpy.ones((3, 2), 'float32')})",
    ..Recipe::PLAIN
};

const MODULE: &str = "onnxruntime/capi/onnxruntime_pybind11_state";
const PROVIDER: &str = "onnxruntime/capi/libonnxruntime_providers_cuda.so";
/// `preload_dlls`, in its order.
const PRELOADED: [&str; 7] = ["cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart", "cudnn"];

fn import(import: &mut Import<'_>) -> Step {
    let installation = import.installation;
    let mut installed = RECIPE.installed(installation);
    installed.retain(|own| own.site == import.site);
    if let [wanted, other, ..] = installed[..] {
        let remedy = installation.replace(&installed, &wanted.pinned());
        let last = import.module_file(MODULE)?.and_then(|file| installation.owner(&file)).unwrap_or(other);
        if last != wanted {
            let message = format!(
                "{} overwrote the files of {}, and has no GPU provider",
                last.title(),
                wanted.title()
            );
            return Err(import.conflict(message, &remedy));
        }
        let message = format!(
            "{} shares its files with {}: upgrading or removing either breaks both",
            wanted.title(),
            other.title()
        );
        import.warn(*import.conflict(message, &remedy));
    }
    let name = import.distribution.name.clone();
    if name.ends_with("rocm") || name.ends_with("migraphx") {
        return rocm::unfollowed(import, Some(MODULE));
    } else if name.ends_with("openvino") || name.ends_with("directml") {
        return Err(import.unknown("reaches GPUs through an API that gpugate does not cover"));
    } else if name != "onnxruntime-gpu" && !import.site.join(PROVIDER).exists() {
        return import
            .cpu_only(&installation.replace(&[&import.distribution], "onnxruntime-gpu[cuda,cudnn]"));
    }
    let build = import.source("onnxruntime/capi/build_and_package_info.py").unwrap_or_default();
    import.purpose = Purpose::Gpu(assigned(&build, "cuda_version").map_or(CUDA, cuda));
    let source = import.source("onnxruntime/__init__.py")?;
    import.needs_modules(&[("numpy", "numpy")])?;
    import.fits_numpy_2(&[1, 19])?;
    import.module(MODULE)?;
    import.open(&Load {
        global: true,
        ..Load::new(import.file("onnxruntime/capi/libonnxruntime_providers_shared.so")?)
    })?;

    let provider = Load::new(import.file(PROVIDER)?);
    match nvidia::major(import).filter(|_| source.contains("def preload_dlls")) {
        Some(major) => load_provider(import, &provider, major, source.contains("optional_dll_filenames")),
        None if import.attempt(&provider)?.is_ok() => Ok(()),
        None => torch::aid(import, &provider),
    }
}

/// For a release that has `preload_dlls`. The latest do not link cuDNN, but open it for the operators that need it.
fn load_provider(import: &mut Import<'_>, provider: &Load, major: u64, opens_cudnn: bool) -> Step {
    import.wheel_for = |import, library| {
        let with_extras = format!("{}[cuda,cudnn]", import.distribution.name);
        nvidia::wheel_for(import, library).map(|_| import.distribution.public_release_as(&with_extras))
    };
    let by = match import.attempt(provider)? {
        Ok(file) => file,
        Err(unaided) => {
            preload_wheels(import, major)?;
            let file = import.open(provider)?;
            warn_of_preloading(import, &unaided, "it falls back on the CPU");
            file
        }
    };
    if !opens_cudnn {
        return Ok(());
    }
    let [cudnn, unversioned] = ["libcudnn.so.9", "libcudnn.so"].map(|name| Load { by, ..Load::new(name) });
    let Err(unaided) = import.attempt(&cudnn)? else { return Ok(()) };
    if import.attempt(&unversioned)?.is_ok() {
        return Ok(());
    }
    preload_wheels(import, major)?;
    match import.open(&cudnn) {
        Ok(_) => warn_of_preloading(import, &unaided, "its convolutions fail"),
        Err(finding) => {
            import.doubt(*finding, "a model fails if it has a convolution, or another operator of cuDNN")
        }
    }
    Ok(())
}

/// What `preload_dlls` loads.
fn preload_wheels(import: &mut Import<'_>, major: u64) -> Step {
    for library in PRELOADED {
        let folder = import.site.join(nvidia::wheel_folder(library, major));
        import.preload(&folder.join(nvidia::soname(library, major)))?;
    }
    Ok(())
}

/// This is how its makers say to install it, and an environment cannot show what the program will call.
fn warn_of_preloading(import: &mut Import<'_>, unaided: &LoadProblem, otherwise: &str) {
    let message = format!(
        "{} finds its CUDA wheels only if the program preloads them, or else {otherwise}: {}",
        import.title(),
        unaided.sentence()
    );
    let finding = Problem::of_rule(import.rule("libraries"), Impact::Warning, message);
    import.findings.push(finding.with_fix("Call `onnxruntime.preload_dlls()` before opening a model."));
}
