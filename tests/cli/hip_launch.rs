//! Tests of the AMD GPUs that `run` gives a command. The command is a second probe, so the mock runtime decides
//! what it sees.

use crate::support::hosts::*;
use crate::support::*;

/// Three cards, A, B and C, and an integrated GPU, i.
const GPUS: &str = "name=A,free=100;name=i,target=gfx1036;name=B,free=300;name=C,free=200";
/// A rule that only the cards meet.
const CARDS: &str = "hip.device.target = gfx1100";

/// Runs a probe under `run`, and gives the one-letter names of the devices that it sees.
#[track_caller]
fn names_seen(sandbox: &Sandbox, flags: &[&str]) -> String {
    let snapshot = sandbox.run(&[&["run"], flags, &["--", BINARY, "snapshot"]].concat()).exits(0).json();
    let devices = snapshot["backends"]["hip"]["platforms"][0]["devices"].as_array().cloned();
    devices.iter().flatten().map(|device| device["facts"]["name"].as_str().unwrap()).collect()
}

/// Makes a machine with [`GPUS`] and these filters. `HIP=2,1` stands for `HIP_VISIBLE_DEVICES=2,1`.
fn with_visible_devices(settings: &str) -> Sandbox {
    let mut sandbox = amd_host(GPUS);
    for (prefix, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
        sandbox = sandbox.env(&format!("{prefix}_VISIBLE_DEVICES"), value);
    }
    sandbox
}

#[test]
fn the_callers_filters_are_narrowed_and_never_widened() {
    for (settings, wanted) in [
        ("", "ABC"),
        ("ROCR=3,1,0", "CA"),
        ("HIP=2,1", "B"),
        ("CUDA=1,3,2", "CB"),
        ("HIP=1,0 CUDA=2,3", "A"),
        ("ROCR=3,2,1 HIP=2,1", "B"),
        ("ROCR=1,2,3 CUDA=0,2", "C"),
        ("HIP=1,1,3,9,0", "C"),
        ("ROCR=1,2,2,3", "B"),
        ("HIP=GPU-00000000000000a1,1,GPU-00000000000000a3", "C"),
    ] {
        let sandbox = with_visible_devices(settings);
        assert_eq!(names_seen(&sandbox, &["--require", CARDS]), wanted, "{settings}");
    }
}

#[test]
fn nothing_is_set_where_every_device_passes() {
    amd_host(GPUS).run(&["run", "hip", "--", "env"]).exits(0).never_says("VISIBLE_DEVICES");
}

#[test]
fn a_gpu_that_hip_leaves_out_still_has_its_number() {
    let sandbox = amd_host(&format!("target=gfx803,unlisted=1;{GPUS}"));
    assert_eq!(names_seen(&sandbox, &["--require", CARDS]), "ABC");
    assert_eq!(names_seen(&sandbox.env("HIP_VISIBLE_DEVICES", "0,2,4"), &["--require", CARDS]), "C");
}

#[test]
fn a_count_takes_those_with_the_most_free_memory() {
    assert_eq!(names_seen(&amd_host(GPUS), &["--require", CARDS, "--devices", "2"]), "BC");
    amd_host(GPUS).run(&["run", "--require", CARDS, "--devices", "4", "--", "true"]).exits(125);
    let either = amd_host(GPUS);
    either
        .write("p.toml", "backends = 'any'\ncuda.device.memory = '>= 1 GiB'\nhip.device.target = 'gfx1100'");
    assert_eq!(names_seen(&either, &["p.toml", "--devices", "1"]), "B");
}

#[test]
fn choosing_among_nvidias_gpus_does_not_hide_amds() {
    let sandbox = amd_host("name=A;name=B").with_gpus("cc=61;cc=90");
    assert_eq!(names_seen(&sandbox, &["hip", "cuda-13"]), "AB");
    sandbox
        .write("p.toml", "backends = 'any'\ncuda.device.memory = '>= 1 GiB'\nhip.device.target = 'gfx90a'");
    assert_eq!(names_seen(&sandbox, &["p.toml"]), "");
}

#[test]
fn a_gpu_that_a_forgotten_override_breaks_is_hidden() {
    assert_eq!(names_seen(&amd_host(GPUS).env("HSA_OVERRIDE_GFX_VERSION", "11.0.0"), &["hip"]), "ABC");
}

#[test]
fn check_tells_of_a_gpu_that_the_build_lacks_code_for_and_run_hides_it() {
    let (sandbox, build) = (amd_host(GPUS), "[hip.build]\ntargets = ['gfx1100']");
    sandbox.write("p.toml", build).run(&["check", "p.toml"]).exits(0).says("another visible GPU (gfx1036)");
    assert_eq!(names_seen(&sandbox, &["p.toml", "--strict"]), "ABC");
    sandbox.run(&["run", "p.toml", "--", "true"]).exits(0).never_says("WARNING");
    for (major, code) in [(5, 1), (6, 3), (7, 1)] {
        let gpus = "name=i,target=gfx1036;name=A";
        let sandbox = Sandbox::new().with_hip(major, &[]).env("MOCK_AMD_GPUS", gpus);
        sandbox.write("p.toml", build).run(&["check", "p.toml"]).exits(code);
        assert_eq!(names_seen(&sandbox, &["p.toml", "--strict"]), "A");
        sandbox.env("HIP_VISIBLE_DEVICES", "1").run(&["check", "p.toml", "--strict"]).exits(0);
    }
}

#[test]
fn a_callers_cuda_variable_stays_in_step_with_hips() {
    let print = "echo $HIP_VISIBLE_DEVICES/${CUDA_VISIBLE_DEVICES-unset}";
    for (settings, wanted) in
        [("", "0,2,3/unset"), ("CUDA=1,2", "2/2"), ("HIP=1,2 CUDA=1,2", "2/2"), ("HIP=1,2 CUDA=0", "2/0")]
    {
        let sandbox = with_visible_devices(settings);
        let run = sandbox.run(&["run", "--require", CARDS, "--", "sh", "-c", print]);
        assert_eq!(run.exits(0).stdout.trim(), wanted, "{settings}");
    }
}
