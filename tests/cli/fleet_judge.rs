//! Tests of `check --from` on many machines: order, gaps, staleness and progress.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 10] =
    ["text", "json", "junit", "github", "markdown", "summary", "csv", "html", "nfd", "prometheus"];

fn check(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["check", "cuda-13"], flags].concat())
}

/// Lists the verdicts of a JSON report, as `n1:pass n2:fail`.
fn verdicts(run: &Run) -> String {
    let brief = |result: &Value| format!("{}:{}", result["machine"], result["verdict"]).replace('"', "");
    run.json()["results"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>().join(" ")
}

/// Makes a node whose snapshot was taken this many minutes ago.
fn aged(name: &str, cuda_version: &str, minutes: i64) -> Value {
    with(node(name, cuda_version), json!({"taken_at": Timestamp::now() - SignedDuration::from_mins(minutes)}))
}

#[test]
fn folders_files_and_streams_mix_and_keep_their_order() {
    let sandbox = Sandbox::new();
    let many = || (0..3000).rev().map(|number| format!("s{number}"));
    sandbox
        .write("rack/b.json", format!("{:#}", node("b", "12.2")))
        .write("rack/a.json", cuda_machine(&[]).to_string())
        .write("rack/.draft", "{")
        .write("one.json", node("z", "13.0").to_string());
    let flags =
        ["check", "cuda-13", "--from", "one.json", "--from", "-", "--from", "rack", "--format", "json"];
    let run = sandbox.run_with_input(&flags, stream_of(many().map(|name| node(&name, "13.0"))).as_bytes());
    let streamed: String = many().map(|name| name + ":pass ").collect();
    assert_eq!(verdicts(run.exits(1)), format!("z:pass {streamed}a:fail b:fail"));
}

#[test]
fn a_fleets_text_report_has_a_date_and_a_count() {
    let sandbox = Sandbox::new();
    sandbox.write("in/all", stream_of([node("n1", "13.0"), node("n2", "12.2")])).write("in/n3.json", "");
    let run = check(&sandbox, &["--from", "in"]);
    let parts: Vec<&str> = run.exits(1).stdout.split(&format!("{}\n", "-".repeat(79))).collect();
    let date = parts[0].strip_prefix("Check date: ").unwrap().replace(" UTC\n", "Z");
    assert!(Timestamp::now().duration_since(date.parse().unwrap()).as_mins() < 10);
    for (part, word) in parts[1..4].iter().zip(["SUCCESS: ", "FAILURE: ", "UNKNOWN: cannot read in/n3.json"])
    {
        assert!(part.starts_with("Machine: n") && part.lines().last().unwrap().starts_with(word), "{part}");
    }
    assert_eq!(parts[4..], ["3 machines: 1 passed, 1 failed, 1 unknown\n"]);
    run.never_says("nvidia-smi -q");
}

#[test]
fn what_cannot_be_read_is_unknown_and_hides_nothing() {
    let sandbox = Sandbox::new();
    let good = node("n2", "13.0").to_string();
    sandbox.write("in/a.json", &good[..40]).write("in/b.bin", [0xff, 0, 1]);
    check(&sandbox, &["--from", "in"]).exits(2).complains("in/a.json").never_says("Machine");
    check(&sandbox, &["--from", "in", "--expect", "n1"]).exits(2);
    sandbox.write("in/c", format!("{good}\n{}\n{}", &good[..60], node("n4", "13.0")));
    let run = check(&sandbox, &["--from", "in", "--from", "gone.json", "--format", "json"]);
    assert_eq!(verdicts(run.exits(3)), "a:unknown b:unknown n2:pass c#2:unknown n4:pass gone:unknown");
}

#[test]
fn no_profile_can_pass_or_fail_a_machine_that_was_not_heard() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", aged("a", "13.0", 0).to_string()).write("in/b.json", "{");
    sandbox.write("in/c.json", aged("c", "13.0", 90).to_string());
    for policy in ["pass", "fail"] {
        sandbox.write("host.toml", format!("host.os = {{ is = 'linux', if_unknown = '{policy}' }}"));
        let command =
            "gpugate check host.toml --from in --expect d --max-age 1h --format json --report junit=out.xml";
        assert_eq!(verdicts(sandbox.shell(command).exits(3)), "a:pass b:unknown c:unknown d:unknown");
        assert_eq!(sandbox.read("out.xml").matches("name=\"host.os\"").count(), 1);
    }
}

#[test]
fn an_expected_machine_that_sent_nothing_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/all", stream_of(["r1n09", "r2n10.site.example", "extra"].map(|name| node(name, "13.0"))));
    sandbox.write("in/r2n09.json", "");
    let run = check(
        &sandbox,
        &["--from", "in", "--expect", "r[1-2]n[09-10]", "--expect", "x,x", "--format", "json"],
    );
    assert_eq!(
        verdicts(run.exits(3)),
        "r1n09:pass r2n10.site.example:pass extra:pass r2n09:unknown r1n10:unknown x:unknown"
    );
    check(&sandbox, &["--from", "in/all", "--expect", "r1n09"]).exits(0);
    check(&sandbox, &["--from", "in/all", "--expect", "r1n9"]).exits(3);
}

#[test]
fn an_empty_input_is_an_error_unless_machines_are_expected() {
    let sandbox = Sandbox::new();
    sandbox.write("folder/.draft", "{").write("file", "");
    for input in ["folder", "file", "-"] {
        check(&sandbox, &["--from", input]).exits(2);
        let run = check(&sandbox, &["--from", input, "--expect", "n[1-2]", "--format", "json"]);
        assert_eq!(verdicts(run.exits(3)), "n1:unknown n2:unknown");
    }
    check(&sandbox, &["--from", "misspelt/", "--expect", "n1"]).exits(2).complains("misspelt");
    let input = node("n1", "13.0").to_string();
    sandbox.run_with_input(&["check", "cuda", "--from", "-", "--expect", "n1"], input.as_bytes()).exits(0);
}

#[test]
fn mistaken_flags_are_usage_errors() {
    let sandbox = Sandbox::new();
    check(&sandbox, &["--from", "-", "--expect", "n[1-99999999999]"])
        .exits(2)
        .complains("limit of 1,000,000");
    check(&sandbox, &["--from", "-", "--expect", "n[1-"]).exits(2).complains("do not pair up");
    check(&sandbox, &["--from", "-", "--max-age", "soon"]).exits(2).complains("1h");
    check(&sandbox, &["--expect", "n1"]).exits(2).complains("--from");
    check(&sandbox, &["--max-age", "1h"]).exits(2).complains("--from");
}

#[test]
fn a_snapshot_that_is_not_known_to_be_fresh_is_unknown_whatever_it_says() {
    let sandbox = Sandbox::new();
    let dated =
        [("a", "13.0", 50), ("b", "13.0", 70), ("c", "12.2", 70), ("d", "13.0", -5), ("e", "13.0", -600)];
    let dated = dated.map(|(name, version, minutes)| aged(name, version, minutes));
    sandbox.write("all", stream_of(dated.into_iter().chain([node("f", "13.0")])));
    check(&sandbox, &["--from", "all"]).exits(1);
    check(&sandbox, &["--from", "all", "--max-age", "1h", "--format", "summary"])
        .exits(3)
        .says("UNKNOWN: 2 machines, b,c: its snapshot is stale: older than 1h\n")
        .says("UNKNOWN: 1 machine, e: its snapshot is dated more than 1h in the future\n")
        .says("UNKNOWN: 1 machine, f: its snapshot has no date")
        .says("SUCCESS: 2 machines, a,d: ");
}

#[test]
fn every_format_says_why_a_machine_was_not_judged() {
    let sandbox = Sandbox::new();
    sandbox.write("old", aged("n1", "13.0", 90).to_string()).write("broken", "{").write("nothing", "");
    for format in FORMATS {
        let run = |flags: &[&str]| check(&sandbox, &[flags, &["--format", format]].concat());
        run(&["--from", "old", "--max-age", "1h"]).exits(3).says("older than 1h").never_says("H100");
        run(&["--from", "nothing", "--expect", "n1"]).exits(3).says("sent no snapshot");
        if format != "nfd" {
            run(&["--from", "old", "--from", "broken"]).exits(3).says("cannot read broken");
        }
    }
}

#[test]
fn the_progress_bar_is_gone_before_a_report_reaches_its_terminal() {
    let sandbox = Sandbox::new().env("TERM", "xterm");
    let padded = |number| with(node(&format!("n{number}"), "13.0"), json!({"padding": " ".repeat(4000)}));
    sandbox.write("all", stream_of((0..2000).map(padded)));
    let on_a_terminal = |flags: &str| {
        let command = format!("stty cols 80 rows 24; gpugate check cuda --color never --from all {flags}");
        let run = sandbox.shell(&format!("script -qec '{command}' /dev/null"));
        run.exits(0).stdout.clone()
    };
    for (flags, start) in [("", "Check date"), ("| cat", "Check date"), ("--format summary", "SUCCESS")] {
        let screen = on_a_terminal(flags);
        let (bar, report) = screen.split_once(start).unwrap();
        assert!(bar.contains("reading ") && bar.ends_with("\x1b[2K"), "{bar:?}");
        assert!(!report.contains('\x1b') && report.ends_with("2000 passed, 0 failed, 0 unknown\r\n"));
    }
    assert_eq!(on_a_terminal("--quiet"), "");
    assert_eq!(check(&sandbox, &["--from", "all"]).exits(0).stderr, "");
}

#[test]
fn pasted_reports_mix_with_snapshots_and_go_by_their_files_names() {
    let sandbox = Sandbox::new();
    sandbox.write("in/n1.json", aged("n1", "13.0", 0).to_string());
    sandbox.write("in/n2.txt", std::fs::read(fixture("reports/h100/smi-q.txt")).unwrap());
    let flags = ["--from", "in", "--expect", "n[1-2]", "--format", "json"];
    assert_eq!(verdicts(&check(&sandbox, &flags)), "n1:pass n2:pass");
    sandbox.shell("gpugate init --from in >gpugate.toml && gpugate check --from in").exits(0);
}
