//! Tests of how flags and other commands treat the error lines in a pasted report. `tests/library/` has their causes.

use crate::common::error_lines::*;
use crate::common::pasted::*;
use crate::support::{fixture, run_on_text};

#[test]
fn a_programs_error_weighs_by_the_question() {
    let text = after_healthy_h100(PROGRAM_ERRORS[0].0);
    // The profile's build may be the one that failed.
    run_on_text(&["check", "pytorch-2.11-cu130"], &text).exits(3).says("[no-kernel-image]");
    run_on_text(&["check", "--strict", "--binary", &fixture("binaries/sass90")], &text)
        .exits(0)
        .says("no kernel image");
    run_on_text(&["check", "cuda", "--waive", "program.reported"], &text).exits(0);
    run_on_text(&["check", "opencl-gpu"], &format!("{}{text}", pasted("h100/clinfo.txt"))).exits(0);
}

#[test]
fn what_says_nothing_of_the_requirements_is_a_remark() {
    for (line, remark) in [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "ran out of GPU memory"),
        ("RuntimeError: CUDA error: device-side assert triggered", "failed as it ran"),
        ("[ 77.1] NVRM: Xid (PCI:0000:41:00): 31, pid=5, MMU Fault", "goes on working"),
        (
            "UserWarning: Failed to load image Python extension: libc10_cuda.so: cannot open shared object file",
            "and goes on",
        ),
    ] {
        run_on_text(&["check", "cuda", "--strict"], &after_healthy_h100(line)).exits(0).says(remark);
        run_on_text(&["check", "cuda"], &format!("{line}\n")).exits(3).says(remark);
    }
    let optional = "W Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file";
    run_on_text(&["check", "cuda"], &after_healthy_h100(optional)).exits(0);
    let tried = "ggml_cuda_init: failed to initialize CUDA: CUDA driver version is insufficient for CUDA runtime version\n";
    run_on_text(&["check", "cuda"], &format!("{tried}{}", pasted("ollama-new.txt"))).exits(0);
}

#[test]
fn the_build_that_a_report_names_is_judged_on_its_machine() {
    let pascal = collect_env("2.9.0+cu128", "12.8", "True", &["Tesla P4"], "570.133.20");
    for (text, cause) in [
        (pascal.clone(), "no-kernel-image"),
        (collect_env("2.13.0", "13.0", "True", &["Tesla P4"], "580.65.06"), "no-kernel-image"),
        (collect_env("2.11.0+cu130", "13.0", "False", &["Tesla T4"], "550.90.07"), "driver-too-old"),
        (collect_env("2.9.0+cpu", "None", "False", &["Tesla T4"], "550.90.07"), "cpu-only-build"),
        (collect_env("2.9.0+cu128", "12.8", "False", &["Tesla T4"], "570.133.20"), "gpu-unused"),
    ] {
        assert_eq!(causes_in("cuda", &text), [cause], "{text}");
    }
    run_on_text(&["check", "pytorch-2.11-cu126"], &pascal).exits(0);
    run_on_text(&["init"], &pascal).exits(0).says("6.1");
    let mixed = collect_env("2.9.0+cu128", "12.8", "True", &["Tesla P4", "Tesla T4"], "570.133.20");
    run_on_text(&["check", "cuda"], &mixed).exits(0).says("WARNING program: by the report, on Tesla P4");
}

#[test]
fn a_driver_too_old_for_a_build_fails_it_with_no_device_listed() {
    let line =
        "RuntimeError: The NVIDIA driver on your system is too old (found version 12040). Please update\n";
    run_on_text(&["check", "pytorch-2.11-cu130"], line).exits(1).says("[driver-too-old]");
    run_on_text(&["pick", "pytorch-2.11-cu130", "pytorch-2.11-cu128"], line)
        .exits(3)
        .complains("cu128 is undecided");
}

#[test]
fn errors_and_packages_survive_a_snapshot_and_its_anonymizing() {
    let private = collect_env("2.13.0+alice.1", "13.0", "True", &["Tesla P4"], "580.65.06")
        + "ImportError: libalice.so.2: cannot open shared object file\n";
    let lines = DRIVER_ERRORS.iter().chain(PROGRAM_ERRORS).map(|(line, _)| after_healthy_h100(line));
    for text in lines.step_by(3).chain([private]) {
        let anonymized = run_on_text(&["snapshot", "--anonymize"], &text);
        anonymized.exits(0).never_says("alice");
        for stored in [&machines_in(&text)[0].to_string(), &anonymized.stdout] {
            assert_eq!(causes_in("cuda", stored), causes_in("cuda", &text), "{stored}");
        }
    }
}
