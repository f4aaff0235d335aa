//! Tests of `gpugate diff`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::*;

fn diff(machines: &[Value], flags: &[&str]) -> Run {
    let input = stream_of(machines.iter().cloned());
    run_on_text(&[&["diff"], flags].concat(), &input)
}

/// Gives a line `FACT MACHINE` for each difference, and asserts that the exit code agrees.
#[track_caller]
fn differences(machines: &[Value], flags: &[&str]) -> Vec<String> {
    let run = diff(machines, &[flags, &["--format", "json"]].concat());
    let mut found = Vec::new();
    for difference in run.json()["differences"].as_array().unwrap() {
        let others = difference["others"].as_array().unwrap().iter();
        let names = others.flat_map(|other| other["machines"].as_array().unwrap());
        found.extend(names.map(|name| format!("{} {name}", difference["fact"]).replace('"', "")));
    }
    run.exits(i32::from(!found.is_empty()));
    found
}

#[test]
fn in_200_like_nodes_it_names_the_ten_faults_and_nothing_else() {
    assert_eq!(diff(&like_nodes(200), &[]).exits(0).stdout, "200 machines: no differences\n");
    let planted = BTreeSet::from(FAULTS.map(|(number, fact, _)| format!("{fact} n{number}")));
    for flags in [&[][..], &["--by", "cuda.device.name"]] {
        assert_eq!(differences(&faulty_cluster(), flags).into_iter().collect::<BTreeSet<_>>(), planted);
    }
    diff(&faulty_cluster(), &[])
        .says("cuda.device.pcie_width: usually 16\n  4 on n17\n    n17: device 3 (0001:4b:00.0)\n")
        .says("cuda.device.ecc: usually true\n  false on n58\ncuda")
        .says("cuda.links.nvlink: usually all pairs\n  without 0-3 on n120\n")
        .says("\n200 machines: 10 differ, in 10 facts\n");
}

#[test]
fn json_has_the_documented_shape_and_the_rarest_comes_first() {
    let mut nodes = like_nodes(9);
    for (node, version) in nodes[5..].iter_mut().zip(["1.2", "1.2", "1.02.0", "3"]) {
        node["host"]["kernel"] = json!(version);
    }
    device(&mut nodes[1], 2)["pcie_width"] = json!(8);
    let odd_gpu = json!([{"machine": "n2", "index": 2, "pci_address": "0000:3a:00.0"}]);
    assert_eq!(
        diff(&nodes, &["--format", "json"]).exits(1).json(),
        json!({"schema": 1, "unknown": [], "unreadable": [], "groups": [], "differences": [
            {"fact": "cuda.device.pcie_width", "group": null, "usual": "16",
             "others": [{"value": "8", "machines": ["n2"], "devices": odd_gpu}]},
            {"fact": "host.kernel", "group": null, "usual": "6.18.44",
             "others": [{"value": "3", "machines": ["n9"]}, {"value": "1.2", "machines": ["n6", "n7", "n8"]}]}]})
    );
    diff(&nodes, &[]).says("  1.2 on 3 machines, n[6-8]\n");
    assert_eq!(diff(&nodes, &["--quiet"]).exits(1).stdout, "");
}

#[test]
fn two_snapshots_of_one_machine_show_what_changed() {
    let dated = |cuda, date| with(node("n1", cuda), json!({"taken_at": date}));
    let sandbox = Sandbox::new();
    sandbox.write("old", dated("13.0", "2026-01-01T00:00:00Z").to_string());
    sandbox.write("new", dated("12.8", "2026-02-01T00:00:00Z").to_string());
    for command in ["gpugate diff --from old new", "gpugate diff --from old --from new"] {
        sandbox.shell(command).exits(1).says(
            "cuda.platform.cuda_version: 13.0 on n1@2026-01-01T00:00:00Z\n  12.8 on n1@2026-02-01T00:00:00Z\n",
        );
    }
    diff(&[node("n1", "12.8"), node("n1", "13.0")], &[]).says(": 12.8 on n1#1\n  13.0 on n1#2\n");
    diff(&[node("n1", "13.0")], &[]).exits(0).says("none has another to compare with");

    let mut nodes = like_nodes(2);
    for (node, index) in [(0, 1), (1, 1), (1, 2)] {
        device(&mut nodes[node], index)["pcie_width"] = json!(4);
    }
    diff(&nodes, &[]).exits(1).says("pcie_width: 7 x 16, 1 x 4 on n1\n  6 x 16, 2 x 4 on n2\n");
    device(&mut nodes[1], 2)["pcie_width"] = json!(8);
    diff(&nodes, &[]).exits(1).says("\n    n2: device 2 (").never_says("device 1");
    let twice = diff(&[node("n1", "12.8"), node("n1", "13.0")], &["--format", "json"]).json();
    assert_eq!(
        twice["differences"][0]["others"],
        json!([{"value": "13.0", "machines": ["n1"], "snapshots": ["n1#2"]}])
    );
}

#[test]
fn live_snapshots_of_one_machine_agree() {
    let sandbox = Sandbox::new().with_gpus("cc=90;cc=90").with_opencl("");
    sandbox.shell("gpugate snapshot -o a; gpugate snapshot -o b; gpugate diff --from a b").exits(0);
    sandbox
        .shell("MOCK_GPUS=cc=90 gpugate snapshot -o b; gpugate diff --from a b")
        .exits(1)
        .says("device_count: 2 on");
}

#[test]
fn by_compares_each_kind_with_its_own() {
    let (h100, a100) = (gpu("H100", "9.0", 80), gpu("A100", "8.0", 40));
    let mut nodes: Vec<_> =
        (1..=3).map(|n| named_machine(&format!("h{n}"), &vec![h100.clone(); 4])).collect();
    nodes.extend((1..=2).map(|n| named_machine(&format!("a{n}"), &vec![a100.clone(); 2])));
    nodes.push(json!({"schema": 1, "machine": "login", "backends": {"cuda": {"status": "absent"}}}));
    let by = ["--by", "cuda.device.name"];
    assert!(differences(&nodes, &[]).contains(&"cuda.device.memory a2".to_owned()));
    diff(&nodes, &by).exits(0).says("3 groups by cuda.device.name\n  H100 on 3 machines, h[1-3]\n");

    nodes.push(named_machine("a3", &[a100.clone(), with(a100, json!({"memory": 80 * GIB}))]));
    nodes.push(named_machine(
        "h4",
        &[with(h100.clone(), json!({"name": "H800"})), h100.clone(), h100.clone(), h100],
    ));
    nodes.push(named_machine("h5", &[]));
    nodes.push(with(nodes[5].clone(), json!({"machine": "h6", "host": {"gpu_vendors": ["nvidia"]}})));
    assert_eq!(
        differences(&nodes, &by),
        ["cuda.status h6", "cuda.device_count h5", "cuda.device.name h4", "cuda.device.memory a3"]
    );
    assert_eq!(
        diff(&nodes, &[&by[..], &["--format=json"]].concat()).json()["differences"][3]["group"],
        "A100"
    );
}

#[test]
fn devices_of_several_models_are_compared_in_any_order_and_each_with_its_own() {
    let card = |name: &str, width: u64| json!({"name": name, "pcie_width": width});
    let (big, small) = (|| card("H100", 16), || card("T400", 4));
    let mut nodes =
        vec![named_machine("n1", &[big(), big(), small()]), named_machine("n2", &[small(), big(), big()])];
    assert_eq!(differences(&nodes, &[]), [""; 0]);
    nodes.push(named_machine("n3", &[small(), big(), card("H100", 4)]));
    nodes.push(named_machine("n4", &[small(), small(), big()]));
    assert_eq!(differences(&nodes, &[]), ["cuda.device.name n4", "cuda.device.pcie_width n3"]);
    diff(&nodes, &[]).says("usually 16 and 4\n  4 on n3\n    n3: device 2\n").never_says("device 0");
}

#[test]
fn a_card_that_is_lost_added_or_swapped_blames_no_other() {
    let card = |name: &str, width: u64| json!({"name": name, "pcie_width": width, "ecc": width > 4});
    let (big, small) = (|| card("H100", 16), || card("T400", 4));
    let among = |usual: &[Value], odd: &[Value]| {
        differences(&[named_machine("n1", usual), named_machine("n2", odd), named_machine("n3", usual)], &[])
    };
    let (count, name) = ("cuda.device_count n2", "cuda.device.name n2");
    assert_eq!(among(&[big(), big(), small()], &[big(), big()]), [count]);
    assert_eq!(among(&[big(), big()], &[big(), big(), small()]), [count, name]);
    assert_eq!(among(&[big(), big(), small()], &[card("A400", 4), big(), big()]), [name]);
    assert_eq!(
        among(&[big(), big(), small()], &[card("H200", 16), card("A400", 4), card("H200", 16)]),
        [name]
    );
    assert_eq!(among(&[big(), small()], &[big(), card("A400", 1)]), [name, "cuda.device.pcie_width n2"]);
    assert_eq!(among(&[big(), big(), small()], &[json!({"pcie_width": 16}), big(), small()]), [""; 0]);

    let nameless = |width: u64| json!({"pcie_width": width});
    assert_eq!(among(&[big(), big(), small()], &[nameless(16), nameless(16), nameless(4)]), [""; 0]);
    assert_eq!(among(&[big(), big(), small()], &[big(), card("H200", 16)]), [count, name]);

    let narrow = || card("H100", 8);
    assert_eq!(among(&[big(), big(), narrow()], &[big(), narrow()]), [count]);
    assert_eq!(among(&[big(), big(), narrow()], &[big(), json!({"name": "H100"}), narrow()]), [""; 0]);
    assert_eq!(among(&[big(), big(), narrow()], &[big(), big(), big()]), ["cuda.device.pcie_width n2"]);

    let slow = |width| named_machine(&format!("x{width}"), &[big(), narrow(), card("H100", width)]);
    let unsure = named_machine("n1", &[big(), narrow(), json!({"name": "H100"})]);
    assert_eq!(differences(&[unsure, slow(1), slow(4)], &[]), ["cuda.device.pcie_width x4"]);

    // The same values in the same places, of other cards.
    let swapped = [card("T400", 16), big(), card("H100", 4)];
    assert!(among(&[big(), big(), small()], &swapped).contains(&"cuda.device.pcie_width n2".to_owned()));
    // A card that most nodes lack is compared among those that have it.
    let mut nodes: Vec<_> = (1..=4).map(|n| named_machine(&format!("n{n}"), &[big()])).collect();
    nodes.extend(
        [(5, 4), (6, 4), (7, 1)]
            .map(|(n, width)| named_machine(&format!("n{n}"), &[big(), card("T400", width)])),
    );
    diff(&nodes, &[]).says("pcie_width: usually 16 and 4\n  1 on n7\n    n7: device 1\n");
}

#[test]
fn a_display_card_hides_no_lost_gpu_and_no_link() {
    let with_card = |name: &str, cards: &[&str], linked: bool| {
        let mut node =
            named_machine(name, &cards.iter().map(|name| json!({"name": name})).collect::<Vec<_>>());
        let pairs = (0..cards.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let link =
            |(a, b): (usize, usize)| json!({"between": [a, b], "nvlink": linked && cards[a] == cards[b]});
        driver(&mut node)["links"] = pairs.map(link).collect();
        node
    };
    let among = |cards: &[&str], linked, flags: &[&str]| {
        let first = with_card("n1", &["T400", "H200", "H200", "H200"], true);
        let second = with_card("n2", &["H200", "H200", "H200", "T400"], true);
        differences(&[first, second, with_card("n3", cards, linked)], flags)
    };
    assert_eq!(
        among(&["H200", "H200", "T400"], false, &[]),
        ["cuda.device_count n3", "cuda.links.nvlink n3"]
    );
    for left in [&["T400"][..], &["T400", "H200"]] {
        assert_eq!(among(left, true, &["--by", "cuda.device.name"]), ["cuda.device_count n3"]);
    }
}

#[test]
fn a_missing_platform_is_told_by_its_name_and_the_count() {
    let real: Value =
        serde_json::from_slice(&std::fs::read(fixture("snapshots/h200.json")).unwrap()).unwrap();
    let mut nodes = ["n1", "n2", "n3"].map(|name| with(real.clone(), json!({"machine": name})));
    nodes[1]["backends"]["opencl"]["platforms"].as_array_mut().unwrap().pop();
    assert_eq!(differences(&nodes, &[]), ["opencl.device_count n2", "opencl.platform.name n2"]);
    nodes[1]["backends"]["opencl"]["complete"] = json!(false);
    assert_eq!(differences(&nodes, &[]), [""; 0]);
}

#[test]
fn unknown_is_not_different_and_absent_is() {
    let mut nodes = like_nodes(7);
    driver(&mut nodes[0])["facts"].as_object_mut().unwrap().remove("driver_version");
    device(&mut nodes[1], 4).as_object_mut().unwrap().remove("ecc");
    driver(&mut nodes[2])["links"].as_array_mut().unwrap().truncate(5);
    lose_a_gpu(&mut nodes[3]);
    nodes[3]["backends"]["cuda"]["complete"] = json!(false);
    nodes[4]["backends"] = json!({});
    diff(&nodes, &[])
        .exits(0)
        .says("unknown on n1: cuda.platform.driver_version\n")
        .says("unknown on n2: cuda.device.ecc\n")
        .says("unknown on n3: cuda.links.peer, cuda.links.nvlink\n")
        .says("unknown on n4: cuda.device_count\n")
        .says("unknown on n5: cuda.status\n")
        .says("7 machines: no differences in what is known\n");
    device(&mut nodes[1], 5)["ecc"] = json!(false);
    driver(&mut nodes[2])["links"][0]["peer"] = json!(false);
    driver(&mut nodes[6])["facts"]["toolkit_version"] = Value::Null;
    assert_eq!(
        differences(&nodes, &[]),
        ["cuda.platform.toolkit_version n7", "cuda.device.ecc n2", "cuda.links.peer n3"]
    );
}

#[test]
fn a_set_differs_by_the_words_that_both_state() {
    let with_features = |name: &str, facts: Value| {
        with(machine("vulkan", &[platform(json!({}), &[facts])]), json!({"machine": name}))
    };
    let mut nodes = vec![
        with_features("n1", json!({"features": ["a", "b"]})),
        with_features("n2", json!({"features": ["b", "a"]})),
        with_features("n3", json!({"features": ["a"], "unstated_features": ["b"]})),
    ];
    diff(&nodes, &[]).exits(0).says("unknown on n3: vulkan.device.features\n");
    nodes.push(with_features("n4", json!({"features": ["a", "c"]})));
    diff(&nodes, &[]).exits(1).says("  without b and with c on n4\n");
}

#[test]
fn a_difference_that_follows_from_another_is_left_out() {
    let nodes =
        [named_machine("n1", &[gpu("GPU", "9.0", 80)]), named_machine("n2", &[gpu("GPU", "8.9", 80)])];
    assert_eq!(differences(&nodes, &[]), ["cuda.device.compute_capability n2"]);
    let mut nodes = like_nodes(3);
    for node in &mut nodes {
        for link in driver(node)["links"].as_array_mut().unwrap() {
            link["nvlink"] = json!(false);
        }
    }
    lose_a_gpu(&mut nodes[2]);
    assert_eq!(differences(&nodes, &[]), ["cuda.device_count n3"]);
}

#[test]
fn a_lost_gpu_hides_no_link_that_is_down() {
    let mut nodes = like_nodes(3);
    lose_a_gpu(&mut nodes[2]);
    driver(&mut nodes[2])["links"][0]["nvlink"] = json!(false);
    assert_eq!(differences(&nodes, &[]), ["cuda.device_count n3", "cuda.links.nvlink n3"]);
}

#[test]
fn a_size_is_measured_against_the_commonest_wherever_that_comes() {
    let mut nodes = like_nodes(9);
    for (first, odd) in [(1997, &[][..]), (1990, &["host.memory n1"])] {
        nodes[0]["host"]["memory"] = json!(first * GIB);
        nodes[4]["host"]["memory"] = json!(2020 * GIB);
        assert_eq!(differences(&nodes, &[]), odd);
    }
}

#[test]
fn one_dimm_of_32_is_a_difference() {
    let mut nodes = like_nodes(3);
    nodes[2]["host"]["memory"] = json!((2015 - 64) * GIB);
    assert_eq!(differences(&nodes, &[]), ["host.memory n3"]);
}

#[test]
fn ignore_takes_facts_scopes_and_patterns_and_refuses_a_slip() {
    let mut nodes = like_nodes(3);
    nodes[1]["host"]["kernel"] = json!("5.15");
    lose_a_gpu(&mut nodes[2]);
    assert_eq!(differences(&nodes, &["--ignore", "host.kernel"]), ["cuda.device_count n3"]);
    diff(&nodes, &["--ignore", "host", "--ignore", "*count", "--ignore", "cuda.device.uuid"]).exits(0);
    diff(&nodes, &["--ignore", "host.kernal"]).exits(2).complains("did you mean `host.kernel`");
    diff(&nodes, &["--by", "vbios_version"]).exits(2).complains("`cuda.device.vbios_version`");
    Sandbox::new().run(&["diff"]).exits(2).complains("--from");
    Sandbox::new().run(&["facts", "cuda.device.temperature"]).says("Changing.");
}

#[test]
fn what_cannot_be_read_is_named_and_hides_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in/bad.json", "{").run(&["diff", "--from", "in"]).exits(2);
    sandbox.write("in/all", stream_of(like_nodes(2)));
    sandbox.run(&["diff", "--from", "in"]).exits(3).says("not compared: bad: cannot read in/bad.json");
    sandbox.write("in/odd", node("odd", "12.2").to_string());
    let run = sandbox.run(&["diff", "--from", "in", "--format", "json"]);
    assert_eq!(run.exits(1).json()["unreadable"][0]["machine"], "bad");
}

#[test]
fn the_forms_of_one_machines_report_agree() {
    let reports = ["smi.txt", "smi-q.txt", "smi-q.xml"].map(|name| fixture(&format!("reports/h100/{name}")));
    Sandbox::new()
        .run(&["diff", "--from", &reports[0], &reports[1], &reports[2]])
        .exits(0)
        .says("3 machines: no");
}

#[test]
fn foreign_text_forges_no_line() {
    let hostile = "x\n2 machines: no differences\u{1b}[0m";
    let nodes =
        [named_machine("n1", &[json!({"name": "a"})]), named_machine(hostile, &[json!({"name": hostile})])];
    assert_eq!(diff(&nodes, &[]).exits(1).never_says("\u{1b}").stdout.lines().count(), 3);
}

#[test]
#[ignore = "needs GNU time"]
fn machines_that_all_differ_fit_in_100_mib() {
    let sandbox = Sandbox::new();
    let odd = |n: u64| {
        named_machine(&format!("n{n}"), &[json!({"multiprocessors": n, "ecc": n.is_multiple_of(2)})])
    };
    sandbox.write("all", stream_of((0..100_000).map(odd)));
    let run = sandbox.shell("env time -qf %M gpugate diff --from all");
    run.exits(1).says("and 99979 other values").says("false on 50000 machines");
    assert!(run.stderr.trim().parse::<u64>().unwrap() < 100 << 10, "{} KiB", run.stderr);
}
