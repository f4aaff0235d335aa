//! Tests of `--verify`, which runs a small kernel on each device.

use crate::support::*;

#[test]
#[ignore = "needs PoCL and Oclgrind"]
fn real_drivers_run_the_kernels_that_the_profile_calls_for() {
    let sandbox = Sandbox::new().with_pocl().with_oclgrind();
    let svm = sandbox.run(&["check", "opencl-svm-atomics", "--verify", "--timeout", "2m"]);
    svm.exits(0)
        .says("fine-grained SVM buffer gave the right answer")
        .says("SVM atomics gave the right answer")
        .never_says("double");
    let fp64 = sandbox.run(&[
        "check",
        "--require",
        "opencl.device.extensions has cl_khr_fp64",
        "--verify",
        "--timeout",
        "2m",
    ]);
    assert_eq!(
        fp64.exits(0)
            .never_says("SVM")
            .stdout
            .matches("double precision kernel gave the right answer")
            .count(),
        2
    );
}

#[test]
fn a_gpu_that_cannot_make_a_context_passes_only_unverified() {
    for (sandbox, profile, error) in [
        (Sandbox::new().with_opencl(""), "opencl-gpu", "clCreateContext returned -5 (CL_OUT_OF_RESOURCES)"),
        (
            Sandbox::new().with_cuda().env("MOCK_CUDA", "context=46"),
            "cuda",
            "returned 46 (CUDA_ERROR_DEVICE_UNAVAILABLE)",
        ),
    ] {
        sandbox.run(&["check", profile]).exits(0);
        sandbox
            .run(&["check", profile, "--verify"])
            .exits(1)
            .says("INVALID device: running a small kernel failed")
            .says(error);
    }
}

#[test]
#[ignore = "needs the OpenCL loader"]
fn opencl_build_logs_wrong_answers_and_hangs() {
    for (settings, code, words) in
        [("build=-11", 1, "mock build log"), ("", 1, "wrong answer"), ("kernel=hang", 3, "gave no answer")]
    {
        let sandbox = Sandbox::new().with_mock_icd("liar", &format!("context=0,{settings}"));
        sandbox.run(&["check", "opencl-gpu", "--verify", "--timeout", "3s"]).exits(code).says(words);
    }
}

#[test]
fn one_devices_trouble_spares_the_others() {
    let sandbox = Sandbox::new()
        .with_gpus("kernel=hang;kernel=wrong;kernel=unbuildable;kernel=segfault;cc=90;cc=50,kernel=abort")
        .logging();
    let run = sandbox.run(&["check", "cuda-13", "--verify", "--timeout", "3s", "--format", "json"]);
    run.exits(0)
        .says("wrong answer: word 0 is 0, not 7")
        .says("ptxas fatal: mock log")
        .says("died of SIGSEGV")
        .never_says("SIGABRT");
    let report = run.json();
    let devices = report["results"][0]["backends"]["cuda"]["platforms"][0]["devices"].as_array().unwrap();
    let verdicts: Vec<_> = devices.iter().map(|device| device["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["unknown", "fail", "fail", "unknown", "pass", "fail"]);
    run.did_not_hang();
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_saved_machine_cannot_be_verified() {
    Sandbox::new()
        .run(&["check", "cuda", "--verify", "--from", &fixture("snapshots/workstation.json")])
        .exits(2);
}

#[test]
#[ignore = "needs PoCL"]
fn the_host_races_the_device_only_where_its_atomics_reach_the_host() {
    let sandbox = Sandbox::new().with_pocl();
    let feature = "opencl.device.opencl_c_features has __opencl_c_atomic_scope_all_devices";
    let reaches_the_host = sandbox.run(&["check", "--require", feature]).code == Some(0);
    let run = sandbox.run(&["check", "opencl-svm-atomics", "--verify", "--timeout", "2m"]);
    assert_eq!(run.exits(0).stdout.contains("the two took turns"), !reaches_the_host);
}
