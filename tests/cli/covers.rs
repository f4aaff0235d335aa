//! Tests of `inspect --covers`, which asks whether a build has code for each of a list of targets.

use serde_json::json;

use crate::support::*;

fn covers(files: &[&str], targets: &str, flags: &[&str]) -> Run {
    let files: Vec<_> = files.iter().map(|file| fixture(file)).collect();
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    Sandbox::new().run(&[&["inspect", "--covers", targets], flags, &files].concat())
}

#[test]
fn it_passes_exactly_where_check_does_under_a_new_driver() {
    let targets =
        [("sm_75", "7.5"), ("sm_86", "8.6"), ("sm_90a", "9.0"), ("sm_103", "10.3"), ("12.0", "12.0")];
    let sandbox = Sandbox::new();
    sandbox
        .write("all", stream_of(targets.map(|(_, capability)| cuda_machine(&[gpu("GPU", capability, 16)]))));
    for name in ["sass80", "sass80-ptx80", "sass90a", "sass100f", "ptx100", "lto80.o", ""] {
        let file = format!("binaries/{name}");
        let checked =
            sandbox.run(&["check", "--binary", &fixture(&file), "--from", "all", "--format", "json"]).json();
        let run = covers(&[&file], &targets.map(|(target, _)| target).join(","), &["--format", "json"]);
        let verdicts =
            |list: &serde_json::Value| (0..5).map(|index| list[index]["verdict"].clone()).collect::<Vec<_>>();
        assert_eq!(verdicts(&run.json()["covers"]), verdicts(&checked["results"]), "{name}");
        run.exits(i32::from(checked["verdict"] != "pass"));
    }
}

#[test]
fn it_says_why_and_takes_both_vendors_targets_at_once() {
    let both = ["binaries/sass80-ptx80", "amd-binaries/four-targets.so"];
    covers(&both, "sm_80,sm_100,gfx1100", &[])
        .exits(0)
        .says("SUCCESS: sm_80\nSUCCESS: sm_100\n  ")
        .says("through PTX");
    covers(&both, "sm_75, gfx1101 gfx906", &[])
        .exits(1)
        .says("FAILURE: sm_75\n  ")
        .says("no code for compute capability 7.5")
        .says("FAILURE: gfx1101\n")
        .says("SUCCESS: gfx906\n");
    let run = covers(&both[..1], "gfx1100", &["--format", "json"]);
    let finding = json!({"message": "the build has no HIP code"});
    assert_eq!(
        run.exits(1).json()["covers"],
        json!([{"target": "gfx1100", "verdict": "fail", "findings": [finding]}])
    );
    assert_eq!(covers(&["binaries/sass80", "binaries/sass90"], "sm_80", &["--quiet"]).exits(1).stdout, "");
}

#[test]
fn amds_generic_targets_and_modes_count() {
    covers(&["amd-binaries/generic.so"], "gfx1031,gfx1102,gfx942:xnack+", &[]).exits(0);
    covers(&["amd-binaries/generic.so"], "gfx942:xnack-", &[]).exits(1).says("FAILURE");
    covers(&["amd-binaries/generic.so"], "gfx942", &[]).exits(1).says("UNKNOWN: gfx942\n");
    covers(&["amd-binaries/xnack-sramecc.so"], "gfx90a", &[]).exits(0);
}

#[test]
fn what_names_no_gpu_is_refused() {
    for targets in ["sm80x", "gfx11-generic", "gfx1100:xnack+", "all", "sm_80,native", "", ","] {
        covers(&["binaries/sass80"], targets, &[]).exits(2).complains("target").never_says("SUCCESS");
    }
}
