//! Tests of the reports of AMD's tools: what is read from each, and how several are joined.

use serde_json::{Value, json};

use crate::common::pasted::*;
use crate::common::*;

const ONE_GPU: &str = "[hip]\nmin_count = 1";
const TWO_GPUS: &str = "[hip]\nmin_count = 2";
const EVERY_GFX1100: &str = "[hip]\nevery = true\ndevice.target = 'gfx1100'";

/// Gives the values of `keys` for each HIP device of a paste of one machine.
fn facts(text: &str, keys: &[&str]) -> Value {
    devices(&only_machine(text), "hip", keys)
}

fn is_complete(machine: &Value) -> bool {
    machine["backends"]["hip"]["complete"].is_null()
}

#[test]
fn each_format_gives_its_gpus_and_no_other_backends() {
    let desktop = json!([["gfx1100", 24560 * MIB], ["gfx1103", 2048 * MIB]]);
    let targets = json!([["gfx1100", null], ["gfx1103", null]]);
    let server = json!([["gfx90a", 65520 * MIB], ["gfx908", 32752 * MIB]]);
    for (name, expected) in [
        ("rocminfo-desktop.txt", &desktop),
        ("rocm-smi-show.txt", &desktop),
        ("rocm-smi.json", &desktop),
        ("rocm-smi.csv", &desktop),
        ("llama-cpp.txt", &desktop),
        ("rocm-smi.txt", &targets),
        ("enumerator.txt", &targets),
        ("hipinfo.txt", &json!([["gfx1103", null], ["gfx1100", null]])),
        ("rocm-smi-hardware.txt", &json!([["gfx90a", null], ["gfx90a", null]])),
        ("rocm-smi-old.txt", &json!([[null, null], [null, null]])),
        ("amd-smi-static.txt", &server),
        ("amd-smi-static.json", &server),
        ("amd-smi.txt", &json!([["gfx942", 196592 * MIB], ["gfx942", 196592 * MIB]])),
        ("amd-smi-monitor.txt", &json!([[null, null], [null, null]])),
        ("ollama-new.txt", &json!([["gfx1100", null]])),
    ] {
        let machine = only_machine(&amd_report(name));
        assert_eq!(&devices(&machine, "hip", &["target", "memory"]), expected, "{name}");
        assert!(is_complete(&machine) && machine["errors"].is_null(), "{name}");
        assert_eq!(machine["backends"].as_object().unwrap().len(), 1, "{name}");
    }
}

#[test]
fn json_with_sorted_keys_gives_each_gpu_its_own_facts() {
    for name in ["amd-smi-static.json", "rocm-smi.json"] {
        let mut document: Value = serde_json::from_str(&amd_report(name)).unwrap();
        document.sort_all_objects();
        for sorted in [format!("{document}\n"), format!("It says:\n```\n{document:#}\n```\n")] {
            assert_eq!(
                only_machine(&sorted)["backends"],
                only_machine(&amd_report(name))["backends"],
                "{sorted}"
            );
        }
    }
    let mut document: Value = serde_json::from_str(&amd_report("amd-smi-static.json")).unwrap();
    document.sort_all_objects();
    let sorted = format!("{document:#}");
    let first_gpu_and_half = &sorted[..sorted.rfind("\"vbios\"").unwrap()];
    judge_text("[hip]\ndevice.target = 'gfx908'", first_gpu_and_half).exits(3);
}

#[test]
fn escapes_in_json_are_the_characters_that_they_stand_for() {
    for text in [
        r#"{"card0": {"Card Series": "Radeon\u2122 RX 7900 XT\/XTX"}}"#,
        r#"[{"gpu": 0, "asic": {"market_name": "Radeon\u2122 RX 7900 XT\/XTX"}}]"#,
    ] {
        let machine = only_machine(&format!("{text}\n"));
        assert_eq!(devices(&machine, "hip", &["name"]), json!([["Radeon™ RX 7900 XT/XTX"]]), "{text}");
    }
}

#[test]
fn sorted_keys_leave_a_dozen_cards_one_machine() {
    let card = |number| (format!("card{number}"), json!({"PCI Bus": format!("0000:{number:02}:00.0")}));
    let mut document: Value = (0..12).map(card).collect();
    document.sort_all_objects();
    let machine = only_machine(&format!("{document:#}\n"));
    let addresses: Value = (0..12).map(|number| json!([format!("0000:{number:02}:00.0")])).collect();
    assert_eq!(devices(&machine, "hip", &["pci_address"]), addresses);
    assert!(is_complete(&machine));
}

#[test]
fn a_table_without_a_final_newline_keeps_its_last_row() {
    let machine = only_machine(amd_report("rocm-smi.csv").trim_end());
    assert_eq!(devices(&machine, "hip", &["name", "pci_address"])[1], json!(["Phoenix1", "0000:12:00.0"]));
    assert!(!is_complete(&machine));
}

#[test]
fn a_table_that_a_spreadsheet_saved_reads_as_the_tools_own() {
    let csv = amd_report("rocm-smi.csv");
    for saved in [csv.replace(',', "\t"), csv.replace(',', ";"), csv.replace('\n', ",,\r\n") + ",,,,,,,,\r\n"]
    {
        assert_eq!(only_machine(&saved)["backends"], only_machine(&csv)["backends"], "{saved}");
    }
}

#[test]
fn an_mi300a_is_told_from_the_discrete_gpus_of_its_chip() {
    for (name, id, expected) in [
        ("AMD Radeon Graphics", "0x74a0", json!(true)),
        ("AMD Radeon Graphics", "0x74a1", json!(false)),
        ("MI300A", "N/A", json!(true)),
        ("AMD Instinct MI300X", "N/A", json!(false)),
        ("AMD Radeon Graphics", "N/A", json!(null)),
    ] {
        let asic = json!({"market_name": name, "device_id": id, "target_graphics_version": "gfx942"});
        let text = format!("[{{\"gpu\": 0, \"asic\": {asic}}}]\n");
        assert_eq!(facts(&text, &["integrated"]), json!([[expected]]), "{text}");
    }
}

#[test]
fn a_target_with_words_after_it_leaves_the_enumerators_list_open() {
    for (last, code) in [("gfx902 ... ", 3), ("gfx902 <- the APU\n", 3), ("That is all.\n", 0)] {
        judge_text(EVERY_GFX1100, &format!("$ rocm_agent_enumerator\ngfx000\ngfx1100\n{last}")).exits(code);
    }
}

#[test]
fn a_snapshot_may_give_a_target_with_its_modes() {
    let device = json!({"facts": {"target": "gfx906:sramecc+:xnack-"}});
    let machine = json!({"schema": 1, "backends": {"hip": {"platforms": [{"devices": [device]}]}}});
    assert_eq!(
        facts(&machine.to_string(), &["target", "sramecc", "xnack"]),
        json!([["gfx906", true, false]])
    );
}

#[test]
fn each_format_gives_its_versions() {
    for (text, expected) in [
        (amd_report("rocminfo-desktop.txt"), json!([null, null, "6.12.12"])),
        (amd_report("rocm-smi.json"), json!([null, null, "6.12.12"])),
        (amd_report("amd-smi-static.txt"), json!([null, null, "6.10.5"])),
        (amd_report("amd-smi.txt"), json!([null, "7.1.0", "6.16.6"])),
        (amd_report("amd-smi.txt").replace("6.16.6  ", "Linuxver"), json!([null, "7.1.0", null])),
        (amd_report("torch-collect-env.txt"), json!(["6.3.42131", null, null])),
        (amd_report("torch-collect-env.txt") + "HIP version: 6.4.43482-0000\n", json!([null, null, null])),
        (
            "AMDSMI Tool: 25.3.0 | ROCm version: 6.4.0 | amdgpu version: 6.12.12 | amd_hsmp version: N/A\n"
                .into(),
            json!([null, "6.4.0", "6.12.12"]),
        ),
    ] {
        let facts = &only_machine(&text)["backends"]["hip"]["platforms"][0]["facts"];
        assert_eq!(
            json!([facts["runtime_version"], facts["rocm_version"], facts["driver_version"]]),
            expected
        );
    }
}

#[test]
fn compute_units_are_counted_as_rocminfo_counts_them() {
    let keys = ["compute_units", "wavefront_size", "integrated"];
    assert_eq!(facts(&amd_report("rocminfo-desktop.txt"), &keys), json!([[96, 32, false], [12, 32, true]]));
    assert_eq!(facts(&amd_report("hipinfo.txt"), &keys), json!([[12, 32, true], [96, 32, false]]));
    assert_eq!(facts(&amd_report("hipinfo.txt").replace("gfx1103", "gfx90c:xnack-"), &keys)[0][0], 6);
    assert_eq!(facts(&amd_report("hipinfo.txt").replace("gfx1103", "gfx1250"), &keys)[0][0], 6);
}

#[test]
fn a_rounded_size_decides_only_outside_its_range() {
    for (name, floor, code) in [
        ("hipinfo.txt", "23 GiB", 0),
        ("hipinfo.txt", "24560 MiB", 3),
        ("hipinfo.txt", "24 GiB", 1),
        ("amd-smi-monitor.txt", "63 GiB", 0),
        ("amd-smi-monitor.txt", "64 GiB", 3),
    ] {
        judge_text(&format!("[hip.device]\nmemory = '>= {floor}'"), &amd_report(name)).exits(code);
    }
}

#[test]
fn every_tool_for_one_machine_lists_each_gpu_once() {
    let mut names = [
        "rocminfo-desktop.txt",
        "rocm-smi.txt",
        "rocm-smi.json",
        "enumerator.txt",
        "torch-collect-env.txt",
        "llama-cpp.txt",
        "rocm-smi-show.txt",
    ];
    for _ in 0..names.len() {
        names.rotate_left(1);
        let text = names.map(amd_report).join("\n");
        assert_eq!(
            facts(&text, &["target", "compute_units", "pci_address"]),
            json!([["gfx1100", 96, "0000:03:00.0"], ["gfx1103", 12, "0000:12:00.0"]]),
            "{names:?}"
        );
    }
}

#[test]
fn tools_are_not_paired_by_their_numbers() {
    let text = amd_report("rocm-smi.json") + &amd_report("hipinfo.txt");
    assert_eq!(
        facts(&text, &["target", "memory"]),
        json!([["gfx1103", 2048 * MIB], ["gfx1100", 24560 * MIB]])
    );
    // Nothing tells which of the two sizes is which target's.
    let text = amd_report("amd-smi-monitor.txt") + "\n" + &amd_report("enumerator.txt");
    judge_text("[hip.device]\ntarget = 'gfx1100'\nmemory = '>= 60 GiB'", &text).exits(3);
}

#[test]
fn other_gpus_are_another_machine() {
    for other in ["rocminfo-overridden.txt", "amd-smi-static.txt", "rocm-smi-hardware.txt"] {
        assert_eq!(
            machines_in(&(amd_report("rocminfo-desktop.txt") + &amd_report(other))).len(),
            2,
            "{other}"
        );
    }
}

#[test]
fn the_runtimes_list_outranks_the_kernels() {
    let rocminfo = amd_report("rocminfo-desktop.txt");
    let one_agent = cut(&rocminfo, "Agent 3", "Done", "") + &amd_report("rocm-smi.txt");
    judge_text(TWO_GPUS, &one_agent).exits(1).says("HIP sees 1 device, while the kernel has 2 GPUs");
    judge_text(ONE_GPU, &(cut(&rocminfo, "Agent 2", "Done", "") + &amd_report("rocm-smi.txt"))).exits(1);
    judge_text(TWO_GPUS, &(cut(&rocminfo, "Agent 2", "Done", "...\n") + &amd_report("rocm-smi.txt")))
        .exits(3);
    judge_text(TWO_GPUS, &amd_report("rocm-smi.txt"))
        .exits(0)
        .says("`rocminfo` would show whether HIP reaches them");
}

#[test]
fn a_list_that_may_lack_gpus_does_not_pass_for_all() {
    let before = |name, words| amd_report(name).split(words).next().unwrap().to_owned();
    for text in [
        before("rocminfo-desktop.txt", "Agent 3"),
        before("rocm-smi.txt", "1       2"),
        before("rocm-smi.json", ", \"card1"),
        before("llama-cpp.txt", "  Device 1"),
        amd_report("torch-collect-env.txt"),
        format!("$ rocm-smi -d 0 --csv\n{}", before("rocm-smi.csv", "card1")),
        amd_report("enumerator.txt").replace("gfx1103", "..."),
        amd_report("ollama-new.txt") + "level=WARN msg=\"unsupported Radeon iGPU detected skipping\" id=1\n",
        "$ rocminfo | grep gfx\n  Name: gfx1100\n      Name: amdgcn-amd-amdhsa--gfx1100\n".to_owned(),
    ] {
        judge_text(EVERY_GFX1100, &text).exits(3);
        judge_text(ONE_GPU, &text).exits(0);
    }
}

#[test]
fn filtered_rocminfo_gives_gpus_and_no_processors() {
    let filtered = |words: &[&str]| -> String {
        let text = amd_report("rocminfo-desktop.txt");
        text.split_inclusive('\n').filter(|line| words.iter().any(|word| line.contains(word))).collect()
    };
    let both = json!([["gfx1100", "Radeon RX 7900 XTX"], ["gfx1103", "AMD Radeon Graphics"]]);
    for (words, expected) in [
        (&["Name"][..], both.clone()),
        (&["gfx", "Marketing"], both),
        (&["gfx"], json!([["gfx1100", null], ["gfx1103", null]])),
        (&["amdhsa"], json!([["gfx1100", null], ["gfx1103", null]])),
        (&["Marketing"], json!([[null, "Radeon RX 7900 XTX"], [null, "AMD Radeon Graphics"]])),
    ] {
        assert_eq!(facts(&filtered(words), &["target", "name"]), expected, "{words:?}");
    }
    let twins = "  Name: gfx942\n      Name: amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-\n".repeat(2);
    judge_text(TWO_GPUS, &twins).exits(3);
    judge_text(TWO_GPUS, &format!("$ rocminfo | grep gfx\n{twins}")).exits(0);
}

#[test]
fn partitions_are_devices_and_never_have_the_whole_gpus_memory() {
    judge_text(TWO_GPUS, &amd_report("rocminfo-partitions.txt")).exits(0);
    let large = "[hip.device]\nmemory = '>= 150 GiB'";
    judge_text(large, &amd_report("rocminfo-partitions.txt")).exits(1);
    judge_text(large, &amd_report("amd-smi.txt")).exits(0);
    judge_text(large, &amd_report("amd-smi.txt").replace("SPX", "DPX")).exits(3);
    judge_text(large, &amd_report("amd-smi.txt").replace("0000:22:00.0", "0000:0c:00.1")).exits(3);
}

#[test]
fn an_override_shows_beside_the_chips_own_target() {
    let keys = ["target", "hardware_target"];
    let posing = json!([["gfx1030", "gfx1032"]]);
    assert_eq!(facts(&amd_report("rocminfo-overridden.txt"), &keys), posing);
    assert_eq!(facts(&amd_report("ollama-old.txt"), &keys), posing);
    let torch = amd_report("torch-collect-env.txt").replace("7900 XTX (gfx1100)", "6600 (gfx1030)");
    assert_eq!(facts(&torch, &keys), posing);
    let unposed = amd_report("rocminfo-overridden.txt").replace("gfx1030", "gfx1032");
    assert_eq!(facts(&(unposed.clone() + &torch), &keys), posing);
    // rocminfo ran without it, and nothing shows how the program ran.
    assert_eq!(
        facts(&(unposed + "export HSA_OVERRIDE_GFX_VERSION=10.3.0\n"), &keys),
        json!([[null, "gfx1032"]])
    );
    let first = amd_report("rocminfo-partitions.txt").replace("gfx942", "gfx941");
    assert_eq!(facts(&first, &keys)[0], json!(["gfx941", "gfx941"]));
}

#[test]
fn variables_hide_what_a_tool_lists_in_spite_of_them() {
    let targets = |setting: &str, name| facts(&format!("{setting}\n{}", amd_report(name)), &["target"]);
    assert_eq!(targets("export HIP_VISIBLE_DEVICES=1", "rocminfo-desktop.txt"), json!([["gfx1103"]]));
    assert_eq!(targets("$ CUDA_VISIBLE_DEVICES=0 python x.py", "rocminfo-desktop.txt"), json!([["gfx1100"]]));
    assert_eq!(targets("ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1", "rocminfo-desktop.txt"), json!([]));
    assert_eq!(targets("export HIP_VISIBLE_DEVICES=1", "rocm-smi.txt"), json!([[null]]));
    for ignored in [
        "Should I try HIP_VISIBLE_DEVICES=1 here?",
        "export HIP_VISIBLE_DEVICES=1\nunset HIP_VISIBLE_DEVICES",
    ] {
        assert_eq!(targets(ignored, "rocminfo-desktop.txt"), json!([["gfx1100"], ["gfx1103"]]));
    }
}

#[test]
fn rocm_smis_topology_is_not_nvidia_smis() {
    let text = amd_report("torch-collect-env.txt")
        + "GPU Topology:\n========== ROCm System Management Interface ==========\n\
           ========== Weight between two GPUs ==========\n       GPU0   GPU1\nGPU0   0      40\nGPU1   40     0\n\n\
           ========== Numa Nodes ==========\nGPU[0] : (Topology) Numa Node: 0\nGPU[1] : (Topology) Numa Node: 0\n\
           ========== End of ROCm SMI Log ==========\n";
    let machine = only_machine(&text);
    assert!(machine["backends"]["cuda"].is_null() && is_complete(&machine));
    assert_eq!(devices(&machine, "hip", &["target"]), json!([["gfx1100"], [null]]));
}

#[test]
fn the_other_tables_of_rocm_smi_count_their_gpus() {
    let rule = "====================\n";
    let of_6_0 = format!(
        "Device [Model : Revision] Temp Power\n Name (20 chars) (Edge) (Avg)\n{rule}0 [0x0c34 : 0x02] 34.0°C 43.0W\n \
         Instinct MI210\n1 [Radeon Pro Duo : 0x 30.0°C 11.0W\n Ellesmere [Radeon Pr\n{rule}"
    );
    let links =
        format!("========== Link Type between two GPUs {rule} GPU0 GPU1\nGPU0 0 XGMI\nGPU1 XGMI 0\n{rule}");
    let with_errors = amd_report("rocm-smi-old.txt")
        .replace("GPU  Temp", &format!("Exception caught: map::at\n{rule}GPU  Temp"));
    for (text, first) in [(of_6_0, json!("gfx90a")), (links, json!(null)), (with_errors, json!(null))] {
        let machine = only_machine(&text);
        assert_eq!(devices(&machine, "hip", &["target"]), json!([[first], [null]]), "{text}");
        assert!(is_complete(&machine), "{text}");
    }
}

#[test]
fn hosts_are_machines() {
    let labelled = |host: &str, name| {
        amd_report(name).lines().map(|line| format!("{host}: {line}\n")).collect::<String>()
    };
    let machines =
        machines_in(&(labelled("n1", "rocm-smi.txt") + &labelled("n2", "rocminfo-overridden.txt")));
    let found =
        machines.iter().map(|machine| json!([machine["machine"], devices(machine, "hip", &["target"])]));
    assert_eq!(found.collect::<Value>(), json!([["n1", [["gfx1100"], ["gfx1103"]]], ["n2", [["gfx1030"]]]]));
}
