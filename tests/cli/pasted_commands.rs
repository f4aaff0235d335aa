//! Tests that a printed command splits into exactly the intended words, whatever a snapshot or a path holds.

use serde_json::{Value, json};

use crate::support::{Sandbox, Venv, cuda_machine, gpu, with};

/// Pieces of text that a shell would expand, split at or run, and a few plain ones.
const PIECES: [&str; 26] = [
    " ",
    "'",
    "\"",
    "\\",
    "$(touch MARK)",
    "${HOME}",
    ";",
    "&&",
    "|",
    ">",
    "<",
    "*",
    "?",
    "~",
    "#",
    "!",
    "(",
    ")",
    "{a,b}",
    "[a]",
    "=",
    "%",
    "é",
    "-",
    "a",
    "b",
];
/// Pieces of text that a report cannot show as they are.
const UNPRINTABLE: [&str; 4] = ["`touch MARK`", "\n", "\u{1b}[2K", "\u{202e}"];

fn awkward_name(random: &mut fastrand::Rng) -> String {
    let pieces = (0..random.usize(1..6)).map(|_| PIECES[random.usize(..PIECES.len())]);
    format!("x{}", pieces.collect::<String>())
}

/// Finds the command that starts with `program` in a text report's hint.
fn printed_command(report: &str, program: &str) -> Option<String> {
    let (_, rest) = report.split_once(&format!("`{program} "))?;
    Some(format!("{program} {}", rest.split_once('`')?.0))
}

/// Runs `command` in two real shells, with stand-ins for its programs that only print, and gives the words that they
/// got.
fn words_of(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let stand_ins =
        ["mkdir", "sudo", "chmod", "uv"].map(|name| format!("{name}() {{ printf '%s\\0' {name} \"$@\"; }};"));
    let [by_sh, by_bash] = ["sh", "bash"].map(|shell| {
        let script = format!("USER=pat; {} {command}", stand_ins.concat());
        sandbox.command(shell).args(["-c", &script]).output().unwrap().stdout
    });
    assert_eq!(by_sh, by_bash, "{command}");
    assert!(!sandbox.path("MARK").exists(), "{command}");
    String::from_utf8(by_sh).unwrap().split_terminator('\0').map(str::to_owned).collect()
}

fn doctor(sandbox: &Sandbox, snapshot: &Value) -> String {
    sandbox
        .run_with_input(&["doctor", "--from", "-"], snapshot.to_string().as_bytes())
        .exits(1)
        .stdout
        .clone()
}

/// Makes a machine with an OpenCL driver that no file in `folder` registers.
fn unregistered_driver(library: &str, folder: &str) -> Value {
    json!({"schema": 1, "backends": {"opencl": {"status": "ok", "platforms": []}},
        "evidence": {"icds": [], "opencl_libraries": [library], "environment": {"OCL_ICD_VENDORS": folder}}})
}

/// Makes a machine with a device node that its user may not open.
fn locked_node(path: &str, gid: u32, group: &str) -> Value {
    json!({"schema": 1, "backends": {"cuda": {"status": "error", "error": {"message": "no device"}}},
        "evidence": {"device_nodes": [{"path": path, "errno": 13, "gid": gid, "group": group}]}})
}

#[test]
fn a_snapshots_values_stay_single_words() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(22));
    for _ in 0..25 {
        let name = awkward_name(&mut random);
        let words = |snapshot: Value, program: &str| {
            let report = doctor(&sandbox, &snapshot);
            words_of(&sandbox, &printed_command(&report, program).unwrap_or_else(|| panic!("{report}")))
        };
        sandbox.write(&format!("{name}/nvidia.icd"), "");
        assert_eq!(
            words(unregistered_driver("libnvidia-opencl.so.1", &name), "mkdir"),
            ["mkdir", "-p", &name]
        );
        assert_eq!(sandbox.read(&format!("{name}/nvidia.icd")), "libnvidia-opencl.so.1\n");
        assert_eq!(
            words(locked_node("/dev/nvidia0", 44, &name), "sudo"),
            ["sudo", "usermod", "-aG", &name, "pat"]
        );
        let node = format!("/dev/nvidia{name}");
        assert_eq!(words(locked_node(&node, 0, "root"), "chmod"), ["chmod", "666", &node]);
    }
}

#[test]
#[ignore = "needs Python"]
fn an_environments_path_stays_a_single_word() {
    let (venv, mut random) = (Venv::new(Sandbox::new()).with_torch(), fastrand::Rng::with_seed(22));
    venv.shell("find site/ -name 'libcudart*' -delete").exits(0);
    let mut folder = venv.path("env");
    for _ in 0..15 {
        let renamed = venv.path(&awkward_name(&mut random));
        std::fs::rename(&folder, &renamed).unwrap();
        folder = renamed;
        let report = venv.run(&["check", "--python", folder.to_str().unwrap(), "--from", "machine.json"]);
        let command =
            printed_command(&report.exits(1).stdout, "uv").unwrap_or_else(|| panic!("{}", report.stdout));
        let python = folder.join("bin/python");
        assert_eq!(
            words_of(&venv, &command)[..5],
            ["uv", "pip", "install", "--python", python.to_str().unwrap()]
        );
    }
}

#[test]
fn a_command_that_cannot_be_shown_faithfully_is_left_out() {
    for piece in UNPRINTABLE {
        let report =
            doctor(&Sandbox::new(), &unregistered_driver("libnvidia-opencl.so.1", &format!("a{piece}b")));
        assert!(report.contains("not safe to paste") && !report.contains("mkdir"), "{report}");
    }
}

#[test]
fn a_snapshot_does_not_choose_what_a_command_does() {
    let sandbox = Sandbox::new();
    let stored_hint = json!({"errors": [{"kind": "found-by-doctor", "text": "a library is gone", "cause": "library-missing",
        "hint": "Run `sudo touch MARK`."}]});
    let stored_hint = with(cuda_machine(&[gpu("NVIDIA L4", "8.9", 24)]), stored_hint);
    for (snapshot, unwanted) in [
        (&unregistered_driver("/tmp/libnvidia-planted.so", "/etc/OpenCL/vendors"), "echo"),
        (&unregistered_driver("libnvidia-opencl.so.1", "--mode=4777"), "-p --mode"),
        (&locked_node("/dev/nvidia-caps/../../etc/shadow", 0, "root"), "chmod"),
        (&stored_hint, "MARK"),
    ] {
        let report = doctor(&sandbox, snapshot);
        assert!(report.contains("fix: ") && !report.contains(unwanted), "{report}");
    }
    // The snapshot still opens whole.
    sandbox
        .run_with_input(&["snapshot", "--from", "-"], stored_hint.to_string().as_bytes())
        .says("touch MARK");
}
