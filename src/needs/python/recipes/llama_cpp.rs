//! llama-cpp-python opens `libllama.so`. What that is built with decides which GPU it uses.

use std::path::PathBuf;

use super::nvidia;
use super::recipe::{Recipe, api_among};
use crate::loader::{Load, Loaded};
use crate::needs::python::import::{Api, Import, Purpose, Step};
use crate::needs::python::peek::peek;
use crate::needs::python::remedy::Remedy;

pub(super) const RECIPE: Recipe = Recipe {
    name: "llama-cpp-python",
    module: "llama_cpp",
    distributions: &["llama-cpp-python"],
    import,
    // Any computing would take a model.
    operation: "import llama_cpp
llama_cpp.llama_backend_init()
assert llama_cpp.llama_supports_gpu_offload(), 'it finds no GPU to offload to'",
    ..Recipe::PLAIN
};

const GPU_PARTS: [&str; 5] = ["cuda", "hip", "sycl", "vulkan", "opencl"];

fn import(import: &mut Import<'_>) -> Step {
    let installation = import.installation;
    let chosen =
        installation.variable("LLAMA_CPP_LIB_PATH").map(|folder| PathBuf::from(folder).join("libllama.so"));
    let older = || Some(import.site.join("llama_cpp/libllama.so")).filter(|path| path.exists());
    let condas = || {
        Some(installation.conda_prefix()?.join("lib/libllama.so"))
            .filter(|_| import.distribution.is_from_conda())
    };
    let library =
        chosen.or_else(older).or_else(condas).map_or_else(|| import.file("llama_cpp/lib/libllama.so"), Ok)?;
    let beside =
        |part: &&str| Some(library.with_file_name(format!("libggml-{part}.so"))).filter(|path| path.exists());
    let part = GPU_PARTS.iter().find_map(beside);
    // Known before the load, so that a machine without the driver is told just that.
    if let Some(api) = part.as_ref().and_then(|part| api_among(peek(part).needed)) {
        import.purpose = Purpose::Gpu(api);
    }
    for file in [library].into_iter().chain(part) {
        nvidia::open_without_wheels(import, &Load::new(file))?;
    }
    let Some(api) = api_among(import.new_files().flat_map(Loaded::linked_names)) else {
        if let Some(remedy) = installation.conda_install(&[], &["llama.cpp=*=cuda*"])
            && import.distribution.is_from_conda()
        {
            return import.cpu_only(&remedy);
        }
        let remedy = match installation.install_again(&import.distribution, &["--no-cache-dir"]) {
            Remedy::Command(build) => Remedy::Command(build.with_setting("CMAKE_ARGS", "-DGGML_CUDA=on")),
            Remedy::Advice(advice) => Remedy::Advice(format!("{advice} Build it with GGML_CUDA on.")),
        };
        return import.cpu_only(&remedy);
    };
    // ggml asks more of a Vulkan device than the loader does.
    let runtime = api.runtime.clone().or((api.key == "vulkan").then(|| "libggml-vulkan.so".to_owned()));
    import.purpose = Purpose::Gpu(Api { runtime, ..api });
    Ok(())
}
