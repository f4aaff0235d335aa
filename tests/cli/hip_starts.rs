//! Tests of `--program` and `--python` for ROCm, whose runtime is a library that programs and wheels may bring.

use serde_json::{Value, json};

use crate::support::hosts::add_amd_gpus;
use crate::support::*;

/// The linker's options for a file that finds libraries beside itself and in `lib`.
const RPATH_BESIDE: &str = "-Wl,--disable-new-dtags,-rpath,'$ORIGIN:$ORIGIN/lib'";

/// Makes a machine with these vendors' GPUs on its bus, and no runtime or driver.
fn bare(vendors: &[&str]) -> Value {
    let gpus: Vec<_> =
        vendors.iter().map(|vendor| json!({"address": "0000:01:00.0", "vendor": vendor})).collect();
    let absent = json!({"status": "absent"});
    json!({"schema": 1, "host": {"os": "linux"}, "backends": {"hip": absent, "cuda": absent}, "evidence": {"pci_gpus": gpus}})
}

/// Gives a function that checks `app/main` for this machine, with any more flags.
fn program_on(sandbox: &Sandbox, machine: &Value) -> impl Fn(&[&str]) -> Run {
    sandbox.write("machine.json", machine.to_string());
    |flags| sandbox.run(&[&["check", "--program", "app/main", "--from", "machine.json"], flags].concat())
}

/// Builds `app/main` for HIP 7. The runtime lies in `sdk`, where the loader does not look.
fn with_program(sandbox: Sandbox, code: &[u8]) -> Sandbox {
    link_hip(&sandbox, "sdk/libamdhip64.so.7", &[], &[], "");
    link_hip(&sandbox, "app/main", code, &[], &format!("sdk/libamdhip64.so.7 {RPATH_BESIDE}"));
    sandbox.shell("rm -f lib/libamdhip64.so.7").exits(0);
    sandbox
}

#[test]
fn a_program_needs_the_major_version_that_it_links() {
    let sandbox = with_program(Sandbox::new(), &bundle("gfx1100"));
    for (runtime, target, outcome, text) in [
        ("7.1", "gfx1100", "pass", ""),
        ("7.1", "gfx1101", "no-kernel-image", "main cannot run"),
        ("6.4", "gfx1100", "hip-version-mismatch", "libamdhip64.so.7"),
        ("10.0", "gfx1100", "pass", ""),
        ("11.0", "gfx1100", "unknown", "that older one"),
        ("", "gfx1100", "unknown", "unknown version"),
    ] {
        assert_outcome(program_on(&sandbox, &amd_machine(runtime, target)), outcome, text);
    }
    program_on(&sandbox, &bare(&["amd"]))(&[]).exits(1).says("there is no HIP driver");
}

#[test]
fn a_live_program_misses_a_runtime_of_another_major_version() {
    let sandbox = with_program(Sandbox::new().with_hip(6, &[]), &bundle("gfx1100"));
    let check = || sandbox.run(&["check", "--program", "app/main", "--format", "json"]);
    check().exits(1).says("hip-version-mismatch").says("library-missing");
    link_hip(&sandbox, "app/main", &bundle("gfx1100"), &[], "lib/libamdhip64.so.6");
    check().exits(0);
}

#[test]
fn a_bundled_runtime_is_the_one_that_reads_its_code() {
    let sandbox = Sandbox::new();
    let version_6 = patched(bundle("gfx1100"), 1024 + 8, &[4]);
    link_hip(&sandbox, "app/libamdhip64.so.6", &[], &[], "");
    link_hip(&sandbox, "app/main", &version_6, &[], &format!("app/libamdhip64.so.6 {RPATH_BESIDE}"));
    assert_outcome(program_on(&sandbox, &amd_machine("7.1", "gfx1100")), "unknown", "some HIP 6");
    let rename =
        |to| sandbox.shell(&format!("cd app; cp libamdhip64.so.6 {to}; ln -sf {to} libamdhip64.so.6"));
    rename("libamdhip64.so.6.2.60204").exits(0);
    assert_outcome(program_on(&sandbox, &amd_machine("7.1", "gfx1100")), "code-object-too-new", "is HIP 6.2");
    rename("libamdhip64.so.6.4.60401").exits(0);
    assert_outcome(program_on(&sandbox, &amd_machine("5.7", "gfx1100")), "pass", "");

    program_on(&sandbox, &bare(&["amd"]))(&[]).exits(3).says("app in LD_LIBRARY_PATH");
    program_on(&sandbox, &bare(&["intel"]))(&[]).exits(1);
    sandbox.write("machine.json", bare(&["amd"]).to_string());
    sandbox.run(&["check", "--binary", "app", "--from", "machine.json"]).exits(3).says("brings its own");
}

#[test]
fn a_linked_rocblas_needs_the_catalog_for_the_target() {
    let sandbox = Sandbox::new();
    link_hip(&sandbox, "app/lib/librocblas.so.4", &[], &[], "");
    link_hip(&sandbox, "app/main", &[], &[], &format!("app/lib/librocblas.so.4 {RPATH_BESIDE}"));
    let machine = amd_machine("6.4", "gfx1103");
    assert_outcome(program_on(&sandbox, &machine), "unknown", "has none");
    sandbox.write("app/lib/rocblas/library/TensileLibrary_lazy_gfx1100.dat", "");
    assert_outcome(
        program_on(&sandbox, &machine),
        "rocblas-target-missing",
        "HSA_OVERRIDE_GFX_VERSION=11.0.0",
    );
    sandbox.write("app/lib/rocblas/library/gfx1103/TensileLibrary_lazy_gfx1103.dat", "");
    assert_outcome(program_on(&sandbox, &machine), "pass", "");
    let sandbox = sandbox.env("ROCBLAS_TENSILE_LIBPATH", "home");
    assert_outcome(program_on(&sandbox, &machine), "rocblas-target-missing", "ROCBLAS_TENSILE_LIBPATH names");
}

#[test]
fn under_wsl_a_bundled_hsa_runtime_has_to_know_of_it() {
    let (sandbox, linux) = (Sandbox::new(), amd_machine("6.4", "gfx1100"));
    let wsl = with(linux.clone(), json!({"host": {"os": "linux", "wsl": true}}));
    link_hip(&sandbox, "app/libhsa-runtime64.so", &[], b"/dev/kfd\0", "");
    link_hip(&sandbox, "app/main", &[], &[], &format!("app/libhsa-runtime64.so {RPATH_BESIDE}"));
    assert_outcome(program_on(&sandbox, &linux), "pass", "");
    assert_outcome(program_on(&sandbox, &wsl), "wsl-runtime", "app/libhsa-runtime64.so");
    link_hip(&sandbox, "app/libhsa-runtime64.so", &[], b"/dev/kfd\0librocdxg.so\0", "");
    assert_outcome(program_on(&sandbox, &wsl), "pass", "");
    link_hip(
        &sandbox,
        "app/libhsa-runtime64.so",
        &[],
        b"/dev/kfd\0librocdxg.so\0HSA_ENABLE_DXG_DETECTION\0",
        "",
    );
    assert_outcome(program_on(&sandbox, &linux), "pass", "");
    assert_outcome(program_on(&sandbox, &wsl), "unknown", "export HSA_ENABLE_DXG_DETECTION=1");
    let sandbox = sandbox.env("HSA_ENABLE_DXG_DETECTION", "1");
    assert_outcome(program_on(&sandbox, &wsl), "pass", "");
}

/// Makes an environment with the layout of PyTorch's ROCm wheels, whose runtime has no version in its name.
fn with_rocm_torch() -> Venv {
    let (venv, lib) = (Venv::new(Sandbox::new()), "site/torch/lib");
    venv.write("versions", "hip_4.2 { global: hipMalloc; }; hip_6.4 { global: hipNew; };");
    venv.library(&format!("{lib}/libamdhip64.so"), "int hipMalloc, hipNew;", "-Wl,--version-script,versions");
    venv.library(&format!("{lib}/librocblas.so"), "", "");
    link_hip(&venv, &format!("{lib}/librccl.so"), &bundle("gfx1200"), &[], "");
    let links = format!("{lib}/libamdhip64.so {lib}/librocblas.so {lib}/librccl.so {RPATH_BESIDE}");
    venv.write("whole.so", amd_binary("four-targets.so"));
    venv.shell("objcopy -O binary --only-section .hip_fatbin whole.so fatbin").exits(0);
    link_hip(
        &venv,
        &format!("{lib}/libtorch_hip.so"),
        &std::fs::read(venv.path("fatbin")).unwrap(),
        &[],
        &links,
    );
    venv.module("site/torch/_C.abi3.so", "", &format!("{lib}/libtorch_hip.so {RPATH_BESIDE}"));
    for target in ["gfx1030", "gfx1100", "gfx1101"] {
        venv.write(&format!("{lib}/rocblas/library/TensileLibrary_lazy_{target}.dat"), "");
    }
    venv.write(
        "site/torch/version.py",
        "__version__ = '2.9.0+rocm6.4'\ncuda = None\nhip = '6.4.43484-123eb5128'\n",
    );
    venv.write("site/torch/__init__.py", "from . import _C\n").record("torch-2.9.0", "torch", &[]);
    venv
}

#[test]
#[ignore = "needs Python"]
fn a_rocm_torch_is_judged_by_its_bundled_runtime_code_and_rocblas() {
    let venv = with_rocm_torch();
    assert!(venv.imports("torch"));
    for (target, outcome, text) in [
        ("gfx1100", "pass", "ROCm 6.4"),
        ("gfx1101", "no-kernel-image", "libtorch_hip.so"),
        ("gfx1201", "rocblas-target-missing", "no TensileLibrary for gfx1201"),
        ("gfx1100 gfx1036", "unsupported-gpu-visible", ""),
    ] {
        venv.on(&amd_machine("5.7", target));
        let code = i32::from(outcome != "pass");
        venv.check(&["--strict", "--format", "json"]).exits(code).says(outcome).says(text);
    }
    venv.on(&bare(&["amd"])).check(&[]).exits(3).says("torch/lib in LD_LIBRARY_PATH. Or add --verify.");
}

#[test]
#[ignore = "needs Python"]
fn verify_settles_a_wheel_on_a_machine_without_rocm() {
    let venv = with_rocm_torch();
    add_amd_gpus(&venv, "target=gfx1100");
    // It stands in for every object that the operation touches.
    let torch = "import sys\nclass Any:\n    __getattr__ = __matmul__ = lambda self, _: self\n    \
        __call__ = lambda self, *a, **k: self\n    __eq__ = lambda self, _: True\nsys.modules['torch'] = Any()\n";
    venv.write("site/torch/__init__.py", torch);
    venv.run(&["check", "--python", "env"]).exits(3).says("brings its own");
    venv.run(&["check", "--python", "env", "--verify"]).exits(0);
    venv.run(&["run", "--python", "env", "--verify", "--", "echo", "started"]).exits(0).says("started");
    venv.run(&["check", "--python", "env", "--verify", "--require", "hip.device.memory >= 1 GiB"]).exits(3);
    venv.write("site/torch/__init__.py", "raise RuntimeError('No HIP GPUs are available')");
    venv.run(&["check", "--python", "env", "--verify"]).exits(1).says("No HIP GPUs");
}

#[test]
#[ignore = "needs Python"]
fn a_build_for_the_other_vendor_is_named_as_such() {
    let rocm = with_rocm_torch();
    rocm.on(&bare(&["nvidia"])).fails("wrong-vendor", &[]).says("no AMD GPU").says("Install its CUDA build");
    let cuda = Venv::new(Sandbox::new()).with_torch();
    cuda.on(&bare(&["amd", "intel"])).fails("wrong-vendor", &[]).says("no NVIDIA GPU").says("its ROCm build");
    cuda.on(&bare(&["amd", "nvidia"])).check(&[]).exits(1).never_says("ROCm");
    cuda.on(&amd_machine("6.4", "gfx1100")).check(&[]).exits(3).says("shows no NVIDIA GPU, only AMD's");
    cuda.write("root/sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n");
    cuda.write("root/sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n");
    cuda.run(&["check", "--python", "env"]).exits(1).says("its ROCm build");
}

#[test]
#[ignore = "needs Python"]
fn bitsandbytes_picks_the_library_for_torchs_rocm() {
    let venv = with_rocm_torch();
    for (release, targets) in [("62", "gfx1100"), ("72", "gfx1030 gfx1100")] {
        link_hip(
            &venv,
            &format!("site/bitsandbytes/libbitsandbytes_rocm{release}.so"),
            &bundle(targets),
            &[],
            "",
        );
    }
    venv.write("site/bitsandbytes/__init__.py", "").write("site/bitsandbytes/cextension.py", "");
    venv.record("bitsandbytes-0.50.2", "bitsandbytes", &[]).on(&amd_machine("7.2", "gfx1100"));
    venv.fails("package-mismatch", &[]).says("no libbitsandbytes_rocm64.so");
    venv.write("site/bitsandbytes/cextension.py", "_find_cuda_libs BNB_ROCM_VERSION").check(&[]).exits(0);
    venv.on(&amd_machine("7.2", "gfx1030")).fails("no-kernel-image", &[]).says("bitsandbytes");
    venv.env("BNB_ROCM_VERSION", "72").check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn amds_torch_preloads_rocm_from_wheels() {
    let venv = with_rocm_torch();
    venv.on(&amd_machine("6.2", "gfx1100"));
    venv.write("site/torch/__init__.py", "from . import _rocm_init, _C\n");
    venv.write(
        "site/torch/_rocm_init.py",
        "rocm_sdk.initialize_process(\n  preload_shortnames=['amdhip64'])",
    );
    venv.shell("mkdir -p core/lib; mv site/torch/lib/libamdhip64.so core/lib").exits(0);
    venv.check(&[]).exits(1).says("rocm_sdk is not installed").says("rocm[libraries]");
    let table = r#"LibraryEntry("amdhip64", "core", "libamdhip64.so*", "amdhip64*.dll")"#;
    venv.write("site/rocm_sdk/__init__.py", "").write("site/rocm_sdk/_dist_info.py", table);
    venv.check(&[]).exits(1).says("_rocm_sdk_core is not installed");
    venv.shell("mv core site/_rocm_sdk_core").exits(0);
    venv.check(&[]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn a_rocm_build_whose_recipe_stops_short_is_unknown() {
    let venv = Venv::new(Sandbox::new());
    venv.module("site/cupy/_core/core.abi3.so", "", "").write("site/cupy/__init__.py", "");
    venv.record("cupy_rocm_7_0-14.2.0", "cupy", &[]).on(&amd_machine("7.0", "gfx1100"));
    venv.check(&[]).exits(3).says("does not follow");
}
