//! The exact wording of a representative few outputs, so that a change of wording is reviewed as a diff.
//!
//! Each file in `snapshots/` holds one run's exit code, stdout and stderr. After a deliberate change, run
//! `INSTA_UPDATE=always cargo test --test cli wording::` and read `git diff`.

use serde_json::{Value, json};

use crate::support::*;

/// Makes a sandbox in which the repository's fixtures have short paths that are the same on every machine.
fn sandbox_with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["reports", "snapshots", "binaries", "amd-binaries"] {
        std::os::unix::fs::symlink(fixture(folder), sandbox.path(folder)).unwrap();
    }
    sandbox
}

/// Runs `gpugate ARGUMENTS`, and compares all that it prints with `snapshots/NAME.snap`.
#[track_caller]
fn assert_wording_in(sandbox: &Sandbox, name: &str, arguments: &str) {
    let command = format!("gpugate {arguments}");
    let run = sandbox.shell(&command);
    let exit_code = run.code.expect("no signal ends gpugate");
    let transcript = format!("exit code: {exit_code}\n--- stdout\n{}--- stderr\n{}", run.stdout, run.stderr)
        .replace(&format!("\"{}\"", env!("CARGO_PKG_VERSION")), "\"[VERSION]\"")
        .replace(concat!("gpugate ", env!("CARGO_PKG_VERSION")), "gpugate [VERSION]");
    insta::with_settings!({ prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, transcript, &command);
    });
}

#[track_caller]
fn assert_wording(name: &str, arguments: &str) {
    assert_wording_in(&sandbox_with_fixtures(), name, arguments);
}

/// Pins what a profile for CUDA 13 says of `machine`, whose driver is too old for it.
#[track_caller]
fn assert_driver_hint(name: &str, machine: &Value) {
    let sandbox = Sandbox::new();
    sandbox.write("machine.json", machine.to_string());
    assert_wording_in(&sandbox, name, "check cuda-13 --from machine.json");
}

#[test]
fn a_text_report_of_each_verdict() {
    assert_wording("text-pass", "check cuda-13 --from snapshots/h200.json");
    assert_wording("text-fail", "check pytorch-2.11-cu130 --from reports/smi-table.txt");
    assert_wording("text-unknown", "check cuda-12 --from reports/h100/smi-L.txt");
}

#[test]
fn one_failure_in_each_other_format() {
    for format in ["brief", "markdown", "json"] {
        let arguments = format!("check pytorch-2.11-cu130 --from reports/smi-table.txt --format {format}");
        assert_wording(format, &arguments);
    }
}

#[test]
fn a_summary_of_several_machines() {
    assert_wording("summary", "check cuda-13 --from snapshots --from reports/smi-table.txt --format summary");
}

#[test]
fn a_pasted_error() {
    assert_wording("pasted-error", "check cuda-12 --from reports/pytorch-error.txt");
}

#[test]
fn a_binary_without_code_for_the_gpu() {
    assert_wording("no-kernel-image", "check --binary binaries/sass80 --from snapshots/h200.json");
}

#[test]
fn doctor_on_a_healthy_and_a_broken_machine() {
    assert_wording("doctor-healthy", "doctor --from snapshots/h200.json");
    assert_wording("doctor-broken", "doctor --from reports/smi-mismatch.txt");
}

#[test]
fn inspect_of_cuda_and_hip_code() {
    assert_wording("inspect-cuda", "inspect binaries/sass80-ptx80");
    assert_wording("inspect-hip", "inspect amd-binaries/two-bundles.so");
}

#[test]
fn a_profiles_mistakes() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", "[cuda.device]\nmemroy = '>= 8 GiB'\ncompute_capability = 7.5\n");
    assert_wording_in(&sandbox, "profile-mistakes", "profiles lint p.toml");
}

#[test]
fn the_driver_hint_on_a_jetson() {
    let driver = json!({"driver_version": "540.4.0", "cuda_version": "12.2"});
    assert_driver_hint("hint-jetson", &machine("cuda", &[platform(driver, &[gpu("Orin", "8.7", 16)])]));
}

#[test]
fn the_driver_hint_under_wsl() {
    let driver = json!({"driver_version": "537.13", "cuda_version": "12.2"});
    let desktop = machine("cuda", &[platform(driver, &[gpu("NVIDIA GeForce RTX 3090", "8.6", 24)])]);
    assert_driver_hint("hint-wsl", &with(desktop, json!({"host": {"os": "linux", "wsl": true}})));
}
