//! Tests of the one fix that an environment gets when its packages do not suit the machine or each other.

use serde_json::{Value, json};

use crate::support::*;

/// Makes an environment with a torch 2.11.0 for CUDA 13, whose code is for Ampere and later, on a machine with a Volta.
fn torch_on_volta() -> Venv {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.on(&linux_with("13.0", &["7.0"]));
    venv
}

/// Records a package of pure Python that has these requirements.
fn add_package(venv: &Venv, record: &str, requires: &[&str]) {
    let module = record.split('-').next().unwrap();
    venv.write(&format!("site/{module}/__init__.py"), "").record(record, module, requires);
}

/// Returns the fixes of a verdict that fails.
fn fixes(venv: &Venv) -> Vec<Value> {
    venv.check(&["--format", "json"]).exits(1).json()["results"][0]["fixes"].as_array().unwrap().clone()
}

/// Returns the commands of the only fix, without the interpreter's path and without quotes.
fn commands(venv: &Venv) -> Vec<String> {
    let [fix] = &fixes(venv)[..] else { panic!("expected one fix: {:#?}", fixes(venv)) };
    let python = format!(" --python {}", venv.path("env/bin/python").display());
    let lines = fix["commands"].as_array().into_iter().flatten();
    lines.map(|line| line.as_str().unwrap().replace(&python, "").replace('\'', "")).collect()
}

#[test]
#[ignore = "needs Python"]
fn one_fix_moves_torch_with_its_extensions_and_removes_the_libraries_that_would_conflict() {
    let venv = torch_on_volta();
    add_package(&venv, "torchaudio-2.11.0", &[]);
    add_package(&venv, "torchvision-0.26.0", &["torch==2.11.0"]);
    assert_eq!(
        commands(&venv),
        [
            "uv pip uninstall nvidia-cuda-runtime nvidia-cudnn-cu13 nvidia-nccl-cu13",
            "uv pip install torch==2.10.0 torchvision==0.25.0 torchaudio==2.10.0"
        ]
    );
    let result = &venv.check(&["--format", "json"]).json()["results"][0];
    assert_eq!([&result["fixes"][0]["cause"], &result["causes"][0]["code"]], ["no-kernel-image"; 2]);
    assert_eq!(result["causes"][0]["commands"], result["fixes"][0]["commands"]);
    let report = venv.check(&[]);
    assert_eq!(
        report.says("torchvision and torchaudio").stdout.matches("hint:").count(),
        1,
        "{}",
        report.stdout
    );
    venv.run(&["doctor", "--python", "env", "--from", "machine.json", "--format", "json"])
        .says("\"commands\":[\"uv pip uninstall");
}

#[test]
#[ignore = "needs Python"]
fn the_pins_of_other_packages_steer_the_fix_or_rule_it_out() {
    let venv = torch_on_volta();
    add_package(
        &venv,
        "model-1.0",
        &["torch!=2.10.0", "torch<2.5; sys_platform == 'win32'", "torch<2.5; extra == 'old'"],
    );
    assert_eq!(commands(&venv)[1], "uv pip install torch==2.9.1");
    add_package(&venv, "model-1.0", &["torch==2.11.0", "nvidia-nccl-cu13"]);
    let other_index =
        "uv pip install --extra-index-url https://download.pytorch.org/whl/cu126 torch==2.11.0+cu126";
    assert_eq!(commands(&venv), ["uv pip uninstall nvidia-cuda-runtime nvidia-cudnn-cu13", other_index]);
    add_package(&venv, "model-1.0", &["torch>=2.15"]);
    assert!(commands(&venv).is_empty());
    venv.check(&[])
        .says("cannot run on this machine")
        .says("torch 2.10.0 would run, but here model 1.0 requires torch>=2.15");

    add_package(&venv, "model-1.0", &[]);
    venv.extension("ops", "", "site/torch/lib/libtorch_cuda.so");
    assert!(commands(&venv).is_empty());
    venv.check(&[]).says("ops 1.0 is compiled for the installed torch");
}

#[test]
#[ignore = "needs Python"]
fn a_torch_that_stays_is_named_so_that_its_libraries_are_kept_or_restored() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    add_package(&venv, "jax-0.10.2", &[]);
    add_package(&venv, "jaxlib-0.10.2", &[]);
    venv.write("site/jax/version.py", "_minimum_jaxlib_version = '0.10.2'");
    venv.check(&["--package", "jax"]).exits(1).says("'jax[cuda13]==0.10.2' 'torch==2.11.0'`");
    venv.run(&["recommend", "jax", "--python", "env", "--from", "machine.json"]).says("\ntorch==2.11.0\n");
}

#[test]
#[ignore = "needs Python"]
fn all_wheels_that_are_gutted_or_absent_are_installed_at_once() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.shell("rm site/nvidia/cudnn/lib/* site/nvidia/nccl/lib/*").exits(0);
    let reinstall = "uv pip install --force-reinstall --no-deps";
    let expected =
        ["nccl-cu13==2.32.3", "cudnn-cu13==9.19.0.56"].map(|pin| format!("{reinstall} nvidia-{pin}"));
    assert_eq!(commands(&venv), expected);

    venv.shell("rm -r site/nvidia_cudnn* site/nvidia_nccl*").exits(0);
    venv.record("torch-2.11.0", "torch", &["nvidia-cudnn-cu13==9.19.0.56", "nvidia-nccl-cu13==2.28.9"]);
    assert_eq!(commands(&venv), ["uv pip install torch==2.11.0"]);
}

#[test]
#[ignore = "needs Python"]
fn amd_a_jetson_and_wsl_each_get_a_fix_that_is_true_for_them() {
    let venv = torch_on_volta();
    venv.on(&linux_with_amd("gfx1100"));
    assert_eq!(
        commands(&venv)[1],
        "uv pip install --extra-index-url https://download.pytorch.org/whl/rocm7.2 torch==2.11.0+rocm7.2"
    );
    venv.on(&with_host_fact(linux_with_amd("gfx1100"), "wsl", true));
    assert!(commands(&venv).is_empty());

    let mut jetson = linux_with("12.6", &["8.7"]);
    jetson["host"] = json!({});
    venv.on(&jetson).check(&[]).exits(1).says("JetPack").never_says("pip install");

    add_package(&venv, "model-1.0", &["torch>=2.15"]);
    venv.on(&with_host_fact(linux_with("12.4", &["8.0"]), "wsl", true));
    venv.check(&[]).exits(1).says("on Windows (under WSL").never_says("pip install");
}

#[test]
#[ignore = "needs Python"]
fn a_package_of_conda_is_replaced_by_conda_with_the_program_that_made_the_environment() {
    let venv = torch_on_volta();
    venv.shell("rm env/pyvenv.cfg env/bin/python* && cp -L /usr/bin/python3 env/bin/python && touch env/lib/python3.11/os.py").exits(0);
    venv.write("site/torch-2.11.0.dist-info/INSTALLER", "conda\n");
    venv.write("env/conda-meta/history", "# cmd: /opt/bin/micromamba create -p env pytorch\n");
    venv.check(&[]).says("knows no build on conda-forge").never_says("pip install");
    // The table has conda's torch only for Python 3.13.
    venv.shell("mv env/lib/python3.11 env/lib/python3.13").exits(0);
    let install = commands(&venv).pop().unwrap();
    assert!(install.starts_with("CONDA_OVERRIDE_CUDA=13.0 micromamba install -p /"), "{install}");
    assert!(install.contains("-c conda-forge pytorch=") && install.ends_with("cuda-version=12"), "{install}");
}

#[test]
#[ignore = "needs Python"]
fn a_healthy_environment_gets_no_advice() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    add_package(&venv, "onnxruntime-1.23.0", &[]);
    let run = venv.check(&["--format", "json"]);
    run.exits(0).says("onnxruntime 1.23.0 is a CPU-only build").says("\"fixes\":[]").never_says("hint");
}

#[test]
#[ignore = "needs Python"]
fn a_missing_package_is_installed_in_a_build_that_suits_the_machine_and_the_others() {
    let venv = torch_on_volta();
    venv.shell("rm -r site/torch* site/nvidia*").exits(0);
    add_package(&venv, "numpy-1.26.4", &[]);
    add_package(&venv, "model-1.0", &["numpy<2.3"]);
    venv.check(&["--package", "cupy"]).exits(1).says("'cupy-cuda12x[ctk]==14.3.0' 'numpy>=2.0,<2.3'");
    add_package(&venv, "model-1.0", &["numpy<2"]);
    venv.check(&["--package", "cupy"]).exits(1).says("cupy-cuda12x==13.6.0").never_says("numpy");
}

#[test]
fn a_fix_for_a_driver_comes_before_all_others_and_has_its_command() {
    let sandbox = Sandbox::new().with_cuda().env("CUDA_VISIBLE_DEVICES", "");
    let result =
        &sandbox.run(&["check", "cuda", "--require", "host.cpus > 9999", "--format", "json"]).exits(1).json()
            ["results"][0];
    assert_eq!(result["fixes"][0]["cause"], "devices-hidden");
    assert_eq!(result["fixes"][0]["commands"], json!(["unset CUDA_VISIBLE_DEVICES"]));
}

#[test]
fn a_fix_from_the_tables_of_causes_and_errors_has_its_command() {
    for (profile, error, command) in [
        (
            "cuda",
            "RuntimeError: CUDA error: system not yet initialized",
            "systemctl start nvidia-fabricmanager",
        ),
        ("hip", "ROCk module is NOT loaded, possibly no GPU devices", "sudo modprobe amdgpu"),
    ] {
        let arguments = ["check", profile, "--from", "-", "--format", "json"];
        let run = Sandbox::new().run_with_input(&arguments, error.as_bytes());
        assert_eq!(run.exits(1).json()["results"][0]["fixes"][0]["commands"], json!([command]));
    }
}

#[test]
#[ignore = "needs Python"]
fn a_package_outside_the_table_gets_the_extra_for_a_cuda_that_runs_here() {
    let venv = Venv::new(Sandbox::new());
    venv.module("site/numba/_dispatcher.abi3.so", "", "");
    add_package(&venv, "numba-0.62.0", &[]);
    for (capability, extra) in
        [("9.0", "numba-cuda[cu13]"), ("7.0", "numba-cuda[cu12]"), ("3.0", "knows no build")]
    {
        venv.on(&linux_with("13.0", &[capability])).check(&[]).exits(1).says(extra);
    }
}
