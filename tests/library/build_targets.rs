//! Tests of builds that a profile describes by their targets and toolkit, with no file to read.

use serde_json::{Value, json};

use crate::common::pasted::judge_text;
use crate::common::*;

fn judge(profile: &str, snapshot: &Value) -> Run {
    judge_text(profile, &snapshot.to_string())
}

#[test]
fn a_refusal_advises_a_driver_only_if_one_can_help() {
    for (targets, toolkit, capability, cuda, hint) in [
        (
            "'compute_80'",
            "12.8",
            "9.0",
            "12.4",
            "would help: install 570.26 or later. Or use a build made with CUDA 12.4",
        ),
        ("'compute_60'", "12.8", "6.1", "12.4", "(branch 580 is the last for Pascal)"),
        ("'compute_35'", "11.8", "3.7", "11.4", "would not help: those for Kepler GPUs end at CUDA 11.4"),
        (
            "'sm_75'",
            "13.0",
            "7.0",
            "12.4",
            "would not help. Use a build for sm_70, which takes CUDA 12.9 or earlier",
        ),
        ("'sm_87'", "12.6", "8.7", "11.4", "JetPack"),
    ] {
        judge(&cuda_build(targets, toolkit), &gpu_with_driver(capability, cuda)).exits(1).says(hint);
    }
}

#[test]
fn the_driver_is_judged_by_what_is_known_of_it() {
    let profile = cuda_build("[90]", "13.0");
    for (driver, code) in [
        (json!({"driver_version": "535.54.03", "cuda_version": "13.0"}), 0),
        (json!({"driver_version": "580.65.06"}), 0),
        (json!({"driver_version": "570.26"}), 1),
        (json!({}), 3),
    ] {
        judge(&profile, &machine("cuda", &[platform(driver, &[gpu("H100", "9.0", 80)])])).exits(code);
    }
    judge(&profile, &cuda_machine(&[json!({"name": "Mystery"})]))
        .exits(3)
        .says("compute capability is unknown");
    let wsl = with(gpu_with_driver("9.0", "12.2"), json!({"host": {"os": "linux", "wsl": true}}));
    judge(&cuda_build("'90-virtual'", "12.4"), &wsl).exits(1).says("551.61");
}

#[test]
fn targets_without_a_toolkit_are_judged_by_the_toolkits_that_can_have_built_them() {
    for (targets, cuda, code, text) in [
        ("sm_80", "13.0", 0, "SUCCESS device"),
        ("sm_80", "12.4", 0, "WARNING device: the toolkit version"),
        ("compute_80", "13.0", 0, "WARNING device: the toolkit version"),
        ("sm_80", "11.8", 3, "toolkit's version is not known"),
        ("compute_80", "12.4", 3, "toolkit's version is not known"),
        ("sm_80 sm_120", "11.8", 1, "CUDA 12.0"),
        ("compute_80 sm_120", "12.4", 1, "CUDA 12.8"),
    ] {
        let profile = format!("cuda.build.targets = '{}'", targets.replace(' ', ";"));
        let run = judge(&profile, &gpu_with_driver("8.6", cuda));
        assert_eq!(run.exits(code).says(text).stdout.contains("WARNING"), text.contains("WARNING"));
    }
}

#[test]
fn an_orin_may_run_other_amperes_code_from_the_driver_for_cuda_13_2_on() {
    for (toolkit, cuda, code) in [("12.6", "12.6", 1), ("13.0", "13.2", 3), ("13.2", "13.2", 0)] {
        judge(&cuda_build("['sm_80']", toolkit), &gpu_with_driver("8.7", cuda)).exits(code);
    }
    judge(&cuda_build("['sm_75']", "13.0"), &gpu_with_driver("8.7", "13.2")).exits(1);
}

#[test]
fn a_bundled_runtime_is_the_one_that_reads_a_listed_build() {
    let profile = "[hip]\nbundled_runtime = true\n[hip.build]\ntargets = ['gfx11-generic']\ntoolkit = '7.0'";
    judge(profile, &amd_machine("5.7", "gfx1100")).exits(0);
    judge(profile, &amd_machine("5.7", "gfx1100 gfx1036")).exits(0).says("another visible GPU");
}
