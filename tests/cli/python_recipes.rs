//! Tests of the ways in which each known package fails, on imitations of its layout. `ci/checks/python` and
//! `ci/manual/gpu` use real packages.

use crate::support::*;

fn empty_venv() -> Venv {
    Venv::new(Sandbox::new())
}

/// Puts empty libraries of these names in the folder that the wheels of CUDA 13 share.
fn add_wheel_libraries(venv: &Venv, names: &str) {
    for name in names.split(' ') {
        venv.library(&format!("site/nvidia/cu13/lib/{name}"), "", "");
    }
}

#[test]
#[ignore = "needs Python"]
fn of_two_wheels_with_one_file_the_last_written_decides() {
    let venv = empty_venv().with_torch();
    venv.nccl("cu12-2.18.1", "char ncclOld[9000] = {1};");
    assert!(!venv.imports("torch"));
    venv.fails("package-conflict", &[])
        .says("nvidia-nccl-cu12 2.18.1 overwrote")
        .says("nvidia-nccl-cu12 nvidia-nccl-cu13 && uv pip install");
    venv.shell("rm -r site/nvidia_nccl_cu12* site/nvidia/nccl");
    venv.fails("library-missing", &[]).says("nvidia-nccl-cu13 2.32.3 installed it, and it has been deleted");
    venv.nccl("cu12-2.18.1", "char ncclOld[9000] = {1};").nccl("cu13-2.32.3", "int ncclNew;");
    assert!(venv.imports("torch"));
    venv.check(&["--strict"]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn only_what_the_variable_can_reach_is_shadowed() {
    let venv = empty_venv().with_torch();
    venv.library("old/libnccl.so.2", "", "").cudnn("old", 14).cudnn("new", 20);
    let venv = venv.env("LD_LIBRARY_PATH", "old:new/cudnn/lib");
    assert!(venv.imports("torch"));
    venv.check(&["--strict"]).exits(0);
    let venv = venv.env("LD_LIBRARY_PATH", "old:old/cudnn/lib");
    venv.fails("library-shadowed", &[])
        .says("needs cuDNN 9.19")
        .says("is version 9.14.0")
        .says("`export LD_LIBRARY_PATH=old`");
    venv.shell("rm -r old/cudnn/include");
    venv.check(&[]).exits(3).says("nothing says which version");
    venv.env("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK", "1").check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn torch_preloads_the_wheels_that_its_source_lists() {
    let venv = empty_venv().with_torch();
    venv.shell(
        "mkdir -p site/nvidia/other && mv site/nvidia/nccl/lib site/nvidia/other && rm -r site/nvidia_nccl*",
    )
    .exits(0);
    venv.fails("library-missing", &[]);
    let source = venv.read("site/torch/__init__.py")
        + "[('absent', 'libx.so.*[0-9]'), ('other', 'libnccl.so.*[0-9]')]\n";
    venv.write("site/torch/__init__.py", format!("{source}_preload_cuda_deps()"));
    venv.fails("library-missing", &[]);
    venv.write("site/torch/__init__.py", format!("{source}_preload_cuda_deps(required=False)"));
    venv.check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn what_most_programs_need_of_torch_is_unknown_where_it_is_lacking() {
    let venv = empty_venv().with_torch();
    venv.module("site/torchvision/_C.so", "", "").write("site/torchvision/__init__.py", "");
    venv.record("torchvision-0.26.0+cpu", "torchvision", &[]);
    venv.check(&[]).exits(3).says("torchvision 0.26.0+cpu is a CPU-only build");
    venv.shell("rm -r site/torchvision* && mv site/torch-2.11.0.dist-info site/torch-2.2.2.dist-info")
        .exits(0);
    venv.check(&[]).exits(0);
    venv.record("numpy-2.0.0", "none", &[]).check(&[]).exits(3).says("built for NumPy 1").says("'numpy<2'");
    venv.check(&["--waive", "python.torch.packages"]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn an_extension_has_to_fit_torch_and_its_cuda() {
    let venv = empty_venv().with_torch();
    let using = |symbol: &str| format!("extern int {symbol}; int *used = &{symbol};");
    venv.extension("ops", &using("_ZN3c103newEv"), "");
    assert!(venv.imports("ops"));
    venv.record("ops-1.0", "ops", &["torch (==2.9.0)"]).check(&[]).exits(0).says("asks for torch==2.9.0");
    venv.extension("ops", &using("_ZN3c103oldERKSs"), "");
    assert!(!venv.imports("ops"));
    venv.fails("package-mismatch", &[])
        .says("ops 1.0 does not fit torch 2.11.0+cu130, as it has the old C++ ABI");
    venv.check(&["--package", "torch"]).exits(0);
    venv.library("other/libcudart.so.12", "", "").extension("ops", "", "other/libcudart.so.12");
    assert!(!venv.imports("ops"));
    venv.fails("package-mismatch", &["--package", "ops"]).says("libcudart.so.12");

    venv.extension("torchvision", "", "")
        .write("site/torchvision/extension.py", "'different CUDA major versions'");
    for (build, code) in [("cu132", 0), ("cu128", 1)] {
        venv.write("site/torchvision/version.py", format!("__version__ = '1.0+{build}'"));
        venv.check(&["--package", "torchvision"]).exits(code);
    }
    venv.shell("rm -r site/torch site/torch-*");
    venv.fails("package-missing", &["--package", "torchvision"]).says("torch, which is not installed");
}

#[test]
#[ignore = "needs Python"]
fn bitsandbytes_loads_one_of_its_libraries() {
    let venv = empty_venv().with_torch();
    venv.write("site/bitsandbytes/libbitsandbytes_cuda118.so", "").write("site/bitsandbytes/__init__.py", "");
    venv.library("site/bitsandbytes/libbitsandbytes_cuda132.so", "", "")
        .write("site/bitsandbytes/cextension.py", "");
    venv.record("bitsandbytes-0.48.0", "bitsandbytes", &[]);
    venv.fails("package-mismatch", &[])
        .says("no libbitsandbytes_cuda130.so")
        .says("export BNB_CUDA_VERSION=132");
    venv.write("site/bitsandbytes/cextension.py", "def _find_cuda_libs(): pass");
    venv.check(&[]).exits(0);
    let venv = venv.env("BNB_CUDA_VERSION", "");
    venv.check(&[]).exits(0);
    venv.write("site/bitsandbytes/cextension.py", "def _find_cuda_libs(): override_value is not None");
    venv.check(&[]).exits(1).says("unset BNB_CUDA_VERSION");
    venv.env("BNB_CUDA_VERSION", "118").check(&[]).exits(1).says("unset BNB_CUDA_VERSION");
}

#[test]
#[ignore = "needs Python"]
fn jax_needs_its_own_plugin_and_libraries_that_load() {
    let venv = empty_venv();
    venv.write("site/jax/__init__.py", "").write("site/jax/version.py", "_minimum_jaxlib_version = '0.12.0'");
    venv.record("jax-0.12.1", "jax", &[]).record("jaxlib-0.12.1", "jaxlib", &[]);
    venv.fails("cpu-only-build", &[]).says("'jax[cuda13]==0.10.2'");
    venv.record("jax_cuda13_plugin-0.12.0", "none", &[])
        .fails("package-mismatch", &[])
        .says("jax-cuda13-plugin 0.12.0");

    venv.shell("rm -r site/jax_cuda13*");
    venv.record("jax_cuda13_plugin-0.12.1", "none", &["nvidia-cudnn-cu13>=9.12.0.46; extra == 'with-cuda'"]);
    venv.module("site/jax_cuda13_plugin/_versions.so", "", "").module(
        "site/jax_cuda13_plugin/cuda_plugin_extension.so",
        "",
        "",
    );
    venv.library("site/jax_plugins/xla_cuda13/xla_cuda_plugin.so", "", "").cudnn("site/nvidia", 19);
    venv.write("site/jax_plugins/xla_cuda13/__init__.py", "def _load_nvidia_libraries(): pass");
    add_wheel_libraries(&venv, "libcudart.so.13 libcufft.so.12 libcupti.so.13 libcublas.so.13");
    let linker = "site/nvidia/cu13/lib/libnvJitLink.so.13";
    venv.library(linker, "int __nvJitLinkCreate_13_0;", "").library("useless/libnvJitLink.so.13", "", "");
    let source = "extern int __nvJitLinkCreate_13_0; int *used = &__nvJitLinkCreate_13_0;";
    venv.library(
        "site/nvidia/cu13/lib/libcusparse.so.12",
        source,
        &format!("{linker} -Wl,--enable-new-dtags,-rpath,'$ORIGIN'"),
    );
    venv.check(&[]).exits(3).says("finds no libdevice");
    let check_with =
        |setting: &str| venv.shell(&format!("{setting} gpugate check --python env --from machine.json"));
    check_with("XLA_FLAGS=--xla_gpu_cuda_data_dir=kit").exits(3);
    venv.write("kit/nvvm/libdevice/libdevice.10.bc", "");
    check_with("XLA_FLAGS=--xla_gpu_cuda_data_dir=kit").exits(0);
    venv.shell("mv kit/nvvm site/nvidia/cu13").exits(0);
    venv.check(&[]).exits(0);

    check_with("JAX_PLATFORMS=cuda,cpu").exits(0);
    check_with("JAX_PLATFORMS=cpu,cuda").exits(1).says("kept off the GPU");
    check_with("JAX_PLATFORM_NAME=cpu").exits(1).says("unset JAX_PLATFORM_NAME");
    check_with("JAX_PLATFORMS=gpu").exits(1).says(r#"start the platform "rocm""#);
    check_with("JAX_PLATFORMS=cuda,tpu").exits(1);
    venv.record("libtpu-0.0.30", "none", &[]);
    check_with("JAX_PLATFORMS=cuda,tpu").exits(3);

    // Its users take torch for CPUs on purpose.
    venv.module("site/torch/_C.abi3.so", "", "").write("site/torch/version.py", "cuda = None\n");
    venv.write("site/torch/__init__.py", "")
        .check(&[])
        .exits(0)
        .says("WARNING python: torch is a CPU-only build");
    venv.shell("rm -r site/torch").exits(0);

    venv.cudnn("old", 14).cudnn("older", 11);
    let venv = venv.env("LD_LIBRARY_PATH", "old/cudnn/lib");
    venv.check(&[]).exits(0);
    let venv = venv.env("LD_LIBRARY_PATH", "older/cudnn/lib");
    venv.fails("library-shadowed", &[]).says("needs cuDNN 9.12");
    let venv = venv.env("LD_LIBRARY_PATH", "useless");
    venv.check(&[]).exits(1).says("libcusparse.so.12");
    venv.env("JAX_PLATFORMS", "cpu").check(&[]).exits(1).says("unset JAX_PLATFORMS");
}

#[test]
#[ignore = "needs Python"]
fn tensorflow_opens_all_its_libraries_by_name() {
    let venv = empty_venv();
    venv.write("site/tensorflow/__init__.py", "").record("tensorflow-2.22.0", "tensorflow", &[]);
    venv.write(
        "site/tensorflow/python/platform/build_info.py",
        "[('is_cuda_build', True), ('is_rocm_build', False)]",
    );
    let numbers = ["CUDA", "CUDART", "CUBLAS", "CUFFT", "CUSOLVER", "CUSPARSE", "CUDNN"];
    let header = numbers.map(|name| format!("#define TF_{name}_VERSION \"13\"\n")).concat();
    venv.write("site/tensorflow/include/third_party/gpus/cuda/cuda_config.h", header);
    venv.module(
        "site/tensorflow/python/_pywrap_tensorflow_internal.so",
        "",
        "-Wl,-rpath,'$ORIGIN/../../nvidia/cu13/lib'",
    );
    add_wheel_libraries(
        &venv,
        "libcudart.so.13 libcublas.so.13 libcublasLt.so.13 libcufft.so.13 libcusparse.so.13 libcudnn.so.13",
    );
    venv.fails("library-missing", &[]).says("libcusolver.so.13").says("'tensorflow[and-cuda]==2.22.0'");
    add_wheel_libraries(&venv, "libcusolver.so.13");
    venv.check(&[]).exits(0);

    venv.shell(
        "cd site/nvidia/cu13/lib && mv libcudnn.so.13 libcudnn.so.13.1.0 && ln -s \
        libcudnn.so.13.1.0 libcudnn.so.13",
    )
    .exits(0);
    venv.record("tensorflow-2.22.0", "tensorflow", &["nvidia-cudnn-cu13>=13.1; extra == 'and-cuda'"])
        .check(&[])
        .exits(0);
    venv.record("tensorflow-2.22.0", "tensorflow", &["nvidia-cudnn-cu13>=13.3; extra == 'and-cuda'"]);
    venv.fails("package-mismatch", &[]).says("needs cuDNN 13.3");
}

#[test]
#[ignore = "needs Python"]
fn cupy_needs_a_compiler_and_no_twin() {
    let venv = empty_venv();
    for module in ["cupy_backends/cuda/api/runtime", "cupy/_core/core", "cupy/cuda/cub"] {
        venv.module(&format!("site/{module}.so"), "", "");
    }
    venv.write("site/cupy/__init__.py", "").write("site/cupy/.data/_wheel.json", r#"{"cuda": "13.x"}"#);
    venv.record("cupy_cuda13x-14.2.0", "cupy", &["cuda-pathfinder==1.*", "numpy>=2.0"]);
    venv.write("site/numpy/__init__.py", "").record("numpy-1.26.4", "numpy", &[]);
    venv.fails("package-missing", &[]).says("imports cuda-pathfinder, which is not installed");
    venv.write("site/cuda/pathfinder/__init__.py", "")
        .fails("package-mismatch", &[])
        .says("built for NumPy 2");
    venv.shell("mv site/numpy-1.26.4.dist-info site/numpy-2.0.0.dist-info").exits(0);
    venv.fails("library-missing", &[])
        .says("cupy-cuda13x 14.2.0 needs libnvrtc.so.13")
        .says("'cupy-cuda13x[ctk]==14.2.0'`");
    add_wheel_libraries(&venv, "libnvrtc.so.13 libcublas.so.13 libcublasLt.so.13");
    venv.fails("package-missing", &[]).says("finds no CUDA headers").says("[ctk]==14.2.0'`");
    venv.library("kit/lib64/libcudart.so.13", "", "").write("kit/include/cuda_runtime.h", "");
    venv.shell("LD_LIBRARY_PATH=kit/lib64 gpugate check --python env --from machine.json").exits(0);
    venv.write("site/nvidia/cu13/include/cuda_runtime.h", "");
    venv.check(&[]).exits(0).says("WARNING python: cupy-cuda13x 14.2.0 needs libcufft.so.12");
    venv.on(&node("old", "12.8")).check(&[]).exits(1).says("CUDA 13");
    venv.record("cupy_cuda12x-14.2.0", "cupy", &[]).fails("package-conflict", &[]).says("cupy-cuda12x");

    // A CuPy for CUDA 12 takes the NVRTC that was left behind.
    venv.shell("rm -r site/cupy_cuda13x*").exits(0);
    venv.write("site/cupy/.data/_wheel.json", r#"{"cuda": "12.x"}"#);
    venv.record("cupy_cuda12x-14.2.0", "cupy", &["cuda-pathfinder==1.*"]);
    venv.record("nvidia_cuda_nvrtc-13.0.88", "nvidia/cu13", &[]);
    venv.on(&linux_with("13.0", &["9.0"])).check(&[]).exits(0);
    venv.on(&linux_with("13.0", &["7.0"]))
        .check(&[])
        .exits(1)
        .says("the newest NVRTC")
        .says("nvidia-cuda-nvrtc`");
}

#[test]
#[ignore = "needs Python"]
fn onnxruntime_needs_its_provider_to_load() {
    let venv = empty_venv();
    let (capi, module) = ("site/onnxruntime/capi", "site/onnxruntime/capi/onnxruntime_pybind11_state.so");
    venv.module(module, "", "").library(&format!("{capi}/libonnxruntime_providers_shared.so"), "", "");
    venv.library("other/libcublas.so.13", "", "");
    venv.library(&format!("{capi}/libonnxruntime_providers_cuda.so"), "", "other/libcublas.so.13");
    venv.write(&format!("{capi}/build_and_package_info.py"), "cuda_version = '13.0'");
    venv.write("site/onnxruntime/__init__.py", "def preload_dlls(): pass");
    venv.record("onnxruntime_gpu-1.32.0", "onnxruntime", &[]);
    venv.fails("library-missing", &[]).says("'onnxruntime-gpu[cuda,cudnn]==1.32.0'");
    add_wheel_libraries(&venv, "libcublas.so.13");
    venv.check(&[]).exits(0).says("preload_dlls()");
    venv.write("site/onnxruntime/__init__.py", "def preload_dlls(): optional_dll_filenames = {}");
    venv.check(&[]).exits(3).says("libcudnn.so.9").says("if it has a convolution");
    venv.cudnn("site/nvidia", 19).check(&[]).exits(0);
    venv.shell("LD_LIBRARY_PATH=other gpugate check --python env --from machine.json")
        .exits(0)
        .says("its convolutions fail");
    venv.shell("mv site/onnxruntime_gpu-1.32.0.dist-info site/onnxruntime_gpu-1.18.1.dist-info");
    venv.record("numpy-2.0.0", "none", &[]).fails("package-mismatch", &[]).says("'numpy<2'");
    venv.shell("mv site/onnxruntime_gpu-1.18.1.dist-info site/onnxruntime_gpu-1.19.0.dist-info");
    venv.check(&[]).exits(0);
    venv.shell("mv site/onnxruntime_gpu-1.19.0.dist-info site/onnxruntime_gpu-1.27.0.dist-info");
    venv.module(module, "char other[9000] = {1};", "").record("onnxruntime-1.32.0", "onnxruntime", &[]);
    venv.fails("package-conflict", &[]).says("onnxruntime 1.32.0 overwrote");
    venv.module(module, "", "").check(&[]).exits(0).says("shares its files");
    venv.record("speech-1.0", "none", &["onnxruntime<2"]);
    venv.check(&[]).exits(0).says("shares its files").never_says("uninstall");
    venv.on(&linux_with("12.2", &["8.0"]))
        .check(&[])
        .exits(1)
        .says("[cuda,cudnn]==1.26.0")
        .never_says("uninstall");
    // One fix brings back both the overwritten files and the missing libraries.
    venv.module(module, "char other[9000] = {1};", "").shell("rm -r site/nvidia").exits(0);
    venv.on(&linux_with("13.0", &["9.0"]))
        .fails("package-conflict", &[])
        .says("python onnxruntime-gpu && ")
        .says("'onnxruntime-gpu==1.27.0' nvidia-cublas");
}

#[test]
#[ignore = "needs Python"]
fn a_cudnn_without_code_for_an_old_gpu_is_a_doubt() {
    let venv = empty_venv();
    let capi = "site/onnxruntime/capi";
    venv.module(&format!("{capi}/onnxruntime_pybind11_state.so"), "", "").cudnn("site/nvidia", 11);
    venv.library(&format!("{capi}/libonnxruntime_providers_shared.so"), "", "");
    venv.library(
        &format!("{capi}/libonnxruntime_providers_cuda.so"),
        "",
        "site/nvidia/cudnn/lib/libcudnn.so.9",
    );
    venv.write(&format!("{capi}/build_and_package_info.py"), "cuda_version = '12.8'");
    venv.write("site/onnxruntime/__init__.py", "def preload_dlls(): pass");
    venv.record("onnxruntime_gpu-1.26.0", "onnxruntime", &[]);
    venv.on(&linux_with("13.0", &["7.5"])).check(&[]).exits(0);
    venv.on(&linux_with("13.0", &["7.0"])).check(&[]).exits(3).says("Put cuDNN 9.10 in the place of");
    venv.record("nvidia_cudnn_cu12-9.11.0.98", "nvidia/cudnn", &[]);
    venv.check(&[]).exits(3).says("before Turing").says("'nvidia-cudnn-cu12==9.10.2.21'");
    venv.shell("mv site/nvidia_cudnn_cu12-9.11.0.98.dist-info site/nvidia_cudnn_cu12-9.10.2.21.dist-info")
        .exits(0);
    venv.check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn llama_cpp_is_what_lies_beside_it_and_numba_counts_only_when_meant() {
    let venv = empty_venv();
    venv.write("site/llama_cpp/__init__.py", "").library("site/llama_cpp/lib/libllama.so", "", "");
    venv.record("llama_cpp_python-0.3.16", "llama_cpp", &[]);
    venv.fails("cpu-only-build", &[]).says("CMAKE_ARGS='-DGGML_CUDA=on' uv");
    venv.on(&linux_with_amd("gfx1100")).check(&[]).says("CMAKE_ARGS='-DGGML_HIP=on' uv");
    venv.on(&cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]));
    venv.library("toolkit/libcudart.so.13", "", "");
    venv.library("site/llama_cpp/lib/libggml-cuda.so", &gpu_code(), "toolkit/libcudart.so.13");
    venv.fails("library-missing", &[]).says("nvidia-cuda-runtime && export LD_LIBRARY_PATH=");
    let venv = venv.env("LD_LIBRARY_PATH", "toolkit");
    venv.write("site/numba/__init__.py", "").module("site/numba/_dispatcher.so", "", "").record(
        "numba-0.68.0",
        "numba",
        &[],
    );
    venv.check(&["--strict"]).exits(0).never_says("numba");
    venv.library("toolkit/libnvvm.so.4", "", "").check(&["--package", "numba"]).exits(0).says("numba 0.68.0");
    for (value, code) in [("0", 0), ("yes", 0), ("1", 1)] {
        let check = "gpugate check --python env --package numba --from machine.json";
        venv.shell(&format!("NUMBA_DISABLE_CUDA={value} {check}")).exits(code);
    }
    venv.record("numba-0.68.0", "numba", &["numpy<2.5,>=1.22"]).record("numpy-2.5.5", "none", &[]);
    venv.write("site/numpy/__init__.py", "")
        .fails("package-mismatch", &["--package", "numba"])
        .says("refuses numpy 2.5.5");
}

#[test]
#[ignore = "needs Python"]
fn numba_finds_nvvm_in_a_wheel_of_cuda_12_or_beside_a_toolkits_nvrtc() {
    let venv = empty_venv();
    venv.write("site/numba/__init__.py", "").module("site/numba/_dispatcher.so", "", "");
    venv.record("numba-0.68.0", "numba", &[]).record("numba_cuda-0.30.4", "none", &["cuda-pathfinder"]);
    venv.library("kit/lib64/libnvrtc.so.12", "", "");
    let venv = venv.env("LD_LIBRARY_PATH", "kit/lib64");
    venv.fails("library-missing", &[]).says("libnvvm");
    venv.library("site/nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so", "", "").check(&[]).exits(0);
    venv.shell("rm -r site/nvidia");
    venv.library("kit/nvvm/lib64/libnvvm.so.4", "", "").check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn an_extension_needs_the_functions_that_it_takes_from_the_other_machines_driver() {
    let venv = empty_venv().with_torch();
    venv.library("link/libcuda.so.1", "int cuCtxSynchronize_v2() {}", "");
    venv.extension("ops", "int f() { return cuCtxSynchronize_v2(); }", "link/libcuda.so.1");
    let venv = venv.env("LD_LIBRARY_PATH", "");
    venv.write("site/torch/version.py", "cuda = '12.8'\n");
    venv.on(&node("n", "13.0")).check(&["--strict"]).exits(0);
    venv.on(&node("n", "12.9")).check(&[]).exits(1).says("cuCtxSynchronize_v2, which came with CUDA 13.0");
}

#[test]
#[ignore = "needs Python"]
fn paddle_opens_cudnn_and_cublas_by_names_without_a_number_unless_it_uses_wheels() {
    let venv = empty_venv();
    let version = "cuda_version     = '11.8'\ncudnn_version    = '8.6.0'\n";
    venv.module("site/paddle/base/libpaddle.so", &gpu_code(), "").write("site/paddle/__init__.py", "");
    venv.write("site/paddle/version/__init__.py", version).record("paddlepaddle_gpu-2.6.2", "paddle", &[]);
    venv.library("kit/libcudnn.so.8.9.7", "", "").library("kit/libcudnn.so.9.1.0", "", "");
    let venv = venv.env("LD_LIBRARY_PATH", "kit");
    venv.fails("library-missing", &[]).says("needs libcudnn.so,").says("Install cuDNN 8 for CUDA 11");
    venv.shell("ln -s libcudnn.so.8.9.7 kit/libcudnn.so").exits(0);
    venv.fails("library-missing", &[]).says("needs libcublas.so,");
    venv.library("kit/libcublas.so", "", "").check(&["--strict"]).exits(0).says("2.6.2 (CUDA 11.8)");
    venv.run(&["check", "--python", "env", "--package", "paddlepaddle-gpu"]).exits(1);
    venv.shell("ln -sf libcudnn.so.9.1.0 kit/libcudnn.so").exits(0);
    venv.check(&[]).exits(3).says("is version 9.1.0");

    venv.write("site/paddle/version/__init__.py", format!("{version}with_pip_cuda_libraries = 'ON'\n"));
    venv.fails("library-missing", &[]).says("libcudnn.so.8");
    venv.library("site/nvidia/cudnn/lib/libcudnn.so.8", "", "");
    venv.library("site/nvidia/cublas/lib/libcublas.so.11", "", "").check(&[]).exits(0);

    venv.write("site/paddle/version/__init__.py", "cuda_version = 'False'\n");
    venv.record("paddlepaddle-2.6.2", "paddle", &[]).fails("package-conflict", &[]).says("overwrote");
    venv.shell("rm -r site/paddlepaddle_gpu*").exits(0);
    venv.fails("cpu-only-build", &[]).says("paddlepaddle-gpu");
}

#[test]
#[ignore = "needs Python"]
fn torchcodec_needs_one_release_of_ffmpeg() {
    let venv = empty_venv().with_torch();
    for release in [6, 7] {
        let (ffmpeg, core) = (
            format!("ffmpeg{release}/libavcodec.so.9{release}"),
            format!("site/torchcodec/libtorchcodec_core{release}.so"),
        );
        venv.library(&ffmpeg, "", "").library(
            &core,
            "",
            &format!("site/torch/lib/libtorch_cuda.so {ffmpeg}"),
        );
        venv.library(&format!("site/torchcodec/libtorchcodec_custom_ops{release}.so"), "", &core);
    }
    venv.write("site/torchcodec/__init__.py", "").write("site/torchcodec/_core/ops.py", "");
    venv.record("torchcodec-0.11.1", "torchcodec", &[]);
    venv.fails("library-missing", &[]).says("FFmpeg's shared libraries").says("from 6 to 7");
    let with_ffmpeg_6 =
        || venv.shell("LD_LIBRARY_PATH=ffmpeg6 gpugate check --python env --from machine.json --strict");
    with_ffmpeg_6().exits(0);

    // Debian's FFmpeg links OpenCL, which torchcodec does not use.
    venv.library("ffmpeg6/libOpenCL.so.1", "", "").library(
        "ffmpeg6/libavcodec.so.96",
        "",
        "ffmpeg6/libOpenCL.so.1",
    );
    venv.library("site/torchcodec/libtorchcodec_core6.so", "", "ffmpeg6/libavcodec.so.96").record(
        "torchcodec-0.11.1",
        "torchcodec",
        &[],
    );
    with_ffmpeg_6().exits(0).never_says("OpenCL");

    // All the symbols of this release are there, but it is for another torch.
    venv.shell("mv site/torchcodec-0.11.1.dist-info site/torchcodec-0.10.0.dist-info");
    with_ffmpeg_6().exits(1).says("crashes as it is imported").says("'torch==2.11.0' 'torchcodec==0.17.0'`");
    venv.record("speech-1.0", "none", &["torchcodec<0.11"]);
    with_ffmpeg_6().exits(1).says("'torch==2.10.0'`");
    venv.shell("mv site/torchcodec-0.10.0.dist-info site/torchcodec-0.11.1.dist-info");

    venv.write("site/torchcodec/_core/ops.py", "_FFMPEG_AVAILABLE = False\n");
    venv.check(&[]).exits(0).says("WARNING python: torchcodec 0.11.1 needs FFmpeg's");
    venv.check(&["--package", "torchcodec"]).exits(3).says("when it decodes video or audio");

    let for_old_torch = "extern int _ZN3c103oldEv; int *used = &_ZN3c103oldEv;";
    venv.library("site/torchcodec/libtorchcodec_custom_ops6.so", for_old_torch, "");
    with_ffmpeg_6().exits(1).says("does not fit torch");
}
