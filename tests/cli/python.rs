//! Tests of `--python` and `[python]`: finding an environment's packages, and what any package may get wrong.

use serde_json::json;

use crate::support::*;

fn with_torch() -> Venv {
    Venv::new(Sandbox::new()).with_torch()
}

/// Puts a CPU-only build of torch in the folder `site`.
fn install_cpu_torch(venv: &Venv, site: &str) {
    venv.module(&format!("{site}/torch/_C.abi3.so"), "", "");
    venv.write(&format!("{site}/torch/__init__.py"), "from . import _C\n");
    venv.write(&format!("{site}/torch/version.py"), "cuda = None\n");
    venv.write(&format!("{site}/torch-2.9.0+cpu.dist-info/METADATA"), "");
}

/// Puts the package `fast` in the folder `site`. It has no recipe, and its module links a CUDA runtime that its
/// RUNPATH leads to.
fn install_plain_package(venv: &Venv, site: &str) {
    venv.library(&format!("{site}/fast.libs/libcudart.so.13"), "", "");
    let links = format!("{site}/fast.libs/libcudart.so.13 -Wl,-rpath,'$ORIGIN/../fast.libs'");
    venv.module(&format!("{site}/fast/core.abi3.so"), &gpu_code(), &links);
    venv.write(&format!("{site}/fast/__init__.py"), "from .core import *\n");
}

#[test]
#[ignore = "needs Python"]
fn a_healthy_environment_passes_without_being_imported() {
    let venv = with_torch();
    assert!(venv.imports("torch"));
    venv.write("site/sitecustomize.py", "open('ran', 'w')")
        .write("site/a.pth", "import os; open('ran', 'w')");
    venv.check(&["--strict"]).exits(0).says("has torch 2.11.0 (CUDA 13.0)");
    venv.run(&["check", "--python", "env/bin/python3", "--from", "machine.json"]).exits(0);
    assert!(!venv.path("ran").exists());
}

#[test]
#[ignore = "needs Python"]
fn what_is_no_environment_or_has_no_gpu_package_is_bad_usage() {
    let venv = Venv::new(Sandbox::new());
    venv.check(&[]).exits(2).complains("has no GPU package");
    venv.fails("package-missing", &["--package", "torch"]).says("torch is not installed");
    venv.write("train.py", "#!/bin/sh\ntouch ran\n").shell("chmod +x train.py");
    for (path, complaint) in
        [("home", "not a Python environment"), ("none", "cannot read"), ("train.py", "neither")]
    {
        venv.run(&["check", "--python", path]).exits(2).complains(complaint);
    }
    assert!(!venv.path("ran").exists());
    venv.run(&["check", "--binary", "env"]).exits(2).complains("--python");
}

#[test]
#[ignore = "needs Python"]
fn a_cpu_build_fails_alone_or_named_and_the_hint_suits_the_machine() {
    let venv = Venv::new(Sandbox::new());
    install_cpu_torch(&venv, "site");
    venv.fails("cpu-only-build", &[]).says("uv pip install --python /").says("'torch==2.9.0'");
    // The release stays wherever PyPI's build of it runs.
    for (capability, release) in [("7.0", "torch==2.9.0"), ("6.1", "torch==2.7.1")] {
        venv.on(&cuda_machine(&[gpu("Tesla", capability, 16)])).check(&[]).says(release);
    }
    let old_driver = platform(json!({"cuda_version": "12.4"}), &[gpu("NVIDIA H100", "9.0", 80)]);
    venv.on(&machine("cuda", &[old_driver])).check(&[]).says("torch==2.9.0");

    venv.on(&cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]));
    install_plain_package(&venv, "site");
    venv.record("fast-1.0", "fast", &[]).write("site/pip/__init__.py", "");
    venv.check(&[]).exits(3).says("torch 2.9.0+cpu is a CPU-only build").says("-m pip install");
    venv.check(&["--package", "fast"]).exits(0);
    venv.fails("cpu-only-build", &["--package", "torch"]);
}

#[test]
#[ignore = "needs Python"]
fn the_first_package_along_the_module_path_is_judged() {
    let venv = with_torch();
    let version = venv.shell("basename env/lib/python3*").stdout;
    install_cpu_torch(&venv, &format!("home/.local/lib/{}/site-packages", version.trim()));
    let assert_agrees_with_python = |venv: &Venv, is_cpu: bool| {
        let real = venv.shell("env/bin/python -c 'import torch.version as v; print(v.cuda)'");
        assert_eq!(real.exits(0).stdout == "None\n", is_cpu);
        venv.check(&["--package", "torch"]).exits(is_cpu.into());
    };
    assert_agrees_with_python(&venv, false);
    // Without the line, Python includes the user's and the system's packages, after its own.
    venv.shell("sed -i /include-system/d env/pyvenv.cfg && mkdir away && mv site/torch* site/nvidia* away");
    assert_agrees_with_python(&venv, true);
    venv.run(&["check", "--python", PYTHON, "--package", "torch", "--from", "machine.json"])
        .exits(1)
        .says("CPU-only");
    venv.write("site/more.pth", format!("# why\n{}\n", venv.path("away").display()));
    assert_agrees_with_python(&venv, false);
    install_cpu_torch(&venv, "first");
    assert_agrees_with_python(&venv.env("PYTHONPATH", "first"), true);
}

#[test]
#[ignore = "needs Python"]
fn a_profile_names_an_environment_or_takes_the_one_behind_python3() {
    let venv = with_torch();
    venv.write("sub/a.toml", "[python]\nenvironment = '../env'\npackages = ['Torch']\n")
        .write("b.toml", "[python]\n");
    venv.run(&["check", "sub/a.toml", "--from", "machine.json"]).exits(0);
    venv.run(&["check", "sub/a.toml", "--package", "jax", "--from", "machine.json"])
        .exits(1)
        .says("jax is not installed for")
        .says("env/bin/python");
    venv.run(&["profiles", "show", "sub/a.toml"]).exits(0).says("packages = [\"Torch\"]");
    venv.run(&["pick", "sub/a.toml", "cuda", "--from", "machine.json"]).exits(0).says("a.toml");

    // A shim, as pyenv's, which also sets a variable that matters.
    venv.cudnn("old", 14)
        .write("shims/python3", "#!/bin/sh\necho hello\nexport $EXTRA\nexec env/bin/python \"$@\"\n");
    let through_shim = |extra| {
        format!(
            "chmod +x shims/*; EXTRA={extra} PATH=$PWD/shims:$PATH gpugate check b.toml --from machine.json"
        )
    };
    venv.shell(&through_shim("A=1")).exits(0).says("torch 2.11.0");
    venv.shell(&through_shim("LD_LIBRARY_PATH=old/cudnn/lib")).exits(1).says("cuDNN");
}

#[test]
#[ignore = "needs Python"]
fn a_package_without_a_recipe_fails_only_for_what_it_imports() {
    let venv = Venv::new(Sandbox::new());
    install_plain_package(&venv, "site");
    venv.library("gone/libcluster.so.40", "", "");
    venv.module("site/fast/cluster.abi3.so", "", "gone/libcluster.so.40 site/fast.libs/libcudart.so.13");
    venv.record("fast-1.0", "fast", &[]);
    assert!(venv.imports("fast"));
    venv.check(&[]).exits(0).says("may do without");
    venv.on(&cuda_machine(&[gpu("Tesla T4", "7.5", 16)]))
        .check(&[])
        .exits(1)
        .says("no code for compute capability 7.5");

    venv.on(&cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]));
    venv.write("site/fast/__init__.py", "from . import (\n    core,\n    cluster,\n)\n");
    assert!(!venv.imports("fast"));
    venv.fails("library-missing", &[]).says("libcluster.so.40");
    venv.check(&["--waive", "python.fast.libraries"]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_wheel_counts_for_a_package_only_if_it_opens_libraries_itself() {
    let venv = Venv::new(Sandbox::new());
    let cudart = "site/nvidia/cu13/lib/libcudart.so.13";
    venv.library(cudart, "", "").record("nvidia_cuda_runtime-13.0.96", "nvidia", &[]);
    venv.module("site/fast/core.abi3.so", "", cudart).write("site/fast/__init__.py", "from . import core\n");
    venv.record("fast-1.0", "fast", &[]);
    assert!(!venv.imports("fast"));
    let run = venv.fails("library-missing", &[]);
    let fix = run.stdout.split('`').nth(1).unwrap();
    venv.shell(&format!(
        "{fix}; env/bin/python -c 'import fast' && gpugate check --python env --from machine.json"
    ))
    .exits(0);

    venv.write(
        "site/fast/__init__.py",
        format!("import ctypes\nctypes.CDLL('{cudart}')\nfrom . import core\n"),
    );
    assert!(venv.imports("fast"));
    venv.check(&[]).exits(0).says("taken to preload");

    venv.write("site/fast/__init__.py", "from . import core\n").shell("rm -r site/nvidia*");
    venv.fails("library-missing", &[]).says("nvidia-cuda-runtime && export LD_LIBRARY_PATH=");
}

#[test]
#[ignore = "needs Python"]
fn condas_old_cpp_library_comes_before_the_systems() {
    let venv = Venv::new(Sandbox::new());
    let version = venv.shell("basename env/lib/python3*").stdout;
    venv.write(&format!("env/lib/{}/os.py", version.trim()), "").write("env/conda-meta/history", "");
    venv.write("new.map", "GLIBCXX_3.4.30 { global: *; };")
        .write("old.map", "GLIBCXX_3.4.26 { global: *; };");
    venv.library("new/libstdc++.so.6", "int wait;", "-Wl,--version-script,new.map");
    venv.library("env/lib/libstdc++.so.6", "int wait;", "-Wl,--version-script,old.map");
    venv.library(
        "site/fast/core.so",
        &format!("extern int wait; int *used = &wait; {}", gpu_code()),
        "new/libstdc++.so.6",
    );
    venv.record("fast-1.0", "fast", &[]);
    // It stands in for conda's Python, which has this tag.
    venv.write("main.c", "int main(int n, char **v) { return !dlopen(v[1], 2); }");
    let link = "cc -w main.c -o env/bin/python -ldl -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../lib'";
    venv.shell(&format!("rm env/pyvenv.cfg env/bin/* && {link}")).exits(0);
    venv.shell("env/bin/python site/fast/core.so").exits(1);
    venv.check(&[]).exits(1).says("GLIBCXX_3.4.30").says("conda install -p /").says("libstdcxx");
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_is_followed_or_said_to_be_unknown() {
    let venv = Venv::new(Sandbox::new());
    install_plain_package(&venv, "src");
    let editable = |package: &str| {
        venv.record(package, "none", &[]).write(
            &format!("site/{package}.dist-info/direct_url.json"),
            r#"{"dir_info": {"editable": true}}"#,
        );
    };
    editable("fast-1.0");
    venv.check(&["--package", "fast"]).exits(3).says("editable");
    venv.write(
        "site/__editable__.fast.pth",
        "import __editable___fast_finder; __editable___fast_finder.install()",
    );
    let mapping = format!("MAPPING: dict[str, str] = {{'fast': '{}'}}\n", venv.path("src/fast").display());
    venv.write("site/__editable___fast_finder.py", mapping);
    venv.check(&[]).exits(0).says("fast 1.0 (CUDA 13)");
    editable("torch-2.17.0");
    venv.check(&[]).exits(3).says("torch 2.17.0 is an editable install");
}

#[test]
#[ignore = "needs Python"]
fn damage_gets_a_clear_answer() {
    let venv = with_torch();
    venv.write("site/odd-1.0.dist-info/RECORD", [0; 64]);
    venv.check(&[]).exits(3).says("RECORD cannot be read: it is damaged");
    venv.shell("rm site/odd*/RECORD && mkfifo site/odd-1.0.dist-info/RECORD site/a.pth").exits(0);
    venv.check(&[]).exits(3).says("not a regular file");
    venv.shell("rm site/odd*/RECORD site/a.pth && truncate -s 65M site/odd-1.0.dist-info/RECORD").exits(0);
    venv.check(&[]).exits(3).says("limit of 64 MiB");
    venv.check(&["--package", "torch"]).exits(0);

    venv.shell("rm -r site/odd* && truncate -s 100 site/nvidia/nccl/lib/libnccl.so.2").exits(0);
    venv.check(&[])
        .exits(1)
        .says("libnccl.so.2")
        .says("--force-reinstall --no-deps 'nvidia-nccl-cu13==2.32.3'");
    venv.shell("mv site/torch/_C.abi3.so site/torch/_C.cpython-27-x86_64-linux-gnu.so");
    venv.fails("package-mismatch", &[]).says("built for another Python");
    venv.shell("rm site/torch/_C*");
    venv.fails("package-missing", &[]).says("has been deleted");
    venv.shell("sed -i /_C/d site/torch-*/RECORD");
    venv.check(&[]).exits(3).says("recipe does not fit this release");

    venv.shell("ln -sfn python env/bin/python3");
    venv.check(&[]).exits(1).says("make it again");
    for damaged in [&[0; 64][..], b"\xff\xfeh\0", b"home = /caf\xe9"] {
        venv.write("env/pyvenv.cfg", damaged);
        venv.check(&[]).exits(2).complains("pyvenv.cfg is damaged");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_package_past_a_limit_is_unknown() {
    let venv = Venv::new(Sandbox::new());
    install_plain_package(&venv, "site");
    venv.library("gone/libcluster.so.40", "", "");
    venv.module("site/fast/cluster.abi3.so", "", "gone/libcluster.so.40 site/fast.libs/libcudart.so.13");
    venv.record("fast-1.0", "fast", &[]).write("site/fast/__init__.py", "from . import m0\n");
    for number in 0..4100 {
        venv.write(&format!("site/fast/m{number}.py"), format!("from . import m{}", number + 1));
    }
    venv.check(&[]).exits(3).says("limit of 4096 modules");
    venv.write("site/fast/__init__.py", "").record("fast-1.0", "fast", &[]).check(&[]).exits(0);
    for (file, size) in [("fast/__init__.py", 5), ("a.pth", 5), ("fast-1.0.dist-info/METADATA", 65)] {
        venv.shell(&format!("yes \\# | head -c {size}M > site/{file}"));
        venv.check(&[]).exits(3).says(&format!("of {} MiB", size - 1));
        venv.write(&format!("site/{file}"), "");
    }
    venv.write("site/fast-1.0.dist-info/RECORD", "fast/a.so,,\n".repeat(20_001));
    venv.check(&[]).exits(3).says("limit of 20000");
}

#[test]
#[ignore = "needs Python"]
fn a_build_for_an_api_without_a_backend_never_passes_untried() {
    let venv = with_torch();
    venv.write("site/torch/version.py", "cuda = None\nxpu = '2025.1'\n");
    venv.check(&[]).exits(3).says("built for XPU");
    let with_bus = |vendor| {
        let evidence = json!({"evidence": {"pci_gpus": [{"address": "0000:01:00.0", "vendor": vendor}]}});
        with(cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]), evidence)
    };
    venv.on(&with_bus("intel")).check(&[]).exits(3);
    venv.on(&with_bus("nvidia")).fails("wrong-vendor", &[]).says("no INTEL GPU").says("torch==2.16.0");
}

#[test]
#[ignore = "needs Python"]
fn verify_imports_each_package_within_the_deadline() {
    let venv = Venv::new(Sandbox::new().with_cuda());
    install_plain_package(&venv, "site");
    venv.record("fast-1.0", "fast", &[])
        .write("fast.py", "raise SystemExit('the working folder came first')");
    let verify = |timeout| venv.run(&["check", "--python", "env", "--verify", "--timeout", timeout]);
    verify("30s").exits(0).says("an import of fast 1.0 succeeded");
    venv.write("site/fast/__init__.py", "raise ImportError('no licence\\nfor you')");
    venv.run(&["check", "--python", "env"]).exits(0);
    verify("30s").exits(1).says("failed: ImportError: no licence");
    venv.write("site/fast/__init__.py", "import time; time.sleep(60)");
    verify("3s").exits(3).says("gave no answer").did_not_hang();
}

#[test]
#[ignore = "needs Python"]
fn every_format_carries_the_finding() {
    let venv = with_torch();
    venv.shell("rm -r site/nvidia/cudnn site/nvidia_cudnn*");
    for format in ["text", "json", "junit", "github", "markdown", "summary", "csv", "html", "prometheus"] {
        venv.check(&["--format", format]).exits(1).says("libcudnn.so.9");
    }
}

#[test]
#[ignore = "needs Python"]
fn inspect_lists_the_packages_and_binary_points_to_python() {
    let venv = with_torch();
    venv.run(&["inspect", "env"])
        .exits(0)
        .says("package: torch 2.11.0, for CUDA 13.0")
        .says("code: sm_80 sm_90")
        .says("libnccl.so.2");
    venv.run(&["check", "--binary", "env", "--from", "machine.json", "--strict"]).exits(0).says("--python");
    venv.shell("rm site/nvidia/nccl/lib/*");
    let report = venv.run(&["inspect", "env", "--format", "json"]).exits(0).json();
    assert_eq!(report["environments"][0]["packages"][0]["problems"][0]["rule"], "python.torch.libraries");
    assert_eq!(report["binaries"][0]["path"], "env");
}

#[test]
#[ignore = "needs Python"]
fn auto_gates_interpreters_and_scripts_and_no_working_package_excuses_another() {
    let venv = Venv::new(Sandbox::new().with_cuda()).with_torch();
    install_plain_package(&venv, "site");
    venv.record("fast-1.0", "fast", &[]);
    let (python, code) = (venv.path("env/bin/python"), "import fast, torch\nprint('started')");
    venv.write("direct", format!("#!{} -u\n{code}", python.display()));
    venv.write("by-env", format!("#!/usr/bin/env python3\n{code}"));
    venv.write("long", format!("#!/bin/sh\n'''exec' \"{}\" \"$0\" \"$@\"\n' '''\n{code}", python.display()));
    venv.shell("chmod +x direct by-env long");
    let auto = |command: &str| venv.shell(&format!("PATH=env/bin:$PATH gpugate run --auto -- {command}"));
    let commands = ["python direct", "./direct", "./by-env", "./long"];
    for command in commands {
        auto(command).exits(0).says("started");
    }
    venv.shell("mv site/nvidia/nccl .");
    for command in commands {
        auto(command).exits(125).complains("libnccl.so.2").never_says("started");
    }
    auto("python -S direct").exits(125).complains("imports fast");
    auto("python -c 'import fast'").exits(0).never_says("torch");
}

#[test]
#[ignore = "needs Python"]
fn of_modules_that_are_imported_by_choice_one_has_to_run() {
    let venv = Venv::new(Sandbox::new());
    venv.module("site/picky/a.so", &gpu_code(), "").module("site/picky/b.so", &gpu_code(), "");
    venv.write("site/picky/__init__.py", "").record("picky-1.0", "picky", &[]);
    venv.check(&[]).exits(0);
    venv.on(&cuda_machine(&[gpu("Tesla T4", "7.5", 16)])).check(&[]).exits(1).says("picky 1.0 cannot run");
}

#[test]
fn of_an_environment_for_windows_only_the_build_is_known() {
    let venv = Venv(Sandbox::new());
    venv.write("env/pyvenv.cfg", "home = C:\\Python\r\nversion = 3.12.1\r\n")
        .write("env/Scripts/python.exe", "MZ");
    venv.on(&node("n", "13.0")).write("env/Lib/site-packages/torch/__init__.py", "");
    venv.write("env/Lib/site-packages/torch/version.py", "cuda = '13.0'\r\n");
    venv.check(&[]).exits(3).says("libraries gpugate cannot follow");
    venv.write("env/Lib/site-packages/torch/version.py", "cuda = None\r\n").fails("cpu-only-build", &[]);
}

#[test]
#[ignore = "needs Python"]
fn a_waiver_that_misses_its_aim_names_the_near_rules() {
    let venv = with_torch();
    venv.shell("rm site/nvidia/nccl/lib/*").exits(0);
    for unknown in ["python.torch.loading", "torch"] {
        venv.check(&["--waive", unknown]).exits(2).complains("no rule").complains("python.torch.libraries");
    }
    venv.check(&["--waive", "python.torch.build"])
        .exits(1)
        .says("waiving python.torch.build changes nothing here")
        .says("python.torch.libraries is not met");
    venv.check(&["--waive", "python.torch.build,python.torch.libraries"])
        .exits(0)
        .never_says("changes nothing");
}
