//! Tests of what a Python program needs after its imports: compilers, caches, interfaces and torch's settings.

use serde_json::json;

use crate::support::*;

/// Writes a program that holds `text`. None of these stand-ins is ever started.
fn write_program(venv: &Venv, path: &str, text: &str) {
    venv.write(path, text).shell(&format!("chmod +x {path}")).exits(0);
}

/// Writes a stand-in for nvcc or ptxas of a release such as `12.8`.
fn write_nvidia_compiler(venv: &Venv, path: &str, release: &str) {
    write_program(venv, path, &format!("\0Cuda compilation tools, release {release}, V{release}.1\0"));
}

/// Makes an environment with torch, and a Triton that has two copies of ptxas. `PATH` has only the folder `tools`,
/// with gcc 13, and `CPATH` leads to a `Python.h`.
fn equipped() -> Venv {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.write("site/triton/__init__.py", "")
        .write("site/triton/knobs.py", "home = 'TRITON_HOME'\nname = binary.replace('-', '_')\n")
        .write(
            "site/triton/backends/nvidia/compiler.py",
            "def get_ptxas(arch):\n    return blackwell if arch >= 100 else a\n",
        );
    write_nvidia_compiler(&venv, "site/triton/backends/nvidia/bin/ptxas", "12.4");
    write_nvidia_compiler(&venv, "site/triton/backends/nvidia/bin/ptxas-blackwell", "12.8");
    venv.record("triton-3.6.0", "triton", &[]).write("headers/Python.h", "");
    for tool in ["gcc-13", "gcc-16", "ninja"] {
        write_program(&venv, &format!("tools/{tool}"), "");
    }
    venv.shell("ln -s gcc-13 tools/gcc && ln -s gcc-13 tools/c++").exits(0);
    venv
}

/// Runs `check` with these variables, and with `flags` that say what is checked.
fn check_with(venv: &Venv, variables: &[(&str, &str)], flags: &[&str]) -> Run {
    let mut command = venv.command(BINARY);
    command
        .env("PATH", venv.path("tools"))
        .env("CPATH", venv.path("headers"))
        .envs(variables.iter().copied());
    Run::of(command.args(["check", "--from", "machine.json"]).args(flags), b"")
}

fn check_triton(venv: &Venv, variables: &[(&str, &str)]) -> Run {
    check_with(venv, variables, &["--python", "env", "--package", "triton"])
}

#[test]
#[ignore = "needs Python"]
fn triton_takes_cc_or_gcc_or_clang_and_nothing_else() {
    let venv = equipped();
    check_triton(&venv, &[]).exits(0).never_says("WARNING");
    for value in ["/no/such/gcc", "gcc -O2", ""] {
        check_triton(&venv, &[("CC", value)]).exits(1).says("is no program").says("`unset CC`");
    }
    venv.shell("mv tools/gcc tools/cc").exits(0);
    check_triton(&venv, &[]).exits(1).says("neither gcc nor clang is on PATH").says("export CC=");
    check_triton(&venv, &[("CC", "cc")]).exits(0);
    check_triton(&venv, &[("TRITON_INTERPRET", "1")]).exits(0);
    check_with(&venv, &[], &["--python", "env", "--package", "triton", "--waive", "python.triton.compiler"])
        .exits(0);
    check_with(&venv, &[], &["--python", "env", "--package", "torch"]).exits(0).never_says("compiler");

    venv.write("home/.triton/cache/HASH/cuda_utils.so", "");
    check_triton(&venv, &[]).exits(0).says("only what is already in Triton's cache can run");
}

#[test]
#[ignore = "needs Python"]
fn triton_needs_the_headers_of_the_python_that_the_environment_is_made_from() {
    let venv = equipped();
    let copy_python = format!("mkdir -p base/bin && cp {PYTHON} base/bin/$(basename $(realpath {PYTHON}))");
    let move_home = "ln -sf $PWD/base/bin/python3.* env/bin/python && sed -i \"s|^home.*|home = $PWD/base/bin|\" env/pyvenv.cfg";
    let add_library = "version=$(basename base/bin/python3.*) && mkdir -p base/lib/$version && touch base/lib/$version/os.py";
    venv.shell(&format!("{copy_python} && {move_home} && {add_library}")).exits(0);
    check_triton(&venv, &[("CPATH", "")]).exits(1).says("needs Python.h, which is not in");
    venv.shell("mkdir base/include && cp -r headers base/include/$(basename base/bin/python3.*)").exits(0);
    check_triton(&venv, &[("CPATH", "")]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_cache_that_cannot_be_made_is_moved_to_one_that_can() {
    let venv = equipped();
    for variable in ["TRITON_CACHE_DIR", "TRITON_HOME"] {
        check_triton(&venv, &[(variable, "machine.json/cache")]).exits(1).says("is not a folder");
    }
    let run = check_triton(&venv, &[("HOME", "/proc/nobody")]);
    let (_, folder) =
        run.exits(1).says("may not write in /proc").stdout.split_once("export TRITON_CACHE_DIR=").unwrap();
    let folder = folder.split('`').next().unwrap();
    check_triton(&venv, &[("HOME", "/proc/nobody"), ("TRITON_CACHE_DIR", folder)]).exits(0);
}

#[test]
#[ignore = "needs Python, and to mount a file system"]
fn a_cache_on_a_noexec_mount_is_unusable() {
    let venv = equipped();
    let check_with_cache_mounted = |options: &str| {
        let check = "PATH=$PWD/tools:$PATH CC=gcc TRITON_CACHE_DIR=cache gpugate check --from machine.json -- \
                     env/bin/python main.py";
        venv.shell(&format!(
            "mkdir -p cache; unshare -rm sh -c 'mount -t tmpfs -o {options} tmpfs cache && {check}'"
        ))
    };
    venv.write("main.py", COMPILES);
    check_with_cache_mounted("exec").exits(0);
    check_with_cache_mounted("noexec").exits(1).says("is on a mount with noexec");
}

#[test]
#[ignore = "needs Python"]
fn each_gpu_is_judged_by_the_ptxas_that_triton_picks_for_it() {
    let venv = equipped();
    write_nvidia_compiler(&venv, "tools/ptxas-13", "13.0");
    let check = |variables: &[(&str, &str)]| check_triton(&venv, variables);
    venv.on(&gpu_with_driver("12.0", "13.0"));
    check(&[]).exits(0);

    venv.on(&gpu_with_driver("12.1", "13.0"));
    let advice = "Set TRITON_PTXAS_BLACKWELL_PATH to the ptxas of CUDA 12.9 or later";
    check(&[("TRITON_PTXAS_PATH", "tools/ptxas-13")]).exits(1).says(advice);
    check(&[("TRITON_PTXAS_BLACKWELL_PATH", "tools/absent")]).exits(1).says(advice);
    check(&[("TRITON_PTXAS_BLACKWELL_PATH", "tools/ptxas-13")]).exits(0);

    venv.on(&gpu_with_driver("9.0", "12.8"));
    check(&[("TRITON_PTXAS_PATH", "tools/ptxas-13")])
        .exits(1)
        .says("install 580")
        .says("Or set TRITON_PTXAS_PATH");

    venv.on(&gpu_with_driver("7.0", "13.0"));
    check(&[("TRITON_PTXAS_PATH", "tools/ptxas-13")]).exits(1).says("`unset TRITON_PTXAS_PATH`");
}

#[test]
#[ignore = "needs Python"]
fn for_rocm_triton_needs_no_ptxas_and_an_extension_needs_hipcc() {
    let venv = equipped();
    venv.write("site/torch/version.py", "__version__ = '2.11.0'\ncuda = None\nhip = '7.1.25424'\n");
    venv.shell("rm site/triton/backends/nvidia/bin/*").exits(0);
    venv.record("triton-3.6.0", "triton", &[]).on(&amd_machine("7.1", "gfx942"));
    check_triton(&venv, &[]).exits(0).never_says("ptxas");
    check_triton(&venv, &[("CC", "absent")]).exits(1).says("is no program");

    venv.write("site/torch/utils/cpp_extension.py", "");
    let check_extension = || check_code(&venv, &[("ROCM_HOME", "rocm")], LOADS_EXTENSION);
    check_extension().exits(1).says("ROCM_HOME is rocm, which has no bin/hipcc");
    write_program(&venv, "rocm/bin/hipcc", "");
    check_extension().exits(0);
}

/// Checks the command that runs these statements of Python.
fn check_code(venv: &Venv, variables: &[(&str, &str)], code: &str) -> Run {
    check_with(venv, variables, &["--", "env/bin/python", "-c", code])
}

const COMPILES: &str = "import torch; torch.compile(abs)(1)";
const LOADS_EXTENSION: &str = "from torch.utils.cpp_extension import load; load('x', ['x.cu'])";
const BUILDS_PACKAGE: &str =
    "from torch.utils.cpp_extension import CUDAExtension; CUDAExtension('x', ['x.cu'])";

#[test]
#[ignore = "needs Python"]
fn torch_compile_needs_triton_unless_it_is_turned_off() {
    let venv = equipped();
    let no_compiler = ("CC", "absent");
    check_code(&venv, &[], COMPILES).exits(0).never_says("WARNING");
    check_code(&venv, &[no_compiler], "import torch").exits(0).never_says("CC names");
    check_code(&venv, &[no_compiler], COMPILES).exits(1).says("calls torch.compile, but CC names `absent`");
    check_code(&venv, &[no_compiler, ("TORCH_COMPILE_DISABLE", "0")], COMPILES).exits(1);
    for switch in ["TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE"] {
        check_code(&venv, &[no_compiler, (switch, "1")], COMPILES).exits(0).never_says("CC names");
    }
    check_code(&venv, &[no_compiler, ("TORCHDYNAMO_SUPPRESS_ERRORS", "1")], COMPILES)
        .exits(0)
        .says("CC names");
    let perhaps = "import sys, torch\nif sys.argv[1:]: torch.compile(abs)(1)";
    check_code(&venv, &[no_compiler], perhaps).exits(0).says("CC names");
    check_code(&venv, &[("TORCHINDUCTOR_CACHE_DIR", "/proc/x")], COMPILES)
        .exits(1)
        .says("Inductor cannot use");
    check_code(&venv, &[("HOME", "/proc/nobody")], COMPILES).exits(1).says("Triton cannot use");

    venv.shell("rm -r site/triton*").exits(0);
    venv.record("torch-2.11.0", "torch", &["triton==3.6.0; platform_system == 'Linux'"]);
    check_code(&venv, &[], COMPILES).exits(1).says("Triton is not installed").says("'triton==3.6.0'");
}

#[test]
#[ignore = "needs Python"]
fn triton_must_find_the_driver_by_the_name_that_its_release_links() {
    let venv = Venv(equipped().0.with_cuda());
    let driver =
        |library: &str| format!("libraries = ['{library}']\ndef libcuda_dirs(): return knobs.libcuda_path\n");
    let check = |folder: &str| {
        let mut command = venv.command(BINARY);
        command.env("CPATH", venv.path("headers")).env("TRITON_LIBCUDA_PATH", folder);
        Run::of(command.args(["check", "--python", "env", "--package", "triton"]), b"")
    };
    venv.write("driver/libcuda.so.1", "")
        .write("site/triton/backends/nvidia/driver.py", driver("libcuda.so.1"));
    check("driver").never_says("Triton links");

    // A machine with NVIDIA's driver has both names in the linker's own folders.
    if !venv.shell("/sbin/ldconfig -p").stdout.contains("libcuda.so") {
        check("nowhere").exits(1).says("Triton links libcuda.so.1, which is not in TRITON_LIBCUDA_PATH");
        venv.write("site/triton/backends/nvidia/driver.py", driver("cuda"));
        check("driver").exits(1).says("Triton links libcuda.so,").says("ln -s libcuda.so.1");
    }
}

/// Adds a toolkit of this release in the folder `toolkit`, which takes gcc up to 15, and torch's rules for builds.
fn add_toolkit(venv: &Venv, release: &str) {
    write_nvidia_compiler(venv, "toolkit/bin/nvcc", release);
    let rules = "CUDA_GCC_VERSIONS = {\n    '13.1': ((6, 0, 0), (13, 0)),\n}\nnames = [('Hopper', '9.0+PTX')]\n\
                 supported_arches = ['7.0', '8.0', '9.0', '9.0a']\n";
    venv.write("site/torch/utils/cpp_extension.py", rules)
        .write("toolkit/include/crt/host_config.h", "#error -- gcc versions later than 15 are not supported!")
        .write("toolkit/include/cuda_runtime.h", "")
        .write("toolkit/lib64/libcudart.so", "");
}

const TOOLKIT: (&str, &str) = ("CUDA_HOME", "toolkit");

#[test]
#[ignore = "needs Python"]
fn an_extension_needs_ninja_and_a_whole_toolkit_that_takes_the_hosts_gcc() {
    let venv = equipped();
    add_toolkit(&venv, "13.0");
    let check = |variables: &[(&str, &str)]| check_code(&venv, variables, LOADS_EXTENSION);
    check(&[TOOLKIT]).exits(0).never_says("WARNING");
    check(&[("CUDA_PATH", "toolkit")]).exits(0);
    check(&[("CUDA_HOME", "tools"), ("CUDA_PATH", "toolkit")]).exits(1).says("which has no bin/nvcc");
    check(&[TOOLKIT, ("CXX", "c++ -O1")]).exits(0);
    check(&[TOOLKIT, ("CXX", "absent")]).exits(1).says("`unset CXX`");

    let new_gcc = ("CC", "gcc-16");
    check(&[TOOLKIT, new_gcc]).exits(1).says("takes gcc up to 15").says("tools/gcc-13`");
    check(&[TOOLKIT, new_gcc, ("NVCC_APPEND_FLAGS", "-allow-unsupported-compiler")]).exits(0);
    check(&[TOOLKIT, ("NVCC_PREPEND_FLAGS", "-ccbin=gcc-16")]).exits(1).says("Change -ccbin");

    venv.shell("mv toolkit/lib64/libcudart.so toolkit/lib64/libcudart.so.13 && mv tools/ninja env/bin")
        .exits(0);
    check(&[TOOLKIT])
        .exits(1)
        .says("ninja, which is not on PATH")
        .says("export PATH=")
        .never_says("install ninja");
    venv.write("site/torch/utils/cpp_extension.py", "config.append(f'cxx = {_shell_join(compiler)}')");
    check(&[TOOLKIT, ("CXX", "c++ -O1")]).says("`unset CXX`");
    let only_cpp = "from torch.utils.cpp_extension import load; load('x', ['x.cpp'])";
    check_code(&venv, &[("CUDA_HOME", "absent")], only_cpp).exits(1).says("ninja").never_says("nvcc");
}

#[test]
#[ignore = "needs Python"]
fn only_a_build_by_setuptools_compares_versions_with_torchs() {
    let venv = equipped();
    for (release, complaint) in
        [("12.8", "which it refuses"), ("13.1", "torch takes gcc up to 12 with CUDA 13.1")]
    {
        add_toolkit(&venv, release);
        check_code(&venv, &[TOOLKIT], BUILDS_PACKAGE).exits(1).says(complaint);
        check_code(&venv, &[TOOLKIT], LOADS_EXTENSION).exits(0);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_targets_of_an_extension_must_suit_torch_and_nvcc_and_the_gpu() {
    let venv = equipped();
    add_toolkit(&venv, "13.0");
    let check = |list| check_code(&venv, &[TOOLKIT, ("TORCH_CUDA_ARCH_LIST", list)], LOADS_EXTENSION);
    for list in ["", "9.0a", "8.0+PTX", "8.0 Hopper"] {
        check(list).exits(0);
    }
    for (list, complaint) in [
        ("8.0", "no code for compute capability 9.0"),
        ("7.0;9.0", "(CUDA 13.0) does not know"),
        ("8.0,9.0", "which torch does not know"),
        ("9.0;", "an empty entry"),
    ] {
        check(list).exits(1).says(complaint).says("`unset TORCH_CUDA_ARCH_LIST`");
    }
    add_toolkit(&venv, "11.7");
    check("").exits(1).says("a toolkit of CUDA 11.8 or later");
}

#[test]
#[ignore = "needs Python"]
fn the_interface_that_a_variable_names_must_exist() {
    let venv = equipped();
    let code = |backend| format!("import torch.distributed as d; d.init_process_group('{backend}')");
    for (backend, variable, good, bad) in
        [("nccl", "NCCL_SOCKET_IFNAME", "absent,l", "=l"), ("gloo", "GLOO_SOCKET_IFNAME", "lo", "lo,absent")]
    {
        check_code(&venv, &[(variable, good)], &code(backend)).exits(0).never_says(variable);
        check_code(&venv, &[(variable, bad)], &code(backend)).exits(1).says("selects none of this machine's");
        check_code(&venv, &[(variable, bad)], "import torch").exits(0);
    }
}

#[test]
#[ignore = "needs Python"]
fn several_ranks_are_warned_of_a_small_dev_shm_and_of_an_iommu() {
    let venv = equipped();
    venv.write("train.py", "import torch.distributed as d; d.init_process_group('nccl')");
    let check = |host, ranks| {
        let gpus = [gpu("NVIDIA H100", "9.0", 80), gpu("NVIDIA H100", "9.0", 80)];
        venv.on(&with(cuda_machine(&gpus), json!({"host": host})));
        let launcher =
            ["--", "env/bin/python", "-m", "torch.distributed.run", "--nproc-per-node", ranks, "train.py"];
        check_with(&venv, &[], &launcher)
    };
    let cramped = json!({"os": "linux", "shm_size": 64 << 20, "iommu_translation": true});
    check(cramped.clone(), "2").exits(0).says("--shm-size").says("iommu=pt");
    check(cramped, "1").exits(0).never_says("WARNING");
    check(json!({"os": "linux", "shm_size": GIB, "iommu_translation": false}), "2")
        .exits(0)
        .never_says("WARNING");
}

#[test]
#[ignore = "needs Python"]
fn a_vllm_that_checks_dev_shm_fails_without_room_for_its_queue() {
    const QUEUE: &str = "site/vllm/distributed/device_communicators/shm_broadcast.py";
    let venv = equipped();
    venv.write("site/vllm/__main__.py", "").write(QUEUE, "").extension("vllm", "", "");
    let gpus = [gpu("NVIDIA H100", "9.0", 80), gpu("NVIDIA H100", "9.0", 80)];
    venv.on(&with(cuda_machine(&gpus), json!({"host": {"os": "linux", "shm_size": 128 << 20}})));
    let check = |variables| check_with(&venv, variables, &["--", "env/bin/python", "-m", "vllm", "-tp", "2"]);
    check(&[]).exits(0).says("160 MiB");
    venv.write(QUEUE, "check_shm_free_space(size)");
    check(&[]).exits(1).says("160 MiB");
    check(&[("VLLM_MQ_MAX_CHUNK_BYTES_MB", "8")]).exits(0).never_says("/dev/shm");
}

#[test]
#[ignore = "needs Python"]
fn a_malformed_allocator_setting_fails_where_torch_reads_it() {
    let venv = equipped();
    let check =
        |variables: &[(&str, &str)]| check_with(&venv, variables, &["--python", "env", "--package", "torch"]);
    let (first, last) = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF");
    check(&[(first, "expandable_segments:True")]).exits(0);
    check(&[(first, "max_split_size_mb=128")]).exits(1).says("PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128");
    check(&[(last, "expandable_segment:True")]).exits(1).says("the nearest is expandable_segments");
    check(&[(first, ""), (last, "bogus")]).exits(0);

    venv.write("site/torch/version.py", "__version__ = '2.7.1'\ncuda = '13.0'\n");
    venv.write("site/torch/lib/libc10_cuda.so", "\0max_split_size_mb\0").record("torch-2.11.0", "torch", &[]);
    check(&[(last, "bogus")]).exits(0);
    check(&[(first, "max_split_size_mb:128")]).exits(0);
    check(&[(first, "per_process_memory_fraction:0.5")]).exits(1).says("this release does not have");
}

#[test]
fn number_formats_and_total_memory_follow_from_the_devices() {
    let passes = |profile: &str, machine| judge(profile, &machine).code == Some(0);
    for (capability, expected) in [("7.5", [false, false]), ("8.6", [true, false]), ("8.9", [true, true])] {
        let has =
            |fact| passes(&format!("[cuda.device]\n{fact} = true"), gpu_with_driver(capability, "13.0"));
        assert_eq!(["bfloat16", "fp8"].map(has), expected, "{capability}");
    }
    for (target, expected) in [
        ("gfx906", [false, false]),
        ("gfx1030", [false, false]),
        ("gfx90a", [true, false]),
        ("gfx1151", [true, false]),
        ("gfx942", [true, true]),
        ("gfx1201", [true, true]),
    ] {
        let has = |fact| passes(&format!("[hip.device]\n{fact} = true"), amd_machine("7.1", target));
        assert_eq!(["bfloat16", "fp8"].map(has), expected, "{target}");
    }

    let (profile, large) = ("[cuda.platform]\ntotal_memory = \">= 100 GiB\"", gpu("A", "9.0", 80));
    judge(profile, &cuda_machine(&[large.clone(), gpu("B", "8.6", 24)])).exits(0);
    judge(profile, &cuda_machine(&[large.clone(), gpu("B", "8.6", 16)])).exits(1);
    judge(profile, &cuda_machine(&[large, json!({"name": "B"})])).exits(3);
}

#[test]
fn the_size_of_shared_memory_is_that_which_df_shows() {
    let sandbox = Sandbox::new();
    let size: u64 = sandbox.shell("df -B1 --output=size /dev/shm | tail -1").stdout.trim().parse().unwrap();
    let check = |rule: String| sandbox.run(&["check", "--require", &rule]);
    check(format!("host.shm_size >= {size} B")).exits(0);
    check(format!("host.shm_size > {size} B")).exits(1);
}
