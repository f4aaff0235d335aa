//! Tests of how a fleet's reasons are grouped, which GPU they name, and the list of machines for Slurm.

use serde_json::{Value, json};

use crate::support::fleet::*;
use crate::support::*;

const PROFILE: &str = "extends = ['cuda-healthy']\ncuda.min_count = 8\ncuda.device.pcie_width = '>= 16'";

/// Judges the nodes by [`PROFILE`], in this format.
fn report(format: &str, nodes: &[Value]) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("gpugate.toml", PROFILE).write("all", stream_of(nodes.iter().cloned()));
    sandbox.run(&["check", "--from", "all", "--format", format])
}

#[test]
fn nodes_with_4_and_with_11_errors_are_one_group_without_the_counts_that_follow() {
    let mut nodes = like_nodes(5);
    for (node, index, errors) in [(0, 3, 11), (2, 0, 4), (2, 7, 5)] {
        device(&mut nodes[node], index)["uncorrected_errors"] = json!(errors);
    }
    lose_a_gpu(&mut nodes[3]);
    driver(&mut nodes[4])["devices"].as_array_mut().unwrap().truncate(1);
    report("summary", &nodes)
        .exits(1)
        .says(
            "FAILURE: 2 machines, n[1,3]: uncorrected_errors is 4 to 11, needs 0\n  \
             on n1: device 3 (0001:4b:00.0)\n  \
             on n3: device 0 (0001:18:00.0), device 7 (0001:8f:00.0)\n  hint: Drain",
        )
        .says("FAILURE: 2 machines, n[4-5]: 1 to 7 distinct devices meet the requirements, needs 8\n");
    report("summary", &nodes[4..]).says("n5: 1 distinct device meets the requirements, needs 8\n");
    device(&mut nodes[3], 0)["pcie_width"] = json!(4);
    report("summary", &nodes).says("n4: pcie_width is 4, needs >= 16; 6 distinct devices meet the");
}

#[test]
fn figures_group_inside_any_rule_and_in_warnings_and_versions_do_not() {
    let sandbox = Sandbox::new();
    let sized = |name: &str, cuda: &str, gib| {
        let mut node = node(name, cuda);
        device(&mut node, 0)["memory"] = json!(gib * GIB);
        node
    };
    sandbox.write("all", stream_of([sized("a", "12.0", 8), sized("b", "12.0", 15), sized("c", "12.2", 9)]));
    let summary = |profile: &str| {
        sandbox.write("gpugate.toml", profile).shell("gpugate check --from all --format summary")
    };
    summary("[[cuda.rule]]\nid = 'r'\nrequire.any = [{ device.memory = '> 20 GiB' }, { host.os = 'macos' }]")
        .says("3 machines, a,b,c: no alternative holds: [memory is 8 GiB to 15 GiB, needs > 20 GiB] or [");
    summary("cuda.device.memory = { is = '> 20 GiB', severity = 'warning' }")
        .says("SUCCESS: 3 machines, a,b,c: WARNING NVIDIA H100: memory is 8 GiB to 15 GiB, needs > 20 GiB\n");
    sandbox.write("all", stream_of(faulty_cluster().drain(70..71)));
    summary("host.memory = '>= 2 TiB'").says("n71: host memory is 1007 GiB, needs");
    sandbox.write("all", stream_of([node("a", "12.0"), node("b", "12.0"), node("c", "12.2")]));
    summary("cuda.platform.cuda_version = '>= 13'")
        .says("a,b: cuda_version is 12.0,")
        .says("c: cuda_version is 12.2,");
}

#[test]
fn a_reason_leads_with_the_cause() {
    let sandbox = Sandbox::new().with_gpus("cc=90;cc=90").env("CUDA_VISIBLE_DEVICES", "0");
    let run = sandbox.write("gpugate.toml", PROFILE).run(&["check", "--format", "summary"]);
    let reason = run.exits(1).stdout.splitn(3, ": ").nth(2).unwrap().split("; ").next().unwrap();
    assert!(reason.contains("CUDA_VISIBLE_DEVICES"), "{}", run.stdout);
}

#[test]
fn a_device_that_misses_a_rule_is_identified_and_the_others_are_not() {
    let mut nodes = like_nodes(1);
    device(&mut nodes[0], 3)["pcie_width"] = json!(4);
    let uuid = "GPU-00000001-0000-4000-8000-000000000003";
    let text = report("text", &nodes);
    text.says(&format!(
        "      index: 3\n      uuid: {uuid}\n      pci address: 0001:4b:00.0\n      INVALID device: "
    ));
    report("markdown", &nodes).says(&format!("NVIDIA H200, device 3 (0001:4b:00.0, {uuid}) | INVALID |"));
    for format in ["text", "markdown", "html"] {
        assert_eq!(report(format, &nodes).says(uuid).stdout.matches("GPU-0").count(), 1, "{format}");
    }
    device(&mut nodes[0], 3).as_object_mut().unwrap().remove("pci_address");
    report("summary", &nodes).says(&format!("  on n1: device 3 ({uuid})\n"));

    let sandbox = Sandbox::new();
    sandbox.write("gpugate.toml", PROFILE).write("pasted", &text.stdout);
    assert_eq!(sandbox.run(&["check", "--from", "pasted"]).exits(1).stdout, text.stdout);
}

#[test]
fn the_hostlist_is_of_machines_that_did_not_pass_and_names_no_other() {
    let list = |names: &[&str]| {
        let failing = names.iter().map(|name| node(name, "13.0"));
        report("hostlist", &like_nodes(1).into_iter().chain(failing).collect::<Vec<_>>()).stdout
    };
    assert_eq!(list(&[]), "");
    assert_eq!(list(&["n10", "n8", "n9", "n9", "login"]), "login,n[8-10]\n");
    assert_eq!(list(&["n3.site", "n2.site", "n2-ib", "n3-ib"]), "n2-ib,n3-ib,n2.site,n3.site\n");
    assert_eq!(list(&["n[1-9]", "a,n1 b", "ALL", "-x"]), "%2Dx,%41LL,a%2Cn1%20b,n%5B1-9%5D\n");
    let absent = ["check", "cuda", "--from", "-", "--expect", "n[1-70000]", "--format", "hostlist"];
    assert_eq!(Sandbox::new().run(&absent).exits(3).stdout, "n[1-65536,65537-70000]\n");
}
