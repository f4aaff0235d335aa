//! Tests of the causes of launch failures from public bug reports, staged with mock libraries and made-up system
//! trees.

use serde_json::json;

use crate::support::hosts::*;
use crate::support::*;

/// Asserts that the live check gives exactly these causes, and that the machine's snapshot does too in another
/// sandbox.
#[track_caller]
fn assert_causes(sandbox: &Sandbox, profile: &str, expected: &[&str]) -> Run {
    let text = sandbox.run(&["check", profile, "--timeout", "3s"]);
    assert!(matches!(text.code, Some(1 | 3)), "{text:?}");
    let shown: Vec<&str> = text
        .stdout
        .lines()
        .filter(|line| line.starts_with("cause: "))
        .filter_map(|line| line.rsplit(['[', ']']).nth(1))
        .collect();
    assert_eq!(shown, expected, "{}", text.stdout);
    let snapshot = sandbox.run(&["snapshot", "--timeout", "3s"]).stdout;
    let elsewhere = Sandbox::new();
    elsewhere.write("two.toml", "opencl.min_count = 2").write("pair.toml", "cuda.min_count = 2");
    assert_eq!(
        elsewhere
            .run_with_input(&["check", profile, "--from", "-", "--format", "json"], snapshot.as_bytes())
            .cause_codes(),
        expected
    );
    text
}

#[test]
fn a_build_with_no_code_for_a_p100() {
    let run = Sandbox::new().with_gpus("name=Tesla P100,cc=60").run(&[
        "check",
        "pytorch-2.11-cu128",
        "--format",
        "json",
    ]);
    assert_eq!(run.exits(1).says("A newer driver would not help").cause_codes(), ["no-kernel-image"]);
}

#[test]
fn ptx_from_a_toolkit_newer_than_the_driver() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox.write("p.toml", "cuda.build = { targets = ['compute_80'], toolkit = '13.2' }");
    assert_eq!(
        sandbox.run(&["check", "p.toml", "--format", "json"]).exits(1).says("595.45.04").cause_codes(),
        ["ptx-too-new"]
    );
}

#[test]
fn a_pasted_error_explains_itself() {
    for (pasted, code) in [
        ("Failed to initialize NVML: Driver/library version mismatch", "driver-mismatch"),
        ("Failed to initialize NVML: Unknown Error", "device-access-revoked"),
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "no-driver"),
        (
            "cudaGetDeviceCount returned 35\n-> CUDA driver version is insufficient for CUDA runtime version",
            "driver-too-old",
        ),
        ("cudaGetDeviceCount returned 802\n-> system not yet initialized", "fabric-not-ready"),
    ] {
        let run = run_on_text(&["check", "cuda", "--format", "json"], pasted);
        assert_eq!(run.exits(1).cause_codes(), [code], "{pasted}");
    }
}

#[test]
fn a_container_without_the_drivers_libraries() {
    let sandbox = nvidia_host(Sandbox::new(), 1, "580.65.06");
    sandbox.write("root/.dockerenv", "");
    assert_causes(&sandbox, "cuda", &["container-without-gpu"]).says("--gpus all");
    // No flag helps where the host itself lacks the driver.
    let sandbox = Sandbox::new();
    add_gpu(sandbox.write("root/.dockerenv", ""), 0, "0x10de", Some("nouveau"));
    assert_causes(&sandbox, "cuda", &["no-driver", "gpu-without-driver"]);
}

#[test]
fn no_driver_with_and_without_a_gpu() {
    let sandbox = Sandbox::new();
    add_gpu(&sandbox, 0, "0x8086", Some("i915"));
    assert_causes(&sandbox, "cuda", &["no-driver", "no-gpu"]).says("has no NVIDIA GPU");
    let sandbox = sandbox.with_gpus("").env("MOCK_NVML", "init=9");
    add_gpu(&sandbox, 1, "0x10de", Some("nouveau"));
    assert_causes(&sandbox, "cuda", &["no-driver", "gpu-without-driver"]).says("Blacklist nouveau");
    let sandbox = Sandbox::new().with_gpus("");
    add_gpu(&sandbox, 0, "0x8086", None);
    assert_causes(&sandbox, "cuda", &["no-gpu"]);
}

#[test]
fn libraries_upgraded_under_an_older_kernel_module() {
    let sandbox = nvidia_host(Sandbox::new().with_cuda(), 1, "570.26").env("MOCK_NVML", "init=18");
    let sandbox = sandbox.env("MOCK_CUDA", "init=803");
    assert_causes(&sandbox, "cuda", &["driver-mismatch"])
        .says("is 580.65.06, and the kernel module is 570.26")
        .says("Reboot");
    let sandbox = sandbox.env("MOCK_CUDA", "init=804");
    assert_causes(&sandbox, "cuda", &["driver-mismatch"]).says("Reboot");
    assert_causes(&sandbox.env("MOCK_NVML", ""), "cuda", &["compat-library"]).says("cuda-compat");
}

#[test]
fn a_fabric_that_has_not_started() {
    assert_causes(&failing_cuda(802), "cuda", &["fabric-not-ready"]).says("probably");
    assert_causes(&failing_cuda(802).env("MOCK_NVML", "fabric=1"), "cuda", &["fabric-not-ready"])
        .never_says("probably");
}

#[test]
fn an_images_compat_library_before_the_hosts_newer_driver() {
    let sandbox = failing_cuda(803).install("cuda.c", &[], "cuda/compat/libcuda.so.570.26", "libcuda.so.1");
    assert_causes(&sandbox, "cuda", &["driver-mismatch"]).says("cuda/compat out of `LD_LIBRARY_PATH`");
}

#[test]
fn unified_memory_missing_or_stuck() {
    let sandbox = failing_cuda(999);
    assert_causes(&sandbox, "cuda", &["uvm-unavailable"]).says("probably").says("rmmod nvidia_uvm");
    std::fs::remove_file(sandbox.path("root/dev/nvidia-uvm")).unwrap();
    assert_causes(&sandbox, "cuda", &["uvm-unavailable"]).says("nvidia-modprobe -c 0 -u");
}

#[test]
fn the_toolkits_stub() {
    let sandbox = failing_cuda(34).install("cuda.c", &[], "cuda/stubs/libcuda.so", "libcuda.so.1");
    assert_causes(&sandbox, "cuda", &["driver-stub"])
        .says("cuda/stubs/libcuda.so, is the toolkit's link-time stub");
}

#[test]
fn a_linux_driver_inside_wsl() {
    let sandbox = Sandbox::new().with_gpus("");
    sandbox.write("root/dev/dxg", "");
    assert_causes(&sandbox, "cuda", &["wsl-driver-shadowed"]).never_says("/dev/nvidia");
}

#[test]
fn mig_mode_with_no_instances() {
    assert_causes(
        &nvidia_host(Sandbox::new().with_gpus("mig=0"), 1, "580.65.06"),
        "cuda",
        &["mig-no-instances"],
    )
    .says("-mig 0");
}

#[test]
fn nvml_is_heard_even_when_cuda_lists_a_device() {
    let sandbox = Sandbox::new().with_gpus("mig=0;cc=90");
    sandbox.write("pair.toml", "cuda.min_count = 2");
    assert_causes(&sandbox, "pair.toml", &["mig-no-instances"]);
    let sandbox = sandbox.with_gpus("cc=90").env("CUDA_VISIBLE_DEVICES", "0");
    assert_causes(&sandbox, "pair.toml", &[]);

    let sandbox = sandbox.env("MOCK_NVML", "init=18");
    sandbox.run(&["check", "cuda-healthy"]).exits(3).says("[driver-mismatch]");
    sandbox.run(&["check", "pair.toml"]).exits(1).never_says("[driver-mismatch]");
}

#[test]
fn a_container_that_lost_its_gpu() {
    let sandbox = failing_cuda(100).env("MOCK_NVML", "init=999").denying("root/dev/nvidia", 1);
    sandbox.write("root/.dockerenv", "");
    assert_causes(&sandbox, "cuda", &["device-access-revoked"]).says("Recreate the container");
}

#[test]
fn a_vgpu_without_a_licence() {
    assert_causes(&failing_cuda(102), "cuda", &["gpu-unlicensed"]);
}

#[test]
fn hidden_devices_are_a_cause_only_where_they_matter() {
    let sandbox =
        nvidia_host(Sandbox::new().with_gpus("cc=90;cc=90"), 2, "580.65.06").env("SECRET", "hunter2");
    sandbox.write("pair.toml", "cuda.min_count = 2");
    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "");
    assert_causes(&sandbox, "cuda", &["devices-hidden"]).says("is empty, which hides every device");
    sandbox.run(&["snapshot"]).says("CUDA_VISIBLE_DEVICES").never_says("hunter2");

    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "1");
    assert_causes(&sandbox, "pair.toml", &["devices-hidden"]).says("leaves 1 of 2 GPUs visible");
    sandbox.run(&["check", "cuda"]).exits(0).never_says("cause");
    sandbox.run(&["check", "cuda", "--require", "host.os = macos"]).exits(1).never_says("cause");
    sandbox.run(&["check", "--require", "cuda.platform.cuda_version >= 14.0"]).exits(1).never_says("cause");
    sandbox
        .env("CUDA_VISIBLE_DEVICES", "0,1")
        .run(&["check", "--require", "cuda.device.memory > 1 TiB"])
        .exits(1)
        .never_says("cause");
}

#[test]
fn a_backend_that_is_not_needed_has_no_causes() {
    let sandbox = Sandbox::new().with_opencl("");
    let run = sandbox.write("either.toml", "backends = 'any'\n[cuda]\n[opencl]").run(&[
        "check",
        "either.toml",
        "--format",
        "json",
    ]);
    assert_eq!(run.exits(0).json()["results"][0]["causes"], json!([]));
}

#[test]
fn an_opencl_library_that_nothing_registers() {
    let sandbox = Sandbox::new().with_opencl("platforms=-1001");
    assert_causes(&sandbox, "opencl-gpu", &["icd-missing"]);
    let sandbox = sandbox.install("opencl.c", &["-DSETTINGS=\"\""], "lib/nvidia.so", "libnvidia-opencl.so.1");
    assert_causes(&sandbox, "opencl-gpu", &["icd-missing"]).says("echo libnvidia-opencl.so.1 > ");
}

#[test]
#[ignore = "needs the OpenCL loader"]
fn icd_files_that_load_nothing() {
    assert_causes(&Sandbox::new().with_loader(), "opencl-gpu", &["icd-missing"]);
    for (library, problem) in [("libgone.so", "libgone.so: cannot open"), ("libc.so.6\r", "CRLF")] {
        assert_causes(&Sandbox::new().with_icd("stale", library), "opencl-gpu", &["icd-dangling"])
            .says("stale.icd")
            .says(problem);
    }
}

#[test]
fn a_render_node_that_the_user_may_not_open() {
    let sandbox = Sandbox::new().with_opencl("devices=0").denying("renderD128", 13);
    sandbox.write("root/dev/dri/renderD128", "");
    let path = sandbox.path("root/dev/dri/renderD128");
    // Only root can give a file away; anyone else's files already have a group other than root's.
    let _ = std::os::unix::fs::chown(&path, None, Some(109));
    let gid = std::os::unix::fs::MetadataExt::gid(&path.metadata().unwrap());
    sandbox.write("root/etc/group", format!("root:x:0:\nrender:x:{gid}:\n"));
    assert_causes(&sandbox, "opencl-gpu", &["no-permission"]).says("usermod -aG render");
    sandbox.write("root/.dockerenv", "");
    assert_causes(&sandbox, "opencl-gpu", &["no-permission"]).says(&format!("--group-add {gid}"));
}

#[test]
#[ignore = "needs the OpenCL loader"]
fn two_drivers_that_clash() {
    let sandbox =
        Sandbox::new().with_mock_icd("one", "clash=1,name=One").with_mock_icd("two", "clash=1,name=Two");
    let run = assert_causes(&sandbox, "opencl-gpu", &["driver-crashed", "icd-conflict"]);
    run.exits(3).says("one.icd").says("two.icd").says("device: One").says("device: Two");
}

#[test]
fn an_sdks_private_loader() {
    for (settings, code) in [("query=hang", "driver-hung"), ("query=segfault", "driver-crashed")] {
        assert_causes(&Sandbox::new().with_opencl(settings), "opencl-gpu", &[code, "loader-shadowed"])
            .says("sdk/libOpenCL.so");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn pocl_with_a_read_only_home() {
    let sandbox = Sandbox::new().with_system_icd("pocl").env("HOME", "/proc");
    assert_causes(&sandbox, "opencl-fp64", &["cache-unwritable"]).exits(1).says("POCL_CACHE_DIR");
    sandbox.with_pocl().run(&["check", "opencl-fp64"]).exits(0);
}

#[test]
#[ignore = "needs Mesa's rusticl"]
fn rusticl_without_its_variable() {
    let sandbox = Sandbox::new().with_system_icd("rusticl");
    add_gpu(&sandbox, 0, "0x1002", Some("amdgpu"));
    sandbox.run(&["check", "opencl-gpu"]).exits(1).says("[rusticl-disabled]").says("RUSTICL_ENABLE=radeonsi");
    sandbox
        .env("RUSTICL_ENABLE", "llvmpipe")
        .run(&["check", "--require", "opencl.device.available = true"])
        .exits(0);
}

#[test]
#[ignore = "needs the OpenCL loader"]
fn one_gpu_registered_twice() {
    let sandbox = Sandbox::new()
        .with_mock_icd("old", "uuid=7,platform=Old")
        .with_mock_icd("new", "uuid=7,platform=New");
    sandbox.write("two.toml", "opencl.min_count = 2");
    assert_causes(&sandbox, "two.toml", &["duplicate-device"]).exits(1).says("counts once");
}

#[test]
fn a_file_where_the_khronos_loader_wants_a_folder() {
    let sandbox = Sandbox::new().with_opencl("platforms=-1001");
    let file = sandbox.write("one.icd", "libc.so.6\n").path("one.icd");
    assert_causes(&sandbox.env("OCL_ICD_VENDORS", file), "opencl-gpu", &["icd-vendors-file"]);
}

#[test]
fn a_folder_without_the_slash_that_the_cuda_toolkits_loader_needs() {
    let sandbox = Sandbox::new().with_opencl("platforms=-1001");
    sandbox.write("vendors/one.icd", "libc.so.6\n");
    assert_causes(&sandbox, "opencl-gpu", &["icd-vendors-slash"]);
    assert_causes(&sandbox.env("OCL_ICD_VENDORS", "vendors/"), "opencl-gpu", &[]);
}

#[test]
fn a_missing_opencl_driver_is_followed_by_what_the_bus_has() {
    let sandbox = Sandbox::new();
    add_gpu(&sandbox, 0, "0x1a03", Some("ast"));
    assert_causes(&sandbox, "opencl-gpu", &["no-driver", "no-gpu"]);
    add_gpu(&sandbox, 1, "0x1002", Some("amdgpu"));
    assert_causes(&sandbox, "opencl-gpu", &["no-driver", "gpu-without-driver"])
        .says("AMD GPU at 0000:02:00.0");
}

#[test]
fn error_803_in_a_container_is_not_fixed_by_a_reboot() {
    let sandbox = failing_cuda(803);
    sandbox.write("root/.dockerenv", "");
    assert_causes(&sandbox, "cuda", &["driver-mismatch"]).says("LD_LIBRARY_PATH").never_says("eboot");
}

#[test]
fn an_amd_platform_with_no_devices() {
    let empty = || Sandbox::new().with_opencl("devices=0,platform=AMD Accelerated Parallel Processing");
    assert_causes(&empty(), "opencl-gpu", &["platform-empty"]).says("/dev/kfd is missing");
    for (vendor, driver, code) in [("0x8086", "i915", "no-gpu"), ("0x1002", "radeon", "no-driver")] {
        let sandbox = empty();
        add_gpu(&sandbox, 0, vendor, Some(driver));
        assert_causes(&sandbox, "opencl-gpu", &[code]);
    }
    let sandbox = empty();
    add_gpu(&sandbox, 0, "0x1002", Some("amdgpu"));
    sandbox.write("root/.dockerenv", "");
    assert_causes(&sandbox, "opencl-gpu", &["container-without-gpu"]).says("--device /dev/kfd");
    sandbox.write("root/dev/kfd", "");
    assert_causes(&sandbox, "opencl-gpu", &["platform-empty"]).says("does not support the GPU");
    assert_causes(&Sandbox::new().with_opencl("devices=0"), "opencl-gpu", &["platform-empty"]);
}
