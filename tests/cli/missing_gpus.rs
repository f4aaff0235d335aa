//! Tests of GPUs that the machine has and CUDA does not list.

use std::os::unix::fs::symlink;

use crate::support::{Run, Sandbox};

/// The PCI class of a 3D controller.
const GPU: &str = "0x030200";
/// The PCI device ID of an H100.
const H100: &str = "0x2330";

fn pci_folder(bus: u32) -> String {
    format!("root/sys/bus/pci/devices/0000:{bus:02x}:00.0")
}

/// Puts an NVIDIA PCI function on a bus. One that NVIDIA's driver has also gets its entry in `/proc` and its node,
/// numbered like the bus.
fn plug(sandbox: &Sandbox, bus: u32, class: &str, model: &str, driver: Option<&str>) {
    for (name, value) in
        [("vendor", "0x10de"), ("class", class), ("device", model), ("driver_override", "(null)")]
    {
        sandbox.write(&format!("{}/{name}", pci_folder(bus)), format!("{value}\n"));
    }
    if let Some(driver) = driver {
        symlink(format!("../../drivers/{driver}"), sandbox.path(&format!("{}/driver", pci_folder(bus))))
            .unwrap();
    }
    if driver == Some("nvidia") {
        sandbox.write(
            &driver_entry(bus),
            format!("Model: \t\t Unknown\nDevice Minor: \t {bus}\nGPU Excluded:\t No\n"),
        );
        sandbox.write(&format!("root/dev/nvidia{bus}"), "");
    }
}

fn driver_entry(bus: u32) -> String {
    format!("root/proc/driver/nvidia/gpus/0000:{bus:02x}:00.0/information")
}

/// Makes a machine with seven working GPUs, on buses 1 to 7.
fn with_seven_gpus() -> Sandbox {
    let sandbox = Sandbox::new().with_gpus(&["cc=90"; 7].join(";"));
    for bus in 1..=7 {
        plug(&sandbox, bus, GPU, H100, Some("nvidia"));
    }
    sandbox
}

/// Makes that machine with an eighth GPU on the bus, which CUDA does not list.
fn with_eighth(driver: Option<&str>) -> Sandbox {
    let sandbox = with_seven_gpus().with_staged_bus();
    plug(&sandbox, 8, GPU, H100, driver);
    sandbox
}

fn check_health(sandbox: &Sandbox) -> Run {
    sandbox.run(&["check", "cuda-healthy"])
}

#[test]
fn eight_on_the_bus_and_seven_in_cuda() {
    for driver in [Some("nvidia"), None] {
        let sandbox = with_eighth(driver);
        check_health(&sandbox).exits(1).says("missing_gpus is 1").says("0000:08:00.0").says("dmesg");
        sandbox.run(&["check", "cuda"]).exits(0);
        sandbox.run(&["snapshot", "-o", "node.json"]).exits(0);
        sandbox.write("eight.toml", "cuda.min_count = 8");
        sandbox.run(&["check", "cuda-healthy", "--from", "node.json"]).exits(1).says("0000:08:00.0");
        sandbox.run(&["check", "eight.toml", "--from", "node.json"]).exits(1).says("[gpu-missing]");
    }
}

#[test]
fn the_sysroot_has_no_say() {
    let sandbox = with_seven_gpus();
    plug(&sandbox, 8, GPU, H100, Some("nvidia"));
    check_health(&sandbox).exits(0);
    check_health(&with_eighth(Some("nvidia")).env("GPUGATE_SYSROOT", "/nowhere")).exits(1);
}

#[test]
fn a_gpu_that_is_hidden_on_purpose_is_not_missing() {
    let assert_not_missing = |stage: &dyn Fn(&Sandbox)| {
        let sandbox = with_eighth(Some("nvidia"));
        stage(&sandbox);
        check_health(&sandbox).exits(0).says("missing gpus: 0");
    };
    let remove = |sandbox: &Sandbox, path: &str| std::fs::remove_file(sandbox.path(path)).unwrap();
    // A job's cgroup, the two ways of a container, the module's option, and a virtual function.
    assert_not_missing(&|sandbox| _ = sandbox.write("root/dev/nvidia8", "denied"));
    assert_not_missing(&|sandbox| remove(sandbox, "root/dev/nvidia8"));
    assert_not_missing(&|sandbox| remove(sandbox, &driver_entry(8)));
    assert_not_missing(&|sandbox| {
        _ = sandbox.write(&driver_entry(8), "Device Minor: \t 8\nGPU Excluded:\t Yes\n")
    });
    assert_not_missing(&|sandbox| _ = sandbox.write(&format!("{}/physfn", pci_folder(8)), ""));
    check_health(&with_eighth(Some("vfio-pci"))).exits(0).says("missing gpus: 0");

    let reserved = with_eighth(None);
    check_health(reserved.write(&format!("{}/driver_override", pci_folder(8)), "vfio-pci\n")).exits(0);
    let in_a_job = with_eighth(None);
    plug(&in_a_job, 9, GPU, H100, Some("nvidia"));
    check_health(in_a_job.write("root/dev/nvidia9", "denied")).exits(0);

    check_health(&with_eighth(Some("nvidia")).env("CUDA_VISIBLE_DEVICES", "0,1"))
        .exits(0)
        .says("missing gpus: unknown");
    let served = with_eighth(Some("nvidia")).env("CUDA_MPS_PIPE_DIRECTORY", "mps");
    check_health(&served).exits(1);
    check_health(served.write("mps/control", "")).exits(0);
}

#[test]
fn what_is_no_cuda_gpu_is_not_missing() {
    let sandbox = with_seven_gpus().with_staged_bus();
    plug(&sandbox, 8, "0x068000", "0x22a3", Some("nvidia"));
    plug(&sandbox, 9, "0x040300", "0x22ba", None);
    plug(&sandbox, 10, "0x030000", "0x128b", None);
    plug(&sandbox, 11, "0x030000", "0x128b", Some("nouveau"));
    check_health(&sandbox).exits(0).says("missing gpus: 0");
}

#[test]
fn a_bus_without_cudas_own_gpus_is_not_believed() {
    let sandbox = Sandbox::new().with_cuda().with_staged_bus();
    plug(&sandbox, 8, GPU, H100, Some("nvidia"));
    check_health(&sandbox).exits(0);
}

#[test]
fn nvml_shows_a_missing_gpu_without_the_bus() {
    for (gpus, code, message) in [
        ("cc=90;open=15", 1, "NVML cannot open"),
        ("cc=90;open=999", 1, "missing_gpus is 1"),
        ("cc=90;unlisted=1", 1, "0000:02:00.0"),
        ("cc=90;unlisted=1,name=NVIDIA L4,recovery=1", 1, "unlisted_faulty_gpus is 1"),
        ("cc=90;open=4", 0, "missing gpus: 0"),
        ("cc=90;unlisted=1,name=GeForce GT 710", 0, "missing gpus: 0"),
        ("cc=90;mig=0", 0, "missing gpus: 0"),
    ] {
        check_health(&Sandbox::new().with_gpus(gpus).with_staged_bus()).exits(code).says(message);
    }
}

#[test]
fn a_lost_gpu_counts_once() {
    let sandbox = Sandbox::new().with_gpus("cc=90;open=15").with_staged_bus();
    for bus in 1..=2 {
        plug(&sandbox, bus, GPU, H100, Some("nvidia"));
    }
    check_health(&sandbox).exits(1).says("missing_gpus is 1").says("0000:02:00.0");
}
