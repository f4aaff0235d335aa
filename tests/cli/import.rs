//! Pasted reports, through `--from`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{BINARY, Run, Sandbox, fixture};

const MIB: u64 = 1 << 20;

fn report(name: &str) -> String {
    fs::read_to_string(fixture(&format!("reports/{name}"))).unwrap()
}

fn snapshot_run(text: impl AsRef<[u8]>) -> Run {
    Sandbox::new().run_with_input(&["snapshot", "--from", "-"], text.as_ref())
}

fn machines(text: &str) -> Vec<Value> {
    let run = snapshot_run(text);
    serde_json::Deserializer::from_str(&run.exits(0).stdout).into_iter().map(Result::unwrap).collect()
}

fn machine(text: &str) -> Value {
    snapshot_run(text).exits(0).json()
}

fn backend(name: &str, key: &str) -> Value {
    machine(&report(name))["backends"][key].take()
}

fn require(rule: &str, text: &str) -> Run {
    Sandbox::new().run_with_input(&["check", "--require", rule, "--from", "-"], text.as_bytes())
}

/// `expected` has, for each device of the platform, some of its facts. `"?"` stands for unknown.
#[track_caller]
fn assert_devices(platform: &Value, expected: Value) {
    let (devices, expected) = (platform["devices"].as_array().unwrap(), expected.as_array().unwrap());
    assert_eq!(devices.len(), expected.len(), "{platform}");
    for (device, facts) in devices.iter().zip(expected) {
        for (key, value) in facts.as_object().unwrap() {
            assert_eq!(device["facts"].get(key).unwrap_or(&json!("?")), value, "{key} of {device}");
        }
    }
}

/// The keys of `live`'s facts that `imported` lacks. Those that both have must be equal.
#[track_caller]
fn missing_facts(imported: &Value, live: &Value) -> Vec<String> {
    let facts = live["facts"].as_object().unwrap();
    for (key, value) in imported["facts"].as_object().unwrap() {
        assert_eq!(facts.get(key).unwrap_or(value), value, "{key}");
    }
    facts.keys().filter(|key| imported["facts"].get(key).is_none()).cloned().collect()
}

#[test]
fn clinfo_gives_each_platform_its_own_devices() {
    let opencl = backend("clinfo-two-devices.txt", "opencl");
    assert_eq!(opencl.get("complete"), None);
    assert_devices(
        &opencl["platforms"][0],
        json!([
            {"name": "gfx1100", "memory": 25_753_026_560_u64, "pci_address": "0000:c3:00.0", "fp64": true,
             "max_work_item_size_y": 512, "svm_fine_grain_buffer": true, "svm_atomics": false, "uuid": null},
            {"name": "gfx1036", "fp64": false, "fp16": true, "svm_atomics": "?"},
        ]),
    );
    assert_devices(&opencl["platforms"][1], json!([]));
}

#[test]
fn the_other_opencl_formats_are_read() {
    let amd = backend("amd-clinfo.txt", "opencl");
    assert_devices(&amd["platforms"][0], json!([]));
    assert_devices(
        &amd["platforms"][1],
        json!([{"name": "Tesla T4", "vendor_id": 0x10de, "clock_mhz": 1590, "local_memory_type": "local",
                "svm_coarse_grain_buffer": true, "opencl_c_version": "?"}]),
    );
    assert_devices(
        &backend("cl-listing.txt", "opencl")["platforms"][0],
        json!([{"memory": 1991 * MIB, "fp64": true, "compute_capability": "6.1", "svm_atomics": false,
                "queue_properties": ["out_of_order", "profiling"]}]),
    );
    assert_devices(
        &backend("clinfo-list.txt", "opencl")["platforms"][0],
        json!([{"name": "llvmpipe (LLVM 17.0.6, 256 bits)"}, {"name": "Mali-G52 (Panfrost)", "type": "?"}]),
    );
    assert_eq!(backend("clinfo-no-platform.txt", "opencl")["status"], "absent");
}

#[test]
fn clinfos_three_forms_agree_on_an_h100() {
    let plain = backend("h100/clinfo.txt", "opencl");
    assert_devices(
        &plain["platforms"][0],
        json!([{"pci_address": "0000:00:06.0", "opencl_c_version": "3.0", "compute_capability": "9.0"}]),
    );
    assert_eq!(backend("h100/clinfo-raw.txt", "opencl"), plain);
    assert_eq!(backend("h100/clinfo.json", "opencl"), plain);
    let without_khr = report("h100/clinfo.txt").replace("Device PCI bus info (KHR)", "");
    assert_eq!(machine(&without_khr)["backends"]["opencl"], plain);
}

#[test]
#[ignore = "needs clinfo and PoCL"]
fn clinfos_three_forms_agree_with_a_live_probe() {
    // Outside the sandbox, where the real drivers are. PoCL sizes its memory by what is free.
    let run = |program: &str, arguments: &[&str]| {
        Run::of(std::process::Command::new(program).args(arguments).env("POCL_MEMORY_LIMIT", "1"), b"")
    };
    let pocl = |snapshot: Value| {
        let platforms = snapshot["backends"]["opencl"]["platforms"].as_array().unwrap();
        platforms.iter().find(|own| own["facts"]["name"] == "Portable Computing Language").unwrap().clone()
    };
    let live = pocl(run(BINARY, &["snapshot"]).exits(0).json());
    assert!(live["devices"][0]["facts"].as_object().unwrap().len() > 80);
    for form in [&[][..], &["--raw"], &["--json"]] {
        let imported = pocl(machine(&run("clinfo", form).exits(0).stdout));
        assert_eq!(missing_facts(&imported, &live), [""; 0], "{form:?}");
        assert_eq!(missing_facts(&imported["devices"][0], &live["devices"][0]), [""; 0], "{form:?}");
    }
}

#[test]
fn every_tool_of_an_h100_makes_one_machine() {
    let query = backend("h100/smi-q.txt", "cuda");
    assert_eq!(backend("h100/smi-q.xml", "cuda"), query);
    let names = ["smi.txt", "smi-L.txt", "smi-topo.txt", "smi-q.xml", "clinfo.txt", "smi-q.txt", "nvcc.txt"];
    let all = machine(&names.map(|name| report(&format!("h100/{name}"))).join("\n"));
    let platform = &all["backends"]["cuda"]["platforms"][0];
    assert_eq!(platform["facts"]["toolkit_version"], "13.0");
    assert_eq!(platform["devices"], query["platforms"][0]["devices"]);
    assert_devices(platform, json!([{"memory": 81559 * MIB, "free_memory": 81079 * MIB, "brand": "nvidia"}]));
    assert_devices(&all["backends"]["opencl"]["platforms"][0], json!([{"compute_units": 132}]));
}

#[test]
fn device_query_is_read_in_its_old_and_new_forms() {
    let platform = &backend("device-query.txt", "cuda")["platforms"][0];
    assert_eq!(platform["facts"]["runtime_version"], "11.8");
    assert_eq!(platform["links"], json!([{"between": [0, 1], "peer": true}]));
    // The report's own 4096 cores are a guess of the sample's.
    let first = json!({"memory": 25_418_268_672_u64, "cores": 8192, "compute_mode": "exclusive_process"});
    assert_devices(platform, json!([first, {"pci_address": "0000:65:00.0", "copy_engines": 2}]));

    let one_way = report("device-query.txt").replace("(GPU0) : Yes", "(GPU0) : No");
    assert_eq!(machine(&one_way)["backends"]["cuda"]["platforms"][0]["links"][0]["peer"], false);

    let old = &backend("device-query-cuda3.txt", "cuda")["platforms"][0];
    assert_eq!(old["facts"]["cuda_version"], "3.1");
    assert_devices(old, json!([{"compute_capability": "1.3", "multiprocessors": 30}]));
}

#[test]
fn nvidia_smis_forms_are_read() {
    for (name, devices) in [
        (
            "smi-table.txt",
            json!([
                {"memory": 15352 * MIB, "free_memory": "?", "uncorrected_errors": 2, "processes": 1,
                 "compute_mode": "exclusive_process", "persistence": true},
                {"name": "?", "compute_capability": "8.9", "ecc": false, "processes": 0},
            ]),
        ),
        ("smi-table-old.txt", json!([{"memory": 4799 * MIB, "free_memory": 4787 * MIB, "mig": false}])),
        (
            "smi-query-wsl.txt",
            json!([{"memory": "?", "driver_model": "wddm", "pcie_width": 8, "processes": 1}]),
        ),
        ("smi-csv-loop.csv", json!([{"name": "NVIDIA RTX A4000"}, {"memory": 15360 * MIB}])),
        ("smi-csv-noheader.txt", json!([{"compute_capability": "8.9", "memory": 23034 * MIB}])),
        ("smi-nvlink-status.txt", json!([{"nvlink_count": 1, "nvlink_p2p": "?"}, {"nvlink_p2p": false}])),
    ] {
        assert_devices(&backend(name, "cuda")["platforms"][0], devices);
    }
    let links = &backend("smi-topology.txt", "cuda")["platforms"][0]["links"];
    let link = |between: [u8; 2], nvlink| json!({"between": between, "nvlink": nvlink});
    assert_eq!(*links, json!([link([0, 1], true), link([0, 2], false), link([1, 2], false)]));
}

#[test]
fn under_mig_the_instances_are_the_devices() {
    let instances =
        json!([{"memory": 19968 * MIB, "multiprocessors": 42}, {"memory": 4864 * MIB, "mig": true}]);
    // An older driver shows a process only one of them.
    let on_570 = |name| report(name).replace("535.", "570.");
    let table = &machine(&on_570("smi-table-mig.txt"))["backends"]["cuda"];
    assert_devices(&table["platforms"][0], instances.clone());
    assert_eq!(table["evidence"]["nvml"]["gpus"][1]["mig_instances"], 0);
    assert_devices(&backend("smi-xml-mig.xml", "cuda")["platforms"][0], json!([{"memory": 5952 * MIB}]));

    let both = machine(&(report("smi-list-mig.txt") + &on_570("smi-query-mig.txt")));
    let platform = &both["backends"]["cuda"]["platforms"][0];
    assert_devices(platform, instances);
    let health = json!({"uncorrected_errors": 3, "row_remap_pending": true, "row_remap_failed": false});
    assert_devices(platform, json!([{"name": "NVIDIA A100-PCIE-40GB MIG 3g.20gb"}, health]));

    require("cuda.device.memory >= 30 GiB", &report("smi-table-mig.txt")).exits(1);
    require("cuda.device.memory >= 30 GiB", &report("smi-list-mig.txt")).exits(3);
}

#[test]
fn a_transcript_is_paired_by_address_not_by_order() {
    let windows = machine(&report("transcript-windows.txt"));
    assert_eq!(
        (&windows["host"]["os"], &windows["host"]["kernel"]),
        (&json!("windows"), &json!("10.0.22631"))
    );
    assert_devices(
        &windows["backends"]["cuda"]["platforms"][0],
        json!([
            {"pci_address": "0000:65:00.0", "memory": 25_418_268_672_u64, "nvlink_p2p_atomics": false},
            {"pci_address": "0000:17:00.0", "nvlink_count": 2, "nvlink_p2p_atomics": true},
        ]),
    );
    assert_eq!(machine(&report("smi-query-wsl.txt"))["host"], json!({"os": "linux", "wsl": true}));
}

#[test]
fn different_machines_are_never_blended() {
    for (first, second) in [
        ("smi-table.txt", "h100/smi.txt"),
        ("smi-table.txt", "device-query.txt"),
        ("smi-nvlink-status.txt", "h100/smi-L.txt"),
        ("h100/smi-L.txt", "smi-topology.txt"),
        ("clinfo-two-devices.txt", "h100/clinfo.txt"),
        ("amd-clinfo.txt", "h100/smi-q.txt"),
        ("smi-mismatch.txt", "smi-table.txt"),
    ] {
        let both = machines(&(report(first) + &report(second)));
        let alone = [first, second].map(|name| machine(&report(name))["backends"].take());
        assert_eq!(
            both.iter().map(|own| own["backends"].clone()).collect::<Vec<_>>(),
            alone,
            "{first} {second}"
        );
        assert!(both[0]["remarks"][0].as_str().unwrap().contains("2 machines"));
    }
    assert_eq!(machines(&report("smi-table.txt").repeat(3)).len(), 1);
}

#[test]
fn a_failed_run_is_an_error_with_its_code() {
    let with_table = |error: &str| report("smi-table.txt") + error;
    for (text, call, code) in [
        (report("device-query-failed.txt"), "cudaGetDeviceCount", 35),
        (with_table(&report("pytorch-error.txt")), "cudaGetDeviceCount", 802),
        (with_table("cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"), "cuInit", 803),
        ("error: CUDA driver is a stub library".to_owned(), "cudaGetDeviceCount", 34),
        (report("smi-mismatch.txt"), "nvmlInit", 18),
        ("Failed to initialize NVML: Insufficient Permissions".to_owned(), "nvmlInit", 4),
    ] {
        let cuda = &machine(&text)["backends"]["cuda"];
        assert_eq!(
            [&cuda["status"], &cuda["error"]["call"], &cuda["error"]["code"]],
            [&json!("error"), &json!(call), &json!(code)]
        );
        require("cuda.device.memory >= 1 GiB", &text).exits(1);
    }
    require("cuda.device.memory >= 1 GiB", "$ nvidia-smi\nNo devices were found\n").exits(1);
    require("cuda.device.memory >= 1 GiB", &(report("smi-mismatch.txt") + &report("device-query.txt")))
        .exits(0);
}

#[test]
fn a_missing_fact_is_unknown_and_names_its_command() {
    require(
        "cuda.device.compute_capability >= 8.9",
        &report("smi-table.txt").replace("RTX 6000 Ada Gene", "GeForce "),
    )
    .exits(3)
    .says("compute_cap --format");
    require("cuda.device.compute_capability >= 8.6", &report("smi-table.txt")).exits(0).says("inferred");
    require("cuda.device.nvlink_p2p = true", &report("h100/smi.txt")).exits(3).says("nvidia-smi nvlink -c");
    require("opencl.device.fp64 = true", &report("clinfo-list.txt")).exits(3).says("clinfo");
    require("cuda.device.memory >= 1 GiB", &report("h100/nvcc.txt")).exits(3);
}

#[test]
fn a_report_that_is_cut_short_is_incomplete() {
    for (name, key, end) in [
        ("clinfo-two-devices.txt", "opencl", "Device Name                                     gfx1036"),
        ("h100/clinfo.txt", "opencl", "Image support"),
        ("h100/clinfo.json", "opencl", "\"CL_DEVICE_IMAGE_SUPPORT"),
        ("device-query.txt", "cuda", "Device 1:"),
        ("smi-table.txt", "cuda", "|   1 "),
        ("h100/smi-q.txt", "cuda", "Temperature"),
        ("h100/smi-q.xml", "cuda", "<temperature"),
    ] {
        // In a list that lacks devices, a stray line may stand for the cut.
        let text = report(name).replace("libdrm: some driver noise in the middle\n", "");
        let cut = &machine(&text[..text.find(end).unwrap()])["backends"][key];
        assert_eq!(cut["complete"], false, "{name}");
        assert!(cut["platforms"][0]["devices"][0]["facts"]["memory"].is_u64(), "{name}");
    }
    let csv = report("smi-csv-loop.csv");
    require("cuda.device.compute_capability >= 8.0", &csv[..csv.find("A4000").unwrap() + 4]).exits(3);
}

#[test]
fn a_check_report_is_judged_again() {
    let check = |text: &str| {
        Sandbox::new().run_with_input(&["check", "opencl-svm-atomics", "--from", "-"], text.as_bytes())
    };
    let first = check(&report("check-report.txt"));
    first.exits(1).says("KO since its driver is too old").says("UNKNOWN:").never_says("SUCCESS");
    first.says("INVALID device: does not provide SVM atomics capability");
    let undated = |run: &Run| run.stdout.split_once('\n').unwrap().1.to_owned();
    assert_eq!(undated(&check(&first.stdout)), undated(&first));
}

#[test]
fn the_cuda_part_of_a_check_report_is_not_opencl() {
    let rules = ["--require", "cuda.device.memory >= 1 GiB", "--require", "opencl.device.fp64 = true"];
    let text = report("h100/smi-q.txt") + &report("h100/clinfo.txt");
    let check = |rules: &[&str]| {
        let run =
            Sandbox::new().run_with_input(&[&["check", "--from", "-"], rules].concat(), text.as_bytes());
        machine(&run.exits(0).stdout)["backends"].take()
    };
    let both = check(&rules);
    assert_devices(&both["cuda"]["platforms"][0], json!([{"memory": 81559 * MIB}]));
    assert_devices(&both["opencl"]["platforms"][0], json!([{"memory": "?", "fp64": true}]));
    assert_eq!(check(&rules[..2]).get("opencl"), None);
}

#[test]
fn a_name_keeps_its_own_spacing() {
    let text = report("clinfo-two-devices.txt").replace("gfx1036", "Xeon(R) CPU      E5520  @ 2.27GHz");
    require("opencl.device.name = Xeon(R) CPU      E5520  @ 2.27GHz", &text).exits(0);
}

#[test]
fn utf16_and_latin1_files_are_read() {
    let text = report("clinfo-list.txt").replace("Mali", "Mali®");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for bytes in [utf16, latin1] {
        snapshot_run(bytes).exits(0).says("Mali®-G52");
    }
}

#[test]
fn text_without_a_report_lists_the_formats() {
    let scraps = "Platform Name rusticl Number of devices 1 Device Name FD690 Device Type GPU Max comp...\n";
    for text in ["bash: nvidia-smi: command not found\n", "Machine: my laptop\n", scraps] {
        require("opencl.device.type = gpu", text).exits(2).complains("deviceQuery").complains("clinfo");
    }
}

#[test]
fn hostile_input_is_bounded() {
    let gpus: String = (0..4097).map(|index| format!("GPU {index}: Tesla T4 (UUID: N/A)\n")).collect();
    snapshot_run(gpus).exits(2).complains("4,096");
    snapshot_run("Number of platforms 1\n".repeat(50_001)).exits(2).complains("50,000");

    let entities = report("smi-xml-mig.xml")
        .replace("SYSTEM \"nvsmi_device_v12.dtd\"", "[<!ENTITY big \"99999\">]")
        .replace("5952", "&big;");
    assert_devices(&machine(&entities)["backends"]["cuda"]["platforms"][0], json!([{"memory": "?"}]));
    for deep in [
        format!("<nvidia_smi_log>{}", "<a>".repeat(100_000)),
        format!("{{ \"platforms\" : [ {{ \"CL_PLATFORM_NAME\" : {}", "[".repeat(100_000)),
    ] {
        snapshot_run(deep).exits(0).says("complete");
    }
}

fn cuda_platform(text: &str) -> Value {
    machine(text)["backends"]["cuda"]["platforms"][0].take()
}

#[test]
fn old_drivers_and_toolkits_have_labels_of_their_own() {
    assert_devices(
        &backend("smi-query-old.txt", "cuda")["platforms"][0],
        json!([{"name": "Tesla K20c", "memory": 4799 * MIB, "free_memory": 4700 * MIB}]),
    );
    let cuda = backend("device-query-cuda2.txt", "cuda");
    assert_eq!(cuda.get("complete"), None);
    assert_devices(&cuda["platforms"][0], json!([{"compute_capability": "1.3", "multiprocessors": 30}]));
}

#[test]
fn a_listing_needs_no_name_and_may_part_flags_with_semicolons() {
    let listing = "CL_DEVICE_MAX_COMPUTE_UNITS: 6\nCL_DEVICE_SINGLE_FP_CONFIG: CL_FP_DENORM; CL_FP_FMA\n";
    assert_devices(
        &machine(listing)["backends"]["opencl"]["platforms"][0],
        json!([{"name": "?", "compute_units": 6, "single_fp_config": ["denorm", "fma"]}]),
    );
}

#[test]
fn csv_rows_may_stand_apart_from_their_command() {
    for between in [" ", " \\\n  "] {
        for gap in ["\n", "\n```\n\n```text\n", "\n```\nOutput:\n```\n"] {
            let command = format!("nvidia-smi --query-gpu=name,memory.total{between}--format=csv,noheader");
            let platform = cuda_platform(&format!("{command}{gap}NVIDIA L4, 23034 MiB\n"));
            assert_devices(&platform, json!([{"name": "NVIDIA L4", "memory": 23034 * MIB}]));
        }
    }
}

#[test]
fn output_for_chosen_gpus_is_not_the_whole_machine() {
    let csv = "--query-gpu=name,memory.total --format=csv\nname, memory.total [MiB]\nTesla T4, 15360 MiB\n";
    for output in [csv.to_owned(), format!("\n{}", report("smi-table.txt"))] {
        assert_eq!(cuda_platform(&format!("$ nvidia-smi {output}")).get("complete"), None);
        assert_eq!(cuda_platform(&format!("$ nvidia-smi -i 0 {output}"))["complete"], false);
    }
}

#[test]
fn a_star_for_a_pending_change_is_no_part_of_a_name() {
    let table = "| 0  Tesla T4  TCC* | 00000000:02:00.0 Off | Off* |\n\
                 | N/A 40C P8 9W / 70W | 1MiB / 15360MiB | 0% Default |\n";
    assert_devices(&cuda_platform(table), json!([{"name": "Tesla T4", "driver_model": "tcc", "ecc": false}]));
}

#[test]
fn a_doubled_line_end_does_not_pass_for_the_end_of_a_table() {
    let table = report("smi-table.txt");
    let cut = &table[..table.find("|   1 ").unwrap()];
    assert_eq!(cuda_platform(&cut.replace('\n', "\n\n"))["complete"], false);
}

#[test]
fn a_label_in_a_sentence_or_in_another_programs_output_is_no_report() {
    snapshot_run("Both the Device Name and Driver Version look odd.\n").exits(2);
    snapshot_run("There is 1 device supporting CUDA\nDevice 0 name: Tesla T4\n").exits(2);
}
