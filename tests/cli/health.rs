//! Tests of the faults that `cuda-healthy` finds, live and in each of nvidia-smi's forms.

use serde_json::{Value, json};

use crate::common::pasted::{judge_by_builtin, judge_text, read_paste};
use crate::support::{Run, Sandbox, fixture};

/// Each row is a fact, the mock's setting that makes it a fault, its label in `nvidia-smi -q`, and its element in
/// XML.
const FAULTS: [(&str, &str, &str, &str); 6] = [
    ("page_retirement_pending", "retire=1", "Pending Page Blacklist", "pending_retirement"),
    ("channel_repair_pending", "channel=1", "Channel Repair Pending", "channel_repair_pending"),
    ("tpc_repair_pending", "tpc=1", "TPC Repair Pending", "tpc_repair_pending"),
    ("unrepairable_memory", "unrepairable=1", "Unrepairable Memory", "unrepairable_memory"),
    ("sram_threshold_exceeded", "sram=1", "SRAM Threshold Exceeded", "sram_threshold_exceeded"),
    ("recovery_action", "recovery=1", "GPU Recovery Action", "gpu_recovery_action"),
];

/// Reads one form of a real H100's report.
fn h100(form: &str) -> String {
    std::fs::read_to_string(fixture(&format!("h100/{form}"))).unwrap()
}

/// Gives the real H100's `nvidia-smi -q`, with another value on the first line that has `label`.
fn query_with(label: &str, value: &str) -> String {
    let text = h100("smi-q.txt");
    let line = text.lines().find(|line| line.trim_start().starts_with(label)).unwrap();
    text.replacen(line, &format!("{}: {value}", line.split_once(": ").unwrap().0), 1)
}

/// Gives the real H100's XML, with another value in the first such element.
fn xml_with(element: &str, value: &str) -> String {
    let text = h100("smi-q.xml");
    let (before, rest) = text.split_once(&format!("<{element}>")).unwrap();
    format!("{before}<{element}>{value}{}", &rest[rest.find('<').unwrap()..])
}

fn first_device(run: &Run) -> Value {
    run.exits(0).json()["backends"]["cuda"]["platforms"][0]["devices"][0]["facts"].clone()
}

/// Gives the facts of the first device in a report.
fn imported(report: &str) -> Value {
    first_device(&read_paste(report))
}

#[test]
fn each_fault_fails_live_and_in_reports() {
    for form in ["smi-q.txt", "smi-q.xml"] {
        judge_by_builtin("cuda-healthy", &h100(form)).exits(0).never_says("WARNING");
    }
    for (fact, setting, label, element) in FAULTS {
        let (value, message) =
            (if fact == "recovery_action" { "Reset" } else { "Yes" }, format!("INVALID device: {fact} is"));
        Sandbox::new()
            .with_gpus(&format!("cc=90;{setting}"))
            .run(&["check", "cuda-healthy"])
            .exits(1)
            .says(&message);
        let query = query_with(label, value);
        let collapsed = query.split_whitespace().collect::<Vec<_>>().join(" ");
        let after_a_healthy_one = h100("smi-q.xml") + &query;
        for report in [query, collapsed, after_a_healthy_one, xml_with(element, value)] {
            judge_by_builtin("cuda-healthy", &report).exits(1).says(&message);
        }
    }
}

#[test]
fn each_fault_fails_on_a_gpu_that_mig_hides() {
    for setting in FAULTS.map(|(_, setting, ..)| setting).into_iter().chain(["errors=1", "remap=1"]) {
        let sandbox = Sandbox::new().with_gpus(&format!("mig=1;{setting}")).env("MOCK_CUDA", "version=12020");
        sandbox
            .run(&["check", "cuda-healthy"])
            .exits(1)
            .says("unlisted_faulty_gpus is 1")
            .says("0000:02:00.0");
    }
    let healthy = Sandbox::new().with_gpus("mig=2;cc=90;mig=1").env("MOCK_CUDA", "version=12020");
    healthy.run(&["check", "cuda-healthy"]).exits(0);
}

#[test]
fn every_recovery_action_but_none_is_a_fault() {
    for (number, text, word) in [
        (2, "Reboot", "reboot"),
        (3, "Drain P2P", "drain_p2p"),
        (4, "Drain and Reset", "drain_and_reset"),
        (5, "Recover IMEX Domain", "recover_imex_domain"),
        (7, "SYSTEM_REBOOT", "system_reboot"),
        (40, "Tray Power Cycle", "other"),
    ] {
        let message = format!("recovery_action is {word},");
        Sandbox::new()
            .with_gpus(&format!("recovery={number}"))
            .run(&["check", "cuda-healthy"])
            .exits(1)
            .says(&message);
        judge_by_builtin("cuda-healthy", &query_with("GPU Recovery Action", text)).exits(1).says(&message);
    }
    for no_answer in
        ["N/A", "Unknown Error", "Insufficient Permissions", "Requested functionality has been deprecated"]
    {
        judge_by_builtin("cuda-healthy", &query_with("GPU Recovery Action", no_answer)).exits(0);
    }
}

#[test]
fn a_reset_is_asked_for_in_other_ways_too() {
    let older = |required: &str, advised: &str| {
        let lines = format!(
            "N/A\n    GPU Reset Status\n        Reset Required : {required}\n        Drain and Reset Recommended : {advised}"
        );
        query_with("GPU Recovery Action", &lines)
    };
    judge_by_builtin("cuda-healthy", &older("No", "No")).exits(0).says("recovery action: none");
    judge_by_builtin("cuda-healthy", &(h100("smi-q.txt") + "\nLast week it said: GPU requires reset.\n"))
        .exits(0);
    for report in [
        older("Yes", "No"),
        older("No", "Yes"),
        query_with("Performance State", "GPU requires reset"),
        xml_with("gpu_temp", "[GPU requires reset]"),
        "name, pstate, memory.total [MiB]\nNVIDIA L4, [GPU requires reset], 23034 MiB\n".to_owned(),
    ] {
        judge_by_builtin("cuda-healthy", &report).exits(1).says("recovery_action is reset");
        judge_by_builtin("cuda", &report).exits(3).says("CUDA may be unable to use it");
    }
}

#[test]
fn what_an_old_driver_or_a_stored_snapshot_lacks_changes_nothing() {
    let old = |gpus| {
        Sandbox::new().with_gpus(gpus).install(
            "nvml.c",
            &["-DBEFORE_535"],
            "lib/old-nvml.so",
            "libnvidia-ml.so.1",
        )
    };
    old("cc=90").run(&["check", "cuda-healthy", "--strict"]).exits(0).says("recovery action: unknown");
    old("reset=1").run(&["check", "cuda-healthy"]).exits(1).says("recovery_action is reset");
    let facts = json!({"uncorrected_errors": 0, "row_remap_pending": false, "row_remap_failed": false});
    let platform = json!({"facts": {}, "devices": [{"facts": facts}]});
    let stored = json!({"schema": 1, "backends": {"cuda": {"status": "ok", "platforms": [platform]}}});
    Sandbox::new().judge("extends = ['cuda-healthy']", &stored, &["--strict"]).exits(0);
}

#[test]
fn temperature_slowdowns_and_firmware_are_the_same_from_every_source() {
    let csv = |columns: &str, cells: &str| {
        format!("name, temperature.gpu, vbios_version, {columns}\nNVIDIA H200, 35, 96.00.99.00.0D, {cells}\n")
    };
    let reasons = [
        "hw_slowdown",
        "hw_thermal_slowdown",
        "hw_power_brake_slowdown",
        "sw_thermal_slowdown",
        "sw_power_cap",
    ];
    let columns = reasons.map(|reason| format!("clocks_throttle_reasons.{reason}")).join(", ");
    for facts in [
        // With a bit that no header has yet.
        first_device(&Sandbox::new().with_gpus("slowdown=1048640").run(&["snapshot"])),
        imported(&query_with("HW Thermal Slowdown", "Active")),
        imported(&xml_with("clocks_event_reason_hw_thermal_slowdown", "Active")),
        imported(&csv(&columns, "Not Active, Active, Not Active, Not Active, Not Active")),
        imported(&csv("clocks_event_reasons.active", "0x0000000000000041")),
    ] {
        assert_eq!(
            reasons.map(|reason| facts[reason].as_bool()),
            [false, true, false, false, false].map(Some)
        );
        assert_eq!((&facts["temperature"], &facts["vbios_version"]), (&json!(35), &json!("96.00.99.00.0D")));
    }
    // The counter further down has the same label.
    assert!(imported(&query_with("HW Thermal Slowdown", "N/A")).get("hw_thermal_slowdown").is_none());
    assert!(imported(&h100("smi.txt"))["temperature"].is_u64());
    Sandbox::new()
        .with_gpus("slowdown=72")
        .run(&["check", "cuda-healthy"])
        .exits(0)
        .says("WARNING device: hw_thermal");
    Sandbox::new().with_gpus("slowdown=44").run(&["check", "cuda-healthy", "--strict"]).exits(0);
}

#[test]
fn a_virtual_gpu_for_graphics_passes_no_cuda_profile() {
    let csv = |name: &str| format!("name, memory.total [MiB]\n{name}, 2048 MiB\n");
    for name in [
        "GRID T4-2B4",
        "NVIDIA A16-2B",
        "NVIDIA L40S-48A",
        "NVIDIA RTX6000-Ada-1B",
        "GRID M60-2Q",
        "GRID M10-8A",
    ] {
        judge_by_builtin("cuda", &csv(name))
            .exits(1)
            .says("does not run CUDA")
            .says("hint: Have the hypervisor");
    }
    for name in [
        "GRID T4-2Q",
        "GRID M60-8Q",
        "GRID A100D-1-10C",
        "NVIDIA A100-SXM4-40GB",
        "NVIDIA H20-3e",
        "NVIDIA PG506-232",
    ] {
        judge_by_builtin("cuda", &csv(name)).exits(0);
    }
    let live = Sandbox::new().with_gpus("name=NVIDIA A10-2B");
    live.run(&["check", "--require", "cuda.device.memory > 1 GiB"]).exits(1).says("B-series");
}

#[test]
fn the_newest_brands_have_names() {
    for (number, text, word) in [
        (9, "NVIDIA vGPU for Compute", "vcs"),
        (18, "NVIDIA RTX Virtual Game Dev", "vgamedev"),
        (19, "NVIDIA NPU", "npu"),
    ] {
        assert_eq!(
            first_device(&Sandbox::new().with_gpus(&format!("brand={number}")).run(&["snapshot"]))["brand"],
            word
        );
        assert_eq!(imported(&query_with("Product Brand", text))["brand"], word);
    }
}

#[test]
fn a_fault_in_any_sample_counts() {
    let header = "index, gpu_recovery_action\n";
    let profile = "cuda.device.recovery_action = 'none'";
    judge_text(profile, &format!("{header}0, None\n0, None\n")).exits(0);
    for rows in ["0, None\n0, Reset\n", "0, Reset\n0, None\n"] {
        judge_text(profile, &format!("{header}{rows}")).exits(1);
    }
    let (sound, faulty) = (h100("smi-q.txt"), query_with("Unrepairable Memory", "Yes"));
    for later in [&faulty[..], &faulty[faulty.find("Timestamp").unwrap()..]] {
        judge_by_builtin("cuda-healthy", &format!("{sound}{later}")).exits(1).says("unrepairable_memory");
    }
}
