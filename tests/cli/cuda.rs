//! Tests of the CUDA probe, against mock libraries.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

/// Takes a live snapshot, and gives the facts of each CUDA device.
fn devices(sandbox: &Sandbox) -> Vec<Value> {
    let snapshot = sandbox.run(&["snapshot"]).exits(0).json();
    let devices = snapshot["backends"]["cuda"]["platforms"][0]["devices"].as_array().unwrap();
    devices.iter().map(|device| device["facts"].clone()).collect()
}

#[track_caller]
fn assert_has(facts: &Value, wanted: Value) {
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(facts.get(key), Some(value), "{key}");
    }
}

#[test]
fn a_healthy_gpu_passes_and_no_driver_fails() {
    let run = Sandbox::new().with_cuda().run(&["check", "cuda-13"]);
    run.exits(0)
        .says("device: NVIDIA H100 80GB HBM3\n")
        .says("SUCCESS: At least one device")
        .never_says("cause");
    Sandbox::new()
        .run(&["check", "cuda"])
        .exits(1)
        .says("there is no CUDA driver")
        .says("FAILURE: No device found");
}

#[test]
fn built_in_profiles_know_their_floors() {
    for (version, capability, passing) in
        [(11000, 35, 2), (11080, 30, 1), (12040, 37, 2), (12040, 90, 3), (13000, 70, 3), (13000, 75, 4)]
    {
        let sandbox = Sandbox::new()
            .with_gpus(&format!("cc={capability}"))
            .env("MOCK_CUDA", format!("version={version}"));
        for (index, profile) in ["cuda", "cuda-11", "cuda-12", "cuda-13"].iter().enumerate() {
            sandbox.run(&["check", profile]).exits(i32::from(index >= passing));
        }
    }
    Sandbox::new().with_gpus("mode=2").run(&["check", "cuda-13"]).exits(1).says("compute_mode is prohibited");
}

#[test]
fn the_attributes_of_a_real_h100_become_its_facts() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA_ATTRIBUTES", fixture("h100/cuda-attributes.tsv"));
    let wanted = json!({
        "pci_address": "0000:00:06.0", "compute_capability": "9.0", "architecture": "Hopper", "multiprocessors": 132,
        "cores": 16896, "clock_mhz": 1980, "memory_clock_mhz": 2619, "memory_bus_width": 5120, "l2_cache": 52428800,
        "max_texture_2d_height": 65536, "max_texture_3d_depth": 16384, "max_layered_texture_2d_layers": 2048,
        "constant_memory": 65536, "shared_memory_per_block": 49152, "shared_memory_per_block_optin": 232448,
        "shared_memory_per_multiprocessor": 233472, "warp_size": 32, "max_threads_per_multiprocessor": 2048,
        "max_block_size_z": 64, "max_grid_size_x": 2147483647, "copy_engines": 3, "kernel_timeout": false,
        "integrated": false, "cooperative_launch": true, "ecc": true, "compute_mode": "default", "driver_model": null,
    });
    assert_has(&devices(&sandbox)[0], wanted);
}

#[test]
fn nvml_supplies_health_and_links() {
    let facts = devices(
        &Sandbox::new().with_gpus("free=100,processes=3,errors=2,remap=1,brand=2,switch=1;errors=none"),
    );
    let wanted = json!({
        "free_memory": 100 << 20, "processes": 3, "uncorrected_errors": 2, "row_remap_pending": true, "row_remap_failed": false,
        "mig": false, "persistence": true, "brand": "tesla", "pcie_generation": 4, "pcie_max_generation": 5, "pcie_width": 8,
        "pcie_max_width": 16, "nvlink_count": 2, "nvlink_p2p": true, "nvlink_system_memory": true, "nvlink_p2p_atomics": true,
        "nvlink_system_atomics": true, "nvlink_sli": true, "nvlink_link_supported": false,
    });
    assert_has(&facts[0], wanted);
    assert_has(
        &facts[1],
        json!({"processes": 0, "uncorrected_errors": null, "nvlink_count": 0, "nvlink_p2p": false}),
    );
}

#[test]
fn only_what_a_profile_names_is_loaded() {
    let loaded = |arguments: &[&str]| {
        let sandbox = Sandbox::new().with_cuda().with_opencl("").logging();
        sandbox.run(arguments).exits(0);
        sandbox.logged().into_iter().map(|(event, _)| event).collect::<Vec<_>>()
    };
    assert_eq!(loaded(&["check", "cuda-13"]), ["cuda"]);
    assert_eq!(loaded(&["check", "--require", "cuda.device.free_memory > 1 GiB"]), ["cuda", "nvml"]);
    assert_eq!(loaded(&["check", "opencl-gpu"]), ["opencl"]);
    assert!(loaded(&["check", "--require", "host.os = linux"]).is_empty());
}

#[test]
fn nvcc_is_run_only_when_named() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox.write("bin/nvcc", "#!/bin/sh\n: > ran\necho 'Cuda compilation tools, release 12.8, V12.8.93'\n");
    std::fs::set_permissions(sandbox.path("bin/nvcc"), PermissionsExt::from_mode(0o755)).unwrap();
    let bin = sandbox.path("bin");
    let sandbox = sandbox.env("PATH", bin);
    sandbox.run(&["check", "cuda-13"]).exits(0);
    assert!(!sandbox.path("ran").exists());
    sandbox
        .run(&["check", "--require", "cuda.platform.toolkit_version = 12.8"])
        .exits(0)
        .says("toolkit version: 12.8");
}

#[test]
fn a_driver_that_dies_or_hangs_is_unknown_and_named() {
    for (settings, how, code) in [
        ("load=segfault", "died of SIGSEGV", "driver-crashed"),
        ("query=segfault", "died of SIGSEGV", "driver-crashed"),
        ("query=fork-segfault", "died of SIGSEGV", "driver-crashed"),
        ("query=abort", "died of SIGABRT", "driver-crashed"),
        ("query=exit", "exited early with status 0", "driver-crashed"),
        ("query=hang", "gave no answer", "driver-hung"),
    ] {
        let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", settings).logging();
        let run = sandbox.run(&["check", "cuda", "--timeout", "2s"]);
        run.exits(3).says(how).says(code).says("libcuda.so").says("\nUNKNOWN: ");
        run.did_not_hang();
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn noise_helpers_and_bad_destructors_leave_the_pass_intact() {
    for settings in ["load=noise", "query=noise", "query=fork", "unload=segfault", "unload=hang"] {
        let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", settings).logging();
        let run = sandbox.run(&["check", "cuda-13", "--format", "json"]);
        assert_eq!(run.exits(0).never_says("driver noise").json()["verdict"], "pass");
        run.did_not_hang();
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn an_error_fails_whatever_its_code() {
    for (settings, words) in [
        ("init=915", "cuInit returned 915"),
        ("init=4294967295", "4294967295"),
        ("count=-7", "claims -7"),
        ("count=0", "num_devices: 0"),
    ] {
        Sandbox::new().with_cuda().env("MOCK_CUDA", settings).run(&["check", "cuda"]).exits(1).says(words);
    }
}

#[test]
fn a_device_that_cannot_be_had_is_not_counted() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", "count=2");
    sandbox
        .write("two.toml", "cuda.min_count = 2")
        .run(&["check", "two.toml"])
        .exits(3)
        .says("num_devices: 1 or more");
}

#[test]
fn odd_answers_and_missing_symbols_make_facts_unknown() {
    let odd = Sandbox::new().install("cuda.c", &[], "lib/mock.so", "libcuda.so.1").env("MOCK_CUDA", "odd=1");
    let sparse = Sandbox::new().install("cuda.c", &["-DFEW_SYMBOLS"], "lib/mock.so", "libcuda.so.1");
    for sandbox in [odd, sparse] {
        let facts = &devices(&sandbox)[0];
        for key in ["name", "memory", "compute_capability", "ecc", "multiprocessors", "free_memory"] {
            assert_eq!(facts.get(key), None, "{key}");
        }
        sandbox.run(&["check", "cuda-12"]).exits(3).says("compute_capability is unknown");
    }
}

#[test]
fn a_broken_nvml_costs_only_its_own_facts() {
    for settings in ["query=segfault", "query=hang", "init=999"] {
        let sandbox = Sandbox::new().with_cuda().env("MOCK_NVML", settings);
        let free = ["check", "cuda-13", "--timeout", "2s", "--require", "cuda.device.free_memory >= 1 GiB"];
        sandbox.run(&free).exits(3).says("compute capability: 9.0").says("free_memory is unknown");
        sandbox.run(&["check", "cuda-13"]).exits(0);
    }
}

#[test]
fn nvml_never_stands_in_for_cuda() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox
        .write("lib/libcuda.so.1", "")
        .run(&["check", "--require", "cuda.device.free_memory >= 1 GiB"])
        .exits(1);
}

#[test]
fn a_stub_named_libcuda_so_does_no_harm() {
    let sandbox = Sandbox::new().with_cuda().install("cuda-stub.c", &[], "lib/libcuda.so", "libcuda.so.1");
    // Under the driver's name it does load, and does fail the check.
    sandbox.run(&["check", "cuda"]).exits(1).says("[driver-stub]");

    let sandbox = sandbox.with_cuda().logging();
    sandbox.run(&["check", "cuda"]).exits(0).says("device: NVIDIA H100");
    let loaded: Vec<_> = sandbox.logged().into_iter().map(|(library, _)| library).collect();
    assert_eq!(loaded, ["cuda"]);
}

#[test]
fn a_long_wait_says_what_it_is_for() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", "query=slow");
    sandbox.run(&["check", "cuda"]).exits(0).complains("waiting for the CUDA driver");
    let quiet = sandbox.run(&["check", "cuda", "--quiet"]);
    assert_eq!((quiet.code, &*quiet.stdout, &*quiet.stderr), (Some(0), "", ""));
}

#[test]
fn a_killed_gate_takes_its_children_with_it() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", "load=fork,query=hang").logging();
    let mut gate = sandbox.command(BINARY).args(["check", "cuda"]).spawn().unwrap();
    sandbox.wait_for_log("hanging");
    gate.kill().unwrap();
    gate.wait().unwrap();
    sandbox.assert_no_process_is_left();
}

#[test]
fn the_drivers_number_is_read_only_where_it_decides() {
    for (settings, number, code, loads) in [
        ("version=12040", "550.54.14", 0, 1),
        ("version=12000", "525.60.11", 1, 2),
        ("version=12000", "525.60.13", 0, 2),
    ] {
        let sandbox = Sandbox::new()
            .with_cuda()
            .env("MOCK_CUDA", settings)
            .env("MOCK_NVML", format!("driver={number}"))
            .logging();
        sandbox.run(&["check", "cuda-12"]).exits(code);
        assert_eq!(sandbox.logged().len(), loads, "{number}");
    }
}
