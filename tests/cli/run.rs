//! Tests of `run`, `--wait` and `pick`.

use std::time::Duration;

use crate::support::*;

/// A script that prints the two variables through which `run` hands over devices.
const SHOW: &str = "echo \"${CUDA_VISIBLE_DEVICES-unset} ${GPUGATE_OPENCL_DEVICES-unset}\"";

/// Gives those variables as the command sees them, with the mock's UUIDs cut to the GPU's number.
#[track_caller]
fn devices_seen(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let run = sandbox.run(&[&["run"], arguments, &["--", "sh", "-c", SHOW]].concat());
    run.exits(0).stdout.trim_end().replace("000000-0000-0000-0000-000000000000", "").replace("GPU-0", "gpu")
}

#[test]
fn a_pass_becomes_the_command() {
    let sandbox = Sandbox::new().with_cuda();
    let run = sandbox.run_with_input(
        &["run", "cuda", "--", "sh", "-c", "cat; printf '%s|' \"$@\"; exit 7", "-", "a b", "$HOME", "--help"],
        b"input ",
    );
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (Some(7), "input a b|$HOME|--help|", ""));
    // The same process, with no child of its own left over, not even a zombie.
    let run = sandbox.shell(
        "echo $$; exec gpugate run cuda -- \
         bash -c 'echo $$; read -r all < /proc/$$/task/$$/children; echo \"[$all]\"'",
    );
    let lines: Vec<&str> = run.stdout.lines().collect();
    assert_eq!((lines[0], lines[2]), (lines[1], "[]"));
}

#[test]
fn whatever_stops_the_launch_exits_125() {
    let sandbox = Sandbox::new().with_cuda();
    for (arguments, reason) in [
        (&["--require", "cuda.device.memory >= 1 TiB"][..], "FAILURE: No device"),
        (&["--require", "cuda.device.warp_size = 32"], "UNKNOWN: "),
        (&["cuda", "--devices", "2"], "needs 2"),
        (&["no-such-profile"], "no built-in profile"),
        (&["cuda", "--no-such-flag"], "unexpected argument"),
    ] {
        let run = sandbox.run(&[&["run"], arguments, &["--", "echo", "started"]].concat());
        assert_eq!(run.exits(125).complains(reason).stdout, "");
    }
    sandbox.run(&["run", "cuda"]).exits(125);
    let no_shell =
        sandbox.shell("echo 'echo by a shell' > script; chmod +x script; gpugate run cuda -- ./script");
    no_shell.exits(126).complains("Exec format error");
    sandbox.shell("mkdir a; touch a/true; PATH=a:$PATH gpugate run cuda -- true").exits(0);
    sandbox.shell("gpugate run cuda -- yes | head -1; exit ${PIPESTATUS[0]}").exits(141);
    sandbox.run(&["run", "cuda", "--", "no-such-program"]).exits(127).complains("no-such-program");
    sandbox.write("data", "").run(&["run", "cuda", "--", "./data"]).exits(126);
}

#[test]
fn a_pass_prints_only_the_warnings_of_the_devices_that_it_uses() {
    let sandbox = Sandbox::new().with_gpus("name=Used;name=Unused,cc=50");
    sandbox.write(
        "gpugate.toml",
        "extends = ['cuda-13']\ncuda.device.memory = { is = '>= 1 TiB', severity = 'warning' }",
    );
    let run = sandbox.run(&["run", "--", "true"]);
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (Some(0), "", "gpugate: WARNING Used: memory is 79.6 GiB, needs >= 1 TiB\n")
    );
}

#[test]
fn cuda_devices_are_narrowed_and_never_widened() {
    let sandbox = Sandbox::new().with_gpus("free=10;cc=50,free=90;free=30;free=20");
    assert_eq!(devices_seen(&sandbox, &["cuda"]), "unset unset");
    assert_eq!(devices_seen(&sandbox, &["cuda-13"]), "gpu1,gpu3,gpu4 unset");
    assert_eq!(devices_seen(&sandbox, &["cuda", "--devices", "1"]), "gpu2 unset");
    assert_eq!(devices_seen(&sandbox, &["cuda-13", "--devices", "2"]), "gpu3,gpu4 unset");
    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "3,1,0");
    assert_eq!(devices_seen(&sandbox, &["cuda"]), "3,1,0 unset");
    assert_eq!(devices_seen(&sandbox, &["cuda-13"]), "gpu4,gpu1 unset");
    assert_eq!(devices_seen(&sandbox, &["cuda-13", "--devices", "1"]), "gpu4 unset");
}

#[test]
fn chosen_devices_are_connected_if_the_profile_says_so() {
    let sandbox = Sandbox::new().with_gpus("free=90;bridge=1,free=10;bridge=1,free=20;cc=50");
    assert_eq!(devices_seen(&sandbox, &["cuda-nvlink-pair", "--devices", "2"]), "gpu3,gpu2 unset");
    assert_eq!(devices_seen(&sandbox, &["cuda-nvlink-pair", "cuda-13"]), "gpu2,gpu3 unset");
    for count in ["1", "3"] {
        sandbox.run(&["run", "cuda-nvlink-pair", "--devices", count, "--", "true"]).exits(125);
    }
}

#[test]
fn several_profiles_have_to_pass_on_the_same_devices() {
    let sandbox = Sandbox::new().with_gpus("name=A;name=B");
    sandbox.write("a.toml", "cuda.device.name = 'A'").write("b.toml", "cuda.device.name = 'B'");
    assert_eq!(devices_seen(&sandbox, &["b.toml", "cuda"]), "gpu2 unset");
    sandbox
        .run(&["run", "a.toml", "b.toml", "--", "true"])
        .exits(125)
        .complains("too few CUDA devices pass every profile");
}

#[test]
fn a_driver_without_uuids_is_narrowed_by_position() {
    let sandbox = Sandbox::new()
        .install("cuda.c", &["-DFEW_SYMBOLS"], "lib/old.so", "libcuda.so.1")
        .env("MOCK_GPUS", "a=1;a=1;a=1");
    assert_eq!(devices_seen(&sandbox, &["cuda", "--devices", "2"]), "0,1 unset");
    assert_eq!(
        devices_seen(&sandbox.env("CUDA_VISIBLE_DEVICES", "2,1"), &["cuda", "--devices", "1"]),
        "2 unset"
    );
}

#[test]
fn opencl_devices_are_named_by_index() {
    let sandbox = Sandbox::new().with_opencl("devices=2").with_gpus("cc=50");
    assert_eq!(devices_seen(&sandbox, &["opencl-gpu"]), "unset 0:0,0:1");
    sandbox.write("either.toml", "extends = ['cuda-13', 'opencl-gpu']\nbackends = 'any'");
    assert_eq!(devices_seen(&sandbox, &["either.toml"]), " 0:0,0:1");
    // The same GPU may serve through OpenCL, and NVIDIA's OpenCL obeys the variable.
    assert_eq!(devices_seen(&sandbox.with_opencl("platform=NVIDIA CUDA"), &["either.toml"]), "unset 0:0");
}

#[test]
fn wait_tries_again_until_the_profile_passes() {
    let sandbox = Sandbox::new().with_cuda().env("MOCK_CUDA_READY", "ready");
    let run = sandbox.run(&["check", "cuda", "--wait", "1s"]);
    run.exits(1).complains("waiting (").complains("system is not ready").says("[fabric-not-ready]");
    assert!(run.took >= Duration::from_secs(1));
    // The fabric comes up once the gate has said that it is waiting.
    let run = sandbox.shell(
        "gpugate run cuda --wait 1m -- echo started 2> >(read -r line; echo \"$line\" >&2; touch ready; cat)",
    );
    assert_eq!(run.exits(0).complains("waiting").stdout, "started\n");
}

#[test]
fn pick_prints_the_first_profile_that_passes() {
    let sandbox = Sandbox::new().with_gpus("cc=61").logging();
    assert_eq!(sandbox.run(&["pick", "cuda-13", "cuda-12", "cuda-11"]).exits(0).stdout, "cuda-12\n");
    assert_eq!(sandbox.logged().len(), 1, "one probe");
    assert_eq!(
        sandbox
            .run(&["pick", "cuda-13", "opencl-gpu"])
            .exits(1)
            .complains("cuda-13 fails: compute_capability is 6.1")
            .stdout,
        ""
    );

    sandbox.write("undecided.toml", "cuda.device.warp_size = 32");
    assert_eq!(
        sandbox.run(&["pick", "undecided.toml", "cuda"]).exits(3).complains("warp_size is unknown").stdout,
        ""
    );
    assert_eq!(sandbox.run(&["pick", "cuda", "undecided.toml"]).exits(0).stdout, "cuda\n");

    let from = fixture("snapshots/workstation.json");
    assert_eq!(sandbox.run(&["pick", "cuda-13", "opencl-gpu", "--from", &from]).stdout, "opencl-gpu\n");
}

#[test]
fn pick_takes_the_first_profile_that_passes_on_every_machine() {
    let sandbox = sandbox_with_machines();
    sandbox.write("damaged.json", "{");
    let pick = |machines: &str| {
        sandbox.shell(&format!("gpugate pick cuda-13 cuda-12 --from hopper.json --from {machines}"))
    };
    assert_eq!(pick("blackwell.json").exits(0).stdout, "cuda-13\n");
    assert_eq!(pick("volta.json").exits(0).stdout, "cuda-12\n");
    pick("volta.json --from kepler.json")
        .exits(1)
        .complains("cuda-13 fails on volta")
        .complains("cuda-12 fails on kepler");
    pick("damaged.json").exits(3).complains("cuda-13 is undecided on damaged");
    let document = pick("volta.json --format json").exits(0).json();
    assert_eq!(
        (document["picked"].as_str(), document["results"].as_array().unwrap().len()),
        (Some("cuda-12"), 4)
    );
}
