//! Tests of gpugate's snapshots and text reports, read back and mixed with other text.

use serde_json::{Value, json};

use crate::common::pasted::{cut, pasted};
use crate::support::{self, Run, Sandbox, Venv, cuda_machine, fixture, judge};

const CUDA: &str = "[cuda.device]\nmemory = '>= 10 GiB'";
const ERROR: &str = "cudaGetDeviceCount returned 35\n";

/// Runs `check` on a pasted text. Unlike the library, the command goes on after a machine that it cannot read.
fn check_text(profile: &str, text: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("profile.toml", profile);
    sandbox.run_with_input(&["check", "profile.toml", "--from", "-"], text.as_bytes())
}

/// Makes a machine with one CUDA device of this size.
fn gpu(gib: u64) -> Value {
    let devices = json!([{"facts": {"name": "NVIDIA L4", "memory": gib << 30}}]);
    json!({"schema": 1, "backends": {"cuda": {"platforms": [{"facts": {"name": "NVIDIA CUDA"}, "devices": devices}]}}})
}

/// Makes a machine with an OpenCL platform for each device.
fn opencl(devices: &[Value]) -> Value {
    let platform = |(number, device): (usize, &Value)| json!({"facts": {"name": format!("P{number}")}, "devices": [device]});
    let platforms: Vec<Value> = devices.iter().enumerate().map(platform).collect();
    json!({"schema": 1, "backends": {"opencl": {"platforms": platforms}}})
}

#[test]
fn nothing_beside_a_snapshot_is_dropped() {
    let (good, bad) = (gpu(24).to_string(), format!("{:#}", gpu(4)));
    let small = pasted("smi-table-old.txt");
    check_text(CUDA, &format!("Here it is:\n```json\n{good}\n```\nThanks!\n")).exits(0);
    check_text(CUDA, &format!("{good}\n```\n$ \n")).exits(0);
    for text in [
        format!("Mine:\n```\n{good}\n```\nTheirs:\n```\n{bad}\n```\n"),
        format!("Mine:\n{good}\nTheirs:\n> {}\n", bad.replace('\n', "\n> ")),
        format!("{small}{good}\n"),
        format!("{good}\n{small}"),
        format!("{good}\n{ERROR}{good}\n"),
        format!("It was {good} and then {ERROR}"),
    ] {
        check_text(CUDA, &text).exits(1).says("1 failed");
    }
    for text in [
        format!("Mine:\n{good}\nTheirs:\n{}\n", &bad[..bad.len() / 2]),
        format!("{}\n{}", &bad[bad.find("\"facts").unwrap()..], pasted("h100/smi.txt")),
        format!("ssh: connect to host n7 port 22: No route to host\n{good}\n"),
        format!("{good}\nSegmentation fault\n"),
    ] {
        check_text(CUDA, &text).exits(3).says("1 unknown");
    }
}

#[test]
fn an_error_without_a_status_is_an_error() {
    let mut snapshot = gpu(24);
    snapshot["backends"]["cuda"]["error"] = json!({"message": "the GPU fell off the bus"});
    judge(CUDA, &snapshot).exits(1).says("fell off the bus");
    snapshot["backends"]["cuda"]["status"] = json!("ok");
    judge(CUDA, &snapshot).exits(1);
}

/// Asserts that the report on `snapshot` gets the exit code `code` again, and never passes without its last lines.
#[track_caller]
fn assert_kept(profile: &str, snapshot: &Value, code: i32) {
    let report = judge(profile, snapshot).exits(code).stdout.clone();
    check_text(profile, &report).exits(code);
    for (end, _) in report.match_indices('\n').skip(2).filter(|_| !profile.contains("min_count")) {
        assert_ne!(check_text(profile, &report[..=end]).code, Some(0), "{}", &report[..=end]);
    }
}

#[test]
fn a_report_keeps_its_drivers_fault() {
    for (status, code) in [("crashed", 3), ("timeout", 3), ("error", 1)] {
        let mut snapshot = gpu(24);
        snapshot["backends"]["cuda"]["status"] = json!(status);
        assert_kept(CUDA, &snapshot, code);
    }
}

#[test]
fn a_report_keeps_its_failed_kernel() {
    let tested = |trial: Value| opencl(&[json!({"facts": {"name": "A", "fp64": true}, "trials": [trial]})]);
    assert_kept(
        "[opencl]",
        &tested(json!({"passed": false, "detail": "running a small kernel failed: -5"})),
        1,
    );
    assert_kept("[opencl]", &tested(json!({"detail": "running a small kernel did not finish: it hung"})), 3);

    let double =
        json!({"claims": ["fp64"], "passed": false, "detail": "running a double precision kernel failed"});
    let profile = "[opencl.device]\nfp64 = true";
    assert_kept(profile, &tested(double.clone()), 1);
    check_text("[opencl]", &judge(profile, &tested(double)).stdout).exits(0);
}

#[test]
fn a_report_keeps_its_duplicate_device() {
    let two = "[opencl]\nmin_count = 2";
    let entry = |name: &str| json!({"facts": {"name": name, "pci_address": "0000:03:00.0"}});
    let snapshot = opencl(&[entry("gfx1100"), entry("Radeon RX 7900 XTX")]);
    assert_kept(two, &snapshot, 1);
    check_text(two, &judge("[opencl]", &snapshot).exits(0).stdout).exits(1);
    // Without an address, as in a hand-kept list, two entries that are alike may be one device.
    let alike = judge(two, &opencl(&[entry("gfx1100"), entry("gfx1100")])).stdout.clone();
    check_text(two, &alike.replace("      pci address: 0000:03:00.0\n", "")).exits(3);
}

#[test]
fn nothing_after_a_report_is_dropped() {
    let report = judge(CUDA, &gpu(24)).exits(0).stdout.clone();
    let unended = &report[..report.find("SUCCESS:").unwrap()];
    let small = pasted("smi-table-old.txt");
    for text in [format!("{report}{small}"), format!("{unended}{small}"), format!("{unended}{ERROR}")] {
        check_text(CUDA, &text).exits(1);
    }
    check_text(CUDA, &format!("{report}\nMachine: attic\n{small}")).exits(1).says("Machine: attic");
}

#[test]
fn a_fleets_report_that_is_cut_does_not_pass() {
    let fleet = check_text(CUDA, &format!("{}\n{}\n{}\n", gpu(24), gpu(24), gpu(4))).exits(1).stdout.clone();
    check_text(CUDA, &fleet).exits(1).says("3 machines: 2 passed, 1 failed");
    check_text(CUDA, &fleet[..fleet.rfind("Machine:").unwrap()]).exits(3);
    check_text(CUDA, &cut(&fleet, "Machine: stdin#3", "3 machines", "[...]\n")).exits(3);
}

#[test]
fn a_report_of_verdicts_alone_is_no_machine() {
    let mut crashed = gpu(24);
    crashed["backends"]["cuda"]["status"] = json!("crashed");
    for format in ["csv", "json", "junit", "github", "markdown", "summary", "html", "nfd", "prometheus"] {
        let report = Sandbox::new().judge(CUDA, &crashed, &["--format", format]).stdout;
        check_text(CUDA, &report).exits(2).complains(&format!("--format {format}"));
        check_text(CUDA, &format!("{}{report}", pasted("h100/smi.txt"))).exits(3);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_failure_of_an_environment_reads_back_as_a_failure() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let read_back = |command: &[&str], report: &str| {
        venv.run_with_input(&[command, &["--from", "-"]].concat(), report.as_bytes())
    };
    let (new, old) = (support::gpu("NVIDIA H100", "9.0", 80), support::gpu("Tesla P40", "6.1", 24));

    // The environment fails on one device and runs on the other.
    let passed = venv.on(&cuda_machine(&[old.clone(), new.clone()])).run(&[
        "check",
        "cuda",
        "--python",
        "env",
        "--from",
        "machine.json",
    ]);
    read_back(&["doctor"], &passed.exits(0).says("INVALID device").stdout).exits(0);

    venv.on(&cuda_machine(&[old]));
    let no_code = venv.check(&[]).exits(1).stdout.clone();
    read_back(&["doctor"], &no_code).exits(1).says("[no-kernel-image]");
    read_back(&["check", "cuda"], &no_code).exits(1);
    read_back(&["pick", "cuda"], &no_code).exits(0);

    venv.on(&cuda_machine(&[new])).shell("find site/ -name 'libcudart*' -delete").exits(0);
    let no_library = venv.check(&[]).exits(1).stdout.clone();
    read_back(&["doctor"], &no_library).exits(1).says("[library-missing]").never_says("is cut");
    let checked_again = read_back(&["check", "cuda"], &no_library);
    read_back(&["doctor"], &checked_again.exits(1).stdout).exits(1).says("[library-missing]");
}

#[test]
fn a_failure_that_names_no_backend_survives_a_log_and_a_chat() {
    let report = "OS: linux\nINVALID python: two builds overwrite each other's files\n\
                  FAILURE: The program would fail on this machine\n";
    let in_a_log: String = report.lines().map(|line| format!("2026-03-01T10:00:00Z {line}\n")).collect();
    for changed in [in_a_log, report.replace('\n', " ")] {
        for text in [changed.clone(), format!("{}{changed}", pasted("h100/smi.txt"))] {
            let doctor = Sandbox::new().run_with_input(&["doctor", "--from", "-"], text.as_bytes());
            doctor.exits(1).says("two builds overwrite each other's files");
        }
    }
}

#[test]
fn a_failure_of_a_program_or_binary_reads_back_as_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("machine.json", cuda_machine(&[support::gpu("Tesla P40", "6.1", 24)]).to_string());
    let build = "echo 'int f;' | cc -shared -x c - -o libgone.so && echo 'int main() {}' | cc -x c - -x \
        none -Wl,--no-as-needed -L. -lgone -o app";
    sandbox.shell(build).exits(0);
    let fatbin = fixture("binaries/k80-90.fatbin");
    for (need, cause) in
        [(["--program", "./app"], "[library-missing]"), (["--binary", &fatbin], "[no-kernel-image]")]
    {
        let report = sandbox.run(&["check", need[0], need[1], "--from", "machine.json"]);
        sandbox
            .run_with_input(&["doctor", "--from", "-"], report.exits(1).stdout.as_bytes())
            .exits(1)
            .says(cause);
    }
    // A profile's build is no program of the reporter's, so its facts can be judged against another.
    let report = sandbox.run(&["check", "pytorch-2.11-cu130", "--from", "machine.json"]);
    check_text("[cuda]", &report.exits(1).stdout).exits(0);
}
