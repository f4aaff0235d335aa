//! Tests of which AMD code runs where: `[hip.build]` and `--binary`.

use serde_json::{Value, json};

use crate::common::pasted::judge_text;
use crate::support::*;

fn check_fixture(name: &str, machine: &Value, flags: &[&str]) -> Run {
    check_binary(&Sandbox::new(), &fixture(&format!("amd-binaries/{name}")), machine, flags)
}

#[test]
fn code_runs_on_its_own_target_and_in_its_own_modes() {
    for (name, target, outcome, text) in [
        ("two-bundles.so", "gfx1100", "pass", ""),
        ("two-bundles.so", "gfx1030", "unknown", "1 of its 2 modules, with kernels such as again"),
        ("two-bundles.so", "gfx1101", "no-kernel-image", "no code for gfx1101, only gfx1030 gfx1100"),
        ("four-targets.so", "gfx1030", "pass", ""),
        ("four-targets.so", "gfx1031", "no-kernel-image", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("four-targets.so", "gfx906", "pass", ""),
        ("xnack-sramecc.so", "gfx90a", "pass", ""),
        ("xnack-sramecc.so", "gfx942:sramecc+:xnack-", "pass", ""),
        ("xnack-sramecc.so", "gfx942:sramecc+:xnack+", "xnack-mismatch", "HSA_XNACK=0"),
        ("xnack-sramecc.so", "gfx942:sramecc-:xnack-", "no-kernel-image", "gfx942:sramecc-:xnack-"),
        ("xnack-sramecc.so", "gfx942:xnack-", "unknown", "mode"),
        ("gfx90a-xnack-on.hsaco", "gfx90a:sramecc+:xnack-", "xnack-mismatch", "HSA_XNACK=1"),
        ("gfx90a-xnack-on.hsaco", "gfx90a:xnack+", "pass", ""),
        ("generic.so", "gfx1036", "pass", ""),
        ("generic.so", "gfx950:xnack+", "pass", ""),
        ("generic.so", "gfx90a:xnack+", "no-kernel-image", ""),
        ("generic.so", "gfx1010", "no-kernel-image", ""),
        ("generic.so", "gfx1170", "unknown", "whether gfx11-generic loads on gfx1170"),
        ("generic.so", "gfx1310", "no-kernel-image", ""),
        ("spirv.o", "gfx1310", "pass", "runs through SPIR-V"),
        ("rdc-sections.o", "gfx1100", "pass", ""),
        ("rdc-images.o", "gfx1030", "no-kernel-image", ""),
    ] {
        assert_outcome(|flags| check_fixture(name, &amd_machine("7.1", target), flags), outcome, text);
    }
}

#[test]
fn the_runtime_has_to_read_the_format() {
    const TOO_NEW: &str = "code-object-too-new";
    for (name, runtime, target, outcome, text) in [
        ("bundle-v4.hipfb", "", "gfx803", "pass", ""),
        ("gfx1030.fatbin.zst", "5.2", "gfx1030", "pass", ""),
        ("four-targets.so", "6.2.41134", "gfx1100", TOO_NEW, "-mcode-object-version=5"),
        ("four-targets.so", "6.3.42134", "gfx1100", "pass", ""),
        ("four-targets.so", "", "gfx1100", "unknown", "HIP 6.3 or later is known"),
        ("four-targets.so", "", "gfx1101", "no-kernel-image", ""),
        ("generic.so", "6.3", "gfx1100", TOO_NEW, "generic targets"),
        ("generic.so", "6.4", "gfx1100", "pass", ""),
        ("spirv.o", "6.3", "gfx1100", TOO_NEW, "SPIR-V"),
        ("compressed-v2.so", "6.1", "gfx1030", TOO_NEW, "--offload-compress"),
        ("compressed-v2.so", "6.2", "gfx1030", "pass", ""),
        ("compressed-v3.so", "6.3", "gfx1101", TOO_NEW, "COMPRESSED_BUNDLE_FORMAT_VERSION=2"),
        ("compressed-v3.so", "6.4", "gfx1101", "unknown", "Use ROCm 7.0 or later"),
        ("compressed-v3.so", "10.0", "gfx1101", "pass", ""),
        ("rdc-sections.o", "6.2", "gfx1100", "unknown", "bitcode"),
    ] {
        assert_outcome(|flags| check_fixture(name, &amd_machine(runtime, target), flags), outcome, text);
    }
}

#[test]
fn a_profile_lists_targets() {
    for (build, runtime, target, outcome, text) in [
        ("targets = 'gfx1030;gfx90a:xnack-'", "", "gfx1030", "pass", ""),
        ("targets = ['gfx1030']", "6.4", "gfx1031", "no-kernel-image", "AMD does not support it"),
        ("targets = ['gfx10-3-generic']", "6.4", "gfx1031", "pass", ""),
        ("targets = ['gfx1030']\ntoolkit = '6.4'", "6.2", "gfx1030", "code-object-too-new", "version 6"),
        ("targets = ['gfx1030']\ntoolkit = '7.0'", "6.4", "gfx1030", "hip-version-mismatch", "ROCm 7"),
        ("targets = ['gfx1030']\ntoolkit = '6.2'", "7.0", "gfx1030", "unknown", "older runtime"),
        ("targets = ['gfx1101']", "7.2", "gfx1102>gfx1101", "unknown", "may fault"),
        ("targets = ['gfx1030']", "6.4", "gfx1031>gfx1030", "pass", "AMD does not support it"),
        ("targets = ['gfx1030']\ntoolkit = '10.0'", "7.16", "gfx1030", "pass", ""),
        ("targets = ['gfx1031']", "6.4", "gfx1031>gfx1030", "gfx-override", "Run `unset HSA_OVERRIDE"),
        ("targets = ['gfx1030', 'gfx90a']", "6.4", "gfx90a>gfx1030", "gfx-override", "cannot run that code"),
        ("targets = ['gfx90a']", "6.4", "gfx908>gfx90a", "gfx-override", "cannot run that code"),
        ("targets = ['gfx1030']", "6.4", "gfx1010>gfx1030", "gfx-override", "cannot run that code"),
        ("targets = ['gfx1100']", "6.4", "gfx1150>gfx1100", "unknown", "may fault"),
        ("targets = ['gfx11-generic']", "6.4", "gfx1102>gfx1100", "pass", ""),
    ] {
        let (profile, machine) = (format!("[hip.build]\n{build}"), amd_machine(runtime, target));
        assert_outcome(|flags| Sandbox::new().judge(&profile, &machine, flags), outcome, text);
    }
    for (build, text) in [
        ("targets = ['sm_80']", "not a HIP target"),
        ("targets = ['native']", "depends on where it was built"),
        ("targets = ['gfx1100:xnack-']", "gfx1100 has no xnack mode"),
        ("targets = ['gfx1100']\ntoolkit = '6'", "not a ROCm release"),
    ] {
        judge(&format!("[hip.build]\n{build}"), &amd_machine("6.4", "gfx1100")).exits(2).complains(text);
    }
}

#[test]
fn an_override_is_suggested_only_where_it_is_known_to_work() {
    let on_windows = with(amd_machine("7.1", "gfx1031"), json!({"host": {"os": "windows"}}));
    for (name, machine) in [
        ("four-targets.so", amd_machine("7.1", "gfx1150")),
        ("four-targets.so", on_windows),
        ("four-targets.so", amd_machine("6.2", "gfx1031")),
        ("one-gfx1100.o", amd_machine("7.1", "gfx1031")),
        // The variable would act on the other GPU too.
        ("four-targets.so", amd_machine("7.2", "gfx1036 gfx1100")),
        ("four-targets.so", amd_machine("7.2", "gfx1036 gfx1101")),
    ] {
        check_fixture(name, &machine, &[]).exits(1).never_says("HSA_OVERRIDE");
    }
    check_fixture("four-targets.so", &amd_machine("7.2", "gfx1036 gfx1031"), &[]).exits(1).says("=10.3.0");
}

#[test]
fn another_visible_gpu_without_code_harms_by_its_place_and_the_runtime() {
    for (runtime, targets, code) in [
        ("5.7", "gfx1036 gfx1100", 1),
        ("5.7", "gfx1100 gfx1036", 1),
        ("6.1", "gfx1036 gfx1100", 1),
        ("6.4", "gfx1036 gfx1100", 3),
        ("7.2", "gfx1036 gfx1100", 1),
        ("6.4", "gfx1100 gfx1036", 0),
        ("7.2", "gfx1100 gfx1036", 0),
        ("", "gfx1100 gfx1036", 3),
    ] {
        let run = judge("[hip.build]\ntargets = ['gfx1100']", &amd_machine(runtime, targets));
        run.exits(code).says("another visible GPU (gfx1036)");
    }
    // rocm-smi does not list GPUs in HIP's order.
    let listing = "GPU[0]\t\t: GFX Version: \t\tgfx1100\nGPU[1]\t\t: GFX Version: \t\tgfx1036\n";
    judge_text("[hip.build]\ntargets = ['gfx1100']\ntoolkit = '6.0'\n[hip]\nbundled_runtime = true", listing)
        .exits(3)
        .says("another visible GPU");
    let mixed = amd_machine("7.2", "gfx1036 gfx1100");
    check_fixture("four-targets.so", &mixed, &["--format", "json"]).exits(1).says("unsupported-gpu-visible");
    check_fixture("generic.so", &mixed, &["--strict"]).exits(0);
    // A program loads such a file for one GPU.
    check_fixture("gfx1030.fatbin.zst", &amd_machine("7.1", "gfx1036 gfx1030"), &["--strict"]).exits(0);
}

#[test]
fn optional_names_kernels_in_compressed_bundles() {
    let path = fixture("amd-binaries/two-bundles.so");
    for (optional, code) in [("again", 0), ("twice", 3), ("other", 3)] {
        let profile = format!("[hip.build]\nfiles = '{path}'\noptional = '{optional}'");
        judge(&profile, &amd_machine("7.1", "gfx1030")).exits(code);
    }
}

#[test]
fn a_folder_is_judged_with_its_bundled_runtime_and_rocblas() {
    let sandbox = Sandbox::new();
    link_hip(&sandbox, "rt/libamdhip64.so.7", &[], &[], "");
    link_hip(&sandbox, "app/libk.so", &bundle("gfx1030 gfx1031 gfx1100"), &[], "rt/libamdhip64.so.7");
    let on = |runtime, target| {
        let (sandbox, machine) = (&sandbox, amd_machine(runtime, target));
        move |flags: &[&str]| check_binary(sandbox, "app", &machine, flags)
    };
    assert_outcome(on("7.0", "gfx1100"), "pass", "");
    assert_outcome(on("6.4", "gfx1100"), "hip-version-mismatch", "built for HIP 7");
    sandbox.write("app/__init__.py", "");
    assert_outcome(on("6.4", "gfx1100"), "unknown", "--python");
    sandbox.shell("cp rt/* app").exits(0);
    assert_outcome(on("6.4", "gfx1100"), "pass", "");

    sandbox.write("app/hipblaslt/library/TensileLibrary_lazy_gfx1031.dat", "");
    sandbox.write("app/hipblaslt/library/Kernels.so-000-gfx1200.hsaco", bundle("gfx1200"));
    assert_outcome(on("6.4", "gfx1100"), "pass", "");
    sandbox.write("app/rocblas/library/TensileLibrary_lazy_gfx1030.dat", "");
    sandbox.write("app/rocblas/library/TensileLibrary_gfx1100.dat", "");
    assert_outcome(on("6.4", "gfx1100"), "pass", "");
    assert_outcome(on("6.4", "gfx1031"), "rocblas-target-missing", "HSA_OVERRIDE_GFX_VERSION=10.3.0");
    // What AMD's libraries have code for says nothing of the program.
    sandbox.write("app/rocblas/library/Kernels.so-000-gfx1200.hsaco", bundle("gfx1200"));
    assert_outcome(on("6.4", "gfx1200"), "no-kernel-image", "it needs libk.so");
    sandbox.run(&["inspect", "app"]).says("rocBLAS: gfx1030 gfx1100");
}

#[test]
fn a_series_of_files_has_to_have_one_for_the_gpu() {
    let sandbox = Sandbox::new();
    link_hip(&sandbox, "app/libdenoise.so", &bundle("gfx1030 gfx1031 gfx1100 gfx1200"), &[], "");
    sandbox.write("app/k_gfx1030.fatbin", bundle("gfx1030")).write("app/k_gfx1100.fatbin", bundle("gfx1100"));
    sandbox.write("app/k_gfx90a-xnack+.fatbin", amd_binary("gfx90a-xnack-on.hsaco"));
    check_binary(&sandbox, "app", &amd_machine("7.1", "gfx1100"), &["--strict"]).exits(0);
    check_binary(&sandbox, "app", &amd_machine("7.1", "gfx1031"), &[]).exits(3).says("k_gfx1030.fatbin");
}

#[test]
fn init_lists_targets_only_where_they_say_all() {
    let init = |name| Sandbox::new().run(&["init", "--binary", &fixture(&format!("amd-binaries/{name}"))]);
    init("two-bundles.so").exits(0).says("files = ");
    init("four-targets.so").exits(0).says("files = ");
    let sandbox = Sandbox::new();
    link_hip(&sandbox, "libamdhip64.so.6", &[], &[], "");
    link_hip(&sandbox, "libk.so", &bundle("gfx1030 gfx1100"), &[], "libamdhip64.so.6");
    let made = sandbox.run(&["init", "--binary", "libk.so"]);
    made.exits(0).says(r#"targets = ["gfx1030", "gfx1100"]"#).says(r#"toolkit = "6.0""#);
    judge(&made.stdout, &amd_machine("6.1", "gfx1100")).exits(0);
}

/// Makes a machine whose probe loaded the runtime at `path`.
fn with_runtime_at(path: &str, runtime: &str, target: &str) -> Value {
    let mut machine = amd_machine(runtime, target);
    machine["backends"]["hip"]["evidence"] = json!({"library": {"path": path}});
    machine
}

#[test]
fn only_a_distributions_patched_runtime_loads_a_related_chips_code() {
    const DEBIAN: &str = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5.7.31921";
    const NIX: &str = "/nix/store/0a1b-clr-7.1.1/lib/libamdhip64.so.7.1.52802";
    let profile = "[hip.build]\ntargets = ['gfx900', 'gfx1010', 'gfx1030', 'gfx1100']";
    for (path, runtime, target, code) in [
        (DEBIAN, "5.7", "gfx1031", 0),
        (DEBIAN, "5.7", "gfx1036 gfx1100", 0),
        (DEBIAN, "5.7", "gfx1012", 0),
        (DEBIAN, "5.7", "gfx906", 0),
        (DEBIAN, "5.7", "gfx1101", 1),
        (DEBIAN, "5.7", "gfx908", 1),
        (NIX, "7.1", "gfx90c", 0),
        (NIX, "7.1", "gfx906", 1),
        ("/usr/lib/x86_64-linux-gnu/libamdhip64.so.5.2.21153", "5.2", "gfx1031", 1),
        ("/usr/lib/x86_64-linux-gnu/libamdhip64.so.6.4.43484", "6.4", "gfx1031", 1),
        ("/opt/rocm-5.7.1/lib/libamdhip64.so.5.7.50701", "5.7", "gfx1031", 1),
    ] {
        judge(profile, &with_runtime_at(path, runtime, target)).exits(code);
    }
    let debian = with_runtime_at(DEBIAN, "5.7", "gfx1031");
    judge("[hip.build]\ntargets = ['gfx1012']", &with_runtime_at(DEBIAN, "5.7", "gfx1010")).exits(1);
    judge(&format!("[hip]\nbundled_runtime = true\n{profile}"), &debian).exits(1);
    judge("extends = ['pytorch-2.7-rocm6.3']", &debian).exits(1);

    // Where the report does not show the library, only the system's name hints at it.
    let on = |machine, system| with(machine, json!({"host": {"os_name": system}}));
    judge(profile, &on(amd_machine("5.7", "gfx1031"), "Ubuntu 24.04.1 LTS")).exits(3).says("related chip");
    judge(profile, &on(amd_machine("6.4", "gfx1031"), "Ubuntu 24.04.1 LTS")).exits(1);
    judge(profile, &on(amd_machine("5.7", "gfx1031"), "Ubuntu 22.04.5 LTS")).exits(1);
    let amds = with_runtime_at("/opt/rocm/lib/libamdhip64.so.5", "5.7", "gfx1031");
    judge(profile, &on(amds, "Debian GNU/Linux 13 (trixie)")).exits(1);

    let sandbox = Sandbox::new();
    sandbox.write("nix.json", with_runtime_at(NIX, "7.1", "gfx1031").to_string()).write("p.toml", profile);
    let anonymous = sandbox.run(&["snapshot", "--anonymize", "--from", "nix.json"]);
    sandbox.write("anonymous.json", &anonymous.exits(0).stdout);
    sandbox.run(&["check", "p.toml", "--from", "anonymous.json"]).exits(0);

    link_hip(&sandbox, "app/libk.so", &bundle("gfx1030"), &[], "");
    check_binary(&sandbox, "app", &debian, &[]).exits(0);
    sandbox.write("app/rocblas/library/TensileLibrary_lazy_gfx1030.dat", "");
    check_binary(&sandbox, "app", &debian, &[]).exits(3).says("patched build");
    link_hip(&sandbox, "app/libamdhip64.so.5", &[], &[], "");
    check_binary(&sandbox, "app", &debian, &[]).exits(1);
}

#[test]
fn a_target_that_names_no_processor_reaches_no_command() {
    let (sandbox, machine) = (Sandbox::new(), amd_machine("7.2", "gfx1100;$(id)"));
    sandbox.judge("[hip.build]\ntargets = ['gfx1030']", &machine, &[]).exits(3).never_says("--offload-arch");
    sandbox.write("machine.json", machine.to_string());
    assert_eq!(sandbox.run(&["arch", "--for", "hipcc", "--from", "machine.json"]).exits(3).stdout, "");
}
