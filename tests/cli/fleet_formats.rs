//! Tests of the summary, CSV, HTML, NFD and Prometheus reports. `ci/checks/html` also shows an HTML report to
//! Chromium, and `ci/checks/schemas` a Prometheus one to promtool.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

const PROFILE: &str = r#"cuda.platform.cuda_version = { is = ">= 12.4", hint = "Install driver 550." }
cuda.device.memory = ">= 16 GiB"
cuda.device.ecc = { is = true, severity = "warning", if_unknown = "pass" }"#;

/// Judges the machines by [`PROFILE`], in this format.
fn report(format: &str, machines: impl IntoIterator<Item = Value>, flags: &[&str]) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("big.toml", PROFILE).write("all", stream_of(machines));
    sandbox.run(&[&["check", "big.toml", "--from", "all", "--format", format], flags].concat())
}

#[test]
fn a_summary_groups_by_verdict_and_reason() {
    let nodes = || (1..=99).rev().map(|n| node(&format!("n{n}"), if n < 3 { "13.0" } else { "12.2" }));
    let others = [
        named_machine("small\nSUCCESS", &[gpu("T4", "7.5", 15), gpu("T4", "7.5", 15)]),
        named_machine("desk", &[with(gpu("RTX 4090", "8.9", 24), json!({"ecc": false}))]),
    ];
    let run = report("summary", others.into_iter().chain(nodes()), &["--expect", "n[1-101]"]);
    assert_eq!(
        run.exits(1).stdout,
        "FAILURE: 97 machines, n[3-99]: cuda_version is 12.2, needs >= 12.4\n  \
           hint: Install driver 550.\n\
         FAILURE: 1 machine, small\\nSUCCESS: memory is 15 GiB, needs >= 16 GiB\n\
         UNKNOWN: 2 machines, n[100-101]: it was expected, and sent no snapshot\n  \
           hint: See whether it is down or drained, then run `gpugate snapshot` on it.\n\
         SUCCESS: 2 machines, n[1-2]: At least one device meets the requirements\n\
         SUCCESS: 1 machine, desk: WARNING RTX 4090: does not have ECC enabled\n\
         103 machines: 3 passed, 98 failed, 2 unknown\n"
    );
    report("summary", nodes(), &["cuda-12"]).says("Profile: cuda-12\nSUCCESS: 99 machines, n[1-99]: ");
}

#[test]
#[ignore = "needs GNU time"]
fn a_summary_of_100000_different_reasons_fits_in_100_mib() {
    let sandbox = Sandbox::new();
    let failing =
        |number| named_machine(&format!("n{number}"), &[json!({"name": format!("{number}"), "ecc": false})]);
    sandbox.write("all", stream_of((0..100_000).map(failing)));
    let rules = format!("name = 'H100'\necc = {{ is = true, message = '{}' }}", "long ".repeat(80));
    sandbox.write("gpugate.toml", format!("[cuda.device]\n{rules}"));
    let run = sandbox.shell("env time -qf %M gpugate check --from all --format summary");
    run.exits(1).says("1 machine, n0: ").says("-99999]: too many different reasons").says("100000 failed");
    assert!(run.stderr.trim().parse::<u64>().unwrap() < 100 << 10, "{} KiB", run.stderr);
}

fn rows(run: &Run) -> Vec<Vec<String>> {
    let mut reader = csv::Reader::from_reader(run.stdout.as_bytes());
    reader.records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

#[test]
fn csv_has_a_row_for_each_device_and_one_for_a_machine_without() {
    let machines = [
        named_machine("a", &[gpu("A100", "8.0", 40), gpu("T4", "7.5", 15)]),
        named_machine("b", &[]),
        node("c", "12.2"),
    ];
    assert_eq!(
        report("csv", machines, &[]).exits(1).stdout,
        "machine,profile,verdict,reason,backend,platform,index,device,device_verdict,findings,\
           memory,compute_capability,driver_version,uuid\n\
         a,big,pass,At least one device meets the requirements,cuda,NVIDIA CUDA,0,A100,pass,,42949672960,8.0,580.65.06,\n\
         a,big,pass,At least one device meets the requirements,cuda,NVIDIA CUDA,1,T4,fail,\
           \"memory is 15 GiB, needs >= 16 GiB\",16106127360,7.5,580.65.06,\n\
         b,big,fail,No device found to meet the requirements,,,,,,,,,,\n\
         c,big,fail,\"cuda_version is 12.2, needs >= 12.4\",cuda,NVIDIA CUDA,0,NVIDIA H100,fail,\
           \"cuda_version is 12.2, needs >= 12.4\",85899345920,9.0,,\n"
    );
}

#[test]
fn no_csv_cell_is_a_formula() {
    for (text, cell) in [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("a;=1", "a;'=1"),
        ("a\",\n=1", "a\",\\n=1"),
    ] {
        let rows = rows(&report(
            "csv",
            [named_machine(text, &[with(gpu(text, "9.0", 80), json!({"uuid": text}))])],
            &[],
        ));
        assert_eq!([&rows[0][0], &rows[0][7], &rows[0][13]], [cell; 3]);
    }
}

#[test]
fn the_page_holds_foreign_text_as_data_and_a_shared_verdict_once() {
    let markup = "</script><!--<img src=x>";
    let run = report(
        "html",
        (0..50).map(|n| named_machine(&format!("{markup}{n}"), &[gpu(markup, "7.5", 15)])),
        &[],
    );
    run.exits(1)
        .says("<h1>50 machines: 0 passed, 50 failed")
        .never_says("<img")
        .never_says("<!--")
        .never_says("://");
    let data = run.stdout.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
    let machines = &serde_json::from_str::<Value>(data).unwrap()["machines"];
    assert_eq!(machines[49], json!([[format!("{markup}49"), "linux", null, []], 0]));
    assert_eq!(machines[0][1]["subjects"][0][0], format!("NVIDIA CUDA 0: {markup}"));
}

#[test]
fn nfd_labels_are_valid_and_distinct_whatever_the_profiles_are_called() {
    let sandbox = Sandbox::new().with_gpus("cc=70");
    let (longest, too_long) = ("x".repeat(63), "x".repeat(64));
    let files = ["a b", "a=b", "_a-", "显卡", "# +no-label", &longest, &longest.to_uppercase(), &too_long];
    let files = files.map(|name| format!("{name}.toml"));
    for file in &files {
        sandbox.write(file, "cuda.device.memory = '>= 1 TiB'");
    }
    let flags = ["check", "cuda-12", "cuda-13", "--report", "nfd=features"];
    sandbox.run(&flags.into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>()).exits(1);

    let text = sandbox.read("features");
    let expiry: Timestamp =
        text.lines().next().unwrap().strip_prefix("# +expiry-time=").unwrap().parse().unwrap();
    assert!((50..=60).contains(&expiry.duration_since(Timestamp::now()).as_mins()));
    assert_eq!(text.matches("# +").count(), 1);
    assert!(text.contains("/cuda-12=pass\n") && text.contains("/cuda-13=fail\n"), "{text}");
    let mut names = HashSet::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (name, _) =
            line.strip_prefix("gpugate.feature.node.kubernetes.io/").unwrap().split_once('=').unwrap();
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)), "{name}");
        assert!((1..=63).contains(&name.len()) && name.trim_matches(['-', '_', '.']) == name, "{name}");
        names.insert(name);
    }
    assert_eq!(names.len(), 2 + files.len());
}

#[test]
fn an_nfd_file_is_for_one_machine_and_at_most_64_kib() {
    let two = [node("n1", "13.0"), node("n2", "13.0")];
    report("nfd", two, &[]).exits(2).complains("one machine").never_says("=pass");
    let run = report("nfd", [node("n1", "12.2")], &["cuda-13"; 1000]);
    assert!(run.exits(1).stdout.len() <= 64 << 10 && run.stdout.matches("=fail\n").count() == 1001);
    report("nfd", [node("n1", "12.2")], &["cuda-13"; 2000]).exits(2).complains("64 KiB");
}

#[test]
fn a_report_that_fails_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.write("features", "old").write("all", stream_of([node("n1", "13.0"), node("n2", "13.0")]));
    sandbox.run(&["check", "cuda", "--from", "all", "--report", "nfd=features"]).exits(2);
    assert_eq!(sandbox.shell("cat features; ls -A | grep gpugate").stdout, "old");
}

#[test]
fn prometheus_series_are_unique_and_grouped() {
    let dated = with(node("n1", "13.0"), json!({"taken_at": "2001-09-09T01:46:40Z"}));
    let machines = [dated, node("n1", "12.2"), node("n1#2", "13.0"), node("a\"\\\n", "13.0")];
    let run = report("prometheus", machines, &["cuda", "cuda"]);
    run.exits(1)
        .says("gpugate_verdict{machine=\"n1\",profile=\"big\",verdict=\"pass\"} 1\n")
        .says("gpugate_verdict{machine=\"n1#2\",profile=\"big\",verdict=\"pass\"} 0\n")
        .says("gpugate_passing_devices{machine=\"n1\",profile=\"big\",backend=\"cuda\"} 1\n")
        .says("reason=\"cuda_version is 12.2, needs >= 12.4\"} 1\n")
        .says("gpugate_snapshot_timestamp_seconds{machine=\"n1\"} 1000000000\n")
        .says(r#"machine="a\"\\\\n""#);
    let (mut seen, mut metric) = (HashSet::new(), "");
    for line in run.stdout.lines().filter(|line| !line.starts_with("# HELP")) {
        let series = line.rsplit_once(' ').unwrap().0;
        metric = series.strip_prefix("# TYPE ").unwrap_or(metric);
        assert!(seen.insert(series) && series.contains(metric), "{line}");
    }
}
