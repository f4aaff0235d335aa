//! Tests of pasted reports that need a real tool, or the command's own report. The rest are in `tests/library/`.

use serde_json::Value;

use crate::common::pasted::{only_machine, pasted};
use crate::support::*;

/// Gives the keys of `live`'s facts that `imported` lacks, and asserts that those which both have are equal.
#[track_caller]
fn missing_facts(imported: &Value, live: &Value) -> Vec<String> {
    let facts = live["facts"].as_object().unwrap();
    for (key, value) in imported["facts"].as_object().unwrap() {
        assert_eq!(facts.get(key).unwrap_or(value), value, "{key}");
    }
    facts.keys().filter(|key| imported["facts"].get(key).is_none()).cloned().collect()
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
        platforms
            .iter()
            .find(|platform| platform["facts"]["name"] == "Portable Computing Language")
            .unwrap()
            .clone()
    };
    let live = pocl(run(BINARY, &["snapshot"]).exits(0).json());
    assert!(live["devices"][0]["facts"].as_object().unwrap().len() > 80);
    for form in [&[][..], &["--raw"], &["--json"]] {
        let imported = pocl(only_machine(&run("clinfo", form).exits(0).stdout));
        assert_eq!(missing_facts(&imported, &live), [""; 0], "{form:?}");
        assert_eq!(missing_facts(&imported["devices"][0], &live["devices"][0]), [""; 0], "{form:?}");
    }
}

#[test]
fn a_check_report_is_judged_again() {
    let check = |text: &str| run_on_text(&["check", "opencl-svm-atomics"], text);
    let first = check(&pasted("check-report.txt"));
    first.exits(1).says("KO since its driver is too old").says("UNKNOWN:").never_says("SUCCESS");
    first.says("INVALID device: does not provide SVM atomics capability");
    let without_name = |run: &Run| run.stdout.split_once('\n').unwrap().1.to_owned();
    assert_eq!(without_name(&check(&first.stdout)), without_name(&first));
}
