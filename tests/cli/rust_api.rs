//! Tests of the Rust API against the command, mock drivers and files.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use gpugate::{Format, Need, Outcome, Pick, Prober, Profile, Snapshot, evaluate, pick, render};

use crate::support::*;

fn builtin(name: &str) -> Profile {
    Profile::builtin(name).unwrap()
}

/// Reads the first machine of a fixture.
fn machine(path: &str) -> Snapshot {
    Snapshot::from_report(path, std::fs::read(fixture(path)).unwrap()).unwrap().remove(0)
}

/// Makes a prober whose worker is a shell script. `install` writes it, since a file that this process has open
/// cannot be run.
fn prober_through_script(sandbox: &Sandbox, script: &str) -> Prober {
    sandbox.write("text", format!("#!/bin/sh\n{script}\n")).shell("install text worker").exits(0);
    Prober::binary(sandbox.path("worker"))
}

/// Makes a prober whose worker is the real binary, with the sandbox's drivers and these variables.
fn prober(sandbox: &Sandbox, variables: &str) -> Prober {
    let libraries = sandbox.path("lib");
    prober_through_script(
        sandbox,
        &format!("LD_LIBRARY_PATH={} {variables} exec {BINARY} \"$@\"", libraries.display()),
    )
}

#[test]
fn the_example_launcher_picks_and_survives_a_driver() {
    let build = ["build", "--quiet", "--offline", "--example", "launcher"];
    assert!(Command::new(env!("CARGO")).current_dir(project("")).args(build).status().unwrap().success());
    let launcher = Path::new(BINARY).with_file_name("examples/launcher");
    let launch = |sandbox: Sandbox| Run::of(sandbox.command(&launcher).args(["cuda-13", "cuda-12"]), b"");
    let with = |settings| Sandbox::new().with_cuda().env("MOCK_CUDA", settings);

    launch(with("")).exits(0).says("Picked: cuda-13\nFound: NVIDIA H100").says("SUCCESS: ");
    launch(with("version=12040,load=noise")).exits(0).says("Picked: cuda-12").never_says("driver noise");
    launch(Sandbox::new()).exits(1).says("Nothing runs, not even: cuda-12").says("What to do: ");
    for fault in ["load=segfault", "query=abort", "load=exit"] {
        launch(with(fault)).exits(3).says("Undecided: cuda-13").says("UNKNOWN: ");
    }
}

#[test]
fn a_binary_probes_what_the_profiles_name_or_everything() {
    let (sandbox, profiles) = (Sandbox::new().with_cuda().with_opencl(""), [builtin("cuda-12")]);
    let outcome = |prober: Prober| evaluate(&profiles[0], &prober.probe(&profiles).unwrap()).outcome;
    assert_eq!(outcome(prober(&sandbox, "").timeout(Duration::MAX)), Outcome::Pass);
    assert_eq!(outcome(prober(&sandbox, "MOCK_GPUS=cc=35")), Outcome::Fail);
    assert_eq!(outcome(prober(&sandbox, "MOCK_GPUS=kernel=wrong")), Outcome::Pass);
    assert_eq!(outcome(prober(&sandbox, "MOCK_GPUS=kernel=wrong").verify(true)), Outcome::Fail);
    let hanging = prober(&sandbox, "MOCK_CUDA=load=hang").timeout(Duration::from_secs(3));
    assert_eq!(outcome(hanging), Outcome::Unknown);

    let (prober, other) = (prober(&sandbox, ""), builtin("opencl-gpu"));
    assert_eq!(evaluate(&other, &prober.probe(&profiles).unwrap()).outcome, Outcome::Unknown);
    assert_eq!(evaluate(&other, &prober.snapshot().unwrap()).outcome, Outcome::Pass);
}

#[test]
fn a_probe_leaves_no_zombie() {
    let sandbox = Sandbox::new().with_cuda().logging();
    prober(&sandbox, &format!("MOCK_LOG={}", sandbox.path("mock.log").display())).snapshot().unwrap();
    let ids = sandbox.logged();
    assert!(!ids.is_empty() && ids.iter().all(|(_, id)| !Path::new(&format!("/proc/{id}")).exists()));
}

#[test]
fn a_program_that_is_not_this_gpugate_is_an_error_and_no_verdict() {
    let sandbox = Sandbox::new();
    for (script, reason) in [
        ("exit 0", "it exited early with status 0; it has to be gpugate "),
        ("kill -SEGV $$", "it died of SIGSEGV"),
        ("echo gpugate-done gpugate 99.0.0 >&0", "it is gpugate 99.0.0, and this library is gpugate "),
    ] {
        let error =
            prober_through_script(&sandbox, script).probe(&[builtin("cuda")]).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn each_format_is_the_commands() {
    let formats = [
        (Format::Text, "text"),
        (Format::Brief, "brief"),
        (Format::Json, "json"),
        (Format::Markdown, "markdown"),
    ];
    for path in ["reports/smi-table.txt", "reports/smi-mismatch.txt", "snapshots/h200.json"] {
        for (format, name) in formats {
            let run = Sandbox::new().run(&["check", "cuda-13", "--from", &fixture(path), "--format", name]);
            assert_eq!(render(&builtin("cuda-13"), &machine(path), format), run.stdout);
        }
    }
}

#[test]
fn a_report_is_read_as_saved_and_no_machine_of_it_is_dropped() {
    let text = std::fs::read_to_string(fixture("reports/smi-table.txt")).unwrap();
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let saved: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Snapshot::from_report("smi-table.txt", saved).unwrap(), [machine("reports/smi-table.txt")]);

    let snapshot = r#"{"schema": 1, "backends": {}}"#;
    let both = Snapshot::from_report("n.json", format!("{snapshot}\n{snapshot}\n")).unwrap();
    assert_eq!(both.iter().map(Snapshot::machine).collect::<Vec<_>>(), [Some("n"), Some("n#2")]);
    for (content, reason) in [
        (String::new(), "holds no snapshot and no report"),
        (format!("{snapshot}\n{}", &snapshot[..20]), "cannot read document 2 of n.json"),
        ("x".repeat(17 << 20), "limit of 16 MiB"),
    ] {
        let error = Snapshot::from_report("n.json", content).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn pick_stops_at_an_undecided_profile_and_passes_over_a_programs_error() {
    let table = std::fs::read_to_string(fixture("reports/h100/smi.txt")).unwrap();
    let error = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n";
    let snapshot = Snapshot::from_report("bug", table + error).unwrap().remove(0);
    let never = Profile::from_need("never", Need::rule("cuda.device.memory > 1 TiB")).unwrap();
    let profiles = [never, builtin("vulkan"), builtin("cuda-12")];
    assert!(!evaluate(&profiles[2], &snapshot).passed());
    assert!(matches!(pick(&profiles, &snapshot), Pick::Undecided(profile) if profile.name() == "vulkan"));
    assert!(matches!(pick(&profiles[2..], &snapshot), Pick::Passes(_)));
    assert!(matches!(pick(&profiles[..1], &snapshot), Pick::AllFail));
    assert!(matches!(pick(&[], &snapshot), Pick::AllFail));
}

#[test]
fn each_need_tightens_a_profile_as_its_flag_does() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int main() {}").write("gone.c", "");
    let link = "cc main.c -o whole && cc -shared gone.c -o libgone.so && \
                cc main.c -Wl,--no-as-needed -L. -lgone -o broken";
    sandbox.shell(&format!("{link} && rm libgone.so")).exits(0);
    let h200 = machine("snapshots/h200.json");
    let outcome = |need| evaluate(&builtin("cuda").with(need).unwrap(), &h200).outcome;
    for (met, unmet) in [
        (Need::rule("cuda.device.memory >= 100 GiB"), Need::rule("cuda.device.memory >= 200 GiB")),
        (Need::binary(fixture("binaries/sass90")), Need::binary(fixture("binaries/sass80"))),
        (Need::program(sandbox.path("whole")), Need::program(sandbox.path("broken"))),
    ] {
        assert_eq!((outcome(met), outcome(unmet)), (Outcome::Pass, Outcome::Fail));
    }
    let empty = sandbox.path("gone.c");
    for unusable in
        [Need::rule(""), Need::binary(&empty), Need::python(&empty, &[]), Need::program("/nowhere")]
    {
        assert!(Profile::from_need("app", unusable.clone()).is_err(), "{unusable:?}");
    }
}

#[test]
#[ignore = "needs Python"]
fn an_environment_is_a_need() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let causes = |packages| {
        let profile = Profile::from_need("app", Need::python(venv.path("env"), packages)).unwrap();
        let verdict = evaluate(&profile, &machine("snapshots/workstation.json"));
        verdict.causes.iter().map(|cause| cause.code).collect::<Vec<_>>()
    };
    assert!(!causes(&["torch"]).contains(&"package-missing"));
    assert!(causes(&["cupy"]).contains(&"package-missing"));
}
