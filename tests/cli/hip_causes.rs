//! Tests of the causes for which HIP reaches no GPU, or the wrong one.

use std::fs;

use crate::support::hosts::*;
use crate::support::*;

const CARD: &str = "target=gfx1100";
const INTEGRATED: &str = "name=AMD Radeon Graphics,target=gfx1036,units=2,mib=512";
const NODES: &str = "root/sys/class/kfd/kfd/topology/nodes";

/// Asserts the exit code, causes and words of a live check. A stored snapshot, plain or anonymized, has to give the
/// same causes.
#[track_caller]
fn assert_causes(sandbox: &Sandbox, code: i32, causes: &[&str], words: &str) {
    let run = sandbox.run(&["check", "hip", "--format", "json"]);
    assert_eq!(run.exits(code).says(words).cause_codes(), causes);
    for flags in [&[][..], &["--anonymize"]] {
        sandbox.write("stored.json", &sandbox.run(&[&["snapshot"], flags].concat()).exits(0).stdout);
        assert_eq!(
            sandbox
                .run(&["check", "hip", "--format", "json", "--from", "stored.json"])
                .exits(code)
                .cause_codes(),
            causes
        );
    }
}

/// Makes a machine whose kernel has the GPU, and whose runtime finds none.
fn with_unreached_gpu() -> Sandbox {
    amd_host(CARD).env("MOCK_AMD_GPUS", "")
}

/// Makes a machine with the runtime and a GPU on its bus, but no `/dev/kfd`.
fn without_kfd(vendor: &str, driver: Option<&str>) -> Sandbox {
    let sandbox = Sandbox::new().with_hip(6, &[]).env("MOCK_AMD_GPUS", "");
    add_gpu(&sandbox, 0, vendor, driver);
    sandbox
}

#[test]
fn a_node_that_does_not_open() {
    assert_causes(
        &with_unreached_gpu().denying("dev/kfd", 13),
        1,
        &["no-permission"],
        "may not open /dev/kfd",
    );
    assert_causes(
        &with_unreached_gpu().denying("renderD128", 13),
        1,
        &["no-permission"],
        "may not open /dev/dri/renderD128",
    );
    assert_causes(
        &with_unreached_gpu().denying("nodes/1/properties", 1),
        1,
        &["no-permission"],
        "Ask the scheduler",
    );
}

#[test]
fn a_container_without_the_devices() {
    for node in ["kfd", "dri/renderD128"] {
        let sandbox = with_unreached_gpu();
        sandbox.write("root/.dockerenv", "");
        fs::remove_file(sandbox.path(&format!("root/dev/{node}"))).unwrap();
        assert_causes(&sandbox, 1, &["container-without-gpu"], "--device /dev/kfd --device /dev/dri");
    }
}

#[test]
fn no_kernel_driver_or_no_gpu() {
    assert_causes(&without_kfd("0x1002", None), 1, &["no-driver", "gpu-without-driver"], "modprobe amdgpu");
    assert_causes(
        &without_kfd("0x1002", Some("radeon")),
        1,
        &["no-driver", "gpu-without-driver"],
        "radeon, not amdgpu",
    );
    assert_causes(
        &without_kfd("0x1002", Some("vfio-pci")),
        1,
        &["no-driver", "gpu-without-driver"],
        "virtual machine",
    );
    assert_causes(&without_kfd("0x10de", Some("nvidia")), 1, &["no-gpu"], "no AMD GPU");
}

#[test]
fn a_gpu_that_the_kernel_or_the_runtime_refuses() {
    assert_causes(
        &amd_host("target=gfx803,unlisted=1"),
        1,
        &["gpu-unsupported"],
        "the gfx803 GPU at 0000:01:00.0",
    );
    assert_causes(
        &amd_host("target=gfx1035,unlisted=1"),
        1,
        &["gpu-unsupported"],
        "10.3.0` runs the gfx1030 code",
    );
    amd_host("target=gfx1150,unlisted=1").run(&["check", "hip"]).exits(1).never_says("HSA_OVERRIDE");
    for (model, cause) in [("0x67df", "no-pcie-atomics"), ("0x744c", "gpu-unsupported")] {
        let sandbox = with_unreached_gpu();
        fs::remove_dir_all(sandbox.path(&format!("{NODES}/1"))).unwrap();
        sandbox.write("root/sys/bus/pci/devices/0000:01:00.0/device", format!("{model}\n"));
        assert_causes(&sandbox, 1, &[cause], "does not offer it for compute");
    }
}

#[test]
fn variables_that_hide_every_device() {
    let two = || amd_host(&format!("{CARD};{CARD}"));
    for name in ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"] {
        assert_causes(&two().env(name, ""), 1, &["devices-hidden"], &format!("{name} is empty"));
        assert_causes(&two().env(name, "2"), 1, &["devices-hidden"], "leaves 0 of 2 GPUs");
    }
    let both = two().env("ROCR_VISIBLE_DEVICES", "1").env("CUDA_VISIBLE_DEVICES", "1");
    assert_causes(&both, 1, &["devices-hidden"], "Set only one of them");
    both.env("HIP_VISIBLE_DEVICES", "0").run(&["check", "hip"]).exits(0);
}

#[test]
fn wsl_has_no_kfd() {
    let sandbox = without_kfd("0x1414", Some("dxgkrnl"));
    sandbox.write("root/dev/dxg", "");
    assert_causes(&sandbox, 1, &["wsl-runtime"], "libhsa-runtime64.so");
}

#[test]
fn an_override_is_judged_by_the_chip_under_it() {
    let posing = |gpus: &str, value| amd_host(gpus).env("HSA_OVERRIDE_GFX_VERSION", value);
    assert_causes(
        &posing("target=gfx90a", "10.3.0"),
        1,
        &["gfx-override"],
        "makes this gfx90a pose as a gfx1030",
    );
    assert_causes(&posing(CARD, "gfx1100"), 1, &["gfx-override"], "which is no version");
    posing("target=gfx1150", "11.0.0").run(&["check", "hip"]).exits(3).says("may fault");
    posing("target=gfx1031", "10.3.0")
        .run(&["check", "hip", "--strict"])
        .exits(0)
        .says("AMD does not support it");
    posing(CARD, "11.0.0").run(&["check", "hip"]).exits(0).never_says("OVERRIDE");
    let run = posing(&format!("{CARD};{INTEGRATED}"), "11.0.0").run(&["check", "hip"]);
    run.exits(0).says("INVALID device: HSA_OVERRIDE_GFX_VERSION makes this gfx1036 pose as a gfx1100");
    let per_node_override = amd_host("target=gfx906").env("HSA_OVERRIDE_GFX_VERSION_1", "10.3.0");
    assert_causes(&per_node_override, 1, &["gfx-override"], "gfx906");

    let unseen = posing("target=gfx90a", "10.3.0");
    fs::remove_dir_all(unseen.path(NODES)).unwrap();
    unseen.run(&["check", "hip"]).exits(3).says("nothing shows which chip it really is");
}

#[test]
fn an_integrated_gpu_that_crashes_the_runtime_is_named_with_the_way_to_hide_it() {
    let sandbox = amd_host(&format!("{INTEGRATED},start=segfault;{CARD}"));
    assert_causes(&sandbox, 3, &["driver-crashed", "unsupported-gpu-visible"], "ROCR_VISIBLE_DEVICES=1`");
    sandbox.env("ROCR_VISIBLE_DEVICES", "1").run(&["check", "hip"]).exits(0);
}

#[test]
fn doctor_names_amds_gpus_and_their_problems() {
    let run = amd_host(&format!("{INTEGRATED};{CARD}")).run(&["doctor"]);
    run.exits(0)
        .says("Radeon RX 7900 XTX, 24.0 GiB, gfx1100")
        .says("runtime 6.3.42134")
        .says("visible beside a card");
    with_unreached_gpu().denying("dev/kfd", 13).run(&["doctor"]).exits(1).says("[no-permission]");
    amd_host("target=gfx90a")
        .env("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
        .run(&["doctor"])
        .exits(1)
        .says("[gfx-override]");
}

#[test]
fn doctor_lets_an_unused_amd_gpu_be_beside_a_working_nvidia_card() {
    for has_runtime in [false, true] {
        let sandbox = nvidia_host(Sandbox::new().with_cuda(), 1, "580.65.06").env("MOCK_AMD_GPUS", "");
        add_gpu(&sandbox, 4, "0x1002", Some("amdgpu"));
        let sandbox = if has_runtime { sandbox.with_hip(5, &[]) } else { sandbox };
        sandbox.run(&["doctor"]).exits(0).never_says("PROBLEM");
    }
}
