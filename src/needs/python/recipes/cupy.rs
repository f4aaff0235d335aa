//! CuPy compiles its kernels with NVRTC, and loads each other library when it is first used.

use super::nvidia;
use super::recipe::{Recipe, api_among, cuda};
use super::rocm;
use crate::loader::Load;
use crate::model::{Problem, Version, cause};
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::peek::peek;

pub(super) const RECIPE: Recipe = Recipe {
    name: "cupy",
    module: "cupy",
    distributions: &["cupy", "cupy-cuda*", "cupy-rocm*", "amd-cupy"],
    import,
    operation: "import cupy
x = cupy.ones((8, 8))
assert float((x @ x).sum()) == 512",
    ..Recipe::PLAIN
};

/// Each library with the module that wraps it, and whether a first operation can do without it.
const LIBRARIES: [(&str, &str, bool); 6] = [
    ("nvrtc", "cupy_backends/cuda/libs/nvrtc", false),
    ("cublas", "cupy_backends/cuda/libs/cublas", false),
    ("cufft", "cupy/cuda/cufft", true),
    ("curand", "cupy_backends/cuda/libs/curand", true),
    ("cusparse", "cupy_backends/cuda/libs/cusparse", true),
    ("cusolver", "cupy_backends/cuda/libs/cusolver", true),
];

fn import(import: &mut Import<'_>) -> Step {
    let installed = RECIPE.installed(import.installation);
    if let [first, second, ..] = installed[..] {
        let message = format!(
            "{} and {} are both installed, and overwrite each other's files",
            first.title(),
            second.title()
        );
        let newest = installed.iter().max_by_key(|own| own.name.strip_prefix("cupy-cuda")).unwrap_or(&first);
        return Err(import.conflict(message, &import.installation.replace(&installed, &newest.pinned())));
    }
    if import.distribution.name.contains("rocm") || import.distribution.name.starts_with("amd") {
        return rocm::unfollowed(import, Some("cupy/_core/core"));
    }
    let stated = import
        .source("cupy/.data/_wheel.json")
        .ok()
        .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    let stated = stated.and_then(|json| Version::find_in(json["cuda"].as_str()?));
    // conda's build and one from source do not say, but they link cuBLAS.
    let linked = || {
        let wrapper = import.module_file(LIBRARIES[1].1).ok()??;
        Version::find_in(&api_among(peek(&wrapper).needed)?.version?)
    };
    let major = stated.or_else(linked).map(|version| version.part(0));
    let Some(major) = major.filter(|major| (12..=13).contains(major)) else {
        import.purpose = Purpose::Gpu(super::recipe::CUDA);
        import.module("cupy/_core/core")?;
        return Err(
            import.unknown("is not built for CUDA 12 or 13, so gpugate cannot tell which libraries it opens")
        );
    };
    import.purpose = Purpose::Gpu(cuda(&major.to_string()));
    import.needs_modules(&[
        ("numpy", "numpy"),
        ("fastrlock", "fastrlock"),
        ("cuda/pathfinder", "cuda-pathfinder"),
    ])?;
    import.fits_numpy_2(&[13, 2])?;
    refuses_numpy_1(import)?;
    for module in ["cupy_backends/cuda/api/runtime", "cupy/_core/core", "cupy/cuda/cub"] {
        let file = import.needed_module_file(module)?;
        nvidia::open_without_wheels(import, &Load::new(file))?;
    }
    let has_pathfinder = import.distribution.requirements().iter().any(|own| own.name == "cuda-pathfinder");
    for (library, module, is_optional) in LIBRARIES {
        match load(import, library, module, major, has_pathfinder) {
            Err(finding) if is_optional => {
                let message = format!("{}; only calls that use that library fail", finding.message);
                import.warn(Problem { message, ..*finding });
            }
            outcome => outcome?,
        }
    }
    if has_pathfinder && !nvidia::has_headers(import) {
        let message =
            format!("{} finds no CUDA headers, which it needs to compile any kernel", import.title());
        let wheel = nvidia::wheel_for(import, &nvidia::soname("cudart", major)).unwrap_or_default();
        let finding = import.mismatch(message, &import.installation.install(&[&wheel]));
        return Err(Box::new(finding.with_cause(cause::PACKAGE_MISSING)));
    }
    Ok(())
}

/// From release 14 on, its modules are built for NumPy 2 alone.
fn refuses_numpy_1(import: &Import<'_>) -> Step {
    let Some(numpy) =
        import.installation.distribution("numpy").filter(|numpy| numpy.version.starts_with("1."))
    else {
        return Ok(());
    };
    let mut stated = import.distribution.requirements().into_iter().filter(|wanted| wanted.name == "numpy");
    let Some(wanted) = stated.find(|wanted| wanted.oldest().is_some_and(|oldest| oldest.first() >= Some(&2)))
    else {
        return Ok(());
    };
    let message = format!("{} is built for NumPy 2, and cannot use {}", import.title(), numpy.title());
    Err(import.mismatch(message, &import.installation.install(&[&wanted.text()])))
}

fn load(import: &mut Import<'_>, library: &str, module: &str, major: u64, has_pathfinder: bool) -> Step {
    let wrapper = import.module_file(module)?;
    if has_pathfinder {
        nvidia::pathfinder(import, library)?;
    }
    let Some(wrapper) = wrapper else { return Ok(()) };
    nvidia::open_without_wheels(import, &Load::new(wrapper))?;
    // A wrapper that does not link its library opens it through ctypes, so the wrapper's RPATH does not count.
    if !has_pathfinder {
        nvidia::open_without_wheels(import, &Load::new(nvidia::soname(library, major)))?;
    }
    Ok(())
}
