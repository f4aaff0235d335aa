//! Tests of reports in which a GPU has fallen off the bus.

use crate::common::pasted::{judge_text, only_machine};
use crate::support::run_on_text;

/// The ways in which NVIDIA's tools say that a GPU is lost.
const WORDINGS: [&str; 8] = [
    "Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost.  Reboot the system to recover this GPU",
    "Unable to determine the device handle for gpu 0000:3b:00.0: Unknown Error",
    "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error",
    "Unable to determine the device handle for GPU7: 0000:3B:00.0: Unknown Error",
    "Unable to determine the device handle for GPU 0000:3B:00.0: Not Found",
    "Unable to determine the device\nhandle for GPU 0000:3B:00.0: Unknown Error",
    "failed to get the device name: GPU is lost",
    "error getting device handle for index '7': Unknown Error",
];

/// Makes the output of `nvidia-smi -L` for this many GPUs.
fn listing(gpus: usize) -> String {
    let line =
        |index| format!("GPU {index}: Tesla T4 (UUID: GPU-0000000{index}-aaaa-aaaa-aaaa-aaaaaaaaaaaa)\n");
    (0..gpus).map(line).collect()
}

#[test]
fn a_lost_gpu_fails_doctor_and_health_and_is_not_blamed_on_a_container() {
    for wording in WORDINGS {
        for text in [
            format!("{wording}\n"),
            format!("{}{wording}\n", listing(2)),
            format!("{wording}\n{}", listing(2)),
        ] {
            run_on_text(&["doctor"], &text).exits(1).says("[gpu-missing]").never_says("container");
            run_on_text(&["check", "cuda-healthy"], &text).exits(1);
        }
    }
}

#[test]
fn the_other_gpus_still_count_but_every_cannot_pass() {
    for wording in WORDINGS {
        let text = format!("{}{wording}\n", listing(2));
        judge_text("[cuda]\nmin_count = 2", &text).exits(0);
        judge_text("[cuda]\nevery = true\n[cuda.device]\ncompute_capability = '>= 7.0'", &text).exits(3);
    }
}

#[test]
fn diff_names_the_host_that_lost_a_gpu() {
    let labelled =
        |host: &str, text: &str| text.lines().map(|line| format!("{host}: {line}\n")).collect::<String>();
    let healthy = labelled("n1", &listing(2)) + &labelled("n2", &listing(2));
    run_on_text(&["diff"], &healthy).exits(0);
    for wording in WORDINGS {
        let text = healthy.clone() + &labelled("n3", &format!("{}{wording}", listing(1)));
        run_on_text(&["diff"], &text).exits(1).says("1 and 1 lost").says("n3");
    }
}

#[test]
fn each_gpu_counts_once() {
    let text = format!("{}{}\n{}\n", listing(1), WORDINGS[0], WORDINGS[1]);
    let missing =
        |text: &str| only_machine(text)["backends"]["cuda"]["platforms"][0]["facts"]["missing_gpus"].clone();
    assert_eq!(missing(&text), 1);
    assert_eq!(missing(&format!("{text}{}\n", WORDINGS[0].replace("3B", "5E"))), 2);
}

#[test]
fn a_gpu_that_is_listed_and_lost_does_not_pass() {
    for text in [
        "index, name, memory.total [MiB]\n0, Tesla T4, [GPU is lost]\n".to_owned(),
        format!("index, name, pci.bus_id\n0, Tesla T4, 00000000:3B:00.0\n\nLater:\n{}\n", WORDINGS[0]),
    ] {
        judge_text("[cuda]", &text).exits(3);
        run_on_text(&["doctor"], &text).exits(1);
    }
}

#[test]
fn a_gpu_that_is_denied_is_not_lost() {
    let denied = "Unable to determine the device handle for GPU 0000:3B:00.0: Insufficient Permissions\n";
    run_on_text(&["doctor"], denied).exits(1).says("[no-permission]").never_says("gpu-missing");
}

#[test]
fn an_amd_gpu_that_the_kernel_lost_fails() {
    run_on_text(&["doctor"], "[ 901.2] amdgpu 0000:03:00.0: amdgpu: device lost from bus!\n")
        .exits(1)
        .says("lost an AMD GPU");
}
