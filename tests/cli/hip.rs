//! Tests of the HIP probe, against the mock runtime.

use std::fs;

use serde_json::{Value, json};

use crate::support::hosts::*;
use crate::support::*;

const MI210: &str = "name=AMD Instinct MI210,target=gfx90a:sramecc+:xnack-,mib=65520,units=104";

/// Takes a live snapshot, and gives its HIP platform.
fn platform_of(sandbox: &Sandbox) -> Value {
    sandbox.run(&["snapshot"]).exits(0).json()["backends"]["hip"]["platforms"][0].take()
}

#[test]
fn each_release_is_read_in_its_own_layout() {
    for major in [5, 6, 7] {
        let gpus = format!("free=1024;{MI210};target=gfx942:sramecc+:xnack+,units=228,apu=1,uuid=0");
        let sandbox = Sandbox::new().with_hip(major, &[]).env("MOCK_AMD_GPUS", gpus).logging();
        let platform = platform_of(&sandbox);
        assert_eq!(platform["facts"]["runtime_version"], format!("{major}.3.42134"));
        assert_eq!(
            platform["devices"][0]["facts"],
            json!({
                "name": "Radeon RX 7900 XTX", "uuid": "GPU-00000000000000a0", "pci_address": "0000:01:00.0",
                "target": "gfx1100", "hardware_target": "gfx1100", "architecture": "RDNA3", "memory": 24560u64 << 20,
                "free_memory": GIB, "compute_units": 96, "wavefront_size": 32, "xnack": false, "sramecc": false,
                "integrated": false, "earlier_targets": [], "bfloat16": true, "fp8": false,
            })
        );
        let main_facts = |device: usize| {
            let keys = ["target", "compute_units", "wavefront_size", "xnack", "sramecc", "integrated"];
            json!(keys.map(|key| &platform["devices"][device]["facts"][key]))
        };
        assert_eq!(main_facts(1), json!(["gfx90a", 104, 64, false, true, false]));
        assert_eq!(main_facts(2), json!(["gfx942", 228, 64, true, true, true]));
        assert_eq!(platform["devices"][2]["facts"].get("uuid"), Some(&Value::Null));
        assert_eq!(sandbox.read("mock.log").contains("old-layout"), major == 5);
    }
}

#[test]
fn compute_units_are_the_same_whether_hip_counts_pairs_or_not() {
    for sandbox in [amd_host("units=96"), amd_host("units=96").env("GPU_ENABLE_WGP_MODE", "0")] {
        sandbox.run(&["check", "--require", "hip.device.compute_units = 96"]).exits(0);
    }
}

#[test]
fn the_newest_runtime_is_taken_and_rocms_folder_is_searched() {
    let both = Sandbox::new().with_hip(7, &[]).with_hip(5, &[]);
    both.run(&["check", "--require", "hip.platform.runtime_version >= 7"]).exits(0);

    let sandbox = Sandbox::new().with_hip(6, &[]);
    sandbox.write("rocm/.info/version", "6.3.3-74\n").write("root/sys/module/amdgpu/version", "6.10.5\n");
    sandbox.write("rocm/lib/libamdhip64.so.6", fs::read(sandbox.path("lib/libamdhip64.so.6")).unwrap());
    sandbox.write("lib/libamdhip64.so.6", "");
    let facts = platform_of(&sandbox)["facts"].take();
    assert_eq!(json!([facts["rocm_version"], facts["driver_version"]]), json!(["6.3.3", "6.10.5"]));
    fs::remove_file(sandbox.path("root/sys/module/amdgpu/version")).unwrap();
    sandbox.run(&["check", "--require", "hip.platform.driver_version >= 6"]).exits(1);
}

#[test]
fn the_kernels_list_never_stands_in_for_the_runtime() {
    let sandbox = amd_host("target=gfx1101");
    sandbox.write("lib/libamdhip64.so.6", "");
    let run = sandbox.run(&["check", "hip"]);
    run.exits(1)
        .says("although the kernel drives the gfx1101 GPU at 0000:01:00.0")
        .says("[gpu-without-driver]");
    sandbox.run(&["doctor"]).exits(1).says("Install ROCm's HIP runtime");
}

#[test]
fn a_runtime_that_crashes_or_hangs_gives_no_verdict() {
    for (fault, code) in [
        ("load=segfault", "driver-crashed"),
        ("query=abort", "driver-crashed"),
        ("query=exit", "driver-crashed"),
        ("query=hang", "driver-hung"),
    ] {
        let sandbox = amd_host(MI210).env("MOCK_HIP", fault).logging();
        let run = sandbox.run(&["check", "hip", "--timeout", "2s", "--format", "json"]);
        assert_eq!(run.exits(3).cause_codes(), [code], "{fault}");
        sandbox.assert_no_process_is_left();
    }
    amd_host(MI210).env("MOCK_HIP", "query=noise").run(&["check", "hip"]).exits(0).never_says("noise");
}

#[test]
fn a_missing_symbol_makes_its_facts_unknown() {
    let target = ["check", "--require", "hip.device.target = gfx1100"];
    let without = |part: &str| Sandbox::new().with_hip(6, &[&format!("-DWITHOUT_{part}")]);
    without("COUNT").run(&["check", "hip"]).exits(3);
    without("PROPERTIES").run(&target).exits(3);
    without("EXTRAS").run(&target).exits(0);
    without("EXTRAS").run(&["check", "--require", "hip.device.free_memory >= 1 GiB"]).exits(3);
    without("EXTRAS").run(&["check", "hip", "--verify"]).exits(1).says("has no hipSetDevice");
}

#[test]
fn an_error_of_the_runtime_fails() {
    amd_host(MI210)
        .env("MOCK_HIP", "count=999")
        .run(&["check", "hip"])
        .exits(1)
        .says("hipGetDeviceCount returned 999");
    amd_host(MI210)
        .env("MOCK_HIP", "properties=2")
        .run(&["check", "hip"])
        .exits(1)
        .says("hipErrorOutOfMemory");
}

#[test]
fn partitions_that_share_a_uuid_are_counted_each() {
    let sandbox = amd_host("target=gfx942,uuid=7,bus=1;target=gfx942,uuid=7,bus=1");
    sandbox.write("two.toml", "hip.min_count = 2").run(&["check", "two.toml"]).exits(0);
}

#[test]
fn verify_tests_memory_and_says_that_it_compiles_nothing() {
    let verify = |gpus| amd_host(gpus).run(&["check", "hip", "--verify", "--timeout", "2s"]);
    verify(MI210).exits(0).says("gave the right answer; it compiled no kernel");
    verify("memory=wrong").exits(1).says("wrong answer: word 5");
    verify("memory=unfilled").exits(1).says("filled with 0xa5");
    verify("memory=full").exits(1).says("hipMalloc returned 2");
    verify("memory=hang").exits(3);
    verify("memory=hang;units=96").exits(0).says("UNKNOWN device");
}

#[test]
fn arch_spells_targets_for_each_tool() {
    let arch =
        |gpus: &str, flags: &[&str]| amd_host(gpus).run(&[&["arch", "--backend", "hip"], flags].concat());
    let mixed = format!("target=gfx1100;{MI210};target=gfx1100");
    for (tool, value) in [
        ("sm", "gfx90a gfx1100\n"),
        ("hipcc", "--offload-arch=gfx90a --offload-arch=gfx1100\n"),
        ("cmake", "gfx90a;gfx1100\n"),
        ("torch", "gfx90a;gfx1100\n"),
    ] {
        assert_eq!(arch(&mixed, &["--for", tool]).exits(0).stdout, value);
    }
    arch(&mixed, &["--for", "kokkos"]).exits(2).complains("choose one with --device");
    arch(&mixed, &["--for", "kokkos", "--device", "1"]).exits(0).says("-DKokkos_ARCH_AMD_GFX90A=ON");
    arch("target=gfx942,apu=1", &["--for", "kokkos"]).exits(0).says("-DKokkos_ARCH_AMD_GFX942_APU=ON");
    arch("target=gfx1031", &["--for", "kokkos"]).exits(1).complains("no flag for gfx1031");
    arch(MI210, &["--for", "nvcc"]).exits(2);
    assert_eq!(arch("", &[]).exits(1).stdout, "");
    amd_host(MI210).run(&["arch", "--for", "hipcc"]).exits(0).says("--offload-arch=gfx90a\n");
    amd_host(MI210).with_staged_bus().run(&["arch"]).exits(1).complains("add --backend hip");
    let forgotten = amd_host(MI210).env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
    assert_eq!(forgotten.run(&["arch", "--for", "hipcc"]).exits(1).complains("pose as a gfx1030").stdout, "");
}

#[test]
fn init_writes_a_profile_that_the_machine_meets() {
    let sandbox = amd_host(&format!("{MI210};{MI210}"));
    let profile = sandbox.run(&["init"]).exits(0).says("[hip]\nmin_count = 2").stdout.clone();
    sandbox.write("init.toml", &profile).run(&["check", "init.toml"]).exits(0);
    amd_host("mib=8192;mib=8192").write("init.toml", profile).run(&["check", "init.toml"]).exits(1);
}

#[test]
fn ollama_takes_an_integrated_gpu_only_as_its_variable_says() {
    for (gpu, value, code) in [
        ("target=gfx1150", "", 1),
        ("target=gfx1150", "1", 0),
        ("target=gfx1150", "yes", 0),
        ("target=gfx1151", "", 0),
        ("target=gfx1151", "false", 1),
        ("target=gfx942,apu=1", "", 1),
        ("target=gfx1100", "0", 0),
    ] {
        let sandbox = amd_host(gpu).env("OLLAMA_IGPU_ENABLE", value);
        sandbox.run(&["check", "ollama-0.33-rocm"]).exits(code);
        let snapshot = sandbox.run(&["snapshot"]).exits(0).json();
        judge("extends = ['ollama-0.33-rocm']", &snapshot).exits(code);
    }
    let posing = amd_host("target=gfx1103").env("HSA_OVERRIDE_GFX_VERSION", "11.0.0");
    posing.run(&["check", "ollama-0.33-rocm"]).exits(1).says("OLLAMA_IGPU_ENABLE=1");
}
