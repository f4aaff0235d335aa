//! Tests of the real imports that `doctor` does, and that `--verify` does with `--from`.

use std::time::{Duration, Instant};

use crate::support::*;

/// Installs a GPU package without a recipe, whose import runs `source`.
fn install(venv: &Venv, name: &str, source: &str) {
    venv.module(&format!("site/{name}/core.abi3.so"), &gpu_code(), "");
    venv.write(&format!("site/{name}/__init__.py"), format!("from . import core\n{source}\n"));
    venv.record(&format!("{name}-1.0"), name, &[]);
}

/// Makes an environment that is first on `PATH`, on a machine with a working GPU.
fn active_venv() -> Venv {
    let venv = Venv::new(Sandbox::new().with_cuda());
    let path = format!("{}:{}", venv.path("env/bin").display(), venv.shell("printf %s \"$PATH\"").stdout);
    venv.env("PATH", &path)
}

#[test]
#[ignore = "needs Python"]
fn doctor_imports_the_active_environment_after_it_has_shown_the_rest() {
    let venv = active_venv();
    install(&venv, "good", "import shutil; shutil.copy('report.txt', 'seen.txt')");
    install(&venv, "bad", "raise AttributeError('no such thing')");
    venv.shell("gpugate doctor > report.txt").exits(1);
    let (seen, report) = (venv.read("seen.txt"), venv.read("report.txt"));
    assert!(seen.contains("Packages: Python") && !seen.contains("PROBLEM"), "{seen}");
    let rest = report.strip_prefix(&seen).expect("the report goes on from what was shown");
    assert!(
        rest.starts_with("PROBLEM: an import of bad 1.0 failed: AttributeError: no such thing"),
        "{rest}"
    );
    assert!(
        rest.contains("-c 'import bad'") && rest.contains("Imported without an error: good 1.0\n"),
        "{rest}"
    );
    assert!(rest.ends_with("FAILURE: A GPU is usable, but something is wrong\n"), "{rest}");

    assert_eq!(venv.run(&["doctor", "--format", "json"]).exits(1).cause_codes(), ["program-unusable"]);
    let markdown = venv.run(&["doctor", "--format", "markdown"]);
    markdown.exits(1).never_says("bad 1.0").never_says("such thing");
    run_on_text(&["doctor"], &markdown.stdout).exits(1).says("AttributeError");
}

#[test]
#[ignore = "needs Python"]
fn doctor_imports_no_other_environment_unless_it_is_asked_to() {
    let venv = Venv::new(Sandbox::new().with_cuda());
    install(&venv, "fast", "open('ran', 'w')");
    for (command, is_imported) in [
        ("PATH=$PWD/env/bin:$PATH gpugate doctor", true),
        ("PATH=$PWD/env/bin:$PATH GPUGATE_PYTHON=$PWD/env/bin/python gpugate doctor", true),
        ("PATH=$PWD/env/bin:$PATH gpugate doctor --quick", false),
        ("PATH=$PWD/env/bin:$PATH gpugate doctor --python env", false),
        ("PATH=env/bin:$PATH gpugate doctor", false),
        ("GPUGATE_PYTHON=$PWD/env/bin/python gpugate doctor", false),
        ("gpugate doctor --python env --from machine.json", false),
        ("gpugate doctor --python env --verify", true),
        ("gpugate doctor --python env --verify --from machine.json", true),
    ] {
        venv.shell(command).exits(0).says("fast 1.0");
        assert_eq!(std::fs::remove_file(venv.path("ran")).is_ok(), is_imported, "{command}");
    }
    venv.run(&["doctor", "--python", "env"]).says("were not imported");
    venv.run(&["doctor", "--verify", "--from", "machine.json"]).exits(2).complains("--python");
    venv.run(&["doctor", "--verify", "--quick"]).exits(2);
}

#[test]
#[ignore = "needs Python"]
fn imports_run_side_by_side_and_within_the_deadline() {
    let venv = active_venv();
    let meet = |own: &str, other: &str| {
        format!("import os, time\nopen('{own}', 'w')\nwhile not os.path.exists('{other}'): time.sleep(0.01)")
    };
    install(&venv, "left", &meet("left-started", "right-started"));
    install(&venv, "right", &meet("right-started", "left-started"));
    venv.run(&["doctor"]).exits(0).says("Imported without an error: left 1.0, right 1.0");

    install(&venv, "right", "import time; time.sleep(600)");
    let started = Instant::now();
    venv.run(&["doctor", "--timeout", "4s"])
        .exits(3)
        .says("UNDECIDED: an import of right 1.0 gave no answer");
    assert!(started.elapsed() < Duration::from_secs(60));
    install(&venv, "right", "import os; os.kill(os.getpid(), 9)");
    venv.run(&["doctor"]).exits(3).says("was killed");
}

#[test]
#[ignore = "needs Python"]
fn an_import_that_the_files_show_to_fail_is_not_reported_twice() {
    let venv = active_venv().with_torch();
    venv.extension("ops", "", "").shell("rm site/nvidia/nccl/lib/*").exits(0);
    install(&venv, "fast", "");
    venv.run(&["doctor"]).exits(1).never_says("an import of").says("Imported without an error: fast 1.0\n");
}

#[test]
#[ignore = "needs Python"]
fn verify_with_a_snapshot_only_imports() {
    // This torch has no tensors, so a GPU operation would fail.
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.check(&["--verify"]).exits(0).says("an import of torch 2.11.0 succeeded");
    install(&venv, "fast", "import sys; print('x' * 3000000, file=sys.stderr); import absent");
    venv.check(&[]).exits(0);
    venv.check(&["--verify"]).exits(1).says("No module named 'absent'");
    for error in [
        "no CUDA-capable device is detected",
        "libcuda.so.1: cannot open",
        "CUDA is not available",
        r"\n====\nFailed to import.\n  ImportError: libcuda.so.1: cannot open\n====\n",
    ] {
        install(&venv, "fast", &format!("raise RuntimeError('{error}')"));
        venv.check(&["--verify"]).exits(3).says("perhaps only for want of a driver or a GPU");
    }
    venv.check(&["--wait", "1s"]).exits(2).complains("--wait needs the machine itself");
}

#[test]
#[ignore = "needs Python"]
fn only_the_main_module_of_a_package_is_imported() {
    let venv = Venv::new(Sandbox::new());
    install(&venv, "fast", "");
    venv.write("site/tests/__init__.py", "import pytest")
        .write("site/build_backend.py", "import scikit_build");
    venv.write("site/fast-1.0.dist-info/top_level.txt", "build_backend\nfast\ngone\ntests\n");
    venv.check(&["--verify"]).exits(0).says("an import of fast 1.0 succeeded");
    venv.shell("mv site/fast-1.0.dist-info site/other_name-1.0.dist-info").exits(0);
    venv.check(&["--verify"]).exits(0).says("an import of other-name 1.0 succeeded");
}

#[test]
#[ignore = "needs Python"]
fn an_import_gets_the_variables_that_a_shim_sets() {
    let venv = Venv::new(Sandbox::new().with_cuda());
    install(&venv, "fast", "import os; os.environ['LICENCE']");
    venv.write("shims/python3", "#!/bin/sh\nexport LICENCE=1\nexec env/bin/python \"$@\"\n");
    venv.shell("chmod +x shims/*; PATH=$PWD/shims:$PATH gpugate doctor")
        .exits(0)
        .says("Imported without an error");
    venv.run(&["doctor", "--python", "env", "--verify"]).exits(1).says("KeyError");
}
