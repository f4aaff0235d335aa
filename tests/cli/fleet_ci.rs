//! Tests of the reports for CI systems, within those systems' habits and limits.

use std::collections::HashSet;

use serde_json::json;

use crate::support::fleet::*;
use crate::support::*;

#[test]
fn junit_cases_are_distinct_and_no_class_has_a_dot() {
    let sandbox = Sandbox::new();
    let instance = gpu("A100 MIG 1g.5gb", "8.0", 5);
    let named = |name| with(cuda_machine(&[instance.clone(), instance.clone()]), json!({"machine": name}));
    sandbox.write("all", stream_of(["n1.site", "n1.site", "n1_site"].map(named)));
    sandbox.write("a.toml", "cuda.device.memory = '>= 1 GiB'");
    sandbox.write("b.1.toml", "extends = ['a.toml']\ncuda.device.memory = '>= 9 GiB'");
    let run = sandbox.run(&["check", "a.toml", "b.1.toml", "a.toml", "--from", "all", "--format", "junit"]);
    let document = roxmltree::Document::parse(&run.exits(1).stdout).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let cases: Vec<_> =
        cases.map(|case| ["classname", "name"].map(|key| case.attribute(key).unwrap())).collect();
    assert_eq!((cases.len(), cases.iter().collect::<HashSet<_>>().len()), (24, 24));
    assert!(cases.iter().all(|[class, _]| !class.contains('.')), "{cases:?}");
    assert_eq!(cases[0], ["a_toml on n1_site: cuda 0:0 A100 MIG 1g_5gb", "cuda.device.memory"]);
}

#[test]
fn a_junit_failure_holds_its_cause() {
    let run = Sandbox::new().run(&["check", "cuda", "--format", "junit"]);
    let document = roxmltree::Document::parse(&run.exits(1).stdout).unwrap();
    let text = document.descendants().find(|node| node.has_tag_name("failure")).unwrap().text().unwrap();
    assert!(text.contains("[no-driver]\nhint: "), "{text}");
}

/// Gives the error annotations of a GitHub report.
fn errors(run: &Run) -> Vec<&str> {
    run.stdout.lines().filter(|line| line.starts_with("::error")).collect()
}

#[test]
fn github_gets_each_error_once_the_cause_first_and_no_more_than_it_keeps() {
    let sandbox = Sandbox::new();
    let mut nodes = like_nodes(30);
    for node in &mut nodes[..20] {
        on_every_device(node, "ecc", json!(false));
    }
    device(&mut nodes[20], 2)["ecc"] = json!(false);
    nodes[29]["backends"]["cuda"] = json!({"status": "absent"});
    sandbox
        .write("all", stream_of(nodes))
        .write("gpugate.toml", "cuda = { min_count = 8, device.ecc = true }");
    let run = sandbox.run(&["check", "--from", "all", "--format", "github"]);
    let shown = errors(run.exits(1));
    assert!(shown.len() < 6 && shown[0].contains("on n30%3A "), "{shown:#?}");
    assert!(
        !shown[0].contains("cuda.driver") && shown.last().unwrap().contains("0 to 7 distinct"),
        "{shown:#?}"
    );
    run.says("on n[1-21]%3A cuda.device.ecc::NVIDIA H200: does not have ECC enabled%0Aon n21: device 2 (0001:3a:00.0)\n");

    let rules = (0..15).map(|n| format!("[[cuda.rule]]\nid = 'r{n}'\nrequire.device.cores = {n}\n"));
    let many = sandbox
        .write("gpugate.toml", rules.collect::<String>())
        .shell("gpugate check --from all --format github");
    assert_eq!(errors(&many).len(), 10);
    assert_eq!(errors(&many)[0], shown[0]);
    many.says("::The log has ").says("\nerror: gpugate on n[1-29]: r14: ");
}

#[test]
fn a_step_summary_stays_under_1_mib_and_keeps_the_failures() {
    let sandbox = Sandbox::new().env("GITHUB_STEP_SUMMARY", "summary.md");
    let eight = vec![gpu(&"long ".repeat(30), "9.0", 80); 8];
    let named = |number| with(cuda_machine(&eight), json!({"machine": format!("n{number}")}));
    sandbox.write("all", stream_of((1..1000).map(named).chain([node("last", "12.2")])));
    for earlier in [0, 900_000, (1 << 20) - 1] {
        sandbox.write("summary.md", "\n".repeat(earlier));
        sandbox.run(&["check", "cuda-13", "--from", "all", "--format", "github"]).exits(1);
        let summary = sandbox.read("summary.md");
        assert!(summary.len() <= 1 << 20, "{}", summary.len());
        let parts =
            ["999 passed, 1 failed", "| FAILURE | 1: last |", "on last\n", "on n1\n", "leaves no room"];
        let found = parts.map(|part| summary.find(part));
        assert!(earlier > 900_000 || (found[0].is_some() && found.is_sorted()), "{found:?}");
    }
}
