//! Tests of collecting snapshots: `snapshot -o FOLDER/` and `--anonymize`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::*;

/// Lists the names in a folder, sorted.
fn files(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_file_is_named_by_the_flag_else_by_slurm_else_by_the_host() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox.shell("gpugate snapshot -o a/b/ && test -s a/b/$(uname -n).json").exits(0);
    let sandbox = sandbox.env("SLURMD_NODENAME", "n7");
    sandbox.run(&["snapshot", "-o", "out/"]).exits(0).never_says("schema");
    sandbox.run(&["snapshot", "-o", "out", "--name", "login1"]).exits(0);
    assert_eq!(files(&sandbox, "out"), ["login1.json", "n7.json"]);
    sandbox.run(&["check", "cuda-13", "--from", "out", "--format", "summary"]).exits(0).says("login1,n7: ");
}

#[test]
fn any_name_makes_a_visible_file_of_its_own_inside_the_folder() {
    let sandbox = Sandbox::new();
    let names = ["../up", "/root", ".hidden", "..", "a/b", "a_b", "a\nb", "-f", "节点", &"n".repeat(400)];
    for name in names {
        sandbox.run(&["snapshot", "-o", "out/", &format!("--name={name}")]).exits(0);
    }
    let report = sandbox.run(&["check", "cuda", "--from", "out", "--format", "json"]).exits(1).json();
    let read = report["results"].as_array().unwrap().iter().map(|result| result["machine"].as_str().unwrap());
    assert_eq!(read.collect::<HashSet<_>>(), HashSet::from(names));
}

#[test]
fn machines_of_one_name_keep_a_file_each() {
    let sandbox = Sandbox::new();
    sandbox.write("all", stream_of(["n1", "N1", "n1"].map(|name| node(name, "13.0"))));
    sandbox.run(&["snapshot", "--from", "all", "-o", "out/"]).exits(0);
    assert_eq!(files(&sandbox, "out"), ["N1~2.json", "n1.json", "n1~3.json"]);
    sandbox
        .run(&["snapshot", "--from", "all", "--name", "x", "-o", "one.json"])
        .exits(2)
        .complains("several");
    assert!(!sandbox.path("one.json").exists());
}

#[test]
fn a_reader_never_sees_half_a_snapshot() {
    let script = "gpugate snapshot -o out/ --name n1
        for writer in 1 2; do (for i in {1..10}; do gpugate snapshot -o out/ --name n1; done) & done
        while [ -n \"$(jobs -r)\" ]; do gpugate check cuda --from out -q || exit; done; wait";
    let sandbox = Sandbox::new().with_cuda();
    sandbox.shell(script).exits(0);
    assert_eq!(files(&sandbox, "out"), ["n1.json"]);
}

/// Judges a file by three profiles, and gives each one's verdict with the codes of its causes.
fn judgement(sandbox: &Sandbox, file: &str) -> Vec<String> {
    sandbox.write("two.toml", "opencl.min_count = 2");
    let run =
        sandbox.run(&["check", "cuda-12", "opencl-gpu", "two.toml", "--from", file, "--format", "json"]);
    let brief = |result: &Value| {
        let codes = result["causes"].as_array().unwrap().iter().map(|cause| cause["code"].as_str().unwrap());
        codes.fold(result["verdict"].to_string(), |line, code| format!("{line} {code}"))
    };
    run.json()["results"].as_array().unwrap().iter().map(brief).collect()
}

/// Anonymizes `plain.json` and gives the result. It must keep every verdict and cause, `cause` among them, and lose
/// the word `secret`.
#[track_caller]
fn anonymized(sandbox: &Sandbox, cause: &str) -> String {
    sandbox.run(&["snapshot", "--from", "plain.json", "--anonymize", "-o", "anonymous.json"]).exits(0);
    let before = judgement(sandbox, "plain.json");
    assert!(before.join(" ").contains(cause), "no {cause} in {before:?}");
    assert_eq!(judgement(sandbox, "anonymous.json"), before);
    let text = sandbox.read("anonymous.json");
    assert!(
        sandbox.read("plain.json").contains("secret") && !text.to_lowercase().contains("secret"),
        "{text}"
    );
    text
}

#[test]
fn broken_machines_keep_their_causes_and_lose_their_paths() {
    let cuda_in = |folder: &str, settings: &str| {
        let file = format!("{folder}/libcuda.so.570.1");
        Sandbox::new().install("cuda.c", &[], &file, "libcuda.so.1").env("MOCK_CUDA", settings)
    };
    let hidden = |list: &str| Sandbox::new().with_cuda().env("CUDA_VISIBLE_DEVICES", list);
    let dangling = Sandbox::new().with_opencl("platforms=-1001");
    dangling.write("vendors/secret.icd", "/home/A Secret User/libsecret.so\n");
    for (sandbox, cause) in [
        (cuda_in("secret/lib64/stubs", "init=100"), "driver-stub"),
        (cuda_in("secret/compat-secret", "init=803"), "driver-mismatch"),
        (hidden("secret"), "devices-hidden"),
        (hidden("GPU-secret,1"), "devices-hidden"),
        (dangling, "icd-dangling"),
        (Sandbox::new().with_opencl("query=segfault").env("OPENCL_LAYERS", "secret.so"), "driver-crashed"),
    ] {
        sandbox.run(&["snapshot", "--name", "secret-07", "-o", "plain.json"]).exits(0);
        let folder = sandbox.path("");
        let folder = folder.file_name().unwrap().to_str().unwrap();
        assert!(!anonymized(&sandbox, cause).contains(folder));
        sandbox.run(&["snapshot", "--anonymize"]).exits(0).never_says(folder).never_says("secret");
    }
}

#[test]
fn what_causes_look_for_in_a_path_survives() {
    let sandbox = Sandbox::new();
    let judge = |backends: Value, evidence: Value, cause: &str| {
        let snapshot = json!({"schema": 1, "backends": backends, "evidence": evidence});
        sandbox.write("plain.json", snapshot.to_string());
        anonymized(&sandbox, cause)
    };
    let loaded =
        |status: &str, path: &str| json!({"status": status, "evidence": {"library": {"path": path}}});
    let wsl = json!({"wsl": "/dev/dxg"});
    let text =
        judge(json!({"cuda": loaded("error", "/usr/lib/wsl/secret/libcuda.so.1")}), wsl.clone(), "fail");
    assert!(text.contains("/usr/lib/wsl/hidden1/libcuda.so.1"), "{text}");
    judge(json!({"cuda": loaded("error", "/secret/libcuda.so.1")}), wsl, "wsl-driver-shadowed");
    judge(json!({"opencl": loaded("crashed", "/usr/libsecret/libOpenCL.so")}), json!({}), "driver-crashed");
    judge(json!({"opencl": loaded("crashed", "/opt/secret/libOpenCL.so")}), json!({}), "loader-shadowed");
    let evidence = json!({
        "icds": [{"library": "secretnvidia", "problem": "secretnvidia: cannot open shared object file"}],
        "environment": {"CUDA_VISIBLE_DEVICES": ""},
        "device_nodes": [{"path": "/dev/nvidia0", "errno": 13, "gid": 7, "group": "secret"}],
    });
    judge(json!({"opencl": {"status": "absent"}}), evidence, "icd-dangling no-permission devices-hidden");
}

#[test]
fn prose_loses_names_paths_and_uuids() {
    let uuid = "5ec2e7aa-1111-2222-3333-444444444444";
    let remarks = [
        format!("SECRET-7 (secret-7.secret.example) lost GPU-{uuid}."),
        r"C:\Users\u1234567\My Secret Files\nvcuda.dll: Input/output error".to_owned(),
        "secret@login ran secret/run.sh".to_owned(),
    ];
    let device = with(gpu("Tesla T4", "7.5", 15), json!({"uuid": format!("GPU-{uuid}")}));
    let snapshot =
        with(cuda_machine(&[device]), json!({"machine": "secret-7.secret.example", "remarks": remarks}));
    let sandbox = Sandbox::new();
    sandbox.write("plain.json", snapshot.to_string());
    let text = anonymized(&sandbox, "pass");
    assert!(!text.contains("5ec2e7aa") && !text.contains("1234567"), "{text}");
    assert_eq!(text.matches("GPU-00000001-").count(), 2);
    assert!(text.contains("Tesla T4") && text.contains("nvcuda.dll: Input/output error"), "{text}");
}

#[test]
fn equal_uuids_stay_equal_and_different_ones_different() {
    let sandbox = Sandbox::new();
    for (second, expected) in [("SECRET-A", "duplicate-device"), ("secret-b", "\"pass\" \"pass\"")] {
        let with_one = |uuid: &str| platform(json!({}), &[json!({"type": "gpu", "uuid": uuid})]);
        sandbox.write("plain.json", machine("opencl", &[with_one("secret-a"), with_one(second)]).to_string());
        anonymized(&sandbox, expected);
    }
}

#[test]
fn anonymous_files_neither_name_machines_nor_replace_each_other() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox
        .write("in/secret3.json", r#"{"schema": "secret"}"#)
        .write("in/secret4.json", cuda_machine(&[]).to_string());
    sandbox
        .shell("for n in 1 2; do SLURMD_NODENAME=secret$n gpugate snapshot --anonymize -o out/; done")
        .exits(0);
    sandbox
        .run(&["snapshot", "--anonymize", "--from", "in", "-o", "out/"])
        .exits(3)
        .complains("secret3.json");
    assert_eq!(files(&sandbox, "out").len(), 4);
    sandbox.shell("grep -r '' out").exits(0).says("H100").never_says("secret");
}
