//! The recipe for PaddlePaddle. It links no CUDA library, but opens cuDNN and cuBLAS when it first uses a GPU.
//!
//! Where it looks is written in its `paddle/phi/backends/dynload/dynamic_loader.cc`.

use std::path::{Path, PathBuf};

use super::apis::cuda;
use super::nvidia;
use super::recipe::Recipe;
use super::upstream_texts::paddle as text;
use crate::loader::{FailureKind, FileId, Load, LoadFailure};
use crate::model::{Problem, Step, Version};
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::source::string_constant;

pub(super) const RECIPE: Recipe = Recipe {
    name: "paddlepaddle-gpu",
    module: "paddle",
    distributions: &["paddlepaddle-gpu", "paddlepaddle"],
    replay,
    verify_program: include_str!("verify_paddle.py"),
    ..Recipe::DEFAULTS
};

/// The extension module, under its names from release 2.6 back to release 2.0.
const EXTENSIONS: [&str; 3] = ["paddle/base/libpaddle", "paddle/fluid/libpaddle", "paddle/fluid/core_avx"];

/// The folder in which it looks last for cuDNN. It does not look there for cuBLAS.
const TOOLKIT_LIBRARIES: &str = "/usr/local/cuda/lib64";

/// What `paddle/version/__init__.py` says of a CUDA build.
struct CudaBuild {
    cuda: Version,
    cudnn: Version,
    /// It takes its libraries from NVIDIA's wheels. Otherwise it opens them by names without a number, such as
    /// `libcudnn.so`, which only a toolkit or a package for developers provides.
    uses_wheels: bool,
}

impl CudaBuild {
    fn read(source: &str) -> Option<Self> {
        let version = |name| Version::parse(string_constant(source, name)?);
        Some(Self {
            cuda: version(text::CUDA_VERSION)?,
            cudnn: version(text::CUDNN_VERSION)?,
            uses_wheels: string_constant(source, text::USES_WHEELS) == Some("ON"),
        })
    }
}

/// One of NVIDIA's libraries that PaddlePaddle opens.
struct OpenedLibrary {
    /// Its short name, such as `cudnn`, which is also the folder of its wheel.
    name: &'static str,
    /// What a message calls the release that the build needs, such as "cuDNN 8 for CUDA 11".
    title: String,
    /// The number in its soname.
    major: u64,
    /// The folder to try after the loader's own search.
    last_resort: Option<&'static str>,
}

fn replay(import: &mut Import<'_>) -> ImportResult {
    let source = import.read_source("paddle/version/__init__.py")?;
    let Some(build) = CudaBuild::read(&source) else { return replay_other_build(import, &source) };
    import.gpu_use = GpuUse::Through(cuda(&build.cuda.to_string()));
    import.require_modules(&[("numpy", "numpy")])?;
    let extension = load_extension(import)?;
    let caller = ["libphi_core.so", "libphi.so"].into_iter().find_map(|name| import.find_loaded(name));
    let caller = caller.unwrap_or(extension);

    let (cuda_major, cudnn_major) = (build.cuda.part(0), build.cudnn.part(0));
    let cudnn = OpenedLibrary {
        name: "cudnn",
        title: format!("cuDNN {cudnn_major} for CUDA {cuda_major}"),
        major: cudnn_major,
        last_resort: Some(TOOLKIT_LIBRARIES),
    };
    let cublas = OpenedLibrary {
        name: "cublas",
        title: format!("the cuBLAS of CUDA {cuda_major}"),
        major: cuda_major,
        last_resort: None,
    };
    for library in [cudnn, cublas] {
        let file = open(import, &build, &library, caller)?;
        doubt_other_release(import, &library, file)?;
    }
    Ok(())
}

/// Judges a build that names no version of CUDA.
fn replay_other_build(import: &mut Import<'_>, version_source: &str) -> ImportResult {
    if string_constant(version_source, text::CUDA_VERSION) != Some("False") {
        return Err(import.unknown("does not say in version/__init__.py which build it is"));
    }
    // The CPU build reaches other vendors' accelerators through plug-ins.
    if import.has_file("paddle_custom_device") {
        return Err(import.unknown("has a plug-in for a device, which gpugate cannot follow"));
    }
    let installed = RECIPE.installed_packages(import.installation);
    let gpu_build = installed.iter().find(|package| package.name == RECIPE.name);
    let fix = import
        .installation
        .replace(&installed, &gpu_build.map_or(RECIPE.name.to_owned(), |gpu| gpu.pinned()));
    match (gpu_build, installed.iter().find(|package| package.name != RECIPE.name)) {
        (Some(gpu_build), Some(cpu_build)) => {
            let message = format!("{} overwrote the files of {}", cpu_build.title(), gpu_build.title());
            Err(import.conflict(message, fix))
        }
        (Some(_), None) => {
            Err(import.unknown("is built for another API than CUDA, which gpugate cannot follow"))
        }
        (None, _) => {
            import.gpu_use = GpuUse::cpu_only_build(Step::ByToolkit(vec![("CUDA", fix)]).into());
            Ok(())
        }
    }
}

fn load_extension(import: &mut Import<'_>) -> ImportResult<FileId> {
    let is_there = |module: &&str| import.has_file(&format!("{module}.so"));
    let module = EXTENSIONS.into_iter().find(is_there).unwrap_or(EXTENSIONS[0]);
    import.load_extension(module)
}

/// Opens a library as PaddlePaddle does: from its wheel if the build uses wheels, then by name, then from the last resort.
fn open(
    import: &mut Import<'_>,
    build: &CudaBuild,
    library: &OpenedLibrary,
    caller: FileId,
) -> ImportResult<FileId> {
    let number = if build.uses_wheels { format!(".{}", library.major) } else { String::new() };
    let file = format!("lib{}.so{number}", library.name);
    let load_of = |path: PathBuf| Load { by: caller, lazy: true, ..Load::new(path) };
    let in_wheel = build.uses_wheels.then(|| import.site.join(format!("nvidia/{}/lib/{file}", library.name)));
    let in_last_resort = library.last_resort.map(|folder| Path::new(folder).join(&file));
    for path in in_wheel.into_iter().chain([PathBuf::from(&file)]).chain(in_last_resort) {
        if let Ok(loaded) = import.try_load(&load_of(path))? {
            return Ok(loaded);
        }
    }
    // Loading it by name once more gives the failure to report.
    import.try_load(&load_of(file.into()))?.map_err(|failure| explain(import, build, library, &failure))
}

fn explain(
    import: &Import<'_>,
    build: &CudaBuild,
    library: &OpenedLibrary,
    failure: &LoadFailure,
) -> Box<Problem> {
    let problem = import.explain(failure);
    let file = format!("lib{}.so", library.name);
    let lacks_link = matches!(&failure.kind, FailureKind::LibraryMissing { name, .. } if *name == file);
    if build.uses_wheels || !lacks_link {
        return problem;
    }
    Box::new(problem.with_fix(format!(
        "Install {}, and put the folder that holds {file} in LD_LIBRARY_PATH. NVIDIA's wheels have only {file}.{}, so \
         they also need a link named {file}.",
        library.title, library.major
    )))
}

/// Withholds the pass if a library that was opened by a name without a number is of another major version than the build's.
fn doubt_other_release(import: &mut Import<'_>, library: &OpenedLibrary, file: FileId) -> ImportResult {
    let path = &import.process()?.file(file).path;
    let found = nvidia::version_of(import.installation, path);
    if let Some(found) = found.filter(|found| found.part(0) != library.major) {
        let problem = nvidia::wrong_version(import, file, &library.title, &found);
        let problem =
            problem.with_fix(format!("Put the folder of {} first in LD_LIBRARY_PATH.", library.title));
        import.doubt(problem, "a program fails if it calls a function that this version lacks");
    }
    Ok(())
}
