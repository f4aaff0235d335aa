//! Tests of builds of which only some code loads, and of which gaps matter.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::*;

/// Makes a module with the kernel `flash::attention`, relabelled for each of the targets, such as `80 90a`.
fn module(targets: &str) -> Vec<u8> {
    let original = cuda_binary("attention80.fatbin");
    let entry = |target: &str| {
        let number: u32 = target.trim_end_matches('a').parse().unwrap();
        let entry = patched(original[16..].to_vec(), 28, &number.to_le_bytes());
        patched(entry, 42, &[if target.ends_with('a') { 0x10 } else { 0 }])
    };
    let entries: Vec<_> = targets.split(' ').flat_map(entry).collect();
    [&original[..8], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn modules(lists: &[&str]) -> Vec<u8> {
    lists.iter().flat_map(|targets| module(targets)).collect()
}

/// Links a file with a module for each list of targets.
fn link_modules(sandbox: &Sandbox, path: &str, lists: &[&str], links: &str) {
    link_cuda(sandbox, path, &modules(lists), &[], links);
}

/// Checks a path on Hopper, with `--strict`, so that a pass has no warning.
fn check(sandbox: &Sandbox, path: &str) -> Run {
    check_binary(sandbox, path, &gpu_with_driver("9.0", "13.0"), &["--strict"])
}

/// Does as [`check`], through a profile whose `optional` has this TOML value.
fn check_optional(sandbox: &Sandbox, path: &str, optional: &str) -> Run {
    let profile = format!("[cuda.build]\nfiles = '{path}'\noptional = {optional}");
    sandbox.judge(&profile, &gpu_with_driver("9.0", "13.0"), &["--strict"])
}

#[test]
fn missing_modules_are_a_note_only_if_they_are_specialised() {
    let general = "100 110 120";
    for (name, lists, code) in [
        ("k.fatbin", &["80 90", "100", "100", "120 100a"][..], 0),
        ("k.fatbin", &["80 90", "80a"], 0),
        ("k.fatbin", &["80 90", general], 0),
        ("k.fatbin", &["80 90", general, general], 3),
        ("k.fatbin", &["90", "90", "90", "80"], 3),
        ("k.fatbin", &["90", "80 100"], 3),
        ("libcublas.so.13", &["80 90", "75", "75"], 0),
        ("libcublas.so.13", &["90", "75 80", "75 80"], 3),
        ("libcublas.so.13", &["75 80"], 1),
        ("libcublas_mine.so", &["80 90", "75"], 3),
    ] {
        let sandbox = Sandbox::new();
        let run = check(sandbox.write(name, modules(lists)), name);
        assert_eq!(run.code, Some(code), "{name} {lists:?}: {run:?}");
    }
}

#[test]
fn a_gap_names_its_kernels_and_optional_excuses_them() {
    let sandbox = Sandbox::new();
    sandbox.write("app/k", [cuda_binary("k80-90.fatbin"), module("80")].concat());
    check(&sandbox, "app").exits(3).says("such as flash::attention:").says("`optional`").says("only sm_80");
    for (optional, code) in
        [("'*flash*'", 0), ("['x', 'attention']", 0), ("'flash::attention'", 0), ("'put'", 3)]
    {
        check_optional(&sandbox, "app", optional).exits(code);
    }
    // One module that the patterns do not cover is enough, wherever it is.
    let put80 = patched(cuda_binary("k80-90.fatbin"), 16 + 28, &[75]);
    sandbox.write("app/k", [module("120"), module("75 90"), put80, module("75 90")].concat());
    let profile = "cuda.build = { files = 'app', optional = '*flash*' }";
    sandbox.judge(profile, &gpu_with_driver("12.0", "13.0"), &[]).exits(3).says("such as put:");
}

#[test]
fn optional_cannot_excuse_everything_and_survives_show() {
    let sandbox = Sandbox::new();
    link_modules(&sandbox, "app/libold.so", &["80"], "");
    check_optional(&sandbox, "app", "'*'").exits(1);
    link_modules(&sandbox, "app/libmain.so", &["90"], "app/libold.so");
    check_optional(&sandbox, "app", "'libmain.so'").exits(1);
    check_optional(&sandbox, "app", "'libold.*'").exits(0);
    let shown = sandbox.run(&["profiles", "show", "profile.toml"]).exits(0).stdout.clone();
    sandbox.judge(&shown, &gpu_with_driver("9.0", "13.0"), &["--strict"]).exits(0);
    sandbox.run(&["init", "--binary", "app"]).exits(0).says("`optional = ").says("files = [");
}

#[test]
fn init_judges_each_machine_by_a_build_that_it_names_by_its_files() {
    let sandbox = Sandbox::new();
    link_modules(&sandbox, "app/libold.so", &["80"], "");
    link_modules(&sandbox, "app/libmain.so", &["80", "90"], "");
    sandbox.write("ampere.json", gpu_with_driver("8.0", "13.0").to_string());
    sandbox.write("turing.json", gpu_with_driver("7.5", "13.0").to_string());
    sandbox.run(&["init", "--binary", "app", "--from", "ampere.json"]).exits(0).says("files = [");
    sandbox.run(&["init", "--binary", "app", "--from", "turing.json"]).exits(2).complains("only sm_80");
}

#[test]
fn a_file_that_is_linked_has_to_load() {
    let sandbox = Sandbox::new();
    link_modules(&sandbox, "app/libcore.so.1", &["100"], "");
    link_modules(&sandbox, "app/libextra.so", &["90"], "");
    check(&sandbox, "app").exits(0).says("libcore.so.1");
    link_modules(&sandbox, "app/libglue.so", &[], "app/libcore.so.1");
    check(&sandbox, "app").exits(3).says("may need libcore.so.1");
    link_modules(&sandbox, "app/libextra.so", &["90"], "app/libglue.so");
    check(&sandbox, "app").exits(1).says("libextra.so needs libcore.so.1");

    link_modules(&sandbox, "app/libextra.so", &["90"], "");
    link_modules(&sandbox, "app/bin/main", &[], "app/libcore.so.1");
    std::fs::rename(sandbox.path("app/libcore.so.1"), sandbox.path("app/real.so")).unwrap();
    symlink("real.so", sandbox.path("app/libcore.so.1")).unwrap();
    check(&sandbox, "app").exits(1).says("bin/main needs real.so");
}

#[test]
fn variants_and_extensions_for_newer_gpus_are_notes_but_general_code_is_not() {
    for (files, code) in [
        (&[("libk_sm80.so", &["80", "80"][..]), ("libk_sm90a.so", &["90a"])][..], 0),
        (&[("cuda_v11/libk.so", &["80", "80"]), ("cuda_v12/libk.so", &["90"])], 0),
        (&[("libk.so", &["90"]), ("ext/libblackwell.so", &["100a", "100a"])], 0),
        (&[("libk.so", &["90"]), ("libcusparseLt.so.0", &["80", "80"])], 0),
        (&[("libk.so", &["90", "90"]), ("_ext.so", &["80"])], 3),
        (&[("libk.so", &["90", "90"]), ("_ext.so", &["100 110 120"])], 3),
        (&[("libk.so", &["90"]), ("flash_ops.abi3.so", &["80"])], 0),
        (&[("libsmall.so", &["90"]), ("libmain.so", &["80", "80"])], 3),
        (&[("libk.so", &["90"]), ("program", &["80"])], 3),
        (&[("libk.so", &["80"]), ("libnvjpeg.so.13", &["90"])], 1),
    ] {
        let sandbox = Sandbox::new();
        for (name, lists) in files {
            link_modules(&sandbox, &format!("app/{name}"), lists, "");
        }
        let run = check(&sandbox, "app");
        assert_eq!(run.code, Some(code), "{files:?}: {run:?}");
    }
}

#[test]
fn a_package_that_does_not_load_is_not_hidden_by_another() {
    for (folder, marks) in [
        ("", &[][..]),
        ("lib/", &["lib/new/__init__.py", "lib/other/__init__.py"]),
        ("lib/", &["lib/new-1.dist-info/RECORD"]),
        ("lib/site-packages/", &[]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("env/{folder}new/lib/k.so"), module("100"));
        sandbox.write(&format!("env/{folder}other/j.so"), module("90"));
        for mark in marks {
            sandbox.write(&format!("env/{mark}"), "");
        }
        check(&sandbox, "env").exits(3).says(&format!("the package {folder}new:"));
        check_optional(&sandbox, "env", "'*new/*'").exits(0);
        sandbox.write("env/__init__.py", "");
        check(&sandbox, "env").exits(0);
    }
    let sandbox = Sandbox::new();
    sandbox
        .write("dist/a-1.whl", wheel("k.so", &module("100")))
        .write("dist/a-2.whl", wheel("k.so", &module("90")));
    check(&sandbox, "dist").exits(3).says("the package a-1.whl");
}

#[test]
fn modules_among_data_are_found_wherever_they_start() {
    let sandbox = Sandbox::new();
    let signature_alone = &module("80")[..8];
    for padding in [0, 3, (64 << 10) - 20, (64 << 10) - 12] {
        let data = [signature_alone, &vec![7; padding], &module("75 80")].concat();
        link_cuda(&sandbox, "libk.so", &module("90"), &data, "");
        check(&sandbox, "libk.so").exits(3).says("1 of its 2 modules");
    }
    let lto_ir = patched(module("75"), 16, &[8]);
    link_cuda(&sandbox, "libk.so", &module("90"), &lto_ir, "");
    check(&sandbox, "libk.so").exits(0);
    // cuFFT has all its kernels there, beside the linker's empty module.
    link_cuda(&sandbox, "libcufft.so.12", &cuda_binary("sass90")[0x2010..0x2658], &module("90"), "");
    check(&sandbox, "libcufft.so.12").exits(0);
    // A program that embeds one for each GPU picks among them.
    link_cuda(&sandbox, "libk.so", &[], &modules(&["80", "90"]), "");
    check(&sandbox, "libk.so").exits(0);
    link_cuda(&sandbox, "libk.so", &module("90"), &modules(&["75", "80"]), "");
    check(&sandbox, "libk.so").exits(3);
}

#[test]
fn what_could_not_be_read_matters_if_it_may_hold_code() {
    for (name, contents, code) in [
        ("lib.a", b"!<thin>\n".to_vec(), 3),
        ("k.cubin.zst", vec![1], 3),
        ("a.whl", wheel("more.zip", &wheel("k.so.1", &module("80"))), 3),
        ("a.whl", wheel("zones.zip", &wheel("UTC", b"TZif")), 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("app/k", module("90")).write(&format!("app/{name}"), contents);
        check(&sandbox, "app").exits(code);
        check_optional(&sandbox, "app", &format!("'{name}*'")).exits(0);
    }
}

#[test]
fn inspect_agrees_with_check() {
    let sandbox = Sandbox::new();
    link_modules(&sandbox, "app/libcore.so", &["80 90 100", "80 100"], "");
    link_modules(&sandbox, "app/libextra.so", &["75 80 90 100"], "app/libcore.so");
    let report = sandbox.run(&["inspect", "--format", "json", "app"]).exits(0).json();
    let lists = |key: &str, capability: &str| {
        let rows: &Vec<Value> = report["binaries"][0][key].as_array().unwrap();
        rows.iter().any(|row| row["compute_capability"] == capability)
    };
    for (capability, code) in [("7.5", 1), ("8.6", 0), ("9.0", 3), ("10.0", 0), ("12.0", 1)] {
        check_binary(&sandbox, "app", &gpu_with_driver(capability, "13.0"), &[]).exits(code);
        assert_eq!((lists("runs_on", capability), lists("may_run_on", capability)), (code == 0, code == 3));
    }
    sandbox
        .run(&["inspect", "app"])
        .says("tell):\n    Ampere: 8.7\n    Hopper: 9.0 (2 of 3 modules)\n")
        .never_says("Turing");
}
