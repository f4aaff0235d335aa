//! Tests of how many MIG instances a process sees, and of reports that do not show MIG mode.

use crate::common::pasted::judge_text;
use crate::support::{Run, Sandbox};

const BORDER: &str = "+-----------------------+----------------------+----------------------+\n";

/// Makes nvidia-smi's table of two GPUs. GPU 0 is split, with an instance for each pair of a GPU instance's number
/// and MiB. GPU 1 is whole, with `errors` ECC errors.
fn table(driver: &str, instances: &[(u32, u32)], errors: u32) -> String {
    let mut text = format!(
        "{BORDER}| NVIDIA-SMI {driver}   Driver Version: {driver}   |\n{BORDER}\
         | GPU  Name  Persistence-M | Bus-Id  Disp.A | Volatile Uncorr. ECC |\n\
         | Fan  Temp  Perf  Pwr:Usage/Cap | Memory-Usage | GPU-Util  Compute M. |\n\
         |    |    |  MIG M. |\n|======+======+======|\n"
    );
    for (index, ecc, load, mode) in
        [(0, "On".to_owned(), "N/A", "Enabled"), (1, errors.to_string(), "0%", "Disabled")]
    {
        text += &format!(
            "|   {index}  NVIDIA A100-PCIE-40GB  On | 00000000:0{index}:00.0 Off |  {ecc} |\n\
             | N/A   31C    P0   50W / 250W | 24MiB / 40960MiB |  {load}  Default |\n\
             |    |    |  {mode} |\n{BORDER}"
        );
    }
    text += &format!("\n{BORDER}| MIG devices:   |\n{BORDER}");
    for (index, (gpu_instance, mib)) in instances.iter().enumerate() {
        text += &format!(
            "|  0  {gpu_instance}  {index}  {index} | 12MiB / {mib}MiB | 14  0 |\n|    | 0MiB / 32767MiB |    |\n{BORDER}"
        );
    }
    text + &format!("\n{BORDER}| Processes:   |\n|==========|\n| No running processes found |\n{BORDER}")
}

/// Runs a command on a pasted report, with `profile` as `gpugate.toml`.
fn run_with_profile(arguments: &[&str], profile: &str, report: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .write("gpugate.toml", profile)
        .run_with_input(&[arguments, &["--from", "-"]].concat(), report.as_bytes())
}

fn min_count(devices: usize) -> String {
    format!("cuda.min_count = {devices}")
}

#[test]
fn before_570_a_report_offers_its_first_instance_alone() {
    let report = table("565.57.01", &[(9, 4864), (2, 19968)], 0);
    judge_text(&min_count(1), &report).exits(0);
    for profile in [&min_count(2), "cuda.device.memory = '>= 16 GiB'"] {
        judge_text(profile, &report)
            .exits(1)
            .says("2 MIG instances and 1 whole GPU")
            .says("[devices-hidden]");
    }
    run_with_profile(&["init"], "", &report).exits(0).says("memory = \">= 4 GiB\"").never_says("min_count");
}

#[test]
fn from_570_it_offers_one_of_each_gpu_instance_and_whole_gpus() {
    let report = table("570.86.15", &[(2, 19968), (2, 19968), (9, 4864)], 0);
    judge_text(&min_count(3), &report).exits(0);
    judge_text(&min_count(4), &report).exits(1).says("sees 2 of 3 MIG instances").says("[devices-hidden]");
    run_with_profile(&["init"], "", &report).exits(0).says("min_count = 3");
    judge_text(&min_count(4), &table("570.86.15", &[(2, 19968), (9, 4864)], 0))
        .exits(1)
        .never_says("devices-hidden");
}

#[test]
fn a_list_without_a_driver_version_is_sure_of_one_instance_only() {
    let list = |profiles: &[&str]| {
        let line = |(index, profile)| {
            format!(
                "  MIG {profile} Device {index}: (UUID: MIG-1111111{index}-1111-1111-1111-111111111111)\n"
            )
        };
        "GPU 0: NVIDIA A100-PCIE-40GB (UUID: GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa)\n".to_owned()
            + &profiles.iter().enumerate().map(line).collect::<String>()
    };
    judge_text(&min_count(1), &list(&["3g.20gb", "1g.5gb"])).exits(0);
    judge_text(&min_count(2), &list(&["3g.20gb", "1g.5gb"])).exits(3);
    judge_text(&min_count(2), &list(&["3g.20gb"])).exits(1);
    let with_driver = |profiles| list(profiles) + "\nindex, driver_version\n0, 580.65.06\n";
    judge_text(&min_count(2), &with_driver(&["3g.20gb", "3g.20gb"])).exits(0);
    judge_text(&min_count(2), &with_driver(&["2c.3g.20gb", "2c.3g.20gb"])).exits(3);
}

#[test]
fn a_whole_gpu_is_in_doubt_beside_instances_that_are_not_listed() {
    let csv = |driver| {
        format!(
            "name, driver_version, memory.total [MiB], mig.mode.current\n\
             NVIDIA A30, {driver}, 24576 MiB, Enabled\nNVIDIA A30, {driver}, 24576 MiB, Disabled\n"
        )
    };
    judge_text("cuda.device.memory = '>= 20 GiB'", &csv("535.183.01")).exits(3);
    judge_text("cuda.device.memory = '>= 20 GiB'", &csv("580.65.06")).exits(0);
}

#[test]
fn a_fault_of_a_hidden_gpu_in_a_report_still_counts() {
    let healthy = "extends = ['cuda-healthy']";
    judge_text(healthy, &table("535.183.01", &[(9, 4864)], 2))
        .exits(1)
        .says("unlisted_faulty_gpus is 1")
        .says("0000:01:00.0");
    judge_text(healthy, &table("535.183.01", &[(9, 4864)], 0)).exits(3);
}

#[test]
fn a_probe_names_the_instances_that_it_cannot_see() {
    for (version, gpus, seen, message) in [
        ("12020", "cc=90;mig=3", 1, "3 MIG instances and 1 whole GPU"),
        ("13000", "cc=90;mig=4,ci=2", 3, "sees 2 of 4 MIG instances"),
    ] {
        let sandbox = Sandbox::new().with_gpus(gpus).env("MOCK_CUDA", format!("version={version}"));
        let driver = if seen == 1 { "driver=535.183.01" } else { "driver=580.65.06" };
        let sandbox = sandbox.env("MOCK_NVML", driver);
        sandbox.write("gpugate.toml", min_count(seen)).run(&["check"]).exits(0);
        sandbox
            .write("gpugate.toml", min_count(seen + 1))
            .run(&["check"])
            .exits(1)
            .says(message)
            .says("[devices-hidden]");
        assert_eq!(sandbox.run(&["init"]).exits(0).stdout.contains("min_count"), seen > 1);
    }
}

#[test]
fn before_470_run_gives_the_instance_and_not_its_gpu() {
    let instance = |number| format!("MIG-GPU-01000000-0000-0000-0000-000000000000/{number}/0");
    let machine = || Sandbox::new().with_gpus("mig=3").env("MOCK_CUDA", "version=11020");
    let given = |sandbox: Sandbox| {
        let run = sandbox.run(&["run", "cuda", "--devices", "1", "--", "printenv", "CUDA_VISIBLE_DEVICES"]);
        run.exits(0).stdout.trim().to_owned()
    };
    assert_eq!(given(machine()), instance(1));
    assert_eq!(given(machine().env("CUDA_VISIBLE_DEVICES", instance(3))), instance(3));
    assert_eq!(
        given(machine().env("CUDA_VISIBLE_DEVICES", instance(3)).env("MOCK_NVML", "init=999")),
        instance(3)
    );
}

#[test]
fn a_pass_on_memory_says_when_mig_mode_is_not_shown() {
    const NOTE: &str = "does not show MIG mode";
    let big = "cuda.device.memory = '>= 20 GiB'";
    let csv = |name: &str| format!("name, memory.total [MiB]\n{name}, 24576 MiB\n");
    for name in ["NVIDIA A30", "NVIDIA RTX PRO 6000 Blackwell Server Edition", "NVIDIA Graphics Device"] {
        judge_text(big, &csv(name)).exits(0).says(NOTE);
    }
    run_with_profile(&["check", "--strict"], big, &csv("NVIDIA A30")).exits(0);
    for name in ["NVIDIA L4", "NVIDIA GeForce RTX 5090", "Tesla V100-PCIE-32GB"] {
        judge_text(big, &csv(name)).exits(0).never_says(NOTE);
    }
    judge_text("cuda.device.memory = '>= 4 GiB'", "index, memory.total [MiB]\n0, 8119 MiB\n")
        .exits(0)
        .never_says(NOTE);
    judge_text(&min_count(1), &csv("NVIDIA A30")).exits(0).never_says(NOTE);
    judge_text("cuda.device.memory = '>= 30 GiB'", &csv("NVIDIA A30")).exits(1).never_says(NOTE);
    judge_text(big, "name, memory.total [MiB], mig.mode.current\nNVIDIA A30, 24576 MiB, Disabled\n")
        .exits(0)
        .never_says(NOTE);
    Sandbox::new().with_cuda().write("gpugate.toml", big).run(&["check"]).exits(0).never_says(NOTE);
}

#[test]
fn a_gpu_that_tells_no_utilization_is_probably_split() {
    let csv = |name: &str, used: &str| {
        format!("name, memory.total [MiB], utilization.gpu [%]\n{name}, 24576 MiB, {used}\n")
    };
    let big = "cuda.device.memory = '>= 20 GiB'";
    judge_text(big, &csv("NVIDIA A30", "[N/A]")).exits(3);
    judge_text("cuda.device.memory = '>= 40 GiB'", &csv("NVIDIA A30", "[N/A]"))
        .never_says("SUCCESS")
        .says("INVALID device");
    judge_text(big, &csv("NVIDIA A30", "0 %")).exits(0);
    judge_text(big, &csv("NVIDIA L4", "[N/A]")).exits(0);
}
