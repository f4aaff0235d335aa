//! Tests of the checks that other programs got wrong, going by their public bug reports.
//!
//! A machine with no driver also exits with 1, so every refusal is asserted with its reason.

use serde_json::json;

use crate::support::*;

/// Checks the sandbox's machine by one rule.
fn require(sandbox: &Sandbox, rule: &str) -> Run {
    sandbox.run(&["check", "--require", rule])
}

#[test]
fn hopper_only_code_does_not_pass_on_blackwell() {
    for (capability, code, reason) in [
        (90, 0, "SUCCESS device"),
        (100, 1, "no code for compute capability 10.0, only sm_90a"),
        (120, 1, "no code for compute capability 12.0, only sm_90a"),
    ] {
        let sandbox = Sandbox::new().with_gpus(&format!("cc={capability}"));
        sandbox.run(&["check", "--binary", &fixture("binaries/sass90a")]).exits(code).says(reason);
    }
}

#[test]
fn versions_are_not_compared_as_strings() {
    let sandbox =
        Sandbox::new().with_cuda().env("MOCK_NVML", "driver=470.100").env("MOCK_CUDA", "version=10000");
    require(&sandbox, "cuda.platform.driver_version >= 470.42").exits(0);
    require(&sandbox, "cuda.platform.cuda_version >= 9.2").exits(0);
    require(&sandbox, "cuda.platform.cuda_version < 9.2").exits(1).says("cuda_version is 10.0, needs < 9.2");
}

#[test]
fn versions_are_not_floats() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_NVML", "driver=440.33.01");
    require(&sandbox, "cuda.platform.driver_version = 440.33.1").exits(0).says("driver version: 440.33.01");
    judge("cuda.platform.driver_version = 570.10", &cuda_machine(&[])).exits(2).complains("\">= 570.10\"");
}

#[test]
fn a_major_can_have_two_digits() {
    for (packed, capability) in [(100, "10.0"), (121, "12.1")] {
        let sandbox = Sandbox::new().with_gpus(&format!("cc={packed}"));
        require(&sandbox, "cuda.device.compute_capability > 9.0")
            .exits(0)
            .says(&format!("compute capability: {capability}\n"));
    }
}

#[test]
fn architectures_come_from_a_table() {
    for (capability, code, reason) in [
        (100, 0, "architecture: Blackwell"),
        (120, 0, "architecture: Blackwell"),
        (107, 1, "architecture is Rubin, needs Blackwell"),
        (125, 3, "architecture is unknown, needs Blackwell"),
    ] {
        require(
            &Sandbox::new().with_gpus(&format!("cc={capability}")),
            "cuda.device.architecture = Blackwell",
        )
        .exits(code)
        .says(reason);
    }
}

#[test]
fn svm_is_asked_for_from_opencl_2_upward() {
    for version in ["2.0", "3.0", "4.1"] {
        Sandbox::new()
            .with_opencl(&format!("version={version}"))
            .run(&["check", "opencl-svm-atomics"])
            .exits(0);
    }
}

#[test]
fn opencl_3_does_not_imply_svm() {
    Sandbox::new()
        .with_opencl("version=3.0,svm=1")
        .run(&["check", "opencl-svm-atomics"])
        .exits(1)
        .says("version: OpenCL 3.0")
        .says("INVALID device: does not provide SVM atomics capability");
}

#[test]
#[ignore = "needs the OpenCL loader"]
fn an_empty_platform_does_not_end_the_search() {
    let sandbox =
        Sandbox::new().with_mock_icd("a", "devices=0").with_mock_icd("b", "").with_mock_icd("c", "devices=0");
    sandbox
        .env("OCL_ICD_PLATFORM_SORT", "none")
        .run(&["check", "opencl-gpu"])
        .exits(0)
        .says("num_platforms: 3");
}

#[test]
fn unified_memory_is_cudas_figure_and_never_zero() {
    let sandbox = Sandbox::new().with_gpus("name=NVIDIA GB10,cc=121,mib=122570,unified=1");
    sandbox
        .write("p.toml", "cuda.device = { memory = '>= 119 GiB', integrated = true }")
        .run(&["check", "p.toml"])
        .exits(0);
    require(&sandbox, "cuda.device.free_memory < 1 GiB").exits(3).says("free_memory is unknown");
}

#[test]
fn a_mig_instance_has_only_its_own_memory() {
    let sandbox = Sandbox::new().with_gpus("mig=2,mib=81920");
    for fact in ["memory", "free_memory"] {
        require(&sandbox, &format!("cuda.device.{fact} > 10 GiB"))
            .exits(1)
            .says("num_devices: 2")
            .says(&format!("INVALID device: {fact} is 10 GiB"));
    }
    sandbox
        .write("p.toml", "cuda = { min_count = 2, device = { mig = true, uuid = 'MIG-*' } }")
        .run(&["check", "p.toml"])
        .exits(0);
}

#[test]
fn nvml_is_joined_by_uuid() {
    let sandbox =
        Sandbox::new().with_gpus("free=1024;free=2048;free=4096").env("CUDA_VISIBLE_DEVICES", "1,2");
    let snapshot = sandbox.run(&["snapshot"]).json();
    let devices = snapshot["backends"]["cuda"]["platforms"][0]["devices"].as_array().unwrap();
    assert_eq!(
        json!(devices.iter().map(|device| &device["facts"]["free_memory"]).collect::<Vec<_>>()),
        json!([2 * GIB, 4 * GIB])
    );
}

#[test]
fn a_cpu_runtime_is_no_gpu() {
    for kind in [2, 15] {
        Sandbox::new()
            .with_opencl(&format!("type={kind}"))
            .run(&["check", "opencl-gpu"])
            .exits(1)
            .says("type: cpu")
            .says("INVALID device: type is cpu, needs gpu");
    }
}
