//! Tests of `snapshot`, `profiles`, `facts` and `completions`, and of the reading of snapshots.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_live_snapshot_survives_a_round_trip_and_gives_the_same_report() {
    let sandbox = Sandbox::new().with_gpus("bridge=1;bridge=1,cc=61").with_opencl("devices=2");
    sandbox.run(&["snapshot", "-o", "m.json"]).exits(0);
    assert_eq!(sandbox.run(&["snapshot", "--from", "m.json"]).stdout, sandbox.read("m.json"));
    let profiles = ["check", "cuda-13", "cuda-nvlink-pair", "opencl-svm-atomics"];
    assert_eq!(
        sandbox.run(&[&profiles[..], &["--from", "m.json"]].concat()).exits(0).stdout,
        sandbox.run(&profiles).stdout
    );
}

#[test]
fn host_facts_agree_with_the_systems_own_tools() {
    let sandbox = Sandbox::new();
    let host = &sandbox.run(&["snapshot"]).exits(0).json()["host"];
    let output_of = |command: &str| sandbox.shell(command).stdout.trim().to_owned();
    assert_eq!((&host["os"], &host["arch"]), (&json!("linux"), &json!(output_of("uname -m"))));
    assert_eq!(host["glibc"], output_of("getconf GNU_LIBC_VERSION | cut -d' ' -f2"));
    assert_eq!(host["os_name"], output_of(". /etc/os-release; echo \"$PRETTY_NAME\""));
    assert!(output_of("uname -r").starts_with(host["kernel"].as_str().unwrap()));
    assert_eq!(
        host["memory"].to_string(),
        output_of("echo $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE)))")
    );
}

#[test]
fn a_reader_ignores_what_it_does_not_know() {
    let mut machine = cuda_machine(&[with(
        gpu("T4", "7.5", 15),
        json!({"future": {"a": [1.5]}, "architecture": "Hopper"}),
    )]);
    machine["backends"]["metal"] = json!(["anything"]);
    machine["future"] = json!(null);
    judge("cuda.device.architecture = 'Turing'", &machine).exits(0);
    judge("[cuda]", &json!({"schema": 1, "backends": {}})).exits(3).says("nothing is known of CUDA");
}

#[test]
fn a_backends_status_decides_before_its_devices() {
    for (status, code) in
        [("ok", 0), ("absent", 1), ("error", 1), ("crashed", 3), ("timeout", 3), ("fine", 2)]
    {
        let mut machine = cuda_machine(&[gpu("T4", "7.5", 15)]);
        machine["backends"]["cuda"]["status"] = json!(status);
        judge("[cuda]", &machine).exits(code);
    }
}

#[test]
fn a_bad_snapshot_is_refused_with_the_reason() {
    for (text, reason) in [
        (r#"{"schema": 2, "backends": []}"#.to_owned(), "upgrade gpugate"),
        (r#"{"schema": 1}"#.to_owned(), "missing field `backends`"),
        (r#"{"backends": {}}"#.to_owned(), "missing field `schema`"),
        (r#"{"schema": 1, "backends": {"cuda": "#.to_owned(), "cut short"),
        (
            cuda_machine(&[json!({"compute_capability": 7.5})]).to_string(),
            "`cuda.device.compute_capability` must be a string",
        ),
        (cuda_machine(&[json!({"memory": -1})]).to_string(), "whole number of bytes"),
    ] {
        let run = run_on_text(&["check", "cuda"], &text);
        assert_eq!(run.exits(2).complains(reason).stdout, "");
    }
}

#[test]
fn streams_are_read_however_they_are_joined() {
    let named = |name: &str, capability| {
        with(cuda_machine(&[gpu("a } \" {", capability, 8)]), json!({"machine": name}))
    };
    let (a, b) = (named("a", "9.0"), named("b", "6.1"));
    let verdicts = |stream: String| {
        let report = run_on_text(&["check", "cuda-13", "--format", "json"], &stream).json();
        let pair = |result: &Value| {
            format!("{} {}", result["machine"].as_str().unwrap(), result["verdict"].as_str().unwrap())
        };
        report["results"].as_array().unwrap().iter().map(pair).collect::<Vec<_>>().join(", ")
    };
    for stream in [
        format!("{a}\n{b}\n"),
        format!("{a}{b}"),
        format!("{a:#}\r\n\r\n{b:#}"),
        format!("[{a},\n{b}]"),
        format!("{a} {b}\n"),
    ] {
        assert_eq!(verdicts(stream), "a pass, b fail");
    }
    let whole = a.to_string();
    for cut in [10, 23, 40, whole.len() - 1] {
        let ours = format!("{{\"schema\":1,{}", &b.to_string().replace(",\"schema\":1", "")[1..]);
        assert_eq!(
            verdicts(format!("{a}\n{}\n{ours}\n", &whole[..cut])),
            "a pass, stdin#2 unknown, b fail",
            "cut at {cut}"
        );
    }
    assert_eq!(
        verdicts(format!("{a}\nsrun: error: n2: task 1: Killed\n{b}")),
        "a pass, stdin#2 unknown, b fail"
    );
    assert_eq!(
        verdicts(format!("Here it is:\n```json\n{{\"schema\": 1, \"backends\": {}}}\n```\n", a["backends"])),
        "stdin pass"
    );
}

#[test]
fn every_built_in_profile_is_listed_described_and_sound() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run(&["profiles"]).exits(0).stdout.clone();
    assert_eq!(listed.lines().count(), std::fs::read_dir(project("requirements")).unwrap().count());
    for line in listed.lines() {
        let (name, description) = line.split_once(' ').unwrap();
        assert!(!description.trim().is_empty(), "{name}");
        let shown = sandbox.run(&["profiles", "show", name]).exits(0).stdout.clone();
        assert_eq!(
            sandbox.write("p.toml", &shown).run(&["profiles", "show", "p.toml"]).exits(0).stdout,
            shown
        );
    }
}

#[test]
fn facts_can_be_searched() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["facts", "svm_"]).exits(0).stdout.lines().count(), 4);
    sandbox.run(&["facts", "cuda.*.MEMORY"]).says("cuda.device.memory ").says(" size ").never_says("opencl.");
    sandbox.run(&["facts", "teleport"]).exits(2);
}

#[test]
fn bash_completes_subcommands() {
    let script = "source <(gpugate completions bash); COMP_WORDS=(gpugate sna); COMP_CWORD=1; \
                  _gpugate gpugate sna gpugate; echo ${COMPREPLY[@]}";
    assert_eq!(Sandbox::new().shell(script).stdout, "snapshot\n");
}

#[test]
fn the_binary_links_no_driver() {
    let libraries = Sandbox::new().shell(&format!("ldd {BINARY}"));
    libraries.says("libc.so").never_says("OpenCL").never_says("cuda").never_says("nvidia");
}
