//! The recipe for llama-cpp-python. It opens `libllama.so`, and how that was built decides which GPU it uses.

use std::path::{Path, PathBuf};

use super::apis::{VULKAN, api_among};
use super::nvidia;
use super::recipe::Recipe;
use crate::loader::{Load, Loaded};
use crate::model::{Fix, Step};
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::installer::sole_command;
use crate::needs::python::library_summary::LibrarySummary;

pub(super) const RECIPE: Recipe = Recipe {
    name: "llama-cpp-python",
    module: "llama_cpp",
    distributions: &["llama-cpp-python"],
    replay,
    verify_program: include_str!("verify_llama_cpp.py"),
    ..Recipe::DEFAULTS
};

/// The GPU backends of ggml, which llama.cpp computes with. Each is a library such as `libggml-cuda.so`.
const GGML_BACKENDS: [&str; 5] = ["cuda", "hip", "sycl", "vulkan", "opencl"];

fn replay(import: &mut Import<'_>) -> ImportResult {
    let (system, libllama) = (import.system(), find_libllama(import)?);
    let mut possible_backends =
        GGML_BACKENDS.iter().map(|name| libllama.with_file_name(format!("libggml-{name}.so")));
    let ggml_backend = possible_backends.find(|path| system.exists(path));
    // The API is recorded before the load, which may fail, so that a machine without the driver is told that it
    // lacks the driver.
    import.gpu_use = ggml_backend
        .as_ref()
        .and_then(|path| api_among(LibrarySummary::read(system, path).linked_names))
        .into();
    for file in [libllama].into_iter().chain(ggml_backend) {
        nvidia::load_without_wheels(import, &Load::new(file))?;
    }
    let Some(mut api) = api_among(import.new_files().flat_map(Loaded::linked_names)) else {
        import.gpu_use = GpuUse::cpu_only_build(install_gpu_build(import));
        return Ok(());
    };
    // ggml asks more of a Vulkan device than Vulkan's loader does.
    if api.key == VULKAN.key {
        api.runtime = Some("libggml-vulkan.so".to_owned());
    }
    import.gpu_use = GpuUse::Through(api);
    Ok(())
}

/// Finds the `libllama.so` that the package opens.
fn find_libllama(import: &Import<'_>) -> ImportResult<PathBuf> {
    const IN_OLDER_RELEASES: &str = "llama_cpp/libllama.so";
    if let Some(folder) = import.installation.variable("LLAMA_CPP_LIB_PATH") {
        Ok(Path::new(folder).join("libllama.so"))
    } else if import.has_file(IN_OLDER_RELEASES) {
        Ok(import.site.join(IN_OLDER_RELEASES))
    } else if let Some(prefix) =
        import.installation.conda_prefix().filter(|_| import.distribution.is_from_conda())
    {
        Ok(prefix.join("lib/libllama.so"))
    } else {
        import.require_file("llama_cpp/lib/libllama.so")
    }
}

/// Returns the fix that gets a build for the machine's GPU. conda has one for CUDA, and pip has to compile one.
fn install_gpu_build(import: &Import<'_>) -> Fix {
    let (installation, package) = (import.installation, &import.distribution);
    if let Some(fix) = installation.conda_install_for(package, &[], &["llama.cpp=*=cuda*"]) {
        return Step::ByToolkit(vec![("CUDA", fix)]).into();
    }
    let compile_with = |option: &str| {
        let reinstall = installation.reinstall_with_pip(package, &["--no-cache-dir"]);
        match sole_command(&reinstall) {
            Some(command) => command.with_setting("CMAKE_ARGS", &format!("-D{option}=on")).into(),
            None => reinstall.then(format!("Build it with {option} on.")),
        }
    };
    Step::ByToolkit(vec![("CUDA", compile_with("GGML_CUDA")), ("ROCm", compile_with("GGML_HIP"))]).into()
}
