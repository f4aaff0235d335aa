//! Tests that a script which stands in for Python is run only if the user would run it anyway.

use crate::support::*;

/// Makes an environment in which `env/bin/python` and `./python3` are scripts that leave the file `ran`.
fn with_scripts() -> Venv {
    let venv = Venv::new(Sandbox::new().with_cuda()).with_torch();
    let (mark, python) = (venv.path("ran"), venv.path("env/bin/python3"));
    let script = format!("#!/bin/sh\ntouch {}\nexec {} \"$@\"\n", mark.display(), python.display());
    venv.write("env/bin/python", &script).write("python3", &script);
    venv.shell("chmod +x env/bin/python python3").exits(0);
    venv
}

#[test]
#[ignore = "needs Python"]
fn looking_at_an_environment_runs_none_of_its_scripts() {
    let venv = with_scripts();
    venv.write("gpugate.toml", "[python]\nenvironment = 'env'\n");
    venv.write("bare.toml", "[python]\nenvironment = 'python3'\n").write("default.toml", "[python]\n");
    for (command, code) in [
        ("gpugate inspect env", 0),
        ("gpugate check", 3),
        ("gpugate check --python env/bin/python --from machine.json", 3),
        ("gpugate check --python env --from machine.json --verify --wait 1s", 2),
        ("gpugate doctor --python env --from machine.json", 3),
        ("gpugate pick gpugate.toml", 3),
        ("gpugate run -- true", 125),
        ("gpugate check bare.toml", 3),
        ("GPUGATE_PYTHON=$PWD/python3 gpugate check default.toml", 3),
        ("PATH=.:$PATH gpugate check default.toml", 3),
        ("PATH=:$PATH gpugate check default.toml", 3),
        ("PATH=env/bin:$PATH gpugate check --python python", 3),
    ] {
        let run = venv.shell(command);
        assert!(!venv.path("ran").exists(), "{command} ran the script");
        assert_eq!(run.code, Some(code), "{command}: {run:?}");
    }
    venv.check(&[]).says("is a script, which gpugate does not run").says("torch 2.11.0 (CUDA 13.0)");
    venv.write("eager.toml", "verify = true\n[python]\nenvironment = 'env'\n");
    venv.run(&["check", "eager.toml"]).exits(2);
    assert!(!venv.path("ran").exists());
}

#[test]
#[ignore = "needs Python"]
fn a_script_that_the_user_runs_anyway_is_asked_what_it_starts() {
    let venv = with_scripts();
    venv.shell("rm site/nvidia/nccl/lib/*").exits(0);
    for command in [
        "PATH=$PWD:$PATH gpugate check --package torch",
        "PATH=$PWD:$PATH gpugate check --python ./python3",
        "gpugate run --python env -- env/bin/python -V",
        "gpugate check --python env --verify",
        "gpugate check --python env --verify --from machine.json",
        "gpugate doctor --python env --verify",
    ] {
        venv.shell(&format!("{command} 2>&1")).says("needs libnccl.so.2");
        std::fs::remove_file(venv.path("ran")).expect(command);
    }
    // A command's wrapper is read, so it need not be run.
    venv.shell("gpugate check -- env/bin/python -c 'import torch'").exits(1).says("needs libnccl.so.2");
    assert!(!venv.path("ran").exists());
}
