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
    venv.record("triton-3.6.0", "triton", &["torch"]).write("headers/Python.h", "");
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
fn triton_takes_cc_or_gcc_or_clang_and_nothing_else() {
    let venv = equipped();
    check_triton(&venv, &[]).exits(0).never_says("Warning");
    for value in ["/no/such/gcc", "gcc -O2", ""] {
        check_triton(&venv, &[("CC", value)]).exits(1).says("names no program").says("`unset CC`");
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
fn each_gpu_is_judged_by_the_ptxas_that_triton_picks_for_it() {
    let venv = equipped();
    write_nvidia_compiler(&venv, "tools/ptxas-13", "13.0");
    // The made-up torch has no code for these GPUs.
    let flags = ["--python", "env", "--package", "triton", "--waive", "python.torch.build"];
    let check = |variables: &[(&str, &str)]| check_with(&venv, variables, &flags);
    venv.on(&gpu_with_driver("12.0", "13.0"));
    check(&[]).exits(0);

    venv.on(&gpu_with_driver("12.1", "13.0"));
    let advice = "Set TRITON_PTXAS_BLACKWELL_PATH to the ptxas of CUDA 12.9 or later";
    check(&[("TRITON_PTXAS_PATH", "tools/ptxas-13")]).exits(1).says(advice);
    check(&[("TRITON_PTXAS_BLACKWELL_PATH", "tools/absent")]).exits(1).says(advice);
    check(&[("TRITON_PTXAS_BLACKWELL_PATH", "tools/ptxas-13")]).exits(0);

    venv.on(&gpu_with_driver("7.0", "13.0"));
    check(&[("TRITON_PTXAS_PATH", "tools/ptxas-13")]).exits(1).says("`unset TRITON_PTXAS_PATH`");
}

#[test]
fn triton_for_rocm_needs_a_compiler_and_no_ptxas() {
    let venv = equipped();
    venv.write("site/torch/version.py", "__version__ = '2.11.0'\ncuda = None\nhip = '7.1.25424'\n");
    venv.shell("rm site/triton/backends/nvidia/bin/*").exits(0);
    venv.record("triton-3.6.0", "triton", &["torch"]).on(&amd_machine("7.1", "gfx942"));
    check_triton(&venv, &[]).never_says("ptxas");
    check_triton(&venv, &[("CC", "absent")]).exits(1).says("names no program");
}

#[test]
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
