//! Tests of `gpugate init`, which writes a profile that known-good machines meet.

use serde_json::{Value, json};

use crate::support::fleet::{FAULTS, device, driver, faulty_cluster, like_nodes};
use crate::support::*;

/// Gives the profile that `init` writes, and asserts that the machines that it was made from pass it.
#[track_caller]
fn init(sandbox: &Sandbox, flags: &[&str]) -> String {
    let text = sandbox.run(&[&["init"], flags].concat()).exits(0).stdout.clone();
    sandbox.write("gpugate.toml", &text).run(&[&["check", "--strict"], flags].concat()).exits(0);
    assert!(text.lines().count() < 30, "{text}");
    text
}

/// Gives the profile that `init` writes for these saved machines.
#[track_caller]
fn floor_of(machines: impl IntoIterator<Item = Value>) -> String {
    init(Sandbox::new().write("all", stream_of(machines)), &["--from", "all"])
}

/// Asserts that some line starts with each text of `present`, and none with a text of `absent`.
#[track_caller]
fn assert_lines(text: &str, present: &[&str], absent: &[&str]) {
    let has = |start: &&str| text.lines().any(|line| line.starts_with(start));
    assert!(present.iter().all(has) && !absent.iter().any(has), "{text}");
}

fn opencl_device(kind: &str, gibibytes: u64) -> Value {
    json!({"type": kind, "version": "3.0", "memory": gibibytes * GIB})
}

fn opencl_machine(devices: &[Value]) -> Value {
    machine("opencl", &[platform(json!({"version": "2.1"}), devices)])
}

#[test]
fn this_machine_meets_its_profile_and_a_lesser_one_does_not() {
    let sandbox = Sandbox::new().with_gpus("cc=90;cc=90;mode=2").with_opencl("").env("SLURMD_NODENAME", "n1");
    assert_eq!(
        init(&sandbox, &[]),
        r#"# Made by `gpugate init` from 1 machine: n1
# Each figure is the lowest of their devices'. Relax or delete what the program does not need.

[cuda]
min_count = 2

[cuda.platform]
cuda_version = ">= 13.0"
driver_version = ">= 580.65.06"

[cuda.device]
compute_capability = ">= 9.0"
memory = ">= 79 GiB"  # 79.6 GiB, rounded down
compute_mode = { none_of = ["prohibited"], if_unknown = "pass" }
"#
    );
    for lesser in ["cc=90", "cc=90;cc=89", "cc=90;mib=80000"] {
        sandbox.shell(&format!("MOCK_GPUS='{lesser}' gpugate check")).exits(1);
    }
}

#[test]
fn each_figure_is_the_lowest_of_any_machine() {
    let with_driver = |cuda: &str, driver: &str, devices: &[Value]| {
        machine("cuda", &[platform(json!({"cuda_version": cuda, "driver_version": driver}), devices)])
    };
    let text = floor_of([
        with_driver("12.10", "570.100", &vec![gpu("B200", "10.0", 180); 3]),
        with_driver("12.9", "570.86", &vec![gpu("RTX 5090", "12.0", 32); 4]),
        with_driver("13.0", "580.1", &vec![gpu("H100", "9.0", 80); 8]),
    ]);
    let wanted = ["min_count = 3", "cuda_version = \">= 12.9\"", "driver_version = \">= 570.86\""];
    assert_lines(&text, &wanted, &["backends"]);
    assert_lines(&text, &["compute_capability = \">= 9.0\"", "memory = \">= 32 GiB\""], &[]);
}

#[test]
fn memory_is_rounded_down_and_never_to_nothing() {
    for (bytes, lowest) in [(16 * GIB - 1, "15 GiB"), (GIB - 1, "1023 MiB"), (5, "5 B"), (0, "0 B")] {
        let text = floor_of([cuda_machine(&[json!({"memory": bytes})])]);
        assert_lines(&text, &[&format!("memory = \">= {lowest}\"")], &[]);
    }
}

#[test]
fn a_fact_that_one_machine_does_not_state_is_left_out() {
    let vague = with(cuda_machine(&[json!({"name": "GPU", "memory": null})]), json!({"machine": "vague"}));
    let text = floor_of([node("n1", "12.4"), vague]);
    assert_lines(
        &text,
        &["cuda_version", "# memory is left out"],
        &["memory", "compute_cap", "driver_version"],
    );
    floor_of([machine("opencl", &[platform(json!({}), &[json!({})])])]);
}

#[test]
fn mig_instances_are_the_devices() {
    let text = init(&Sandbox::new().with_gpus("mig=2"), &[]);
    assert_lines(&text, &["# MIG", "min_count = 2", "memory = \">= 9 GiB\""], &[]);
}

#[test]
fn opencl_counts_each_gpu_once_and_a_cpu_only_if_there_is_no_gpu() {
    let card = with(opencl_device("gpu", 8), json!({"uuid": "a"}));
    let twice = [platform(json!({}), &[card.clone(), opencl_device("cpu", 4)]), platform(json!({}), &[card])];
    assert_lines(
        &floor_of([machine("opencl", &twice)]),
        &["type = \"gpu\"", "memory = \">= 8 "],
        &["min_count"],
    );
    let text = floor_of([machine("opencl", &twice), opencl_machine(&[opencl_device("cpu", 4)])]);
    assert_lines(&text, &["memory = \">= 4 "], &["type"]);
}

#[test]
fn a_shared_backend_is_used_and_otherwise_either() {
    let radeon = opencl_machine(&[opencl_device("gpu", 16)]);
    let text = floor_of([node("n1", "13.0"), radeon.clone()]);
    assert_lines(&text, &["backends = \"any\"", "[cuda.device]", "[opencl.device]"], &[]);
    let mut both = node("n1", "13.0");
    both["backends"]["opencl"] = radeon["backends"]["opencl"].clone();
    assert_lines(&floor_of([both, radeon]), &["[opencl.device]"], &["backends", "[cuda"]);
}

#[test]
fn a_machine_that_is_not_known_to_be_good_stops_it() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["init"])
        .exits(2)
        .complains("no usable device")
        .complains("CUDA driver")
        .never_says("# Made");
    sandbox.write("in/a.json", node("a", "13.0").to_string());
    let crashed = json!({"schema": 1, "backends": {"cuda": {"status": "crashed"}}});
    for (content, why) in [
        (cuda_machine(&[]).to_string(), "b has no usable device"),
        (crashed.to_string(), "crashed"),
        ("{".to_owned(), "cannot read in/b.json"),
    ] {
        sandbox
            .write("in/b.json", content)
            .run(&["init", "--from", "in"])
            .exits(2)
            .complains(why)
            .never_says("# Made");
    }
}

#[test]
fn names_stay_inside_their_comment() {
    let text = floor_of([node("a\n[host]\nos = 'windows'\r\u{7f}\0", "13.0")]);
    assert_lines(&text, &[], &["[host]", "os"]);
    let text = floor_of((0..500).map(|number| node(&format!("n{}", number * 2), "13.0")));
    assert!(text.lines().all(|line| line.len() < 120), "{text}");
}

#[test]
fn a_builds_profile_gives_the_verdicts_of_the_build_itself() {
    let sandbox = Sandbox::new();
    let capabilities = ["7.0", "7.5", "8.0", "8.6", "8.7", "9.0", "10.0", "10.3", "12.0"];
    let machines = ["11.8", "12.0", "12.4", "13.0"].into_iter().flat_map(|cuda| {
        let driver = move |capability| platform(json!({"cuda_version": cuda}), &[gpu("GPU", capability, 16)]);
        capabilities.map(|capability| machine("cuda", &[driver(capability)]))
    });
    sandbox.write("all", stream_of(machines));
    let verdicts = |flags: &[&str]| -> Vec<Value> {
        let report = sandbox.run(&[&["check", "--from", "all", "--format", "json"], flags].concat()).json();
        report["results"].as_array().unwrap().iter().map(|result| result["verdict"].clone()).collect()
    };
    let singles = [
        "sass80-ptx80",
        "sass90a",
        "sass100f",
        "ptx75",
        "sass80-90-zstd",
        "rdc-sass80-ptx80",
        "lto80.o",
        "k80.ptx",
        "cuda12.4-lz4-sass80-ptx80",
        "",
    ];
    for names in singles.iter().map(std::slice::from_ref).chain([&["ptx75", "sass90", "sass80-ptx80"][..]]) {
        let flags: Vec<String> =
            names.iter().map(|name| format!("--binary={}", fixture(&format!("binaries/{name}")))).collect();
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        sandbox.write("gpugate.toml", &sandbox.run(&[&["init"], &flags[..]].concat()).exits(0).stdout);
        assert_eq!(verdicts(&[]), verdicts(&flags), "{}", sandbox.read("gpugate.toml"));
    }
}

#[test]
fn a_plain_build_is_described_so_that_the_file_is_not_needed() {
    let sandbox = Sandbox::new();
    sandbox.write("my\napp", cuda_binary("sass80-ptx80")).write("text", "no code");
    let text = &sandbox.run(&["init", "--binary", "my\napp"]).exits(0).stdout.clone();
    assert_lines(
        text,
        &["[cuda.build]", "targets = [\"sm_80\", \"compute_80\"]", "toolkit = \"13.0\""],
        &["files", "app"],
    );
    sandbox.run(&["init", "--binary", "text"]).exits(2).never_says("# Made");
}

#[test]
fn with_a_build_only_devices_that_run_it_count() {
    let sandbox = Sandbox::new();
    sandbox.write("all", cuda_machine(&[gpu("T400", "7.5", 2), gpu("H100", "9.0", 80)]).to_string());
    let run = |name: &str| sandbox.run(&["init", "--from", "all", "--binary", &fixture(name)]);
    let text = run("binaries/sass90").exits(0).stdout.clone();
    assert_lines(&text, &["memory = \">= 80 GiB\"", "targets = [\"sm_90\"]"], &["min_count"]);
    sandbox.write("gpugate.toml", text).run(&["check", "--from", "all"]).exits(0);
    run("binaries/sass80").exits(2).complains("no code for compute capability 9.0");
}

/// Gives the profile that `init --pin` writes, and asserts that the machines that it was made from pass it.
#[track_caller]
fn pinned(sandbox: &Sandbox, machines: Vec<Value>) -> String {
    sandbox.write("good", stream_of(machines));
    sandbox
        .shell("gpugate init --pin --from good >gpugate.toml && gpugate check --strict --from good")
        .exits(0);
    sandbox.read("gpugate.toml")
}

#[test]
fn a_pinned_profile_of_ten_good_nodes_catches_drift() {
    let sandbox = Sandbox::new();
    pinned(&sandbox, like_nodes(10));
    let mut nodes = faulty_cluster();
    driver(&mut nodes[1])["facts"]["driver_version"] = json!("590.44.01");
    let run = sandbox.write("all", stream_of(nodes)).run(&["check", "--from", "all", "--format", "json"]);
    let results = run.exits(1).json()["results"].as_array().unwrap().clone();
    let unmet: Vec<_> = (1..=200).filter(|number| results[number - 1]["verdict"] != "pass").collect();
    // Errors are for `cuda-healthy`, and firmware is not pinned.
    let drifted = FAULTS.iter().filter(|(_, fact, _)| !fact.ends_with("_errors") && !fact.contains("vbios"));
    let mut drifted: Vec<_> = drifted.map(|(number, ..)| *number).chain([2]).collect();
    drifted.sort_unstable();
    assert_eq!(unmet, drifted);
}

#[test]
fn what_the_machines_do_not_share_is_not_pinned() {
    let mut nodes = like_nodes(3);
    driver(&mut nodes[0])["facts"]["driver_version"] = json!("580.65.06");
    driver(&mut nodes[0])["links"][3]["nvlink"] = json!(false);
    device(&mut nodes[1], 2)["ecc"] = json!(false);
    device(&mut nodes[1], 2)["pcie_width"] = json!(8);
    device(&mut nodes[2], 0).as_object_mut().unwrap().remove("nvlink_count");
    let text = pinned(&Sandbox::new(), nodes);
    let loose = [
        "driver_version = \">= 580.65.06\"",
        "pcie_width = \">= 8\"",
        "# ecc is not pinned",
        "# nvlink_count is",
        "# interconnect = \"nvlink\" is not pinned",
        "interconnect = \"peer\"",
    ];
    assert_lines(&text, &loose, &["ecc", "nvlink_count", "interconnect = \"nvlink"]);
    for name in ["a\"\n[host]\nos = 'x'", ">= 1", "", " padded "] {
        pinned(&Sandbox::new(), vec![cuda_machine(&[json!({"name": name})])]);
    }
    let beside_a_cpu = opencl_machine(&[opencl_device("gpu", 8), opencl_device("cpu", 4)]);
    assert_lines(&pinned(&Sandbox::new(), vec![node("n1", "13.0"), beside_a_cpu]), &["backends"], &[]);
    Sandbox::new()
        .with_gpus("cc=90;cc=90")
        .shell("gpugate init --pin >gpugate.toml && gpugate check")
        .exits(0);
}

#[test]
fn each_model_is_pinned_to_its_own_figures() {
    let mut good = like_nodes(1).remove(0);
    let facts = json!({"name": "NVIDIA T400", "uuid": "GPU-t", "pci_address": "0000:01:00.0",
        "ecc": false, "pcie_width": 4, "nvlink_count": 0, "memory": 4 * GIB});
    let display = json!({"facts": with(device(&mut good, 0).clone(), facts)});
    driver(&mut good)["devices"].as_array_mut().unwrap().push(display);
    let sandbox = Sandbox::new();
    pinned(&sandbox, vec![good.clone(), good.clone()]);
    for (index, key, value) in [
        (0, "ecc", json!(false)),
        (1, "pcie_width", json!(4)),
        (2, "nvlink_count", json!(0)),
        (3, "name", json!("NVIDIA H100")),
        (4, "memory", json!(70 * GIB)),
        (8, "pcie_width", json!(1)),
    ] {
        let mut drifted = good.clone();
        device(&mut drifted, index)[key] = value;
        sandbox.write("odd", drifted.to_string()).run(&["check", "--from", "odd"]).exits(1).says(key);
    }
}

#[test]
fn a_name_that_a_rule_cannot_pick_out_spoils_no_other() {
    let node = |other: &str, width: u64| {
        let card = |name: &str, width: u64| json!({"name": name, "pcie_width": width});
        cuda_machine(&[card("TITAN V", 8), card(other, 4), card("H200", width)])
    };
    for other in ["Titan V", "TITAN\u{a0}V", "*", "T400 ", ""] {
        let sandbox = Sandbox::new();
        pinned(&sandbox, vec![node(other, 16)]);
        sandbox.write("odd", node(other, 8).to_string()).run(&["check", "--from", "odd"]).exits(1);
    }
}

#[test]
fn pinned_memory_gives_away_little_more_than_a_hundredth() {
    let with_tenths = |tenths: u64| {
        let mut node = like_nodes(1).remove(0);
        node["host"]["memory"] = json!(tenths * GIB / 10);
        node
    };
    let sandbox = Sandbox::new();
    pinned(&sandbox, vec![with_tenths(151)]);
    for (tenths, code) in [(150, 0), (148, 1)] {
        sandbox.write("odd", with_tenths(tenths).to_string()).run(&["check", "--from", "odd"]).exits(code);
    }
}

#[test]
fn a_machine_that_keeps_a_profile_from_being_for_cuda_is_named() {
    let opencl = opencl_machine(&[opencl_device("gpu", 8)])["backends"]["opencl"].clone();
    let mut nodes = like_nodes(4);
    for node in &mut nodes {
        node["backends"]["opencl"] = opencl.clone();
    }
    nodes[3]["backends"]["cuda"] = json!({"status": "absent"});
    let words = "CUDA is not required, since it has no usable device on n4.";
    let sandbox = Sandbox::new();
    sandbox.write("all", stream_of(nodes)).run(&["init", "--from", "all"]).says(words).complains(words);
}

#[test]
fn skip_broken_sets_machines_aside_and_names_them() {
    let mut nodes = like_nodes(6);
    nodes[2]["backends"]["cuda"] = json!({"status": "crashed"});
    // Its CPU must not turn the profile into one for OpenCL.
    nodes[2]["backends"]["opencl"] = opencl_machine(&[opencl_device("cpu", 4)])["backends"]["opencl"].clone();
    driver(&mut nodes[3])["devices"] = json!([]);
    device(&mut nodes[4], 1)["row_remap_failed"] = json!(true);
    nodes[5]["backends"] = json!({});
    let sandbox = Sandbox::new();
    sandbox.write("in/all", stream_of(nodes.clone())).write("in/cut\nshort.json", "{");
    sandbox.run(&["init", "--from", "in"]).exits(2).complains("--skip-broken");
    let run = sandbox.run(&["init", "--from", "in", "--skip-broken", "--pin"]);
    run.exits(0).says("from 2 machines: n[1-2]\n").complains("Set aside 1 machine, n3");
    let aside = [
        "n3: CUDA shows no GPU (status crashed)",
        "n4: CUDA shows no GPU",
        "n5: row_remap_failed is true",
        "n6: no usable device",
        "cut\\nshort: cannot read",
    ];
    for line in aside {
        run.says(&format!("\n# Set aside 1 machine, {line}"));
    }
    assert_lines(&run.stdout, &["min_count = 8", "ecc = true"], &["backends", "[opencl"]);
    sandbox.write("broken", stream_of(nodes.split_off(2)));
    sandbox.run(&["init", "--from", "broken", "--skip-broken"]).exits(2).complains("no machine is left");
}
