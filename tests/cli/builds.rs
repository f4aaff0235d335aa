//! Tests of which CUDA code runs where: `--binary`, the files of `[cuda.build]`, and `arch`.

use serde_json::{Value, json};

use crate::support::*;

/// Checks a file of `fixtures/binaries/` on one GPU. With `--strict`, a pass has no warning.
fn check_fixture(name: &str, capability: &str, cuda: &str) -> Run {
    let path = fixture(&format!("binaries/{name}"));
    check_binary(&Sandbox::new(), &path, &gpu_with_driver(capability, cuda), &["--strict"])
}

#[test]
fn every_launch_on_a_real_h100_is_predicted_without_a_warning() {
    let launches = String::from_utf8(cuda_binary("launch.tsv")).unwrap();
    let launches: Vec<_> = launches.lines().skip(1).map(|line| line.split_once('\t').unwrap()).collect();
    assert_eq!(launches.len(), 10);
    for (name, result) in launches {
        check_fixture(name, "9.0", "13.0").exits(i32::from(result != "cudaSuccess"));
    }
}

#[test]
fn other_kinds_of_build_are_judged() {
    for (name, capability, cuda, code, text) in [
        ("sass90", "9.0", "12.4", 1, "CUDA 13.0 needs driver 580 or later"),
        ("sass90a", "10.0", "13.0", 1, "A newer driver would not help"),
        ("sass100f", "10.3", "13.0", 0, "SUCCESS"),
        ("sass80", "8.7", "13.0", 1, "not supported on Tegra"),
        ("k80-90.fatbin", "8.9", "13.0", 0, "SUCCESS"),
        ("k80.ptx", "12.0", "13.0", 0, "the first start will compile"),
        ("k80.ptx", "12.0", "12.9", 1, "580"),
        ("k90a.cubin", "9.0", "13.0", 0, "SUCCESS"),
        ("cuda12.4-k90a.cubin", "9.0", "12.0", 0, "SUCCESS"),
        ("cuda12.4-lz4-sass80-ptx80", "8.0", "12.2", 0, "SUCCESS"),
        ("cuda12.4-lz4-sass80-ptx80", "9.0", "12.2", 1, "PTX (ISA 8.4) needs driver 550.54.14"),
        ("cuda12.4-lz4-sass80-ptx80", "9.0", "12.4", 0, "the first start will compile"),
        ("rdc-sass80-ptx80", "9.0", "13.0", 0, "the first start will compile"),
        ("rdc-sass80-ptx80", "7.5", "13.0", 1, "no code for compute capability 7.5"),
        ("concat-sass80-90-120a.fatbin", "9.0", "13.4", 0, "SUCCESS"),
        ("concat-sass80-90-120a.fatbin", "9.0", "13.2", 3, "needs driver 615"),
        ("concat-sass80-90-120a.fatbin", "9.0", "13.0", 1, "without `--concat`"),
        ("concat-sass80-90-120a.fatbin", "12.0", "13.0", 0, "SUCCESS"),
        ("concat-sass80-90-120a.fatbin", "10.0", "13.5", 1, "only sm_80 sm_90 sm_120a"),
        ("concat-sass80-90-ptx80-90.fatbin", "10.0", "13.5", 0, "through PTX (compute_90)"),
        ("concat-sass80-90-ptx80-90.fatbin", "10.0", "13.4", 1, "PTX (ISA 9.5)"),
        ("lto80.o", "9.0", "13.0", 3, "Check the linked program"),
    ] {
        check_fixture(name, capability, cuda).exits(code).says(text);
    }
}

#[test]
fn each_binary_has_to_run() {
    let (sandbox, h100) = (Sandbox::new(), gpu_with_driver("9.0", "13.0"));
    sandbox.write("app/a", cuda_binary("sass80")).write("app/lib/b", cuda_binary("sass90"));
    check_binary(&sandbox, "app/lib/b", &h100, &["--binary", "app/a"]).exits(1).says("app/a cannot run");
    check_binary(&sandbox, "app/a", &h100, &["--waive", "cuda.build"]).exits(0).says("WARNING");
}

#[test]
fn a_live_check_does_not_load_nvml() {
    let sandbox = Sandbox::new().with_cuda().logging();
    sandbox.run(&["check", "--binary", &fixture("binaries/sass90")]).exits(0);
    let events = sandbox.read("mock.log");
    assert!(events.contains("cuda") && !events.contains("nvml"), "{events}");
}

#[test]
fn files_are_relative_to_the_profile_and_builds_survive_show() {
    let sandbox = Sandbox::new();
    let conditional =
        "[[cuda.rule]]\nwhen = { host.os = 'windows' }\nbuild = { targets = ['sm_75'], toolkit = '12.0' }";
    sandbox
        .write("app/lib/k", cuda_binary("sass80-ptx80"))
        .write("app/base.toml", "cuda.build.files = ['lib/k']")
        .write(
            "app/p.toml",
            format!("extends = 'base.toml'\n{}{conditional}", cuda_build("['7.5', '9.0a']", "12.8")),
        );
    let shown = sandbox.run(&["profiles", "show", "app/p.toml"]).exits(0).stdout.clone();
    sandbox.write("elsewhere/shown.toml", shown);
    for (capability, host, code) in [
        ("9.0", json!({"os": "linux"}), 0),
        ("7.5", json!({"os": "linux"}), 1),
        ("12.0", json!({"os": "linux"}), 1),
        ("9.0", json!({"os": "windows"}), 1),
        ("9.0", json!({}), 3),
    ] {
        sandbox.write("m.json", with(gpu_with_driver(capability, "13.0"), json!({"host": host})).to_string());
        for profile in ["app/p.toml", "elsewhere/shown.toml"] {
            sandbox.run(&["check", profile, "--from", "m.json"]).exits(code);
        }
    }
}

#[test]
fn mistakes_in_a_build_are_located() {
    for (entry, complaint) in [
        ("targets = ['sm_80', 'sm_9']", "`sm_9` is not a CUDA target"),
        ("targets = [8.6]", "write `\"8.6\"`"),
        ("targets = 'native'", "depends on where it was built"),
        ("targets = []", "an empty list"),
        ("targets = ''", "is not a CUDA target"),
        ("toolkit = '12'", "not a CUDA release"),
        ("target = ['sm_80']", "did you mean `targets`?"),
        ("files = ['missing.so']", "cannot read missing.so"),
        ("files = ['profile.toml']", "holds no CUDA code"),
        ("optional = '*a*'\ntargets = 80", "`optional` names parts of `files`"),
        ("optional = ['']\nfiles = 'a'", "the name of a file or kernel"),
        ("files = ['a']\ntoolkit = '12.8'", "takes the place of"),
    ] {
        let run = judge(&format!("[cuda.build]\n{entry}"), &cuda_machine(&[]));
        run.exits(2).complains(complaint).complains("profile.toml:2:");
    }
    judge("[cuda.build]\ntoolkit = '12.8'", &cuda_machine(&[])).exits(2).complains("names no code");
    judge("[opencl.build]\ntargets = 80", &cuda_machine(&[])).exits(2).complains("unknown key `build`");
}

#[test]
fn arch_prints_only_the_value() {
    let sandbox = Sandbox::new().with_gpus("cc=90;cc=75;cc=90");
    for (arguments, value) in [
        ("", "75 90"),
        ("--device 0", "90"),
        ("--for cmake", "75;90"),
        ("--for torch", "7.5;9.0"),
        ("--for nvcc", "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=sm_90"),
        ("--for kokkos --device 2", "-DKokkos_ARCH_HOPPER90=ON"),
    ] {
        assert_eq!(sandbox.shell(&format!("gpugate arch {arguments}")).exits(0).stdout, format!("{value}\n"));
    }
    sandbox.run(&["arch", "--for", "kokkos"]).exits(2).complains("--device");
    sandbox.run(&["arch", "--device", "3"]).exits(2).complains("3 CUDA devices");
}

#[test]
fn arch_reads_snapshots_and_never_guesses() {
    let kokkos = |machine: Value| {
        Sandbox::new()
            .run_with_input(&["arch", "--for", "kokkos", "--from", "-"], machine.to_string().as_bytes())
    };
    kokkos(gpu_with_driver("3.0", "10.2")).exits(0).says("-DKokkos_ARCH_KEPLER30=ON");
    kokkos(gpu_with_driver("10.7", "13.4")).exits(0).says("-DKokkos_ARCH_RUBIN107=ON");
    kokkos(gpu_with_driver("6.2", "10.2")).exits(1).complains("Compute capability 62 is not supported");
    kokkos(cuda_machine(&[])).exits(1).complains("no CUDA device");
    kokkos(cuda_machine(&[gpu("H100", "9.0", 80), json!({})])).exits(3).complains("device 1 is unknown");
    Sandbox::new().run(&["arch"]).exits(1).complains("no CUDA driver");
    let run = Sandbox::new().with_cuda().env("MOCK_CUDA", "init=803").run(&["arch"]);
    assert_eq!(run.exits(1).complains("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH").stdout, "");
}
