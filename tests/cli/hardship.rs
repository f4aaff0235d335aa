//! Tests of hard conditions: a full disk, closed and named pipes, Ctrl-C, no home folder, and many runs at once.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::support::*;

#[test]
fn a_full_disk_is_an_error_and_leaves_the_old_file() {
    let sandbox = Sandbox::new().with_cuda();
    sandbox.shell("gpugate check cuda > /dev/full").exits(2).complains("No space left");
    sandbox.shell("gpugate check cuda --report json=/dev/full").exits(2).says("SUCCESS:");
    sandbox.shell("gpugate run cuda --report json=/dev/full -- true").exits(125);
    sandbox.shell("gpugate check cuda-13 --require 'host.os = none' 2> /dev/full").exits(1);
    // A limit on file size makes a regular file's write fail part of the way through.
    sandbox.write("out/m.json", "old");
    sandbox
        .shell("trap '' XFSZ; ulimit -f 1; gpugate snapshot -o out/m.json")
        .exits(2)
        .complains("out/m.json");
    assert_eq!((&*sandbox.read("out/m.json"), &*sandbox.shell("ls -A out").stdout), ("old", "m.json\n"));
}

#[test]
fn a_closed_pipe_never_changes_the_code() {
    let sandbox = Sandbox::new().with_gpus("cc=61");
    for (arguments, code) in [
        (&["check", "cuda"][..], 0),
        (&["check", "cuda-13"], 1),
        (&["snapshot"], 0),
        (&["facts"], 0),
        (&["check", "x"], 2),
        (&["--help"], 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox
            .command(BINARY)
            .args(arguments)
            .stderr(writer.try_clone().unwrap())
            .stdout(writer)
            .status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments:?}");
    }
    sandbox.shell("gpugate check cuda-13 <&- >&- 2>&-").exits(1);
}

/// Prepares gpugate to run with SIGINT enabled. A shell starts its background jobs with it ignored, and the tests
/// may be one.
fn interruptible(sandbox: &Sandbox) -> std::process::Command {
    let mut command = sandbox.command("env");
    command.args(["--default-signal=INT", BINARY]);
    command
}

#[test]
fn ctrl_c_leaves_no_file_and_no_process() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", "query=hang").logging();
    sandbox.write("out/m.json", "old");
    let mut gate = interruptible(&sandbox).args(["snapshot", "-o", "out/m.json"]).spawn().unwrap();
    sandbox.wait_for_log("hanging");
    sandbox.shell(&format!("kill -INT {}", gate.id())).exits(0);
    assert_eq!(gate.wait().unwrap().signal(), Some(2));
    assert_eq!((&*sandbox.read("out/m.json"), &*sandbox.shell("ls -A out").stdout), ("old", "m.json\n"));
    sandbox.assert_no_process_is_left();
}

#[test]
fn it_needs_no_home_and_writes_nothing() {
    for home in ["/no/such/home", "/proc", ""] {
        Sandbox::new()
            .with_cuda()
            .env("HOME", home)
            .env("TMPDIR", "/no/such/folder")
            .run(&["check", "cuda", "--verify"])
            .exits(0);
    }
    let sandbox = Sandbox::new().with_cuda();
    let before = sandbox.shell("find .").stdout;
    sandbox.shell("env -u HOME gpugate check cuda").exits(0);
    assert_eq!(sandbox.shell("find .").stdout, before);
}

#[test]
fn a_caller_that_ignores_sigchld_gets_the_same_verdicts() {
    Sandbox::new().with_cuda().shell("trap '' CHLD; exec gpugate check cuda").exits(0);
    Sandbox::new()
        .with_cuda()
        .env("MOCK_CUDA", "query=abort")
        .shell("trap '' CHLD; exec gpugate check cuda")
        .exits(3);
}

#[test]
fn two_hundred_gates_at_once() {
    let sandbox = Sandbox::new().with_gpus("cc=61").logging();
    sandbox.write("out/report.json", "");
    let start = |index: usize| {
        let arguments =
            ["check", ["cuda", "cuda-13"][index % 2], "--report", "json=out/report.json", "--timeout", "2m"];
        sandbox.command(BINARY).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let gates: Vec<_> = (0..200).map(start).collect();
    let codes: Vec<_> = gates.into_iter().map(|mut gate| gate.wait().unwrap().code().unwrap()).collect();
    assert_eq!(codes, [0, 1].repeat(100));
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&sandbox.read("out/report.json")).unwrap()["schema"],
        1
    );
    assert_eq!(sandbox.shell("ls -A out").stdout, "report.json\n");
    sandbox.assert_no_process_is_left();
}

#[test]
fn ctrl_c_ends_a_driver_that_hangs_in_its_constructor() {
    // The driver races the thread that watches for the parent's end, so one try proves little.
    let start = |_| {
        let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA", "load=hang").logging();
        let gate = interruptible(&sandbox).args(["check", "cuda"]).spawn().unwrap();
        sandbox.wait_for_log("hanging");
        (sandbox, gate)
    };
    for (sandbox, mut gate) in (0..10).map(start) {
        sandbox.shell(&format!("kill -INT {}", gate.id())).exits(0);
        assert_eq!(gate.wait().unwrap().signal(), Some(2));
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn a_lack_of_file_descriptors_is_not_blamed_on_the_driver() {
    let sandbox = Sandbox::new().with_cuda().with_opencl("");
    let mut codes = Vec::new();
    for limit in 5..24 {
        let run = sandbox.shell(&format!("ulimit -n {limit}; gpugate check cuda opencl-gpu"));
        if run.code != Some(0) {
            run.exits(3).says("[resource-limit]").says("ulimit -n").never_says("crashed");
        }
        codes.extend(run.code);
    }
    assert_eq!((codes[0], codes.last()), (3, Some(&0)));
    // A real driver fails with an error of its own when it cannot open its device nodes.
    let failing = Sandbox::new().with_cuda().env("MOCK_CUDA", "init=999");
    failing.shell("ulimit -n 20; gpugate check cuda").exits(3).says("999").says("[resource-limit]");
    failing.shell("ulimit -n 256; gpugate check cuda").exits(1).never_says("resource-limit");
}

#[test]
fn a_report_never_replaces_an_input() {
    let sandbox = Sandbox::new().with_cuda();
    let files = [
        ("gpugate.toml", "extends = ['base.toml']".to_owned()),
        ("base.toml", "cuda.build.files = ['app.ptx']".to_owned()),
        ("app.ptx", ".version 8.0\n.target sm_80\n".to_owned()),
        ("nodes/n1.json", node("n1", "13.0").to_string()),
        ("smi.txt", "GPU 0: Tesla T4 (UUID: GPU-1)\n".to_owned()),
    ];
    for (name, text) in &files {
        sandbox.write(name, text);
    }
    for command in [
        "check --report json=./gpugate.toml",
        "check --report json=base.toml",
        "check --report json=app.ptx",
        "check cuda --binary app.ptx --report json=nodes/../app.ptx",
        "check --from nodes --report json=nodes/n1.json",
        "check --from - --report json=smi.txt < smi.txt",
        "snapshot --from smi.txt -o smi.txt",
    ] {
        sandbox.shell(&format!("gpugate {command}")).exits(2).complains("would be overwritten");
    }
    sandbox.shell("ln -s smi.txt link; gpugate check --from smi.txt --report json=link").exits(2);
    sandbox.shell("gpugate run --report json=base.toml -- true").exits(125).complains("would be overwritten");
    for (name, text) in &files {
        assert_eq!(&sandbox.read(name), text);
    }
    sandbox.shell("gpugate check --report json=out --report csv=./out").exits(2).complains("two reports");
    sandbox.shell("gpugate snapshot --from nodes/n1.json --name n2 -o nodes/n1.json").exits(0);
}

/// Makes a sandbox with the named pipe `pipe.toml`, a profile that extends it, and a snapshot.
fn sandbox_with_pipe() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("machine.json", cuda_machine(&[gpu("NVIDIA L4", "8.9", 24)]).to_string());
    sandbox.write("child.toml", "extends = ['pipe.toml']").shell("mkfifo pipe.toml").exits(0);
    sandbox
}

#[test]
fn a_pipe_that_nothing_writes_to_is_refused() {
    let sandbox = sandbox_with_pipe();
    for arguments in
        ["pipe.toml --from machine.json", "child.toml --from machine.json", "cuda --from pipe.toml"]
    {
        sandbox
            .shell(&format!("timeout 60 gpugate check {arguments}"))
            .exits(2)
            .complains("nothing writes to");
    }
}

#[test]
fn a_pipe_with_a_writer_is_read_however_slow_that_is() {
    let sandbox = sandbox_with_pipe();
    sandbox.shell("gpugate check <(sleep 3; echo '[cuda]') --from <(cat machine.json)").exits(0);
    sandbox.shell("echo '[cuda]' >pipe.toml & gpugate check pipe.toml --from machine.json").exits(0);
}
